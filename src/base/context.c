/* context.c - a bump allocator over a list of chunks, with deferred releases. */
#include "base/context.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdlib.h>

enum { FIRST_CHUNK = 4096, LARGEST_CHUNK = 256 * 1024 };

typedef struct AfChunk {
    struct AfChunk *older;
    size_t bytes;
    alignas(max_align_t) char data[];
} AfChunk;

typedef struct AfCleanup {
    struct AfCleanup *older;
    void (*release)(void *);
    void *handle;
} AfCleanup;

void af_context_clear(AfContext *cx)
{
    for (AfCleanup *c = cx->cleanups; c; c = c->older)
        c->release(c->handle);
    for (AfChunk *c = cx->chunk, *older; c; c = older) {
        older = c->older;
        free(c);
    }
    *cx = (AfContext){0};
}

bool af_try(AfContext *cx, void (*body)(void *), void *data)
{
    jmp_buf door, *outer = cx->door;
    cx->door = &door;
    if (setjmp(door)) {
        cx->door = outer;
        return false;
    }
    body(data);
    cx->door = outer;
    return true;
}

void af_fail(AfContext *cx, AfLoc where, const char *format, ...)
{
    char why[sizeof cx->why]; /* the arguments may quote the previous failure */
    va_list args;
    va_start(args, format);
    PyOS_vsnprintf(why, sizeof why, format, args);
    va_end(args);
    memcpy(cx->why, why, sizeof why);
    cx->where = where;
    longjmp(*cx->door, 1);
}

static void grow(AfContext *cx, size_t least)
{
    size_t bytes = Py_MAX(least, cx->chunk ? Py_MIN(2 * cx->chunk->bytes, LARGEST_CHUNK) : FIRST_CHUNK);
    AfChunk *chunk = calloc(1, sizeof *chunk + bytes);
    if (!chunk)
        af_fail(cx, AF_NOWHERE, "the compiler ran out of memory");
    chunk->older = cx->chunk;
    chunk->bytes = bytes;
    cx->chunk = chunk;
    cx->next = chunk->data;
    cx->end = chunk->data + bytes;
}

void *af_alloc(AfContext *cx, size_t bytes)
{
    bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!cx->chunk || bytes > (size_t)(cx->end - cx->next))
        grow(cx, bytes);
    void *memory = cx->next;
    cx->next += bytes;
    return memory;
}

void af_defer(AfContext *cx, void (*release)(void *), void *handle)
{
    AfCleanup *c = AF_NEW(cx, AfCleanup, 1);
    *c = (AfCleanup){cx->cleanups, release, handle};
    cx->cleanups = c;
}

static void release_object(void *object)
{
    Py_DECREF((PyObject *)object);
}

PyObject *af_own(AfContext *cx, PyObject *object)
{
    if (object) {
        af_defer(cx, release_object, object);
        return object;
    }
    PyObject *kind, *error, *traceback;
    PyErr_Fetch(&kind, &error, &traceback);
    PyErr_NormalizeException(&kind, &error, &traceback);
    PyObject *text = error ? PyObject_Repr(error) : NULL;
    Py_XDECREF(kind);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    const char *why = text ? PyUnicode_AsUTF8(af_own(cx, text)) : NULL;
    PyErr_Clear();
    af_fail(cx, AF_NOWHERE, "%s", why ? why : "an unknown Python error");
}
