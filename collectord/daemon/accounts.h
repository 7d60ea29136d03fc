/* What each user may cost the collector, so that none can starve another. */
#pragma once

#include "collectord/daemon/state.h"
#include "collectord/retention/store_index.h"

struct account *account_get(struct collector *collector, uid_t uid);
void accounts_done(struct collector *collector);

int account_answer_now(const struct account *user, int socket, struct message answer);
/* A duplicate of `socket` to answer on later, or -1 if the user is owed too many answers. */
int account_owe_answer(struct account *user, int socket);
void account_answer(struct account *user, int fd, struct message answer);
void account_drop_answer(struct account *user, int fd);

/* A refusal is named by the key of the setting that caused it, if any did. */
extern const char *const refusal_names[REFUSAL_COUNT];

uint64_t account_refusals(const struct account *user);

/* Of what a user can cause without end, the first is logged, and then ever fewer. */
bool is_worth_a_line(uint64_t count);
void account_count_refusal(struct collector *collector, struct account *user, enum refusal refusal);
/* Every such refusal is logged, since the rate of incidents bounds them. */
void account_refuse_room(struct collector *collector, struct account *user, const char *id,
                         enum limit limit);

/* Ends of processes may use the whole allowance, and other incidents half. */
bool account_may_save(struct account *user, const struct config *config, bool is_ending);

void account_note_store_failure(struct collector *collector, struct account *user, int error);
void account_note_store_success(struct account *user);
