/* predict.c - finds the shapes of a call's result, by running its graphs on all but the elements of arrays.
 *
 * A node's value is a constant, or unknown if it depends on an element. While each switch can be decided
 * there is one path, which is followed exactly, so a loop may change shapes. After that, or once it has taken
 * too long, values are joined over all paths until none changes. A check that cannot be decided passes.
 * Objects are read as native code would read them, up to the first write to any. Nothing is ever written. */
#include "exec/journal.h"
#include "exec/run.h"
#include "ir/build.h"

enum { PATIENCE = 200000 }; /* nodes on the exact path */

typedef struct {
    AfBuilder b;
    const AfPlan *plan;
    AfProfile *profile;
    const uint64_t *inputs;
    AfNode **values;  /* by node; NULL if it is unknown */
    bool *has_value;  /* by node */
    bool *is_reached; /* by graph, when joining */
    bool is_joining, has_changed, has_written;
    bool fails; /* the node that is being evaluated */
    AfEndings endings;
} Predictor;

static AfNode *get(const Predictor *p, AfNode *n)
{
    return n->kind == AF_CONST ? n : p->values[n->id];
}

static void set(Predictor *p, const AfNode *n, AfNode *value)
{
    if (p->is_joining && p->has_value[n->id] && p->values[n->id] != value)
        value = NULL;
    p->has_changed |= p->values[n->id] != value;
    p->values[n->id] = value;
    p->has_value[n->id] = true;
}

static const AfSite *site_of(const Predictor *p, const AfNode *n)
{
    return &p->plan->sites.at[n->in[n->nin - 1]->integer];
}

/* --- Numbers --- */

static AfNode *read_memory(Predictor *p, AfType type, uintptr_t address)
{
    AfNumber n = {0};
    if (af_is_complex(type) || type == AF_I256)
        return NULL;
    memcpy(&n, (const void *)address, (size_t)af_types[type].bytes);
    return af_is_float(type) ? af_real(p->b.module, type, af_convert_number(n, type, AF_F64).f64[0])
                             : af_integer(p->b.module, type, n.i64);
}

/* What extents are computed with, and the builder does not fold. */
static AfNode *call_library(AfBuilder *b, const AfNode *n, const AfNode *x, const AfNode *y)
{
    static double (*const of_reals[AF_NPRIMS])(double) = {
        [AF_SQRT] = sqrt, [AF_FLOOR] = floor, [AF_CEIL] = ceil,  [AF_RINT] = rint,
        [AF_LOG] = log,   [AF_LOG2] = log2,   [AF_LOG10] = log10};
    static double (*const of_two_reals[AF_NPRIMS])(double, double) = {
        [AF_POW] = pow, [AF_FMOD] = fmod, [AF_COPYSIGN] = copysign};
    static int64_t (*const of_integers[AF_NPRIMS])(int64_t, int64_t) = {
        [AF_POWER] = af_power, [AF_POWER_OVERFLOWS] = af_power_overflows, [AF_GCD] = af_gcd};
    if (of_reals[n->prim])
        return af_real(b->module, n->type, of_reals[n->prim](x->real));
    if (of_two_reals[n->prim])
        return af_real(b->module, n->type, of_two_reals[n->prim](x->real, y->real));
    if (of_integers[n->prim])
        return af_integer(b->module, n->type, of_integers[n->prim](x->integer, y->integer));
    if (n->prim == AF_LEADING_ZEROS && af_types[n->type].bytes == 8)
        return af_integer(b->module, n->type, x->integer ? __builtin_clzll((uint64_t)x->integer) : 64);
    if ((n->prim == AF_MIN || n->prim == AF_MAX) && !isunordered(x->real, y->real))
        return af_real(b->module, n->type, (n->prim == AF_MIN ? fmin : fmax)(x->real, y->real));
    return n->prim == AF_ISQRT ? af_i64(b, af_isqrt(x->integer)) : NULL;
}

static AfNode *compute(Predictor *p, const AfNode *n, AfNode *in[3])
{
    if (n->prim == AF_SELECT)
        return in[0] ? in[in[0]->integer ? 1 : 2] : in[1] == in[2] ? in[1] : NULL;
    for (uint32_t i = 0; n->type == AF_BOOL && (n->prim == AF_AND || n->prim == AF_OR) && i < 2; i++)
        if (in[i] && in[i]->integer == (n->prim == AF_OR))
            return in[i];
    for (uint32_t i = 0; i < n->nin; i++)
        if (!in[i] || af_is_complex(n->type))
            return NULL;
    if (n->prim == AF_LIKELY || n->prim == AF_ADDRESS)
        return af_integer(p->b.module, n->type, in[0]->integer);
    if (n->prim == AF_OFFSET)
        return af_integer(
            p->b.module, n->type,
            (int64_t)((uint64_t)in[0]->integer + (uint64_t)in[1]->integer * (uint64_t)in[2]->integer));
    AfNode *folded = af_fold(&p->b, n->prim, n->type, in);
    return folded ? folded : call_library(&p->b, n, in[0], in[n->nin > 1]);
}

