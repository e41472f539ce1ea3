/* forms.c - scalars whose class is known only when the code runs.
 * After `s = 0; s += a[i]`, s is an int or a NumPy float. A rule is tried for each form, and the results are
 * selected by the tag. They are mostly the same node, so the loop does one addition and no test. */
#include "infer/state.h"

enum { MOST_CHOICES = 32, MOST_OPERANDS = 3 };

/* A check, a watch or a note that some choices of forms asked for. */
typedef struct {
    AfPrim prim;
    uint32_t nin;
    AfNode **in;
    AfNode *when;
    uint32_t askers, last_asker;
} Guard;

typedef struct AfDeferred {
    AF_VECTOR(Guard) guards;
    uint32_t choice; /* counted from 1 */
    AfNode *when;
} AfDeferred;

static AfNode *tag_of(AfValue v)
{
    return af_has_choice(v.type) ? v.leaves[v.type->nleaves - 1] : NULL;
}

uint32_t af_forms(AfValue v)
{
    AfNode *tag = tag_of(v);
    return tag && tag->kind == AF_CONST ? 1u << tag->integer : v.type->forms;
}

AfNode *af_has_form(AfInfer *in, AfValue v, AfForm form)
{
    uint32_t forms = af_forms(v);
    if (forms == 1u << form || !(forms >> form & 1))
        return af_bool(&in->b, forms == 1u << form);
    return af_op2k(&in->b, AF_EQ, tag_of(v), form);
}

AfForm af_form(AfInfer *in, AfValue v)
{
    uint32_t forms = af_forms(v);
    if (!forms)
        af_decline(in, "%s where a number is expected", af_describe(in, v));
    if (forms & (forms - 1)) {
        in->split = v;
        af_decline(in, "a number whose type varies");
    }
    return __builtin_ctz(forms);
}

AfNode *af_number_in(AfInfer *in, AfValue v)
{
    AfType type = af_form_type(af_form(in, v));
    if (type == AF_VOID)
        af_decline(in, "None where a number is expected");
    return af_convert(&in->b, AF_EXACT, v.leaves[0], type);
}

static void emit_guard(AfInfer *in, Guard guard)
{
    AfBuilder *b = &in->b;
    AfNode **first = &guard.in[0];
    if (guard.prim == AF_CHECK)
        *first = af_op2(b, AF_OR, *first, af_op1(b, AF_NOT, guard.when));
    else
        *first = af_op2(b, AF_AND, *first, guard.when);
    af_guard(in, guard.prim, guard.nin, guard.in);
}

void af_guard(AfInfer *in, AfPrim prim, uint32_t nin, AfNode *const operands[])
{
    AfDeferred *d = in->deferred;
    if (prim != AF_CHECK && in->path.frame->scope->is_quiet)
        return;
    if (!d) {
        af_emit(&in->b, prim, AF_VOID, nin, operands);
        return;
    }
    size_t bytes = nin * sizeof(AfNode *);
    for (Guard *g = d->guards.at; g < d->guards.at + d->guards.n; g++) {
        if (g->prim == prim && g->nin == nin && !memcmp(g->in, operands, bytes)) {
            g->when = af_op2(&in->b, AF_OR, g->when, d->when);
            g->askers += g->last_asker != d->choice;
            g->last_asker = d->choice;
            return;
        }
    }
    AfNode **copy = memcpy(af_alloc(in->cx, bytes), operands, bytes);
    AF_PUSH(in->cx, d->guards, (Guard){prim, nin, copy, d->when, 1, d->choice});
}

typedef struct {
    AfInfer *in;
    AfRule *rule;
    int datum;
    AfValue args[MOST_OPERANDS], result;
} Trial;

static void run_trial(void *data)
{
    Trial *t = data;
    t->result = t->rule(t->in, t->datum, t->args);
}

/* Narrows the operands to the choice with this number, and returns whether they have those forms. */
static AfNode *choose(Trial *t, uint32_t choice, uint32_t n, const AfValue *args)
{
    AfInfer *in = t->in;
    AfNode *when = af_bool(&in->b, true);
    for (uint32_t i = 0; i < n; i++) {
        uint32_t forms = af_forms(args[i]), count = (uint32_t)__builtin_popcount(forms);
        t->args[i] = args[i];
        if (count < 2)
            continue;
        for (uint32_t skip = choice % count; skip; skip--)
            forms &= forms - 1;
        choice /= count;
        AfForm form = __builtin_ctz(forms);
        AfType type = af_form_type(form);
        AfNode *number = type == AF_VOID ? NULL : af_convert(&in->b, AF_EXACT, args[i].leaves[0], type);
        t->args[i] = af_scalar(in, form, number);
        when = af_op2(&in->b, AF_AND, when, af_has_form(in, args[i], form));
    }
    return when;
}

static bool is_same(AfValue x, AfValue y)
{
    return x.type == y.type &&
           (!x.type->nleaves || !memcmp(x.leaves, y.leaves, x.type->nleaves * sizeof(AfNode *)));
}

/* Only the exceptions to it need a test, and those fold once one operand's form is known. */
static AfValue most_usual(uint32_t n, const AfValue *values)
{
    uint32_t best = 0, most = 0;
    for (uint32_t i = 0; i < n; i++) {
        uint32_t count = 0;
        for (uint32_t k = 0; k < n; k++)
            count += is_same(values[i], values[k]);
        best = count >= most ? i : best;
        most = Py_MAX(most, count);
    }
    return values[best];
}

AfValue af_distribute(AfInfer *in, AfRule *rule, int datum, uint32_t n, const AfValue *args)
{
    uint32_t choices = 1, worked = 0;
    for (uint32_t i = 0; i < n; i++)
        choices *= (uint32_t)Py_MAX(1, __builtin_popcount(af_forms(args[i])));
    if (choices == 1 || choices > MOST_CHOICES)
        return rule(in, datum, args);

    AfDeferred deferred = {0}, *outer = in->deferred;
    Trial trial = {in, rule, datum, .result = {0}};
    AfValue results[MOST_CHOICES];
    AfNode *whens[MOST_CHOICES];
    for (uint32_t choice = 0; choice < choices; choice++) {
        deferred.choice = choice + 1;
        deferred.when = choose(&trial, choice, n, args);
        in->deferred = &deferred;
        bool works = af_try(in->cx, run_trial, &trial);
        in->deferred = outer;
        if (works) {
            results[worked] = trial.result;
            whens[worked++] = deferred.when;
        } else {
            af_check_not(in, deferred.when, in->failure, in->cx->why);
            in->failure = AF_EXIT_DECLINED;
        }
    }
    if (!worked)
        af_decline(in, "%s", in->cx->why);
    AF_EACH (guard, deferred.guards) {
        if (guard.askers == choices)
            guard.when = af_bool(&in->b, true);
        emit_guard(in, guard);
    }
    AfValue usual = most_usual(worked, results), result = usual;
    while (worked--)
        if (!is_same(results[worked], usual))
            result = af_merge(in, whens[worked], results[worked], result);
    return result;
}
