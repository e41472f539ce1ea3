/* runtime.h - what generated code calls. It knows neither Python nor LLVM.
 * Arguments and results are pointers and 64-bit integers, so that one calling rule serves them all. */
#ifndef AF_RUNTIME_H
#define AF_RUNTIME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    AF_MAX_RANK = 32,
    AF_MAX_TILES = 64,
    AF_ROWS_ABREAST = 4, /* a reduction reads so many side by side, and takes as long over fewer */
    AF_SPARE_BUFFERS = 12,
    AF_STACK_MARGIN = 256 * 1024,
};

/* Work is counted like a call's budget, in iterations of a simple scalar loop. A kernel's cost is the cycles
 * that 16 of its points take. The limits are measured. */
enum {
    AF_CYCLES_PER_UNIT = 4,
    AF_COST_PER_UNIT = 16 * AF_CYCLES_PER_UNIT,
    AF_STRIDED_COST = 60, /* of an array whose elements lie far apart */
    AF_LAUNCH_WORK = 10,
    AF_MICROSECOND = 1000,
    AF_WORTH_WAITING = AF_MICROSECOND / 2, /* the queue pays from here */
    AF_GRAIN = 4 * AF_MICROSECOND,         /* and a spinning worker from here */
};

/* Memory behind arrays. Generated code counts references in place, and frees the buffer at zero. */
typedef struct AfBuffer {
    int64_t references;
    char *data;
    void *host; /* the host's object for the whole buffer, if it has one */
    struct AfBuffer *prev, *next;
    size_t bytes;
    size_t capacity : 63;
    bool has_stand_in : 1; /* the host's object does not have the right shape yet */
} AfBuffer;

/* One call of native code. Only the calling thread touches it, `notes` aside. */
typedef struct AfCall AfCall;
struct AfCall {
    const uint64_t *inputs; /* arguments and globals, unboxed */
    uint64_t *outputs;      /* where the main function writes its result or its exit */
    uint8_t *notes;         /* floating-point errors by site; notes[0] is set if any is */
    int64_t nsites;
    int64_t ignored; /* the errors that are not worth a note */
    int64_t budget;  /* of work until the next poll */
    char *stack_limit;
    AfBuffer *buffers; /* allocated by this call, and neither freed nor detached */
    AfBuffer *spares;  /* freed by it, latest first, and kept for it to use again */
    int64_t nspares;
    struct AfQueue *queue;
    int64_t in_a_hurry;            /* for so many small launches, as waiting has not paid */
    int64_t is_pending;            /* some launches are waiting in the queue, or there is a device */
    const struct AfDevice *device; /* if its kernels run on a GPU; it then has no queue */
    struct AfHeap *heap;           /* of its objects, if it runs without Python */

    /* The host's services. Those that return true ask native code to leave. */
    void (*unlock)(AfCall *call);                /* long work is about to start */
    void (*block)(AfCall *call, int64_t begins); /* around a call that may wait for another thread */
    bool (*poll)(AfCall *call);
    bool (*warn)(AfCall *call);
    void (*warn_late)(AfCall *call);                                   /* if that fails, the next poll will */
    void (*save)(AfCall *call, const uint64_t *record, int64_t words); /* a recursive call is leaving */
    void (*drop)(void *host); /* a buffer that the host has come to own is no longer needed here */
};

/* An input that the code needs as a constant, such as an axis. */
typedef struct {
    uint32_t word;
    uint64_t value;
} AfPin;

/* The input words are the recursion depth that is left, the arguments' leaves, and the bindings' leaves. */
enum { AF_WORD_DEPTH, AF_WORD_ARGUMENTS };

/* The leaves of an array. The extents follow, and then the strides. The identity is 0 for the owner's own
 * array object, and otherwise tells apart the views that different expressions made. */
enum { AF_LEAF_OWNER, AF_LEAF_DATA, AF_LEAF_IDENTITY, AF_LEAF_EXTENTS };

/* How an array's strides are sorted. */
typedef enum { AF_ORDER_C, AF_ORDER_F, AF_ORDER_ANY } AfOrder;

