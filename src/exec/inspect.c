#include "exec/jit.h"

bool af_init_inspection(PyObject *module)
{
    return module;
}
