/* main.c - runs the unit tests. CK_RUN_CASE=tiles selects those of one file. */
#include "unit.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only there to end a deadlock. */
enum { TIMEOUT_SECONDS = 120 };

int64_t draw(int64_t low, int64_t high)
{
    static uint64_t state; /* of SplitMix64 */
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return low + (int64_t)((bits ^ bits >> 31) % ((uint64_t)(high - low) + 1));
}

bool holds_in_child(bool (*check)(void))
{
    pid_t child = fork();
    if (child == 0)
        _exit(check() ? EXIT_SUCCESS : EXIT_FAILURE);
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*add_tests)(TCase *tests);
    } files[] = {
        {"buffers", add_buffers_tests}, {"cpus", add_cpus_tests},       {"integers", add_integers_tests},
        {"strided", add_strided_tests}, {"threads", add_threads_tests}, {"tiles", add_tiles_tests},
    };

    setenv("ANFORA_NUM_THREADS", "4", true); /* so that there are workers on any machine */
    Suite *suite = suite_create("runtime");
    for (int i = 0; i < COUNT(files); i++) {
        TCase *tests = tcase_create(files[i].name);
        tcase_set_timeout(tests, TIMEOUT_SECONDS);
        files[i].add_tests(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
