#include "collectord/cli/run/own_pruner.h"

#include <errno.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/subprocess.h"
#include "collectord/cli/own_store.h"
#include "collectord/cli/run/socket_folder.h"
#include "collectord/retention/scheduler.h"
#include "collectord/store/folders.h"
#include "shm/base/clock.h"

/* In the user's folder. Its modification time is when the last finished pruning began. */
#define STAMP_FILE ".pruned"
/* An unchanged store is read this often, for max_age. */
#define UNCHANGED_PAUSE_NS (3600 * NS_PER_SECOND)
/* A changed store is left alone for a time that grows with the cost of reading it. */
#define PAUSE_PER_INCIDENT_NS (5 * NS_PER_MS)
#define INCIDENTS_WITHOUT_PAUSE 200
#define RETRY_MS 5000
#define FINISH_TIMEOUT_MS 500
#define IDLE_FINISH_TIMEOUT_MS 20
#define SHARE_OF_SHM 16

struct pass {
    const struct own_pruner *pruner;
    int64_t own_stamp_ns; /* of the last pruning that we did */
    bool is_last;
    bool is_unfinished;
};

static int64_t modified_ns(const struct stat *status) {
    return timespec_ns(status->st_mtim);
}

static void set_stamp(int stamp, int64_t time_ns) {
    struct timespec time = {time_ns / NS_PER_SECOND, time_ns % NS_PER_SECOND};
    futimens(stamp, (struct timespec[]){time, time});
}

/* Returns -1 where the stamp cannot be made, as on a full disk, which is pruned all the same. */
static int open_stamp(int folder) {
    int stamp = openat(folder, STAMP_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (stamp < 0)
        return openat(folder, STAMP_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    set_stamp(stamp, 0);
    return stamp;
}

static int64_t pause_ns(DIR *listing) {
    int64_t count = 0;
    while (listing_next(listing))
        count++;
    return count > INCIDENTS_WITHOUT_PAUSE ? count * PAUSE_PER_INCIDENT_NS : 0;
}

static void prune(const char *store) {
    static struct config config;
    char buffer[256];
    struct text error = text_over(buffer, sizeof buffer);
    if (config_load(&config, NULL, &error) < 0)
        config_init(&config);
    copy_string(config.dir, sizeof config.dir, store);
    /* keep_free and when_full are about the node's store and its file system. */
    config.keep_free = 0;
    config.when_full = WHEN_FULL_DELETE_OLDEST;
    struct statvfs space;
    if (starts_with(store, SEGMENT_DIRECTORY "/") && statvfs(store, &space) == 0 && space.f_blocks)
        config.max_size = min_size(config.max_size ? config.max_size : UINT64_MAX,
                                   space.f_blocks * space.f_frsize / SHARE_OF_SHM);
    retention_prune(&config, false, NULL);
}

/* A run with a named store prunes only another one that has had to take its incidents. */
static bool is_ours_to_prune(const struct own_pruner *pruner, const char *store,
                             const struct stat *folder) {
    struct stat named;
    struct stat own;
    return !pruner->named_store ||
           (folder->st_mtime >= pruner->started && stat(pruner->named_store, &named) == 0 &&
            stat(store, &own) == 0 && !is_same_file(&named, &own));
}

static void prune_if_due(const char *store, void *context) {
    struct pass *pass = context;
    auto_free char *path = store_user_folder(store, geteuid());
    auto_closedir DIR *listing = listing_open(AT_FDCWD, path);
    struct stat folder;
    if (!listing || fstat(dirfd(listing), &folder) < 0 ||
        !is_ours_to_prune(pass->pruner, store, &folder))
        return;
    auto_close int stamp = open_stamp(dirfd(listing));
    /* Only to save work: on a file system without locks, two may prune at once. */
    bool is_busy = flock(stamp, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    struct stat status = {0};
    fstat(stamp, &status);
    int64_t stamp_ns = modified_ns(&status);
    /* The clock that files are dated by. */
    int64_t now_ns = clock_ns(CLOCK_REALTIME_COARSE);
    int64_t age_ns = llabs(now_ns - stamp_ns);
    if (modified_ns(&folder) < stamp_ns && age_ns < UNCHANGED_PAUSE_NS &&
        !pass->pruner->has_new_incidents)
        return;
    bool is_final_turn = pass->is_last && stamp_ns == pass->own_stamp_ns;
    if (is_busy || (!is_final_turn && age_ns < pause_ns(listing))) {
        pass->is_unfinished = true;
        return;
    }
    prune(store);
    set_stamp(stamp, now_ns);
    if (fstat(stamp, &status) == 0)
        pass->own_stamp_ns = modified_ns(&status);
}

static _Noreturn void serve(struct own_pruner *pruner, int channel) {
    /* Whoever reads the job's output must not have to wait for us. */
    dup2(STDOUT_FILENO, STDERR_FILENO);
    close_all_but(&channel, 1);
    socket_folders_remove_stale();
    for (struct pass pass = {.pruner = pruner};;) {
        pass.is_unfinished = false;
        own_stores_visit(prune_if_due, &pass);
        if (pass.is_last)
            _exit(EXIT_SUCCESS);
        pruner->has_new_incidents &= pass.is_unfinished;
        char wakes[4096];
        if (poll(&(struct pollfd){channel, POLLIN, 0}, 1, pass.is_unfinished ? RETRY_MS : -1) < 1)
            continue;
        pass.is_last = read(channel, wakes, sizeof wakes) <= 0;
        if (pass.is_last && !pass.is_unfinished)
            _exit(EXIT_SUCCESS);
        pruner->has_new_incidents |= !pass.is_last;
    }
}

static void start_process(struct own_pruner *pruner) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0)
        serve(pruner, ends[1]);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return;
    }
    pruner->pid = pid;
    pruner->channel = ends[0];
}

void own_pruner_start(struct own_pruner *pruner, const char *named_store) {
    *pruner = (struct own_pruner){.named_store = named_store, .started = time(NULL)};
    if (!named_store)
        start_process(pruner);
}

void own_pruner_wake(struct own_pruner *pruner) {
    if (pruner->pid)
        send(pruner->channel, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    else
        start_process(pruner);
    pruner->has_new_incidents = true;
}

void own_pruner_finish(struct own_pruner *pruner) {
    if (!pruner->pid)
        return;
    shutdown(pruner->channel, SHUT_WR);
    if (poll(&(struct pollfd){pruner->channel, POLLIN, 0}, 1,
             pruner->has_new_incidents ? FINISH_TIMEOUT_MS : IDLE_FINISH_TIMEOUT_MS) == 1)
        waitpid(pruner->pid, NULL, 0);
    close_fd(&pruner->channel);
}
