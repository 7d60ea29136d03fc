#include "collectord/model/process_summary.h"

#include <limits.h>
#include <unistd.h>

#include "collectord/base/memory.h"
#include "collectord/model/format.h"
#include "config/command.h"

#define SHELL_SPECIALS " \t\n'\"\\$`!*?[]{}()<>|&;#~"

/* Quoted so that it can be pasted into a shell. */
static const char *command_text(const struct segment_header *header) {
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
    return stored_text(command.data);
}

static struct job_launch *launch_of(const struct segment_header *header, bool is_child) {
    const struct launch *shared = &header->launch;
    if (!shared->key)
        return NULL;
    struct job_launch *launch = record_new(&job_launch_record);
    launch->key = shared->key;
    launch->launcher = stored_text(shared->launcher);
    launch->allocation = stored_text(shared->allocation);
    launch->step = stored_text(shared->step);
    launch->restart = shared->restart;
    launch->size = shared->size > 0 ? shared->size : 0;
    launch->local_rank = optional_if(shared->local_rank >= 0, shared->local_rank);
    launch->child = is_child;
    launch->joined = header->flags & SEGMENT_FLAG_JOINED_TORCH ? LIBRARY_TORCH
                     : header->flags & SEGMENT_FLAG_JOINED_MPI ? LIBRARY_MPI
                                                               : LIBRARY_NONE;
    launch->left = header->flags & SEGMENT_FLAG_LEFT;
    return launch;
}

static enum role role_of(uint32_t flags) {
    return !(flags & SEGMENT_FLAG_HELPER)                        ? ROLE_MAIN
           : flags & (SEGMENT_FLAG_FORKED | SEGMENT_FLAG_WORKER) ? ROLE_WORKER
                                                                 : ROLE_HELPER;
}

struct summary *summary_of_process(const struct segment_header *header, pid_t pid, bool is_child) {
    struct summary *summary = record_new(&summary_record);
    summary->format = INCIDENT_FORMAT;
    pid = pid ? pid : header->pid;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    summary->pid = pid > 0 ? pid : 0;
    summary->inner_pid = header->pid > 0 && header->pid != pid ? header->pid : 0;
    summary->uid = geteuid();
    summary->host = stored_text(host);
    summary->command = command_text(header);
    summary->executable = stored_text(header->executable);
    summary->directory = stored_text(header->directory);
    summary->started_ns = header->started.realtime_ns;
    summary->role = role_of(header->flags);
    summary->job = stored_text(header->job);
    summary->rank = optional_if(header->rank >= 0, header->rank);
    summary->run = stored_text(header->run);
    summary->launch = launch_of(header, is_child);
    return summary;
}
