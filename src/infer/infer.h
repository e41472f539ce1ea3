/* infer.h - from a Python function and its arguments to typed graphs, with the plan for running them. */
#ifndef AF_INFER_INFER_H
#define AF_INFER_INFER_H

#include "front/front.h"
#include "infer/loaded.h"
#include "infer/profile.h"

typedef enum {
    AF_EXIT_RETURN,
    AF_EXIT_RAISES,   /* Python is about to raise, or to warn */
    AF_EXIT_PYTHON,   /* a value has no native form, such as an int of 65 bits */
    AF_EXIT_DECLINED, /* an operation has no native form */
    AF_EXIT_GUESS,    /* a guess was wrong: compile again without it */
    AF_EXIT_LEARN,    /* an object is not what was expected, or nothing was: compile again, knowing it */
    /* At these three, an exception that is set is raised at the checkpoint. */
    AF_EXIT_THROWN,  /* an operation that CPython carried out has raised */
    AF_EXIT_POLL,    /* a signal handler raised, or a binding changed */
    AF_EXIT_DEPTH,   /* recursion went too deep */
    AF_EXIT_ERROR,   /* the host has an exception set, or memory ran out */
    AF_NOTES,        /* no exit: floating-point errors that become warnings, unless an exit replays them */
    AF_MERGED_NOTES, /* those of a scalar loop, which pile up over its iterations */
#define ERROR(name, ...) name, /* these become one of the above, and the site's `error` */
#include "infer/errors.def"
#undef ERROR
} AfSiteKind;

typedef struct {
    AfSiteKind exit;
    const char *module, *class, *text;
} AfError;

enum { AF_DEEPEST_INLINING = 32, AF_MOST_HELD = 256 };

/* One of the Python frames that a checkpoint stands for. */
typedef struct AfFrameRecipe {
    const struct AfFrameRecipe *caller;
    PyObject *function; /* or one with the same globals, if the function is among the values */
    const AfProgram *program;
    const AfNode *next;
    const bool *keeps; /* by local: whether a slot of the host's, counted from the first, keeps it alive */
    uint32_t first_slot, nlive;
    const AfNode **live;
} AfFrameRecipe;

/* What the leaves of a checkpoint mean. Without a frame they are the result. With one they are a list of the
 * function, the result in place of None, and the live values of each frame in turn, innermost first. */
typedef struct {
    const AfPyType *type;
    const AfFrameRecipe *frame;
    bool is_start; /* nothing has happened yet, so the call can begin again */
} AfRecipe;

/* Somewhere outside the arguments that a value is read from, at each call. */
typedef struct {
    enum {
        AF_BIND_GLOBAL,    /* of a function, or else a builtin */
        AF_BIND_ATTRIBUTE, /* of a module */
        AF_BIND_CELL,
        AF_BIND_MEMBER,  /* of a class or its bases */
        AF_BIND_SETTING, /* of a ctypes function */
        AF_BIND_CODE,
        AF_BIND_DEFAULTS,
        AF_BIND_KEYWORD_DEFAULT,
    } kind;
    PyObject *owner, *name;
    const AfPyType *type;
    uint32_t word;
    bool is_variable; /* it holds data, and not a function or a class */
    bool is_changing; /* it was found to be stored to, and is no longer guarded */
    bool is_held;     /* see held.c */
    uint32_t slot;    /* of the host's, which keeps the first value of one that is held */
} AfBinding;

/* Borrowed, or NULL if nothing is bound. Runs no Python code. */
PyObject *af_read_binding(const AfBinding *binding);
uint64_t af_binding_key(const AfBinding *binding);
PyObject *af_namespace_of(const AfBinding *binding); /* the dict that holds it, or NULL */

static inline uint64_t af_namespace_bit(const PyObject *dict)
{
    return (uint64_t)(dict != NULL) << ((uintptr_t)dict >> 6 & 63);
}

/* A `raise` in standalone code. */
typedef struct {
    PyObject *class;
    const char *message;
    const AfNode *node;
    bool is_named, is_whole; /* its class and its message are known */
} AfRaise;

typedef struct {
    AfSiteKind kind;
    const AfNode *node;
    const AfFrameRecipe *frame; /* with no values */
    const char *why;            /* a phrase for the user; for notes, NumPy's name of the operation */
    bool has_loop_ahead;

    /* What the host needs to know at some primitives of object.def. */
    int part;             /* of the node, in the profile */
    const AfPyType *type; /* of what is packed or unpacked */
    PyObject *names;      /* if the operands are a callee and its arguments, the keywords among those */
    bool is_loud;
    AfBinding binding;

    const AfError *error; /* or NULL */
    const AfRaise *raise;
} AfSite;

