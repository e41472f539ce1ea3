/* text.h - IR as text, and the verifier. Whatever the printer writes, the reader reads back. */
#ifndef AF_IR_TEXT_H
#define AF_IR_TEXT_H

#include "ir/graph.h"

/* Prints the graphs that the main entry can reach, renumbered, into `cx`. */
const char *af_print(AfContext *cx, const AfModule *m);

/* Fails, naming the line, on text that is not IR. */
AfModule *af_read(AfContext *cx, const char *text);

/* Fails through `cx`, naming `stage` and the node, unless the module is well formed. */
void af_verify(AfContext *cx, const AfModule *m, const char *stage);

/* Whether ANFORA_DUMP, a list of stages with commas or "all", names this stage. */
bool af_dump_wanted(const char *stage);

/* To be called after each stage. Prints the module to stderr if it is wanted, and verifies it if
 * ANFORA_VERIFY is set. */
void af_stage_done(AfContext *cx, const AfModule *m, const char *stage);

#endif
