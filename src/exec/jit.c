/* jit.c - the class of jitted functions. To Python code, one looks and binds like the function that it wraps.
 */
#include "exec/jit.h"

#include <structmember.h>

AfJit *af_jits;

PyObject *af_new_jit(PyObject *function, AfMode mode, bool is_strict)
{
    AfJit *jit = (AfJit *)af_jit_type.tp_alloc(&af_jit_type, 0);
    if (!jit)
        return NULL;
    jit->vectorcall = af_dispatch;
    jit->function = Py_NewRef(function);
    jit->mode = mode;
    jit->is_strict = is_strict;
    jit->allowance = INFINITY;
    if ((jit->older = af_jits))
        af_jits->newer = jit;
    af_jits = jit;
    if (!af_init_profile(&jit->profile))
        Py_CLEAR(jit);
    return (PyObject *)jit;
}

static PyObject *new_jit(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *kwargs)
{
    static char *names[] = {"function", "mode", "strict", "fastmath", "gpu", NULL};
    PyObject *function;
    int mode, is_strict, has_fastmath = false, is_for_gpu = false;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "Oip|pp", names, &function, &mode, &is_strict,
                                     &has_fastmath, &is_for_gpu))
        return NULL;
    PyObject *jit = af_new_jit(function, (AfMode)mode, is_strict);
    if (jit) {
        ((AfJit *)jit)->has_fastmath = has_fastmath;
        ((AfJit *)jit)->is_for_gpu = is_for_gpu;
    }
    return jit;
}

static int traverse(PyObject *self, visitproc visit, void *arg)
{
    AfJit *jit = (AfJit *)self;
    Py_VISIT(jit->function);
    Py_VISIT(jit->dict);
    Py_VISIT(jit->profile.types.held);
    for (const AfVersion *v = jit->versions; v; v = v->older)
        Py_VISIT(v->plan.types.held);
    return 0;
}

/* The function stays, so that a call never finds none. Cycles through it are broken at its own end. */
static int clear(PyObject *self)
{
    AfJit *jit = (AfJit *)self;
    Py_CLEAR(jit->dict);
    jit->mode = AF_MODE_EAGER;
    jit->hot = NULL;
    af_note_trouble(jit, AF_NOWHERE, NULL);
    af_clear_profile(&jit->profile);
    while (jit->versions) {
        AfVersion *v = jit->versions;
        jit->versions = v->older;
        af_free_version(v);
    }
    return 0;
}

static void deallocate(PyObject *self)
{
    AfJit *jit = (AfJit *)self;
    PyObject_GC_UnTrack(self);
    *(jit->newer ? &jit->newer->older : &af_jits) = jit->older;
    if (jit->older)
        jit->older->newer = jit->newer;
    if (jit->weak_references)
        PyObject_ClearWeakRefs(self);
    clear(self);
    Py_XDECREF(jit->function);
    Py_XDECREF(jit->code);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *bind_as_method(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(owner))
{
    return !instance || instance == Py_None ? Py_NewRef(self) : PyMethod_New(self, instance);
}

static PyObject *get_attribute(PyObject *self, PyObject *name)
{
    PyObject *found = PyObject_GenericGetAttr(self, name);
    if (found || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return found;
    PyErr_Clear();
    return PyObject_GetAttr(((AfJit *)self)->function, name);
}

/* What decides how the function runs is set on the function itself. */
static int set_attribute(PyObject *self, PyObject *name, PyObject *value)
{
    static const char *const forwarded[] = {"__code__", "__defaults__", "__kwdefaults__"};
    for (size_t i = 0; PyUnicode_Check(name) && i < AF_COUNT(forwarded); i++)
        if (!PyUnicode_CompareWithASCIIString(name, forwarded[i]))
            return PyObject_SetAttr(((AfJit *)self)->function, name, value);
    return PyObject_GenericSetAttr(self, name, value);
}

static PyObject *describe(PyObject *self)
{
    return PyUnicode_FromFormat("<jitted %R>", ((AfJit *)self)->function);
}

static PyObject *stats(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    const AfStats *s = &((AfJit *)self)->stats;
    return Py_BuildValue("{sKsKsKsKsK}", "calls", s->calls, "compiles", s->compiles, "cache_hits",
                         s->cache_hits, "exits", s->exits, "fallbacks", s->fallbacks);
}

static PyMethodDef methods[] = {
    {"stats", stats, METH_NOARGS, "Return counts of calls, compiles, cache_hits, exits and fallbacks."},

    {0},
};

static PyMemberDef members[] = {
    {"__wrapped__", T_OBJECT, offsetof(AfJit, function), READONLY, NULL},
    {"_mode", T_INT, offsetof(AfJit, mode), READONLY, NULL},
    {"_fastmath", T_BOOL, offsetof(AfJit, has_fastmath), READONLY, NULL},
    {"_gpu", T_BOOL, offsetof(AfJit, is_for_gpu), READONLY, NULL},
    {"_strict", T_BOOL, offsetof(AfJit, is_strict), READONLY, NULL},
    {0},
};

static PyGetSetDef properties[] = {{"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, NULL, NULL},
                                   {0}};

PyTypeObject af_jit_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "anfora.Jitted",
    .tp_basicsize = sizeof(AfJit),
    .tp_flags =
        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_new = new_jit,
    .tp_dealloc = deallocate,
    .tp_traverse = traverse,
    .tp_clear = clear,
    .tp_call = PyVectorcall_Call,
    .tp_vectorcall_offset = offsetof(AfJit, vectorcall),
    .tp_dictoffset = offsetof(AfJit, dict),
    .tp_weaklistoffset = offsetof(AfJit, weak_references),
    .tp_descr_get = bind_as_method,
    .tp_getattro = get_attribute,
    .tp_setattro = set_attribute,
    .tp_repr = describe,
    .tp_methods = methods,
    .tp_members = members,
    .tp_getset = properties,
};
