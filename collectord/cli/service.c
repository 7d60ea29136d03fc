#include "collectord/cli/service.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "collectord/cli/stores.h"

#define PATIENCE_MS 3000
#define STATUS_SIZE_MAX ((size_t)256 << 10)

static int send_question(const char *socket_path, struct message question) {
    int fd = collector_connect(socket_path, SOCK_NONBLOCK);
    int result = fd < 0 ? fd : message_send(fd, question, -1);
    if (result == 0)
        return fd;
    close_fd(&fd);
    return result;
}

static bool answers_in_time(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS) == 1;
}

static int receive_answer(int fd, struct message *answer) {
    if (!answers_in_time(fd))
        return -ETIMEDOUT;
    auto_close int passed_fd = -1;
    return message_receive(fd, answer, &passed_fd);
}

bool service_answers(const char *socket_path, struct message *answer) {
    auto_close int fd = send_question(socket_path, (struct message){.type = MESSAGE_PING});
    return fd >= 0 && receive_answer(fd, answer) == 0;
}

int service_ask(const char *socket_path, struct message question, struct message *answer) {
    auto_close int fd = send_question(socket_path, question);
    int result = fd;
    while (fd >= 0 && (result = receive_answer(fd, answer)) == -ETIMEDOUT &&
           service_answers(socket_path, answer))
        continue;
    return result;
}

int service_status(const char *socket_path, json_t **status) {
    auto_close int fd = send_question(socket_path, (struct message){.type = MESSAGE_STATUS});
    if (fd < 0 || !answers_in_time(fd))
        return fd < 0 ? fd : -ETIMEDOUT;
    auto_free char *packet = xmalloc(STATUS_SIZE_MAX);
    ssize_t size = recv(fd, packet, STATUS_SIZE_MAX, 0);
    if (size <= 0)
        return -EPIPE;
    *status = json_loadb(packet, (size_t)size, 0, NULL);
    return *status ? 0 : -EOPNOTSUPP;
}

const char *service_error_text(int error) {
    return error == -EOPNOTSUPP ? "the one that runs is older than this command"
           : error == -EPIPE    ? "it refused the connection"
                                : strerror(-error);
}

void service_report_change(void) {
    struct message answer;
    service_ask(service_socket_path(), (struct message){.type = MESSAGE_RESCAN}, &answer);
}
