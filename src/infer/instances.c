/* instances.c - attributes, methods and operators of classes, and making their instances.
 * What a class has under a name is a binding, like a global. What an instance has is read from its place. */
#include "infer/heap/heap.h"
#include "infer/layout.h"

#include <structmember.h>

static PyObject *intern(AfInfer *in, const char *name)
{
    return af_own(in->cx, PyUnicode_InternFromString(name));
}

static AfBinding member(PyTypeObject *class, PyObject *name)
{
    return (AfBinding){AF_BIND_MEMBER, (PyObject *)class, .name = name};
}

/* What a class has under a name, or NULL. The guards will insist on its identity if it is a descriptor. */
static PyObject *find_member(AfInfer *in, PyTypeObject *class, PyObject *name)
{
    AfBinding binding = member(class, name);
    if (PyType_HasFeature(class, Py_TPFLAGS_IMMUTABLETYPE))
        return af_read_binding(&binding);
    PyObject *found = af_read_binding(&binding);
    if (!af_is_changing(in, &binding))
        af_bound_value(in, binding);
    else if (!found || Py_TYPE(found)->tp_descr_get)
        af_decline(in, "a class whose methods change");
    return found;
}

bool af_inherits(AfInfer *in, PyTypeObject *class, PyTypeObject *base, const char *name)
{
    PyObject *key = intern(in, name);
    return find_member(in, class, key) == find_member(in, base, key);
}

/* Whether a class has the usual __getattribute__ or __setattr__, under whichever built-in class's name. */
static bool is_generic(AfInfer *in, PyTypeObject *class, const char *name, void *usual)
{
    PyObject *found = find_member(in, class, intern(in, name));
    return found && Py_IS_TYPE(found, &PyWrapperDescr_Type) &&
           ((PyWrapperDescrObject *)found)->d_wrapped == usual;
}

static PyObject *part_of(AfInfer *in, PyObject *descriptor, const char *name)
{
    return af_own(in->cx, PyObject_GetAttrString(descriptor, name));
}

static bool is_function(AfInfer *in, PyObject *object)
{
    return in->request->unwrap(object) || Py_IS_TYPE(object, &PyMethodDescr_Type) ||
           Py_IS_TYPE(object, &PyWrapperDescr_Type) || strstr(Py_TYPE(object)->tp_name, "cython_function");
}

static AfValue method_of(AfInfer *in, AfValue self, PyObject *function)
{
    return af_compound(in, AF_SORT_METHOD, AF_VALUES(self, af_constant(in, function)));
}

/* What is found in a class, as seen through the class, or through an instance if there is one. */
static AfValue bind_member(AfInfer *in, PyTypeObject *class, PyObject *name, PyObject *found,
                           const AfValue *self)
{
    if (is_function(in, found))
        return self ? method_of(in, *self, found) : af_constant(in, found);
    if (Py_IS_TYPE(found, &PyStaticMethod_Type))
        return af_constant(in, part_of(in, found, "__func__"));
    if (Py_IS_TYPE(found, &PyClassMethod_Type) && in->request->unwrap(part_of(in, found, "__func__")))
        return method_of(in, af_constant(in, (PyObject *)class), part_of(in, found, "__func__"));
    if (Py_TYPE(found)->tp_descr_get)
        af_decline(in, "an attribute that is a %s", Py_TYPE(found)->tp_name);
    return PyType_HasFeature(class, Py_TPFLAGS_IMMUTABLETYPE) ? af_literal(in, found)
                                                              : af_read_name(in, member(class, name));
}

AfValue af_get_class_attribute(AfInfer *in, PyTypeObject *class, PyObject *name)
{
    PyObject *found = find_member(in, class, name), *of_metaclass = find_member(in, Py_TYPE(class), name);
    if (!found || (of_metaclass && Py_TYPE(of_metaclass)->tp_descr_set) ||
        !af_inherits(in, Py_TYPE(class), &PyType_Type, "__getattribute__"))
        af_decline(in, "this attribute of a class");
    return bind_member(in, class, name, found, NULL);
}

