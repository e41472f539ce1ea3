/* globals.c - turns the variables of a loop at the top level of a module into locals, for as long as it runs.
 * That is done for a name that the loop assigns, that has a value, and that no function or class of the file
 * uses as a global. Like frames.c this goes by names, and gives up if the file mentions a way to reach its
 * globals as a whole, or if another module could. */
#include "front/stages.h"

static const struct {
    const char *name;
    AfPrim prim;
} back_doors[] = {
    {"globals", AF_PY_GLOBAL},    {"locals", AF_PY_GLOBAL},       {"eval", AF_PY_GLOBAL},
    {"exec", AF_PY_GLOBAL},       {"__main__", AF_PY_IMPORT},     {"modules", AF_PY_GETATTR},
    {"f_globals", AF_PY_GETATTR}, {"__globals__", AF_PY_GETATTR}, {"import_module", AF_PY_GETATTR},
};

/* The name that the application of `prim` at an instruction takes last, or NULL if there is none. */
static PyObject *name_for(const AfInstr *instr, AfPrim prim)
{
    if (instr->op != AF_OP_APPLY || instr->prim != prim)
        return NULL;
    return instr[prim == AF_PY_SETGLOBAL ? -2 : -1].object;
}

static bool is_back_door(const AfInstr *instr)
{
    for (size_t i = 0; i < AF_COUNT(back_doors); i++) {
        PyObject *name = name_for(instr, back_doors[i].prim);
        if (name && !PyUnicode_CompareWithASCIIString(name, back_doors[i].name))
            return true;
    }
    return false;
}

static void add_to_set(AfFront *f, PyObject *set, PyObject *name)
{
    if (name && PySet_Add(set, name) < 0)
        af_own(f->cx, NULL);
}

/* Gathers the globals that code inside `f` uses. Returns false if any of it may reach them all. */
static bool find_shared(AfFront *f, bool is_top, PyObject *shared)
{
    for (const AfInstr *instr = f->instrs.at; instr < f->instrs.at + f->instrs.n; instr++) {
        if (is_back_door(instr))
            return false;
        add_to_set(f, shared, name_for(instr, AF_PY_DELGLOBAL));
        if (!is_top) {
            add_to_set(f, shared, name_for(instr, AF_PY_GLOBAL));
            add_to_set(f, shared, name_for(instr, AF_PY_SETGLOBAL));
        }
    }
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(f->code->co_consts); i++) {
        PyObject *constant = PyTuple_GET_ITEM(f->code->co_consts, i);
        if (!PyCode_Check(constant))
            continue;
        AfFront inner = {.cx = f->cx, .code = (PyCodeObject *)constant, .is_lenient = true};
        af_decode(&inner);
        if (!find_shared(&inner, false, shared))
            return false;
    }
    return true;
}

/* Code from exec() or a notebook's cell shares its globals with functions that are out of sight. */
static bool is_whole_file(const AfFront *f)
{
    PyObject *file = PyDict_GetItemString(f->stance->globals, "__file__");
    return file && PyUnicode_Check(file) && !PyUnicode_Compare(file, f->code->co_filename);
}

static const char *file_of(PyObject *globals)
{
    PyObject *file = PyDict_GetItemString(globals, "__file__");
    const char *path = file && PyUnicode_Check(file) ? PyUnicode_AsUTF8(file) : NULL;
    PyErr_Clear();
    return path ? path : "";
}

/* Whether another module could read these globals from inside the loop: one that has imported theirs, or one
 * of the same program, which may do so at any time. */
static bool has_readers(PyObject *globals)
{
    const char *own = file_of(globals), *slash = strrchr(own, '/');
    size_t folder = slash ? (size_t)(slash + 1 - own) : 0;
    PyObject *module, *value;
    for (Py_ssize_t i = 0; PyDict_Next(PyImport_GetModuleDict(), &i, NULL, &module);) {
        PyObject *names = PyModule_Check(module) ? PyModule_GetDict(module) : globals;
        if (names == globals)
            continue;
        const char *file = file_of(names);
        if (*file && !strncmp(file, own, folder) && !strstr(file + folder, "/lib/python"))
            return true;
        for (Py_ssize_t k = 0; PyDict_Next(names, &k, NULL, &value);)
            if (value == globals || (PyModule_Check(value) && PyModule_GetDict(value) == globals))
                return true;
    }
    return false;
}

/* Returns the local that stands for a global, or -1. */
static Py_ssize_t find_local(const AfFront *f, PyObject *locals, PyObject *name)
{
    for (Py_ssize_t i = f->code->co_nlocalsplus; name && i < PyList_GET_SIZE(locals); i++)
        if (!PyUnicode_Compare(PyList_GET_ITEM(locals, i), name))
            return i;
    return -1;
}

static void replace(AfInstr *first, const AfInstr *last, AfOp op, Py_ssize_t local)
{
    for (AfInstr *instr = first; instr <= last; instr++) {
        instr->op = instr == first ? op : AF_OP_NOTHING;
        instr->arg = local;
    }
}

void af_hold_globals_in_locals(AfFront *f, const bool *is_inside, PyObject *locals)
{
    PyObject *shared = af_own(f->cx, PySet_New(NULL));
    if (!is_whole_file(f) || has_readers(f->stance->globals) || !find_shared(f, true, shared))
        return;
    for (uint32_t i = 0; i < f->instrs.n; i++) {
        PyObject *name = is_inside[i] ? name_for(&f->instrs.at[i], AF_PY_SETGLOBAL) : NULL;
        if (name && find_local(f, locals, name) < 0 && !PySet_Contains(shared, name) &&
            PyDict_GetItem(f->stance->globals, name))
            af_append_name(f, locals, name);
    }
    for (uint32_t i = 0; i < f->instrs.n; i++) {
        AfInstr *instr = &f->instrs.at[i];
        Py_ssize_t read = find_local(f, locals, name_for(instr, AF_PY_GLOBAL)),
                   written = find_local(f, locals, name_for(instr, AF_PY_SETGLOBAL));
        if (read >= 0)
            replace(instr - 1, instr, AF_OP_LOAD, read);
        else if (written >= 0)
            replace(instr - 2, instr + 1, AF_OP_STORE, written);
    }
}
