/* support.c - the host's column of ir/object.def, and the few other functions that code for objects calls.
 * Operands are borrowed. A pack is its length and then its words. */
#include "exec/run.h"
#include "infer/layout.h"
#include "infer/numpy_api.h"

#define AT_SITE AfCall *Py_UNUSED(call), int64_t Py_UNUSED(site)

static const AfSite *site_of(const AfCall *call, int64_t site)
{
    return &((const AfRun *)call)->plan->sites.at[site];
}

/* --- Numbers and strings --- */

typedef struct {
    int64_t value, overflows;
} Reading;

static Reading af_read_int(PyObject *object)
{
    int overflows;
    int64_t value = PyLong_AsLongLongAndOverflow(object, &overflows);
    return (Reading){value, overflows};
}

static int64_t put(PyObject **slot, PyObject *object)
{
    if (object)
        Py_SETREF(*slot, object);
    return object ? 0 : -1;
}

static int64_t af_put_float(PyObject **slot, double value)
{
    return put(slot, PyFloat_FromDouble(value));
}

/* An int of one digit that nothing else refers to can become another of the same sign. */
static int64_t af_put_int(PyObject **slot, int64_t value)
{
    enum { LARGEST_SHARED = 1024 };
    PyObject *old = *slot;
#if PY_VERSION_HEX >= 0x030c0000
    digit *digits = ((PyLongObject *)old)->long_value.ob_digit;
    bool is_alike = PyLong_CheckExact(old) && ((PyLongObject *)old)->long_value.lv_tag == 1 << 3;
#else
    digit *digits = ((PyLongObject *)old)->ob_digit;
    bool is_alike = PyLong_CheckExact(old) && Py_SIZE(old) == 1;
#endif
    if (!is_alike || Py_REFCNT(old) != 1 || value <= LARGEST_SHARED || value > (int64_t)PyLong_MASK)
        return put(slot, PyLong_FromLongLong(value));
    digits[0] = (digit)value;
    return 0;
}

static PyObject *af_box_int(AT_SITE, int64_t value)
{
    return PyLong_FromLongLong(value);
}

static PyObject *af_box_float(AT_SITE, double value)
{
    return PyFloat_FromDouble(value);
}

static PyObject *af_box_character(AT_SITE, uint32_t code)
{
    static PyObject *latin[256];
    if (code >= AF_COUNT(latin))
        return PyUnicode_FromOrdinal((int)code);
    if (!latin[code])
        latin[code] = PyUnicode_FromOrdinal((int)code);
    return Py_XNewRef(latin[code]);
}

static int64_t af_same_text(AT_SITE, PyObject *x, PyObject *y)
{
    return x == y || (PyUnicode_GET_LENGTH(x) == PyUnicode_GET_LENGTH(y) && !PyUnicode_Compare(x, y));
}

static PyObject *af_append_text(AT_SITE, PyObject *text, PyObject *more)
{
    /* Growing in place would move the characters that are to be copied. */
    if (text == more)
        Py_SETREF(text, PyUnicode_Concat(text, more));
    else
        PyUnicode_Append(&text, more);
    return text;
}

/* --- Any type --- */

static PyObject *af_box_words(AfCall *call, int64_t site, const uint64_t *pack)
{
    const AfPyType *type = site_of(call, site)->type;
    PyObject *origin = type->sort == AF_SORT_TUPLE ? (PyObject *)pack[af_count_words(type)] : Py_None;
    if (origin != Py_None)
        return Py_NewRef(origin);
    AfBoxer boxer = {.word = pack + 1};
    py_auto object = af_box(&boxer, type);
    return af_finish_boxing(&boxer) ? Py_XNewRef(object) : NULL;
}

/* An array's strides are read afterwards, so it may be more orderly than is expected. */
static bool has_layout(AfPyType expected, PyObject *array)
{
    uint64_t ignored[AF_LEAF_EXTENTS + 2 * AF_MAX_RANK];
    AfPyType tried = expected;
    for (tried.order = AF_ORDER_C; tried.order <= AF_ORDER_ANY; tried.order++) {
        for (int is_unit = 1; is_unit >= expected.unit_stride; is_unit--) {
            tried.unit_stride = is_unit;
            if ((expected.order == AF_ORDER_ANY || expected.order == tried.order) &&
                af_unbox(&tried, array, &(AfUnboxer){ignored, &(AfBuffer){0}}))
                return true;
        }
    }
    return false;
}

