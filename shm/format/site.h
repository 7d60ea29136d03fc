/* A call site, and its form in the segment. */
#pragma once

#include <stdbool.h>

#include "shm/format/segment.h"

struct site {
    const char *format;
    const char *file;
    const char *function;
    const char *component;
    uint32_t line;
    enum level level;
};

/* Strings may be NULL. Places are cut at 512 bytes and the format at `format_limit`. */
size_t site_entry_size(const struct site *site, size_t format_limit);
/* `out` is zeroed and holds `size` bytes, from site_entry_size(). */
void site_entry_write(void *out, size_t size, uint32_t id, const struct site *site);

/* `data` is a private copy, and `site` points into it. Returns the entry's size, or 0 if damaged.
 */
size_t site_entry_read(const void *data, size_t size, uint32_t *id, struct site *site);

const char *level_name(enum level level);
/* Ignores case. Returns a level or -EINVAL. */
int level_parse(const char *name);
