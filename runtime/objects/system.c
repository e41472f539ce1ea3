/* system.c - what reaches beyond the heap: the standard streams, clocks and random numbers. */
#include "objects/internal.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

/* --- Output --- */

static void check_stream(AfHeap *h, bool works)
{
    if (!works)
        af_throw(h, errno == EPIPE ? "BrokenPipeError" : "OSError", "[Errno %d] %s", errno, strerror(errno));
}

/* Standard error has no buffer, and must not overtake the output if both go to one place. */
void af_send(AfHeap *h, int descriptor)
{
    FILE *stream = descriptor == 1 ? stdout : stderr;
    char bytes[512];
    if (stream == stderr)
        fflush(stdout);
    for (int64_t i = 0, n = 0; i < h->ncodes; n = 0) {
        for (int size; i < h->ncodes && n + 4 <= (int64_t)sizeof bytes; n += size)
            if (!(size = af_encode(h->codes[i++], bytes + n)))
                af_throw(h, "UnicodeEncodeError", "surrogates not allowed");
        check_stream(h, fwrite(bytes, 1, (size_t)n, stream) == (size_t)n);
    }
    h->ncodes = 0;
}

/* (1 or 2, pieces, separator, end, flush) */
AfObject *af_do_write(AfTask t)
{
    AfHeap *h = t.h;
    AfItems pieces = af_items_in(h, t.x[1]);
    AfCodes separator = af_codes_of(af_text_argument(h, t.x[2])),
            end = af_codes_of(af_text_argument(h, t.x[3]));
    for (int64_t i = 0; i < pieces.n; i++) {
        if (i)
            af_put_codes(h, separator);
        af_show(h, pieces.at[i], AF_AS_STR);
    }
    af_put_codes(h, end);
    af_send(h, (int)af_index_argument(h, t.x[0], 1));
    if (af_is_true(h, t.x[4]))
        check_stream(h, !fflush(stdout));
    return AF_NONE_OBJECT;
}

/* --- Time --- */

static int64_t nanoseconds(int which)
{
    static const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID};
    struct timespec now;
    clock_gettime(clocks[which], &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

AfObject *af_do_read_clock(AfTask t)
{
    return af_new_float(t.h, (double)nanoseconds(t.how) / 1e9);
}

AfObject *af_do_count_nanoseconds(AfTask t)
{
    return af_new_int(t.h, nanoseconds(t.how));
}

AfObject *af_do_sleep(AfTask t)
{
    double seconds = af_real_argument(t.h, t.x[0]);
    if (!(seconds >= 0 && seconds < 9e9))
        af_throw(t.h, seconds > 0 ? "OverflowError" : "ValueError", "a sleep length that is out of range");
    struct timespec left = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    while (nanosleep(&left, &left) && errno == EINTR)
        continue;
    return AF_NONE_OBJECT;
}

/* --- Random numbers --- */

void af_seed(AfHeap *h, AfTwister *twister, const AfObject *number)
{
    uint32_t key[16];
    if (!af_is_given(number)) {
        check_stream(h, getrandom(key, sizeof key, 0) == sizeof key);
        af_seed_twister(twister, key, sizeof key / sizeof *key);
        return;
    }
    if (number->kind != AF_IS_INT && number->kind != AF_IS_BOOL)
        af_unsupported(h, "a seed that is not an int");
    AfWhole size = af_whole_of(number) < 0 ? -af_whole_of(number) : af_whole_of(number);
    key[0] = (uint32_t)size;
    key[1] = (uint32_t)(size >> 32);
    af_seed_twister(twister, key, key[1] ? 2 : 1);
}

/* An instance of Random has its state in its first place. */
static AfTwister *twister_of(AfHeap *h, AfObject *instance)
{
    AfObject **place = AF_AS(AfRecord, instance)->items;
    if (!*place) {
        *place = af_new_object(h, AF_IS_TWISTER, 0, sizeof **place + AF_TWISTER_BYTES);
        af_seed(h, (AfTwister *)(*place + 1), NULL);
    }
    return (AfTwister *)(*place + 1);
}

AfObject *af_do_seed(AfTask t)
{
    af_seed(t.h, twister_of(t.h, t.x[0]), t.x[1]);
    return AF_NONE_OBJECT;
}

AfObject *af_do_draw_bits(AfTask t)
{
    int64_t bits = af_index_argument(t.h, t.x[1], 0);
    if (bits < 0 || bits > 63)
        af_throw(t.h, bits < 0 ? "ValueError" : "OverflowError", "a number of bits that is not from 0 to 63");
    return af_new_int(t.h, af_twister_bits(twister_of(t.h, t.x[0]), bits));
}
