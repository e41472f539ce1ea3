/* templates.c - the % operator of strings, and str.format(). */
#include "objects/internal.h"

#include <math.h>

/* Takes the text up to one of some characters off the front. */
static AfCodes take_until(AfCodes *text, const char *characters)
{
    AfCodes before = {text->at, 0};
    while (text->n && !af_accept(&(AfCodes){text->at, 1}, characters)) {
        af_accept(text, NULL);
        before.n++;
    }
    return before;
}

static const AfObject *value_named(AfHeap *h, const AfObject *dict, AfCodes name)
{
    if (dict->kind != AF_IS_DICT)
        af_throw(h, "TypeError", "format requires a mapping");
    if (dict->variety != AF_PLAIN_DICT)
        af_unsupported(h, "formatting with a subclass of dict");
    AfObject *key = af_new_string(h, name);
    const AfDictEntry *entry = af_find_entry(h, AF_AS(AfDict, dict), key);
    if (!entry)
        af_throw_missing(h, key);
    af_release(h, key);
    return entry->value;
}

static AfManner manner_for(uint32_t letter)
{
    return letter == 's' ? AF_AS_STR : letter == 'r' ? AF_AS_REPR : AF_AS_ASCII;
}

/* --- The operator --- */

static const AfObject *next_value(AfHeap *h, AfItems *values)
{
    if (!values->n--)
        af_throw(h, "TypeError", "not enough arguments for format string");
    return *values->at++;
}

static AfSpec read_conversion(AfHeap *h, AfCodes *text, AfItems *values)
{
    AfSpec spec = {.align = '>', .precision = -1};
    for (uint32_t flag; (flag = af_accept(text, "-+ #0"));) {
        spec.align = flag == '-' ? '<' : spec.align;
        spec.sign = flag == '+' || (flag == ' ' && !spec.sign) ? flag : spec.sign;
        spec.is_alternate |= flag == '#';
        spec.has_zero |= flag == '0';
    }
    spec.width = af_read_count(h, text);
    if (spec.width < 0 && af_accept(text, "*")) {
        spec.width = af_index_argument(h, next_value(h, values), 0);
        spec.align = spec.width < 0 ? '<' : spec.align;
        spec.width = spec.width < 0 ? -(spec.width + 1) + 1 : spec.width;
    }
    if (af_accept(text, ".")) {
        spec.precision =
            af_accept(text, "*") ? af_index_argument(h, next_value(h, values), 0) : af_read_count(h, text);
        spec.precision = spec.precision < 0 ? 0 : spec.precision;
    }
    af_accept(text, "hlL");
    spec.type = af_accept(text, "diuoxXeEfFgGcsra");
    if (!spec.type || spec.precision > INT32_MAX)
        af_throw(h, "ValueError", "a conversion that is not valid in a format string");
    spec.has_zero &= spec.align == '>' && !strchr("csra", (int)spec.type);
    spec.align = spec.has_zero ? '=' : spec.align;
    return spec;
}

static AfWhole whole_for(AfHeap *h, const AfObject *value, uint32_t type)
{
    if (af_is_whole(value))
        return af_whole_of(value);
    if (!strchr("diu", (int)type))
        af_throw(h, "TypeError", "%%%c format: an integer is required, not %s", (char)type,
                 af_kind_name(value));
    double x = af_real_argument(h, value);
    if (!(fabs(x) < 0x1p64))
        af_throw(h, isnan(x) ? "ValueError" : "OverflowError", "a float that is no int of 64 bits");
    return (AfWhole)x;
}

static void put_conversion(AfHeap *h, const AfObject *value, AfSpec spec)
{
    int64_t mark = h->ncodes;
    if (strchr("sra", (int)spec.type)) {
        af_show(h, value, manner_for(spec.type));
        af_finish_text(h, mark, spec);
    } else if (value->kind == AF_IS_ARRAY) {
        af_unsupported(h, "an array as a number");
    } else if (strchr("eEfFgG", (int)spec.type)) {
        af_put_real(h, af_real_argument(h, value), spec);
    } else if (spec.type == 'c') {
        bool is_character = value->kind == AF_IS_TEXT && af_codes_of(value).n == 1;
        af_put_whole(h, is_character ? *af_codes_of(value).at : whole_for(h, value, spec.type),
                     (AfSpec){.type = 'c', .align = spec.align, .width = spec.width});
    } else {
        spec.least_digits = spec.precision;
        af_put_whole(h, whole_for(h, value, spec.type), spec);
    }
}