/* Only where the rest of the order is that of the next class, so that one lookup covers it. */
AfValue af_get_inherited(AfInfer *in, AfValue super, PyObject *name)
{
    AfValue *parts = af_items(in, super);
    PyTypeObject *class = af_class_of(in, parts[1]), *next = NULL;
    for (Py_ssize_t i = 1, n = PyTuple_GET_SIZE(class->tp_mro); i < n; i++) {
        PyTypeObject *candidate = (PyTypeObject *)PyTuple_GET_ITEM(class->tp_mro, i);
        if (PyTuple_GET_ITEM(class->tp_mro, i - 1) == parts[0].type->object &&
            PyTuple_GET_SIZE(candidate->tp_mro) == n - i)
            next = candidate;
    }
    PyObject *found = next ? find_member(in, next, name) : NULL;
    if (!found || !is_function(in, found))
        af_decline(in, "this attribute of super()");
    return method_of(in, parts[1], found);
}

/* --- Attributes of instances --- */

/* The offset of the field behind an entry of __slots__, or 0. */
static int64_t slot_offset(PyObject *found, PyTypeObject *class)
{
    if (!found || !Py_IS_TYPE(found, &PyMemberDescr_Type) || !PyType_IsSubtype(class, PyDescr_TYPE(found)))
        return 0;
    const PyMemberDef *def = ((PyMemberDescrObject *)found)->d_member;
    return def->type == T_OBJECT_EX && !def->flags ? def->offset : 0;
}

static AfNode *values_of(AfInfer *in, AfValue self, PyTypeObject *class)
{
    AfNode *keys = af_integer(in->b.module, AF_PTR, (int64_t)af_shared_keys(class));
    return af_attempt(in, AF_VALUES_OF, AF_PTR,
                      af_site(in, AF_EXIT_GUESS, "an instance with a dict of its own"),
                      AF_NODES(self.leaves[0], keys));
}

static AfNode *place_in(AfInfer *in, AfValue self, PyTypeObject *class, int64_t place)
{
    return af_offset(&in->b, values_of(in, self, class), af_i64(&in->b, place), af_i64(&in->b, 8));
}

static AfNode *peek(AfInfer *in, AfValue self, AfNode *slot)
{
    return af_attempt(in, AF_PEEK, AF_HANDLE, af_site(in, AF_EXIT_GUESS, "an attribute that is not set"),
                      AF_NODES(self.leaves[0], slot));
}

static int64_t place_of(AfInfer *in, PyTypeObject *class, PyObject *name)
{
    return af_shared_keys(class) && af_may_guess(in) ? af_place_of(class, name) : -1;
}

static void check_not_hidden(AfInfer *in, AfValue self, PyTypeObject *class, PyObject *name)
{
    if (!class->tp_dictoffset && !PyType_HasFeature(class, Py_TPFLAGS_MANAGED_DICT))
        return;
    if (af_shared_keys(class)) {
        /* No instance has the name for as long as the class gains no key. */
        const Py_ssize_t *count = af_count_of_keys(class);
        AfNode *address = af_integer(in->b.module, AF_PTR, (int64_t)count);
        AfNode *now = af_emit(&in->b, AF_LOAD, AF_I64, AF_NODES(self.leaves[0], address));
        af_check_object(in, af_op2k(&in->b, AF_EQ, now, *count), self.leaves[0], in->path.frame->next,
                        AF_SEEN_OWN_USE - 1);
        values_of(in, self, class);
    } else {
        af_attempt(in, AF_LACKS, AF_I64,
                   af_site(in, AF_EXIT_GUESS, "an instance that hides its class's attribute"),
                   AF_NODES(self.leaves[0], af_constant_handle(in, name)));
    }
}

/* Whether this is Enum's own `name` or `value`, which only reads an attribute. */
static bool is_of_enum(AfInfer *in, PyObject *found, PyObject *name)
{
    if (!found || (name != intern(in, "name") && name != intern(in, "value")))
        return false;
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "enum");
    PyObject *base =
        module && PyModule_Check(module) ? PyDict_GetItemString(PyModule_GetDict(module), "Enum") : NULL;
    return base && PyType_Check(base) && found == _PyType_Lookup((PyTypeObject *)base, name);
}

