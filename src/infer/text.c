/* text.c - strings. One character of a string is a number until it has to be an object. */
#include "infer/heap/heap.h"

enum { LONGEST_SEARCH = 128 };

static PyObject *constant_text(AfValue v)
{
    return v.type->object && PyUnicode_CheckExact(v.type->object) ? v.type->object : NULL;
}

bool af_is_text(AfInfer *in, AfValue v)
{
    return af_is_sort(v, AF_SORT_CHARACTER) || constant_text(v) ||
           (af_is_object(v) && v.type->class == &PyUnicode_Type && af_class_of(in, v) == &PyUnicode_Type);
}

static AfValue character(AfInfer *in, AfNode *code)
{
    return af_object_value(in, af_intern(&in->plan->types, (AfPyType){.sort = AF_SORT_CHARACTER}), code);
}

/* The bits of a string's state that are set in `probe`, shifted down. */
static AfNode *state_bits(AfInfer *in, AfNode *text, PyASCIIObject probe)
{
    uint32_t mask;
    memcpy(&mask, &probe.state, sizeof mask);
    AfNode *state = af_field(in, text, AF_U32, offsetof(PyASCIIObject, state));
    return af_cast(&in->b, af_op2k(&in->b, AF_SHR, af_op2k(&in->b, AF_AND, state, mask), __builtin_ctz(mask)),
                   AF_I64);
}

/* Whatever the width of the characters, this reads the four bytes that end with the one wanted. */
AfValue af_character_at(AfInfer *in, AfNode *text, AfNode *k)
{
    AfBuilder *b = &in->b;
    if (in->request->standalone)
        return character(in, af_code_on_heap(in, text, k));
    AfNode *width = state_bits(in, text, (PyASCIIObject){.state.kind = 7});
    AfNode *is_ascii = af_cast(b, state_bits(in, text, (PyASCIIObject){.state.ascii = 1}), AF_BOOL);
    if (PY_VERSION_HEX < 0x030c0000) {
        AfNode *is_compact = af_cast(b, state_bits(in, text, (PyASCIIObject){.state.compact = 1}), AF_BOOL);
        af_check(in, is_compact, AF_EXIT_PYTHON, "a string in a legacy form");
    }
    AfNode *header =
        af_select(b, is_ascii, af_i64(b, sizeof(PyASCIIObject)), af_i64(b, sizeof(PyCompactUnicodeObject)));
    AfNode *first = af_offset(b, af_address_in(in, text, -4), af_op2(b, AF_ADD, header, width), af_i64(b, 1));
    AfNode *bytes = af_emit(b, AF_LOAD, AF_U32, AF_NODES(text, af_offset(b, first, k, width)));
    AfNode *spare = af_op2k(b, AF_AND, af_op2k(b, AF_MUL, width, -8), 31);
    return character(in, af_op2(b, AF_SHR, bytes, af_cast(b, spare, AF_U32)));
}

/* The code of a string that is known to have one character, or NULL. */
static AfNode *code_of(AfInfer *in, AfValue v)
{
    PyObject *text = constant_text(v);
    if (text && PyUnicode_GET_LENGTH(text) == 1)
        return af_integer(in->b.module, AF_U32, PyUnicode_READ_CHAR(text, 0));
    return af_is_sort(v, AF_SORT_CHARACTER) ? v.leaves[0] : NULL;
}

/* An empty string has its terminator for a first character. */
static AfNode *is_character(AfInfer *in, AfValue text, AfNode *code)
{
    AfBuilder *b = &in->b;
    if (!af_is_object(text))
        return af_bool(b, false);
    AfNode *is_single = af_op2k(b, AF_EQ, af_object_length(in, text), 1);
    return af_op2(b, AF_AND, is_single,
                  af_op2(b, AF_EQ, af_character_at(in, text.leaves[0], af_i64(b, 0)).leaves[0], code));
}

