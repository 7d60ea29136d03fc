#include "collectord/daemon/clients.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/segment_file.h"
#include "collectord/base/untrusted_fd.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/connections.h"
#include "collectord/daemon/disconnect_order.h"
#include "collectord/daemon/kills.h"
#include "collectord/daemon/monitors/fault_watches.h"
#include "collectord/daemon/monitors/hangs.h"
#include "collectord/daemon/monitors/kernel_log.h"
#include "collectord/daemon/monitors/peers.h"
#include "collectord/daemon/monitors/process_tree.h"
#include "collectord/daemon/mount_view.h"
#include "collectord/daemon/outputs/systemd.h"
#include "collectord/daemon/process_end.h"
#include "collectord/daemon/tasks.h"
#include "shm/format/owner.h"

/* The wait doubles from 1 ms to a second. With a pidfd it ends there; without one it goes on. */
#define POLL_DOUBLINGS 10
/* For a preloaded parent to say how the child that it has just reaped ended. */
#define PARENT_TIMEOUT_NS (100 * NS_PER_MS)

static bool segment_file_init(struct segment_file *segment, int fd) {
    auto_free char *link = string_printf("/proc/self/fd/%d", fd);
    char target[PATH_MAX] = "";
    if (readlink(link, target, sizeof target - 1) < 0)
        return false;
    const char *name = strstr(path_base(target), SEGMENT_NAME_PREFIX);
    if (!name)
        return false;
    copy_string(segment->name, min_size(sizeof segment->name, strcspn(name, " ") + 1), name);
    segment->fd = fd;
    /* From the name, since the client may have scribbled over the header. */
    segment->id = segment_id_of_name(segment->name);
    return segment_name_is_valid(segment->name);
}

static void stop_watching(struct client *client) {
    client->exit_watch = sd_event_source_disable_unref(client->exit_watch);
    client->poll_timer = sd_event_source_disable_unref(client->poll_timer);
    close_fd(&client->pidfd);
}

void client_release_view(struct client *client) {
    /* The last reference to a namespace unmounts its file systems, which may take long. */
    close_untrusted(client->view.root_fd);
    close_untrusted(client->view.namespace_fd);
    client->view = (struct mount_view){-1, -1};
}

void client_free(struct client *client) {
    fdstore_remove(client);
    hang_watch_leave(client);
    fault_watch_leave(client);
    process_tree_on_free(client);
    close_fd(&client->spool_fd);
    LIST_REMOVE(client, link);
    client->user->client_count--;
    client->user->running_count -= !client->ended;
    stop_watching(client);
    close_fd(&client->segment.fd);
    client_release_view(client);
    identity_done(&client->identity);
    oom_counter_done(&client->oom);
    free(client);
}

void client_free_if_done(struct client *client) {
    if (client->ended && !client->task_count && !process_tree_holds(client))
        client_free(client);
}

static enum oom_source check_oom(const struct client *client) {
    kernel_log_catch_up(client->collector->kernel_log);
    enum oom_source source = oom_check(&client->collector->oom_log, &client->oom, client->pid);
    struct client *other;
    LIST_FOREACH (other, &client->collector->clients, link) {
        if (source == OOM_CGROUP_COUNTER && other != client)
            oom_counter_explain(&other->oom, &client->oom);
    }
    return source;
}

/* Only a process that is still in /proc can show whether it has called exec. */
static bool look_at_process(struct client *client, struct proc_stat *stat) {
    if (!proc_stat_read(client->pid, stat) || stat->start_ticks != client->start_ticks)
        return false;
    client->death.never_replaced |= stat->exiting && stat->only_forked;
    client->replaced_by_exec |= client->only_forked && !stat->only_forked;
    return true;
}

/* Its parent, of this very child; or a further ancestor, of its whole process group. */
static bool parent_has_said(const struct client *client, enum message_type type) {
    pid_t pid = 0;
    pid_t parent = 0;
    __typeof__(((struct segment_header *)0)->ancestor_pids) ancestors = {0};
    connections_drain_announcements(client->collector);
    bool has_said = READ_HEADER_FIELD(client->segment.fd, pid, pid) &&
                    READ_HEADER_FIELD(client->segment.fd, parent_pid, parent) &&
                    READ_HEADER_FIELD(client->segment.fd, ancestor_pids, ancestors) &&
                    kills_has(client->user->kills, type, parent, pid);
    for (size_t i = 0; i < ARRAY_SIZE(ancestors) && ancestors[i]; i++)
        has_said |= kills_has(client->user->kills, type, ancestors[i], 0);
    return has_said;
}

