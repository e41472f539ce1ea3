/* loaded.c - calls of the functions that `anfora.load` gives.
 * One that takes and gives only real numbers is called directly. If it fails it has done nothing, so the
 * interpreter calls it again for the exception. Any other is called with objects, but runs no Python code. */
#include "infer/objects.h"

static AfType element_of(const AfTerm *term)
{
    return (AfType)(term->dtype - ANFORA_BOOL + AF_BOOL);
}

static AfForm form_of(const AfTerm *term)
{
    AfForm form = AF_FORM_BOOL;
    while (form < AF_FORM_NONE && af_form_type(form) != element_of(term))
        form++;
    return term->kind == AF_TERM_NONE || term->is_python ? form : (AfForm)element_of(term);
}

/* An array is expected to be dense, and is guarded like any object. */
static const AfPyType *expected_type(AfInfer *in, const AfTerm **next)
{
    const AfTerm *term = (*next)++;
    if (term->kind == AF_TERM_ARRAY)
        return af_intern(&in->plan->types,
                         (AfPyType){AF_SORT_ARRAY, element_of(term), .rank = (uint32_t)term->count,
                                    .writable = true, .unit_stride = term->count > 0});
    if (term->kind != AF_TERM_TUPLE)
        return af_scalar_type(&in->plan->types, form_of(term));
    const AfPyType **items = AF_NEW(in->cx, const AfPyType *, term->count);
    for (int i = 0; i < term->count; i++)
        items[i] = expected_type(in, next);
    return af_tuple_type(in, (uint32_t)term->count, items);
}

static bool is_real_number(const AfTerm *term)
{
    return term->kind == AF_TERM_NUMBER && term->dtype != ANFORA_F16 && term->dtype < ANFORA_C64;
}

static bool can_call_directly(const AfLoaded *f, AfArguments args)
{
    bool can = args.n == f->nparameters && !args.nkeywords && is_real_number(f->result);
    for (uint32_t i = 0; can && i < args.n; i++)
        can =
            is_real_number(&f->terms[i]) && af_is_sort(args.at[i], AF_SORT_SCALAR) && !af_is_none(args.at[i]);
    return can;
}

static AfNode *as_argument(AfInfer *in, AfValue v, AfType type)
{
    AfBuilder *b = &in->b;
    if (af_is_float(type))
        return af_cast(b, af_as_double(in, v), type);
    AfNode *x = af_number_in(in, v);
    if (af_is_inexact(x->type))
        af_raises(in, AF_TYPE_ERROR, "a float where an int is expected");
    if (type != AF_BOOL && x->type != AF_BOOL)
        af_check(in, af_fits(b, x, type), AF_OVERFLOW_ERROR, "an integer that is out of range for its dtype");
    return af_cast(b, af_cast(b, x, type), AF_I64);
}

AfValue af_call_loaded(AfInfer *in, AfValue callee, const AfLoaded *f, AfArguments args)
{
    AfBuilder *b = &in->b;
    if (!can_call_directly(f, args))
        return af_run_call(in, AF_QUIET, expected_type(in, &(const AfTerm *){f->result}), callee, args);
    AfNode **operands = AF_NEW(in->cx, AfNode *, args.n + 3), *nobody = af_integer(b->module, AF_REF, 0);
    operands[0] = nobody;
    operands[1] = af_integer(b->module, AF_PTR, (int64_t)f->address);
    for (uint32_t i = 0; i < args.n; i++)
        operands[2 + i] = as_argument(in, args.at[i], element_of(&f->terms[i]));
    AfNode *result = operands[2 + args.n] = af_emit(b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(b, 8)));
    AfNode *status = af_emit(b, AF_BLOCKING, AF_I64, args.n + 3, operands);
    af_check(in, af_op2k(b, AF_EQ, status, 0), AF_EXIT_RAISES, "a failure in a library");
    return af_scalar(in, form_of(f->result),
                     af_emit(b, AF_LOAD, element_of(f->result), AF_NODES(nobody, result)));
}
