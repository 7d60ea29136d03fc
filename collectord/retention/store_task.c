#include "collectord/retention/store_task.h"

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

static size_t item_size(enum store_task_kind kind) {
    return kind == STORE_TASK_SURVEY   ? sizeof(struct user_folder)
           : kind == STORE_TASK_REMOVE ? sizeof(struct removal)
                                       : sizeof(struct incident_info);
}

static void *survey(const char *store, struct store_task_answer *answer) {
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
static void *list(int folder, const struct user_index *user, size_t known_count,
                  struct store_task_answer *answer) {
    if (known_count)
        qsort(user->entries, known_count, sizeof *user->entries, compare_ids);
    struct stat status = {0};
    fstat(folder, &status);
    answer->links = status.st_nlink;
    auto_closedir DIR *listing = listing_open(folder, ".");
    answer->error = listing ? 0 : -errno;
    struct incident_info *infos = NULL;
    for (const char *id; answer->count < ITEMS_MAX && (id = listing_next(listing));) {
        const struct entry *known =
            known_count ? bsearch(id, user->entries, known_count, sizeof *known, compare_ids)
                        : NULL;
        struct incident_info info = known ? known->info : (struct incident_info){0};
        if ((known && info.kept != true) || incident_info_read(folder, id, &info))
            *array_push(infos, answer->count) = info;
    }
    return infos;
}

static uint64_t free_bytes_at(int folder) {
    struct statvfs space = {0};
    fstatvfs(folder, &space);
    return space.f_bavail * (uint64_t)space.f_frsize;
}

static void *remove_evicted(int folder, const struct user_index *user,
                            struct store_task_answer *answer) {
    uint64_t free_before = free_bytes_at(folder);
    struct removal *removals = NULL;
    for (size_t i = 0; i < user->count && answer->count < REMOVALS_MAX && !answer->error; i++) {
        const struct entry *entry = &user->entries[i];
        if (!entry->evicted_for)
            continue;
        int result = incident_info_remove(folder, entry->info.id, false);
        *array_push(removals, answer->count) =
            (struct removal){entry->info, entry->evicted_for, result};
        if (result != -ENOENT && result != -ENOTEMPTY)
            answer->error = result;
    }
    uint64_t free_after = free_bytes_at(folder);
    answer->free_bytes = free_after - min_size(free_before, free_after);
    return removals;
}

static void *work_in_folder(enum store_task_kind kind, const char *store,
                            const struct user_index *user, gid_t gid,
                            struct store_task_answer *answer) {
    /* First, since the way there may need one of the user's other groups, which we do not know. */
    int folder = store_reach_user_folder(store, user->uid);
    int result =
        folder < 0 ? folder : identity_assume(&(struct identity){.uid = user->uid, .gid = gid});
    subprocess_die_with_parent();
    if (result < 0) {
        answer->error = result == -ENOENT && kind != STORE_TASK_REMOVE ? 0 : result;
        return NULL;
    }
    if (kind == STORE_TASK_REMOVE)
        return remove_evicted(folder, user, answer);
    return list(folder, user, kind == STORE_TASK_LIST ? user->count : 0, answer);
}

int store_task_start(struct store_task *task, sd_event *event, const struct config *config,
                     const struct user_index *user, gid_t gid) {
    if ((task->answer_fd = memfd_create("store-task", MFD_CLOEXEC)) < 0)
        return -errno;
    pid_t pid =
        subprocess_fork(&task->process, event, config->store_timeout_ms, &task->answer_fd, 1);
    if (pid < 0)
        close_fd(&task->answer_fd);
    if (pid != 0)
        return pid < 0 ? pid : 0;
    struct store_task_answer answer = {0};
    void *items = user ? work_in_folder(task->kind, config->dir, user, gid, &answer)
                       : survey(config->dir, &answer);
    const struct iovec parts[] = {{&answer, sizeof answer},
                                  {items, answer.count * item_size(task->kind)}};
    _exit(writev(task->answer_fd, parts, ARRAY_SIZE(parts)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

struct store_task_answer store_task_finish(struct store_task *task, void **items) {
    auto_close int fd = task->answer_fd;
    struct store_task_answer answer;
    bool is_whole =
        pread(fd, &answer, sizeof answer, 0) == sizeof answer && answer.count <= ITEMS_MAX;
    size_t size = is_whole ? answer.count * item_size(task->kind) : 0;
    *items = xmalloc(size);
    if (!is_whole || pread(fd, *items, size, sizeof answer) != (ssize_t)size)
        return (struct store_task_answer){.error = task->process.is_late ? -ETIMEDOUT : -EIO,
                                          .free_bytes = UINT64_MAX};
    /* Every item but a survey's starts with an id, which came through a user's process. */
    for (size_t at = 0; task->kind != STORE_TASK_SURVEY && at < size; at += item_size(task->kind))
        ((char *)*items)[at + INCIDENT_ID_SIZE - 1] = '\0';
    return answer;
}

void store_task_done(struct store_task *task) {
    if (task->process.pid)
        close_fd(&task->answer_fd);
    subprocess_done(&task->process);
}
