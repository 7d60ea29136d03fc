#include "collectord/worker/ports.h"

#include <fcntl.h>

#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/base/proc.h"
#include "shm/base/clock.h"

#define PORT_FOLDER PORTS_FOLDER "/%s/ports/%d"

const char *const port_counter_names[PORT_COUNTER_COUNT] = {"link_downed", "link_error_recovery",
                                                            "symbol_error", "port_rcv_errors"};

void port_read(struct port *port) {
    char text[32];
    read_text(text, sizeof text, PORT_FOLDER "/state", port->device, port->number);
    port->is_active = strstr(text, "ACTIVE");
    for (size_t i = 0; i < PORT_COUNTER_COUNT && !port->lacks_counters; i++) {
        port->lacks_counters = !read_text(text, sizeof text, PORT_FOLDER "/counters/%s",
                                          port->device, port->number, port_counter_names[i]);
        port->counters[i] = strtoull(text, NULL, 10);
    }
}

void ports_read(struct ports *ports, const struct ports *earlier) {
    *ports = (struct ports){.time_ns = clock_ns(CLOCK_REALTIME)};
    auto_closedir DIR *devices = listing_open(AT_FDCWD, PORTS_FOLDER);
    for (const char *device; (device = listing_next(devices));) {
        auto_free char *path = concat(PORTS_FOLDER "/", device, "/ports", NULL);
        auto_closedir DIR *numbers = listing_open(AT_FDCWD, path);
        for (const char *number; ports->count < PORTS_MAX && (number = listing_next(numbers));) {
            struct port *port = &ports->items[ports->count++];
            copy_string(port->device, sizeof port->device, device);
            port->number = (int)strtol(number, NULL, 10);
            for (const struct port *each = earlier->items; each < earlier->items + earlier->count;
                 each++)
                port->lacks_counters |=
                    each->lacks_counters && strcmp(each->device, port->device) == 0;
            port_read(port);
        }
    }
}
