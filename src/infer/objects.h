/* objects.h - Python objects that native code uses in place: lists, dicts, strings, instances, and the rest.
 *
 * Nothing is known for sure about what such an object holds. The compiler *expects* a type, from the objects
 * that it can see, from what the code stores, and from what has been seen at run time, and guards each read.
 */
#ifndef AF_INFER_OBJECTS_H
#define AF_INFER_OBJECTS_H

#include "infer/rules.h"

/* What the objects that may meet in one variable are expected to hold. NULL where there is no telling. */
typedef struct AfHint {
    struct AfHint *same;
    const AfPyType *item; /* of a container, an iterator or a cell; a dict's value */
    const AfPyType *key;  /* a dict's key; as a tuple, the fields of a record or the cells of a function */
    AF_VECTOR(PyObject *) samples; /* not looked into yet */
    bool is_foreign;               /* a cell that this call did not make */
} AfHint;

typedef enum { AF_PART_ITEM, AF_PART_KEY } AfPart;

static inline bool af_is_object(AfValue v)
{
    return af_is_sort(v, AF_SORT_OBJECT);
}

static inline bool af_is_instance(AfValue v)
{
    return af_is_object(v) || af_is_sort(v, AF_SORT_INSTANCE);
}

/* --- hints.c --- */

const AfPyType *af_object_type(AfInfer *in, PyTypeObject *class, AfHint *hint);
const AfPyType *af_tuple_type(AfInfer *in, uint32_t n, const AfPyType *const *items);

/* What to expect of objects like this one, or of a value once it has been boxed. */
const AfPyType *af_expect_like(AfInfer *in, PyObject *sample);
const AfPyType *af_expect_boxed(AfInfer *in, const AfPyType *type);
const AfPyType *af_blend(AfInfer *in, const AfPyType *a, const AfPyType *b);

AfHint *af_root_of(AfHint *hint);             /* which stands for all that it has been united with */
AfHint *af_hint_here(AfInfer *in, int which); /* one for each application */
AfHint *af_hint_for(AfInfer *in, const void *owner, const void *name);
void af_unite(AfInfer *in, AfHint *a, AfHint *b);
AfHint *af_attribute_hint(AfInfer *in, PyTypeObject *class, PyObject *name);
const AfPyType *af_expected(AfInfer *in, AfHint *hint, AfPart part);
void af_learn(AfInfer *in, AfHint *hint, AfPart part, const AfPyType *type);

/* What a loop over a value is expected to give. */
const AfPyType *af_expected_items(AfInfer *in, AfValue iterable);

/* What has been seen at run time of an application's result, or of its part-th part. */
const AfPyType *af_seen_type(AfInfer *in, const AfNode *n, int part);

/* --- handles.c --- */

AfNode *af_constant_handle(AfInfer *in, PyObject *object); /* a constant */
AfValue af_object_value(AfInfer *in, const AfPyType *type, AfNode *handle);
AfNode *af_field(AfInfer *in, AfNode *object, AfType type, int64_t offset);
AfNode *af_address_in(AfInfer *in, AfNode *object, int64_t offset);
AfNode *af_load_from(AfInfer *in, AfNode *object, AfType type, int64_t offset);
AfNode *af_is_this(AfInfer *in, AfNode *pointer, const void *address);

/* Emits a primitive that can fail, with the checkpoint and a site. */
AfNode *af_attempt(AfInfer *in, AfPrim prim, AfType type, AfNode *site, uint32_t nin,
                   AfNode *const operands[]);
AfNode *af_memory_site(AfInfer *in);

AfNode *af_handle_of(AfInfer *in, AfValue v); /* boxes it */
AfValue af_as_object(AfInfer *in, AfValue v);

/* Makes real objects of the parts that have state, so that a value can be copied, and for the first also of
 * virtual instances, so that it can be stored. */
AfValue af_settle(AfInfer *in, AfValue v);
AfValue af_settle_state(AfInfer *in, AfValue v);

AfValue af_settle_items(AfInfer *in, AfValue v);
AfNode *af_new_sequence_of(AfInfer *in, PyTypeObject *class, AfValue items);

