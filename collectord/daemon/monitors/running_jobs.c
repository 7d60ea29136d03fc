/* Keeps each user's list of running jobs in the store, so that the service can say after a reboot
 * which jobs the node took with it. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/proc.h"
#include "collectord/base/subprocess.h"
#include "collectord/daemon/clients/clients.h"
#include "collectord/daemon/collector.h"
#include "collectord/daemon/monitors/monitors.h"
#include "collectord/daemon/monitors/peers.h"
#include "collectord/model/amounts.h"
#include "collectord/model/process_summary.h"
#include "collectord/retention/scheduler.h"
#include "collectord/store/folders.h"
#include "collectord/store/running_list.h"
#include "shm/read/reader.h"

/* Changes are gathered this long, so a short step costs no write, and a long one few. */
#define DELAY_NS NS_PER_SECOND
#define JOBS_MAX 256
#define EXIT_STORED_SOME 2

struct user_list {
    struct collector *collector;
    struct account *user;
    struct identity identity;
    struct timer timer;
    struct subprocess writer;
    bool is_due;
    bool may_exist;
};

struct node_lists {
    bool has_started;
    struct subprocess recovery; /* the users' writers wait for it */
};

extern const struct monitor running_job_monitor;

static struct user_list *list_of(const struct account *user) {
    return MONITOR_STATE(user, running_job_monitor, struct user_list);
}

static struct node_lists *lists_of(const struct collector *collector) {
    return MONITOR_STATE(collector, running_job_monitor, struct node_lists);
}

/* A container keeps the kernel's id, and gets a new first process. The caller frees the text. */
static char *read_boot(void) {
    char id[64] = "";
    struct proc_stat first = {0};
    read_text(id, sizeof id, "/proc/sys/kernel/random/boot_id");
    proc_stat_read(1, &first);
    return string_printf("%.36s-%lu", id, first.start_ticks);
}

static bool has_stored_some;

static void tell_of_lost_job(const struct summary *job) {
    has_stored_some = true;
    complain("uid %u: job %s%s%s had %zu rank%s here when the node went down; see incident %s",
             geteuid(), job->job, *job->launch->step ? ", step " : "", job->launch->step,
             job->lost_rank_count, plural(job->lost_rank_count), job->id);
}

static bool is_listed(const struct client *client, const struct account *user) {
    return client->user == user && client->header.job && client->header.rank >= 0 &&
           !client_has_ended(client) && !peers_is_child(client);
}

/* A user's running ranks, and the first of each job. */
struct ranks {
    const struct client **all;
    size_t count;
    const struct client *firsts[JOBS_MAX];
    size_t job_count;
};

static struct summary *summary_of_job(const struct client *first, const struct ranks *ranks) {
    static struct segment_header header;
    if (pread(first->segment.fd, &header, sizeof header, 0) != sizeof header)
        return NULL;
    segment_header_terminate(&header);
    struct summary *job = summary_of_process(&header, first->pid, false);
    char id[INCIDENT_ID_SIZE];
    incident_id(id, header.id, UINT32_MAX);
    job->id = stored_text(id);
    job->time_ns = clock_ns(CLOCK_REALTIME);
    job->reason = REASON_UNKNOWN;
    job->rank = optional_if(false, 0);
    for (size_t i = 0; i < ranks->count; i++)
        if (client_is_in_job_of(ranks->all[i], first))
            *array_push(job->lost_ranks, job->lost_rank_count) = ranks->all[i]->header.rank;
    return job;
}

static _Noreturn void write_as_user(const struct user_list *list, const struct ranks *ranks) {
    const char *store = list->collector->config->dir;
    struct summary *jobs[JOBS_MAX];
    struct running_list running = {read_boot(), jobs, 0};
    store_make_user_folder(store, list->identity.uid, list->identity.gid);
    if (identity_assume(&list->identity) < 0)
        _exit(EXIT_FAILURE);
    subprocess_die_with_parent();
    for (size_t i = 0; i < ranks->job_count; i++)
        if ((jobs[running.count] = summary_of_job(ranks->firsts[i], ranks)))
            running.count++;
    _exit(running_list_replace(store_open_own_folder(store), &running, tell_of_lost_job) < 0);
}

static void add_rank(struct ranks *ranks, const struct client *client) {
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a list of pointers */
    *array_push(ranks->all, ranks->count) = client;
    for (size_t i = 0; i < ranks->job_count; i++)
        if (client_is_in_job_of(client, ranks->firsts[i]))
            return;
    if (ranks->job_count < JOBS_MAX)
        ranks->firsts[ranks->job_count++] = client;
}

