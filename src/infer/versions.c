/* versions.c - the places where paths meet: joins, loop heads, and returns from inlined calls.
 *
 * Each has a few versions, and each version a pattern that covers every state that has come to it. What
 * varies in the pattern becomes a parameter of a typed graph. Patterns only widen, and a version runs again
 * whenever its own does, so a pass that widens none has emitted the final graphs. */
#include "infer/objects.h"

enum { MOST_VERSIONS = 8, MOST_STANDALONE_VERSIONS = 64 };

typedef struct AfVersion {
    const AfFrame *frame; /* for its shape */
    AfValue pattern;
    AfGraph *graph; /* in this pass */
    bool is_queued;

    /* Who came last. A version that one path alone comes to needs no graph, and so splits no expression. */
    bool is_shared;
    uint32_t pass, run;
    const struct AfVersion *source;
} AfVersion;

static bool same_pattern(AfValue a, AfValue b)
{
    return a.type == b.type && !memcmp(a.leaves, b.leaves, a.type->nleaves * sizeof(AfNode *));
}

/* NULL if virtual instances stand in the way. */
static AfVersion *find_version(AfInfer *in, AfValue state, bool *widened)
{
    const AfFrame *frame = in->path.frame;
    uint64_t key =
        af_hash(af_hash((uintptr_t)frame->scope, (uintptr_t)frame->next), af_rounds_in(state.type));
    uint32_t count = 0;
    for (AfEntry *e = af_map_find(&in->versions, key); e; e = e->older) {
        AfVersion *v = e->value;
        if (v->frame->scope != frame->scope || v->frame->next != frame->next)
            continue;
        count++;
        AfValue joined = af_join(in, v->pattern, state);
        if (joined.type) {
            *widened = !same_pattern(joined, v->pattern);
            v->pattern = joined;
            return v;
        }
    }
    if (count && state.type->has_instances)
        return NULL;
    if (count == (in->request->standalone ? MOST_STANDALONE_VERSIONS : MOST_VERSIONS)) {
        /* The path has to end. Falling back on CPython would only go round the loop again. */
        in->declined =
            af_format(in->cx, "variables that take more than %d combinations of types", (int)count);
        af_decline(in, "%s", in->declined);
    }
    AfVersion *v = AF_NEW(in->cx, AfVersion, 1);
    *v = (AfVersion){.frame = af_copy_frame(in, frame), .pattern = af_join(in, state, state)};
    af_map_add(in->cx, &in->versions, key, v);
    *widened = true;
    return v;
}

static void note_arrival(AfInfer *in, AfVersion *v)
{
    if (v->pass != in->pass) {
        v->graph = NULL;
    } else if (!v->is_shared && (v->source != in->running || v->run == in->run)) {
        v->is_shared = true;
        in->unsettled = true;
    }
    v->pass = in->pass;
    v->run = in->run;
    v->source = in->running;
}

void af_arrive(AfInfer *in)
{
    AfValue state = af_live_values(in, in->path.frame);
    bool widened;
    AfVersion *v = find_version(in, state, &widened);
    if (!v) {
        for (const AfFrame *f = in->path.frame; f; f = f->caller) {
            af_make_all_real(in, f->instead);
            AF_EACH (local, f->live)
                af_make_all_real(in, local.value);
        }
        state = af_live_values(in, in->path.frame);
        v = find_version(in, state, &widened);
    }
    in->unsettled |= widened;
    note_arrival(in, v);
    if (in->pass > 1 && !v->is_shared)
        return;
    AfScope *overload = in->path.frame->scope->overload;
    if (overload && v->is_shared) {
        af_checkpoint(in);
        in->unsettled |= !overload->commits_first;
        overload->commits_first = true;
    }

    AfNode **leaves = af_widen(in, state, v->pattern.type, af_bool(&in->b, true));
    af_stop_at_faults(in);
    if (!v->graph || (widened && !v->is_queued)) {
        v->graph = af_new_graph(in->b.module, in->path.frame->next->graph->name);
        v->is_queued = true;
        AF_PUSH(in->cx, in->queue, v);
    }
    AfNodes operands = {0};
    AF_PUSH(in->cx, operands, v->graph->self);
    for (uint32_t i = 0; i < v->pattern.type->nleaves; i++)
        if (!v->pattern.leaves[i])
            AF_PUSH(in->cx, operands, leaves[i]);
    af_commit(in);
    af_emit(&in->b, AF_JUMP, AF_VOID, operands.n, operands.at);
    in->path.frame = NULL;
}

AfValue af_parameters(AfInfer *in, AfValue pattern)
{
    uint32_t n = pattern.type->nleaves;
    AfType *types = AF_NEW(in->cx, AfType, n);
    AfValue v = {pattern.type, AF_NEW(in->cx, AfNode *, n)};
    af_leaf_types(v.type, types);
    for (uint32_t i = 0; i < n; i++) {
        AfNode *known = pattern.leaves ? pattern.leaves[i] : NULL;
        v.leaves[i] = known ? known : af_add_param(in->b.graph, types[i], in->b.loc);
    }
    return v;
}

void af_begin_version(AfInfer *in, AfVersion *version)
{
    const AfFrame *frame = version->frame;
    version->is_queued = false;
    in->running = version;
    in->b.graph = version->graph;
    in->b.loc = frame->next->loc;
    in->path = (AfPath){.frame = af_with_values(in, frame, af_parameters(in, version->pattern)),
                        .has_notes = frame->scope->overload && in->plan->has_notes};

    in->must_poll = frame->next == frame->next->graph->first &&
                    frame->scope->program->flow.of[frame->next->graph->id].is_cycle_end;
}
