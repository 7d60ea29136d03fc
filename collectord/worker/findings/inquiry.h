/*
 * What is known when an incident's findings are made. Each file of this folder makes one family of
 * them, and states one only on evidence.
 */
#pragma once

#include "collectord/worker/source.h"

#define COMPLAINT_AGE_MAX_NS (5 * NS_PER_SECOND)
#define LAST_LINE_COUNT 48
#define LAST_LINE_SIZE 1024

struct inquiry {
    struct capture *capture;
    struct summary *summary;

    struct process_note note; /* the client's, or else only the limits, as read from outside */

    /* Zero unless the process was alive. */
    uint64_t descriptor_count; /* only if they may be near their limit */
    uint64_t thread_count;
    uint64_t mapped_bytes;
    uint64_t data_bytes;
    uint64_t locked_bytes;
    char *directory;
    char **written_files;
    size_t written_file_count;
    bool has_instruction;
    uint8_t instruction[8]; /* of a SIGILL */
    pid_t handling_tid;     /* a thread that is in the program's own handler of a crash */
    int handled_signal;

    /* Of stderr, and of errors. */
    struct last_line {
        uint64_t ticks;
        bool is_of_library; /* an error that one has logged */
        char text[LAST_LINE_SIZE];
    } lines[LAST_LINE_COUNT];
    size_t line_count;
    char *device_assert; /* the first, however old: the process has had no GPU since */
};

/* Age 0 is the last. NULL past those of the last seconds before the incident. */
const char *inquiry_line(const struct inquiry *inquiry, size_t age);
/* Whether the process's complaint holds one of these patterns, in any case. The list ends with
 * NULL. */
bool inquiry_mentions(const struct inquiry *inquiry, const char *const *texts);
#define MENTIONS(inquiry, ...) inquiry_mentions(inquiry, (const char *const[]){__VA_ARGS__, NULL})
/* The text of the complaint that holds the pattern, or NULL. */
const char *inquiry_complaint(const struct inquiry *inquiry, const char *pattern);
/* Load explains what is slow or timed out, and no crash. */
bool inquiry_is_about_time(const struct inquiry *inquiry);
/* 0 if there is none, or it is unknown. */
uint64_t inquiry_limit(const struct inquiry *inquiry, int resource);
/* The evidence of a fault that the kernel has raised, or NULL. */
const struct evidence *inquiry_fault(const struct inquiry *inquiry);

/* While the process stands still. It touches no file system but /proc. */
void inquiry_copy(struct inquiry *inquiry, struct capture *capture);

/* These read only memory, /proc and the cgroups. */
void find_dying_message(struct inquiry *inquiry);
void find_limits(struct inquiry *inquiry);
void find_memory_holders(struct inquiry *inquiry);
void find_fault(struct inquiry *inquiry);
void find_threads(struct inquiry *inquiry);
void find_node_troubles(struct inquiry *inquiry);
void find_gpu_troubles(struct inquiry *inquiry);
void find_core_file(struct inquiry *inquiry);

/* These may block for good, and so run in a probe. */
struct probe;
void probe_files(const struct inquiry *inquiry, struct probe *probe);
void probe_ports(const struct inquiry *inquiry, struct probe *probe);
