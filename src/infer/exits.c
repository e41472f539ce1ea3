/* exits.c - sites, checkpoints, and when floating-point errors become warnings.
 *
 * A checkpoint is taken when a check first needs one, and serves until something happens that must not happen
 * twice: a write that Python could see, or a warning. So an exit in the middle of `a * b + c` runs all of
 * that expression again, and its temporaries need never exist. */
#include "infer/heap/heap.h"

#include <stdarg.h>

void af_decline(AfInfer *in, const char *format, ...)
{
    char why[sizeof in->cx->why];
    va_list args;
    va_start(args, format);
    PyOS_vsnprintf(why, sizeof why, format, args);
    va_end(args);
    af_fail(in->cx, in->b.loc, "%s", why);
}

void af_raises(AfInfer *in, AfSiteKind error, const char *why)
{
    in->failure = error;
    af_decline(in, "%s", why);
}

static const AfFlowInfo *flow_at(const AfFrame *frame)
{
    return &frame->scope->program->flow.of[frame->next->graph->id];
}

bool af_is_repeated(const AfInfer *in)
{
    for (const AfFrame *f = af_user_frame(in); f; f = f->caller)
        if (flow_at(f)->loop)
            return true;
    return in->path.frame->scope->routine != in->routines.at[0];
}

static bool has_loop_ahead(const AfInfer *in)
{
    for (const AfFrame *f = af_user_frame(in); f; f = f->caller)
        if (flow_at(f)->rank < f->scope->program->flow.past_loops)
            return true;
    return af_is_repeated(in);
}

static const AfFrameRecipe *describe_frame(AfContext *cx, const AfFrame *frame, bool has_values)
{
    if (!frame)
        return NULL;
    const AfScope *scope = frame->scope;
    uint32_t nlive = has_values ? frame->live.n : 0;
    const AfNode **live = AF_NEW(cx, const AfNode *, nlive);
    for (uint32_t i = 0; i < nlive; i++)
        live[i] = frame->live.at[i].node;
    AfFrameRecipe *recipe = AF_NEW(cx, AfFrameRecipe, 1);
    *recipe = (AfFrameRecipe){describe_frame(cx, frame->caller, has_values),
                              scope->function,
                              scope->program,
                              frame->next,
                              scope->keeps,
                              scope->first_slot,
                              nlive,
                              live};
    return recipe;
}

/* NULL for a kind that is no row of errors.def. */
static const AfError *error_of(AfSiteKind kind)
{
    static const AfError errors[] = {
#define ERROR(name, ...) [name] = {__VA_ARGS__},
#include "infer/errors.def"
#undef ERROR
    };
    return errors[kind].class ? &errors[kind] : NULL;
}

AfNode *af_new_site(AfInfer *in, AfSite site)
{
    AfPlan *plan = in->plan;
    site.error = error_of(site.kind);
    site.kind = site.error ? site.error->exit : site.kind;
    site.node = site.node && !in->path.frame->scope->overload ? site.node : af_user_frame(in)->next;
    site.frame = describe_frame(&plan->cx, af_user_frame(in), false);
    site.why = af_format(&plan->cx, "%s", site.why);
    site.has_loop_ahead = has_loop_ahead(in);
    site.raise = in->raise;
    AF_PUSH(&plan->cx, plan->sites, site);
    return af_i64(&in->b, plan->sites.n - 1);
}

AfNode *af_site(AfInfer *in, AfSiteKind kind, const char *why)
{
    const AfFrame *frame = in->path.frame;
    /* Each round of an unrolled loop gives warnings of its own. */
    uint64_t place =
        (frame->scope->overload || in->unrolls) && kind == AF_NOTES ? in->steps : (uintptr_t)frame->next;
    uint64_t key = af_hash(af_hash((uintptr_t)frame->scope, place), kind);
    for (AfEntry *e = af_map_find(&in->sites, key); e; e = e->older) {
        const AfSite *site = &in->plan->sites.at[((AfNode *)e->value)->integer];
        bool is_alike = site->error ? site->error == error_of(kind) : site->kind == kind;
        if (is_alike && !strcmp(site->why, why) && !in->raise)
            return e->value;
    }
    AfNode *number = af_new_site(in, (AfSite){kind, .why = why, .part = AF_SEEN_RESULT});
    af_map_add(in->cx, &in->sites, key, number);
    return number;
}

static AfNode *record(AfInfer *in, AfValue v, const AfFrame *frame)
{
    AfPlan *plan = in->plan;
    uint32_t nin = 1 + v.type->nleaves, words = 1;
    AfNode **operands = AF_NEW(in->cx, AfNode *, nin);
    operands[0] = af_i64(&in->b, plan->recipes.n);
    for (uint32_t i = 1; i < nin; i++) {
        operands[i] = v.leaves[i - 1];
        words += af_words(operands[i]->type);
    }
    plan->output_words = Py_MAX(plan->output_words, words);
    AF_PUSH(&plan->cx, plan->recipes,
            (AfRecipe){v.type, describe_frame(&plan->cx, frame, true), in->path.is_start});
    return af_emit(&in->b, AF_CHECKPOINT, AF_BUNDLE, nin, operands);
}

AfNode *af_checkpoint(AfInfer *in)
{
    const AfFrame *frame = af_user_frame(in);
    if (in->path.has_written)
        af_decline(in, "an overload that goes on after it has written to an argument");
    if (!in->path.checkpoint)
        in->path.checkpoint =
            record(in, in->request->standalone ? af_none(in) : af_live_values(in, frame), frame);
    return in->path.checkpoint;
}

