/* programs.c - the front end and the graph interpreter, for Python to call.
 * Code that the front end declines raises NotImplementedError(why, line). */
#include "driver.h"
#include "exec/interpret.h"
#include "ir/text.h"

static const AfProgram *program_of(PyObject *code)
{
    AfLoc where;
    const char *why;
    const AfProgram *program = af_program((PyCodeObject *)code, &where, &why);
    py_auto args = program ? NULL : Py_BuildValue("si", why, where.line);
    if (args)
        PyErr_SetObject(PyExc_NotImplementedError, args);
    return program;
}

static const AfProgram *parse_code(PyObject *args)
{
    PyObject *code;
    return PyArg_ParseTuple(args, "O!", &PyCode_Type, &code) ? program_of(code) : NULL;
}

typedef struct {
    AfContext cx;
    const AfModule *module;
    PyObject *text;
} Printing;

static void print_module(void *data)
{
    Printing *p = data;
    p->text = PyUnicode_FromString(af_print(&p->cx, p->module));
}

static PyObject *front(PyObject *Py_UNUSED(module), PyObject *args)
{
    const AfProgram *program = parse_code(args);
    if (!program)
        return NULL;
    Printing p = {.module = program->module};
    af_try_or_raise(&p.cx, print_module, &p);
    return p.text;
}

static PyObject *applications(PyObject *Py_UNUSED(module), PyObject *args)
{
    const AfProgram *program = parse_code(args);
    py_auto list = program ? PyList_New(0) : NULL;
    if (!list)
        return NULL;
    AF_EACH (g, program->flow.order) {
        AF_EACH_NODE (n, g) {
            const AfNode *user = program->last_use[n->id];
            py_auto row = Py_BuildValue("siz", af_prims[n->prim].name, n->loc.line,
                                        user ? af_prims[user->prim].name : NULL);
            if (!row || PyList_Append(list, row) < 0)
                return NULL;
        }
    }
    return Py_NewRef(list);
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *function, *params;
    if (!PyArg_ParseTuple(args, "O!O!", &PyFunction_Type, &function, &PyTuple_Type, &params))
        return NULL;
    const AfProgram *program = program_of(PyFunction_GET_CODE(function));
    if (program && PyTuple_GET_SIZE(params) != af_count_params(program->code))
        return PyErr_Format(PyExc_TypeError, "expected %u parameters", af_count_params(program->code));
    return program ? af_run_graph(function, program, PySequence_Fast_ITEMS(params)) : NULL;
}

static PyObject *consume(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *function, *source;
    unsigned char how;
    if (!PyArg_ParseTuple(args, "O!bO", &PyFunction_Type, &function, &how, &source))
        return NULL;
    PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(function);
    const AfProgram *program = how < AF_NCONSUMERS ? af_consumer_program(code, how) : NULL;
    return program ? af_run_graph(function, program, &source)
                   : PyErr_Format(PyExc_NotImplementedError, "no program");
}

static const AfNode *first_application(const AfProgram *program, const char *primitive)
{
    AF_EACH (g, program->flow.order)
        AF_EACH_NODE (n, g)
            if (!strcmp(af_prims[n->prim].name, primitive))
                return n;
    PyErr_Format(PyExc_LookupError, "there is no %s", primitive);
    return NULL;
}

/* Values are those of the graph's parameters and then of its applications, and None leaves one out. */
static bool activate_as(AfActivation *a, PyObject *description)
{
    PyObject *function, *values, *instead = Py_None, *error = NULL;
    const char *primitive;
    if (!PyArg_ParseTuple(description, "O!sO!|OO!", &PyFunction_Type, &function, &primitive, &PyTuple_Type,
                          &values, &instead, PyExc_BaseException, &error))
        return false;
    const AfProgram *program = program_of(PyFunction_GET_CODE(function));
    const AfNode *next = program ? first_application(program, primitive) : NULL;
    if (!next || !af_activate(a, function, program))
        return false;
    a->next = next;
    a->instead = instead == Py_None ? NULL : Py_NewRef(instead);
    a->raising = error;
    const AfNode *n = next->graph->first;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(values) && (i < next->graph->params.n || n != next); i++) {
        bool is_param = i < next->graph->params.n;
        if (PyTuple_GET_ITEM(values, i) != Py_None)
            a->values[(is_param ? next->graph->params.at[i] : n)->id] =
                Py_NewRef(PyTuple_GET_ITEM(values, i));
        n = is_param ? n : n->next;
    }
    return true;
}

static PyObject *resume(PyObject *Py_UNUSED(module), PyObject *args)
{
    AfActivation stack[4] = {0};
    size_t depth = PyTuple_GET_SIZE(args), nactive = 0;
    if (!depth || depth > AF_COUNT(stack))
        return PyErr_Format(PyExc_TypeError, "expected 1 to %zu activations", AF_COUNT(stack));
    while (nactive < depth && activate_as(&stack[nactive], PyTuple_GET_ITEM(args, nactive)))
        nactive++;
    if (nactive == depth && stack->raising) {
        PyObject *error = PyTuple_GET_ITEM(PyTuple_GET_ITEM(args, 0), 4);
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    }
    if (nactive == depth)
        return af_interpret(stack, depth, NULL);
    while (nactive)
        af_deactivate(&stack[--nactive]);
    return NULL;
}

PyMethodDef af_program_functions[] = {
    {"front", front, METH_VARARGS, "front(code): its graphs, as text."},
    {"applications", applications, METH_VARARGS,
     "applications(code): (primitive, line, primitive of its last user) for each application."},
    {"run", run, METH_VARARGS, "run(function, params): interpret a call."},
    {"consume", consume, METH_VARARGS,
     "consume(function, how, iterator): interpret a generator expression's function with an AfConsumer."},
    {"resume", resume, METH_VARARGS,
     "resume((function, primitive, values[, instead[, raised]]), ...): finish calls, innermost first, each "
     "of which stands at the "
     "first application of a primitive."},
    {0},
};
