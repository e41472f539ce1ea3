/* buffers.c - the memory behind arrays, and a pool of the blocks that were freed last.
 * Any thread may allocate and free blocks, also across fork; a call's buffers belong to the call's thread.
 * A loop that allocates the same temporary again and again gets the same warm memory back. The pool never
 * holds more than POOL_BYTES, and a block that stays unused is pushed out by those freed after it. */
#include "job.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LINE = 64,
    PAGE = 4 << 10,
    HUGE_PAGE = 2 << 20,
    STAGGERED_FROM = 16 * PAGE,
    LARGE_SPARE = 1 << 20,
    POOL_BLOCKS = 32,
    POOL_BYTES = 128 << 20,
};

/* Beyond any address space, and small enough that no padding overflows. */
#define MOST_BYTES (SIZE_MAX / 4)

/* What lies just before the data. */
typedef struct {
    void *origin; /* as the system gave it */
    AfBuffer buffer;
} Header;

_Static_assert(sizeof(Header) <= LINE, "a header takes one cache line");

static Header *header_of(void *data)
{
    return (Header *)data - 1;
}

static size_t round_up(size_t n, size_t power_of_two)
{
    return (n + power_of_two - 1) & ~(power_of_two - 1);
}

/* Eight sizes to a doubling, so that arrays of nearly one size can share a block. */
static size_t capacity_for(size_t bytes)
{
    size_t top_bit = (size_t)1 << (63 - __builtin_clzll(bytes | 8 * LINE));
    return round_up(bytes, top_bit / 8);
}

/* Temporaries that shrink from step to step would need new pages for each size, if they took none larger. */
static size_t largest_for(size_t capacity)
{
    return capacity < STAGGERED_FROM ? capacity : capacity + capacity / 2;
}

/* --- Memory from the system --- */

/* Large allocations all start at one offset in a page, so a loop over several would crowd into the same
 * cache sets, and its loads would wait on unrelated stores. Steps of 25 lines in 64, close to the golden
 * section, keep any run of consecutive blocks far apart. */
static size_t next_stagger(void)
{
    static atomic_uint blocks;
    return (size_t)atomic_fetch_add_explicit(&blocks, 25, memory_order_relaxed) * LINE % PAGE;
}

static bool is_mapped(size_t capacity)
{
    return capacity >= HUGE_PAGE;
}

/* Room to align to a huge page, and then for the stagger and the header. Untouched, it costs nothing. */
static size_t mapped_bytes(size_t capacity)
{
    return HUGE_PAGE + PAGE + capacity;
}

static Header *place_header(char *origin, size_t offset, size_t capacity)
{
    char *data = origin + offset + LINE;
    Header *header = header_of(data);
    *header = (Header){origin, {.data = data, .capacity = capacity}};
    return header;
}

static size_t distance_to_multiple(const char *address, size_t power_of_two)
{
    return -(uintptr_t)address & (power_of_two - 1);
}

/* The kernel zeroes each page when it is first touched, and does so ten times faster for huge ones. Only
 * those that the bytes fill are asked for, so that an array takes no more memory than its size. */
