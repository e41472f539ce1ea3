/* show_array.c - arrays as NumPy shows them.
 * One walk over the elements that will be shown finds a style for them all, and the next writes them. */
#include "objects/internal.h"

#include <math.h>
#include <stdlib.h>

enum { PREFIX = sizeof "array(" - 1 };

/* Of the real or the imaginary parts. Integers have only the first width. */
typedef struct {
    int64_t before_point, after_point;
    int exponent_width;
    bool has_exponent, has_plus;
    double least, most;   /* of the finite sizes but 0 */
    int64_t longest_word; /* among "nan", "-inf" and the like */
} Style;

typedef struct {
    AfHeap *h;
    const AfArrayObject *array;
    uint32_t dtype;
    bool is_summary, has_commas;
    Style styles[2];
} Printer;

typedef void Visitor(Printer *p, Style *style, const AfObject *element, double x);

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* The index after this one along an axis. */
static int64_t next_shown(const Printer *p, int64_t axis, int64_t i)
{
    int64_t extent = p->array->axes[axis], edge = p->h->printing.edge;
    return p->is_summary && i + 1 == edge && extent > 2 * edge ? extent - edge : i + 1;
}

static const char *step_along(const Printer *p, int64_t axis, const char *data, int64_t i)
{
    return data + i * p->array->axes[p->array->rank + axis];
}

static void walk(Printer *p, int64_t axis, const char *data, Visitor *visit)
{
    if (axis < p->array->rank) {
        for (int64_t i = 0; i < p->array->axes[axis]; i = next_shown(p, axis, i))
            walk(p, axis + 1, step_along(p, axis, data, i), visit);
        return;
    }
    AfNumberObject x = af_read_element(p->dtype, data);
    visit(p, &p->styles[0], &x.head, af_real_of(&x.head));
    if (af_letter_of(&x.head) == 'c')
        visit(p, &p->styles[1], &x.head, x.imag);
}

/* --- Elements --- */

static void find_range(Printer *p, Style *style, const AfObject *element, double x)
{
    int bytes = af_float_bytes(element);
    if (af_is_whole(element) || !isfinite(x) || x == 0)
        return;
    style->most = fmax(style->most, fabs(x));
    style->least = style->least != 0 ? fmin(style->least, fabs(x)) : fabs(x);
    bool has_small =
        style->least < af_round_to(1e-4, bytes) || af_round_to(style->most / style->least, bytes) > 1000;
    style->has_exponent = style->most >= pow(10, (double)p->h->image->array_limits[bytes >> 2]) ||
                          (has_small && !p->h->printing.suppresses);
}

static AfDigits significant_digits(const AfHeap *h, double x, int bytes)
{
    AfDigits d = af_shortest_digits(x, bytes);
    return d.n - 1 > h->printing.precision
               ? af_without_zeros(af_rounded_digits(x, (int)h->printing.precision + 1))
               : d;
}

/* Writes an element without padding, and returns the place of its point, or of its end. */
static int64_t put_bare(AfHeap *h, const Style *style, const AfObject *element, double x)
{
    int64_t point = h->ncodes;
    int bytes = af_float_bytes(element);
    af_put_utf8(h, style->has_plus && (!signbit(x) || isnan(x)) ? "+" : "");
    if (af_is_whole(element) || !isfinite(x)) {
        af_is_whole(element) ? af_show(h, element, AF_AS_STR) : af_show_real(h, x, bytes, false);
        return h->ncodes;
    }
    af_put_utf8(h, signbit(x) ? "-" : "");
    AfDigits d = style->has_exponent ? significant_digits(h, x, bytes) : af_shortest_digits(x, bytes);
    if (style->has_exponent) {
        d = d.n > style->after_point ? d : af_rounded_digits(x, (int)style->after_point + 1);
        af_put_scientific(h, d, true, style->exponent_width);
    } else if (d.n - 1 - d.exponent <= h->printing.precision && d.exponent < d.n) {
        af_put_positional(h, d);
    } else {
        af_put_decimal(h, fabs(x), 'f', h->printing.precision, true);
        while (h->codes[h->ncodes - 1] == '0')
            h->ncodes--;
    }
    while (h->codes[point] != '.')
        point++;
    return point;
}

static void find_widths(Printer *p, Style *style, const AfObject *element, double x)
{
    AfHeap *h = p->h;
    int64_t mark = h->ncodes, point = put_bare(h, style, element, x);
    if (!isfinite(x)) {
        style->longest_word = larger(style->longest_word, point - mark);
    } else if (style->has_exponent) {
        AfDigits d = significant_digits(h, x, af_float_bytes(element));
        style->after_point = larger(style->after_point, d.n - 1);
        style->exponent_width = abs(d.exponent) > 99 ? 3 : style->exponent_width;
    } else {
        style->after_point = larger(style->after_point, h->ncodes - point - 1);
    }
    if (isfinite(x))
        style->before_point = larger(style->before_point, point - mark);
    h->ncodes = mark;
}

static void put_element(Printer *p, Style *style, const AfObject *element, double x)
{
    AfHeap *h = p->h;
    int64_t right =
        af_is_whole(element) ? 0 : 1 + style->after_point + style->has_exponent * (2 + style->exponent_width);
    int64_t width = larger(style->before_point + right, style->longest_word);
    int64_t mark = h->ncodes, point = put_bare(h, style, element, x);
    af_insert_codes(h, mark, ' ', width - (isfinite(x) ? right : 0) - (point - mark));
    int64_t padding = width - (h->ncodes - mark);
    af_put_utf8(h, style->has_plus ? "j" : "");
    af_insert_codes(h, h->ncodes, ' ', padding);
}

