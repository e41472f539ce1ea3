/* random.c - draws from generators whose state belongs to the host, with the values that it would give. */
#include "runtime.h"

#include <math.h>

enum { WORDS = 624, REACH = 397 };

/* Matsumoto and Nishimura's MT19937. */
struct AfTwister {
    int next;
    uint32_t words[WORDS];
};

_Static_assert(sizeof(AfTwister) <= AF_TWISTER_BYTES, "the state fits");

/* The authors' initialisation by an array. It stirs the words twice, going round from the second. */
void af_seed_twister(AfTwister *t, const uint32_t *key, size_t n)
{
    uint32_t *words = t->words, i = 1;
    words[0] = 19650218;
    for (uint32_t k = 1; k < WORDS; k++)
        words[k] = 1812433253 * (words[k - 1] ^ words[k - 1] >> 30) + k;
    for (uint32_t step = 0; step < 2 * WORDS - 1; step++) {
        uint32_t stirred = words[i - 1] ^ words[i - 1] >> 30, k = step % (uint32_t)n;
        words[i] = step < WORDS ? (words[i] ^ stirred * 1664525) + key[k] + k
                                : (words[i] ^ stirred * 1566083941) - i;
        if (++i == WORDS) {
            words[0] = words[WORDS - 1];
            i = 1;
        }
    }
    words[0] = 0x80000000u;
    t->next = WORDS;
}

static void twist(uint32_t *words)
{
    for (int i = 0; i < WORDS; i++) {
        uint32_t spliced = (words[i] & 0x80000000u) | (words[i + 1 < WORDS ? i + 1 : 0] & 0x7fffffffu);
        words[i] = words[i + REACH < WORDS ? i + REACH : i + REACH - WORDS] ^ spliced >> 1 ^
                   (spliced & 1) * 0x9908b0dfu;
    }
}

static inline uint32_t next_word(AfTwister *t)
{
    if (t->next >= WORDS) {
        twist(t->words);
        t->next = 0;
    }
    uint32_t x = t->words[t->next++];
    x ^= x >> 11;
    x ^= x << 7 & 0x9d2c5680u;
    x ^= x << 15 & 0xefc60000u;
    return x ^ x >> 18;
}

double af_twister_double(AfTwister *t)
{
    int64_t high = next_word(t) >> 5;
    return (double)(high << 26 | next_word(t) >> 6) * 0x1p-53;
}

int64_t af_twister_bits(AfTwister *t, int64_t bits)
{
    if (bits <= 32)
        return bits ? next_word(t) >> (32 - bits) : 0;
    int64_t low = next_word(t);
    return low | (int64_t)(next_word(t) >> (64 - bits)) << 32;
}

/* Marsaglia's polar method makes two numbers at a time, and keeps one for the next call. */
double af_legacy_normal(AfBitSource *source)
{
    struct {
        AfBitSource *source;
        int has_spare;
        double spare;
    } *state = (void *)(source + 1);
    double x, y = state->spare, square;
    if (state->has_spare) {
        state->has_spare = 0;
        state->spare = 0;
        return y;
    }
    do {
        x = 2 * source->next_double(source->state) - 1;
        y = 2 * source->next_double(source->state) - 1;
        square = x * x + y * y;
    } while (square >= 1 || square == 0);
    double factor = sqrt(-2 * log(square) / square);
    state->has_spare = 1;
    state->spare = factor * x;
    return factor * y;
}
