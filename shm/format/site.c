#include "shm/format/site.h"

#include <errno.h>
#include <strings.h>

#include "shm/base/util.h"

#define PLACE_LIMIT 512

static size_t bounded_length(const char *text, size_t limit) {
    return text ? strnlen(text, limit) : 0;
}

static size_t places_size(const struct site *site) {
    return bounded_length(site->file, PLACE_LIMIT) + bounded_length(site->function, PLACE_LIMIT) +
           bounded_length(site->component, PLACE_LIMIT) + 3;
}

size_t site_entry_size(const struct site *site, size_t format_limit) {
    size_t format_size = bounded_length(site->format, format_limit) + 1;
    return round_up(sizeof(struct site_entry) + format_size + places_size(site), 8);
}

static char *put_string(char *out, const char *text, size_t limit) {
    copy_string(out, limit + 1, text);
    return out + strlen(out) + 1;
}

void site_entry_write(void *out, size_t size, uint32_t id, const struct site *site) {
    struct site_entry entry = {(uint32_t)size, id, site->line, site->level};
    memcpy(out, &entry, sizeof entry);
    char *next = (char *)out + sizeof entry;
    next = put_string(next, site->format, size - sizeof entry - places_size(site) - 1);
    next = put_string(next, site->file, PLACE_LIMIT);
    next = put_string(next, site->function, PLACE_LIMIT);
    put_string(next, site->component, PLACE_LIMIT);
}

size_t site_entry_read(const void *data, size_t size, uint32_t *id, struct site *site) {
    struct site_entry entry;
    if (size < sizeof entry)
        return 0;
    memcpy(&entry, data, sizeof entry);
    if (entry.size < sizeof entry || entry.size > size || entry.level > LEVEL_FATAL)
        return 0;

    const char *strings[4];
    const char *next = (const char *)data + sizeof entry;
    const char *end = (const char *)data + entry.size;
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        const char *nul = memchr(next, '\0', (size_t)(end - next));
        if (!nul)
            return 0;
        strings[i] = next;
        next = nul + 1;
    }
    *id = entry.id;
    *site = (struct site){strings[0], strings[1], strings[2], strings[3], entry.line, entry.level};
    return entry.size;
}

static const char *const level_names[] = {"trace", "debug", "info", "warn",
                                          "error", "fatal", "off"};

const char *level_name(enum level level) {
    return level_names[level];
}

int level_parse(const char *name) {
    for (size_t i = 0; i < ARRAY_SIZE(level_names); i++)
        if (strcasecmp(name, level_names[i]) == 0)
            return (int)i;
    return strcasecmp(name, "warning") == 0 ? LEVEL_WARN : -EINVAL;
}
