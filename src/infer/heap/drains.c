/* drains.c - finds out whether a list can take the place of a lazy iterator, such as a generator expression.
 * It can if the iterator is run to its end before anything else happens. */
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

static PyObject *callee_of(const AfFrame *frame, const AfNode *call)
{
    AF_EACH (local, frame->live) {
        const AfPyType *type = local.value.type;
        if (call && af_is(call, AF_PY_CALL) && local.node == call->in[0])
            return type->sort == AF_SORT_METHOD ? type->items[1]->object : type->object;
    }
    return NULL;
}

bool af_is_drained_at_once(AfInfer *in)
{
    const AfFrame *frame = in->path.frame;
    AfNode *const *last_use = frame->scope->program->last_use;
    const AfNode *made = frame->next, *user = last_use[made->id];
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
    case AF_PY_TUPLE: {
        PyObject *callee = user->in[0] == made ? callee_of(frame, last_use[user->id]) : NULL;
        return callee && PyDict_GetItem(af_stand_ins(in->cx, "DRAINS"), callee);
    }
    default: return false;
    }
}
