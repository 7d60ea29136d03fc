#include "libclient/core/leftovers.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libclient/core/shm_space.h"
#include "shm/base/util.h"
#include "shm/format/lost_segments.h"
#include "shm/format/names.h"
#include "shm/format/owner.h"
#include "shm/format/segment.h"

#define LEFTOVER_COUNT_MAX 128
/* Bounds the walk of a damaged segment. */
#define CHUNKS_MAX 4096
/* A segment has no owner and no size for a moment after it is made. */
#define CREATION_SECONDS 60

/* What a dead segment would give if it were recovered. The first goes first. */
enum worth {
    WORTH_NOTHING,
    WORTH_RECORDS, /* of a process that showed no failure, or ended in a way that nobody saw */
    WORTH_ERROR,
    WORTH_FAILED_EXIT,
    WORTH_CRASH,
};

struct leftover {
    char name[SEGMENT_PATH_SIZE];
    enum worth worth;
    int64_t time_ns;
    size_t size;
};

struct trimming {
    int directory;
    struct leftover_bounds bounds;
    void (*visit)(struct trimming *trimming, int fd, struct leftover *leftover);
    size_t count;
    size_t size;
};

/* The last is the next to go. */
static struct leftover survivors[LEFTOVER_COUNT_MAX + 1];

#define READ_FIELD(fd, base, type, field, out) \
    (pread(fd, &(out), sizeof(out), (off_t)((base) + offsetof(struct type, field))) == sizeof(out))
#define READ_HEADER(fd, field, out) READ_FIELD(fd, 0, segment_header, field, out)

static enum worth worth_of_evidence(int fd, uint64_t offset) {
    uint32_t state = EVIDENCE_FREE;
    uint32_t kind = 0;
    int32_t signal = 0;
    if (!READ_FIELD(fd, offset, evidence, state, state) ||
        !READ_FIELD(fd, offset, evidence, kind, kind) ||
        !READ_FIELD(fd, offset, evidence, signal, signal) || state == EVIDENCE_FREE ||
        state == EVIDENCE_SAVED)
        return WORTH_NOTHING;
    if (kind == EVIDENCE_ERROR || kind == EVIDENCE_REQUEST)
        return WORTH_ERROR;
    if (kind == EVIDENCE_EXIT || (kind == EVIDENCE_SIGNAL && !signal_is_crash(signal)))
        return WORTH_FAILED_EXIT;
    /* The program's own handler may have dealt with the fault. */
    return state == EVIDENCE_PROVISIONAL ? WORTH_FAILED_EXIT : WORTH_CRASH;
}

static enum worth worth_of_end(int fd) {
    uint32_t flags = 0;
    uint32_t exited = 0;
    int32_t exit_code = 0;
    struct noted_death noted = {0};
    if (!READ_HEADER(fd, flags, flags) || !READ_HEADER(fd, exited, exited) ||
        !READ_HEADER(fd, exit_code, exit_code) || !READ_HEADER(fd, noted_death, noted) ||
        (flags & SEGMENT_FLAG_IGNORE_END) || noted.replaced)
        return WORTH_NOTHING;
    if (noted.oom)
        return WORTH_CRASH;
    if ((exited && exit_code) || (noted.realtime_ns && noted.wait_status > 0))
        return WORTH_FAILED_EXIT;
    bool is_saved_anyway = flags & SEGMENT_FLAG_TRACED;
    return is_saved_anyway || !(exited || (flags & SEGMENT_FLAG_HELPER)) ? WORTH_RECORDS
                                                                         : WORTH_NOTHING;
}

