/* writeback.c - gives a module the values of the variables that native code holds; see infer/held.c.
 * A run remembers what the module had of each when the two last agreed. If the module has something else by
 * now, somebody has stored that meanwhile, and it stays. */
#include "exec/preload.h"
#include "exec/run.h"

#include <signal.h>

/* Takes over the new values, of which some are NULL, and leaves the old ones in their place. */
static void exchange(AfRun *run, PyObject **values)
{
    AF_EACH (i, run->plan->held) {
        const AfBinding *binding = &run->plan->bindings.at[i];
        PyObject *new = values[i_index], *old = run->bound[i];
        if (!new || new == old)
            continue;
        if (af_read_binding(binding) != old) {
            run->changed = binding;
        } else if (PyDict_SetItem(af_namespace_of(binding), binding->name, new) == 0) {
            run->bound[i] = new;
            values[i_index] = old;
            /* The inputs of the run borrow from the first one. */
            if (!run->kept[binding->slot])
                run->kept[binding->slot] = Py_NewRef(old);
        }
    }
}

/* Returns whether a finaliser may have run. It sees all the new values. */
static bool release(const AfRun *run, PyObject **values)
{
    bool is_noticed = false;
    for (uint32_t k = 0; k < run->plan->held.n; k++) {
        PyObject *x = values[k];
        is_noticed |= x && Py_REFCNT(x) == 1 && (PyType_IS_GC(Py_TYPE(x)) || Py_TYPE(x)->tp_finalize);
        Py_XDECREF(x);
    }
    return is_noticed;
}

static bool has_signal_handlers(void)
{
    for (int number = 1; number < NSIG; number++) {
        PyOS_sighandler_t handler = PyOS_getsig(number);
        if (number != SIGINT && handler != SIG_DFL && handler != SIG_IGN && handler != SIG_ERR)
            return true;
    }
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "_signal");
    py_auto handler = module ? PyObject_CallMethod(module, "getsignal", "i", SIGINT) : NULL;
    PyErr_Clear();
    return !handler || !(PyLong_Check(handler) || PyCFunction_Check(handler));
}

/* Only a poll has instances that are still virtual. A change to a copy of one would be lost, so if any code
 * could run meanwhile, the variable is no longer held. */
static bool may_stay_behind(AfRun *run, const AfPyType *const *types)
{
    if (!af_has_other_threads() && !has_signal_handlers())
        return true;
    size_t k = 0;
    while (!types[2 * k]->has_instances)
        k++;
    run->changed = &run->plan->bindings.at[run->plan->held.at[k]];
    return false;
}

bool af_write_back_words(AfRun *run, const uint64_t *words)
{
    const AfPyType *all = run->plan->sites.at[*words++].type, *const *types = all->items + 1;
    if (all->has_instances)
        return may_stay_behind(run, types);
    PyObject *values[AF_MOST_HELD];
    AfBoxer boxer = {0};
    bool ok = true;
    for (size_t k = 0; k < run->plan->held.n; k++) {
        boxer.word = words;
        words += af_count_words(types[2 * k]);
        bool is_behind = *(const uint8_t *)words++;
        values[k] = ok && is_behind ? af_box(&boxer, types[2 * k]) : NULL;
        ok &= values[k] || !is_behind;
    }
    if (af_finish_boxing(&boxer))
        exchange(run, values);
    bool is_noticed = release(run, values);
    return !PyErr_Occurred() && !run->changed && (!is_noticed || af_bindings_hold(run, true));
}

void af_write_back_activation(AfRun *run, const AfFrameRecipe *frame, AfActivation *a)
{
    PyObject *values[AF_MOST_HELD];
    for (size_t k = 0; k < run->plan->held.n; k++) {
        PyObject **value = &a->values[frame->live[2 * k]->id];
        values[k] = a->values[frame->live[2 * k + 1]->id] == Py_True ? Py_NewRef(*value) : NULL;
        Py_CLEAR(*value);
    }
    exchange(run, values);
    release(run, values);
}

/* Such an iterator begins with its dict. */
bool af_walks_held(AfRun *run, PyObject *iterator)
{
    const AfBinding *binding = &run->plan->bindings.at[run->plan->held.at[0]];
    const PyTypeObject *class = Py_TYPE(iterator);
    if ((class != &PyDictIterItem_Type && class != &PyDictIterValue_Type &&
         class != &PyDictRevIterItem_Type && class != &PyDictRevIterValue_Type) ||
        *(PyObject **)(iterator + 1) != af_namespace_of(binding))
        return false;
    run->changed = binding;
    return true;
}
