/* opt.h - passes over typed graphs. */
#ifndef AF_OPT_OPT_H
#define AF_OPT_OPT_H

#include "ir/graph.h"

void af_simplify(AfModule *m);
void af_dce(AfModule *m);
void af_hoist(AfModule *m);
void af_count_references(AfModule *m);

#endif
