/* half.c - the bits of float16 constants, for which C has no portable type. */
#include "ir/types.h"

#include <math.h>

enum { SIGN = 0x8000, INFINITE = 0x7c00, QUIET = 0x200, FRACTION_BITS = 10, LEAST_EXPONENT = -14 };

uint16_t af_half_bits(double value)
{
    int sign = signbit(value) ? SIGN : 0;
    if (!(fabs(value) < 0x1p16))
        return (uint16_t)(sign | INFINITE | (isnan(value) ? QUIET : 0));
    int exponent = fabs(value) < 0x1p-14 ? LEAST_EXPONENT : ilogb(value);
    /* The leading bit, and any carry from rounding, add to the exponent. */
    int digits = (int)nearbyint(ldexp(fabs(value), FRACTION_BITS - exponent));
    return (uint16_t)(sign | (((exponent - LEAST_EXPONENT) << FRACTION_BITS) + digits));
}

double af_half_value(uint16_t bits)
{
    int size = bits & ~SIGN, scale = size >> FRACTION_BITS ? (size >> FRACTION_BITS) - 1 : 0;
    double value = ldexp(size - (scale << FRACTION_BITS), scale + LEAST_EXPONENT - FRACTION_BITS);
    return copysign(size < INFINITE ? value : size == INFINITE ? INFINITY : NAN, bits & SIGN ? -1 : 1);
}