bool af_try_to_unpack(const AfPyType *type, PyObject *object, uint64_t *words)
{
    return type->sort == AF_SORT_ARRAY ? has_layout(*type, object)
                                       : af_unbox(type, object, &(AfUnboxer){words, NULL});
}

static int64_t af_unpack_object(AfCall *call, int64_t site, PyObject *object, uint64_t *words)
{
    return af_try_to_unpack(site_of(call, site)->type, object, words) ? 0 : -1;
}

/* --- Containers and instances --- */

static PyObject *af_new_sequence(AT_SITE, PyTypeObject *class, const uint64_t *pack)
{
    Py_ssize_t n = (Py_ssize_t)pack[0];
    PyObject *sequence = class == &PyList_Type    ? PyList_New(n)
                         : class == &PyTuple_Type ? PyTuple_New(n)
                                                  : class->tp_alloc(class, n);
#if PY_VERSION_HEX >= 0x030e0000
    if (sequence && class != &PyList_Type && n)
        ((PyTupleObject *)sequence)->ob_hash = -1;
#endif
    for (Py_ssize_t i = 0; sequence && i < n; i++)
        PySequence_Fast_ITEMS(sequence)[i] = Py_NewRef((PyObject *)pack[1 + i]);
    return sequence;
}

static PyObject *either(PyObject *object, int64_t number)
{
    return object ? Py_NewRef(object) : PyLong_FromLongLong(number);
}

/* Whether a store would change a global that has been read once for the whole call, or a lookup would miss
 * the value that native code holds. */
static bool is_bypassed(AfRun *run, PyObject *dict, PyObject *key, bool stores)
{
    if (!(run->plan->namespaces & af_namespace_bit(dict)) || !key || !PyUnicode_Check(key))
        return false;
    for (uint32_t i = 0; i < run->plan->bindings.n; i++) {
        const AfBinding *binding = &run->plan->bindings.at[i];
        if (af_namespace_of(binding) == dict && !binding->is_changing && (stores || binding->is_held) &&
            !PyUnicode_Compare(binding->name, key)) {
            run->changed = binding;
            return true;
        }
    }
    return false;
}

static PyObject *af_lookup(AfCall *call, int64_t Py_UNUSED(site), PyObject *dict, PyObject *key,
                           int64_t number, PyObject *otherwise)
{
    if (((AfRun *)call)->plan->held.n && is_bypassed((AfRun *)call, dict, key, false))
        return NULL;
    bool is_absent = false;
    PyObject **slot = af_probe_dict(dict, key, number, false, &is_absent);
    if (slot || is_absent)
        return slot ? *slot : otherwise;
    py_auto boxed = either(key, number);
    PyObject *found = boxed ? PyDict_GetItemWithError(dict, boxed) : NULL;
    return found ? found : PyErr_Occurred() ? NULL : otherwise;
}

static int64_t af_has_key(AT_SITE, PyObject *container, PyObject *key, int64_t number)
{
    bool is_absent = false;
    if (PyDict_Check(container) && (af_probe_dict(container, key, number, false, &is_absent) || is_absent))
        return !is_absent;
    py_auto boxed = either(key, number);
    return !boxed                    ? -1
           : PyDict_Check(container) ? PyDict_Contains(container, boxed)
                                     : PySet_Contains(container, boxed);
}

static int64_t af_append(AT_SITE, PyObject *container, PyObject *item)
{
    if (!PyList_Check(container))
        return PySet_Add(container, item);
    PyListObject *list = (PyListObject *)container;
    if (Py_SIZE(list) >= list->allocated)
        return PyList_Append(container, item);
    list->ob_item[list->ob_base.ob_size++] = Py_NewRef(item);
    return 0;
}

