/* exports.h - a function that was compiled ahead of time, as constant data, and the way into it.
 * `anfora build` writes these tables as C. They are private to one output, and no part of its format. */
#ifndef AF_EXPORTS_H
#define AF_EXPORTS_H

#include "anfora.h"
#include "runtime.h"

/* One parameter or result of the C function. The items of a tuple have one each. */
typedef struct {
    int32_t dtype;
    int32_t rank; /* or AF_NUMBER */
    int32_t word; /* where its leaves begin, among the inputs or the outputs */
    bool is_written;
    int64_t shape[ANFORA_MAX_RANK]; /* the extents that are fixed, and 0 for the others */
    anfora_status mistyped, misshapen, misplaced, read_only;
} AfSlot;

enum { AF_NUMBER = -1 };

/* What a variant needs of an array's strides. AF_ORDER_ANY takes all orders. */
typedef struct {
    AfOrder order;
    bool unit_stride;
} AfLayout;

/* A global array. Its owner and its data are two input words. */
typedef struct {
    uint32_t word;
    const void *data;
} AfEmbedded;

enum { AF_MOST_CPUS = 3 };

/* The kinds of site that are no failure. */
enum { AF_RETURNS = 0, AF_TRIES_NEXT = -1 };

typedef int64_t AfCode(AfCall *call);
typedef struct AfVariant AfVariant;
typedef const anfora_status *AfRunner(const AfVariant *variant, AfCode *code, AfCall *call);

/* What code needs that uses the objects of objects/object.h. */
typedef struct {
    AfRunner *run; /* af_run_with_heap, which is linked only if a table names it */
    const int64_t *image;
    const void *characters;
    void **table;
    struct AfHeap *home; /* of the constants, once they have been made */

    /* Of a program. */
    char *const *arguments;
    int exit_status; /* that a SystemExit has asked for */
} AfConstants;

AfRunner af_run_with_heap;

/* Code for some of the calls. If one of its guesses fails, it has changed nothing that the caller can see. */
struct AfVariant {
    AfCode *code[AF_MOST_CPUS]; /* for x86-64-v2, v3 and v4, or only one */
    uint32_t input_words, output_words, npins, nembedded, nsites;
    bool recurses;
    const AfLayout *layouts; /* by parameter */
    const AfPin *pins;
    const AfEmbedded *embedded;
    const anfora_status *sites;
    int64_t depth;          /* the frames that Python would allow */
    AfConstants *constants; /* if it uses objects */
};

typedef struct {
    uint32_t nparameters, nresults, nvariants;
    const AfSlot *slots;       /* the parameters, and then the results */
    const AfVariant *variants; /* the fastest first */
    anfora_status unforeseen;  /* for a call that none takes */
} AfExport;

/* `values` has a pointer for each slot: to a number, or to an anfora_array. Safe from any thread. */
const anfora_status *af_call_export(const AfExport *export, void *const *values);

/* Runs an export that is a whole script, reports any error, and returns the status to exit with. */
int af_run_program(const AfExport *export, char *const *arguments);

#endif
