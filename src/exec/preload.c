#include "exec/jit.h"

bool af_init_preload(PyObject *module)
{
    return module;
}
