/* opcodes.c - what each of CPython's instructions becomes. No other file decodes an opcode.
 * Each version decodes what is its own, and leaves the rest to those that it shares them with. */
#include "front/decoder.h"

#if PY_MINOR_VERSION > 15

void af_decode_unit(AfDecoder *d, uint32_t Py_UNUSED(unit))
{
    decline(d, "the bytecode of this version of CPython");
}

bool af_only_restores(const AfDecoder *Py_UNUSED(d), uint32_t Py_UNUSED(unit))
{
    return false;
}

#else

#include <opcode.h>

/* From 3.15 on, an index lies above a loop's iterator. Here it is a gap. */
static const bool loops_have_an_index = PY_MINOR_VERSION >= 15;

static uint32_t skip_caches(const AfDecoder *d, uint32_t unit)
{
    while (unit < d->nunits && d->units[unit].opcode == CACHE)
        unit++;
    return unit;
}

static void text(AfDecoder *d, const char *string)
{
    constant(d, af_own(d->f->cx, PyUnicode_InternFromString(string)));
}

static void name(AfDecoder *d, uint32_t index)
{
    constant(d, PyTuple_GET_ITEM(d->f->code->co_names, index));
}

static void perform(AfDecoder *d, AfPrim prim)
{
    apply(d, prim);
    op(d, AF_OP_POP, 0);
}

/* CPython computes the value of an assignment first, and primitives take it last. */
static void assign(AfDecoder *d, AfPrim prim)
{
    op(d, AF_OP_LIFT, af_prims[prim].operands);
    perform(d, prim);
}

static bool holds_a_slice(PyObject *x)
{
    for (Py_ssize_t i = 0; PyTuple_CheckExact(x) && i < PyTuple_GET_SIZE(x); i++)
        if (PySlice_Check(PyTuple_GET_ITEM(x, i)))
            return true;
    return PySlice_Check(x);
}

/* Slices, which are constants from 3.14 on, are spelt out, so that every version gives the same graphs. */
static void load_constant(AfDecoder *d, PyObject *x)
{
    if (!holds_a_slice(x)) {
        constant(d, x);
    } else if (PySlice_Check(x)) {
        constant(d, ((PySliceObject *)x)->start);
        constant(d, ((PySliceObject *)x)->stop);
        constant(d, ((PySliceObject *)x)->step);
        apply(d, AF_PY_SLICE);
    } else {
        for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(x); i++)
            load_constant(d, PyTuple_GET_ITEM(x, i));
        op_with(d, AF_OP_APPLY, AF_PY_TUPLE, PyTuple_GET_SIZE(x));
    }
}

static void load_checked(AfDecoder *d, uint32_t local)
{
    op(d, AF_OP_CHECK, local);
    op(d, AF_OP_LOAD, local);
}

static void load_cell(AfDecoder *d, uint32_t local)
{
    op(d, AF_OP_LOAD, local);
    constant(d, af_local_name(d->f->code, local));
    apply(d, AF_PY_DEREF);
}

static void store_cell(AfDecoder *d, uint32_t local)
{
    op(d, AF_OP_LOAD, local);
    assign(d, AF_PY_SETCELL);
}

static void load_global(AfDecoder *d, uint32_t index, bool gap_below, bool gap_above)
{
    if (gap_below)
        op(d, AF_OP_GAP, 0);
    name(d, index);
    apply(d, AF_PY_GLOBAL);
    if (gap_above)
        op(d, AF_OP_GAP, 0);
}

static void load_attribute(AfDecoder *d, uint32_t index, bool is_callee)
{
    name(d, index);
    apply(d, AF_PY_GETATTR);
    if (is_callee)
        op(d, AF_OP_GAP, 0);
}

/* Whether the global `super` was the last thing to be pushed, gaps aside. */
static bool has_loaded_super(const AfDecoder *d)
{
    const AfInstr *instrs = d->f->instrs.at;
    uint32_t n = d->f->instrs.n;
    n -= n && instrs[n - 1].op == AF_OP_GAP;
    return n >= 2 && instrs[n - 1].prim == AF_PY_GLOBAL &&
           !PyUnicode_CompareWithASCIIString(instrs[n - 2].object, "super");
}

/* Pushes what super() would look for in the frame, unless that is missing. */
static bool load_class_and_self(AfDecoder *d)
{
    PyCodeObject *code = d->f->code;
    for (int local = (int)af_first_free(code); code->co_argcount && local < code->co_nlocalsplus; local++) {
        if (PyUnicode_CompareWithASCIIString(af_local_name(code, local), "__class__"))
            continue;
        load_cell(d, local);
        if (d->self_is_cell)
            load_cell(d, 0);
        else
            op(d, AF_OP_LOAD, 0);
        return true;
    }
    return false;
}

