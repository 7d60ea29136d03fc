#include "libclient/cxx/throws.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/core/guard.h"
#include "libclient/core/link.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/include/afterlog.h"
#include "libclient/log/log.h"
#include "libclient/log/marker.h"
#include "libclient/log/sites.h"
#include "shm/base/util.h"
#include "shm/format/names.h"

#define BACKTRACES_KEPT 64
/* The other half is left to errors and dumps. */
#define UNSAVED_MAX (EVIDENCE_COUNT_MAX / 2)
#define WAIT_SLICE_NS (20 * NS_PER_MS)

static struct backtrace_slot {
    struct backtrace_chunk *shared;
    const struct evidence *evidence;
    uint32_t sequence; /* 0: unused */
    char id[INCIDENT_ID_SIZE];
} slots[BACKTRACES_KEPT];

void throws_forget_parent(void) {
    if (slots[0].shared)
        memset(slots, 0, sizeof slots);
}

static bool is_unsaved(const struct backtrace_slot *slot) {
    /* Pairs with the worker's release of the evidence, which follows its answer. */
    return slot->sequence && load_acquire(&slot->evidence->state) != EVIDENCE_FREE &&
           load_relaxed(&slot->evidence->sequence) == slot->sequence;
}

/* The caller holds the lock. Returns the oldest that no worker will write to, or NULL. */
static struct backtrace_slot *find_free_slot(void) {
    struct backtrace_slot *oldest = NULL;
    size_t unsaved = 0;
    for (struct backtrace_slot *slot = slots; slot < slots + BACKTRACES_KEPT; slot++)
        if (is_unsaved(slot))
            unsaved++;
        else if (!oldest || slot->sequence < oldest->sequence)
            oldest = slot;
    if (unsaved >= UNSAVED_MAX)
        return NULL;
    if (!oldest->shared)
        oldest->shared = segment_add_chunk(CHUNK_BACKTRACE, sizeof *oldest->shared, NULL);
    return oldest->shared ? oldest : NULL;
}

static bool reserve_slot(const struct evidence *evidence, const char *id) {
    struct guard guard;
    if (!guard_lock(&guard))
        return false;
    struct backtrace_slot *slot = find_free_slot();
    if (slot) {
        slot->evidence = evidence;
        slot->sequence = evidence->sequence;
        memcpy(slot->id, id, sizeof slot->id);
        /* The release in evidence_publish() covers these. */
        store_relaxed(&slot->shared->answered, 0);
        store_relaxed(&slot->shared->sequence, slot->sequence);
    }
    guard_unlock(&guard);
    return slot;
}

static bool submit(struct segment_header *header, struct error_site *entry,
                   const struct trigger *trigger, char id[INCIDENT_ID_SIZE]) {
    struct evidence *evidence = evidence_claim(header);
    if (!evidence)
        return false;
    incident_id(id, header->id, evidence->sequence);
    if (!reserve_slot(evidence, id)) {
        id[0] = '\0';
        add_relaxed(&header->incidents_dropped, 1);
        evidence_publish(evidence, EVIDENCE_FREE);
        return false;
    }
    marker_capture(entry, evidence, trigger);
    evidence_publish(evidence, EVIDENCE_PENDING);
    link_notify(MESSAGE_PENDING);
    return true;
}

static const char *save(const struct site *site, const char *message, char id[INCIDENT_ID_SIZE]) {
    struct segment_header *header = process_segment();
    if (!header)
        return "the process has no shared memory";
    struct error_site *entry = marker_count(header, site, false);
    if (!entry)
        return "this place has thrown often, and now saves an incident once in 10 minutes";
    struct guard guard;
    guard_begin(&guard);
    bool saved =
        submit(header, entry,
               &(struct trigger){.kind = EVIDENCE_ERROR, .site = site, .message = message}, id);
    guard_end(&guard);
    return saved ? NULL : "too many incidents are unsaved, or shared memory is full";
}

const char *afterlog_throw_v1(struct afterlog_site_v1 *site, const char *message, char *id) {
    int saved_errno = errno;
    struct site place = site_describe(site, "thrown: %s");
    log_to_ring(&place, message);
    id[0] = '\0';
    const char *problem = settings_reaches(AFTERLOG_THRESHOLD_RECORD, place.level) &&
                                  settings_reaches(AFTERLOG_THRESHOLD_DUMP, place.level)
                              ? save(&place, message, id)
                              : "the levels are set so that errors save no incident";
    errno = saved_errno;
    return problem;
}

/* The caller holds the lock. Returns the word to wait on, or NULL once `text` has the outcome. */
static uint32_t *look_for_answer(const char *id, struct text *text) {
    const struct backtrace_slot *slot = slots;
    while (slot < slots + BACKTRACES_KEPT && !(slot->sequence && strcmp(slot->id, id) == 0))
        slot++;
    if (slot == slots + BACKTRACES_KEPT) {
        text_append(text, "no backtrace: this process no longer has it; `afterlog show` may\n");
        return NULL;
    }
    bool unsaved = is_unsaved(slot);
    /* Pairs with the release in backtrace_answer(), and covers the text. */
    if (load_acquire(&slot->shared->answered))
        text_append_bytes(text, slot->shared->text,
                          strnlen(slot->shared->text, sizeof slot->shared->text));
    else if (!unsaved)
        text_append(text, "no backtrace: the collector is too old to send one; `afterlog show` "
                          "has it if it was saved\n");
    else if (!link_connect())
        text_append(text, "no backtrace: no collector is running\n");
    else
        return &slot->shared->answered;
    return NULL;
}

void afterlog_backtrace_v1(const char *id, int64_t timeout_ns, char *out, size_t size) {
    int saved_errno = errno;
    struct text text = text_over(out, size);
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (struct guard guard;;) {
        if (!guard_lock(&guard)) {
            text_append(&text, "no backtrace: another thread holds afterlog's lock\n");
            break;
        }
        uint32_t *answered = look_for_answer(id, &text);
        guard_unlock(&guard);
        if (!answered)
            break;
        int64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
        if (waited_ns >= timeout_ns) {
            text_append(&text, "no backtrace: the collector has not answered in time\n");
            break;
        }
        /* In slices, since a collector that is old or dies wakes nobody. */
        struct timespec slice = {.tv_nsec = (long)min_size(timeout_ns - waited_ns, WAIT_SLICE_NS)};
        syscall(SYS_futex, answered, FUTEX_WAIT, 0, &slice, NULL, 0);
    }
    errno = saved_errno;
}
