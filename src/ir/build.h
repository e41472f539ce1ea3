/* build.h - emitting typed nodes. What can be folded is folded, and a pure node or a check that the
 * insertion point can already see is not made again. Pure nodes may be emitted in any order: dce puts them
 * in one that depends on their uses alone. */
#ifndef AF_IR_BUILD_H
#define AF_IR_BUILD_H

#include "ir/graph.h"

typedef struct {
    AfModule *module;
    AfGraph *graph;
    AfNode *before; /* NULL to append. Within one graph it may only move forward. */
    AfLoc loc;
    AfMap *known;
} AfBuilder;

AfBuilder af_builder(AfModule *m);

/* A builder for a new graph that sees what `b` sees. */
AfBuilder af_nest(const AfBuilder *b, const char *name);

/* Returns NULL for an effect that folds to nothing. */
AfNode *af_emit(AfBuilder *b, AfPrim prim, AfType type, uint32_t nin, AfNode *const in[]);

/* Tells the builder that a condition holds from the start of its graph. */
void af_assume(AfBuilder *b, AfNode *condition);

/* Whether a condition has been assumed or checked where the builder can see. */
bool af_is_certain(const AfBuilder *b, AfNode *condition);

/* These work out the type. */
AfNode *af_op1(AfBuilder *b, AfPrim prim, AfNode *x);
AfNode *af_op2(AfBuilder *b, AfPrim prim, AfNode *x, AfNode *y);
AfNode *af_op2k(AfBuilder *b, AfPrim prim, AfNode *x, int64_t y);
AfNode *af_select(AfBuilder *b, AfNode *condition, AfNode *x, AfNode *y);
AfNode *af_offset(AfBuilder *b, AfNode *pointer, AfNode *index, AfNode *stride);
AfNode *af_result(AfBuilder *b, AfNode *of, AfType type, uint32_t k);

/* Counts a negative index from the end, and tells whether one that has been so counted is in range. */
AfNode *af_from_end(AfBuilder *b, AfNode *i, AfNode *extent);
AfNode *af_is_in_range(AfBuilder *b, AfNode *i, AfNode *extent);

/* These end the graph. */
void af_jump(AfBuilder *b, AfGraph *to, uint32_t n, AfNode *const args[]);
void af_branch(AfBuilder *b, AfNode *condition, const AfGraph *then, const AfGraph *otherwise);

/* Conversions between any number types. `prim` is AF_CAST or AF_EXACT. */
AfNode *af_convert(AfBuilder *b, AfPrim prim, AfNode *x, AfType to);

static inline AfNode *af_cast(AfBuilder *b, AfNode *x, AfType to)
{
    return af_convert(b, AF_CAST, x, to);
}

/* The product of two sizes, or the largest i64 if that is less. */
AfNode *af_size_product(AfBuilder *b, AfNode *x, AfNode *y);

AfNode *af_number(AfBuilder *b, AfType type, double value);

static inline AfNode *af_i64(AfBuilder *b, int64_t value)
{
    return af_integer(b->module, AF_I64, value);
}

static inline AfNode *af_bool(AfBuilder *b, bool value)
{
    return af_integer(b->module, AF_BOOL, value);
}

/* A loop that is being built. `carried` holds its parameters inside it, and its results after it. */
typedef struct {
    AfBuilder outer;
    AfPrim prim;
    AfNodes operands;
    AfNode *index;
    uint32_t n;
    AfNode **carried;
} AfLoop;

AfLoop af_open_loop(AfBuilder *b, AfPrim prim, AfNode *start, AfNode *stop, uint32_t n, AfNode **carried);
void af_close_loop(AfBuilder *b, AfLoop *loop);

/* A loop that runs once or never is this IR's `if`. */
static inline AfLoop af_open_if(AfBuilder *b, AfNode *condition, uint32_t n, AfNode **carried)
{
    return af_open_loop(b, AF_FOR, af_i64(b, 0), af_cast(b, condition, AF_I64), n, carried);
}

static inline bool af_is_if(const AfNode *n)
{
    return af_is(n, AF_FOR) && n->in[1]->kind == AF_CONST && !n->in[1]->integer && af_is(n->in[2], AF_CAST) &&
           n->in[2]->in[0]->type == AF_BOOL;
}

/* Emits the nodes of a body, up to its return, with these arguments. Returns what it returns. */
AfNode **af_inline(AfBuilder *b, const AfGraph *body, AfNode *const args[]);

/* Makes the watches and notes of a body hold only under a condition, which is one of its parameters. */
void af_mask_errors(AfBuilder b, AfNode *when);

/* --- fold.c --- */

/* Returns a node that stands for the application, or NULL if there is none but itself. */
AfNode *af_fold(AfBuilder *b, AfPrim prim, AfType type, AfNode *const in[]);

/* Whether n is a constant of a real type with this value. */
bool af_equals(const AfNode *n, double value);

/* Whether an integer is known not to be negative. */
bool af_is_natural(const AfNode *n);

/* Whether an index is made of a loop's count by sums, clamps and wrapping round, so that in neighbouring
 * iterations it is likely to be neighbouring too. */
bool af_follows_count(const AfNode *n, const AfNode *count);

/* An integer as a node, or NULL, and a constant that is added to it. */
typedef struct {
    const AfNode *term;
    uint64_t constant;
} AfSum;

AfSum af_split_sum(const AfNode *n);

/* Whether every value of one type is a value of another. */
bool af_type_fits(AfType from, AfType to);

/* How many of its first operands are sure to be finite if an application is. */
uint32_t af_vouches_for(const AfNode *n);

/* Adds to a set, by their ids, a float and those that are sure to be finite if it is. */
void af_add_vouched(AfContext *cx, AfMap *covered, const AfNode *n);

static inline int64_t af_type_max(AfType t) /* of an integer type; for u64, its bits */
{
    return (int64_t)(UINT64_MAX >> (64 - 8 * af_types[t].bytes + af_is_signed(t)));
}

static inline int64_t af_type_min(AfType t)
{
    return af_is_signed(t) ? -af_type_max(t) - 1 : 0;
}

static inline bool af_is_library(AfPrim prim)
{
    return prim >= AF_EXP && prim <= AF_ISQRT;
}

#endif