static void call(AfDecoder *d, uint32_t nargs)
{
    if (!nargs && has_loaded_super(d) && load_class_and_self(d)) {
        op(d, AF_OP_LIFT, PY_MINOR_VERSION <= 12 ? 4 : 3); /* the gap */
        op(d, AF_OP_POP, 0);
        apply(d, AF_PY_SUPER);
    } else {
        emit(d, (AfInstr){.op = AF_OP_CALL, .arg = nargs, .object = d->keywords});
    }
    d->keywords = NULL;
}

/* Applies `prim` to the top of the stack, which stays. */
static void inspect(AfDecoder *d, AfPrim prim)
{
    for (int i = 0; i < af_prims[prim].operands; i++)
        op(d, AF_OP_COPY, af_prims[prim].operands);
    apply(d, prim);
}

static void load_special(AfDecoder *d, const char *method)
{
    text(d, method);
    apply(d, AF_PY_SPECIAL);
}

/* Calls the __exit__ that lies at `depth` about the exception on top. */
static void exit_context(AfDecoder *d, uint32_t depth)
{
    op(d, AF_OP_COPY, depth);
    op(d, AF_OP_GAP, 0);
    op(d, AF_OP_COPY, 3);
    apply(d, AF_PY_EXC_INFO);
    op(d, AF_OP_CALL_STAR, 0);
}

/* At its end the loop jumps over the instructions that would pop its iterator. */
static void step_loop(AfDecoder *d, uint32_t end)
{
    if (loops_have_an_index)
        op(d, AF_OP_POP, 0);
    op(d, AF_OP_FOR, end + (PY_MINOR_VERSION == 11 ? 0 : PY_MINOR_VERSION == 12 ? 1 : 2));
    if (loops_have_an_index) {
        op(d, AF_OP_GAP, 0);
        op(d, AF_OP_SWAP, 2);
    }
}

static void leave(AfDecoder *d)
{
    if (d->f->is_consumed)
        af_consume_end(d);
    else
        op_with(d, AF_OP_LEAVE, AF_RETURN, 1);
}

static void jump_on_none(AfDecoder *d, AfOp kind, uint32_t target)
{
    constant(d, Py_None);
    apply(d, AF_PY_IS);
    op(d, kind, target);
}

static void test(AfDecoder *d, AfPrim prim, bool negated)
{
    apply(d, prim);
    if (negated)
        apply(d, AF_PY_NOT);
}

static void compare(AfDecoder *d, uint32_t relation)
{
    static const AfPrim prims[] = {[Py_LT] = AF_PY_LT, [Py_LE] = AF_PY_LE, [Py_EQ] = AF_PY_EQ,
                                   [Py_NE] = AF_PY_NE, [Py_GT] = AF_PY_GT, [Py_GE] = AF_PY_GE};
    apply(d, prims[relation]);
}

static void binary(AfDecoder *d, uint32_t operator)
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
#if PY_MINOR_VERSION >= 14
        [NB_SUBSCR] = AF_PY_GETITEM,
#endif
    };
#undef BOTH
    apply(d, prims[operator]);
}

static void slice(AfDecoder *d, bool has_step)
{
    if (!has_step)
        constant(d, Py_None);
    apply(d, AF_PY_SLICE);
}

static void convert(AfDecoder *d, uint32_t conversion)
{
    if (conversion)
        apply(d, conversion == FVC_STR ? AF_PY_STR : conversion == FVC_REPR ? AF_PY_REPR : AF_PY_ASCII);
}

static void format(AfDecoder *d, bool has_specification)
{
    if (!has_specification)
        text(d, "");
    apply(d, AF_PY_FORMAT);
}

/* Gives the function on top the parts below it that `flags` announces. */
static void equip_function(AfDecoder *d, uint32_t flags)
{
    static const AfPrim parts[] = {AF_PY_DEFAULTS, AF_PY_KWDEFAULTS, AF_PY_ANNOTATIONS, AF_PY_CLOSURE,
                                   AF_PY_ANNOTATE};
    for (uint32_t bit = AF_COUNT(parts); bit--;) {
        if (flags >> bit & 1) {
            op(d, AF_OP_SWAP, 2);
            apply(d, parts[bit]);
        }
    }
}

