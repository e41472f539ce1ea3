/* refusals.c - finds the places in a typed module that need Python.
 * Each line is named once, and not at all if it only uses what such a place has given. */
#include "aot/aot.h"
#include "ir/build.h"
#include "loops.h"

void af_refuse(AfDraft *d, AfLoc where, const char *why)
{
    AF_EACH (known, d->refusals)
        if (known.where.code == where.code && known.where.line == where.line)
            return;
    AF_PUSH(d->product->cx, d->refusals, (AfRefusal){where, why});
}

const AfSite *af_site_of(const AfDraft *d, const AfNode *n)
{
    bool has_site =
        n->prim == AF_CHECK || n->prim == AF_INDEX || n->prim == AF_LEAVE || n->prim == AF_PYTHON_OP;
    return has_site ? &d->plan->sites.at[n->in[n->nin - 1]->integer] : NULL;
}

static bool uses_object(const AfNode *n)
{
    bool only_passes_it_on = n->prim == AF_SELECT || n->prim == AF_EQ || n->prim == AF_NE ||
                             n->prim == AF_RESULT || af_prims[n->prim].effect == AF_TAIL;
    return (af_touches_object(n) && !only_passes_it_on) || (n->prim >= AF_UNBOX && n->type != AF_BUNDLE);
}

/* An error leaves a routine and all its callers at once. */
static bool is_under_handler(const AfSite *site)
{
    for (const AfFrameRecipe *frame = site->frame; frame; frame = frame->caller)
        if (frame->program->record[frame->next->id])
            return true;
    return false;
}

static const char *check_address(const AfDraft *d, const AfNode *constant)
{
    const AfProduct *product = d->product;
    if (!constant->integer || product->destination == AF_IN_PROCESS)
        return NULL;
    AF_EACH (symbol, d->plan->symbols) {
        if (constant->integer != (int64_t)symbol.name)
            continue;
        bool is_there = !symbol.ufunc || product->destination == AF_FOR_NUMPY || af_has_loop(symbol.name);
        return is_there ? NULL
                        : af_format(product->cx, "NumPy's own loop for %s",
                                    PyUnicode_AsUTF8(af_own(
                                        product->cx, PyObject_GetAttrString(symbol.ufunc, "__name__"))));
    }
    return "a call of a C function of this process";
}

/* It is empty for what only follows from another place. */
static const char *find_reason(const AfDraft *d, const AfNode *n)
{
    const AfSite *site = af_site_of(d, n);
    if (site && site->kind == AF_EXIT_DECLINED && n->prim != AF_CHECK)
        return site->why;
    if (site && site->kind == AF_EXIT_DEPTH && is_under_handler(site))
        return "a handler for the errors of a recursive function";
    const char *why = d->options.in_process && uses_object(n) ? "an operation on a Python object" : NULL;
    for (uint32_t i = 0; i < n->nin && !why; i++)
        if (n->in[i]->kind == AF_CONST && n->in[i]->type == AF_PTR)
            why = check_address(d, n->in[i]);
    return why;
}

void af_find_refusals(AfDraft *d)
{
    const AfNode *follower = NULL;
    AF_EACH (g, d->flow.order) {
        AF_EACH_NODE (n, g) {
            const char *why = find_reason(d, n);
            if (why && *why)
                af_refuse(d, n->loc, why);
            follower = why && !follower ? n : follower;
        }
    }
    if (follower && !d->refusals.n)
        af_refuse(d, follower->loc, "an operation on a Python object");
}

static const AfNode *dead_end_in(const AfDraft *d, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        bool is_sure = n->prim == AF_LEAVE || (n->prim == AF_CHECK && af_equals(n->in[0], false));
        if (is_sure && af_site_of(d, n)->kind == AF_EXIT_PYTHON)
            return n;
    }
    return NULL;
}

void af_refuse_dead_ends(AfDraft *d)
{
    bool *is_passed = AF_NEW(d->product->cx, bool, d->module->ngraphs);
    AfNodes ends = {0};
    AF_EACH (g, d->flow.order) {
        bool is_reached = !g_index;
        AF_EACH (caller, d->flow.of[g->id].callers)
            is_reached |= is_passed[caller->id];
        const AfNode *end = is_reached ? dead_end_in(d, g) : NULL;
        const AfSite *site = af_site_of(d, g->last);
        is_passed[g->id] = is_reached && !end;
        if (end)
            AF_PUSH(d->product->cx, ends, (AfNode *)end);
        /* sys.exit ends in one of the second kind. */
        if (is_passed[g->id] && site && (site->kind == AF_EXIT_RETURN || site->kind == AF_EXIT_LEARN))
            return;
    }
    AF_EACH (end, ends)
        af_refuse(d, end->loc, af_site_of(d, end)->why);
}

bool af_uses_objects(const AfDraft *d)
{
    AF_EACH (g, d->flow.order)
        AF_EACH_NODE (n, g)
            if (uses_object(n))
                return true;
    return false;
}

void af_erase_handles(AfDraft *d)
{
    AfMap numbers = {0};
    AF_EACH (g, d->flow.order) {
        AF_EACH (param, g->params)
            param->type = param->type == AF_HANDLE ? AF_I64 : param->type;
        AF_EACH_NODE (n, g) {
            n->type = n->type == AF_HANDLE ? AF_I64 : n->type;
            for (AfNode **x = n->in; x < n->in + n->nin; x++) {
                if ((*x)->kind != AF_CONST || (*x)->type != AF_HANDLE)
                    continue;
                if (!af_map_get(&numbers, (*x)->id))
                    af_map_add(d->product->cx, &numbers, (*x)->id, af_integer(d->module, AF_I64, numbers.n));
                *x = af_map_get(&numbers, (*x)->id);
            }
        }
    }
}
