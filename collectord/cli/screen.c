#include "collectord/cli/screen.h"

#include "collectord/base/memory.h"
#include "collectord/cli/times.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/format/site.h"

#define ELLIPSIS "..."
#define ESCAPED_NEWLINE "\\x0a"

struct screen screen_on(FILE *out) {
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    bool colours = isatty(fileno(out)) && !(no_colour && *no_colour) &&
                   !(terminal && strcmp(terminal, "dumb") == 0);
    return (struct screen){.out = out, .colours = colours};
}

struct winsize screen_terminal_size(const struct screen *screen) {
    struct winsize size = {0};
    ioctl(fileno(screen->out), TIOCGWINSZ, &size);
    return size;
}

static bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

size_t text_width(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += starts_character(*text);
    return width;
}

static size_t bytes_of_width(const char *text, size_t width) {
    size_t length = 0;
    for (; text[length] && (width > 0 || !starts_character(text[length])); length++)
        width -= starts_character(text[length]);
    return length;
}

static void put_bytes(struct screen *screen, enum style style, const char *text, size_t length) {
    static const char *const codes[] = {"",           "\033[1m",  "\033[2m",
                                        "\033[1;31m", "\033[33m", "\033[36m"};
    static char *buffer;
    static size_t size;
    if (screen->width_max && screen->column >= screen->width_max)
        return;
    redaction_note_shown(text, length);
    size_t width = length;
    if (plain_prefix_length(text, length) < length) {
        if (size <= 4 * length)
            buffer = xrealloc(buffer, size = 4 * length + 1);
        struct text safe = text_over(buffer, size);
        text_append_printable(&safe, text, length);
        text = safe.data;
        length = safe.length;
        width = text_width(text);
    }
    size_t room = screen->width_max - screen->column;
    bool cut = screen->width_max && width > room;
    bool styled = screen->colours && style != STYLE_PLAIN;
    if (styled)
        fputs_unlocked(codes[style], screen->out);
    fwrite_unlocked(text, 1,
                    cut ? bytes_of_width(text, room - min_size(room, strlen(ELLIPSIS))) : length,
                    screen->out);
    if (cut)
        fwrite_unlocked(ELLIPSIS, 1, min_size(room, strlen(ELLIPSIS)), screen->out);
    if (styled)
        fputs_unlocked("\033[0m", screen->out);
    screen->column += width;
}

void screen_put(struct screen *screen, enum style style, const char *text) {
    put_bytes(screen, style, text, strlen(text));
}

void screen_printf(struct screen *screen, enum style style, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    auto_free char *text = string_vprintf(format, arguments);
    va_end(arguments);
    screen_put(screen, style, text);
}

void screen_pad_to(struct screen *screen, size_t column) {
    for (; screen->column < column && (!screen->width_max || screen->column < screen->width_max);
         screen->column++)
        putc_unlocked(' ', screen->out);
}

void screen_end_line(struct screen *screen) {
    putc_unlocked('\n', screen->out);
    screen->column = 0;
    screen->lines++;
}

void screen_begin_section(struct screen *screen) {
    if (!screen->compact)
        screen_end_line(screen);
}

static void put_field(struct screen *screen, enum style style, const char *text, size_t width) {
    size_t start = screen->column;
    screen_put(screen, style, text);
    screen_pad_to(screen, (screen->column > start + width ? screen->column : start + width) + 1);
}

void screen_put_record(struct screen *screen, const struct log_record *record) {
    const char *const *fields = record->fields;
    int level = level_parse(fields[LOG_LEVEL]);
    enum style style = level >= LEVEL_ERROR  ? STYLE_ALARM
                       : level == LEVEL_WARN ? STYLE_WARNING
                                             : STYLE_PLAIN;
    char clock[LOCAL_TIME_SIZE];
    put_field(screen, STYLE_FAINT, time_as_local_clock(fields[LOG_TIME], clock), 0);
    put_field(screen, style, fields[LOG_LEVEL], strlen("debug"));
    put_field(screen, STYLE_FAINT, fields[LOG_TID], 0);
    if (*fields[LOG_COMPONENT])
        put_field(screen, STYLE_PLACE, fields[LOG_COMPONENT], 0);
    if (*fields[LOG_FILE_NAME]) {
        screen_put(screen, STYLE_PLACE, path_base(fields[LOG_FILE_NAME]));
        screen_put(screen, STYLE_PLACE, *fields[LOG_LINE] ? ":" : "");
        put_field(screen, STYLE_PLACE, fields[LOG_LINE], 0);
    }
    /* Habit from printf ends many messages in a newline. */
    const char *message = fields[LOG_MESSAGE];
    size_t length = strlen(message);
    size_t ending = strlen(ESCAPED_NEWLINE);
    screen_put(screen, STYLE_PLAIN, " ");
    put_bytes(screen, style, message,
              length >= ending && strcmp(message + length - ending, ESCAPED_NEWLINE) == 0
                  ? length - ending
                  : length);
    screen_end_line(screen);
}

void screen_put_redaction_remark(struct screen *screen) {
    auto_free char *remark = redaction_remark();
    redaction_forget_shown();
    if (!remark)
        return;
    screen_put(screen, STYLE_PLAIN, remark);
    screen_end_line(screen);
}

void print_json(const json_t *json) {
    redaction_note_shown_json(json);
    /* As ASCII, so that even a tampered file puts no control character on a terminal. */
    json_dumpf(json, stdout,
               JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}
