/* decode.c - CPython's bytecode to the instructions of stages.h. No other file knows an opcode.
 * Each version decodes what is its own, and leaves the rest to decode_common. */
#include "front/stages.h"

#include <opcode.h>

typedef struct {
    AfFront *f;
    AfLoc loc;
    uint32_t after;     /* the code unit behind this instruction and its caches, from which jumps count */
    PyObject *keywords; /* the names for the next call */
} Decoder;

static void emit(Decoder *d, AfInstr instr)
{
    instr.loc = d->loc;
    AF_PUSH(d->f->cx, d->f->instrs, instr);
}

static void op(Decoder *d, AfOp kind, uint32_t arg)
{
    emit(d, (AfInstr){.op = kind, .arg = arg});
}

static void op_with(Decoder *d, AfOp kind, AfPrim prim, uint32_t arg)
{
    emit(d, (AfInstr){.op = kind, .prim = prim, .arg = arg});
}

static void constant(Decoder *d, PyObject *object)
{
    emit(d, (AfInstr){.op = AF_OP_CONST, .object = object});
}

static void number(Decoder *d, uint32_t n)
{
    constant(d, af_own(d->f->cx, PyLong_FromUnsignedLong(n)));
}

static void name(Decoder *d, uint32_t index)
{
    constant(d, PyTuple_GET_ITEM(d->f->code->co_names, index));
}

static void apply(Decoder *d, AfPrim prim)
{
    op_with(d, AF_OP_APPLY, prim, af_prims[prim].operands);
}

static void perform(Decoder *d, AfPrim prim)
{
    apply(d, prim);
    op(d, AF_OP_POP, 0);
}

/* CPython computes the value of an assignment first, and primitives take it last. */
static void assign(Decoder *d, AfPrim prim)
{
    op(d, AF_OP_LIFT, af_prims[prim].operands);
    perform(d, prim);
}

static _Noreturn void decline(Decoder *d, const char *what)
{
    af_fail(d->f->cx, d->loc, "%s", what);
}

static void load_checked(Decoder *d, uint32_t local)
{
    op(d, AF_OP_CHECK, local);
    op(d, AF_OP_LOAD, local);
}

static void load_cell(Decoder *d, uint32_t local)
{
    op(d, AF_OP_LOAD, local);
    constant(d, af_local_name(d->f->code, local));
    apply(d, AF_PY_DEREF);
}

static void store_cell(Decoder *d, uint32_t local)
{
    op(d, AF_OP_LOAD, local);
    assign(d, AF_PY_SETCELL);
}

static void load_global(Decoder *d, uint32_t index, bool gap_below, bool gap_above)
{
    if (gap_below)
        op(d, AF_OP_GAP, 0);
    name(d, index);
    apply(d, AF_PY_GLOBAL);
    if (gap_above)
        op(d, AF_OP_GAP, 0);
}

static void load_attribute(Decoder *d, uint32_t index, bool is_callee)
{
    name(d, index);
    apply(d, AF_PY_GETATTR);
    if (is_callee)
        op(d, AF_OP_GAP, 0);
}

static void call(Decoder *d, uint32_t nargs)
{
    emit(d, (AfInstr){.op = AF_OP_CALL, .arg = nargs, .object = d->keywords});
    d->keywords = NULL;
}

static void jump_on_none(Decoder *d, AfOp kind, uint32_t target)
{
    constant(d, Py_None);
    apply(d, AF_PY_IS);
    op(d, kind, target);
}

static void test(Decoder *d, AfPrim prim, bool negated)
{
    apply(d, prim);
    if (negated)
        apply(d, AF_PY_NOT);
}

static void compare(Decoder *d, uint32_t relation)
{
    static const AfPrim prims[] = {[Py_LT] = AF_PY_LT, [Py_LE] = AF_PY_LE, [Py_EQ] = AF_PY_EQ,
                                   [Py_NE] = AF_PY_NE, [Py_GT] = AF_PY_GT, [Py_GE] = AF_PY_GE};
    apply(d, prims[relation]);
}

