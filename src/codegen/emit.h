/* emit.h - the state of code generation, and thin wrappers over LLVM's builder.
 *
 * Inside a tile a value is either *uniform*, and one LLVM scalar, or *varying*, and a vector with an element
 * for each lane. A complex number is a struct of two such. A pure node that only exits read is *cold*: it is
 * not computed where it stands, but again in each place that needs it. */
#ifndef AF_CODEGEN_EMIT_H
#define AF_CODEGEN_EMIT_H

#include "codegen/codegen.h"
#include "ir/build.h"
#include "ir/flow.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

typedef LLVMValueRef LlValue;
typedef LLVMTypeRef LlType;
typedef LLVMBasicBlockRef LlBlock;

/* The processor that the code is for. */
typedef struct {
    uint32_t vector_bytes;
    const char *sleef_names[3]; /* of its instruction set, for vectors of 16, 32 and 64 bytes */
} AfTarget;

/* The LLVM function that is being written. */
typedef struct {
    LlValue function, call, depth, budget;
    LlBlock slots;   /* the first block, which holds the allocas */
    LlBlock way_out; /* of a tile */
    LlValue bounds;
    bool is_main;
    uint32_t lanes;      /* of every vector in it */
    const AfNode *index; /* of the vector loop that is open; its value is that of the first lane */
    LlValue mask;        /* of the lanes that are active, or NULL if all are */
    bool may_be_whole;   /* the mask is likely to leave all lanes active */
    bool may_be_idle;    /* the mask may leave no lane active */
    uint32_t briefs;     /* the kernels that have been copied into it */
    LlValue stage;       /* where those put a result that overlaps a source */

    /* Of a GPU's kernel, in which nothing varies, as each lane is a thread. */
    struct AfGridState *grid;
    LlValue thread, threads;
} AfFunction;

typedef struct {
    AfContext *cx;
    const AfUnit *unit;
    const AfTarget *target;
    AfFlow flow;
    LLVMContextRef llvm;
    LLVMModuleRef module;
    LLVMBuilderRef b;
    LlType i1, i8, i32, i64, ptr;
    AfFunction f;

    LlValue *values; /* by node */
    bool *is_hot, *varies;
    AfNodes recomputed; /* the cold nodes that have a value for now */
    bool adopts;        /* some owners are ndarrays */
    AfNodes watches;    /* not tested yet */
    LlValue *functions; /* by entry */
    LlBlock *blocks;    /* by graph */

    LLVMModuleRef kernels; /* for a GPU, or NULL */
    int64_t nkernels;
} AfEmitter;

typedef LlValue AfLowering(AfEmitter *e, const AfNode *n);

#define LL_VALUES(...) (unsigned)AF_COUNT(((LlValue[]){__VA_ARGS__})), ((LlValue[]){__VA_ARGS__})

/* --- ll.c --- */

LlType ll_type(AfEmitter *e, AfType type, bool varies);
LlValue ll_i64(AfEmitter *e, int64_t value);
LlValue ll_int(LlType type, int64_t value); /* in every lane, if it is a vector type */
LlValue ll_real(LlType type, double value);
uint32_t ll_lanes(LlValue v); /* 0 for a scalar */
LlValue ll_splat(AfEmitter *e, LlValue v);
LlValue ll_iota(AfEmitter *e, LlType element);
LlValue ll_first_lanes(AfEmitter *e, LlValue count); /* a mask. The count is unsigned */
LlValue ll_any(AfEmitter *e, LlValue flags);         /* of the active lanes */
LlValue ll_shuffle(AfEmitter *e, LlValue x, LlValue y, uint32_t count, int first, int step);
LlValue ll_pair(AfEmitter *e, LlValue re, LlValue im);
LlValue ll_select(AfEmitter *e, LlValue condition, LlValue x, LlValue y);

LlValue ll_slot(AfEmitter *e, uint64_t bytes);
LlValue ll_constant_data(AfEmitter *e, const void *data, size_t bytes);
LlValue ll_at(AfEmitter *e, LlValue pointer, int64_t bytes);
LlValue ll_conceal(AfEmitter *e, LlValue pointer); /* the same, but LLVM cannot tell */
LlValue ll_load(AfEmitter *e, LlType type, LlValue pointer, int64_t offset);

LlValue ll_call(AfEmitter *e, LlValue callee, LlType result, unsigned n, LlValue *args);
LlValue ll_call_named(AfEmitter *e, const char *name, LlType result, unsigned n, LlValue *args);
LlValue ll_call_pure(AfEmitter *e, const char *name, LlType result, unsigned n, LlValue *args);