static void decode_common(AfDecoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case NOP:
    case COPY_FREE_VARS: break;
    case RESUME:
        d->has_begun = true;
        d->resume = -1;
        break;
    case POP_TOP: op(d, AF_OP_POP, 0); break;
    case PUSH_NULL: op(d, AF_OP_GAP, 0); break;
    case COPY: op(d, AF_OP_COPY, arg); break;
    case SWAP: op(d, AF_OP_SWAP, arg); break;
    case LOAD_CONST: load_constant(d, PyTuple_GET_ITEM(d->f->code->co_consts, arg)); break;

    case LOAD_FAST: op(d, AF_OP_LOAD, arg); break;
    case STORE_FAST: op(d, AF_OP_STORE, arg); break;
    case DELETE_FAST:
        op(d, AF_OP_CHECK, arg);
        op(d, AF_OP_CLEAR, arg);
        break;
    case MAKE_CELL:
        d->self_is_cell |= !arg && !d->has_begun;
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
    /* Code that has these three is used only where its names are its globals. */
    case LOAD_NAME: load_global(d, arg, false, false); break;
    case STORE_NAME:
    case STORE_GLOBAL:
        name(d, arg);
        assign(d, AF_PY_SETGLOBAL);
        break;
    case DELETE_NAME:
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
    case DICT_MERGE: op(d, AF_OP_MERGE, 0); break;
    case MAKE_FUNCTION:
        apply(d, AF_PY_FUNCTION);
        equip_function(d, arg);
        break;
    case LOAD_BUILD_CLASS: apply(d, AF_PY_BUILD_CLASS); break;
    case IMPORT_NAME:
        if (PY_MINOR_VERSION >= 15 && arg & 1)
            decline(d, "a lazy import");
        name(d, PY_MINOR_VERSION <= 14 ? arg : arg >> 2);
        apply(d, AF_PY_IMPORT);
        break;
    case IMPORT_FROM:
        op(d, AF_OP_COPY, 1);
        name(d, arg);
        apply(d, AF_PY_IMPORT_FROM);
        break;

    case GET_ITER:
        apply(d, AF_PY_ITER);
        if (loops_have_an_index)
            op(d, AF_OP_GAP, 0);
        break;
    case FOR_ITER: step_loop(d, d->after + arg); break;
    case JUMP_FORWARD: op(d, AF_OP_JUMP, d->after + arg); break;
    case JUMP_BACKWARD:
    case JUMP_BACKWARD_NO_INTERRUPT: op(d, AF_OP_JUMP, d->after - arg); break;
    case RETURN_VALUE: leave(d); break;
    case RAISE_VARARGS: op_with(d, AF_OP_LEAVE, AF_PY_RAISE, arg); break;

    case RETURN_GENERATOR: constant(d, Py_None); break;
    case YIELD_VALUE:
        if (!d->f->is_consumed)
            decline(d, "a yield or an await");
        af_consume_item(d);
        break;

    case RERAISE: op_with(d, AF_OP_LEAVE, AF_PY_RERAISE, 1); break;
    case PUSH_EXC_INFO:
        inspect(d, AF_PY_HANDLE);
        op(d, AF_OP_SWAP, 2);
        break;
    case POP_EXCEPT: perform(d, AF_PY_HANDLED); break;
    case CHECK_EXC_MATCH:
        op(d, AF_OP_COPY, 2);
        op(d, AF_OP_SWAP, 2);
        apply(d, AF_PY_CATCHES);
        break;
    case CHECK_EG_MATCH:
        apply(d, AF_PY_SPLIT_GROUP);
        op(d, AF_OP_SCATTER, 2);
        break;
    case WITH_EXCEPT_START: exit_context(d, PY_MINOR_VERSION <= 13 ? 4 : 5); break;

    case GET_LEN: inspect(d, AF_PY_LEN); break;
    case MATCH_MAPPING: inspect(d, AF_PY_IS_MAPPING); break;
    case MATCH_SEQUENCE: inspect(d, AF_PY_IS_SEQUENCE); break;
    case MATCH_KEYS: inspect(d, AF_PY_MATCH_KEYS); break;
    case MATCH_CLASS:
        number(d, arg);
        apply(d, AF_PY_MATCH_CLASS);
        break;
    default: af_fail(d->f->cx, d->loc, "the unknown opcode %d", opcode);
    }
}

