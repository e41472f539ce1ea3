/* maps.c - reading and rewriting maps. */
#include "loop/maps.h"

AfView af_read_view(AfNode *operand)
{
    const AfNode *n = af_view_behind(operand);
    AfView view = {n->prim, n->in[AF_VIEW_OWNER], n->in[AF_VIEW_DATA], n->in[AF_VIEW_ITEM_BYTES],
                   .rank = (n->nin - AF_VIEW_AXES) / 2};
    for (uint32_t axis = 0; axis < view.rank; axis++) {
        view.extents[axis] = n->in[AF_VIEW_AXES + 2 * axis];
        view.strides[axis] = n->in[AF_VIEW_AXES + 2 * axis + 1];
    }
    return view;
}

AfNode *af_emit_view(AfBuilder *b, const AfView *view)
{
    AfNode *operands[AF_VIEW_AXES + 2 * AF_MAX_RANK] = {view->owner, view->data, view->item_bytes};
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        operands[AF_VIEW_AXES + 2 * axis] = view->extents[axis];
        operands[AF_VIEW_AXES + 2 * axis + 1] = view->strides[axis];
    }
    return af_emit(b, view->prim, AF_BUNDLE, AF_VIEW_AXES + 2 * view->rank, operands);
}

AfView af_spread_view(AfBuilder *b, AfNode *operand, const AfView *space)
{
    AfView own = af_read_view(operand), view = own;
    AfNode *zero = af_i64(b, 0);
    uint32_t missing = space->rank - own.rank;
    view.rank = space->rank;
    for (uint32_t axis = 0; axis < space->rank; axis++) {
        bool repeats =
            axis < missing || af_equals(own.extents[axis - missing], 1) || af_equals(space->extents[axis], 1);
        view.extents[axis] = space->extents[axis];
        view.strides[axis] = repeats ? zero : own.strides[axis - missing];
        if (operand->prim == AF_STRETCH && !repeats)
            view.strides[axis] =
                af_select(b, af_op2k(b, AF_EQ, own.extents[axis - missing], 1), zero, view.strides[axis]);
    }
    return view;
}

AfNode *af_with_view(AfBuilder *b, const AfNode *operand, const AfView *view)
{
    AfNode *operands[5] = {af_emit_view(b, view)};
    if (operand->prim <= AF_STRETCH)
        return operands[0];
    memcpy(operands + 1, operand->in + 1, (operand->nin - 1) * sizeof(AfNode *));
    return af_emit(b, operand->prim, AF_BUNDLE, operand->nin, operands);
}

AfNode *af_advance_data(AfBuilder *b, AfNode *data, AfNode *index, AfNode *stride)
{
    return data->type == AF_PTR ? af_offset(b, data, index, stride)
                                : af_op2(b, AF_ADD, data, af_op2(b, AF_MUL, index, stride));
}

/* No slice is longer than its axis, so if the extents are the same in any order, each is whole. */
bool af_is_whole(const AfView *view)
{
    if (!af_is(view->data, AF_DATA) || view->data->in[0] != view->owner || !af_is(view->owner, AF_ALLOCATE))
        return false;
    uint64_t matched = 0;
    for (uint32_t i = 1; i < view->data->nin; i++) {
        uint32_t axis = 0;
        while (axis < view->rank && (matched >> axis & 1 || view->extents[axis] != view->data->in[i] ||
                                     af_equals(view->strides[axis], 0)))
            axis++;
        if (!af_equals(view->data->in[i], 1))
            matched |= (uint64_t)1 << axis;
    }
    for (uint32_t axis = 0; axis < view->rank; axis++)
        matched |= (uint64_t)af_equals(view->extents[axis], 1) << axis;
    return matched == ((uint64_t)1 << view->rank) - 1;
}

bool af_fills_buffer(const AfNode *map)
{
    AfView view = af_read_view(map->in[AF_MAP_TARGET]);
    return map->in[AF_MAP_TARGET]->prim == AF_VIEW && view.owner->graph == map->graph && af_is_whole(&view);
}

bool af_mentions(const AfNode *n, const AfNode *owner)
{
    for (uint32_t i = 0; i < n->nin; i++)
        if (n->in[i] == owner ||
            (n->in[i]->type == AF_BUNDLE && n->in[i]->prim != AF_CALL && af_mentions(n->in[i], owner)))
            return true;
    return false;
}

bool af_uses_buffer(const AfNode *n, const AfNode *owner)
{
    return (af_prims[n->prim].effect != AF_PURE || n->type == AF_REF) && af_mentions(n, owner);
}

static void find_escapes(bool *escapes, const AfNode *n, const AfGraph *user)
{
    for (uint32_t i = 0; i < n->nin; i++) {
        if (n->in[i]->type == AF_REF && n->in[i]->kind != AF_CONST && n->in[i]->graph != user)
            escapes[n->in[i]->id] = true;
        else if (n->in[i]->type == AF_BUNDLE && n->in[i]->prim != AF_CALL && n->in[i]->graph != user)
            find_escapes(escapes, n->in[i], user);
    }
}

bool *af_find_escapes(const AfModule *m, const AfFlow *flow)
{
    bool *escapes = AF_NEW(m->cx, bool, m->nnodes);
    AF_EACH (g, flow->order)
        AF_EACH_NODE (n, g)
            find_escapes(escapes, n, g);
    return escapes;
}

