/* specialise.c - the main loop of the abstract machine: passes, paths and tails.
 *
 * A path runs from the start of a typed graph until it meets others, forking at each switch that it cannot
 * decide. A rule that fails ends its own path with an exit, and the rest of the function stays native. */
#include "infer/heap/heap.h"

/* With no profile to tell them, the types of objects take more passes to find. */
enum { MOST_PASSES = 48, MOST_STANDALONE_PASSES = 400 };

void af_fork_path(AfInfer *in, AfNode *condition, AfFrame *then, AfFrame *otherwise)
{
    AfArm first = {af_nest(&in->b, "then"), in->path}, second = {af_nest(&in->b, "else"), in->path};
    af_emit(&in->b, AF_SWITCH, AF_VOID, AF_NODES(condition, first.b.graph->self, second.b.graph->self));
    first.path.frame = then;
    second.path.frame = otherwise;
    AF_PUSH(in->cx, in->arms, second);
    in->b = first.b;
    in->path = first.path;
}

/* The current frames, with one leaf in the place of another. NULL if they do not hold it. */
static AfFrame *substitute(AfInfer *in, const AfNode *old, AfNode *new)
{
    AfValue values = af_live_values(in, in->path.frame);
    bool found = false;
    for (uint32_t i = 0; i < values.type->nleaves; i++) {
        if (values.leaves[i] == old) {
            values.leaves[i] = new;
            found = true;
        }
    }
    return found ? af_with_values(in, in->path.frame, values) : NULL;
}

/* Forks once for each form of a scalar, so that the rule that needed to know it can run again. */
static bool split_path(AfInfer *in, AfValue scalar)
{
    AfNode *tag = scalar.leaves[scalar.type->nleaves - 1];
    AfFrame *undecided = in->path.frame =
        af_with_values(in, in->path.frame, af_live_values(in, in->path.frame));
    in->path.latest = NULL;
    uint32_t left = af_forms(scalar);
    AF_EACH_FORM(form, af_forms(scalar))
    {
        AfFrame *decided = substitute(in, tag, af_integer(in->b.module, AF_U8, form));
        if (!decided)
            return false;
        left &= left - 1;
        if (left)
            af_fork_path(in, af_op2k(&in->b, AF_NE, tag, form), undecided, decided);
        else
            in->path.frame = decided;
    }
    return true;
}

/* Forks once for each class that an object may have. With none, it leaves, for the profile to get one. */
static bool split_by_class(AfInfer *in, AfChoice choice)
{
    if (!choice.n)
        af_guard_operand(in, af_bool(&in->b, false), choice.handle);
    for (uint32_t i = 0; i < choice.n; i++) {
        AfChosen *chosen = AF_NEW(in->cx, AfChosen, 1);
        *chosen = (AfChosen){in->path.chosen, choice.handle, .class = choice.classes[i]};
        if (i + 1 < choice.n) {
            AfNode *is_another = af_op1(&in->b, AF_NOT, af_has_class(in, choice.handle, chosen->class));
            af_fork_path(in, is_another, in->path.frame, af_copy_frame(in, in->path.frame));
        }
        (i + 1 < choice.n ? &in->arms.at[in->arms.n - 1].path : &in->path)->chosen = chosen;
    }
    return choice.n;
}

static AfFrame *frame_for_arm(AfInfer *in, const AfNode *tail, uint32_t arm)
{
    const AfFrame *frame = in->path.frame;
    uint32_t first = af_first_argument(tail);
    AfValue *args = AF_NEW(in->cx, AfValue, tail->nin);
    for (uint32_t i = first; i < tail->nin; i++)
        args[i - first] = af_operand(in, tail, i);
    return af_enter(in, frame, tail->in[arm]->callee, args);
}

/* What has state must be one object before paths part or meet. */
static void settle_frame(AfInfer *in, AfFrame *frame)
{
    for (uint32_t i = 0; i < frame->live.n; i++)
        frame->live.at[i].value = af_settle_state(in, frame->live.at[i].value);
}

/* The graph that an arm comes to at once, if that ends in a raise. */
static const AfGraph *raiser_behind(const AfGraph *g)
{
    for (int patience = 4; patience && g->first->prim == AF_JUMP; patience--)
        g = g->first->in[0]->callee;
    return g->last->prim == AF_PY_RAISE || g->last->prim == AF_PY_RERAISE ? g : NULL;
}

/* That is how an overload says that the original has to do the work. */
static bool is_not_implemented(const AfInfer *in, const AfGraph *raiser)
{
    AF_EACH_NODE (n, raiser)
        if (n->prim == AF_PY_GLOBAL &&
            !PyUnicode_CompareWithASCIIString(n->in[0]->object, "NotImplementedError"))
            return in->path.frame->scope->overload;
    return false;
}

