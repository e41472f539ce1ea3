/* places.c - what is read and written in place: items, attributes, cells, and the globals that change. */
#include "infer/heap/heap.h"

enum { CELLS, DEFAULTS }; /* the items of a function */

static AfObjectKind kind_of(AfInfer *in, AfValue v)
{
    return af_kind_of_class(af_class_of(in, v));
}

static AfValue take_item(AfInfer *in, AfNode *owner, AfNode *slot, const AfPyType *shape)
{
    return af_take_from_heap(in, af_emit(&in->b, AF_LOAD, AF_HANDLE, AF_NODES(owner, slot)), shape);
}

static AfNode *item_of_record(AfInfer *in, AfNode *record, int64_t k)
{
    return af_field(in, record, AF_HANDLE, (int64_t)offsetof(AfRecord, items) + 8 * k);
}

AfNode *af_slot_of_record(AfInfer *in, AfNode *record, int64_t k)
{
    return af_address_in(in, record, (int64_t)offsetof(AfRecord, items) + 8 * k);
}

void af_will_change_object(AfInfer *in, AfValue v)
{
    bool is_frozen = kind_of(in, v) == AF_IS_INSTANCE
                         ? af_class_info(in->plan, (PyObject *)v.type->class)->has_constants
                         : v.type->hint && af_root_of(v.type->hint)->is_foreign;
    if (is_frozen && !in->request->standalone->program)
        af_decline(in,
                   v.type->class == &PyCell_Type ? "an assignment to a global" : "a change to a global %s",
                   v.type->class->tp_name);
}

/* --- Containers --- */

bool af_is_indexed_on_heap(PyTypeObject *class)
{
    AfObjectKind kind = af_kind_of_class(class);
    return kind == AF_IS_LIST || kind == AF_IS_TEXT || kind == AF_IS_CURSOR;
}

static AfNode *load_size(AfInfer *in, AfNode *container)
{
    _Static_assert(offsetof(AfList, size) == offsetof(AfDict, size), "one load serves both");
    return af_load_from(in, container, AF_I64, offsetof(AfList, size));
}

static AfNode *size_behind_cursor(AfInfer *in, AfValue v)
{
    AfNode *container = item_of_record(in, v.leaves[0], 0), *size = load_size(in, container);
    AfNode *at_first =
        af_load_from(in, item_of_record(in, v.leaves[0], 1), AF_I64, offsetof(AfNumberObject, whole));
    af_check(in, af_op2(&in->b, AF_EQ, size, at_first), AF_RUNTIME_ERROR,
             "a container changed size during iteration");
    if (v.type->class != &PyListIter_Type)
        af_check(in,
                 af_op2(&in->b, AF_EQ, size, af_load_from(in, container, AF_I64, offsetof(AfDict, filled))),
                 AF_EXIT_PYTHON, "a loop over a dict whose keys it changes");
    return size;
}

AfNode *af_size_on_heap(AfInfer *in, AfValue v)
{
    _Static_assert(offsetof(AfString, size) == offsetof(AfRecord, size), "one field serves both");
    AfNode *object = v.leaves[0], *size;
    switch (kind_of(in, v)) {
    case AF_IS_TEXT:
    case AF_IS_TUPLE: size = af_field(in, object, AF_I64, offsetof(AfRecord, size)); break;
    case AF_IS_LIST:
    case AF_IS_DICT:
    case AF_IS_SET: size = load_size(in, object); break;
    case AF_IS_VIEW: size = load_size(in, item_of_record(in, object, 0)); break;
    case AF_IS_CURSOR: size = size_behind_cursor(in, v); break;
    default: af_decline(in, "the length of %s", af_describe(in, v));
    }
    return af_op1(&in->b, AF_NATURAL, size);
}

static AfNode *place_in_list(AfInfer *in, AfNode *list, AfNode *k)
{
    return af_offset(&in->b, af_load_from(in, list, AF_PTR, offsetof(AfList, items)), k, af_i64(&in->b, 8));
}

static AfNode *place_of_item(AfInfer *in, AfValue v, AfNode *k)
{
    return kind_of(in, v) == AF_IS_LIST
               ? place_in_list(in, v.leaves[0], k)
               : af_offset(&in->b, af_slot_of_record(in, v.leaves[0], 0), k, af_i64(&in->b, 8));
}

