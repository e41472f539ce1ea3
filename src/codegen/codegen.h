/* codegen.h - from lowered graphs to machine code in this process. Needs the GIL.
 *
 * A module becomes a *unit*, which is translated to an object file, which is linked. A unit shows none of the
 * process's addresses to the code generator, so its object file serves any process with a unit of that key.
 */
#ifndef AF_CODEGEN_CODEGEN_H
#define AF_CODEGEN_CODEGEN_H

#include "ir/graph.h"
#include "runtime.h"

typedef struct {
    const char *start;
    size_t size;
} AfBytes;

typedef struct {
    uint64_t words[2];
} AfDigest;

/* Everything about a unit is allocated in its module's context, and fails through that. */
typedef struct {
    const AfModule *module;
    const char *name;                  /* of its main function, for debuggers and profilers */
    AF_VECTOR(const void *) addresses; /* a pointer constant k stands for the k-th. The 0th is NULL */
    AfDigest key;                      /* of all that the object file depends on */
    bool has_key;                      /* false if this build of anfora cannot be told from others */

    /* Of standalone code, whose addresses are then those of their symbols' names. */
    bool is_standalone, has_symbols;
    bool is_program;    /* it has no SLEEF, and its loops get libm's very results */
    bool is_c_function; /* it takes and gives what its entry does, and has no AfCall */
    const char *cpu;    /* x86-64-v2, v3 or v4; NULL for this machine's */
} AfUnit;

/* --- unit.c --- */

#define AF_UNIT_PREFIX "anfora::"

/* Renumbers the pointer constants of a module, which must have no dead nodes. `name` is a str. */
AfUnit af_new_unit(AfModule *m, PyObject *name);

/* A cryptographic hash of two strings of bytes, end to end. */
AfDigest af_digest(AfBytes first, AfBytes second);

/* --- jit.c --- */

typedef enum { AF_OBJECT_FILE, AF_LLVM_TEXT, AF_ASSEMBLY_TEXT, AF_PTX_TEXT } AfOutput;

/* Several units become one file. */
AfBytes af_generate(const AfUnit *units, uint32_t n, AfOutput output);

/* --- link.c --- */

/* Returns the site at which it left, having written the checkpoint there to call->outputs. */
typedef int64_t AfEntryPoint(AfCall *call);

/* The code lives as long as `owner` does. `find_host` gives the address of one of the host's functions for
 * Python objects, or NULL. */
AfEntryPoint *af_link(const AfUnit *unit, AfBytes object, AfContext *owner,
                      void *(*find_host)(const char *name));

#endif
