/* cache.c - one folder, with a file for each entry: a checksum of the key and the object, then the object.
 *
 * Processes share it without locks. An entry is written under another name and then renamed, and the checksum
 * catches what a crash leaves half done. Entries are machine code, so only those are read that nobody but the
 * user could have written. The *ledger* grows by a byte for each block that is stored: its size tells when
 * the folder has to be trimmed, which saves looking at every file each time. */
#include "exec/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum { BLOCK = 4096, USUAL_LIMIT = 256 << 20, KEY_DIGITS = 2 * sizeof(AfDigest) };
enum { CAUTIOUSLY = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC };

static const char suffix[] = ".anfora", ledger_name[] = "ledger.anfora";

/* --- The folder --- */

static const char *setting(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static int64_t read_limit(const char *text)
{
    static const char units[] = "KMG";
    char *end;
    int64_t count = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, Py_TOUPPER(*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    return end == text || end[unit != NULL] || count < 0 || count > INT64_MAX >> shift ? -1 : count << shift;
}

/* A home that is missing is not made, and under sudo, that of another user is left alone. */
static void find_path(AfCache *cache)
{
    const char *own = setting("ANFORA_CACHE_DIR"), *shared = setting("XDG_CACHE_HOME"),
               *home = setting("HOME");
    struct stat status;
    if (own)
        cache->path = af_format(cache->cx, "%s", own);
    else if (shared && *shared == '/')
        cache->path = af_format(cache->cx, "%s/anfora", shared);
    else if (home && !stat(home, &status) && status.st_uid == geteuid())
        cache->path = af_format(cache->cx, "%s/.cache/anfora", home);
    else
        cache->problem = "HOME is missing or is another user's, and ANFORA_CACHE_DIR is not set";
}

static const char *reason_to_distrust(int file, struct stat *status)
{
    return fstat(file, status)                     ? strerror(errno)
           : status->st_uid != geteuid()           ? "it belongs to another user"
           : status->st_mode & (S_IWGRP | S_IWOTH) ? "other users can write to it"
                                                   : NULL;
}

static void close_file(void *file)
{
    close((int)(intptr_t)file);
}

/* Like openat, but the context closes it. */
static int open_in(AfContext *cx, int folder, const char *name, int flags)
{
    int file = openat(folder, name, flags, 0600);
    if (file >= 0)
        af_defer(cx, close_file, (void *)(intptr_t)file);
    return file;
}

/* All else goes through the descriptor, so the folder cannot be swapped once it has been checked. */
static void open_folder(AfCache *cache)
{
    int folder = open_in(cache->cx, AT_FDCWD, cache->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        cache->problem = errno == ENOENT ? NULL : strerror(errno);
    else if (!(cache->problem = reason_to_distrust(folder, &(struct stat){0})))
        cache->folder = folder;
}

static void make_folder(AfCache *cache)
{
    for (const char *end = cache->path; *end;) {
        end = strchrnul(end + 1, '/');
        mkdir(af_format(cache->cx, "%.*s", (int)(end - cache->path), cache->path), 0700);
    }
    open_folder(cache);
}

AfCache af_open_cache(AfContext *cx)
{
    const char *limit = setting("ANFORA_CACHE_SIZE");
    AfCache cache = {cx, .folder = -1, .limit = limit ? read_limit(limit) : USUAL_LIMIT};
    find_path(&cache);
    if (cache.limit <= 0)
        cache.problem =
            cache.limit ? "ANFORA_CACHE_SIZE is not a size such as 500M" : "ANFORA_CACHE_SIZE is 0";
    if (!cache.problem)
        open_folder(&cache);
    return cache;
}

/* --- Its size --- */

typedef struct {
    const char *name;
    int64_t blocks, last_use;
} File;

static int64_t blocks_for(size_t bytes)
{
    return (int64_t)(bytes / BLOCK) + 1;
}

/* An entry, or what a writer that died has left. */
static bool is_ours(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS &&
           !strncmp(name + KEY_DIGITS, suffix, strlen(suffix));
}

static int by_last_use(const void *a, const void *b)
{
    int64_t x = ((const File *)a)->last_use, y = ((const File *)b)->last_use;
    return (x > y) - (x < y);
}

static void close_listing(void *listing)
{
    closedir(listing);
}

AfCacheUsage af_trim_cache(const AfCache *cache, int64_t bytes)
{
    DIR *listing = fdopendir(openat(cache->folder, ".", O_RDONLY | O_CLOEXEC));
    AfCacheUsage usage = {0};
    if (!listing)
        return usage;
    af_defer(cache->cx, close_listing, listing);
    AF_VECTOR(File) files = {0};
    struct stat status;
    for (const struct dirent *found; (found = readdir(listing));) {
        if (!is_ours(found->d_name) || fstatat(cache->folder, found->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        File file = {af_format(cache->cx, "%s", found->d_name), blocks_for((size_t)status.st_size),
                     status.st_atim.tv_sec * 1000 + status.st_atim.tv_nsec / 1000000};
        AF_PUSH(cache->cx, files, file);
        usage = (AfCacheUsage){usage.entries + 1, usage.bytes + file.blocks * BLOCK};
    }
    if (files.n)
        qsort(files.at, files.n, sizeof *files.at, by_last_use);
    AF_EACH (file, files)
        if (usage.bytes > bytes && (!unlinkat(cache->folder, file.name, 0) || errno == ENOENT))
            usage = (AfCacheUsage){usage.entries - 1, usage.bytes - file.blocks * BLOCK};
    if (!bytes)
        unlinkat(cache->folder, ledger_name, 0);
    return usage;
}

/* Enters an entry in the ledger, and if need be frees a quarter of the cache. An empty ledger may be one that
 * was lost, so then the folder is counted too. */
static bool make_room(const AfCache *cache, int64_t blocks)
{
    int ledger = open_in(cache->cx, cache->folder, ledger_name, O_WRONLY | O_CREAT | O_APPEND | CAUTIOUSLY);
    int64_t used = lseek(ledger, 0, SEEK_END), most = cache->limit / BLOCK;
    if (used < 0 || blocks > most)
        return false;
    if (!used || used + blocks > most) {
        AfCacheUsage left = af_trim_cache(cache, Py_MAX((most - blocks) * BLOCK / 4 * 3, 1));
        if (ftruncate(ledger, left.bytes / BLOCK))
            return false;
    }
    return write(ledger, af_alloc(cache->cx, (size_t)blocks), (size_t)blocks) == blocks;
}

/* --- Entries --- */

static const char *name_of(AfContext *cx, AfDigest key)
{
    return af_format(cx, "%016" PRIx64 "%016" PRIx64 "%s", key.words[0], key.words[1], suffix);
}

static AfDigest checksum(AfDigest key, AfBytes object)
{
    return af_digest((AfBytes){(const char *)&key, sizeof key}, object);
}

AfBytes af_load_entry(const AfCache *cache, AfDigest key)
{
    AfDigest stored;
    struct stat status;
    int file = open_in(cache->cx, cache->folder, name_of(cache->cx, key), O_RDONLY | CAUTIOUSLY);
    if (reason_to_distrust(file, &status) || status.st_size <= (off_t)sizeof stored ||
        status.st_size > cache->limit)
        return (AfBytes){0};
    size_t size = (size_t)status.st_size - sizeof stored;
    char *start = af_alloc(cache->cx, size);
    if (readv(file, (struct iovec[]){{&stored, sizeof stored}, {start, size}}, 2) != status.st_size)
        return (AfBytes){0};
    AfDigest found = checksum(key, (AfBytes){start, size});
    if (memcmp(&found, &stored, sizeof stored) != 0)
        return (AfBytes){0};
    /* Few file systems would note the use by themselves. */
    futimens(file, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    return (AfBytes){start, size};
}

void af_store_entry(AfCache *cache, AfDigest key, AfBytes object)
{
    AfDigest sum = checksum(key, object);
    size_t size = sizeof sum + object.size;
    if (cache->folder < 0 && !cache->problem)
        make_folder(cache);
    if (!make_room(cache, blocks_for(size)))
        return;
    const char *name = name_of(cache->cx, key), *draft = af_format(cache->cx, "%s.%d", name, (int)getpid());
    int file = open_in(cache->cx, cache->folder, draft, O_WRONLY | O_CREAT | O_EXCL | CAUTIOUSLY);
    struct iovec parts[] = {{&sum, sizeof sum}, {(void *)object.start, object.size}};
    if (writev(file, parts, 2) != (ssize_t)size || renameat(cache->folder, draft, cache->folder, name))
        unlinkat(cache->folder, draft, 0);
}
