/* extension.h - what the C that `anfora build --python` writes has to know. It needs no headers of Python's.
 */
#ifndef AF_AOT_EXTENSION_H
#define AF_AOT_EXTENSION_H

#include "exports.h"

/* A loop of one of NumPy's ufuncs, which is looked up when the module is imported. */
typedef struct {
    const char *module, *ufunc;
    const char *types; /* a letter for each operand */
    AfInnerLoop *function;
    void *data;
} AfBorrowedLoop;

#define AF_BORROWED_LOOP(symbol, loop) \
    __attribute__((visibility("hidden"))) void symbol(char **args, const intptr_t *dims, \
                                                      const intptr_t *steps, void *unused) \
    { \
        (loop).function(args, dims, steps, (loop).data); \
    }

/* Returns the module's definition. The exports are in the manifest's order, and the loops end in a blank. */
void *af_define_extension(const char *name, const char *manifest, const AfExport *const *exports,
                          AfBorrowedLoop *loops);

#endif
