#include "collectord/base/identity.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/base/proc.h"

void identity_add_peer_groups(struct identity *identity, int socket) {
    socklen_t size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    identity->groups = xmalloc(size);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, identity->groups, &size) == 0)
        identity->group_count = size / sizeof(gid_t);
}

/* The line lists the real id, then the effective one. */
static unsigned effective_id(const char *field) {
    char *end;
    unsigned long real = strtoul(field, &end, 10);
    return end == field || real > UINT32_MAX ? UINT32_MAX : (unsigned)strtoul(end, NULL, 10);
}

void identity_add_account_groups(struct identity *identity) {
    const struct passwd *account = getpwuid(identity->uid);
    int count = NGROUPS_MAX;
    identity->groups = xcalloc(NGROUPS_MAX, sizeof *identity->groups);
    if (account && getgrouplist(account->pw_name, identity->gid, identity->groups, &count) >= 0)
        identity->group_count = (size_t)count;
}

void identity_from_status(struct identity *identity, const char *status) {
    *identity = (struct identity){.uid = effective_id(status_field(status, "Uid")),
                                  .gid = effective_id(status_field(status, "Gid"))};
    char *end;
    for (const char *next = status_field(status, "Groups");; next = end) {
        gid_t group = (gid_t)strtoul(next, &end, 10);
        /* A number at the very end of the text may have been cut. */
        if (end == next || !*end)
            return;
        *array_push(identity->groups, identity->group_count) = group;
    }
}

struct identity identity_copy(const struct identity *identity) {
    struct identity copy = *identity;
    size_t size = copy.group_count * sizeof *copy.groups;
    copy.groups = size ? xmemdup(copy.groups, size, size) : NULL;
    return copy;
}

void identity_done(struct identity *identity) {
    free(identity->groups);
    identity->groups = NULL;
    identity->group_count = 0;
}

int identity_assume(const struct identity *identity) {
    if (identity->uid != geteuid()) {
        struct __user_cap_header_struct version = {.version = _LINUX_CAPABILITY_VERSION_3};
        struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
        /* A change of user drops capabilities only if it starts from root, with default securebits.
         */
        if (setgroups(identity->group_count, identity->groups) < 0 ||
            setresgid(identity->gid, identity->gid, identity->gid) < 0 ||
            setresuid(identity->uid, identity->uid, identity->uid) < 0 ||
            syscall(SYS_capset, &version, none) < 0)
            return -errno;
        /* Its memory still holds the collector's list of other users' processes. */
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    }
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return 0;
}
