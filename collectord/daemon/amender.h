/* Changes incidents that are stored already, in a subprocess that becomes their user. */
#pragma once

#include "collectord/base/subprocess.h"
#include "collectord/daemon/state.h"
#include "collectord/store/writer.h"

struct amendment {
    const struct identity *identity;
    char (*ids)[INCIDENT_ID_SIZE];
    size_t count;
    summary_change *change;
    const void *context;
};

/* The subprocess's on_end() follows, perhaps at once, with 0 if all went well. */
void amender_start(struct subprocess *amender, const struct collector *collector,
                   const struct amendment *amendment);
