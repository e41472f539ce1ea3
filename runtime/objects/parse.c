/* parse.c - int() and float() of strings. */
#include "objects/internal.h"

#include <math.h>

enum { NO_DIGIT = 36, LONGEST_QUOTE = 200 };

static uint32_t small_letter(uint32_t code)
{
    return code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code;
}

/* The decimal digits of every script come in runs of ten, from zero up. */
static uint32_t digit_value(const AfHeap *h, uint32_t code)
{
    AfCharacterRun run = af_character(h, code);
    if (run.traits & AF_CHAR_DECIMAL)
        return (code - (code < 0x80 ? (uint32_t)'0' : run.first)) % 10;
    code = small_letter(code);
    return code >= 'a' && code <= 'z' ? code - 'a' + 10 : NO_DIGIT;
}

/* Moves digits from the text to the writer, without the single underscores between them, and counts them. */
static int64_t take_digits(AfHeap *h, AfCodes *text, uint32_t base)
{
    for (int64_t count = 0;; count++) {
        int64_t skips = count && text->n && *text->at == '_';
        uint32_t value = text->n > skips ? digit_value(h, text->at[skips]) : NO_DIGIT;
        if (value >= base)
            return count;
        af_put_code(h, '0' + value);
        *text = (AfCodes){text->at + skips + 1, text->n - skips - 1};
    }
}

/* str.strip() also takes the separators of ASCII, which numbers may not have around them. */
static AfCodes trimmed(AfHeap *h, const AfObject *o)
{
    AfCodes text = af_codes_of(af_text_argument(h, o));
    for (int64_t i = 0; i < text.n; i++)
        if (text.at[i] >= 0x1c && text.at[i] <= 0x1f)
            return text;
    return af_without_spaces(h, text);
}

/* Takes off a prefix such as 0x, if it agrees with the base, and returns the base. */
static uint32_t take_prefix(AfCodes *text, uint32_t base)
{
    uint32_t letter = text->n > 1 && *text->at == '0' ? small_letter(text->at[1]) : 0;
    uint32_t named = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 0;
    if (!named || (base && base != named))
        return base;
    *text = (AfCodes){text->at + 2, text->n - 2};
    af_accept(text, "_");
    return named;
}

AfObject *af_do_parse_int(AfTask t)
{
    AfHeap *h = t.h;
    AfCodes text = trimmed(h, t.x[0]);
    int64_t asked = af_index_argument(h, t.x[1], 10);
    if (asked < 0 || asked == 1 || asked > NO_DIGIT)
        af_throw(h, "ValueError", "int() base must be >= 2 and <= 36, or 0");
    bool is_negative = af_accept(&text, "+-") == '-';
    uint32_t named = take_prefix(&text, (uint32_t)asked), base = named ? named : 10;
    int64_t n = take_digits(h, &text, base);
    AfWhole size = 0;
    for (int64_t i = 0; i < n && size <= UINT64_MAX; i++)
        size = size * base + (h->codes[i] - '0');
    if (!n || text.n || (!named && size && h->codes[0] == '0')) {
        h->ncodes = 0;
        af_put_printf(h, "invalid literal for int() with base %d: ", (int)asked);
        int64_t mark = h->ncodes;
        af_show(h, t.x[0], AF_AS_REPR);
        af_finish_text(h, mark, (AfSpec){.precision = LONGEST_QUOTE});
        af_throw_text(h, "ValueError", "invalid literal for int()");
    }
    if (size > (AfWhole)INT64_MAX + is_negative)
        af_throw(h, "OverflowError", "an int of more than 64 bits");
    return af_new_int(h, is_negative ? -size : size);
}

static bool spells(AfCodes text, const char *word)
{
    for (int64_t i = 0; i < text.n; i++)
        if (!word[i] || small_letter(text.at[i]) != (uint32_t)word[i])
            return false;
    return !word[text.n];
}

static bool take_decimal(AfHeap *h, AfCodes text)
{
    int64_t n = take_digits(h, &text, 10);
    if (af_accept(&text, ".")) {
        af_put_code(h, '.');
        n += take_digits(h, &text, 10);
    }
    if (n && af_accept(&text, "eE")) {
        af_put_utf8(h, af_accept(&text, "+-") == '-' ? "e-" : "e+");
        n = take_digits(h, &text, 10);
    }
    return n && !text.n;
}

AfObject *af_do_parse_float(AfTask t)
{
    AfCodes text = trimmed(t.h, t.x[0]);
    double sign = af_accept(&text, "+-") == '-' ? -1 : 1;
    if (spells(text, "inf") || spells(text, "infinity") || spells(text, "nan"))
        return af_new_float(t.h, copysign(spells(text, "nan") ? NAN : INFINITY, sign));
    if (!take_decimal(t.h, text)) {
        t.h->ncodes = 0;
        af_put_utf8(t.h, "could not convert string to float: ");
        af_show(t.h, t.x[0], AF_AS_REPR);
        af_throw_text(t.h, "ValueError", "could not convert string to float");
    }
    return af_new_float(t.h, sign * af_read_decimal(t.h, 0));
}
