/* lists.c - lists, deques and tuples, and the slices and repetitions that strings share with them. */
#include "objects/internal.h"

AfItems af_items_in(AfHeap *h, const AfObject *sequence)
{
    if (sequence->kind == AF_IS_LIST)
        return (AfItems){AF_AS(AfList, sequence)->items, AF_AS(AfList, sequence)->size};
    if (sequence->kind != AF_IS_TUPLE)
        af_throw(h, "TypeError", "a list or a tuple is required, not '%s'", af_kind_name(sequence));
    return (AfItems){AF_AS(AfRecord, sequence)->items, AF_AS(AfRecord, sequence)->size};
}

static int64_t clamp(int64_t index, int64_t size, int64_t least, int64_t most)
{
    index = index < 0 ? index + size : index;
    return index < least ? least : index > most ? most : index;
}

AfSlice af_slice_of(AfHeap *h, AfObject *const bounds[3], int64_t size)
{
    int64_t step = af_index_argument(h, bounds[2], 1), falls = step < 0;
    if (!step)
        af_throw_verbatim(h, "ValueError", "slice step cannot be zero");
    int64_t start = clamp(af_index_argument(h, bounds[0], falls ? INT64_MAX : 0), size, -falls, size - falls);
    int64_t stop =
        clamp(af_index_argument(h, bounds[1], falls ? INT64_MIN : INT64_MAX), size, -falls, size - falls);
    bool is_empty = falls ? stop >= start : stop <= start;
    return (AfSlice){start, is_empty ? 0 : (stop - start + (falls ? 1 : -1)) / step + 1, step};
}

/* --- Room --- */

AfList *af_new_list(AfHeap *h, int64_t room)
{
    AfList *list = af_new_object(h, AF_IS_LIST, 0, sizeof *list);
    list->items = list->block = af_allocate(h, af_bytes_for(h, room, sizeof *list->items));
    list->room = room;
    return list;
}

static void move_items(AfObject **to, AfObject *const *from, int64_t n)
{
    if (n)
        memmove(to, from, (size_t)n * sizeof *to);
}

/* Makes room for more items, at the front or at the back. */
static void reserve(AfHeap *h, AfList *list, int64_t more, bool at_front)
{
    int64_t before = list->items - list->block, size = list->size, room = size + more + size / 2 + 3;
    if ((at_front ? before : list->room - before - size) >= more)
        return;
    if (room > list->room) {
        list->block = af_reallocate(h, list->block, (size_t)list->room * sizeof *list->block,
                                    af_bytes_for(h, room, sizeof *list->block));
        list->room = room;
    }
    bool grows_both_ways = at_front || before;
    list->items = list->block + (grows_both_ways ? (list->room - size - more) / 2 + at_front * more : 0);
    if (grows_both_ways)
        move_items(list->items, list->block + before, size);
}

/* Makes `removed` places from `at` into `added` ones, by moving the items on one side. */
static void splice(AfHeap *h, AfList *list, int64_t at, int64_t removed, int64_t added)
{
    int64_t more = added - removed, after = list->size - at - removed;
    bool at_front = at < after;
    reserve(h, list, more, at_front);
    if (at_front) {
        move_items(list->items - more, list->items, at);
        list->items -= more;
    } else if (after) {
        move_items(list->items + at + added, list->items + at + removed, after);
    }
    list->size += more;
}

void af_push(AfHeap *h, AfList *list, AfObject *item)
{
    reserve(h, list, 1, false);
    list->items[list->size++] = item;
}

/* --- New sequences --- */

/* A list or a tuple like another, whose items are still to be filled in. */
static AfObject *new_like(AfHeap *h, const AfObject *model, AfWhole size)
{
    af_bytes_for(h, size, 1);
    if (model->kind == AF_IS_TUPLE)
        return &af_new_record(h, AF_IS_TUPLE, 0, (int64_t)size)->head;
    AfList *list = af_new_list(h, (int64_t)size);
    list->head.variety = model->variety;
    list->size = (int64_t)size;
    return &list->head;
}

