/* unions.c - operations on a value that may be of several types.
 * It is passed on, stored and shown as it is. When a rule needs to know more, the path splits, and the
 * operation is tried again with each alternative in the union's place. */
#include "infer/heap/heap.h"

/* One split, at one application. A path's `chosen` names those that it has come through. */
typedef struct AfSplit {
    const AfNode *node;
    const AfScope *scope;
    uint64_t hopes; /* the set of the alternatives but None that have not declined yet */
} AfSplit;

static uint64_t bit_for(uint32_t alternative)
{
    return (uint64_t)1 << Py_MIN(alternative, 63);
}

static AfValue find_union(AfInfer *in, uint32_t n, const AfValue *operands)
{
    AfValue found = {0};
    for (uint32_t i = 0; i < n && !found.type; i++)
        found = af_is_union(operands[i].type)
                    ? operands[i]
                    : find_union(in, operands[i].type->nitems, af_items(in, operands[i]));
    return found;
}

static AfValue with_alternative(AfInfer *in, AfValue v, AfValue old, AfValue new)
{
    if (af_is_object(v))
        return v.leaves[0] == old.leaves[0] && !v.type->class ? new : v;
    AfValue *items = af_items(in, v);
    const AfPyType **types = AF_NEW(in->cx, const AfPyType *, v.type->nitems);
    for (uint32_t i = 0; i < v.type->nitems; i++)
        types[i] = (items[i] = with_alternative(in, items[i], old, new)).type;
    if (!v.type->nitems)
        return v;
    AfPyType type = *v.type;
    type.items = types;
    AfValue changed = {af_intern(&in->plan->types, type),
                       af_compound(in, type.sort, type.nitems, items).leaves};
    if (type.sort == AF_SORT_TUPLE)
        changed.leaves[changed.type->nleaves - 1] = v.leaves[v.type->nleaves - 1];
    return changed;
}

static void choose(AfInfer *in, AfValue v, uint32_t k, AfSplit *split)
{
    const AfPyType *alternative = v.type->inner->items[k];
    AfValue all = af_live_values(in, in->path.frame);
    AfChosen *chosen = AF_NEW(in->cx, AfChosen, 1);
    *chosen = (AfChosen){in->path.chosen, .split = split, .alternative = k};
    in->path.frame = af_with_values(
        in, in->path.frame, with_alternative(in, all, v, af_take_from_heap(in, v.leaves[0], alternative)));
    in->path.latest = NULL;
    in->path.chosen = chosen;
}

bool af_split_union(AfInfer *in, uint32_t n, const AfValue *operands)
{
    AfValue v = find_union(in, n, operands);
    if (!v.type)
        return false;
    const AfPyType *all = v.type->inner;
    AfSplit *split = AF_NEW(in->cx, AfSplit, 1);
    *split = (AfSplit){af_user_frame(in)->next, af_user_frame(in)->scope, 0};
    for (uint32_t i = 0; i < all->nitems; i++) {
        split->hopes |= all->items[i]->forms == 1u << AF_FORM_NONE ? 0 : bit_for(i);
        if (i + 1 == all->nitems) {
            choose(in, v, i, split);
            break;
        }
        af_fork_path(in, af_has_shape(in, v.leaves[0], all->items[i]), in->path.frame, in->path.frame);
        choose(in, v, i, split);
        AfArm chosen = {in->b, in->path}, *rest = &in->arms.at[in->arms.n - 1];
        in->b = rest->b;
        in->path = rest->path;
        *rest = chosen;
    }
    return true;
}

bool af_is_wrong_alternative(AfInfer *in)
{
    const AfFrame *frame = af_user_frame(in);
    for (const AfChosen *chosen = in->path.chosen; chosen; chosen = chosen->older) {
        AfSplit *split = chosen->split;
        if (split && split->node == frame->next && split->scope == frame->scope &&
            (split->hopes &= ~bit_for(chosen->alternative)))
            return true;
    }
    return false;
}
