/* loops.c - the state of an interpreted loop, in a form that native code can be entered with.
 * An iterator becomes the tuple (sequence, items given so far, length), which is how native code holds one.
 */
#include "exec/jit.h"
#include "front/excerpt.h"
#include "infer/numpy_api.h"

static bool is_named(PyObject *object, const char *name)
{
    return !PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_HEAPTYPE) &&
           !strcmp(Py_TYPE(object)->tp_name, name);
}

/* Its pickle is (iter, (sequence,), count), where a range may have been cut short instead. */
static PyObject *take_apart(PyObject *iterator)
{
    py_auto pickle = PyObject_CallMethod(iterator, "__reduce__", NULL);
    if (!pickle || PyTuple_GET_SIZE(pickle) < 3)
        return NULL;
    PyObject *sequence = PyTuple_GET_ITEM(PyTuple_GET_ITEM(pickle, 1), 0),
             *count = PyTuple_GET_ITEM(pickle, 2);
    if (!PyRange_Check(sequence) && !PyTuple_CheckExact(sequence) && !PyList_CheckExact(sequence) &&
        !PyArray_CheckExact(sequence))
        return NULL;
    Py_ssize_t length = PyObject_Size(sequence), given = count == Py_None ? 0 : PyLong_AsSsize_t(count);
    return PyErr_Occurred() ? NULL : Py_BuildValue("(Onn)", sequence, given, length);
}

PyObject *af_loop_arguments(const AfActivation *a, uint64_t *iterators)
{
    const AfGraph *head = a->next->graph;
    py_auto args = PyTuple_New(head->params.n);
    for (uint32_t i = 0; args && i < head->params.n; i++) {
        PyObject *value = a->values[head->params.at[i]->id];
        /* An iterator that anything else holds would have to be seen to move. */
        bool is_ours = value && i < 64 && Py_REFCNT(value) == 1 &&
                       (is_named(value, "range_iterator") || is_named(value, "tuple_iterator") ||
                        is_named(value, "list_iterator") || is_named(value, "iterator"));
        PyObject *arg = is_ours ? take_apart(value) : Py_NewRef(value ? value : Py_None);
        if (!arg)
            return NULL;
        *iterators |= (uint64_t)is_ours << (i % 64);
        PyTuple_SET_ITEM(args, i, arg);
    }
    return Py_XNewRef(args);
}

PyObject *af_leave_at_head(const AfActivation *a)
{
    const AfGraph *head = a->next->graph;
    AF_EACH (way, a->program->excerpt->ways) {
        if (way->head != head)
            continue;
        py_auto state = PyTuple_New(head->params.n + 1);
        PyObject *number = state ? PyLong_FromLong(way_index) : NULL;
        if (!number)
            return NULL;
        PyTuple_SET_ITEM(state, 0, number);
        AF_EACH (param, head->params)
            PyTuple_SET_ITEM(state, param_index + 1, Py_NewRef(a->values[param->id]));
        return Py_NewRef(state);
    }
    return NULL;
}