#if PY_MINOR_VERSION <= 13
static void decode_until_3_13(AfDecoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case LOAD_ASSERTION_ERROR: constant(d, PyExc_AssertionError); break;
    case BINARY_SUBSCR: apply(d, AF_PY_GETITEM); break;
    case BUILD_CONST_KEY_MAP: op(d, AF_OP_KEYED, arg); break;
    case CALL_FUNCTION_EX: op(d, AF_OP_CALL_STAR, arg & 1); break;
    case BEFORE_WITH:
        op(d, AF_OP_COPY, 1);
        load_special(d, "__enter__");
        op(d, AF_OP_SWAP, 2);
        load_special(d, "__exit__");
        op(d, AF_OP_SWAP, 2);
        op(d, AF_OP_GAP, 0);
        call(d, 0);
        break;
#if PY_MINOR_VERSION >= 12
    case RETURN_CONST:
        decode_common(d, LOAD_CONST, arg);
        leave(d);
        break;
#endif
    default: decode_common(d, opcode, arg);
    }
}
#endif

#if PY_MINOR_VERSION <= 12
static void decode_until_3_12(AfDecoder *d, int opcode, uint32_t arg)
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
    default: decode_until_3_13(d, opcode, arg);
    }
}
#endif

#if PY_MINOR_VERSION >= 12
/* The numbers are those of CPython's private pycore_intrinsics.h. */
static void intrinsic(AfDecoder *d, uint32_t noperands, uint32_t which)
{
    enum { STOPITERATION_ERROR = 3, UNARY_POSITIVE = 5, LIST_TO_TUPLE = 6, PREP_RERAISE_STAR = 1 };
    if (noperands == 2 && which == PREP_RERAISE_STAR)
        apply(d, AF_PY_JOIN_GROUP);
    else if (noperands == 1 && (which == UNARY_POSITIVE || which == LIST_TO_TUPLE))
        apply(d, which == UNARY_POSITIVE ? AF_PY_POS : AF_PY_FREEZE);
    else if (noperands == 1 && which == STOPITERATION_ERROR)
        op(d, AF_OP_UNREACHABLE, 0); /* the interpreter sees to that, on every version */
    else
        decline(d, "a type parameter or a type statement");
}

/* An annotation in a class looks first in the namespace that is on top of the stack. */
static void load_in_class(AfDecoder *d, uint32_t index, bool is_cell)
{
    uint32_t found = new_label(d);
    if (is_cell)
        constant(d, af_local_name(d->f->code, index));
    else
        name(d, index);
    apply(d, AF_PY_LOOKUP);
    op(d, AF_OP_COPY, 1);
    apply(d, AF_PY_UNBOUND);
    apply(d, AF_PY_IS);
    op(d, AF_OP_JUMP_UNLESS, found);
    op(d, AF_OP_POP, 0);
    if (is_cell)
        load_cell(d, index);
    else
        load_global(d, index, false, false);
    place(d, found);
}

/* Returns false if the opcode is older. */
static bool decode_since_3_12(AfDecoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case LOAD_FAST_CHECK: load_checked(d, arg); break;
    case LOAD_FAST_AND_CLEAR:
        op(d, AF_OP_LOAD, arg);
        op(d, AF_OP_HIDE, arg);
        break;
    case LOAD_ATTR: load_attribute(d, arg >> 1, arg & 1); break;
    case LOAD_SUPER_ATTR:
        if (arg & 2) {
            op(d, AF_OP_GAP, 0);
            op(d, AF_OP_LIFT, 3);
            op(d, AF_OP_LIFT, 3);
            call(d, 2);
        } else {
            apply(d, AF_PY_SUPER);
        }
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
    case CALL_INTRINSIC_1: intrinsic(d, 1, arg); break;
    case CALL_INTRINSIC_2: intrinsic(d, 2, arg); break;
    case LOAD_FROM_DICT_OR_DEREF: load_in_class(d, arg, true); break;
    case LOAD_FROM_DICT_OR_GLOBALS: load_in_class(d, arg, false); break;
    case POP_JUMP_IF_TRUE: op(d, AF_OP_JUMP_IF, d->after + arg); break;
    case POP_JUMP_IF_FALSE: op(d, AF_OP_JUMP_UNLESS, d->after + arg); break;
    case POP_JUMP_IF_NONE: jump_on_none(d, AF_OP_JUMP_IF, d->after + arg); break;
    case POP_JUMP_IF_NOT_NONE: jump_on_none(d, AF_OP_JUMP_UNLESS, d->after + arg); break;
    case END_FOR: op(d, AF_OP_UNREACHABLE, 0); break; /* FOR_ITER jumps over it */
    default: return false;
    }
    return true;
}
#endif

