/* strings.c - the methods of str. Those that work from either side take AF_LEFT or AF_RIGHT for their datum.
 */
#include "objects/internal.h"

static AfCodes argument(AfTask t, int i)
{
    return af_codes_of(af_text_argument(t.h, t.x[i]));
}

static AfCodes between(AfCodes text, int64_t start, int64_t end)
{
    return (AfCodes){text.at + start, end - start};
}

static bool has_traits(const AfHeap *h, uint32_t code, uint32_t traits)
{
    return af_character(h, code).traits & traits;
}

/* --- Searches --- */

static bool stands_at(AfCodes text, AfCodes part, int64_t at)
{
    return at >= 0 && at + part.n <= text.n && (!part.n || text.at[at] == *part.at) &&
           !memcmp(text.at + at, part.at, (size_t)part.n * sizeof *part.at);
}

int64_t af_search_codes(AfCodes text, AfCodes part, int64_t from)
{
    while (from + part.n <= text.n && !stands_at(text, part, from))
        from++;
    return from + part.n <= text.n ? from : -1;
}

static int64_t search_from(int side, AfCodes text, AfCodes part)
{
    if (side & AF_LEFT)
        return af_search_codes(text, part, 0);
    int64_t at = text.n - part.n;
    while (at >= 0 && !stands_at(text, part, at))
        at--;
    return at < 0 ? -1 : at;
}

/* Of (self, part, start, end). Its length is negative if it ends before it starts, and then nothing is in it.
 */
static AfCodes window(AfTask t)
{
    AfCodes text = argument(t, 0);
    AfSlice s = af_slice_of(t.h, (AfObject *[]){t.x[2], NULL, NULL}, text.n);
    int64_t end = af_slice_of(t.h, (AfObject *[]){NULL, t.x[3], NULL}, text.n).count;
    return between(text, s.start, af_index_argument(t.h, t.x[2], 0) > text.n ? -1 : end);
}

AfObject *af_do_find_part(AfTask t)
{
    AfCodes text = window(t);
    int64_t at = search_from(t.how, text, argument(t, 1));
    if (at < 0 && t.how & AF_OR_THROW)
        af_throw_verbatim(t.h, "ValueError", "substring not found");
    return af_new_int(t.h, at < 0 ? -1 : at + (text.at - argument(t, 0).at));
}

AfObject *af_do_count_parts(AfTask t)
{
    AfCodes text = window(t), part = argument(t, 1);
    int64_t count = 0;
    for (int64_t at = 0; (at = af_search_codes(text, part, at)) >= 0; at += part.n ? part.n : 1)
        count++;
    return af_new_int(t.h, count);
}

static bool has_end(int side, AfCodes text, AfCodes part)
{
    return stands_at(text, part, side == AF_LEFT ? 0 : text.n - part.n);
}

AfObject *af_do_has_end(AfTask t)
{
    AfObject *only = t.x[1];
    AfItems parts = only->kind == AF_IS_TUPLE ? af_items_in(t.h, only) : (AfItems){&only, 1};
    for (int64_t i = 0; i < parts.n; i++)
        if (has_end(t.how, window(t), af_codes_of(af_text_argument(t.h, parts.at[i]))))
            return AF_BOOL_OBJECT(true);
    return AF_BOOL_OBJECT(false);
}

/* --- Cutting --- */

static AfCodes without_end(int side, AfCodes text, int64_t n)
{
    return side == AF_LEFT ? between(text, n, text.n) : between(text, 0, text.n - n);
}

static AfCodes end_of(int side, AfCodes text, int64_t n)
{
    return without_end(AF_BOTH_SIDES - side, text, text.n - n);
}

/* The number of characters at one end that are in a set, or with `is_in` false, that are not. No set stands
 * for white space. */
static int64_t count_at_end(const AfHeap *h, int side, AfCodes text, const AfCodes *set, bool is_in)
{
    for (int64_t n = 0; n < text.n; n++) {
        const uint32_t *code = text.at + (side == AF_LEFT ? n : text.n - 1 - n);
        if (is_in !=
            (set ? af_search_codes(*set, (AfCodes){code, 1}, 0) >= 0 : has_traits(h, *code, AF_CHAR_SPACE)))
            return n;
    }
    return text.n;
}

