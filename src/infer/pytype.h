/* pytype.h - Python values as the compiler sees them.
 *
 * A value is a type and a flat list of machine values, its *leaves*. The type is at once the guard that
 * takes a Python object apart into leaves and the recipe that puts one together again. */
#ifndef AF_INFER_PYTYPE_H
#define AF_INFER_PYTYPE_H

#include "ir/graph.h"
#include "runtime.h"

/* The class of a scalar. NumPy's are numbered as their AfType is. */
typedef enum {
    AF_FORM_BOOL = AF_NTYPES,
    AF_FORM_INT,
    AF_FORM_FLOAT,
    AF_FORM_COMPLEX,
    AF_FORM_NONE,
    AF_FORM_UNBOUND,
    AF_NFORMS
} AfPythonForm;

typedef int AfForm;

typedef enum {
    AF_SORT_SCALAR,    /* leaves: a number unless there is none, then its form if there is a choice */
    AF_SORT_ARRAY,     /* leaves: see below */
    AF_SORT_CONSTANT,  /* one particular object: a module, a function, a dtype, a string, ... */
    AF_SORT_OBJECT,    /* leaf: a handle. It may be anything, even what has another sort */
    AF_SORT_PENDING,   /* the same, about to be taken apart as `inner` says */
    AF_SORT_WIDE,      /* leaf: an int of `number` bits, which is natural if it `is_certain`. See wide.c */
    AF_SORT_CHARACTER, /* leaf: the code of a string's one character */
    AF_SORT_TUPLE,     /* its items, then one leaf: the object that it came from, or None */
    AF_SORT_SLICE,     /* items: start, stop, step */
    AF_SORT_RANGE,     /* items: start, stop, step. A prange has a `number` */
    AF_SORT_METHOD,    /* items: self, and a function or the name of a row of the library */

    AF_SORT_INSTANCE, /* items: name, value, ...; it has a `number`. See virtual.c */
    AF_SORT_SUPER,    /* items: class, self */

    /* From here on, objects have state. One becomes a real object as soon as it is used twice. */
    AF_SORT_LIST,
    AF_SORT_KEYWORDS,  /* items: name, value, ... */
    AF_SORT_ENUMERATE, /* items: sequence, start */
    AF_SORT_ZIP,       /* items: sequences */
    AF_SORT_REVERSED,  /* items: sequence, and if that is an object its length at first */
    AF_SORT_ITERATOR,  /* items: sequence, items given so far, length. If unrolled, `number` is 1 + the second
                        */
} AfSort;

/* Types are interned, so equal ones are identical. */
typedef struct AfPyType {
    AfSort sort;
    /* An array's dtype. For a scalar, the *carrier*, which holds the number exactly whatever its form, so
     * that `s = 0; s += a[i]` is one machine value and a tag. AF_VOID if no form is a number. */
    AfType element;
    uint32_t forms; /* a set of bits */
    uint32_t rank;  /* 0 for all but arrays */
    uint32_t number;
    AfOrder order;
    bool writable;
    bool is_private;  /* made by the overload that is running */
    bool unit_stride; /* along the fastest axis. Only guards ask for it: later it is a constant leaf. */
    PyObject *object; /* of a constant */
    uint32_t nitems;
    const struct AfPyType *const *items;

    /* Of an object. A guard insists on these, and otherwise they are only expected. */
    PyTypeObject *class;
    bool is_certain;              /* of the class */
    PyObject *runs, *globals;     /* a function's code and globals, or a bound method's function */
    const struct AfPyType *inner; /* expected of a bound method's self */
    struct AfHint *hint;

    uint32_t nleaves; /* set by interning, as are the next */
    bool has_state, has_instances, is_pending;
} AfPyType;

/* The types of one specialisation. */
typedef struct {
    AfContext *cx;
    AfMap interned;
    PyObject *held; /* a list of all that it refers to, where the garbage collector can see it */
} AfPyTypes;

void af_hold(AfPyTypes *types, PyObject *object);
const AfPyType *af_intern(AfPyTypes *types, AfPyType like);
const AfPyType *af_scalar_type(AfPyTypes *types, AfForm form);

const AfPyType *af_wide_type(AfPyTypes *types, uint32_t bits, bool is_natural);

AfType af_form_type(AfForm form);

static inline bool af_has_choice(const AfPyType *t)
{
    return t->sort == AF_SORT_SCALAR && (t->forms & (t->forms - 1));
}

/* The form of a scalar that has no choice. */
static inline AfForm af_only_form(const AfPyType *t)
{
    return __builtin_ctz(t->forms);
}

#define AF_EACH_FORM(form, forms) \
    for (AfForm form = 0; form < AF_NFORMS; form++) \
        if ((forms) >> form & 1)

/* Writes the machine type of each leaf, and returns the end of them. */
AfType *af_leaf_types(const AfPyType *t, AfType *out);

uint32_t af_count_words(const AfPyType *t);

/* --- guard.c --- */

const AfPyType *af_type_of(AfPyTypes *types, PyObject *object);

/* The class of all values of a type, or NULL. */
PyTypeObject *af_class_of_type(const AfPyType *t);

/* What a bound method is bound to, or NULL. */
PyObject *af_self_of(PyObject *object);

/* A number of any type, as it lies in memory. */
typedef union {
    uint8_t u8;
    int8_t i8;
    uint16_t u16;
    int16_t i16;
    uint32_t u32;
    int32_t i32;
    int64_t i64;
    float f32[2];
    double f64[2];
} AfNumber;

/* Between a number's own type and a carrier. It loses nothing if the carrier holds the number. */
AfNumber af_convert_number(AfNumber n, AfType from, AfType to);

typedef struct {
    uint64_t *word;
    AfBuffer *owner; /* one is filled for each array */
} AfUnboxer;

/* If af_type_of(object) would be `t`, writes the object's leaves, moves `out` past them and returns true.
 * Leaves borrow from the object. NULL stands for a name that is not bound. */
bool af_unbox(const AfPyType *t, PyObject *object, AfUnboxer *out);

/* The type of a dtype's elements, or AF_VOID if native code has none. */
AfType af_element_of(PyObject *dtype);

/* Borrowed: NumPy never frees its built-in dtypes. */
PyObject *af_dtype_of(AfType element);

#endif
