/* exports.c - the host of code that was compiled ahead of time.
 * It checks the arguments, runs the first variant that takes them, and hands the results to the caller. There
 * is no interpreter to go on in, so any exit but a return or a wrong guess ends the call with a status. */
#include "exports.h"

#include <stdlib.h>
#include <string.h>

/* --- The processor --- */

static int cpu_level;

/* ANFORA_CPU names an older one, as it does for the JIT compiler. */
__attribute__((constructor(101))) static void find_cpu_level(void)
{
#ifdef __x86_64__
    __builtin_cpu_init();
    bool is_v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                 __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    bool is_v4 = is_v3 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd") &&
                 __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    const char *limit = getenv("ANFORA_CPU");
    if (!limit || strcmp(limit, "x86-64-v2") != 0)
        cpu_level = is_v3 + (is_v4 && (!limit || strcmp(limit, "x86-64-v3") != 0));
#endif
}

/* --- Arguments --- */

static bool is_aligned(const anfora_array *a)
{
    uintptr_t bits = (uintptr_t)a->data;
    for (int axis = 0; axis < a->rank; axis++)
        bits |= a->shape[axis] > 1 ? (uintptr_t)a->strides[axis] : 0;
    return !(bits & (uintptr_t)((anfora_item_size(a->dtype) >> (a->dtype >= ANFORA_C64)) - 1));
}

static bool overlaps_itself(const anfora_array *a)
{
    AfStridedRoom room;
    return af_overlaps_itself(
        af_strided(&room, a->data, anfora_item_size(a->dtype), a->rank, a->shape, a->strides));
}

static const anfora_status *check_array(const AfSlot *slot, const anfora_array *a, AfStrides *strides)
{
    if (!a || a->dtype != slot->dtype || a->rank != slot->rank)
        return &slot->mistyped;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] < 0 || (slot->shape[axis] && a->shape[axis] != slot->shape[axis]))
            return &slot->misshapen;
    *strides = af_describe_strides(a->rank, a->shape, a->strides, anfora_item_size(a->dtype));
    if (slot->is_written && (a->flags & ANFORA_READ_ONLY || overlaps_itself(a)))
        return &slot->read_only;
    return strides->is_empty || (a->data && is_aligned(a)) ? NULL : &slot->misplaced;
}

static bool has_layout(const AfStrides *strides, AfLayout layout)
{
    return layout.order == AF_ORDER_ANY || (!strides->repeats && strides->has_order[layout.order] &&
                                            (!layout.unit_stride || strides->has_unit_stride[layout.order]));
}

/* Native code counts references to this like any buffer, and will never bring them to zero. */
static uint64_t lend(AfBuffer *owner, const anfora_array *array)
{
    *owner = (AfBuffer){.references = INT64_MAX / 2, .host = (void *)array};
    return (uintptr_t)owner;
}

static void write_argument(const AfSlot *slot, const void *value, AfBuffer *owner, uint64_t *leaves)
{
    if (slot->rank == AF_NUMBER) {
        leaves[0] = 0;
        memcpy(leaves, value, (size_t)anfora_item_size(slot->dtype));
        return;
    }
    const anfora_array *a = value;
    leaves[AF_LEAF_OWNER] = lend(owner, a);
    leaves[AF_LEAF_DATA] = (uintptr_t)a->data;
    for (int axis = 0; axis < a->rank; axis++) {
        leaves[AF_LEAF_EXTENTS + axis] = (uint64_t)a->shape[axis];
        leaves[AF_LEAF_EXTENTS + a->rank + axis] = (uint64_t)a->strides[axis];
    }
}

/* --- Results --- */

static void release_buffer(void *owner)
{
    AfBuffer *buffer = owner;
    if (!__atomic_sub_fetch(&buffer->references, 1, __ATOMIC_ACQ_REL))
        af_block_free(buffer->data);
}

/* From now on a buffer counts the results that lie in it, and is its own host. */
static void share_buffer(AfCall *call, AfBuffer *buffer)
{
    if (!buffer->host) {
        af_buffer_detach(call, buffer);
        buffer->host = buffer;
        buffer->references = 0;
    }
    buffer->references++;
}

static anfora_array read_array(AfCall *call, const AfSlot *slot, const uint64_t *leaves)
{
    anfora_array a = {(void *)leaves[AF_LEAF_DATA], slot->dtype, .rank = (int16_t)slot->rank};
    for (int axis = 0; axis < a.rank; axis++) {
        a.shape[axis] = (int64_t)leaves[AF_LEAF_EXTENTS + axis];
        a.strides[axis] = (int64_t)leaves[AF_LEAF_EXTENTS + a.rank + axis];
    }
    AfBuffer *buffer = (AfBuffer *)leaves[AF_LEAF_OWNER];
    if (buffer->data) {
        share_buffer(call, buffer);
        a.owner = buffer;
        a.release = release_buffer;
    } else {
        const anfora_array *lender = buffer->host;
        a.owner = lender->owner;
        a.flags = lender->flags;
    }
    if (overlaps_itself(&a))
        a.flags |= ANFORA_READ_ONLY;
    return a;
}

