#include "shm/message.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shm/util.h"

union descriptor_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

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

int collector_info_read(const char *socket_path, struct collector_info *out) {
    char buffer[SOCKET_PATH_SIZE + sizeof COLLECTOR_INFO_SUFFIX];
    struct text path = text_over(buffer, sizeof buffer);
    text_append(&path, socket_path);
    text_append(&path, COLLECTOR_INFO_SUFFIX);
    int fd = open(buffer, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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
