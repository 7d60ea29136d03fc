#include "collectord/cli/screen.h"

#include <locale.h>
#include <wchar.h>

#include "collectord/base/memory.h"
#include "collectord/cli/times.h"
#include "collectord/store/secrets/redaction.h"
#include "shm/format/site.h"

#define ELLIPSIS "..."
#define ESCAPED_NEWLINE "\\x0a"
#define TAB_WIDTH 8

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

/* Our output is UTF-8 whatever the user's locale is. Without such a locale, widths are 1. */
static locale_t utf8_locale(void) {
    static const char *const names[] = {"C.UTF-8", "en_US.UTF-8", "", "C"};
    static locale_t locale;
    for (size_t i = 0; !locale && i < ARRAY_SIZE(names); i++)
        locale = newlocale(LC_CTYPE_MASK, names[i], (locale_t)0);
    return locale;
}

/* Returns how many bytes of `text` fit into `width_max` columns, and sets their width. */
static size_t fit_text(const char *text, size_t width_max, size_t *width) {
    size_t length = strlen(text);
    size_t at = *width = min_size(plain_prefix_length(text, length), width_max);
    if (at == length)
        return at;
    locale_t previous = uselocale(utf8_locale());
    while (at < length) {
        wchar_t character;
        ssize_t size = (ssize_t)mbrtowc(&character, text + at, length - at, &(mbstate_t){0});
        int columns = size > 0 ? wcwidth(character) : -1;
        if (columns < 0)
            columns = (text[at] & 0xc0) != 0x80;
        if ((size_t)columns > width_max - *width)
            break;
        *width += (size_t)columns;
        at += size > 0 ? (size_t)size : 1;
    }
    uselocale(previous);
    return at;
}

size_t text_width(const char *text) {
    size_t width;
    fit_text(text, SIZE_MAX, &width);
    return width;
}

static void put_printable(struct screen *screen, enum style style, const char *text,
                          size_t length) {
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
    if (cut)
        length = fit_text(text, room - min_size(room, strlen(ELLIPSIS)), &(size_t){0});
    fwrite_unlocked(text, 1, length, screen->out);
    if (cut)
        fwrite_unlocked(ELLIPSIS, 1, min_size(room, strlen(ELLIPSIS)), screen->out);
    if (styled)
        fputs_unlocked("\033[0m", screen->out);
    screen->column += width;
}

static void put_tab(struct screen *screen) {
    size_t width = TAB_WIDTH - screen->column % TAB_WIDTH;
    /* At the margin it is blanks, which can be cut. */
    if (screen->width_max && screen->column + width + strlen(ELLIPSIS) > screen->width_max) {
        put_printable(screen, STYLE_PLAIN, &"        "[TAB_WIDTH - width], width);
        return;
    }
    putc_unlocked('\t', screen->out);
    screen->column += width;
}

static void put_bytes(struct screen *screen, enum style style, const char *text, size_t length) {
    const char *end = text + length;
    for (const char *tab;
         (tab = memmem(text, (size_t)(end - text), ESCAPED_TAB, strlen(ESCAPED_TAB)));
         text = tab + strlen(ESCAPED_TAB)) {
        put_printable(screen, style, text, (size_t)(tab - text));
        put_tab(screen);
    }
    put_printable(screen, style, text, (size_t)(end - text));
}

void screen_put_literally(struct screen *screen, enum style style, const char *text) {
    put_printable(screen, style, text, strlen(text));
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
