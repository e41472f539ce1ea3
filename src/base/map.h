/* map.h - a hash table from 64-bit keys to chains of pointers, in a context's arena. A zeroed one is empty.
 * A key is either exact (an address, a number) or a hash. Where a collision is more than a
 * chance of one in 2^64, the caller tells the entries apart. */
#ifndef AF_BASE_MAP_H
#define AF_BASE_MAP_H

#include "base/context.h"

typedef struct AfEntry {
    void *value;
    struct AfEntry *older; /* with the same key */
} AfEntry;

typedef struct {
    struct AfSlot *slots;
    uint32_t n, room;
} AfMap;

void af_map_add(AfContext *cx, AfMap *map, uint64_t key, void *value);

/* The latest entry under a key, or NULL. */
AfEntry *af_map_find(const AfMap *map, uint64_t key);

/* The latest value under a key, or NULL. */
static inline void *af_map_get(const AfMap *map, uint64_t key)
{
    AfEntry *entry = af_map_find(map, key);
    return entry ? entry->value : NULL;
}

static inline uint64_t af_mix(uint64_t word)
{
    word *= 0x9e3779b97f4a7c15u;
    return word ^ (word >> 32);
}

/* The seed is mixed first, or pairs of addresses that differ in the same bits would collide. */
static inline uint64_t af_hash(uint64_t seed, uint64_t word)
{
    return af_mix(af_mix(af_mix(seed + 1)) ^ word);
}

#endif