#if PY_MINOR_VERSION >= 13
static bool decode_since_3_13(AfDecoder *d, int opcode, uint32_t arg)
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
    default: return decode_since_3_12(d, opcode, arg);
    }
    return true;
}
#endif

#if PY_MINOR_VERSION == 11
static void decode(AfDecoder *d, int opcode, uint32_t arg)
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
    case PREP_RERAISE_STAR: decline(d, "an except* clause");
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
static void decode(AfDecoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case COMPARE_OP: compare(d, arg >> 4); break;
    default:
        if (!decode_since_3_12(d, opcode, arg))
            decode_until_3_12(d, opcode, arg);
    }
}
#elif PY_MINOR_VERSION == 13
static void decode(AfDecoder *d, int opcode, uint32_t arg)
{
    if (!decode_since_3_13(d, opcode, arg))
        decode_until_3_13(d, opcode, arg);
}
#else
/* Given a generator expression, `any` and its kin are compiled twice: as a loop for when the name has its
 * usual meaning, and as a call. The call is right in any case, and is what earlier versions have. */
static void skip_inlined_builtin(AfDecoder *d)
{
    uint32_t unit = d->after + 1, distance = 0;
    for (; unit < d->nunits && d->units[unit].opcode == EXTENDED_ARG; unit++)
        distance = (distance | d->units[unit].arg) << 8;
    if (unit >= d->nunits || d->units[d->after].opcode != IS_OP || d->units[unit].opcode != POP_JUMP_IF_FALSE)
        decline(d, "an unknown use of a builtin");
    op(d, AF_OP_POP, 0);
    op(d, AF_OP_JUMP, skip_caches(d, unit + 1) + (distance | d->units[unit].arg));
}

/* The numbers are those of CPython's private pycore_opcode_utils.h. */
static void load_common_constant(AfDecoder *d, uint32_t which)
{
    enum {
        ASSERTION_ERROR,
        NOT_IMPLEMENTED_ERROR,
        TUPLE,
        ALL,
        ANY,
        LIST,
        SET,
        NONE,
        EMPTY,
        YES,
        NO,
        MINUS_ONE
    };
    switch (which) {
    case ASSERTION_ERROR: constant(d, PyExc_AssertionError); break;
    case NOT_IMPLEMENTED_ERROR: constant(d, PyExc_NotImplementedError); break;
    case TUPLE:
    case ALL:
    case ANY:
    case LIST:
    case SET: skip_inlined_builtin(d); break;
    case NONE: constant(d, Py_None); break;
    case EMPTY: text(d, ""); break;
    case YES: constant(d, Py_True); break;
    case NO: constant(d, Py_False); break;
    case MINUS_ONE: number(d, -1); break;
    default: decline(d, "an unknown constant");
    }
}

static void decode(AfDecoder *d, int opcode, uint32_t arg)
{
    switch (opcode) {
    case NOT_TAKEN: break;
    case LOAD_FAST_BORROW: op(d, AF_OP_LOAD, arg); break;
    case LOAD_FAST_BORROW_LOAD_FAST_BORROW: decode_since_3_13(d, LOAD_FAST_LOAD_FAST, arg); break;
    case LOAD_SMALL_INT: number(d, arg); break;
    case LOAD_COMMON_CONSTANT: load_common_constant(d, arg); break;
    case LOAD_SPECIAL:
        load_special(d, arg ? "__exit__" : "__enter__");
        op(d, AF_OP_GAP, 0);
        break;
    case CALL_FUNCTION_EX: op(d, AF_OP_CALL_STAR, 1); break;
    case POP_ITER:
        if (loops_have_an_index)
            op(d, AF_OP_POP, 0);
        op(d, AF_OP_POP, 0);
        break;
    case BUILD_INTERPOLATION:
    case BUILD_TEMPLATE: decline(d, "a template string");
    default:
        if (!decode_since_3_13(d, opcode, arg))
            decode_common(d, opcode, arg);
    }
}
#endif

void af_decode_unit(AfDecoder *d, uint32_t unit)
{
    uint32_t arg = d->prefix << 8 | d->units[unit].arg;
    d->after = skip_caches(d, unit + 1);
    d->prefix = d->units[unit].opcode == EXTENDED_ARG ? arg : 0;
    if (d->units[unit].opcode != EXTENDED_ARG)
        decode(d, d->units[unit].opcode, arg);
}

/* No other handler begins by moving the exception. */
bool af_only_restores(const AfDecoder *d, uint32_t unit)
{
    return d->units[unit].opcode == SWAP;
}

#endif