/* What generated code returns: the site at which it left. The compiler numbers all others. */
enum { AF_SITE_NONE, AF_SITE_NO_MEMORY, AF_SITE_HOST_ERROR, AF_SITE_STRESS, AF_SITE_FAULT, AF_FIXED_SITES };

/* The bits of a note, which but for the last are NumPy's. */
enum { AF_NOTE_DIVIDE = 1, AF_NOTE_OVERFLOW = 2, AF_NOTE_INVALID = 8, AF_NOTE_FAULT = 16 };

typedef struct {
    int64_t extent, stride;
} AfAxis;

/* A strided array, as generated code packs it. Strides are in bytes. */
typedef struct {
    char *data;
    int64_t item_bytes, rank;
    AfAxis axes[];
} AfStrided;

/* --- buffers.c --- */

/* A buffer with one reference and data aligned to 64 bytes, or NULL. Zero bytes are fine, and fewer fail. */
AfBuffer *af_buffer_new(AfCall *call, int64_t bytes, int64_t zeroed);
/* Frees a buffer, or if it has a host, leaves that to it. */
void af_buffer_free(AfCall *call, AfBuffer *buffer);

/* Gives back the spares of a call that has ended. */
void af_drop_spares(AfCall *call);

/* Frees its buffers too. */
static inline void af_free_leftovers(AfCall *call)
{
    while (call->buffers)
        af_buffer_free(call, call->buffers);
    if (call->spares)
        af_drop_spares(call);
}

/* Takes a buffer off its call. Its data is then an ordinary block, for af_block_free. */
void af_buffer_detach(AfCall *call, AfBuffer *buffer);

/* The allocator behind buffers, for a host that goes on to own their data. Safe from any thread. */
void *af_block_new(size_t bytes, bool zeroed);
void *af_block_resize(void *data, size_t bytes);
void af_block_free(void *data);

/* The bytes in blocks now, and the most since the last call of this function. */
void af_block_usage(size_t *now, size_t *peak);

/* --- tiles.c --- */

/* Runs a box of a loop nest. `bounds` holds the start and the stop of each axis in turn. */
typedef void AfTileBody(const void *captured, int64_t tile, const int64_t *bounds);

/* Cuts a box into 1 to AF_MAX_TILES tiles, runs them all, on threads if that pays, and returns their number.
 * Axes are listed outermost first, and only those whose bit is set in `divisible` are cut. `cost` is about
 * the cycles that 16 points take. */
int64_t af_run_tiles(AfCall *call, AfTileBody *body, const void *captured, int64_t rank,
                     const int64_t *extents, int64_t divisible, int64_t cost);

/* --- launch.c --- */

/* What a kernel does with an array. */
enum {
    AF_WRITTEN = 1,
    AF_TABLE = 2,   /* any point may touch any element. Other arrays have the axes of the kernel's box */
    AF_SUSPECT = 4, /* it may overlap the first array, which is the target. These come next */
    AF_MOVABLE = 8, /* its data, and those strides that are not constants, have words of their own */
};

/* A kernel, as constant data. Its *block* holds the call, a number of parts, the bounds of its whole box, and
 * then what it captured. With parts, it is always cut into that many tiles, along its first axis. For each
 * array, `words` holds its role, an offset from its data, and an AfStrided of *references*: 2k for the
 * constant k, and 2k + 1 for the k-th word of the block. */
typedef struct {
    int64_t rank, divisible, cost; /* as for af_run_tiles */
    int64_t least_row;             /* a shorter row costs as much as this many points */
    uint64_t loose_strides; /* the words that hold one along the last axis. If it is large, so is the cost */
    int64_t block_words, may_wait, nsuspects, narrays, nwords;
    int64_t words[];
} AfKernelPlan;

enum { AF_BLOCK_CALL, AF_BLOCK_PARTS, AF_BLOCK_BOUNDS, AF_BLOCK_COST = AF_BLOCK_PARTS /* of an attempt */ };

