/* state.h - the abstract machine that runs untyped graphs on types, and emits typed nodes as it goes.
 *
 * A *rule* does this for one operation. It may check, decline or split on a tag, and so has to do all of
 * that before its first write: an exit runs the whole operation again in Python. */
#ifndef AF_INFER_STATE_H
#define AF_INFER_STATE_H

#include "infer/infer.h"
#include "ir/build.h"

typedef struct {
    const AfPyType *type;
    AfNode **leaves;
} AfValue;

/* A native function: the main one, or a recursive one for one list of argument types. */
typedef struct {
    const AfPyType *arguments; /* the function, the result in place of None, and its parameters */
    AfValue result;            /* a pattern; no type until some path returns */
    AfGraph *entry;
    AfMap input_at; /* by word */
    AfNodes inputs;
    struct AfScope *scope;
} AfRoutine;

/* One inlined call. */
typedef struct AfScope {
    struct AfScope *caller;
    const AfNode *call;
    PyObject *function; /* or one with the same code and globals */
    const AfProgram *program;
    AfRoutine *routine;
    uint32_t depth;
    bool *keeps; /* see AfFrameRecipe */
    uint32_t first_slot;

    struct AfScope *overload; /* the outermost one that it is a part of; see overloads.c */
    const char *refusal;      /* of that one: why the original has to be called */
    bool commits_first;       /* paths meet inside it */
    bool is_quiet;            /* floating-point errors are not reported */
    bool is_hidden;           /* in standalone code, the user is told of its caller in its place */
} AfScope;

typedef struct {
    const AfNode *node;
    AfValue value;
} AfLocal;

/* A Python frame. Its callers stand at their calls, and are shared between paths. */
typedef struct AfFrame {
    const struct AfFrame *caller;
    AfScope *scope;
    const AfNode *next;
    AfValue function, instead; /* as in AfActivation; the second may be None */
    AF_VECTOR(AfLocal) live;
} AfFrame;

/* The class that a path has found an object to have. */
typedef struct AfChosen {
    const struct AfChosen *older;
    const AfNode *handle;
    PyTypeObject *class;
    struct AfSplit *split; /* or in their place, a union that it has been split on */
    uint32_t alternative;
} AfChosen;

/* The classes that it may have. */
typedef struct {
    AfNode *handle;
    uint32_t n;
    PyTypeObject *classes[AF_MOST_SEEN + 2];
} AfChoice;

/* What differs between the arms of a switch. */
typedef struct {
    AfFrame *frame;     /* NULL once the path has ended */
    AfNode *checkpoint; /* NULL after a write, until a check needs one */
    bool has_notes;     /* since the checkpoint */
    bool has_faults;    /* a kernel may have met a bad index, which has not been checked yet */
    bool has_written;   /* an overload has, to what the user can see */
    bool is_start;
    const AfChosen *chosen;
    const struct AfLatest *latest; /* the states of virtual instances */
    uint32_t branches;             /* the `if`s that it is inside of, since paths last met */
} AfPath;

typedef struct {
    AfBuilder b;
    AfPath path;
} AfArm;

/* A check of standalone code that leads to a handler if it fails. */
typedef struct AfDiversion {
    AfNode *failure;
    AfGraph *handler;
} AfDiversion;

typedef struct AfInfer {
    AfContext *cx;
    const AfRequest *request;
    AfPlan *plan;
    AfBuilder b;
    AfPath path;
    AF_VECTOR(AfArm) arms; /* still to be run */

    /* How the current rule failed. */
    AfSiteKind failure;
    AfValue split;
    AfChoice choice;
    const char *declined; /* if set, why, and the application is being tried again in CPython */
    const AfRaise *raise; /* that the next site is for */
    const AfRaise *fault; /* of the latest kernel that may note one */
    const char *obstacle; /* why a service of the runtime could not be used */

    /* What the current rule has done. */
    bool wrote;
    int noise; /* an AfNoise */
    int gain;
    AF_VECTOR(AfValue) replaced; /* old, new, ... */

    bool unrolls;                  /* one of the user's loops, in this pass */
    bool must_poll;                /* at the head of a loop, once any handler is in place */
    bool is_loud, reads_variables; /* somewhere in the function */
    bool has_finalisers;           /* are expected, so any write may run Python code */
    bool has_destructors;          /* some of those are written in Python */
    struct AfDeferred *deferred;
    AfMap sites, scopes, bindings, versions, views, hints, sampled, changing, rolled, singles;
    AF_VECTOR(uint64_t) words; /* the inputs of the call that is being compiled */
    AF_VECTOR(AfRoutine *) routines;
    AF_VECTOR(struct AfVersion *) queue;
    AF_VECTOR(struct AfDiversion) diversions;
    struct AfVersion *running;
    uint32_t pass, run, steps, instances;
    bool starts_afresh; /* the next pass must forget where paths met, as an input has become a constant */
    bool unsettled;     /* this pass learnt something, so there will be another */
} AfInfer;

