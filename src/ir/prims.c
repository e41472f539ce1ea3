/* prims.c - the columns of the type and primitive tables that every layer shares. */
#include "ir/prims.h"
#include "ir/types.h"

const AfTypeInfo af_types[AF_NTYPES] = {
#define TYPE(id, name, kind, bytes) [AF_##id] = {name, kind, bytes},
    AF_TYPES(TYPE)
#undef TYPE
};

const AfPrimInfo af_prims[AF_NPRIMS] = {
    [AF_JUMP] = {"jump", AF_AT_LEAST(1), AF_TAIL},
    [AF_SWITCH] = {"switch", AF_AT_LEAST(3), AF_TAIL},
    [AF_RETURN] = {"return", AF_AT_LEAST(0), AF_TAIL},
#define PRIM(id, name, operands, effect, ...) [AF_##id] = {name, operands, effect},
#include "ir/python.def"

#include "ir/machine.def"
#include "ir/object.def"
#undef PRIM
};
