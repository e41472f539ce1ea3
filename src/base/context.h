/* context.h - the arena that owns everything a compilation makes, and the one door that errors leave by.
 * Memory, Python references and foreign handles all die with their context. Needs the GIL. */
#ifndef AF_BASE_CONTEXT_H
#define AF_BASE_CONTEXT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AF_COUNT(array) (sizeof(array) / sizeof *(array))
#define AF_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* A reference owned by a C scope, for per-call glue. None may be live across af_fail. */
static inline void py_drop(PyObject **slot)
{
    Py_XDECREF(*slot);
}
#define py_auto __attribute__((cleanup(py_drop))) PyObject *

/* Where the user wrote something. */
typedef struct {
    PyCodeObject *code; /* borrowed; NULL in IR that was read from text */
    int32_t offset;     /* of the instruction, in bytes */
    int32_t line;
} AfLoc;

#define AF_NOWHERE ((AfLoc){0})

typedef struct AfContext {
    struct AfChunk *chunk;
    char *next, *end;
    struct AfCleanup *cleanups;
    jmp_buf *door; /* where af_fail lands */
    AfLoc where;   /* of the last failure */
    char why[256]; /* of the last failure, as a phrase for the user */
} AfContext;

/* A zeroed AfContext is ready for use, and so is a cleared one. */
void af_context_clear(AfContext *cx);

/* Runs body(data), and returns false if it called af_fail. Calls may nest. */
bool af_try(AfContext *cx, void (*body)(void *data), void *data);

/* Abandons the innermost af_try. Never call it from under a CPython or LLVM frame. */
_Noreturn void af_fail(AfContext *cx, AfLoc where, const char *format, ...) AF_PRINTF(3, 4);

/* Zeroed memory that never moves. Fails rather than return NULL. */
void *af_alloc(AfContext *cx, size_t bytes) __attribute__((returns_nonnull));
#define AF_NEW(cx, type, count) ((type *)af_alloc(cx, sizeof(type) * (count)))

/* Calls release(handle) when the context is cleared, latest first. */
void af_defer(AfContext *cx, void (*release)(void *handle), void *handle);

/* Takes over a new reference. Given NULL, it clears the Python error and fails with its text. */
PyObject *af_own(AfContext *cx, PyObject *object) __attribute__((returns_nonnull));

#endif