typedef AfValue AfRule(AfInfer *in, int datum, const AfValue *args);

static inline bool af_is_sort(AfValue v, AfSort sort)
{
    return v.type->sort == sort;
}

static inline bool af_is_none(AfValue v)
{
    return v.type->forms == 1u << AF_FORM_NONE;
}

static inline bool af_is_unbound(AfValue v)
{
    return v.type->forms == 1u << AF_FORM_UNBOUND;
}

/* --- specialise.c --- */

/* Starts the arms of a switch. The path goes on in the first, and the second waits its turn. */
void af_fork_path(AfInfer *in, AfNode *condition, AfFrame *then, AfFrame *otherwise);

/* --- values.c --- */

AfValue af_scalar(AfInfer *in, AfForm form, AfNode *number);
AfValue af_constant(AfInfer *in, PyObject *object);
AfValue af_literal(AfInfer *in, PyObject *object); /* a constant of a program */
AfValue af_compound(AfInfer *in, AfSort sort, uint32_t n, const AfValue *items);
AfValue *af_items(AfInfer *in, AfValue compound);

#define AF_VALUES(...) (uint32_t) AF_COUNT(((AfValue[]){__VA_ARGS__})), ((AfValue[]){__VA_ARGS__})

static inline AfValue af_none(AfInfer *in)
{
    return af_scalar(in, AF_FORM_NONE, NULL);
}

static inline AfValue af_int(AfInfer *in, AfNode *number)
{
    return af_scalar(in, AF_FORM_INT, number);
}

/* What a value is, for a message: "a float", "an array". */
const char *af_describe(AfInfer *in, AfValue v);

/* The text of a constant string, or NULL. */
const char *af_text_of(AfValue v);

/* A *pattern* is a value with NULL for each leaf that varies. Returns the least one that covers both, which
 * has no type if there is none. */
AfValue af_join(AfInfer *in, AfValue a, AfValue b);

const AfPyType *af_join_types(AfInfer *in, AfValue a, AfValue b);

/* The leaves of a value, as one of a type that covers it. They need be right only if `when` holds. */
AfNode **af_widen(AfInfer *in, AfValue v, const AfPyType *to, AfNode *when);

AfValue af_merge(AfInfer *in, AfNode *condition, AfValue a, AfValue b);

/* --- forms.c --- */

/* The forms that a scalar may have here. */
uint32_t af_forms(AfValue v);
AfNode *af_has_form(AfInfer *in, AfValue v, AfForm form);

/* The form of a scalar. If there is a choice, the path splits and the rule runs again for each. */
AfForm af_form(AfInfer *in, AfValue v);

/* The number in a scalar, of its form's type. */
AfNode *af_number_in(AfInfer *in, AfValue v);

/* Runs a rule that neither reads nor writes for each choice of its operands' forms, on one path. */
AfValue af_distribute(AfInfer *in, AfRule *rule, int datum, uint32_t n, const AfValue *args);

/* Emits a check, a watch or a note, which hold only for the forms that are being tried. */
void af_guard(AfInfer *in, AfPrim prim, uint32_t nin, AfNode *const operands[]);

/* --- exits.c --- */

static inline bool af_is_program(const AfInfer *in)
{
    return in->request->standalone && in->request->standalone->program;
}

_Noreturn void af_decline(AfInfer *in, const char *format, ...) AF_PRINTF(2, 3);
_Noreturn void af_raises(AfInfer *in, AfSiteKind error, const char *why);

AfNode *af_site(AfInfer *in, AfSiteKind kind, const char *why);
AfNode *af_new_site(AfInfer *in, AfSite site); /* which is completed from the current application */
AfNode *af_checkpoint(AfInfer *in);

