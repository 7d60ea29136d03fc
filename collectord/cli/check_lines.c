#include "collectord/cli/check_lines.h"

#include "collectord/base/memory.h"
#include "collectord/cli/screen.h"

#define SUBJECT_COLUMN 6
#define TEXT_COLUMN 16

static void put_finding(const char *subject, const char *remedy, const char *format,
                        va_list arguments) {
    struct screen screen = screen_on(stdout);
    auto_free char *text = string_vprintf(format, arguments);
    screen_put(&screen, remedy ? STYLE_ALARM : STYLE_PLAIN, remedy ? "FAIL" : "ok");
    screen_pad_to(&screen, SUBJECT_COLUMN);
    screen_put(&screen, STYLE_STRONG, subject);
    screen_pad_to(&screen, TEXT_COLUMN);
    screen_put(&screen, STYLE_PLAIN, text);
    screen_end_line(&screen);
    if (remedy) {
        screen_pad_to(&screen, TEXT_COLUMN);
        screen_printf(&screen, STYLE_WARNING, "Remedy: %s", remedy);
        screen_end_line(&screen);
    }
    fflush(stdout);
}

bool found_well(const char *subject, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put_finding(subject, NULL, format, arguments);
    va_end(arguments);
    return true;
}

bool check_failed(const char *subject, const char *remedy, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    put_finding(subject, remedy, format, arguments);
    va_end(arguments);
    return false;
}
