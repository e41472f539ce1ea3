/* link.c - loads object files into this process, with LLVM's linker.
 * Each gets a library of its own, so that one file can be loaded many times, each with other addresses. */
#include "codegen/link.h"
#include "codegen/emit.h"

#include <llvm-c/LLJIT.h>

/* LLVM's C interface can empty a library, but not remove it. */
typedef struct Library {
    LLVMOrcJITDylibRef symbols;
    struct Library *next_spare;
} Library;

/* Made once, and kept until the process ends. */
static struct {
    LLVMOrcLLJITRef jit;
    Library *spares;
    uint64_t nlibraries;
    LLVMErrorRef error; /* of the last lookup */
    uintptr_t found;
} linker;

static AfElf copy_object(AfContext *cx, AfBytes object)
{
    char *start = memcpy(af_alloc(cx, object.size), object.start, object.size);
    const Elf64_Ehdr *header = (Elf64_Ehdr *)start;
    Elf64_Shdr *sections = (Elf64_Shdr *)(start + header->e_shoff), *table = sections;
    while (table->sh_type != SHT_SYMTAB)
        table++;
    const Elf64_Sym *symbols = (Elf64_Sym *)(start + table->sh_offset);
    return (AfElf){header,
                   object.size,
                   sections,
                   symbols + 1,
                   symbols + table->sh_size / sizeof *symbols,
                   start + sections[table->sh_link].sh_offset};
}

static void release_library(void *handle)
{
    Library *library = handle;
    if (af_is_profiled())
        return;
    LLVMConsumeError(LLVMOrcJITDylibClear(library->symbols));
    library->next_spare = linker.spares;
    linker.spares = library;
}

static LLVMOrcJITDylibRef new_library(AfContext *cx, AfContext *owner)
{
    if (!linker.jit)
        af_check_llvm(cx, LLVMOrcCreateLLJIT(&linker.jit, NULL));
    if (!linker.spares) {
        const char *name = af_format(cx, "%" PRIu64, linker.nlibraries++);
        if (!(linker.spares = calloc(1, sizeof(Library))))
            af_fail(cx, AF_NOWHERE, "the compiler ran out of memory");
        linker.spares->symbols =
            LLVMOrcExecutionSessionCreateBareJITDylib(LLVMOrcLLJITGetExecutionSession(linker.jit), name);
    }
    Library *library = linker.spares;
    af_defer(owner, release_library, library);
    linker.spares = library->next_spare;
    return library->symbols;
}

static const void *resolve(const AfUnit *unit, const char *name, void *(*find_host)(const char *name))
{
    size_t prefix = strlen(AF_ADDRESS_SYMBOL);
    if (!strncmp(name, AF_ADDRESS_SYMBOL, prefix))
        return unit->addresses.at[strtoul(name + prefix, NULL, 10)];
    const void *host = find_host(name);
    return host ? host : af_find_symbol(name);
}

static void define_imports(const AfUnit *unit, AfElf elf, LLVMOrcJITDylibRef library,
                           void *(*find_host)(const char *name))
{
    AfContext *cx = unit->module->cx;
    AF_VECTOR(LLVMOrcCSymbolMapPair) imports = {0};
    for (const Elf64_Sym *s = elf.symbols; s < elf.end; s++) {
        const char *name = elf.names + s->st_name;
        if (s->st_shndx != SHN_UNDEF)
            continue;
        LLVMJITEvaluatedSymbol symbol = {(uintptr_t)resolve(unit, name, find_host),
                                         {LLVMJITSymbolGenericFlagsExported, 0}};
        if (!symbol.Address)
            af_fail(cx, AF_NOWHERE, "LLVM failed: nothing defines %s", name);
        AF_PUSH(cx, imports, (LLVMOrcCSymbolMapPair){LLVMOrcLLJITMangleAndIntern(linker.jit, name), symbol});
    }
    af_check_llvm(cx, LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(imports.at, imports.n)));
}

static void take_result(LLVMErrorRef error, LLVMOrcCSymbolMapPairs result, size_t Py_UNUSED(n),
                        void *Py_UNUSED(data))
{
    linker.error = error;
    linker.found = error ? 0 : result->Sym.Address;
}

/* This is what links. The linker has no threads, so it has answered by the time that it returns. */
static uintptr_t look_up(AfContext *cx, LLVMOrcJITDylibRef library, const char *name)
{
    LLVMOrcCJITDylibSearchOrderElement where = {library, LLVMOrcJITDylibLookupFlagsMatchAllSymbols};
    LLVMOrcCLookupSetElement what = {LLVMOrcLLJITMangleAndIntern(linker.jit, name),
                                     LLVMOrcSymbolLookupFlagsRequiredSymbol};
    LLVMOrcExecutionSessionLookup(LLVMOrcLLJITGetExecutionSession(linker.jit), LLVMOrcLookupKindStatic,
                                  &where, 1, &what, 1, take_result, NULL);
    af_check_llvm(cx, linker.error);
    return linker.found;
}

AfEntryPoint *af_link(const AfUnit *unit, AfBytes object, AfContext *owner,
                      void *(*find_host)(const char *name))
{
    AfContext *cx = unit->module->cx;
    AfElf elf = copy_object(owner, object);
    LLVMOrcJITDylibRef library = new_library(cx, owner);
    define_imports(unit, elf, library, find_host);
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(object.start, object.size, "");
    af_check_llvm(cx, LLVMOrcLLJITAddObjectFile(linker.jit, library, buffer));
    uintptr_t address = look_up(cx, library, unit->name);
    for (const Elf64_Sym *s = elf.symbols; s < elf.end; s++)
        if (s->st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC))
            af_announce(owner, elf, s, address);
    return (AfEntryPoint *)address;
}