/* A result may be given the place of an argument, so all are read before any is written. */
static void read_results(AfCall *call, const AfSlot *slots, uint32_t n, void *const *values)
{
    anfora_array arrays[n + 1];
    for (uint32_t i = 0; i < n; i++)
        if (slots[i].rank != AF_NUMBER && values[i])
            arrays[i] = read_array(call, &slots[i], call->outputs + slots[i].word);
    for (uint32_t i = 0; i < n; i++) {
        if (values[i] && slots[i].rank == AF_NUMBER)
            memcpy(values[i], call->outputs + slots[i].word, (size_t)anfora_item_size(slots[i].dtype));
        else if (values[i])
            *(anfora_array *)values[i] = arrays[i];
    }
}

/* --- Services: nobody waits for a lock, a signal or a warning --- */

static bool poll_nothing(AfCall *call)
{
    call->budget = INT64_MAX / 2;
    return false;
}

static void warn_nobody(AfCall *call)
{
    (void)call;
}

static void block_nobody(AfCall *call, int64_t begins)
{
    (void)call, (void)begins;
}

static void save_nothing(AfCall *call, const uint64_t *record, int64_t words)
{
    (void)call, (void)record, (void)words;
}

/* --- The call --- */

static const anfora_status *run_code(const AfExport *export, const AfVariant *variant, const uint64_t *inputs,
                                     void *const *results)
{
    uint64_t outputs[variant->output_words + 1];
    _Alignas(8) uint8_t notes[8] = {0};
    _Static_assert(AF_FIXED_SITES <= sizeof notes, "only the fixed sites have notes");
    AfCall call = {inputs,
                   outputs,
                   notes,
                   AF_FIXED_SITES,
                   .ignored = AF_NOTE_DIVIDE | AF_NOTE_OVERFLOW | AF_NOTE_INVALID,
                   .budget = INT64_MAX / 2,
                   .stack_limit = variant->recurses ? af_stack_limit() : NULL,
                   .block = block_nobody,
                   .poll = poll_nothing,
                   .warn = poll_nothing,
                   .warn_late = warn_nobody,
                   .save = save_nothing};
    AfCode *code = variant->code[variant->code[1] ? cpu_level : 0];
    const anfora_status *site =
        variant->constants ? variant->constants->run(variant, code, &call) : &variant->sites[code(&call)];
    if (call.queue)
        af_end_queue(&call);
    if (site->kind == AF_RETURNS)
        read_results(&call, export->slots + export->nparameters, export->nresults, results);
    af_free_leftovers(&call);
    return site->kind == AF_RETURNS ? NULL : site;
}

static const anfora_status *try_variant(const AfExport *export, const AfVariant *variant, void *const *values)
{
    static const anfora_status other_values = {.kind = AF_TRIES_NEXT};
    static const anfora_array global = {.flags = ANFORA_READ_ONLY};
    uint64_t inputs[variant->input_words];
    AfBuffer owners[export->nparameters + 1];
    inputs[AF_WORD_DEPTH] = (uint64_t)variant->depth;
    for (uint32_t i = 0; i < export->nparameters; i++)
        write_argument(&export->slots[i], values[i], &owners[i], inputs + export->slots[i].word);
    for (uint32_t i = 0; i < variant->npins; i++)
        if (inputs[variant->pins[i].word] != variant->pins[i].value)
            return &other_values;
    for (uint32_t i = 0; i < variant->nembedded; i++) {
        uint64_t *leaves = inputs + variant->embedded[i].word;
        leaves[AF_LEAF_OWNER] = lend(&owners[export->nparameters], &global);
        leaves[AF_LEAF_DATA] = (uintptr_t)variant->embedded[i].data;
    }
    return run_code(export, variant, inputs, values + export->nparameters);
}

const anfora_status *af_call_export(const AfExport *export, void *const *values)
{
    const AfSlot *slots = export->slots;
    const anfora_status *status = NULL;
    AfStrides strides[export->nparameters + 1];
    for (uint32_t i = 0; i < export->nparameters; i++)
        if (slots[i].rank != AF_NUMBER && (status = check_array(&slots[i], values[i], &strides[i])))
            return status;
    for (const AfVariant *v = export->variants; v < export->variants + export->nvariants; v++) {
        status = NULL;
        for (uint32_t i = 0; i < export->nparameters && !status; i++)
            if (slots[i].rank != AF_NUMBER && !has_layout(&strides[i], v->layouts[i]))
                status = &slots[i].misplaced;
        if (!status && (!(status = try_variant(export, v, values)) || status->kind != AF_TRIES_NEXT))
            return status;
    }
    return status && status->kind != AF_TRIES_NEXT ? status : &export->unforeseen;
}
