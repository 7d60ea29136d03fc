#include "collectord/cli/page/page_json.h"

#include <stdio.h>
#include <string.h>

#include "collectord/cli/screen.h"
#include "shm/base/text.h"
#include "shm/base/util.h"

json_t *page_text(const char *stored, size_t size) {
    char buffer[PAGE_TEXT_SIZE_MAX + 1];
    struct text text = text_over(buffer, min_size(size + 1, sizeof buffer));
    text_append_printable(&text, stored, strlen(stored));
    text_mark_cut(&text);
    char *out = buffer;
    for (const char *at = buffer; *at;) {
        bool is_tab = *at == '\\' && starts_with(at, ESCAPED_TAB);
        *out++ = *(is_tab ? "\t" : at);
        at += is_tab ? strlen(ESCAPED_TAB) : 1;
    }
    *out = '\0';
    return json_string(buffer);
}

struct sink {
    FILE *out;
    size_t size;
};

static void put(struct sink *sink, const char *bytes, size_t size) {
    sink->size += size;
    if (sink->out)
        fwrite_unlocked(bytes, 1, size, sink->out);
}

static int put_escaped(const char *bytes, size_t size, void *sink) {
    const char *end = bytes + size;
    for (const char *angle; (angle = memchr(bytes, '<', (size_t)(end - bytes)));
         bytes = angle + 1) {
        put(sink, bytes, (size_t)(angle - bytes));
        put(sink, "\\u003c", strlen("\\u003c"));
    }
    put(sink, bytes, (size_t)(end - bytes));
    return 0;
}

size_t page_json_write(FILE *out, const json_t *json) {
    struct sink sink = {.out = out};
    json_dump_callback(json, put_escaped, &sink, JSON_COMPACT | JSON_ENSURE_ASCII);
    return sink.size;
}
