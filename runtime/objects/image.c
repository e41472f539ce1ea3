/* image.c - makes the constants of a product from their image, which object.h describes. */
#include "anfora.h"
#include "objects/internal.h"

typedef struct {
    uint32_t kind, variety;
    int64_t n;
    int64_t words[];
} Entry;

/* The characters of ASCII have a run each. */
AfCharacterRun af_character(const AfHeap *h, uint32_t code)
{
    const AfCharacterRun *runs = h->characters;
    int64_t low = code < 128 ? code : 128, high = code < 128 ? low + 1 : h->image->nruns;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(runs[middle].first <= code ? &low : &high) = middle;
    }
    return runs[low];
}

const AfRecord *af_description_of(const AfHeap *h, const AfObject *instance)
{
    return AF_AS(AfRecord, AF_AS(AfRecord, h->constants[h->image->classes])->items[instance->variety]);
}

int64_t af_class_traits(const AfHeap *h, const AfObject *instance)
{
    return AF_AS(AfNumberObject, af_description_of(h, instance)->items[2])->whole;
}

/* --- Reading --- */

/* (rank, extents, strides, elements). Nothing writes to those, so they stay where they are. */
static AfObject *make_array(AfHeap *h, const Entry *e)
{
    static const anfora_array lender = {.flags = ANFORA_READ_ONLY};
    int64_t rank = e->words[0];
    size_t axes = 2 * (size_t)rank * sizeof(int64_t);
    AfArrayObject *array = af_new_object(h, e->kind, e->variety, sizeof *array + axes);
    array->rank = rank;
    memcpy(array->axes, e->words + 1, axes);
    array->owner = af_allocate(h, sizeof(AfBuffer));
    array->data = (char *)(e->words + 1 + 2 * rank);
    *array->owner = (AfBuffer){.references = INT64_MAX / 2, .host = (void *)&lender};
    return &array->head;
}

/* A container is still empty. */
static AfObject *make(AfHeap *h, const Entry *e)
{
    switch (e->kind) {
    case AF_IS_TEXT: return af_new_string(h, (AfCodes){(const uint32_t *)(e->words + 1), e->words[0]});
    case AF_IS_ARRAY: return make_array(h, e);
    case AF_IS_LIST: return af_new_object(h, e->kind, e->variety, sizeof(AfList));
    case AF_IS_DICT:
    case AF_IS_SET: return af_new_object(h, e->kind, e->variety, sizeof(AfDict));
    default: break;
    }
    if (e->kind <= AF_IS_BOOL)
        return &af_singletons[e->kind + e->words[0]].head;
    if (e->kind >= AF_IS_TUPLE)
        return &af_new_record(h, e->kind, e->variety, e->n)->head;
    AfObject *number = af_new_object(h, e->kind, e->variety, sizeof *number + (size_t)e->n * sizeof(int64_t));
    memcpy(number + 1, e->words, (size_t)e->n * sizeof(int64_t));
    if (e->kind == AF_IS_TWISTER && e->variety)
        af_seed(h, (AfTwister *)(number + 1), NULL);
    return number;
}

static void fill(AfHeap *h, AfObject *o, const Entry *e)
{
    for (int64_t i = 0; i < e->n && (o->kind == AF_IS_LIST || o->kind >= AF_IS_TUPLE); i++) {
        AfObject *item = e->words[i] < 0 ? NULL : h->constants[e->words[i]];
        if (o->kind == AF_IS_LIST)
            af_push(h, AF_AS(AfList, o), item);
        else
            AF_AS(AfRecord, o)->items[i] = item;
    }
}

static void fill_dict(AfHeap *h, AfObject *o, const Entry *e)
{
    for (int64_t i = 0; i < e->n && (o->kind == AF_IS_DICT || o->kind == AF_IS_SET); i += 2)
        af_store_entry_in(h, AF_AS(AfDict, o), h->constants[e->words[i]], h->constants[e->words[i + 1]]);
}

static void add_arguments(AfHeap *h, AfList *list, char *const *arguments)
{
    for (list->size = 0; *arguments; arguments++) {
        af_put_utf8(h, *arguments);
        af_push(h, list, af_take_string(h, 0));
    }
}

/* Containers may hold each other, and keys have to be whole before they are hashed. */
static void read_objects(AfHeap *h)
{
    for (int stage = 0; stage < 3; stage++) {
        const Entry *e = (const Entry *)(h->image + 1);
        for (int64_t k = 0; k < h->image->nobjects; k++, e = (const Entry *)(e->words + e->n)) {
            if (stage)
                (stage == 1 ? fill : fill_dict)(h, h->constants[k], e);
            else if ((h->constants[k] = make(h, e))->count > 0)
                h->constants[k]->count = -1;
        }
    }
}

bool af_read_image(AfHeap *h, const AfImageHeader *image, AfObject **constants, char *const *arguments)
{
    h->image = image;
    h->constants = constants;
    AF_ON_ERROR_RETURN(h, false);
    read_objects(h);
    if (arguments && image->arguments >= 0)
        add_arguments(h, AF_AS(AfList, constants[image->arguments]), arguments);
    return true;
}
