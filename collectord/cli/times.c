#include "collectord/cli/times.h"

#include <time.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/memory.h"
#include "config/units.h"
#include "shm/base/clock.h"

#define SECONDS_MAX (INT64_MAX / NS_PER_SECOND - 1)
#define DATE_AND_TIME_LENGTH 19

static bool parse_relative(const char *text, int64_t *ns) {
    size_t length = strlen(text);
    bool ago = length > 4 && strcmp(text + length - 4, " ago") == 0;
    auto_free char *duration = ago ? xstrndup(text, length - 4) : xstrdup(text + (text[0] == '-'));
    uint64_t ms;
    if ((!ago && text[0] != '-') || parse_duration(duration, &ms))
        return false;
    *ns = clock_ns(CLOCK_REALTIME) - (int64_t)min_size(ms, (size_t)time(NULL) * 1000) * NS_PER_MS;
    return true;
}

/* Returns what follows the date and time, or NULL. */
static const char *parse_fields(const char *text, struct tm *fields) {
    static const char *const formats[] = {
        "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M",
        "%Y-%m-%d",          "%H:%M:%S",          "%H:%M",          "today",
        "yesterday"};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        localtime_r(&(time_t){time(NULL)}, fields);
        fields->tm_hour = fields->tm_min = fields->tm_sec = 0;
        fields->tm_isdst = -1;
        fields->tm_mday -= strcmp(formats[i], "yesterday") == 0;
        const char *rest = strptime(text, formats[i], fields);
        if (rest)
            return rest;
    }
    return NULL;
}

static bool parse_absolute(const char *text, int64_t *ns) {
    struct tm fields;
    const char *rest = parse_fields(text, &fields);
    if (!rest)
        return false;
    int64_t fraction_ns = 0;
    if (*rest == '.')
        for (int64_t worth = NS_PER_SECOND; *++rest >= '0' && *rest <= '9';)
            fraction_ns += (*rest - '0') * (worth /= 10);
    rest += strspn(rest, " ");

    struct tm zone = {0};
    const char *end = !*rest || strcmp(rest, "UTC") == 0 ? "" : strptime(rest, "%z", &zone);
    int day = fields.tm_mday;
    time_t seconds = *rest ? timegm(&fields) - zone.tm_gmtoff : mktime(&fields);
    *ns = (seconds < 0             ? 0
           : seconds > SECONDS_MAX ? SECONDS_MAX
                                   : seconds) *
              NS_PER_SECOND +
          fraction_ns;
    /* mktime() would turn 30 February into a day in March. */
    return end && !*end && (day == fields.tm_mday || day == 0);
}

bool time_parse(const char *text, char out[TIME_TEXT_LENGTH + 1]) {
    int64_t ns = clock_ns(CLOCK_REALTIME);
    if (strcmp(text, "now") != 0 && !parse_relative(text, &ns) && !parse_absolute(text, &ns)) {
        complain("'%s' is not a time; try \"2026-12-25 10:15\", 10:15, yesterday, -2h or -90min",
                 text);
        return false;
    }
    struct text stored = text_over(out, TIME_TEXT_LENGTH + 1);
    text_append_time(&stored, ns);
    return true;
}

bool time_range_holds_ns(const struct time_range *range, int64_t ns) {
    char stored[TIME_TEXT_LENGTH + 1];
    struct text text = text_over(stored, sizeof stored);
    text_append_time(&text, ns);
    return time_range_holds(range, stored);
}

bool time_range_holds(const struct time_range *range, const char *stored) {
    return strcmp(stored, range->since) >= 0 &&
           (!range->until[0] || strcmp(stored, range->until) <= 0);
}

static bool format_local(const char *stored, const char *format, char out[LOCAL_TIME_SIZE]) {
    struct tm fields = {0};
    if (strlen(stored) == TIME_TEXT_LENGTH && strptime(stored, "%Y-%m-%dT%H:%M:%S", &fields) &&
        localtime_r(&(time_t){timegm(&fields)}, &fields))
        return strftime(out, LOCAL_TIME_SIZE, format, &fields) > 0;
    copy_string(out, LOCAL_TIME_SIZE, "?");
    return false;
}

const char *time_as_local(const char *stored, char out[LOCAL_TIME_SIZE]) {
    format_local(stored, "%Y-%m-%d %H:%M:%S %Z", out);
    return out;
}

const char *time_as_local_clock(const char *stored, char out[LOCAL_TIME_SIZE]) {
    /* A log has many records to the second. */
    static char last_second[DATE_AND_TIME_LENGTH + 1];
    static char last_clock[LOCAL_TIME_SIZE];
    if (strlen(stored) != TIME_TEXT_LENGTH ||
        strncmp(stored, last_second, DATE_AND_TIME_LENGTH) != 0) {
        last_second[0] = '\0';
        if (!format_local(stored, "%H:%M:%S", last_clock))
            return "?";
        copy_string(last_second, sizeof last_second, stored);
    }
    copy_string(stpcpy(out, last_clock), sizeof ".123456", stored + DATE_AND_TIME_LENGTH);
    return out;
}

static const char *as_stored(int64_t ns, char out[TIME_TEXT_LENGTH + 1]) {
    struct text stored = text_over(out, TIME_TEXT_LENGTH + 1);
    if (ns)
        text_append_time(&stored, ns);
    return out;
}

const char *local_time_text(int64_t ns, char out[LOCAL_TIME_SIZE]) {
    return time_as_local(as_stored(ns, (char[TIME_TEXT_LENGTH + 1]){0}), out);
}

const char *local_clock_text(int64_t ns, char out[LOCAL_TIME_SIZE]) {
    return time_as_local_clock(as_stored(ns, (char[TIME_TEXT_LENGTH + 1]){0}), out);
}

void time_use_utc(void) {
    setenv("TZ", "UTC", 1);
    tzset();
}
