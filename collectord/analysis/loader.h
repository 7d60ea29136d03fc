/* What the analysis needs of its caller in order to read incidents. */
#pragma once

#include "collectord/store/catalog.h"

struct loader {
    /* Lists every incident, and loads none. Says what is wrong when it returns false. */
    bool (*list)(const void *stores, struct catalog *catalog);
    const void *stores;
    /* As parallel_for(). `what` names the work, for a progress line. */
    void (*for_each)(const char *what, size_t count, void (*work)(void *context, size_t index),
                     void *context);
    /* May be called on several threads at once. */
    void (*on_damage)(const struct incident *incident, const char *problem);
};
