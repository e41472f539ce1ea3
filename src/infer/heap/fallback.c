/* fallback.c - what becomes of an operation whose rule has declined, with no CPython to carry it out.
 * It is tried for each alternative of a union, as a service and as a stand-in, and then is refused. */
#include "infer/heap/heap.h"

static bool call_dunder(AfInfer *in, const char *name, AfArguments args, AfValue *result)
{
    return af_gives(result, af_call_service(in, af_home_of(args.at[0]), name, args));
}

static AfArguments with_bounds(AfInfer *in, const AfNode *n, const AfValue *x)
{
    AfValue *all = AF_NEW(in->cx, AfValue, 5);
    all[0] = x[0];
    memcpy(all + 1, af_items(in, x[1]), 3 * sizeof *all);
    all[4] = x[n->nin - 1];
    return (AfArguments){n->nin + 2, .at = all};
}

static AfValue attribute_of_constant(AfInfer *in, AfValue self, PyObject *name)
{
    PyObject *object = self.type->object, *member = _PyType_Lookup(Py_TYPE(object), name);
    if (member && Py_IS_TYPE(member, &PyMethodDescr_Type))
        return af_compound(in, AF_SORT_METHOD, AF_VALUES(self, af_constant(in, member)));
    PyObject *found = af_own(
        in->cx, PyObject_CallFunctionObjArgs(af_stand_ins(in->cx, "fixed_attribute"), object, name, NULL));
    return found == Py_NotImplemented ? (AfValue){0} : af_freeze(in, found);
}

/* CPython has one object for each small int. */
static bool is_small_int(AfValue v)
{
    return v.type->forms == 1u << AF_FORM_INT && v.leaves[0]->kind == AF_CONST &&
           v.leaves[0]->integer >= -5 && v.leaves[0]->integer <= 256;
}

static bool is_comparable(AfValue v)
{
    return !af_is_sort(v, AF_SORT_ARRAY) && (!af_is_object(v) || v.type->class);
}

static bool use_service(AfInfer *in, const AfNode *n, AfValue *x, AfValue *result)
{
    AfArguments args = {n->nin, .at = x};
    bool is_slice = n->nin > 1 && af_is_sort(x[1], AF_SORT_SLICE);
    switch (n->prim) {
    case AF_PY_CALL: return af_call_again(in, x, result);
    case AF_PY_APPEND:
        return af_absorber_of_item(in).type &&
               af_enter_stand_in(in, "absorb", AF_ARGUMENTS(af_absorber_of_item(in), x[0], x[1]), result);
    case AF_PY_ADD: return af_kind_of(x[0]) == af_kind_of(x[1]) && call_dunder(in, "__add__", args, result);
    case AF_PY_MOD:
    case AF_PY_IMOD: return call_dunder(in, "__mod__", args, result);
    case AF_PY_MUL:
        args.at = af_is_sort(x[0], AF_SORT_SCALAR) ? (AfValue[]){x[1], x[0]} : x;
        return args.at[1].type->forms &&
               !(args.at[1].type->forms & ((1u << AF_FORM_BOOL) - 1) & ~(1u << AF_I64)) &&
               call_dunder(in, "__mul__", args, result);
    case AF_PY_IS:
        return x[0].type == x[1].type && (is_small_int(x[0]) || is_small_int(x[1])) &&
               af_gives(result, af_operate(in, AF_PY_EQ, x[0], x[1]));
    case AF_PY_IN: return call_dunder(in, "__contains__", AF_ARGUMENTS(x[1], x[0]), result);
    case AF_PY_GETITEM: return is_slice && call_dunder(in, "__getslice__", with_bounds(in, n, x), result);
    case AF_PY_DELITEM:
        return call_dunder(in, is_slice ? "__delslice__" : "__delitem__",
                           is_slice ? with_bounds(in, n, x) : args, result);
    case AF_PY_GETATTR:
        return x[0].type->object && af_gives(result, attribute_of_constant(in, x[0], x[1].type->object));
    case AF_PY_LT ... AF_PY_GE:
        if (!is_comparable(x[0]) || !is_comparable(x[1]))
            return false; /* fall through */
    default: return af_gives(result, af_call_service(in, "py", af_prims[n->prim].name + strlen("py."), args));
    }
}

