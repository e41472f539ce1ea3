/* jit.c - LLVM for this process: its target, the pipeline of passes, and the linker that loads objects. */
#include "codegen/codegen.h"
#include "codegen/emit.h"
#include "ir/text.h"

#include <dlfcn.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

/* Short, because the code arrives vectorised and with little that is redundant. */
static const char pipeline[] = "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
                               "loop-mssa(loop-rotate,licm,simple-loop-unswitch),correlated-propagation,gvn,"
                               "loop(indvars),instcombine<no-verify-fixpoint>,simplifycfg)";

/* Made once, and kept until the process ends. */
static struct {
    AfTarget target;
    LLVMTargetMachineRef machine, hasty_machine;
    LLVMOrcLLJITRef linker;
    AfContext cx;
    AfMap defined; /* the addresses of the symbols that the linker has been given */
    uint64_t modules;
} jit;

static void check(AfContext *cx, LLVMErrorRef error)
{
    if (!error)
        return;
    char *message = LLVMGetErrorMessage(error);
    af_defer(cx, (void (*)(void *))LLVMDisposeErrorMessage, message);
    af_fail(cx, AF_NOWHERE, "LLVM failed: %s", message);
}

static char *own_message(AfContext *cx, char *message)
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

/* ANFORA_CPU names an older processor to compile for, which is how the narrower vectors are tested. */
static void start_llvm(AfContext *cx)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    const char *triple = own_message(cx, LLVMGetDefaultTargetTriple()), *cpu = getenv("ANFORA_CPU"),
               *features;
    if (!cpu || !*cpu) {
        cpu = own_message(cx, LLVMGetHostCPUName());
        features = own_message(cx, LLVMGetHostCPUFeatures());
    } else if (!strcmp(cpu, "x86-64-v2") || !strcmp(cpu, "x86-64-v3")) {
        features = !strcmp(cpu, "x86-64-v3") ? "+avx2,+fma" : "";
    } else {
        af_fail(cx, AF_NOWHERE, "an ANFORA_CPU that is neither x86-64-v2 nor x86-64-v3");
    }
    LLVMTargetRef target;
    char *message;
    if (LLVMGetTargetFromTriple(triple, &target, &message))
        af_fail(cx, AF_NOWHERE, "LLVM failed: %s", own_message(cx, message));
    check(cx, LLVMOrcCreateLLJIT(&jit.linker, NULL));
    jit.target = describe_target(triple, features);
    jit.hasty_machine = LLVMCreateTargetMachine(target, triple, cpu, features, LLVMCodeGenLevelNone,
                                                LLVMRelocPIC, LLVMCodeModelSmall);
    jit.machine = LLVMCreateTargetMachine(target, triple, cpu, features, LLVMCodeGenLevelDefault,
                                          LLVMRelocPIC, LLVMCodeModelSmall);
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
        SYMBOL(af_run_inner_loop),
    };
    for (size_t i = 0; i < AF_COUNT(runtime); i++)
        if (!strcmp(runtime[i].name, name))
            return (void *)runtime[i].address;
    return dlsym(RTLD_DEFAULT, name);
}

static void define_symbol(AfContext *cx, const char *name, void *(*find_host)(const char *name))
{
    uint64_t key = 0;
    for (const char *c = name; *c; c++)
        key = af_hash(key, (uint8_t)*c);
    if (af_map_get(&jit.defined, key))
        return;
    void *address = find_host(name) ? find_host(name) : af_find_symbol(name);
    if (!address)
        return;
    LLVMJITSymbolFlags flags = {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0};
    LLVMOrcCSymbolMapPair pair = {LLVMOrcLLJITMangleAndIntern(jit.linker, name), {(uintptr_t)address, flags}};
    check(cx,
          LLVMOrcJITDylibDefine(LLVMOrcLLJITGetMainJITDylib(jit.linker), LLVMOrcAbsoluteSymbols(&pair, 1)));
    jit.cx.door = cx->door;
    af_map_add(&jit.cx, &jit.defined, key, address);
}

/* --- Compiling --- */

