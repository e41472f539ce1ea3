/* layout.h - what is needed of CPython's private layout of instances and dicts. */
#ifndef AF_INFER_LAYOUT_H
#define AF_INFER_LAYOUT_H

#include "base/context.h"

/* The keys that a class's instances share, if they keep their attributes in an array in that order. */
void *af_shared_keys(PyTypeObject *class);

/* The place of an interned name among them, or -1. */
int64_t af_place_of(PyTypeObject *class, PyObject *name);

/* Where a class that has shared keys counts them. */
const Py_ssize_t *af_count_of_keys(PyTypeObject *class);

/* Before 3.13, where an instance has its dict. In 3.12 the word is odd if there is none. */
enum { AF_DICT_OFFSET = -24 };

/* Before 3.13, the attributes of an instance that has a dict, in the order of its class's keys, or NULL.
 * A copied instance has a dict with keys of its own, which this replaces if nobody could tell. */
PyObject **af_values_in_dict(PyObject *instance, const void *keys);

/* The dict of an object's attributes, borrowed. NULL if it has none, or keeps them without one. */
PyObject *af_dict_of(PyObject *object);

/* Sets an attribute that an instance does not have yet. False if it has, or has a dict. */
bool af_add_attribute(PyObject *instance, int64_t place, PyObject *value);

/* The slot of a key's value, if a quick look finds it: a string by its identity, or with no `key` a small
 * int. Sets `is_absent` if it is sure that there is none. A slot is given for writing only if nothing
 * watches. */
PyObject **af_probe_dict(PyObject *object, PyObject *key, int64_t number, bool writes, bool *is_absent);

#endif
