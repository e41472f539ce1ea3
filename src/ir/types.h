/* types.h - the type of a node. Python's own types exist only in infer/, which lowers them to these. */
#ifndef AF_IR_TYPES_H
#define AF_IR_TYPES_H

#include <stdbool.h>
#include <stdint.h>

/* TYPE(id, name, kind, bytes). The kinds of numbers are NumPy's letters. */
#define AF_TYPES(TYPE) \
    TYPE(OBJECT, "object", 'O', 8) /* every value of an untyped graph */ \
    TYPE(VOID, "void", 'V', 0) \
    TYPE(BOOL, "bool", 'b', 1) \
    TYPE(I8, "i8", 'i', 1) \
    TYPE(I16, "i16", 'i', 2) \
    TYPE(I32, "i32", 'i', 4) \
    TYPE(I64, "i64", 'i', 8) \
    TYPE(U8, "u8", 'u', 1) \
    TYPE(U16, "u16", 'u', 2) \
    TYPE(U32, "u32", 'u', 4) \
    TYPE(U64, "u64", 'u', 8) \
    TYPE(F16, "f16", 'f', 2) /* it is only moved and converted; the builder computes in f32 */ \
    TYPE(F32, "f32", 'f', 4) \
    TYPE(F64, "f64", 'f', 8) \
    TYPE(C64, "c64", 'c', 8) \
    TYPE(C128, "c128", 'c', 16) \
    TYPE(I256, "i256", 'i', 32) /* it has no constants, and is never folded */ \
    TYPE(PTR, "ptr", 'p', 8) \
    TYPE(REF, "ref", 'p', 8)       /* a counted reference to a buffer */ \
    TYPE(HANDLE, "handle", 'p', 8) /* and one to a Python object */ \
    TYPE(BUNDLE, "bundle", 'V', 0) /* a list of other nodes, with no value of its own */

typedef enum {
#define TYPE(id, name, kind, bytes) AF_##id,
    AF_TYPES(TYPE)
#undef TYPE
        AF_NTYPES
} AfType;

typedef struct {
    const char *name;
    char kind;
    int bytes;
} AfTypeInfo;

extern const AfTypeInfo af_types[AF_NTYPES];

static inline bool af_is_signed(AfType t)
{
    return af_types[t].kind == 'i';
}

static inline bool af_is_integer(AfType t)
{
    return af_is_signed(t) || af_types[t].kind == 'u';
}

static inline bool af_is_float(AfType t)
{
    return af_types[t].kind == 'f';
}

static inline bool af_is_complex(AfType t)
{
    return af_types[t].kind == 'c';
}

static inline bool af_is_inexact(AfType t)
{
    return af_is_float(t) || af_is_complex(t);
}

/* The type of either half of a complex number; other types are their own. */
static inline AfType af_part_type(AfType t)
{
    return t == AF_C64 ? AF_F32 : t == AF_C128 ? AF_F64 : t;
}

/* Values cross to and from native code in 64-bit words. A narrow one fills the start of its word. */
static inline unsigned af_words(AfType t)
{
    return af_types[t].bytes > 8 ? (unsigned)af_types[t].bytes / 8 : 1;
}

uint16_t af_half_bits(double value); /* rounded to the nearest */
double af_half_value(uint16_t bits);

#endif
