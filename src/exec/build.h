/* build.h - the extension module's functions for code that is compiled ahead of time. */
#ifndef AF_EXEC_BUILD_H
#define AF_EXEC_BUILD_H

#include "aot/aot.h"

/* --- build.c --- */

/* As af_add_export, for what _core.pyi calls a Source. */
const AfPyType *af_add_described(AfProduct *product, PyObject *description);

/* Their answers belong to the context. */
PyObject *af_build_product(AfContext *cx, PyObject *options);
PyObject *af_build_callback(AfContext *cx, PyObject *options);
PyObject *af_load_entry_point(AfContext *cx, PyObject *options);

#endif
