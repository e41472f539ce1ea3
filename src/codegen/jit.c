/* jit.c - LLVM for this process: its target, the runtime's symbols, and the way from a unit to an object
 * file. */
#include "codegen/emit.h"
#include "cuda/gpu.h"

#include <dlfcn.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

/* Short, because the code arrives vectorised and with little that is redundant. */
static const char pipeline[] = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
                               "loop-mssa(loop-rotate,licm,simple-loop-unswitch),correlated-propagation,gvn,"
                               "loop(indvars),instcombine<no-verify-fixpoint>,simplifycfg)";

typedef struct {
    const char *name, *features;
    AfTarget target;
    LLVMTargetMachineRef machine, hasty_machine; /* which wait until something has to be translated */
} Cpu;

/* Made once, and kept until the process ends. */
static struct {
    const char *triple;
    Cpu *own, host, levels[3];
} jit = {.levels = {{.name = "x86-64-v2", .features = ""},
                    {.name = "x86-64-v3", .features = "+avx2,+fma"},
                    {.name = "x86-64-v4", .features = "+avx512bw,+avx512vl"}}};

void af_check_llvm(AfContext *cx, LLVMErrorRef error)
{
    if (!error)
        return;
    char *message = LLVMGetErrorMessage(error);
    af_defer(cx, (void (*)(void *))LLVMDisposeErrorMessage, message);
    af_fail(cx, AF_NOWHERE, "LLVM failed: %s", message);
}

char *af_own_message(AfContext *cx, char *message)
{
    af_defer(cx, (void (*)(void *))LLVMDisposeMessage, message);
    return message;
}

static AfTarget describe_target(const char *triple, const char *features)
{
    if (strncmp(triple, "x86_64", 6) != 0)
        return (AfTarget){16, {"advsimd"}};
    if (strstr(features, "+avx512bw") && strstr(features, "+avx512vl"))
        return (AfTarget){64, {"avx2128", "avx2", "avx512f"}};
    if (strstr(features, "+avx2") && strstr(features, "+fma"))
        return (AfTarget){32, {"avx2128", "avx2"}};
    return (AfTarget){16, {"sse2"}};
}

static Cpu *find_cpu(const char *name)
{
    for (Cpu *cpu = jit.levels; cpu < jit.levels + AF_COUNT(jit.levels); cpu++)
        if (!strcmp(cpu->name, name))
            return cpu;
    return NULL;
}

/* ANFORA_CPU names an older processor to compile for, which is how the narrower vectors are tested. */
static void start_llvm(AfContext *cx)
{
    const char *name = getenv("ANFORA_CPU");
    if (!name || !*name) {
        jit.host = (Cpu){LLVMGetHostCPUName(), .features = LLVMGetHostCPUFeatures()};
        jit.own = &jit.host;
    } else if (!(jit.own = find_cpu(name))) {
        af_fail(cx, AF_NOWHERE, "an ANFORA_CPU that is neither x86-64-v2 nor x86-64-v3");
    }
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    jit.triple = LLVMGetDefaultTargetTriple();
}

const char *af_name_target(AfContext *cx)
{
    unsigned major, minor, patch;
    if (!jit.triple)
        start_llvm(cx);
    LLVMGetVersion(&major, &minor, &patch);
    return af_format(cx, "LLVM %u.%u.%u %s %s %s %d", major, minor, patch, jit.triple, jit.own->name,
                     jit.own->features, af_driver_takes_llvm());
}

LLVMTargetMachineRef af_new_machine(AfContext *cx, const char *triple, const char *cpu, const char *features,
                                    LLVMCodeGenOptLevel level)
{
    LLVMTargetRef target;
    char *message;
    if (LLVMGetTargetFromTriple(triple, &target, &message))
        af_fail(cx, AF_NOWHERE, "LLVM failed: %s", af_own_message(cx, message));
    return LLVMCreateTargetMachine(target, triple, cpu, features, level, LLVMRelocPIC, LLVMCodeModelSmall);
}

