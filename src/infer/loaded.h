/* loaded.h - a function of a library from `anfora build`, as its manifest describes it. */
#ifndef AF_INFER_LOADED_H
#define AF_INFER_LOADED_H

#include "anfora.h"
#include "base/context.h"

/* A type is a list of these, in which a tuple is followed by its items. */
typedef struct {
    enum { AF_TERM_NONE, AF_TERM_NUMBER, AF_TERM_ARRAY, AF_TERM_TUPLE } kind;
    int dtype;      /* an anfora_dtype, for a number or an array */
    int count;      /* of axes, or of items */
    bool is_python; /* a bool, an int, a float or a complex, and no scalar of NumPy's */
} AfTerm;

typedef struct {
    void *address;
    uint32_t nparameters, nterms;
    AfTerm *terms;  /* of each parameter in turn, and then of the result */
    AfTerm *result; /* among those */
} AfLoaded;

#endif