/* Replaces the object in a slot. */
void af_put(AfInfer *in, AfNode *owner, AfNode *slot, AfValue v);

/* The class of an object, which is guarded. If several have been seen, the path splits. */
PyTypeObject *af_class_of(AfInfer *in, AfValue object);

AfNode *af_has_class(AfInfer *in, AfNode *object, PyTypeObject *class);

/* Leaves unless a condition on an object holds, and has the next version expect objects like it too. */
void af_guard_operand(AfInfer *in, AfNode *condition, AfNode *object);

/* --- unboxing.c --- */

/* An object that has been read, and will be taken apart as `expected` says when its operation is done. */
AfValue af_pending(AfInfer *in, AfNode *handle, const AfPyType *expected);

/* Does that for the result of an application. If nothing is expected and it `may_learn`, it leaves. */
AfValue af_narrow(AfInfer *in, const AfNode *n, AfValue v, bool may_learn);

/* The same at once, for an object that an operation reads for its own use. */
AfValue af_take(AfInfer *in, AfNode *handle, const AfPyType *expected, int part);

/* --- python.c --- */

/* How much an operation that CPython carries out can do. */
typedef enum {
    AF_INERT, /* it runs no Python code */
    AF_QUIET, /* only the hooks of what it compares or hashes. It counts as native */
    AF_LOUD,  /* anything, so it runs in a stub frame */
} AfNoise;

AfNoise af_noise_of_class(PyTypeObject *class);
AfNoise af_noise_of(AfInfer *in, uint32_t n, const AfValue *operands);

/* These have CPython carry out the current application, or a call in its place. */
AfValue af_run_operation(AfInfer *in, AfNoise noise, const AfPyType *expected);
AfValue af_run_call(AfInfer *in, AfNoise noise, const AfPyType *expected, AfValue callee, AfArguments args);

/* The rule for an application whose own rule has declined. */
AfValue af_fall_back(AfInfer *in);

void af_check_unchanged(AfInfer *in, AfNoise noise);
bool af_may_be_missed(AfInfer *in, AfValue v);
void af_keep_alive(AfInfer *in, uint32_t local, const AfValue *v);
void af_end_lives(AfInfer *in);

/* --- containers.c, text.c and methods.c --- */

/* Lists, tuples, strings and bytes have a length and an n-th item like other sequences. */
AfNode *af_object_length(AfInfer *in, AfValue v);
AfValue af_object_nth(AfInfer *in, AfValue v, AfNode *k);
bool af_is_indexed(AfInfer *in, PyTypeObject *class);
AfNode *af_object_size(AfInfer *in, AfValue v); /* of dicts and sets too */

AfValue af_get_from_object(AfInfer *in, AfValue container, AfValue key);
AfValue af_set_in_object(AfInfer *in, AfValue container, AfValue key, AfValue value);
AfValue af_search_object(AfInfer *in, AfValue item, AfValue container);
AfNode *af_object_truth(AfInfer *in, AfValue v);
AfValue af_start_iterating(AfInfer *in, AfValue iterable);
AfValue af_step_iterator(AfInfer *in, AfPrim prim, AfValue iterator);
AfValue af_build_container(AfInfer *in, const AfNode *n, const AfValue *x);
AfValue af_operate_on_objects(AfInfer *in, AfPrim prim, AfValue x, AfValue y);
AfRule af_add_to, af_dict_get;

bool af_is_text(AfInfer *in, AfValue v);
AfValue af_character_at(AfInfer *in, AfNode *text, AfNode *k);
AfValue af_compare_text(AfInfer *in, AfPrim prim, AfValue x, AfValue y);
AfValue af_search_text(AfInfer *in, AfValue item, PyObject *text);
AfValue af_extend_text(AfInfer *in, AfValue x, AfValue y);
AfValue af_character_test(AfInfer *in, const char *method, AfValue character);
AfRule af_chr, af_ord;

