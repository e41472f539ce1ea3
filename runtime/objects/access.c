/* access.c - the calls of generated code, each the twin of a function in exec/support.c.
 * The frequent ones take a short way that cannot throw. Only those whose errors can be caught need the site.
 */
#include "objects/internal.h"

#define IGNORED __attribute__((unused))

enum { MOST_ARGUMENTS = 6 };

/* --- Boxing --- */

static AfObject *new_number(AfHeap *h, int64_t class, int64_t first, int64_t second)
{
    AfNumberObject *o = af_try_to_allocate(h, sizeof *o);
    if (!o)
        return NULL;
    *o = (AfNumberObject){{1, (uint32_t) class, (uint32_t)(class >> 32)}, .whole = first};
    memcpy(&o->imag, &second, sizeof second);
    return &o->head;
}

AfObject *af_heap_box_int(AfCall *call, int64_t site IGNORED, int64_t number)
{
    return new_number(call->heap, AF_IS_INT, number, 0);
}

AfObject *af_heap_box_float(AfCall *call, int64_t site IGNORED, double number)
{
    return new_number(call->heap, AF_IS_FLOAT, (AfNumberObject){.real = number}.whole, 0);
}

int64_t af_heap_put_number(AfCall *call, AfObject **slot, int64_t kind, int64_t bits)
{
    AfObject *old = *slot, *number = new_number(call->heap, kind, bits, 0);
    if (!number)
        return -1;
    *slot = number;
    af_release(call->heap, old);
    return 0;
}

AfObject *af_heap_box_character(AfCall *call, int64_t site IGNORED, uint32_t code)
{
    AF_ON_ERROR_RETURN(call->heap, NULL);
    AfString *text = af_new_blank_string(call->heap, 1);
    text->codes[0] = code;
    return &text->head;
}

/* The words are a whole number, and a real and an imaginary part, of which the class chooses. */
static AfObject *box_number(AfHeap *h, int64_t class, const int64_t *words)
{
    AfObject head = {1, (uint32_t) class, (uint32_t)(class >> 32)};
    if (head.kind <= AF_IS_BOOL)
        return &af_singletons[head.kind + (head.kind == AF_IS_BOOL && words[0])].head;
    return new_number(h, class, words[!af_is_whole(&head)], words[2]);
}

static AfObject *box_others(AfHeap *h, AfObjectKind kind, uint32_t variety, const int64_t *words, int64_t n)
{
    if (kind == AF_IS_DICT || kind == AF_IS_SET)
        return af_new_object(h, kind, variety, sizeof(AfDict));
    if (kind == AF_IS_ARRAY) {
        size_t bytes = (size_t)n * sizeof *words, start = offsetof(AfArrayObject, owner);
        AfArrayObject *array = af_new_object(h, kind, variety, start + bytes);
        memcpy((char *)array + start, words, bytes);
        array->rank = (n - 3) / 2;
        array->owner->references++;
        return &array->head;
    }
    if (kind == AF_IS_LIST) {
        AfList *list = af_new_list(h, n);
        list->head.variety = variety;
        for (int64_t i = 0; i < n; i++)
            af_push(h, list, af_retain((AfObject *)words[i]));
        return &list->head;
    }
    AfRecord *record = af_new_record(h, kind, variety, n);
    for (int64_t i = 0; i < n; i++)
        record->items[i] = af_retain((AfObject *)words[i]);
    return &record->head;
}

/* The pack holds a class word, and then a number's words, an array's leaves, or the items of a container. */
AfObject *af_heap_box_words(AfCall *call, int64_t site IGNORED, const int64_t *pack)
{
    if ((uint32_t)pack[1] <= AF_IS_NUMPY)
        return box_number(call->heap, pack[1], pack + 2);
    AF_ON_ERROR_RETURN(call->heap, NULL);
    return box_others(call->heap, (uint32_t)pack[1], (uint32_t)(pack[1] >> 32), pack + 2, pack[0] - 1);
}

/* --- Containers --- */

/* An operand that object.def marks with a star. */
static AfObject *starred(AfObject *object, int64_t number, AfNumberObject *space)
{
    *space = (AfNumberObject){{AF_ON_THE_STACK, AF_IS_INT, 0}, .whole = number};
    return object ? object : &space->head;
}

static AfObject *look_up(AfHeap *h, int64_t site, AfDict *dict, AfObject *key, AfObject *otherwise)
{
    AF_ON_ERROR_RETURN(h, af_after_error(h, site));
    const AfDictEntry *entry = af_find_entry(h, dict, key);
    if (!entry && !otherwise)
        af_throw_missing(h, key);
    return entry ? entry->value : otherwise;
}

