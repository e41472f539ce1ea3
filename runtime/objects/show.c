/* show.c - str(), repr() and ascii() of objects. */
#include "objects/internal.h"

#include <math.h>

const char *af_kind_name(const AfObject *o)
{
    static const char *const names[AF_IS_OPAQUE + 1] = {
        [AF_IS_NONE] = "NoneType",     [AF_IS_BOOL] = "bool",           [AF_IS_INT] = "int",
        [AF_IS_FLOAT] = "float",       [AF_IS_COMPLEX] = "complex",     [AF_IS_NUMPY] = "numpy.generic",
        [AF_IS_TEXT] = "str",          [AF_IS_LIST] = "list",           [AF_IS_DICT] = "dict",
        [AF_IS_SET] = "set",           [AF_IS_ARRAY] = "numpy.ndarray", [AF_IS_TUPLE] = "tuple",
        [AF_IS_FUNCTION] = "function",
    };
    return names[o->kind] ? names[o->kind] : "object";
}

/* --- Numbers --- */

void af_show_real(AfHeap *h, double x, int bytes, bool ends_in_zero)
{
    if (signbit(x) && !isnan(x))
        af_put_code(h, '-');
    if (!isfinite(x)) {
        af_put_utf8(h, isnan(x) ? "nan" : "inf");
        return;
    }
    AfDigits d = af_shortest_digits(x, bytes);
    if (x != 0 && (fabs(x) < 1e-4 || fabs(x) >= pow(10, (double)h->image->scalar_limits[bytes >> 2]))) {
        af_put_scientific(h, d, false, 2);
        return;
    }
    af_put_positional(h, d);
    if (h->codes[h->ncodes - 1] == '.' && ends_in_zero)
        af_put_code(h, '0');
    else if (h->codes[h->ncodes - 1] == '.')
        h->ncodes--;
}

static void show_complex(AfHeap *h, const AfNumberObject *z, bool has_brackets)
{
    bool has_real = z->real != 0 || signbit(z->real);
    af_put_utf8(h, has_real && has_brackets ? "(" : "");
    if (has_real) {
        af_show_real(h, z->real, af_float_bytes(&z->head), false);
        af_put_utf8(h, signbit(z->imag) && !isnan(z->imag) ? "" : "+");
    }
    af_show_real(h, z->imag, af_float_bytes(&z->head), false);
    af_put_utf8(h, has_real && has_brackets ? "j)" : "j");
}

void af_put_dtype(AfHeap *h, uint32_t dtype)
{
    char letter = (char)(dtype >> 8);
    const char *name = letter == 'i' ? "int" : letter == 'u' ? "uint" : letter == 'f' ? "float" : "complex";
    if (letter == 'b')
        af_put_utf8(h, "bool");
    else
        af_put_printf(h, "%s%u", name, 8 * (dtype & 255));
}

static void show_number(AfHeap *h, const AfNumberObject *x, AfManner manner)
{
    char letter = af_letter_of(&x->head);
    bool names_type = x->head.kind == AF_IS_NUMPY && manner != AF_AS_STR;
    if (letter == 'b') {
        af_put_printf(h, names_type ? "np.%s_" : "%s", x->whole ? "True" : "False");
        return;
    }
    if (names_type) {
        af_put_utf8(h, "np.");
        af_put_dtype(h, x->head.variety);
        af_put_code(h, '(');
    }
    if (letter == 'c')
        show_complex(h, x, !names_type);
    else if (letter == 'f')
        af_show_real(h, x->real, af_float_bytes(&x->head), true);
    else
        af_put_whole(h, af_whole_of(&x->head), (AfSpec){.precision = -1});
    if (names_type)
        af_put_code(h, ')');
}

/* --- Strings --- */

static void put_escape(AfHeap *h, uint32_t c)
{
    if (c == '\t' || c == '\n' || c == '\r')
        af_put_utf8(h, c == '\t' ? "\\t" : c == '\n' ? "\\n" : "\\r");
    else
        af_put_printf(h, c < 0x100 ? "\\x%02x" : c < 0x10000 ? "\\u%04x" : "\\U%08x", c);
}

static bool has_code(AfCodes text, uint32_t code)
{
    return af_search_codes(text, (AfCodes){&code, 1}, 0) >= 0;
}

static void show_quoted(AfHeap *h, AfCodes text, AfManner manner)
{
    uint32_t quote = has_code(text, '\'') && !has_code(text, '"') ? '"' : '\'';
    af_put_code(h, quote);
    for (const uint32_t *c = text.at; c < text.at + text.n; c++) {
        if (*c == quote || *c == '\\')
            af_put_code(h, '\\');
        if (af_character(h, *c).traits & AF_CHAR_PRINTABLE && (*c < 0x80 || manner != AF_AS_ASCII))
            af_put_code(h, *c);
        else
            put_escape(h, *c);
    }
    af_put_code(h, quote);
}

/* --- Containers --- */

static void show_items(AfHeap *h, AfItems items, const AfRecord *names, AfManner manner)
{
    for (int64_t i = 0; i < items.n; i++) {
        af_put_utf8(h, i ? ", " : "");
        if (names) {
            af_put_codes(h, af_codes_of(names->items[i]));
            af_put_code(h, '=');
        }
        if (!items.at[i])
            af_throw(h, "AttributeError", "an attribute that is not set");
        af_show(h, items.at[i], manner);
    }
}