AfValue af_compare_text(AfInfer *in, AfPrim prim, AfValue x, AfValue y)
{
    AfBuilder *b = &in->b;
    AfNode *p = code_of(in, x), *q = code_of(in, y), *same;
    if (p && q)
        return af_scalar(in, AF_FORM_BOOL, af_compare(b, prim, p, q));
    if (prim != AF_PY_EQ && prim != AF_PY_NE)
        af_decline(in, "the order of strings");
    if (af_text_of(x) && af_text_of(y)) {
        same = af_bool(b, !PyUnicode_Compare(x.type->object, y.type->object));
    } else if (p || q) {
        same = is_character(in, p ? y : x, p ? p : q);
    } else {
        p = af_handle_of(in, x);
        same = af_cast(
            b, af_attempt(in, AF_SAME_TEXT, AF_I64, af_memory_site(in), AF_NODES(p, af_handle_of(in, y))),
            AF_BOOL);
    }
    return af_scalar(in, AF_FORM_BOOL, prim == AF_PY_EQ ? same : af_op1(b, AF_NOT, same));
}

/* Whether a code is in a set of them below 128, which two words hold. */
static AfNode *is_among(AfBuilder *b, AfNode *code, const uint64_t set[2])
{
    code = af_cast(b, code, AF_U64);
    AfNode *low = af_op2(b, AF_SHR, af_integer(b->module, AF_U64, (int64_t)set[0]), code);
    AfNode *high =
        af_op2(b, AF_SHR, af_integer(b->module, AF_U64, (int64_t)set[1]), af_op2k(b, AF_SUB, code, 64));
    return af_cast(b, af_op2k(b, AF_AND, af_op2(b, AF_OR, low, high), 1), AF_BOOL);
}

AfValue af_search_text(AfInfer *in, AfValue item, PyObject *text)
{
    uint64_t set[2] = {0};
    if (!PyUnicode_IS_ASCII(text) || PyUnicode_GET_LENGTH(text) > LONGEST_SEARCH)
        af_decline(in, "a search in a string");
    for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(text); i++)
        set[PyUnicode_READ_CHAR(text, i) / 64] |= (uint64_t)1 << PyUnicode_READ_CHAR(text, i) % 64;
    return af_scalar(in, AF_FORM_BOOL, is_among(&in->b, item.leaves[0], set));
}

/* isdigit and its kin. Python is asked about each ASCII character now, and about others if one turns up. */
AfValue af_character_test(AfInfer *in, const char *method, AfValue c)
{
    uint64_t set[2] = {0};
    for (int code = 0; code < 128; code++) {
        PyObject *answer =
            af_own(in->cx, PyObject_CallMethod(af_own(in->cx, PyUnicode_FromOrdinal(code)), method, NULL));
        set[code / 64] |= (uint64_t)(answer == Py_True) << code % 64;
    }
    af_check(in, af_op2k(&in->b, AF_LT, c.leaves[0], 128), AF_EXIT_GUESS, "a character that is not ASCII");
    return af_scalar(in, AF_FORM_BOOL, is_among(&in->b, c.leaves[0], set));
}

/* The string grows in place if nothing else refers to it, so no checkpoint may. */
AfValue af_extend_text(AfInfer *in, AfValue x, AfValue y)
{
    AfBuilder *b = &in->b;
    AfNode *left = af_handle_of(in, x), *right = af_handle_of(in, y);
    AfNode *text = af_emit(b, AF_APPEND_TEXT, AF_HANDLE,
                           AF_NODES(left, right, af_i64(b, 0), af_i64(b, AF_SITE_NO_MEMORY)));
    in->wrote = true;
    return af_object_value(
        in,
        af_intern(&in->plan->types, (AfPyType){AF_SORT_OBJECT, .class = &PyUnicode_Type, .is_certain = true}),
        text);
}

AfValue af_ord(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfNode *code = code_of(in, args[0]);
    if (!code && af_is_object(args[0]) && af_is_text(in, args[0])) {
        af_check(in, af_op2k(&in->b, AF_EQ, af_length(in, args[0]), 1), AF_TYPE_ERROR,
                 "ord() of what is not one character");
        code = af_items(in, af_unpack(in, args[0], 1))[0].leaves[0];
    }
    if (!code)
        af_decline(in, "ord() of %s", af_describe(in, args[0]));
    return af_int(in, af_cast(&in->b, code, AF_I64));
}

AfValue af_chr(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfNode *code = af_as_index(in, args[0]);
    af_check(in, af_op2k(b, AF_LE, af_cast(b, code, AF_U64), 0x10ffff), AF_VALUE_ERROR,
             "a code that is no character");
    return character(in, af_cast(b, code, AF_U32));
}