/* An `if` that only raises is a check, and so splits no graph. */
static bool check_instead(AfInfer *in, const AfNode *n, AfNode *condition)
{
    const AfGraph *then = raiser_behind(n->in[1]->callee), *otherwise = raiser_behind(n->in[2]->callee);
    if (!then == !otherwise || af_is(n->in[0], AF_PY_MORE))
        return false;
    const AfGraph *raiser = then ? then : otherwise;
    if (in->request->standalone &&
        (af_start_of_raise(raiser) != raiser->first || !af_is_plain_raise(in, raiser)))
        return false;
    bool declines = is_not_implemented(in, raiser);
    if (in->request->standalone && !declines) {
        /* An overload's checks, like a rule's, must not keep a gather from fusing. */
        if (!in->path.frame->scope->overload)
            af_stop_at_faults(in);
        af_describe_raise(in, raiser);
    }
    (then ? af_check_not : af_check)(in, condition, declines ? AF_EXIT_PYTHON : AF_EXIT_RAISES,
                                     declines ? "a call with these values" : "a raise");
    in->path.frame = frame_for_arm(in, n, then ? 2 : 1);
    return true;
}

static void run_switch(AfInfer *in, const AfNode *n)
{
    AfNode *condition = af_truth(in, af_operand(in, n, 0));
    if (condition->kind == AF_CONST) {
        in->path.frame = frame_for_arm(in, n, condition->integer ? 1 : 2);
        return;
    }
    if (check_instead(in, n, condition))
        return;
    in->path.branches +=
        !af_is(n->in[0], AF_PY_MORE) && !in->path.frame->scope->program->flow.of[n->graph->id].is_cycle_end;
    AfFrame *then = frame_for_arm(in, n, 1);
    af_fork_path(in, condition, then, frame_for_arm(in, n, 2));
}

/* How often a step is guessed to run, beside the first. */
static int64_t weight(const AfInfer *in)
{
    int shift = 4 + 4 * (in->path.frame->scope->routine != in->routines.at[0]) -
                2 * (int)Py_MIN(in->path.branches, 2);
    for (const AfFrame *f = in->path.frame; f; f = f->caller) {
        const AfFlow *flow = &f->scope->program->flow;
        for (const AfGraph *loop = flow->of[f->next->graph->id].loop; loop; loop = flow->of[loop->id].outer)
            shift += 5;
    }
    return (int64_t)1 << Py_MIN(shift, 32);
}

/* An object that was read is guarded with its operation, but after it if that must not be repeated. */
static void finish_application(AfInfer *in, AfFrame *frame, AfValue result)
{
    const AfNode *n = frame->next;
    bool wrote = in->wrote, matters = af_matters(in);
    if (!matters && af_is_sort(result, AF_SORT_PENDING))
        result = af_object_value(in, af_object_type(in, NULL, NULL), result.leaves[0]);
    if (!wrote)
        result = af_narrow(in, n, result, true);
    af_stop_at_notes(in);
    if (in->request->standalone && !frame->scope->overload && af_catching_frame(frame))
        af_stop_at_faults(in);
    af_advance(in, frame, result);
    if (!wrote)
        return;
    in->wrote = false;
    if (frame->scope->overload) {
        in->path.has_written = true;
        return;
    }
    af_commit(in);
    af_check_unchanged(in, in->noise);
    if (result.type->is_pending)
        frame->live.at[frame->live.n - 1].value = af_narrow(in, n, result, false);
}

static void note_line(AfPlan *plan, AfLoc loc)
{
    AfLoc last = plan->reached.n ? plan->reached.at[plan->reached.n - 1] : AF_NOWHERE;
    if (loc.code != last.code || loc.line != last.line)
        AF_PUSH(&plan->cx, plan->reached, loc);
}

/* The interpreter runs the whole graph. Without one, the statements before the raise have to run here. */
static void approach_raise(AfInfer *in, const AfNode *n)
{
    if (in->request->standalone) {
        if (n != af_start_of_raise(n->graph) || !af_is_plain_raise(in, n->graph))
            return;
        af_stop_at_faults(in);
        af_describe_raise(in, n->graph);
    }
    af_raises(in, AF_EXIT_RAISES, "a raise");
}

