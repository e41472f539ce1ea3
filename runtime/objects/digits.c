/* digits.c - the decimal digits of floats.
 * Integer arithmetic finds those of most. The C library's conversions, which are exact too, do the rest.
 * Their decimal point follows the locale, so none is ever passed to them, and whatever they write for one is
 * replaced. */
#include "objects/internal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_digit(uint32_t c)
{
    return c >= '0' && c <= '9';
}

/* A normal double times a power of ten, rounded to the nearest integer. */
typedef struct {
    uint64_t whole;
    bool reads_back; /* as that double, unless it is a power of two */
} Scaled;

static bool scale(double x, int64_t places, Scaled *scaled)
{
    enum { MOST_PLACES = 27 }; /* so that five to that power fits a word */
    int exponent;
    uint64_t mantissa = (uint64_t)ldexp(frexp(x, &exponent), DBL_MANT_DIG);
    int64_t shift = DBL_MANT_DIG - exponent - places;
    if (!(x >= DBL_MIN) || places < 0 || places > MOST_PLACES || shift < 1 || shift > 120)
        return false;
    AfWhole step = af_power(5, places), exact = step * mantissa, half = (AfWhole)1 << (shift - 1);
    AfWhole whole = (exact + half - 1 + (exact >> shift & 1)) >> shift, error = (whole << shift) - exact;
    *scaled = (Scaled){(uint64_t)whole, 2 * (error < 0 ? -error : error) < step};
    return whole <= INT64_MAX;
}

static AfDigits digits_of(uint64_t whole, int64_t places)
{
    AfDigits d = {.n = 1};
    for (uint64_t rest = whole / 10; rest; rest /= 10)
        d.n++;
    for (int i = d.n; i--; whole /= 10)
        d.digits[i] = (char)('0' + whole % 10);
    d.exponent = d.n - 1 - (int)places;
    return d;
}

/* It starts with at most 15 digits, of which no two strings read back as one double. */
static bool find_shortest_quickly(double x, AfDigits *d)
{
    int exponent;
    Scaled scaled;
    if (frexp(x, &exponent) == 0.5 && x < 1)
        return false;
    for (int places = DBL_DIG - 1 - (int)floor(exponent * log10(2)); scale(x, places, &scaled); places++) {
        if (scaled.reads_back) {
            *d = af_without_zeros(digits_of(scaled.whole, places));
            return true;
        }
    }
    return false;
}

AfDigits af_rounded_digits(double x, int n)
{
    char text[64], *c = text;
    AfDigits d = {.n = 0};
    snprintf(text, sizeof text, "%.*e", n - 1, fabs(x));
    for (; *c != 'e'; c++)
        if (is_digit((uint32_t)*c))
            d.digits[d.n++] = *c;
    d.exponent = (int)strtol(c + 1, NULL, 10);
    return d;
}

static double value_of(AfDigits d, int bytes)
{
    char text[64];
    snprintf(text, sizeof text, "%.*se%d", d.n, d.digits, d.exponent - d.n + 1);
    return bytes == 4 ? strtof(text, NULL) : af_round_to(strtod(text, NULL), bytes);
}

static AfDigits next_up(AfDigits d)
{
    int i = d.n - 1;
    while (i >= 0 && d.digits[i] == '9')
        d.digits[i--] = '0';
    if (i < 0)
        return (AfDigits){"1", 1, d.exponent + 1};
    d.digits[i]++;
    return d;
}

AfDigits af_without_zeros(AfDigits d)
{
    while (d.n > 1 && d.digits[d.n - 1] == '0')
        d.n--;
    return d;
}

/* So many digits always survive the way through a normal float, so fewer show up as zeros at their end. At a
 * power of two, the floats below are nearer than those above, and the nearest digits may miss where others do
 * not. */
AfDigits af_shortest_digits(double x, int bytes)
{
    AfDigits quick;
    if (bytes == 8 && find_shortest_quickly(fabs(x), &quick))
        return quick;
    int ignored, n = bytes == 8 && fabs(x) >= DBL_MIN   ? DBL_DIG
                     : bytes == 4 && fabs(x) >= FLT_MIN ? FLT_DIG
                                                        : 1;
    for (x = fabs(x);; n++) {
        AfDigits d = af_rounded_digits(x, n);
        if (n == DBL_DECIMAL_DIG || value_of(d, bytes) == x)
            return af_without_zeros(d);
        if (frexp(x, &ignored) == 0.5 && value_of(next_up(d), bytes) == x)
            return af_without_zeros(next_up(d));
    }
}

void af_put_positional(AfHeap *h, AfDigits d)
{
    for (int i = d.exponent < 0 ? d.exponent : 0; i < d.n || i <= d.exponent; i++) {
        af_put_code(h, i >= 0 && i < d.n ? (uint32_t)d.digits[i] : '0');
        if (i == d.exponent)
            af_put_code(h, '.');
    }
}

void af_put_scientific(AfHeap *h, AfDigits d, bool has_point, int exponent_width)
{
    af_put_printf(h, "%c%s%.*se%+0*d", d.digits[0], has_point || d.n > 1 ? "." : "", d.n - 1, d.digits + 1,
                  exponent_width + 1, d.exponent);
}

void af_put_decimal(AfHeap *h, double x, char type, int64_t precision, bool has_point)
{
    Scaled scaled;
    if (type == 'f' && scale(x, precision, &scaled)) {
        af_put_positional(h, digits_of(scaled.whole, precision));
        h->ncodes -= !precision && !has_point;
        return;
    }
    size_t bytes = af_bytes_for(h, precision + DBL_MAX_10_EXP + 32, 1);
    char *text = af_allocate(h, bytes);
    if (snprintf(text, bytes, type == 'e' ? "%#.*e" : "%#.*f", (int)precision, x) < 0)
        af_throw(h, "MemoryError", "no memory");
    for (const char *c = text; *c; c++) {
        if (is_digit((uint32_t)*c) || strchr("e+-", *c))
            af_put_code(h, (uint32_t)*c);
        else if ((precision || has_point) && is_digit((uint32_t)c[-1]))
            af_put_code(h, '.');
    }
    af_deallocate(h, text, bytes);
}

double af_read_decimal(AfHeap *h, int64_t mark)
{
    enum { EXPONENT_BYTES = 24 };
    size_t bytes = (size_t)(h->ncodes - mark) + EXPONENT_BYTES, n = 0;
    char *text = af_allocate(h, bytes);
    int64_t i = mark, places = 0, exponent = 0;
    for (bool is_behind_point = false; i < h->ncodes && h->codes[i] != 'e'; i++) {
        places += is_behind_point;
        is_behind_point |= h->codes[i] == '.';
        if (h->codes[i] != '.')
            text[n++] = (char)h->codes[i];
    }
    for (int64_t k = i; k < h->ncodes && exponent < INT64_MAX / 20; k++)
        if (is_digit(h->codes[k]))
            exponent = 10 * exponent + (h->codes[k] - '0');
    if (i < h->ncodes && h->codes[i + 1] == '-')
        exponent = -exponent;
    snprintf(text + n, EXPONENT_BYTES, "e%lld", (long long)(exponent - places));
    double x = strtod(text, NULL);
    af_deallocate(h, text, bytes);
    h->ncodes = mark;
    return x;
}