static void copy_items(AfItems to, int64_t at, AfItems from)
{
    for (int64_t i = 0; i < from.n; i++)
        to.at[at + i] = af_retain(from.at[i]);
}

AfObject *af_do_slice(AfTask t)
{
    if (t.x[0]->kind == AF_IS_TEXT) {
        AfCodes text = af_codes_of(t.x[0]);
        AfSlice s = af_slice_of(t.h, t.x + 1, text.n);
        AfString *part = af_new_blank_string(t.h, s.count);
        for (int64_t i = 0; i < s.count; i++)
            part->codes[i] = text.at[s.start + i * s.step];
        return &part->head;
    }
    AfItems all = af_items_in(t.h, t.x[0]);
    AfSlice s = af_slice_of(t.h, t.x + 1, all.n);
    AfObject *part = new_like(t.h, t.x[0], s.count), **items = af_items_in(t.h, part).at;
    for (int64_t i = 0; i < s.count; i++)
        items[i] = af_retain(all.at[s.start + i * s.step]);
    return part;
}

AfObject *af_do_repeat(AfTask t)
{
    if (!af_is_whole(t.x[1]))
        af_throw(t.h, "TypeError", "can't multiply sequence by non-int of type '%s'", af_kind_name(t.x[1]));
    AfWhole times = af_whole_of(t.x[1]) < 0 ? 0 : af_whole_of(t.x[1]);
    if (t.x[0]->kind == AF_IS_TEXT) {
        AfCodes text = af_codes_of(t.x[0]);
        AfString *all = af_new_blank_string(t.h, times * text.n);
        for (int64_t at = 0; at < all->size; at += text.n)
            memcpy(all->codes + at, text.at, (size_t)text.n * sizeof *text.at);
        return &all->head;
    }
    AfItems once = af_items_in(t.h, t.x[0]);
    AfObject *all = new_like(t.h, t.x[0], times * once.n);
    AfItems items = af_items_in(t.h, all);
    for (int64_t at = 0; at < items.n; at += once.n)
        copy_items(items, at, once);
    return all;
}

AfObject *af_do_concatenate(AfTask t)
{
    if (t.x[0]->kind != t.x[1]->kind)
        af_throw(t.h, "TypeError", "cannot add '%s' to '%s'", af_kind_name(t.x[1]), af_kind_name(t.x[0]));
    AfItems first = af_items_in(t.h, t.x[0]), second = af_items_in(t.h, t.x[1]);
    AfObject *both = new_like(t.h, t.x[0], first.n + second.n);
    copy_items(af_items_in(t.h, both), 0, first);
    copy_items(af_items_in(t.h, both), first.n, second);
    return both;
}

AfObject *af_do_freeze(AfTask t)
{
    AfItems items = af_items_in(t.h, t.x[0]);
    AfRecord *tuple = af_new_record(t.h, AF_IS_TUPLE, 0, items.n);
    copy_items((AfItems){tuple->items, items.n}, 0, items);
    return &tuple->head;
}

/* --- Searches --- */

static int64_t search(AfTask t, int64_t start, int64_t stop)
{
    AfItems items = af_items_in(t.h, t.x[0]);
    stop = clamp(stop, items.n, 0, items.n);
    for (int64_t i = clamp(start, items.n, 0, items.n); i < stop; i++)
        if (af_matches(t.h, items.at[i], t.x[1]))
            return i;
    return -1;
}

static int64_t place_of_item(AfTask t)
{
    int64_t at = search(t, af_index_argument(t.h, t.x[2], 0), af_index_argument(t.h, t.x[3], INT64_MAX));
    if (at < 0)
        af_throw(t.h, "ValueError", "an item that is not in the %s", af_kind_name(t.x[0]));
    return at;
}

AfObject *af_do_contains(AfTask t)
{
    if (t.x[0]->kind == AF_IS_TEXT)
        return AF_BOOL_OBJECT(
            af_search_codes(af_codes_of(t.x[0]), af_codes_of(af_text_argument(t.h, t.x[1])), 0) >= 0);
    return AF_BOOL_OBJECT(search(t, 0, INT64_MAX) >= 0);
}

