/* decode.c - a code object to the instructions of stages.h, each with its line and its handler.
 * opcodes.c says what each of CPython's instructions becomes. */
#include "front/decoder.h"

/* The line of each code unit. One that CPython made up takes the line of the next that has one. */
static int32_t *find_lines(AfFront *f, uint32_t nunits)
{
    int32_t *lines = AF_NEW(f->cx, int32_t, nunits);
    PyObject *ranges = af_own(f->cx, PyObject_CallMethod((PyObject *)f->code, "co_lines", NULL));
    ranges = af_own(f->cx, PySequence_Tuple(ranges));
    int32_t line = f->code->co_firstlineno;
    uint32_t unit = 0;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(ranges); i++) {
        PyObject *range = PyTuple_GET_ITEM(ranges, i);
        if (PyTuple_GET_ITEM(range, 2) == Py_None)
            continue;
        line = PyLong_AsLong(PyTuple_GET_ITEM(range, 2));
        for (long end = PyLong_AsLong(PyTuple_GET_ITEM(range, 1)) / 2; unit < end && unit < nunits;)
            lines[unit++] = line;
    }
    while (unit < nunits)
        lines[unit++] = line;
    return lines;
}

/* --- The exception table --- */

typedef struct {
    const uint8_t *at, *end;
} Bytes;

static uint32_t read_varint(AfDecoder *d, Bytes *bytes)
{
    for (uint32_t value = 0; bytes->at < bytes->end;) {
        value = value << 6 | (*bytes->at & 63);
        if (!(*bytes->at++ & 64))
            return value;
    }
    decline(d, "malformed bytecode");
}

/* The handler of each code unit, or NULL. An entry may ask for the offset of the culprit on the stack, which
 * only a frame has a use for. */
static AfHandler **read_handlers(AfDecoder *d)
{
    PyObject *table = d->f->code->co_exceptiontable;
    const uint8_t *first = (const uint8_t *)PyBytes_AS_STRING(table);
    AfHandler **handlers = AF_NEW(d->f->cx, AfHandler *, d->nunits);
    for (Bytes bytes = {first, first + PyBytes_GET_SIZE(table)}; bytes.at < bytes.end;) {
        uint32_t start = read_varint(d, &bytes), length = read_varint(d, &bytes);
        uint32_t target = read_varint(d, &bytes), depth = read_varint(d, &bytes);
        if ((uint64_t)start + length > d->nunits || target >= d->nunits)
            decline(d, "malformed bytecode");
        AfHandler *handler = AF_NEW(d->f->cx, AfHandler, 1);
        *handler = (AfHandler){.target = target, .depth = depth >> 1, .ngaps = depth & 1};
        if (handler->depth && af_only_restores(d, target)) {
            handler->depth--; /* it drops the unfinished container unseen */
            handler->ngaps++;
        }
        AF_PUSH(d->f->cx, d->f->handlers, handler);
        while (length--)
            handlers[start++] = handler;
    }
    return handlers;
}

/* Restoring the locals that a comprehension hid is in vain if the exception then ends the call. */
static bool is_needless(const AfDecoder *d, AfHandler *const handlers[], const AfHandler *handler)
{
    for (uint32_t i = 0; handler && i < d->f->handlers.n && af_only_restores(d, handler->target); i++)
        handler = handlers[handler->target];
    return !handler;
}

/* --- The whole --- */

static void refuse_other_than_functions(AfDecoder *d)
{
    int flags = d->f->code->co_flags;
    if (flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR))
        decline(d, "an async function");
    if (!(flags & CO_OPTIMIZED))
        decline(d, "the body of a module or a class");
    if (!d->f->is_consumed && flags & CO_GENERATOR)
        decline(d, "a generator function");
    if (d->f->is_consumed &&
        (!(flags & CO_GENERATOR) || PyUnicode_CompareWithASCIIString(d->f->code->co_name, "<genexpr>")))
        decline(d, "what is not a generator expression");
}

static void resolve_labels(AfDecoder *d)
{
    AfFront *f = d->f;
    for (AfInstr *i = f->instrs.at; i < f->instrs.at + f->instrs.n; i++) {
        if (!af_op_jumps(i->op))
            continue;
        if (i->arg >= d->labels.n)
            af_fail(f->cx, i->loc, "malformed bytecode");
        i->target = (int32_t)(i->arg * sizeof *d->units);
        i->arg = d->labels.at[i->arg];
    }
    AF_EACH (handler, f->handlers)
        handler->target = d->labels.at[handler->target];
}

typedef struct {
    AfDecoder *d;
    uint32_t unit;
} Attempt;

static void attempt(void *data)
{
    af_decode_unit(((Attempt *)data)->d, ((Attempt *)data)->unit);
}

static void decode_leniently(AfDecoder *d, uint32_t unit)
{
    AfContext *cx = d->f->cx;
    if (!af_try(cx, attempt, &(Attempt){d, unit}))
        emit(d, (AfInstr){.op = AF_OP_FOREIGN, .object = af_own(cx, PyBytes_FromString(cx->why))});
}

void af_decode(AfFront *f)
{
    AfDecoder d = {.f = f, .loc = af_start_of(f->code)};
#ifdef Py_GIL_DISABLED
    decline(&d, "a free-threaded build of CPython");
#endif
    if (!f->is_lenient)
        refuse_other_than_functions(&d);
    PyObject *bytes = af_own(f->cx, PyCode_GetCode(f->code));
    d.units = (const AfUnit *)PyBytes_AS_STRING(bytes);
    d.nunits = PyBytes_GET_SIZE(bytes) / sizeof *d.units;
    while (d.labels.n < d.nunits)
        new_label(&d);
    int32_t *lines = find_lines(f, d.nunits);
    AfHandler **handlers = read_handlers(&d);

    /* A generator expression has no statements, so none of its handlers is the user's. */
    if (f->is_consumed)
        af_consume_start(&d);
    for (uint32_t unit = 0; unit < d.nunits; unit = d.after) {
        place(&d, unit);
        d.loc = (AfLoc){f->code, (int32_t)(unit * sizeof *d.units), lines[unit]};
        d.resume = d.resume < 0 ? d.loc.offset : d.resume;
        bool is_handled = f->is_lenient || !(f->is_consumed || is_needless(&d, handlers, handlers[unit]));
        d.handler = is_handled ? handlers[unit] : NULL;
        (f->is_lenient ? decode_leniently : af_decode_unit)(&d, unit);
    }
    op(&d, AF_OP_UNREACHABLE, 0); /* so that every other instruction has a next one */
    resolve_labels(&d);
    if (f->stance)
        f->head = d.labels.at[f->stance->offset / sizeof *d.units];
}
