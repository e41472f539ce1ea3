/* services.c - calls of the operations in runtime/objects/operations.def, and what follows for the hints. */
#include "infer/heap/heap.h"

typedef enum {
    NOTHING,
    BOOL,
    INT,
    FLOAT,
    TEXT,
    TEXTS,
    THREE_TEXTS,
    SAME,
    BOTH,
    LIST,
    TUPLE,
    ITEM,
    ITEM_OR_DEFAULT,
    ENTRY,
    VIEW,
    CURSOR,
    HANDLE
} Result;

typedef struct {
    const char *home, *name, *signature;
    Result result;
    enum { NONE, SHOWS, COMPARES, ORDERS, CHANGES, REMOVES, SORTS, STORES, STORES_ITEMS } effect;
} Service;

static const Service services[] = {
#define OPERATION(home, name, signature, function, datum, result, effect) \
    {home, name, signature, result, effect},
#include "objects/operations.def"
#undef OPERATION
};

static const AfPyType *part_of(AfInfer *in, AfValue container, AfPart part)
{
    return af_expected(in, container.type->hint, part);
}

/* A new container has a hint of its own, as it is no constant even if its model is. */
static const AfPyType *container_like(AfInfer *in, PyTypeObject *class, uint32_t n, const AfValue *models)
{
    if (class == &PyUnicode_Type)
        return af_object_type(in, class, NULL);
    bool is_dict = af_kind_of_class(class) == AF_IS_DICT;
    AfPyType type = {AF_SORT_OBJECT, .class = af_kind_of_class(class) == AF_IS_TUPLE ? &PyTuple_Type : class,
                     .runs = models->type->runs, .hint = af_hint_for(in, af_hint_here(in, 0), class)};
    for (uint32_t i = 0; i < n; i++) {
        af_learn(in, type.hint, AF_PART_ITEM, part_of(in, models[i], AF_PART_ITEM));
        af_learn(in, type.hint, AF_PART_KEY, is_dict ? part_of(in, models[i], AF_PART_KEY) : NULL);
    }
    return af_intern(&in->plan->types, type);
}

static PyTypeObject *class_for_part(const char *name, bool is_cursor)
{
    if (strstr(name, "deque"))
        return &PyListIter_Type;
    if (strstr(name, "items"))
        return is_cursor ? &PyDictIterItem_Type : &PyDictItems_Type;
    if (strstr(name, "values"))
        return is_cursor ? &PyDictIterValue_Type : &PyDictValues_Type;
    return is_cursor ? &PyDictIterKey_Type : &PyDictKeys_Type;
}

static const AfPyType *result_of(AfInfer *in, const Service *s, const AfValue *x)
{
    static const AfForm forms[] = {[NOTHING] = AF_FORM_NONE, AF_FORM_BOOL, AF_FORM_INT, AF_FORM_FLOAT};
    const AfPyType *text = af_object_type(in, &PyUnicode_Type, NULL), *item = part_of(in, x[0], AF_PART_ITEM),
                   *key = part_of(in, x[0], AF_PART_KEY);
    switch (s->result) {
    case TEXT: return text;
    case TEXTS:
        af_learn(in, af_hint_here(in, 0), AF_PART_ITEM, text);
        return af_object_type(in, &PyList_Type, af_hint_here(in, 0));
    case THREE_TEXTS: return af_tuple_type(in, 3, (const AfPyType *[]){text, text, text});
    case SAME:
    case BOTH: return container_like(in, x[0].type->class, 1 + (s->result == BOTH), x);
    case LIST: return container_like(in, &PyList_Type, 1, x);
    case TUPLE: return container_like(in, &PyTuple_Type, 1, x);
    case ITEM: return item;
    case ITEM_OR_DEFAULT: return af_blend(in, item, af_expect_boxed(in, x[2].type));
    case ENTRY: return key && item ? af_tuple_type(in, 2, (const AfPyType *[]){key, item}) : NULL;
    case VIEW: return af_object_type(in, class_for_part(s->name, false), x[0].type->hint);
    case CURSOR: return af_object_type(in, class_for_part(x[0].type->class->tp_name, true), x[0].type->hint);
    case HANDLE: return af_object_type(in, NULL, NULL);
    default: return af_scalar_type(&in->plan->types, forms[s->result]);
    }
}

