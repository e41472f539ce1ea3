/* variants.c - compiles an export, as a few variants that are tried in turn.
 *
 * @jit compiles for the layouts that it sees, guesses, and compiles again if it was wrong. Here that has to
 * be done ahead: one variant is the code that @jit would make for dense arrays, and another takes all the
 * calls that the first turns down. */
#include "aot/aot.h"
#include "ir/text.h"
#include "loop/loop.h"
#include "opt/opt.h"

enum { MOST_ROUNDS = 128, MOST_VARIANTS = 4, MOST_NODES = 20 << 20 };

static void release_plan(void *plan)
{
    Py_XDECREF(((AfPlan *)plan)->types.held);
    af_context_clear(&((AfPlan *)plan)->cx);
}

static void release_profile(void *profile)
{
    af_clear_profile(profile);
}

static void infer(void *data)
{
    AfDraft *d = data;
    AfContext *cx = d->product->cx;
    AfModule *m = af_specialise(cx, &d->request, d->plan);
    af_stage_done(cx, m, "infer");
    af_simplify(m);
    af_dce(m);
    d->flow = af_analyse_flow(cx, m);
    d->module = m;
}

static void try_to_infer(void *data)
{
    AfDraft *d = data;
    AfContext *cx = d->product->cx;
    if (!af_try(cx, infer, d))
        af_refuse(d, cx->where.code ? cx->where : d->request.start->first->loc, af_format(cx, "%s", cx->why));
}

/* Returns false if it has learnt something, and has to be done again. */
static bool draft_once(AfDraft *d, PyObject *result)
{
    AfContext *cx = d->product->cx;
    d->plan = AF_NEW(cx, AfPlan, 1);
    af_defer(cx, release_plan, d->plan);
    d->plan->types = (AfPyTypes){&d->plan->cx, .held = Py_NewRef(af_own(cx, PyList_New(0)))};
    d->module = NULL;
    d->asks_too_much = false;
    if (result)
        d->options.result = af_type_of(&d->profile->types, result);
    if (!af_try(&d->plan->cx, try_to_infer, d))
        af_fail(cx, AF_NOWHERE, "%s", d->plan->cx.why);
    if (!d->module)
        return true;
    af_find_refusals(d);
    if (d->refusals.n && !d->options.looks_further) {
        d->options.looks_further = true;
        return false;
    }
    return d->refusals.n || !af_find_writes(d) || d->refusals.n || af_guess_early(d);
}

static AfDraft *draft(AfProduct *product, const AfSource *source, PyObject *const *args, AfStandalone options)
{
    AfContext *cx = product->cx;
    AfDraft *d = AF_NEW(cx, AfDraft, 1);
    *d = (AfDraft){product, source->request, options, .profile = AF_NEW(cx, AfProfile, 1)};
    af_defer(cx, release_profile, d->profile);
    if (!af_init_profile(d->profile))
        af_own(cx, NULL);
    d->options.in_process = product->destination == AF_IN_PROCESS;
    d->options.program = source->program;
    d->options.may_guess &= !source->program;
    d->profile->most_nodes = MOST_NODES;
    d->request.args = args;
    d->request.specialises = args != source->strided;
    d->request.standalone = &d->options;
    d->request.profile = d->profile;
    for (int round = 0; !draft_once(d, options.result ? NULL : source->result); round++)
        d->options.may_guess &= round < MOST_ROUNDS;
    return d;
}

static bool guesses(const AfDraft *d)
{
    AF_EACH (site, d->plan->sites)
        if (site.kind == AF_EXIT_GUESS)
            return true;
    return false;
}

/* A few operations have a native form only if their operands' order is known. */
static AfDraft *draft_most_general(AfProduct *product, const AfSource *source, const AfPyType *result)
{
    AfDraft *d = draft(product, source, source->strided, (AfStandalone){result, .is_loose = true});
    if (d->refusals.n)
        d = draft(product, source, source->strided, (AfStandalone){.result = result});
    if (d->refusals.n)
        d = draft(product, source, source->request.args, (AfStandalone){.result = result});
    return d;
}

