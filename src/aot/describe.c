/* describe.c - what the runtime has to know about an export and its variants, read off their plans. */
#include "aot/aot.h"
#include "infer/numpy_api.h"

_Static_assert(AF_C128 - AF_BOOL == ANFORA_C128 - ANFORA_BOOL, "the public dtypes are in the order of ours");

/* A number or an array, within the inputs or the outputs. */
typedef struct {
    const AfPyType *type;
    uint32_t word;
} Part;

typedef AF_VECTOR(Part) Parts;

/* Returns the word that follows. Only among the inputs has a tuple one of its own. */
static uint32_t find_parts(AfContext *cx, Parts *parts, const AfPyType *t, uint32_t word, bool are_inputs)
{
    if (t->sort != AF_SORT_TUPLE) {
        if (t->nleaves)
            AF_PUSH(cx, *parts, (Part){t, word});
        return word + af_count_words(t);
    }
    for (uint32_t i = 0; i < t->nitems; i++)
        word = find_parts(cx, parts, t->items[i], word, are_inputs);
    return word + are_inputs;
}

static Parts parameters_of(const AfDraft *d)
{
    Parts parts = {0};
    uint32_t word = AF_WORD_ARGUMENTS;
    AF_EACH (type, d->plan->arguments)
        word = find_parts(d->product->cx, &parts, type, word, true);
    return parts;
}

static AfSlot slot_for(Part part)
{
    return (AfSlot){(int32_t)part.type->element - AF_BOOL + ANFORA_BOOL,
                    part.type->sort == AF_SORT_ARRAY ? (int32_t)part.type->rank : AF_NUMBER,
                    .word = (int32_t)part.word};
}

static AfSlot describe_parameter(const AfDraft *d, Part part, PyObject *declaration, AfLoc where)
{
    AfContext *cx = d->product->cx;
    AfSlot slot = slot_for(part);
    const char *name, *type;
    PyObject *shape;
    if (!PyArg_ParseTuple(declaration, "ssO!", &name, &type, &PyTuple_Type, &shape))
        af_own(cx, NULL);
    if (slot.rank == AF_NUMBER)
        return slot;
    for (int axis = 0; axis < slot.rank; axis++)
        slot.shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    slot.is_written = d->is_written[part.word];
    slot.mistyped =
        af_new_status(cx, where, PyExc_TypeError, af_format(cx, "argument '%s' must be %s", name, type));
    slot.misshapen = af_new_status(cx, where, PyExc_ValueError,
                                   af_format(cx, "argument '%s' must have the shape of %s", name, type));
    slot.misplaced = af_new_status(
        cx, where, PyExc_ValueError,
        af_format(cx, "argument '%s' is not aligned, or has strides that were not compiled for", name));
    slot.read_only = af_new_status(
        cx, where, PyExc_ValueError,
        af_format(cx, "argument '%s' is written to, but is read-only or holds an element twice", name));
    return slot;
}

AfExport af_describe_export(const AfDraft *d, const AfSource *source)
{
    enum { AFTER_RECIPE = 1 };
    AfContext *cx = d->product->cx;
    PyCodeObject *code = d->request.program->code;
    AfLoc where = {code, .line = code->co_firstlineno};
    Parts parameters = parameters_of(d), results = {0};
    find_parts(cx, &results, d->plan->result, AFTER_RECIPE, false);
    AfSlot *slots = AF_NEW(cx, AfSlot, parameters.n + results.n);
    AF_EACH (part, parameters)
        slots[part_index] =
            describe_parameter(d, part, af_own(cx, PySequence_GetItem(source->slots, part_index)), where);
    AF_EACH (part, results)
        slots[parameters.n + part_index] = slot_for(part);
    return (AfExport){parameters.n, results.n, .slots = slots,
                      .unforeseen = af_new_status(cx, where, PyExc_NotImplementedError,
                                                  "a call with these values needs Python")};
}

static const void *embed(AfProduct *product, AfGlobalArray global)
{
    AF_EACH (known, product->arrays)
        if (known.original == global.array)
            return PyArray_DATA((PyArrayObject *)known.copy);
    int flags = NPY_ARRAY_ENSURECOPY | (global.order == AF_ORDER_F ? NPY_ARRAY_FARRAY : NPY_ARRAY_CARRAY);
    PyObject *copy = af_own(
        product->cx, PyArray_FromArray((PyArrayObject *)global.array,
                                       (PyArray_Descr *)Py_NewRef(af_dtype_of(global.element)), flags));
    AF_PUSH(product->cx, product->arrays, (AfFrozenArray){global.array, copy});
    return PyArray_DATA((PyArrayObject *)copy);
}

AfVariant af_describe_variant(const AfDraft *d, uint32_t nparameters)
{
    AfContext *cx = d->product->cx;
    const AfPlan *plan = d->plan;
    AfLayout *layouts = AF_NEW(cx, AfLayout, nparameters);
    Parts parameters = parameters_of(d);
    AF_EACH (part, parameters) {
        bool takes_all = !part.type->unit_stride && part.type->rank < 2;
        layouts[part_index] = (AfLayout){takes_all ? AF_ORDER_ANY : part.type->order, part.type->unit_stride};
    }
    AfEmbedded *embedded = AF_NEW(cx, AfEmbedded, plan->globals.n);
    AF_EACH (global, plan->globals)
        embedded[global_index] = (AfEmbedded){global.word, embed(d->product, global)};
    anfora_status *sites = AF_NEW(cx, anfora_status, plan->sites.n);
    bool recurses = false;
    AF_EACH (site, plan->sites) {
        sites[site_index] = af_status_of(d, &site);
        recurses |= site.kind == AF_EXIT_DEPTH;
    }
    return (AfVariant){{NULL},
                       plan->input_words,
                       plan->output_words,
                       plan->pins.n,
                       plan->globals.n,
                       plan->sites.n,
                       recurses,
                       layouts,
                       plan->pins.at,
                       embedded,
                       sites,
                       .depth = d->options.program ? d->options.program->recursion_limit : INT64_MAX};
}
