#include "collectord/daemon/socket/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"

int listener_describe(const struct listener *listener, const struct config *config) {
    struct collector_info info = {.magic = MESSAGE_MAGIC,
                                  .crash_timeout_ms = (uint32_t)config->crash_timeout_ms};
    gethostname(info.host, sizeof info.host - 1);
    copy_string(info.store, sizeof info.store, config->dir);
    return collector_info_write(listener->info_fd, &info, config->environment);
}

static int lock_info(struct listener *listener, const char *socket_path) {
    auto_free char *path = concat(socket_path, COLLECTOR_INFO_SUFFIX, NULL);
    auto_close int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0)
        return -errno;
    /* A lock of the process, which its workers do not inherit, so a successor can start at once. */
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return errno == EAGAIN || errno == EACCES ? -EADDRINUSE : -errno;
    listener->info_fd = fd;
    fd = -1;
    return 0;
}

static int take_over(struct listener *listener, struct config *config) {
    struct sockaddr_un address = {0};
    getsockname(listener->socket_fd, (struct sockaddr *)&address, &(socklen_t){sizeof address - 1});
    if (address.sun_path[0] != '/')
        return -EAFNOSUPPORT;
    if (strcmp(address.sun_path, config->socket) != 0)
        complain("the socket unit listens on %s, so `socket = %s` has no effect", address.sun_path,
                 config->socket);
    copy_string(config->socket, sizeof config->socket, address.sun_path);
    /* Listening again makes us the peer that clients see, and so the one they let trace them. */
    return fcntl(listener->socket_fd, F_SETFL, O_NONBLOCK) < 0 ||
                   listen(listener->socket_fd, INT_MAX) < 0
               ? -errno
               : 0;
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
    return bound < 0 || lstat(path, &listener->socket_file) < 0 ||
                   listen(listener->socket_fd, INT_MAX) < 0
               ? -errno
               : 0;
}

int listener_open(struct listener *listener, struct config *config, int inherited_fd) {
    *listener = (struct listener){
        .socket_fd = inherited_fd, .is_inherited = inherited_fd >= 0, .info_fd = -1};
    int result = listener->is_inherited ? take_over(listener, config) : 0;
    auto_free char *folder =
        xstrndup(config->socket, (size_t)(path_base(config->socket) - config->socket));
    if (result == 0)
        result = make_directories(folder, 0755);
    if (result == 0)
        result = lock_info(listener, config->socket);
    if (result == 0)
        result = listener_describe(listener, config);
    if (result == 0 && !listener->is_inherited)
        result = bind_socket(listener, config->socket);
    if (result == 0)
        return 0;
    close_fd(&listener->socket_fd);
    listener_close(listener, config);
    return result;
}

const char *listener_error_text(int error) {
    return error == -EADDRINUSE ? "another collector does"
           : error == -ENOTSOCK ? "something else has that name"
                                : strerror(-error);
}

static bool names(const char *path, const struct stat *file) {
    struct stat named;
    return lstat(path, &named) == 0 && is_same_file(&named, file);
}

bool listener_is_in_place(const struct listener *listener, const struct config *config) {
    return names(config->socket, &listener->socket_file);
}

int listener_reopen(struct listener *listener, struct config *config) {
    /* First, since closing any descriptor of a file drops the process's lock on it. */
    close_fd(&listener->info_fd);
    struct listener fresh;
    int result = listener_open(&fresh, config, -1);
    if (result == 0)
        *listener = fresh;
    return result;
}

void listener_close(struct listener *listener, const struct config *config) {
    auto_free char *path = concat(config->socket, COLLECTOR_INFO_SUFFIX, NULL);
    struct stat info;
    if (!listener->is_inherited && listener_is_in_place(listener, config))
        unlink(config->socket);
    if (!listener->is_inherited && fstat(listener->info_fd, &info) == 0 && names(path, &info))
        unlink(path);
    close_fd(&listener->socket_fd);
    close_fd(&listener->info_fd);
}
