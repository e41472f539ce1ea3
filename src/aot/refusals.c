/* refusals.c - finds the places in a typed module that need Python.
 * Each line is named once, and not at all if it only uses what such a place has given. */
#include "aot/aot.h"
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

/* Only the interpreter runs handlers. */
static bool may_be_caught(const AfSite *site)
{
    for (const AfFrameRecipe *frame = site->frame; frame; frame = frame->caller)
        if (frame->program->record[frame->next->id])
            return site->kind == AF_EXIT_RAISES;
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

/* A reason that says more than that an object is used. */
static const char *find_reason(const AfDraft *d, const AfNode *n)
{
    const AfSite *site = af_site_of(d, n);
    if (n->prim == AF_PYTHON_OP)
        return strcmp(site->why, "an exception")     ? site->why
               : site->node->prim == AF_PY_SETGLOBAL ? "an assignment to a global"
                                                     : NULL;
    if (n->prim == AF_LEAVE && (site->kind == AF_EXIT_DECLINED || site->kind == AF_EXIT_LEARN))
        return site->why;
    if (site && may_be_caught(site))
        return af_format(d->product->cx, "a handler for %s", site->why);
    const char *why = NULL;
    for (uint32_t i = 0; i < n->nin && !why && !uses_object(n); i++)
        if (n->in[i]->kind == AF_CONST && n->in[i]->type == AF_PTR)
            why = check_address(d, n->in[i]);
    return why;
}

static const char *describe_object(const AfDraft *d, const AfNode *n)
{
    for (uint32_t i = 0; i < n->nin; i++) {
        PyObject *object =
            n->in[i]->kind == AF_CONST && n->in[i]->type == AF_HANDLE ? (PyObject *)n->in[i]->integer : NULL;
        if (object)
            return af_format(d->product->cx, "an object of type %s",
                             (PyType_Check(object) ? (PyTypeObject *)object : Py_TYPE(object))->tp_name);
    }
    return "an operation on a Python object";
}

/* Marks what is computed from the result of anything that is refused. */
static bool *find_consequences(const AfDraft *d)
{
    bool *follows = AF_NEW(d->product->cx, bool, d->module->nnodes);
    AF_EACH (g, d->flow.order) {
        AF_EACH (param, g->params)
            follows[param->id] = param->type == AF_HANDLE;
        AF_EACH_NODE (n, g)
            for (uint32_t i = 0; i < n->nin; i++)
                follows[n->id] |= follows[n->in[i]->id] || af_is(n->in[i], AF_PYTHON_OP) ||
                                  af_is(n->in[i], AF_NEW_SEQUENCE);
    }
    return follows;
}

static bool is_call(const AfDraft *d, const AfNode *n)
{
    return n->prim == AF_PYTHON_OP && af_site_of(d, n)->names && n->in[0]->in[0]->kind == AF_CONST;
}

void af_find_refusals(AfDraft *d)
{
    enum { REASONS, OBJECTS, ANYTHING };
    const bool *follows = find_consequences(d);
    for (int wanted = REASONS; wanted <= ANYTHING && (wanted < ANYTHING || !d->refusals.n); wanted++) {
        AF_EACH (g, d->flow.order) {
            AF_EACH_NODE (n, g) {
                if (wanted < ANYTHING &&
                    (follows[n->id] ? !is_call(d, n) : n->prim == AF_KEEP || n->prim == AF_UNCHANGED))
                    continue;
                const char *why = find_reason(d, n);
                if (why || (wanted > REASONS && uses_object(n)))
                    af_refuse(d, n->loc, why ? why : describe_object(d, n));
            }
        }
    }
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
