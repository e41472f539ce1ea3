/* format1.c - a library in format 1, written out without anfora.h. Every release has to load it, so the only
 * change that it may get is in its comments. */
#include <stdint.h>
#include <stdlib.h>

#ifndef FORMAT
#define FORMAT 1
#endif

#define MANIFEST \
    "{\"name\": \"old\", \"doc\": \"Format 1.\", \"from_a_later_release\": 1, \"functions\": [{" \
    "\"name\": \"scale\", \"symbol\": \"old_scale\", \"doc\": \"Multiply.\", \"parameters\": [" \
    "{\"name\": \"a\", \"kind\": \"positional_only\"," \
    " \"type\": {\"array\": \"f32\", \"shape\": [null], \"order\": null, \"written\": false}}," \
    "{\"name\": \"by\", \"kind\": \"keyword_only\", \"type\": {\"number\": \"float\"}, \"default\": " \
    "\"2.0\"}]," \
    "\"result\": {\"tuple\": [{\"array\": \"f64\", \"shape\": [null], \"order\": null, \"written\": false}," \
    " null, {\"number\": \"i16\"}]}}]}"

__attribute__((section(".note.anfora"), aligned(4), used)) static const struct {
    uint32_t owner_size, size, format;
    char owner[8], manifest[sizeof MANIFEST];
} note = {7, sizeof MANIFEST - 1, FORMAT, "anfora", MANIFEST};

typedef struct {
    void *data;
    int32_t dtype;
    int16_t rank;
    uint16_t flags;
    int64_t shape[8], strides[8];
    void *owner;
    void (*release)(void *);
} Array;

typedef struct {
    int32_t kind, line;
    const char *file, *function, *exception, *message;
} Status;

const Status *old_scale(const Array *a, double by, Array *scaled, int16_t *dtype)
{
    static const Status empty = {4, 12, "old.py", "scale", "gone.Empty", "nothing there"};
    if (!a->shape[0])
        return &empty;
    double *data = malloc((size_t)a->shape[0] * sizeof *data);
    for (int64_t i = 0; i < a->shape[0]; i++)
        data[i] = by * *(float *)((char *)a->data + i * a->strides[0]);
    *scaled = (Array){data, 12, 1, 1, {a->shape[0]}, {8}, data, free};
    *dtype = (int16_t)a->dtype;
    return NULL;
}
