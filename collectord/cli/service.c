#include "collectord/cli/service.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/cli/stores.h"
#include "collectord/store/folders.h"

#define TIMEOUT_MS 3000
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
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, TIMEOUT_MS) == 1;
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

static int await_answer(const char *socket_path, int fd, struct message *answer) {
    int result = fd;
    while (fd >= 0 && (result = receive_answer(fd, answer)) == -ETIMEDOUT &&
           service_answers(socket_path, answer))
        continue;
    return result;
}

int service_ask(const char *socket_path, struct message question, struct message *answer) {
    auto_close int fd = send_question(socket_path, question);
    return await_answer(socket_path, fd, answer);
}

int service_ask_on(int held_fd, const char *socket_path, struct message question,
                   struct message *answer) {
    int result = message_send(held_fd, question, -1);
    return result < 0 ? result : await_answer(socket_path, held_fd, answer);
}

int service_ask_for_many(const char *socket_path, struct message question,
                         void (*on_answer)(const struct message *answer, void *context),
                         void *context) {
    auto_close int fd = send_question(socket_path, question);
    /* The collector then closes its end with the last answer. */
    shutdown(fd, SHUT_WR);
    struct message answer;
    int result;
    bool is_answered = false;
    for (; (result = await_answer(socket_path, fd, &answer)) == 0; is_answered = true)
        on_answer(&answer, context);
    return result == -EPIPE && is_answered ? 0 : result;
}

int service_hold(const char *socket_path) {
    struct message answer = {0};
    int fd = send_question(socket_path, (struct message){.type = MESSAGE_KEEPALIVE});
    int result = fd < 0 ? fd : receive_answer(fd, &answer);
    if (result == 0 && answer.value == 0)
        return fd;
    close_fd(&fd);
    return result < 0 ? result : -ESHUTDOWN;
}

const char *dump_error_text(int error) {
    switch (error) {
    case -ESRCH:
        return "the collector does not know it; it must be your own, be linked with libafterlog "
               "and, if it was forked, have logged";
    case -EDQUOT:
        return "over the collector's max_incidents_per_minute";
    case -ECANCELED:
        return "request is not among the collector's [store] reasons";
    case -ENOBUFS:
        return "the store is at one of its limits; see `afterlog status`";
    default:
        return store_error_text(error);
    }
}

void print_incident_id(const struct message *answer) {
    printf("%.*s\n", (int)strspn(answer->incident, "0123456789abcdef"), answer->incident);
}

int service_status(const char *socket_path, struct status *status) {
    auto_close int fd = send_question(socket_path, (struct message){.type = MESSAGE_STATUS});
    if (fd < 0 || !answers_in_time(fd))
        return fd < 0 ? fd : -ETIMEDOUT;
    auto_free char *packet = xmalloc(STATUS_SIZE_MAX);
    ssize_t size = recv(fd, packet, STATUS_SIZE_MAX, 0);
    if (size <= 0)
        return -EPIPE;
    return status_decode(packet, (size_t)size, status) ? 0 : -EBADMSG;
}

const char *service_error_text(int error) {
    return error == -EPIPE ? "it refused the connection" : strerror(-error);
}

void service_report_change(void) {
    struct message answer;
    service_ask(service_socket_path(), (struct message){.type = MESSAGE_RESCAN}, &answer);
}