static void show_entries(AfHeap *h, const AfDict *dict, AfDictPart part, bool as_pairs, AfManner manner)
{
    const char *separator = "";
    AF_EACH_ENTRY (entry, dict) {
        af_put_utf8(h, separator);
        separator = ", ";
        af_put_utf8(h, as_pairs ? "(" : "");
        af_show(h, part == AF_VALUES ? entry->value : entry->key, manner);
        if (part == AF_ENTRIES) {
            af_put_utf8(h, as_pairs ? ", " : ": ");
            af_show(h, entry->value, manner);
        }
        af_put_utf8(h, as_pairs ? ")" : "");
    }
}

static void show_fields(AfHeap *h, const AfObject *o, AfManner manner)
{
    if (!(af_class_traits(h, o) & AF_SHOWS_FIELDS))
        af_unsupported(h, "showing this instance");
    const AfRecord *class = af_description_of(h, o), *names = AF_AS(AfRecord, class->items[1]);
    af_put_codes(h, af_codes_of(class->items[0]));
    af_put_code(h, '(');
    show_items(h, (AfItems){AF_AS(AfRecord, o)->items, names->size}, names, manner);
    af_put_code(h, ')');
}

static void show_container(AfHeap *h, const AfObject *o, AfManner manner)
{
    static const char *const views[] = {"dict_keys([", "dict_values([", "dict_items(["};
    if (o->kind == AF_IS_LIST) {
        af_put_utf8(h, o->variety ? "deque([" : "[");
        show_items(h, af_items_in(h, o), NULL, manner);
        af_put_utf8(h, o->variety ? "])" : "]");
    } else if (o->kind == AF_IS_TUPLE && !o->variety) {
        af_put_code(h, '(');
        show_items(h, af_items_in(h, o), NULL, manner);
        af_put_utf8(h, af_items_in(h, o).n == 1 ? ",)" : ")");
    } else if (o->kind == AF_IS_DICT && o->variety == AF_PLAIN_DICT) {
        af_put_code(h, '{');
        show_entries(h, AF_AS(AfDict, o), AF_ENTRIES, false, manner);
        af_put_code(h, '}');
    } else if (o->kind == AF_IS_RANGE) {
        AfObject **bounds = AF_AS(AfRecord, o)->items;
        af_put_utf8(h, "range(");
        show_items(h, (AfItems){bounds, af_whole_of(bounds[2]) == 1 ? 2 : 3}, NULL, manner);
        af_put_code(h, ')');
    } else if (o->kind == AF_IS_VIEW) {
        af_put_utf8(h, views[o->variety]);
        show_entries(h, AF_AS(AfDict, AF_AS(AfRecord, o)->items[0]), o->variety, o->variety == AF_ENTRIES,
                     manner);
        af_put_utf8(h, "])");
    } else if (o->kind == AF_IS_TUPLE || o->kind == AF_IS_INSTANCE) {
        show_fields(h, o, manner);
    } else {
        af_unsupported(h, "showing this object");
    }
}

/* Named tuples do not look out for themselves: what is between them does. */
static const char *stand_in_if_visited(const AfHeap *h, const AfObject *o)
{
    for (const AfVisit *visit = h->visits; visit; visit = visit->outer)
        if (visit->container == o)
            return o->kind == AF_IS_LIST    ? "[...]"
                   : o->kind == AF_IS_DICT  ? "{...}"
                   : o->kind != AF_IS_TUPLE ? "..."
                   : o->variety             ? NULL
                                            : "(...)";
    return NULL;
}

void af_show(AfHeap *h, const AfObject *o, AfManner manner)
{
    const AfObject *name = o->kind == AF_IS_OPAQUE ? AF_AS(AfRecord, o)->items[manner == AF_AS_STR] : NULL;
    if (o->kind == AF_IS_NONE) {
        af_put_utf8(h, "None");
    } else if (af_letter_of(o)) {
        show_number(h, AF_AS(AfNumberObject, o), manner);
    } else if (af_is_given(name) || (o->kind == AF_IS_TEXT && manner == AF_AS_STR)) {
        af_put_codes(h, af_codes_of(name ? name : o));
    } else if (o->kind == AF_IS_TEXT) {
        show_quoted(h, af_codes_of(o), manner);
    } else if (o->kind == AF_IS_ARRAY) {
        af_show_array(h, AF_AS(AfArrayObject, o), manner);
    } else if (o->kind == AF_IS_INSTANCE && af_class_traits(h, o) & AF_SHOWS_ARGUMENTS) {
        af_show_error(h, o, manner);
    } else if (stand_in_if_visited(h, o)) {
        af_put_utf8(h, stand_in_if_visited(h, o));
    } else {
        AfVisit visit;
        af_visit(h, &visit, o);
        show_container(h, o, manner == AF_AS_ASCII ? manner : AF_AS_REPR);
        h->visits = visit.outer;
    }
}

bool af_is_plain(const AfObject *o)
{
    for (int64_t i = 0; o->kind == AF_IS_TUPLE && i < AF_AS(AfRecord, o)->size; i++)
        if (AF_AS(AfRecord, o)->items[i]->kind > AF_IS_TEXT)
            return false;
    return o->kind <= AF_IS_TEXT || (o->kind == AF_IS_TUPLE && !o->variety);
}

AfObject *af_do_show(AfTask t)
{
    if (t.x[0] && t.x[0]->kind == AF_IS_TEXT && t.how == AF_AS_STR)
        return af_retain(t.x[0]);
    if (t.x[0])
        af_show(t.h, t.x[0], t.how);
    return af_take_string(t.h, 0);
}
