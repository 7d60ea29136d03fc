#include "collectord/retention/errand.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>

#include "collectord/base/files.h"
#include "collectord/base/identity.h"
#include "collectord/base/memory.h"

/* Bounds the memory that one user's folder can cost the main loop. */
#define ITEMS_MAX 500000
#define REMOVALS_MAX 256

static size_t item_size(enum errand_kind kind) {
    return kind == ERRAND_SURVEY   ? sizeof(struct user_folder)
           : kind == ERRAND_REMOVE ? sizeof(struct removal)
                                   : sizeof(struct holding);
}

static void *survey(const char *store, struct errand_answer *answer) {
    struct survey found;
    answer->error = store_survey(store, &found);
    answer->free_bytes = found.free_bytes;
    answer->count = found.count;
    return found.folders;
}

/* An entry starts with its id, so this also compares one with a name. */
static int compare_ids(const void *left, const void *right) {
    return strcmp(left, right);
}

/* Sorts the entries, which are this process's copy. */
static void *list(int folder, const struct holder *holder, size_t known_count,
                  struct errand_answer *answer) {
    if (known_count)
        qsort(holder->entries, known_count, sizeof *holder->entries, compare_ids);
    struct stat status = {0};
    fstat(folder, &status);
    answer->links = status.st_nlink;
    auto_closedir DIR *listing = listing_open(folder, ".");
    answer->error = listing ? 0 : -errno;
    struct holding *holdings = NULL;
    for (const char *id; answer->count < ITEMS_MAX && (id = listing_next(listing));) {
        const struct entry *known =
            known_count ? bsearch(id, holder->entries, known_count, sizeof *known, compare_ids)
                        : NULL;
        struct holding holding = known ? known->holding : (struct holding){0};
        if ((known && holding.kept != true) || holding_read(folder, id, &holding))
            *array_push(holdings, answer->count) = holding;
    }
    return holdings;
}

static uint64_t free_bytes_at(int folder) {
    struct statvfs space = {0};
    fstatvfs(folder, &space);
    return space.f_bavail * (uint64_t)space.f_frsize;
}

static void *remove_doomed(int folder, const struct holder *holder, struct errand_answer *answer) {
    uint64_t free_before = free_bytes_at(folder);
    struct removal *removals = NULL;
    for (size_t i = 0; i < holder->count && answer->count < REMOVALS_MAX && !answer->error; i++) {
        const struct entry *entry = &holder->entries[i];
        if (!entry->doomed_by)
            continue;
        int result = holding_remove(folder, entry->holding.id, false);
        *array_push(removals, answer->count) =
            (struct removal){entry->holding, entry->doomed_by, result};
        if (result != -ENOENT && result != -ENOTEMPTY)
            answer->error = result;
    }
    uint64_t free_after = free_bytes_at(folder);
    answer->free_bytes = free_after - min_size(free_before, free_after);
    return removals;
}

static void *work_in_folder(enum errand_kind kind, const char *store, const struct holder *holder,
                            gid_t gid, struct errand_answer *answer) {
    /* First, since the way there may need one of the user's other groups, which we do not know. */
    int folder = store_reach_user_folder(store, holder->uid);
    int result =
        folder < 0 ? folder : identity_assume(&(struct identity){.uid = holder->uid, .gid = gid});
    subprocess_die_with_parent();
    if (result < 0) {
        answer->error = result == -ENOENT && kind != ERRAND_REMOVE ? 0 : result;
        return NULL;
    }
    if (kind == ERRAND_REMOVE)
        return remove_doomed(folder, holder, answer);
    return list(folder, holder, kind == ERRAND_LIST ? holder->count : 0, answer);
}

int errand_start(struct errand *errand, sd_event *event, const struct config *config,
                 const struct holder *holder, gid_t gid) {
    if ((errand->answer_fd = memfd_create("errand", MFD_CLOEXEC)) < 0)
        return -errno;
    pid_t pid =
        subprocess_fork(&errand->process, event, config->store_timeout_ms, &errand->answer_fd, 1);
    if (pid < 0)
        close_fd(&errand->answer_fd);
    if (pid != 0)
        return pid < 0 ? pid : 0;
    struct errand_answer answer = {0};
    void *items = holder ? work_in_folder(errand->kind, config->dir, holder, gid, &answer)
                         : survey(config->dir, &answer);
    const struct iovec parts[] = {{&answer, sizeof answer},
                                  {items, answer.count * item_size(errand->kind)}};
    _exit(writev(errand->answer_fd, parts, ARRAY_SIZE(parts)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

struct errand_answer errand_finish(struct errand *errand, void **items) {
    auto_close int fd = errand->answer_fd;
    struct errand_answer answer;
    bool is_whole =
        pread(fd, &answer, sizeof answer, 0) == sizeof answer && answer.count <= ITEMS_MAX;
    size_t size = is_whole ? answer.count * item_size(errand->kind) : 0;
    *items = xmalloc(size);
    if (!is_whole || pread(fd, *items, size, sizeof answer) != (ssize_t)size)
        return (struct errand_answer){.error = errand->process.is_late ? -ETIMEDOUT : -EIO,
                                      .free_bytes = UINT64_MAX};
    /* Every item but a survey's starts with an id, which came through a user's process. */
    for (size_t at = 0; errand->kind != ERRAND_SURVEY && at < size; at += item_size(errand->kind))
        ((char *)*items)[at + INCIDENT_ID_SIZE - 1] = '\0';
    return answer;
}

void errand_done(struct errand *errand) {
    if (errand->process.pid)
        close_fd(&errand->answer_fd);
    subprocess_done(&errand->process);
}
