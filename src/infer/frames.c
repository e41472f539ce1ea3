/* frames.c - the Python frames of the abstract machine. A frame holds only the values that are still to be
 * used, in an order that depends on its position alone, so two frames at one position can be compared. */
#include "infer/objects.h"

AfFrame *af_copy_frame(AfInfer *in, const AfFrame *frame)
{
    AfFrame *copy = AF_NEW(in->cx, AfFrame, 1);
    *copy = (AfFrame){frame->caller, frame->scope, frame->next, frame->function, frame->instead, .live.n = 0};
    AF_EACH (local, frame->live)
        AF_PUSH(in->cx, copy->live, local);
    return copy;
}

static void define(AfInfer *in, AfFrame *frame, const AfNode *node, AfValue value)
{
    if (frame->scope->program->last_use[node->id])
        AF_PUSH(in->cx, frame->live, (AfLocal){node, value});
}

AfFrame *af_enter(AfInfer *in, const AfFrame *like, const AfGraph *g, const AfValue *args)
{
    AfFrame *frame = AF_NEW(in->cx, AfFrame, 1);
    *frame = (AfFrame){like->caller, like->scope, g->first, like->function, like->instead, .live.n = 0};
    for (uint32_t i = 0; i < 2 * af_count_held(in, like); i++)
        AF_PUSH(in->cx, frame->live, like->live.at[i]);
    for (uint32_t i = 0; i < g->params.n; i++)
        define(in, frame, g->params.at[i], args[i]);
    return frame;
}

bool af_matters(const AfInfer *in)
{
    const AfFrame *frame = in->path.frame;
    const AfNode *user = frame->scope->program->last_use[frame->next->id];
    bool leaves_at_once =
        user == frame->next->next && user->prim == AF_RETURN && frame->scope == in->routines.at[0]->scope;
    return user && !leaves_at_once && (user != frame->next->next || user->prim != AF_PY_KEEP);
}

static bool is_used_again(const AfFrame *frame, const AfNode *user, uint32_t operand)
{
    for (uint32_t i = 0; i < user->nin; i++)
        if (i != operand && user->in[i] == user->in[operand])
            return true;
    return frame->scope->program->last_use[user->in[operand]->id] != user;
}

AfValue af_operand(AfInfer *in, const AfNode *n, uint32_t i)
{
    const AfFrame *frame = in->path.frame;
    if (n->in[i]->kind == AF_CONST)
        return af_literal(in, n->in[i]->object);
    AfLocal *local = frame->live.at + frame->live.n - 1;
    while (local->node != n->in[i])
        local--;
    /* Two copies of a value with state would not see each other's changes. */
    if (local->value.type->has_state && is_used_again(frame, n, i))
        local->value = af_settle(in, local->value);
    return af_latest(in, local->value);
}

void af_advance(AfInfer *in, AfFrame *frame, AfValue result)
{
    const AfNode *n = frame->next;
    uint32_t kept = 0;
    AF_EACH (local, frame->live)
        if (frame->scope->program->last_use[local.node->id] != n)
            frame->live.at[kept++] = local;
    frame->live.n = kept;
    define(in, frame, n, result);
    frame->next = n->next;
}

/* A caller has handed the operands of its call to the callee, unless an exit will make the call again. */
static bool is_needed(const AfFrame *frame, const AfFrame *callee, AfLocal local)
{
    return !callee || callee->scope->overload == callee->scope ||
           frame->scope->program->last_use[local.node->id] != frame->next;
}

AfValue af_live_values(AfInfer *in, const AfFrame *frame)
{
    AF_VECTOR(AfValue) values = {0};
    for (const AfFrame *f = frame, *callee = NULL; f; callee = f, f = f->caller) {
        AF_PUSH(in->cx, values, f->function);
        AF_PUSH(in->cx, values, f->instead);
        AF_EACH (local, f->live)
            AF_PUSH(in->cx, values, is_needed(f, callee, local) ? local.value : af_none(in));
    }
    return af_snapshot(in, af_compound(in, AF_SORT_LIST, values.n, values.at));
}

static AfFrame *refill(AfInfer *in, const AfFrame *frame, const AfValue *values)
{
    AfFrame *copy = af_copy_frame(in, frame);
    copy->function = *values++;
    copy->instead = *values++;
    for (uint32_t i = 0; i < copy->live.n; i++)
        copy->live.at[i].value = values[i];
    if (frame->caller)
        copy->caller = refill(in, frame->caller, values + copy->live.n);
    return copy;
}

AfFrame *af_with_values(AfInfer *in, const AfFrame *frame, AfValue values)
{
    return refill(in, frame, af_items(in, values));
}

/* Leaves are shared between paths, so they are copied before they change. */
static void replace_within(AfInfer *in, AfValue *whole, const AfPyType *part, uint32_t at,
                           const AfValue pair[2])
{
    size_t bytes = part->nleaves * sizeof(AfNode *);
    if (part == pair[0].type && !memcmp(whole->leaves + at, pair[0].leaves, bytes)) {
        AfNode **leaves = AF_NEW(in->cx, AfNode *, whole->type->nleaves);
        memcpy(leaves, whole->leaves, whole->type->nleaves * sizeof(AfNode *));
        memcpy(leaves + at, pair[1].leaves, bytes);
        whole->leaves = leaves;
    }
    for (uint32_t i = 0; i < part->nitems; at += part->items[i++]->nleaves)
        replace_within(in, whole, part->items[i], at, pair);
}

void af_replace_value(AfInfer *in, AfValue old, AfValue new)
{
    AF_PUSH(in->cx, in->replaced, old);
    AF_PUSH(in->cx, in->replaced, new);
    for (AfFrame *frame = in->path.frame, *caller; frame; frame = caller) {
        for (uint32_t i = 0; i < frame->live.n; i++)
            replace_within(in, &frame->live.at[i].value, frame->live.at[i].value.type, 0,
                           (AfValue[]){old, new});
        frame->caller = caller = frame->caller ? af_copy_frame(in, frame->caller) : NULL;
    }
}

AfValue af_replacement(AfInfer *in, AfValue v)
{
    for (uint32_t i = 0; i < in->replaced.n; i += 2)
        replace_within(in, &v, v.type, 0, in->replaced.at + i);
    return v;
}
