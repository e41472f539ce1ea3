/* prologue.c - writes a few instructions in front of a function's own, and moves its tables to match. */
#include "front/prologue.h"

#include "front/attach.h"

static void release_code(void *code)
{
    Py_XDECREF((PyObject *)code);
}

static AfAttachment originals = {.release = release_code};

PyCodeObject *af_original_code(PyCodeObject *code)
{
    PyCodeObject *original = af_attached(&originals, code);
    return original ? original : code;
}

#if PY_MINOR_VERSION == 11

#include <opcode.h>

enum { PROLOGUE_UNITS = 10, FIRST_OF_ENTRY = 128, CONTINUES = 64 };

static PyObject *bytes_of(const uint8_t *bytes, size_t n)
{
    return PyBytes_FromStringAndSize((const char *)bytes, (Py_ssize_t)n);
}

static PyObject *prefixed(const uint8_t *prefix, size_t n, PyObject *rest)
{
    PyObject *all = rest ? bytes_of(prefix, n) : NULL;
    PyBytes_Concat(&all, rest);
    return all;
}

static uint8_t *put_varint(uint8_t *at, uint32_t value, uint8_t mark)
{
    for (int shift = 24; shift >= 0; shift -= 6) {
        if (value >> shift || !shift) {
            *at++ = (uint8_t)((value >> shift & 63) | (shift ? CONTINUES : 0) | mark);
            mark = 0;
        }
    }
    return at;
}

/* An entry is a start, a length, a target and a depth. */
static PyObject *shifted_handlers(PyObject *table)
{
    const uint8_t *old = (const uint8_t *)PyBytes_AS_STRING(table);
    uint8_t *new = PyMem_Malloc(2 * PyBytes_GET_SIZE(table) + 1), *at = new;
    if (!new)
        return PyErr_NoMemory();
    for (uint32_t i = 0, field = 0, value = 0; i < PyBytes_GET_SIZE(table); i++) {
        value = value << 6 | (old[i] & 63);
        if (old[i] & CONTINUES)
            continue;
        at = put_varint(at, field % 2 ? value : value + PROLOGUE_UNITS, field ? 0 : FIRST_OF_ENTRY);
        field = (field + 1) % 4;
        value = 0;
    }
    PyObject *shifted = bytes_of(new, at - new);
    PyMem_Free(new);
    return shifted;
}

PyCodeObject *af_add_prologue(PyCodeObject *code, PyObject *catcher)
{
    enum { NO_LINE = FIRST_OF_ENTRY | PY_CODE_LOCATION_INFO_NONE << 3 };
    static const uint8_t no_lines[] = {NO_LINE | 7, NO_LINE | (PROLOGUE_UNITS - 9)};
    Py_ssize_t index = PyTuple_GET_SIZE(code->co_consts);
    const uint8_t units[PROLOGUE_UNITS][2] = {
        {EXTENDED_ARG, (uint8_t)(index >> 8)},
        {LOAD_CONST, (uint8_t)index},
        {UNARY_POSITIVE, 0},
        {COPY, 1},
        {EXTENDED_ARG, (uint8_t)(index >> 8)},
        {LOAD_CONST, (uint8_t)index},
        {IS_OP, 0},
        {POP_JUMP_FORWARD_IF_TRUE, 1},
        {RETURN_VALUE, 0},
        {POP_TOP, 0},
    };
    if (index >> 16)
        return (PyCodeObject *)PyErr_NoMemory();
    py_auto body = PyCode_GetCode(code);
    py_auto more = PyTuple_Pack(1, catcher);
    py_auto replace = body && more ? PyObject_GetAttrString((PyObject *)code, "replace") : NULL;
    py_auto changes =
        !replace ? NULL
                 : Py_BuildValue("{sN sN sN sN si}", "co_code", prefixed(units[0], sizeof units, body),
                                 "co_consts", PySequence_Concat(code->co_consts, more), "co_linetable",
                                 prefixed(no_lines, sizeof no_lines, code->co_linetable), "co_exceptiontable",
                                 shifted_handlers(code->co_exceptiontable), "co_stacksize",
                                 Py_MAX(code->co_stacksize, 3));
    py_auto copy = changes ? PyObject_VectorcallDict(replace, NULL, 0, changes) : NULL;
    if (copy && !af_attach(&originals, (PyCodeObject *)copy, Py_NewRef(code)))
        return (PyCodeObject *)PyErr_NoMemory();
    return (PyCodeObject *)Py_XNewRef(copy);
}

#endif