static void start_writer(struct user_list *list) {
    struct collector *collector = list->collector;
    struct ranks ranks = {0};
    const struct client *each;
    LIST_FOREACH (each, &collector->clients, link) {
        /* A collector that has stopped cannot tell what becomes of the jobs. */
        if (collector->state < COLLECTOR_STOPPING && is_listed(each, list->user))
            add_rank(&ranks, each);
    }
    int fds[JOBS_MAX];
    for (size_t i = 0; i < ranks.job_count; i++)
        fds[i] = ranks.firsts[i]->segment.fd;
    if ((ranks.count || list->may_exist) &&
        subprocess_fork(&list->writer, collector->event, collector->config->store_timeout_ms, fds,
                        ranks.job_count) == 0)
        write_as_user(list, &ranks);
    list->is_due = false;
    list->may_exist = ranks.count;
    free(ranks.all);
}

static void on_delay_over(void *list) {
    ((struct user_list *)list)->is_due = true;
}

static void on_written(void *context, int wait_status) {
    struct user_list *list = context;
    list->may_exist |= wait_status != 0;
}

static void on_change(struct client *client) {
    struct collector *collector = client->collector;
    if (!collector->options->is_service || !client->header.job || peers_is_child(client))
        return;
    struct user_list *list = list_of(client->user);
    if (!list->user)
        *list = (struct user_list){collector, client->user, identity_copy(&client->identity),
                                   .writer = {.on_end = on_written, .context = list}};
    if (!list->timer.source)
        timer_arm(collector->event, &list->timer, DELAY_NS, on_delay_over, list);
}

static _Noreturn void recover_user(const char *store, const struct user_folder *user,
                                   const char *boot) {
    int reached = store_reach_user_folder(store, user->uid);
    if (identity_assume(&(struct identity){.uid = user->uid, .gid = user->gid}) < 0)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    running_list_replace(openat(reached, ".", FOLDER_FLAGS), &(struct running_list){.boot = boot},
                         tell_of_lost_job);
    _exit(has_stored_some ? EXIT_STORED_SOME : EXIT_SUCCESS);
}

static _Noreturn void recover(const char *store) {
    const char *boot = read_boot();
    struct survey survey;
    store_survey(store, &survey);
    int code = EXIT_SUCCESS;
    for (size_t i = 0; i < survey.count; i++) {
        int status = 0;
        pid_t child = fork();
        if (child == 0)
            recover_user(store, &survey.folders[i], boot);
        if (child > 0 && waitpid(child, &status, 0) > 0 && WEXITSTATUS(status) == EXIT_STORED_SOME)
            code = EXIT_STORED_SOME;
    }
    _exit(code);
}

static void on_recovered(void *context, int wait_status) {
    const struct collector *collector = context;
    if (WEXITSTATUS(wait_status) == EXIT_STORED_SOME)
        retention_ask_for_reread(collector->retention, 0);
}

static void on_settings(struct collector *collector) {
    struct node_lists *lists = lists_of(collector);
    if (!collector->options->is_service || lists->has_started)
        return;
    *lists = (struct node_lists){true, {.on_end = on_recovered, .context = collector}};
    if (subprocess_fork(&lists->recovery, collector->event, collector->config->store_timeout_ms,
                        NULL, 0) == 0)
        recover(collector->config->dir);
}

static void on_turn(struct collector *collector) {
    if (lists_of(collector)->recovery.pid)
        return;
    const struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        if (list_of(user)->is_due && !list_of(user)->writer.pid)
            start_writer(list_of(user));
    }
}

static void on_stopping(struct collector *collector) {
    const struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        list_of(user)->is_due = list_of(user)->may_exist;
    }
    timer_wake(collector->event, &collector->waiter_timer, 0);
}

/* Only the collector's end waits for the lists. */
static bool is_writing(const struct collector *collector, const struct account *only) {
    if (only)
        return false;
    bool is_busy = lists_of(collector)->recovery.pid;
    const struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        is_busy |= list_of(user)->writer.pid || list_of(user)->is_due;
    }
    return is_busy;
}

static void done(struct collector *collector) {
    subprocess_done(&lists_of(collector)->recovery);
    const struct account *user;
    LIST_FOREACH (user, &collector->users, link) {
        timer_cancel(&list_of(user)->timer);
        subprocess_done(&list_of(user)->writer);
        identity_done(&list_of(user)->identity);
    }
}

const struct monitor running_job_monitor = {
    .on_settings = on_settings,
    .on_turn = on_turn,
    .on_stopping = on_stopping,
    .is_writing = is_writing,
    .done = done,
    .on_arrival = on_change,
    .on_join = on_change,
    .on_end = on_change,
};
