#include "collectord/daemon/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "collectord/store/support.h"

static int write_info(struct listener *listener, const struct config *config) {
    auto_free char *path = concat(config->socket, COLLECTOR_INFO_SUFFIX, NULL);
    auto_close int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0)
        return -errno;
    /* A lock of the process, which its workers do not inherit, so a successor can start at once. */
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return errno == EAGAIN || errno == EACCES ? -EADDRINUSE : -errno;
    struct collector_info info = {.magic = MESSAGE_MAGIC,
                                  .crash_timeout_ms = (uint32_t)config->crash_timeout_ms};
    gethostname(info.host, sizeof info.host - 1);
    copy_string(info.store, sizeof info.store, config->dir);
    int result = collector_info_write(fd, &info, config->environment);
    if (result < 0)
        return result;
    listener->info_fd = fd;
    fd = -1;
    return 0;
}

static int bind_socket(struct listener *listener, const char *path) {
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
        return -ENOTSOCK;
    unlink(path);
    struct sockaddr_un address;
    socket_address_init(&address, path);
    listener->socket_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Only root can act for other users. */
    mode_t mask = umask(geteuid() == 0 ? 0111 : 0177);
    int bound = bind(listener->socket_fd, (struct sockaddr *)&address, sizeof address);
    umask(mask);
    return bound < 0 || listen(listener->socket_fd, INT_MAX) < 0 ? -errno : 0;
}

int listener_open(struct listener *listener, const struct config *config) {
    *listener = (struct listener){-1, -1};
    auto_free char *folder =
        xstrndup(config->socket, (size_t)(path_base(config->socket) - config->socket));
    int result = make_directories(folder, 0755);
    if (result == 0)
        result = write_info(listener, config);
    if (result == 0)
        result = bind_socket(listener, config->socket);
    if (result == 0)
        return 0;
    complain("cannot listen on %s: %s", config->socket,
             result == -EADDRINUSE ? "another collector does"
             : result == -ENOTSOCK ? "something else has that name"
                                   : strerror(-result));
    close_fd(&listener->socket_fd);
    listener_close(listener, config);
    return result;
}

void listener_close(struct listener *listener, const struct config *config) {
    auto_free char *path = concat(config->socket, COLLECTOR_INFO_SUFFIX, NULL);
    if (listener->socket_fd >= 0)
        unlink(config->socket);
    if (listener->info_fd >= 0)
        unlink(path);
    close_fd(&listener->socket_fd);
    close_fd(&listener->info_fd);
}
