/* The log calls that do not end on the inline path. */
#include "libclient/log/log.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>

#include "libclient/core/console.h"
#include "libclient/core/process.h"
#include "libclient/core/segment_writer.h"
#include "libclient/core/settings.h"
#include "libclient/crash/ending.h"
#include "libclient/log/last_error.h"
#include "libclient/log/marker.h"
#include "libclient/log/ring_writer.h"
#include "libclient/log/scratch.h"
#include "libclient/log/sites.h"
#include "shm/base/util.h"
#include "shm/format/encode.h"
#include "shm/format/record.h"

#define CONDITION_LENGTH_MAX 1024

struct call {
    struct site site;
    uint32_t site_id;
    struct format_plan plan;
    int saved_errno;
    struct error_site *due; /* set if it is to be an incident */
};

/* Returns the arguments in the ring, or an empty list if there is no room. */
static struct iovec write_record(const struct call *call, va_list arguments) {
    size_t site_size =
        call->site_id == RECORD_OWN_SITE ? site_entry_size(&call->site, FORMAT_LENGTH_MAX + 1) : 0;
    size_t fixed_size = RECORD_PREFIX_SIZE + site_size;
    struct encoding encoding;
    va_list copy;
    va_copy(copy, arguments);
    encoding_init(&encoding, &call->plan, call->site.format, copy, call->saved_errno,
                  ring_record_size_max() - fixed_size);
    va_end(copy);

    uint64_t *record = ring_reserve(call->site.level >= LEVEL_WARN ? RING_WARNINGS : RING_ORDINARY,
                                    call->site_id, round_up(fixed_size + encoding.size, 8));
    if (!record)
        return (struct iovec){0};
    if (site_size)
        site_entry_write((char *)record + RECORD_PREFIX_SIZE, site_size, RECORD_OWN_SITE,
                         &call->site);
    encoding_write(&encoding, (char *)record + fixed_size);
    ring_commit(record);
    return (struct iovec){(char *)record + fixed_size, encoding.size};
}

static void report(const struct call *call, va_list arguments, struct scratch *scratch,
                   bool aborts) {
    const struct site *site = &call->site;
    struct text message = text_over(scratch->message, sizeof scratch->message);
    errno = call->saved_errno;
    if (call->plan.refusal)
        text_append_refused_format(&message, site->format, call->plan.refusal);
    else
        text_vprintf(&message, site->format, arguments);
    text_mark_cut(&message);

    if (site->level >= LEVEL_ERROR)
        last_error_set(message.data);
    if (settings_reaches(AFTERLOG_THRESHOLD_CONSOLE, site->level))
        console_record(site, &message, scratch->line, aborts);
    if (aborts)
        ending_by_fatal(site, &message);
    else if (call->due)
        marker_save(call->due, &(struct trigger){EVIDENCE_ERROR, site, .message = message.data});
}

static void perform(struct call *call, va_list arguments) {
    enum level level = call->site.level;
    struct iovec stored = write_record(call, arguments);
    if (settings_reaches(AFTERLOG_THRESHOLD_DUMP, level) && segment_header())
        call->due = marker_count(segment_header(), &call->site, true);
    if (!call->due && !settings_reaches(AFTERLOG_THRESHOLD_CONSOLE, level) &&
        (level < LEVEL_ERROR ||
         (stored.iov_base && last_error_defer(call->site.format, stored.iov_base, stored.iov_len))))
        return;
    struct scratch *scratch = scratch_take();
    if (scratch) {
        report(call, arguments, scratch, false);
        scratch_give_back(scratch);
    }
}

static bool is_recorded(enum level level) {
    process_start();
    if (!settings_reaches(AFTERLOG_THRESHOLD_RECORD, level))
        return false;
    process_segment();
    return true;
}

void afterlog_emit_v1(struct afterlog_site_v1 *site, const char *format, ...) {
    struct call call = {.site = site_describe(site, format), .saved_errno = errno};
    if (is_recorded(call.site.level)) {
        call.site_id = sites_resolve(site, format, &call.plan);
        va_list arguments;
        va_start(arguments, format);
        perform(&call, arguments);
        va_end(arguments);
    }
    errno = call.saved_errno;
}

void afterlog_vlog(int level, const char *component, const char *file, int line,
                   const char *function, const char *format, va_list arguments) {
    if (level < LEVEL_TRACE || level > LEVEL_FATAL)
        return;
    struct call call = {.site = {format ? format : "", file, function, component,
                                 line < 0 ? 0 : (uint32_t)line, (enum level)level},
                        .saved_errno = errno};
    if (is_recorded(call.site.level)) {
        format_plan_init(&call.plan, call.site.format);
        perform(&call, arguments);
    }
    errno = call.saved_errno;
}

void afterlog_log(int level, const char *component, const char *file, int line,
                  const char *function, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    afterlog_vlog(level, component, file, line, function, format, arguments);
    va_end(arguments);
}

void log_to_ring(const struct site *site, ...) {
    struct call call = {.site = *site, .saved_errno = errno};
    if (is_recorded(site->level)) {
        format_plan_init(&call.plan, site->format);
        va_list arguments;
        va_start(arguments, site);
        write_record(&call, arguments);
        va_end(arguments);
    }
    errno = call.saved_errno;
}

/* The condition becomes part of the format, so its percent signs are doubled. */
static void append_condition(struct text *format, const char *condition) {
    text_append(format, "check failed: ");
    for (; *condition && format->length < CONDITION_LENGTH_MAX; condition++)
        text_append_bytes(format, *condition == '%' ? "%%" : condition, *condition == '%' ? 2 : 1);
    if (*condition)
        text_append(format, CUT_MARK);
}

void afterlog_fail_v1(struct afterlog_site_v1 *site, const char *condition, const char *format,
                      ...) {
    struct call call = {.site = site_describe(site, format), .saved_errno = errno};
    process_segment();
    struct scratch *scratch = scratch_take();
    if (!scratch)
        abort();
    struct text whole = text_over(scratch->format, sizeof scratch->format);
    if (*condition)
        append_condition(&whole, condition);
    if (*condition && *format)
        text_append(&whole, ": ");
    text_append(&whole, format);
    call.site.format = whole.data;
    format_plan_init(&call.plan, whole.data);

    va_list arguments;
    va_start(arguments, format);
    write_record(&call, arguments);
    report(&call, arguments, scratch, true);
    va_end(arguments);
    abort();
}
