/* compare.c - equality, order, hashes and truth. */
#include "objects/internal.h"

#include <math.h>

enum { UNORDERED = 2 };

#define SIGN_OF(a, b) (((a) > (b)) - ((a) < (b)))

static bool holds(AfRelation relation, int sign)
{
    switch (relation) {
    case AF_LESS: return sign < 0;
    case AF_AT_MOST: return sign <= 0;
    case AF_EQUAL: return sign == 0;
    case AF_UNEQUAL: return sign != 0;
    case AF_GREATER: return sign == 1;
    default: return sign == 0 || sign == 1;
    }
}

static bool is_equality(AfRelation relation)
{
    return relation == AF_EQUAL || relation == AF_UNEQUAL;
}

/* --- Numbers and strings --- */

static double imag_of(const AfObject *o)
{
    return af_letter_of(o) == 'c' ? AF_AS(const AfNumberObject, o)->imag : 0;
}

/* Python compares an int and a float exactly. NumPy first rounds a Python number to its own precision. */
static long double comparable(const AfObject *o, const AfObject *other)
{
    if (o->kind != AF_IS_NUMPY && other->kind == AF_IS_NUMPY)
        return af_round_to(af_real_of(o), af_float_bytes(other));
    return af_is_whole(o) && o->kind != AF_IS_NUMPY ? (long double)af_whole_of(o) : af_real_of(o);
}

static int compare_numbers(const AfObject *a, const AfObject *b)
{
    if (af_is_whole(a) && af_is_whole(b))
        return SIGN_OF(af_whole_of(a), af_whole_of(b));
    long double x = comparable(a, b), y = comparable(b, a);
    return isunordered(x, y) || imag_of(a) != imag_of(b) ? UNORDERED : SIGN_OF(x, y);
}

static int compare_codes(AfCodes a, AfCodes b)
{
    for (int64_t i = 0; i < a.n && i < b.n; i++)
        if (a.at[i] != b.at[i])
            return SIGN_OF(a.at[i], b.at[i]);
    return SIGN_OF(a.n, b.n);
}

static bool is_nan(const AfObject *o)
{
    return af_letter_of(o) && (isnan(af_real_of(o)) || isnan(imag_of(o)));
}

/* --- Containers --- */

/* Boxing does not keep the identity of numbers, and that decides whether two NaNs match. */
bool af_matches(AfHeap *h, const AfObject *a, const AfObject *b)
{
    if (a == b)
        return true;
    if (af_relates(h, AF_EQUAL, a, b))
        return true;
    if (is_nan(a) && is_nan(b))
        af_unsupported(h, "a comparison of NaNs in containers");
    return false;
}

static AfItems fields_of(AfHeap *h, const AfObject *o)
{
    if (o->kind != AF_IS_INSTANCE)
        return af_items_in(h, o);
    return (AfItems){AF_AS(AfRecord, o)->items, AF_AS(AfRecord, af_description_of(h, o)->items[1])->size};
}

static bool relate_items(AfHeap *h, AfRelation relation, AfItems a, AfItems b)
{
    if (is_equality(relation) && a.n != b.n)
        return relation == AF_UNEQUAL;
    for (int64_t i = 0; i < a.n && i < b.n; i++) {
        if (!a.at[i] || !b.at[i])
            af_throw(h, "AttributeError", "an attribute that is not set");
        if (!af_matches(h, a.at[i], b.at[i]))
            return is_equality(relation) ? relation == AF_UNEQUAL : af_relates(h, relation, a.at[i], b.at[i]);
    }
    return holds(relation, SIGN_OF(a.n, b.n));
}

static bool is_within(AfHeap *h, const AfDict *part, const AfDict *whole)
{
    AF_EACH_ENTRY (entry, part) {
        const AfDictEntry *found = af_find_entry(h, whole, entry->key);
        if (!found || !af_matches(h, entry->value, found->value))
            return false;
    }
    return true;
}

static int compare_dicts(AfHeap *h, const AfDict *a, const AfDict *b)
{
    bool is_nested = a->size <= b->size ? is_within(h, a, b) : is_within(h, b, a);
    return is_nested ? SIGN_OF(a->size, b->size) : UNORDERED;
}

static bool has_fields_for(AfHeap *h, AfRelation relation, const AfObject *o)
{
    if (o->kind == AF_IS_INSTANCE)
        return af_class_traits(h, o) & (is_equality(relation) ? AF_EQUAL_BY_FIELDS : AF_ORDERED_BY_FIELDS);
    return o->kind == AF_IS_LIST || o->kind == AF_IS_TUPLE;
}

