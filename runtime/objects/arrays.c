/* arrays.c - arrays made of nested lists. The compiler has chosen the dtype and the rank from what they may
 * hold, and here that is checked against what they do. */
#include "objects/internal.h"

#include <math.h>

typedef struct {
    AfHeap *h;
    const AfArrayObject *array;
    AfObject element; /* has the array's dtype */
    uint32_t final;   /* the dtype that it is about to get, or 0 */
    char *next;
    bool needs_dtype; /* some item does, so NumPy would have chosen it too */
} Filler;

static bool is_sequence(const AfObject *o)
{
    return o->kind == AF_IS_LIST || o->kind == AF_IS_TUPLE;
}

/* (items, axis) */
AfObject *af_do_extent(AfTask t)
{
    const AfObject *o = t.x[0];
    int64_t axis = af_index_argument(t.h, t.x[1], 0);
    for (; axis && is_sequence(o) && af_items_in(t.h, o).n; axis--)
        o = *af_items_in(t.h, o).at;
    if (o->kind == AF_IS_ARRAY)
        return af_new_int(t.h, AF_AS(AfArrayObject, o)->axes[axis]);
    if (axis)
        af_unsupported(t.h, "an array of fewer axes, made of an empty list,");
    return af_new_int(t.h, af_items_in(t.h, o).n);
}

static void store_real(Filler *f, double x, int bytes)
{
    memcpy(f->next, bytes == 4 ? (void *)&(float){(float)x} : &x, (size_t)bytes);
    f->next += bytes;
}

/* A cast of the array would wrap, where NumPy looks at each of Python's numbers. */
static void check_range(const Filler *f, const AfObject *o)
{
    char letter = (char)(f->final >> 8);
    if ((letter != 'i' && letter != 'u') || (o->kind != AF_IS_INT && o->kind != AF_IS_FLOAT))
        return;
    long double x = o->kind == AF_IS_INT ? (long double)af_whole_of(o) : trunc(af_real_of(o));
    double end = ldexp(1, 8 * (int)(f->final & 255) - (letter == 'i'));
    if (!(x >= (letter == 'i' ? -end : 0) && x < end))
        af_throw(f->h, isnan(x) ? "ValueError" : "OverflowError",
                 "a number that is out of range for its dtype");
}

static void store(Filler *f, const AfObject *o)
{
    char letter = af_letter_of(&f->element);
    int bytes = f->element.variety & 255, part = af_float_bytes(&f->element);
    if (!af_letter_of(o) || part == 2 || (af_is_whole(&f->element) && !af_is_whole(o)))
        af_unsupported(f->h, "an array made of these items");
    check_range(f, o);
    f->needs_dtype |= af_letter_of(o) == letter;
    if (af_is_whole(&f->element)) {
        memcpy(f->next, &AF_AS(AfNumberObject, o)->whole, (size_t)bytes);
        f->next += bytes;
        return;
    }
    store_real(f, af_real_of(o), part);
    if (letter == 'c')
        store_real(f, af_letter_of(o) == 'c' ? AF_AS(AfNumberObject, o)->imag : 0, part);
}

static void check_extent(const Filler *f, int64_t axis, int64_t extent)
{
    if (axis == f->array->rank || extent != f->array->axes[axis])
        af_throw(f->h, "ValueError", "an array made of sequences of different lengths");
}

static void copy_elements(Filler *f, int64_t axis, const AfArrayObject *source, const char *data)
{
    int64_t own = axis - (f->array->rank - source->rank);
    if (own == source->rank) {
        AfNumberObject x = af_read_element(source->head.variety & 0xffff, data);
        store(f, &x.head);
        return;
    }
    check_extent(f, axis, source->axes[own]);
    f->needs_dtype = true;
    for (int64_t i = 0; i < source->axes[own]; i++)
        copy_elements(f, axis + 1, source, data + i * source->axes[source->rank + own]);
}

static void fill(Filler *f, int64_t axis, const AfObject *o)
{
    if (o->kind == AF_IS_ARRAY) {
        copy_elements(f, axis, AF_AS(AfArrayObject, o), AF_AS(AfArrayObject, o)->data);
    } else if (axis == f->array->rank) {
        store(f, o);
    } else {
        AfItems items = af_items_in(f->h, o);
        check_extent(f, axis, items.n);
        for (int64_t i = 0; i < items.n; i++)
            fill(f, axis + 1, items.at[i]);
    }
}

/* (a new array in C order, items, the dtype that it is about to get) */
AfObject *af_do_fill_array(AfTask t)
{
    const AfArrayObject *array = AF_AS(AfArrayObject, t.x[0]);
    Filler f = {
        t.h,         array, {-1, AF_IS_NUMPY, array->head.variety & 0xffff}, (uint32_t)af_whole_of(t.x[2]),
        array->data, false};
    fill(&f, 0, t.x[1]);
    if (f.next == array->data)
        f.needs_dtype |= f.element.variety == AF_DTYPE_CODE('f', 8);
    if (!f.needs_dtype && !f.final)
        af_unsupported(t.h, "an array whose dtype depends on what a list happens to hold");
    return AF_NONE_OBJECT;
}