/* Runs a kernel as if it read all of its sources before it wrote, now or from the queue. Returns the number
 * of tiles if it may not wait, and a negative one if memory ran out. */
int64_t af_launch(AfCall *call, const AfKernelPlan *plan, AfTileBody *body, int64_t *block);

/* Runs some iterations of a hand-written loop, unless an array that is written overlaps itself or another.
 * The plan's `divisible` is the grain of the tiles, and a tile's bounds are followed by its log. If the
 * grain is 0 or the cost negative, there is one tile. Returns what
 * the cost has turned out to be. If that is not positive, all is as it was, and unless it is 0, a shorter
 * chunk for its magnitude may succeed. */
int64_t af_launch_attempt(AfCall *call, const AfKernelPlan *plan, AfTileBody *body, int64_t *block);

/* Copies between arrays of one shape and item size, now or from the queue. They may overlap. Fails likewise.
 */
int64_t af_copy(AfCall *call, const AfStrided *target, const AfStrided *source);

/* --- attempt.c --- */

/* What the stores of an attempt have overwritten. A record is the elements, their addresses if they are
 * scattered, and an AfSaved. Each part is a whole number of words. */
typedef struct {
    char *next, *end, *start;
} AfLog;

typedef struct {
    char *first;
    int64_t stride;
    uint64_t active; /* a bit for each lane */
    uint16_t bytes;  /* of the record */
    uint16_t item_bytes, lanes, is_scattered;
} AfSaved;

/* Makes room for any record. Returns false if the log has become too long. */
int64_t af_grow_log(AfLog *log);

/* How many iterations to attempt at once. It is 0 if even one grain would keep signals waiting. */
int64_t af_chunk(int64_t cost, int64_t left, int64_t grain);

/* --- queue.c --- */

/* Runs the launches that are waiting: all of them, or all if one has to come before an access to an element.
 * With a device, these make the host's memory fit to be used, or return false: it has failed, and the
 * code has to leave. */
int64_t af_flush(AfCall *call);
int64_t af_touch(AfCall *call, const char *element, int64_t bytes, int64_t writes);
void af_end_queue(AfCall *call); /* for the host, once the code has returned */

/* Gives the warnings so far, or has that done once the queue has run. Returns true as `warn` does. */
bool af_give_notes(AfCall *call);

/* --- stack.c --- */

/* The address below which this thread's stack is all but used up. */
char *af_stack_limit(void);

/* --- strided.c --- */

/* What guards ask about strides. The first two are by AfOrder. */
typedef struct {
    bool has_order[2], has_unit_stride[2];
    bool is_empty;
    bool repeats; /* it holds one element in several places */
} AfStrides;

static inline AfStrides af_describe_strides(int rank, const int64_t *extents, const int64_t *strides,
                                            int64_t item_bytes)
{
    bool falling = true, rising = true, repeats = false, empty = false;
    int64_t previous = 0;
    for (int i = 0; i < rank; i++) {
        int64_t size = strides[i] < 0 ? -strides[i] : strides[i];
        empty |= extents[i] == 0;
        repeats |= extents[i] > 1 && !size;
        if (extents[i] > 1 && size) {
            falling &= !previous || size <= previous;
            rising &= size > previous;
            previous = size;
        }
    }
    return (AfStrides){
        {falling, rising && !repeats},
        {rank && (empty || strides[rank - 1] == item_bytes), rank && (empty || strides[0] == item_bytes)},
        empty,
        repeats && !empty};
}

typedef union {
    AfStrided array;
    int64_t room[sizeof(AfStrided) / 8 + 2 * (size_t)AF_MAX_RANK];
} AfStridedRoom;

const AfStrided *af_strided(AfStridedRoom *room, void *data, int64_t item_bytes, int rank,
                            const int64_t *extents, const int64_t *strides);

/* Whether two of its elements share a byte. It may err towards true, but not for slices of a dense array. */
bool af_overlaps_itself(const AfStrided *array);

/* Whether writing `target` point by point, in any order, might change an element of `source` other than
 * the one at the same point. Both have the same extents. It may err towards true. */
