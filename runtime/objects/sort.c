/* sort.c - a stable merge sort. Any stable sort gives Python's result as long as the order is total. */
#include "objects/internal.h"

#include <math.h>

enum { SHORT_RUN = 8 };

/* If all keys are ints or all are floats, ranks stand for them, and the keys are not read again. */
typedef struct {
    union {
        int64_t rank;
        const AfObject *key;
    };
    AfObject *item;
} Pair;

typedef struct {
    AfHeap *h;
    bool has_ranks, is_reversed;
    Pair *spare;
} Sorter;

static bool precedes(const Sorter *s, Pair a, Pair b)
{
    if (s->has_ranks)
        return s->is_reversed ? b.rank < a.rank : a.rank < b.rank;
    return af_relates(s->h, AF_LESS, s->is_reversed ? b.key : a.key, s->is_reversed ? a.key : b.key);
}

static void sort(const Sorter *s, Pair *pairs, int64_t n)
{
    if (n <= SHORT_RUN) {
        for (int64_t i = 1, k; i < n; i++) {
            Pair next = pairs[i];
            for (k = i; k && precedes(s, next, pairs[k - 1]); k--)
                pairs[k] = pairs[k - 1];
            pairs[k] = next;
        }
        return;
    }
    int64_t half = n / 2;
    sort(s, pairs, half);
    sort(s, pairs + half, n - half);
    if (!precedes(s, pairs[half], pairs[half - 1]))
        return;
    memcpy(s->spare, pairs, (size_t)half * sizeof *pairs);
    for (Pair *left = s->spare, *right = pairs + half, *out = pairs; left < s->spare + half;)
        *out++ = right < pairs + n && precedes(s, *right, *left) ? *right++ : *left++;
}

/* Where NaNs and sets end up depends on the very comparisons that CPython makes. */
static void insist_on_order(AfHeap *h, const AfObject *key)
{
    if (key->kind == AF_IS_SET || (af_letter_of(key) == 'f' && isnan(af_real_of(key))))
        af_unsupported(h, "sorting NaNs or sets");
    if (key->kind != AF_IS_TUPLE && key->kind != AF_IS_LIST)
        return;
    AfItems items = af_items_in(h, key);
    AfVisit visit;
    af_visit(h, &visit, key);
    for (int64_t i = 0; i < items.n; i++)
        insist_on_order(h, items.at[i]);
    h->visits = visit.outer;
}

static int64_t rank_of(const AfObject *key)
{
    int64_t bits = AF_AS(const AfNumberObject, key)->whole;
    return key->kind == AF_IS_FLOAT && bits < 0 ? INT64_MIN - bits : bits;
}

/* (items, keys, reverse) */
AfObject *af_do_sort(AfTask t)
{
    AfItems items = af_items_in(t.h, t.x[0]), keys = af_items_in(t.h, t.x[1]);
    if (keys.n != items.n)
        af_throw(t.h, "ValueError", "list modified during sort");
    if (items.n < 2)
        return AF_NONE_OBJECT;
    uint32_t kind = keys.at[0]->kind;
    Sorter s = {t.h, kind == AF_IS_INT || kind == AF_IS_FLOAT, af_is_true(t.h, t.x[2]), NULL};
    for (int64_t i = 0; i < keys.n; i++) {
        insist_on_order(t.h, keys.at[i]);
        s.has_ranks &= keys.at[i]->kind == kind && !keys.at[i]->variety;
    }
    size_t bytes = af_bytes_for(t.h, items.n + items.n / 2, sizeof(Pair));
    Pair *pairs = af_allocate(t.h, bytes);
    s.spare = pairs + items.n;
    for (int64_t i = 0; i < items.n; i++)
        pairs[i] = s.has_ranks ? (Pair){.rank = rank_of(keys.at[i]), .item = items.at[i]}
                               : (Pair){.key = keys.at[i], .item = items.at[i]};
    sort(&s, pairs, items.n);
    for (int64_t i = 0; i < items.n; i++)
        items.at[i] = pairs[i].item;
    af_deallocate(t.h, pairs, bytes);
    return AF_NONE_OBJECT;
}
