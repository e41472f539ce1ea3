/* cpus.c - how many threads are worth running.
 * A container often sees all of its host's CPUs but has the time of only a few, and more threads than that
 * would be throttled in mid-job. A file that is missing or malformed sets no limit. */
#include "threads.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *open_file(const char *root, const char *folder, const char *group, const char *name)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s%s%s/%s", root, folder, group, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

typedef struct {
    long first, second;
} Numbers;

/* The start of a file, which is then closed. What is missing or not a number reads as 0. */
static Numbers read_numbers(FILE *file)
{
    Numbers numbers = {0, 0};
    if (!file)
        return numbers;
    char text[64], *rest;
    if (fgets(text, sizeof text, file)) {
        numbers.first = strtol(text, &rest, 10);
        numbers.second = strtol(rest, NULL, 10);
    }
    fclose(file);
    return numbers;
}

/* The CPUs' worth of time that one control group grants, rounded up, in version 2 or else in version 1. */
static long group_quota(const char *root, const char *group)
{
    Numbers max = read_numbers(open_file(root, "/sys/fs/cgroup", group, "cpu.max"));
    long quota = max.first, period = max.second;
    if (!quota) {
        quota = read_numbers(open_file(root, "/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us")).first;
        period = read_numbers(open_file(root, "/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us")).first;
    }
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : LONG_MAX;
}

/* A line reads "id:controllers:group". Version 2 lists no controllers. */
static bool controls_cpu(const char *line)
{
    return strstr(line, "::/") || strstr(line, "cpu:/") || strstr(line, ":cpu,");
}

/* Lowers a number of CPUs to the quotas of this process's control groups and of their ancestors. */
static long within_quotas(const char *root, long cpus)
{
    FILE *file = open_file(root, "/proc/self", "", "cgroup");
    if (!file)
        return cpus;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *group = strchr(line, '/');
        if (!group || !controls_cpu(line))
            continue;
        for (char *end = group + strcspn(group, "\n"); end; end = strrchr(group, '/')) {
            *end = '\0';
            long quota = group_quota(root, group);
            cpus = quota < cpus ? quota : cpus;
        }
    }
    fclose(file);
    return cpus;
}

static long allowed_cpus(void)
{
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return known ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
}

int af_count_threads(const char *root)
{
    const char *setting = getenv("ANFORA_NUM_THREADS");
    long threads = setting ? strtol(setting, NULL, 10) : 0;
    if (threads < 1)
        threads = within_quotas(root, allowed_cpus());
    return threads < AF_MAX_TILES ? (int)threads : AF_MAX_TILES;
}

bool af_has_fma(void)
{
#ifdef __x86_64__
    return __builtin_cpu_supports("fma");
#else
    return true;
#endif
}

void af_fence(void)
{
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}
