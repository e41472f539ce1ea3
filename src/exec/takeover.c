/* takeover.c - moves a running frame's state into the excerpt of one of its loops, and back again.
 * Meanwhile the frame is off the stack, as stubs stand for it. An exception comes back as a value, and is
 * then raised in the frame at the instruction that was to blame, for CPython to handle. */
#include "exec/preload.h"
#include "exec/stub.h"
#include "front/excerpt.h"

typedef struct {
    AfLiveFrame *frame;
    const AfProgram *program;
    const AfExcerpt *excerpt;
    PyObject *globals;
} Takeover;

static uint32_t depth_of(AfLiveFrame *frame)
{
    return af_count_slots(frame) - af_frame_code(frame)->co_nlocalsplus;
}

static PyObject *on_stack(AfLiveFrame *frame, uint32_t slot)
{
    return af_slot(frame, af_frame_code(frame)->co_nlocalsplus + slot);
}

static bool is_container(PyObject *x)
{
    return x && (PyList_CheckExact(x) || PySet_CheckExact(x) || PyDict_CheckExact(x));
}

PyObject *af_excerpt_of(AfLiveFrame *frame, int32_t offset)
{
    PyObject *globals = PyFunction_GET_GLOBALS(af_frame_function(frame));
    uint32_t depth = depth_of(frame);
    bool *containers = PyMem_Calloc(depth + 1, sizeof *containers);
    if (!containers)
        return NULL;
    for (uint32_t slot = 0; slot < depth; slot++)
        containers[slot] = is_container(on_stack(frame, slot));
    AfStance stance = {af_frame_code(frame), offset, depth, containers, af_frame_names(frame) != NULL};
    py_auto code = (PyObject *)af_excerpt_loop(&stance);
    PyMem_Free(containers);
    return code ? PyFunction_New(code, globals) : NULL;
}

/* --- In --- */

/* The frame holds what its variables had until the loop ends, so the death of that must not matter. */
static bool would_be_missed(PyObject *x)
{
    return x && Py_REFCNT(x) == 1 && (Py_TYPE(x)->tp_finalize || Py_TYPE(x)->tp_del);
}

/* The excerpt was made for the first frame to get here, and takes free variables to be bound. */
static bool fits(const Takeover *t)
{
    const AfExcerpt *e = t->excerpt;
    PyObject *names = af_frame_names(t->frame);
    if (PyFunction_GET_GLOBALS(af_frame_function(t->frame)) != t->globals || (names && names != t->globals) ||
        depth_of(t->frame) != e->depth)
        return false;
    for (uint32_t local = 0; local < e->nlocals; local++) {
        PyObject *x = af_slot(t->frame, local);
        bool is_free = local >= e->nlocals - af_frame_code(t->frame)->co_nfreevars;
        if ((is_free && !(x && PyCell_Check(x) && PyCell_GET(x))) ||
            (e->is_assigned[local] && would_be_missed(x)))
            return false;
    }
    for (uint32_t slot = 0; slot < e->base; slot++)
        if (e->is_gap[slot] == is_container(on_stack(t->frame, slot)))
            return false;
    return true;
}

/* The loop's iterator is taken from the frame, as native code uses only one that nothing else holds. */
static PyObject *take_iterator(const Takeover *t)
{
    uint32_t slot = t->excerpt->nlocals + t->excerpt->base;
    Py_ssize_t index = t->excerpt->depth > t->excerpt->base + 1 ? af_index_in_slot(t->frame, slot + 1) : -1;
    PyObject *held = af_slot(t->frame, slot),
             *iterator = index < 0 ? Py_NewRef(held) : af_iterate_from(held, index, false);
    if (iterator)
        af_resize_frame(t->frame, slot);
    return iterator;
}

static bool move_in(const Takeover *t, AfActivation *a)
{
    const AfExcerpt *e = t->excerpt;
    AF_EACH (param, t->program->module->graphs.at[0]->params) {
        uint32_t i = param_index;
        if (i == e->nlocals + e->base)
            return (a->values[param->id] = take_iterator(t));
        PyObject *x = af_slot(t->frame, i);
        a->values[param->id] = Py_NewRef(x ? x : af_unbound());
    }
    return true;
}