/* Calls a function or a method that is written in C. No value if nothing is known of it. */
AfValue af_call_builtin(AfInfer *in, PyObject *callable, AfArguments args);

/* --- instances.c --- */

/* These return no value if they have entered a method. */
AfValue af_get_attribute(AfInfer *in, AfValue self, PyObject *name);
AfValue af_get_class_attribute(AfInfer *in, PyTypeObject *class, PyObject *name);
AfValue af_set_attribute_of(AfInfer *in, AfValue self, PyObject *name, AfValue value);
AfValue af_store_attribute(AfInfer *in, AfValue self, PyObject *name, AfValue value); /* as `object` does */
AfValue af_construct(AfInfer *in, PyTypeObject *class, AfArguments args);
AfValue af_call_special(AfInfer *in, PyTypeObject *class, const char *name, AfArguments args);
AfValue af_operate_on_instances(AfInfer *in, AfPrim prim, AfValue x, AfValue y);

/* Whether a class has the same attribute of this name as its built-in base, or like it none. */
bool af_inherits(AfInfer *in, PyTypeObject *class, PyTypeObject *base, const char *name);

/* The attribute of what `super()` gives. */
AfValue af_get_inherited(AfInfer *in, AfValue super, PyObject *name);

/* Gives an instance an attribute that it may not have yet. */
void af_fill_attribute(AfInfer *in, AfValue self, PyTypeObject *class, PyObject *name, AfValue value);

/* --- virtual.c --- */

AfValue af_new_virtual(AfInfer *in, PyTypeObject *class);
AfValue af_latest(AfInfer *in, AfValue v);
AfValue af_snapshot(AfInfer *in, AfValue v);
AfValue af_virtual_attribute(AfInfer *in, AfValue instance, PyObject *name); /* or no value */
bool af_set_virtual_attribute(AfInfer *in, AfValue instance, PyObject *name,
                              AfValue value);        /* or it is real */
AfValue af_make_real(AfInfer *in, AfValue instance); /* if it is a virtual one */

void af_make_all_real(AfInfer *in, AfValue v); /* those in it, for af_latest to find */

/* --- wide.c --- */

AfValue af_wide_literal(AfInfer *in, PyObject *object);
AfValue af_operate_widely(AfInfer *in, AfPrim prim, AfValue left, AfValue right); /* or no value */
AfValue af_narrow_int(AfInfer *in, AfValue v); /* if it is wide, on the guess that it fits an i64 */

/* The py.and or py.mod that the current application's result is on its way to, or 0. */
AfPrim af_reducer_ahead(const AfInfer *in);

/* --- foreign.c --- */

bool af_is_c_function(PyTypeObject *class);
AfValue af_call_loaded(AfInfer *in, AfValue callee, const AfLoaded *f, AfArguments args); /* in loaded.c */
AfValue af_call_c_function(AfInfer *in, AfValue callee, AfArguments args);
AfValue af_call_random(AfInfer *in, PyObject *callable, AfArguments args); /* or no value */

/* --- generators.c --- */

/* If the current call makes a generator that the next one consumes, the program for both. */
const AfProgram *af_consuming_program(AfInfer *in, PyCodeObject *code);
AfValue af_step_sum(AfInfer *in, AfPrim prim, const AfValue *x);

/* --- names.c --- */

bool af_is_lazy_import(PyObject *object);
AfValue af_read_name(AfInfer *in, AfBinding binding);
AfValue af_check_bound(AfInfer *in, AfValue v);
AfValue af_use_name(AfInfer *in, const AfNode *n, const AfValue *x);

/* --- callables.c and calls.c --- */

AfValue af_call_value(AfInfer *in, AfValue callee, AfArguments args);

AfArguments af_with_self(AfInfer *in, AfValue self, AfArguments args);

/* The values of a Python function's parameters, in the order of co_varnames. */
AfValue *af_bind(AfInfer *in, AfValue function, AfArguments args);

/* Enters a Python function. If `instead` is not None, the call gives that for its result. */
AfValue af_call_function(AfInfer *in, AfValue function, AfArguments args, AfValue instead);

#endif
