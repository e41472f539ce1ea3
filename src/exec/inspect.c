/* inspect.c - the functions of the extension module through which Python looks at the compiler.
 * None of them runs the user's function, or changes what a jitted one has learnt. */
#include "exec/build.h"
#include "exec/cache.h"
#include "exec/journal.h"
#include "ir/print.h"

enum { MOST_ROUNDS = 128 }; /* of learning */

/* A call from Python. The answer belongs to the context. */
typedef struct Question {
    AfContext cx;
    PyObject *(*answer)(struct Question *q);
    PyObject *const *args;
    size_t nargs;
    PyObject *kwnames, *result;
} Question;

static void find_answer(void *data)
{
    Question *q = data;
    q->result = Py_XNewRef(q->answer(q));
}

static PyObject *ask(Question q)
{
    if (!af_try(&q.cx, find_answer, &q) && !PyErr_Occurred())
        PyErr_Format(PyExc_RuntimeError, "%s", q.cx.why);
    af_context_clear(&q.cx);
    return q.result;
}

/* --- Compiling without running --- */

typedef struct {
    AfContext *cx;
    AfRequest request;
    AfProfile *guesses; /* the request's profile, if that may be changed */
    const AfVersion *first;
    bool has_learnt, has_assumed;
    PyObject *spec; /* the class that stands for an array in a result */
    PyObject *optimised, *result;
} Rehearsal;

static void release_profile(void *profile)
{
    af_clear_profile(profile);
}

static void release_version(void *version)
{
    af_free_version(version);
}

/* The question's arguments are a Python function, one of its own, and then those of the function. Returns
 * false with an exception set if there is nothing to compile. */
static bool prepare(Rehearsal *r, Question *q)
{
    AfLoc where;
    const char *why;
    AfErrorState errors;
    if (!PyFunction_Check(q->args[0]))
        return PyErr_Format(PyExc_TypeError, "a Python function is needed");
    PyCodeObject *code = (PyCodeObject *)af_build(&q->cx, "O", PyFunction_GET_CODE(q->args[0]));
    const AfProgram *program = af_program(code, &where, &why);
    if (!program)
        af_fail(&q->cx, where, "%s", why);
    PyObject **params = AF_NEW(&q->cx, PyObject *, af_count_params(code)), *packed[2] = {0};
    bool fits = af_bind_arguments(q->args[0], q->args + 2, q->nargs - 2, q->kwnames, params, packed);
    for (size_t i = 0; i < AF_COUNT(packed); i++)
        if (packed[i])
            af_own(&q->cx, packed[i]);
    if (!fits)
        return PyErr_Format(PyExc_TypeError, "%U() does not take these arguments", code->co_qualname);
    AfProfile *profile = AF_NEW(&q->cx, AfProfile, 1);
    af_defer(&q->cx, release_profile, profile);
    if (!af_init_profile(profile) || !af_read_error_state(&errors))
        return false;
    *r = (Rehearsal){&q->cx,
                     {q->args[0], program, program->module->graphs.at[0], params, .exact = errors.exact,
                      .profile = profile},
                     .guesses = profile};
    return true;
}

static AfVersion *rehearse_until_settled(Rehearsal *r, AfWatcher *watch)
{
    for (int round = 1;; round++) {
        r->has_learnt = false;
        r->guesses = round < MOST_ROUNDS ? r->guesses : NULL;
        AfVersion *v = af_rehearse(r->cx, r->request, watch, r);
        if (v)
            af_defer(r->cx, release_version, v);
        r->first = r->first ? r->first : v;
        if (!v || !r->has_learnt)
            return v;
    }
}

/* Only a run would show the type that is missing at a site, so it is taken to be any. That lets the compiler
 * see the code behind it. */
static void assume_any_type(Rehearsal *r, const AfSite *site)
{
    if (r->guesses && site->kind == AF_EXIT_LEARN &&
        (af_expect_anything(r->guesses, site->node, AF_SEEN_RESULT) ||
         af_expect_anything(r->guesses, site->node, AF_SEEN_OPERAND)))
        r->has_learnt = r->has_assumed = true;
}

/* --- Graphs --- */

static PyObject *places_in(const AfModule *m)
{
    PyObject *places = af_build(m->cx, "[]");
    AfNames names = af_name_module(m->cx, m);
    AF_EACH (g, names.order)
        AF_EACH_NODE (n, g)
            af_add_to_list(m->cx, places, af_place(m->cx, n->loc));
    return places;
}