AfValue af_get_attribute(AfInfer *in, AfValue self, PyObject *name)
{
    PyTypeObject *class = af_is_object(self) ? af_class_of(in, self) : af_class_of_type(self.type);
    if (!class || !is_generic(in, class, "__getattribute__", (void *)PyObject_GenericGetAttr))
        af_decline(in, "an attribute of %s", af_describe(in, self));
    PyObject *found = find_member(in, class, name);
    if (af_is_sort(self, AF_SORT_INSTANCE) && !(found && Py_IS_TYPE(found, &PyProperty_Type))) {
        AfValue own = af_virtual_attribute(in, self, name);
        if (own.type || (found && !Py_TYPE(found)->tp_descr_set))
            return own.type ? own : bind_member(in, class, name, found, &self);
        self = af_make_real(in, self);
    }
    if (!af_is_instance(self)) {
        if (!found || !Py_IS_TYPE(found, &PyMethodDescr_Type) || af_noise_of_class(class) == AF_LOUD)
            af_decline(in, "an attribute of %s", af_describe(in, self));
        return method_of(in, af_settle(in, self), found);
    }
    if (found && !strcmp(Py_TYPE(found)->tp_name + strcspn(Py_TYPE(found)->tp_name, "."), "._tuplegetter") &&
        af_is_indexed(in, class)) {
        PyObject *index = PyTuple_GET_ITEM(
            PyTuple_GET_ITEM(af_own(in->cx, PyObject_CallMethod(found, "__reduce__", NULL)), 1), 0);
        return af_get_from_object(in, self, af_literal(in, index));
    }
    if (is_of_enum(in, found, name))
        return af_get_attribute(in, self, intern(in, af_format(in->cx, "_%s_", PyUnicode_AsUTF8(name))));
    /* A getter that raises AttributeError would hand over to __getattr__. */
    bool has_fallback = !af_inherits(in, class, &PyBaseObject_Type, "__getattr__");
    if (found && Py_IS_TYPE(found, &PyProperty_Type) && !has_fallback)
        return af_call_function(in, af_constant(in, part_of(in, found, "fget")),
                                (AfArguments){1, .at = &self}, af_none(in));
    if (in->request->standalone) {
        bool is_slot = slot_offset(found, class), is_field = is_slot || af_has_field(in, class, name);
        if (found && !is_field)
            return bind_member(in, class, name, found, &self);
        if (has_fallback ||
            (found && !is_slot && Py_TYPE(found)->tp_descr_get && !PyExceptionClass_Check((PyObject *)class)))
            af_decline(in, "this attribute of %s", af_describe(in, self));
        return af_read_field(in, self, name, found && !Py_TYPE(found)->tp_descr_get ? found : NULL);
    }
    int64_t offset = slot_offset(found, class), place = offset ? -1 : place_of(in, class, name);
    if (found && !offset && Py_TYPE(found)->tp_descr_set)
        af_decline(in, "an attribute that is a %s", Py_TYPE(found)->tp_name);
    if (found && !offset && place < 0 && af_may_guess(in)) {
        check_not_hidden(in, self, class, name);
        return bind_member(in, class, name, found, &self);
    }
    if (found && !offset && Py_TYPE(found)->tp_descr_get && !is_function(in, found))
        af_decline(in, "an attribute that is a %s", Py_TYPE(found)->tp_name);
    const AfPyType *expected = af_expected(in, af_attribute_hint(in, class, name), AF_PART_ITEM);
    if (!af_may_guess(in) || (!offset && place < 0))
        return af_run_operation(in, has_fallback ? AF_LOUD : AF_INERT, expected);
    AfNode *slot = offset ? af_address_in(in, self.leaves[0], offset) : place_in(in, self, class, place);
    return af_pending(in, peek(in, self, slot), expected);
}

/* A class that has had no instance yet has no keys. An instance that nobody sees gives it this one. */
static void reserve_place(AfInfer *in, PyTypeObject *class, PyObject *name)
{
    if (af_shared_keys(class) && af_place_of(class, name) < 0 && !class->tp_finalize &&
        !PyType_HasFeature(class, Py_TPFLAGS_IS_ABSTRACT)) {
        PyObject *instance =
            af_own(in->cx, PyBaseObject_Type.tp_new(class, af_own(in->cx, PyTuple_New(0)), NULL));
        if (PyObject_GenericSetAttr(instance, name, Py_None) < 0)
            af_own(in->cx, NULL);
        in->unsettled |= af_place_of(class, name) >= 0;
    }
}

