/* stub.c - stub frames, through CPython's public interface alone.
 * A stub is the code of `lambda run: run()` with the user's names and a line table of one position. It is
 * given a thunk, which is a C function that Python can call. */
#include "exec/stub.h"

#include "front/attach.h"

/* --- Code --- */

typedef struct {
    int line, end_line, column, end_column; /* a column is -1 if unknown */
} Position;

static char *put_varint(char *at, unsigned value)
{
    for (; value >= 64; value >>= 6)
        *at++ = (char)(64 | (value & 63));
    *at++ = (char)value;
    return at;
}

/* The format is that of CPython's Objects/locations.md: each entry covers up to 8 code units. */
static PyObject *line_table(int first_line, Position p, Py_ssize_t nunits)
{
    enum { ENTRY = 128 | PY_CODE_LOCATION_INFO_LONG << 3, MOST_BYTES = 1 + 4 * 6 };
    char table[4 * MOST_BYTES], *at = table; /* a stub has at most 32 units */
    for (int step = p.line - first_line; nunits > 0; nunits -= 8, step = 0) {
        *at++ = (char)(ENTRY | (Py_MIN(nunits, 8) - 1));
        at = put_varint(at, step < 0 ? (unsigned)-step << 1 | 1 : (unsigned)step << 1);
        at = put_varint(at, p.end_line - p.line);
        at = put_varint(at, p.column + 1);
        at = put_varint(at, p.end_column + 1);
    }
    return PyBytes_FromStringAndSize(table, at - table);
}

static PyObject *blank_stub(void) /* borrowed */
{
    static PyObject *blank;
    if (!blank) {
        py_auto expression = Py_CompileString("lambda run: run()", "<anfora>", Py_eval_input);
        if (expression)
            blank = Py_NewRef(PyTuple_GET_ITEM(((PyCodeObject *)expression)->co_consts, 0));
    }
    return blank;
}

static PyObject *new_stub(AfLoc loc, bool has_columns)
{
    PyCodeObject *code = loc.code;
    Position p;
    if (!has_columns ||
        !PyCode_Addr2Location(code, loc.offset, &p.line, &p.column, &p.end_line, &p.end_column) ||
        p.line != loc.line)
        p = (Position){loc.line, loc.line, -1, -1};

    PyObject *blank = blank_stub();
    py_auto replace = blank ? PyObject_GetAttrString(blank, "replace") : NULL;
    if (!replace)
        return NULL;
    py_auto changes =
        Py_BuildValue("{sO sO sO si sN}", "co_filename", code->co_filename, "co_name", code->co_name,
                      "co_qualname", code->co_qualname, "co_firstlineno", code->co_firstlineno,
                      "co_linetable", line_table(code->co_firstlineno, p, Py_SIZE(blank)));
    return changes ? PyObject_VectorcallDict(replace, NULL, 0, changes) : NULL;
}

static void release_list(void *list)
{
    Py_XDECREF((PyObject *)list);
}

/* Borrowed. Columns take a search through the user's line table, so only tracebacks ask for them. */
static PyObject *stub_at(AfLoc loc, bool has_columns)
{
    static AfAttachment lists = {.release = release_list};
    PyObject *list = af_attached(&lists, loc.code);
    if (!list) {
        if (!(list = PyList_New(2 * Py_SIZE(loc.code))))
            return NULL;
        PyObject_GC_UnTrack(list); /* it has holes, which Python must not see */
        if (!(list = af_attach(&lists, loc.code, list)))
            return PyErr_NoMemory();
    }
    PyObject **stub = PySequence_Fast_ITEMS(list) + loc.offset + has_columns; /* offsets are even */
    if (!*stub) {
        PyObject *made = new_stub(loc, has_columns);
        if (!made)
            return NULL;
        Py_XSETREF(*stub, made);
    }
    return *stub;
}

/* --- Exceptions --- */

PyObject *af_take_error(void)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (error)
        PyException_SetTraceback(error, traceback ? traceback : Py_None);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return error;
}

