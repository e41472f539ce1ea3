/* link.h - what the linker shares with the part that tells debuggers and profilers about new code. */
#ifndef AF_CODEGEN_LINK_H
#define AF_CODEGEN_LINK_H

#include "codegen/codegen.h"

#include <elf.h>

/* A copy of an object file that LLVM has written, with its parts found. */
typedef struct {
    const Elf64_Ehdr *header;
    size_t size;
    Elf64_Shdr *sections;
    const Elf64_Sym *symbols, *end; /* but for the first, which is blank */
    const char *names;
} AfElf;

/* Makes the functions of an object file known by name, for as long as `owner` lives. The object must live in
 * there too. `main` is one of its symbols, which the linker has put at `address`. */
void af_announce(AfContext *owner, AfElf elf, const Elf64_Sym *main, uintptr_t address);

/* Whether a profiler has been told about code. Its addresses must then not be used again. */
bool af_is_profiled(void);

#endif
