/* fuse.c - computes temporary arrays where they are read, instead of storing them.
 *
 * A map can be fused if it fills a new buffer that only later maps of its graph read, until the buffer dies
 * or is filled again. They may read slices, transpositions or broadcasts of it. Nothing else may hold the
 * buffer, checkpoints included, and nothing between may write to what the map reads. Maps are taken from last
 * to first, so each sees how often its readers would have it computed, and is fused only if that costs less
 * than storing it. */
#include "ir/flow.h"
#include "loop/loop.h"
#include "loop/maps.h"
#include "loop/nest.h"

enum {
    STORING_COST = 16, /* of a trip through memory, in the cycles of af_body_cost */
    TRIVIAL = 3,       /* the cost at which it does not matter how often an element is computed */
    LONG_AXIS = 1000,  /* stands for an extent that is not known */
    MOST_PLACES = 32,  /* at which one temporary is read */
    MOST_SOURCES = 36, /* of a kernel: beyond it, registers run out and compiling is slow */
    DEEPEST_MASK = 4,
    LONGEST_CHAIN = 3,  /* of extents that are equal */
    LARGEST_BODY = 600, /* nodes */
};

/* A source that reads a temporary, and where in that each of its points lies. */
typedef struct {
    AfNode *reader, *operand;
    AfView view;                 /* with the reader's axes */
    AfNode *starts[AF_MAX_RANK]; /* by the temporary's axis */
    int along[AF_MAX_RANK];      /* the reader's axis that runs along it, or -1 */
    bool is_once_a_row;          /* it stands still in the reader's innermost loop */
} Place;

typedef struct {
    AfModule *module;
    bool *escapes; /* by owner: another graph uses it */
    AfBuilder b;
} Fuser;

typedef struct {
    AfNode *map;
    AfView filled;
    uint32_t n;
    Place places[MOST_PLACES];
} Temporary;

/* --- Where a temporary is read --- */

static int axis_with_stride(const AfView *filled, const AfNode *stride)
{
    for (uint32_t axis = 0; axis < filled->rank; axis++)
        if (filled->strides[axis] == stride && !af_equals(filled->extents[axis], 1) && !af_equals(stride, 0))
            return (int)axis;
    return -1;
}

/* Slices keep the strides of their array, and move its data by multiples of them. Other views are remapped.
 */
static bool locate(AfBuilder *b, const AfView *filled, Place *p)
{
    for (uint32_t axis = 0; axis < filled->rank; axis++) {
        p->starts[axis] = af_i64(b, 0);
        p->along[axis] = -1;
    }
    for (const AfNode *data = p->view.data; data != filled->data; data = data->in[0]) {
        int axis = af_is(data, AF_OFFSET) ? axis_with_stride(filled, data->in[2]) : -1;
        if (axis < 0)
            return false;
        p->starts[axis] = af_op2(b, AF_ADD, p->starts[axis], data->in[1]);
    }
    for (uint32_t i = 0; i < p->view.rank; i++) {
        int axis = axis_with_stride(filled, p->view.strides[i]);
        if (!af_equals(p->view.strides[i], 0) && (axis < 0 || p->along[axis] >= 0))
            return false;
        if (axis >= 0)
            p->along[axis] = (int)i;
    }
    return true;
}

static bool add_places(Fuser *f, Temporary *t, AfNode *reader)
{
    AfView space = af_read_view(reader->in[AF_MAP_TARGET]);
    AfBuilder b = f->b;
    b.before = reader;
    b.known = AF_NEW(b.module->cx, AfMap, 1);
    AfNest nest = af_nest_of(&b, reader);
    for (uint32_t i = AF_MAP_SOURCES; i < reader->nin; i++) {
        AfNode *operand = reader->in[i];
        if (!af_mentions(operand, t->filled.owner))
            continue;
        if (operand->prim != AF_VIEW || t->n == MOST_PLACES)
            return false;
        Place *p = &t->places[t->n++];
        *p = (Place){reader, operand, af_spread_view(&b, operand, &space), {0}, {0}, false};
        p->is_once_a_row = nest.kind == AF_VIEW && nest.rank > 1 &&
                           af_equals(nest.streams[i - AF_MAP_TARGET].strides[nest.rank - 1], 0);
        if (!locate(&b, &t->filled, p))
            return false;
    }
    return true;
}

