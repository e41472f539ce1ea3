/* tables.c - writes the exports of a product as C. */
#include "aot/aot.h"
#include "infer/numpy_api.h"
#include "objects/object.h"

typedef struct {
    const AfProduct *product;
    AfText text;
    uint32_t unit, image; /* the next ones */
} Writer;

#define WRITE(w, ...) af_write((w)->product->cx, &(w)->text, __VA_ARGS__)

/* Whatever it holds, it stays one string. */
static void write_string(Writer *w, const char *string)
{
    WRITE(w, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c < ' ' || *c > '~' || strchr("\"\\?", *c))
            WRITE(w, "\\%03o", *c);
        else
            WRITE(w, "%c", *c);
    }
    WRITE(w, "\"");
}

static void write_status(Writer *w, const anfora_status *s)
{
    const char *strings[] = {s->file, s->function, s->exception, s->message};
    WRITE(w, "{%d, %d", s->kind, s->line);
    for (size_t i = 0; s->file && i < AF_COUNT(strings); i++) {
        WRITE(w, ", ");
        write_string(w, strings[i]);
    }
    WRITE(w, "},\n");
}

static void write_slot(Writer *w, const AfSlot *s)
{
    const anfora_status *statuses[] = {&s->mistyped, &s->misshapen, &s->misplaced, &s->read_only};
    WRITE(w, "{%d, %d, %d, %d, {", s->dtype, s->rank, s->word, s->is_written);
    for (int axis = 0; axis < ANFORA_MAX_RANK; axis++)
        WRITE(w, "%" PRId64 ", ", s->shape[axis]);
    WRITE(w, "},\n");
    for (size_t i = 0; i < AF_COUNT(statuses); i++)
        write_status(w, statuses[i]);
    WRITE(w, "},\n");
}

static uint32_t number_of_array(const AfProduct *product, const void *data)
{
    uint32_t k = 0;
    while (PyArray_DATA((PyArrayObject *)product->arrays.at[k].copy) != data)
        k++;
    return k;
}

static void write_words(Writer *w, AfImage words)
{
    WRITE(w, "{");
    AF_EACH (word, words)
        WRITE(w, "%" PRIu64 "u,%s", (uint64_t)word, word_index % 16 == 15 ? "\n" : "");
    WRITE(w, "}");
}

/* Each list ends in a blank, as C has no empty ones. */
static void write_variant(Writer *w, const AfVariant *v, uint32_t nparameters)
{
    WRITE(w, "{{");
    for (uint32_t i = 0; i < w->product->cpus.n; i++)
        WRITE(w, "af_code_%u, ", w->unit++);
    WRITE(w, "}, %u, %u, %u, %u, %u, %d,\n(const AfLayout[]){", v->input_words, v->output_words, v->npins,
          v->nembedded, v->nsites, v->recurses);
    for (uint32_t i = 0; i < nparameters; i++)
        WRITE(w, "{%d, %d}, ", v->layouts[i].order, v->layouts[i].unit_stride);
    WRITE(w, "{0}},\n(const AfPin[]){");
    for (uint32_t i = 0; i < v->npins; i++)
        WRITE(w, "{%u, %" PRIu64 "u}, ", v->pins[i].word, v->pins[i].value);
    WRITE(w, "{0}},\n(const AfEmbedded[]){");
    for (uint32_t i = 0; i < v->nembedded; i++)
        WRITE(w, "{%u, af_array_%u}, ", v->embedded[i].word,
              number_of_array(w->product, v->embedded[i].data));
    WRITE(w, "{0}},\n(const anfora_status[]){\n");
    for (uint32_t i = 0; i < v->nsites; i++)
        write_status(w, &v->sites[i]);
    WRITE(w, "}, %" PRId64 ",\n", v->depth);
    AfImage image = w->product->images.at[w->image++];
    if (image.n) {
        WRITE(w, "&(AfConstants){af_run_with_heap, (const int64_t[])");
        write_words(w, image);
        WRITE(w, ", af_characters, (void *[%" PRId64 "]){0}}", ((const AfImageHeader *)image.at)->nobjects);
    }
    WRITE(w, "},\n");
}

static void write_export(Writer *w, const AfExport *e, uint32_t number)
{
    WRITE(w, "static const AfExport af_export_%u = {%u, %u, %u,\n(const AfSlot[]){\n", number, e->nparameters,
          e->nresults, e->nvariants);
    for (uint32_t i = 0; i < e->nparameters + e->nresults; i++)
        write_slot(w, &e->slots[i]);
    WRITE(w, "{0}},\n(const AfVariant[]){\n");
    for (uint32_t i = 0; i < e->nvariants; i++)
        write_variant(w, &e->variants[i], e->nparameters);
    WRITE(w, "},\n");
    write_status(w, &e->unforeseen);
    WRITE(w, "};\n");
}

const char *af_write_tables(const AfProduct *product)
{
    Writer w = {.product = product};
    WRITE(&w, "#include \"exports.h\"\n");
    AF_EACH (unit, product->units)
        WRITE(&w, "int64_t af_code_%u(AfCall *call) __asm__(\"%s\");\n", unit_index, unit.name);
    for (uint32_t i = 0; i < product->arrays.n; i++)
        WRITE(&w, "extern const char af_array_%u[] __attribute__((visibility(\"hidden\")));\n", i);
    if (product->characters.n) {
        WRITE(&w, "static const int64_t af_characters[] = ");
        write_words(&w, product->characters);
        WRITE(&w, ";\n");
    }
    AF_EACH (export, product->exports)
        write_export(&w, export, export_index);
    return w.text.at;
}
