/* scalarise.c - keeps the elements of a small array in registers, so that a loop need not allocate it.
 *
 * An array qualifies if it is only loaded from and stored to at constant places, named in checkpoints, and
 * handed on by jumps to a parameter that qualifies too. An exit rebuilds it from what its elements are by
 * then. Needs a module without dead nodes. */
#include "ir/build.h"
#include "ir/flow.h"
#include "opt/opt.h"

enum { MOST_ELEMENTS = 16, MOST_ARRAYS = 256 };

/* An allocation, a piece of scratch space, or a parameter that gets such arrays. */
typedef struct Array {
    AfNode *root;
    int64_t bytes, number;
    AfType element; /* AF_OBJECT until it has been accessed */
    bool stays;     /* in memory */
    struct Array
        *kin;      /* leads to one array of all that jumps connect, whose three fields above hold for them */
    bool *is_live; /* by graph, at its start */
    uint32_t first_param; /* of a parameter: where those for its elements begin */
} Array;

/* What an owner or a pointer is to an array. */
typedef struct {
    Array *array;
    int64_t offset;
} Place;

typedef struct {
    AfModule *module;
    AfFlow flow;
    uint32_t known; /* the nodes that have a place */
    Place *places;
    AF_VECTOR(Array *) arrays;
    AfNode **stands_for; /* by load */
} Scalariser;

static Place place_of(const Scalariser *s, const AfNode *n)
{
    return n->id < s->known ? s->places[n->id] : (Place){0};
}

static Array *family_of(Array *a)
{
    while (a->kin)
        a = a->kin;
    return a;
}

static uint32_t count_elements(Array *a)
{
    return (uint32_t)(a->bytes / af_types[family_of(a)->element].bytes);
}

static bool mentions(const Scalariser *s, const AfNode *n, const Array *a)
{
    for (uint32_t i = 0; i < n->nin; i++)
        if (place_of(s, n->in[i]).array == a ||
            ((af_is(n->in[i], AF_CHECKPOINT) || af_is(n->in[i], AF_HOLDING)) && mentions(s, n->in[i], a)))
            return true;
    return false;
}

/* --- The arrays, and the pointers into them --- */

static void add_array(Scalariser *s, AfNode *root, int64_t bytes)
{
    if (s->arrays.n == MOST_ARRAYS || bytes <= 0 || bytes > (int64_t)MOST_ELEMENTS * af_types[AF_C128].bytes)
        return;
    Array *a = s->places[root->id].array = AF_NEW(s->module->cx, Array, 1);
    *a = (Array){root, bytes, s->arrays.n, .is_live = AF_NEW(s->module->cx, bool, s->module->ngraphs)};
    AF_PUSH(s->module->cx, s->arrays, a);
}

/* Guesses from the first caller what a graph's parameters are. An array's data follows its owner. */
static void find_in_parameters(Scalariser *s, const AfGraph *g)
{
    Place owner = {0};
    Array *received = NULL;
    AF_EACH (param, g->params) {
        Place given =
            g->is_entry ? (Place){0} : place_of(s, af_argument_for(s->flow.of[g->id].callers.at[0], param));
        if (given.array && param->type == AF_REF) {
            add_array(s, param, given.array->bytes);
            owner = given;
            received = place_of(s, param).array;
        } else if (given.array && given.array == owner.array) {
            s->places[param->id] = (Place){received, given.offset};
        }
    }
}

static void find_arrays(Scalariser *s, const AfGraph *g)
{
    find_in_parameters(s, g);
    AF_EACH_NODE (n, g) {
        Place from = n->nin ? place_of(s, n->in[0]) : (Place){0};
        if ((n->prim == AF_ALLOCATE || n->prim == AF_SCRATCH) && n->in[0]->kind == AF_CONST &&
            (n->prim == AF_SCRATCH || n->in[1]->kind == AF_CONST))
            add_array(s, n, n->in[0]->integer);
        else if (n->prim == AF_DATA)
            s->places[n->id] = from;
        else if (n->prim == AF_OFFSET && from.array && n->in[1]->kind == AF_CONST &&
                 n->in[2]->kind == AF_CONST)
            s->places[n->id] =
                (Place){from.array, (int64_t)((uint64_t)from.offset +
                                              (uint64_t)n->in[1]->integer * (uint64_t)n->in[2]->integer)};
    }
}

static void spread_liveness(Scalariser *s, Array *a, AfGraph *user)
{
    AfGraphs work = {0};
    AF_PUSH(s->module->cx, work, user);
    while (work.n) {
        const AfGraph *g = work.at[--work.n];
        if (g == a->root->graph || a->is_live[g->id])
            continue;
        a->is_live[g->id] = true;
        AF_EACH (caller, s->flow.of[g->id].callers)
            AF_PUSH(s->module->cx, work, caller);
    }
}

