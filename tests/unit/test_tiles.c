/* test_tiles.c - how boxes are cut, and what a call is told. The bodies only record their bounds. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

enum { RANK = 4, ALL_AXES = -1, CHEAP = 16 };

typedef struct {
    int64_t rank, extents[RANK], divisible, cost;
} Box;

typedef struct {
    int64_t rank, tiles;
    int64_t runs[AF_MAX_TILES];
    struct {
        int64_t start, stop;
    } bounds[AF_MAX_TILES][RANK];
} Record;

static void record_tile(const void *captured, int64_t tile, const int64_t *bounds)
{
    Record *record = (Record *)captured;
    record->runs[tile]++;
    memcpy(record->bounds[tile], bounds, 2 * record->rank * sizeof *bounds);
}

static Record run_in(AfCall *call, Box box)
{
    Record record = {.rank = box.rank};
    record.tiles = af_run_tiles(call, record_tile, &record, box.rank, box.extents, box.divisible, box.cost);
    return record;
}

static Record run(Box box)
{
    return run_in(&(AfCall){0}, box);
}

/* Whether the tiles are slabs that follow one another along this axis and fill the box. */
static bool is_cut_along(const Record *record, Box box, int64_t cut)
{
    int64_t reached = 0;
    for (int64_t tile = 0; tile < record->tiles; tile++)
        for (int64_t axis = 0; axis < box.rank; axis++) {
            int64_t start = record->bounds[tile][axis].start, stop = record->bounds[tile][axis].stop;
            if (axis != cut) {
                if (start != 0 || stop != box.extents[axis])
                    return false;
            } else {
                if (start != reached || stop <= start || (axis == box.rank - 1 && start % 16))
                    return false;
                reached = stop;
            }
        }
    return cut < 0 || reached == box.extents[cut];
}

static bool is_one_tile(const Record *record, Box box)
{
    return record->tiles == 1 && record->runs[0] == 1 && is_cut_along(record, box, -1);
}

START_TEST(tiles_partition_the_box_along_a_divisible_axis)
{
    int cut_boxes = 0;
    for (int trial = 0; trial < 5000; trial++) {
        Box box = {.rank = draw(0, RANK)};
        box.divisible = draw(0, 15);
        box.cost = draw(1, 1000);
        for (int64_t axis = 0; axis < box.rank; axis++)
            box.extents[axis] = draw(0, INT64_C(1) << draw(2, 14));
        Record record = run(box);
        for (int tile = 0; tile < AF_MAX_TILES; tile++)
            REQUIRE(record.runs[tile] == (tile < record.tiles), "trial %d: tile %d", trial, tile);
        bool cut = false;
        for (int64_t axis = 0; axis < box.rank; axis++)
            cut |= record.tiles > 1 && (box.divisible >> axis & 1) && is_cut_along(&record, box, axis);
        REQUIRE(cut || is_one_tile(&record, box), "trial %d", trial);
        cut_boxes += cut;
    }
    ck_assert_int_gt(cut_boxes, 1000);
}
END_TEST

static const Box whole_boxes[] = {
    {0, {0}, ALL_AXES, INT64_MAX},
    {2, {30, 100}, ALL_AXES, CHEAP},
    {3, {INT64_MAX, INT64_MAX, 0}, ALL_AXES, CHEAP},
    {2, {1000, 1000}, 0, CHEAP},
    {1, {64}, ALL_AXES, 1000000},
};

START_TEST(some_boxes_stay_whole)
{
    Record record = run(whole_boxes[_i]);
    ck_assert(is_one_tile(&record, whole_boxes[_i]));
}
END_TEST

static const struct {
    Box box;
    int axis;
} large_boxes[] = {
    {{2, {1000, 100000}, ALL_AXES, CHEAP}, 0},
    {{3, {1000, 1, 100000}, 4, CHEAP}, 2},
    {{3, {3, 1000, 1000}, ALL_AXES, CHEAP}, 1},
    {{2, {3, 1000001}, ALL_AXES, CHEAP}, 1},
    {{2, {INT64_MAX, INT64_MAX}, ALL_AXES, INT64_MAX}, 0},
    {{1, {INT64_MAX}, ALL_AXES, CHEAP}, 0},
};

START_TEST(the_outermost_long_axis_is_cut_evenly)
{
    Box box = large_boxes[_i].box;
    int axis = large_boxes[_i].axis;
    Record record = run(box);
    ck_assert_int_eq(record.tiles, AF_MAX_TILES);
    ck_assert(is_cut_along(&record, box, axis));
    for (int tile = 0; tile < AF_MAX_TILES; tile++) {
        int64_t length = record.bounds[tile][axis].stop - record.bounds[tile][axis].start;
        ck_assert_int_le(llabs(length - box.extents[axis] / AF_MAX_TILES), axis == box.rank - 1 ? 64 : 1);
    }
}
END_TEST

static const char *const pool_sizes[] = {"1", "2", "7"};

START_TEST(tiles_do_not_depend_on_the_threads)
{
    setenv("ANFORA_NUM_THREADS", pool_sizes[_i], true);
    Record record = run((Box){1, {100000}, ALL_AXES, CHEAP});
    static const int64_t stops[] = {24960, 49984, 75008, 100000};
    ck_assert_int_eq(record.tiles, COUNT(stops));
    for (int tile = 0; tile < COUNT(stops); tile++)
        ck_assert_int_eq(record.bounds[tile][0].stop, stops[tile]);
}
END_TEST

START_TEST(work_comes_off_the_budget)
{
    AfCall call = {.budget = 1000000};
    run_in(&call, (Box){2, {10, 10}, ALL_AXES, 64});
    ck_assert_int_eq(call.budget, 1000000 - 100);
    run_in(&call, (Box){2, {1000, 1000}, ALL_AXES, 64});
    ck_assert_int_eq(call.budget, -100);
    for (int i = 0; i < 200; i++) {
        run_in(&call, (Box){1, {INT64_MAX}, 0, INT64_MAX});
        REQUIRE(call.budget < 0, "the budget wrapped");
    }
}
END_TEST

static int unlocks;

static void count_unlock(AfCall *call)
{
    (void)call;
    unlocks++;
}

static void expect_unlocks(const void *expected, int64_t tile, const int64_t *bounds)
{
    (void)tile, (void)bounds;
    REQUIRE(unlocks == *(const int *)expected, "%d unlocks came before the work", unlocks);
}

START_TEST(only_long_work_unlocks_the_host)
{
    AfCall call = {.unlock = count_unlock};
    af_run_tiles(&call, expect_unlocks, &(int){0}, 1, &(int64_t){100000}, ALL_AXES, CHEAP);
    af_run_tiles(&call, expect_unlocks, &(int){1}, 1, &(int64_t){10000000}, ALL_AXES, CHEAP);
    af_run_tiles(&call, expect_unlocks, &(int){2}, 1, &(int64_t){10000000}, 0, CHEAP);
    ck_assert_int_eq(unlocks, 2);
}
END_TEST

void add_tiles_tests(TCase *tests)
{
    tcase_add_test(tests, tiles_partition_the_box_along_a_divisible_axis);
    tcase_add_loop_test(tests, some_boxes_stay_whole, 0, COUNT(whole_boxes));
    tcase_add_loop_test(tests, the_outermost_long_axis_is_cut_evenly, 0, COUNT(large_boxes));
    tcase_add_loop_test(tests, tiles_do_not_depend_on_the_threads, 0, COUNT(pool_sizes));
    tcase_add_test(tests, work_comes_off_the_budget);
    tcase_add_test(tests, only_long_work_unlocks_the_host);
}
