/* test_strided.c - overlap and copying against brute force, and layouts against NumPy's answers. */
#include "unit.h"

#include <stdlib.h>
#include <string.h>

enum { RANK = 4 };

typedef struct {
    int64_t rank, extents[RANK];
} Shape;

/* Where an array of some shape lies in a block of memory, in bytes. */
typedef struct {
    int64_t offset, item_bytes, strides[RANK];
} View;

static AfStrided *pack(char *memory, Shape shape, View view)
{
    AfStrided *array = malloc(sizeof *array + shape.rank * sizeof array->axes[0]);
    array->data = memory + view.offset;
    array->item_bytes = view.item_bytes;
    array->rank = shape.rank;
    for (int64_t axis = 0; axis < shape.rank; axis++) {
        array->axes[axis].extent = shape.extents[axis];
        array->axes[axis].stride = view.strides[axis];
    }
    return array;
}

static int64_t points_in(Shape shape)
{
    int64_t points = 1;
    for (int64_t axis = 0; axis < shape.rank; axis++)
        points *= shape.extents[axis];
    return points;
}

static int64_t offset_at(Shape shape, View view, int64_t point)
{
    for (int64_t axis = 0; axis < shape.rank; point /= shape.extents[axis++])
        view.offset += point % shape.extents[axis] * view.strides[axis];
    return view.offset;
}

static Shape draw_shape(int64_t rank, int64_t least, int64_t most)
{
    Shape shape = {.rank = rank};
    for (int64_t axis = 0; axis < rank; axis++)
        shape.extents[axis] = draw(least, most);
    return shape;
}

/* --- Overlap --- */

static bool conflicts(Shape shape, View target, View source)
{
    static char memory[1 << 24];
    AfStrided *written = pack(memory, shape, target), *read = pack(memory, shape, source);
    bool answer = af_conflicts(written, read);
    free(written);
    free(read);
    return answer;
}

static bool truly_conflicts(Shape shape, View target, View source)
{
    for (int64_t i = 0; i < points_in(shape); i++)
        for (int64_t j = 0; j < points_in(shape); j++) {
            int64_t distance = offset_at(shape, source, j) - offset_at(shape, target, i);
            if (i != j && distance < target.item_bytes && -distance < source.item_bytes)
                return true;
        }
    return false;
}

/* `a` is a vector of doubles, and `p` a matrix of them with 1000 columns. */
enum { ROW = 8000 };

static const struct {
    const char *statement;
    bool conflicts;
    Shape shape;
    View target, source;
} statements[] = {
    {"p[...] = p", false, {2, {1000, 1000}}, {0, 8, {ROW, 8}}, {0, 8, {ROW, 8}}},
    {"p[:, 5] = p[:, 4]", false, {1, {1000}}, {40, 8, {ROW}}, {32, 8, {ROW}}},
    {"p[1:, 5] = p[:-1, 4]", false, {1, {999}}, {ROW + 40, 8, {ROW}}, {32, 8, {ROW}}},
    {"p[:, 5] = p[::-1, 4]", false, {1, {1000}}, {40, 8, {ROW}}, {999 * ROW + 32, 8, {-ROW}}},
    {"p[:, :500] = p[:, 500:]", false, {2, {1000, 500}}, {0, 8, {ROW, 8}}, {4000, 8, {ROW, 8}}},
    {"p[1:, 1:] -= p[1:, :1]", false, {2, {999, 999}}, {ROW + 8, 8, {ROW, 8}}, {ROW, 8, {ROW, 0}}},
    {"p[1:, 0] = p[0, 1:]", false, {1, {999}}, {ROW, 8, {ROW}}, {8, 8, {8}}},
    {"a[::2] = a[1::2]", false, {1, {1000}}, {0, 8, {16}}, {8, 8, {16}}},
    {"a[:4000:4] = a[1:2000:2]", false, {1, {1000}}, {0, 8, {32}}, {8, 8, {16}}},
    {"a[:9] = a[9:18]", false, {1, {9}}, {0, 8, {8}}, {72, 8, {8}}},
    {"a[1:1] = a[:0]", false, {1, {0}}, {8, 8, {8}}, {0, 8, {8}}},
    {"a[1:] = a[:-1]", true, {1, {1000}}, {8, 8, {8}}, {0, 8, {8}}},
    {"a[:] = a[::-1]", true, {1, {1000}}, {0, 8, {8}}, {7992, 8, {-8}}},
    {"a[:] = a.view('f4')[:1000]", true, {1, {1000}}, {0, 8, {8}}, {0, 4, {4}}},
    {"p[...] = p.T", true, {2, {1000, 1000}}, {0, 8, {ROW, 8}}, {0, 8, {8, ROW}}},
    {"p -= p[3]", true, {2, {1000, 1000}}, {0, 8, {ROW, 8}}, {3 * ROW, 8, {0, 8}}},
};