static Header *map_block(size_t bytes, size_t capacity)
{
    char *origin =
        mmap(NULL, mapped_bytes(capacity), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (origin == MAP_FAILED)
        return NULL;
    size_t start = distance_to_multiple(origin, HUGE_PAGE);
    madvise(origin, mapped_bytes(capacity), MADV_NOHUGEPAGE);
    madvise(origin + start, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE); /* if refused, small pages will do */
    return place_header(origin, start + next_stagger(), capacity);
}

static Header *heap_block(size_t capacity, bool zeroed)
{
    size_t stagger = capacity >= STAGGERED_FROM ? next_stagger() : 0;
    size_t bytes = LINE + stagger + LINE + capacity;
    char *origin = zeroed ? calloc(1, bytes) : malloc(bytes);
    return origin ? place_header(origin, distance_to_multiple(origin, LINE) + stagger, capacity) : NULL;
}

static Header *fresh_block(size_t bytes, bool zeroed)
{
    size_t capacity = capacity_for(bytes);
    return is_mapped(capacity) ? map_block(bytes, capacity) : heap_block(capacity, zeroed);
}

static void give_back(Header *header)
{
    if (is_mapped(header->buffer.capacity))
        munmap(header->origin, mapped_bytes(header->buffer.capacity));
    else
        free(header->origin);
}

/* --- The pool --- */

/* The lock is held for a few instructions and never across a system call. It also covers the statistics, so
 * an allocation from the pool costs one atomic operation in all. */
static struct {
    atomic_flag lock;
    size_t used_bytes, peak_bytes, spare_bytes;
    int spares;
    Header *spare[POOL_BLOCKS]; /* oldest first */
} pool = {.lock = ATOMIC_FLAG_INIT};

static void lock_pool(void)
{
    while (atomic_flag_test_and_set_explicit(&pool.lock, memory_order_acquire))
        sched_yield();
}

static void unlock_pool(void)
{
    atomic_flag_clear_explicit(&pool.lock, memory_order_release);
}

/* Otherwise a child could inherit the lock from a thread that it does not have. */
__attribute__((constructor)) static void hold_lock_across_fork(void)
{
    pthread_atfork(lock_pool, unlock_pool, unlock_pool);
}

static void count_as_used(size_t capacity)
{
    pool.used_bytes += capacity;
    if (pool.peak_bytes < pool.used_bytes)
        pool.peak_bytes = pool.used_bytes;
}

static Header *remove_spare(int at)
{
    Header *header = pool.spare[at];
    pool.spare_bytes -= header->buffer.capacity;
    pool.spares--;
    for (int i = at; i < pool.spares; i++)
        pool.spare[i] = pool.spare[i + 1];
    return header;
}

/* Gives back the oldest spares until the rest fit. Entered and left with the lock, which it may drop. */
static void shrink_pool(int blocks, size_t bytes)
{
    while (pool.spares > blocks || pool.spare_bytes > bytes) {
        Header *oldest = remove_spare(0);
        unlock_pool();
        give_back(oldest);
        lock_pool();
    }
}

/* Prefers the closest fit, and then the block freed last, which is the likeliest to be in a cache still. */
static Header *reuse_block(size_t capacity, size_t largest)
{
    int best = -1;
    lock_pool();
    for (int i = pool.spares - 1; i >= 0 && largest >= capacity; i--) {
        size_t spare = pool.spare[i]->buffer.capacity;
        if (spare >= capacity && spare <= largest) {
            best = i;
            largest = spare - 1;
        }
    }
    Header *header = best < 0 ? NULL : remove_spare(best);
    if (header)
        count_as_used(header->buffer.capacity);
    unlock_pool();
    return header;
}

static Header *add_block(size_t bytes, bool zeroed)
{
    Header *header = fresh_block(bytes, zeroed);
    if (!header) { /* the spares may be what stands in the way */
        lock_pool();
        shrink_pool(0, 0);
        unlock_pool();
        header = fresh_block(bytes, zeroed);
    }
    if (header) {
        lock_pool();
        count_as_used(header->buffer.capacity);
        unlock_pool();
    }
    return header;
}

/* --- Blocks --- */

static void *new_block(size_t bytes, bool zeroed, bool may_be_larger)
{
    if (bytes > MOST_BYTES)
        return NULL;
    size_t capacity = capacity_for(bytes);
    Header *header = reuse_block(capacity, may_be_larger ? largest_for(capacity) : capacity);
    if (!header)
        header = add_block(bytes, zeroed);
    else if (zeroed)
        memset(header->buffer.data, 0, bytes);
    return header ? header->buffer.data : NULL;
}

void *af_block_new(size_t bytes, bool zeroed)
{
    return new_block(bytes, zeroed, false);
}

/* Like realloc, it takes NULL for no block, and leaves the old block alone when it fails. */
void *af_block_resize(void *data, size_t bytes)
{
    if (!data)
        return af_block_new(bytes, false);
    size_t capacity = header_of(data)->buffer.capacity;
    if (bytes <= capacity && capacity_for(bytes) == capacity)
        return data;
    void *moved = af_block_new(bytes, false);
    if (moved) {
        memcpy(moved, data, bytes < capacity ? bytes : capacity);
        af_block_free(data);
    }
    return moved;
}

void af_block_free(void *data)
{
    if (!data)
        return;
    Header *header = header_of(data);
    size_t capacity = header->buffer.capacity;
    bool kept = capacity <= POOL_BYTES;
    lock_pool();
    pool.used_bytes -= capacity;
    if (kept) {
        shrink_pool(POOL_BLOCKS - 1, POOL_BYTES - capacity);
        pool.spare[pool.spares++] = header;
        pool.spare_bytes += capacity;
    }
    unlock_pool();
    if (!kept)
        give_back(header);
}

void af_block_usage(size_t *now, size_t *peak)
{
    lock_pool();
    *now = pool.used_bytes;
    *peak = pool.peak_bytes;
    pool.peak_bytes = pool.used_bytes;
    unlock_pool();
}

/* --- Buffers: blocks that a call keeps track of --- */

/* A launch that is waiting may still use a spare, so no other thread must get it before that has run. */
static void drop_spare(AfCall *call, AfBuffer **link)
{
    AfBuffer *spare = *link;
    af_wait_for_span(call, (AfSpan){(intptr_t)spare->data, (intptr_t)spare->data + (int64_t)spare->capacity},
                     true);
    *link = spare->next;
    call->nspares--;
    af_block_free(spare->data);
}

void af_drop_spares(AfCall *call)
{
    while (call->spares)
        drop_spare(call, &call->spares);
}

/* It takes no lock. Before a large block is asked for, the large spares go back, or they would raise the
 * peak. */
static void *find_memory(AfCall *call, size_t bytes, bool zeroed)
{
    size_t capacity = capacity_for(bytes);
    for (AfBuffer **link = &call->spares, *spare; (spare = *link); link = &spare->next) {
        if (spare->capacity < capacity || spare->capacity > largest_for(capacity))
            continue;
        *link = spare->next;
        call->nspares--;
        if (zeroed) {
            af_wait_for_span(call, (AfSpan){(intptr_t)spare->data, (intptr_t)(spare->data + bytes)}, true);
            memset(spare->data, 0, bytes);
        }
        return spare->data;
    }
    bool has_temporaries = call->spares;
    for (AfBuffer **link = &call->spares; *link && capacity >= STAGGERED_FROM;) {
        if ((*link)->capacity >= LARGE_SPARE)
            drop_spare(call, link);
        else
            link = &(*link)->next;
    }
    return new_block(bytes, zeroed, has_temporaries);
}

AfBuffer *af_buffer_new(AfCall *call, int64_t bytes, int64_t zeroed)
{
    void *data = bytes < 0 ? NULL : find_memory(call, (size_t)bytes, zeroed);
    if (!data)
        return NULL;
    AfBuffer *buffer = &header_of(data)->buffer;
    buffer->has_stand_in = false;
    buffer->references = 1;
    buffer->host = NULL;
    buffer->bytes = (size_t)bytes;
    buffer->prev = NULL;
    buffer->next = call->buffers;
    if (buffer->next)
        buffer->next->prev = buffer;
    call->buffers = buffer;
    if (call->device)
        call->device->note_buffer(call, buffer, zeroed);
    return buffer;
}

void af_buffer_detach(AfCall *call, AfBuffer *buffer)
{
    *(buffer->prev ? &buffer->prev->next : &call->buffers) = buffer->next;
    if (buffer->next)
        buffer->next->prev = buffer->prev;
    buffer->prev = buffer->next = NULL;
}

void af_buffer_free(AfCall *call, AfBuffer *buffer)
{
    af_buffer_detach(call, buffer);
    if (buffer->host)
        af_flush(call);
    if (call->device)
        call->device->forget_buffer(call, buffer);
    if (buffer->host) {
        call->drop(buffer->host);
        return;
    }
    buffer->next = call->spares;
    call->spares = buffer;
    if (++call->nspares > AF_SPARE_BUFFERS) {
        AfBuffer **oldest = &call->spares;
        while ((*oldest)->next)
            oldest = &(*oldest)->next;
        drop_spare(call, oldest);
    }
}
