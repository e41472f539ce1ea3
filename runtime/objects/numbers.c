/* numbers.c - numbers as objects, Python's and NumPy's alike. */
#include "objects/internal.h"

#include <math.h>

AfNumberObject af_singletons[4] = {
    {.head = {-1, AF_IS_NONE, 0}},
    {.head = {-1, AF_IS_UNBOUND, 0}},
    {.head = {-1, AF_IS_BOOL, 0}},
    {.head = {-1, AF_IS_BOOL, 0}, .whole = 1},
};

AfObject *af_new_int(AfHeap *h, AfWhole number)
{
    if (number < INT64_MIN || number > UINT64_MAX)
        af_throw(h, "OverflowError", "an int of more than 64 bits");
    AfNumberObject *o = af_new_object(h, AF_IS_INT, number > INT64_MAX, sizeof *o);
    o->whole = (int64_t)number;
    return &o->head;
}

AfObject *af_new_float(AfHeap *h, double number)
{
    AfNumberObject *o = af_new_object(h, AF_IS_FLOAT, 0, sizeof *o);
    o->real = number;
    return &o->head;
}

char af_letter_of(const AfObject *o)
{
    switch (o->kind) {
    case AF_IS_BOOL: return 'b';
    case AF_IS_INT: return o->variety ? 'u' : 'i';
    case AF_IS_FLOAT: return 'f';
    case AF_IS_COMPLEX: return 'c';
    case AF_IS_NUMPY: return (char)(o->variety >> 8);
    default: return 0;
    }
}

int af_float_bytes(const AfObject *o)
{
    return o->kind != AF_IS_NUMPY || af_is_whole(o) ? 8 : (o->variety & 255) >> (af_letter_of(o) == 'c');
}

bool af_is_whole(const AfObject *o)
{
    char letter = af_letter_of(o);
    return letter == 'i' || letter == 'u' || letter == 'b';
}

AfWhole af_whole_of(const AfObject *o)
{
    int64_t bits = AF_AS(const AfNumberObject, o)->whole;
    return af_letter_of(o) == 'u' ? (AfWhole)(uint64_t)bits : bits;
}

double af_real_of(const AfObject *o)
{
    return af_is_whole(o) ? (double)af_whole_of(o) : AF_AS(const AfNumberObject, o)->real;
}

double af_round_to(double x, int bytes)
{
    if (bytes > 2 || !isfinite(x) || x == 0)
        return bytes == 4 ? (float)x : x;
    int last_place = (ilogb(x) < -14 ? -14 : ilogb(x)) - 10;
    x = ldexp(rint(ldexp(x, -last_place)), last_place);
    return fabs(x) > 65504 ? x * INFINITY : x;
}

static double read_real(const char *address, int bytes)
{
    union {
        uint16_t half;
        float single;
        double real;
    } x;
    memcpy(&x, address, (size_t)bytes);
    if (bytes > 2)
        return bytes == 4 ? x.single : x.real;
    int exponent = x.half >> 10 & 31, fraction = x.half & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return x.half >> 15 ? -size : size;
}

AfNumberObject af_read_element(uint32_t dtype, const char *address)
{
    AfNumberObject x = {.head = {-1, AF_IS_NUMPY, dtype}};
    int bytes = dtype & 255, spare = 64 - 8 * bytes;
    if (af_is_whole(&x.head)) {
        memcpy(&x.whole, address, (size_t)bytes);
        if (af_letter_of(&x.head) == 'i')
            x.whole = (int64_t)((uint64_t)x.whole << spare) >> spare;
        return x;
    }
    int part = af_float_bytes(&x.head);
    x.real = read_real(address, part);
    x.imag = part < bytes ? read_real(address + part, part) : 0;
    return x;
}

/* --- Arguments --- */

static _Noreturn void expected(AfHeap *h, const char *what, const AfObject *o)
{
    af_throw(h, "TypeError", "%s is required, not '%s'", what, af_kind_name(o));
}

int64_t af_index_argument(AfHeap *h, const AfObject *o, int64_t otherwise)
{
    if (!af_is_given(o))
        return otherwise;
    if (!af_is_whole(o))
        expected(h, "an integer", o);
    return af_whole_of(o) > INT64_MAX ? INT64_MAX : (int64_t)af_whole_of(o);
}

double af_real_argument(AfHeap *h, const AfObject *o)
{
    if (!af_letter_of(o) || af_letter_of(o) == 'c')
        expected(h, "a real number", o);
    return af_real_of(o);
}

const AfString *af_text_argument(AfHeap *h, const AfObject *o)
{
    if (o->kind != AF_IS_TEXT)
        expected(h, "a str", o);
    return AF_AS(const AfString, o);
}

/* --- Operations --- */

static AfObject *finite_result(AfHeap *h, double result, double x)
{
    if (isinf(result) && !isinf(x))
        af_throw(h, "OverflowError", "a result that is too large for a float");
    return af_new_float(h, result);
}

AfObject *af_do_scale(AfTask t)
{
    double x = af_real_argument(t.h, t.x[0]);
    return finite_result(t.h, scalbln(x, af_index_argument(t.h, t.x[1], 0)), x);
}

/* Through decimal digits, which are exact. */
AfObject *af_do_round(AfTask t)
{
    enum { MOST_PLACES = 330 };
    AfHeap *h = t.h;
    double x = af_real_argument(h, t.x[0]), size = fabs(x);
    int64_t places = af_index_argument(h, t.x[1], 0);
    if (!isfinite(x) || places > MOST_PLACES)
        return af_new_float(h, x);
    if (places >= 0) {
        af_put_decimal(h, size, 'f', places, false);
    } else {
        af_put_decimal(h, trunc(size), 'f', 0, false);
        int64_t kept = h->ncodes + (places < -MOST_PLACES ? -MOST_PLACES : places);
        h->ncodes = 0;
        if (kept > 0)
            af_put_decimal(h, size, 'e', kept - 1, false);
        else
            af_put_printf(h, "%de%d", kept == 0 && size > 5 * pow(10, (double)(-places - 1)),
                          kept ? 0 : (int)-places);
    }
    return finite_result(h, copysign(af_read_decimal(h, 0), x), x);
}
