/* driver.h - the parts of `_driver`, the module through which tests reach single stages of the compiler. */
#ifndef AF_TESTS_DRIVER_H
#define AF_TESTS_DRIVER_H

#include "ir/graph.h"

/* passes.c: runs the pass of this name, or fails through the module's context if there is none. */
void af_run_named_pass(AfModule *m, const char *name);

/* programs.c: the functions that reach the front end and the graph interpreter. */
extern PyMethodDef af_program_functions[];

/* Runs body(data) and clears `cx`. If the body fails, raises ValueError(why, line) and returns false. */
bool af_try_or_raise(AfContext *cx, void (*body)(void *data), void *data);

#endif
