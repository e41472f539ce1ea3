/* heap.c - the memory of objects, their deaths, and the way out for errors.
 * Small pieces are cut from chunks and go back to a list for their size. Large ones come from malloc. */
#include "objects/internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEP = 16, LARGEST_PIECE = STEP * AF_SIZE_CLASSES, FIRST_CHUNK = 4 << 10, LARGEST_CHUNK = 1 << 20 };
enum { DEEPEST_VISIT = 990 };

/* The sanitiser has to see each piece. */
#ifdef __SANITIZE_ADDRESS__
#define IS_LARGE(bytes) true
#else
#define IS_LARGE(bytes) ((bytes) > LARGEST_PIECE)
#endif

typedef struct AfLargeBlock {
    struct AfLargeBlock *next, **link;
} Block;

/* --- Errors --- */

static _Noreturn void escape(AfHeap *h, const char *error, const char *format)
{
    h->error = error;
    h->format = format;
    _longjmp(*(jmp_buf *)h->escape, 1);
}

void af_throw(AfHeap *h, const char *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(h->message, sizeof h->message, format, args);
    va_end(args);
    escape(h, error, format);
}

void af_throw_text(AfHeap *h, const char *error, const char *summary)
{
    int64_t n = h->ncodes;
    af_take_excerpt(h, 0, &h->message);
    h->ncodes = n;
    if (!h->argument)
        h->argument = af_take_string(h, 0);
    escape(h, error, summary);
}

void af_throw_verbatim(AfHeap *h, const char *error, const char *text)
{
    h->ncodes = 0;
    af_put_utf8(h, text);
    af_throw_text(h, error, text);
}

void af_unsupported(AfHeap *h, const char *what)
{
    snprintf(h->message, sizeof h->message, "%s needs Python", what);
    escape(h, "NotImplementedError", what);
}

static _Noreturn void run_out(AfHeap *h)
{
    af_throw(h, "MemoryError", "no memory");
}

void af_visit(AfHeap *h, AfVisit *visit, const AfObject *container)
{
    *visit = (AfVisit){h->visits, container, h->visits ? h->visits->depth + 1 : 0};
    if (visit->depth == DEEPEST_VISIT)
        af_throw(h, "RecursionError", "containers that are nested too deeply");
    h->visits = visit;
}

/* --- Memory --- */

static void *link_block(AfHeap *h, Block *block)
{
    if (!block)
        return NULL;
    *block = (Block){h->blocks, &h->blocks};
    if (block->next)
        block->next->link = &block->next;
    h->blocks = block;
    return block + 1;
}

static Block *unlink_block(void *memory)
{
    Block *block = (Block *)memory - 1;
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    return block;
}

static void *cut_piece(AfHeap *h, size_t bytes)
{
    if ((size_t)(h->end - h->next) < bytes) {
        size_t chunk = h->chunk_bytes ? h->chunk_bytes : FIRST_CHUNK;
        char *start = link_block(h, malloc(sizeof(Block) + chunk));
        if (!start)
            return NULL;
        h->next = start;
        h->end = start + chunk;
        h->chunk_bytes = chunk < LARGEST_CHUNK ? 2 * chunk : chunk;
    }
    h->next += bytes;
    return h->next - bytes;
}

void *af_try_to_allocate(AfHeap *h, size_t bytes)
{
    if (IS_LARGE(bytes))
        return link_block(h, malloc(sizeof(Block) + bytes));
    size_t class = (bytes - 1) / STEP;
    void *piece = h->spare[class];
    if (!piece)
        return cut_piece(h, (class + 1) * STEP);
    memcpy(&h->spare[class], piece, sizeof piece);
    return piece;
}

void *af_allocate(AfHeap *h, size_t bytes)
{
    void *memory = bytes ? af_try_to_allocate(h, bytes) : NULL;
    if (bytes && !memory)
        run_out(h);
    return memory;
}

void af_deallocate(AfHeap *h, void *memory, size_t bytes)
{
    if (!memory)
        return;
    if (IS_LARGE(bytes)) {
        free(unlink_block(memory));
        return;
    }
    memcpy(memory, &h->spare[(bytes - 1) / STEP], sizeof memory);
    h->spare[(bytes - 1) / STEP] = memory;
}