static void binary(Decoder *d, uint32_t operator)
{
#define BOTH(nb, id) [NB_##nb] = AF_PY_##id, [NB_INPLACE_##nb] = AF_PY_I##id
    static const AfPrim prims[] = {
        BOTH(ADD, ADD),
        BOTH(SUBTRACT, SUB),
        BOTH(MULTIPLY, MUL),
        BOTH(TRUE_DIVIDE, DIV),
        BOTH(FLOOR_DIVIDE, FLOORDIV),
        BOTH(REMAINDER, MOD),
        BOTH(POWER, POW),
        BOTH(MATRIX_MULTIPLY, MATMUL),
        BOTH(LSHIFT, SHL),
        BOTH(RSHIFT, SHR),
        BOTH(AND, AND),
        BOTH(OR, OR),
        BOTH(XOR, XOR),
    };
#undef BOTH
    apply(d, prims[operator]);
}

static void slice(Decoder *d, bool has_step)
{
    if (!has_step)
        constant(d, Py_None);
    apply(d, AF_PY_SLICE);
}

static void convert(Decoder *d, uint32_t conversion)
{
    if (conversion)
        apply(d, conversion == FVC_STR ? AF_PY_STR : conversion == FVC_REPR ? AF_PY_REPR : AF_PY_ASCII);
}

static void format(Decoder *d, bool has_specification)
{
    if (!has_specification)
        constant(d, af_own(d->f->cx, PyUnicode_New(0, 0)));
    apply(d, AF_PY_FORMAT);
}

/* Gives the function on top the parts below it that `flags` announces. */
static void equip_function(Decoder *d, uint32_t flags)
{
    static const AfPrim parts[] = {AF_PY_DEFAULTS, AF_PY_KWDEFAULTS, AF_PY_ANNOTATIONS, AF_PY_CLOSURE};
    for (uint32_t bit = AF_COUNT(parts); bit--;) {
        if (flags >> bit & 1) {
            op(d, AF_OP_SWAP, 2);
            apply(d, parts[bit]);
        }
    }
}

