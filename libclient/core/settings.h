/* What the environment says, read once, and the levels, which the program may change. */
#pragma once

#include <limits.h>
#include <signal.h>

#include "libclient/include/afterlog.h"
#include "shm/base/util.h"
#include "shm/format/message.h"
#include "shm/format/segment.h"
#include "shm/job/launch.h"

struct settings {
    int levels[3]; /* by enum afterlog_threshold */
    enum tick_source clock;
    bool allows_inline;
    bool is_under_valgrind;
    unsigned traced_types;
    size_t ring_size;
    sigset_t fatal_signals;
    sigset_t dump_signals;
    struct placement place;
    uint32_t hang_timeout_ms;
    uint64_t hang_group;
    bool is_unwatched;
    bool records_collectives;
    char run[32];
    char socket[SOCKET_PATH_SIZE];
    char file[PATH_MAX];
};

extern struct settings settings;

#define TRACE_GATE_UNREAD UINT64_MAX

/* All but `place`, which is read first. */
void settings_read(void);
/* Says so if the variable holds no level. */
int settings_read_level(const char *name, int fallback);
/* The caller holds the lock, or is starting the client. */
void settings_set_level(enum afterlog_threshold threshold, int level);

static inline bool settings_reaches(enum afterlog_threshold threshold, enum level level) {
    return (int)level >= load_relaxed(&settings.levels[threshold]);
}