static bool is_list_or_tuple(AfValue v)
{
    AfObjectKind kind = v.type->class ? af_kind_of_class(v.type->class) : AF_IS_OPAQUE;
    return af_is_sequence(v) || v.type->class == &PyList_Type || kind == AF_IS_TUPLE;
}

/* A parameter's name may say what it takes. */
static bool takes(AfInfer *in, const char *signature, const AfValue *x)
{
    for (const char *name = signature; *name; name += strcspn(name, ","), name += strspn(name, ", ")) {
        if ((!strncmp(name, "items", 5) && !is_list_or_tuple(*x)) ||
            (!strncmp(name, "text", 4) && !af_is_text(in, *x)))
            return false;
        x += *name != '/';
    }
    return true;
}

static const char *obstacle_for(AfInfer *in, const Service *s, uint32_t n, const AfValue *x)
{
    static const struct {
        AfPurpose purpose;
        const char *verb;
    } needs[STORES_ITEMS + 1] = {
        [SHOWS] = {AF_TO_SHOW, "showing"},    [COMPARES] = {AF_TO_COMPARE, "comparing"},
        [ORDERS] = {AF_TO_ORDER, "ordering"}, [REMOVES] = {AF_TO_COMPARE, "comparing"},
        [SORTS] = {AF_TO_ORDER, "ordering"},
    };
    bool skips_self = s->effect == SORTS || (s->effect == REMOVES && !af_is_indexed(in, x->type->class));
    for (uint32_t i = skips_self; needs[s->effect].verb && i < (s->effect == REMOVES ? 2 : n); i++) {
        const char *found =
            af_is_unbound(x[i]) ? NULL : af_find_obstacle(in, x[i].type, needs[s->effect].purpose);
        if (found)
            return af_format(in->cx, "%s %s", needs[s->effect].verb, found);
    }
    return NULL;
}

/* Whether the result or the effect depends on the class and the hint of an argument. A tuple that gets a hint
 * has the lists in it expected to be alike, so others stay as they are. */
static bool is_model(const Service *s, uint32_t i, uint32_t n)
{
    bool has_model = s->result >= SAME && s->result <= TUPLE;
    return (has_model && (!i || s->result == BOTH)) || (s->effect == STORES_ITEMS && i + 1 == n);
}

static AfValue call(AfInfer *in, const Service *s, AfArguments args)
{
    AfValue x[AF_MOST_PARAMETERS];
    if (!af_bind_signature(in, s->signature, args, x) || !takes(in, s->signature, x))
        return (AfValue){0};
    uint32_t n = AF_MOST_PARAMETERS;
    while (n && af_is_unbound(x[n - 1]))
        n--;
    for (uint32_t i = 0; i < n; i++)
        x[i] = (is_model(s, i, n) ? af_as_object : af_settle)(in, x[i]);
    if ((in->obstacle = obstacle_for(in, s, n, x)))
        return (AfValue){0};
    if (s->effect >= CHANGES)
        af_will_change_object(in, x[0]);
    if (s->effect >= STORES)
        af_learn(in, x[0].type->hint, AF_PART_ITEM,
                 s->effect == STORES ? x[n - 1].type : part_of(in, x[n - 1], AF_PART_ITEM));

    AfNode *words[1 + AF_MOST_PARAMETERS] = {af_i64(&in->b, s - services)};
    for (uint32_t i = 0; i < n; i++)
        words[i + 1] = af_is_unbound(x[i]) ? af_null_handle(in) : af_handle_of(in, x[i]);
    af_stop_at_faults(in);
    AfNode *result = af_attempt(in, AF_OPERATE, AF_HANDLE, af_memory_site(in),
                                AF_NODES(af_emit(&in->b, AF_PACK, AF_BUNDLE, n + 1, words)));
    in->wrote |= s->effect >= CHANGES;
    return s->result == NOTHING ? af_none(in) : af_take_from_heap(in, result, result_of(in, s, x));
}

AfValue af_call_service(AfInfer *in, const char *home, const char *name, AfArguments args)
{
    for (const Service *s = services; s < services + AF_COUNT(services); s++)
        if (!strcmp(s->name, name) && !strcmp(s->home, home))
            return call(in, s, args);
    return (AfValue){0};
}
