/* attach.h - data that lives on a code object, and dies with it. */
#ifndef AF_FRONT_ATTACH_H
#define AF_FRONT_ATTACH_H

#include "base/context.h"

/* One kind of data. Make it static, and set only `release`. */
typedef struct {
    void (*release)(void *data); /* may be given NULL */
    bool has_index;
    Py_ssize_t index;
} AfAttachment;

/* The data on a code object, or NULL. */
void *af_attached(const AfAttachment *kind, PyCodeObject *code);

/* Takes over `data`, and returns what the code object then holds: another thread may have been first.
 * Returns NULL, with no exception set, if there is no room. */
void *af_attach(AfAttachment *kind, PyCodeObject *code, void *data);

#endif
