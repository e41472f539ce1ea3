/* native.c - one run of native code: its guards, and its end.
 * A version keeps the state of a run that has simply returned, so that the next has little to set up. */
#include "exec/journal.h"
#include "exec/run.h"
#include "opt/opt.h"

enum { WORTH_ENTERING = 100 }; /* iterations */

/* --- The end of a run --- */

static AfActivation *push_activation(AfStack *stack, PyObject *function, const AfProgram *program)
{
    /* The room doubles whenever the depth is a power of two. */
    size_t n = stack->depth;
    AfActivation *at = n & (n - 1) ? stack->at : PyMem_Realloc(stack->at, (2 * n + 1) * sizeof *at);
    if (!at)
        return (AfActivation *)PyErr_NoMemory();
    stack->at = at;
    return af_activate(&at[n], function, program) ? &at[stack->depth++] : NULL;
}

static bool add_activations(AfRun *run, const AfFrameRecipe *frame, PyObject *values, AfStack *stack)
{
    for (PyObject **value = PySequence_Fast_ITEMS(values); frame; frame = frame->caller) {
        AfActivation *a = push_activation(stack, *value++, frame->program);
        if (!a)
            return false;
        a->next = frame->next;
        a->instead = *value == Py_None ? NULL : Py_NewRef(*value);
        value++;
        for (uint32_t i = 0; i < frame->nlive; i++)
            a->values[frame->live[i]->id] = Py_NewRef(*value++);
        for (int local = 0; frame->keeps && local < frame->program->code->co_nlocalsplus; local++) {
            af_kept(a)[local] = run->kept[frame->first_slot + local];
            run->kept[frame->first_slot + local] = NULL;
        }
    }
    return true;
}

static bool read_record(AfRun *run, AfBoxer *boxer, AfOutcome *outcome)
{
    const AfRecipe *recipe = &run->plan->recipes.at[*boxer->word++];
    py_auto value = af_box(boxer, recipe->type);
    Py_CLEAR(boxer->instances);
    if (!value || recipe->frame)
        return value && add_activations(run, recipe->frame, value, &outcome->stack);
    return (outcome->result = Py_NewRef(value));
}

static void read_records(AfRun *run, AfOutcome *outcome)
{
    AfBoxer boxer = {.word = run->records.at};
    bool ok = true;
    while (ok && run->records.n && boxer.word != run->records.at + run->records.n)
        ok = read_record(run, &boxer, outcome);
    boxer.word = run->call.outputs;
    ok = ok && read_record(run, &boxer, outcome);
    if (af_finish_boxing(&boxer) && ok) {
        const AfFrameRecipe *frame = run->plan->recipes.at[run->call.outputs[0]].frame;
        while (frame && frame->caller)
            frame = frame->caller;
        if (frame && run->plan->held.n)
            af_write_back_activation(run, frame, &outcome->stack.at[outcome->stack.depth - 1]);
        return;
    }
    Py_CLEAR(outcome->result);
    while (outcome->stack.depth)
        af_deactivate(&outcome->stack.at[--outcome->stack.depth]);
}

bool af_learn_from_exit(AfProfile *profile, const AfSite *site, PyObject *culprit)
{
    if (site->kind == AF_EXIT_GUESS)
        af_note_wrong_guess(profile, site->node);
    else if (site->kind == AF_EXIT_LEARN)
        af_observe(profile, site->node, site->part, culprit, true);
    return site->kind == AF_EXIT_GUESS || site->kind == AF_EXIT_LEARN;
}

static void learn(AfRun *run, const AfSite *site, AfProfile *profile, AfOutcome *outcome)
{
    run->plan->journal->exits[site - run->plan->sites.at]++;
    if (!af_learn_from_exit(profile, site, run->culprit)) {
        if (!run->changed || !run->changed->is_variable)
            return;
        af_note_change(profile, af_binding_key(run->changed));
    }
    run->plan->journal->lesson = site;
    outcome->has_learnt = true;
    outcome->can_restart =
        (site->kind == AF_EXIT_GUESS || run->culprit) && run->plan->recipes.at[run->call.outputs[0]].is_start;
}

static void take_result(AfRun *run, AfOutcome *outcome)
{
    if (run->call.notes[0] && !af_give_warnings(run->plan, run->call.notes, false))
        return;
    const AfPyType *type = run->plan->recipes.at[run->call.outputs[0]].type;
    if (type->sort == AF_SORT_SCALAR)
        outcome->result = af_box_scalar(run->call.outputs + 1, type);
    else
        read_records(run, outcome);
}

/* An exception belongs to the interpreter, which knows of handlers, if there is a checkpoint to raise it at.
 */
static Py_NO_INLINE void take_exit(AfRun *run, AfProfile *profile, AfOutcome *outcome)
{
    const AfSite *site = outcome->site;
    if (site->kind == AF_EXIT_DEPTH)
        PyErr_SetString(PyExc_RecursionError, "maximum recursion depth exceeded");
    if (site->kind == AF_EXIT_ERROR || run->is_short_of_memory) {
        if (!PyErr_Occurred())
            PyErr_NoMemory();
        return;
    }
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    learn(run, site, profile, outcome);
    if (!outcome->can_restart && af_give_warnings(run->plan, run->call.notes, true))
        read_records(run, outcome);
    if (type && outcome->stack.depth && site->kind >= AF_EXIT_THROWN) {
        outcome->stack.at[0].raising = true;
        PyErr_Restore(type, error, traceback);
    } else {
        Py_XDECREF(type);
        Py_XDECREF(error);
        Py_XDECREF(traceback);
    }
}

