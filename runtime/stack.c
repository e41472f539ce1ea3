/* stack.c - how deep a recursion in generated code may go. */
#include "runtime.h"

#include <pthread.h>

char *af_stack_limit(void)
{
    static _Thread_local char *limit;
    pthread_attr_t attributes;
    if (!limit && !pthread_getattr_np(pthread_self(), &attributes)) {
        void *low;
        size_t bytes;
        pthread_attr_getstack(&attributes, &low, &bytes);
        pthread_attr_destroy(&attributes);
        limit = (char *)low + (bytes / 4 < AF_STACK_MARGIN ? bytes / 4 : AF_STACK_MARGIN);
    }
    return limit;
}
