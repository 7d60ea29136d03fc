#include "collectord/worker/summary.h"

#include <limits.h>
#include <signal.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "collectord/model/json_values.h"
#include "config/command.h"
#include "shm/format/names.h"

#define SHELL_SPECIALS " \t\n'\"\\$`!*?[]{}()<>|&;#~"

static json_t *json_signal(int signal) {
    char buffer[16];
    struct text name = text_over(buffer, sizeof buffer);
    if (signal > 0)
        text_append_signal(&name, signal);
    return json_text(name.data);
}

/* Quoted so that it can be pasted into a shell. */
static json_t *json_command(const struct segment_header *header) {
    char buffer[5 * sizeof header->command];
    struct text command = text_over(buffer, sizeof buffer);
    size_t size = sizeof header->command;
    while (size > 0 && !header->command[size - 1])
        size--;
    for (const char *word = header->command; word < header->command + size;
         word += strlen(word) + 1) {
        text_append(&command, command.length ? " " : "");
        if (!*word || strpbrk(word, SHELL_SPECIALS))
            text_append_quoted(&command, word);
        else
            text_append(&command, word);
    }
    if (size == sizeof header->command - 1)
        text_append(&command, "...");
    return json_text(command.data);
}

static json_t *json_fault(const struct evidence *evidence) {
    if (!evidence->signal)
        return json_null();
    const char *meaning = NULL;
    const char *code = signal_code_name(evidence->signal, evidence->signal_code, &meaning);
    bool has_address = evidence->signal_code > 0 && evidence->signal_code != SI_KERNEL;
    return json_pack("{so so so so sb sb}", "code", json_text(code), "meaning", json_text(meaning),
                     "address", has_address ? json_hex(evidence->fault_address) : json_null(),
                     "sender_pid", json_integer_if(evidence->sender_pid > 0, evidence->sender_pid),
                     "from_ancestor", evidence->from_ancestor != 0, "stack_overflow",
                     evidence_shows_overflow(evidence));
}

static json_t *json_place(const struct evidence *evidence) {
    if (!evidence->file[0] && !evidence->function[0])
        return json_null();
    return json_pack("{so so so}", "function", json_text(evidence->function), "file",
                     json_text(evidence->file), "line",
                     json_integer_if(evidence->line, evidence->line));
}

static const char *role_name(uint32_t flags) {
    return !(flags & SEGMENT_FLAG_HELPER)                        ? "main"
           : flags & (SEGMENT_FLAG_FORKED | SEGMENT_FLAG_WORKER) ? "worker"
                                                                 : "helper";
}

static void summary_set_launch(json_t *summary, const struct segment_header *header,
                               bool is_child) {
    const struct launch *launch = &header->launch;
    if (!launch->key)
        return;
    json_object_set_new(
        summary, "launch",
        json_pack("{so so so so sI so so sb}", "key", json_hex(launch->key), "launcher",
                  json_text(launch->launcher), "allocation", json_text(launch->allocation), "step",
                  json_text(launch->step), "restart", (json_int_t)launch->restart, "size",
                  json_integer_if(launch->size > 0, launch->size), "local_rank",
                  json_integer_if(launch->local_rank >= 0, launch->local_rank), "child", is_child));
}

json_t *summary_new(const struct work *work, const struct capture_request *request) {
    static const struct evidence none;
    const struct evidence *evidence = request->evidence ? request->evidence : &none;
    const struct segment_header *header = &request->segment->reader.header;
    const struct cause *cause = &request->cause;
    pid_t pid = work->pid ? work->pid : header->pid;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    const struct keyed_value members[] = {
        {"format", json_integer(INCIDENT_FORMAT)},
        {"id", json_string(request->id)},
        {"time", json_null()},
        {"reason", json_string(reason_names[cause->reason])},
        {"signal", json_signal(cause->signal)},
        {"exit_code", json_integer_if(cause->exit_code >= 0, cause->exit_code)},
        {"pid", json_integer_if(pid > 0, pid)},
        {"uid", json_integer(geteuid())},
        {"host", json_text(host)},
        {"command", json_command(header)},
        {"job", json_text(header->job)},
        {"rank", json_integer_if(header->rank >= 0, header->rank)},
        {"inner_pid", json_integer_if(header->pid > 0 && header->pid != pid, header->pid)},
        {"tid", json_integer_if(evidence->tid > 0, evidence->tid)},
        {"executable", json_text(header->executable)},
        {"directory", json_text(header->directory)},
        {"started",
         header->started.realtime_ns ? json_time(header->started.realtime_ns) : json_null()},
        {"run", json_text(header->run)},
        {"role", json_string(role_name(header->flags))},
        {"failed_child", json_text(request->is_ending ? work->failed_child.incident : NULL)},
        {"message", json_text(cause->message ? cause->message : evidence->message)},
        {"place", json_place(evidence)},
        {"fault", json_fault(evidence)},
        {"exception", json_null()},
        {"mpi_abort", json_integer_if(evidence->kind == EVIDENCE_MPI_ABORT, evidence->abort_code)},
        {"launch", json_null()},
        {"mpi", json_null()},
        {"has_trace", json_false()},
        {"inferred", json_boolean(cause->inferred)},
        {"earlier_signal", cause->evidence_is_earlier
                               ? json_pack("{so so}", "signal", json_signal(evidence->signal),
                                           "time", json_time(evidence->at.realtime_ns))
                               : json_null()},
        {"annotations", json_object()},
        {"attachments", json_array()},
        {"repeated_errors", summary_repeated_errors(header)},
        {"notes", json_array()},
    };
    json_t *summary = json_object_of(members, ARRAY_SIZE(members));
    if (cause->note)
        summary_add_note(summary, "%s", cause->note);
    summary_set_launch(summary, header, work->is_child_of_rank);
    if (request->segment->header_damaged)
        summary_add_note(summary,
                         "the program damaged its shared memory; this is what could be read");
    if (request->segment->over_limit)
        summary_add_note(
            summary, "its shared memory is larger than max_segment_size; the rest was not read");
    return summary;
}

void summary_set_records(json_t *summary, const struct segment_header *header, uint64_t records,
                         struct losses losses) {
    json_object_set_new(summary, "records", json_count(records));
    json_object_set_new(summary, "losses",
                        json_pack("{so so so so so}", "overwritten", json_count(losses.overwritten),
                                  "dropped", json_count(header->records_dropped), "incomplete",
                                  json_count(losses.incomplete), "damaged",
                                  json_count(losses.damaged), "incidents",
                                  json_count(header->incidents_dropped)));
}

void summary_add_note(json_t *summary, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    auto_free char *note = string_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(summary, "notes"), json_text(note));
}

json_t *summary_repeated_errors(const struct segment_header *header) {
    json_t *sites = json_array();
    for (const struct error_site *site = header->error_sites;
         site < header->error_sites + ERROR_SITE_COUNT; site++)
        if (site->count > site->saved)
            json_array_append_new(sites, json_pack("{so so so so}", "file", json_text(site->file),
                                                   "line", json_integer_if(site->line, site->line),
                                                   "count", json_count(site->count), "saved",
                                                   json_count(site->saved)));
    return sites;
}