static void note_uses(Scalariser *s, const AfNode *n, AfGraph *user)
{
    for (uint32_t i = 0; i < n->nin; i++) {
        Array *a = place_of(s, n->in[i]).array;
        if (a && !a->is_live[user->id] && a->root->graph != user)
            spread_liveness(s, a, user);
        else if (af_is(n->in[i], AF_CHECKPOINT) || af_is(n->in[i], AF_HOLDING))
            note_uses(s, n->in[i], user);
    }
}

/* --- Which of them qualify --- */

static void keep_in_memory(Array *a)
{
    if (a)
        family_of(a)->stays = true;
}

static void set_element(Array *a, AfType element)
{
    a = family_of(a);
    a->stays |= element && a->element && a->element != element;
    a->element = element ? element : a->element;
}

static void connect(Array *a, Array *b)
{
    a = family_of(a);
    b = family_of(b);
    if (a == b)
        return;
    set_element(a, b->element);
    a->stays |= b->stays || a->bytes != b->bytes;
    b->kin = a;
}

/* A jump copies the elements, so the array that it hands on must have no other name afterwards. */
static void examine_jump(Scalariser *s, const AfGraph *from, const AfGraph *to)
{
    AF_EACH (param, to->params) {
        Place taken = place_of(s, param), given = place_of(s, af_argument_for(from, param));
        if (!taken.array && !given.array)
            continue;
        bool agrees =
            taken.array && given.array && taken.offset == given.offset && !given.array->is_live[to->id];
        AF_EACH (other, to->params)
            agrees &= (place_of(s, other).array == taken.array) ==
                      (place_of(s, af_argument_for(from, other)).array == given.array);
        if (agrees) {
            connect(taken.array, given.array);
        } else {
            keep_in_memory(taken.array);
            keep_in_memory(given.array);
        }
    }
}

static bool is_plain_access(const Scalariser *s, const AfNode *n)
{
    if (n->prim != AF_LOAD && n->prim != AF_STORE)
        return false;
    Place at = place_of(s, n->in[1]);
    AfType type = n->prim == AF_LOAD ? n->type : n->in[2]->type;
    if (!at.array || type < AF_BOOL || type > AF_C128 || at.offset < 0 || at.offset % af_types[type].bytes ||
        at.offset > at.array->bytes - af_types[type].bytes ||
        (n->in[0]->kind != AF_CONST && place_of(s, n->in[0]).array != at.array))
        return false;
    set_element(at.array, type);
    return true;
}

static void examine(Scalariser *s, const AfGraph *g)
{
    AfGraph *next[2];
    for (uint32_t i = 0, n = af_successors(g, next); i < n; i++)
        examine_jump(s, g, next[i]);
    bool is_body = s->flow.order.at[s->flow.of[g->id].rank] != g;
    AF_EACH_NODE (n, g) {
        bool is_harmless = n->prim == AF_JUMP || n->prim == AF_SWITCH || n->prim == AF_CHECKPOINT ||
                           place_of(s, n).array || is_plain_access(s, n);
        for (uint32_t i = 0; i < n->nin; i++) {
            if (af_body(n, i))
                examine(s, af_body(n, i));
            if (is_body || !is_harmless)
                keep_in_memory(place_of(s, n->in[i]).array);
        }
    }
}

/* Outside loops, the exits would grow for next to nothing. */
static void choose(Scalariser *s)
{
    bool *repeats = AF_NEW(s->module->cx, bool, s->arrays.n);
    AF_EACH (a, s->arrays)
        repeats[family_of(a)->number] |= s->flow.of[a->root->graph->id].loop != NULL;
    AF_EACH (a, s->arrays)
        if (!a->kin)
            a->stays |= !repeats[a->number] || !a->element || a->bytes % af_types[a->element].bytes ||
                        count_elements(a) > MOST_ELEMENTS;
}

/* --- Rewriting --- */

typedef struct {
    AfNode *at[MOST_ELEMENTS];
} Elements;

static Elements zeros(AfBuilder *b, Array *a)
{
    Elements elements;
    for (uint32_t i = 0; i < MOST_ELEMENTS; i++)
        elements.at[i] = af_number(b, family_of(a)->element, 0);
    return elements;
}

/* Returns the place of the first. The arguments are filled in later. */
static uint32_t add_parameters(Scalariser *s, Array *a, AfGraph *g)
{
    for (uint32_t i = 0; i < count_elements(a); i++) {
        AfNode *param = af_add_param(g, family_of(a)->element, a->root->loc);
        AF_EACH (caller, s->flow.of[g->id].callers)
            af_add_argument(caller, param);
    }
    return g->params.n - count_elements(a);
}

static void pass_elements(Array *a, const AfGraph *from, uint32_t first_param, const Elements *elements)
{
    memcpy(from->last->in + af_first_argument(from->last) + first_param, elements->at,
           count_elements(a) * sizeof(AfNode *));
}

