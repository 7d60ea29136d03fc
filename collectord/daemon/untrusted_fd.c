#include "collectord/daemon/untrusted_fd.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#define CLOSER_STACK_SIZE ((size_t)256 << 10)

bool is_shared_memory(int fd) {
    return fcntl(fd, F_GET_SEALS) >= 0;
}

static void *close_now(void *fd) {
    close((int)(intptr_t)fd);
    return NULL;
}

void close_untrusted(int fd) {
    if (fd < 0)
        return;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_SIZE);
    pthread_t closer;
    if (is_shared_memory(fd) ||
        pthread_create(&closer, &attributes, close_now, (void *)(intptr_t)fd) != 0)
        close(fd);
    pthread_attr_destroy(&attributes);
}