/* Calls an intrinsic whose overloaded types follow from `result` and the arguments' types. */
LlValue ll_intrinsic(AfEmitter *e, const char *name, unsigned ntypes, LlType *types, unsigned n,
                     LlValue *args);
LlValue ll_intrinsic1(AfEmitter *e, const char *name, unsigned n, LlValue *args); /* on the first's type */
enum { LL_READS_ARGUMENTS = 1, LL_INACCESSIBLE_MEMORY_ONLY = 3 << 2 }; /* values of the attribute `memory` */
void ll_attribute(AfEmitter *e, LlValue function, const char *name, uint64_t value);
void ll_setting(AfEmitter *e, LlValue function, const char *key, const char *value);

LlBlock ll_block(AfEmitter *e, const char *name);
void ll_move(AfEmitter *e, LlBlock block);
void ll_incoming(AfEmitter *e, LlValue phi, LlValue value); /* from the current block */
void ll_branch_likely(AfEmitter *e, LlValue condition, LlBlock likely, LlBlock otherwise);

/* Between these two, code runs only if a condition holds that seldom does. Cold nodes may be read there. */
typedef struct {
    LlBlock before, after;
    uint32_t recomputed;
} LlRarely;

LlRarely ll_open_rarely(AfEmitter *e, LlValue condition);
LlRarely ll_open_if(AfEmitter *e, LlValue condition); /* the same, for one that may well hold */
void ll_close_rarely(AfEmitter *e, LlRarely rarely);

/* Closes it too, and gives the value of whichever path was taken. */
LlValue ll_rejoin(AfEmitter *e, LlRarely rarely, LlValue usual, LlValue rare);

/* --- nodes.c --- */

void af_find_hot_nodes(AfEmitter *e);
void af_emit_nodes(AfEmitter *e, const AfGraph *g); /* all but the tail */
void af_forget_cold_nodes(AfEmitter *e, uint32_t keep);

/* The k-th address of the unit, as a symbol that ends in k. Every unit has the first three. */
enum { AF_NULL_ADDRESS, AF_INT_CLASS, AF_FLOAT_CLASS };
#define AF_ADDRESS_SYMBOL "address."
LlValue af_address(AfEmitter *e, int64_t k);

LlValue af_get(AfEmitter *e, const AfNode *n);
LlValue af_get_as(AfEmitter *e, const AfNode *n, bool varies);
LlValue af_in(AfEmitter *e, const AfNode *n, uint32_t operand); /* a vector if n is */

/* --- functions.c --- */

void af_emit_module(AfEmitter *e, const char *name);
AfFunction af_open_function(AfEmitter *e, LlValue function); /* returns the one that was open */
void af_close_function(AfEmitter *e, AfFunction outer);

/* Around a call of anything that uses up the budget. */
void af_publish_budget(AfEmitter *e);
void af_reload_budget(AfEmitter *e);

AfLowering af_lower_foreign, af_lower_call, af_lower_depth, af_lower_has_stack, af_lower_input,
    af_lower_result;

/* --- exits.c --- */

/* Leaves unless a condition holds. A constant in place of the checkpoint records nothing. */
void af_leave_unless(AfEmitter *e, LlValue condition, const AfNode *checkpoint, LlValue site);
/* Stores the operands of a bundle from `first` on as 64-bit words, and returns how many that took. */
int64_t af_write_words(AfEmitter *e, const AfNode *bundle, uint32_t first, LlValue words);
AfLowering af_lower_check, af_lower_index, af_lower_leave, af_lower_poll, af_lower_rebuilt, af_lower_warn;

/* --- halves.c --- */

LlValue af_widen_half(AfEmitter *e, LlValue half); /* to a float32 */
LlValue af_narrow_to_half(AfEmitter *e, LlValue x);

/* --- watches.c --- */

void af_add_note(AfEmitter *e, LlValue site, LlValue bits);
void af_test_watches(AfEmitter *e);
void af_watch_lanes(AfEmitter *e, int64_t site, LlValue lanes, LlValue total);
LlValue af_is_not_finite(AfEmitter *e, LlValue x);
/* Whether a loop body only adds to its totals, and any error in it leaves one of them a NaN or an infinity.
 */
bool af_totals_show_errors(AfEmitter *e, const AfGraph *body);
AfLowering af_lower_note, af_lower_noted, af_lower_watch;

/* --- scalars.c and library.c --- */

