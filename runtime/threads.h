/* threads.h - the thread pool, as the rest of the runtime sees it. Generated code uses af_run_tiles. */
#ifndef AF_RUNTIME_THREADS_H
#define AF_RUNTIME_THREADS_H

#include "runtime.h"

typedef void AfTask(const void *shared, int index);

/* Runs task(shared, i) once for each i below `count`, which is 1 to AF_MAX_TILES, and waits for them all.
 * Tasks run in the caller's floating-point environment, and the flags that they leave reach the caller.
 * `brief` says that the whole job is too short to be worth waking a thread for. */
void af_run_tasks(AfTask *task, const void *shared, int count, bool brief);

int64_t af_nanoseconds(void); /* by a clock that never goes back */

int af_threads(void); /* af_count_threads, remembered */

/* The size of the pool, the caller included: ANFORA_NUM_THREADS if that is a positive number, and else the
 * CPUs that the process may use. At most AF_MAX_TILES. `root` is the folder that holds /proc and /sys. */
int af_count_threads(const char *root);

#endif
