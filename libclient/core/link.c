#include "libclient/core/link.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/descriptor.h"
#include "libclient/core/guard.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "shm/base/util.h"

/* How soon a waiting process notices that the collector has died. */
#define WAIT_SLICE_NS (20 * NS_PER_MS)

/* What root, too, looks like from a user namespace. */
#define UNMAPPED_UID 65534

static struct descriptor connection = {.fd = -1};
static bool has_said_hello;
static pid_t collector_pid;
static bool allows_any_successor;

static bool is_connected(void) {
    struct pollfd peer = {.fd = descriptor_get(&connection)};
    return peer.fd >= 0 && poll(&peer, 1, 0) != 1;
}

/* The socket of `afterlog run` is in a shared folder, where another user may take a removed name.
 */
static bool is_impostor(uid_t uid) {
    return *settings.run && uid != 0 && uid != UNMAPPED_UID && uid != geteuid() && uid != getuid();
}

bool link_open(void) {
    if (is_connected())
        return true;
    descriptor_close(&connection);
    has_said_hello = false;
    int fd = collector_connect(settings.socket, SOCK_NONBLOCK);
    if (fd < 0)
        return false;
    descriptor_adopt(&connection, fd);
    struct ucred peer = {0};
    getsockopt(connection.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (is_impostor(peer.uid)) {
        descriptor_close(&connection);
        return false;
    }
    store_relaxed(&collector_pid, peer.pid);
    return true;
}

bool link_connect(void) {
    if (!link_open())
        return false;
    if (has_said_hello)
        return true;
    has_said_hello = true;
    /* Before the hello, on which the collector may already find evidence that is held. */
    if (load_relaxed(&allows_any_successor))
        link_allow_tracing();
    /* With no descriptor left to send, a collector that has the segment knows us by our pid. */
    return message_send(connection.fd, (struct message){.type = MESSAGE_HELLO}, segment_fd()) == 0;
}

void link_forget_parent(void) {
    allows_any_successor = false;
    descriptor_close(&connection);
}

void link_allow_tracing(void) {
    /* Naming init would allow every process. */
    pid_t pid = load_relaxed(&collector_pid);
    if (pid > 1)
        prctl(PR_SET_PTRACER, (unsigned long)pid, 0, 0, 0);
}

void link_allow_tracing_to_the_end(void) {
    store_relaxed(&allows_any_successor, true);
    /* A connection that waited in systemd's socket has as its peer whoever listened before. */
    pid_t running = collector_running_pid(settings.socket);
    if (running > 0)
        store_relaxed(&collector_pid, running);
    link_allow_tracing();
}

bool link_notify(enum message_type type) {
    struct guard guard;
    if (!guard_lock(&guard))
        return false;
    int result = link_connect() ? message_send(connection.fd, (struct message){.type = type}, -1)
                                : -ENOTCONN;
    guard_unlock(&guard);
    /* A full queue holds earlier notices, and any one makes the collector look at everything. */
    return result == 0 || result == -EAGAIN;
}

struct collector_facts link_facts(void) {
    static struct collector_info info; /* too large for a signal stack of the program's */
    struct collector_facts facts = {.crash_timeout_ms = DEFAULT_CRASH_TIMEOUT_MS};
    struct guard guard;
    if (guard_lock(&guard)) {
        if (collector_info_read(settings.socket, &info) == 0) {
            facts.crash_timeout_ms = info.crash_timeout_ms;
            copy_string(facts.host, sizeof facts.host, info.host);
        }
        guard_unlock(&guard);
    }
    if (!facts.host[0])
        gethostname(facts.host, sizeof facts.host - 1);
    return facts;
}

static bool collector_is_there(void) {
    struct guard guard;
    if (!guard_lock(&guard))
        return false;
    bool connected = is_connected();
    guard_unlock(&guard);
    return connected;
}

int link_wait(struct evidence *evidence, uint32_t sequence, int64_t deadline_ns) {
    /* The acquire pairs with the collector's release of the evidence: its copy is complete. */
    while (load_acquire(&evidence->state) == EVIDENCE_HELD &&
           load_relaxed(&evidence->sequence) == sequence) {
        int64_t left_ns = deadline_ns - clock_ns(CLOCK_MONOTONIC);
        if (left_ns <= 0)
            return -ETIMEDOUT;
        struct timespec slice = {.tv_nsec = left_ns < WAIT_SLICE_NS ? left_ns : WAIT_SLICE_NS};
        if (syscall(SYS_futex, &evidence->state, FUTEX_WAIT, EVIDENCE_HELD, &slice, NULL, 0) < 0 &&
            errno == ETIMEDOUT && !collector_is_there())
            return -ENOTCONN;
    }
    return 0;
}

/* Announcements use a new connection, since a child of fork or vfork may have none. */
void link_announce(enum message_type type, pid_t parent, pid_t child) {
    struct guard guard;
    guard_begin(&guard);
    int fd = collector_connect(settings.socket, SOCK_NONBLOCK);
    if (fd >= 0) {
        message_send(fd, (struct message){.type = type, .value = child, .sender_pid = parent}, -1);
        close(fd);
    }
    guard_end(&guard);
}