static int fatal_signal_of(const struct client *client) {
    int32_t signal = 0;
    return READ_HEADER_FIELD(client->segment.fd, fatal_signal, signal) && signal > 0 &&
                   signal < NSIG
               ? signal
               : -1;
}

static bool has_reached_exit(const struct client *client) {
    uint32_t exited = 0;
    return READ_HEADER_FIELD(client->segment.fd, exited, exited) && exited;
}

/* By its own word, or as a helper that its parent has ended. */
static bool is_end_ignored(const struct client *client) {
    uint32_t flags = 0;
    uint64_t magic = 0;
    /* A program that scribbles over its header must not hide its end. */
    if (!READ_HEADER_FIELD(client->segment.fd, magic, magic) || magic != SEGMENT_MAGIC ||
        !READ_HEADER_FIELD(client->segment.fd, flags, flags))
        return false;
    if (flags & SEGMENT_FLAG_IGNORE_END)
        return true;
    int signal = WTERMSIG(client->death.wait_status);
    return (flags & SEGMENT_FLAG_HELPER) && !client->death.oom &&
           (signal == SIGKILL || signal == SIGTERM || signal == SIGQUIT) &&
           parent_has_said(client, MESSAGE_KILLS);
}

static int64_t realtime_of_end(struct client *client) {
    disconnect_order_collect(client->collector);
    int64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (now_ns - client->disconnected_ns > DISCONNECT_AGE_MAX_NS)
        client->disconnected_ns = client->vanished_ns
                                      ? now_ns - (clock_ns(CLOCK_MONOTONIC) - client->vanished_ns)
                                      : now_ns;
    return client->disconnected_ns;
}

static void end(struct client *client, bool replaced, int wait_status) {
    struct death *death = &client->death;
    death->replaced = replaced;
    if (!replaced && wait_status < 0)
        wait_status = fatal_signal_of(client);
    death->wait_status = wait_status;
    death->realtime_ns = client->pid ? realtime_of_end(client) : 0;
    if (!replaced && wait_status < 0 && !has_reached_exit(client) &&
        parent_has_said(client, MESSAGE_KILLED))
        death->wait_status = SIGKILL;
    /* The kernel log names its victims, so it also tells of one that has been reaped. */
    bool log_may_tell = !replaced && death->wait_status < 0 && client->collector->oom_log.is_usable;
    if (death->wait_status == SIGKILL || log_may_tell)
        death->oom = check_oom(client);
    if (death->oom)
        death->wait_status = SIGKILL;
    bool is_ignored = !replaced && is_end_ignored(client);
    death->replaced |= is_ignored;
    if (death->realtime_ns && death->wait_status != 0)
        death_note(death, client->segment.fd);
    client->ended = true;
    client->user->running_count--;
    stop_watching(client);
    hang_watch_on_end(client);
    peers_on_death(client);
    process_tree_on_end(client, is_ignored);
    tasks_add_final(client);
}

static int on_poll(sd_event_source *source, uint64_t now_us, void *context);

static bool waits_for_parent(struct client *client) {
    if (!client->pid || has_reached_exit(client) || fatal_signal_of(client) > 0)
        return false;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!client->vanished_ns)
        client->vanished_ns = now_ns;
    int64_t left_ns = client->vanished_ns + PARENT_TIMEOUT_NS - now_ns;
    if (left_ns <= 0)
        return false;
    client->exit_watch = sd_event_source_disable_unref(client->exit_watch);
    timer_arm(client->collector->event, &client->poll_timer, left_ns, on_poll, client);
    return true;
}

/* Returns false if its process is gone, and then ends it: now, or if `may_wait`, perhaps shortly.
 */
static bool client_check(struct client *client, bool may_wait) {
    if (client->ended)
        return false;
    bool ended = pidfd_has_ended(client->pidfd);
    if (!ended && segment_has_owner(client->segment.fd))
        return true;
    /* What it became by exec may have said hello, and then the death is that program's. */
    connections_drain(client->collector, client->pid);

    struct proc_stat stat;
    bool exists = look_at_process(client, &stat) && !ended;
    bool replaced = client->replaced_by_exec || (exists && !stat.exiting);
    if (!replaced && !ended && (client->pidfd >= 0 || (exists && !stat.zombie)))
        return true;
    int wait_status =
        replaced ? -1 : death_wait_status(client->pidfd, client->pid, client->start_ticks);
    if (replaced || wait_status >= 0 || !may_wait || !waits_for_parent(client))
        end(client, replaced, wait_status);
    return false;
}

void client_catch_up(struct client *client) {
    client_check(client, false);
}

