#include "collectord/worker/findings/inquiry.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>

#include "collectord/base/files.h"
#include "collectord/worker/evidence_slots.h"
#include "shm/format/names.h"

/* The process waits meanwhile. */
#define DESCRIPTORS_READ_MAX 256
#define DESCRIPTORS_COUNTED_MAX 8192
#define LAST_WORDS_COUNT 3

static const struct last_line *line_at(const struct inquiry *inquiry, size_t age) {
    return &inquiry->lines[(inquiry->line_count - 1 - age) % LAST_LINE_COUNT];
}

const char *inquiry_line(const struct inquiry *inquiry, size_t age) {
    if (age >= min_size(inquiry->line_count, LAST_LINE_COUNT))
        return NULL;
    const struct last_line *line = line_at(inquiry, age);
    return inquiry->summary->time_ns -
                       clock_scale_realtime_ns(&inquiry->capture->scale, line->ticks) <
                   COMPLAINT_AGE_MAX_NS
               ? line->text
               : NULL;
}

/* A program prints and survives many errors. These are the ones that it may have died of. */
const char *inquiry_complaint(const struct inquiry *inquiry, const char *pattern) {
    const struct summary *summary = inquiry->summary;
    const struct cxx_exception *exception = summary->exception;
    auto_free char *anywhere = concat("*", pattern, "*", NULL);
    /* A snapshot's message is of another rank. */
    const char *reasons[] = {inquiry->capture->evidence ? summary->message : "",
                             summary->dying_message, exception ? exception->type : "",
                             exception ? exception->what : ""};
    bool has_reason = inquiry_fault(inquiry);
    for (size_t i = 0; i < ARRAY_SIZE(reasons); i++) {
        if (fnmatch(anywhere, reasons[i], FNM_CASEFOLD) == 0)
            return reasons[i];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a summary's texts are never NULL */
        has_reason |= *reasons[i] != '\0';
    }
    const char *line;
    for (size_t age = 0; (line = inquiry_line(inquiry, age)); age++)
        if ((line_at(inquiry, age)->is_of_library || (!has_reason && age < LAST_WORDS_COUNT)) &&
            fnmatch(anywhere, line, FNM_CASEFOLD) == 0)
            return line;
    return NULL;
}

bool inquiry_mentions(const struct inquiry *inquiry, const char *const *texts) {
    while (*texts && !inquiry_complaint(inquiry, *texts))
        texts++;
    return *texts;
}

bool inquiry_is_about_time(const struct inquiry *inquiry) {
    enum reason reason = inquiry->summary->reason;
    return reason == REASON_HANG || reason == REASON_STALL || reason == REASON_REQUEST ||
           reason == REASON_PEER || reason == REASON_TERMINATED ||
           MENTIONS(inquiry, "timeout", "timed out");
}

uint64_t inquiry_limit(const struct inquiry *inquiry, int resource) {
    uint64_t limit = inquiry->note.limits[resource];
    return limit == RLIM_INFINITY ? 0 : limit;
}

const struct evidence *inquiry_fault(const struct inquiry *inquiry) {
    const struct evidence *evidence = inquiry->capture->evidence;
    return evidence && evidence->kind == EVIDENCE_SIGNAL && signal_is_crash(evidence->signal) &&
                   evidence->signal_code > 0
               ? evidence
               : NULL;
}

static void copy_limits(struct inquiry *inquiry, const struct capture *capture) {
    const struct evidence *evidence = capture->evidence;
    if (evidence && evidence->process.size >= sizeof inquiry->note) {
        memcpy(&inquiry->note, capture->request->chunk->data + evidence->process.offset,
               sizeof inquiry->note);
        inquiry->note.unloaded[sizeof inquiry->note.unloaded - 1] = '\0';
        return;
    }
    struct rlimit limit;
    for (int i = 0; capture->process && i < NOTED_LIMIT_COUNT; i++)
        if (prlimit(capture->process->pid, i, NULL, &limit) == 0)
            inquiry->note.limits[i] = limit.rlim_cur;
}

