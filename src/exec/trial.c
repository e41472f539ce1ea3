/* trial.c - finds out by the clock whether a function whose calls are short is faster as native code.
 * What such a call saves is no more than what its guards and its boxing cost, and no estimate is that good.
 * Each call runs once, on one side or the other. A new version calls for a new trial. */
#include "base/map.h"
#include "exec/preload.h"

enum { CALLS_TO_SETTLE = 64, LAPS = 128, SHORT_WORK = 64 };

/* In seconds: what redirection costs beyond what is timed, and the longest call that is mostly overhead. */
static const double REDIRECTION = 60e-9, SMALL = 500e-9;

bool af_has_short_calls(const AfJit *jit)
{
    return jit->work <= SHORT_WORK * (jit->stats.calls - jit->stats.fallbacks);
}

bool af_is_on_trial(AfJit *jit, const AfArgs *args)
{
    AfTrial *trial = &jit->trial;
    if (trial->nversions != jit->nversions)
        *trial = (AfTrial){.nversions = jit->nversions, .state = trial->state};
    if (trial->is_over || ++trial->calls < CALLS_TO_SETTLE || !af_hot)
        return false;
    const PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(jit->function);
    trial->is_over =
        !af_has_short_calls(jit) || (args->are_bound && af_count_params(code) != (uint32_t)code->co_argcount);
    return !trial->is_over;
}

/* In a recursion CPython's calls would be timed with native ones inside them, so that ends the trial. */
bool af_is_cpythons_turn(AfJit *jit)
{
    AfTrial *trial = &jit->trial;
    trial->is_over |= trial->state == AF_CPYTHON_RUNS;
    if (trial->state != AF_CPYTHON_STARTS)
        return false;
    trial->state = AF_CPYTHON_RUNS;
    return true;
}

static PyObject *call_in_cpython(AfJit *jit, const AfArgs *args)
{
    const PyCodeObject *code = (PyCodeObject *)PyFunction_GET_CODE(jit->function);
    jit->trial.state = AF_CPYTHON_STARTS;
    PyObject *result = PyObject_Vectorcall(
        jit->function, args->at, args->are_bound ? (size_t)code->co_argcount : args->n, args->kwnames);
    jit->trial.state = AF_NOT_RACING;
    return result;
}

/* The longest may have met a collection or another process. */
static double mean(AfLaps laps)
{
    return (laps.seconds - laps.longest) / (laps.n - 1);
}

static void decide(AfSpot *spot, AfJit *jit)
{
    AfTrial *trial = &jit->trial;
    trial->is_over = true;
    if (mean(trial->native) + REDIRECTION < mean(trial->cpython))
        return;
    spot->next_trial = jit->work ? 4 * spot->heat : 0;
    spot->is_small = mean(trial->cpython) < SMALL;
    af_hand_function_back(spot, jit, af_start_of(spot->code),
                          spot->is_small ? "calls so short that they gain only when they are inlined"
                                         : "native code that was timed, and was no faster");
}

/* Since then it may have been given longer loops, or have earned another compilation. */
bool af_appeal(AfSpot *spot, AfJit *jit)
{
    spot->next_trial = 0;
    spot->is_handed_back = spot->is_small = false;
    jit->trial = (AfTrial){0};
    jit->is_postponed = false;
    af_take_back(jit);
    return af_redirect(jit->function);
}

bool af_race(AfSpot *spot, AfJit *jit, const AfArgs *args, PyObject **result)
{
    AfTrial *trial = &jit->trial;
    bool is_native = af_hash(0, trial->calls) >> 40 & 1, ran = true;
    double start = af_read_clock(CLOCK_MONOTONIC);
    if (is_native)
        ran = af_try_call(jit, args, result);
    else
        *result = call_in_cpython(jit, args);
    double seconds = af_read_clock(CLOCK_MONOTONIC) - start;
    AfLaps *laps = is_native ? &trial->native : &trial->cpython;
    if (ran)
        *laps = (AfLaps){laps->n + 1, laps->seconds + seconds, Py_MAX(laps->longest, seconds)};
    if (!trial->is_over && trial->nversions == jit->nversions && trial->native.n >= LAPS &&
        trial->cpython.n >= LAPS)
        decide(spot, jit);
    /* While native code is put off, there is nothing to race. */
    trial->calls = ran ? trial->calls : 0;
    return ran;
}