/* --- Objects --- */

/* The profile gets to see an item or an attribute, as it would in the interpreter. */
static AfNode *found(Predictor *p, const AfNode *n, PyObject *object)
{
    const AfNode *source = site_of(p, n)->node;
    if (object && p->profile && (source->prim == AF_PY_GETITEM || source->prim == AF_PY_GETATTR))
        af_observe(p->profile, source, AF_SEEN_RESULT, object, false);
    p->fails = !object;
    return af_integer(p->b.module, AF_HANDLE, (int64_t)object);
}

static AfNode *unbox(Predictor *p, AfType type, PyObject *object)
{
    int overflows = !PyLong_CheckExact(object);
    int64_t whole = overflows ? 0 : PyLong_AsLongLongAndOverflow(object, &overflows);
    if (type == AF_F64 && PyFloat_CheckExact(object))
        return af_real(p->b.module, type, PyFloat_AS_DOUBLE(object));
    p->fails = overflows;
    return type == AF_F64 ? af_real(p->b.module, type, (double)whole) : af_i64(&p->b, whole);
}

/* Only generated code knows where an instance has its attributes, so this goes by the name. */
static AfNode *peek(Predictor *p, const AfNode *n, PyObject *owner, const AfNode *slot)
{
    const AfNode *source = site_of(p, n)->node;
    if (slot)
        return found(p, n, *(PyObject **)slot->integer);
    if (source->prim != AF_PY_GETATTR)
        return NULL;
    PyObject *value = PyObject_GenericGetAttr(owner, source->in[1]->object);
    PyErr_Clear();
    return value ? found(p, n, af_own(p->b.module->cx, value)) : NULL;
}

static AfNode *look_up(Predictor *p, const AfNode *n, PyObject *dict, AfNode *in[3])
{
    const AfNode *otherwise = get(p, n->in[3]);
    if (!in[1] || !in[2] || !otherwise || (in[1]->integer && !PyUnicode_CheckExact(in[1]->object)))
        return NULL;
    PyObject *key =
        in[1]->integer ? in[1]->object : af_build(p->b.module->cx, "L", (long long)in[2]->integer);
    PyObject *value = PyDict_GetItem(dict, key);
    return found(p, n, value ? value : otherwise->object);
}

static AfNode *read_object(Predictor *p, const AfNode *n, AfNode *in[3])
{
    PyObject *object = in[0] && n->in[0]->type == AF_HANDLE && !p->has_written ? in[0]->object : NULL;
    if (!object)
        return NULL;
    switch (n->prim) {
    case AF_FIELD: return read_memory(p, n->type, (uintptr_t)object + (uintptr_t)in[1]->integer);
    case AF_LOAD: return in[1] ? read_memory(p, n->type, (uintptr_t)in[1]->integer) : NULL;
    case AF_UNBOX: return unbox(p, n->type, object);
    case AF_PEEK: return peek(p, n, object, in[1]);
    case AF_LOOKUP: return look_up(p, n, object, in);
    default: p->fails = !af_try_to_unpack(site_of(p, n)->type, object, (uint64_t[8]){0}); return NULL;
    }
}

static bool may_write_to_objects(const AfNode *n)
{
    if (n->prim == AF_KEEP || n->prim == AF_WRITE_BACK || n->prim == AF_UNCHANGED ||
        af_prims[n->prim].effect != AF_WRITES)
        return false;
    return n->prim == AF_CALL || n->prim == AF_PYTHON_OP || af_touches_object(n);
}

/* --- Graphs --- */

