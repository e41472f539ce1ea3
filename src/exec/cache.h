/* cache.h - object files on disk, by their keys. Whatever goes wrong there, an entry is merely missing. */
#ifndef AF_EXEC_CACHE_H
#define AF_EXEC_CACHE_H

#include "codegen/codegen.h"

typedef struct {
    AfContext *cx;       /* which owns all of it */
    const char *path;    /* or NULL if the environment gives none */
    const char *problem; /* why it is not used, or NULL */
    int folder;          /* a descriptor; negative if there is a problem, or no folder yet */
    int64_t limit;       /* bytes */
} AfCache;

typedef struct {
    int64_t entries, bytes;
} AfCacheUsage;

/* The cache that the environment asks for now. Its folder is made when something is first stored. */
AfCache af_open_cache(AfContext *cx);

AfBytes af_load_entry(const AfCache *cache, AfDigest key); /* empty if there is none */
void af_store_entry(AfCache *cache, AfDigest key, AfBytes object);

/* Removes the entries that were used longest ago until at most `bytes` are left, and says what is. Files that
 * are not the cache's own are neither touched nor counted. */
AfCacheUsage af_trim_cache(const AfCache *cache, int64_t bytes);

#endif
