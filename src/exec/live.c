/* live.c - reads and writes running frames, through CPython's internal headers. */
#define Py_BUILD_CORE_MODULE 1
#include "exec/live.h"

#include <internal/pycore_ceval.h>
#include <internal/pycore_interp.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#else
#include <internal/pycore_frame.h>
#endif

#if PY_MINOR_VERSION <= 12
#define INSTRUCTION prev_instr
#else
#define INSTRUCTION instr_ptr
#endif

bool af_is_monitored(const PyThreadState *thread)
{
#if PY_MINOR_VERSION >= 12
    PyObject *const *tools = thread->interp->monitoring_tool_names;
    return tools[PY_MONITORING_DEBUGGER_ID] || tools[PY_MONITORING_COVERAGE_ID] ||
           tools[PY_MONITORING_PROFILER_ID];
#else
    (void)thread;
    return false;
#endif
}

bool af_is_signalled(PyThreadState *thread)
{
#if PY_MINOR_VERSION <= 12
    return _Py_atomic_load_relaxed(&thread->interp->runtime->ceval.signals_pending);
#else
    return _Py_eval_breaker_bit_is_set(thread, _PY_SIGNALS_PENDING_BIT);
#endif
}

AfLiveFrame *af_frame_below(AfLiveFrame *frame)
{
    return frame->previous;
}

bool af_has_started(AfLiveFrame *frame)
{
#if PY_MINOR_VERSION == 12
    if (frame->owner == FRAME_OWNED_BY_CSTACK)
        return false;
#endif
    return !_PyFrame_IsIncomplete(frame);
}

PyCodeObject *af_frame_code(AfLiveFrame *frame)
{
#if PY_MINOR_VERSION <= 12
    return frame->f_code;
#else
    return _PyFrame_GetCode(frame);
#endif
}

PyObject *af_frame_function(AfLiveFrame *frame)
{
#if PY_MINOR_VERSION == 11
    return (PyObject *)frame->f_func;
#elif PY_MINOR_VERSION <= 13
    return frame->f_funcobj;
#else
    return PyStackRef_AsPyObjectBorrow(frame->f_funcobj);
#endif
}

PyObject *af_frame_names(AfLiveFrame *frame)
{
    return af_frame_code(frame)->co_flags & CO_OPTIMIZED ? NULL : frame->f_locals;
}

#if PY_MINOR_VERSION == 11
PyObject *const *af_frame_locals(AfLiveFrame *frame)
{
    return frame->localsplus;
}
#endif

Py_ssize_t af_index_in_slot(AfLiveFrame *frame, uint32_t i)
{
#if PY_MINOR_VERSION >= 14
    if (PyStackRef_IsTaggedInt(frame->localsplus[i]))
        return PyStackRef_UntagInt(frame->localsplus[i]);
#endif
    (void)frame, (void)i;
    return -1;
}

int32_t af_frame_offset(AfLiveFrame *frame)
{
    return (int32_t)((char *)frame->INSTRUCTION - af_frame_code(frame)->co_code_adaptive);
}

void af_move_frame(AfLiveFrame *frame, int32_t offset)
{
    frame->INSTRUCTION = (_Py_CODEUNIT *)(af_frame_code(frame)->co_code_adaptive + offset);
}

#if PY_MINOR_VERSION <= 13

PyObject *af_slot(AfLiveFrame *frame, uint32_t i)
{
    return frame->localsplus[i];
}

void af_set_slot(AfLiveFrame *frame, uint32_t i, PyObject *object)
{
    Py_XSETREF(frame->localsplus[i], object);
}

uint32_t af_count_slots(AfLiveFrame *frame)
{
    return frame->stacktop;
}

static void push_empty(AfLiveFrame *frame)
{
    frame->localsplus[frame->stacktop++] = NULL;
}

static void pop_empty(AfLiveFrame *frame)
{
    frame->stacktop--;
}

#else

PyObject *af_slot(AfLiveFrame *frame, uint32_t i)
{
    _PyStackRef slot = frame->localsplus[i];
    return PyStackRef_IsNull(slot) || PyStackRef_IsTaggedInt(slot) ? NULL : PyStackRef_AsPyObjectBorrow(slot);
}

void af_set_slot(AfLiveFrame *frame, uint32_t i, PyObject *object)
{
    _PyStackRef old = frame->localsplus[i];
    frame->localsplus[i] = object ? PyStackRef_FromPyObjectSteal(object) : PyStackRef_NULL;
    PyStackRef_XCLOSE(old);
}

uint32_t af_count_slots(AfLiveFrame *frame)
{
    return (uint32_t)(frame->stackpointer - frame->localsplus);
}

static void push_empty(AfLiveFrame *frame)
{
    *frame->stackpointer++ = PyStackRef_NULL;
}

static void pop_empty(AfLiveFrame *frame)
{
    frame->stackpointer--;
}

#endif

void af_resize_frame(AfLiveFrame *frame, uint32_t nslots)
{
    while (af_count_slots(frame) > nslots) {
        af_set_slot(frame, af_count_slots(frame) - 1, NULL);
        pop_empty(frame);
    }
    while (af_count_slots(frame) < nslots)
        push_empty(frame);
}