static const Cpu *cpu_for(const AfUnit *unit)
{
    Cpu *cpu = unit->cpu ? find_cpu(unit->cpu) : jit.own;
    if (!cpu->machine) {
        cpu->target = describe_target(jit.triple, cpu->features);
        cpu->hasty_machine =
            af_new_machine(unit->module->cx, jit.triple, cpu->name, cpu->features, LLVMCodeGenLevelNone);
        cpu->machine =
            af_new_machine(unit->module->cx, jit.triple, cpu->name, cpu->features, LLVMCodeGenLevelDefault);
    }
    return cpu;
}

/* --- Symbols --- */

void *af_find_symbol(const char *name)
{
    static const struct {
        const char *name;
        void (*address)(void);
    } runtime[] = {
#define SYMBOL(f) {#f, (void (*)(void))(f)}
        SYMBOL(af_buffer_free),    SYMBOL(af_buffer_new),
        SYMBOL(af_copy),           SYMBOL(af_gcd),
        SYMBOL(af_isqrt),          SYMBOL(af_note),
        SYMBOL(af_power),          SYMBOL(af_power_overflows),
        SYMBOL(af_result_stride),  SYMBOL(af_wide_mod),
        SYMBOL(af_launch),         SYMBOL(af_fence),
        SYMBOL(af_conflicts),      SYMBOL(af_note_findings),
        SYMBOL(af_flush),          SYMBOL(af_touch),
        SYMBOL(af_give_notes),     SYMBOL(af_reshaped_stride),
        SYMBOL(af_run_inner_loop), SYMBOL(af_launch_attempt),
        SYMBOL(af_chunk),          SYMBOL(af_grow_log),
        SYMBOL(af_launch_grid),
    };
    for (size_t i = 0; i < AF_COUNT(runtime); i++)
        if (!strcmp(runtime[i].name, name))
            return (void *)runtime[i].address;
    return dlsym(RTLD_DEFAULT, name);
}

/* --- Compiling --- */

LLVMModuleRef af_new_llvm_module(LLVMContextRef llvm, LLVMTargetMachineRef machine, const char *triple)
{
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("anfora", llvm);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(module, triple);
    return module;
}

static AfEmitter new_emitter(const AfUnit *unit, LLVMContextRef llvm)
{
    const AfModule *m = unit->module;
    AfContext *cx = m->cx;
    AfEmitter e = {cx, unit, &cpu_for(unit)->target, af_analyse_flow(cx, m), .llvm = llvm};
    e.module = af_new_llvm_module(llvm, cpu_for(unit)->machine, jit.triple);
    e.b = LLVMCreateBuilderInContext(e.llvm);
    af_defer(cx, (void (*)(void *))LLVMDisposeBuilder, e.b);
    e.i1 = LLVMInt1TypeInContext(e.llvm);
    e.i8 = LLVMInt8TypeInContext(e.llvm);
    e.i32 = LLVMInt32TypeInContext(e.llvm);
    e.i64 = LLVMInt64TypeInContext(e.llvm);
    e.ptr = LLVMPointerTypeInContext(e.llvm, 0);
    e.values = AF_NEW(cx, LlValue, m->nnodes);
    e.is_hot = AF_NEW(cx, bool, m->nnodes);
    e.varies = AF_NEW(cx, bool, m->nnodes);
    e.functions = AF_NEW(cx, LlValue, m->ngraphs);
    e.blocks = AF_NEW(cx, LlBlock, m->ngraphs);
    return e;
}

/* LLVM's optimisers take quadratic time. Without loops, a long function is not worth that, and with them a
 * vast one is not. It goes without, and so does the whole module unless that would slow down a kernel. */
static LLVMTargetMachineRef choose_effort(AfEmitter *e)
{
    enum { LONG = 400, VAST = 8000, PATIENCE_AHEAD_OF_TIME = 5 }; /* blocks, and a factor */
    bool has_kernels = LLVMGetNamedFunction(e->module, "tile"), is_hasty = false;
    bool repeats = e->flow.past_loops || LLVMGetNamedFunction(e->module, "routine");
    for (LlValue f = LLVMGetFirstFunction(e->module); f; f = LLVMGetNextFunction(f)) {
        if (LLVMCountBasicBlocks(f) >
            (repeats || has_kernels ? VAST * (e->unit->is_standalone ? PATIENCE_AHEAD_OF_TIME : 1u) : LONG)) {
            ll_attribute(e, f, "optnone", 0);
            ll_attribute(e, f, "noinline", 0);
            is_hasty = true;
        }
    }
    return is_hasty && !has_kernels ? cpu_for(e->unit)->hasty_machine : cpu_for(e->unit)->machine;
}

