#include "shm/format/message.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "shm/base/util.h"

#define LIST_READ_ATTEMPTS 3

union descriptor_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

void run_address_init(struct sockaddr_un *address, const char *token) {
    /* An abstract name, which leaves nothing behind. */
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    struct text name = text_over(address->sun_path + 1, sizeof address->sun_path - 1);
    text_append(&name, "afterlog-run-");
    text_append(&name, token);
}

int socket_address_init(struct sockaddr_un *address, const char *socket_path) {
    if (strlen(socket_path) >= sizeof address->sun_path)
        return -ENAMETOOLONG;
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    copy_string(address->sun_path, sizeof address->sun_path, socket_path);
    return 0;
}

int collector_connect(const char *socket_path, int flags) {
    struct sockaddr_un address;
    int result = socket_address_init(&address, socket_path);
    if (result < 0)
        return result;
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    if (fd < 0)
        return -errno;
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    result = -errno;
    close(fd);
    return result;
}

int message_send(int fd, struct message message, int passed_fd) {
    message.magic = MESSAGE_MAGIC;
    struct iovec data = {&message, sizeof message};
    struct msghdr packet = {.msg_iov = &data, .msg_iovlen = 1};
    union descriptor_room room = {.bytes = {0}};
    if (passed_fd >= 0) {
        room.header.cmsg_len = CMSG_LEN(sizeof(int));
        room.header.cmsg_level = SOL_SOCKET;
        room.header.cmsg_type = SCM_RIGHTS;
        memcpy(room.bytes + CMSG_LEN(0), &passed_fd, sizeof(int));
        packet.msg_control = &room;
        packet.msg_controllen = sizeof room;
    }
    return sendmsg(fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int message_receive(int fd, struct message *out, int *passed_fd) {
    struct message message;
    struct iovec data = {&message, sizeof message};
    union descriptor_room room;
    /* Without the padding there is room for one descriptor only; the kernel drops any others. */
    struct msghdr packet = {.msg_iov = &data,
                            .msg_iovlen = 1,
                            .msg_control = &room,
                            .msg_controllen = CMSG_LEN(sizeof(int))};
    *passed_fd = -1;
    ssize_t size = recvmsg(fd, &packet, MSG_CMSG_CLOEXEC);
    if (size < 0)
        return errno == ECONNRESET ? -EPIPE : -errno;
    if (packet.msg_controllen >= CMSG_LEN(sizeof(int)) && room.header.cmsg_type == SCM_RIGHTS)
        memcpy(passed_fd, room.bytes + CMSG_LEN(0), sizeof(int));
    if (size == 0)
        return -EPIPE;
    if (size != sizeof message || (packet.msg_flags & MSG_TRUNC) || message.magic != MESSAGE_MAGIC)
        return -EBADMSG;
    message.incident[sizeof message.incident - 1] = '\0';
    *out = message;
    return 0;
}

static int open_info(const char *socket_path) {
    char buffer[SOCKET_PATH_SIZE + sizeof COLLECTOR_INFO_SUFFIX];
    struct text path = text_over(buffer, sizeof buffer);
    text_append(&path, socket_path);
    text_append(&path, COLLECTOR_INFO_SUFFIX);
    return open(buffer, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int collector_info_read(const char *socket_path, struct collector_info *out) {
    int fd = open_info(socket_path);
    if (fd < 0)
        return -errno;
    ssize_t size = read(fd, out, sizeof *out);
    close(fd);
    if (size != sizeof *out || out->magic != MESSAGE_MAGIC)
        return -EBADMSG;
    out->host[sizeof out->host - 1] = '\0';
    out->store[sizeof out->store - 1] = '\0';
    return 0;
}

pid_t collector_running_pid(const char *socket_path) {
    int fd = open_info(socket_path);
    if (fd < 0)
        return 0;
    /* Only a write lock stands in the way of this one, and a mere reader cannot take that. */
    struct flock lock = {.l_type = F_RDLCK};
    bool is_locked = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
    close(fd);
    return is_locked ? lock.l_pid : 0;
}

int collector_info_write(int fd, const struct collector_info *info, const char *environment_list) {
    struct environment_list list = {0};
    copy_string(list.names, sizeof list.names, environment_list);
    list.hash = hash_string(list.names);
    const struct iovec parts[] = {{(void *)info, sizeof *info}, {&list, sizeof list}};
    ssize_t size = pwritev(fd, parts, ARRAY_SIZE(parts), 0);
    return size == sizeof *info + sizeof list ? 0 : size < 0 ? -errno : -ENOSPC;
}

void environment_list_read(const char *socket_path, struct environment_list *out) {
    int fd = open_info(socket_path);
    if (fd < 0) {
        memcpy(out->names, DEFAULT_ENVIRONMENT_LIST, sizeof DEFAULT_ENVIRONMENT_LIST);
        return;
    }
    bool whole = false;
    for (int attempt = 0; !whole && attempt < LIST_READ_ATTEMPTS; attempt++) {
        ssize_t size = pread(fd, out, sizeof *out, sizeof(struct collector_info));
        out->names[sizeof out->names - 1] = '\0';
        whole = size == sizeof *out && out->hash == hash_string(out->names);
    }
    close(fd);
    if (!whole)
        out->names[0] = '\0';
}