/* If no path returns, an error that the types alone lead to is a mistake, and better told now. */
static void refuse_mistakes(AfDraft *d)
{
    AF_EACH (g, d->flow.order) {
        const AfSite *site = af_site_of(d, g->last);
        if (site && site->kind == AF_EXIT_RAISES && !(site->raise && site->raise->node->prim == AF_PY_RAISE))
            af_refuse(d, g->last->loc,
                      af_format(d->product->cx, "an error in every call: %s", af_status_of(d, site).message));
    }
}

static void add_symbols(AfProduct *product, const AfUnit *unit, const AfPlan *plan)
{
    AF_EACH (symbol, plan->symbols) {
        bool is_new = false;
        AF_EACH (address, unit->addresses)
            is_new |= address == symbol.name;
        AF_EACH (known, product->symbols)
            is_new &= strcmp(known.name, symbol.name) != 0;
        if (is_new)
            AF_PUSH(product->cx, product->symbols, symbol);
    }
}

static void add_units(AfDraft *d, PyObject *symbol, uint32_t number)
{
    AfProduct *product = d->product;
    bool uses_objects = af_uses_objects(d);
    if (!uses_objects)
        af_erase_handles(d);
    af_optimise(d->module);
    af_make_nests(d->module);
    AF_PUSH(product->cx, product->images, uses_objects ? af_write_image(d) : (AfImage){0});
    AfUnit unit = af_new_unit(d->module, symbol);
    const char *name = unit.name + strlen(AF_UNIT_PREFIX);
    unit.is_standalone = true;
    unit.is_program = d->options.program;
    unit.has_symbols = !d->options.in_process;
    add_symbols(product, &unit, d->plan);
    AF_EACH (cpu, product->cpus) {
        unit.cpu = cpu;
        unit.name = af_format(product->cx, "%s.%u.%s", name, number, cpu ? strrchr(cpu, '-') + 1 : "native");
        AF_PUSH(product->cx, product->units, unit);
    }
}

const AfPyType *af_add_export(AfProduct *product, const AfSource *source)
{
    AfDraft *dense = draft(product, source, source->request.args, (AfStandalone){.may_guess = true});
    if (!dense->refusals.n && !dense->plan->result && dense->plan->arguments.n)
        refuse_mistakes(dense);
    if (!dense->refusals.n)
        af_refuse_dead_ends(dense);
    AF_EACH (refusal, dense->refusals)
        AF_PUSH(product->cx, product->refusals, refusal);
    if (dense->refusals.n)
        return NULL;
    if (!dense->plan->result)
        dense->plan->result = dense->options.result ? dense->options.result
                                                    : af_scalar_type(&dense->profile->types, AF_FORM_NONE);
    const AfPyType *result = dense->plan->result;

    AfDraft *drafts[MOST_VARIANTS] = {NULL, dense};
    if (source->example)
        drafts[0] = draft(product, source, source->example,
                          (AfStandalone){result, .may_guess = true, .may_pin = true});
    if (dense->asks_too_much)
        drafts[2] = draft(product, source, source->request.args, (AfStandalone){.result = result});
    if (dense->plan->input_arrays || guesses(dense))
        drafts[3] = draft_most_general(product, source, result);
    if (drafts[0] && drafts[0]->plan->pins.n <= dense->plan->pins.n)
        drafts[0] = NULL;
    for (AfDraft **d = drafts; d < drafts + MOST_VARIANTS; d++) {
        *d = *d && !(*d)->refusals.n ? *d : NULL;
        for (uint32_t word = 0; *d && word < Py_MIN(dense->plan->input_words, (*d)->plan->input_words);
             word++)
            dense->is_written[word] |= (*d)->is_written[word];
    }

    AfExport *export = AF_NEW(product->cx, AfExport, 1);
    AfVariant *variants = AF_NEW(product->cx, AfVariant, MOST_VARIANTS);
    *export = af_describe_export(dense, source);
    export->variants = variants;
    for (AfDraft **d = drafts; d < drafts + MOST_VARIANTS; d++) {
        if (*d) {
            add_units(*d, source->symbol, export->nvariants);
            variants[export->nvariants++] = af_describe_variant(*d, export->nparameters);
        }
    }
    AF_PUSH(product->cx, product->exports, export);
    return result;
}
