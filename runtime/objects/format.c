/* format.c - format(), with the specifications of strings, ints, floats and complex numbers. */
#include "objects/internal.h"

#include <math.h>

static bool is_among(uint32_t code, const char *characters)
{
    return code && code < 0x80 && strchr(characters, (int)code);
}

/* --- Specifications --- */

uint32_t af_accept(AfCodes *text, const char *characters)
{
    if (!text->n || (characters && !is_among(*text->at, characters)))
        return 0;
    text->n--;
    return *text->at++;
}

int64_t af_read_count(AfHeap *h, AfCodes *text)
{
    int64_t count = -1;
    for (uint32_t digit; (digit = af_accept(text, "0123456789"));) {
        count = (count < 0 ? 0 : 10 * count) + (digit - '0');
        if (count > INT32_MAX)
            af_throw(h, "ValueError", "Too many decimal digits in format string");
    }
    return count;
}

static _Noreturn void reject(AfHeap *h, const char *what)
{
    af_throw(h, "ValueError", "a format specification %s", what);
}

static AfSpec read_spec(AfHeap *h, AfCodes text)
{
    AfSpec spec = {.precision = -1};
    if (text.n > 1 && is_among(text.at[1], "<>=^")) {
        spec.has_fill = true;
        spec.fill = af_accept(&text, NULL);
    }
    spec.align = af_accept(&text, "<>=^");
    spec.sign = af_accept(&text, "+- ");
    spec.hides_negative_zero = af_accept(&text, "z");
    spec.is_alternate = af_accept(&text, "#");
    spec.has_zero = !spec.has_fill && af_accept(&text, "0");
    spec.width = af_read_count(h, &text);
    spec.grouping = af_accept(&text, ",_");
    if (af_accept(&text, ".")) {
        spec.precision = af_read_count(h, &text);
        if (af_accept(&text, ",_"))
            af_unsupported(h, "grouping the digits behind the point");
        if (spec.precision < 0)
            reject(h, "that lacks its precision");
    }
    if (text.n > 1 || (text.n && !*text.at))
        reject(h, "that is not valid");
    spec.type = af_accept(&text, NULL);
    bool may_group = !spec.type || is_among(spec.type, spec.grouping == '_' ? "deEfFgG%boxX" : "deEfFgG%");
    if (spec.grouping && !may_group)
        reject(h, "whose type cannot be grouped");
    return spec;
}

/* --- Padding --- */

static uint32_t fill_of(AfSpec spec)
{
    return spec.has_fill ? spec.fill : spec.has_zero ? '0' : ' ';
}

/* `digits` is the mark behind a sign and a prefix. */
static void pad(AfHeap *h, int64_t mark, int64_t digits, AfSpec spec)
{
    int64_t missing = spec.width - (h->ncodes - mark);
    int64_t before = spec.align == '<' ? 0 : spec.align == '^' ? missing / 2 : missing;
    af_insert_codes(h, h->ncodes, fill_of(spec), missing - before);
    af_insert_codes(h, spec.align == '=' ? digits : mark, fill_of(spec), before);
}

void af_finish_text(AfHeap *h, int64_t mark, AfSpec spec)
{
    if (spec.precision >= 0 && h->ncodes - mark > spec.precision)
        h->ncodes = mark + spec.precision;
    spec.align = spec.align ? spec.align : '<';
    pad(h, mark, mark, spec);
}

/* Zeros that fill the width are grouped like the `n` digits that they stand before. */
static void finish_number(AfHeap *h, int64_t mark, int64_t digits, int64_t n, AfSpec spec)
{
    int64_t group = is_among(spec.type, "boxX") ? 4 : 3;
    spec.align = spec.align ? spec.align : spec.has_zero ? '=' : '>';
    if (spec.grouping && n) {
        int64_t wanted = spec.align == '=' && fill_of(spec) == '0' ? spec.width - (h->ncodes - mark - n) : 0;
        int64_t zeros = wanted - (wanted - 1) / (group + 1) - n;
        af_insert_codes(h, digits, '0', zeros);
        for (int64_t at = n + (zeros > 0 ? zeros : 0) - group; at > 0; at -= group)
            af_insert_codes(h, digits + at, spec.grouping, 1);
    }
    for (int64_t i = mark; i < h->ncodes && is_among(spec.type, "XEFG"); i++)
        h->codes[i] -= h->codes[i] >= 'a' && h->codes[i] <= 'z' ? 'a' - 'A' : 0;
    pad(h, mark, digits, spec);
}