bool af_may_alias(const AfNode *a, const AfNode *b)
{
    if (a->kind == AF_CONST || b->kind == AF_CONST)
        return false;
    if (af_is(b, AF_ALLOCATE) && !af_is(a, AF_ALLOCATE))
        return af_may_alias(b, a);
    bool is_older =
        af_is(b, AF_INPUT) || (b->kind == AF_PARAM && (b->graph->is_entry || b->graph == a->graph));
    return a == b || !af_is(a, AF_ALLOCATE) || !(is_older || af_is(b, AF_ALLOCATE));
}

bool af_map_reads(const AfNode *map, const AfNode *owner)
{
    for (uint32_t i = AF_MAP_SOURCES; i < map->nin; i++)
        if (af_may_alias(af_owner_behind(map->in[i]), owner))
            return true;
    return false;
}

int64_t af_body_cost(const AfGraph *body)
{
    enum { TYPICAL_STEPS = 8 };
    int64_t cost = 0;
    AF_EACH_NODE (n, body) {
        bool divides = n->prim == AF_DIV || n->prim == AF_SQRT;
        bool is_serial = n->prim >= AF_ERF || af_is_complex(n->type);
        if (af_is_library(n->prim))
            cost += is_serial && n->prim != AF_EXP ? 600 : n->prim == AF_POW || is_serial ? 200 : 60;
        else if (n->prim >= AF_FLOORDIV && n->prim <= AF_REM)
            cost += n->in[1]->kind == AF_CONST ? 16 : 32;
        else if (n->prim == AF_FOR)
            cost += (af_is_if(n) ? 1 : TYPICAL_STEPS) * af_body_cost(n->in[0]->callee);
        else if (n->prim == AF_LOAD_IF)
            cost += n->in[1]->kind == AF_PARAM ? 3 : 40;
        else if (af_prims[n->prim].effect == AF_PURE)
            cost += divides ? 12 : 1;
    }
    return cost;
}

AfNotes af_notes_in(const AfGraph *body)
{
    AfNotes worst = AF_NO_NOTES;
    AF_EACH_NODE (n, body) {
        if (n->prim == AF_FOR) {
            AfNotes inner = af_notes_in(n->in[0]->callee);
            worst = Py_MAX(worst, inner);
        } else if (n->prim == AF_NOTE) {
            worst = Py_MAX(worst, af_equals(n->in[1], AF_SITE_FAULT) ? AF_FAULTS : AF_DOMAIN_ERRORS);
        } else if (n->prim == AF_WATCH) {
            const AfNode *result = n->in[3];
            bool is_sum = af_is(result, AF_ADD) || af_is(result, AF_SUB) || af_is(result, AF_MUL) ||
                          af_is(result, AF_FMA);
            bool scales = af_is(result, AF_DIV) && result->in[1]->graph != body;
            worst = Py_MAX(worst, is_sum || scales ? AF_OVERFLOWS : AF_DOMAIN_ERRORS);
        }
    }
    return worst;
}

bool af_stands_in_the_way(const AfNode *n, const AfNode *map)
{
    switch (n->prim) {
    case AF_MAP: return af_map_reads(map, af_owner_behind(n->in[AF_MAP_TARGET]));
    case AF_STORE: return af_map_reads(map, n->in[0]);
    case AF_WATCH:
    case AF_NOTE: return false;
    case AF_NOTED:
        return af_notes_in(af_map_body(map)) >=
               (af_equals(n->in[0], AF_SITE_FAULT) ? AF_FAULTS : AF_OVERFLOWS);
    default: return af_prims[n->prim].effect == AF_WRITES;
    }
}

bool af_can_move(const AfNode *map, const AfNode *to)
{
    for (const AfNode *n = map->next; n != to; n = n->next)
        if (af_stands_in_the_way(n, map))
            return false;
    return true;
}

static void rename_in(AfGraph *g, const AfNode *old, AfNode *new)
{
    AF_EACH_NODE (n, g) {
        for (uint32_t i = 0; i < n->nin; i++) {
            if (af_body(n, i))
                rename_in(af_body(n, i), old, new);
            n->in[i] = n->in[i] == old ? new : n->in[i];
        }
    }
}

void af_rename(const AfFlow *flow, const AfNode *old, AfNode *new)
{
    AF_EACH (g, flow->order)
        rename_in(g, old, new);
}

AfNode *af_identity(AfBuilder *b, AfPrim prim, AfType type)
{
    if (prim == AF_AND)
        return af_integer(b->module, type, -1);
    if (prim != AF_MIN && prim != AF_MAX)
        return af_number(b, type, prim == AF_MUL);
    if (af_is_float(type))
        return af_number(b, type, prim == AF_MIN ? INFINITY : -INFINITY);
    return af_integer(b->module, type, prim == AF_MIN ? af_type_max(type) : af_type_min(type));
}

AfNewMap af_begin_map(const AfBuilder *outer, AfNode *target)
{
    AfNewMap map = {*outer, af_nest(outer, "element"), {0}};
    AF_PUSH(outer->module->cx, map.operands, map.body.graph->self);
    AF_PUSH(outer->module->cx, map.operands, target);
    return map;
}

AfNode *af_add_source(AfNewMap *map, AfNode *operand, AfType type)
{
    AfGraph *body = map->operands.at[AF_MAP_BODY]->callee;
    AF_EACH (param, body->params)
        if (map->operands.at[AF_MAP_SOURCES + param_index] == operand && param->type == type)
            return param;
    AF_PUSH(body->module->cx, map->operands, operand);
    return af_add_param(body, type, map->body.loc);
}

void af_replace_map(AfNode *old, AfNewMap *map, uint32_t n, AfNode *const results[])
{
    af_emit(&map->body, AF_RETURN, AF_VOID, n, results);
    old->nin = map->operands.n;
    old->in = map->operands.at;
}
