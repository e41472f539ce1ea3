/* program.c - runs the stages of the front end, once for each code object. */
#include "front/attach.h"
#include "front/prologue.h"
#include "front/stages.h"
#include "ir/text.h"

/* A program, or in `cx` the reason why there is none. */
typedef struct {
    AfContext cx;
    AfProgram program;
    const AfSuspect *suspects;
} Outcome;

static void release_outcome(void *data)
{
    if (data)
        af_context_clear(&((Outcome *)data)->cx);
    PyMem_Free(data);
}

/* By consumer, and last for the code as a function. */
enum { AS_FUNCTION = AF_NCONSUMERS };
static AfAttachment outcomes[AS_FUNCTION + 1];

static void refuse_irreducible_flow(AfFront *f)
{
    const AfFlow *flow = &f->program->flow;
    AF_EACH (g, flow->order)
        AF_EACH (caller, flow->of[g->id].callers)
            if (flow->of[caller->id].rank >= flow->of[g->id].rank && !af_dominates(flow, g, caller))
                af_fail(f->cx, g->first->loc, "a loop with more than one way in");
}

static void run_stages(void *data)
{
    AfFront *f = data;
    AfModule *m = f->program->module;
    af_decode(f);
    if (f->stance)
        af_cut_loop(f);
    af_find_blocks(f);
    af_analyse_locals(f);
    af_translate(f);
    f->program->flow = af_analyse_flow(m->cx, m);
    refuse_irreducible_flow(f);
    af_find_lifetimes(f);
    af_refuse_frame_reads(f);
    af_stage_done(f->cx, m, "front");
}

typedef struct {
    Outcome *outcome;
    AfFront f;
} Build;

static void build_program(void *data)
{
    Build *b = data;
    AfFront *f = &b->f;
    AfModule *m = f->program->module = af_new_module(&b->outcome->cx);
    if (!af_try(f->cx, run_stages, f))
        af_fail(m->cx, f->cx->where, "%s", f->cx->why);
    b->outcome->suspects = f->suspects;
    f->program->is_provisional = f->suspects;
}

/* `f` has only its context and what is asked for. NULL if there is no memory. */
static Outcome *build(AfFront f)
{
    Outcome *outcome = PyMem_Calloc(1, sizeof *outcome);
    if (!outcome)
        return NULL;
    f.program = &outcome->program;
    f.program->code = f.code;
    if (!af_try(&outcome->cx, build_program, &(Build){outcome, f})) {
        Outcome refusal = {.cx.where = outcome->cx.where.code ? outcome->cx.where : af_start_of(f.code)};
        memcpy(refusal.cx.why, outcome->cx.why, sizeof refusal.cx.why);
        af_context_clear(&outcome->cx);
        *outcome = refusal;
    }
    return outcome;
}

static Outcome *attach(Outcome *outcome, PyCodeObject *code, int how)
{
    outcomes[how].release = release_outcome;
    return outcome ? af_attach(&outcomes[how], code, outcome) : NULL;
}

static const AfProgram *find_program(PyCodeObject *code, int how, AfLoc *where, const char **why)
{
    Outcome *outcome = af_attached(&outcomes[how], code);
    if (!outcome && af_original_code(code) != code)
        return find_program(af_original_code(code), how, where, why);
    if (!outcome) {
        AfContext scratch = {0};
        AfFront f = {.cx = &scratch, .code = code, .is_consumed = how != AS_FUNCTION, .consumer = how};
        outcome = attach(build(f), code, how);
        af_context_clear(&scratch);
    }
    if (!outcome || !outcome->program.module) {
        *where = outcome ? outcome->cx.where : af_start_of(code);
        *why = outcome ? outcome->cx.why : "the compiler ran out of memory";
        return NULL;
    }
    for (const AfSuspect *suspect = outcome->suspects; suspect; suspect = suspect->next) {
        if (PyDict_GetItem(PyImport_GetModuleDict(), suspect->module)) {
            *where = suspect->loc;
            *why = suspect->why;
            return NULL;
        }
    }
    return &outcome->program;
}

const AfProgram *af_program(PyCodeObject *code, AfLoc *where, const char **why)
{
    return find_program(code, AS_FUNCTION, where, why);
}

const AfProgram *af_consumer_program(PyCodeObject *genexpr, AfConsumer how)
{
    AfLoc where;
    const char *why;
    return find_program(genexpr, (int)how, &where, &why);
}

PyCodeObject *af_excerpt_loop(const AfStance *stance)
{
    AfContext scratch = {0};
    Outcome *outcome =
        build((AfFront){.cx = &scratch, .code = stance->code, .is_lenient = true, .stance = stance});
    /* A refusal needs a code object to live on, too. */
    py_auto code = outcome && outcome->program.module
                       ? Py_NewRef(outcome->program.code)
                       : PyObject_CallMethod((PyObject *)stance->code, "replace", NULL);
    af_context_clear(&scratch);
    if (!code)
        release_outcome(outcome);
    return code && attach(outcome, (PyCodeObject *)code, AS_FUNCTION) ? (PyCodeObject *)Py_NewRef(code)
                                                                      : NULL;
}
