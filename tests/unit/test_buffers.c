/* test_buffers.c - blocks, the pool behind them, and the list of a call's buffers. */
#include "unit.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20 };

/* On both sides of each size at which the allocator changes its ways. */
static const size_t sizes[] = {0, 1, 64, 65, 513, 60000, 65536, 1900000, 2097151, 2097152, 5000001};

static bool is_filled(const char *data, size_t bytes, char value)
{
    return !bytes || (data[0] == value && memcmp(data, data + 1, bytes - 1) == 0);
}

static size_t bytes_in_use(void)
{
    size_t now, peak;
    af_block_usage(&now, &peak);
    return now;
}

static bool is_mapped(char *address)
{
    unsigned char resident;
    return mincore(address - (uintptr_t)address % getpagesize(), 1, &resident) == 0;
}

START_TEST(blocks_are_aligned_reused_and_zeroed_again)
{
    size_t bytes = sizes[_i];
    char *fresh = af_block_new(bytes, true);
    ck_assert_ptr_nonnull(fresh);
    ck_assert_uint_eq((uintptr_t)fresh % 64, 0);
    ck_assert(is_filled(fresh, bytes, 0));
    memset(fresh, 'x', bytes);
    af_block_free(fresh);

    char *reused = af_block_new(bytes, true);
    ck_assert_ptr_eq(reused, fresh);
    ck_assert(is_filled(reused, bytes, 0));
    af_block_free(reused);
}
END_TEST

START_TEST(impossible_sizes_fail)
{
    AfCall call = {0};
    ck_assert_ptr_null(af_buffer_new(&call, -1, false));
    ck_assert_ptr_null(af_buffer_new(&call, INT64_MAX, false));
    ck_assert_ptr_null(af_buffer_new(&call, INT64_C(1) << 60, true));
    ck_assert_ptr_null(af_block_new(SIZE_MAX, false));
    ck_assert_ptr_null(call.buffers);
    ck_assert_uint_eq(bytes_in_use(), 0);
}
END_TEST

START_TEST(resizing_keeps_the_contents)
{
    size_t bytes = sizes[_i];
    for (int i = 0; i < COUNT(sizes); i++) {
        char *data = af_block_resize(NULL, bytes);
        memset(data, 'a' + i, bytes);
        ck_assert_ptr_null(af_block_resize(data, SIZE_MAX));
        data = af_block_resize(data, sizes[i]);
        ck_assert(is_filled(data, bytes < sizes[i] ? bytes : sizes[i], 'a' + i));
        memset(data, 0, sizes[i]);
        af_block_free(data);
    }
    ck_assert_uint_eq(bytes_in_use(), 0);
}
END_TEST

START_TEST(usage_reports_the_peak_once)
{
    void *kept = af_block_new(1024, false);
    af_block_free(af_block_new(4096, false));
    size_t now, peak;
    af_block_usage(&now, &peak);
    ck_assert_uint_eq(now, 1024);
    ck_assert_uint_eq(peak, 1024 + 4096);
    af_block_usage(&now, &peak);
    ck_assert_uint_eq(peak, 1024);
    af_block_free(kept);
}
END_TEST

static const struct {
    int megabytes, kept;
} pool_limits[] = {{2, 32}, {16, 8}, {160, 0}};

START_TEST(the_pool_keeps_only_the_blocks_freed_last)
{
    char *blocks[34];
    for (int i = 0; i < COUNT(blocks); i++)
        blocks[i] = af_block_new((size_t)pool_limits[_i].megabytes * MEGABYTE, false);
    for (int i = 0; i < COUNT(blocks); i++) {
        ck_assert_ptr_nonnull(blocks[i]);
        af_block_free(blocks[i]);
    }
    for (int i = 0; i < COUNT(blocks); i++)
        ck_assert_int_eq(is_mapped(blocks[i]), i >= COUNT(blocks) - pool_limits[_i].kept);
}
END_TEST

START_TEST(large_blocks_start_at_different_offsets_in_a_page)
{
    char *blocks[8];
    for (int i = 0; i < COUNT(blocks); i++) {
        blocks[i] = af_block_new((size_t)2 * MEGABYTE, false);
        for (int j = 0; j < i; j++)
            ck_assert_uint_ne((uintptr_t)blocks[i] % 4096, (uintptr_t)blocks[j] % 4096);
    }
    for (int i = 0; i < COUNT(blocks); i++)
        af_block_free(blocks[i]);
}
END_TEST

