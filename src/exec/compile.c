/* compile.c - the pipeline, from a request to a version. */
#include "aot/aot.h"
#include "cuda/gpu.h"
#include "exec/cache.h"
#include "exec/journal.h"
#include "exec/run.h"
#include "ir/text.h"
#include "loop/loop.h"
#include "opt/opt.h"

typedef struct {
    AfContext *cx;
    AfRequest request;
    AfWatcher *watch; /* of a rehearsal */
    void *watcher;
    AfVersion *version;
    AfUnit unit;
    AfBytes object;
} Compilation;

static PyObject *unwrap(PyObject *callable)
{
    if (Py_IS_TYPE(callable, &af_jit_type))
        callable = ((AfJit *)callable)->function;
    return callable && PyFunction_Check(callable) ? callable : NULL;
}

void af_complete_request(AfRequest *request)
{
    request->unwrap = unwrap;
    request->as_loaded = af_as_loaded;
    request->overloads = af_overloads;
    request->unbound = af_unbound();
    request->end_mark = af_end_mark();
}

static const AfSite *first_site(const AfPlan *plan, AfSiteKind kind, bool needs_loop_ahead)
{
    for (const AfSite *site = plan->sites.at; site < plan->sites.at + plan->sites.n; site++)
        if (site->kind == kind && (site->has_loop_ahead || !needs_loop_ahead) &&
            (kind != AF_EXIT_THROWN || site->is_loud))
            return site;
    return NULL;
}

/* Code gains nothing if it mostly calls Python, or if it has no loop of its own and has to leave. */
static const AfSite *reason_to_hand_back(const AfPlan *plan)
{
    const AfSite *loud = first_site(plan, AF_EXIT_THROWN, false);
    if (loud && plan->gain < 0)
        return loud;
    if (plan->has_work)
        return NULL;
    return first_site(plan, AF_EXIT_DECLINED, first_site(plan, AF_EXIT_RETURN, false) != NULL);
}

static bool lacks_types(const AfModule *m, const AfPlan *plan)
{
    AF_EACH (g, m->graphs)
        if (g->last && g->last->prim == AF_LEAVE &&
            plan->sites.at[g->last->in[1]->integer].kind == AF_EXIT_LEARN)
            return true;
    return false;
}

static bool uses_objects(const AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    AF_EACH (g, flow.order)
        AF_EACH_NODE (n, g)
            if (af_touches_object(n) || (n->prim >= AF_UNBOX && n->type != AF_BUNDLE))
                return true;
    return false;
}

static void link_object(void *data)
{
    Compilation *c = data;
    c->version->code = af_link(&c->unit, c->object, &c->version->plan.cx, af_find_support);
}

static void dump_code(const AfUnit *unit, const char *stage, AfOutput output)
{
    if (!af_dump_wanted(stage))
        return;
    AfBytes text = af_generate(unit, 1, output);
    PySys_FormatStderr("# %s\n%s\n", stage, af_format(unit->module->cx, "%.*s", (int)text.size, text.start));
}

/* An entry of the cache may fail to link, if a library has changed since. It is then replaced. */
static void make_code(Compilation *c)
{
    dump_code(&c->unit, "llvm", AF_LLVM_TEXT);
    dump_code(&c->unit, "asm", AF_ASSEMBLY_TEXT);
    AfCache cache = af_open_cache(c->cx);
    if (c->unit.has_key)
        c->object = af_load_entry(&cache, c->unit.key);
    if ((c->version->plan.journal->was_cached = c->object.size && af_try(c->cx, link_object, c)))
        return;
    c->object = af_generate(&c->unit, 1, AF_OBJECT_FILE);
    if (c->unit.has_key)
        af_store_entry(&cache, c->unit.key, c->object);
    link_object(c);
}

static bool goes_on_after(const Compilation *c, AfModule *m, AfStage stage)
{
    af_note_stage(&c->version->plan, m, stage);
    return !c->watch || c->watch(c->watcher, &c->version->plan, m, stage);
}

static bool is_worth_compiling(const Compilation *c, const AfModule *m)
{
    AfVersion *v = c->version;
    const AfSite *reason = c->request.is_strict ? NULL : reason_to_hand_back(&v->plan);
    /* The interpreter finds all the types that are missing in one run, where native code would find one. A
     * loop that lies beyond them may yet outweigh a reason to hand the function back. */
    v->wants_profile = !c->request.is_strict && !c->request.profile->is_warm && lacks_types(m, &v->plan) &&
                       (!reason || first_site(&v->plan, AF_EXIT_LEARN, true));
    if (reason && !v->wants_profile) {
        v->where = reason->node->loc;
        v->why = reason->why;
        return false;
    }
    return !v->wants_profile && (!c->request.specialises || v->plan.is_specialised);
}

