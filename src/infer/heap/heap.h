/* heap.h - objects in code that runs without Python. They are those of runtime/objects/object.h.
 *
 * The rules of objects.h still apply, and call on these where layouts differ or CPython would have been
 * asked. What changes is the standing of hints. There is no profile and no second compilation, so a hint has
 * to cover all that can be stored, and where that is of several types it holds a *union*. Reads are guarded
 * all the same: a hint that is wrong gives an error, and never a wrong result. */
#ifndef AF_INFER_HEAP_HEAP_H
#define AF_INFER_HEAP_HEAP_H

#include "infer/objects.h"
#include "objects/object.h"

/* --- classes.c --- */

/* A class of the user's, the code of a function, or the factory of a defaultdict. Its place is its number. */
typedef struct AfClassInfo {
    PyObject *object;
    AF_VECTOR(PyObject *) fields;
    PyObject *description; /* of a class; see AF_SHOWS_FIELDS */
    int64_t traits;
    bool has_constants;
} AfClassInfo;

AfClassInfo *af_class_info(AfPlan *plan, PyObject *object);
int64_t af_field_number(const AfClassInfo *info, PyObject *name); /* or -1 */

/* The kind of a class's instances. Those of an opaque one can only be constants. */
AfObjectKind af_kind_of_class(PyTypeObject *class);
int64_t af_class_word(AfPlan *plan, const AfPyType *type); /* of any but a union or a choice of forms */
AfObjectKind af_kind_of(AfValue v);
const char *af_home_of(AfValue v); /* under which operations.def lists its methods */
int64_t af_form_word(AfForm form);
PyObject *af_stand_ins(AfContext *cx, const char *name); /* a member of the package of stand-ins */

/* --- shapes.c --- */

/* A union is an object with no class, whose `inner` lists its alternatives. One with neither may be anything:
 * it has come from an operation that is refused. */
static inline bool af_is_union(const AfPyType *t)
{
    return t->sort == AF_SORT_OBJECT && !t->class && t->inner;
}

static inline bool af_is_anything(const AfPyType *t)
{
    return t->sort == AF_SORT_OBJECT && !t->class && !t->inner;
}

#define AF_FOLLOWS "" /* the reason to decline what only follows from that */

enum { AF_MOST_ITEMS_OF_SHAPE = 16 }; /* a longer tuple stays an object */

const AfPyType *af_cover(AfInfer *in, const AfPyType *a, const AfPyType *b);
const AfPyType *af_shape_of(AfInfer *in, const AfPyType *type); /* of a value, once it has been boxed */
const AfPyType *af_shape_of_constant(AfInfer *in, PyObject *object);
const AfPyType *af_unopened(AfInfer *in, const AfPyType *shape); /* the same, as an object */
const AfPyType *af_certain_type(AfInfer *in, PyTypeObject *class, AfHint *hint);
bool af_are_of_other_classes(const AfPyType *a, const AfPyType *b);
bool af_keeps_identity(const AfPyType *type); /* other values may be boxed more than once */
bool af_has_anything(AfInfer *in, uint32_t n, const AfValue *x);
bool af_can_box(const AfPyType *type); /* with nothing to settle first */

/* As it will lie on the heap, with no hint. It is a constant if it is opaque. */
const AfPyType *af_type_of_constant(AfPlan *plan, PyObject *object);

/* --- obstacles.c --- */

bool af_has_fixed_text(PyObject *constant);

/* What a value holds that the runtime cannot show, compare or use as a key by itself; or NULL. */
typedef enum { AF_TO_SHOW, AF_TO_COMPARE, AF_TO_ORDER, AF_TO_HASH } AfPurpose;
const char *af_find_obstacle(AfInfer *in, const AfPyType *type, AfPurpose purpose);

/* --- boxes.c --- */

AfNode *af_box_on_heap(AfInfer *in, AfValue v);
AfValue af_as_heap_object(AfInfer *in, AfValue v);
AfValue af_new_on_heap(AfInfer *in, const AfPyType *type, uint32_t n, AfNode *const words[]);
AfValue af_new_record_on_heap(AfInfer *in, const AfPyType *type, AfValue v); /* of its items */
AfNode *af_has_shape(AfInfer *in, AfNode *object, const AfPyType *shape);
AfValue af_take_from_heap(AfInfer *in, AfNode *object, const AfPyType *shape); /* which may be NULL */

static inline AfNode *af_null_handle(AfInfer *in)
{
    return af_integer(in->b.module, AF_HANDLE, 0);
}

/* --- places.c --- */