/* The checkpoint, with an object for the profile to learn from. */
AfNode *af_blame(AfInfer *in, AfNode *culprit);
void af_check_object(AfInfer *in, AfNode *condition, AfNode *culprit, const AfNode *node, int part);
void af_check(AfInfer *in, AfNode *condition, AfSiteKind kind, const char *why);
void af_check_not(AfInfer *in, AfNode *condition, AfSiteKind kind, const char *why);
/* Standalone code has to know which exception a check stands for, so it tests for the rarer ones first. */
void af_tell_apart(AfInfer *in, AfNode *fails, AfSiteKind error, const char *why);
void af_leave(AfInfer *in, AfSiteKind kind, const char *why);
void af_leave_with(AfInfer *in, AfValue result);

/* Whether the current operation may guess, because no guess has failed there. */
bool af_may_guess(const AfInfer *in);

bool af_is_repeated(const AfInfer *in);

/* The site of the floating-point errors of an operation with this name. */
AfNode *af_notes_site(AfInfer *in, const char *name, bool is_scalar);

/* In exact mode, leaves if there are notes. */
void af_stop_at_notes(AfInfer *in);

/* Between a kernel that notes a fault and the check for it, nothing may happen that the user can see. */
void af_note_fault(AfInfer *in, AfNode *when);
void af_stop_at_faults(AfInfer *in);

/* Whether a buffer is younger than the checkpoint, from which it would be made again. */
bool af_is_unseen(const AfInfer *in, const AfNode *owner);

/* Announces a write to a buffer. No check may follow within the operation. */
void af_will_write(AfInfer *in, const AfNode *owner);

/* Gives the warnings so far and forgets the checkpoint, so that nothing up to here will be repeated. */
void af_commit(AfInfer *in);

/* --- frames.c --- */

AfFrame *af_copy_frame(AfInfer *in, const AfFrame *frame);
/* A frame of the same call as `like`, at the start of a graph. */
AfFrame *af_enter(AfInfer *in, const AfFrame *like, const AfGraph *g, const AfValue *args);

/* Whether anything needs to know the type of the current application's result. */
bool af_matters(const AfInfer *in);
AfValue af_operand(AfInfer *in, const AfNode *n, uint32_t i);

/* Gives the next application of a frame its value, and moves on. */
void af_advance(AfInfer *in, AfFrame *frame, AfValue result);

/* The live values of a stack of frames as one list, and a stack like it with other values. */
AfValue af_live_values(AfInfer *in, const AfFrame *frame);
AfFrame *af_with_values(AfInfer *in, const AfFrame *frame, AfValue values);

/* Gives each copy of a value that the current frames hold the leaves of another, of the same type. */
void af_replace_value(AfInfer *in, AfValue old, AfValue new);
AfValue af_replacement(AfInfer *in, AfValue v); /* for a copy that the current rule holds, or else itself */

/* --- held.c --- */

void af_hold_variables(AfInfer *in, AfFrame *frame); /* which is the outermost, and is still empty */
uint32_t af_count_held(const AfInfer *in, const AfFrame *frame); /* each has two of its first values */

/* These give no value, or false, if the variable is not held. */
AfValue af_read_held(AfInfer *in, const AfBinding *binding);
bool af_write_held(AfInfer *in, const AfBinding *binding, AfValue v);

/* The number of a site that has its type, and then the value and the flag of each variable. NULL if the
 * module is up to date. */
AfNode *af_pack_held(AfInfer *in);
void af_write_back(AfInfer *in);

/* --- versions.c --- */

/* The path has come to a place that others may come to. */
void af_arrive(AfInfer *in);
void af_begin_version(AfInfer *in, struct AfVersion *version);

/* Fills the holes of a pattern with new parameters of the current graph. */
AfValue af_parameters(AfInfer *in, AfValue pattern);

/* --- rounds.c --- */

AfValue af_try_to_unroll(AfInfer *in, AfValue it, const AfNode *length);
AfValue af_next_round(AfInfer *in, AfValue it, AfValue next);
uint64_t af_rounds_in(const AfPyType *t); /* tells the rounds of its iterators apart; 0 if none is unrolled */
void af_roll_up(AfInfer *in);             /* the user's loops that the path is in */

