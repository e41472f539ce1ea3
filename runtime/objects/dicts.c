/* dicts.c - dicts, which keep their entries in order, and sets, whose order never shows.
 * An int is its own hash, so that neighbours stay near in the table, which has twice the room. After a
 * collision the search goes on in steps that depend on all of the hash. A removed entry leaves a gap until
 * the table is rebuilt. */
#include "objects/internal.h"

enum { LEAST_ROOM = 4 };

static uint32_t *probe(AfHeap *h, const AfDict *dict, const AfObject *key, uint64_t hash)
{
    uint64_t mask = 2 * (uint64_t)dict->room - 1, step = af_mix(0, hash) | 1;
    for (uint64_t i = hash & mask;; i = (i + step) & mask) {
        if (!dict->table[i])
            return &dict->table[i];
        const AfDictEntry *entry = &dict->entries[dict->table[i] - 1];
        if (key && entry->hash == hash && entry->key && af_matches(h, entry->key, key))
            return &dict->table[i];
    }
}

static void add_entry(AfHeap *h, AfDict *dict, AfDictEntry entry)
{
    dict->entries[dict->filled++] = entry;
    *probe(h, dict, NULL, entry.hash) = (uint32_t)dict->filled;
    dict->size++;
    dict->used_slots++;
}

/* Gives `dict` new memory with the entries of `source`, with no gaps and with room for half as many more. */
static void fill_from(AfHeap *h, AfDict *dict, AfDict source)
{
    int64_t room = LEAST_ROOM;
    while (room <= source.size + source.size / 2)
        room *= 2;
    if (room > INT32_MAX)
        af_throw(h, "MemoryError", "a dict of too many entries");
    AfDictEntry *entries = af_allocate(h, af_bytes_for(h, room, AF_BYTES_PER_ENTRY));
    *dict = (AfDict){dict->head, .entries = entries, .table = (uint32_t *)(entries + room), .room = room};
    memset(dict->table, 0, 2 * (size_t)room * sizeof *dict->table);
    AF_EACH_ENTRY (entry, &source)
        add_entry(h, dict, *entry);
}

static void rebuild(AfHeap *h, AfDict *dict)
{
    AfDict old = *dict;
    fill_from(h, dict, old);
    af_deallocate(h, old.entries, (size_t)old.room * AF_BYTES_PER_ENTRY);
}

static AfDictEntry *find(AfHeap *h, const AfDict *dict, const AfObject *key, uint64_t hash)
{
    uint32_t number = dict->size ? *probe(h, dict, key, hash) : 0;
    return number ? &dict->entries[number - 1] : NULL;
}

AfDictEntry *af_find_entry(AfHeap *h, const AfDict *dict, const AfObject *key)
{
    return find(h, dict, key, af_hash_of(h, key));
}

AfDictEntry *af_find_int_quickly(const AfDict *dict, int64_t key)
{
    uint32_t number = dict->size ? dict->table[key & (2 * dict->room - 1)] : 0;
    AfDictEntry *entry = number ? &dict->entries[number - 1] : NULL;
    bool is_there = entry && entry->hash == (uint64_t)key && entry->key && entry->key->kind == AF_IS_INT;
    return is_there && !entry->key->variety ? entry : NULL;
}

static AfObject *keep_key(AfHeap *h, const AfObject *key)
{
    return key->count == AF_ON_THE_STACK ? af_new_int(h, af_whole_of(key)) : af_retain((void *)key);
}

void af_store_entry_in(AfHeap *h, AfDict *dict, AfObject *key, AfObject *value)
{
    uint64_t hash = af_hash_of(h, key);
    AfDictEntry *entry = find(h, dict, key, hash);
    if (entry) {
        AfObject *old = entry->value;
        entry->value = af_retain(value);
        af_release(h, old);
        return;
    }
    if (dict->used_slots == dict->room)
        rebuild(h, dict);
    key = keep_key(h, key);
    add_entry(h, dict, (AfDictEntry){key, af_retain(value), hash});
}

