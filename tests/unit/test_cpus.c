/* test_cpus.c - the size of the pool, on made-up /proc and /sys trees. */
#include "threads.h"
#include "unit.h"

#include <ftw.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const char *path, *text;
} File;

static void write_file(const char *root, File file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, file.path);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *stream = fopen(path, "w");
    ck_assert_ptr_nonnull(stream);
    fputs(file.text, stream);
    fclose(stream);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

/* The list of files ends with an empty one. */
static int threads_with(const char *setting, const File *files)
{
    ck_assert_int_eq(setting ? setenv("ANFORA_NUM_THREADS", setting, true) : unsetenv("ANFORA_NUM_THREADS"),
                     0);
    char root[] = P_tmpdir "/anfora-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    for (; files->path; files++)
        write_file(root, *files);
    int threads = af_count_threads(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return threads;
}

static int within_affinity(int threads)
{
    cpu_set_t allowed;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    return threads < CPU_COUNT(&allowed) ? threads : CPU_COUNT(&allowed);
}

#define GROUPS "proc/self/cgroup"
#define TREE "sys/fs/cgroup/"

static const File no_files[1];

static const struct {
    int limit;
    File files[4];
} machines[] = {
    {1, {{GROUPS, "0::/\n"}, {TREE "cpu.max", "50000 100000\n"}}},
    {2, {{GROUPS, "0::/a\n"}, {TREE "a/cpu.max", "100001 100000\n"}}},
    {1, {{GROUPS, "0::/a/b\n"}, {TREE "a/b/cpu.max", "max 100000\n"}, {TREE "a/cpu.max", "1000 1000\n"}}},
    {1,
     {{GROUPS, "5:pids:/\n4:cpu,cpuacct:/not/mounted\n"},
      {TREE "cpu/cpu.cfs_quota_us", "1000\n"},
      {TREE "cpu/cpu.cfs_period_us", "1000\n"}}},
    {AF_MAX_TILES,
     {{GROUPS, "1:cpu:/\n"},
      {TREE "cpu/cpu.cfs_quota_us", "-1\n"},
      {TREE "cpu/cpu.cfs_period_us", "1000\n"}}},
    {AF_MAX_TILES, {{GROUPS, "3:cpuset:/a\n0::/\n"}, {TREE "a/cpu.max", "1000 1000\n"}}},
    {AF_MAX_TILES, {{GROUPS, "nonsense\n0::/"}, {TREE "cpu.max", "1000 0"}}},
};

START_TEST(quotas_limit_the_threads)
{
    ck_assert_int_eq(threads_with(NULL, machines[_i].files), within_affinity(machines[_i].limit));
}
END_TEST

START_TEST(affinity_limits_the_threads)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_int_eq(threads_with(NULL, no_files), 1);
}
END_TEST

START_TEST(a_positive_setting_overrides_the_machine)
{
    ck_assert_int_eq(threads_with("1", no_files), 1);
    ck_assert_int_eq(threads_with("7", machines[0].files), 7);
    ck_assert_int_eq(threads_with("99999999999999999999", no_files), AF_MAX_TILES);
    static const char *const ignored[] = {"", "0", "-3", "many"};
    for (int i = 0; i < COUNT(ignored); i++)
        ck_assert_int_eq(threads_with(ignored[i], no_files), within_affinity(AF_MAX_TILES));
}
END_TEST

void add_cpus_tests(TCase *tests)
{
    tcase_add_loop_test(tests, quotas_limit_the_threads, 0, COUNT(machines));
    tcase_add_test(tests, affinity_limits_the_threads);
    tcase_add_test(tests, a_positive_setting_overrides_the_machine);
}
