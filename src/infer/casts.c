/* casts.c - from one dtype to another, and from Python's numbers to NumPy's. */
#include "infer/numpy_api.h"
#include "infer/objects.h"

/* NumPy leaves this to the processor. This is what x86-64 gives: the least i32 or i64 if out of range. */
static AfNode *float_to_integer(const AfElement *e, AfNode *x, AfType to)
{
    AfBuilder *b = &e->in->b;
    x = x->type == AF_F16 ? af_cast(b, x, AF_F32) : x;
    AfType via = af_type_fits(to, AF_I32) ? AF_I32 : AF_I64;
    AfNode *limit = af_number(b, x->type, -(double)af_type_min(via)), *top_bit = af_number(b, via, 0);
    if (to == AF_U64) {
        AfNode *is_high = af_op2(b, AF_LE, limit, x);
        top_bit = af_select(b, is_high, af_i64(b, INT64_MIN), top_bit);
        x = af_select(b, is_high, af_op2(b, AF_SUB, x, limit), x);
    }
    AfNode *is_above = af_op2(b, AF_LE, af_op1(b, AF_NEG, limit), af_op1(b, AF_TRUNC, x));
    AfNode *in_range = af_op2(b, AF_AND, is_above, af_op2(b, AF_LT, x, limit));
    AfNode *site = af_notes_site(e->in, e->name, e->is_scalar);
    af_guard(e->in, AF_NOTE, AF_NODES(af_op1(b, AF_NOT, in_range), site, af_i64(b, AF_NOTE_INVALID)));
    AfNode *bits = af_select(b, in_range, af_cast(b, x, via), af_integer(b->module, via, af_type_min(via)));
    return af_cast(b, af_op2(b, AF_XOR, bits, top_bit), to);
}

static AfNode *narrow_float(const AfElement *e, AfNode *x, AfType to)
{
    AfBuilder *b = &e->in->b;
    AfNode *result = af_cast(b, x, to);
    bool was_narrow = af_is(x, AF_CAST) && af_type_fits(x->in[0]->type, to);
    if (e->name && !was_narrow && !(result->kind == AF_CONST && isfinite(result->real))) {
        AfNode *site = af_notes_site(e->in, e->name, e->is_scalar);
        af_guard(e->in, AF_WATCH,
                 AF_NODES(af_bool(b, true), site, af_bool(b, false), af_cast(b, result, AF_F32), x));
    }
    return result;
}

AfNode *af_cast_element(const AfElement *e, AfNode *x, AfType to)
{
    AfBuilder *b = &e->in->b;
    bool loses_a_part = af_is_complex(x->type) && !af_is_complex(to) && to != AF_BOOL;
    if (loses_a_part && e->in->request->standalone && !e->is_scalar) /* NumPy only warns */
        return af_cast_element(e, af_op1(b, AF_REAL, x), to);
    if (loses_a_part)
        af_raises(e->in, AF_TYPE_ERROR, "a complex number that becomes a real one");
    if (af_is_float(x->type) && af_is_integer(to))
        return float_to_integer(e, x, to);
    if (to == AF_F16 && !af_type_fits(x->type, to))
        return narrow_float(e, af_is_float(x->type) ? x : af_cast(b, x, AF_F32), to);
    if (af_part_type(x->type) != AF_F64 || af_part_type(to) != AF_F32)
        return af_cast(b, x, to);
    AfNode *re = narrow_float(e, af_op1(b, AF_REAL, x), AF_F32);
    return to == AF_F32 ? re : af_op2(b, AF_COMPLEX, re, narrow_float(e, af_op1(b, AF_IMAG, x), AF_F32));
}