void af_store_in_list(AfInfer *in, AfValue list, AfValue index, AfValue value)
{
    af_will_change_object(in, list);
    AfNode *k = af_wrap_index(in, index, af_size_on_heap(in, list));
    value = af_settle(in, value);
    af_learn(in, list.type->hint, AF_PART_ITEM, value.type);
    af_put(in, list.leaves[0], place_in_list(in, list.leaves[0], k), value);
}

AfNode *af_code_on_heap(AfInfer *in, AfNode *text, AfNode *k)
{
    AfNode *first = af_address_in(in, text, offsetof(AfString, codes));
    return af_emit(&in->b, AF_LOAD, AF_U32, AF_NODES(text, af_offset(&in->b, first, k, af_i64(&in->b, 4))));
}

static AfValue part_of_entry(AfInfer *in, AfValue cursor, AfNode *k, AfPart part)
{
    AfBuilder *b = &in->b;
    AfNode *dict = item_of_record(in, cursor.leaves[0], 0);
    AfNode *entry = af_offset(b, af_load_from(in, dict, AF_PTR, offsetof(AfDict, entries)), k,
                              af_i64(b, sizeof(AfDictEntry)));
    int64_t offset = part == AF_PART_KEY ? offsetof(AfDictEntry, key) : offsetof(AfDictEntry, value);
    return take_item(in, dict, af_offset(b, entry, af_i64(b, 1), af_i64(b, offset)),
                     af_expected(in, cursor.type->hint, part));
}

AfValue af_nth_on_heap(AfInfer *in, AfValue v, AfNode *k)
{
    PyTypeObject *class = af_class_of(in, v);
    const AfPyType *item = af_expected(in, v.type->hint, AF_PART_ITEM),
                   *fields = af_expected(in, v.type->hint, AF_PART_KEY);
    if (class == &PyDictIterItem_Type) {
        AfValue key = part_of_entry(in, v, k, AF_PART_KEY);
        return af_compound(in, AF_SORT_TUPLE, AF_VALUES(key, part_of_entry(in, v, k, AF_PART_ITEM)));
    }
    if (class == &PyDictIterKey_Type || class == &PyDictIterValue_Type)
        return part_of_entry(in, v, k, class == &PyDictIterKey_Type ? AF_PART_KEY : AF_PART_ITEM);
    if (class == &PyListIter_Type) {
        AfNode *deque = item_of_record(in, v.leaves[0], 0);
        return take_item(in, deque, place_in_list(in, deque, k), item);
    }
    if (PyType_HasFeature(class, Py_TPFLAGS_HEAPTYPE) && fields && k->kind == AF_CONST &&
        (uint64_t)k->integer < fields->nitems)
        item = fields->items[k->integer];
    return take_item(in, v.leaves[0], place_of_item(in, v, k), item);
}

/* --- Attributes. A class has a field for each name that any code stores to --- */

bool af_has_field(AfInfer *in, PyTypeObject *class, PyObject *name)
{
    return af_kind_of_class(class) == AF_IS_INSTANCE &&
           af_field_number(af_class_info(in->plan, (PyObject *)class), name) >= 0;
}

AfHint *af_add_field(AfInfer *in, PyTypeObject *class, PyObject *name)
{
    AfClassInfo *info = af_class_info(in->plan, (PyObject *)class);
    if (af_field_number(info, name) < 0) {
        af_hold(&in->plan->types, name);
        AF_PUSH(&in->plan->cx, info->fields, name);
        in->unsettled = true;
    }
    return af_hint_for(in, class, info->fields.at[af_field_number(info, name)]);
}

static AfNode *slot_of_field(AfInfer *in, AfValue self, PyObject *name)
{
    AfClassInfo *info = af_class_info(in->plan, (PyObject *)self.type->class);
    return af_slot_of_record(in, self.leaves[0], af_field_number(info, name));
}