static void run_pipeline(void *data)
{
    Compilation *c = data;
    AfPlan *plan = &c->version->plan;
    AfModule *m = af_specialise(c->cx, &c->request, plan);
    af_stage_done(c->cx, m, "infer");
    bool is_wanted = is_worth_compiling(c, m) || c->watch;
    if (!goes_on_after(c, m, AF_INFERRED) || !is_wanted)
        return;
    plan->journal->is_for_hot_code = c->request.specialises;
    m->may_reorder = c->request.has_fastmath;
    m->is_for_gpu = c->version->uses_gpu = c->request.is_for_gpu && plan->has_work;
    af_optimise(m);
    if (!goes_on_after(c, m, AF_OPTIMISED))
        return;
    af_make_nests(m);
    if (!goes_on_after(c, m, AF_LOWERED) || c->watch)
        return;
    plan->needs_gil = uses_objects(m) || plan->held.n;
    c->unit = af_new_unit(m, c->request.program->code->co_qualname);
    make_code(c);
}

/* The plan has an arena of its own, and so a door of its own for when that runs out of memory. */
static void try_pipeline(void *data)
{
    Compilation *c = data;
    AfVersion *v = c->version;
    if (!af_try(c->cx, run_pipeline, c)) {
        v->where = c->cx->where.code ? c->cx->where : c->request.start->first->loc;
        v->why = af_format(&v->plan.cx, "%s", c->cx->why);
    }
    af_hold(&v->plan.types, v->function);
}

static AfVersion *make_version(Compilation c)
{
    AfRequest *request = &c.request;
    AfVersion *v = PyMem_Calloc(1, sizeof *v);
    if (!v)
        return (AfVersion *)PyErr_NoMemory();
    *v = (AfVersion){.function = request->function,
                     .start = request->start,
                     .iterators = request->iterators,
                     .exact = request->exact,
                     .stress = af_stress_level()};
    v->plan.types = (AfPyTypes){.cx = &v->plan.cx, .held = PyList_New(0)};
    af_complete_request(request);
    c.version = v;
    /* A collection could run any finaliser, which could change what is being read. */
    int collected = PyGC_Disable();
    bool has_guards = v->plan.types.held && af_try(&v->plan.cx, try_pipeline, &c) &&
                      v->plan.arguments.n == request->start->params.n;
    if (collected)
        PyGC_Enable();
    if (!has_guards) {
        af_free_version(v);
        return (AfVersion *)PyErr_NoMemory();
    }
    /* Faults of the compiler itself are hidden from users, and must not be from tests. */
    if (v->why && getenv("ANFORA_VERIFY") &&
        (strstr(v->why, "bad IR after") || strstr(v->why, "LLVM failed"))) {
        PyErr_SetString(PyExc_SystemError, v->why);
        af_free_version(v);
        return NULL;
    }
    return v;
}

AfVersion *af_rehearse(AfContext *cx, AfRequest request, AfWatcher *watch, void *data)
{
    return make_version((Compilation){cx, request, watch, .watcher = data});
}

AfVersion *af_compile(AfJit *jit, AfRequest request)
{
    AfContext cx = {0};
    if ((request.is_for_gpu = jit->is_for_gpu) && !af_require_gpu())
        return NULL;
    request.is_strict = jit->is_strict;
    request.has_fastmath = jit->has_fastmath;
    request.profile = &jit->profile;
    AfVersion *v = make_version((Compilation){&cx, .request = request});
    af_context_clear(&cx);
    if (!v)
        return NULL;
    if (request.specialises && !v->code) {
        af_free_version(v);
        return jit->versions;
    }
    if (v->uses_gpu && v->plan.has_products)
        af_load_cublas();
    if (v->code)
        ++*(v->plan.journal->was_cached ? &jit->stats.cache_hits : &jit->stats.compiles);
    if (!jit->nversions++ && af_collector && PyList_Append(af_collector, (PyObject *)jit) < 0)
        PyErr_Clear();
    v->older = jit->versions;
    return jit->versions = v;
}

void af_free_version(AfVersion *version)
{
    Py_XDECREF(version->plan.types.held);
    af_context_clear(&version->plan.cx);
    PyMem_Free(version->idle);
    af_unload_kernels(version->kernels);
    PyMem_Free(version);
}
