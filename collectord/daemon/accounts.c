#include "collectord/daemon/accounts.h"

#include <fcntl.h>
#include <unistd.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/store/folders.h"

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
    user->monitor_states = monitor_states_new();
    user->incident_allowance = (double)collector->config->max_incidents_per_minute;
    LIST_INSERT_HEAD(&collector->users, user, link);
    return user;
}

void accounts_done(struct collector *collector) {
    FOREACH_SAFE(user, LIST_FIRST(&collector->users), LIST_NEXT) {
        monitor_states_free(user->monitor_states);
        free(user->kills);
        free(user);
    }
}

int account_owe_answer(struct account *user, int socket) {
    int fd = user->answers_owed < ANSWERS_OWED_MAX ? fcntl(socket, F_DUPFD_CLOEXEC, 0) : -1;
    user->answers_owed += fd >= 0;
    return fd;
}

uint64_t account_refusals(const struct account *user) {
    uint64_t total = 0;
    for (size_t i = 0; i < REFUSAL_COUNT; i++)
        total += user->refusals[i];
    return total;
}

int account_answer_now(const struct account *user, int socket, struct message answer) {
    answer.type = MESSAGE_ANSWER;
    answer.refusals = (uint32_t)account_refusals(user);
    return message_send(socket, answer, -1);
}

void account_drop_answer(struct account *user, int fd) {
    close(fd);
    user->answers_owed--;
}

void account_answer(struct account *user, int fd, struct message answer) {
    account_answer_now(user, fd, answer);
    account_drop_answer(user, fd);
}

const char *const refusal_names[REFUSAL_COUNT] = {
    [REFUSED_CLIENT] = "max_clients_per_user",
    [REFUSED_MESSAGE] = "invalid_message",
    [REFUSED_RATE] = "max_incidents_per_minute",
    [REFUSED_UNREADABLE] = "unreadable",
    [REFUSED_UNSAVED] = "max_unsaved_size",
    [REFUSED_REASON] = "reasons",
    [REFUSED_SIZE_PER_USER] = "max_size_per_user",
    [REFUSED_INCIDENTS] = "max_incidents",
    [REFUSED_SIZE] = "max_size",
    [REFUSED_FREE] = "keep_free",
};

bool is_worth_a_line(uint64_t count) {
    return (count & (count - 1)) == 0;
}

static uint64_t count_refusal(struct collector *collector, struct account *user,
                              enum refusal refusal) {
    collector->counters.refused[refusal]++;
    return ++user->refusals[refusal];
}

void account_count_refusal(struct collector *collector, struct account *user,
                           enum refusal refusal) {
    static const char *const causes[REFUSAL_COUNT] = {
        [REFUSED_CLIENT] = "a process over max_clients_per_user, or over the limit on open files",
        [REFUSED_MESSAGE] = "a message or segment that is not valid",
        [REFUSED_RATE] = "an incident over max_incidents_per_minute",
        [REFUSED_UNREADABLE] = "an incident that cannot be read",
        [REFUSED_UNSAVED] = "an incident over max_unsaved_size, as the store cannot be written",
        [REFUSED_REASON] = "an incident whose reason is not among [store] reasons",
    };
    uint64_t count = count_refusal(collector, user, refusal);
    if (is_worth_a_line(count))
        complain("uid %u: refused %s (%lu so far)", user->uid, causes[refusal], count);
}

void account_refuse_room(struct collector *collector, struct account *user, const char *id,
                         enum limit limit) {
    static const enum refusal refusals[LIMIT_COUNT] = {[LIMIT_SIZE_PER_USER] =
                                                           REFUSED_SIZE_PER_USER,
                                                       [LIMIT_INCIDENTS] = REFUSED_INCIDENTS,
                                                       [LIMIT_SIZE] = REFUSED_SIZE,
                                                       [LIMIT_FREE] = REFUSED_FREE};
    count_refusal(collector, user, refusals[limit]);
    user->incident_allowance--;
    complain("refused incident %s of uid %u, for %s: %s", id, user->uid, limit_names[limit],
             collector->config->when_full == WHEN_FULL_REFUSE_NEW
                 ? "when_full is refuse-new"
                 : "it does not fit beside what is kept or more severe");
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

void account_note_store_failure(struct collector *collector, struct account *user, int error) {
    collector->counters.store_failures++;
    if (user->store_error != error)
        complain("uid %u: cannot store an incident in %s: %s; it is kept in memory and will be "
                 "tried again",
                 user->uid, collector->config->dir, store_error_text(error));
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