static void put_sign(AfHeap *h, int64_t mark, bool is_negative, AfSpec spec)
{
    af_insert_codes(h, mark, is_negative ? '-' : spec.sign, is_negative || is_among(spec.sign, "+ "));
}

/* --- Ints --- */

void af_put_whole(AfHeap *h, AfWhole number, AfSpec spec)
{
    uint32_t base = spec.type == 'b' ? 2 : spec.type == 'o' ? 8 : is_among(spec.type, "xX") ? 16 : 10;
    uint32_t codes[64], *end = codes + 64, *first = end;
    int64_t mark = h->ncodes;
    put_sign(h, mark, number < 0, spec);
    if (spec.is_alternate && base != 10)
        af_put_printf(h, "0%c", (char)spec.type);
    int64_t digits = h->ncodes;
    if (spec.type == 'c') {
        if (number < 0 || number > 0x10ffff)
            af_throw(h, "OverflowError", "%%c arg not in range(0x110000)");
        af_put_code(h, (uint32_t)number);
    } else {
        for (uint64_t size = (uint64_t)(number < 0 ? -number : number); size || first == end; size /= base)
            *--first = (uint32_t) "0123456789abcdef"[size % base];
        af_insert_codes(h, digits, '0', spec.least_digits - (end - first));
        af_put_codes(h, (AfCodes){first, end - first});
    }
    finish_number(h, mark, digits, h->ncodes - digits, spec);
}

/* --- Floats --- */

static int64_t find_code(const AfHeap *h, int64_t mark, const char *characters)
{
    while (mark < h->ncodes && !is_among(h->codes[mark], characters))
        mark++;
    return mark;
}

/* The type 'g'. With `ends_in_zero`, it is that of a float with a precision and no type. */
static void put_general(AfHeap *h, double x, int64_t precision, bool keeps_zeros, bool ends_in_zero)
{
    int64_t mark = h->ncodes;
    af_put_decimal(h, x, 'e', precision - 1, true);
    int64_t end = find_code(h, mark, "e");
    int64_t exponent = af_read_count(h, &(AfCodes){h->codes + end + 2, h->ncodes - end - 2});
    exponent = h->codes[end + 1] == '-' ? -exponent : exponent;
    bool is_positional = exponent >= -4 && exponent < precision - ends_in_zero;
    if (is_positional) {
        h->ncodes = mark;
        af_put_decimal(h, x, 'f', precision - 1 - exponent, true);
        end = h->ncodes;
    }
    if (keeps_zeros)
        return;
    int64_t kept = end;
    while (h->codes[kept - 1] == '0')
        kept--;
    if (h->codes[kept - 1] == '.')
        kept += is_positional && ends_in_zero ? 1 : -1;
    memmove(h->codes + kept, h->codes + end, (size_t)(h->ncodes - end) * sizeof *h->codes);
    h->ncodes -= end - kept;
}

static void put_magnitude(AfHeap *h, double x, AfSpec spec, bool ends_in_zero)
{
    int64_t mark = h->ncodes, precision = spec.precision < 0 ? 6 : spec.precision;
    if (!isfinite(x) || (!spec.type && spec.precision < 0)) {
        af_show_real(h, x, 8, ends_in_zero);
        if (spec.is_alternate && isfinite(x) && find_code(h, mark, ".") == h->ncodes)
            af_insert_codes(h, find_code(h, mark, "e"), '.', 1);
    } else if (is_among(spec.type, "eEfF%")) {
        af_put_decimal(h, x, is_among(spec.type, "eE") ? 'e' : 'f', precision, spec.is_alternate);
    } else {
        put_general(h, x, precision ? precision : 1, spec.is_alternate, ends_in_zero && !spec.type);
    }
}

