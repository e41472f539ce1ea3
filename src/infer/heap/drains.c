/* drains.c - finds out whether a list can take the place of a lazy iterator, such as a generator expression.
 * It can if the iterator is run to its end before anything else happens.
 *
 * A method such as `extend` *absorbs* each item before the next is made, which the iterator may notice. So a
 * generator expression hands it the items one by one, and the list stays empty. */
#include "infer/heap/heap.h"

static bool is_empty_display(const AfNode *n)
{
    return n->prim >= AF_PY_LIST && n->prim <= AF_PY_DICT && !n->nin;
}

static bool is_harmless(const AfNode *n, const AfNode *iterator)
{
    static const AfPrim prims[] = {AF_PY_GLOBAL, AF_PY_GETATTR, AF_PY_FUNCTION, AF_PY_CLOSURE,
                                   AF_PY_DEREF,  AF_PY_BOUND,   AF_PY_KEEP};
    bool has_no_effect = af_prims[n->prim].effect == AF_PURE || is_empty_display(n);
    for (size_t i = 0; i < AF_COUNT(prims); i++)
        has_no_effect |= n->prim == prims[i];
    for (uint32_t i = 0; i < n->nin; i++)
        has_no_effect &= n->in[i] != iterator;
    return has_no_effect;
}

/* It is a function, or is inlined and starts with an empty container. */
static bool feeds_comprehension(const AfNode *made, const AfNode *user)
{
    for (const AfNode *n = made->next; n && n->loc.line <= made->loc.line; n = n->next)
        if (is_empty_display(n) || (n->prim == AF_PY_TUPLE && n->nin == 1 && n->in[0] == user))
            return true;
    return false;
}

/* What gets the result of a frame's current call for its first argument, if that is in a table of stand-ins.
 */
static AfValue consumer_among(AfInfer *in, const AfFrame *frame, const char *table)
{
    AfNode *const *last_use = frame->scope->program->last_use;
    const AfNode *args = last_use[frame->next->id];
    const AfNode *call =
        args && af_is(args, AF_PY_TUPLE) && args->in[0] == frame->next ? last_use[args->id] : NULL;
    AF_EACH (local, frame->live) {
        const AfPyType *type = local.value.type;
        PyObject *callee = type->sort == AF_SORT_METHOD ? type->items[1]->object : type->object;
        if (call && af_is(call, AF_PY_CALL) && local.node == call->in[0] && callee &&
            PyDict_GetItem(af_stand_ins(in->cx, table), callee))
            return local.value;
    }
    return (AfValue){0};
}

bool af_is_absorbed(AfInfer *in)
{
    return consumer_among(in, in->path.frame, "ABSORBS").type;
}

AfValue af_absorber_of_item(AfInfer *in)
{
    const AfFrame *frame = in->path.frame;
    const AfNode *n = frame->next;
    bool is_yield =
        n->loc.code->co_flags & CO_GENERATOR && n->loc.offset == frame->scope->program->consumer_offset;
    return is_yield && n->prim == AF_PY_APPEND ? consumer_among(in, frame->caller, "ABSORBS") : (AfValue){0};
}

bool af_is_drained_at_once(AfInfer *in)
{
    const AfFrame *frame = in->path.frame;
    const AfNode *made = frame->next, *user = frame->scope->program->last_use[made->id];
    for (const AfNode *n = made->next; user && n != user; n = n->next)
        if (!is_harmless(n, made))
            return false;
    switch (user ? user->prim : AF_RETURN) {
    case AF_PY_UNPACK:
    case AF_PY_UNPACK_STAR:
    case AF_PY_SPREAD:
    case AF_PY_EXTEND:
    case AF_PY_SET_UPDATE: return true;
    case AF_PY_ITER:
        return af_is(made->in[1], AF_PY_SPREAD) && feeds_comprehension(made, user); /* zip(*rows) */
    case AF_PY_TUPLE: return consumer_among(in, frame, "DRAINS").type;
    default: return false;
    }
}