void clients_catch_up(struct collector *collector) {
    connections_drain(collector, -1);
    kernel_log_catch_up(collector->kernel_log);
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        client_check(client, false);
    }
}

static int on_exit_of_process(sd_event_source *source, int fd, uint32_t events, void *client) {
    (void)source;
    (void)fd;
    (void)events;
    client_check(client, true);
    return 0;
}

static int on_poll(sd_event_source *source, uint64_t now_us, void *context) {
    (void)source;
    (void)now_us;
    struct client *client = context;
    if (!client_check(client, true) || (client->polls == POLL_DOUBLINGS && client->pidfd >= 0))
        return 0;
    timer_arm(client->collector->event, &client->poll_timer, NS_PER_MS << client->polls, on_poll,
              client);
    client->polls += client->polls < POLL_DOUBLINGS;
    return 0;
}

void client_lost_connection(struct client *client) {
    struct proc_stat stat;
    look_at_process(client, &stat);
    client->polls = 0;
    timer_arm(client->collector->event, &client->poll_timer, 0, on_poll, client);
}

struct client *client_find(const struct collector *collector, pid_t pid) {
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        if (client->pid == pid && !client->ended)
            return client;
    }
    return NULL;
}

static struct client *find_adopted(const struct collector *collector,
                                   const struct segment_file *segment, ino_t inode) {
    struct client *client;
    LIST_FOREACH (client, &collector->clients, link) {
        if (client->inode == inode && client->segment.id == segment->id)
            return client;
    }
    return NULL;
}

struct client *client_of_segment(const struct collector *collector, int fd) {
    struct segment_file segment;
    struct stat status;
    return fstat(fd, &status) == 0 && segment_file_init(&segment, fd)
               ? find_adopted(collector, &segment, status.st_ino)
               : NULL;
}

static void watch(struct client *client, int socket) {
    struct collector *collector = client->collector;
    struct proc_stat stat;
    if (proc_stat_read(client->pid, &stat))
        client->start_ticks = stat.start_ticks;
    client->only_forked = READ_HEADER_FIELD(client->segment.fd, flags, client->flags) &&
                          (client->flags & SEGMENT_FLAG_FORKED);
    client->view = mount_view_of(client->pid);
    client->pidfd = pidfd_for(socket, client->pid);
    /* If it has ended, the pid may have led to another's files. */
    if (!segment_has_owner(client->segment.fd))
        client_release_view(client);
    if (client->pidfd >= 0 && sd_event_add_io(collector->event, &client->exit_watch, client->pidfd,
                                              EPOLLIN, on_exit_of_process, client) < 0)
        close_fd(&client->pidfd);
    oom_counter_init(&client->oom, &collector->oom_log, client->pid);

    struct client *earlier = client->pid ? client_find(collector, client->pid) : NULL;
    if (earlier && earlier->user == client->user && !segment_has_owner(earlier->segment.fd) &&
        pidfd_may_be_same(earlier->pidfd, client->pidfd))
        earlier->replaced_by_exec = true;
    if (socket < 0)
        client_lost_connection(client);
}

static bool is_segment_of(int fd, uid_t uid, struct segment_file *segment, struct stat *status) {
    return is_shared_memory(fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR &&
           fstat(fd, status) == 0 && status->st_uid == uid && segment_file_init(segment, fd);
}

int client_adopt(struct collector *collector, int fd, struct identity *identity, pid_t pid,
                 int socket) {
    struct account *user = account_get(collector, identity->uid);
    struct segment_file segment;
    struct stat status;
    int result = 0;
    if (!is_segment_of(fd, identity->uid, &segment, &status)) {
        result = -EINVAL;
        account_count_refusal(collector, user, REFUSED_MESSAGE);
    } else if (find_adopted(collector, &segment, status.st_ino)) {
        result = 0;
    } else if (user->client_count >= collector->clients_per_user) {
        result = -EMFILE;
        account_count_refusal(collector, user, REFUSED_CLIENT);
    } else {
        struct client *client = xmalloc(sizeof *client);
        *client = (struct client){.collector = collector,
                                  .user = user,
                                  .identity = *identity,
                                  .segment = segment,
                                  .inode = status.st_ino,
                                  .spool_fd = -1,
                                  .pid = pid};
        watch(client, socket);
        peers_admit(client);
        hang_watch_join(client);
        process_tree_add(client);
        LIST_INSERT_HEAD(&collector->clients, client, link);
        user->client_count++;
        user->running_count++;
        tasks_add_if_evidence(client);
        fdstore_add_soon(collector);
        return 0;
    }
    close_untrusted(fd);
    identity_done(identity);
    return result;
}
