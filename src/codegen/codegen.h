/* codegen.h - from lowered graphs to machine code in this process. Needs the GIL. */
#ifndef AF_CODEGEN_CODEGEN_H
#define AF_CODEGEN_CODEGEN_H

#include "ir/graph.h"
#include "runtime.h"

/* Returns the site at which it left, having written the checkpoint there to call->outputs. */
typedef int64_t AfEntryPoint(AfCall *call);

/* The code lives as long as `owner` does. The module must have no dead nodes. `find_host` gives the address
 * of one of the host's functions for Python objects, or NULL. */
AfEntryPoint *af_generate(const AfModule *m, AfContext *owner, void *(*find_host)(const char *name));

#endif
