#include "collectord/daemon/symbol_caches.h"
#include "collectord/base/memory.h"

struct job_cache {
    LIST_ENTRY(job_cache) link;
    const struct account *user;
    uint64_t job;
    size_t worker_count;
    struct symbol_cache descriptors;
};

struct job_cache *job_cache_acquire(const struct client *client) {
    if (!client->header.may_have_peers)
        return NULL;
    struct job_cache *cache;
    LIST_FOREACH (cache, &client->collector->symbol_caches, link) {
        if (cache->user == client->user && cache->job == client->header.job)
            break;
    }
    if (!cache) {
        cache = xmalloc(sizeof *cache);
        *cache = (struct job_cache){
            .user = client->user, .job = client->header.job, .descriptors = symbol_cache_new()};
        LIST_INSERT_HEAD(&client->collector->symbol_caches, cache, link);
    }
    cache->worker_count++;
    return cache;
}

void job_cache_release(struct job_cache *cache) {
    if (cache)
        cache->worker_count--;
}

struct symbol_cache job_cache_descriptors(const struct job_cache *cache) {
    return cache ? cache->descriptors : NO_SYMBOL_CACHE;
}

void symbol_caches_advance(struct collector *collector) {
    FOREACH_SAFE(cache, LIST_FIRST(&collector->symbol_caches), LIST_NEXT) {
        symbol_cache_leave(&cache->descriptors);
        if (cache->worker_count)
            continue;
        LIST_REMOVE(cache, link);
        symbol_cache_done(&cache->descriptors);
        free(cache);
    }
}
