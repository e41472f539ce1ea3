/* aot.h - from Python functions to code that runs without Python, and the tables that describe it.
 * It is the pipeline of @jit, with inference in its standalone mode. Everything lives in one context. */
#ifndef AF_AOT_AOT_H
#define AF_AOT_AOT_H

#include "codegen/codegen.h"
#include "exports.h"
#include "infer/infer.h"

/* A place that needs Python. */
typedef struct {
    AfLoc where;
    const char *why;
} AfRefusal;

/* A global array, as a dense copy. */
typedef struct {
    PyObject *original, *copy;
} AfFrozenArray;

typedef enum {
    AF_FOR_C,      /* the runtime has a few of NumPy's loops */
    AF_FOR_NUMPY,  /* they will be found in NumPy */
    AF_IN_PROCESS, /* they are used where they lie */
} AfDestination;

typedef AF_VECTOR(int64_t) AfImage;

/* What the exports of one output share. */
typedef struct {
    AfContext *cx;
    AfDestination destination;
    AF_VECTOR(const char *) cpus; /* as AfUnit names them, oldest first */
    AF_VECTOR(AfUnit) units;      /* by export, variant and processor */
    AF_VECTOR(const AfExport *) exports;
    AF_VECTOR(AfFrozenArray) arrays;
    AF_VECTOR(AfSymbol) symbols;
    AF_VECTOR(AfImage) images; /* by export and variant; empty where no objects are used */
    AfImage characters;
    AF_VECTOR(AfRefusal) refusals; /* if there are any, the rest is incomplete */
} AfProduct;

/* A function, with stand-ins for its arguments. Extents up to 8 are taken to be fixed. */
typedef struct {
    AfRequest request;        /* its arguments have the layouts that are expected */
    PyObject *const *strided; /* the same, as general as the signature allows */
    PyObject *const *example; /* real ones, or NULL */
    PyObject *result;         /* a stand-in too, or NULL for whatever it returns */
    PyObject *symbol;         /* a str, unique in the product */
    PyObject *slots;          /* for each number or array in the arguments: (name, type, fixed extents) */
    const AfProgramOptions *program; /* or NULL */
} AfSource;

/* --- variants.c --- */

/* Adds an export and returns the type of its result, or else adds refusals and returns NULL. */
const AfPyType *af_add_export(AfProduct *product, const AfSource *source);

/* A variant that is being made. */
typedef struct {
    AfProduct *product;
    AfRequest request;
    AfStandalone options;
    AfProfile *profile;
    AfPlan *plan;
    AfModule *module;
    AfFlow flow;
    bool *is_written;   /* by input word: the array that this is the owner of */
    bool asks_too_much; /* it turns down some calls in which its guesses would have held */
    AF_VECTOR(AfRefusal) refusals;
} AfDraft;

/* --- refusals.c --- */

void af_refuse(AfDraft *d, AfLoc where, const char *why);
void af_find_refusals(AfDraft *d);

/* Refuses the values that only Python can deal with, if no call can end well without meeting one. */
void af_refuse_dead_ends(AfDraft *d);

/* Whether it needs a heap. If not, its handles are only passed on and compared, and can become numbers. */
bool af_uses_objects(const AfDraft *d);
void af_erase_handles(AfDraft *d);

/* The site at which an application may leave, if it is a check or an exit. */
const AfSite *af_site_of(const AfDraft *d, const AfNode *n);

/* --- image.c --- */

/* Gives each constant handle of the module its number in the image, from 1. */
AfImage af_write_image(AfDraft *d);

/* --- writes.c --- */

/* Sets `is_written`, and refuses writes to globals. Returns whether any argument may be written. */
bool af_find_writes(AfDraft *d);

/* --- guesses.c --- */

/* Sees to it that no guess fails after a write. Returns false if some had to be given up, in the profile. */
bool af_guess_early(AfDraft *d);

/* --- statuses.c --- */

/* A status at a place, with the kind of an exception class. */
anfora_status af_new_status(AfContext *cx, AfLoc where, PyObject *class, const char *message);
anfora_status af_status_of(const AfDraft *d, const AfSite *site);

/* --- describe.c --- */

AfVariant af_describe_variant(const AfDraft *d, uint32_t nparameters);
AfExport af_describe_export(const AfDraft *d, const AfSource *source);

/* --- callback.c --- */

/* A C function for a product's only export, which lives as long as the product's context. Where the export
 * fails it calls `fallback`, which has the same prototype. */
void *af_link_callback(const AfProduct *product, PyObject *name, const void *fallback);

/* --- load.c --- */

/* A function of a shared library, by its entry in the manifest. NULL with an exception set if it fails. */
PyObject *af_load_function(const char *path, const char *symbol, PyObject *entry, PyObject *module_name);
const AfLoaded *af_as_loaded(PyObject *callable);

/* --- tables.c --- */

/* C source that defines af_export_K for the K-th export. It refers to the K-th array as af_array_K. */
const char *af_write_tables(const AfProduct *product);

#endif
