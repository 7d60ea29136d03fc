#include "shm/base/text.h"

#include <stdio.h>

#include "shm/base/clock.h"
#include "shm/base/util.h"
#include "shm/format/record.h"

struct text text_over(char *buffer, size_t size) {
    buffer[0] = '\0';
    return (struct text){.data = buffer, .size = size};
}

static void grow(struct text *text, size_t length) {
    size_t room = text->size - 1 - text->length;
    text->cut |= length > room;
    text->length += min_size(length, room);
    text->data[text->length] = '\0';
}

void text_append_bytes(struct text *text, const char *bytes, size_t length) {
    memcpy(text->data + text->length, bytes, min_size(length, text->size - 1 - text->length));
    grow(text, length);
}

void text_append(struct text *text, const char *string) {
    text_append_bytes(text, string, strlen(string));
}

void text_append_number(struct text *text, uint64_t value, unsigned base, unsigned digits) {
    char buffer[24];
    size_t count = 0;
    do {
        /* Dividing by a constant is many times as fast. */
        uint64_t rest = base == 10 ? value / 10 : value / base;
        buffer[sizeof buffer - ++count] = "0123456789abcdef"[value - rest * base];
        value = rest;
    } while (value || count < digits);
    text_append_bytes(text, buffer + sizeof buffer - count, count);
}

void text_vprintf(struct text *text, const char *format, va_list arguments) {
    int length = vsnprintf(text->data + text->length, text->size - text->length, format, arguments);
    if (length < 0)
        text_append(text, "[unprintable]");
    else
        grow(text, (size_t)length);
}

void text_append_refused_format(struct text *text, const char *format, const char *refusal) {
    text_append(text, "[format refused: ");
    text_append(text, refusal);
    text_append(text, "] ");
    text_append(text, format);
}

/* The length of the printable UTF-8 character at `bytes`, or 0. */
static size_t printable_length(const unsigned char *bytes, size_t available) {
    static const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return bytes[0] >= ' ' && bytes[0] != 0x7f;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || length > available)
        return 0;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < lowest[length] || code > 0x10ffff || surrogate || reorders_text ? 0 : length;
}

/* Escapes are written in lower case, but most who undo them take either. */
static bool is_hex(char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F');
}

static bool reads_as_escape(const char *bytes, size_t available) {
    return bytes[0] == '\\' && available >= 4 && bytes[1] == 'x' && is_hex(bytes[2]) &&
           is_hex(bytes[3]);
}

size_t plain_prefix_length(const char *bytes, size_t length) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        /* A top bit gets set by a byte below a blank, one above a tilde, or a backslash. */
        if (((word - ones * ' ') | word | (word + ones) | ((word ^ ones * '\\') - ones)) & ones
                                                                                               << 7)
            break;
    }
    while (at < length && bytes[at] >= ' ' && bytes[at] <= '~' && bytes[at] != '\\')
        at++;
    return at;
}

static void append_safely(struct text *text, const char *bytes, size_t length, bool backslashes) {
    size_t start = 0;
    for (size_t at = 0; (at += plain_prefix_length(bytes + at, length - at)) < length;) {
        size_t step = printable_length((const unsigned char *)bytes + at, length - at);
        if (step && !(backslashes && reads_as_escape(bytes + at, length - at))) {
            at += step;
            continue;
        }
        text_append_bytes(text, bytes + start, at - start);
        text_append(text, "\\x");
        text_append_number(text, (unsigned char)bytes[at], 16, 2);
        start = ++at;
    }
    text_append_bytes(text, bytes + start, length - start);
}

void text_append_escaped(struct text *text, const char *bytes, size_t length) {
    append_safely(text, bytes, length, true);
}

void text_append_printable(struct text *text, const char *bytes, size_t length) {
    append_safely(text, bytes, length, false);
}

/* gmtime_r() takes a lock, which a signal handler or a child of fork may find held. */
void text_append_time(struct text *text, int64_t realtime_ns) {
    uint64_t ns = realtime_ns < 0 ? 0 : (uint64_t)realtime_ns;
    uint64_t seconds = ns / NS_PER_SECOND;
    /* Years that start in March put the leap day last. 719468 days lead from 0000-03-01 to 1970. */
    uint64_t days = seconds / 86400 + 719468;
    uint64_t century = (4 * days + 3) / 146097;
    days -= 146097 * century / 4;
    uint64_t year = (4 * days + 3) / 1461;
    days -= 1461 * year / 4;
    uint64_t month = (5 * days + 2) / 153;

    const struct {
        uint64_t value;
        unsigned digits;
        char separator;
    } fields[] = {
        {100 * century + year + month / 10, 4, '-'},
        {(month + 2) % 12 + 1, 2, '-'},
        {days - (153 * month + 2) / 5 + 1, 2, 'T'},
        {seconds / 3600 % 24, 2, ':'},
        {seconds / 60 % 60, 2, ':'},
        {seconds % 60, 2, '.'},
        {ns % NS_PER_SECOND, 9, 'Z'},
    };
    char buffer[TIME_TEXT_LENGTH];
    char *end = buffer;
#pragma GCC unroll 7
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        uint32_t value = (uint32_t)fields[i].value;
#pragma GCC unroll 9
        for (unsigned digit = fields[i].digits; digit-- > 0; value /= 10)
            end[digit] = (char)('0' + value % 10);
        end += fields[i].digits;
        *end++ = fields[i].separator;
    }
    text_append_bytes(text, buffer, sizeof buffer);
}

void text_mark_cut(struct text *text) {
    if (!text->cut || text->size < sizeof CUT_MARK)
        return;
    text->length = min_size(text->length, text->size - sizeof CUT_MARK);
    while (text->length > 0 && (text->data[text->length] & 0xc0) == 0x80)
        text->length--;
    text_append(text, CUT_MARK);
}
