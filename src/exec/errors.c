/* errors.c - NumPy's floating-point errors: what the caller wants done about them, and giving the warnings.
 */
#include "exec/jit.h"
#include "exec/stub.h"
#include "infer/numpy_api.h"

static struct {
    PyObject *variable, *geterr; /* NumPy's context variable holds a new object whenever the state changes */
    PyObject *warnings, *filters_name; /* the module's dict, and a key */
    PyObject *seen;
    AfErrorState state; /* for `seen`, without the filters */
    PyObject *filters;  /* a tuple of those that were last judged */
    bool filters_may_raise;
} errors;

bool af_init_errors(void)
{
    py_auto core = PyImport_ImportModule("numpy._core._multiarray_umath");
    py_auto numpy = core ? PyImport_ImportModule("numpy") : NULL;
    py_auto warnings = numpy ? PyImport_ImportModule("warnings") : NULL;
    return warnings && (errors.variable = PyObject_GetAttrString(core, "_extobj_contextvar")) &&
           (errors.geterr = PyObject_GetAttrString(numpy, "geterr")) &&
           (errors.warnings = Py_NewRef(PyModule_GetDict(warnings))) && (errors.filters = PyTuple_New(0)) &&
           (errors.filters_name = PyUnicode_InternFromString("filters"));
}

static bool is_text(PyObject *object, const char *text)
{
    return object && PyUnicode_Check(object) && !PyUnicode_CompareWithASCIIString(object, text);
}

static bool ask_numpy(void)
{
    static const struct {
        const char *name;
        int bit;
    } kinds[] = {{"divide", AF_NOTE_DIVIDE}, {"over", AF_NOTE_OVERFLOW}, {"invalid", AF_NOTE_INVALID}};
    py_auto actions = PyObject_CallNoArgs(errors.geterr);
    if (!actions)
        return false;
    errors.state = (AfErrorState){.underflow = !is_text(PyDict_GetItemString(actions, "under"), "ignore")};
    for (size_t i = 0; i < AF_COUNT(kinds); i++) {
        PyObject *action = PyDict_GetItemString(actions, kinds[i].name);
        if (is_text(action, "ignore"))
            errors.state.ignored |= kinds[i].bit;
        else if (!is_text(action, "warn"))
            errors.state.exact = true;
    }
    return true;
}

/* A filter is (action, message, category, module, line), and the first that matches decides. */
static bool may_raise(PyObject *filters)
{
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(filters); i++) {
        PyObject *filter = PyTuple_GET_ITEM(filters, i);
        if (!PyTuple_Check(filter) || PyTuple_GET_SIZE(filter) != 5)
            return true;
        PyObject *const *field = PySequence_Fast_ITEMS(filter);
        if (field[2] != PyExc_RuntimeWarning && field[2] != PyExc_Warning && field[2] != PyExc_Exception)
            continue;
        if (is_text(field[0], "error"))
            return true;
        if (field[1] == Py_None && field[3] == Py_None && PyLong_Check(field[4]) && PyObject_Not(field[4]))
            break;
    }
    return false;
}

static bool were_judged(PyObject *filters)
{
    Py_ssize_t n = PyList_GET_SIZE(filters), i = 0;
    if (n != PyTuple_GET_SIZE(errors.filters))
        return false;
    while (i < n && ((PyListObject *)filters)->ob_item[i] == ((PyTupleObject *)errors.filters)->ob_item[i])
        i++;
    return i == n;
}

static bool judge_filters(void)
{
    PyObject *filters = PyDict_GetItemWithError(errors.warnings, errors.filters_name);
    bool is_list = filters && PyList_Check(filters);
    if (is_list && were_judged(filters))
        return true;
    PyObject *copy = is_list ? PyList_AsTuple(filters) : PyTuple_New(0);
    if (!copy)
        return false;
    errors.filters_may_raise = may_raise(copy);
    Py_SETREF(errors.filters, copy);
    return true;
}

bool af_read_error_state(AfErrorState *state)
{
    py_auto current = NULL;
    if (!judge_filters() || PyContextVar_Get(errors.variable, Py_None, &current) < 0)
        return false;
    if (current != errors.seen) {
        if (!ask_numpy())
            return false;
        Py_XSETREF(errors.seen, Py_NewRef(current));
    }
    *state = errors.state;
    state->exact |=
        state->ignored != (AF_NOTE_DIVIDE | AF_NOTE_OVERFLOW | AF_NOTE_INVALID) && errors.filters_may_raise;
    return true;
}

typedef struct {
    const char *name;
    int bits;
} Warning;

static bool give_warning(void *data)
{
    const Warning *warning = data;
    return PyUFunc_GiveFloatingpointErrors(warning->name, warning->bits) == 0;
}

bool af_give_warnings(const AfPlan *plan, uint8_t *notes, bool merged_only)
{
    if (!notes[0])
        return true;
    notes[0] = 0;
    AF_EACH (site, plan->sites) {
        Warning warning = {site.why, notes[site_index]};
        notes[site_index] = 0;
        if (!warning.bits || (merged_only && site.kind != AF_MERGED_NOTES))
            continue;
        AfStub stub = {.globals = PyFunction_GET_GLOBALS(site.frame->function)};
        bool given = af_run_in_stub(&stub, site.node->loc, give_warning, &warning);
        af_clear_stub(&stub);
        if (!given) {
            af_add_traceback(site.node->loc, PyFunction_GET_GLOBALS(site.frame->function), NULL);
            return false;
        }
    }
    return true;
}