void af_fill_attribute(AfInfer *in, AfValue self, PyTypeObject *class, PyObject *name, AfValue value)
{
    int64_t offset = slot_offset(find_member(in, class, name), class);
    af_learn(in, af_attribute_hint(in, class, name), AF_PART_ITEM, value.type);
    if (!offset)
        reserve_place(in, class, name);
    int64_t place = offset ? -1 - offset : af_shared_keys(class) ? af_place_of(class, name) : -1;
    AfNode *stored = af_handle_of(in, value),
           *site = af_site(in, AF_ATTRIBUTE_ERROR, "an attribute that cannot be set");
    af_will_write(in, self.leaves[0]);
    af_attempt(in, AF_SET_ATTRIBUTE, AF_I64, site,
               AF_NODES(self.leaves[0], af_constant_handle(in, name), af_i64(&in->b, place), stored));
}

/* Before 3.13 the garbage collector may ignore an instance's dict, until CPython puts a container in it. */
static void check_is_tracked(AfInfer *in, AfNode *instance, AfValue value)
{
    PyTypeObject *class =
        af_is_object(value) && !value.type->is_certain ? NULL : af_class_of_type(value.type);
    if (PY_VERSION_HEX >= 0x030d0000 || af_is_sort(value, AF_SORT_SCALAR) || (class && !PyType_IS_GC(class)))
        return;
    AfNode *word = af_load_from(in, instance, AF_I64, AF_DICT_OFFSET);
    AfNode *has_none = PY_VERSION_HEX >= 0x030c0000
                           ? af_cast(&in->b, af_op2k(&in->b, AF_AND, word, 1), AF_BOOL)
                           : af_op2k(&in->b, AF_EQ, word, 0);
    af_check(in, has_none, AF_EXIT_GUESS, "an instance with a dict of its own");
}

AfValue af_store_attribute(AfInfer *in, AfValue self, PyObject *name, AfValue value)
{
    PyTypeObject *class = af_class_of(in, self);
    PyObject *found = find_member(in, class, name);
    if (found && Py_IS_TYPE(found, &PyProperty_Type))
        return af_call_function(in, af_constant(in, part_of(in, found, "fset")),
                                (AfArguments){2, .at = (AfValue[]){self, value}}, af_none(in));
    int64_t offset = slot_offset(found, class);
    if ((found && !offset && Py_TYPE(found)->tp_descr_get) || PyType_IsSubtype(class, &PyModule_Type) ||
        PyType_IsSubtype(class, &PyType_Type))
        af_decline(in, "a store to this attribute");
    value = af_settle_state(in, value);
    if (in->request->standalone) {
        if (!offset && !class->tp_dictoffset && !PyType_HasFeature(class, Py_TPFLAGS_MANAGED_DICT))
            af_raises(in, AF_ATTRIBUTE_ERROR, "an attribute that cannot be set");
        if (!af_is_sort(self, AF_SORT_INSTANCE) || !af_set_virtual_attribute(in, self, name, value))
            af_write_field(in, af_make_real(in, self), name, value);
        return af_none(in);
    }
    if (af_is_sort(self, AF_SORT_INSTANCE) && (offset || af_shared_keys(class)) &&
        af_set_virtual_attribute(in, self, name, value)) {
        if (!offset)
            reserve_place(in, class, name);
        return af_none(in);
    }
    self = af_make_real(in, self);
    value = af_settle(in, value);
    AfNode *object = self.leaves[0];
    int64_t place = offset ? -1 : place_of(in, class, name);
    bool is_new =
        af_is(object, AF_NEW_INSTANCE) ||
        !PyUnicode_CompareWithASCIIString(in->path.frame->scope->program->code->co_name, "__init__");
    if (is_new || !af_may_guess(in) || (!offset && place < 0)) {
        af_fill_attribute(in, self, class, name, value);
    } else {
        af_learn(in, af_attribute_hint(in, class, name), AF_PART_ITEM, value.type);
        AfNode *slot = offset ? af_address_in(in, object, offset) : place_in(in, self, class, place);
        peek(in, self, slot);
        if (!offset)
            check_is_tracked(in, object, value);
        af_put(in, object, slot, value);
    }
    return af_none(in);
}