static int count_buffers(const AfCall *call)
{
    int count = 0;
    for (const AfBuffer *buffer = call->buffers, *prev = NULL; buffer; prev = buffer, buffer = buffer->next) {
        REQUIRE(buffer->prev == prev, "the list is broken at buffer %d", count);
        count++;
    }
    return count;
}

START_TEST(a_call_lists_its_live_buffers_and_they_stay_apart)
{
    AfCall call = {0};
    AfBuffer *slots[64] = {0};
    int64_t bytes[COUNT(slots)] = {0};
    int live = 0;
    for (int step = 0; step < 20000; step++) {
        int slot = (int)draw(0, COUNT(slots) - 1);
        AfBuffer **buffer = &slots[slot];
        int64_t *size = &bytes[slot];
        if (!*buffer) {
            *size = draw(0, INT64_C(1) << draw(0, 17));
            *buffer = af_buffer_new(&call, *size, false);
            REQUIRE((*buffer)->references == 1 && !(*buffer)->host, "step %d: stale fields", step);
            memset((*buffer)->data, slot, *size);
            live++;
        } else {
            REQUIRE(is_filled((*buffer)->data, *size, (char)slot), "step %d: overwritten", step);
            (*buffer)->references = 0;

            af_buffer_free(&call, *buffer);
            *buffer = NULL;
            live--;
        }
        REQUIRE(count_buffers(&call) == live, "step %d: wrong count", step);
    }
    while (call.buffers)
        af_buffer_free(&call, call.buffers);
    ck_assert_int_le(call.nspares, AF_SPARE_BUFFERS);
    af_drop_spares(&call);
    ck_assert_uint_eq(bytes_in_use(), 0);
}
END_TEST

START_TEST(a_buffer_with_a_host_is_left_to_it)
{
    AfCall call = {.drop = af_block_free};
    AfBuffer *buffer = af_buffer_new(&call, 128, false);
    char *data = buffer->data;
    buffer->host = af_block_new(64, false);
    af_buffer_free(&call, buffer);
    ck_assert_uint_eq(bytes_in_use(), 128);
    af_block_free(data);
}
END_TEST

START_TEST(a_detached_buffer_is_an_ordinary_block)
{
    AfCall call = {0};
    AfBuffer *buffer = af_buffer_new(&call, 128, true);
    af_buffer_detach(&call, buffer);
    ck_assert_ptr_null(call.buffers);
    ck_assert_uint_eq(bytes_in_use(), 128);
    af_block_free(buffer->data);
    ck_assert_uint_eq(bytes_in_use(), 0);
}
END_TEST

static bool keeps_a_block_to_itself(char mark)
{
    char *data = af_block_new(256, false);
    memset(data, mark, 256);
    bool intact = is_filled(data, 256, mark);
    af_block_free(data);
    return intact;
}

static atomic_bool stop, clashed;

static void *churn(void *mark)
{
    while (!stop)
        if (!keeps_a_block_to_itself(*(char *)mark))
            clashed = true;
    return NULL;
}

static bool can_allocate(void)
{
    return keeps_a_block_to_itself('c');
}

START_TEST(threads_and_forked_children_share_no_block)
{
    pthread_t threads[2];
    for (int i = 0; i < COUNT(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, churn, &"ab"[i]), 0);
    for (int i = 0; i < 20; i++)
        ck_assert(can_allocate() && holds_in_child(can_allocate));
    stop = true;
    for (int i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    ck_assert(!clashed);
    ck_assert_uint_eq(bytes_in_use(), 0);
}
END_TEST

void add_buffers_tests(TCase *tests)
{
    tcase_add_loop_test(tests, blocks_are_aligned_reused_and_zeroed_again, 0, COUNT(sizes));
    tcase_add_test(tests, impossible_sizes_fail);
    tcase_add_loop_test(tests, resizing_keeps_the_contents, 0, COUNT(sizes));
    tcase_add_test(tests, usage_reports_the_peak_once);
    tcase_add_loop_test(tests, the_pool_keeps_only_the_blocks_freed_last, 0, COUNT(pool_limits));
    tcase_add_test(tests, large_blocks_start_at_different_offsets_in_a_page);
    tcase_add_test(tests, a_call_lists_its_live_buffers_and_they_stay_apart);
    tcase_add_test(tests, a_detached_buffer_is_an_ordinary_block);
    tcase_add_test(tests, a_buffer_with_a_host_is_left_to_it);
    tcase_add_test(tests, threads_and_forked_children_share_no_block);
}