/* The result is borrowed. */
AfObject *af_heap_lookup(AfCall *call, int64_t site, AfDict *dict, AfObject *key, int64_t number,
                         AfObject *otherwise)
{
    AfNumberObject space;
    const AfDictEntry *entry = key ? NULL : af_find_int_quickly(dict, number);
    return entry ? entry->value : look_up(call->heap, site, dict, starred(key, number, &space), otherwise);
}

int64_t af_heap_has_key(AfCall *call, int64_t site, AfDict *dict, AfObject *key, int64_t number)
{
    const AfObject *found = af_heap_lookup(call, site, dict, key, number, &af_singletons[AF_IS_UNBOUND].head);
    return found ? found->kind != AF_IS_UNBOUND : -1;
}

static int64_t set_item(AfHeap *h, AfDict *dict, AfObject *key, AfObject *value)
{
    AF_ON_ERROR_RETURN(h, -1);
    af_store_entry_in(h, dict, key, value);
    return 0;
}

int64_t af_heap_set_item(AfCall *call, int64_t site, AfDict *dict, AfObject *key, int64_t key_number,
                         AfObject *value, int64_t value_number)
{
    AfNumberObject space;
    AfDictEntry *entry = key || value ? NULL : af_find_int_quickly(dict, key_number);
    if (entry)
        return af_heap_put_number(call, &entry->value, AF_IS_INT, value_number);
    value = value ? af_retain(value) : af_heap_box_int(call, site, value_number);
    int64_t result = value ? set_item(call->heap, dict, starred(key, key_number, &space), value) : -1;
    af_release(call->heap, value);
    return result;
}

static int64_t append_slowly(AfHeap *h, AfObject *container, AfObject *item)
{
    AF_ON_ERROR_RETURN(h, -1);
    if (container->kind == AF_IS_SET)
        af_store_entry_in(h, AF_AS(AfDict, container), item, AF_NONE_OBJECT);
    else
        af_push(h, AF_AS(AfList, container), af_retain(item));
    return 0;
}

int64_t af_heap_append(AfCall *call, int64_t site IGNORED, AfObject *container, AfObject *item)
{
    AfList *list = AF_AS(AfList, container);
    if (container->kind == AF_IS_SET || list->items - list->block + list->size == list->room)
        return append_slowly(call->heap, container, item);
    list->items[list->size++] = af_retain(item);
    return 0;
}

/* --- Strings --- */

int64_t af_heap_same_text(AfCall *call IGNORED, int64_t site IGNORED, AfString *a, AfString *b)
{
    return a->size == b->size && !memcmp(a->codes, b->codes, (size_t)a->size * sizeof *a->codes);
}

static AfString *with_room(AfHeap *h, AfString *text, int64_t size)
{
    AF_ON_ERROR_RETURN(h, NULL);
    AfString *larger = af_new_blank_string(h, text->head.count == 1 ? size + size / 2 : size);
    memcpy(larger->codes, text->codes, (size_t)text->size * sizeof *text->codes);
    larger->size = text->size;
    return larger;
}

/* It takes over the reference to the text, which grows in place if that is the only one. */
AfObject *af_heap_append_text(AfCall *call, int64_t site IGNORED, AfString *text, AfString *tail)
{
    int64_t size = text->size + tail->size;
    AfString *both = text->head.count == 1 && size <= text->room ? text : with_room(call->heap, text, size);
    if (!both)
        return NULL;
    memcpy(both->codes + both->size, tail->codes, (size_t)tail->size * sizeof *tail->codes);
    both->size = size;
    if (both != text)
        af_release(call->heap, text);
    return &both->head;
}

/* --- Everything else --- */

AfObject *af_heap_operate(AfCall *call, int64_t site, const int64_t *pack)
{
    static const struct {
        AfOperation *run;
        int datum;
    } rows[] = {
#define OPERATION(home, name, signature, function, datum, ...) {af_do_##function, datum},
#include "objects/operations.def"
#undef OPERATION
    };
    AfObject *x[MOST_ARGUMENTS] = {0};
    for (int64_t i = 1; i < pack[0]; i++)
        x[i - 1] = (AfObject *)pack[i + 1];
    AF_ON_ERROR_RETURN(call->heap, af_after_error(call->heap, site));
    return rows[pack[1]].run((AfTask){call->heap, rows[pack[1]].datum, x});
}
