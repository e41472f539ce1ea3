/* announce.c - tells gdb and perf the names of the functions that have been linked.
 * gdb reads a list of object files from memory, which costs nothing until it is attached. perf reads
 * /tmp/perf-PID.map, which is written only for a process that asks for that or that perf has started. */
#include "codegen/link.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

/* --- gdb's interface, of which LLVM has the two symbols --- */

typedef struct Entry {
    struct Entry *next, *previous;
    const void *object;
    uint64_t size;
} Entry;

enum { ADDED = 1, REMOVED };

extern struct {
    uint32_t version, action;
    Entry *relevant, *first;
} gdb __asm__("__jit_debug_descriptor");

extern void gdb_breakpoint(void) __asm__("__jit_debug_register_code");

static void tell_gdb(uint32_t action, Entry *entry)
{
    gdb.action = action;
    gdb.relevant = entry;
    gdb_breakpoint();
}

/* --- perf --- */

/* What perf has been told, which is kept until the process ends. */
static struct {
    AfContext cx;
    AfText lines;
} map;

bool af_is_profiled(void)
{
    return map.lines.n;
}

/* The first two ask CPython for the same. perf sets the third for the commands that it runs. */
static bool perf_is_wanted(void)
{
    const char *support = getenv("PYTHONPERFSUPPORT");
    PyObject *options = PySys_GetObject("_xoptions");
    return (support && *support && strcmp(support, "0") != 0) ||
           (options && PyDict_Check(options) && PyDict_GetItemString(options, "perf")) ||
           getenv("PERF_BUILDID_DIR");
}

/* CPython appends to the same file. Anyone could have made one of that name. */
static void append_to_map(const char *lines)
{
    char path[32];
    struct stat status;
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (file < 0)
        return;
    if (!fstat(file, &status) && status.st_uid == geteuid())
        dprintf(file, "%s", lines);
    close(file);
}

/* The child of a fork inherits the code, but has a map of its own. */
static void repeat_map(void)
{
    append_to_map(map.lines.at);
}

static void tell_perf(AfContext *cx, AfElf elf)
{
    uint32_t known = map.lines.n;
    map.cx.door = cx->door;
    for (const Elf64_Sym *s = elf.symbols; s < elf.end; s++)
        if (ELF64_ST_TYPE(s->st_info) == STT_FUNC)
            af_write(&map.cx, &map.lines, "%" PRIx64 " %" PRIx64 " %s\n",
                     elf.sections[s->st_shndx].sh_addr + s->st_value, s->st_size, elf.names + s->st_name);
    append_to_map(map.lines.at + known);
    if (!known)
        pthread_atfork(NULL, NULL, repeat_map);
}

/* --- Both --- */

/* All the functions are in one section, which the linker moves as a whole. gdb takes the others from the
 * file, and only needs them to be near, so that the unwind tables can reach the code. */
static void place_sections(AfElf elf, Elf64_Shdr *code, uintptr_t address)
{
    code->sh_addr = address;
    for (Elf64_Shdr *s = elf.sections; s < elf.sections + elf.header->e_shnum; s++)
        if (s != code && s->sh_flags & SHF_ALLOC)
            s->sh_addr = address -= _Py_SIZE_ROUND_UP(s->sh_size, 8);
}

static void withdraw(void *handle)
{
    Entry *entry = handle;
    *(entry->previous ? &entry->previous->next : &gdb.first) = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    tell_gdb(REMOVED, entry);
}

void af_announce(AfContext *owner, AfElf elf, const Elf64_Sym *main, uintptr_t address)
{
    place_sections(elf, &elf.sections[main->st_shndx], address - main->st_value);
    Entry *entry = AF_NEW(owner, Entry, 1);
    af_defer(owner, withdraw, entry);
    *entry = (Entry){gdb.first, NULL, elf.header, elf.size};
    if (gdb.first)
        gdb.first->previous = entry;
    gdb.first = entry;
    tell_gdb(ADDED, entry);
    if (perf_is_wanted())
        tell_perf(owner, elf);
}
