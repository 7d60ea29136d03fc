#include "collectord/daemon/accounts.h"

#include <errno.h>
#include <fcntl.h>

#define ANSWERS_OWED_MAX 512
#define RETRY_DELAY_MIN_NS (250 * NS_PER_MS)
#define RETRY_DELAY_MAX_NS (8 * NS_PER_SECOND)

struct account *account_get(struct collector *collector, uid_t uid) {
    struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        if (user->uid == uid)
            return user;
    }
    user = xcalloc(1, sizeof *user);
    user->uid = uid;
    user->incident_allowance = (double)collector->config->max_incidents_per_minute;
    LIST_INSERT_HEAD(&collector->users, user, link);
    return user;
}

void accounts_done(struct collector *collector) {
    FOREACH_SAFE(user, LIST_FIRST(&collector->users), LIST_NEXT) {
        free(user);
    }
}

int account_owe_answer(struct account *user, int socket) {
    int fd = user->answers_owed < ANSWERS_OWED_MAX ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    user->answers_owed += fd >= 0;
    return fd;
}

void account_answer(struct account *user, int fd, struct message answer) {
    answer.type = MESSAGE_ANSWER;
    message_send(fd, answer, -1);
    close(fd);
    user->answers_owed--;
}

void account_count_refusal(struct account *user, enum refusal refusal) {
    static const char *const causes[REFUSAL_COUNT] = {
        [REFUSED_CLIENT] = "a process over max_clients_per_user, or over the limit on open files",
        [REFUSED_MESSAGE] = "a message or segment that is not valid",
        [REFUSED_INCIDENT] =
            "an incident over max_incidents_per_minute, or one that cannot be read",
        [REFUSED_UNSAVED] = "an incident over max_unsaved_size, as the store cannot be written",
    };
    uint64_t count = ++user->refusals[refusal];
    if ((count & (count - 1)) == 0)
        complain("uid %u: refused %s (%lu so far)", user->uid, causes[refusal], count);
}

bool account_may_save(struct account *user, const struct config *config, bool is_ending) {
    double full = (double)config->max_incidents_per_minute;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    user->incident_allowance +=
        full * (double)(now_ns - user->allowance_updated_ns) / (double)(60 * NS_PER_SECOND);
    if (user->incident_allowance > full)
        user->incident_allowance = full;
    user->allowance_updated_ns = now_ns;
    return user->incident_allowance >= (is_ending ? 1 : full / 2 + 1);
}

void account_note_store_failure(struct account *user, const struct config *config, int error) {
    if (user->store_error != error)
        complain("uid %u: cannot store an incident in %s: %s; it is kept in memory and will be "
                 "tried again",
                 user->uid, config->dir,
                 error == -EPERM ? "the user's folder belongs to someone else" : strerror(-error));
    user->retry_delay_ns = user->store_error ? 2 * user->retry_delay_ns : RETRY_DELAY_MIN_NS;
    if (user->retry_delay_ns > RETRY_DELAY_MAX_NS)
        user->retry_delay_ns = RETRY_DELAY_MAX_NS;
    user->retry_at_ns = clock_ns(CLOCK_MONOTONIC) + user->retry_delay_ns;
    user->store_error = error;
}

void account_note_store_success(struct account *user) {
    if (user->store_error)
        complain("uid %u: the store can be written again", user->uid);
    user->store_error = 0;
}