/* Returns an operand, or a checkpoint in which the array is rebuilt. */
static AfNode *rebuild_in(Scalariser *s, AfBuilder *b, AfNode *x, Array *a, const Elements *elements)
{
    if ((!af_is(x, AF_CHECKPOINT) && !af_is(x, AF_HOLDING)) || !mentions(s, x, a))
        return x;
    AfNode *parts[MOST_ELEMENTS + 1] = {af_i64(b, a->number)}, **in = AF_NEW(s->module->cx, AfNode *, x->nin);
    memcpy(parts + 1, elements->at, sizeof elements->at);
    AfNode *rebuilt = af_emit(b, AF_REBUILT, AF_BUNDLE, 1 + count_elements(a), parts);
    for (uint32_t i = 0; i < x->nin; i++) {
        Place place = place_of(s, x->in[i]);
        in[i] = place.array != a ? rebuild_in(s, b, x->in[i], a, elements)
                : x->in[i]->type == AF_REF
                    ? rebuilt
                    : af_emit(b, AF_INSIDE, AF_BUNDLE, AF_NODES(rebuilt, af_i64(b, place.offset)));
    }
    return af_emit(b, x->prim, AF_BUNDLE, x->nin, in);
}

static void rewrite_graph(Scalariser *s, Array *a, AfGraph *g, Elements *elements)
{
    AfBuilder b = af_builder(s->module);
    b.graph = g;
    g->parent = NULL;
    AF_EACH_NODE (n, g) {
        b.before = n;
        b.loc = n->loc;
        for (uint32_t i = 0; i < n->nin && af_prims[n->prim].effect != AF_PURE; i++)
            n->in[i] = rebuild_in(s, &b, n->in[i], a, elements);
        if (n == a->root)
            *elements = zeros(&b, a);
        if ((n->prim != AF_LOAD && n->prim != AF_STORE) || place_of(s, n->in[1]).array != a)
            continue;
        AfNode **element =
            &elements->at[place_of(s, n->in[1]).offset / af_types[family_of(a)->element].bytes];
        if (n->prim == AF_STORE)
            *element = n->in[2];
        else
            s->stands_for[n->id] = *element;
        af_unlink(n);
    }
}

static void rewrite(Scalariser *s, Array *a)
{
    AfContext *cx = s->module->cx;
    Elements **at_end = AF_NEW(cx, Elements *, s->module->ngraphs);
    uint32_t *first_params = AF_NEW(cx, uint32_t, s->module->ngraphs);
    AF_EACH (g, s->flow.order) {
        const AfGraphs callers = s->flow.of[g->id].callers;
        bool is_home = g == a->root->graph, is_join = !is_home && callers.n > 1;
        if (!is_home && !a->is_live[g->id])
            continue;
        Elements *elements = at_end[g->id] = AF_NEW(cx, Elements, 1);
        first_params[g->id] = is_join ? add_parameters(s, a, g) : a->first_param;
        if (is_join || (is_home && a->root->kind == AF_PARAM))
            memcpy(elements->at, g->params.at + first_params[g->id], count_elements(a) * sizeof(AfNode *));
        else if (!is_home)
            *elements = *at_end[callers.at[0]->id];
        rewrite_graph(s, a, g, elements);
    }
    AF_EACH (g, s->flow.order) {
        if (!at_end[g->id] || g->last->prim != AF_JUMP)
            continue;
        const AfGraph *to = g->last->in[0]->callee;
        if (a->is_live[to->id] && s->flow.of[to->id].callers.n > 1)
            pass_elements(a, g, first_params[to->id], at_end[g->id]);
        AF_EACH (param, to->params)
            if (param->type == AF_REF && place_of(s, af_argument_for(g, param)).array == a)
                pass_elements(a, g, place_of(s, param).array->first_param, at_end[g->id]);
    }
}

/* A load may have stood for another. */
static void substitute(const Scalariser *s, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        for (uint32_t i = 0; i < n->nin; i++) {
            if (af_body(n, i))
                substitute(s, af_body(n, i));
            while (n->in[i]->id < s->known && s->stands_for[n->in[i]->id])
                n->in[i] = s->stands_for[n->in[i]->id];
        }
    }
}

void af_scalarise(AfModule *m)
{
    Scalariser s = {m, af_analyse_flow(m->cx, m), m->nnodes, AF_NEW(m->cx, Place, m->nnodes),
                    .stands_for = AF_NEW(m->cx, AfNode *, m->nnodes)};
    AF_EACH (g, s.flow.order)
        find_arrays(&s, g);
    if (!s.arrays.n || !s.flow.past_loops)
        return;
    AF_EACH (g, s.flow.order)
        AF_EACH_NODE (n, g)
            note_uses(&s, n, g);
    AF_EACH (g, s.flow.order)
        examine(&s, g);
    choose(&s);
    bool has_changed = false;
    AF_EACH (a, s.arrays)
        if (!family_of(a)->stays && a->root->kind == AF_PARAM)
            a->first_param = add_parameters(&s, a, a->root->graph);
    AF_EACH (a, s.arrays) {
        if (!family_of(a)->stays)
            rewrite(&s, a);
        has_changed |= !family_of(a)->stays;
    }
    if (!has_changed)
        return;
    AF_EACH (g, s.flow.order)
        substitute(&s, g);
    af_dce(m);
    af_simplify(m);
}
