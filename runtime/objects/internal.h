/* internal.h - what the parts of the object runtime offer one another.
 * Arguments are borrowed, and results are new references unless it says otherwise. An error leaves by
 * af_throw, and what was half made stays on the heap. */
#ifndef AF_OBJECTS_INTERNAL_H
#define AF_OBJECTS_INTERNAL_H

#include "objects/object.h"

#include <setjmp.h>
#include <string.h>

__extension__ typedef __int128 AfWhole; /* holds both signed and unsigned words */

#define AF_AS(type, object) ((type *)(object))

enum { AF_ON_THE_STACK = -2 }; /* the count of an int that is only looked up */

/* --- heap.c --- */

/* Makes the current function return `failure` if af_throw is called from here on. */
#define AF_ON_ERROR_RETURN(h, failure) \
    jmp_buf escape; \
    (h)->escape = &escape; \
    (h)->ncodes = 0; \
    (h)->visits = NULL; \
    if (_setjmp(escape)) \
    return failure

_Noreturn void af_throw(AfHeap *h, const char *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The text that the writer holds is the argument, to the letter of Python's. Libraries report the summary. */
_Noreturn void af_throw_text(AfHeap *h, const char *error, const char *summary);

/* The same for a text that never varies. */
_Noreturn void af_throw_verbatim(AfHeap *h, const char *error, const char *text);

/* Python would go on here, and this runtime cannot. */
_Noreturn void af_unsupported(AfHeap *h, const char *what);

void *af_try_to_allocate(AfHeap *h, size_t bytes); /* or NULL */
void *af_allocate(AfHeap *h, size_t bytes);
void af_deallocate(AfHeap *h, void *memory, size_t bytes);
void *af_reallocate(AfHeap *h, void *memory, size_t old_bytes, size_t bytes);

/* The size of `n` things, which throws if that is beyond any memory. */
size_t af_bytes_for(AfHeap *h, AfWhole n, size_t each);

void *af_new_object(AfHeap *h, AfObjectKind kind, uint32_t variety, size_t bytes); /* zeroed */
AfRecord *af_new_record(AfHeap *h, AfObjectKind kind, uint32_t variety, int64_t size);
AfObject *af_new_pair(AfHeap *h, AfObject *first, AfObject *second);

static inline AfObject *af_retain(void *object)
{
    AfObject *o = object;
    if (o && o->count >= 0)
        o->count++;
    return o;
}

/* Returns whether that was the last reference. */
static inline bool af_drop_count(AfObject *o)
{
    if (!o || o->count <= 0)
        return false;
    return !--o->count;
}

static inline void af_release(AfHeap *h, void *object)
{
    if (af_drop_count(object))
        af_heap_free(h->call, object);
}

typedef struct AfVisit {
    const struct AfVisit *outer;
    const AfObject *container;
    int depth;
} AfVisit;

/* Enters a container, until `h->visits = visit->outer`. Throws where Python's recursion would end. */
void af_visit(AfHeap *h, AfVisit *visit, const AfObject *container);

/* --- numbers.c --- */

extern AfNumberObject af_singletons[4];

#define AF_NONE_OBJECT (&af_singletons[0].head)
#define AF_BOOL_OBJECT(truth) (&af_singletons[(truth) ? 3 : 2].head)

AfObject *af_new_int(AfHeap *h, AfWhole number);
AfObject *af_new_float(AfHeap *h, double number);

/* NumPy's letter for the kind of a number, or 0 for another object. */
char af_letter_of(const AfObject *o);
int af_float_bytes(const AfObject *o); /* of one part */
bool af_is_whole(const AfObject *o);
AfWhole af_whole_of(const AfObject *o);
double af_real_of(const AfObject *o);
double af_round_to(double x, int bytes);
AfNumberObject af_read_element(uint32_t dtype, const char *address);

static inline bool af_is_given(const AfObject *argument)
{
    return argument && argument->kind != AF_IS_NONE;
}

/* These throw a TypeError for an object of another kind. */
int64_t af_index_argument(AfHeap *h, const AfObject *o, int64_t otherwise);
double af_real_argument(AfHeap *h, const AfObject *o);
const AfString *af_text_argument(AfHeap *h, const AfObject *o);

/* --- compare.c --- */

typedef enum { AF_LESS, AF_AT_MOST, AF_EQUAL, AF_UNEQUAL, AF_GREATER, AF_AT_LEAST } AfRelation;

bool af_relates(AfHeap *h, AfRelation relation, const AfObject *a, const AfObject *b);
bool af_matches(AfHeap *h, const AfObject *a, const AfObject *b); /* as the items of containers do */
bool af_is_true(AfHeap *h, const AfObject *o);
uint64_t af_hash_of(AfHeap *h, const AfObject *o);

static inline uint64_t af_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

/* --- image.c --- */

const AfRecord *af_description_of(const AfHeap *h, const AfObject *instance);
int64_t af_class_traits(const AfHeap *h, const AfObject *instance);
AfCharacterRun af_character(const AfHeap *h, uint32_t code);

/* --- lists.c --- */

typedef struct {
    AfObject **at;
    int64_t n;
} AfItems;

typedef struct {
    int64_t start, count, step;
} AfSlice;

AfItems af_items_in(AfHeap *h, const AfObject *sequence); /* a list or a tuple */
AfSlice af_slice_of(AfHeap *h, AfObject *const bounds[3], int64_t size);
AfList *af_new_list(AfHeap *h, int64_t room);
void af_push(AfHeap *h, AfList *list, AfObject *item); /* takes the reference over */
void af_reverse_items(AfItems items);

/* --- dicts.c --- */

AfDictEntry *af_find_entry(AfHeap *h, const AfDict *dict, const AfObject *key); /* or NULL */
AfDictEntry *af_find_int_quickly(const AfDict *dict,
                                 int64_t key); /* NULL unless it is where it is first sought */
void af_store_entry_in(AfHeap *h, AfDict *dict, AfObject *key, AfObject *value);
_Noreturn void af_throw_missing(AfHeap *h, const AfObject *key);

/* The table lies behind the entries, in one piece of memory. */
#define AF_BYTES_PER_ENTRY (sizeof(AfDictEntry) + 2 * sizeof(uint32_t))

#define AF_EACH_ENTRY(entry, dict) \
    for (AfDictEntry *entry = (dict)->entries; entry && entry < (dict)->entries + (dict)->filled; entry++) \
        if (entry->key)

/* --- writer.c: text grows at the end of the heap's `codes`. A *mark* is an earlier value of `ncodes` --- */

typedef struct {
    const uint32_t *at;
    int64_t n;
} AfCodes;

static inline AfCodes af_codes_of(const void *text)
{
    return (AfCodes){AF_AS(const AfString, text)->codes, AF_AS(const AfString, text)->size};
}

static inline size_t af_string_bytes(int64_t room)
{
    return sizeof(AfString) + (size_t)room * sizeof(uint32_t);
}

AfObject *af_new_string(AfHeap *h, AfCodes codes);
AfString *af_new_blank_string(AfHeap *h, AfWhole size);
void af_put_code(AfHeap *h, uint32_t code);
void af_put_codes(AfHeap *h, AfCodes codes);
void af_put_utf8(AfHeap *h, const char *bytes);
void af_put_printf(AfHeap *h, const char *format, ...) __attribute__((format(printf, 2, 3)));
void af_insert_codes(AfHeap *h, int64_t mark, uint32_t code, int64_t times);
AfObject *af_take_string(AfHeap *h, int64_t mark);
int af_encode(uint32_t code, char bytes[4]); /* returns their number */

/* Takes the text since a mark, cut to fit a message. */
const char *af_take_excerpt(AfHeap *h, int64_t mark, char (*excerpt)[AF_MESSAGE_BYTES]);

/* --- strings.c --- */

int64_t af_search_codes(AfCodes text, AfCodes part, int64_t from); /* or -1 */
AfCodes af_without_spaces(const AfHeap *h, AfCodes text);

/* --- digits.c --- */

/* A finite number without its sign: a first digit, the others behind the point, and a power of ten. */
typedef struct {
    char digits[24];
    int n, exponent;
} AfDigits;

AfDigits af_shortest_digits(double x, int bytes); /* that tell it from other floats of that size */
AfDigits af_rounded_digits(double x, int n);      /* up to 23 */
AfDigits af_without_zeros(AfDigits d);            /* at the end */
void af_put_positional(AfHeap *h, AfDigits d);    /* with a point, even if nothing follows */
void af_put_scientific(AfHeap *h, AfDigits d, bool has_point, int exponent_width);

/* As printf writes it for 'e' or 'f', in any locale. */
void af_put_decimal(AfHeap *h, double x, char type, int64_t precision, bool has_point);
double af_read_decimal(AfHeap *h, int64_t mark); /* takes that back, or any digits with an exponent */

/* --- show.c and show_array.c --- */

typedef enum { AF_AS_STR, AF_AS_REPR, AF_AS_ASCII } AfManner;

void af_show(AfHeap *h, const AfObject *o, AfManner manner);
void af_show_real(AfHeap *h, double x, int bytes, bool ends_in_zero);
void af_show_array(AfHeap *h, const AfArrayObject *array, AfManner manner);
void af_put_dtype(AfHeap *h, uint32_t dtype);
const char *af_kind_name(const AfObject *o);
bool af_is_plain(
    const AfObject *o); /* None, a number, a string or a tuple of those, which can always be shown */

/* --- errors.c and system.c --- */

void af_show_error(AfHeap *h, const AfObject *error, AfManner manner);

/* What a failed call returns: NULL, or the mark for unbound if the error can be caught and the site is
 * negative. */
AfObject *af_after_error(const AfHeap *h, int64_t site);

void af_send(AfHeap *h, int descriptor); /* writes out all that the writer holds, to 1 or 2 */
void af_seed(AfHeap *h, AfTwister *twister, const AfObject *number); /* or with none, from the system */

/* --- format.c --- */

/* A format specification. What is left out is 0, or for the precision -1. */
typedef struct {
    uint32_t fill, align, sign, grouping, type;
    bool has_fill, has_zero, is_alternate, hides_negative_zero;
    int64_t width, precision, least_digits;
} AfSpec;

void af_put_formatted(AfHeap *h, const AfObject *o, AfCodes text); /* by the text of a specification */
void af_put_whole(AfHeap *h, AfWhole number, AfSpec spec);
void af_put_real(AfHeap *h, double x, AfSpec spec);
void af_finish_text(AfHeap *h, int64_t mark, AfSpec spec); /* cuts and pads it */
int64_t af_read_count(AfHeap *h, AfCodes *text);           /* takes digits off the front; -1 for none */
uint32_t af_accept(AfCodes *text,
                   const char *characters); /* takes one of them, or any for NULL; or gives 0 */

/* --- The operations --- */

typedef struct {
    AfHeap *h;
    int how; /* the row's datum */
    AfObject *const *x;
} AfTask;

typedef AfObject *AfOperation(AfTask t);

enum { AF_LEFT = 1, AF_RIGHT = 2, AF_BOTH_SIDES = 3, AF_OR_THROW = 4 };
enum { AF_TO_UPPER, AF_TO_LOWER, AF_TO_CAPITAL, AF_TO_TITLE, AF_TO_OTHER_CASE };

#define OPERATION(home, name, signature, function, ...) AfOperation af_do_##function;
#include "objects/operations.def"
#undef OPERATION

#endif
