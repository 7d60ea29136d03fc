#include "libclient/adapters/cuda/buffers.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "shm/base/util.h"

struct buffer {
    _Alignas(16) uint8_t bytes[BUFFER_SIZE];
    TAILQ_ENTRY(buffer) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Oldest first, which is the order in which most come back. */
static TAILQ_HEAD(, buffer) lent = TAILQ_HEAD_INITIALIZER(lent);
static size_t lent_count;
static struct buffer spare; /* for when malloc() fails */
static bool is_spare_lent;

uint8_t *buffers_lend(void) {
    struct buffer *buffer = malloc(sizeof *buffer);
    pthread_mutex_lock(&lock);
    if (!buffer && !is_spare_lent) {
        buffer = &spare;
        is_spare_lent = true;
    }
    if (buffer) {
        TAILQ_INSERT_TAIL(&lent, buffer, link);
        store_relaxed(&lent_count, lent_count + 1);
    }
    pthread_mutex_unlock(&lock);
    return buffer ? buffer->bytes : NULL;
}

void buffers_take_back(const uint8_t *bytes) {
    pthread_mutex_lock(&lock);
    struct buffer *buffer = TAILQ_FIRST(&lent);
    while (buffer && buffer->bytes != bytes)
        buffer = TAILQ_NEXT(buffer, link);
    if (buffer) {
        TAILQ_REMOVE(&lent, buffer, link);
        store_relaxed(&lent_count, lent_count - 1);
    }
    is_spare_lent &= buffer != &spare;
    pthread_mutex_unlock(&lock);
    if (buffer != &spare)
        free(buffer);
}

size_t buffers_lent_count(void) {
    return load_relaxed(&lent_count);
}