static bool keep_graphs(void *data, const AfPlan *plan, AfModule *m, AfStage stage)
{
    Rehearsal *r = data;
    if (stage == AF_INFERRED)
        AF_EACH (site, plan->journal->leaves)
            assume_any_type(r, site);
    else if (stage == AF_OPTIMISED)
        r->optimised = af_build(r->cx, "(sO)", af_print(r->cx, m), places_in(m));
    else
        r->result = af_build(r->cx, "(Os)", r->optimised, af_print(r->cx, m));
    return !r->has_learnt;
}

static const AfJit *as_jitted(PyObject *object)
{
    return Py_IS_TYPE(object, &af_jit_type) ? (AfJit *)object : NULL;
}

static PyObject *rehearse(Question *q)
{
    Rehearsal r;
    if (!prepare(&r, q))
        return NULL;
    const AfJit *jit = as_jitted(q->args[1]);
    r.request.has_fastmath = jit && jit->has_fastmath;
    r.request.is_for_gpu = jit && jit->is_for_gpu;
    if (jit && (jit->profile.is_warm || jit->nretired)) {
        r.request.profile = &jit->profile;
        r.guesses = NULL;
    }
    AfVersion *v = rehearse_until_settled(&r, keep_graphs);
    /* A real compile judges the function by what it sees before any type has been learnt. */
    if (v && r.result) {
        v->where = r.first->where;
        v->why = r.first->why;
    }
    return v ? af_build(r.cx, "(OOO)", af_describe_version(r.cx, v), r.has_assumed ? Py_True : Py_False,
                        r.result ? r.result : Py_None)
             : NULL;
}

static PyObject *generate(Question *q)
{
    const char *text = PyUnicode_AsUTF8(q->args[0]);
    long output = text ? PyLong_AsLong(q->args[2]) : -1;
    if (output < 0)
        return NULL;
    AfUnit unit = af_new_unit(af_read(&q->cx, text), q->args[1]);
    AfBytes code = af_generate(&unit, 1, (AfOutput)output);
    return af_build(&q->cx, "s#", code.start, (Py_ssize_t)code.size);
}

static PyObject *list_versions(Question *q)
{
    PyObject *list = af_build(&q->cx, "[]");
    for (const AfVersion *v = as_jitted(q->args[0]) ? as_jitted(q->args[0])->versions : NULL; v; v = v->older)
        af_add_to_list(&q->cx, list, af_describe_version(&q->cx, v));
    return PyList_Reverse(list) ? NULL : list;
}

PyObject *af_collector;

static PyObject *collect_compiled(Question *q)
{
    Py_XSETREF(af_collector, PyList_Check(q->args[0]) ? Py_NewRef(q->args[0]) : NULL);
    return Py_None;
}

static PyObject *find_refusal(Question *q)
{
    AfLoc where;
    const char *why;
    if (!PyCode_Check(q->args[0]) || af_program((PyCodeObject *)q->args[0], &where, &why))
        return Py_None;
    return af_build(&q->cx, "(Os)", af_place(&q->cx, where), why);
}

/* --- Results --- */

/* A number whose class depends on data gets the dtype that holds all its values. */
static PyObject *describe_scalar(AfContext *cx, PyObject *spec, const AfPyType *t, AfNode **leaves)
{
    const AfNode *tag = af_has_choice(t) ? leaves[t->nleaves - 1] : NULL;
    AfType type = tag ? af_form_type((AfForm)tag->integer) : t->element;
    return type == AF_VOID ? Py_None : af_own(cx, PyObject_CallFunction(spec, "()O", af_dtype_of(type)));
}

/* What has no shape is its class, or `object` if not even that is known. */
static PyObject *describe_result(AfContext *cx, PyObject *spec, const AfPyType *t, AfNode **leaves)
{
    PyObject *parts = af_build(cx, "[]");
    for (uint32_t i = 0, first = 0; i < t->nitems; first += t->items[i++]->nleaves)
        af_add_to_list(cx, parts, describe_result(cx, spec, t->items[i], leaves + first));
    switch (t->sort) {
    case AF_SORT_SCALAR: return describe_scalar(cx, spec, t, leaves);
    case AF_SORT_ARRAY:
        for (AfNode **extent = leaves + AF_LEAF_EXTENTS; extent < leaves + AF_LEAF_EXTENTS + t->rank;
             extent++)
            af_add_to_list(cx, parts, *extent ? af_build(cx, "L", (long long)(*extent)->integer) : Py_None);
        return af_own(cx, PyObject_CallFunctionObjArgs(spec, parts, af_dtype_of(t->element), NULL));
    case AF_SORT_CONSTANT: return t->object;
    case AF_SORT_LIST: return parts;
    case AF_SORT_TUPLE: return af_own(cx, PyList_AsTuple(parts));
    default: return (PyObject *)(af_class_of_type(t) ? af_class_of_type(t) : &PyBaseObject_Type);
    }
}