AfValue af_read_field(AfInfer *in, AfValue self, PyObject *name, PyObject *otherwise)
{
    static const char missing[] = "an attribute that is not set";
    if (!af_has_field(in, self.type->class, name))
        af_raises(in, AF_ATTRIBUTE_ERROR, missing);
    const AfPyType *shape = af_expected(in, af_add_field(in, self.type->class, name), AF_PART_ITEM);
    AfNode *slot = slot_of_field(in, self, name), *object = self.leaves[0];
    if (!otherwise) {
        AfNode *site = PyExceptionClass_Check((PyObject *)self.type->class) &&
                               !PyUnicode_CompareWithASCIIString(name, "args")
                           ? af_site(in, AF_EXIT_PYTHON, "the text of this error")
                           : af_site(in, AF_ATTRIBUTE_ERROR, missing);
        return af_take_from_heap(in, af_attempt(in, AF_PEEK, AF_HANDLE, site, AF_NODES(object, slot)), shape);
    }
    AfNode *own = af_emit(&in->b, AF_LOAD_IF, AF_HANDLE, AF_NODES(object, slot, af_bool(&in->b, true)));
    own = af_select(&in->b, af_op2(&in->b, AF_EQ, own, af_null_handle(in)), af_constant_handle(in, otherwise),
                    own);
    return af_take_from_heap(in, own, af_blend(in, shape, af_expect_like(in, otherwise)));
}

void af_write_field(AfInfer *in, AfValue self, PyObject *name, AfValue value)
{
    if (kind_of(in, self) != AF_IS_INSTANCE)
        af_decline(in, "a store to an attribute of %s", af_describe(in, self));
    af_will_change_object(in, self);
    value = af_settle(in, value);
    af_learn(in, af_add_field(in, self.type->class, name), AF_PART_ITEM, value.type);
    af_put(in, self.leaves[0], slot_of_field(in, self, name), value);
}

/* (name, value, ...) */
AfValue af_new_instance_on_heap(AfInfer *in, PyTypeObject *class, uint32_t n, const AfValue *fields)
{
    const AfClassInfo *info = af_class_info(in->plan, (PyObject *)class);
    AfNode **given = AF_NEW(in->cx, AfNode *, n);
    for (uint32_t i = 0; i < n; i += 2) {
        AfValue value = af_settle(in, fields[i + 1]);
        af_learn(in, af_add_field(in, class, fields[i].type->object), AF_PART_ITEM, value.type);
        given[i] = af_handle_of(in, value);
    }
    AfNode **slots = AF_NEW(in->cx, AfNode *, info->fields.n);
    for (uint32_t k = 0; k < info->fields.n; k++)
        slots[k] = af_null_handle(in);
    for (uint32_t i = 0; i < n; i += 2)
        slots[af_field_number(info, fields[i].type->object)] = given[i];
    return af_new_on_heap(in, af_certain_type(in, class, NULL), info->fields.n, slots);
}

/* --- Cells. A global that is stored to has one, which is a constant of the product --- */

static AfValue cell_for(AfInfer *in, AfBinding binding)
{
    AfHint *home = af_hint_for(in, (void *)(uintptr_t)af_binding_key(&binding), in);
    if (!home->samples.n)
        AF_PUSH(in->cx, home->samples,
                binding.kind == AF_BIND_CELL ? binding.owner
                                             : af_own(in->cx, PyCell_New(af_read_binding(&binding))));
    return af_freeze(in, home->samples.at[0]);
}

static AfValue read_cell(AfInfer *in, AfValue cell)
{
    AfNode *object =
        af_attempt(in, AF_PEEK, AF_HANDLE, af_site(in, AF_NAME_ERROR, "a name that has no value"),
                   AF_NODES(cell.leaves[0], af_slot_of_record(in, cell.leaves[0], 0)));
    return af_take_from_heap(in, object, af_expected(in, cell.type->hint, AF_PART_ITEM));
}

AfValue af_read_variable(AfInfer *in, AfBinding binding)
{
    return read_cell(in, cell_for(in, binding));
}

static AfValue write_cell(AfInfer *in, AfValue cell, AfValue v)
{
    af_will_change_object(in, cell);
    v = af_settle(in, v);
    AfNode *slot = af_slot_of_record(in, cell.leaves[0], 0);
    af_learn(in, cell.type->hint, AF_PART_ITEM, v.type);
    af_put(in, cell.leaves[0], slot,
           af_is_unbound(v) ? af_object_value(in, af_object_type(in, NULL, NULL), af_null_handle(in)) : v);
    return af_none(in);
}

static AfValue write_variable(AfInfer *in, AfBinding binding, AfValue v)
{
    af_will_change(in, &binding);
    return write_cell(in, cell_for(in, binding), v);
}

