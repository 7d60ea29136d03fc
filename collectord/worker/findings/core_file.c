/* Where the kernel sends a crashing process's core file, by core(5). */
#include <sys/resource.h>

#include "collectord/worker/findings/inquiry.h"
#include "shm/format/names.h"

/* The kernel writes none under a page. */
#define CORE_SIZE_MIN 4096

/* "*" stands for what is not known here, such as the time. */
static char *specifier_text(const struct inquiry *inquiry, char letter) {
    const struct summary *summary = inquiry->summary;
    switch (letter) {
    case 'p':
        return string_printf("%ld", summary->inner_pid ?: summary->pid);
    case 'P':
        return string_printf("%ld", summary->pid);
    case 'u':
        return string_printf("%ld", summary->uid);
    case 's':
        return string_printf("%d", summary->signal);
    case 'e':
        return xstrdup(inquiry->capture->evidence->thread_name);
    default:
        return xstrdup(letter == '%' ? "%" : "*");
    }
}

static char *expand(const struct inquiry *inquiry, const char *pattern) {
    char uses_pid[8];
    read_text(uses_pid, sizeof uses_pid, "/proc/sys/kernel/core_uses_pid");
    auto_free char *whole =
        concat(pattern, *uses_pid == '1' && !strstr(pattern, "%p") ? ".%p" : "", NULL);
    char *path = *pattern == '/' ? xstrdup("") : concat(inquiry->directory, "/", NULL);
    for (const char *at = whole; *at; at++) {
        auto_free char *part =
            *at == '%' && at[1] ? specifier_text(inquiry, *++at) : xstrndup(at, 1);
        path = reconcat(path, path, part, NULL);
    }
    return path;
}

void find_core_file(struct inquiry *inquiry) {
    struct summary *summary = inquiry->summary;
    const struct evidence *evidence = inquiry->capture->evidence;
    char pattern[256];
    /* The directory is known of a process that is dumpable, and still waits to die. */
    if (!evidence || evidence->is_in_handler || !signal_is_crash(summary->signal) ||
        !inquiry->directory || inquiry->note.limits[RLIMIT_CORE] < CORE_SIZE_MIN ||
        !read_text(pattern, sizeof pattern, "/proc/sys/kernel/core_pattern"))
        return;
    bool is_handed_on = *pattern == '|' || *pattern == '@';
    pattern[strcspn(pattern, is_handed_on ? " \n" : "\n")] = '\0';
    auto_free char *text = strstr(pattern, "systemd-coredump")
                               ? string_printf("see `coredumpctl info %ld`", summary->pid)
                           : is_handed_on ? concat("handed to ", pattern + 1, NULL)
                           : *pattern     ? expand(inquiry, pattern)
                                          : NULL;
    stored_text_set(&summary->core, text);
}
