/* vector.h - growable arrays and growable text in a context's arena. A zeroed one is empty. */
#ifndef AF_BASE_VECTOR_H
#define AF_BASE_VECTOR_H

#include "base/context.h"

#define AF_VECTOR(type) \
    struct { \
        type *at; \
        uint32_t n, room; \
    }

/* Returns storage for at least n + 1 items, holding the n that `at` holds. */
void *af_make_room(AfContext *cx, void *at, uint32_t n, uint32_t *room, size_t item_bytes);

/* Appends an item. The item is evaluated first, so computing it may push to the same vector. */
#define AF_PUSH(cx, vector, ...) \
    do { \
        __typeof__(*(vector).at) item_ = (__VA_ARGS__); \
        (vector).at = af_make_room(cx, (vector).at, (vector).n, &(vector).room, sizeof(__typeof__(item_))); \
        (vector).at[(vector).n++] = item_; \
    } while (0)

/* Declares `item` and sets it to a copy of each item in turn, including those pushed on the way. */
#define AF_EACH(item, vector) \
    for (uint32_t item##_index = 0, item##_go = 1; item##_go && item##_index < (vector).n; \
         item##_go ^= 1, item##_index++) \
        for (__typeof__(*(vector).at) item = (vector).at[item##_index]; item##_go; item##_go = 0)

/* Text; `at` ends in a NUL once anything has been written. */
typedef AF_VECTOR(char) AfText;

void af_write(AfContext *cx, AfText *text, const char *format, ...) AF_PRINTF(3, 4);
const char *af_format(AfContext *cx, const char *format, ...) AF_PRINTF(2, 3);

#endif
