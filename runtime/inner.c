/* inner.c - runs one of NumPy's inner loops over the outer axes of its operands, on threads if that pays. */
#include "job.h"

#include <fenv.h>
#include <string.h>

enum { MOST_OPERANDS = 8, MOST_STEPS = 32, ERRORS = FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID };

typedef struct {
    const AfInnerCall *call;
    const int64_t *extents, *dims, *steps, *operands;
    int *errors;
} Job;

static const int64_t *operand_of(const Job *job, int64_t i)
{
    return job->operands + i * (2 + job->call->rank);
}

/* The loop itself walks the last outer axis. */
static void run_last_axis(const Job *job, char **data, int64_t count)
{
    const AfInnerCall *call = job->call;
    intptr_t dims[1 + MOST_STEPS] = {count}, steps[MOST_OPERANDS + MOST_STEPS];
    for (int64_t i = 0; i < call->ndims; i++)
        dims[1 + i] = job->dims[i];
    for (int64_t i = 0; i < call->noperands; i++)
        steps[i] = call->rank ? operand_of(job, i)[1 + call->rank] : 0;
    for (int64_t i = 0; i < call->nsteps; i++)
        steps[call->noperands + i] = job->steps[i];
    call->loop(data, dims, steps, call->data);
}

static void run_from(const Job *job, char *const *data, const int64_t *bounds, int64_t axis)
{
    const AfInnerCall *call = job->call;
    int64_t start = call->rank ? bounds[2 * axis] : 0, stop = call->rank ? bounds[2 * axis + 1] : 1;
    for (int64_t k = start; k < stop; k++) {
        char *moved[MOST_OPERANDS];
        for (int64_t i = 0; i < call->noperands; i++)
            moved[i] = k ? data[i] + k * operand_of(job, i)[2 + axis] : data[i];
        if (axis + 1 >= call->rank) {
            run_last_axis(job, moved, stop - start);
            return;
        }
        run_from(job, moved, bounds, axis + 1);
    }
}

static void run_tile(const void *shared, int64_t tile, const int64_t *bounds)
{
    (void)tile;
    const Job *job = shared;
    char *data[MOST_OPERANDS];
    for (int64_t i = 0; i < job->call->noperands; i++)
        data[i] = (char *)operand_of(job, i)[1];
    if (fetestexcept(ERRORS)) /* which is far quicker than to clear them */
        feclearexcept(ERRORS);
    run_from(job, data, bounds, 0);
    int errors = fetestexcept(ERRORS);
    if (errors)
        __atomic_fetch_or(job->errors, errors, __ATOMIC_RELAXED);
}

static _Thread_local bool lacks_memory;

void *af_loop_memory(size_t bytes)
{
    void *memory = af_block_new(bytes, false);
    lacks_memory |= !memory;
    return memory;
}

int64_t af_run_inner_loop(AfCall *caller, const AfInnerCall *call)
{
    /* If the device has failed, the code leaves where it would next look at an array. */
    if ((caller->device && call->product && caller->device->multiply(caller, call)) || !af_flush(caller))
        return 0;
    int errors = 0;
    lacks_memory = false;
    Job job = {call, call->words, call->words + call->rank, .errors = &errors};
    job.steps = job.dims + call->ndims;
    job.operands = job.steps + call->nsteps;
    /* Tiles cut the last axis coarsely, which suits elements but not matrices. */
    int64_t extents[AF_MAX_RANK + 1], rank = call->rank + (call->ndims || !call->rank);
    memcpy(extents, job.extents, (size_t)call->rank * sizeof *extents);
    extents[call->rank] = 1;
    af_run_tiles(caller, run_tile, &job, rank, extents, -call->divisible,
                 af_saturating_product(16, call->cost));
    return (errors & FE_DIVBYZERO ? AF_NOTE_DIVIDE : 0) | (errors & FE_OVERFLOW ? AF_NOTE_OVERFLOW : 0) |
           (errors & FE_INVALID ? AF_NOTE_INVALID : 0) | (lacks_memory ? AF_NOTE_FAULT : 0);
}

/* --- Sorts, as inner loops --- */

void af_sort_loop(char **args, const intptr_t *dims, const intptr_t *steps, void *sort)
{
    for (intptr_t row = 0; row < dims[0] && dims[1] > 1; row++)
        if (((int (*)(void *, intptr_t, void *))sort)(args[0] + row * steps[0], dims[1], NULL) < 0)
            feraiseexcept(FE_DIVBYZERO);
}

void af_argsort_loop(char **args, const intptr_t *dims, const intptr_t *steps, void *sort)
{
    for (intptr_t row = 0; row < dims[0]; row++) {
        intptr_t *indices = (intptr_t *)(args[1] + row * steps[1]);
        for (intptr_t i = 0; i < dims[1]; i++)
            indices[i] = i;
        if (dims[1] > 1 && ((int (*)(void *, intptr_t *, intptr_t, void *))sort)(args[0] + row * steps[0],
                                                                                 indices, dims[1], NULL) < 0)
            feraiseexcept(FE_DIVBYZERO);
    }
}
