/* What each user may cost the collector, so that none can starve another. */
#pragma once

#include "collectord/daemon/state.h"

struct account *account_get(struct collector *collector, uid_t uid);
void accounts_done(struct collector *collector);

/* A duplicate of `socket` to answer on later, or -1 if the user is owed too many answers. */
int account_owe_answer(struct account *user, int socket);
void account_answer(struct account *user, int fd, struct message answer);

/* Logs the first, and then ever fewer. */
void account_count_refusal(struct account *user, enum refusal refusal);

/* Ends of processes may use the whole allowance, and other incidents half. */
bool account_may_save(struct account *user, const struct config *config, bool is_ending);

void account_note_store_failure(struct account *user, const struct config *config, int error);
void account_note_store_success(struct account *user);
