/* vector.c - growth by doubling; outgrown storage stays in the arena. */
#include "base/vector.h"

#include <stdarg.h>

static void *resize(AfContext *cx, const void *at, size_t used_bytes, size_t bytes)
{
    void *grown = af_alloc(cx, bytes);
    return used_bytes ? memcpy(grown, at, used_bytes) : grown;
}

void *af_make_room(AfContext *cx, void *at, uint32_t n, uint32_t *room, size_t item_bytes)
{
    if (n < *room)
        return at;
    *room = n ? 2 * n : 4;
    return resize(cx, at, n * item_bytes, *room * item_bytes);
}

static AF_PRINTF(3, 0) void write_list(AfContext *cx, AfText *text, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    uint32_t length = (uint32_t)vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (text->n + length >= text->room) {
        text->room = 2 * text->n + length + 1;
        text->at = resize(cx, text->at, text->n, text->room);
    }
    text->n += (uint32_t)vsnprintf(text->at + text->n, length + 1, format, args);
}

void af_write(AfContext *cx, AfText *text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_list(cx, text, format, args);
    va_end(args);
}

const char *af_format(AfContext *cx, const char *format, ...)
{
    AfText text = {0};
    va_list args;
    va_start(args, format);
    write_list(cx, &text, format, args);
    va_end(args);
    return text.at;
}