static void decode_common(Decoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case NOP:
    case RESUME:
    case COPY_FREE_VARS: break;
    case POP_TOP: op(d, AF_OP_POP, 0); break;
    case PUSH_NULL: op(d, AF_OP_GAP, 0); break;
    case COPY: op(d, AF_OP_COPY, arg); break;
    case SWAP: op(d, AF_OP_SWAP, arg); break;
    case LOAD_CONST: constant(d, PyTuple_GET_ITEM(d->f->code->co_consts, arg)); break;
    case LOAD_ASSERTION_ERROR: constant(d, PyExc_AssertionError); break;

    case LOAD_FAST: op(d, AF_OP_LOAD, arg); break;
    case STORE_FAST: op(d, AF_OP_STORE, arg); break;
    case DELETE_FAST:
        op(d, AF_OP_CHECK, arg);
        op(d, AF_OP_CLEAR, arg);
        break;
    case MAKE_CELL:
        op(d, AF_OP_LOAD, arg);
        apply(d, AF_PY_CELL);
        op(d, AF_OP_STORE, arg);
        break;
    case LOAD_DEREF: load_cell(d, arg); break;
    case STORE_DEREF: store_cell(d, arg); break;
    case DELETE_DEREF:
        load_cell(d, arg);
        op(d, AF_OP_POP, 0);
        apply(d, AF_PY_UNBOUND);
        store_cell(d, arg);
        break;
    case STORE_GLOBAL:
        name(d, arg);
        assign(d, AF_PY_SETGLOBAL);
        break;
    case DELETE_GLOBAL:
        name(d, arg);
        perform(d, AF_PY_DELGLOBAL);
        break;
    case STORE_ATTR:
        name(d, arg);
        assign(d, AF_PY_SETATTR);
        break;
    case DELETE_ATTR:
        name(d, arg);
        perform(d, AF_PY_DELATTR);
        break;
    case BINARY_SUBSCR: apply(d, AF_PY_GETITEM); break;
    case STORE_SUBSCR: assign(d, AF_PY_SETITEM); break;
    case DELETE_SUBSCR: perform(d, AF_PY_DELITEM); break;

    case UNARY_NEGATIVE: apply(d, AF_PY_NEG); break;
    case UNARY_INVERT: apply(d, AF_PY_INVERT); break;
    case UNARY_NOT: apply(d, AF_PY_NOT); break;
    case BINARY_OP: binary(d, arg); break;
    case IS_OP: test(d, AF_PY_IS, arg); break;
    case CONTAINS_OP: test(d, AF_PY_IN, arg); break;

    case BUILD_TUPLE: op_with(d, AF_OP_APPLY, AF_PY_TUPLE, arg); break;
    case BUILD_LIST: op_with(d, AF_OP_APPLY, AF_PY_LIST, arg); break;
    case BUILD_SET: op_with(d, AF_OP_APPLY, AF_PY_SET, arg); break;
    case BUILD_MAP: op_with(d, AF_OP_APPLY, AF_PY_DICT, 2 * arg); break;
    case BUILD_STRING: op_with(d, AF_OP_APPLY, AF_PY_JOIN, arg); break;
    case BUILD_CONST_KEY_MAP: op(d, AF_OP_KEYED, arg); break;
    case BUILD_SLICE: slice(d, arg == 3); break;
    case LIST_APPEND: op_with(d, AF_OP_UPDATE, AF_PY_APPEND, arg); break;
    case LIST_EXTEND: op_with(d, AF_OP_UPDATE, AF_PY_EXTEND, arg); break;
    case SET_ADD: op_with(d, AF_OP_UPDATE, AF_PY_SET_ADD, arg); break;
    case SET_UPDATE: op_with(d, AF_OP_UPDATE, AF_PY_SET_UPDATE, arg); break;
    case MAP_ADD: op_with(d, AF_OP_UPDATE, AF_PY_DICT_ADD, arg); break;
    case DICT_UPDATE: op_with(d, AF_OP_UPDATE, AF_PY_DICT_UPDATE, arg); break;
    case UNPACK_SEQUENCE:
        number(d, arg);
        apply(d, AF_PY_UNPACK);
        op(d, AF_OP_SCATTER, arg);
        break;
    case UNPACK_EX:
        number(d, arg & 255);
        number(d, arg >> 8);
        apply(d, AF_PY_UNPACK_STAR);
        op(d, AF_OP_SCATTER, (arg & 255) + 1 + (arg >> 8));
        break;

    case CALL: call(d, arg); break;
    case CALL_FUNCTION_EX: op(d, AF_OP_CALL_STAR, arg & 1); break;
    case DICT_MERGE: op(d, AF_OP_MERGE, 0); break;
    case MAKE_FUNCTION:
        apply(d, AF_PY_FUNCTION);
        equip_function(d, arg);
        break;
    case LOAD_BUILD_CLASS: apply(d, AF_PY_BUILD_CLASS); break;
    case IMPORT_NAME:
        name(d, arg);
        apply(d, AF_PY_IMPORT);
        break;
    case IMPORT_FROM:
        op(d, AF_OP_COPY, 1);
        name(d, arg);
        apply(d, AF_PY_IMPORT_FROM);
        break;

    case GET_ITER: apply(d, AF_PY_ITER); break;
    case JUMP_FORWARD: op(d, AF_OP_JUMP, d->after + arg); break;
    case JUMP_BACKWARD:
    case JUMP_BACKWARD_NO_INTERRUPT: op(d, AF_OP_JUMP, d->after - arg); break;
    case RETURN_VALUE: op_with(d, AF_OP_LEAVE, AF_RETURN, 1); break;
    case RAISE_VARARGS: op_with(d, AF_OP_LEAVE, AF_PY_RAISE, arg); break;

    /* Every handler that the user wrote has a PUSH_EXC_INFO. Those without one only restore the locals that
     * a comprehension hid, in a frame that is about to end. So the exception table need not be read. */
    case RERAISE: op(d, AF_OP_UNREACHABLE, 0); break;
    case PUSH_EXC_INFO: decline(d, "a try statement");
    case BEFORE_WITH: decline(d, "a with statement");
    case GET_LEN:
    case MATCH_CLASS:
    case MATCH_KEYS:
    case MATCH_MAPPING:
    case MATCH_SEQUENCE: decline(d, "a match statement that takes its subject apart");
    default: af_fail(d->f->cx, d->loc, "the unknown opcode %d", opcode);
    }
}

#if PY_MINOR_VERSION <= 12
static void decode_until_3_12(Decoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case LOAD_CLOSURE: op(d, AF_OP_LOAD, arg); break;
    case LOAD_GLOBAL: load_global(d, arg >> 1, arg & 1, false); break;
    case KW_NAMES: d->keywords = PyTuple_GET_ITEM(d->f->code->co_consts, arg); break;
    case FORMAT_VALUE: {
        uint32_t depth = arg & FVS_HAVE_SPEC ? 2 : 1;
        op(d, AF_OP_SWAP, depth);
        convert(d, arg & FVC_MASK);
        op(d, AF_OP_SWAP, depth);
        format(d, arg & FVS_HAVE_SPEC);
        break;
    }
    default: decode_common(d, opcode, arg);
    }
}
#endif