static int64_t af_set_item(AfCall *call, int64_t Py_UNUSED(site), PyObject *dict, PyObject *key,
                           int64_t key_number, PyObject *value, int64_t number)
{
    if (is_bypassed((AfRun *)call, dict, key, true))
        return -1;
    /* CPython may have to start tracking the dict for any other value. */
    bool is_absent, is_number = !value || PyFloat_CheckExact(value) || PyLong_CheckExact(value);
    PyObject **slot = is_number ? af_probe_dict(dict, key, key_number, true, &is_absent) : NULL;
    if (slot)
        return value ? put(slot, Py_NewRef(value)) : af_put_int(slot, number);
    py_auto boxed_key = either(key, key_number);
    py_auto boxed = boxed_key ? either(value, number) : NULL;
    return boxed ? PyDict_SetItem(dict, boxed_key, boxed) : -1;
}

static PyObject *af_new_instance(AT_SITE, PyTypeObject *class)
{
    py_auto nothing = PyTuple_New(0);
    return PyBaseObject_Type.tp_new(class, nothing, NULL);
}

/* The place is an index among the shared keys, or -1 if there is none, or -1 minus the offset of a slot. */
static int64_t af_set_attribute(AfCall *call, int64_t Py_UNUSED(site), PyObject *instance, PyObject *name,
                                int64_t place, PyObject *value)
{
    if (place < -1) {
        Py_XSETREF(*(PyObject **)((char *)instance - 1 - place), Py_NewRef(value));
        return 0;
    }
    if (place >= 0 && af_add_attribute(instance, place, value))
        return 0;
    return is_bypassed((AfRun *)call, af_dict_of(instance), name, true)
               ? -1
               : PyObject_GenericSetAttr(instance, name, value);
}

static int64_t af_lacks(AT_SITE, PyObject *instance, PyObject *name)
{
    PyObject **dict = _PyObject_GetDictPtr(instance);
    return dict && *dict && PyDict_Contains(*dict, name) ? -1 : 0;
}

static PyObject *af_find_name(AfCall *call, int64_t site)
{
    return af_read_binding(&site_of(call, site)->binding);
}

static int64_t af_keep(AfCall *call, int64_t Py_UNUSED(site), int64_t slot, PyObject *object)
{
    AfRun *run = (AfRun *)call;
    PyObject *old = run->kept[slot];
    bool dies = old && old != object && Py_REFCNT(old) == 1;
    Py_XSETREF(run->kept[slot], Py_XNewRef(object));
    return !dies || af_bindings_hold(run, true) ? 0 : -1;
}

static int64_t af_write_back_pack(AfCall *call, int64_t Py_UNUSED(site), const uint64_t *pack)
{
    return af_write_back_words((AfRun *)call, pack + 1) ? 0 : -1;
}

/* --- Operations that CPython carries out --- */

typedef struct {
    AfRun *run;
    const AfSite *site;
    const uint64_t *pack;
    int depth; /* of the next frame to push, counted from the innermost */
    PyObject *result;
} Operation;

static PyObject *evaluate(const AfSite *site, const uint64_t *pack)
{
    PyObject *const *operands = (PyObject *const *)(pack + 1);
    if (!site->names)
        return af_evaluate(site->frame->function, site->node, operands);
    size_t keywords = (size_t)PyTuple_GET_SIZE(site->names);
    return PyObject_Vectorcall(operands[0], operands + 1, pack[0] - 1 - keywords,
                               keywords ? site->names : NULL);
}

static bool evaluate_in_frames(void *data)
{
    Operation *op = data;
    if (op->depth < 0)
        return (op->result = evaluate(op->site, op->pack));
    const AfFrameRecipe *frame = op->site->frame;
    for (int i = 0; i < op->depth; i++)
        frame = frame->caller;
    AfStub *stub = &op->run->stubs[op->depth--];
    if (stub->globals != PyFunction_GET_GLOBALS(frame->function)) {
        af_clear_stub(stub);
        *stub = (AfStub){.globals = PyFunction_GET_GLOBALS(frame->function)};
    }
    return af_run_in_stub(stub, frame->next->loc, evaluate_in_frames, op);
}