START_TEST(common_statements_are_judged_exactly)
{
    bool answer = conflicts(statements[_i].shape, statements[_i].target, statements[_i].source);
    ck_assert_msg(answer == statements[_i].conflicts, "%s", statements[_i].statement);
}
END_TEST

/* Anything that as_strided can make: unaligned, broadcast, overlapping itself. */
static View draw_wild_view(Shape shape, int64_t unit)
{
    View view = {.offset = 10000 + unit * draw(0, 12)};
    view.item_bytes = INT64_C(1) << draw(0, 3);
    for (int64_t axis = 0; axis < shape.rank; axis++)
        view.strides[axis] = unit * draw(-24, 24);
    return view;
}

START_TEST(no_conflict_is_missed_and_few_are_invented)
{
    int counts[2][2] = {{0}}; /* by the truth, then by the answer */
    for (int trial = 0; trial < 50000; trial++) {
        Shape shape = draw_shape(draw(0, 3), 0, 4);
        int64_t unit = INT64_C(1) << draw(0, 3);
        View target = draw_wild_view(shape, unit), source = draw_wild_view(shape, unit);
        if (draw(0, 1))
            memcpy(source.strides, target.strides, sizeof source.strides);
        bool truth = truly_conflicts(shape, target, source), answer = conflicts(shape, target, source);
        REQUIRE(answer || !truth, "trial %d: missed", trial);
        counts[truth][answer]++;
    }
    ck_assert_int_gt(counts[true][true], 5000);
    ck_assert_int_lt(counts[false][true], counts[false][false] / 20);
}
END_TEST

/* --- Copying --- */

/* A transposed and sliced view of a dense array, whose size goes to `bytes`. */
static View draw_sliced_view(Shape shape, int64_t item_bytes, int64_t *bytes)
{
    static const int64_t steps[] = {1, 1, 1, 1, -1, 2};
    int64_t order[RANK] = {0};
    for (int64_t i = 0; i < shape.rank; i++) {
        int64_t at = draw(0, i);
        order[i] = order[at];
        order[at] = i;
    }
    View view = {.item_bytes = item_bytes};
    *bytes = item_bytes;
    for (int64_t i = 0; i < shape.rank; i++) {
        int64_t step = steps[draw(0, COUNT(steps) - 1)], extent = shape.extents[order[i]];
        view.strides[order[i]] = step * *bytes;
        if (step < 0 && extent)
            view.offset += (extent - 1) * *bytes;
        *bytes *= llabs(step) * (extent ? extent : 1);
    }
    return view;
}

static bool copies_like_a_plain_loop(Shape shape)
{
    static const int64_t item_sizes[] = {1, 2, 3, 4, 8, 16};
    int64_t item_bytes = item_sizes[draw(0, COUNT(item_sizes) - 1)], to_bytes, from_bytes;
    View target = draw_sliced_view(shape, item_bytes, &to_bytes);
    View source = draw_sliced_view(shape, item_bytes, &from_bytes);
    if (draw(0, 3) == 0) {
        source = target;
        from_bytes = to_bytes;
    }
    if (draw(0, 3) == 0)
        source.strides[draw(0, RANK - 1)] = 0;

    char *from = malloc(from_bytes), *to = calloc(1, to_bytes), *expected = calloc(1, to_bytes);
    for (int64_t i = 0; i < from_bytes; i++)
        from[i] = (char)(i % 251 + 1);
    for (int64_t i = 0; i < points_in(shape); i++)
        memcpy(expected + offset_at(shape, target, i), from + offset_at(shape, source, i), item_bytes);
    AfStrided *written = pack(to, shape, target), *read = pack(from, shape, source);
    AfCall call = {.notes = (uint8_t[1]){0}, .nsites = 1};
    af_copy(&call, written, read);
    af_end_queue(&call);
    bool same = memcmp(to, expected, to_bytes) == 0;

    void *blocks[] = {from, to, expected, written, read};
    for (int i = 0; i < COUNT(blocks); i++)
        free(blocks[i]);
    return same;
}

