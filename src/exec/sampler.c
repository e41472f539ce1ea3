/* sampler.c - the thread that takes the GIL every few milliseconds, to see what each of the others runs.
 * A sample weighs as much as its thread has used the CPU since the last, so waiting is never hot. An idle
 * process is left alone, and the samples thin out as a process ages. */
#include "exec/preload.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static const double SHORTEST_PAUSE = 0.002, LONGEST_PAUSE = 0.04, IDLE_PAUSE = 0.1;

static struct {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool exists;      /* under the GIL */
    bool is_stopping; /* under the lock as well */
    double age;       /* in seconds */
    double compiling; /* as of the last round */
    PyObject *clocks; /* a dict from the id of each thread to its seconds of CPU */
} sampler;

/* This is how Linux numbers the clocks of threads. Unlike a pthread_t, it is safe if the thread has ended. */
static clockid_t clock_of(const PyThreadState *thread)
{
    return (clockid_t)(~thread->native_thread_id << 3 | 6);
}

/* Notes the thread's clock in `clocks`, and returns how far it has moved. */
static double read_clock(const PyThreadState *thread, PyObject *clocks)
{
    double now = af_read_clock(clock_of(thread));
    py_auto id = PyLong_FromUnsignedLongLong(thread->id);
    py_auto reading = PyFloat_FromDouble(now);
    if (!id || !reading || PyDict_SetItem(clocks, id, reading) < 0)
        return 0;
    PyObject *before = sampler.clocks ? PyDict_GetItem(sampler.clocks, id) : NULL;
    return now - (before ? PyFloat_AS_DOUBLE(before) : 0);
}

/* A collection would run the program's finalisers in this thread. */
static void sample_threads(PyThreadState *self, double elapsed)
{
    int collected = PyGC_Disable();
    PyObject *clocks = PyDict_New();
    double compiling = af_seconds_compiling - sampler.compiling;
    for (PyThreadState *t = PyInterpreterState_ThreadHead(self->interp); clocks && t; t = t->next) {
        double used = t == self || !t->native_thread_id ? 0 : read_clock(t, clocks);
        used = Py_MIN(used, elapsed) - compiling;
        if (used > 0)
            af_take_sample(t, used);
    }
    Py_XSETREF(sampler.clocks, clocks);
    sampler.compiling = af_seconds_compiling;
    af_end_sampling_round();
    PyErr_Clear();
    if (collected)
        PyGC_Enable();
}

double af_sampling_pause(void)
{
    return Py_MIN(SHORTEST_PAUSE + sampler.age / 200, LONGEST_PAUSE);
}

bool af_has_other_threads(void)
{
    int count = 0;
    for (PyThreadState *t = PyInterpreterState_ThreadHead(PyInterpreterState_Get()); t; t = t->next)
        count++;
    return count > 1 + (sampler.exists && !sampler.is_stopping);
}

/* Returns false if the thread is to end. */
static bool pause_for(double seconds)
{
    double end = af_read_clock(CLOCK_MONOTONIC) + seconds;
    struct timespec until = {(time_t)end, (long)((end - (double)(time_t)end) * 1e9)};
    pthread_mutex_lock(&sampler.lock);
    if (!sampler.is_stopping)
        pthread_cond_clockwait(&sampler.wake, &sampler.lock, CLOCK_MONOTONIC, &until);
    bool goes_on = !sampler.is_stopping;
    pthread_mutex_unlock(&sampler.lock);
    return goes_on;
}

static void *run_sampler(void *has_started)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyThreadState *self = PyEval_SaveThread();
    sem_post(has_started);
    double time = af_read_clock(CLOCK_MONOTONIC), cpu = af_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    for (double pause = SHORTEST_PAUSE; pause_for(pause);) {
        if (af_read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu < pause / 16) {
            pause = Py_MIN(2 * pause, IDLE_PAUSE);
        } else {
            PyEval_RestoreThread(self);
            double now = af_read_clock(CLOCK_MONOTONIC);
            sample_threads(self, now - time);
            sampler.age += now - time;
            time = now;
            pause = af_sampling_pause();
            PyEval_SaveThread();
        }
        cpu = af_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    }
    PyEval_RestoreThread(self);
    PyGILState_Release(state);
    return NULL;
}

/* Signals are the program's, so the thread blocks them all. CPython crashes if it has no memory for the state
 * of a new thread, so the program, which may use that up, waits until there is one. */
void af_start_sampler(void)
{
    if (sampler.exists)
        return;
    sigset_t all, before;
    sigfillset(&all);
    sampler.is_stopping = false;
    pthread_mutex_init(&sampler.lock, NULL);
    pthread_cond_init(&sampler.wake, NULL);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sem_t has_started;
    sem_init(&has_started, 0, 0);
    if ((sampler.exists = !pthread_create(&sampler.thread, NULL, run_sampler, &has_started))) {
        PyThreadState *self = PyEval_SaveThread();
        while (sem_wait(&has_started) && errno == EINTR)
            continue;
        PyEval_RestoreThread(self);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void af_stop_sampler(void)
{
    if (!sampler.exists || sampler.is_stopping)
        return;
    pthread_mutex_lock(&sampler.lock);
    sampler.is_stopping = true;
    pthread_cond_signal(&sampler.wake);
    pthread_mutex_unlock(&sampler.lock);
    PyThreadState *self = PyEval_SaveThread();
    pthread_join(sampler.thread, NULL);
    PyEval_RestoreThread(self);
    sampler.exists = false;
}

void af_forget_sampler(void)
{
    sampler.exists = false;
    sampler.age = 0;
    Py_CLEAR(sampler.clocks);
}
