/* host.c - gives a call its heap and its constants, and makes a status of an error on that heap. */
#include "exports.h"
#include "objects/internal.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static const anfora_status no_memory = {ANFORA_MEMORY_ERROR, 0, "", "", "MemoryError", "no memory"};

/* --- Statuses --- */

/* A status stays valid, so there is one for each site and kind of error, and its message has no values. */
typedef struct Known {
    struct Known *older;
    const anfora_status *site;
    const char *format;
    anfora_status status;
    char message[AF_MESSAGE_BYTES];
} Known;

static anfora_kind kind_of(const char *error)
{
    static const char *const names[] = {
        [ANFORA_TYPE_ERROR] = "TypeError",           [ANFORA_VALUE_ERROR] = "ValueError",
        [ANFORA_INDEX_ERROR] = "IndexError",         [ANFORA_KEY_ERROR] = "KeyError",
        [ANFORA_OVERFLOW_ERROR] = "OverflowError",   [ANFORA_MEMORY_ERROR] = "MemoryError",
        [ANFORA_RECURSION_ERROR] = "RecursionError", [ANFORA_NOT_IMPLEMENTED_ERROR] = "NotImplementedError",
    };
    for (int kind = 0; kind <= ANFORA_NOT_IMPLEMENTED_ERROR; kind++)
        if (names[kind] && !strcmp(names[kind], error))
            return kind;
    return ANFORA_EXCEPTION;
}

static void write_without_values(char *message, const char *format)
{
    for (const char *c = format; *c; c++) {
        bool is_value = *c == '%' && c[1] != '%';
        c += *c == '%';
        message = is_value ? stpcpy(message, "{}") : mempcpy(message, c, 1);
    }
}

static const anfora_status *status_for(const AfHeap *h, const anfora_status *site)
{
    static Known *latest;
    const char *error = h->error ? h->error : site->exception;
    pthread_mutex_lock(&lock);
    Known *k = latest;
    while (k && (k->site != site || k->status.exception != error || k->format != h->format))
        k = k->older;
    if (!k && (k = calloc(1, sizeof *k))) {
        *k = (Known){latest, site, h->format, *site, ""};
        k->status.kind = h->error ? (int32_t)kind_of(error) : site->kind;
        k->status.exception = error;
        k->status.message = k->message;
        if (h->is_program)
            memcpy(k->message, h->message, sizeof k->message);
        else
            write_without_values(k->message, h->format);
        latest = k;
    }
    pthread_mutex_unlock(&lock);
    return k ? &k->status : &no_memory;
}

/* --- Calls --- */

static bool make_constants(AfConstants *constants, AfHeap *h)
{
    h->characters = constants->characters;
    return af_read_image(h, (const AfImageHeader *)constants->image, (AfObject **)constants->table,
                         constants->arguments);
}

/* Those of a library never change or go, and all threads share them. */
static bool share_constants(AfConstants *constants, AfHeap *h)
{
    if (!__atomic_load_n(&constants->home, __ATOMIC_ACQUIRE)) {
        pthread_mutex_lock(&lock);
        AfHeap *home = constants->home ? NULL : calloc(1, sizeof *home);
        if (home && make_constants(constants, home)) {
            __atomic_store_n(&constants->home, home, __ATOMIC_RELEASE);
        } else if (home) {
            af_heap_close(home);
            free(home);
        }
        pthread_mutex_unlock(&lock);
    }
    h->image = (const AfImageHeader *)constants->image;
    h->characters = constants->characters;
    h->constants = (AfObject **)constants->table;
    return __atomic_load_n(&constants->home, __ATOMIC_ACQUIRE);
}

const anfora_status *af_run_with_heap(const AfVariant *variant, AfCode *code, AfCall *call)
{
    AfConstants *constants = variant->constants;
    AfHeap heap = {.call = call, .is_program = constants->arguments, .printing = AF_USUAL_PRINT_OPTIONS};
    const anfora_status *status = &no_memory;
    call->heap = &heap;
    if ((heap.is_program ? make_constants : share_constants)(constants, &heap)) {
        int64_t site = code(call);
        status = &variant->sites[heap.site ? heap.site : site];
        if (heap.error || (heap.site && heap.is_program && *heap.message))
            status = status_for(&heap, status);
    }
    if (heap.is_exit)
        constants->exit_status = heap.exit_status;
    af_heap_close(&heap);
    call->heap = NULL;
    return status;
}
