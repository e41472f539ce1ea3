/* image.c - the objects that a variant has for constants, in the form that runtime/objects/object.h
 * describes, and the table of characters that goes with them. */
#include "aot/aot.h"
#include "infer/heap/heap.h"
#include "infer/numpy_api.h"

typedef struct {
    AfDraft *d;
    AfContext *cx;
    AfMap numbers; /* one more than each */
    AF_VECTOR(PyObject *) objects;
    AfImage words;
    AfMap states; /* instances of Random, by the bytes objects that stand for their twisters */
} Writer;

static int64_t number_of(Writer *m, PyObject *object)
{
    if (object && !af_map_get(&m->numbers, (uintptr_t)object)) {
        AF_PUSH(m->cx, m->objects, af_own(m->cx, Py_NewRef(object)));
        af_map_add(m->cx, &m->numbers, (uintptr_t)object, (void *)(uintptr_t)m->objects.n);
    }
    return (intptr_t)af_map_get(&m->numbers, (uintptr_t)object) - 1;
}

static void put_word(Writer *m, int64_t word)
{
    AF_PUSH(m->cx, m->words, word);
}

static void put_bytes(Writer *m, const void *bytes, size_t n)
{
    for (size_t at = 0; at < n; at += 8) {
        int64_t word = 0;
        memcpy(&word, (const char *)bytes + at, Py_MIN(n - at, 8));
        put_word(m, word);
    }
}

static void put_object(Writer *m, PyObject *object)
{
    put_word(m, number_of(m, object));
}

/* --- Objects --- */

static void put_number(Writer *m, PyObject *object, const AfPyType *type)
{
    if (af_is_inexact(type->element)) {
        Py_complex z = PyComplex_AsCComplex(object);
        put_bytes(m, (double[]){z.real, z.imag}, 2 * sizeof(double));
        return;
    }
    put_word(m, object == Py_None
                    ? 0
                    : (int64_t)PyLong_AsUnsignedLongLongMask(af_own(m->cx, PyNumber_Long(object))));
    put_word(m, 0);
}

static void put_array(Writer *m, PyObject *object, const AfPyType *type)
{
    PyArrayObject *copy = (PyArrayObject *)af_own(
        m->cx,
        PyArray_NewCopy((PyArrayObject *)object, type->order == AF_ORDER_F ? NPY_FORTRANORDER : NPY_CORDER));
    int64_t strides[AF_MAX_RANK], stride = PyArray_ITEMSIZE(copy);
    for (uint32_t k = 0; k < type->rank; k++) {
        int axis = (int)(type->order == AF_ORDER_F ? k : type->rank - 1 - k);
        strides[axis] = stride;
        stride *= Py_MAX(PyArray_DIM(copy, axis), 1);
    }
    put_word(m, type->rank);
    put_bytes(m, PyArray_DIMS(copy), 8 * (size_t)type->rank);
    put_bytes(m, strides, 8 * (size_t)type->rank);
    put_bytes(m, PyArray_DATA(copy), (size_t)PyArray_NBYTES(copy));
}

static void put_text(Writer *m, PyObject *text)
{
    Py_ssize_t n = PyUnicode_GET_LENGTH(text);
    put_word(m, n);
    put_bytes(m, PyUnicode_AsUCS4(text, AF_NEW(m->cx, Py_UCS4, n + 1), n + 1, 0), 4 * (size_t)n);
}

static void put_items(Writer *m, PyObject *container, AfObjectKind kind)
{
    PyObject *items = af_own(m->cx, PySequence_List(container));
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(items); i++) {
        put_object(m, PyList_GET_ITEM(items, i));
        if (kind == AF_IS_DICT || kind == AF_IS_SET)
            put_object(m, kind == AF_IS_SET ? Py_None : PyDict_GetItem(container, PyList_GET_ITEM(items, i)));
    }
}

static void put_fields(Writer *m, PyObject *instance)
{
    PyObject *all = af_own(m->cx, PyObject_CallOneArg(af_stand_ins(m->cx, "attributes_of"), instance));
    PyObject *state = PyDict_GetItemString(all, " state");
    if (state)
        af_map_add(m->cx, &m->states, (uintptr_t)state, instance);
    AF_EACH (name, af_class_info(m->d->plan, (PyObject *)Py_TYPE(instance))->fields)
        put_object(m, PyDict_GetItem(all, name));
}

/* Writes an object's words, and returns its class word. */
static int64_t put_contents(Writer *m, PyObject *object)
{
    if (object == m->d->request.unbound) {
        put_word(m, 0);
        return AF_IS_UNBOUND;
    }
    const PyObject *generator = af_map_get(&m->states, (uintptr_t)object);
    if (generator) {
        put_bytes(m, PyBytes_AS_STRING(object), (size_t)PyBytes_GET_SIZE(object));
        return AF_CLASS_WORD(AF_IS_TWISTER,
                             m->d->options.program && generator == m->d->options.program->unseeded);
    }
    const AfPyType *type = af_type_of_constant(m->d->plan, object);
    int64_t class =
        type->sort == AF_SORT_WIDE ? AF_CLASS_WORD(AF_IS_INT, 1) : af_class_word(m->d->plan, type);
    switch ((uint32_t) class) {
    case AF_IS_NONE ... AF_IS_NUMPY: put_number(m, object, type); break;
    case AF_IS_TEXT: put_text(m, object); break;
    case AF_IS_ARRAY: put_array(m, object, type); break;
    case AF_IS_INSTANCE: put_fields(m, object); break;
    case AF_IS_CELL: put_object(m, PyCell_GET(object)); break;
    case AF_IS_OPAQUE:
        put_object(m, af_has_fixed_text(object) ? af_own(m->cx, PyObject_Repr(object)) : Py_None);
        put_object(m, af_has_fixed_text(object) ? af_own(m->cx, PyObject_Str(object)) : Py_None);
        break;
    default: put_items(m, object, (uint32_t) class);
    }
    return class;
}

