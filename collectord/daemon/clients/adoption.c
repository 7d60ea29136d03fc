#include "collectord/daemon/clients/adoption.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "collectord/base/segment_file.h"
#include "collectord/base/untrusted_fd.h"
#include "collectord/daemon/accounts.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/clients/exit_watch.h"
#include "collectord/daemon/clients/mount_view.h"
#include "collectord/daemon/tasks.h"
#include "shm/format/owner.h"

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

static void attach_to_process(struct client *client, int socket) {
    struct proc_stat stat;
    if (proc_stat_read(client->pid, &stat))
        client->start_ticks = stat.start_ticks;
    client->view = mount_view_of(client->pid);
    exit_watch_start(client, socket);
    /* If the process has ended, its pid may have led to another's files. */
    if (!segment_has_owner(client->segment.fd))
        client_release_view(client);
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
                                  .header = client_header_read(fd),
                                  .spool_fd = -1,
                                  .pid = pid};
        attach_to_process(client, socket);
        client_add(client);
        tasks_add_if_evidence(client);
        return 0;
    }
    close_untrusted(fd);
    identity_done(identity);
    return result;
}
