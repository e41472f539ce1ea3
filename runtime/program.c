/* program.c - the start and the end of a script that was built as an executable. */
#include "exports.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { USUAL_DEPTH = 1000, BYTES_PER_FRAME = 4 << 10, LARGEST_STACK = 1 << 30, FAILED_FLUSH = 120 };

static void *run(void *export)
{
    return (void *)af_call_export(export, (void *[]){NULL});
}

/* A script that has raised its recursion limit gets a stack to match, if there is room for one. */
static const anfora_status *run_on_a_stack(const AfExport *export)
{
    int64_t depth = export->variants->depth;
    size_t bytes = depth < LARGEST_STACK / BYTES_PER_FRAME ? (size_t)depth * BYTES_PER_FRAME : LARGEST_STACK;
    pthread_attr_t attributes;
    pthread_t thread;
    void *status;
    if (!export->variants->recurses || depth <= USUAL_DEPTH || pthread_attr_init(&attributes))
        return run((void *)export);
    bool has_started = !pthread_attr_setstacksize(&attributes, bytes + 8 * AF_STACK_MARGIN) &&
                       !pthread_create(&thread, &attributes, run, (void *)export);
    pthread_attr_destroy(&attributes);
    return has_started && !pthread_join(thread, &status) ? status : run((void *)export);
}

int af_run_program(const AfExport *export, char *const *arguments)
{
    AfConstants *constants = export->variants->constants;
    if (constants) {
        constants->arguments = arguments;
        constants->exit_status = -1;
    }
    signal(SIGPIPE, SIG_IGN);
    const anfora_status *status = run_on_a_stack(export);
    bool has_flushed = !fflush(stdout), has_exited = constants && constants->exit_status >= 0;
    if (status && !has_exited) {
        fprintf(stderr, "File \"%s\", line %d, in %s\n%s%s%s\n", status->file, status->line, status->function,
                status->exception, *status->message ? ": " : "", status->message);
        return 1;
    }
    if (!has_flushed)
        perror("OSError");
    return !has_flushed ? FAILED_FLUSH : has_exited ? constants->exit_status : 0;
}