/* Tiles and routines are named after the main function. With unwind tables, a debugger finds their callers.
 */
static void describe_functions(AfEmitter *e, const char *main)
{
    enum { ASYNCHRONOUS = 2 };
    for (LlValue f = LLVMGetFirstFunction(e->module); f; f = LLVMGetNextFunction(f)) {
        if (LLVMIsDeclaration(f))
            continue;
        ll_attribute(e, f, "uwtable", ASYNCHRONOUS);
        if (e->unit->is_standalone) {
            ll_setting(e, f, "target-cpu", cpu_for(e->unit)->name);
            ll_setting(e, f, "target-features", cpu_for(e->unit)->features);
        }
        if (LLVMGetLinkage(f) == LLVMInternalLinkage) {
            const char *name = af_format(e->cx, "%s.%s", main, LLVMGetValueName2(f, &(size_t){0}));
            LLVMSetValueName2(f, name, strlen(name));
        } else if (e->unit->has_symbols) {
            LLVMSetVisibility(f, LLVMHiddenVisibility);
        }
    }
}

void af_run_llvm_passes(AfContext *cx, LLVMTargetMachineRef machine, LLVMModuleRef module, const char *passes)
{
    char *message = NULL;
    bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
    af_own_message(cx, message);
    if (is_broken)
        af_fail(cx, AF_NOWHERE, "bad IR after codegen: %s", message);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    af_defer(cx, (void (*)(void *))LLVMDisposePassBuilderOptions, options);
    af_check_llvm(cx, LLVMRunPasses(module, passes, machine, options));
}

static LLVMModuleRef translate(const AfUnit *unit, LLVMContextRef llvm, LLVMTargetMachineRef *machine)
{
    AfEmitter e = new_emitter(unit, llvm);
    af_emit_module(&e, unit->name);
    if (e.kernels)
        af_embed_kernels(&e);
    *machine = choose_effort(&e);
    describe_functions(&e, unit->name);
    af_run_llvm_passes(e.cx, *machine, e.module, pipeline);
    return e.module;
}

AfBytes af_write_module(AfContext *cx, LLVMTargetMachineRef machine, LLVMModuleRef module, AfOutput output)
{
    if (output == AF_LLVM_TEXT) {
        const char *text = af_own_message(cx, LLVMPrintModuleToString(module));
        return (AfBytes){text, strlen(text)};
    }
    LLVMMemoryBufferRef buffer;
    char *message;
    if (LLVMTargetMachineEmitToMemoryBuffer(
            machine, module, output == AF_OBJECT_FILE ? LLVMObjectFile : LLVMAssemblyFile, &message, &buffer))
        af_fail(cx, AF_NOWHERE, "LLVM failed: %s", af_own_message(cx, message));
    af_defer(cx, (void (*)(void *))LLVMDisposeMemoryBuffer, buffer);
    return (AfBytes){LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

AfBytes af_generate(const AfUnit *units, uint32_t n, AfOutput output)
{
    AfContext *cx = units->module->cx;
    LLVMContextRef llvm = LLVMContextCreate();
    af_defer(cx, (void (*)(void *))LLVMContextDispose, llvm);
    LLVMContextSetDiscardValueNames(llvm, output != AF_LLVM_TEXT);
    if (output == AF_PTX_TEXT) {
        AfEmitter e = new_emitter(units, llvm);
        af_emit_module(&e, units->name);
        return af_generate_ptx(&e);
    }
    LLVMTargetMachineRef machine;
    LLVMModuleRef module = translate(units, llvm, &machine);
    for (uint32_t i = 1; i < n; i++) {
        if (LLVMLinkModules2(module, translate(&units[i], llvm, &machine)))
            af_fail(cx, AF_NOWHERE, "LLVM failed to link %s", units[i].name);
        machine = cpu_for(units)->machine;
    }
    return af_write_module(cx, machine, module, output);
}