static void put_entries(Writer *m, uint32_t *done)
{
    for (; *done < m->objects.n; ++*done) {
        uint32_t start = m->words.n;
        put_bytes(m, (int64_t[2]){0}, 2 * sizeof(int64_t));
        int64_t class = put_contents(m, m->objects.at[*done]);
        m->words.at[start] = class;
        m->words.at[start + 1] = m->words.n - start - 2;
    }
}

static PyObject *describe_classes(const Writer *m)
{
    PyObject *all = af_own(m->cx, PyTuple_New(1 + m->d->plan->classes.n));
    PyTuple_SET_ITEM(all, 0, Py_NewRef(Py_None));
    AF_EACH (info, m->d->plan->classes)
        PyTuple_SET_ITEM(all, 1 + info_index, Py_NewRef(info->description ? info->description : Py_None));
    return all;
}

/* --- Characters --- */

/* Returns false if a method does not give one character. */
static bool find_step(uint32_t code, const char *method, int32_t *step)
{
    py_auto character = PyUnicode_FromOrdinal((int)code);
    py_auto changed = character ? PyObject_CallMethod(character, method, NULL) : NULL;
    if (!changed)
        PyErr_Clear();
    *step =
        changed && PyUnicode_GET_LENGTH(changed) == 1 ? (int32_t)(PyUnicode_READ_CHAR(changed, 0) - code) : 0;
    return *step || (changed && PyUnicode_GET_LENGTH(changed) == 1);
}

static AfCharacterRun describe_character(uint32_t c)
{
    enum { SIGMA = 0x3a3 }; /* whose small letter depends on its neighbours */
    AfCharacterRun run = {c, .traits = Py_UNICODE_ISPRINTABLE(c) ? AF_CHAR_PRINTABLE : 0};
    run.traits |=
        (Py_UNICODE_ISSPACE(c) ? AF_CHAR_SPACE : 0) | (Py_UNICODE_ISLINEBREAK(c) ? AF_CHAR_LINE_BREAK : 0);
    if (!(run.traits & AF_CHAR_PRINTABLE))
        return run;
    const bool has[] = {Py_UNICODE_ISALPHA(c),   Py_UNICODE_ISDECIMAL(c), Py_UNICODE_ISDIGIT(c),
                        Py_UNICODE_ISNUMERIC(c), Py_UNICODE_ISUPPER(c),   Py_UNICODE_ISLOWER(c),
                        Py_UNICODE_ISTITLE(c)};
    for (size_t i = 0; i < AF_COUNT(has); i++)
        run.traits |= has[i] ? AF_CHAR_ALPHA << i : 0;
    if (run.traits < AF_CHAR_UPPER)
        return run;
    int32_t title;
    if (!find_step(c, "upper", &run.upper) || !find_step(c, "title", &title) || title != run.upper)
        run.traits |= AF_CHAR_ODD_UPPER;
    if (!find_step(c, "lower", &run.lower) || c == SIGMA || run.traits & AF_CHAR_TITLE)
        run.traits |= AF_CHAR_ODD_LOWER;
    return run;
}

static void describe_characters(AfProduct *product)
{
    Writer m = {.cx = product->cx};
    AfCharacterRun last = {0};
    for (uint32_t code = 0; code <= 0x10ffff; code++) {
        AfCharacterRun run = describe_character(code);
        if (code <= 128 || run.traits != last.traits || run.upper != last.upper || run.lower != last.lower)
            put_bytes(&m, &run, sizeof run);
        last = run;
    }
    product->characters = m.words;
}

/* --- The whole --- */

static void number_handles(Writer *m, const AfGraph *g)
{
    AF_EACH_NODE (n, g) {
        for (uint32_t i = 0; i < n->nin; i++) {
            const AfNode *x = n->in[i];
            if (af_body(n, i))
                number_handles(m, af_body(n, i));
            else if (x->kind == AF_CONST && x->type == AF_HANDLE)
                n->in[i] = af_integer(g->module, AF_HANDLE, 1 + number_of(m, (PyObject *)x->integer));
        }
    }
}

AfImage af_write_image(AfDraft *d)
{
    Writer m = {d, d->product->cx, .words.n = 0};
    AfImageHeader header = {0};
    uint32_t done = 0;
    if (!d->product->characters.n)
        describe_characters(d->product);
    put_bytes(&m, &header, sizeof header);
    AfFlow flow = af_analyse_flow(m.cx, d->module);
    AF_EACH (g, flow.order)
        number_handles(&m, g);
    put_entries(&m, &done);
    header.classes = number_of(&m, describe_classes(&m));
    put_entries(&m, &done);

    PyObject *arguments = d->options.program ? d->options.program->arguments : NULL;
    PyObject *limits = af_own(m.cx, PyObject_CallNoArgs(af_stand_ins(m.cx, "find_limits")));
    header.nobjects = m.objects.n;
    header.nruns = d->product->characters.n * sizeof(int64_t) / sizeof(AfCharacterRun);
    header.arguments = (intptr_t)af_map_get(&m.numbers, (uintptr_t)arguments) - 1;
    for (int i = 0; i < 3; i++) {
        header.scalar_limits[i] = PyLong_AsLong(PyTuple_GET_ITEM(limits, i));
        header.array_limits[i] = PyLong_AsLong(PyTuple_GET_ITEM(limits, 3 + i));
    }
    header.summary_has_shape = PyLong_AsLong(PyTuple_GET_ITEM(limits, 6));
    memcpy(m.words.at, &header, sizeof header);
    return m.words;
}
