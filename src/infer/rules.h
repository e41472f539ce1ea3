/* rules.h - what the rules for Python's operations and for library functions offer one another. */
#ifndef AF_INFER_RULES_H
#define AF_INFER_RULES_H

#include "infer/state.h"

typedef enum {
#define UFUNC(id, ...) AF_U_##id,
#include "infer/ufuncs.def"
#undef UFUNC
    AF_NUFUNCS
} AfUfunc;

/* An optional argument of a library function is unbound if it was left out. */
static inline bool af_is_absent(AfValue v)
{
    return af_is_unbound(v) || af_is_none(v);
}

static inline AfValue af_absent(AfInfer *in)
{
    return af_scalar(in, AF_FORM_UNBOUND, NULL);
}

static inline bool af_is_sequence(AfValue v)
{
    return af_is_sort(v, AF_SORT_TUPLE) || af_is_sort(v, AF_SORT_LIST);
}

static inline bool af_is_numpy_form(AfForm form)
{
    return form < AF_FORM_BOOL;
}

/* --- library.c --- */

enum { AF_MOST_PARAMETERS = 8 };

/* Gives each of that many values its argument, by a signature as in library.def. False if they do not fit. */
bool af_bind_signature(AfInfer *in, const char *signature, AfArguments args, AfValue *values);

/* No value if the library has no such function. */
AfValue af_call_library(AfInfer *in, PyObject *callable, AfArguments args);
AfValue af_attribute(AfInfer *in, AfValue self, AfValue name);
AfValue af_call_method(AfInfer *in, AfValue self, const char *name, AfArguments args);

const char *af_name_of(AfInfer *in, PyObject *object); /* or NULL */
bool af_is_in_numpy(PyObject *function);
PyObject *af_numpy(AfInfer *in, const char *name);

/* --- operations.c --- */

/* `prim` is one of Python's operators. A unary one ignores y. */
AfValue af_operate(AfInfer *in, AfPrim prim, AfValue x, AfValue y);
AfUfunc af_ufunc_of(AfPrim prim);

/* --- sequences.c --- */

AfValue af_compare_tuples(AfInfer *in, AfPrim prim, AfValue x, AfValue y);
AfValue af_concatenate(AfInfer *in, AfSort sort, AfValue x, AfValue y);
AfValue af_contains(AfInfer *in, AfValue item, AfValue container);
AfValue af_index_sequence(AfInfer *in, AfValue sequence, AfValue key);
AfNode *af_length(AfInfer *in, AfValue sequence);
AfNode *af_range_length(AfInfer *in, AfNode *start, AfNode *stop, AfNode *step);
AfValue af_nth(AfInfer *in, AfValue sequence, AfNode *k); /* k is in range */

/* The items of what has `n`, or a number of them that is known if `n` is negative, as a tuple. */
AfValue af_unpack(AfInfer *in, AfValue sequence, int64_t n);
AfRule af_len, af_prange, af_range, af_slice, af_tuple, af_enumerate, af_zip, af_reversed;

/* --- numbers.c --- */

AfRule af_python_operator;
AfNode *af_compare(AfBuilder *b, AfPrim prim, AfNode *x, AfNode *y); /* of one type */
AfNode *af_fits_double(AfBuilder *b, AfNode *integer);
AfNode *af_fits(AfBuilder *b, AfNode *integer, AfType type);
AfNode *af_truncate(AfInfer *in, AfNode *real); /* to an i64 */

/* Leaves if a float function made a NaN or an infinity of its own, as Python raises then. */
void af_check_result(AfInfer *in, AfNode *result, AfNode *x, AfNode *y);
AfNode *af_is_pole(AfBuilder *b, AfNode *base, AfNode *exponent); /* of a power */

/* --- builtins.c --- */

AfNode *af_as_index(AfInfer *in, AfValue v); /* operator.index(v) */
AfNode *af_as_double(AfInfer *in, AfValue v);
AfRule af_abs, af_bool_of, af_complex, af_divmod, af_extreme, af_float, af_int_of, af_isinstance, af_math,
    af_math_integer, af_math_log, af_math_rounding, af_math_test, af_math_ufunc, af_bit_length, af_index,
    af_pow, af_quantify, af_round, af_sum, af_type;

/* --- elements.c --- */

/* How one element is to be computed. */
typedef struct {
    AfInfer *in;
    const char *name;            /* in NumPy's warnings; NULL for none */
    bool is_scalar;              /* not in a kernel */
    bool is_operator;            /* of NumPy's scalars, which has its own arithmetic */
    const AfNode *weak_exponent; /* in `floats ** number`, if that is one of Python's */
    const AfValue *where;
} AfElement;

