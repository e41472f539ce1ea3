/* builtins.c - the rules for dicts and sets, for arrays made of lists, for random numbers, and for the
 * stand-ins' primitives. */
#include "infer/heap/heap.h"

/* --- Dicts and sets --- */

static void insist_on_key(AfInfer *in, AfValue key)
{
    const char *obstacle = af_find_obstacle(in, key.type, AF_TO_HASH);
    if (obstacle)
        af_decline(in, "%s as a key", obstacle);
}

/* An int goes as it is, in the second of two operands. */
static void write_starred(AfInfer *in, AfValue v, AfNode **operands)
{
    bool is_int = v.type->forms == 1u << AF_FORM_INT;
    operands[0] = is_int ? af_null_handle(in) : af_handle_of(in, v);
    operands[1] = is_int ? v.leaves[0] : af_i64(&in->b, 0);
}

void af_add_item(AfInfer *in, AfValue container, AfValue item)
{
    af_will_change_object(in, container);
    item = af_settle(in, item);
    if (container.type->class == &PySet_Type)
        insist_on_key(in, item);
    af_add_to(in, false, (AfValue[]){container, item});
}

void af_store_item(AfInfer *in, AfValue dict, AfValue key, AfValue value)
{
    AfNode *operands[5] = {dict.leaves[0]};
    af_will_change_object(in, dict);
    insist_on_key(in, key = af_settle(in, key));
    value = af_settle(in, value);
    af_learn(in, dict.type->hint, AF_PART_KEY, key.type);
    af_learn(in, dict.type->hint, AF_PART_ITEM, value.type);
    write_starred(in, key, operands + 1);
    write_starred(in, value, operands + 3);
    af_will_write(in, dict.leaves[0]);
    af_attempt(in, AF_SET_ITEM, AF_I64, af_memory_site(in), 5, operands);
}

AfValue af_look_up_item(AfInfer *in, AfValue dict, AfValue key, const AfValue *otherwise)
{
    AfNode *operands[4] = {dict.leaves[0]};
    insist_on_key(in, key = af_settle(in, key));
    write_starred(in, key, operands + 1);
    AfValue missing = otherwise ? af_settle(in, *otherwise) : af_absent(in);
    operands[3] = otherwise ? af_handle_of(in, missing) : af_null_handle(in);
    const AfPyType *shape =
        af_blend(in, af_expected(in, dict.type->hint, AF_PART_ITEM), af_expect_boxed(in, missing.type));
    return af_take_from_heap(in, af_attempt(in, AF_LOOKUP, AF_HANDLE, af_memory_site(in), 4, operands),
                             shape);
}

AfValue af_has_item(AfInfer *in, AfValue container, AfValue key)
{
    AfNode *operands[3] = {container.leaves[0]};
    insist_on_key(in, key = af_settle(in, key));
    write_starred(in, key, operands + 1);
    AfNode *found = af_attempt(in, AF_CONTAINS, AF_I64, af_memory_site(in), 3, operands);
    return af_scalar(in, AF_FORM_BOOL, af_cast(&in->b, found, AF_BOOL));
}

/* --- Arrays --- */

static bool is_nested(const AfPyType *t)
{
    return t->sort == AF_SORT_TUPLE || t->sort == AF_SORT_LIST || t->class == &PyList_Type ||
           (t->class && af_kind_of_class(t->class) == AF_IS_TUPLE);
}

static bool has_real_sequence(const AfPyType *t)
{
    for (uint32_t i = 0; is_nested(t) && i < t->nitems; i++)
        if (has_real_sequence(t->items[i]))
            return true;
    return t->sort == AF_SORT_OBJECT && is_nested(t);
}

/* The dtype that NumPy finds if all the forms turn up. The runtime checks that one does which calls for it.
 */
static AfType element_for(AfInfer *in, const AfPyType *t)
{
    AfType element = AF_VOID;
    if (!t || t->sort == AF_SORT_ARRAY)
        return t ? t->element : AF_F64;
    AF_EACH_FORM(form, t->sort == AF_SORT_SCALAR ? t->forms : 1u << AF_FORM_NONE)
    {
        AfType type = af_form_type(form);
        if (type == AF_VOID || (element != AF_VOID && element != type &&
                                (af_types[type].bytes < 8 || type == AF_U64) && type != AF_BOOL))
            af_decline(in, "an array made of items that are not numbers of one kind");
        element = Py_MAX(element, type);
    }
    if (af_has_choice(t) && (af_types[af_part_type(element)].bytes < 8 || element == AF_U64) &&
        element != AF_BOOL)
        af_decline(in, "an array made of items that are not numbers of one kind");
    return element;
}

AfValue af_array_of_items(AfInfer *in, AfValue v, AfType to)
{
    if (!has_real_sequence(v.type))
        return v;
    v = af_as_object(in, v);
    AfShape shape = {0};
    const AfPyType *t = v.type;
    for (; t && is_nested(t) && shape.rank < AF_MAX_RANK; shape.rank++)
        t = af_expected_items(in, (AfValue){t, NULL});
    if (!t && in->pass < 3 && (in->unsettled = true))
        af_take_from_heap(in, NULL, NULL);
    shape.rank += t ? t->rank : 0;
    if (shape.rank >= AF_MAX_RANK)
        af_decline(in, "an array made of lists that hold themselves");
    AfType element = element_for(in, t);
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        AfValue extent =
            af_call_service(in, "own", "extent", AF_ARGUMENTS(v, af_int(in, af_i64(&in->b, axis))));
        shape.extents[axis] = af_op1(&in->b, AF_NATURAL, extent.leaves[0]);
    }
    AfValue array = af_new_array(in, element, &shape, AF_ORDER_C, false);
    af_call_service(
        in, "own", "fill_array",
        AF_ARGUMENTS(array, v,
                     af_int(in, af_i64(&in->b, to == AF_VOID ? 0 : af_form_word((AfForm)to) >> 32))));
    return array;
}

