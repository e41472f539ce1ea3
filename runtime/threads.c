/* threads.c - one pool of workers that help a caller through a job of up to 64 tasks.
 * Needs Linux, and code that stays loaded: workers start with the first job and never end.
 * The caller works too, and takes any task that nobody has started, so a worker that is asleep, descheduled
 * or missing never holds it up. The pool serves one job at a time. A nested or concurrent caller runs its
 * tasks itself, and a forked child starts a pool of its own. */
#include "threads.h"

#include <fenv.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

_Static_assert(AF_MAX_TILES <= 64, "a task is one bit of a word");

/* Long enough to bridge the serial code between two loops, and short enough to leave the cores to BLAS. */
enum { SPIN_NANOSECONDS = 50000 };

/* --- Waiting --- */

/* Where threads wait for a condition. Announcing it costs a system call only if one of them is asleep. */
typedef struct {
    atomic_uint rings, sleepers;
} Bell;

int64_t af_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool spin_until(bool (*condition)(void))
{
    int64_t deadline = af_nanoseconds() + SPIN_NANOSECONDS;
    do {
        for (int i = 0; i < 128; i++) {
            if (condition())
                return true;
            relax();
        }
        sched_yield(); /* the thread that we wait for may want this very core */
    } while (af_nanoseconds() < deadline);
    return false;
}

/* May return early. A sleeper signs in before it tests the condition, and a ringer makes the condition true
 * before it counts the sleepers, so at least one of them sees the other. */
static void wait_for(Bell *bell, bool (*condition)(void))
{
    if (spin_until(condition))
        return;
    unsigned rings = atomic_load(&bell->rings);
    atomic_fetch_add(&bell->sleepers, 1);
    if (!condition())
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT_PRIVATE, rings, NULL, NULL, 0);
    atomic_fetch_sub(&bell->sleepers, 1);
}

static void ring(Bell *bell, int threads)
{
    if (!atomic_load(&bell->sleepers))
        return;
    atomic_fetch_add(&bell->rings, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, threads, NULL, NULL, 0);
}

/* --- The pool --- */

static struct Pool {
    /* The job. A worker reads its plain fields only while it holds a task, which keeps the job alive. */
    _Alignas(64) _Atomic uint64_t unclaimed; /* a bit for each task */
    atomic_int count, unfinished, raised;
    AfTask *task;
    const void *shared;
    fenv_t environment;

    _Alignas(64) Bell job_posted, job_finished;
    atomic_int threads; /* with the caller; 0 until the first job */
    atomic_int counted;

    /* Whoever sets `busy` is the caller, and has the rest to itself. */
    _Alignas(64) atomic_bool busy;
    int64_t burst_start, burst_end; /* of the latest jobs with no long pause between them */
} pool;

static bool has_tasks(void)
{
    return atomic_load(&pool.unclaimed) != 0;
}

static bool is_finished(void)
{
    return atomic_load(&pool.unfinished) == 0;
}

static uint64_t bits_below(int n)
{
    return n < 64 ? (UINT64_C(1) << n) - 1 : UINT64_MAX;
}

/* Each thread has a run of tasks that it tries first, so a repeated job finds its data in the same core's
 * cache. This is only a preference, and so it may safely be read just as one job gives way to the next. */
static uint64_t share_of(int thread)
{
    int count = atomic_load(&pool.count), threads = atomic_load(&pool.threads);
    int start = (thread * count + threads - 1) / threads;
    int stop = ((thread + 1) * count + threads - 1) / threads;
    return bits_below(stop) & ~bits_below(start);
}

/* The first task left in a share, else the last of all, which its owner would reach last, else -1. */
static int claim_task(uint64_t share)
{
    uint64_t left = atomic_load(&pool.unclaimed);
    while (left) {
        int index = left & share ? __builtin_ctzll(left & share) : 63 - __builtin_clzll(left);
        if (atomic_compare_exchange_weak(&pool.unclaimed, &left, left & ~(UINT64_C(1) << index)))
            return index;
    }
    return -1;
}

/* Runs a task that is claimed already, and then any others that it can claim. Returns how many it ran. */
static int run_from(int index, uint64_t share)
{
    int ran = 0;
    for (; index >= 0; index = claim_task(share), ran++)
        pool.task(pool.shared, index);
    return ran;
}

static void help(int thread)
{
    uint64_t share = share_of(thread);
    int first = claim_task(share);
    if (first < 0)
        return;
    fesetenv(&pool.environment);
    int ran = run_from(first, share);
    atomic_fetch_or(&pool.raised, fetestexcept(FE_ALL_EXCEPT));
    if (atomic_fetch_sub(&pool.unfinished, ran) == ran)
        ring(&pool.job_finished, 1);
}

static void *worker(void *number)
{
    pthread_setname_np(pthread_self(), "anfora");
    for (;;) {
        wait_for(&pool.job_posted, has_tasks);
        help((int)(intptr_t)number);
    }
    return NULL;
}

int af_threads(void)
{
    if (!atomic_load_explicit(&pool.counted, memory_order_relaxed))
        atomic_store(&pool.counted, af_count_threads(""));
    return atomic_load_explicit(&pool.counted, memory_order_relaxed);
}

/* Workers inherit a full signal mask, so that the host's handlers run only on the host's threads. If one
 * cannot be started, the others take over its share. */
static void start_workers(void)
{
    int threads = af_threads();
    atomic_store(&pool.threads, threads);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t id;
    for (intptr_t i = 1; i < threads && pthread_create(&id, NULL, worker, (void *)i) == 0; i++)
        pthread_detach(id);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void forget_pool(void)
{
    memset(&pool, 0, sizeof pool);
}

__attribute__((constructor)) static void forget_pool_after_fork(void)
{
    pthread_atfork(NULL, NULL, forget_pool);
}

static bool reserve_pool(void)
{
    if (atomic_load(&pool.threads) == 1 || atomic_exchange(&pool.busy, true))
        return false;
    if (!atomic_load(&pool.threads))
        start_workers();
    return true;
}

static void post_job(AfTask *task, const void *shared, int count)
{
    pool.task = task;
    pool.shared = shared;
    fegetenv(&pool.environment);
    atomic_store_explicit(&pool.count, count, memory_order_relaxed);
    atomic_store_explicit(&pool.unfinished, count, memory_order_relaxed);
    atomic_store_explicit(&pool.raised, 0, memory_order_relaxed);
    atomic_store(&pool.unclaimed, bits_below(count) - 1); /* task 0 is the caller's */
}

/* Waking a worker costs the caller several microseconds, which one brief job never earns back. A burst of
 * them that has lasted a while is likely to go on. */
static bool is_sustained(void)
{
    int64_t now = af_nanoseconds();
    if (now - pool.burst_end > SPIN_NANOSECONDS)
        pool.burst_start = now;
    return now - pool.burst_start > SPIN_NANOSECONDS;
}

void af_run_tasks(AfTask *task, const void *shared, int count, bool brief)
{
    if (!reserve_pool()) {
        for (int i = 0; i < count; i++)
            task(shared, i);
        return;
    }
    post_job(task, shared, count);
    if (is_sustained() || !brief)
        ring(&pool.job_posted, count - 1);
    atomic_fetch_sub(&pool.unfinished, run_from(0, share_of(0)));
    while (!is_finished())
        wait_for(&pool.job_finished, is_finished);
    fesetexcept(atomic_load(&pool.raised)); /* feraiseexcept would hide some flags in the x87 unit */
    pool.burst_end = af_nanoseconds();
    atomic_store_explicit(&pool.busy, false, memory_order_release);
}