AfValue af_set_attribute_of(AfInfer *in, AfValue self, PyObject *name, AfValue value)
{
    if (af_is_sort(self, AF_SORT_ARRAY) && !PyUnicode_CompareWithASCIIString(name, "shape"))
        return af_set_shape(in, self, value);
    if (!af_is_instance(self) ||
        !is_generic(in, af_class_of(in, self), "__setattr__", (void *)PyObject_GenericSetAttr))
        af_decline(in, "a store to an attribute of %s", af_describe(in, self));
    return af_store_attribute(in, self, name, value);
}

/* --- Making instances --- */

static AfValue make_record(AfInfer *in, PyTypeObject *class, PyObject *new, AfArguments args)
{
    AfValue *params = af_bind(in, af_constant(in, new), af_with_self(in, af_none(in), args));
    uint32_t n = (uint32_t)((PyCodeObject *)PyFunction_GET_CODE(new))->co_argcount - 1;
    if (in->request->standalone && af_is_in_prelude(in->path.frame->scope->function))
        return af_name_fields(in, af_compound(in, AF_SORT_TUPLE, n, params + 1), class);
    AfValue fields = af_settle_items(in, af_compound(in, AF_SORT_TUPLE, n, params + 1));
    AfHint *hint = af_hint_for(in, class, NULL);
    af_learn(in, hint, AF_PART_KEY, fields.type);
    af_learn(in, hint, AF_PART_ITEM, af_expected_items(in, fields));
    if (in->request->standalone)
        return af_new_record_on_heap(in, af_certain_type(in, class, hint), fields);
    return af_object_value(in, af_object_type(in, class, hint), af_new_sequence_of(in, class, fields));
}

AfValue af_construct(AfInfer *in, PyTypeObject *class, AfArguments args)
{
    PyTypeObject *object = &PyBaseObject_Type;
    if (!af_inherits(in, Py_TYPE(class), &PyType_Type, "__call__") ||
        !af_inherits(in, class, object, "__del__") || PyType_HasFeature(class, Py_TPFLAGS_IS_ABSTRACT))
        af_decline(in, "making a %s", class->tp_name);
    PyObject *new = find_member(in, class, intern(in, "__new__"));
    bool has_init = !af_inherits(in, class, object, "__init__");
    new = Py_IS_TYPE(new, &PyStaticMethod_Type) ? part_of(in, new, "__func__") : new;
    if (PyFunction_Check(new) && PyDict_GetItemString(PyFunction_GET_GLOBALS(new), "_tuple_new") &&
        !has_init && PyType_IsSubtype(class, &PyTuple_Type))
        return make_record(in, class, new, args);
    bool is_plain = in->request->standalone
                        ? af_kind_of_class(class) == AF_IS_INSTANCE
                        : af_inherits(in, class, object, "__new__") && class->tp_new == object->tp_new;
    if (!is_plain || (!has_init && args.n + args.nkeywords))
        af_decline(in, "making a %s", class->tp_name);
    AfValue self = af_new_virtual(in, class);
    if (!has_init)
        return self;
    AfValue init = af_constant(in, find_member(in, class, intern(in, "__init__")));
    return af_call_function(in, init, af_with_self(in, self, args), self);
}

/* --- Special methods --- */

AfValue af_call_special(AfInfer *in, PyTypeObject *class, const char *name, AfArguments args)
{
    PyObject *found = find_member(in, class, intern(in, name)),
             *function = found ? in->request->unwrap(found) : NULL;
    if (!function)
        af_decline(in, "%s of %s", name, af_describe(in, args.at[0]));
    return af_call_function(in, af_constant(in, found), args, af_none(in));
}

/* Whether a method, or a function that it names, can get hold of NotImplemented. A special method that is not
 * written in Python may give that too. */