static bool find_places(Fuser *f, Temporary *t)
{
    AfNode *owner = t->filled.owner, *filled = t->map->in[AF_MAP_TARGET];
    bool is_blocked = false;
    for (AfNode *n = t->map->next; n; n = n->next) {
        if (af_uses_buffer(n, owner)) {
            uint32_t before = t->n;
            if (n->prim != AF_MAP || !add_places(f, t, n) || (is_blocked && t->n > before))
                return false;
            if (af_mentions(n->in[AF_MAP_TARGET], owner))
                return n->in[AF_MAP_TARGET] == filled;
        }
        is_blocked |= af_stands_in_the_way(n, t->map);
    }
    return !f->escapes[owner->id];
}

/* --- Whether it pays --- */

/* Whether the checks in front of a node show that two extents are equal, as broadcasting has them do. */
static bool are_checked_equal(const AfNode *at, const AfNode *x, const AfNode *y, int patience)
{
    for (const AfNode *n = at->prev; x != y && n && patience; n = n->prev) {
        if (n->prim != AF_CHECK || !af_is(n->in[0], AF_EQ))
            continue;
        AfNode *const *pair = n->in[0]->in;
        if ((pair[0] == x || pair[1] == x) && are_checked_equal(n, pair[pair[0] == x], y, patience - 1))
            return true;
    }
    return x == y;
}

static const AfNode *own_extent(const Place *p, int axis)
{
    AfView own = af_read_view(p->operand);
    return own.extents[(uint32_t)axis + own.rank - p->view.rank];
}

/* The share of the temporary that a place covers, as far as that is known. Repeated elements count again. */
static double share_of(const Temporary *t, const Place *p, bool *is_partial)
{
    double share = 1;
    int free_axes = p->is_once_a_row;
    for (uint32_t i = p->view.rank; i--;)
        if (af_equals(p->view.strides[i], 0) && !af_equals(p->view.extents[i], 1) && free_axes-- <= 0)
            share *= p->view.extents[i]->kind == AF_CONST ? (double)p->view.extents[i]->integer : LONG_AXIS;
    for (uint32_t axis = 0; axis < t->filled.rank; axis++) {
        const AfNode *extent = t->filled.extents[axis];
        if (p->along[axis] < 0 && extent->kind == AF_CONST && p->starts[axis]->kind == AF_CONST)
            share /= (double)extent->integer;
        else
            *is_partial = *is_partial || p->along[axis] < 0 || !af_equals(p->starts[axis], 0) ||
                          !are_checked_equal(p->reader, own_extent(p, p->along[axis]), extent, LONGEST_CHAIN);
    }
    return share;
}

static uint32_t count_nodes(const AfGraph *body)
{
    uint32_t count = 0;
    AF_EACH_NODE (n, body)
        count++;
    return count;
}

/* A scalar loop would call libm for each element, and a scatter cannot copy a table that it overwrites. */
static bool suits(const AfNode *map, const AfNode *reader, int64_t cost)
{
    const AfNode *target = reader->in[AF_MAP_TARGET];
    AfPrim kind = target->prim;
    bool is_product = kind == AF_FOLD && af_equals(target->in[AF_FOLD_PRIM], AF_MUL);
    if ((kind == AF_SCAN || kind == AF_SCATTER || is_product) && cost > STORING_COST)
        return false;
    for (uint32_t i = AF_MAP_SOURCES; i < map->nin && (kind == AF_SCATTER || kind == AF_UNPACKED); i++)
        if (af_table_of(map->in[i]))
            return false;
    return true;
}

static const AfNode *map_that_fills(const AfNode *owner)
{
    for (const AfNode *n = af_is(owner, AF_ALLOCATE) ? owner->next : NULL; n; n = n->next)
        if (n->prim == AF_MAP && af_owner_behind(n->in[AF_MAP_TARGET]) == owner)
            return af_fills_buffer(n) ? n : NULL;
    return NULL;
}