/* --- Guards --- */

bool af_unbox_inputs(const AfPlan *plan, PyObject *const *args, AfUnboxer out, PyObject **bound)
{
    uint64_t *words = out.word;
    out.word += AF_WORD_ARGUMENTS;
    for (uint32_t i = 0; i < plan->arguments.n; i++)
        if (!af_unbox(plan->arguments.at[i], args[i], &out))
            return false;
    for (uint32_t i = 0; i < plan->bindings.n; i++) {
        const AfBinding *binding = &plan->bindings.at[i];
        bound[i] = binding->is_changing ? NULL : af_read_binding(binding);
        out.word = words + binding->word;
        if (!binding->is_changing && (binding->type->object ? bound[i] != binding->type->object
                                                            : !af_unbox(binding->type, bound[i], &out)))
            return false;
    }
    for (uint32_t i = 0; i < plan->pins.n; i++)
        if (words[plan->pins.at[i].word] != plan->pins.at[i].value)
            return false;
    return true;
}

/* --- Running --- */

static Py_NO_INLINE AfRun *new_run(const AfVersion *version)
{
    const AfPlan *plan = &version->plan;
    size_t words = plan->input_words + plan->output_words + plan->bindings.n + plan->nslots;
    AfRun *run =
        PyMem_Calloc(1, sizeof *run + 8 * words + plan->input_arrays * sizeof(AfBuffer) + plan->sites.n);
    if (!run)
        return (AfRun *)PyErr_NoMemory();
    run->version = version;
    run->plan = plan;
    run->call.inputs = run->inputs;
    run->call.outputs = run->inputs + plan->input_words;
    run->bound = (PyObject **)(run->call.outputs + plan->output_words);
    run->kept = run->bound + plan->bindings.n;
    run->owners = (AfBuffer *)(run->kept + plan->nslots);
    run->call.notes = (uint8_t *)(run->owners + plan->input_arrays);
    run->call.nsites = plan->has_notes ? plan->sites.n : AF_FIXED_SITES;
    af_offer_services(run);
    return run;
}

/* Returns whether the run is as good as new afterwards. */
static bool run_code(AfRun *run, AfVersion *version, const AfCaller *caller, AfProfile *profile,
                     AfOutcome *outcome)
{
    AfCall *call = &run->call;
    const AfPlan *plan = run->plan;
    run->inputs[AF_WORD_DEPTH] = (uint64_t)*af_frames_left(caller->thread);
    run->last_look = run->work = call->in_a_hurry = 0;
    call->outputs[0] = 0;
    call->budget = AF_POLL_BUDGET;
    call->stack_limit = caller->stack_limit;
    if (version->stress)
        af_leave_at_check(version->stress + version->runs);
    for (uint32_t i = 0; i < plan->bindings.n; i++)
        Py_XINCREF(run->bound[i]);
    outcome->site =
        &plan->sites.at[version->uses_gpu ? af_run_with_gpu(run, &version->kernels) : version->code(call)];
    if (call->queue)
        af_end_queue(call);
    if (run->unlocked)
        af_end_services(run);
    if (run->late_error[0]) {
        PyErr_Restore(run->late_error[0], run->late_error[1], run->late_error[2]);
        outcome->site = &plan->sites.at[AF_SITE_HOST_ERROR];
    }
    outcome->work = run->work + AF_POLL_BUDGET - Py_MAX(call->budget, -INT32_MAX);
    outcome->did_work = outcome->work > WORTH_ENTERING;
    bool returns = outcome->site->kind == AF_EXIT_RETURN;
    if (returns)
        take_result(run, outcome);
    else
        take_exit(run, profile, outcome);
    af_free_leftovers(call);
    if (run->stubs || run->records.at || run->orphans.at)
        af_release_leftovers(run);
    for (uint32_t i = 0; i < plan->nslots; i++)
        Py_CLEAR(run->kept[i]);
    for (uint32_t i = 0; i < plan->bindings.n; i++)
        Py_XDECREF(run->bound[i]);
    return returns && outcome->result && !run->culprit && !run->changed;
}

bool af_try_version(AfVersion *version, const AfCaller *caller, PyObject *const *args, AfProfile *profile,
                    AfOutcome *outcome)
{
    const AfPlan *plan = &version->plan;
    AfErrorState errors = {0};
    *outcome = (AfOutcome){0};
    /* This may run Python code, so it comes before anything is read. */
    if (plan->has_notes && version->code && !af_read_error_state(&errors))
        return true;
    if (plan->has_notes && version->code && errors.exact != version->exact)
        return false;

    AfRun *run = version->idle ? version->idle : new_run(version);
    if (!run)
        return true;
    version->idle = NULL;
    bool holds = af_unbox_inputs(plan, args, (AfUnboxer){run->inputs, run->owners}, run->bound);
    run->call.ignored = errors.ignored;
    if ((holds && version->code && !errors.underflow && !run_code(run, version, caller, profile, outcome)) ||
        version->idle)
        PyMem_Free(run);
    else
        version->idle = run;
    return holds;
}
