/* Incidents that the process survives: error markers and requested dumps. Async-signal-safe. */
#pragma once

#include "libclient/crash/evidence.h"

void marker_raise(const struct site *site, const struct text *message);
/* The same. The trigger is of an error, and has a site. */
void marker_raise_for(const struct trigger *trigger);

/* The two steps of raising a marker. The first returns the place's entry if an incident is due, and
 * else NULL. */
struct error_site *marker_count(struct segment_header *header, const struct site *site,
                                bool announces);
void marker_save(struct error_site *entry, const struct trigger *trigger);
/* Only a part of saving, for a caller that has the evidence and submits it itself. */
void marker_capture(struct error_site *entry, struct evidence *evidence,
                    const struct trigger *trigger);

/* Returns as afterlog_dump(). */
int marker_request(const struct trigger *trigger, const char *cause);