typedef struct {
    const char *name;
    uint32_t operands;
    AfNode *(*handler)(const AfElement *e, AfPrim prim, AfNode *x, AfNode *y);
    AfPrim prim;
} AfUfuncInfo;

extern const AfUfuncInfo af_ufuncs[AF_NUFUNCS];

/* A unary ufunc takes its operand twice. */
AfNode *af_compute(const AfElement *e, AfUfunc u, AfNode *x, AfNode *y);

/* --- casts.c --- */

/* As NumPy casts an array's elements. */
AfNode *af_cast_element(const AfElement *e, AfNode *x, AfType to);

/* As NumPy converts a scalar that is stored in an array, or that meets one in a ufunc. */
AfNode *af_as_element(AfInfer *in, AfValue v, AfType to);

AfType af_dtype_argument(AfInfer *in, AfValue dtype, AfType otherwise);
AfRule af_numpy_scalar, af_astype, af_item;

/* --- arrays.c --- */

typedef struct {
    uint32_t rank;
    AfNode *extents[AF_MAX_RANK];
    bool stretches; /* which operands broadcast is known only at run time */
} AfShape;

/* An array taken apart. */
typedef struct {
    AfPyType type;
    AfNode *owner, *data;
    AfShape shape;
    AfNode *strides[AF_MAX_RANK];
} AfArray;

AfArray af_array(AfInfer *in, AfValue v);
AfValue af_view_of(AfInfer *in, const AfArray *a);
void af_add_axis(AfInfer *in, AfArray *a, AfNode *extent, AfNode *stride);
AfNode *af_size(AfInfer *in, const AfShape *shape);
AfNode *af_is_dense(AfInfer *in, const AfArray *a); /* C-contiguous */
void af_lay_out(AfInfer *in, AfArray *a);           /* dense strides in its order */
uint32_t af_axis_argument(AfInfer *in, AfValue axis, uint32_t rank);
AfShape af_shape_argument(AfInfer *in, AfValue shape);

AfValue af_new_array(AfInfer *in, AfType element, const AfShape *shape, AfOrder order, bool zeroed);

/* An array for a result, in the memory order that NumPy derives from those operands that are arrays. */
AfValue af_new_result(AfInfer *in, AfType element, const AfShape *shape, uint32_t n, const AfValue *operands);

/* An array of another's shape, in the memory order that NumPy calls 'K'. */
AfValue af_new_like(AfInfer *in, AfType element, AfValue model);

AfValue af_load(AfInfer *in, const AfArray *a); /* the element at its data */
AfValue af_scalar_if_0d(AfInfer *in, AfValue v);

/* --- kernels.c --- */

enum { AF_KERNEL_GAIN = 200 }; /* over a call of NumPy */

AfShape af_broadcast(AfInfer *in, uint32_t n, const AfValue *operands);

/* The shape of a target, which the operands have to broadcast to. */
AfShape af_broadcast_to(AfInfer *in, AfValue target, uint32_t n, const AfValue *operands);
AfShape af_broadcast_into(AfInfer *in, AfShape shape, uint32_t n, const AfValue *operands);

AfValue af_as_numeric(AfInfer *in, AfValue v); /* an array for a tuple or a list */

/* Between these two, the builder is in the body of a map. No check may be made there. */
typedef struct {
    AfBuilder outer;
    AfNodes operands;
    bool stretches;
} AfKernel;

AfKernel af_open_kernel(AfInfer *in, const AfShape *shape);
AfNode *af_kernel_source(AfInfer *in, AfKernel *k, AfValue array);
AfNode *af_kernel_index(AfInfer *in, AfKernel *k, const AfShape *shape, uint32_t axis);
AfNode *af_bundle(AfBuilder *b, AfPrim prim, const AfArray *a);
AfNode *af_kernel_addresses(AfInfer *in, AfKernel *k, const AfArray *points, const AfArray *table);
void af_close_kernel(AfInfer *in, AfKernel *k, AfNode *target, uint32_t n, AfNode *const results[]);
void af_close_kernel_into(AfInfer *in, AfKernel *k, AfValue target, AfNode *element);

/* Announces a write, which has not been emitted yet. */
void af_will_change_array(AfInfer *in, const AfArray *a);

/* What `target[...] = source` takes its elements from, and that assignment. */
AfValue af_assigned_value(AfInfer *in, AfValue source, AfType to, uint32_t rank);
void af_assign(AfInfer *in, AfValue target, AfValue source);

