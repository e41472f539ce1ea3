/* virtual.c - instances that have not been made yet.
 *
 * Until something else could see it, an instance that native code constructs is only the values of its
 * attributes. Each has a number. Frames may hold stale copies, and the path knows the latest state under that
 * number, which is the real object once there is one. Where paths meet, and in checkpoints, instances are
 * numbered afresh in the order in which they appear, so that types say which of them are one and the same. */
#include "infer/heap/heap.h"

enum { FIRST_NEW_NUMBER = 1 << 16, DEEPEST = 3, MOST_ATTRIBUTES = 24 };

typedef struct AfLatest {
    const struct AfLatest *older;
    uint32_t number;
    AfValue value;
} AfLatest;

static AfValue instance_of(AfInfer *in, PyTypeObject *class, uint32_t number, uint32_t n,
                           const AfValue *items)
{
    AfValue v = af_compound(in, AF_SORT_INSTANCE, n, items);
    AfPyType type = *v.type;
    type.class = class;
    type.number = number;
    return (AfValue){af_intern(&in->plan->types, type), v.leaves};
}

static AfValue with_items(AfInfer *in, AfValue like, const AfValue *items)
{
    if (af_is_sort(like, AF_SORT_INSTANCE))
        return instance_of(in, like.type->class, like.type->number, like.type->nitems, items);
    return af_compound(in, like.type->sort, like.type->nitems, items);
}

static void record(AfInfer *in, uint32_t number, AfValue value)
{
    AfLatest *latest = AF_NEW(in->cx, AfLatest, 1);
    *latest = (AfLatest){in->path.latest, number, value};
    in->path.latest = latest;
}

AfValue af_new_virtual(AfInfer *in, PyTypeObject *class)
{
    return instance_of(in, class, FIRST_NEW_NUMBER + in->instances++, 0, NULL);
}

AfValue af_latest(AfInfer *in, AfValue v)
{
    if (!v.type->has_instances)
        return v;
    const AfLatest *latest = af_is_sort(v, AF_SORT_INSTANCE) ? in->path.latest : NULL;
    while (latest && latest->number != v.type->number)
        latest = latest->older;
    v = latest ? latest->value : v;
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        items[i] = af_latest(in, items[i]);
    return v.type->nitems ? with_items(in, v, items) : v;
}

typedef AF_VECTOR(uint32_t) Numbers;

static AfValue renumber(AfInfer *in, AfValue v, Numbers *seen)
{
    if (!v.type->has_instances)
        return v;
    bool is_instance = af_is_sort(v, AF_SORT_INSTANCE);
    uint32_t place = 0;
    while (is_instance && place < seen->n && seen->at[place] != v.type->number)
        place++;
    if (is_instance && place == seen->n)
        AF_PUSH(in->cx, *seen, v.type->number);
    AfValue *items = af_items(in, v);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        items[i] = renumber(in, items[i], seen);
    return is_instance ? instance_of(in, v.type->class, place, v.type->nitems, items)
                       : with_items(in, v, items);
}

AfValue af_snapshot(AfInfer *in, AfValue v)
{
    return renumber(in, af_latest(in, v), &(Numbers){0});
}

/* --- Attributes --- */

AfValue af_virtual_attribute(AfInfer *in, AfValue instance, PyObject *name)
{
    AfValue *items = af_items(in, instance);
    for (uint32_t i = 0; i < instance.type->nitems; i += 2)
        if (items[i].type->object == name)
            return items[i + 1];
    return (AfValue){0};
}

/* How deeply instances are nested in a type, or too deeply if one of them has this number. */
static int depth_of(const AfPyType *t, uint32_t number)
{
    int deepest = 0;
    for (uint32_t i = 0; t->has_instances && i < t->nitems; i++) {
        int depth = depth_of(t->items[i], number);
        deepest = Py_MAX(deepest, depth);
    }
    return t->sort != AF_SORT_INSTANCE ? deepest : t->number == number ? DEEPEST : deepest + 1;
}

bool af_set_virtual_attribute(AfInfer *in, AfValue instance, PyObject *name, AfValue value)
{
    value = af_latest(in, af_settle_state(in, value));
    if (depth_of(value.type, instance.type->number) >= DEEPEST - 1)
        value = af_settle(in, value);
    instance = af_latest(in, instance);
    if (af_is_object(instance) || instance.type->nitems == 2 * MOST_ATTRIBUTES)
        return false;
    AfValue items[2 * MOST_ATTRIBUTES], *old = af_items(in, instance);
    uint32_t n = instance.type->nitems, at = 0;
    memcpy(items, old, n * sizeof *items);
    while (at < n && items[at].type->object != name)
        at += 2;
    items[at] = af_constant(in, name);
    items[at + 1] = value;
    record(in, instance.type->number,
           instance_of(in, instance.type->class, instance.type->number, Py_MAX(n, at + 2), items));
    return true;
}

/* Nobody has seen the new object, so filling it in is no write. */
AfValue af_make_real(AfInfer *in, AfValue instance)
{
    instance = af_latest(in, instance);
    if (!af_is_sort(instance, AF_SORT_INSTANCE))
        return instance;
    PyTypeObject *class = instance.type->class;
    if (in->request->standalone) {
        AfValue real = af_new_instance_on_heap(in, class, instance.type->nitems, af_items(in, instance));
        record(in, instance.type->number, real);
        return real;
    }
    AfNode *handle = af_attempt(in, AF_NEW_INSTANCE, AF_HANDLE, af_memory_site(in),
                                AF_NODES(af_constant_handle(in, (PyObject *)class)));
    AfValue object = af_object_value(in, af_object_type(in, class, NULL), handle),
            *items = af_items(in, instance);
    record(in, instance.type->number, object);
    bool wrote = in->wrote;
    for (uint32_t i = 0; i < instance.type->nitems; i += 2)
        af_fill_attribute(in, object, class, items[i].type->object, af_settle(in, items[i + 1]));
    in->wrote = wrote;
    return object;
}

void af_make_all_real(AfInfer *in, AfValue v)
{
    if (af_is_sort(v, AF_SORT_INSTANCE))
        af_make_real(in, v);
    else
        for (uint32_t i = 0; v.type->has_instances && i < v.type->nitems; i++)
            af_make_all_real(in, af_items(in, v)[i]);
}