LlValue af_combine(AfEmitter *e, AfPrim prim, AfType type, LlValue x, LlValue y);
/* If a condition is that a bound is at most the index, how many lanes come before those that meet it. */
LlValue af_lanes_before(AfEmitter *e, const AfNode *condition);
AfLowering af_lower_address, af_lower_arithmetic, af_lower_assumption, af_lower_classification,
    af_lower_comparison, af_lower_conversion, af_lower_division, af_lower_leading_zeros, af_lower_magnitude,
    af_lower_negation, af_lower_overflow, af_lower_pair, af_lower_part, af_lower_selection, af_lower_shift;
LlValue af_lower_intrinsic(AfEmitter *e, const AfNode *n, const char *name);
LlValue af_lower_math(AfEmitter *e, const AfNode *n, const char *name, const char *accuracy, bool mends);
AfLowering af_lower_quotient;
LlValue af_spill(AfEmitter *e, const AfNode *bundle);
LlValue af_lower_runtime(AfEmitter *e, const AfNode *n, const char *name, bool passes_call);

/* These set `holds` to the lanes in which their result is right. They need a fused multiply-add. */

/* --- memory.c and loops.c --- */

/* Whether elements at such a distance have to be moved lane by lane. */
bool af_lies_apart(const AfNode *step, int64_t item_bytes);

/* Tells LLVM that a load or a store touches one kind of memory, which no other kind overlaps. */
LlValue af_tag(AfEmitter *e, LlValue access, const char *kind);
LlValue af_tag_field(AfEmitter *e, LlValue access, AfType type); /* of a Python object */

AfLowering af_lower_allocate, af_lower_count, af_lower_data, af_lower_load, af_lower_save, af_lower_scratch,
    af_lower_store;
AfLowering af_lower_across, af_lower_add_lanes, af_lower_lanes, af_lower_loop, af_lower_packing,
    af_lower_prefetch, af_lower_fence, af_lower_low_bits;
bool af_counts_lanes(const AfEmitter *e, const AfNode *n,
                     const AfNode *index);                   /* it is the index, give or take */
uint32_t af_choose_lanes(AfEmitter *e, const AfGraph *tile); /* after it has found what varies */

/* --- tiles.c --- */

LlValue af_is_pending(AfEmitter *e);
AfLowering af_lower_copy, af_lower_tiles, af_lower_wait;

/* --- grid.c --- */

LlValue af_address_on_grid(AfEmitter *e, const AfNode *access);
void af_fault_on_grid(AfEmitter *e);
AfLowering af_across_on_grid, af_lower_grid;

/* --- ptx.c --- */

#define AF_LIBDEVICE_PREFIX "__nv_"

LLVMModuleRef af_new_gpu_module(AfEmitter *e);
LlValue af_gpu_image(AfEmitter *e); /* an AfGridImage */
AfBytes af_generate_ptx(AfEmitter *e);
void af_embed_kernels(AfEmitter *e);

/* Whether the process has a stand-in for the driver, which runs the kernels' LLVM IR on the CPU. Tests do. */
bool af_driver_takes_llvm(void);

/* --- heap.c --- */

LlValue af_heap_constant(AfEmitter *e, int64_t k);
void af_count_on_heap(AfEmitter *e, LlValue object, int change);
void af_put_on_heap(AfEmitter *e, const AfNode *n);
AfLowering af_lower_operate;

/* --- objects.c --- */

void af_count_object(AfEmitter *e, LlValue object, int change);
LlValue af_is_adopted(AfEmitter *e, LlValue owner);
LlValue af_lower_host(AfEmitter *e, const AfNode *n, const char *name);
AfLowering af_lower_adopt, af_lower_field, af_lower_peek, af_lower_put, af_lower_unbox, af_lower_values;

/* --- jit.c --- */

void af_check_llvm(AfContext *cx, LLVMErrorRef error);
char *af_own_message(AfContext *cx, char *message);

LLVMTargetMachineRef af_new_machine(AfContext *cx, const char *triple, const char *cpu, const char *features,
                                    LLVMCodeGenOptLevel level);
LLVMModuleRef af_new_llvm_module(LLVMContextRef llvm, LLVMTargetMachineRef machine, const char *triple);
void af_run_llvm_passes(AfContext *cx, LLVMTargetMachineRef machine, LLVMModuleRef module,
                        const char *passes);
AfBytes af_write_module(AfContext *cx, LLVMTargetMachineRef machine, LLVMModuleRef module, AfOutput output);

/* Starts LLVM if need be, and says which it is and what it compiles for. */
const char *af_name_target(AfContext *cx);

/* The address of a function of the runtime or of a library, or NULL. */
void *af_find_symbol(const char *name);

#endif
