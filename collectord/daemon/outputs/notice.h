/* Passes a worker's notice of a saved incident on to the journal and the on_incident command. */
#pragma once

#include "collectord/base/memory.h"
#include "collectord/worker/notice.h"

/* Makes every field printable text. */
void notice_clean(struct notice *notice);

/* "AFTERLOG_INCIDENT_NAME=value" for each known field, then NULL. The caller calls freeargv(). */
char **notice_variables(const struct notice *notice, uid_t uid, const char *store);

/* One structured entry under systemd, and else one line. */
void notice_log(const struct notice *notice, uid_t uid, const char *store);