/* For each point, from the arrays that are not broadcast. Neighbours in one array count once. A mask counts
 * as what it is made from, so that of `(x > a) & (x < b)` it is the last that is stored, not the first two.
 */
static int64_t bytes_read(const AfNode *map, int patience)
{
    AfView filled = af_read_view(map->in[AF_MAP_TARGET]);
    int64_t bytes = 0;
    for (uint32_t i = AF_MAP_SOURCES; i < map->nin; i++) {
        AfView view = af_read_view(map->in[i]);
        bool counts = view.prim == AF_VIEW && view.rank == filled.rank;
        for (uint32_t axis = 0; counts && axis < view.rank; axis++)
            counts = !(af_equals(view.extents[axis], 1) || af_equals(view.strides[axis], 0)) ||
                     af_equals(filled.extents[axis], 1);
        for (uint32_t k = AF_MAP_SOURCES; k < i; k++)
            counts &= af_owner_behind(map->in[k]) != view.owner;
        bool is_mask = af_map_body(map)->params.at[i - AF_MAP_SOURCES]->type == AF_BOOL;
        const AfNode *maker =
            is_mask && patience && map->nin > AF_MAP_SOURCES + 1 && view.owner->graph == map->graph
                ? map_that_fills(view.owner)
                : NULL;
        if (counts)
            bytes += maker ? bytes_read(maker, patience - 1) : view.item_bytes->integer;
    }
    return bytes;
}

static bool pays(const Temporary *t)
{
    const AfGraph *body = af_map_body(t->map);
    int64_t cost = af_body_cost(body), sources = body->params.n;
    double times = 0, whole_times = 0;
    int64_t in_reader = 0, readers = 0;
    for (const Place *p = t->places; p < t->places + t->n; p++) {
        bool is_partial = false;
        double share = share_of(t, p, &is_partial);
        times += share;
        whole_times += is_partial ? 0 : share;
        in_reader = p > t->places && p[-1].reader == p->reader ? in_reader + 1 : 1;
        readers += in_reader == 1;
        /* The pieces of a reduction that was written out are worth more, as they would be a vast temporary.
         */
        int64_t most_sources = times < 1.001 && t->n > 1 ? 2 * MOST_SOURCES : MOST_SOURCES;
        if (!suits(t->map, p->reader, cost) || p->reader->nin + in_reader * (sources - 1) > most_sources ||
            count_nodes(af_map_body(p->reader)) + in_reader * count_nodes(body) > LARGEST_BODY)
            return false;
    }
    /* An element that nobody reads may lose an overflow, but no other error. */
    if (whole_times < 0.999 && af_notes_in(body) > (t->n ? AF_OVERFLOWS : AF_NO_NOTES))
        return false;
    /* A scatter works an element at a time, so what it shares with another reader is better ready made. */
    for (const Place *p = t->places; p < t->places + t->n; p++)
        if (readers > 1 && sources > 1 && p->reader->in[AF_MAP_TARGET]->prim == AF_SCATTER)
            return false;
    /* Each reader would fetch the sources anew. */
    if (t->n > 1 &&
        (readers - 1) * bytes_read(t->map, DEEPEST_MASK) > (readers + 2) * t->filled.item_bytes->integer)
        return false;
    if (cost <= TRIVIAL && sources <= 1)
        return true;
    return times < 1.001 || (times - 1) * (double)(cost + 2 * sources) <= STORING_COST + 2 * times;
}

/* --- Fusing --- */

/* A source of the temporary's map, as the reader would read it at a place. */
static AfNode *move_source(AfBuilder *b, const Temporary *t, const Place *p, AfNode *operand)
{
    AfView own = af_spread_view(b, operand, &t->filled), view = p->view;
    view.prim = own.prim;
    view.owner = own.owner;
    view.data = own.data;
    view.item_bytes = own.item_bytes;
    for (uint32_t i = 0; i < view.rank; i++)
        view.strides[i] = af_i64(b, 0);
    for (uint32_t axis = 0; axis < own.rank; axis++) {
        view.data = af_advance_data(b, view.data, p->starts[axis], own.strides[axis]);
        if (p->along[axis] >= 0)
            view.strides[p->along[axis]] = own.strides[axis];
    }
    return af_with_view(b, operand, &view);
}