AfNode *af_size_on_heap(AfInfer *in, AfValue v);
AfValue af_nth_on_heap(AfInfer *in, AfValue v, AfNode *k);
void af_store_in_list(AfInfer *in, AfValue list, AfValue index, AfValue value);
bool af_is_indexed_on_heap(PyTypeObject *class);
AfNode *af_code_on_heap(AfInfer *in, AfNode *text, AfNode *k);
AfNode *af_slot_of_record(AfInfer *in, AfNode *record, int64_t k);

/* A library has frozen its globals, and so declines if this may be one. */
void af_will_change_object(AfInfer *in, AfValue v);

bool af_has_field(AfInfer *in, PyTypeObject *class, PyObject *name);
AfHint *af_add_field(AfInfer *in, PyTypeObject *class, PyObject *name);
AfValue af_read_field(AfInfer *in, AfValue self, PyObject *name, PyObject *otherwise);
void af_write_field(AfInfer *in, AfValue self, PyObject *name, AfValue value);
AfValue af_new_instance_on_heap(AfInfer *in, PyTypeObject *class, uint32_t n, const AfValue *fields);

AfValue af_use_name_on_heap(AfInfer *in, const AfNode *n, const AfValue *x); /* or no value */
AfValue af_read_variable(AfInfer *in, AfBinding binding);                    /* that is stored to */
AfValue af_defaults_on_heap(AfInfer *in, AfValue function);

/* --- services.c --- */

/* Has the runtime carry out a row of operations.def. Returns no value if none takes these arguments. */
AfValue af_call_service(AfInfer *in, const char *home, const char *name, AfArguments args);

#define AF_ARGUMENTS(...) \
    ((AfArguments){(uint32_t)AF_COUNT(((AfValue[]){__VA_ARGS__})), .at = (AfValue[]){__VA_ARGS__}})

/* --- rules.c and fallback.c --- */

AfValue af_apply_on_heap(AfInfer *in, const AfNode *n, AfValue *x); /* no value if the usual rule is to run */
AfValue af_fall_back_on_heap(AfInfer *in);
bool af_is_enum(AfInfer *in, AfValue v); /* the class, and not a member */

/* --- callees.c --- */

/* These return whether they have dealt with it. If they have entered a function, the result is no value. */
bool af_call_on_heap(AfInfer *in, PyObject *callable, AfArguments args, AfValue *result);
bool af_call_again(AfInfer *in, const AfValue *x, AfValue *result); /* a py.call that has declined */
bool af_enter_stand_in(AfInfer *in, const char *name, AfArguments args, AfValue *result);

static inline bool af_gives(AfValue *result, AfValue v)
{
    *result = v;
    return v.type;
}

/* --- drains.c --- */

/* Of the result of the current call. */
bool af_is_drained_at_once(AfInfer *in);
bool af_is_absorbed(AfInfer *in);

/* If the current operation stands for a yield, the method that absorbs its item. Or else no value. */
AfValue af_absorber_of_item(AfInfer *in);

/* --- unions.c --- */

/* Splits the path on the first union among some operands, and returns whether there was one. */
bool af_split_union(AfInfer *in, uint32_t n, const AfValue *operands);

/* Whether the operation that has just declined may yet work for another alternative. */
bool af_is_wrong_alternative(AfInfer *in);

/* --- builtins.c --- */

AfValue af_call_primitive(AfInfer *in, const char *name,
                          AfArguments args); /* of the stand-ins; or no value */
void af_add_item(AfInfer *in, AfValue container, AfValue item);
void af_store_item(AfInfer *in, AfValue dict, AfValue key, AfValue value);
AfValue af_look_up_item(AfInfer *in, AfValue dict, AfValue key, const AfValue *otherwise);
AfValue af_has_item(AfInfer *in, AfValue container, AfValue key);
AfValue af_draw_on_heap(AfInfer *in, AfValue generator); /* Random.random */

/* An array, if the value is a list or a tuple. `to` is the dtype that it is about to get, or AF_VOID. */
AfValue af_array_of_items(AfInfer *in, AfValue v, AfType to);

/* --- exceptions.c --- */

AfValue af_new_exception(AfInfer *in, PyTypeObject *class, AfArguments args);
void af_set_arguments(AfInfer *in, AfArguments args); /* as BaseException.__init__ does */
AfValue af_use_exception(AfInfer *in, AfPrim prim, const AfValue *x);

/* Whether a graph that ends in a raise can be an exit whose message is a constant. */
bool af_is_plain_raise(AfInfer *in, const AfGraph *g);
void af_run_raise(AfInfer *in, const AfNode *n);

/* The innermost frame with a handler in force, or NULL. */
const AfFrame *af_catching_frame(const AfFrame *frame);

/* Sends what may fail in a step to a handler. `before` is how things stood, and `last` what had been emitted.
 */
void af_divert_failures(AfInfer *in, AfArm before, const AfNode *last);
void af_connect_handlers(AfInfer *in); /* once the last pass is over */

#endif
