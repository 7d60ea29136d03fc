#include "libclient/log/marker.h"

#include <errno.h>

#include "libclient/core/console.h"
#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/crash/incident.h"
#include "libclient/include/afterlog.h"
#include "shm/base/util.h"

#define SITE_BURST 3
#define WORDINGS_MAX 8
#define SITE_INTERVAL_NS (600 * NS_PER_SECOND)

static const char *place_name(const struct site *site) {
    return site->file && *site->file ? site->file : site->format;
}

/* A word at a time, since a repeated error has only 100 ns in all. */
static uint64_t key_of(const char *name, size_t length, uint32_t line) {
    uint64_t key = line;
    for (size_t at = 0; at < length; at += sizeof key) {
        uint64_t word = 0;
        if (length >= sizeof word)
            memcpy(&word, name + min_size(at, length - sizeof word), sizeof word);
        else
            memcpy(&word, name, length);
        key = (key * UINT64_C(0x9e3779b97f4a7c15) ^ key >> 32) + word;
    }
    return key | UINT64_C(1) << 63;
}

static size_t count_wordings(const struct segment_header *header, const char *file, uint32_t line) {
    size_t count = 0;
    for (const struct error_site *each = header->error_sites;
         each < header->error_sites + ERROR_SITE_COUNT; each++)
        count += each->line == line && strncmp(each->file, file, sizeof each->file) == 0;
    return count;
}

/* By place rather than by site object, so that routed messages are limited too. NULL if the place
 * has too many wordings for another. */
static struct error_site *find_error_site(struct segment_header *header, const struct site *site,
                                          uint64_t wording) {
    const char *name = place_name(site);
    size_t length = strlen(name);
    uint64_t key = key_of(name, length, site->line) ^ wording >> 1;
    const size_t shared_by_the_rest = ERROR_SITE_COUNT - 1;
    for (size_t probe = 0; probe < shared_by_the_rest; probe++) {
        struct error_site *entry = &header->error_sites[(key + probe) % shared_by_the_rest];
        if (!load_relaxed(&entry->key)) {
            const char *file = name + length - min_size(length, sizeof entry->file - 1);
            if (wording && count_wordings(header, file, site->line) >= WORDINGS_MAX)
                return NULL;
            if (swap_if(&entry->key, 0, key)) {
                copy_string(entry->file, sizeof entry->file, file);
                entry->line = site->line;
            }
        }
        if (load_relaxed(&entry->key) == key)
            return entry;
    }
    return &header->error_sites[shared_by_the_rest];
}

/* Errors that are only read from a program's output add nothing to that output. */
static bool is_announced(void) {
    return process_role() == ROLE_LINKED;
}

static void announce_limit(const struct site *site) {
    char buffer[16];
    struct text line = text_over(buffer, sizeof buffer);
    text_append_number(&line, site->line, 10, 1);
    const char *parts[] = {"more errors from ", path_base(place_name(site)), ":", buffer,
                           " are counted, and saved once in 10 minutes"};
    console_notice(parts, ARRAY_SIZE(parts));
}

static bool is_due(struct error_site *entry, const struct site *site, bool announces) {
    uint64_t count = add_relaxed(&entry->count, 1);
    uint64_t now_ns = (uint64_t)clock_ns(CLOCK_MONOTONIC_COARSE);
    uint64_t allowed_ns = load_relaxed(&entry->next_allowed_ns);
    if (count <= SITE_BURST) {
        store_relaxed(&entry->next_allowed_ns, now_ns + SITE_INTERVAL_NS);
        return true;
    }
    if (allowed_ns && now_ns >= allowed_ns &&
        swap_if(&entry->next_allowed_ns, allowed_ns, now_ns + SITE_INTERVAL_NS))
        return true;
    if (announces && count == SITE_BURST + 1)
        announce_limit(site);
    return false;
}

static void announce_dropped(const struct segment_header *header) {
    const char *parts[] = {
        "no room for another incident in shared memory; those left out are counted"};
    if (is_announced() && load_relaxed(&header->incidents_dropped) == 1)
        console_notice(parts, ARRAY_SIZE(parts));
}

struct error_site *marker_count(struct segment_header *header, const struct site *site,
                                bool announces) {
    struct error_site *entry = find_error_site(header, site, 0);
    return is_due(entry, site, announces) ? entry : NULL;
}

void marker_capture(struct error_site *entry, struct evidence *evidence,
                    const struct trigger *trigger) {
    add_relaxed(&entry->saved, 1);
    store_relaxed(&segment_header()->last_error_sequence, evidence->sequence);
    evidence_capture(evidence, trigger);
}

void marker_save(struct error_site *entry, const struct trigger *trigger) {
    struct segment_header *header = segment_header();
    struct guard guard;
    guard_begin(&guard);
    struct evidence *evidence = evidence_claim(header);
    if (evidence) {
        marker_capture(entry, evidence, trigger);
        incident_submit(evidence, is_announced() ? level_name(trigger->site->level) : NULL);
    } else {
        announce_dropped(header);
    }
    guard_end(&guard);
}

void marker_raise_for(const struct trigger *trigger) {
    struct segment_header *header = process_segment();
    if (!header)
        return;
    struct error_site *entry = find_error_site(header, trigger->site, trigger->wording)
                                   ?: find_error_site(header, trigger->site, 0);
    if (is_due(entry, trigger->site, is_announced()))
        marker_save(entry, trigger);
}

void marker_raise(const struct site *site, const struct text *message) {
    marker_raise_for(
        &(struct trigger){.kind = EVIDENCE_ERROR, .site = site, .message = message->data});
}

int marker_request(const struct trigger *trigger, const char *cause) {
    struct segment_header *header = process_segment();
    if (!header)
        return -ENOSPC;
    struct evidence *evidence = evidence_claim(header);
    if (!evidence)
        return -EBUSY;
    evidence_capture(evidence, trigger);
    if (trigger->kind == EVIDENCE_PYTHON_EXCEPTION)
        store_relaxed(&header->exception_sequence, evidence->sequence);
    return incident_submit_and_wait(evidence, cause);
}

int afterlog_dump(const char *why) {
    struct guard guard;
    guard_begin(&guard);
    int result =
        marker_request(&(struct trigger){.kind = EVIDENCE_REQUEST, .message = why}, "dump");
    guard_end(&guard);
    return result;
}
