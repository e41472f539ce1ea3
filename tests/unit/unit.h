/* unit.h - what the unit tests of the runtime share. Each test runs in a process of its own. */
#ifndef AF_TESTS_UNIT_H
#define AF_TESTS_UNIT_H

#include "runtime.h"

#include <check.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Like ck_assert_msg, but it costs nothing when it passes, whereas Check writes each pass to a file. */
#define REQUIRE(condition, ...) \
    do { \
        if (!(condition)) \
            ck_abort_msg(__VA_ARGS__); \
    } while (0)

/* A number from `low` to `high`, both included. Every test sees the same sequence on every run. */
int64_t draw(int64_t low, int64_t high);

/* Whether `check` returns true in a forked child. */
bool holds_in_child(bool (*check)(void));

void add_buffers_tests(TCase *tests);
void add_cpus_tests(TCase *tests);
void add_integers_tests(TCase *tests);
void add_strided_tests(TCase *tests);
void add_threads_tests(TCase *tests);
void add_tiles_tests(TCase *tests);

#endif
