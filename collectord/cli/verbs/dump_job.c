#include "collectord/cli/verbs/dump_job.h"

#include <errno.h>
#include <fcntl.h>

#include "collectord/analysis/jobs.h"
#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/segment_file.h"
#include "collectord/cli/service.h"
#include "collectord/cli/slurm/slurm.h"
#include "shm/job/launch.h"
#include "shm/read/reader.h"

/* The process through which a job is dumped, one for each collector of the job. */
struct contact {
    pid_t pid;
    uid_t uid;
    uint64_t job;
    bool may_have_peers;
    int64_t started_ns;
    char socket[SOCKET_PATH_SIZE];
};

static bool read_contact(pid_t pid, const char *name, struct contact *contact) {
    static struct segment_header header;
    uint64_t id;
    struct stat status;
    auto_close int fd = segment_file_open(pid, &id);
    if (fd < 0 || fstat(fd, &status) < 0 || pread(fd, &header, sizeof header, 0) != sizeof header)
        return false;
    segment_header_terminate(&header);
    *contact = (struct contact){pid,
                                status.st_uid,
                                header.launch.key,
                                may_have_peers(&header.launch, header.rank),
                                header.started.monotonic_ns,
                                ""};
    copy_string(contact->socket, sizeof contact->socket, header.socket);
    return contact->job && !(header.flags & SEGMENT_FLAG_FORKED) &&
           (name ? launch_is_named(header.job, &header.launch, name) : status.st_uid == geteuid());
}

static bool is_same_job(const struct contact *a, const struct contact *b) {
    return a->uid == b->uid && a->job == b->job;
}

static size_t find_contacts(const char *name, struct contact **contacts) {
    size_t count = 0;
    auto_closedir DIR *processes = listing_open(AT_FDCWD, "/proc");
    for (const char *entry; (entry = listing_next(processes));) {
        struct contact found;
        pid_t pid = rank_parse(entry);
        if (pid <= 0 || !read_contact(pid, name, &found))
            continue;
        size_t at = 0;
        while (at < count && !(is_same_job(&(*contacts)[at], &found) &&
                               strcmp((*contacts)[at].socket, found.socket) == 0))
            at++;
        if (at == count)
            *array_push(*contacts, count) = found;
        else if (found.started_ns < (*contacts)[at].started_ns)
            (*contacts)[at] = found; /* the oldest is the least likely to end meanwhile */
    }
    return count;
}

struct outcome {
    size_t saved_count;
    char *problem; /* the first */
};

static void print_answer(const struct message *answer, void *context) {
    struct outcome *outcome = context;
    if (answer->value < 0 && !outcome->problem)
        outcome->problem =
            concat("cannot dump a process of the job: ", dump_error_text(answer->value), NULL);
    if (answer->value == 0)
        print_incident_id(answer);
    outcome->saved_count += answer->value == 0;
}

static struct outcome dump_through(const struct contact *contacts, size_t count, const char *name) {
    const struct contact *newest = contacts;
    for (const struct contact *each = contacts; each < contacts + count; each++)
        if (each->may_have_peers != newest->may_have_peers ? each->may_have_peers
                                                           : each->started_ns > newest->started_ns)
            newest = each;
    struct outcome outcome = {0};
    for (const struct contact *each = contacts; each < contacts + count; each++) {
        /* A name means every step, but not the script that waits for them. */
        if (name ? each->may_have_peers != newest->may_have_peers : !is_same_job(each, newest))
            continue;
        const struct message question = {.type = MESSAGE_DUMP_JOB, .value = each->pid};
        int result = service_ask_for_many(each->socket, question, print_answer, &outcome);
        /* In a container, or with a /tmp of the job's own, the path leads elsewhere for us. */
        auto_free char *inside = string_printf("/proc/%d/root%s", each->pid, each->socket);
        if (result == -ENOENT)
            result = service_ask_for_many(inside, question, print_answer, &outcome);
        if (result < 0 && !outcome.problem)
            outcome.problem = string_printf("cannot dump the job: no collector answers at %s: %s",
                                            each->socket, strerror(-result));
    }
    return outcome;
}

static int conclude(struct outcome outcome) {
    auto_free char *problem = outcome.problem;
    if (problem)
        complain("%s", problem);
    return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

void dump_job_if_here(const char *name) {
    auto_free struct contact *contacts = NULL;
    size_t count = find_contacts(name, &contacts);
    if (count)
        conclude(dump_through(contacts, count, name));
}

int dump_job(const char *name, bool on_all_nodes) {
    auto_free struct contact *contacts = NULL;
    size_t count = on_all_nodes ? 0 : find_contacts(name, &contacts);
    /* A login node may have an srun of the job, which only waits. */
    bool is_here = count && !name;
    for (size_t i = 0; i < count; i++)
        is_here |= contacts[i].may_have_peers;
    struct outcome outcome = is_here ? dump_through(contacts, count, name) : (struct outcome){0};
    int code = outcome.saved_count ? -1 : slurm_dump_job(name);
    if (code >= 0) {
        free(outcome.problem);
        return code;
    }
    if (count)
        return conclude(is_here ? outcome : dump_through(contacts, count, name));
    auto_free char *job = name ? concat("job '", name, "'", NULL) : xstrdup("any job");
    if (on_all_nodes)
        complain("--all-nodes: Slurm is not running %s%s", job, name ? "" : " of yours");
    else
        complain("no recorded process of %s is running on this node, or under Slurm", job);
    return EXIT_FAILURE;
}