/* The array that a kernel should fill for `target`, and the step that completes the write. */
AfValue af_stage(AfInfer *in, AfValue target);
void af_unstage(AfInfer *in, AfValue target, AfValue staged);

/* --- ufuncs.c --- */

AfType af_element_for(AfInfer *in, AfUfunc u, AfValue x, AfValue y); /* in which it computes */
AfValue af_apply_ufunc(AfInfer *in, AfUfunc u, const AfValue *operands, AfValue out, AfValue dtype);
AfValue af_numpy_operator(AfInfer *in, AfUfunc u, AfValue x, AfValue y, AfValue out);
bool af_fall_back_on_ufunc(AfInfer *in, AfPrim prim, AfValue x, AfValue y); /* on its overload */
AfRule af_numpy_divmod, af_ufunc, af_where;

/* --- indexing.c --- */

typedef struct {
    AfNode *start, *count, *step;
} AfSpan;

AfSpan af_span(AfInfer *in, AfValue slice, AfNode *length);
AfNode *af_wrap_index(AfInfer *in, AfValue index, AfNode *length);
AfValue af_row(AfInfer *in, AfValue array, AfNode *k); /* k is in range */
AfValue af_get_from_array(AfInfer *in, AfValue array, AfValue key);
void af_set_in_array(AfInfer *in, AfValue array, AfValue key, AfValue value);

/* What is left of an array after the basic parts of a key, and the arrays in that key. */
typedef struct {
    AfArray whole, rest;
    bool is_element;
    uint32_t place; /* of the indices' axes, among those of the rest */
    uint32_t n;
    struct {
        AfValue key;
        uint32_t axis; /* of the whole. A mask covers several */
    } arrays[AF_MAX_RANK];
} AfSelection;

AfSelection af_select_part(AfInfer *in, AfValue array, AfValue key);

/* --- gather.c and masks.c --- */

AfValue af_gather(AfInfer *in, AfSelection *s);
void af_scatter(AfInfer *in, AfSelection *s, AfValue value, AfPrim combine); /* 0 to store */
AfRule af_ufunc_at;

void af_check_mask(AfInfer *in, const AfArray *a, uint32_t axis, AfValue mask);
AfValue af_compress(AfInfer *in, AfValue array, AfValue mask); /* of one shape */
void af_find_nonzero(AfInfer *in, AfValue mask, AfValue indices[]);

/* Returns false if this is no assignment that needs no indices. */
bool af_assign_masked(AfInfer *in, const AfSelection *s, AfValue value);
AfRule af_nonzero;

/* --- reshaping.c --- */

AfValue af_set_shape(AfInfer *in, AfValue array, AfValue shape); /* moves on, and so returns no value */

/* --- primitives.c and inner.c --- */

AfRule af_common_shape, af_is_contiguous, af_join_arrays, af_order_of, af_restride, af_result_for, af_search;
AfRule af_inner_loop, af_sort_rows;

/* Adds or multiplies an array into totals that are spread over its shape, in NumPy's own order. */
void af_total_like_numpy(AfInfer *in, AfValue array, const AfArray *totals, AfPrim prim);

/* --- views.c, constructors.c and reductions.c --- */

AfValue af_tuple_of_ints(AfInfer *in, uint32_t n, AfNode *const *numbers);
AfShape af_new_shape(AfInfer *in, AfValue argument);               /* with no negative extent */
AfValue af_any_view(AfInfer *in, const AfArray *from, AfArray to); /* with any strides */
AfValue af_permute(AfInfer *in, AfValue array, const uint32_t *axes);
void af_remap(AfInfer *in, AfArray *a); /* before it is given strides that no slice of it has */

/* The primitive by which a ufunc reduces elements of a type, or else it declines. */
AfPrim af_combiner_of(AfInfer *in, AfUfunc u, AfType element);
AfUfunc af_ufunc_named(AfInfer *in, AfValue ufunc);

enum { AF_SHAPE, AF_STRIDES, AF_NDIM, AF_SIZE, AF_ITEMSIZE, AF_NBYTES, AF_DTYPE };
enum { AF_FILL_EMPTY, AF_FILL_ZEROS, AF_FILL_ONES };

AfRule af_array_property, af_conjugate, af_expand_dims, af_flatten, af_part, af_ravel, af_reshape, af_spread,
    af_swapaxes, af_transpose;
AfRule af_arange, af_array_from, af_copy_of, af_eye, af_fill, af_filled, af_filled_like, af_full,
    af_full_like, af_linspace;
AfRule af_accumulate, af_contract, af_mean, af_ufunc_reduce, af_reduce, af_reduce_extreme, af_reduce_truth;

#endif