static AfCodes strip(const AfHeap *h, int sides, AfCodes text, const AfCodes *set)
{
    for (int side = AF_LEFT; side <= AF_RIGHT; side++)
        if (sides & side)
            text = without_end(side, text, count_at_end(h, side, text, set, true));
    return text;
}

AfCodes af_without_spaces(const AfHeap *h, AfCodes text)
{
    return strip(h, AF_BOTH_SIDES, text, NULL);
}

AfObject *af_do_strip(AfTask t)
{
    AfCodes set = argument(t, af_is_given(t.x[1]));
    return af_new_string(t.h, strip(t.h, t.how, argument(t, 0), af_is_given(t.x[1]) ? &set : NULL));
}

AfObject *af_do_remove_end(AfTask t)
{
    AfCodes text = argument(t, 0), part = argument(t, 1);
    return af_new_string(t.h, without_end(t.how, text, has_end(t.how, text, part) ? part.n : 0));
}

/* The number of characters between one end and the separator that is nearest to it, or -1. */
static int64_t distance_to(AfHeap *h, int side, AfCodes text, AfCodes separator)
{
    if (!separator.n)
        af_throw_verbatim(h, "ValueError", "empty separator");
    int64_t at = search_from(side, text, separator);
    return at < 0 || side == AF_LEFT ? at : text.n - at - separator.n;
}

AfObject *af_do_partition(AfTask t)
{
    AfCodes text = argument(t, 0), separator = argument(t, 1);
    int64_t n = distance_to(t.h, t.how, text, separator), near = t.how == AF_LEFT ? 0 : 2;
    if (n < 0) {
        n = text.n;
        separator.n = 0;
    }
    AfRecord *parts = af_new_record(t.h, AF_IS_TUPLE, 0, 3);
    parts->items[near] = af_new_string(t.h, end_of(t.how, text, n));
    parts->items[1] = af_new_string(t.h, separator);
    parts->items[2 - near] = af_new_string(t.h, without_end(t.how, text, n + separator.n));
    return &parts->head;
}

AfObject *af_do_split(AfTask t)
{
    AfHeap *h = t.h;
    AfList *parts = af_new_list(h, 0);
    bool at_spaces = !af_is_given(t.x[1]);
    AfCodes text = argument(t, 0), separator = at_spaces ? (AfCodes){0} : argument(t, 1);
    for (int64_t left = af_index_argument(h, t.x[2], -1), n = 0; n >= 0; left -= left > 0) {
        if (at_spaces && !(text = strip(h, t.how, text, NULL)).n)
            break;
        n = at_spaces ? count_at_end(h, t.how, text, NULL, false) : distance_to(h, t.how, text, separator);
        n = left ? n : -1;
        af_push(h, parts, af_new_string(h, n < 0 ? text : end_of(t.how, text, n)));
        text = without_end(t.how, text, n < 0 ? 0 : n + separator.n);
    }
    if (t.how == AF_RIGHT)
        af_reverse_items(af_items_in(h, &parts->head));
    return &parts->head;
}

AfObject *af_do_split_lines(AfTask t)
{
    AfList *lines = af_new_list(t.h, 0);
    AfCodes text = argument(t, 0);
    for (int64_t start = 0, end = 0; start < text.n; end = start) {
        while (end < text.n && !has_traits(t.h, text.at[end], AF_CHAR_LINE_BREAK))
            end++;
        int64_t next = end + (end < text.n) + stands_at(text, (AfCodes){(uint32_t[]){'\r', '\n'}, 2}, end);
        af_push(t.h, lines, af_new_string(t.h, between(text, start, af_is_true(t.h, t.x[1]) ? next : end)));
        start = next;
    }
    return &lines->head;
}

/* --- Putting together --- */

