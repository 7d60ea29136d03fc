/* The segment's table of call sites. Async-signal-safe. */
#pragma once

#include "libclient/include/afterlog.h"
#include "shm/format/format.h"
#include "shm/format/site.h"

struct site site_describe(const struct afterlog_site_v1 *site, const char *format);

/* Registers the site on its first call. Returns its id, or RECORD_OWN_SITE if there is no room. */
uint32_t sites_resolve(struct afterlog_site_v1 *site, const char *format, struct format_plan *plan);

/* Copies the parent's table, whose ids the child's sites still hold. The caller holds the lock. */
bool sites_inherit(void);
