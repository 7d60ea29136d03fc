#include "libclient/trace/events.h"

#include <errno.h>

#include "libclient/core/process.h"
#include "libclient/core/settings.h"
#include "libclient/log/ring_writer.h"
#include "libclient/log/sites.h"
#include "libclient/trace/chunk.h"
#include "libclient/trace/failures.h"
#include "libclient/trace/launches.h"
#include "libclient/trace/names.h"
#include "libclient/trace/subscribers.h"
#include "shm/format/record.h"

/* NOLINTBEGIN(misc-redundant-expression): that they are equal is the point */
_Static_assert(AFTERLOG_TRACE_API == TRACE_API && AFTERLOG_TRACE_KERNEL == TRACE_KERNEL &&
                   AFTERLOG_TRACE_COPY == TRACE_COPY && AFTERLOG_TRACE_SYNC == TRACE_SYNC &&
                   AFTERLOG_TRACE_SPAN == TRACE_SPAN && AFTERLOG_ALL_DEVICES == EVERY_DEVICE &&
                   AFTERLOG_ALL_STREAMS == EVERY_STREAM,
               "trace ABI");
/* NOLINTEND(misc-redundant-expression) */

#define TRACE_WORK (TRACE_KERNEL | TRACE_COPY)

static struct afterlog_site_v1 sites[VERB_COUNT];

/* False if there is no room for it. */
__attribute__((noinline)) static bool register_site(enum trace_verb verb) {
    struct afterlog_site_v1 *site = &sites[verb];
    site->function = trace_verbs[verb].name;
    site->component = TRACE_COMPONENT;
    if (!process_segment())
        return false;
    sites_resolve(site, trace_verbs[verb].format, &(struct format_plan){0});
    return true;
}

static inline __attribute__((always_inline)) void
write_event(enum trace_verb verb, const struct trace_event *event, uint64_t ticks) {
    /* Pairs with the release in sites_register(). */
    if ((!load_acquire(&sites[verb].signature) && !register_site(verb)) || !sites[verb].head)
        return;
    uint64_t *record = ring_reserve_for(RING_TRACE, &sites[verb], trace_verbs[verb].size);
    if (!record)
        return;
    memcpy((char *)record + RECORD_PREFIX_SIZE, event, trace_verbs[verb].size);
    ring_commit_at(record, ticks);
}

/* Until the settings are read, every call comes here. */
static inline bool is_recorded(unsigned type) {
    process_notice_fork();
    if (load_relaxed(&afterlog_gates_v1[AFTERLOG_GATE_OF_TRACE_]) == TRACE_GATE_UNREAD) {
        int saved_errno = errno;
        process_start();
        errno = saved_errno;
    }
    return settings.traced_types & type;
}

static inline bool is_subscribed(unsigned type) {
    return load_relaxed(&subscribed_types) & type;
}

__attribute__((noinline)) static void record_launch(const struct afterlog_trace *trace, int device,
                                                    uint64_t stream) {
    const struct trace_name *name = trace->name_;
    write_event(VERB_LAUNCH,
                &(struct trace_event){
                    .name = name->id, .device = device, .launch = trace->launch, .stream = stream},
                trace->ticks_);
    const struct thread *thread = thread_peek();
    launches_add(&(struct trace_launch){.number = trace->launch,
                                        .stream = stream,
                                        .launched_ticks = trace->ticks_,
                                        .name = name->id,
                                        .device = device,
                                        .tid = thread ? thread->tid : 0});
}

struct afterlog_trace afterlog_trace_begin_v1(unsigned type, const char *name, int device,
                                              uint64_t stream) {
    bool records = is_recorded(type);
    if (!records && !is_subscribed(type))
        return (struct afterlog_trace){0};
    struct trace_name *known = name_find(type, name);
    uint64_t launch = type & TRACE_WORK ? launches_take_number() : 0;
    if (is_subscribed(type))
        subscribers_tell(&(struct afterlog_event){type, AFTERLOG_PHASE_BEGIN, name ? name : "",
                                                  .device = device, .stream = stream,
                                                  .launch = launch});
    if (!records)
        return (struct afterlog_trace){launch, known, 0};
    name_add(known, count, 1);
    const struct afterlog_trace trace = {launch, known, clock_ticks(settings.clock)};
    if (launch)
        record_launch(&trace, device, stream);
    else
        write_event(VERB_ENTER, &(struct trace_event){.name = known->id}, trace.ticks_);
    return trace;
}

__attribute__((noinline)) static void record_failure(const struct afterlog_trace *trace,
                                                     int result) {
    struct trace_name *name = trace->name_;
    name_add(name, failures, 1);
    if (trace->launch)
        launches_withdraw(trace->launch);
    if (name->type != TRACE_SPAN)
        failures_note(name->text, result, NULL);
}

void afterlog_trace_end_v1(const struct afterlog_trace *trace, int result) {
    struct trace_name *name = trace->name_;
    if (trace->ticks_) {
        process_notice_fork();
        uint64_t ticks = clock_ticks(settings.clock);
        /* Another processor's counter may be a little behind. */
        uint64_t host_ticks = ticks > trace->ticks_ ? ticks - trace->ticks_ : 0;
        name_add(name, host_ticks, host_ticks);
        write_event(
            VERB_LEAVE,
            &(struct trace_event){.name = name->id, .result = result, .host_ticks = host_ticks},
            ticks);
        if (result)
            record_failure(trace, result);
    }
    if (is_subscribed(name->type))
        subscribers_tell(&(struct afterlog_event){name->type, AFTERLOG_PHASE_END, name->text,
                                                  result, .launch = trace->launch});
}

static void record_completion(const struct afterlog_event *event) {
    struct trace_name *name = name_find(event->type, event->name);
    if (!event->launch)
        name_add(name, count, 1);
    if (event->result) {
        name_add(name, failures, 1);
    } else {
        name_add(name, completions, 1);
        name_add(name, device_ns, event->device_ns);
        name_add(name, bytes, event->bytes);
    }
    uint64_t ticks = clock_ticks(settings.clock);
    launches_complete(event->launch, event->result, ticks);
    write_event(VERB_COMPLETE,
                &(struct trace_event){name->id, .device = event->device, .launch = event->launch,
                                      event->stream, event->start_ns, event->device_ns,
                                      event->bytes},
                ticks);
}

void afterlog_trace_complete_v1(const struct afterlog_event *event) {
    if (event->type != TRACE_KERNEL && event->type != TRACE_COPY)
        return;
    if (is_recorded(event->type))
        record_completion(event);
    if (is_subscribed(event->type)) {
        struct afterlog_event told = *event;
        told.phase = AFTERLOG_PHASE_COMPLETE;
        told.name = told.name ? told.name : "";
        subscribers_tell(&told);
    }
}

void afterlog_trace_sync_v1(int device, uint64_t stream, uint64_t last_launch) {
    if (is_recorded(TRACE_SYNC)) {
        uint64_t ticks = clock_ticks(settings.clock);
        launches_sync(device, stream, last_launch, ticks);
        write_event(
            VERB_SYNC,
            &(struct trace_event){.device = device, .launch = last_launch, .stream = stream},
            ticks);
    }
    if (is_subscribed(TRACE_SYNC))
        subscribers_tell(&(struct afterlog_event){TRACE_SYNC, AFTERLOG_PHASE_END, "",
                                                  .device = device, .stream = stream,
                                                  .launch = last_launch});
}

void trace_forget_parent(void) {
    names_forget_parent();
    trace_chunk_forget_parent();
    failures_forget_parent();
    subscribers_forget_parent();
}