/* A module's dict can be reached through an iterator, or as the attributes of any instance. */
static bool reaches_module(AfRun *run, AfPrim prim, PyObject *const *operands)
{
    switch (prim) {
    case AF_PY_NEXT: return run->plan->held.n && af_walks_held(run, operands[0]);
    case AF_PY_GETATTR:
        return run->plan->held.n && is_bypassed(run, af_dict_of(operands[0]), operands[1], false);
    case AF_PY_SETATTR:
    case AF_PY_DELATTR: return is_bypassed(run, af_dict_of(operands[0]), operands[1], true);
    default: return false;
    }
}

static PyObject *af_run_python(AfCall *call, int64_t number, const uint64_t *pack)
{
    Operation op = {(AfRun *)call, site_of(call, number), pack, .depth = 0};
    if (!op.site->names && reaches_module(op.run, op.site->node->prim, (PyObject *const *)(pack + 1)))
        return NULL;
    if (!op.site->is_loud)
        return evaluate(op.site, pack);
    if (!op.run->stubs && !(op.run->stubs = PyMem_Calloc(AF_DEEPEST_INLINING + 1, sizeof(AfStub))))
        return PyErr_NoMemory();
    for (const AfFrameRecipe *frame = op.site->frame->caller; frame; frame = frame->caller)
        op.depth++;
    if (!af_give_warnings(op.run->plan, call->notes, false) || !evaluate_in_frames(&op))
        Py_CLEAR(op.result);
    return op.result;
}

/* Whether the object that an array's leaves were read from, if there is one, would still give them. */
static bool is_as_it_was(const AfPyType *type, const uint64_t *leaves)
{
    PyArrayObject *array = (PyArrayObject *)af_host_of(leaves[AF_LEAF_OWNER]);
    if (!array || leaves[AF_LEAF_IDENTITY])
        return true;
    size_t bytes = type->rank * sizeof *leaves;
    return PyArray_NDIM(array) == (int)type->rank && (uintptr_t)PyArray_DATA(array) == leaves[AF_LEAF_DATA] &&
           af_element_of((PyObject *)PyArray_DESCR(array)) == type->element &&
           !PyArray_ISWRITEABLE(array) == !type->writable &&
           (!bytes || !memcmp(PyArray_DIMS(array), leaves + AF_LEAF_EXTENTS, bytes)) &&
           (PyArray_SIZE(array) < 2 ||
            !memcmp(PyArray_STRIDES(array), leaves + AF_LEAF_EXTENTS + type->rank, bytes));
}

static bool arrays_hold(const AfPyType *type, const uint64_t *leaves)
{
    if (type->sort == AF_SORT_ARRAY)
        return is_as_it_was(type, leaves);
    for (uint32_t i = 0; i < type->nitems; leaves += af_count_words(type->items[i++]))
        if (!arrays_hold(type->items[i], leaves))
            return false;
    return true;
}

static int64_t af_unchanged(AfCall *call, int64_t number, const uint64_t *pack)
{
    AfRun *run = (AfRun *)call;
    const AfSite *site = site_of(call, number);
    if (!af_bindings_hold(run, !site->is_loud))
        return -1;
    if (!site->is_loud)
        return 0;
    AF_EACH (binding, run->plan->bindings)
        if (binding.is_variable && !binding.is_changing &&
            !arrays_hold(binding.type, call->inputs + binding.word))
            return -1;
    AfErrorState errors = {0};
    if (run->plan->has_notes &&
        (!af_read_error_state(&errors) || errors.underflow || errors.exact != run->version->exact))
        return -1;
    call->ignored = errors.ignored;
    return arrays_hold(site->type, pack + 1) ? 0 : -1;
}

void *af_find_support(const char *name)
{
    static const struct {
        const char *name;
        void (*address)(void);
    } functions[] = {
#define HOST(f) {#f, (void (*)(void))(f)},
#define OWN(f)
#define BUNDLE
#define PRIM(id, name, operands, effect, lowering) lowering
#include "ir/object.def"
        HOST(af_put_float) HOST(af_put_int) HOST(af_read_int) HOST(af_take_over) HOST(af_values_in_dict)};
    for (size_t i = 0; i < AF_COUNT(functions); i++)
        if (!strcmp(functions[i].name, name))
            return (void *)functions[i].address;
    return NULL;
}
