/* generators.c - generator expressions that are consumed on the spot, and the steps of the builtin sum.
 * The call that would make the generator runs its whole loop instead, and gives what is left for the
 * consumer. */
#include "infer/heap/heap.h"

static bool is_builtin(AfValue v, const char *name)
{
    PyObject *object = af_is_sort(v, AF_SORT_METHOD) ? v.type->items[1]->object : v.type->object;
    if (object && Py_IS_TYPE(object, &PyMethodDescr_Type))
        return PyDescr_TYPE(object) == &PyUnicode_Type &&
               !strcmp(((PyMethodDescrObject *)object)->d_method->ml_name, name);
    if (object && PyCFunction_Check(object))
        return !strcmp(((PyCFunctionObject *)object)->m_ml->ml_name, name) &&
               PyModule_Check(PyCFunction_GET_SELF(object)) &&
               !strcmp(PyModule_GetName(PyCFunction_GET_SELF(object)), "builtins");
    return object && PyType_Check(object) &&
           PyType_HasFeature((PyTypeObject *)object, Py_TPFLAGS_IMMUTABLETYPE) &&
           !strcmp(((PyTypeObject *)object)->tp_name, name);
}

const AfProgram *af_consuming_program(AfInfer *in, PyCodeObject *code)
{
    static const struct {
        const char *name;
        AfConsumer how;
    } consumers[] = {
        {"sum", AF_SUM},        {"min", AF_LEAST},    {"max", AF_GREATEST},  {"any", AF_ANY},
        {"all", AF_ALL},        {"list", AF_COLLECT}, {"tuple", AF_COLLECT}, {"set", AF_COLLECT},
        {"sorted", AF_COLLECT}, {"join", AF_COLLECT},
    };
    const AfNode *generator = in->path.frame->next, *args = generator->next, *call = args->next;
    if (PyUnicode_CompareWithASCIIString(code->co_name, "<genexpr>"))
        return NULL;
    bool is_only_argument = af_is(args, AF_PY_TUPLE) && args->nin == 1 && args->in[0] == generator &&
                            af_is(call, AF_PY_CALL) && call->in[1] == args && call->in[2]->kind == AF_CONST &&
                            call->in[0] != generator &&
                            in->path.frame->scope->program->last_use[generator->id] == args;
    for (size_t i = 0; i < AF_COUNT(consumers) && is_only_argument; i++)
        if (is_builtin(af_operand(in, call, 0), consumers[i].name))
            return af_consumer_program(code, consumers[i].how);
    return in->request->standalone && af_is_drained_at_once(in) ? af_consumer_program(code, AF_COLLECT)
                                                                : NULL;
}

/* --- sum() from CPython 3.12 on, as exec/sum.c has it --- */

static AfValue real(AfInfer *in, AfNode *x)
{
    return af_scalar(in, AF_FORM_FLOAT, x);
}

static AfValue state(AfInfer *in, AfValue total, AfValue error)
{
    return af_compound(in, AF_SORT_TUPLE, AF_VALUES(total, error));
}

static bool is_compensated(AfInfer *in, const AfValue *args)
{
    if (!af_is_sort(args[0], AF_SORT_SCALAR))
        return false;
    if (af_form(in, args[0]) == AF_FORM_COMPLEX)
        af_decline(in, "a sum of complex numbers");
    return af_form(in, args[0]) == AF_FORM_FLOAT && af_form(in, args[1]) != AF_FORM_NONE;
}

/* (total, error) */
static AfValue finish_sum(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    if (!is_compensated(in, args))
        return args[0];
    AfNode *total = args[0].leaves[0], *error = args[1].leaves[0];
    AfNode *counts = af_op2(b, AF_AND, af_op2k(b, AF_NE, error, 0), af_op1(b, AF_ISFINITE, error));
    return real(in, af_select(b, counts, af_op2(b, AF_ADD, total, error), total));
}

/* (total, error, item) */
static AfValue add_to_sum(AfInfer *in, int Py_UNUSED(datum), const AfValue *args)
{
    AfBuilder *b = &in->b;
    AfForm form = af_is_sort(args[2], AF_SORT_SCALAR) ? af_form(in, args[2]) : AF_FORM_NONE;
    bool is_plain = form >= AF_FORM_BOOL && form <= AF_FORM_FLOAT;
    if (!is_plain || !is_compensated(in, args)) {
        bool goes_on = is_plain && af_forms(args[0]) == 1u << AF_FORM_INT;
        return state(in, af_operate(in, AF_PY_ADD, finish_sum(in, 0, args), args[2]),
                     goes_on ? args[1] : af_none(in));
    }
    AfNode *before = args[0].leaves[0], *x = af_as_double(in, args[2]), *total = af_op2(b, AF_ADD, before, x);
    if (form != AF_FORM_FLOAT && PY_VERSION_HEX < 0x030e0000)
        return state(in, real(in, total), args[1]);
    AfNode *size = af_op1(b, AF_ABS, x), *is_larger = af_op2(b, AF_LE, size, af_op1(b, AF_ABS, before));
    AfNode *large = af_select(b, is_larger, before, x), *small = af_select(b, is_larger, x, before);
    AfNode *lost = af_op2(b, AF_ADD, af_op2(b, AF_SUB, large, total), small);
    return state(in, real(in, total), real(in, af_op2(b, AF_ADD, args[1].leaves[0], lost)));
}

AfValue af_step_sum(AfInfer *in, AfPrim prim, const AfValue *x)
{
    if (prim == AF_PY_SUM_START)
        return state(in, af_int(in, af_i64(&in->b, 0)), real(in, af_number(&in->b, AF_F64, 0)));
    if (!af_is_sort(x[0], AF_SORT_TUPLE))
        af_decline(in, "this sum");
    AfValue *parts = af_items(in, x[0]);
    if (prim == AF_PY_SUM_END)
        return af_distribute(in, finish_sum, 0, 2, parts);
    return af_distribute(in, add_to_sum, 0, AF_VALUES(parts[0], parts[1], x[1]));
}