/* --- Random numbers --- */

AfValue af_draw_on_heap(AfInfer *in, AfValue generator)
{
    af_will_change_object(in, generator);
    AfNode *state =
        af_attempt(in, AF_PEEK, AF_HANDLE, af_site(in, AF_EXIT_PYTHON, "a Random that has no seed yet"),
                   AF_NODES(generator.leaves[0], af_slot_of_record(in, generator.leaves[0], 0)));
    AfNode *function = af_symbol(in, (AfSymbol){.name = "af_twister_double"});
    af_will_write(in, state);
    return af_scalar(in, AF_FORM_FLOAT,
                     af_emit(&in->b, AF_FOREIGN, AF_F64,
                             AF_NODES(state, function, af_address_in(in, state, sizeof(AfObject)))));
}

/* --- The primitives of anfora.prelude.standalone.primitives --- */

static AfValue truth(AfInfer *in, bool holds)
{
    return af_literal(in, holds ? Py_True : Py_False);
}

static AfValue is_within_reach(AfInfer *in, int purpose, const AfValue *x)
{
    return truth(in, !af_find_obstacle(in, af_settle(in, x[0]).type, purpose));
}

static AfValue refuse(AfInfer *in, int Py_UNUSED(datum), const AfValue *x)
{
    if (af_is_unbound(x[1]))
        af_decline(in, "%s", af_text_of(x[0]));
    af_decline(in, "%s %s", af_text_of(x[0]), af_describe(in, x[1]));
}

static AfValue is_a(AfInfer *in, int Py_UNUSED(datum), const AfValue *x)
{
    return af_is_sort(x[0], AF_SORT_ITERATOR) ? truth(in, false) : af_isinstance(in, 0, x);
}

static AfValue is_literal(AfInfer *in, int Py_UNUSED(datum), const AfValue *x)
{
    return truth(in, af_text_of(x[0]));
}

static AfValue is_program(AfInfer *in, int Py_UNUSED(datum), const AfValue *Py_UNUSED(x))
{
    return truth(in, af_is_program(in));
}

/* (class, factory) */
static AfValue make_empty(AfInfer *in, int Py_UNUSED(datum), const AfValue *x)
{
    AfPyType type = *af_certain_type(in, (PyTypeObject *)x[0].type->object, af_hint_here(in, 0));
    if (!af_is_unbound(x[1]) && !(type.runs = x[1].type->object))
        af_decline(in, "a defaultdict whose factory is %s", af_describe(in, x[1]));
    return af_new_on_heap(in, af_intern(&in->plan->types, type), 0, NULL);
}

static AfValue factory_of(AfInfer *in, int Py_UNUSED(datum), const AfValue *x)
{
    return af_literal(in, x[0].type->runs);
}

static AfValue unpack(AfInfer *in, int Py_UNUSED(datum), const AfValue *x)
{
    return af_unpack(in, x[0], af_known(in, x[1].leaves[0], "a count"));
}

static AfValue attribute(AfInfer *in, int Py_UNUSED(datum), const AfValue *x)
{
    PyObject *member = af_text_of(x[1]) ? _PyType_Lookup(af_class_of(in, x[0]), x[1].type->object) : NULL;
    if (!af_text_of(x[1]) || (member && Py_IS_TYPE(member, &PyProperty_Type)))
        af_decline(in, "this attribute of %s", af_describe(in, x[0]));
    return af_attribute(in, x[0], x[1]);
}

static AfValue get_or(AfInfer *in, int Py_UNUSED(datum), const AfValue *x)
{
    return af_look_up_item(in, x[0], x[1], af_is_unbound(x[2]) ? NULL : &x[2]);
}

AfValue af_call_primitive(AfInfer *in, const char *name, AfArguments args)
{
    static const struct {
        const char *name, *signature;
        AfRule *rule;
        int datum;
    } rows[] = {
        {"can_show", "x", is_within_reach, AF_TO_SHOW},
        {"can_order", "x", is_within_reach, AF_TO_ORDER},
        {"empty", "class, factory=", make_empty, 0},
        {"factory_of", "dict", factory_of, 0},
        {"attribute", "x, name", attribute, 0},
        {"is_a", "x, classes", is_a, 0},
        {"is_literal", "text", is_literal, 0},
        {"is_program", "", is_program, 0},
        {"look_up", "dict, key, default=", get_or, 0},
        {"refuse", "why, x=", refuse, 0},
        {"unpack", "items, n", unpack, 0},
    };
    AfValue x[AF_MOST_PARAMETERS];
    for (size_t i = 0; i < AF_COUNT(rows); i++)
        if (!strcmp(rows[i].name, name) && af_bind_signature(in, rows[i].signature, args, x))
            return rows[i].rule(in, rows[i].datum, x);
    return af_call_service(in, "own", name, args);
}
