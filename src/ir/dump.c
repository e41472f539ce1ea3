/* dump.c - ANFORA_DUMP and ANFORA_VERIFY. Both are read anew after each stage. */
#include "ir/text.h"

bool af_dump_wanted(const char *stage)
{
    const char *list = getenv("ANFORA_DUMP");
    while (list && *list) {
        size_t length = strcspn(list, ",");
        if ((length == 3 && !strncmp(list, "all", 3)) ||
            (length == strlen(stage) && !strncmp(list, stage, length)))
            return true;
        list += length + (list[length] == ',');
    }
    return false;
}

void af_stage_done(AfContext *cx, const AfModule *m, const char *stage)
{
    if (af_dump_wanted(stage))
        fprintf(stderr, "# after %s\n%s\n", stage, af_print(cx, m));
    if (getenv("ANFORA_VERIFY"))
        af_verify(cx, m, stage);
}
