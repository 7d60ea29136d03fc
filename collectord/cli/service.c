#include "collectord/cli/service.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "collectord/store/support.h"

#define PATIENCE_MS 3000

static int send_question(const char *socket_path, struct message question) {
    int fd = collector_connect(socket_path, SOCK_NONBLOCK);
    int result = fd < 0 ? fd : message_send(fd, question, -1);
    if (result == 0)
        return fd;
    close_fd(&fd);
    return result;
}

static int receive_answer(int fd, struct message *answer) {
    struct pollfd collector = {.fd = fd, .events = POLLIN};
    if (poll(&collector, 1, PATIENCE_MS) != 1)
        return -ETIMEDOUT;
    auto_close int passed_fd = -1;
    return message_receive(fd, answer, &passed_fd);
}

bool service_answers(const char *socket_path) {
    auto_close int fd = send_question(socket_path, (struct message){.type = MESSAGE_PING});
    struct message answer;
    return fd >= 0 && receive_answer(fd, &answer) == 0;
}

int service_ask(const char *socket_path, struct message question, struct message *answer) {
    auto_close int fd = send_question(socket_path, question);
    int result = fd;
    while (fd >= 0 && (result = receive_answer(fd, answer)) == -ETIMEDOUT &&
           service_answers(socket_path))
        continue;
    return result;
}