/* What a handler makes of an exception, only the interpreter finds out. */
static bool ends_in_error(const AfSite *site)
{
    for (const AfFrameRecipe *frame = site->frame; frame; frame = frame->caller)
        if (frame->program->record[frame->next->id])
            return false;
    return site->kind == AF_EXIT_RAISES;
}

static bool keep_endings(void *data, const AfPlan *plan, AfModule *m, AfStage Py_UNUSED(stage))
{
    Rehearsal *r = data;
    PyObject *list = af_build(r->cx, "[]");
    uint32_t nseen = r->request.profile->seen.n;
    AfEndings endings = af_predict(m, plan, r->request.args, r->guesses);
    r->result = NULL;
    if ((r->has_learnt = r->request.profile->seen.n != nseen))
        return false;
    AF_EACH (ending, endings) {
        const AfSite *site = ending.site;
        if (r->guesses && (ending.culprit || site->kind == AF_EXIT_GUESS))
            r->has_learnt |= af_learn_from_exit(r->guesses, site, ending.culprit);
        else
            assume_any_type(r, site);
        const char *kind = ending.type ? "returns" : ends_in_error(site) ? "raises" : "leaves";
        PyObject *what = ending.type ? describe_result(r->cx, r->spec, ending.type, ending.leaves)
                                     : af_phrase(r->cx, "%s", site->why);
        af_add_to_list(r->cx, list, af_build(r->cx, "(sOO)", kind, af_place(r->cx, site->node->loc), what));
    }
    r->result = r->has_learnt ? NULL : list;
    return false;
}

static PyObject *predict(Question *q)
{
    Rehearsal r;
    if (!prepare(&r, q))
        return NULL;
    r.spec = q->args[1];
    const AfVersion *v = rehearse_until_settled(&r, keep_endings);
    return v ? af_build(r.cx, "(OO)", af_describe_version(r.cx, v), r.result ? r.result : Py_None) : NULL;
}

/* --- Ahead of time --- */

static PyObject *build(Question *q)
{
    return af_build_product(&q->cx, q->args[0]);
}

static PyObject *link_callback(Question *q)
{
    return af_build_callback(&q->cx, q->args[0]);
}

static PyObject *load_function(Question *q)
{
    return af_load_entry_point(&q->cx, q->args[0]);
}

/* --- The cache --- */

static PyObject *survey_cache(Question *q)
{
    AfCache cache = af_open_cache(&q->cx);
    AfCacheUsage usage = af_trim_cache(&cache, q->args[0] == Py_True ? 0 : INT64_MAX);
    return af_build(&q->cx, "(yzLLL)", cache.path, cache.problem, (long long)usage.entries,
                    (long long)usage.bytes, (long long)cache.limit);
}

/* --- The table: each with the least number of its arguments. _core.pyi describes them. --- */

#define QUESTIONS(X) \
    X(build, 1)            /* options */ \
    X(collect_compiled, 1) /* list */ \
    X(find_refusal, 1)     /* code */ \
    X(generate, 3)         /* graphs as text, name, an AfOutput */ \
    X(link_callback, 1)    /* options */ \
    X(list_versions, 1)    /* jitted function */ \
    X(load_function, 1)    /* options */ \
    X(predict, 2)          /* function, spec, arguments... */ \
    X(rehearse, 2)         /* function, jitted function, arguments... */ \
    X(survey_cache, 1)     /* whether to clear it */

#define DEFINE(name, least) \
    static PyObject *ask_##name(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t nargs, \
                                PyObject *kwnames) \
    { \
        return nargs < (least) ? PyErr_Format(PyExc_TypeError, "too few arguments") \
                               : ask((Question){.answer = name, args, (size_t)nargs, kwnames}); \
    }
QUESTIONS(DEFINE)

bool af_init_inspection(PyObject *module)
{
#define ROW(name, least) \
    {#name, (PyCFunction)(void (*)(void))ask_##name, METH_FASTCALL | METH_KEYWORDS, NULL},
    static PyMethodDef functions[] = {QUESTIONS(ROW){0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