static bool may_give_way(AfInfer *in, PyTypeObject *class, PyObject *callable, int depth)
{
    enum { DEEPEST = 4 };
    PyObject *function = callable ? in->request->unwrap(callable) : NULL;
    if (!function || depth == DEEPEST)
        return function || callable == Py_NotImplemented;
    PyObject *names = ((PyCodeObject *)PyFunction_GET_CODE(function))->co_names;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(names); i++) {
        PyObject *name = PyTuple_GET_ITEM(names, i), *method = _PyType_Lookup(class, name);
        PyObject *global = af_read_binding(&(AfBinding){AF_BIND_GLOBAL, function, .name = name});
        bool is_special = PyUnicode_Tailmatch(name, intern(in, "__"), 0, PY_SSIZE_T_MAX, 1) == 1 &&
                          PyUnicode_CompareWithASCIIString(name, "__class__");
        if ((is_special && !(method && in->request->unwrap(method))) ||
            may_give_way(in, class, global, depth + 1) || may_give_way(in, class, method, depth + 1))
            return true;
    }
    return false;
}

/* After NotImplemented the other operand would have to be tried, perhaps after an exit. */
static AfValue call_operator(AfInfer *in, PyTypeObject *class, const char *name, AfArguments args)
{
    if (args.n == 2 && may_give_way(in, class, find_member(in, class, intern(in, name)), 0))
        af_decline(in, "a %s that may return NotImplemented", name);
    return af_call_special(in, class, name, args);
}

static bool defines(AfInfer *in, PyTypeObject *class, const char *name)
{
    return !af_inherits(in, class, &PyBaseObject_Type, name);
}

static bool is_number(PyTypeObject *class)
{
    return PyType_IsSubtype(class, &PyLong_Type) || PyType_IsSubtype(class, &PyFloat_Type) ||
           PyType_IsSubtype(class, &PyComplex_Type);
}

AfValue af_operate_on_instances(AfInfer *in, AfPrim prim, AfValue x, AfValue y)
{
    static const char *const binary[] = {"add",    "sub",    "mul",    "truediv", "floordiv", "mod", "pow",
                                         "matmul", "lshift", "rshift", "and",     "or",       "xor"};
    static const char *const others[] = {"lt", "le", "eq", "ne", "gt", "ge", "neg", "pos", "invert"};
    bool in_place = prim >= AF_PY_IADD && prim <= AF_PY_IXOR;
    const char *stem =
        prim >= AF_PY_LT ? others[prim - AF_PY_LT] : binary[prim - (in_place ? AF_PY_IADD : AF_PY_ADD)];
    PyTypeObject *left = af_is_instance(x) ? af_class_of(in, x) : NULL,
                 *right = af_is_instance(y) ? af_class_of(in, y) : NULL;
    if (!left) {
        if (prim >= AF_PY_LT || !af_is_sort(x, AF_SORT_SCALAR) || af_noise_of(in, 1, &x) != AF_INERT ||
            is_number(right))
            af_decline(in, "this operator on %s and %s", af_describe(in, x), af_describe(in, y));
        return call_operator(in, right, af_format(in->cx, "__r%s__", stem),
                             (AfArguments){2, .at = (AfValue[]){y, x}});
    }
    if ((prim == AF_PY_EQ || prim == AF_PY_NE) && right && !defines(in, left, "__eq__") &&
        !defines(in, left, "__ne__") && !defines(in, right, "__eq__") && !defines(in, right, "__ne__")) {
        AfNode *ours = af_handle_of(in, x);
        return af_scalar(in, AF_FORM_BOOL, af_compare(&in->b, prim, ours, af_handle_of(in, y)));
    }
    if (right && right != left && PyType_IsSubtype(right, left))
        af_decline(in, "an operator on a class and its subclass");
    const char *name = af_format(in->cx, "__i%s__", stem);
    if (!in_place || !defines(in, left, name))
        name = af_format(in->cx, "__%s__", stem);
    return call_operator(in, left, name, (AfArguments){prim >= AF_PY_NEG ? 1 : 2, .at = (AfValue[]){x, y}});
}
