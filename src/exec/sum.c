/* sum.c - the builtin `sum` of CPython 3.12 and later, an item at a time.
 *
 * It goes through stages, and never back: small ints, floats, from 3.14 on complex numbers, and then
 * anything. Each stage adds the items that it knows by itself, and those of floats keep what rounding loses.
 * Any other item ends the stage and is added with `+`, and the class of that result picks the next. A state
 * is (total, error). The stage is that of the total's class, or the last if `error` is None. */
#include "exec/evaluate.h"

#include <math.h>

static const bool is_recent = PY_MINOR_VERSION >= 14;

typedef struct {
    double total, error;
} Sum;

/* Neumaier's improvement on Kahan's summation. */
static Sum add(Sum s, double x)
{
    double total = s.total + x;
    return (Sum){total, s.error + (fabs(s.total) >= fabs(x) ? (s.total - total) + x : (x - total) + s.total)};
}

static double settle(Sum s)
{
    return s.error != 0 && isfinite(s.error) ? s.total + s.error : s.total;
}

static Sum real_part(PyObject *total, PyObject *error)
{
    return (Sum){PyComplex_RealAsDouble(total), PyComplex_RealAsDouble(error)};
}

static Sum imaginary_part(PyObject *total, PyObject *error)
{
    return (Sum){PyComplex_ImagAsDouble(total), PyComplex_ImagAsDouble(error)};
}

static bool is_small(PyObject *integer)
{
    int overflow;
    PyLong_AsLongAndOverflow(integer, &overflow);
    return !overflow;
}

/* Of an int or a float. May set OverflowError. */
static double value_of(PyObject *x)
{
    return PyLong_Check(x) ? PyLong_AsDouble(x) : PyFloat_AS_DOUBLE(x);
}

static PyObject *add_to_float(Sum s, PyObject *item)
{
    double x = value_of(item);
    s = is_recent || !PyLong_Check(item) ? add(s, x) : (Sum){s.total + x, s.error};
    return PyErr_Occurred() ? NULL : Py_BuildValue("dd", s.total, s.error);
}

static PyObject *add_to_complex(Sum real, Sum imaginary, PyObject *item)
{
    real = add(real, PyComplex_Check(item) ? PyComplex_RealAsDouble(item) : value_of(item));
    if (PyComplex_Check(item))
        imaginary = add(imaginary, PyComplex_ImagAsDouble(item));
    Py_complex total = {real.total, imaginary.total}, error = {real.error, imaginary.error};
    return PyErr_Occurred() ? NULL : Py_BuildValue("DD", &total, &error);
}

/* Whether there is a stage for `total` after `item` was added to `before` with `+`. */
static bool has_stage(PyObject *before, PyObject *item, PyObject *total)
{
    if (PyComplex_CheckExact(total))
        return is_recent && !PyComplex_CheckExact(before);
    if (!PyLong_CheckExact(before))
        return false;
    return PyFloat_CheckExact(total) ||
           ((PyLong_CheckExact(item) || PyBool_Check(item)) && is_small(item) && is_small(total));
}

PyObject *af_start_sum(void)
{
    return Py_BuildValue("id", 0, 0.0);
}

PyObject *af_add_to_sum(PyObject *state, PyObject *item)
{
    PyObject *total = PyTuple_GET_ITEM(state, 0), *error = PyTuple_GET_ITEM(state, 1);
    if (error != Py_None && PyFloat_CheckExact(total) &&
        (PyFloat_CheckExact(item) || (PyLong_Check(item) && (is_recent || is_small(item)))))
        return add_to_float(real_part(total, error), item);
    if (error != Py_None && PyComplex_CheckExact(total) &&
        (PyComplex_CheckExact(item) || PyFloat_Check(item) || PyLong_Check(item)))
        return add_to_complex(real_part(total, error), imaginary_part(total, error), item);

    py_auto before = af_finish_sum(state);
    py_auto after = before ? PyNumber_Add(before, item) : NULL;
    if (!after)
        return NULL;
    return error != Py_None && has_stage(before, item, after) ? Py_BuildValue("Od", after, 0.0)
                                                              : PyTuple_Pack(2, after, Py_None);
}

PyObject *af_finish_sum(PyObject *state)
{
    PyObject *total = PyTuple_GET_ITEM(state, 0), *error = PyTuple_GET_ITEM(state, 1);
    if (error == Py_None || PyLong_CheckExact(total))
        return Py_NewRef(total);
    double real = settle(real_part(total, error));
    return PyFloat_CheckExact(total) ? PyFloat_FromDouble(real)
                                     : PyComplex_FromDoubles(real, settle(imaginary_part(total, error)));
}
