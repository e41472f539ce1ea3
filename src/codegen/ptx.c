/* ptx.c - the kernels of a unit become one text of PTX, which is a constant in the unit's own code. So it is
 * cached with that, and the driver translates it for whichever device there is. */
#include "codegen/emit.h"
#include "cuda/gpu.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>

static const char triple[] = "nvptx64-nvidia-cuda";

static LLVMTargetMachineRef gpu_machine(AfContext *cx)
{
    static LLVMTargetMachineRef machine;
    if (!machine) {
        LLVMInitializeNVPTXTargetInfo();
        LLVMInitializeNVPTXTarget();
        LLVMInitializeNVPTXTargetMC();
        LLVMInitializeNVPTXAsmPrinter();
        machine = af_new_machine(cx, triple, "sm_75", "+ptx70", LLVMCodeGenLevelDefault);
    }
    return machine;
}

LLVMModuleRef af_new_gpu_module(AfEmitter *e)
{
    return af_new_llvm_module(e->llvm, gpu_machine(e->cx), triple);
}

/* It has no contents until all the kernels are there. */
LlValue af_gpu_image(AfEmitter *e)
{
    LlValue image = LLVMGetNamedGlobal(e->module, "image");
    return image ? image : LLVMAddGlobal(e->module, e->i8, "image");
}

static bool calls_libdevice(LLVMModuleRef module)
{
    for (LlValue f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        if (!strncmp(LLVMGetValueName2(f, &(size_t){0}), AF_LIBDEVICE_PREFIX, strlen(AF_LIBDEVICE_PREFIX)))
            return true;
    return false;
}

/* Only the functions that are called are read and linked, which takes a tenth of the time that all would. */
static void link_libdevice(AfEmitter *e)
{
    PyObject *finder = af_own(e->cx, PyImport_ImportModule("anfora._cuda"));
    PyObject *bytes = af_own(e->cx, PyObject_CallMethod(finder, "read_libdevice", NULL));
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
        PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes), "libdevice", false);
    LLVMModuleRef library;
    char *message;
    if (LLVMGetBitcodeModuleInContext(e->llvm, buffer, &library, &message))
        af_fail(e->cx, AF_NOWHERE, "a libdevice that cannot be read (%s)", af_own_message(e->cx, message));
    LLVMSetTarget(library, triple);
    LLVMSetDataLayout(library, LLVMGetDataLayoutStr(e->kernels));
    for (LlValue f = LLVMGetFirstFunction(library); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f))
            LLVMSetLinkage(f, LLVMLinkOnceODRLinkage);
    if (LLVMLinkModules2(e->kernels, library))
        af_fail(e->cx, AF_NOWHERE, "LLVM failed to link libdevice");
    for (LlValue f = LLVMGetFirstFunction(e->kernels); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f) && LLVMGetFunctionCallConv(f) != LLVMPTXKernelCallConv)
            LLVMSetLinkage(f, LLVMInternalLinkage);
}

AfBytes af_generate_ptx(AfEmitter *e)
{
    LLVMModuleRef module = e->kernels ? e->kernels : af_new_gpu_module(e);
    if (calls_libdevice(module))
        link_libdevice(e);
    af_run_llvm_passes(e->cx, gpu_machine(e->cx), module, "default<O2>");
    return af_write_module(e->cx, gpu_machine(e->cx), module, AF_ASSEMBLY_TEXT);
}

bool af_driver_takes_llvm(void)
{
    return af_find_symbol("anfora_driver_takes_llvm");
}

void af_embed_kernels(AfEmitter *e)
{
    AfBytes text =
        af_driver_takes_llvm() ? af_write_module(e->cx, NULL, e->kernels, AF_LLVM_TEXT) : af_generate_ptx(e);
    AfGridImage *image = af_alloc(e->cx, sizeof *image + text.size + 1);
    image->count = e->nkernels;
    memcpy(image->ptx, text.start, text.size);
    LlValue empty = af_gpu_image(e);
    LLVMReplaceAllUsesWith(empty, ll_constant_data(e, image, sizeof *image + text.size + 1));
    LLVMDeleteGlobal(empty);
}
