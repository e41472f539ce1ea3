/* callback.c - a plain C function, in this process, for an export that takes and gives real numbers.
 * Such an export changes nothing, so if it fails, the call can be made again in Python. */
#include "aot/aot.h"
#include "ir/build.h"
#include "opt/opt.h"

static void *find_no_host(const char *Py_UNUSED(name))
{
    return NULL;
}

static AfEntryPoint *link_unit(const AfUnit *unit, AfContext *owner)
{
    return af_link(unit, af_generate(unit, 1, AF_OBJECT_FILE), owner, find_no_host);
}

static AfType type_of(const AfSlot *slot)
{
    return (AfType)(slot->dtype - ANFORA_BOOL + AF_BOOL);
}

/* C expects a narrow integer to fill its register. */
static AfNode *widened(AfBuilder *b, AfNode *x)
{
    return af_is_float(x->type) ? x : af_cast(b, x, AF_I64);
}

static AfNode *call_c(AfBuilder *b, AfType type, const void *function, uint32_t n, AfNode *const args[])
{
    AfNode **operands = AF_NEW(b->module->cx, AfNode *, n + 2);
    operands[0] = af_integer(b->module, AF_REF, 0);
    operands[1] = af_integer(b->module, AF_PTR, (int64_t)function);
    memcpy(operands + 2, args, n * sizeof *args);
    return af_emit(b, AF_FOREIGN, type, n + 2, operands);
}

static void emit_return(AfBuilder *b, AfNode *x)
{
    af_emit(b, AF_RETURN, AF_VOID, x != NULL, (AfNode *[]){x ? widened(b, x) : NULL});
}

/* if (af_call_export(export, {&arguments..., &result})) return fallback(arguments...); else return result; */
static AfModule *write_entry(AfContext *cx, const AfExport *export, const void *fallback)
{
    AfModule *m = af_new_module(cx);
    AfBuilder b = af_builder(m);
    b.graph = af_new_graph(m, "callback");
    b.graph->is_entry = true;
    uint32_t n = export->nparameters, nvalues = n + export->nresults;
    AfNode *nobody = af_integer(m, AF_REF, 0), *value = NULL, **arguments = AF_NEW(cx, AfNode *, n);
    AfNode *pointers = af_emit(&b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(&b, 8 * nvalues + 8)));
    for (uint32_t i = 0; i < nvalues; i++) {
        value = af_emit(&b, AF_SCRATCH, AF_PTR, AF_NODES(af_i64(&b, 8)));
        af_emit(&b, AF_STORE, AF_VOID,
                AF_NODES(nobody, af_offset(&b, pointers, af_i64(&b, i), af_i64(&b, 8)), value));
        if (i < n) {
            AfNode *parameter = af_add_param(b.graph, type_of(&export->slots[i]), AF_NOWHERE);
            af_emit(&b, AF_STORE, AF_VOID, AF_NODES(nobody, value, parameter));
            arguments[i] = widened(&b, parameter);
        }
    }
    AfNode *status = call_c(&b, AF_I64, (const void *)af_call_export,
                            AF_NODES(af_integer(m, AF_PTR, (int64_t) export), pointers));
    AfBuilder fails = af_nest(&b, "fails"), returns = af_nest(&b, "returns");
    af_emit(&b, AF_SWITCH, AF_VOID,
            AF_NODES(af_cast(&b, status, AF_BOOL), fails.graph->self, returns.graph->self));
    AfType result = export->nresults ? type_of(&export->slots[n]) : AF_VOID;
    AfNode *again = call_c(&fails, result, fallback, n, arguments);
    emit_return(&fails, export->nresults ? again : NULL);
    emit_return(&returns,
                export->nresults ? af_emit(&returns, AF_LOAD, result, AF_NODES(nobody, value)) : NULL);
    af_dce(m);
    return m;
}

void *af_link_callback(const AfProduct *product, PyObject *name, const void *fallback)
{
    const AfExport *export = product->exports.at[0];
    AF_EACH (unit, product->units)
        ((AfVariant *)export->variants)[unit_index].code[0] = link_unit(&unit, product->cx);
    AfUnit entry = af_new_unit(write_entry(product->cx, export, fallback), name);
    entry.is_c_function = true;
    return (void *)link_unit(&entry, product->cx);
}