START_TEST(small_copies_write_the_target_and_nothing_else)
{
    for (int trial = 0; trial < 10000; trial++)
        REQUIRE(copies_like_a_plain_loop(draw_shape(draw(0, RANK), 0, 5)), "trial %d", trial);
}
END_TEST

START_TEST(so_do_copies_in_strips_and_tiles)
{
    static const int64_t most_extent[] = {0, 200000, 500, 60};
    for (int trial = 0; trial < 90; trial++) {
        int64_t rank = trial % 3 + 1;
        REQUIRE(copies_like_a_plain_loop(draw_shape(rank, 1, most_extent[rank])), "trial %d", trial);
    }
}
END_TEST

/* --- The layout of results --- */

/* In the expressions, c(...) and f(...) are arrays of doubles in C and in Fortran order. */
static const struct {
    const char *expression;
    int64_t layout[3 + 3 * RANK], strides[RANK];
} results[] = {
    {"-c(2, 3)", {8, 2, 1, 2, 3, 24, 8}, {24, 8}},
    {"f(2, 3) < 0", {1, 2, 2, 2, 3, 8, 16, 0, 0}, {1, 2}},
    {"f(2, 3) + c(2, 3)", {8, 2, 2, 2, 3, 8, 16, 24, 8}, {24, 8}},
    {"f(2, 3) + c(3)", {8, 2, 2, 2, 3, 8, 16, 0, 8}, {8, 16}},
    {"c(2, 1) + c(3)", {8, 2, 2, 2, 3, 8, 0, 0, 8}, {24, 8}},
    {"-f(4, 3)[::-2]", {8, 2, 1, 2, 3, -16, 32}, {8, 16}},
    {"-c(4, 2, 3).transpose(1, 2, 0)", {8, 3, 1, 2, 3, 4, 24, 8, 48}, {24, 8, 48}},
    {"f(2, 1, 4) + c(3, 1)", {8, 3, 2, 2, 3, 4, 8, 0, 16, 0, 8, 0}, {8, 64, 16}},
    {"-f(2, 1, 4)", {8, 3, 1, 2, 1, 4, 8, 16, 16}, {8, 16, 16}},
    {"-f(3, 1, 4)[:2]", {8, 3, 1, 2, 1, 4, 8, 24, 24}, {8, 64, 16}},
    {"-f(1, 4)", {8, 2, 1, 1, 4, 8, 8}, {32, 8}},
    {"-c(0, 3)", {8, 2, 1, 0, 3, 0, 0}, {0, 0}},
};

START_TEST(results_are_laid_out_as_by_numpy)
{
    const int64_t *layout = results[_i].layout;
    for (int axis = 0; axis < layout[1]; axis++)
        ck_assert_msg(af_result_stride(layout, axis) == results[_i].strides[axis], "%s, axis %d",
                      results[_i].expression, axis);
}
END_TEST

void add_strided_tests(TCase *tests)
{
    tcase_add_loop_test(tests, common_statements_are_judged_exactly, 0, COUNT(statements));
    tcase_add_test(tests, no_conflict_is_missed_and_few_are_invented);
    tcase_add_test(tests, small_copies_write_the_target_and_nothing_else);
    tcase_add_test(tests, so_do_copies_in_strips_and_tiles);
    tcase_add_loop_test(tests, results_are_laid_out_as_by_numpy, 0, COUNT(results));
}