static enum worth worth_of(int fd) {
    enum worth worth = worth_of_end(fd);
    uint32_t header_size = 0;
    uint32_t last_sequence = 0;
    if (!READ_HEADER(fd, header_size, header_size) ||
        !READ_HEADER(fd, last_sequence, last_sequence))
        return worth;
    uint64_t offset = header_size;
    struct chunk chunk;
    for (int i = 0; i < CHUNKS_MAX &&
                    pread(fd, &chunk, sizeof chunk, (off_t)offset) == sizeof chunk && chunk.size;
         i++, offset += chunk.size) {
        if (chunk.kind != CHUNK_EVIDENCE)
            continue;
        enum worth of_evidence = worth_of_evidence(fd, offset);
        worth = of_evidence > worth ? of_evidence : worth;
        /* The slot for the end of the process is the first, and there has been no other. */
        if (!last_sequence)
            break;
    }
    return worth;
}

static void remove_leftover(const struct trimming *trimming, const struct leftover *leftover) {
    /* Of two processes that trim at once, the one that removes it counts it. */
    if (unlinkat(trimming->directory, leftover->name, 0) == 0 && leftover->worth != WORTH_NOTHING)
        lost_segments_add(trimming->directory, leftover->worth > WORTH_RECORDS);
}

static void remove_last(struct trimming *trimming) {
    const struct leftover *last = &survivors[--trimming->count];
    trimming->size -= last->size;
    remove_leftover(trimming, last);
}

static bool goes_before(const struct leftover *a, const struct leftover *b) {
    return a->worth != b->worth ? a->worth < b->worth : a->time_ns < b->time_ns;
}

static void rank_leftover(struct trimming *trimming, int fd, struct leftover *leftover) {
    leftover->worth = worth_of(fd);
    /* A segment that is over the bound by itself must not push others out first. */
    if (leftover->size > trimming->bounds.size_max) {
        remove_leftover(trimming, leftover);
        return;
    }
    size_t at = trimming->count++;
    for (; at > 0 && goes_before(&survivors[at - 1], leftover); at--)
        survivors[at] = survivors[at - 1];
    survivors[at] = *leftover;
    trimming->size += leftover->size;
    if (trimming->count > LEFTOVER_COUNT_MAX)
        remove_last(trimming);
}

static void count_leftover(struct trimming *trimming, int fd, struct leftover *leftover) {
    (void)fd;
    trimming->count++;
    trimming->size += leftover->size;
}

static void visit_if_dead(void *context, const char *name) {
    struct trimming *trimming = context;
    int fd = openat(trimming->directory, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        (status.st_size ||
         status.st_mtime < clock_ns(CLOCK_REALTIME) / NS_PER_SECOND - CREATION_SECONDS) &&
        !segment_has_owner(fd)) {
        struct leftover leftover = {.time_ns =
                                        status.st_mtime * NS_PER_SECOND + status.st_mtim.tv_nsec,
                                    .size = (size_t)status.st_blocks * 512};
        copy_string(leftover.name, sizeof leftover.name, name);
        trimming->visit(trimming, fd, &leftover);
    }
    close(fd);
}

static bool is_over_bounds(const struct trimming *trimming) {
    bool is_harmless = trimming->count && survivors[trimming->count - 1].worth <= WORTH_RECORDS;
    return trimming->size >
           (is_harmless ? trimming->bounds.harmless_size_max : trimming->bounds.size_max);
}

void leftovers_trim(void) {
    int directory = open(SEGMENT_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return;
    struct trimming trimming = {directory, shm_space_for_leftovers(), .visit = count_leftover};
    shm_visit_segments(directory, visit_if_dead, &trimming);
    if (trimming.count > LEFTOVER_COUNT_MAX || trimming.size > trimming.bounds.harmless_size_max) {
        trimming = (struct trimming){directory, trimming.bounds, .visit = rank_leftover};
        shm_visit_segments(directory, visit_if_dead, &trimming);
        while (is_over_bounds(&trimming))
            remove_last(&trimming);
    }
    close(directory);
}

void leftovers_count_lost_failure(void) {
    int directory = open(SEGMENT_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        lost_segments_add(directory, true);
        close(directory);
    }
}