static AfValue new_cell(AfInfer *in, AfValue v)
{
    AfHint *hint = af_hint_here(in, 0);
    v = af_settle(in, v);
    af_learn(in, hint, AF_PART_ITEM, v.type);
    return af_new_on_heap(in, af_certain_type(in, &PyCell_Type, hint),
                          AF_NODES(af_is_unbound(v) ? af_null_handle(in) : af_handle_of(in, v)));
}

/* --- Functions. One is a constant until it gets cells or defaults --- */

static AfValue bare_function(AfInfer *in, PyObject *code)
{
    PyObject *globals = PyFunction_GET_GLOBALS(in->path.frame->scope->function);
    AfHint *model = af_hint_for(in, code, globals);
    if (!model->samples.n)
        AF_PUSH(in->cx, model->samples, af_own(in->cx, PyFunction_New(code, globals)));
    return af_constant(in, model->samples.at[0]);
}

static AfValue with_part(AfInfer *in, AfValue function, int part, AfValue tuple)
{
    AfPyType type = *function.type;
    AfNode *parts[] = {af_null_handle(in), af_null_handle(in)};
    if (type.object)
        type = (AfPyType){AF_SORT_OBJECT,
                          .class = &PyFunction_Type,
                          .is_certain = true,
                          .hint = af_hint_here(in, 0),
                          .runs = PyFunction_GET_CODE(type.object),
                          .globals = PyFunction_GET_GLOBALS(type.object)};
    else
        parts[!part] = item_of_record(in, function.leaves[0], !part);
    AfValue *items = af_items(in, tuple = af_settle(in, tuple));
    for (uint32_t i = 0; part == CELLS && i < tuple.type->nitems; i++) {
        AfBinding outer = {AF_BIND_CELL, .owner = items[i].type->object};
        items[i] = outer.owner ? cell_for(in, outer) : items[i];
    }
    if (!af_is_sort(tuple, AF_SORT_TUPLE) || tuple.type->nitems > AF_MOST_ITEMS_OF_SHAPE)
        af_decline(in, "a function with so many cells or defaults");
    tuple = af_compound(in, AF_SORT_TUPLE, tuple.type->nitems, items);
    af_learn(in, type.hint, part == CELLS ? AF_PART_KEY : AF_PART_ITEM, tuple.type);
    parts[part] = af_handle_of(in, tuple);
    return af_new_on_heap(in, af_intern(&in->plan->types, type), 2, parts);
}

AfValue af_defaults_on_heap(AfInfer *in, AfValue function)
{
    const AfPyType *shape = af_expected(in, function.type->hint, AF_PART_ITEM);
    return shape ? af_take_from_heap(in, item_of_record(in, function.leaves[0], DEFAULTS), shape)
                 : af_none(in);
}

AfValue af_use_name_on_heap(AfInfer *in, const AfNode *n, const AfValue *x)
{
    const AfFrame *frame = in->path.frame;
    AfBinding binding = {AF_BIND_GLOBAL, frame->scope->function, .name = x[0].type->object};
    switch (n->prim) {
    case AF_PY_SETGLOBAL: return write_variable(in, binding, x[1]);
    case AF_PY_DELGLOBAL: af_read_variable(in, binding); return write_variable(in, binding, af_absent(in));
    case AF_PY_CELL: return new_cell(in, x[0]);
    case AF_PY_DEREF: return binding.name ? (AfValue){0} : read_cell(in, x[0]);
    case AF_PY_SETCELL:
        return binding.name ? write_variable(in, (AfBinding){AF_BIND_CELL, .owner = binding.name}, x[1])
                            : write_cell(in, x[0], x[1]);
    case AF_PY_FREE: {
        if (frame->function.type->object)
            return (AfValue){0};
        int64_t k = x[0].leaves[0]->integer;
        AfNode *cells = item_of_record(in, frame->function.leaves[0], CELLS);
        return af_take_from_heap(in, item_of_record(in, cells, k),
                                 af_expected(in, frame->function.type->hint, AF_PART_KEY)->items[k]);
    }
    case AF_PY_FUNCTION: return bare_function(in, x[0].type->object);
    case AF_PY_CLOSURE: return with_part(in, x[0], CELLS, x[1]);
    case AF_PY_DEFAULTS: return with_part(in, x[0], DEFAULTS, x[1]);
    case AF_PY_ANNOTATIONS:
    case AF_PY_ANNOTATE: return x[0];
    case AF_PY_KWDEFAULTS: af_decline(in, "an inner function with defaults for keyword-only parameters");
    default: return (AfValue){0};
    }
}