void af_raise_error(PyObject *error)
{
    PyErr_Restore(Py_NewRef(Py_TYPE(error)), error, PyException_GetTraceback(error));
}

void af_drop_traceback_entry(void)
{
    PyObject *error = af_take_error();
    py_auto entry = PyException_GetTraceback(error);
    PyObject *rest = entry ? (PyObject *)((PyTracebackObject *)entry)->tb_next : NULL;
    PyException_SetTraceback(error, rest ? rest : Py_None);
    af_raise_error(error);
}

/* Raises it again, unless there is a newer one. */
static void restore_error(PyObject **slot)
{
    PyObject *error = *slot;
    *slot = NULL;
    if (PyErr_Occurred())
        Py_DECREF(error);
    else
        af_raise_error(error);
}

/* --- Thunks --- */

typedef struct {
    bool (*body)(void *data); /* NULL to raise `error` in the stub's frame */
    void *data;
    PyObject *error;
} Task;

/* A frame may outlive its call, and the thunk with it, so a thunk forgets its task once that has begun. */
typedef struct {
    PyObject ob_base;
    vectorcallfunc vectorcall;
    Task *task;
} Thunk;

static PyObject *call_thunk(PyObject *self, PyObject *const *Py_UNUSED(args), size_t Py_UNUSED(nargs),
                            PyObject *Py_UNUSED(names))
{
    Task *task = ((Thunk *)self)->task;
    ((Thunk *)self)->task = NULL;
    if (task && !task->body) {
        restore_error(&task->error);
        return NULL;
    }
    if (task && !task->body(task->data))
        task->error = af_take_error();
    Py_RETURN_NONE;
}

static PyObject *new_thunk(void)
{
    static PyTypeObject type = {
        .ob_base = {PyObject_HEAD_INIT(NULL) 0},
        .tp_name = "anfora.thunk",
        .tp_basicsize = sizeof(Thunk),
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .tp_vectorcall_offset = offsetof(Thunk, vectorcall),
        .tp_call = PyVectorcall_Call,
    };
    Thunk *thunk = PyType_Ready(&type) == 0 ? PyObject_New(Thunk, &type) : NULL;
    if (thunk) {
        thunk->vectorcall = call_thunk;
        thunk->task = NULL;
    }
    return (PyObject *)thunk;
}

bool af_is_thunk(PyObject *object)
{
    return object && PyVectorcall_Function(object) == call_thunk;
}

/* --- Frames --- */

bool af_run_in_stub(AfStub *stub, AfLoc loc, bool (*body)(void *), void *data)
{
    PyObject *code = stub_at(loc, false);
    if (!code || (!stub->thunk && !(stub->thunk = new_thunk())) ||
        (!stub->function && !(stub->function = PyFunction_New(code, stub->globals))))
        return false;
    /* One function serves every line. Only C calls it, so CPython has cached nothing about its code. */
    Py_SETREF(((PyFunctionObject *)stub->function)->func_code, Py_NewRef(code));

    Task task = {.body = body, .data = data};
    ((Thunk *)stub->thunk)->task = &task;
    py_auto none = PyObject_Vectorcall(stub->function, &stub->thunk, 1, NULL);
    ((Thunk *)stub->thunk)->task = NULL;
    if (!none)
        af_drop_traceback_entry();
    if (!task.error)
        return none != NULL;
    restore_error(&task.error);
    return false;
}

void af_clear_stub(AfStub *stub)
{
    Py_CLEAR(stub->function);
    Py_CLEAR(stub->thunk);
}

void af_add_traceback(AfLoc loc, PyObject *globals, PyObject *locals)
{
    Task task = {.error = af_take_error()};
    PyObject *code = stub_at(loc, true);
    py_auto thunk = code ? new_thunk() : NULL;
    if (thunk) {
        ((Thunk *)thunk)->task = &task;
        Py_XDECREF(PyEval_EvalCodeEx(code, globals, locals, &thunk, 1, NULL, 0, NULL, 0, NULL, NULL));
        ((Thunk *)thunk)->task = NULL;
    }
    if (task.error)
        restore_error(&task.error);
}
