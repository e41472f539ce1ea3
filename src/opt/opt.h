/* opt.h - passes over typed graphs. */
#ifndef AF_OPT_OPT_H
#define AF_OPT_OPT_H

#include "ir/graph.h"

void af_simplify(AfModule *m);
void af_dce(AfModule *m);
void af_peel(AfModule *m);
void af_scalarise(AfModule *m);
void af_select_extremes(AfModule *m);
void af_count_whiles(AfModule *m);
void af_hoist(AfModule *m);
void af_contract_products(AfModule *m);
void af_count_references(AfModule *m);

/* With ANFORA_STRESS=k, a version's first run leaves at its k-th check, and each later run at the next. */
void af_stress(AfModule *m);
uint64_t af_stress_level(void); /* k, or 0 */
void af_leave_at_check(uint64_t k);

#endif
