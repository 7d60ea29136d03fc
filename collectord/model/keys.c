/* Every key of an incident's JSON files, in the order in which they are written. A new key is a
 * member of its struct, a row here, and a row in docs/formats.md. */
#include "collectord/base/memory.h"
#include "collectord/model/codec.h"
#include "collectord/model/fields.h"
#include "collectord/model/format.h"
#include "shm/base/text.h"

/* A row does not compile unless its member has the C type that its kind needs. */
/* NOLINTBEGIN(bugprone-macro-parentheses): types and members */
#define MEMBER(member) (((RECORD *)0)->member)
#define OFFSET(member, c_type) _Generic(MEMBER(member), c_type : offsetof(RECORD, member))
#define VALUE(name, member, c_type, value_kind, empty)                                         \
    .key = name, .offset = OFFSET(member, c_type), .size = sizeof(c_type), .kind = value_kind, \
    .if_empty = EMPTY_##empty
#define ITEMS(name, member, c_type, count, value_kind)                                           \
    .key = name, .offset = OFFSET(member, c_type *), .size = sizeof(c_type), .kind = value_kind, \
    .shape = SHAPE_LIST, .count_offset = OFFSET(count, size_t)

/* `empty` is AS_NULL, WRITTEN or LEFT_OUT: what the file has for "", 0 or false. */
#define TEXT(member, empty) VALUE(#member, member, const char *, KIND_TEXT, empty)
#define BOOL(member, empty) VALUE(#member, member, bool, KIND_BOOL, empty)
#define INTEGER(member, empty) VALUE(#member, member, int64_t, KIND_INTEGER, empty)
#define COUNT(member, empty) VALUE(#member, member, uint64_t, KIND_COUNT, empty)
#define OPTIONAL(member, empty) VALUE(#member, member, struct optional, KIND_OPTIONAL, empty)
#define TIME(key, empty) VALUE(#key, key##_ns, int64_t, KIND_TIME, empty)
#define HEX(member) VALUE(#member, member, uint64_t, KIND_HEX, WRITTEN)
#define ADDRESS(member) VALUE(#member, member, struct optional_address, KIND_ADDRESS, AS_NULL)
#define SIGNAL(member) VALUE(#member, member, int, KIND_SIGNAL, AS_NULL)
#define COMMUNICATOR(member) VALUE(#member, member, uint64_t, KIND_COMMUNICATOR, AS_NULL)
#define ENUM(member, tag, list, empty)                                 \
    VALUE(#member, member, enum tag, KIND_ENUM, empty), .names = list, \
                                                        .name_count = ARRAY_SIZE(list)
#define EMBEDDED(member, tag) \
    VALUE(#member, member, struct tag, KIND_RECORD, WRITTEN), .type = &tag##_record
#define PART(member, tag) NAMED_PART(#member, member, tag)
#define NAMED_PART(name, member, tag)                                                \
    .key = name, .offset = OFFSET(member, struct tag *), .size = sizeof(struct tag), \
    .kind = KIND_RECORD, .shape = SHAPE_POINTER, .type = &tag##_record
#define LIST(member, count, tag) \
    ITEMS(#member, member, struct tag, count, KIND_RECORD), .type = &tag##_record
#define TEXTS(member, count) ITEMS(#member, member, const char *, count, KIND_TEXT)
#define INTEGERS(member, count) ITEMS(#member, member, int64_t, count, KIND_INTEGER)
#define NAMED_TEXTS(member, count, empty) \
    ITEMS(#member, member, struct named_text, count, KIND_NAMED_TEXT), .if_empty = EMPTY_##empty

#define TABLE(rows) .size = sizeof(RECORD), .fields = rows, .field_count = ARRAY_SIZE(rows)
/* NOLINTEND(bugprone-macro-parentheses) */

/* incident.json */

#define RECORD struct source_place
static const struct field source_place_fields[] = {
    {TEXT(function, AS_NULL)},
    {TEXT(file, AS_NULL)},
    {INTEGER(line, AS_NULL)},
};
const struct record_type source_place_record = {TABLE(source_place_fields)};
#undef RECORD

#define RECORD struct signal_fault
static const struct field signal_fault_fields[] = {
    {TEXT(code, AS_NULL)},          {TEXT(meaning, AS_NULL)},       {ADDRESS(address)},
    {INTEGER(sender_pid, AS_NULL)}, {BOOL(from_ancestor, WRITTEN)}, {BOOL(stack_overflow, WRITTEN)},
};
const struct record_type signal_fault_record = {TABLE(signal_fault_fields)};
#undef RECORD

#define RECORD struct cxx_exception
static const struct field cxx_exception_fields[] = {
    {TEXT(type, AS_NULL)},
    {TEXT(what, AS_NULL)},
    {BOOL(uncaught, WRITTEN)},
};
const struct record_type cxx_exception_record = {TABLE(cxx_exception_fields)};
#undef RECORD

#define RECORD struct earlier_signal
static const struct field earlier_signal_fields[] = {
    {SIGNAL(signal)},
    {TIME(time, WRITTEN)},
};
const struct record_type earlier_signal_record = {TABLE(earlier_signal_fields)};
#undef RECORD

#define RECORD struct begun_failure
static const struct field begun_failure_fields[] = {
    {TIME(time, WRITTEN)},
    {OPTIONAL(exit_code, AS_NULL)},
    {TEXT(message, AS_NULL)},
    {PART(place, source_place)},
};
const struct record_type begun_failure_record = {TABLE(begun_failure_fields)};
#undef RECORD

#define RECORD struct job_launch
static const struct field job_launch_fields[] = {
    {HEX(key)},
    {TEXT(launcher, AS_NULL)},
    {TEXT(allocation, AS_NULL)},
    {TEXT(step, AS_NULL)},
    {INTEGER(restart, WRITTEN)},
    {INTEGER(size, AS_NULL)},
    {OPTIONAL(local_rank, AS_NULL)},
    {BOOL(child, WRITTEN)},
    {ENUM(joined, job_library, library_names, LEFT_OUT)},
    {BOOL(left, LEFT_OUT)},
    {TEXT(nodes, LEFT_OUT)},
    {TEXT(node, LEFT_OUT)},
    {TEXT(verdict_file, LEFT_OUT)},
};
const struct record_type job_launch_record = {TABLE(job_launch_fields)};
#undef RECORD

static bool call_sends(const void *call) {
    return ((const struct library_call *)call)->direction == DIRECTION_SENDS;
}

static bool call_receives(const void *call) {
    return ((const struct library_call *)call)->direction == DIRECTION_RECEIVES;
}

static bool call_is_pairwise(const void *call) {
    return call_sends(call) || call_receives(call);
}

static void set_direction(void *call, const json_t *json) {
    ((struct library_call *)call)->direction = json_object_get(json, "to")     ? DIRECTION_SENDS
                                               : json_object_get(json, "from") ? DIRECTION_RECEIVES
                                                                               : DIRECTION_NONE;
}

static const char *const call_state_names[CALL_STATE_COUNT] = {
    [CALL_FINISHED] = "finished", [CALL_FAILED] = "failed",   [CALL_QUEUED] = "queued",
    [CALL_POSTED] = "posted",     [CALL_RUNNING] = "running", [CALL_POLLED] = "polled",
    [CALL_AWAITED] = "awaited"};

#define RECORD struct library_call
static const struct field library_call_fields[] = {
    {TEXT(name, AS_NULL)},
    {COMMUNICATOR(communicator)},
    {INTEGER(sequence, AS_NULL)},
    {INTEGER(tid, WRITTEN)},
    {BOOL(returned, WRITTEN)},
    {OPTIONAL(root, LEFT_OUT)},
    {OPTIONAL(to, AS_NULL), .is_written = call_sends},
    {OPTIONAL(from, AS_NULL), .is_written = call_receives},
    {OPTIONAL(tag, AS_NULL), .is_written = call_is_pairwise},
    {TIME(time, WRITTEN)},
    {ENUM(state, call_state, call_state_names, LEFT_OUT)},
    {TIME(started, LEFT_OUT)},
    {TIME(finished, LEFT_OUT)},
    {OPTIONAL(bytes, LEFT_OUT)},
    {INTEGER(nth, LEFT_OUT)},
};
const struct record_type library_call_record = {TABLE(library_call_fields),
                                                .after_decoding = set_direction};
#undef RECORD

#define RECORD struct library_group
static const struct field library_group_fields[] = {
    {COMMUNICATOR(id)},         {INTEGER(size, WRITTEN)}, {INTEGER(sequence, WRITTEN)},
    {TEXT(recent, WRITTEN)},    {TEXT(sizes, LEFT_OUT)},  {TEXT(name, LEFT_OUT)},
    {OPTIONAL(rank, LEFT_OUT)}, {BOOL(queued, LEFT_OUT)},
};
const struct record_type library_group_record = {TABLE(library_group_fields)};
#undef RECORD

#define RECORD struct library_channel
static const struct field library_channel_fields[] = {
    {COMMUNICATOR(communicator)},
    {INTEGER(peer, WRITTEN)},
    {TEXT(sent, WRITTEN)},
    {TEXT(received, WRITTEN)},
};
const struct record_type library_channel_record = {TABLE(library_channel_fields)};
#undef RECORD

#define RECORD struct library_wait
static const struct field library_wait_fields[] = {
    {COMMUNICATOR(communicator)},
    {INTEGER(sequence, AS_NULL)},
    {INTEGER(ns, WRITTEN)},
};
const struct record_type library_wait_record = {TABLE(library_wait_fields)};
#undef RECORD

#define RECORD struct library_state
static const struct field library_state_fields[] = {
    {PART(call, library_call)},
    {LIST(communicators, communicator_count, library_group)},
    {LIST(pending, pending_count, library_call), .if_empty = EMPTY_LEFT_OUT},
    {LIST(channels, channel_count, library_channel), .if_empty = EMPTY_LEFT_OUT},
    {BOOL(lacks_channels, LEFT_OUT)},
    {TIME(progress, LEFT_OUT)},
    {INTEGER(usual_wait_ns, LEFT_OUT)},
    {INTEGER(waited_ns, LEFT_OUT)},
    {INTEGER(span_ns, LEFT_OUT)},
    {LIST(long_waits, long_wait_count, library_wait), .if_empty = EMPTY_LEFT_OUT},
    {TEXT(problem, LEFT_OUT)},
};
const struct record_type library_state_record = {TABLE(library_state_fields)};
#undef RECORD

#define RECORD struct driver_fault
static const struct field driver_fault_fields[] = {
    {TIME(time, WRITTEN)},
    {TEXT(driver, AS_NULL)},
    {TEXT(code, AS_NULL)},
    {TEXT(meaning, AS_NULL)},
    {ENUM(blame, blame, blame_names, WRITTEN)},
    {ENUM(recovery, recovery, recovery_names, LEFT_OUT)},
    {TEXT(action, AS_NULL)},
    {TEXT(device, AS_NULL)},
    {BOOL(inferred, WRITTEN)},
    {COUNT(count, WRITTEN)},
    {TEXT(text, AS_NULL)},
};
const struct record_type driver_fault_record = {TABLE(driver_fault_fields)};
#undef RECORD

static void set_origin(void *record, const json_t *json) {
    (void)json;
    struct gpu_error *error = record;
    error->origin = error->node.known ? GPU_ERROR_OF_ROCM : GPU_ERROR_OF_CALL;
}

#define RECORD struct gpu_error
static const struct field gpu_error_fields[] = {
    {TEXT(name, AS_NULL)},
    {TEXT(meaning, AS_NULL)},
    {TEXT(address, AS_NULL)},
    {OPTIONAL(node, AS_NULL)},
};
const struct record_type gpu_error_record = {TABLE(gpu_error_fields), .after_decoding = set_origin};
#undef RECORD

#define RECORD struct gpu_health
static const struct field gpu_health_fields[] = {
    {TEXT(device, AS_NULL)},
    {TEXT(model, AS_NULL)},
    {TEXT(uuid, AS_NULL)},
    {TEXT(serial, AS_NULL)},
    {OPTIONAL(memory_total, AS_NULL)},
    {OPTIONAL(memory_used, AS_NULL)},
    {OPTIONAL(memory_of_process, AS_NULL)},
    {OPTIONAL(corrected_errors, AS_NULL)},
    {OPTIONAL(uncorrected_errors, AS_NULL)},
    {OPTIONAL(remapped_rows, AS_NULL)},
    {BOOL(remap_pending, WRITTEN)},
    {BOOL(remap_failed, WRITTEN)},
    {TEXT(throttling, AS_NULL)},
    {OPTIONAL(links, AS_NULL)},
    {OPTIONAL(links_up, AS_NULL)},
    {ENUM(recovery, recovery, recovery_names, AS_NULL)},
    {TEXT(problem, AS_NULL)},
};
const struct record_type gpu_health_record = {TABLE(gpu_health_fields)};
#undef RECORD

#define RECORD struct attachment_entry
static const struct field attachment_entry_fields[] = {
    {TEXT(name, AS_NULL)},
    {OPTIONAL(size, AS_NULL)},
    {TEXT(problem, AS_NULL)},
};
const struct record_type attachment_entry_record = {TABLE(attachment_entry_fields)};
#undef RECORD

#define RECORD struct repeated_error
static const struct field repeated_error_fields[] = {
    {TEXT(file, AS_NULL)},
    {INTEGER(line, AS_NULL)},
    {COUNT(count, WRITTEN)},
    {COUNT(saved, WRITTEN)},
};
const struct record_type repeated_error_record = {TABLE(repeated_error_fields)};
#undef RECORD

#define KIND_NAME(name, key, scope) [FINDING_##name] = (key),
static const char *const finding_names[] = {EACH_FINDING_KIND(KIND_NAME)};

#define RECORD struct incident_finding
static const struct field incident_finding_fields[] = {
    {ENUM(kind, finding_kind, finding_names, AS_NULL)},
    {TEXT(text, AS_NULL)},
};
const struct record_type incident_finding_record = {TABLE(incident_finding_fields)};
#undef RECORD

#define RECORD struct pending_await
static const struct field pending_await_fields[] = {
    {TEXT(function, AS_NULL)},
    {TEXT(file, AS_NULL)},
    {INTEGER(line, AS_NULL)},
    {COUNT(count, WRITTEN)},
};
const struct record_type pending_await_record = {TABLE(pending_await_fields)};
#undef RECORD

#define RECORD struct loss_counts
static const struct field loss_counts_fields[] = {
    {COUNT(overwritten, WRITTEN)}, {COUNT(dropped, WRITTEN)},   {COUNT(incomplete, WRITTEN)},
    {COUNT(damaged, WRITTEN)},     {COUNT(incidents, WRITTEN)},
};
static const struct record_type loss_counts_record = {TABLE(loss_counts_fields)};
#undef RECORD

static void list_file(struct summary *summary, const char *folder, const char *name) {
    *array_push(summary->files, summary->file_count) = concat(folder, name, NULL);
}

/* Release 0.1.0 wrote no list. */
static void list_files_of_release(struct summary *summary) {
    list_file(summary, "", STACKS_FILE);
    if (summary->has_trace)
        list_file(summary, "", TRACE_FILE);
    list_file(summary, "", LOG_FILE);
    for (size_t i = 0; i < summary->attachment_count; i++)
        if (!*summary->attachments[i].problem)
            list_file(summary, ATTACHMENTS_FOLDER "/", summary->attachments[i].name);
}

static void complete_summary(void *record, const json_t *json) {
    struct summary *summary = record;
    summary_set_end(summary);
    if (!json_is_array(json_object_get(json, "files")))
        list_files_of_release(summary);
    size_t listed = summary->file_count;
    summary->file_count = 0;
    for (size_t i = 0; i < listed; i++) {
        const char *name = summary->files[i];
        if (summary->file_count < INCIDENT_FILES_MAX && file_name_is_valid(name) &&
            !summary_lists_file(summary, name))
            summary->files[summary->file_count++] = name;
        else
            stored_text_free(name);
    }
}

static const char *const role_names[] = {
    [ROLE_MAIN] = "main", [ROLE_WORKER] = "worker", [ROLE_HELPER] = "helper"};

/* `list` parses a summary only as far as `rank` or `executable`, so new keys go after those. */
#define RECORD struct summary
static const struct field summary_fields[] = {
    {COUNT(redacted, LEFT_OUT)},
    {INTEGER(format, WRITTEN)},
    {TEXT(id, AS_NULL)},
    {TIME(time, WRITTEN)},
    {ENUM(reason, reason, reason_names, WRITTEN), .unnamed = REASON_NONE},
    {SIGNAL(signal)},
    {OPTIONAL(exit_code, AS_NULL)},
    {INTEGER(pid, AS_NULL)},
    {INTEGER(uid, WRITTEN)},
    {TEXT(host, AS_NULL)},
    {TEXT(command, AS_NULL)},
    {TEXT(job, AS_NULL)},
    {OPTIONAL(rank, AS_NULL)},
    {INTEGER(inner_pid, AS_NULL)},
    {INTEGER(tid, AS_NULL)},
    {TEXT(executable, AS_NULL)},
    {TEXT(directory, AS_NULL)},
    {TIME(started, AS_NULL)},
    {TEXT(run, AS_NULL)},
    {ENUM(role, role, role_names, WRITTEN)},
    {TEXT(failed_child, AS_NULL)},
    {TEXT(message, AS_NULL)},
    {PART(place, source_place)},
    {PART(fault, signal_fault)},
    {PART(exception, cxx_exception)},
    {OPTIONAL(mpi_abort, AS_NULL)},
    {BOOL(early_exit, LEFT_OUT)},
    {BOOL(stopped, LEFT_OUT)},
    {BOOL(outlived, LEFT_OUT)},
    {BOOL(reported, LEFT_OUT)},
    {INTEGERS(lost_ranks, lost_rank_count), .if_empty = EMPTY_LEFT_OUT},
    {PART(begun, begun_failure), .if_empty = EMPTY_LEFT_OUT},
    {PART(launch, job_launch)},
    {NAMED_PART("mpi", libraries[LIBRARY_MPI], library_state)},
    {NAMED_PART("torch", libraries[LIBRARY_TORCH], library_state), .if_empty = EMPTY_LEFT_OUT},
    {NAMED_PART("nccl", libraries[LIBRARY_NCCL], library_state), .if_empty = EMPTY_LEFT_OUT},
    {BOOL(has_trace, WRITTEN)},
    {BOOL(inferred, WRITTEN)},
    {PART(earlier_signal, earlier_signal)},
    {NAMED_TEXTS(annotations, annotation_count, AS_NULL)},
    {LIST(attachments, attachment_count, attachment_entry)},
    {LIST(repeated_errors, repeated_error_count, repeated_error)},
    {LIST(gpus, gpu_count, gpu_health), .if_empty = EMPTY_LEFT_OUT},
    {TEXT(dying_message, LEFT_OUT)},
    {TEXT(core, LEFT_OUT)},
    {LIST(findings, finding_count, incident_finding)},
    {LIST(awaits, await_count, pending_await), .if_empty = EMPTY_LEFT_OUT},
    {TEXTS(notes, note_count)},
    {NAMED_TEXTS(environment, environment_count, WRITTEN)},
    {TIME(last_record, AS_NULL)},
    {COUNT(records, WRITTEN)},
    {EMBEDDED(losses, loss_counts)},
    {PART(gpu_error, gpu_error)},
    {LIST(gpu_faults, gpu_fault_count, driver_fault)},
    {TEXTS(files, file_count)},
};
const struct record_type summary_record = {TABLE(summary_fields),
                                           .after_decoding = complete_summary};
#undef RECORD

const char *summary_reason_name(const struct summary *summary) {
    return summary->reason != REASON_NONE
               ? reason_names[summary->reason]
               : json_string_value(json_object_get(summary->stored, "reason")) ?: "";
}

struct summary *summary_decode(const json_t *json, bool is_head, char **problem) {
    /* Heads are held by the thousand, and never written back. */
    static const struct record_type head = {sizeof(struct summary), summary_fields,
                                            ARRAY_SIZE(summary_fields), .forgets_stored = true};
    is_head =
        is_head && reason_parse(json_string_value(json_object_get(json, "reason")) ?: "") >= 0;
    struct summary *summary = xmalloc(sizeof *summary);
    record_decode(is_head ? &head : &summary_record, json, summary);
    if (summary->format > INCIDENT_FORMAT)
        *problem = string_printf("its format is version %lld, and this afterlog reads up to %d",
                                 (long long)summary->format, INCIDENT_FORMAT);
    else if (summary->format < 1 || !*summary_reason_name(summary) ||
             json_string_length(json_object_get(json, "time")) != TIME_TEXT_LENGTH)
        *problem = xstrdup(SUMMARY_FILE ": it lacks its format, time or reason");
    else
        return summary;
    summary_free(summary);
    return NULL;
}

json_t *summary_encode(const struct summary *summary) {
    json_t *object = json_object();
    /* First even where it is added to a stored summary, so that it is in the head. */
    if (summary->redacted)
        record_put_member(object, &summary_record, summary, &summary->redacted);
    json_auto_t *rest = record_encode(&summary_record, summary);
    json_object_update(object, rest);
    return object;
}

/* stacks.json, whose lists are in stacks_codec.c */

static const char *const language_names[] = {[LANGUAGE_PYTHON] = "python"};

#define RECORD struct stack_frame
static const struct field stack_frame_fields[] = {
    {TEXT(function, AS_NULL)},
    {TEXT(file, AS_NULL)},
    {INTEGER(line, AS_NULL)},
    {BOOL(inlined, WRITTEN)},
    {TEXT(module, AS_NULL)},
    {TEXT(build_id, AS_NULL)},
    {ADDRESS(offset)},
    {ADDRESS(address)},
    {ENUM(language, language, language_names, LEFT_OUT)},
    {BOOL(internal, LEFT_OUT)},
    {BOOL(interrupted, LEFT_OUT)},
    {COUNT(omitted_before, LEFT_OUT)},
    {BOOL(interpreter, LEFT_OUT)},
    {BOOL(guessed, LEFT_OUT)},
};
const struct record_type stack_frame_record = {TABLE(stack_frame_fields)};
const struct record_type frame_symbol_record = {sizeof(RECORD), stack_frame_fields,
                                                .field_count = 4, .forgets_stored = true};
#undef RECORD

#define RECORD struct stack_thread
static const struct field stack_thread_fields[] = {
    {INTEGER(tid, WRITTEN)},    {TEXT(name, AS_NULL)},   {BOOL(faulting, WRITTEN)},
    {BOOL(truncated, WRITTEN)}, {TEXT(waits, LEFT_OUT)},
};
const struct record_type stack_thread_record = {TABLE(stack_thread_fields)};
#undef RECORD

/* trace.json */

static const char *const type_names[] = {[TRACE_API] = "api",
                                         [TRACE_KERNEL] = "kernel",
                                         [TRACE_COPY] = "copy",
                                         [TRACE_SYNC] = "sync",
                                         [TRACE_SPAN] = "span"};

#define RECORD struct gpu_device
static const struct field gpu_device_fields[] = {
    {INTEGER(device, WRITTEN)},
    {TEXT(name, AS_NULL)},
    {TEXT(address, AS_NULL)},
};
const struct record_type gpu_device_record = {TABLE(gpu_device_fields)};
#undef RECORD

#define RECORD struct failed_call
static const struct field failed_call_fields[] = {
    {TEXT(name, AS_NULL)},   {INTEGER(result, WRITTEN)}, {TEXT(meaning, AS_NULL)},
    {INTEGER(tid, WRITTEN)}, {TIME(time, AS_NULL)},
};
const struct record_type failed_call_record = {TABLE(failed_call_fields)};
#undef RECORD

#define RECORD struct gpu_launch
static const struct field gpu_launch_fields[] = {
    {COUNT(launch, WRITTEN)},
    {ENUM(type, trace_type, type_names, AS_NULL)},
    {TEXT(name, AS_NULL)},
    {INTEGER(device, WRITTEN)},
    {HEX(stream)},
    {INTEGER(tid, AS_NULL)},
    {TIME(time, AS_NULL)},
    {TIME(completed, AS_NULL)},
    {OPTIONAL(result, AS_NULL)},
};
const struct record_type gpu_launch_record = {TABLE(gpu_launch_fields)};
#undef RECORD

#define RECORD struct name_total
static const struct field name_total_fields[] = {
    {ENUM(type, trace_type, type_names, AS_NULL)},
    {TEXT(name, AS_NULL)},
    {COUNT(count, WRITTEN)},
    {COUNT(failures, WRITTEN)},
    {COUNT(completions, WRITTEN)},
    {INTEGER(cpu_ns, WRITTEN)},
    {COUNT(gpu_ns, WRITTEN)},
    {COUNT(bytes, WRITTEN)},
};
const struct record_type name_total_record = {TABLE(name_total_fields)};
#undef RECORD

#define RECORD struct trace
static const struct field trace_fields[] = {
    {LIST(devices, device_count, gpu_device)},
    {PART(first_failure, failed_call)},
    {PART(fatal_failure, failed_call)},
    {PART(last_failure, failed_call), .if_empty = EMPTY_LEFT_OUT},
    {COUNT(last_launch, WRITTEN)},
    {TIME(last_sync, AS_NULL)},
    {COUNT(unlisted, WRITTEN)},
    {BOOL(overtaken, WRITTEN)},
    {LIST(launches, launch_count, gpu_launch)},
    {LIST(totals, total_count, name_total)},
};
const struct record_type trace_record = {TABLE(trace_fields)};
#undef RECORD