/* Emits an address afresh, so that the builder knows it when it meets it again. */
static AfNode *renew_address(AfBuilder *b, AfNode *data)
{
    return af_is(data, AF_OFFSET) ? af_offset(b, renew_address(b, data->in[0]), data->in[1], data->in[2])
                                  : data;
}

static AfNode *add_source(AfNewMap *map, AfNode *operand, AfType type)
{
    AfView space = af_read_view(map->operands.at[AF_MAP_TARGET]),
           view = af_spread_view(&map->outer, operand, &space);
    view.data = renew_address(&map->outer, view.data);
    return af_add_source(map, af_with_view(&map->outer, operand, &view), type);
}

static AfNode *compute_at(AfNewMap *map, const Temporary *t, const Place *p)
{
    const AfGraph *body = af_map_body(t->map);
    AfNode **args = AF_NEW(body->module->cx, AfNode *, body->params.n);
    AF_EACH (param, body->params)
        args[param_index] = add_source(
            map, move_source(&map->outer, t, p, t->map->in[AF_MAP_SOURCES + param_index]), param->type);
    return af_inline(&map->body, body, args)[0];
}

/* Returns the first place of the next reader. */
static const Place *fuse_into(Fuser *f, const Temporary *t, const Place *p)
{
    AfNode *reader = p->reader;
    const AfGraph *body = af_map_body(reader);
    AfBuilder b = f->b;
    b.before = reader;
    b.loc = reader->loc;
    b.known = AF_NEW(b.module->cx, AfMap, 1);
    AfNewMap map = af_begin_map(&b, reader->in[AF_MAP_TARGET]);
    AfNode **args = AF_NEW(b.module->cx, AfNode *, body->params.n);
    AF_EACH (param, body->params) {
        AfNode *operand = reader->in[AF_MAP_SOURCES + param_index];
        bool is_ours = p < t->places + t->n && p->reader == reader && p->operand == operand;
        args[param_index] = is_ours ? compute_at(&map, t, p++) : add_source(&map, operand, param->type);
    }
    af_replace_map(reader, &map, body->last->nin, af_inline(&map.body, body, args));
    return p;
}

/* A scalar is read from its scratch space right away, if at all. */
static bool is_unread_fold(const AfNode *map)
{
    const AfNode *fold = map->in[AF_MAP_TARGET],
                 *data = af_view_behind(map->in[AF_MAP_TARGET])->in[AF_VIEW_DATA];
    if (fold->prim != AF_FOLD || !af_is(data, AF_SCRATCH) ||
        !af_equals(fold->in[AF_FOLD_SITE], AF_SITE_NONE) || af_notes_in(af_map_body(map)))
        return false;
    for (const AfNode *n = map->next; n; n = n->next)
        if (n->prim == AF_LOAD && n->in[1] == data)
            return false;
    return true;
}

static void fuse_graph(Fuser *f, AfGraph *g)
{
    Temporary *t = AF_NEW(f->module->cx, Temporary, 1);
    f->b.graph = g;
    AF_EACH_NODE_REVERSE (n, g) {
        if (n->prim == AF_MAP && is_unread_fold(n))
            af_unlink(n);
        if (!n->graph || n->prim != AF_MAP || n->in[AF_MAP_TARGET]->prim != AF_VIEW)
            continue;
        t->map = n;
        t->filled = af_read_view(n->in[AF_MAP_TARGET]);
        t->n = 0;
        if (!af_fills_buffer(n) || !find_places(f, t) || !pays(t))
            continue;
        for (const Place *p = t->places; p < t->places + t->n;)
            p = fuse_into(f, t, p);
        af_unlink(n);
    }
}

void af_fuse(AfModule *m)
{
    AfFlow flow = af_analyse_flow(m->cx, m);
    Fuser f = {m, af_find_escapes(m, &flow), af_builder(m)};
    AF_EACH (g, flow.order)
        fuse_graph(&f, g);
}