/* An array that meets a list makes an array of it. */
static bool meets_array(AfInfer *in, const AfNode *n, AfValue *x, AfValue *result)
{
    bool is_operator = n->prim >= AF_PY_ADD && n->prim <= AF_PY_GE;
    bool is_access =
        (n->prim == AF_PY_GETITEM || n->prim == AF_PY_SETITEM) && af_is_sort(x[0], AF_SORT_ARRAY);
    if (!is_access && !(is_operator && (af_is_sort(x[0], AF_SORT_ARRAY) || af_is_sort(x[1], AF_SORT_ARRAY))))
        return false;
    bool has_lists = false;
    for (uint32_t i = 0; i < n->nin; i++) {
        if (is_access && i == 1 && af_kind_of(x[i]) != AF_IS_LIST)
            continue;
        AfValue array = af_array_of_items(in, x[i],
                                          !is_access ? AF_VOID
                                          : i == 1   ? AF_I64
                                                     : x[0].type->element);
        has_lists |= array.type != x[i].type;
        x[i] = array;
    }
    if (has_lists && n->prim == AF_PY_SETITEM)
        af_set_in_array(in, x[0], x[1], x[2]);
    if (has_lists)
        *result = is_operator                ? af_operate(in, n->prim, x[0], x[1])
                  : n->prim == AF_PY_GETITEM ? af_get_from_array(in, x[0], x[1])
                                             : af_none(in);
    return has_lists;
}

/* Goes on with a result that may be anything, so that the places behind this one are found too. */
static void go_past(AfInfer *in, const char *why)
{
    const AfNode *n = (in->path.frame = af_copy_frame(in, af_user_frame(in)))->next;
    AfNode *site = af_new_site(in, (AfSite){AF_EXIT_DECLINED, .why = why});
    AfNode *result =
        af_attempt(in, AF_PYTHON_OP, AF_HANDLE, site, AF_NODES(af_emit(&in->b, AF_PACK, AF_BUNDLE, 0, NULL)));
    bool is_test = (n->prim >= AF_PY_TRUTH && n->prim <= AF_PY_IN) || n->prim == AF_PY_MORE;
    const AfPyType *shape =
        is_test ? af_scalar_type(&in->plan->types, AF_FORM_BOOL) : af_object_type(in, NULL, NULL);
    af_advance(in, in->path.frame, af_take_from_heap(in, result, shape));
}

static bool is_number_or_array(AfValue v)
{
    return af_is_sort(v, AF_SORT_SCALAR) || af_is_sort(v, AF_SORT_ARRAY) || af_is_sort(v, AF_SORT_WIDE);
}

/* Whether no stand-in knows more than the rule that has declined, whose reason is then the best. */
static bool has_had_last_word(const AfNode *n, const AfValue *x)
{
    switch (n->prim) {
    case AF_PY_ADD ... AF_PY_INVERT: return is_number_or_array(x[0]) && is_number_or_array(x[n->nin - 1]);
    case AF_PY_IN: return af_kind_of(x[1]) == AF_IS_DICT || af_kind_of(x[1]) == AF_IS_SET;
    case AF_PY_GETITEM: return is_number_or_array(x[0]) || x[0].type->class == &PyDict_Type;
    case AF_PY_SETITEM: return is_number_or_array(x[0]) || !af_is_sort(x[1], AF_SORT_SLICE);
    default:
        return is_number_or_array(x[0]) && n->prim != AF_PY_MATCH_CLASS && n->prim != AF_PY_UNPACK_STAR &&
               n->prim != AF_PY_EXTEND;
    }
}

static PyTypeObject *class_of_operand(AfInfer *in, AfValue v)
{
    return af_class_of_type(af_has_choice(v.type) ? af_scalar_type(&in->plan->types, af_form(in, v))
                                                  : v.type);
}

static bool are_wrong_operands(AfInfer *in, const AfNode *n, const AfValue *x)
{
    if (n->prim < AF_PY_ADD || n->prim > AF_PY_IXOR || (is_number_or_array(x[0]) && is_number_or_array(x[1])))
        return false;
    PyTypeObject *left = class_of_operand(in, x[0]), *right = class_of_operand(in, x[1]);
    return left && right &&
           af_own(in->cx, PyObject_CallFunction(af_stand_ins(in->cx, "is_type_error"), "sOO",
                                                af_prims[n->prim].name, left, right)) == Py_True;
}