/* --- Lines --- */

static void put_row(Printer *p, const char *data, int64_t indent, int64_t width)
{
    AfHeap *h = p->h;
    int64_t axis = p->array->rank - 1, line = h->ncodes - indent;
    for (int64_t i = 0, previous = -1; i < p->array->axes[axis];) {
        af_put_utf8(h, !i ? "" : p->has_commas ? ", " : " ");
        int64_t word = h->ncodes;
        if (previous + 1 < i) {
            af_put_utf8(h, "...");
            previous = i - 1;
        } else {
            walk(p, axis + 1, step_along(p, axis, data, i), put_element);
            previous = i;
            i = next_shown(p, axis, i);
        }
        if (h->ncodes - line >= width && word - line > indent) {
            int64_t end = word;
            while (h->codes[end - 1] == ' ')
                end--;
            memmove(h->codes + end + 1, h->codes + word, (size_t)(h->ncodes - word) * sizeof *h->codes);
            h->ncodes -= word - end - 1;
            h->codes[end] = '\n';
            line = end + 1;
            af_insert_codes(h, line, ' ', indent);
        }
    }
}

static void put_line_break(Printer *p, int64_t axis, int64_t indent)
{
    af_put_utf8(p->h, p->has_commas ? "," : "");
    af_insert_codes(p->h, p->h->ncodes, '\n', p->array->rank - axis - 1);
    af_insert_codes(p->h, p->h->ncodes, ' ', indent);
}

static void put_block(Printer *p, int64_t axis, const char *data, int64_t indent, int64_t width)
{
    af_put_code(p->h, '[');
    if (axis + 1 == p->array->rank)
        put_row(p, data, indent, width);
    for (int64_t i = 0, next; axis + 1 < p->array->rank && i < p->array->axes[axis]; i = next) {
        if (i)
            put_line_break(p, axis, indent);
        put_block(p, axis + 1, step_along(p, axis, data, i), indent + 1, width - 1);
        if ((next = next_shown(p, axis, i)) > i + 1) {
            put_line_break(p, axis, indent);
            af_put_utf8(p->h, "...");
        }
    }
    af_put_code(p->h, ']');
}

static void put_elements(Printer *p)
{
    p->styles[0] =
        (Style){.exponent_width = 2, .before_point = p->dtype >> 8 == 'b' && p->array->rank ? 5 : 0};
    p->styles[1] = (Style){.exponent_width = 2, .has_plus = true};
    walk(p, 0, p->array->data, find_range);
    walk(p, 0, p->array->data, find_widths);
    if (p->array->rank)
        put_block(p, 0, p->array->data, 1 + PREFIX * p->has_commas,
                  p->h->printing.line_width - p->has_commas);
    else
        walk(p, 0, p->array->data, put_element);
}

/* What a repr has to say beside the elements. */
static void put_arguments(Printer *p, int64_t start, int64_t size)
{
    AfHeap *h = p->h;
    bool has_shape = size ? p->is_summary && h->image->summary_has_shape : p->array->rank > 1;
    bool is_usual = p->dtype == AF_DTYPE_CODE('f', 8) || p->dtype == AF_DTYPE_CODE('i', 8) ||
                    p->dtype == AF_DTYPE_CODE('c', 16) || p->dtype == AF_DTYPE_CODE('b', 1);
    int64_t word = h->ncodes + 2, line = h->ncodes;
    if (has_shape) {
        af_put_utf8(h, ", shape=(");
        for (int64_t axis = 0; axis < p->array->rank; axis++)
            af_put_printf(h, axis ? ", %lld" : "%lld", (long long)p->array->axes[axis]);
        af_put_utf8(h, p->array->rank == 1 ? ",)" : ")");
    }
    if (!is_usual || !size) {
        af_put_utf8(h, ", dtype=");
        af_put_dtype(h, p->dtype);
    }
    while (line > start && h->codes[line - 1] != '\n')
        line--;
    if (h->ncodes > word && h->ncodes - line >= h->printing.line_width) {
        h->codes[word - 1] = '\n';
        af_insert_codes(h, word, ' ', PREFIX);
    }
}

void af_show_array(AfHeap *h, const AfArrayObject *array, AfManner manner)
{
    int64_t size = 1, start = h->ncodes;
    for (int64_t axis = 0; axis < array->rank; axis++)
        size *= array->axes[axis];
    Printer p = {h, array, array->head.variety & 0xffff, size > h->printing.threshold,
                 .has_commas = manner != AF_AS_STR};
    if (!p.has_commas && !array->rank) {
        AfNumberObject x = af_read_element(p.dtype, array->data);
        af_show(h, &x.head, manner);
        return;
    }
    af_put_utf8(h, p.has_commas ? "array(" : "");
    size ? put_elements(&p) : af_put_utf8(h, "[]");
    if (p.has_commas)
        put_arguments(&p, start, size);
    af_put_utf8(h, p.has_commas ? ")" : "");
}

/* (the fields of AfPrintOptions, each of which may be None) */
AfObject *af_do_set_print_options(AfTask t)
{
    AfPrintOptions *o = &t.h->printing;
    int64_t *fields[] = {&o->precision, &o->threshold, &o->edge, &o->line_width, &o->suppresses};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        *fields[i] = af_index_argument(t.h, t.x[i], *fields[i]);
    if (o->precision < 0 || o->edge < 1 || o->edge > INT32_MAX)
        af_unsupported(t.h, "this print option");
    return AF_NONE_OBJECT;
}