int64_t af_conflicts(const AfStrided *target, const AfStrided *source);

/* Whether two arrays of any shapes may have a byte in common. */
int64_t af_overlaps(const AfStrided *a, const AfStrided *b);

/* The stride along `axis` of the dense array that NumPy allocates, in order 'K', for the result of a ufunc.
 * `layout` holds the item size, the rank, the number of operands, the result's extents, and then each
 * operand's strides, with 0 where it is broadcast. */
int64_t af_result_stride(const int64_t *layout, int64_t axis);

/* The stride along `axis` of a view of an array in another shape, of the same size. For an `axis` beyond the
 * last, whether there is such a view. `shape` holds a rank and then its extents. */
int64_t af_reshaped_stride(const AfStrided *array, const int64_t *shape, int64_t axis);

/* --- inner.c --- */

/* The inner loop of one of NumPy's ufuncs. */
typedef void AfInnerLoop(char **args, const intptr_t *dims, const intptr_t *steps, void *data);

/* If that is the loop of matmul, its elements. */
enum { AF_NO_PRODUCT, AF_PRODUCT_F32, AF_PRODUCT_F64, AF_PRODUCT_C64, AF_PRODUCT_C128 };

/* `words` holds the outer extents, the core dimensions, the core steps, and then for each operand its owner,
 * its data and its outer strides. `cost` is about the cycles of one outer point. */
typedef struct {
    AfInnerLoop *loop;
    void *data;
    int64_t cost, divisible, product, rank, noperands, ndims, nsteps;
    int64_t words[];
} AfInnerCall;

/* Returns the loop's floating-point errors, as the bits of a note. */
int64_t af_run_inner_loop(AfCall *caller, const AfInnerCall *call);

/* A block for a loop of our own that is not divisible. If there is none, the errors have AF_NOTE_FAULT. */
void *af_loop_memory(size_t bytes);

/* Their data is one of NumPy's sort functions, and their rows are dense. A lack of memory shows as a
 * division. */
AfInnerLoop af_sort_loop, af_argsort_loop;

/* --- notes.c --- */

/* Adds floating-point errors to the notes of a site. Safe from any thread. */
void af_note(AfCall *call, int64_t site, int64_t bits);

/* The lanes in which an operation has made a NaN or an infinity of its own, and those at a pole. */
typedef struct {
    uint64_t invalid, infinite, pole;
} AfFinding;

void af_note_findings(AfCall *call, const int64_t *sites, const AfFinding *findings, int64_t n);

/* --- cpus.c --- */

bool af_has_fma(void);
void af_fence(void); /* orders the stores that passed the cache by */

/* --- random.c --- */

typedef struct AfTwister AfTwister; /* the state in one of Python's Random objects */

enum { AF_TWISTER_BYTES = 2504 };

void af_seed_twister(AfTwister *t, const uint32_t *key, size_t n); /* of 1 to 624 words */
double af_twister_double(AfTwister *t);
int64_t af_twister_bits(AfTwister *t, int64_t bits); /* 0 to 63 */

/* NumPy's bitgen_t. */
typedef struct {
    void *state;
    uint64_t (*next_uint64)(void *state);
    uint32_t (*next_uint32)(void *state);
    double (*next_double)(void *state);
    uint64_t (*next_raw)(void *state);
} AfBitSource;

double af_legacy_normal(AfBitSource *source); /* the one inside a RandomState */

/* --- integers.c --- */

/* `words` holds an unsigned modulus, which is not 0, and then a signed number of four words, lowest first. */
int64_t af_wide_mod(const uint64_t *words);

/* The power modulo 2^64, and whether the true one is too large for that. The exponent counts as unsigned. */
int64_t af_power(int64_t base, int64_t exponent);
int64_t af_power_overflows(int64_t base, int64_t exponent);
int64_t af_quotient(int64_t x, int64_t y); /* the bits of the nearest double */

int64_t af_gcd(int64_t a, int64_t b); /* negative if it is 2^63 */
int64_t af_isqrt(int64_t n);          /* 0 if n is negative */

#endif
