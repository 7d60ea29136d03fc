/*
 * The state of the node's InfiniBand and RoCE ports. Reading a counter sends a command to the
 * card's firmware, so it is done rarely, and never in the collector's loop.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PORTS_FOLDER "/sys/class/infiniband"
#define PORTS_MAX 32

enum port_counter {
    PORT_LINK_DOWNED,
    PORT_LINK_ERROR_RECOVERY,
    PORT_SYMBOL_ERROR,
    PORT_RCV_ERRORS,
    PORT_COUNTER_COUNT,
};

extern const char *const port_counter_names[PORT_COUNTER_COUNT];

struct port {
    char device[32];
    int number;
    bool is_active;
    bool lacks_counters; /* a restricted port fills the kernel's log if it is asked again */
    uint64_t counters[PORT_COUNTER_COUNT];
};

struct ports {
    int64_t time_ns; /* 0: they have not been read */
    size_t count;
    struct port items[PORTS_MAX];
};

/* Reads the port of that name again. */
void port_read(struct port *port);
/* Reads all. `earlier` says which lack counters. */
void ports_read(struct ports *ports, const struct ports *earlier);
