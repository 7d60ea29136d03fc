#include "collectord/daemon/monitors/kernel_record.h"

#include <ctype.h>
#include <stdlib.h>

#include "shm/base/util.h"

#define DIGITS "0123456789"
#define SYSLOG_TAG " kernel: "
/* A priority is eight times the facility, plus the level. Only the kernel can use facility 0. */
#define LEVEL_COUNT 8

static bool is_kernel_priority(const char *digits) {
    return strtoul(digits, NULL, 10) < LEVEL_COUNT;
}

/* "PRIORITY,SEQUENCE,MICROSECONDS,FLAGS[,MORE];" */
static const char *after_kmsg_prefix(const char *line) {
    for (int field = 0; field < 3; field++) {
        size_t length = strspn(line, DIGITS);
        if (!length || line[length] != ',')
            return NULL;
        line += length + 1;
    }
    const char *end = strchr(line, ';');
    return end ? end + 1 : NULL;
}

/* "DATE HOST kernel: ". A later tag is only quoted by some program. */
static const char *after_syslog_prefix(const char *line) {
    const char *tag = strstr(line, SYSLOG_TAG);
    return tag && strstr(line, ": ") == strchr(tag, ':') ? tag + strlen(SYSLOG_TAG) : line;
}

/* "[  12.345678] " or "[Fri Dec 25 10:15:02 2026] ", but not "[drm] " or "[gfxhub0] ". */
static const char *after_bracketed_time(const char *line) {
    const char *end = *line == '[' ? strstr(line, "] ") : NULL;
    return end && isdigit((unsigned char)end[-1]) && !islower((unsigned char)line[1]) ? end + 2
                                                                                      : line;
}

/* "2026-12-25T10:15:02,123456+00:00 " */
static const char *after_iso_time(const char *line) {
    size_t length = strspn(line, DIGITS "-T:,.+");
    return length >= strlen("2026-12-25T10:15:02") && line[length] == ' ' ? line + length + 1
                                                                          : line;
}

const char *kernel_record_text(const char *line, bool needs_kmsg_prefix) {
    const char *text = after_kmsg_prefix(line);
    if (text || needs_kmsg_prefix)
        return text && is_kernel_priority(line) ? text : NULL;
    /* "<PRIORITY>", from `dmesg --raw` */
    size_t digits = *line == '<' ? strspn(line + 1, DIGITS) : 0;
    if (digits && line[digits + 1] == '>') {
        if (!is_kernel_priority(line + 1))
            return NULL;
        line += digits + 2;
    }
    return after_bracketed_time(after_iso_time(after_syslog_prefix(line)));
}
