#include "collectord/store/thread_cache.h"

#include <pthread.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/string_index.h"
#include "collectord/model/format.h"

#define THREAD_SIZE_MAX ((size_t)64 << 10)
#define ENTRIES_MAX 256

/* As the collector writes them. No string can hold these, since its quotes would be escaped. */
#define FIRST_THREAD "{\"threads\":[{\"tid\":"
#define NEXT_THREAD ",{\"tid\":"
#define ADDRESS "\"address\":\"0x"

struct thread_cache {
    pthread_mutex_t lock;
    struct string_index texts;
    struct stacks *entries[ENTRIES_MAX];
};

struct thread_cache *thread_cache_new(void) {
    struct thread_cache *cache = xcalloc(1, sizeof *cache);
    pthread_mutex_init(&cache->lock, NULL);
    return cache;
}

void thread_cache_free(struct thread_cache *cache) {
    if (!cache)
        return;
    for (size_t i = 0; i < cache->texts.count; i++)
        stacks_free(cache->entries[i]);
    string_index_done(&cache->texts);
    free(cache);
}

/* The first thread's text without its id and addresses, if it is the one that is wanted. */
static const char *read_key(const struct incident *incident, int64_t tid,
                            char text[THREAD_SIZE_MAX]) {
    auto_close int fd = incident_open(incident, STACKS_FILE);
    ssize_t size = fd < 0 ? -1 : read(fd, text, THREAD_SIZE_MAX - 1);
    if (size < (ssize_t)sizeof FIRST_THREAD)
        return NULL;
    text[size] = '\0';
    char *key;
    if (!starts_with(text, FIRST_THREAD) ||
        (strtol(text + strlen(FIRST_THREAD), &key, 10) != tid && tid))
        return NULL;
    char *end = strstr(key, NEXT_THREAD);
    if (end)
        *end = '\0';
    else if ((size_t)size == THREAD_SIZE_MAX - 1)
        return NULL;
    char *out = key;
    const char *in = key;
    for (const char *found; (found = strstr(in, ADDRESS));) {
        size_t length = (size_t)(found - in) + sizeof ADDRESS - 1;
        memmove(out, in, length);
        out += length;
        in += length + strspn(in + length, "0123456789abcdef");
    }
    memmove(out, in, strlen(in) + 1);
    return key;
}

const struct stack_thread *thread_cache_read(struct thread_cache *cache,
                                             const struct incident *incident, int64_t tid,
                                             struct stacks **own, char **problem) {
    char text[THREAD_SIZE_MAX];
    const char *key = read_key(incident, tid, text);
    size_t number;
    pthread_mutex_lock(&cache->lock);
    struct stacks *stacks =
        key && string_index_find(&cache->texts, key, &number) ? cache->entries[number] : NULL;
    pthread_mutex_unlock(&cache->lock);
    *own = stacks ? NULL : incident_read_thread(incident, tid, problem);
    if (!*own)
        return stacks ? stacks->threads : NULL;
    stacks = *own;
    pthread_mutex_lock(&cache->lock);
    if (key && cache->texts.count < ENTRIES_MAX && !string_index_find(&cache->texts, key, NULL)) {
        cache->entries[string_index_add(&cache->texts, key)] = stacks;
        *own = NULL;
    }
    pthread_mutex_unlock(&cache->lock);
    return stacks->threads;
}
