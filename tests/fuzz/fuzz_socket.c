/*
 * Sends packets to the collector's main loop, at $AFTERLOG_SOCKET, and starts no workers. Each
 * takes four bytes of input: what to send, its type, its value, and the descriptor to pass.
 */
#include <sys/mman.h>
#include <sys/socket.h>

#include "collectord/base/files.h"
#include "collectord/daemon/clients/exit_watch.h"
#include "collectord/daemon/collector.h"
#include "collectord/daemon/socket/connections.h"
#include "collectord/daemon/socket/listener.h"
#include "collectord/daemon/waiters.h"
#include "shm/format/owner.h"
#include "tests/fuzz/fuzz.h"

static struct config config;
static struct listener listener;
static int descriptors[4] = {-1};

int LLVMFuzzerInitialize(int *argc, char ***argv) { /* NOLINT(readability-non-const-parameter) */
    (void)argc;
    (void)argv;
    config_init(&config);
    copy_string(config.socket, sizeof config.socket, getenv("AFTERLOG_SOCKET"));
    descriptors[1] = memfd_create("afterlog-00000000-0000000000000001", 0);
    descriptors[2] = memfd_create("afterlog-00000000-0000000000000002", 0);
    descriptors[3] = memfd_create("afterlog-", 0);
    auto_free char *path = string_printf("/proc/self/fd/%d", descriptors[1]);
    auto_fclose FILE *owner = fopen(path, "r+e");
    if (!owner || segment_take_ownership(fileno(owner)) < 0 ||
        listener_open(&listener, &config, -1) < 0)
        abort();
    return 0;
}

static void act(struct collector *collector, int *fd, const uint8_t *step, size_t left) {
    if (step[0] % 8 == 0) {
        close_fd(fd);
        *fd = collector_connect(config.socket, SOCK_NONBLOCK);
    } else if (step[0] % 8 == 1) {
        send(*fd, step + 4, min_size(left - 4, step[1]), MSG_NOSIGNAL);
    } else if (step[0] % 8 == 2) {
        exit_watch_catch_up(collector);
    } else {
        struct message message = {.type = step[1] % 11,
                                  .value = step[2] % 2 ? getpid() : (int8_t)step[2]};
        message_send(*fd, message, descriptors[step[3] % ARRAY_SIZE(descriptors)]);
    }
    connections_drain(collector, -1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct collector_options options = {.quiet = true};
    struct collector *collector = collector_new(&config, &options);
    collector->listener = listener;
    collector->clients_per_user = 2;
    if (sd_event_new(&collector->event) < 0 || connections_listen(collector) < 0)
        abort();
    auto_close int fd = collector_connect(config.socket, SOCK_NONBLOCK);
    for (size_t at = 0; at + 4 <= size; at += 4)
        act(collector, &fd, data + at, size - at);
    waiters_catch_up(collector);
    waiters_answer(collector);
    collector_free(collector);
    return 0;
}
