/* sorts.c - stable sorts in NumPy's order, with the interface of NumPy's own, for code that has no NumPy.
 * Each element gets an unsigned key that sorts as it does. The keys are dealt out by the highest two digits
 * that vary, and each long run that agrees in those is then sorted likewise. Insertion has little left to do.
 */
#include "job.h"
#include "loops.h"

enum { FEW = 24, MOST_DIGIT_BITS = 12 };

typedef struct {
    uint64_t key;
    union {
        intptr_t index;
        uint64_t bits; /* of the element itself */
    };
} Entry;

static void insert_each(Entry *entries, intptr_t n)
{
    for (intptr_t i = 1; i < n; i++) {
        Entry next = entries[i];
        intptr_t j = i;
        for (; j && entries[j - 1].key > next.key; j--)
            entries[j] = entries[j - 1];
        entries[j] = next;
    }
}

static int bit_length(uint64_t x)
{
    return 64 - __builtin_clzll(x);
}

/* The highest bits in which some keys differ, as two digits. */
typedef struct {
    uint64_t least;
    int shift, lower_bits, upper_bits;
} Prefix;

static uint64_t prefix_of(Prefix p, Entry e)
{
    return (e.key - p.least) >> p.shift;
}

static void accumulate(intptr_t *counts, size_t n)
{
    intptr_t total = 0;
    for (size_t i = 0; i < n; i++) {
        total += counts[i];
        counts[i] = total - counts[i];
    }
}

static __attribute__((noinline)) void sort_by_prefix(Entry *entries, Entry *spare, intptr_t n, Prefix p)
{
    size_t nlower = (size_t)1 << p.lower_bits, nupper = (size_t)1 << p.upper_bits;
    intptr_t places[nlower + nupper], *lower = places, *upper = places + nlower;
    memset(places, 0, sizeof places);
    for (intptr_t i = 0; i < n; i++) {
        uint64_t prefix = prefix_of(p, entries[i]);
        lower[prefix & (nlower - 1)]++;
        upper[prefix >> p.lower_bits]++;
    }
    accumulate(lower, nlower);
    accumulate(upper, nupper);
    for (intptr_t i = 0; i < n; i++)
        spare[lower[prefix_of(p, entries[i]) & (nlower - 1)]++] = entries[i];
    for (intptr_t i = 0; i < n; i++)
        entries[upper[prefix_of(p, spare[i]) >> p.lower_bits]++] = spare[i];
}

/* Leaves runs of a few entries unsorted. */
static void deal_out(Entry *entries, Entry *spare, intptr_t n)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (intptr_t i = 0; i < n; i++) {
        least = entries[i].key < least ? entries[i].key : least;
        most = entries[i].key > most ? entries[i].key : most;
    }
    if (least >= most)
        return;
    int varying = bit_length(most - least),
        bits = (int)af_least(varying, 2 * af_least(bit_length((uint64_t)n) + 1, MOST_DIGIT_BITS));
    Prefix p = {least, varying - bits, bits - bits / 2, bits / 2};
    sort_by_prefix(entries, spare, n, p);
    for (intptr_t start = 0, end; p.shift && start + FEW < n; start = end) {
        uint64_t prefix = prefix_of(p, entries[start]);
        end = start + 1;
        if (prefix_of(p, entries[start + FEW]) != prefix)
            continue;
        while (end < n && prefix_of(p, entries[end]) == prefix)
            end++;
        deal_out(entries + start, spare, end - start);
    }
}

static void sort_entries(Entry *entries, intptr_t n)
{
    if (n > FEW)
        deal_out(entries, entries + n, n);
    insert_each(entries, n);
}

/* --- Keys --- */

static uint64_t signed_key(int64_t x)
{
    return (uint64_t)x ^ UINT64_C(1) << 63;
}

/* The zeros are equal, and NaNs come last. */
static uint64_t float_key(uint64_t bits, int width, uint64_t infinity)
{
    uint64_t sign = UINT64_C(1) << (width - 1), size = bits & (sign - 1);
    return size > infinity ? sign + infinity + 1 : bits & sign ? sign - size : sign + size;
}

#define UNSIGNED(x) (x)
#define SIGNED(x) signed_key(x)
#define HALF(x) float_key(x, 16, 0x7c00)
#define SINGLE(x) float_key(x, 32, 0x7f800000)
#define DOUBLE(x) float_key(x, 64, 0x7ff0000000000000)

/* --- Real numbers. Both return a negative number if there is no memory --- */

static Entry *new_entries(intptr_t n)
{
    return af_block_new(2 * (size_t)n * sizeof(Entry), false);
}

#define REAL_SORTS(name, T, KEY) \
    int af_sort_##name(void *data, intptr_t n, void *unused) \
    { \
        (void)unused; \
        T *x = data; \
        Entry *entries = new_entries(n); \
        if (!entries) \
            return -1; \
        for (intptr_t i = 0; i < n; i++) \
            entries[i] = (Entry){KEY(x[i]), {.bits = (uint64_t)x[i]}}; \
        sort_entries(entries, n); \
        for (intptr_t i = 0; i < n; i++) \
            x[i] = (T)entries[i].bits; \
        af_block_free(entries); \
        return 0; \
    } \
\
    static uint64_t key_of_##name(const void *data, intptr_t i) \
    { \
        return KEY(((const T *)data)[i]); \
    } \
\
    int af_argsort_##name(void *data, intptr_t *indices, intptr_t n, void *unused) \
    { \
        (void)unused; \
        return sort_indices(data, indices, n, key_of_##name); \
    }

static inline int sort_indices(const void *data, intptr_t *indices, intptr_t n,
                               uint64_t (*key_of)(const void *data, intptr_t i))
{
    Entry *entries = new_entries(n);
    if (!entries)
        return -1;
    for (intptr_t i = 0; i < n; i++)
        entries[i] = (Entry){key_of(data, indices[i]), {indices[i]}};
    sort_entries(entries, n);
    for (intptr_t i = 0; i < n; i++)
        indices[i] = entries[i].index;
    af_block_free(entries);
    return 0;
}

AF_SORTS(REAL_SORTS)
