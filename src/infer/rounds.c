/* rounds.c - unrolls short loops, so that the array statements of their rounds can fuse.
 *
 * An unrolled iterator has another type in each round, so the rounds never meet. Loops in overloads are
 * always unrolled, and so are those of stand-ins over tuples. A user's are tried in hot code, and rolled up
 * again if their rounds turn out to have a commit between them, across which nothing would fuse. */
#include "infer/objects.h"

enum { LONGEST_IN_OVERLOAD = 32, LONGEST = 9, MOST_ROUNDS = 81 };

static bool is_unrolled(const AfPyType *t)
{
    return t->sort == AF_SORT_ITERATOR && t->number;
}

uint64_t af_rounds_in(const AfPyType *t)
{
    uint64_t key = is_unrolled(t) ? t->number : 0;
    for (uint32_t i = 0; t->has_state && i < t->nitems; i++) {
        uint64_t inner = af_rounds_in(t->items[i]);
        key = inner ? 67 * key + inner : key;
    }
    return key;
}

static AfValue in_round(AfInfer *in, AfValue it, uint32_t round, AfHint *loop)
{
    AfPyType type = *it.type;
    type.number = round;
    type.hint = loop;
    return (AfValue){af_intern(&in->plan->types, type), it.leaves};
}

static int64_t rounds_around(const AfInfer *in)
{
    int64_t rounds = 1;
    for (const AfFrame *f = in->path.frame; f; f = f->caller)
        AF_EACH (local, f->live)
            if (is_unrolled(local.value.type))
                rounds *= local.value.leaves[local.value.type->nleaves - 1]->integer;
    return rounds;
}

AfValue af_try_to_unroll(AfInfer *in, AfValue it, const AfNode *length)
{
    /* The length of an inner loop may be one of the extents that hot code takes as constants. */
    in->plan->wants_extents |=
        length->kind != AF_CONST && it.type->items[0]->sort == AF_SORT_RANGE && af_is_repeated(in);
    if (length->kind != AF_CONST)
        return it;
    bool is_over_range = it.type->items[0]->sort == AF_SORT_RANGE;
    if (in->path.frame->scope->overload || (in->path.frame->scope->is_hidden && !is_over_range))
        return length->integer <= LONGEST_IN_OVERLOAD ? in_round(in, it, 1, NULL) : it;
    AfHint *loop = af_hint_here(in, 0);
    if (!in->request->specialises || length->integer > LONGEST ||
        length->integer * rounds_around(in) > MOST_ROUNDS || af_map_get(&in->rolled, (uintptr_t)loop))
        return it;
    in->unrolls = true;
    return in_round(in, it, 1, loop);
}

AfValue af_next_round(AfInfer *in, AfValue it, AfValue next)
{
    return is_unrolled(it.type) ? in_round(in, next, it.type->number + 1, it.type->hint) : next;
}

void af_roll_up(AfInfer *in)
{
    for (const AfFrame *f = in->path.frame; f && in->unrolls && in->pass > 1; f = f->caller) {
        AF_EACH (local, f->live) {
            const AfPyType *t = local.value.type;
            if (is_unrolled(t) && t->hint && !af_map_get(&in->rolled, (uintptr_t)t->hint)) {
                af_map_add(in->cx, &in->rolled, (uintptr_t)t->hint, in);
                in->unsettled = true;
            }
        }
    }
}
