/* profile.c - recording types and failed guesses by the application that they belong to. */
#include "infer/profile.h"

enum { MOST_MISSES = 5 };

bool af_init_profile(AfProfile *profile)
{
    profile->types = (AfPyTypes){.cx = &profile->cx, .held = PyList_New(0)};
    profile->most_nodes = AF_MOST_NODES;
    return profile->types.held;
}

void af_clear_profile(AfProfile *profile)
{
    Py_XDECREF(profile->types.held);
    af_context_clear(&profile->cx);
    *profile = (AfProfile){0};
}

static uint64_t key_of(const AfNode *n, int part)
{
    return (uintptr_t)n + ((uint64_t)(part - AF_SEEN_OPERAND) << 48);
}

const AfSeen *af_seen(const AfProfile *profile, const AfNode *n, int part)
{
    return af_map_get(&profile->seen, key_of(n, part));
}

typedef struct {
    AfProfile *profile;
    const AfNode *n;
    AfMap *map;
    uint64_t key;
    PyObject *object;
    bool is_miss;
} Note;

static void record(void *data)
{
    const Note *note = data;
    AfProfile *profile = note->profile;
    AfSeen *seen = af_map_get(note->map, note->key);
    if (!seen) {
        /* The key is an address within the code's program. */
        if (note->n)
            af_hold(&profile->types, (PyObject *)note->n->loc.code);
        seen = AF_NEW(&profile->cx, AfSeen, 1);
        af_map_add(&profile->cx, note->map, note->key, seen);
    }
    seen->misses += note->is_miss;
    seen->is_mixed |= seen->misses > MOST_MISSES;
    if (!note->object || seen->is_mixed)
        return;
    const AfPyType *type = af_type_of(&profile->types, note->object);
    bool is_uniform = type->sort == AF_SORT_SCALAR || (type->sort == AF_SORT_OBJECT && !type->runs);
    seen->last = is_uniform && !PyLong_CheckExact(note->object) ? Py_TYPE(note->object) : NULL;
    for (uint32_t i = 0; i < seen->n; i++)
        if (seen->types[i] == type)
            return;
    seen->is_mixed = seen->n == AF_MOST_SEEN;
    if (!seen->is_mixed)
        seen->types[seen->n++] = type;
}

void af_observe(AfProfile *profile, const AfNode *n, int part, PyObject *object, bool is_miss)
{
    const AfSeen *seen = af_seen(profile, n, part);
    if (is_miss || !seen || !(seen->is_mixed || seen->last == Py_TYPE(object)))
        af_try(&profile->cx, record, &(Note){profile, n, &profile->seen, key_of(n, part), object, is_miss});
}

bool af_expect_anything(AfProfile *profile, const AfNode *n, int part)
{
    af_observe(profile, n, part, NULL, true);
    AfSeen *seen = af_map_get(&profile->seen, key_of(n, part));
    return seen && !seen->is_mixed && (seen->is_mixed = true);
}

void af_note_wrong_guess(AfProfile *profile, const AfNode *n)
{
    af_try(&profile->cx, record, &(Note){profile, n, &profile->wrong, .key = (uintptr_t)n});
}

void af_note_change(AfProfile *profile, uint64_t binding_key)
{
    af_try(&profile->cx, record, &(Note){profile, NULL, &profile->changing, .key = binding_key});
}