static void step(AfInfer *in)
{
    AfFrame *frame = in->path.frame;
    const AfNode *n = frame->next;
    int64_t times = weight(in);
    in->b.loc = af_user_frame(in)->next->loc;
    note_line(in->plan, in->b.loc);
    in->steps++;
    in->noise = AF_INERT;
    in->gain = 1;
    in->replaced.n = 0;
    in->raise = NULL;
    if (in->must_poll && n->prim != AF_PY_TRY) {
        in->must_poll = false;
        in->plan->has_work = true;
        AfNode *site = af_site(in, AF_EXIT_POLL, "a global or a cell changed"), *held = af_pack_held(in);
        AfNode *operands[] = {af_i64(&in->b, 1), af_checkpoint(in), site, held};
        af_emit(&in->b, AF_POLL, AF_VOID, held ? 4 : 3, operands);
    }
    if (n->graph->last->prim == AF_PY_RAISE && is_not_implemented(in, n->graph))
        af_decline(in, "a call with these arguments");
    if (n->graph->last->prim == AF_PY_RAISE || n->graph->last->prim == AF_PY_RERAISE)
        approach_raise(in, n);
    if (n->prim == AF_JUMP) {
        settle_frame(in, frame);
        in->path.frame = frame_for_arm(in, n, 0);
        if (frame->scope->program->flow.of[n->in[0]->callee->id].callers.n > 1)
            af_arrive(in);
    } else if (n->prim == AF_SWITCH) {
        run_switch(in, n);
    } else if (n->prim == AF_RETURN) {
        af_return(in, af_operand(in, n, 0));
    } else if (n->prim == AF_PY_RAISE || n->prim == AF_PY_RERAISE) {
        af_run_raise(in, n);
    } else {
        AfValue result = in->declined ? af_fall_back(in) : af_apply(in, n);
        in->declined = NULL;
        in->plan->gain += times * in->gain;
        if (result.type)
            finish_application(in, frame, result);
    }
}

typedef struct {
    AfInfer *in;
    AfArm before; /* the step that is being taken */
    AfNode *last;
    bool may_catch; /* a handler of standalone code is in force */
} Run;

static void begin_step(Run *run)
{
    AfInfer *in = run->in;
    run->may_catch = in->request->standalone && af_catching_frame(in->path.frame);
    run->before = (AfArm){in->b, in->path};
    run->last = in->b.graph->last;
    if (run->may_catch)
        run->before.path.frame = af_copy_frame(in, in->path.frame);
}

static void end_step(Run *run)
{
    if (run->may_catch)
        af_divert_failures(run->in, run->before, run->last);
}

static void run_steps(void *data)
{
    Run *run = data;
    for (AfInfer *in = run->in; in->path.frame && in->b.module->nnodes < in->request->profile->most_nodes;
         end_step(run)) {
        begin_step(run);
        step(in);
    }
}

/* Python will run all of a step that failed, so its effects go. What has a value may be shared, and stays.
 * If that runs even when it is unused, it needs the checks before it. */
static void undo_step(AfInfer *in, const Run *run)
{
    in->b = run->before.b;
    in->b.loc = af_user_frame(in)->next->loc;
    in->path.has_notes = run->before.path.has_notes;
    in->path.has_faults = run->before.path.has_faults;
    in->deferred = NULL;
    in->wrote = false;
    bool needs_checks = false;
    AF_EACH_NODE_REVERSE (n, in->b.graph) {
        if (n == run->last)
            break;
        AfEffect effect = af_prims[n->prim].effect;
        if (n->prim == AF_CHECK ? !needs_checks
                                : effect == AF_WRITES && n->type == AF_VOID && n->prim != AF_POLL)
            af_unlink(n);
        else
            needs_checks |= effect >= AF_CHECKS && n->prim != AF_POLL;
    }
}

static void run_path(AfInfer *in)
{
    Run run = {.in = in};
    for (;;) {
        in->failure = AF_EXIT_DECLINED;
        in->split = (AfValue){0};
        in->choice = (AfChoice){0};
        if (af_try(in->cx, run_steps, &run))
            break;
        undo_step(in, &run);
        const char *tried = in->declined;
        in->declined = NULL;
        bool has_split =
            in->split.type ? split_path(in, in->split) : in->choice.handle && split_by_class(in, in->choice);
        bool tries_again = !has_split && in->failure == AF_EXIT_DECLINED && !tried &&
                           af_prims[in->path.frame->next->prim].effect != AF_TAIL;
        const char *why = af_format(in->cx, "%s", in->cx->why);
        if (!has_split && !tries_again)
            af_leave(in, in->failure, why);
        end_step(&run);
        in->declined = tries_again ? why : NULL;
    }
    if (in->path.frame)
        af_fail(in->cx, in->b.loc, "%s", AF_TOO_LARGE);
}