#if PY_MINOR_VERSION >= 12
/* The numbers are those of CPython's private pycore_intrinsics.h. */
static void intrinsic(Decoder *d, uint32_t which)
{
    enum { UNARY_POSITIVE = 5, LIST_TO_TUPLE = 6 };
    if (which != UNARY_POSITIVE && which != LIST_TO_TUPLE)
        decline(d, "a type parameter or a type statement");
    apply(d, which == UNARY_POSITIVE ? AF_PY_POS : AF_PY_FREEZE);
}

/* Returns false if the opcode is older. */
static bool decode_since_3_12(Decoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case LOAD_FAST_CHECK: load_checked(d, arg); break;
    case LOAD_FAST_AND_CLEAR:
        op(d, AF_OP_LOAD, arg);
        op(d, AF_OP_HIDE, arg);
        break;
    case LOAD_ATTR: load_attribute(d, arg >> 1, arg & 1); break;
    case LOAD_SUPER_ATTR:
        if (!(arg & 2))
            decline(d, "super may read the function's frame");
        op(d, AF_OP_GAP, 0);
        op(d, AF_OP_LIFT, 3);
        op(d, AF_OP_LIFT, 3);
        call(d, 2);
        load_attribute(d, arg >> 2, arg & 1);
        break;
    case BINARY_SLICE:
        slice(d, false);
        apply(d, AF_PY_GETITEM);
        break;
    case STORE_SLICE:
        slice(d, false);
        assign(d, AF_PY_SETITEM);
        break;
    case CALL_INTRINSIC_1: intrinsic(d, arg); break;
    case POP_JUMP_IF_TRUE: op(d, AF_OP_JUMP_IF, d->after + arg); break;
    case POP_JUMP_IF_FALSE: op(d, AF_OP_JUMP_UNLESS, d->after + arg); break;
    case POP_JUMP_IF_NONE: jump_on_none(d, AF_OP_JUMP_IF, d->after + arg); break;
    case POP_JUMP_IF_NOT_NONE: jump_on_none(d, AF_OP_JUMP_UNLESS, d->after + arg); break;
    case END_FOR: op(d, AF_OP_UNREACHABLE, 0); break; /* FOR_ITER jumps over it */
    case RETURN_CONST:
        decode_common(d, LOAD_CONST, arg);
        decode_common(d, RETURN_VALUE, 0);
        break;
    default: return false;
    }
    return true;
}
#endif

