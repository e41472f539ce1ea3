/* print.h - what the printer shares with the reader and the verifier.
 *
 *   entry @f(%0) {                            untyped
 *       %1 = py.getattr(%0, 'real')
 *       py.keep(1, %1)                        a result that nothing uses needs no name
 *       return %1
 *   }
 *   entry @g(%0: i64) {                       typed
 *       %1: bool = lt(%0, i64 10)
 *       switch(%1, @then, @else)()
 *   }
 *   graph @then() {
 *       @join(f64 0.5)                        a jump
 *   }
 *
 * Python's constants are its literals. An object that has none is described, as in <code 'inner'>, and reads
 * back as a stand-in with the same description. A comment runs from # to the end of its line. */
#ifndef AF_IR_PRINT_H
#define AF_IR_PRINT_H

#include "ir/text.h"

/* The name of the capsules that are stand-ins. Each points to its description. */
#define AF_STAND_IN "anfora.stand_in"

/* The names under which a module prints. Making them does not need the module to be well formed. */
typedef struct {
    AfContext *cx;
    AfGraphs order;      /* the graphs that the main entry can reach */
    const char **graphs; /* by id */
    const char **nodes;  /* by id; NULL for one that needs no name, or is in none of those graphs */
} AfNames;

AfNames af_name_module(AfContext *cx, const AfModule *m);
const char *af_print_node(const AfNames *names, const AfNode *n);

/* The type of an application that is printed without a name. */
AfType af_implied_type(AfPrim prim);

#endif