static AfNode *evaluate(Predictor *p, const AfNode *n)
{
    AfNode *in[3] = {0};
    for (uint32_t i = 0; i < n->nin && i < AF_COUNT(in); i++)
        in[i] = get(p, n->in[i]);
    switch (n->prim) {
    case AF_INPUT: return read_memory(p, n->type, (uintptr_t)(p->inputs + in[0]->integer));
    case AF_CHECK: p->fails = in[0] && !in[0]->integer; return NULL;
    case AF_INDEX:
        if (!in[0] || !in[1])
            return NULL;
        p->fails = in[0]->integer < -in[1]->integer || in[0]->integer >= in[1]->integer;
        return af_i64(&p->b, in[0]->integer + (in[0]->integer < 0 ? in[1]->integer : 0));
    case AF_FIELD:
    case AF_LOAD:
    case AF_UNBOX:
    case AF_PEEK:
    case AF_LOOKUP:
    case AF_UNPACK: return read_object(p, n, in);
    default:
        if (!p->has_written && may_write_to_objects(n))
            p->has_written = p->has_changed = true;
        bool is_arithmetic = n->prim >= AF_ADD && n->prim <= AF_ISQRT && n->type != AF_I256;
        return is_arithmetic || n->prim == AF_OFFSET || n->prim == AF_ADDRESS ? compute(p, n, in) : NULL;
    }
}

static void end_at(Predictor *p, const AfNode *n)
{
    const AfNode *exit = n->in[n->nin - 2];
    AfEnding ending = {site_of(p, n), .type = NULL};
    if (af_is(exit, AF_HOLDING) && get(p, exit->in[1]))
        ending.culprit = get(p, exit->in[1])->object;
    if (ending.site->kind == AF_EXIT_RETURN) {
        ending.type = p->plan->recipes.at[exit->in[0]->integer].type;
        ending.leaves = AF_NEW(p->b.module->cx, AfNode *, exit->nin);
        for (uint32_t i = 1; i < exit->nin; i++)
            ending.leaves[i - 1] = get(p, exit->in[i]);
    }
    AF_PUSH(p->b.module->cx, p->endings, ending);
}

/* Returns the number of graphs that may run next. */
static uint32_t run_graph(Predictor *p, const AfGraph *g, AfGraph *next[2])
{
    AF_EACH_NODE (n, g) {
        p->fails = n->prim == AF_LEAVE;
        set(p, n, evaluate(p, n));
        if (p->fails) {
            end_at(p, n);
            return 0;
        }
    }
    uint32_t count = af_successors(g, next);
    const AfNode *condition = count == 2 ? get(p, g->last->in[0]) : NULL;
    if (condition)
        next[0] = next[!condition->integer];
    return condition ? 1 : count;
}

/* The arguments may be the very parameters, in another order. */
static void pass_arguments(Predictor *p, const AfNode *tail, const AfGraph *to, AfNode **room)
{
    for (uint32_t i = 0; i < to->params.n; i++)
        room[i] = get(p, tail->in[af_first_argument(tail) + i]);
    AF_EACH (param, to->params)
        set(p, param, room[param_index]);
}

static void run_all_paths(Predictor *p, const AfGraph *start, AfNode **room)
{
    AfFlow flow = af_analyse_flow(p->b.module->cx, p->b.module);
    p->is_joining = p->is_reached[start->id] = true;
    do {
        p->has_changed = false;
        p->endings.n = 0;
        AF_EACH (g, flow.order) {
            AfGraph *next[2];
            for (uint32_t i = p->is_reached[g->id] ? run_graph(p, g, next) : 0; i--;) {
                pass_arguments(p, g->last, next[i], room);
                p->has_changed |= !p->is_reached[next[i]->id];
                p->is_reached[next[i]->id] = true;
            }
        }
    } while (p->has_changed);
}

AfEndings af_predict(AfModule *m, const AfPlan *plan, PyObject *const *args, AfProfile *profile)
{
    AfContext *cx = m->cx;
    uint64_t *inputs = AF_NEW(cx, uint64_t, plan->input_words + 4);
    if (!af_unbox_inputs(plan, args, (AfUnboxer){inputs, AF_NEW(cx, AfBuffer, plan->input_arrays)},
                         AF_NEW(cx, PyObject *, plan->bindings.n)))
        af_fail(cx, AF_NOWHERE, "inputs that keep changing");
    Predictor p = {af_builder(m),
                   plan,
                   profile,
                   inputs,
                   AF_NEW(cx, AfNode *, m->nnodes),
                   AF_NEW(cx, bool, m->nnodes),
                   .is_reached = AF_NEW(cx, bool, m->ngraphs)};
    AfNode **room = AF_NEW(cx, AfNode *, m->nnodes);
    AfGraph *g = m->graphs.at[0], *next[2];
    for (uint32_t steps = 0; steps < PATIENCE; g = next[0]) {
        uint32_t count = run_graph(&p, g, next);
        if (!count)
            return p.endings;
        if (count == 2)
            break;
        pass_arguments(&p, g->last, next[0], room);
        AF_EACH_NODE (n, g)
            steps++;
    }
    run_all_paths(&p, g, room);
    return p.endings;
}
