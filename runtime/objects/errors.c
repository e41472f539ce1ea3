/* errors.c - exceptions as objects, for code that raises or catches them. */
#include "objects/internal.h"

static const char *const names[] = {AF_CATCHABLE_ERRORS};

static AfObject *field_of(const AfObject *error, int field)
{
    return AF_AS(const AfRecord, error)->items[field];
}

void af_show_error(AfHeap *h, const AfObject *error, AfManner manner)
{
    if (!field_of(error, AF_ERROR_ARGUMENTS))
        af_unsupported(h, "the text of this error");
    AfItems arguments = af_items_in(h, field_of(error, AF_ERROR_ARGUMENTS));
    bool has_name = manner != AF_AS_STR, is_quoted = has_name || af_class_traits(h, error) & AF_IS_KEY_ERROR;
    if (has_name)
        af_put_codes(h, af_codes_of(af_description_of(h, error)->items[0]));
    if (arguments.n > 1) {
        af_show(h, field_of(error, AF_ERROR_ARGUMENTS), manner);
        return;
    }
    af_put_utf8(h, has_name ? "(" : "");
    if (arguments.n)
        af_show(h, *arguments.at, is_quoted && !has_name ? AF_AS_REPR : manner);
    af_put_utf8(h, has_name ? ")" : "");
}

/* The number of the heap's error among those that can be caught, or -1. */
static int catchable_error(const AfHeap *h)
{
    for (int i = 0; i < (int)(sizeof names / sizeof *names); i++)
        if (h->error && !strcmp(h->error, names[i]))
            return i;
    return -1;
}

AfObject *af_after_error(const AfHeap *h, int64_t site)
{
    return site < 0 && catchable_error(h) >= 0 ? &af_singletons[AF_IS_UNBOUND].head : NULL;
}

/* (the class word and the number of fields of each error that can be caught, site) */
AfObject *af_do_caught(AfTask t)
{
    AfHeap *h = t.h;
    AfItems class = af_items_in(h, af_items_in(h, t.x[0]).at[catchable_error(h)]);
    AfRecord *error = af_new_record(h, AF_IS_INSTANCE, (uint32_t)(af_whole_of(class.at[0]) >> 32),
                                    (int64_t)af_whole_of(class.at[1]));
    af_put_utf8(h, h->message);
    error->items[AF_ERROR_MESSAGE] = af_take_string(h, 0);
    error->items[AF_ERROR_SITE] = af_retain(t.x[1]);
    if (h->argument) {
        AfRecord *arguments = af_new_record(h, AF_IS_TUPLE, 0, 1);
        arguments->items[0] = h->argument;
        error->items[AF_ERROR_ARGUMENTS] = &arguments->head;
    }
    h->error = NULL;
    h->argument = NULL;
    return &error->head;
}

/* The status is 1 for a code that is no int, which is shown. */
static void leave_program(AfHeap *h, const AfObject *error)
{
    AfItems arguments = af_items_in(h, field_of(error, AF_ERROR_ARGUMENTS));
    const AfObject *code = arguments.n == 1 ? *arguments.at : arguments.n ? error : AF_NONE_OBJECT;
    bool is_number = code->kind == AF_IS_INT || code->kind == AF_IS_BOOL;
    if (af_is_given(code) && !is_number) {
        af_show(h, code, AF_AS_STR);
        af_put_code(h, '\n');
        af_send(h, 2);
    }
    h->exit_status = is_number ? (int)(af_whole_of(code) & 255) : af_is_given(code);
    h->is_exit = true;
}

/* Nothing has caught it, so the call ends with the status of its site. */
AfObject *af_do_throw(AfTask t)
{
    AfHeap *h = t.h;
    const AfObject *error = t.x[0], *message = field_of(error, AF_ERROR_MESSAGE);
    char text[AF_MESSAGE_BYTES];
    if (af_class_traits(h, error) & AF_IS_EXIT && h->is_program)
        leave_program(h, error);
    h->site = (int64_t)af_whole_of(field_of(error, AF_ERROR_SITE));
    if (message) {
        const char *const *name = names;
        af_put_codes(h, af_codes_of(af_description_of(h, error)->items[0]));
        for (af_take_excerpt(h, 0, &text); strcmp(*name, text) != 0;)
            name++;
        af_put_codes(h, af_codes_of(message));
        af_throw(h, *name, "%s", af_take_excerpt(h, 0, &text));
    }
    const AfObject *arguments = field_of(error, AF_ERROR_ARGUMENTS);
    if (arguments && af_class_traits(h, error) & AF_SHOWS_ARGUMENTS && af_is_plain(arguments))
        af_show_error(h, error, AF_AS_STR);
    af_throw(h, NULL, "%s", af_take_excerpt(h, 0, &text));
}