static void run_paths(AfInfer *in)
{
    in->run++;
    run_path(in);
    while (in->arms.n) {
        AfArm arm = in->arms.at[--in->arms.n];
        in->b = arm.b;
        in->path = arm.path;
        run_path(in);
    }
}

static void begin_main(AfInfer *in, AfRoutine *main, const uint32_t *words)
{
    const AfGraph *start = in->request->start;
    AfValue *args = AF_NEW(in->cx, AfValue, start->params.n);
    in->b.graph = main->entry;
    in->b.loc = start->first->loc;
    for (uint32_t i = 0; i < start->params.n; i++) {
        args[i] = af_input(in, in->plan->arguments.at[i], words[i]);
        if (i < 64 && in->request->iterators >> i & 1)
            args[i] = af_compound(in, AF_SORT_ITERATOR, 3, af_items(in, args[i]));
    }
    AfFrame call = {
        .scope = main->scope, .function = af_constant(in, in->request->function), .instead = af_none(in)};
    af_hold_variables(in, &call);
    in->path = (AfPath){.frame = af_enter(in, &call, start, args), .is_start = true};
}

static void run_pass(AfInfer *in, const uint32_t *words)
{
    static const AfSite fixed[AF_FIXED_SITES] = {
        [AF_SITE_NONE] = {.kind = AF_EXIT_ERROR, .why = "nothing"},
        [AF_SITE_NO_MEMORY] = {.kind = AF_EXIT_ERROR, .why = "no memory"},
        [AF_SITE_HOST_ERROR] = {.kind = AF_EXIT_ERROR, .why = "an exception"},
        [AF_SITE_STRESS] = {.kind = AF_EXIT_RAISES, .why = "ANFORA_STRESS"},
        [AF_SITE_FAULT] = {.kind = AF_NOTES, .why = "an index out of range"},
    };
    AfPlan *plan = in->plan;
    AfModule *m = in->b.module;
    plan->sites.n = plan->recipes.n = plan->reached.n = m->graphs.n = in->diversions.n = 0;
    for (size_t i = 0; i < AF_COUNT(fixed); i++)
        AF_PUSH(&plan->cx, plan->sites, fixed[i]);
    plan->has_notes = plan->has_work = false;
    plan->gain = 0;
    in->b = af_builder(m);
    in->sites = (AfMap){0};
    if (in->starts_afresh)
        in->versions = (AfMap){0};
    in->unsettled = in->unrolls = in->starts_afresh = false;
    in->pass++;
    AF_EACH (routine, in->routines) {
        routine->entry = af_new_graph(m, "function");
        routine->entry->is_entry = true;
    }

    AF_EACH (routine, in->routines) {
        in->running = NULL;
        if (routine_index == 0)
            begin_main(in, routine, words);
        else
            af_begin_routine(in, routine);
        run_paths(in);
        AF_EACH (version, in->queue) {
            af_begin_version(in, version);
            run_paths(in);
        }
        in->queue.n = 0;
    }
}

AfModule *af_specialise(AfContext *cx, const AfRequest *request, AfPlan *plan)
{
    AfInfer infer = {.cx = cx, .request = request, .plan = plan, .b = af_builder(af_new_module(cx))};
    AfInfer *in = &infer;
    af_hold(&plan->types, (PyObject *)request->program->code);

    uint32_t nargs = request->start->params.n, *words = AF_NEW(cx, uint32_t, nargs);
    AF_PUSH(cx, in->words, 0);
    plan->input_words = AF_WORD_ARGUMENTS;
    for (uint32_t i = 0; i < nargs; i++) {
        const AfPyType *type = af_type_of(&plan->types, request->args[i]);
        words[i] = af_add_input(in, request->args[i], type);
        bool is_loose = request->standalone && request->standalone->is_loose;
        AF_PUSH(&plan->cx, plan->arguments, is_loose ? af_loosen(in, type) : type);
    }
    AfRoutine main = {0};
    AfScope scope = {.function = request->function,
                     .program = request->program,
                     .routine = &main,
                     .is_quiet = request->standalone};
    main.scope = &scope;
    AF_PUSH(cx, in->routines, &main);

    do {
        if (in->pass == (request->standalone ? MOST_STANDALONE_PASSES : MOST_PASSES))
            af_fail(cx, in->b.loc, "types that keep changing");
        run_pass(in, words);
    } while (in->unsettled);
    plan->is_specialised |= in->unrolls;
    af_connect_handlers(in);

    AF_EACH (routine, in->routines)
        while (routine->inputs.n)
            af_insert(routine->entry, routine->entry->first, routine->inputs.at[--routine->inputs.n]);
    return in->b.module;
}
