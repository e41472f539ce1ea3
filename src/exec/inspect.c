/* inspect.c - the functions of the extension module through which Python looks at the compiler. */
#include "exec/cache.h"
#include "exec/jit.h"

typedef struct {
    AfContext cx;
    int64_t bytes_to_keep;
    PyObject *result;
} Survey;

static void survey(void *data)
{
    Survey *s = data;
    AfCache cache = af_open_cache(&s->cx);
    AfCacheUsage usage = af_trim_cache(&cache, s->bytes_to_keep);
    s->result = Py_BuildValue("(yzLLL)", cache.path, cache.problem, (long long)usage.entries,
                              (long long)usage.bytes, (long long)cache.limit);
}

static PyObject *survey_cache(PyObject *Py_UNUSED(module), PyObject *clears)
{
    Survey s = {.bytes_to_keep = clears == Py_True ? 0 : INT64_MAX};
    bool is_done = af_try(&s.cx, survey, &s);
    af_context_clear(&s.cx);
    return is_done ? s.result : PyErr_NoMemory();
}

static PyMethodDef functions[] = {
    {"survey_cache", survey_cache, METH_O,
     "Clear the cache if asked to, and return its folder, why it is not used, its entries, bytes and limit."},
    {0},
};

bool af_init_inspection(PyObject *module)
{
    return PyModule_AddFunctions(module, functions) == 0;
}