#if PY_MINOR_VERSION == 11
static void decode(Decoder *d, int opcode, uint32_t arg)
{
    uint32_t ahead = d->after + arg, back = d->after - arg;
    switch (opcode) {
    case PRECALL: break;
    case LOAD_FAST: load_checked(d, arg); break;
    case LOAD_ATTR: load_attribute(d, arg, false); break;
    case LOAD_METHOD: load_attribute(d, arg, true); break;
    case UNARY_POSITIVE: apply(d, AF_PY_POS); break;
    case LIST_TO_TUPLE: apply(d, AF_PY_FREEZE); break;
    case COMPARE_OP: compare(d, arg); break;
    case FOR_ITER: op(d, AF_OP_FOR, ahead); break;
    case POP_JUMP_FORWARD_IF_TRUE: op(d, AF_OP_JUMP_IF, ahead); break;
    case POP_JUMP_FORWARD_IF_FALSE: op(d, AF_OP_JUMP_UNLESS, ahead); break;
    case POP_JUMP_FORWARD_IF_NONE: jump_on_none(d, AF_OP_JUMP_IF, ahead); break;
    case POP_JUMP_FORWARD_IF_NOT_NONE: jump_on_none(d, AF_OP_JUMP_UNLESS, ahead); break;
    case POP_JUMP_BACKWARD_IF_TRUE: op(d, AF_OP_JUMP_IF, back); break;
    case POP_JUMP_BACKWARD_IF_FALSE: op(d, AF_OP_JUMP_UNLESS, back); break;
    case POP_JUMP_BACKWARD_IF_NONE: jump_on_none(d, AF_OP_JUMP_IF, back); break;
    case POP_JUMP_BACKWARD_IF_NOT_NONE: jump_on_none(d, AF_OP_JUMP_UNLESS, back); break;
    case JUMP_IF_TRUE_OR_POP:
    case JUMP_IF_FALSE_OR_POP:
        op(d, AF_OP_COPY, 1);
        op(d, opcode == JUMP_IF_TRUE_OR_POP ? AF_OP_JUMP_IF : AF_OP_JUMP_UNLESS, ahead);
        op(d, AF_OP_POP, 0);
        break;
    default: decode_until_3_12(d, opcode, arg);
    }
}
#elif PY_MINOR_VERSION == 12
static void decode(Decoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case COMPARE_OP: compare(d, arg >> 4); break;
    case FOR_ITER: op(d, AF_OP_FOR, d->after + arg + 1); break;
    default:
        if (!decode_since_3_12(d, opcode, arg))
            decode_until_3_12(d, opcode, arg);
    }
}
#elif PY_MINOR_VERSION == 13
static void decode(Decoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case LOAD_FAST_LOAD_FAST:
    case STORE_FAST_LOAD_FAST:
    case STORE_FAST_STORE_FAST:
        op(d, opcode == LOAD_FAST_LOAD_FAST ? AF_OP_LOAD : AF_OP_STORE, arg >> 4);
        op(d, opcode == STORE_FAST_STORE_FAST ? AF_OP_STORE : AF_OP_LOAD, arg & 15);
        break;
    case LOAD_GLOBAL: load_global(d, arg >> 1, false, arg & 1); break;
    case TO_BOOL: apply(d, AF_PY_TRUTH); break;
    case COMPARE_OP:
        compare(d, arg >> 5);
        if (arg & 16)
            apply(d, AF_PY_TRUTH);
        break;
    case CALL_KW: /* the names are the constant just pushed */
        d->keywords = d->f->instrs.at[d->f->instrs.n - 1].object;
        op(d, AF_OP_POP, 0);
        call(d, arg);
        break;
    case MAKE_FUNCTION: apply(d, AF_PY_FUNCTION); break;
    case SET_FUNCTION_ATTRIBUTE: equip_function(d, arg); break;
    case CONVERT_VALUE: convert(d, arg); break;
    case FORMAT_SIMPLE: format(d, false); break;
    case FORMAT_WITH_SPEC: format(d, true); break;
    case FOR_ITER: op(d, AF_OP_FOR, d->after + arg + 2); break;
    default:
        if (!decode_since_3_12(d, opcode, arg))
            decode_common(d, opcode, arg);
    }
}
#else
#error "anfora cannot decode the bytecode of this version of CPython"
#endif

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

static void refuse_other_than_functions(AfFront *f)
{
    int flags = f->code->co_flags;
    if (flags & (CO_COROUTINE | CO_ITERABLE_COROUTINE | CO_ASYNC_GENERATOR))
        af_fail(f->cx, af_start_of(f->code), "an async function");
    if (flags & CO_GENERATOR)
        af_fail(f->cx, af_start_of(f->code), "a generator function");
    if (!(flags & CO_OPTIMIZED))
        af_fail(f->cx, af_start_of(f->code), "the body of a module or a class");
}

/* Until now jumps have named code units. */
static void resolve_jumps(AfFront *f, const uint32_t *instr_at, uint32_t nunits)
{
    for (AfInstr *i = f->instrs.at; i < f->instrs.at + f->instrs.n; i++) {
        if (!af_op_jumps(i->op))
            continue;
        if (i->arg >= nunits)
            af_fail(f->cx, i->loc, "malformed bytecode");
        i->arg = instr_at[i->arg];
    }
}

void af_decode(AfFront *f)
{
    refuse_other_than_functions(f);
    PyObject *bytes = af_own(f->cx, PyCode_GetCode(f->code));
    const struct {
        uint8_t opcode, arg;
    } *units = (const void *)PyBytes_AS_STRING(bytes);
    uint32_t nunits = PyBytes_GET_SIZE(bytes) / sizeof *units;
    int32_t *lines = find_lines(f, nunits);
    uint32_t *instr_at = AF_NEW(f->cx, uint32_t, nunits);

    Decoder d = {.f = f, .loc = af_start_of(f->code)};
    for (uint32_t unit = 0, arg = 0; unit < nunits; unit = d.after) {
        instr_at[unit] = f->instrs.n;
        d.loc = (AfLoc){f->code, (int32_t)(unit * sizeof *units), lines[unit]};
        for (d.after = unit + 1; d.after < nunits && units[d.after].opcode == CACHE;)
            d.after++;
        arg = arg << 8 | units[unit].arg;
        if (units[unit].opcode != EXTENDED_ARG) {
            decode(&d, units[unit].opcode, arg);
            arg = 0;
        }
    }
    op(&d, AF_OP_UNREACHABLE, 0); /* so that every other instruction has a next one */
    resolve_jumps(f, instr_at, nunits);
}
