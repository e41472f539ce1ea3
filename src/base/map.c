/* map.c - open addressing with linear probing, never more than half full. */
#include "base/map.h"

typedef struct AfSlot {
    uint64_t key;
    AfEntry *latest;
} AfSlot;

static AfSlot *probe(const AfMap *map, uint64_t key)
{
    uint64_t i = af_hash(0, key);
    for (;; i++) {
        AfSlot *slot = &map->slots[i & (map->room - 1)];
        if (!slot->latest || slot->key == key)
            return slot;
    }
}

static void grow(AfContext *cx, AfMap *map)
{
    AfMap old = *map;
    map->room = old.room ? 2 * old.room : 16;
    map->slots = AF_NEW(cx, AfSlot, map->room);
    for (uint32_t i = 0; i < old.room; i++)
        if (old.slots[i].latest)
            *probe(map, old.slots[i].key) = old.slots[i];
}

void af_map_add(AfContext *cx, AfMap *map, uint64_t key, void *value)
{
    if (2 * map->n >= map->room)
        grow(cx, map);
    AfSlot *slot = probe(map, key);
    AfEntry *entry = AF_NEW(cx, AfEntry, 1);
    *entry = (AfEntry){value, slot->latest};
    map->n += !slot->latest;
    *slot = (AfSlot){key, entry};
}

AfEntry *af_map_find(const AfMap *map, uint64_t key)
{
    return map->room ? probe(map, key)->latest : NULL;
}