void af_throw_missing(AfHeap *h, const AfObject *key)
{
    static const char summary[] = "a key that is missing";
    if (!af_is_plain(key))
        af_throw(h, "KeyError", summary);
    h->ncodes = 0;
    af_show(h, key, AF_AS_REPR);
    h->argument = keep_key(h, key);
    af_throw_text(h, "KeyError", summary);
}

/* Returns the value. Gaps at the end are closed, so that popitem() finds the last entry at once. */
static AfObject *remove_entry(AfHeap *h, AfDict *dict, AfDictEntry *entry)
{
    AfObject *value = entry->value;
    af_release(h, entry->key);
    *entry = (AfDictEntry){0};
    dict->size--;
    while (dict->filled && !dict->entries[dict->filled - 1].key)
        dict->filled--;
    return value;
}

/* --- Operations --- */

AfObject *af_do_pop_key(AfTask t)
{
    AfDict *dict = AF_AS(AfDict, t.x[0]);
    AfDictEntry *entry = af_find_entry(t.h, dict, t.x[1]);
    if (!entry && !t.x[2] && t.how == AF_OR_THROW)
        af_throw_missing(t.h, t.x[1]);
    return entry ? remove_entry(t.h, dict, entry) : t.x[2] ? af_retain(t.x[2]) : AF_NONE_OBJECT;
}

AfObject *af_do_pop_entry(AfTask t)
{
    AfDict *dict = AF_AS(AfDict, t.x[0]);
    if (!dict->size)
        af_throw(t.h, "KeyError", "'popitem(): dictionary is empty'");
    AfDictEntry *last = &dict->entries[dict->filled - 1];
    AfObject *pair = af_new_pair(t.h, last->key, last->value);
    af_release(t.h, remove_entry(t.h, dict, last));
    return pair;
}

AfObject *af_do_clear_dict(AfTask t)
{
    AfDict *dict = AF_AS(AfDict, t.x[0]);
    while (dict->size)
        af_release(t.h, remove_entry(t.h, dict, &dict->entries[dict->filled - 1]));
    rebuild(t.h, dict);
    return AF_NONE_OBJECT;
}

AfObject *af_do_copy_dict(AfTask t)
{
    AfDict *copy = af_new_object(t.h, t.x[0]->kind, t.x[0]->variety, sizeof *copy);
    fill_from(t.h, copy, *AF_AS(AfDict, t.x[0]));
    AF_EACH_ENTRY (entry, copy) {
        af_retain(entry->key);
        af_retain(entry->value);
    }
    return &copy->head;
}

AfObject *af_do_list_keys(AfTask t)
{
    const AfDict *dict = AF_AS(AfDict, t.x[0]);
    AfList *keys = af_new_list(t.h, dict->size);
    AF_EACH_ENTRY (entry, dict)
        af_push(t.h, keys, af_retain(entry->key));
    return &keys->head;
}

AfObject *af_do_view(AfTask t)
{
    AfRecord *view = af_new_record(t.h, AF_IS_VIEW, (uint32_t)t.how, 1);
    view->items[0] = af_retain(t.x[0]);
    return &view->head;
}

/* With the gaps closed, generated code finds the k-th entry by itself. */
AfObject *af_do_walk(AfTask t)
{
    bool is_view = t.x[0]->kind == AF_IS_VIEW;
    AfDict *dict = AF_AS(AfDict, is_view ? AF_AS(AfRecord, t.x[0])->items[0] : t.x[0]);
    bool is_deque = dict->head.kind == AF_IS_LIST;
    if (!is_deque && dict->filled != dict->size)
        rebuild(t.h, dict);
    AfRecord *cursor = af_new_record(t.h, AF_IS_CURSOR,
                                     is_view    ? t.x[0]->variety
                                     : is_deque ? AF_DEQUE_ITEMS
                                                : AF_KEYS,
                                     2);
    cursor->items[0] = af_retain(dict);
    cursor->items[1] = af_new_int(t.h, is_deque ? af_items_in(t.h, t.x[0]).n : dict->size);
    return &cursor->head;
}