/* It only grows. */
void *af_reallocate(AfHeap *h, void *memory, size_t old_bytes, size_t bytes)
{
    if (memory && IS_LARGE(old_bytes)) {
        Block *old = unlink_block(memory), *moved = realloc(old, sizeof(Block) + bytes);
        memory = link_block(h, moved ? moved : old);
        if (!moved)
            run_out(h);
        return memory;
    }
    void *moved = af_allocate(h, bytes);
    if (memory)
        memcpy(moved, memory, old_bytes);
    af_deallocate(h, memory, old_bytes);
    return moved;
}

size_t af_bytes_for(AfHeap *h, AfWhole n, size_t each)
{
    if (n > (AfWhole)1 << 48)
        run_out(h);
    return (size_t)n * each;
}

void af_heap_close(AfHeap *h)
{
    for (Block *block = h->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    h->blocks = NULL;
}

/* --- Objects --- */

void *af_new_object(AfHeap *h, AfObjectKind kind, uint32_t variety, size_t bytes)
{
    AfObject *o = memset(af_allocate(h, bytes), 0, bytes);
    *o = (AfObject){1, kind, variety};
    return o;
}

AfRecord *af_new_record(AfHeap *h, AfObjectKind kind, uint32_t variety, int64_t size)
{
    AfRecord *record =
        af_new_object(h, kind, variety, sizeof *record + af_bytes_for(h, size, sizeof(AfObject *)));
    record->size = size;
    return record;
}

AfObject *af_new_pair(AfHeap *h, AfObject *first, AfObject *second)
{
    AfRecord *pair = af_new_record(h, AF_IS_TUPLE, 0, 2);
    pair->items[0] = af_retain(first);
    pair->items[1] = af_retain(second);
    return &pair->head;
}

/* The dead wait in a list through their counts, so that a long chain of them needs no stack. */
static void let_go(AfObject *o, AfObject **dead)
{
    if (af_drop_count(o)) {
        o->count = (intptr_t)*dead;
        *dead = o;
    }
}

/* Returns the object's own size. */
static size_t take_apart(AfHeap *h, AfObject *o, AfObject **dead)
{
    switch (o->kind) {
    case AF_IS_TEXT: return af_string_bytes(AF_AS(AfString, o)->room);
    case AF_IS_TWISTER: return sizeof *o + AF_TWISTER_BYTES;
    case AF_IS_LIST: {
        AfList *list = AF_AS(AfList, o);
        for (int64_t i = 0; i < list->size; i++)
            let_go(list->items[i], dead);
        af_deallocate(h, list->block, (size_t)list->room * sizeof o);
        return sizeof *list;
    }
    case AF_IS_DICT:
    case AF_IS_SET: {
        AfDict *dict = AF_AS(AfDict, o);
        for (int64_t i = 0; i < dict->filled; i++) {
            let_go(dict->entries[i].key, dead);
            let_go(dict->entries[i].value, dead);
        }
        af_deallocate(h, dict->entries, (size_t)dict->room * AF_BYTES_PER_ENTRY);
        return sizeof *dict;
    }
    case AF_IS_ARRAY: {
        AfArrayObject *array = AF_AS(AfArrayObject, o);
        if (!--array->owner->references)
            af_buffer_free(h->call, array->owner);
        return sizeof *array + 2 * (size_t)array->rank * sizeof(int64_t);
    }
    default:
        if (o->kind <= AF_IS_NUMPY)
            return sizeof(AfNumberObject);
        for (int64_t i = 0; i < AF_AS(AfRecord, o)->size; i++)
            let_go(AF_AS(AfRecord, o)->items[i], dead);
        return sizeof(AfRecord) + (size_t)AF_AS(AfRecord, o)->size * sizeof o;
    }
}

void af_heap_free(AfCall *call, AfObject *dead)
{
    while (dead) {
        AfObject *o = dead;
        dead = (AfObject *)(intptr_t)o->count;
        af_deallocate(call->heap, o, take_apart(call->heap, o, &dead));
    }
}