static AfObject *join(AfHeap *h, const AfObject *separator, AfItems pieces)
{
    for (int64_t i = 0; i < pieces.n; i++) {
        if (i && separator)
            af_put_codes(h, af_codes_of(separator));
        af_put_codes(h, af_codes_of(af_text_argument(h, pieces.at[i])));
    }
    return af_take_string(h, 0);
}

AfObject *af_do_join(AfTask t)
{
    return join(t.h, t.x[0], af_items_in(t.h, t.x[1]));
}

AfObject *af_do_join_pieces(AfTask t)
{
    return join(t.h, NULL, af_items_in(t.h, t.x[0]));
}

AfObject *af_do_replace(AfTask t)
{
    AfCodes text = argument(t, 0), old = argument(t, 1), new = argument(t, 2);
    int64_t done = 0, left = af_index_argument(t.h, t.x[3], -1);
    for (int64_t at = 0; left && (at = af_search_codes(text, old, at)) >= 0; left -= left > 0) {
        af_put_codes(t.h, between(text, done, at));
        af_put_codes(t.h, new);
        done = at + old.n;
        at = done + !old.n;
    }
    af_put_codes(t.h, between(text, done, text.n));
    return af_take_string(t.h, 0);
}

static int64_t missing_width(AfTask t)
{
    int64_t width = af_index_argument(t.h, t.x[1], 0), n = argument(t, 0).n;
    return width > n ? width - n : 0;
}

/* The datum is the side that gets filled. */
AfObject *af_do_justify(AfTask t)
{
    if (t.x[2] && argument(t, 2).n != 1)
        af_throw(t.h, "TypeError", "The fill character must be exactly one character long");
    uint32_t fill = t.x[2] ? *argument(t, 2).at : ' ';
    int64_t missing = missing_width(t), is_even = !(argument(t, 0).n & 1);
    int64_t before = t.how == AF_LEFT ? missing : t.how == AF_RIGHT ? 0 : missing / 2 + (missing & is_even);
    af_insert_codes(t.h, 0, fill, before);
    af_put_codes(t.h, argument(t, 0));
    af_insert_codes(t.h, t.h->ncodes, fill, missing - before);
    return af_take_string(t.h, 0);
}

AfObject *af_do_fill_with_zeros(AfTask t)
{
    AfCodes text = argument(t, 0);
    af_put_codes(t.h, text);
    af_insert_codes(t.h, af_accept(&text, "+-") != 0, '0', missing_width(t));
    return af_take_string(t.h, 0);
}

/* --- Kinds of character --- */

enum { CASED = AF_CHAR_UPPER | AF_CHAR_LOWER | AF_CHAR_TITLE };

AfObject *af_do_classify(AfTask t)
{
    AfCodes text = argument(t, 0);
    int64_t n = 0;
    while (n < text.n && has_traits(t.h, text.at[n], (uint32_t)t.how))
        n++;
    return AF_BOOL_OBJECT(n && n == text.n);
}

AfObject *af_do_has_case(AfTask t)
{
    AfCodes text = argument(t, 0);
    uint32_t cases = 0;
    for (int64_t i = 0; i < text.n; i++)
        cases |= af_character(t.h, text.at[i]).traits & CASED;
    return AF_BOOL_OBJECT(cases == (uint32_t)t.how);
}

AfObject *af_do_change_case(AfTask t)
{
    AfCodes text = argument(t, 0);
    AfString *changed = af_new_blank_string(t.h, text.n);
    bool is_in_word = false;
    for (int64_t i = 0; i < text.n; i++) {
        AfCharacterRun run = af_character(t.h, text.at[i]);
        bool raises = t.how == AF_TO_UPPER || (t.how == AF_TO_CAPITAL && !i) ||
                      (t.how == AF_TO_TITLE && !is_in_word) ||
                      (t.how == AF_TO_OTHER_CASE && run.traits & AF_CHAR_LOWER);
        if (run.traits & (raises ? AF_CHAR_ODD_UPPER : AF_CHAR_ODD_LOWER))
            af_unsupported(t.h, "changing the case of this character");
        changed->codes[i] = text.at[i] + (uint32_t)(raises ? run.upper : run.lower);
        is_in_word = run.traits & CASED;
    }
    return &changed->head;
}
