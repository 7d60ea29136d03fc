/* Text for people. Whatever is printed is escaped, so a program's bytes cannot steer a terminal.
 * Of the escapes in stored text only the tab's is undone. */
#pragma once

#include <sys/ioctl.h>

#include "collectord/base/files.h"
#include "collectord/store/log_reader.h"

#define ESCAPED_TAB "\\x09"

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_ALARM,
    STYLE_WARNING,
    STYLE_PLACE,
};

struct screen {
    FILE *out;
    bool colours;
    size_t width_max; /* 0: lines are never cut */
    size_t column;
    size_t lines; /* ended so far */
    bool compact; /* the terminal is short */
};

struct screen screen_on(FILE *out);
/* Zeros if the output is not a terminal. */
struct winsize screen_terminal_size(const struct screen *screen);

void screen_put(struct screen *screen, enum style style, const char *text);
__attribute__((format(printf, 3, 4))) void screen_printf(struct screen *screen, enum style style,
                                                         const char *format, ...);
/* For text that was never stored, in which ESCAPED_TAB is no tab. */
void screen_put_literally(struct screen *screen, enum style style, const char *text);
void screen_pad_to(struct screen *screen, size_t column);
void screen_end_line(struct screen *screen);
void screen_begin_section(struct screen *screen);

/* In a terminal's columns. */
size_t text_width(const char *text);

/* Prints the record as one line. */
void screen_put_record(struct screen *screen, const struct log_record *record);
/* A line on how many secrets are masked in what was printed, if any are. */
void screen_put_redaction_remark(struct screen *screen);
