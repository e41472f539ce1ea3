/* test_threads.c - the pool. A test that needs workers makes its tasks wait for one another, so that it
 * hangs without them and depends on no clock. */
#include "threads.h"
#include "unit.h"

#include <fenv.h>
#include <float.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 4 }; /* as main sets it */

/* The counts are not atomic, so a race detector also checks that the pool publishes what tasks write. */
static void count_run(const void *runs, int index)
{
    ((int *)runs)[index]++;
}

static bool runs_each_task_once(int count, bool brief)
{
    int runs[AF_MAX_TILES] = {0};
    af_run_tasks(count_run, runs, count, brief);
    for (int i = 0; i < AF_MAX_TILES; i++)
        if (runs[i] != (i < count))
            return false;
    return true;
}

static bool runs_many_jobs(void)
{
    for (int job = 0; job < 20000; job++)
        if (!runs_each_task_once(job % AF_MAX_TILES + 1, job % 3))
            return false;
    return true;
}

static const char *const pool_sizes[] = {"1", "2", "3", "64"};

START_TEST(every_task_runs_once)
{
    setenv("ANFORA_NUM_THREADS", pool_sizes[_i], true);
    ck_assert(runs_many_jobs());
}
END_TEST

typedef struct {
    pthread_barrier_t barrier;
    bool (*check)(int index);
    atomic_int passed;
} Meeting;

static void attend(const void *shared, int index)
{
    Meeting *meeting = (Meeting *)shared;
    pthread_barrier_wait(&meeting->barrier);
    meeting->passed += meeting->check(index);
}

/* Index 0 is the calling thread. */
static bool holds_on_every_thread(bool (*check)(int index))
{
    Meeting meeting = {.check = check};
    pthread_barrier_init(&meeting.barrier, NULL, THREADS);
    af_run_tasks(attend, &meeting, THREADS, false);
    pthread_barrier_destroy(&meeting.barrier);
    return meeting.passed == THREADS;
}

static bool only_workers_block_signals(int index)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return sigismember(&blocked, SIGINT) == (index > 0);
}

START_TEST(signals_go_to_the_host)
{
    ck_assert(holds_on_every_thread(only_workers_block_signals));
}
END_TEST

static bool dawdles_if_a_worker(int index)
{
    return index == 0 || usleep(1000) == 0;
}

/* The pauses are far longer than a spin, so that the caller and the workers take turns to sleep. */
START_TEST(sleepers_are_woken)
{
    for (int i = 0; i < 20; i++) {
        ck_assert(holds_on_every_thread(dawdles_if_a_worker));
        usleep(1000);
    }
}
END_TEST

static bool rounds_upward(int index)
{
    (void)index;
    return fegetround() == FE_UPWARD;
}

static bool overflows_if_last(int index)
{
    volatile double x = DBL_MAX;
    x *= index == THREADS - 1 ? 2 : 1;
    return x > 0;
}

START_TEST(workers_share_the_floating_point_environment)
{
    feclearexcept(FE_ALL_EXCEPT);
    feraiseexcept(FE_DIVBYZERO);
    ck_assert(holds_on_every_thread(overflows_if_last));
    ck_assert_int_eq(fetestexcept(FE_OVERFLOW | FE_DIVBYZERO | FE_INVALID), FE_OVERFLOW | FE_DIVBYZERO);

    feclearexcept(FE_ALL_EXCEPT);
    fesetround(FE_UPWARD);
    ck_assert(holds_on_every_thread(rounds_upward));
    fesetround(FE_TONEAREST);
    ck_assert_int_eq(fetestexcept(FE_OVERFLOW | FE_DIVBYZERO), 0);
}
END_TEST

static bool runs_a_job(int index)
{
    return runs_each_task_once(index + 10, false);
}

START_TEST(tasks_may_start_jobs)
{
    ck_assert(holds_on_every_thread(runs_a_job));
}
END_TEST

static void *run_many_jobs(void *passed)
{
    *(bool *)passed = runs_many_jobs();
    return NULL;
}

START_TEST(callers_may_be_concurrent)
{
    pthread_t callers[3];
    bool passed[COUNT(callers)];
    for (int i = 0; i < COUNT(callers); i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, run_many_jobs, &passed[i]), 0);
    for (int i = 0; i < COUNT(callers); i++) {
        pthread_join(callers[i], NULL);
        ck_assert(passed[i]);
    }
}
END_TEST

static bool has_workers(void)
{
    return holds_on_every_thread(runs_a_job);
}

static pthread_barrier_t around_fork;

static void outlast_fork(const void *shared, int index)
{
    (void)shared, (void)index;
    pthread_barrier_wait(&around_fork);
    pthread_barrier_wait(&around_fork);
}

static void *occupy_pool(void *unused)
{
    af_run_tasks(outlast_fork, NULL, THREADS, false);
    return unused;
}

START_TEST(a_child_forked_in_mid_job_gets_its_own_workers)
{
    pthread_t caller;
    pthread_barrier_init(&around_fork, NULL, THREADS + 1);
    ck_assert_int_eq(pthread_create(&caller, NULL, occupy_pool, NULL), 0);
    pthread_barrier_wait(&around_fork);
    ck_assert(holds_in_child(has_workers));
    pthread_barrier_wait(&around_fork);
    pthread_join(caller, NULL);
    ck_assert(has_workers());
}
END_TEST

void add_threads_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_task_runs_once, 0, COUNT(pool_sizes));
    tcase_add_test(tests, signals_go_to_the_host);
    tcase_add_test(tests, sleepers_are_woken);
    tcase_add_test(tests, workers_share_the_floating_point_environment);
    tcase_add_test(tests, tasks_may_start_jobs);
    tcase_add_test(tests, callers_may_be_concurrent);
    tcase_add_test(tests, a_child_forked_in_mid_job_gets_its_own_workers);
}
