/* unit.c - takes the process out of a module, and names what is left by a hash.
 * The key covers whatever the code generator may read: the graphs, the name, the target and the generator
 * itself. It leaves out locations and ids, so code that has only moved in its file keeps its key. */
#include "codegen/emit.h"

#include <link.h>
#include <llvm-c/blake3.h>

AfDigest af_digest(AfBytes first, AfBytes second)
{
    AfDigest digest;
    llvm_blake3_hasher hasher;
    llvm_blake3_hasher_init(&hasher);
    llvm_blake3_hasher_update(&hasher, first.start, first.size);
    llvm_blake3_hasher_update(&hasher, second.start, second.size);
    llvm_blake3_hasher_finalize(&hasher, (uint8_t *)&digest, sizeof digest);
    return digest;
}

/* --- The graphs --- */

/* Nodes and graphs are numbered from 1 in the order in which the walk meets them. */
typedef struct {
    AfModule *module;
    AfUnit *unit;
    AfMap places;      /* of addresses, in the unit's list */
    uint32_t *numbers; /* by node; a graph has that of its `self` */
    uint32_t nnumbers;
    AfGraphs graphs;
    AF_VECTOR(uint64_t) words;
} Walk;

static uintptr_t place_of(Walk *w, const void *address)
{
    if (address && !af_map_get(&w->places, (uintptr_t)address)) {
        af_map_add(w->module->cx, &w->places, (uintptr_t)address, (void *)(uintptr_t)w->unit->addresses.n);
        AF_PUSH(w->module->cx, w->unit->addresses, address);
    }
    return (uintptr_t)af_map_get(&w->places, (uintptr_t)address);
}

static void write_word(Walk *w, uint64_t word)
{
    AF_PUSH(w->module->cx, w->words, word);
}

static void write_node(Walk *w, const AfNode *n)
{
    bool is_number = n->kind == AF_CONST && !af_callee(n);
    if (!is_number && !w->numbers[n->id]) {
        w->numbers[n->id] = ++w->nnumbers;
        if (af_callee(n))
            AF_PUSH(w->module->cx, w->graphs, n->callee);
    }
    write_word(w, (uint64_t)(is_number ? 0 : w->numbers[n->id]) << 32 | n->type);
    if (is_number)
        write_word(w, (uint64_t)n->integer);
}

static void walk_graph(Walk *w, const AfGraph *g)
{
    write_word(w, (uint64_t)g->params.n << 32 | g->is_entry);
    AF_EACH (param, g->params)
        write_node(w, param);
    AF_EACH_NODE (n, g) {
        write_node(w, n);
        write_word(w, (uint64_t)n->nin << 32 | n->prim);
        for (AfNode **x = n->in; x < n->in + n->nin; x++) {
            if ((*x)->kind == AF_CONST && af_types[(*x)->type].kind == 'p')
                *x = af_integer(w->module, (*x)->type, (int64_t)place_of(w, (const void *)(*x)->integer));
            write_node(w, *x);
        }
    }
}

/* --- The rest --- */

/* The linker's hash of this shared object, in hexadecimal, or NULL if it made none. */
static const char *build_id(AfContext *cx)
{
    extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));
    uintptr_t base = (uintptr_t)&own_header;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(base + own_header.e_phoff);
    for (const ElfW(Phdr) *s = segments; s < segments + own_header.e_phnum; s++) {
        for (size_t at = 0; s->p_type == PT_NOTE && at < s->p_memsz;) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(base + s->p_vaddr + at);
            const uint8_t *content = (const uint8_t *)(note + 1) + _Py_SIZE_ROUND_UP(note->n_namesz, 4);
            AfText text = {0};
            for (size_t i = 0; note->n_type == NT_GNU_BUILD_ID && i < note->n_descsz; i++)
                af_write(cx, &text, "%02x", content[i]);
            if (text.n)
                return text.at;
            at += (size_t)(content - (const uint8_t *)note) + _Py_SIZE_ROUND_UP(note->n_descsz, 4);
        }
    }
    return NULL;
}

/* The prefix keeps it apart from the functions that it calls. Assemblers give some characters a meaning. */
static const char *symbol_for(AfContext *cx, PyObject *name)
{
    PyObject *bytes = af_own(cx, PyUnicode_AsEncodedString(name, "utf-8", "replace"));
    char *symbol = (char *)af_format(cx, AF_UNIT_PREFIX "%s", PyBytes_AS_STRING(bytes));
    for (char *c = symbol; *c; c++)
        if (isascii(*c) && !Py_ISALNUM(*c) && !strchr(":.<>", *c))
            *c = '_';
    return symbol;
}

AfUnit af_new_unit(AfModule *m, PyObject *name)
{
    AfContext *cx = m->cx;
    AfUnit unit = {m, .name = symbol_for(cx, name)};
    Walk w = {m, &unit, .numbers = AF_NEW(cx, uint32_t, m->nnodes)};
    AF_PUSH(cx, unit.addresses, NULL);
    place_of(&w, &PyLong_Type);  /* AF_INT_CLASS */
    place_of(&w, &PyFloat_Type); /* AF_FLOAT_CLASS */
    write_node(&w, m->graphs.at[0]->self);
    AF_EACH (g, w.graphs)
        walk_graph(&w, g);

    const char *build = build_id(cx);
    const char *setting = af_format(cx, "%s\n%s\n%s", unit.name, af_name_target(cx), build ? build : "");
    unit.key = af_digest((AfBytes){setting, strlen(setting) + 1},
                         (AfBytes){(const char *)w.words.at, w.words.n * sizeof *w.words.at});
    unit.has_key = build;
    return unit;
}