/* --- inputs.c --- */

/* Adds the type of an argument or a binding to the guards, and returns its first word. */
uint32_t af_add_input(AfInfer *in, PyObject *object, const AfPyType *type);
AfValue af_input(AfInfer *in, const AfPyType *type, uint32_t word);
AfNode *af_input_leaf(AfInfer *in, AfType type, uint32_t word);
AfValue af_bound_value(AfInfer *in, AfBinding binding);

/* Whether a binding has to be read at each use, and making it so. */
bool af_is_changing(const AfInfer *in, const AfBinding *binding);
void af_will_change(AfInfer *in, const AfBinding *binding);

/* The very object that a value is, if it is a constant or an input; or NULL. */
PyObject *af_known_object(AfInfer *in, AfValue v);

/* A string that is an input, as a constant. Any other value as it is. */
AfValue af_known_text(AfInfer *in, AfValue v);

/* An extent, which is a constant if the code is hot and it is a small input. */
AfNode *af_if_short(AfInfer *in, AfNode *extent);

/* If an input is 1 in this call and meets another extent, the next pass takes it for a constant. */
void af_notice_broadcast(AfInfer *in, const AfNode *single, const AfNode *other);

/* The value of an integer or a bool, or the bits of a float64 input, that has to be known when compiling. */
int64_t af_known(AfInfer *in, AfNode *n, const char *what);

/* --- standalone.c --- */

const AfPyType *af_loosen(AfInfer *in, const AfPyType *type); /* as AfStandalone.is_loose says */
AfValue af_freeze(AfInfer *in, PyObject *object);             /* what a binding holds, or NULL */
AfNode *af_symbol(AfInfer *in, AfSymbol symbol);
AfValue af_export_result(AfInfer *in, AfValue v);

/* A named tuple of NumPy's is a plain one, whose type has that class. */
AfValue af_name_fields(AfInfer *in, AfValue tuple, PyTypeObject *class);
AfValue af_named_field(AfInfer *in, AfValue tuple, PyObject *name);

AfRaise *af_new_raise(AfInfer *in, PyObject *class, const char *message, const AfNode *node);

/* Of a graph that ends in a raise: the first application that serves only that, and making the next site
 * stand for it. */
const AfNode *af_start_of_raise(const AfGraph *g);
void af_describe_raise(AfInfer *in, const AfGraph *g);

/* --- calls.c --- */

typedef struct {
    uint32_t n, nkeywords;
    AfValue *at;
    AfValue *keywords; /* name, value, ... */
} AfArguments;

/* These return no value if the path has moved to another frame, or has ended. */
AfValue af_call(AfInfer *in, AfValue callee, AfValue args, AfValue kwargs);
void af_return(AfInfer *in, AfValue result);
void af_begin_routine(AfInfer *in, AfRoutine *routine);

/* Returns false if the function does not take these arguments, or has been refused. */
bool af_enter_overload(AfInfer *in, PyObject *function, AfArguments args);

/* --- overloads.c --- */

/* The innermost frame that is no part of an overload. */
const AfFrame *af_user_frame(const AfInfer *in);
bool af_is_in_prelude(PyObject *function);
bool af_is_users(PyObject *function); /* and not of the prelude, the standard library or a dataclass */
PyObject *af_overload_of(AfInfer *in, PyObject *callable);                     /* borrowed, or NULL */
PyObject *af_class_member(AfInfer *in, PyTypeObject *class, const char *name); /* borrowed, or NULL */

/* These return whether the path has entered an overload. */
bool af_call_overload(AfInfer *in, PyObject *callable, AfArguments args);
bool af_fall_back_on_overload(AfInfer *in, AfValue callee, AfArguments args);

void af_refuse_overload(AfInfer *in, const char *why);
AfValue af_publish(AfInfer *in, AfValue result); /* with no private array */
AfRule af_call_now, af_call_quietly, af_gives_warnings, af_guess, af_is_known;

/* --- operations.c --- */

/* Runs the rule of an untyped application that is no tail. */
AfValue af_apply(AfInfer *in, const AfNode *n);

bool af_can_evaluate(AfPrim prim); /* without an activation */
AfValue af_start_loop(AfInfer *in, AfValue v);
AfNode *af_truth(AfInfer *in, AfValue v);

#endif
