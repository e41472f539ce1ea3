/* binding.h - Python's functions for the entries of a manifest.
 * `anfora.load` and extension modules share this, so it needs nothing else of anfora's but headers. */
#ifndef AF_AOT_BINDING_H
#define AF_AOT_BINDING_H

#include "infer/loaded.h"

typedef struct AfBound AfBound;

/* `values` has a pointer for each number and each array: those of the parameters, then those of the result.
 */
typedef const anfora_status *AfCaller(const AfBound *f, void **values);

struct AfBound {
    AfLoaded loaded;
    AfCaller *call;
    void *extra; /* the caller's, from PyMem_Malloc */
    uint32_t ninputs, nvalues;
    uint32_t positional_only, positional;
    PyObject *names, *defaults; /* a list, and a dict by name */
    PyObject *name, *doc;
    PyMethodDef method;
};

/* --- binding.c --- */

/* A built-in function of the named module, or NULL with an exception set. */
PyObject *af_bind_entry(PyObject *entry, PyObject *module_name, void *address, AfCaller *call);

/* What such a function is made of, or NULL for any other object. */
AfBound *af_bound_of(PyObject *callable);

/* --- calling.c --- */

PyObject *af_call_bound(PyObject *state, PyObject *const *args, Py_ssize_t nargs, PyObject *kwnames);
PyObject *af_class_of_kind(int kind); /* borrowed */

#endif