/* Whether `==` on it has a meaning that is not written here. */
static bool has_own_rules(AfHeap *h, const AfObject *o, const AfObject *other)
{
    if (o->kind == AF_IS_INSTANCE)
        return !(af_class_traits(h, o) & (AF_EQUAL_BY_FIELDS | AF_EQUAL_BY_IDENTITY));
    return o->kind == AF_IS_ARRAY || o->kind == AF_IS_VIEW || o->kind == AF_IS_RANGE ||
           (o->kind == AF_IS_DICT && o->variety == AF_COUNTER_DICT) ||
           (o->kind == AF_IS_NUMPY && (other->kind == AF_IS_LIST || other->kind == AF_IS_TUPLE));
}

bool af_relates(AfHeap *h, AfRelation relation, const AfObject *a, const AfObject *b)
{
    if (a->kind == AF_IS_INT && b->kind == AF_IS_INT && !a->variety && !b->variety)
        return holds(relation, SIGN_OF(AF_AS(AfNumberObject, a)->whole, AF_AS(AfNumberObject, b)->whole));
    if (a->kind == AF_IS_FLOAT && b->kind == AF_IS_FLOAT) {
        double x = AF_AS(AfNumberObject, a)->real, y = AF_AS(AfNumberObject, b)->real;
        return holds(relation, isunordered(x, y) ? UNORDERED : SIGN_OF(x, y));
    }
    if (a->kind == AF_IS_TEXT && b->kind == AF_IS_TEXT)
        return holds(relation, compare_codes(af_codes_of(a), af_codes_of(b)));
    char ours = af_letter_of(a), theirs = af_letter_of(b);
    if (ours && theirs && (is_equality(relation) || (ours != 'c' && theirs != 'c')))
        return holds(relation, compare_numbers(a, b));
    if (has_own_rules(h, a, b) || has_own_rules(h, b, a))
        af_unsupported(h, "this comparison");

    bool is_keyed = a->kind == AF_IS_SET || (a->kind == AF_IS_DICT && is_equality(relation));
    bool are_alike = a->kind == b->kind && (a->variety == b->variety || a->kind == AF_IS_TUPLE || is_keyed);
    if (are_alike && (is_keyed || has_fields_for(h, relation, a))) {
        AfVisit visit;
        af_visit(h, &visit, a);
        bool answer = is_keyed ? holds(relation, compare_dicts(h, AF_AS(AfDict, a), AF_AS(AfDict, b)))
                               : relate_items(h, relation, fields_of(h, a), fields_of(h, b));
        h->visits = visit.outer;
        return answer;
    }
    if (!is_equality(relation))
        af_throw(h, "TypeError", "there is no order between '%s' and '%s'", af_kind_name(a), af_kind_name(b));
    return holds(relation, a != b);
}

AfObject *af_do_relate(AfTask t)
{
    return AF_BOOL_OBJECT(af_relates(t.h, t.how, t.x[0], t.x[1]));
}

/* --- Hashes. Only equal objects have to agree, as no order depends on them --- */

static uint64_t hash_number(AfHeap *h, const AfObject *o)
{
    const AfNumberObject *number = AF_AS(const AfNumberObject, o);
    if (af_is_whole(o))
        return (uint64_t)number->whole;
    if (is_nan(o))
        af_unsupported(h, "a NaN as a key");
    bool is_integral = number->real == trunc(number->real) && fabs(number->real) < 0x1p64;
    return is_integral ? (uint64_t)(AfWhole)number->real : af_mix(0, (uint64_t)number->whole);
}

uint64_t af_hash_of(AfHeap *h, const AfObject *o)
{
    uint64_t hash = 1;
    if (af_letter_of(o))
        return hash_number(h, o);
    if (o->kind == AF_IS_TEXT) {
        for (int64_t i = 0; i < af_codes_of(o).n; i++)
            hash = hash * 1000003 + af_codes_of(o).at[i];
        return af_mix(0, hash);
    }
    int64_t traits = o->kind == AF_IS_INSTANCE ? af_class_traits(h, o) : 0;
    if (o->kind == AF_IS_TUPLE || traits & AF_HASHED_BY_FIELDS) {
        AfItems items = fields_of(h, o);
        AfVisit visit;
        af_visit(h, &visit, o);
        for (int64_t i = 0; i < items.n && items.at[i]; i++)
            hash = af_mix(hash, af_hash_of(h, items.at[i]));
        h->visits = visit.outer;
        return hash;
    }
    if (o->kind == AF_IS_INSTANCE && !(traits & (AF_EQUAL_BY_FIELDS | AF_EQUAL_BY_IDENTITY)))
        af_unsupported(h, "a key with an __eq__ of its own");
    if ((o->kind >= AF_IS_LIST && o->kind <= AF_IS_ARRAY) || o->kind == AF_IS_VIEW ||
        traits & AF_EQUAL_BY_FIELDS)
        af_throw(h, "TypeError", "unhashable type: '%s'", af_kind_name(o));
    return af_mix(0, (uintptr_t)o);
}

/* Of an option such as `reverse`, which may be left out. */
bool af_is_true(AfHeap *h, const AfObject *o)
{
    return af_index_argument(h, o, 0);
}