AfObject *af_do_find_item(AfTask t)
{
    return af_new_int(t.h, place_of_item(t));
}

AfObject *af_do_count_items(AfTask t)
{
    int64_t count = 0;
    for (int64_t at = -1; (at = search(t, at + 1, INT64_MAX)) >= 0;)
        count++;
    return af_new_int(t.h, count);
}

/* --- Changes --- */

static AfObject *take_out(AfHeap *h, AfList *list, int64_t at)
{
    AfObject *item = list->items[at];
    splice(h, list, at, 1, 0);
    return item;
}

AfObject *af_do_pop(AfTask t)
{
    AfList *list = AF_AS(AfList, t.x[0]);
    int64_t at = clamp(af_index_argument(t.h, t.x[1], t.how), list->size, -1, list->size);
    const char *if_empty = list->head.variety ? "pop from an empty deque" : "pop from empty list";
    bool is_deletion = t.x[1] && !t.how;
    if ((at < 0 || at == list->size) && is_deletion)
        af_throw(t.h, "IndexError", "an index out of range");
    if (at < 0 || at == list->size)
        af_throw_verbatim(t.h, "IndexError", list->size ? "pop index out of range" : if_empty);
    return take_out(t.h, list, at);
}

AfObject *af_do_remove(AfTask t)
{
    af_release(t.h, take_out(t.h, AF_AS(AfList, t.x[0]), place_of_item(t)));
    return AF_NONE_OBJECT;
}

AfObject *af_do_insert(AfTask t)
{
    AfList *list = AF_AS(AfList, t.x[0]);
    int64_t at = clamp(af_index_argument(t.h, t.x[1], 0), list->size, 0, list->size);
    splice(t.h, list, at, 0, 1);
    list->items[at] = af_retain(t.x[2]);
    return AF_NONE_OBJECT;
}

/* The items may be the list's own. */
AfObject *af_do_extend(AfTask t)
{
    AfList *list = AF_AS(AfList, t.x[0]);
    reserve(t.h, list, af_items_in(t.h, t.x[1]).n, false);
    AfItems more = af_items_in(t.h, t.x[1]);
    copy_items(af_items_in(t.h, t.x[0]), list->size, more);
    list->size += more.n;
    return AF_NONE_OBJECT;
}

static void delete_spaced(AfList *list, AfSlice s)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < s.count; i++)
        list->items[s.start + i * s.step] = NULL;
    for (int64_t i = 0; i < list->size; i++)
        if (list->items[i])
            list->items[kept++] = list->items[i];
    list->size = kept;
}

/* (list, start, stop, step, items), or without items to delete. They are in another list. */
AfObject *af_do_set_slice(AfTask t)
{
    AfList *list = AF_AS(AfList, t.x[0]);
    AfSlice s = af_slice_of(t.h, t.x + 1, list->size);
    AfItems items = t.x[4] ? af_items_in(t.h, t.x[4]) : (AfItems){0};
    if (s.step != 1 && t.x[4] && items.n != s.count)
        af_throw(t.h, "ValueError", "a sequence of another size than the extended slice");
    for (int64_t i = 0; i < s.count; i++)
        af_release(t.h, list->items[s.start + i * s.step]);
    if (s.step == 1)
        splice(t.h, list, s.start, s.count, items.n);
    else if (!t.x[4])
        delete_spaced(list, s);
    for (int64_t i = 0; i < items.n; i++)
        list->items[s.start + i * s.step] = af_retain(items.at[i]);
    return AF_NONE_OBJECT;
}

void af_reverse_items(AfItems items)
{
    for (int64_t i = 0, k = items.n - 1; i < k; i++, k--) {
        AfObject *first = items.at[i];
        items.at[i] = items.at[k];
        items.at[k] = first;
    }
}

AfObject *af_do_reverse(AfTask t)
{
    af_reverse_items(af_items_in(t.h, t.x[0]));
    return AF_NONE_OBJECT;
}