void af_check(AfInfer *in, AfNode *condition, AfSiteKind kind, const char *why)
{
    if (af_equals(condition, true))
        return;
    AfNode *checkpoint = af_checkpoint(in);
    af_guard(in, AF_CHECK, AF_NODES(condition, checkpoint, af_site(in, kind, why)));
}

AfNode *af_blame(AfInfer *in, AfNode *culprit)
{
    return af_emit(&in->b, AF_HOLDING, AF_BUNDLE, AF_NODES(af_checkpoint(in), culprit));
}

void af_check_object(AfInfer *in, AfNode *condition, AfNode *culprit, const AfNode *node, int part)
{
    if (af_is_certain(&in->b, condition))
        return;
    AfNode *site =
        af_new_site(in, (AfSite){AF_EXIT_LEARN, node, .why = "an object of another type", .part = part});
    af_guard(in, AF_CHECK, AF_NODES(condition, af_blame(in, culprit), site));
}

void af_check_not(AfInfer *in, AfNode *condition, AfSiteKind kind, const char *why)
{
    af_check(in, af_op1(&in->b, AF_NOT, condition), kind, why);
}

void af_tell_apart(AfInfer *in, AfNode *fails, AfSiteKind error, const char *why)
{
    if (in->request->standalone)
        af_check_not(in, fails, error, why);
}

static void end_path(AfInfer *in, AfNode *checkpoint, AfSiteKind kind, const char *why)
{
    af_emit(&in->b, AF_LEAVE, AF_VOID, AF_NODES(checkpoint, af_site(in, kind, why)));
    in->path.frame = NULL;
}

void af_leave(AfInfer *in, AfSiteKind kind, const char *why)
{
    if (in->path.frame->scope->overload) {
        if (kind == AF_EXIT_DECLINED || kind == AF_EXIT_LEARN || in->path.has_written)
            af_refuse_overload(in, why);
        in->path.has_written = false;
    } else if (in->path.frame->next->prim != AF_PY_ITEM || !in->path.checkpoint) {
        /* This exit is certain, so keep what has been computed, unless a loop is in the middle of a step. */
        af_commit(in);
    }
    end_path(in, af_checkpoint(in), kind, why);
}

void af_leave_with(AfInfer *in, AfValue result)
{
    af_stop_at_faults(in);
    if (in->request->standalone)
        result = af_export_result(in, result);
    end_path(in, record(in, af_snapshot(in, result), NULL), AF_EXIT_RETURN, "return");
}

bool af_may_guess(const AfInfer *in)
{
    return (!in->request->standalone || in->request->standalone->may_guess) &&
           !af_map_get(&in->request->profile->wrong, (uintptr_t)af_user_frame(in)->next);
}

AfNode *af_notes_site(AfInfer *in, const char *name, bool is_scalar)
{
    if (in->path.frame->scope->is_quiet)
        return af_i64(&in->b, AF_SITE_NONE);
    bool merged = is_scalar && !in->request->exact && af_is_repeated(in) && !in->path.frame->scope->overload;
    in->plan->has_notes = true;
    in->path.has_notes |= !merged;
    /* An exit may drop the notes, so it has to go back to before their operation. */
    af_checkpoint(in);
    return af_site(in, merged ? AF_MERGED_NOTES : AF_NOTES, name);
}

static AfNode *noted_at(AfInfer *in, int site)
{
    return af_emit(&in->b, AF_NOTED, AF_BOOL, AF_NODES(af_i64(&in->b, site)));
}

void af_note_fault(AfInfer *in, AfNode *when)
{
    AfBuilder *b = &in->b;
    if (in->request->standalone)
        in->fault = af_new_raise(in, PyExc_IndexError, "an index out of range", af_user_frame(in)->next);
    in->path.has_faults |=
        af_emit(b, AF_NOTE, AF_VOID, AF_NODES(when, af_i64(b, AF_SITE_FAULT), af_i64(b, AF_NOTE_FAULT))) !=
        NULL;
}

void af_stop_at_faults(AfInfer *in)
{
    if (in->path.has_faults) {
        in->raise = in->fault;
        af_check_not(in, noted_at(in, AF_SITE_FAULT), AF_INDEX_ERROR, "an index out of range");
        in->raise = NULL;
    }
    in->path.has_faults = false;
}

void af_stop_at_notes(AfInfer *in)
{
    if (!in->request->exact || !in->path.has_notes)
        return;
    af_check_not(in, noted_at(in, AF_SITE_NONE), AF_EXIT_RAISES, "a floating-point error");
    in->path.has_notes = false;
}

bool af_is_unseen(const AfInfer *in, const AfNode *owner)
{
    return af_is(owner, AF_ALLOCATE) && owner->in[2] == in->path.checkpoint;
}

void af_will_write(AfInfer *in, const AfNode *owner)
{
    af_stop_at_notes(in);
    if (af_is_unseen(in, owner))
        return;
    af_stop_at_faults(in);
    in->wrote = true;
}

/* Inside an overload, warnings wait, as it may yet be given up for the original. */
void af_commit(AfInfer *in)
{
    af_roll_up(in);
    af_stop_at_faults(in);
    if (in->path.frame->scope->overload) {
        in->path.checkpoint = NULL;
        return;
    }
    if (in->path.has_notes && !in->request->exact)
        af_emit(&in->b, AF_WARN, AF_VOID, AF_NODES(af_i64(&in->b, 0)));
    in->path = (AfPath){.frame = in->path.frame,
                        .chosen = in->path.chosen,
                        .latest = in->path.latest,
                        .branches = in->path.branches};
}
