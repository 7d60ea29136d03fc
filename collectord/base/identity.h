/* The user on whose behalf a worker acts. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct identity {
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
};

void identity_add_peer_groups(struct identity *identity, int socket);
/* From the user database, which may be slow to answer. */
void identity_add_account_groups(struct identity *identity);
/* From the text of /proc/PID/status. */
void identity_from_status(struct identity *identity, const char *status);
struct identity identity_copy(const struct identity *identity);
void identity_done(struct identity *identity);

/* Irrevocable. Returns 0 or a negative errno. */
int identity_assume(const struct identity *identity);
