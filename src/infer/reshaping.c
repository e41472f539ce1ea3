/* reshaping.c - assignment to an array's `shape`.
 * Arrays are values here, so this is native only while every reference to the array is in sight. */
#include "infer/numpy_api.h"
#include "infer/rules.h"

/* Whether a buffer was made on this stretch of code, and since then no array has become an object or been
 * merged with another. */
static bool is_in_sight(const AfInfer *in, const AfNode *owner)
{
    if (!af_is(owner, AF_ALLOCATE) || owner->graph != in->b.graph)
        return false;
    for (const AfNode *n = owner; n; n = n->next)
        if (n->prim == AF_BOX || n->prim == AF_CALL || (n->prim == AF_SELECT && n->type == AF_REF))
            return false;
    return true;
}

static AfValue with_replaced(AfInfer *in, AfValue v, AfValue old, AfValue new)
{
    if (v.type == old.type && !memcmp(v.leaves, old.leaves, v.type->nleaves * sizeof(AfNode *)))
        return new;
    if (!v.type->nitems)
        return v;
    AfPyType type = *v.type;
    const AfPyType **types = AF_NEW(in->cx, const AfPyType *, type.nitems);
    AfValue *items = af_items(in, v);
    AfNodes leaves = {0};
    uint32_t taken = 0;
    for (uint32_t i = 0; i < type.nitems; i++) {
        AfValue item = with_replaced(in, items[i], old, new);
        types[i] = item.type;
        taken += items[i].type->nleaves;
        for (uint32_t k = 0; k < item.type->nleaves; k++)
            AF_PUSH(in->cx, leaves, item.leaves[k]);
    }
    while (taken < type.nleaves)
        AF_PUSH(in->cx, leaves, v.leaves[taken++]);
    type.items = types;
    return (AfValue){af_intern(&in->plan->types, type), leaves.at};
}

AfValue af_set_shape(AfInfer *in, AfValue array, AfValue shape)
{
    AfArray a = af_array(in, array);
    if (af_deprecates_shape_stores() || in->path.frame->scope->overload || !is_in_sight(in, a.owner) ||
        !af_equals(af_is_dense(in, &a), true))
        af_decline(in, "a store to the shape of this array");
    AfValue reshaped = af_reshape(in, false, (AfValue[]){array, shape});
    reshaped.leaves[AF_LEAF_IDENTITY] = array.leaves[AF_LEAF_IDENTITY];
    AfValue values = with_replaced(in, af_live_values(in, in->path.frame), array, reshaped);
    in->path.frame = af_with_values(in, in->path.frame, values);
    in->path.latest = NULL;
    af_advance(in, in->path.frame, af_none(in));
    return (AfValue){0};
}