/* An array that standalone code reads through a global. Its owner and its data are two inputs. */
typedef struct {
    PyObject *array;
    AfType element;
    AfOrder order;
    uint32_t word;
} AfGlobalArray;

/* An address that the linker will fill in. In a module, the address of its name stands for it. */
typedef struct {
    const char *name;
    PyObject *ufunc; /* if it is one of this ufunc's loops */
    int loop;
} AfSymbol;

/* All that outlives a compilation but the machine code: its guards, and how to read its exits. */
typedef struct {
    AfContext cx;
    AfPyTypes types;
    AF_VECTOR(const AfPyType *) arguments;
    AF_VECTOR(AfBinding) bindings;
    AF_VECTOR(uint32_t) held; /* the indices of those that are */
    AF_VECTOR(AfPin) pins;
    AF_VECTOR(AfSite) sites;
    AF_VECTOR(AfRecipe) recipes;
    AF_VECTOR(AfLoc) reached;  /* the user's lines that were compiled, some of them many times */
    struct AfJournal *journal; /* the host's */
    uint32_t input_words, input_arrays, output_words, nslots;
    int64_t gain;        /* over CPython, roughly, in its cheapest instructions */
    uint64_t namespaces; /* the bits of the bindings' dicts, which tell quickly that a dict is none */
    bool needs_gil;
    bool has_notes;                     /* or anything else that depends on np.errstate */
    bool wants_extents, is_specialised; /* short ones as constants would help, and it has them */
    bool has_products;
    bool has_work; /* a loop, a recursion or an array statement */

    /* Of standalone code. */
    const AfPyType *result; /* NULL if no path returns. The numbers and arrays in it are the outputs */
    AF_VECTOR(AfGlobalArray) globals;
    AF_VECTOR(AfSymbol) symbols;
    AF_VECTOR(struct AfClassInfo *) classes;
    bool has_constant_arrays; /* inside its objects */
} AfPlan;

/* Of code that is a whole script. */
typedef struct {
    PyObject *arguments; /* the list that stands for sys.argv */
    PyObject *unseeded;  /* a Random that has to get its seed as the program runs, or None */
    long long recursion_limit;
} AfProgramOptions;

/* How to compile code that runs without Python. Its checkpoints hold nothing, and it gives no warnings. */
typedef struct {
    const AfPyType *result; /* that every return is converted to, or NULL for the widest */
    bool may_guess;
    bool may_pin;                    /* an argument that has to be a constant */
    bool is_loose;                   /* an argument without a unit stride stands for arrays in any order */
    bool in_process;                 /* addresses need no symbols */
    bool looks_further;              /* past what is refused, to find the other such places */
    const AfProgramOptions *program; /* or NULL */
} AfStandalone;

/* The class of the exception that a site of standalone code stands for. Borrowed. */
PyObject *af_exception_at(AfContext *cx, const AfSite *site);

typedef struct {
    PyObject *function;
    const AfProgram *program;
    const AfGraph *start;  /* the program's entry, or the head of one of its loops */
    PyObject *const *args; /* one for each of its parameters; NULL if unbound */
    uint64_t iterators;    /* the set of those that are tuples with the items of an iterator */
    bool exact;            /* stop at the very operation that has a floating-point error */
    bool specialises;      /* on the extents that are short, as the code is hot */
    bool has_fastmath, is_for_gpu;
    bool is_strict;                 /* decline what would run Python code */
    const AfStandalone *standalone; /* or NULL */
    const AfProfile *profile;
    PyObject *overloads;          /* a dict from the id of a callable to it and its overload */
    PyObject *unbound, *end_mark; /* the interpreter's */
    /* The Python function that a call of this object runs, or NULL. Borrowed. */
    PyObject *(*unwrap)(PyObject *callable);
    const AfLoaded *(*as_loaded)(PyObject *callable); /* NULL unless it is from `anfora.load` */
} AfRequest;

/* Returns graphs in `cx`, and fills in a plan that has only its `types` so far. Its guards are right even if
 * this fails. What has no native form becomes an exit. */
AfModule *af_specialise(AfContext *cx, const AfRequest *request, AfPlan *plan);

#endif