static AfEmitter new_emitter(const AfModule *m)
{
    AfContext *cx = m->cx;
    AfEmitter e = {
        .cx = cx, .target = &jit.target, .flow = af_analyse_flow(cx, m), .llvm = LLVMContextCreate()};
    af_defer(cx, (void (*)(void *))LLVMContextDispose, e.llvm);
    LLVMContextSetDiscardValueNames(e.llvm, !af_dump_wanted("llvm"));
    e.module = LLVMModuleCreateWithNameInContext("anfora", e.llvm);
    e.b = LLVMCreateBuilderInContext(e.llvm);
    af_defer(cx, (void (*)(void *))LLVMDisposeBuilder, e.b);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(jit.machine);
    LLVMSetModuleDataLayout(e.module, layout);
    LLVMDisposeTargetData(layout);
    LLVMSetTarget(e.module, own_message(cx, LLVMGetTargetMachineTriple(jit.machine)));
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
    enum { LONG = 400, VAST = 8000 }; /* blocks */
    bool has_kernels = LLVMGetNamedFunction(e->module, "af_launch"), is_hasty = false;
    bool repeats = e->flow.past_loops || LLVMGetNamedFunction(e->module, "routine");
    for (LlValue f = LLVMGetFirstFunction(e->module); f; f = LLVMGetNextFunction(f)) {
        if (LLVMCountBasicBlocks(f) > (repeats || has_kernels ? VAST : LONG)) {
            ll_attribute(e, f, "optnone", 0);
            ll_attribute(e, f, "noinline", 0);
            is_hasty = true;
        }
    }
    return is_hasty && !has_kernels ? jit.hasty_machine : jit.machine;
}

static LLVMMemoryBufferRef translate(AfContext *cx, LLVMTargetMachineRef machine, LLVMModuleRef module,
                                     LLVMCodeGenFileType kind)
{
    LLVMMemoryBufferRef output;
    char *message;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, kind, &message, &output))
        af_fail(cx, AF_NOWHERE, "LLVM failed: %s", own_message(cx, message));
    return output;
}

static void optimise(AfContext *cx, LLVMTargetMachineRef machine, LLVMModuleRef module)
{
    char *message = NULL;
    bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
    own_message(cx, message);
    if (!is_broken) {
        LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
        af_defer(cx, (void (*)(void *))LLVMDisposePassBuilderOptions, options);
        check(cx, LLVMRunPasses(module, pipeline, machine, options));
    }
    if (af_dump_wanted("llvm"))
        PySys_FormatStderr("# llvm\n%s\n", own_message(cx, LLVMPrintModuleToString(module)));
    if (is_broken)
        af_fail(cx, AF_NOWHERE, "bad IR after codegen: %s", message);
    if (af_dump_wanted("asm")) {
        LLVMMemoryBufferRef text = translate(cx, machine, LLVMCloneModule(module), LLVMAssemblyFile);
        af_defer(cx, (void (*)(void *))LLVMDisposeMemoryBuffer, text);
        PySys_FormatStderr("# asm\n%s\n",
                           af_format(cx, "%.*s", (int)LLVMGetBufferSize(text), LLVMGetBufferStart(text)));
    }
}

static void unload(void *tracker)
{
    LLVMConsumeError(LLVMOrcResourceTrackerRemove(tracker));
    LLVMOrcReleaseResourceTracker(tracker);
}

AfEntryPoint *af_generate(const AfModule *m, AfContext *owner, void *(*find_host)(const char *name))
{
    AfContext *cx = m->cx;
    if (!jit.machine)
        start_llvm(cx);
    const char *name = af_format(cx, "anfora_%" PRIu64, jit.modules++);
    AfEmitter e = new_emitter(m);
    af_emit_module(&e, name);
    LLVMTargetMachineRef machine = choose_effort(&e);
    optimise(cx, machine, e.module);
    for (LlValue f = LLVMGetFirstFunction(e.module); f; f = LLVMGetNextFunction(f))
        if (LLVMIsDeclaration(f) && !LLVMGetIntrinsicID(f))
            define_symbol(cx, LLVMGetValueName2(f, &(size_t){0}), find_host);

    LLVMOrcResourceTrackerRef tracker =
        LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit.linker));
    af_defer(owner, unload, tracker);
    check(cx, LLVMOrcLLJITAddObjectFileWithRT(jit.linker, tracker,
                                              translate(cx, machine, e.module, LLVMObjectFile)));
    LLVMOrcExecutorAddress address;
    check(cx, LLVMOrcLLJITLookup(jit.linker, &address, name));
    return (AfEntryPoint *)address;
}