static char *link_target(int folder, const char *name) {
    char target[PATH_MAX];
    ssize_t length = readlinkat(folder, name, target, sizeof target);
    return length > 0 && *target == '/' ? xstrndup(target, (size_t)length) : NULL;
}

static void copy_descriptors(struct inquiry *inquiry, int process, uint64_t table_size) {
    auto_closedir DIR *listing = listing_open(process, "fd");
    uint64_t limit = inquiry_limit(inquiry, RLIMIT_NOFILE);
    bool may_be_full = table_size >= limit / 2;
    size_t count = 0;
    struct stat status;
    const char *name;
    for (; count < (may_be_full ? DESCRIPTORS_COUNTED_MAX : DESCRIPTORS_READ_MAX) &&
           (name = listing_next(listing));
         count++) {
        /* A link's mode shows how its file was opened. */
        bool is_written = count < DESCRIPTORS_READ_MAX &&
                          fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                          (status.st_mode & S_IWUSR);
        char *path = is_written ? link_target(dirfd(listing), name) : NULL;
        if (path)
            *array_push(inquiry->written_files, inquiry->written_file_count) = path;
    }
    /* Since Linux 6.2 the folder's size is their number. */
    if (may_be_full && listing && fstat(dirfd(listing), &status) == 0)
        inquiry->descriptor_count = (uint64_t)status.st_size ?: count;
}

/* A handler that was left by a jump no longer has its signal blocked. */
static void copy_handler(struct inquiry *inquiry, const struct capture *capture) {
    struct found_evidence final;
    if (capture->evidence || !evidence_find_final(capture->reader, &final) ||
        final.evidence.state != EVIDENCE_PROVISIONAL || !signal_is_crash(final.evidence.signal) ||
        clock_ns(CLOCK_MONOTONIC) - final.evidence.at.monotonic_ns < NS_PER_SECOND)
        return;
    char status[STATUS_SIZE];
    read_text(status, sizeof status, "/proc/%d/task/%d/status", capture->process->pid,
              final.evidence.tid);
    if (strtoull(status_field(status, "SigBlk"), NULL, 16) >> (final.evidence.signal - 1) & 1) {
        inquiry->handling_tid = final.evidence.tid;
        inquiry->handled_signal = final.evidence.signal;
    }
}

void inquiry_copy(struct inquiry *inquiry, struct capture *capture) {
    inquiry->capture = capture;
    inquiry->summary = capture->summary;
    copy_limits(inquiry, capture);
    if (!capture->process)
        return;
    auto_free char *path = string_printf("/proc/%d", capture->process->pid);
    auto_close int process = open(path, O_PATH | O_CLOEXEC);
    char status[STATUS_SIZE];
    read_text(status, sizeof status, "%s/status", path);
    inquiry->thread_count = strtoull(status_field(status, "Threads"), NULL, 10);
    inquiry->mapped_bytes = strtoull(status_field(status, "VmSize"), NULL, 10) << 10;
    inquiry->data_bytes = strtoull(status_field(status, "VmData"), NULL, 10) << 10;
    /* RDMA's registrations count as pinned. */
    inquiry->locked_bytes = (strtoull(status_field(status, "VmLck"), NULL, 10) +
                             strtoull(status_field(status, "VmPin"), NULL, 10))
                            << 10;
    inquiry->directory = link_target(process, "cwd");
    copy_descriptors(inquiry, process, strtoull(status_field(status, "FDSize"), NULL, 10));
    copy_handler(inquiry, capture);
    const struct evidence *fault = inquiry_fault(inquiry);
    inquiry->has_instruction = fault && fault->signal == SIGILL &&
                               live_process_read(capture->process, fault->registers.pc,
                                                 inquiry->instruction, sizeof inquiry->instruction);
}
