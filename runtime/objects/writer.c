/* writer.c - making strings, piece by piece, and converting them from and to UTF-8. */
#include "objects/internal.h"

#include <stdarg.h>
#include <stdio.h>

/* A byte that is no part of valid UTF-8 stands as a lone surrogate, as it does in Python's arguments. */
enum { ESCAPES = 0xdc00 };

AfString *af_new_blank_string(AfHeap *h, AfWhole size)
{
    AfString *text = af_allocate(h, sizeof *text + af_bytes_for(h, size + 1, sizeof *text->codes));
    *text = (AfString){{1, AF_IS_TEXT, 0}, (int64_t)size, (int64_t)size + 1};
    text->codes[0] = 0; /* generated code reads it before it knows that there is one */
    return text;
}

AfObject *af_new_string(AfHeap *h, AfCodes codes)
{
    AfString *text = af_new_blank_string(h, codes.n);
    if (codes.n)
        memcpy(text->codes, codes.at, (size_t)codes.n * sizeof *codes.at);
    return &text->head;
}

static uint32_t *extend(AfHeap *h, int64_t n)
{
    if (n >= h->room - h->ncodes) {
        AfWhole room = 2 * ((AfWhole)h->ncodes + n) + 128;
        h->codes = af_reallocate(h, h->codes, (size_t)h->room * sizeof *h->codes,
                                 af_bytes_for(h, room, sizeof *h->codes));
        h->room = (int64_t)room;
    }
    h->ncodes += n;
    return h->codes + h->ncodes - n;
}

void af_put_code(AfHeap *h, uint32_t code)
{
    *extend(h, 1) = code;
}

void af_put_codes(AfHeap *h, AfCodes codes)
{
    memcpy(extend(h, codes.n), codes.at, (size_t)codes.n * sizeof *codes.at);
}

void af_insert_codes(AfHeap *h, int64_t mark, uint32_t code, int64_t times)
{
    if (times <= 0)
        return;
    int64_t behind = h->ncodes - mark;
    extend(h, times);
    memmove(h->codes + mark + times, h->codes + mark, (size_t)behind * sizeof *h->codes);
    for (int64_t i = 0; i < times; i++)
        h->codes[mark + i] = code;
}

AfObject *af_take_string(AfHeap *h, int64_t mark)
{
    AfObject *text = af_new_string(h, (AfCodes){extend(h, 0) - (h->ncodes - mark), h->ncodes - mark});
    h->ncodes = mark;
    return text;
}

/* --- UTF-8 --- */

/* Returns the number of bytes that the code took, or 0 if they are not valid. */
static int decode(const uint8_t *bytes, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    int n = *bytes >= 0xf8 ? 0 : *bytes >= 0xf0 ? 4 : *bytes >= 0xe0 ? 3 : *bytes >= 0xc0 ? 2 : 0;
    *code = *bytes & 0x7fu >> n;
    for (int i = 1; i < n; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fu);
    }
    return *code >= least[n] && *code <= 0x10ffff && *code >> 11 != 0xd800 >> 11 ? n : 0;
}

void af_put_utf8(AfHeap *h, const char *bytes)
{
    for (const uint8_t *at = (const uint8_t *)bytes; *at;) {
        uint32_t code = *at;
        int n = code < 0x80 ? 1 : decode(at, &code);
        af_put_code(h, n ? code : (uint32_t)ESCAPES + *at);
        at += n ? n : 1;
    }
}

int af_encode(uint32_t code, char bytes[4])
{
    if (code < 0x80 || (code >= ESCAPES + 0x80 && code <= ESCAPES + 0xff)) {
        bytes[0] = (char)code;
        return 1;
    }
    if (code >> 11 == 0xd800 >> 11)
        return 0;
    int n = code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (int i = n - 1; i; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(0xff00 >> n | code);
    return n;
}

/* Of no more than a few numbers. */
void af_put_printf(AfHeap *h, const char *format, ...)
{
    char bytes[80];
    va_list args;
    va_start(args, format);
    vsnprintf(bytes, sizeof bytes, format, args);
    va_end(args);
    af_put_utf8(h, bytes);
}

const char *af_take_excerpt(AfHeap *h, int64_t mark, char (*excerpt)[AF_MESSAGE_BYTES])
{
    size_t n = 0;
    for (int64_t i = mark; i < h->ncodes && n + 5 < sizeof *excerpt; i++)
        n += (size_t)af_encode(h->codes[i], *excerpt + n);
    (*excerpt)[n] = 0;
    h->ncodes = mark;
    return *excerpt;
}
