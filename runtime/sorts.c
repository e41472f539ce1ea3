/* sorts.c - stable sorts in NumPy's order, with the interface of NumPy's own, for code that has no NumPy.
 * Each element gets an unsigned key that sorts as it does. The keys are dealt out by their highest digit that
 * varies, and each heap is then sorted likewise. */
#include "loops.h"

enum { FEW = 48, MOST_DIGIT_BITS = 11 };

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

/* Leaves heaps of a few entries unsorted. */
static void deal_out(Entry *entries, Entry *spare, intptr_t n)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (intptr_t i = 0; i < n; i++) {
        least = entries[i].key < least ? entries[i].key : least;
        most = entries[i].key > most ? entries[i].key : most;
    }
    if (least >= most)
        return;
    int bits = bit_length((uint64_t)n) < MOST_DIGIT_BITS ? bit_length((uint64_t)n) : MOST_DIGIT_BITS;
    int shift = bit_length(most - least) > bits ? bit_length(most - least) - bits : 0;
    size_t nheaps = ((most - least) >> shift) + 1;
    intptr_t ends[nheaps + 1];
    memset(ends, 0, sizeof ends);
    for (intptr_t i = 0; i < n; i++)
        ends[((entries[i].key - least) >> shift) + 1]++;
    for (size_t heap = 1; heap < nheaps; heap++)
        ends[heap] += ends[heap - 1];
    for (intptr_t i = 0; i < n; i++)
        spare[ends[(entries[i].key - least) >> shift]++] = entries[i];
    memcpy(entries, spare, (size_t)n * sizeof *entries);
    for (intptr_t heap = 0, start = 0; shift && start < n; start = ends[heap++])
        if (ends[heap] - start > FEW)
            deal_out(entries + start, spare, ends[heap] - start);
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