typedef struct {
    AfInfer *in;
    AfValue *x, result;
    bool is_done;
} Attempt;

static void try_routes(void *data)
{
    Attempt *a = data;
    AfInfer *in = a->in;
    const AfNode *n = in->path.frame->next;
    AfValue *x = memcpy(AF_NEW(in->cx, AfValue, n->nin), a->x, n->nin * sizeof *x);
    bool is_operator = n->prim >= AF_PY_ADD && n->prim <= AF_PY_INVERT;
    bool may_take_unions =
        n->prim == AF_PY_IN || n->prim == AF_PY_MOD || (n->prim >= AF_PY_STR && n->prim <= AF_PY_JOIN);
    in->obstacle = NULL;
    a->is_done = (may_take_unions && use_service(in, n, x, &a->result)) || af_split_union(in, n->nin, x) ||
                 meets_array(in, n, x, &a->result) ||
                 (is_operator && af_fall_back_on_ufunc(in, n->prim, x[0], x[n->nin - 1])) ||
                 use_service(in, n, x, &a->result);
    if (!a->is_done && are_wrong_operands(in, n, x))
        af_raises(in, AF_TYPE_ERROR, "an operation on these types");
    if (!a->is_done && !has_had_last_word(n, x))
        a->is_done =
            af_enter_stand_in(in, af_prims[n->prim].name, (AfArguments){n->nin, .at = x}, &a->result);
}

static bool fails_on_none(AfPrim prim)
{
    return (prim >= AF_PY_ADD && prim <= AF_PY_INVERT && prim != AF_PY_EQ && prim != AF_PY_NE) ||
           (prim >= AF_PY_UNPACK && prim <= AF_PY_SETATTR) || prim == AF_PY_ITER;
}

/* A variable is often None, or of another type, on paths that never run. Such a place is an error, and is not
 * refused. Unless Python is sure to raise it too, no handler catches it. */
static void fail_if_mistaken(AfInfer *in, const AfNode *n, const AfValue *x, const char *why)
{
    bool is_attribute = n->prim == AF_PY_GETATTR || n->prim == AF_PY_SETATTR;
    if (fails_on_none(n->prim) && af_is_none(x[0]))
        af_raises(in, is_attribute ? AF_ATTRIBUTE_ERROR : AF_TYPE_ERROR,
                  is_attribute ? "an attribute of None" : "an operation on None");
    if (strstr(why, "None") || af_is_wrong_alternative(in)) {
        in->failure = is_attribute ? AF_UNLIKELY_ATTRIBUTE : AF_UNLIKELY_TYPES;
        af_decline(in, is_attribute ? "an attribute of an object of another class"
                                    : "an operation on these types");
    }
}

AfValue af_fall_back_on_heap(AfInfer *in)
{
    const AfNode *n = in->path.frame->next;
    const char *why = in->declined;
    Attempt a = {in, AF_NEW(in->cx, AfValue, n->nin + 1), .is_done = false};
    for (uint32_t i = 0; i < n->nin && n->prim != AF_PY_TRY; i++)
        a.x[i] = af_operand(in, n, i);
    bool follows = n->prim != AF_PY_TRY && af_has_anything(in, n->nin, a.x);
    if (!follows && n->nin && n->prim != AF_PY_TRY && !af_try(in->cx, try_routes, &a)) {
        if (in->failure != AF_EXIT_DECLINED || in->split.type)
            af_decline(in, "%s", in->cx->why);
        why = af_format(in->cx, "%s", in->cx->why);
    }
    if (a.is_done)
        return a.result;
    why = follows ? AF_FOLLOWS : in->declined != why || !in->obstacle ? why : in->obstacle;
    if (!follows && !in->path.frame->scope->overload)
        fail_if_mistaken(in, n, a.x, why);
    if (!in->request->standalone->looks_further || in->path.frame->scope->overload)
        af_decline(in, "%s", why);
    go_past(in, why);
    return (AfValue){0};
}