static AfValue as_element(AfInfer *in, int datum, const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfType to = (AfType)datum;
    AfForm form = af_form(in, args[0]);
    AfNode *x = af_number_in(in, args[0]);
    /* NumPy's own scalars are cast to an unsigned dtype as arrays are. All else goes through an int. */
    bool wraps = af_is_numpy_form(form) && !af_is_signed(to);
    if (af_is_integer(to) && !af_is_complex(x->type) && !wraps) {
        if (af_is_float(x->type))
            x = af_truncate(in, x);
        af_check(in, af_fits(b, x, to), AF_OVERFLOW_ERROR, "an integer that is out of range for its dtype");
    } else if (form == AF_FORM_INT && af_is_inexact(to)) {
        x = af_cast(b, x, AF_F64);
    }
    return af_scalar(in, to, af_cast_element(&(AfElement){in, "cast", .is_scalar = true}, x, to));
}

AfNode *af_as_element(AfInfer *in, AfValue v, AfType to)
{
    if (af_is_sort(v, AF_SORT_WIDE) && v.type->element == to)
        return v.leaves[0];
    v = af_narrow_int(in, v);
    return af_distribute(in, as_element, to, 1, &v).leaves[0];
}

AfType af_dtype_argument(AfInfer *in, AfValue dtype, AfType otherwise)
{
    if (af_is_absent(dtype))
        return otherwise;
    dtype = af_known_text(in, dtype);
    PyObject *object = dtype.type->object;
    bool is_plain =
        object && (af_text_of(dtype) || PyArray_DescrCheck(object) ||
                   (PyType_Check(object) && !PyType_HasFeature((PyTypeObject *)object, Py_TPFLAGS_HEAPTYPE)));
    AfType element = AF_VOID;
    if (is_plain)
        element = af_element_of(af_own(in->cx, PyObject_CallOneArg((PyObject *)&PyArrayDescr_Type, object)));
    if (element == AF_VOID)
        af_decline(in, "%s as a dtype", af_describe(in, dtype));
    return element;
}

static AfValue cast_scalar(AfInfer *in, int to, const AfValue *args)
{
    AfForm form = af_form(in, args[0]);
    if (af_is_numpy_form(form) && af_is_integer(form))
        return af_scalar(in, to, af_cast(&in->b, af_number_in(in, args[0]), to));
    return as_element(in, to, args);
}

/* np.float32(x) */
AfValue af_numpy_scalar(AfInfer *in, int to, const AfValue *args)
{
    if (af_is_unbound(args[0]))
        return af_scalar(in, to, af_number(&in->b, to, 0));
    if (af_is_sort(args[0], AF_SORT_WIDE))
        return af_scalar(in, to, af_as_element(in, args[0], to));
    return af_distribute(in, cast_scalar, to, 1, args);
}

/* (self, dtype, copy) */
AfValue af_astype(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfType to = af_dtype_argument(in, args[1], AF_F64);
    if (af_is_sort(args[0], AF_SORT_SCALAR)) {
        AfElement e = {in, "cast", .is_scalar = true};
        return af_scalar(in, to, af_cast_element(&e, af_number_in(in, args[0]), to));
    }
    if (to == args[0].type->element && !af_is_unbound(args[2]) &&
        !af_known(in, af_truth(in, args[2]), "`copy`"))
        return args[0];
    AfValue result = af_new_like(in, to, args[0]);
    af_assign(in, result, args[0]);
    return result;
}

AfValue af_item(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfValue v = args[0];
    if (af_is_sort(v, AF_SORT_ARRAY)) {
        AfArray a = af_array(in, v);
        af_check(in, af_op2k(&in->b, AF_EQ, af_size(in, &a.shape), 1), AF_VALUE_ERROR,
                 "item() of several elements");
        v = af_load(in, &a);
    }
    AfNode *x = af_number_in(in, v);
    if (af_is_integer(x->type))
        return af_int(in, af_as_index(in, v));
    AfForm form = x->type == AF_BOOL ? AF_FORM_BOOL : af_is_float(x->type) ? AF_FORM_FLOAT : AF_FORM_COMPLEX;
    return af_scalar(in, form, af_cast(&in->b, x, af_form_type(form)));
}
