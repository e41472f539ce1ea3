/* integers.c - integer functions that need a loop. Each is defined for all operands. */
#include "runtime.h"

#include <math.h>

static bool raise_to(int64_t base, uint64_t exponent, int64_t *power)
{
    bool overflow = false;
    for (*power = 1; exponent;) {
        if (exponent & 1)
            overflow |= __builtin_mul_overflow(*power, base, power);
        if ((exponent >>= 1))
            overflow |= __builtin_mul_overflow(base, base, &base);
    }
    return overflow;
}

int64_t af_power(int64_t base, int64_t exponent)
{
    int64_t power;
    raise_to(base, (uint64_t)exponent, &power);
    return power;
}

int64_t af_power_overflows(int64_t base, int64_t exponent)
{
    int64_t power;
    return raise_to(base, (uint64_t)exponent, &power);
}

int64_t af_gcd(int64_t a, int64_t b)
{
    uint64_t x = a < 0 ? -(uint64_t)a : (uint64_t)a, y = b < 0 ? -(uint64_t)b : (uint64_t)b;
    while (y) {
        uint64_t rest = x % y;
        x = y;
        y = rest;
    }
    return (int64_t)x;
}

int64_t af_isqrt(int64_t n)
{
    if (n < 0)
        return 0;
    /* Rounding n to a double moves the root by less than one. */
    uint64_t root = (uint64_t)sqrt((double)n) + 1;
    while (root * root > (uint64_t)n)
        root--;
    return (int64_t)root;
}

int64_t af_wide_mod(const uint64_t *words)
{
    __extension__ typedef unsigned __int128 Pair;
    uint64_t modulus = words[0], flip = (int64_t)words[4] < 0 ? UINT64_MAX : 0, rest = 0;
    for (int i = 4; i > 0; i--) {
        uint64_t word = words[i] ^ flip;
        rest = rest             ? (uint64_t)(((Pair)rest << 64 | word) % modulus)
               : word < modulus ? word
                                : word % modulus;
    }
    /* The complement of x is -1 - x. */
    return (int64_t)(flip ? modulus - 1 - rest : rest);
}

/* The quotient gets more than 55 bits, and its last stands for the remainder, so that it rounds only once. */
int64_t af_quotient(int64_t x, int64_t y)
{
    __extension__ typedef unsigned __int128 Wide;
    uint64_t above = x < 0 ? -(uint64_t)x : (uint64_t)x, below = y < 0 ? -(uint64_t)y : (uint64_t)y;
    int shift = 64 + __builtin_clzll(above | 1);
    Wide scaled = (Wide)above << shift, whole = below ? scaled / below | (scaled % below != 0) : 0;
    union {
        double real;
        int64_t bits;
    } quotient = {ldexp((x < 0) == (y < 0) ? (double)whole : -(double)whole, -shift)};
    return quotient.bits;
}
