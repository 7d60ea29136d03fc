#include "libclient/crash/peers.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/link.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "shm/job/slurm.h"

#define TERMINATION_ROUNDS 25
#define TERMINATION_ROUND_US 20000

static bool is_rank(void) {
    return may_have_peers(&settings.place.launch, settings.place.rank);
}

/* Any answer will do, and so will the end of whoever was asked. */
static void await_answer(int fd, int64_t deadline_ns) {
    for (int64_t left_ns; (left_ns = deadline_ns - clock_ns(CLOCK_MONOTONIC)) > 0;)
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(left_ns / NS_PER_MS)) >=
                0 ||
            errno != EINTR)
            return;
}

static bool is_known_to_collector(void) {
    struct guard guard;
    if (!guard_lock(&guard))
        return false;
    bool connected = link_connect();
    guard_unlock(&guard);
    return connected;
}

/* The question uses a new connection, since nobody reads from the lasting one. */
static int report_end(int end, int64_t deadline_ns) {
    int fd = collector_connect(settings.socket, SOCK_NONBLOCK);
    if (fd < 0)
        return fd;
    struct message message = {.type = MESSAGE_RANK_ENDS, .value = end};
    int result = message_send(fd, message, -1);
    if (result == 0) {
        await_answer(fd, deadline_ns);
        result = recv(fd, &message, sizeof message, 0) == sizeof message ? message.value : -EPIPE;
    }
    close(fd);
    return result;
}

void peers_await_copies(int end, int64_t deadline_ns) {
    if (!is_rank() || !is_known_to_collector())
        return;
    /* At a time limit every rank gets the signal, and soon saves itself. The rest need saving. */
    for (int round = 0; report_end(end, deadline_ns) == RANKS_GO_ON && (end & RANK_IS_TERMINATED) &&
                        clock_ns(CLOCK_MONOTONIC) < deadline_ns;
         round++) {
        end = round < TERMINATION_ROUNDS ? RANK_IS_TERMINATED : 0;
        sleep_us(TERMINATION_ROUND_US);
    }
}

void peers_await_copies_at_exit(int code) {
    if (is_rank())
        peers_await_copies(exit_code_is_termination(code) ? RANK_IS_TERMINATED : RANK_IS_AT_FAULT,
                           clock_ns(CLOCK_MONOTONIC) + link_facts().crash_timeout_ms * NS_PER_MS);
}

void peers_await_report(int64_t deadline_ns) {
    int fd = is_rank() && *settings.run && !run_is_slurms(settings.run)
                 ? socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)
                 : -1;
    if (fd < 0)
        return;
    struct sockaddr_un address;
    run_address_init(&address, settings.run);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        await_answer(fd, deadline_ns);
    close(fd);
}

bool peers_have_failed(void) {
    const struct segment_header *header = segment_header();
    int64_t saved_ns = header ? load_relaxed(&header->peer_note.monotonic_ns) : 0;
    return saved_ns > 0 && clock_ns(CLOCK_MONOTONIC) - saved_ns < CONSEQUENCE_WINDOW_NS;
}
