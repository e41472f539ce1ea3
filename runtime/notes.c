/* notes.c - floating-point errors, kept until the host turns them into warnings. */
#include "runtime.h"

void af_note(AfCall *call, int64_t site, int64_t bits)
{
    bits &= ~call->ignored;
    /* Reading first keeps threads that all find the same error from fighting over its cache line. */
    if (bits & ~__atomic_load_n(&call->notes[site], __ATOMIC_RELAXED)) {
        __atomic_fetch_or(&call->notes[site], (uint8_t)bits, __ATOMIC_RELAXED);
        __atomic_store_n(&call->notes[0], 1, __ATOMIC_RELAXED);
    }
}

void af_note_findings(AfCall *call, const int64_t *sites, const AfFinding *findings, int64_t n)
{
    for (const AfFinding *f = findings; f < findings + n; f++)
        if (f->invalid | f->infinite)
            af_note(call, sites[f - findings],
                    (f->invalid ? AF_NOTE_INVALID : 0) | (f->infinite & f->pole ? AF_NOTE_DIVIDE : 0) |
                        (f->infinite & ~f->pole ? AF_NOTE_OVERFLOW : 0));
}