AfObject *af_do_interpolate(AfTask t)
{
    AfHeap *h = t.h;
    AfCodes text = af_codes_of(t.x[0]);
    AfObject *only = t.x[1], *named;
    AfItems values = only->kind == AF_IS_TUPLE ? af_items_in(h, only) : (AfItems){&only, 1};
    for (af_put_codes(h, take_until(&text, "%")); af_accept(&text, "%");
         af_put_codes(h, take_until(&text, "%"))) {
        if (af_accept(&text, "%")) {
            af_put_code(h, '%');
            continue;
        }
        if (af_accept(&text, "(")) {
            named = (AfObject *)value_named(h, only, take_until(&text, ")"));
            values = (AfItems){&named, 1};
            af_accept(&text, ")");
        }
        AfSpec spec = read_conversion(h, &text, &values);
        put_conversion(h, next_value(h, &values), spec);
    }
    bool has_items = only->kind == AF_IS_DICT || only->kind == AF_IS_LIST || only->kind == AF_IS_ARRAY;
    if (values.n && !has_items)
        af_throw(h, "TypeError", "not all arguments converted during string formatting");
    return af_take_string(h, 0);
}

/* --- The method --- */

typedef struct {
    AfHeap *h;
    AfItems values;
    const AfObject *named;
    int64_t next;
    bool has_numbers;
} Filler;

static const AfObject *value_for(Filler *f, AfCodes name)
{
    AfCodes rest = name;
    int64_t number = af_read_count(f->h, &rest);
    if (rest.n)
        return value_named(f->h, f->named, name);
    f->has_numbers |= number >= 0;
    number = number < 0 ? f->next++ : number;
    if (f->has_numbers && f->next)
        af_throw(f->h, "ValueError",
                 "a format string with fields that have numbers and others that have none");
    if (number >= f->values.n)
        af_throw(f->h, "IndexError", "Replacement index %d out of range for positional args tuple",
                 (int)number);
    return f->values.at[number];
}

static void fill_in(Filler *f, AfCodes text, int depth);

/* The text starts behind the field's opening brace. */
static void put_field(Filler *f, AfCodes *text, int depth)
{
    AfHeap *h = f->h;
    AfCodes name = take_until(text, "!:}.[{");
    if (af_accept(text, ".["))
        af_unsupported(h, "an attribute or an index in a format string");
    bool converts = af_accept(text, "!");
    uint32_t conversion = converts ? af_accept(text, "sra") : 0, has_spec = af_accept(text, ":");
    AfCodes spec = {text->at, 0};
    for (int open = 0; has_spec && text->n && (open || *text->at != '}'); spec.n++) {
        uint32_t code = af_accept(text, NULL);
        open += (code == '{') - (code == '}');
    }
    if (!af_accept(text, "}") || (converts && !conversion) || depth > 1)
        af_throw(h, "ValueError", "a field that is not valid in a format string");

    int64_t mark = h->ncodes;
    const AfObject *value = value_for(f, name);
    if (conversion)
        af_show(h, value, manner_for(conversion));
    AfObject *converted = conversion ? af_take_string(h, mark) : NULL;
    fill_in(f, spec, depth + 1);
    AfObject *full_spec = af_take_string(h, mark);
    af_put_formatted(h, converted ? converted : value, af_codes_of(full_spec));
    af_release(h, converted);
    af_release(h, full_spec);
}

static void fill_in(Filler *f, AfCodes text, int depth)
{
    while (af_put_codes(f->h, take_until(&text, "{}")), text.n) {
        uint32_t brace = af_accept(&text, NULL);
        if (af_accept(&text, brace == '{' ? "{" : "}"))
            af_put_code(f->h, brace);
        else if (brace == '{')
            put_field(f, &text, depth);
        else
            af_throw(f->h, "ValueError", "Single '}' encountered in format string");
    }
}

/* (template, tuple, dict) */
AfObject *af_do_fill_in(AfTask t)
{
    fill_in(&(Filler){t.h, af_items_in(t.h, t.x[1]), t.x[2], 0, false}, af_codes_of(t.x[0]), 0);
    return af_take_string(t.h, 0);
}