/* --- Out --- */

static PyObject *bound_or_null(PyObject *x)
{
    return x == af_unbound() ? NULL : Py_NewRef(x);
}

static void restore_variables(const Takeover *t, const AfWayOut *way, PyObject *const *values)
{
    AF_EACH (local, way->locals)
        if (t->excerpt->is_assigned[local])
            af_set_slot(t->frame, local, bound_or_null(values[local_index]));
}

/* Returns the values that are left. The base of the stack is as it was, unless a handler unwinds it. */
static PyObject *const *restore_stack(const Takeover *t, const AfWayOut *way, uint32_t depth,
                                      PyObject *const *values)
{
    uint32_t first = t->excerpt->nlocals;
    af_resize_frame(t->frame, first + depth);
    for (uint32_t slot = 0; slot < depth; values += !way->is_gap.at[slot++])
        if (slot >= t->excerpt->base && !way->is_gap.at[slot])
            af_set_slot(t->frame, first + slot, bound_or_null(*values));
    return values;
}

/* Does what CPython would on the way to a handler. */
static void catch_error(const Takeover *t, const AfWayOut *way, PyObject *error, AfLoc culprit)
{
    py_auto below = PyException_GetTraceback(error);
    py_auto entry = PyObject_CallFunction((PyObject *)&PyTraceBack_Type, "OOii", below ? below : Py_None,
                                          PyEval_GetFrame(), culprit.offset, culprit.line);
    if (entry)
        PyException_SetTraceback(error, entry);
    PyErr_Clear();
    uint32_t slot = af_count_slots(t->frame);
    af_resize_frame(t->frame, slot + way->ngaps + 1);
    for (uint32_t i = 0; i < way->ngaps; i++)
        af_set_slot(t->frame, slot++, PyLong_FromLong(culprit.offset / 2));
    af_set_slot(t->frame, slot, Py_NewRef(error));
}

static AfTakeover move_out(const Takeover *t, PyObject *state, AfLoc culprit)
{
    PyObject *const *values = PySequence_Fast_ITEMS(state);
    const AfWayOut *way = t->excerpt->ways.at[PyLong_AsLong(*values++)];
    bool has_error = way->kind != AF_WAY_JUMP;
    values = restore_stack(t, way, way->is_gap.n - (has_error ? way->ngaps + 1 : 0), values);
    restore_variables(t, way, values + has_error);
    if (way->kind == AF_WAY_CATCH)
        catch_error(t, way, *values, culprit);
    af_move_frame(t->frame, way->kind == AF_WAY_RAISE ? culprit.offset : way->offset);
    if (way->kind != AF_WAY_RAISE)
        return AF_LOOP_RAN;
    af_raise_error(Py_NewRef(*values));
    return AF_LOOP_RAISED;
}

/* Only a lack of memory loses the state. Then the frame raises at the head, with the variables that it had.
 */
AfTakeover af_take_over_loop(AfJit *jit, const AfProgram *program, AfLiveFrame *frame)
{
    Takeover t = {frame, program, program->excerpt, PyFunction_GET_GLOBALS(jit->function)};
    AfActivation a;
    if (!fits(&t))
        return AF_LOOP_LEFT_ALONE;
    if (!af_activate(&a, jit->function, program) || !move_in(&t, &a)) {
        af_deactivate(&a);
        return AF_LOOP_RAISED;
    }
    AfLiveFrame **top = af_top_frame(PyThreadState_Get());
    *top = af_frame_below(frame);
    py_auto state = af_run_excerpt(jit, &a);
    *top = frame;
    if (state)
        return move_out(&t, state, a.culprit);
    af_resize_frame(frame, t.excerpt->nlocals + t.excerpt->depth);
    return AF_LOOP_RAISED;
}