static void put_part(AfHeap *h, double x, AfSpec spec, bool ends_in_zero)
{
    int64_t mark = h->ncodes;
    put_magnitude(h, fabs(spec.type == '%' ? 100 * x : x), spec, ends_in_zero);
    bool is_zero = find_code(h, mark, "123456789n") >= find_code(h, mark, "e");
    int64_t n = find_code(h, mark, ".ein") - mark, length = h->ncodes - mark;
    put_sign(h, mark, signbit(x) && !isnan(x) && !(is_zero && spec.hides_negative_zero), spec);
    int64_t digits = h->ncodes - length;
    af_put_utf8(h, spec.type == '%' ? "%" : "");
    finish_number(h, mark, digits, n, spec);
}

void af_put_real(AfHeap *h, double x, AfSpec spec)
{
    put_part(h, x, spec, true);
}

static void put_complex(AfHeap *h, const AfNumberObject *z, AfSpec spec)
{
    if (fill_of(spec) == '0' || spec.align == '=')
        reject(h, "that pads a complex number with zeros");
    int64_t mark = h->ncodes;
    bool has_real = spec.type || z->real != 0 || signbit(z->real), has_brackets = has_real && !spec.type;
    AfSpec part = spec;
    part.width = 0;
    af_put_utf8(h, has_brackets ? "(" : "");
    if (has_real) {
        put_part(h, z->real, part, false);
        part.sign = '+';
    }
    put_part(h, z->imag, part, false);
    af_put_utf8(h, has_brackets ? "j)" : "j");
    pad(h, mark, mark, spec);
}

/* --- Any object --- */

static void put_text(AfHeap *h, const AfObject *text, AfSpec spec)
{
    if (spec.sign || spec.hides_negative_zero || spec.is_alternate || spec.align == '=' || spec.grouping)
        reject(h, "for numbers, with a string");
    int64_t mark = h->ncodes;
    af_put_codes(h, af_codes_of(text));
    af_finish_text(h, mark, spec);
}

/* NumPy's scalars, and arrays of no axes, are formatted as Python's numbers are. */
void af_put_formatted(AfHeap *h, const AfObject *o, AfCodes text)
{
    AfNumberObject number;
    if (o->kind == AF_IS_ARRAY && !AF_AS(AfArrayObject, o)->rank) {
        number = af_read_element(o->variety & 0xffff, AF_AS(AfArrayObject, o)->data);
        o = &number.head;
    }
    char letter = af_letter_of(o);
    if (!text.n && letter != 'f' && letter != 'c') {
        af_show(h, o, AF_AS_STR);
        return;
    }
    if (!letter && o->kind != AF_IS_TEXT)
        af_throw(h, "TypeError", "unsupported format string passed to %s.__format__", af_kind_name(o));
    AfSpec spec = read_spec(h, text);
    const char *types = !letter         ? "s"
                        : letter == 'c' ? "eEfFgGn"
                        : letter == 'f' ? "eEfFgGn%"
                                        : "eEfFgGn%bcdoxX";
    if (spec.type && !is_among(spec.type, types))
        af_throw(h, "ValueError", "Unknown format code '%c' for object of type '%s'",
                 spec.type < 0x7f ? (char)spec.type : '?', af_kind_name(o));
    if (!letter)
        put_text(h, o, spec);
    else if (letter == 'c')
        put_complex(h, AF_AS(AfNumberObject, o), spec);
    else if (letter == 'f' || is_among(spec.type, "eEfFgG%"))
        af_put_real(h, af_real_of(o), spec);
    else if (spec.precision >= 0 || spec.hides_negative_zero ||
             (spec.type == 'c' && (spec.sign || spec.is_alternate)))
        reject(h, "that does not suit an int");
    else
        af_put_whole(h, af_whole_of(o), spec);
}

AfObject *af_do_format(AfTask t)
{
    AfCodes spec = t.x[1] ? af_codes_of(af_text_argument(t.h, t.x[1])) : (AfCodes){0};
    if (!spec.n && t.x[0]->kind == AF_IS_TEXT)
        return af_retain(t.x[0]);
    af_put_formatted(t.h, t.x[0], spec);
    return af_take_string(t.h, 0);
}
