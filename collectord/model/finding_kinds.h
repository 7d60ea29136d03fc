/* What an incident's findings are about. docs/findings.md has the evidence for each. */
#pragma once

/* Whose trouble it is, which decides the verdict's advice. */
enum finding_scope {
    SCOPE_PROCESS,
    SCOPE_NODE, /* and may pass */
    SCOPE_HARDWARE,
};

#define EACH_FINDING_KIND(X)                     \
    X(DESCRIPTORS, "descriptors", PROCESS)       \
    X(ADDRESS_SPACE, "address_space", PROCESS)   \
    X(THREADS, "threads", PROCESS)               \
    X(LOCKED_MEMORY, "locked_memory", PROCESS)   \
    X(MEMORY, "memory", PROCESS)                 \
    X(DISK_FULL, "disk_full", PROCESS)           \
    X(QUOTA, "quota", PROCESS)                   \
    X(MAPPED_FILE, "mapped_file", PROCESS)       \
    X(INSTRUCTION, "instruction", PROCESS)       \
    X(TRAP, "trap", PROCESS)                     \
    X(STACK, "stack", PROCESS)                   \
    X(UNLOADED, "unloaded", PROCESS)             \
    X(OVERWRITTEN, "overwritten", PROCESS)       \
    X(GENERATED_CODE, "generated_code", PROCESS) \
    X(HANDLER, "handler", PROCESS)               \
    X(BLOCKED_SIGNAL, "blocked_signal", PROCESS) \
    X(THROTTLING, "throttling", PROCESS)         \
    X(GPU_MEMORY, "gpu_memory", PROCESS)         \
    X(GPU, "gpu", NODE)                          \
    X(UNINTERRUPTIBLE, "uninterruptible", NODE)  \
    X(PRESSURE, "pressure", NODE)                \
    X(STORAGE, "storage", NODE)                  \
    X(KERNEL, "kernel", NODE)                    \
    X(NETWORK, "network", NODE)                  \
    X(PORT_DOWN, "port_down", HARDWARE)          \
    X(GPU_BROKEN, "gpu_broken", HARDWARE)        \
    X(HARDWARE, "hardware", HARDWARE)

enum finding_kind {
    FINDING_UNKNOWN, /* of a later release */
#define KIND(name, ...) FINDING_##name,
    EACH_FINDING_KIND(KIND)
#undef KIND
    FINDING_KIND_COUNT
};

static inline enum finding_scope finding_kind_scope(enum finding_kind kind) {
#define SCOPE(name, key, scope) [FINDING_##name] = SCOPE_##scope,
    static const enum finding_scope scopes[FINDING_KIND_COUNT] = {EACH_FINDING_KIND(SCOPE)};
#undef SCOPE
    return scopes[kind];
}
