#include "collectord/cli/debuginfod.h"

#include <pthread.h>
#include <stdlib.h>

#include "collectord/store/reader.h"
#include "collectord/symbols/late_symbols.h"

static struct stacks *add_symbols(struct stacks *stacks) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct late_symbols symbols;
    auto_stacks struct stacks *stored = stacks;
    pthread_mutex_lock(&lock);
    struct stacks *result = stacks_with_symbols(stored, &symbols, &(size_t){0});
    pthread_mutex_unlock(&lock);
    return result;
}

void debuginfod_use_if_set(void) {
    if (*(getenv("DEBUGINFOD_URLS") ?: ""))
        incident_set_stack_reviser(add_symbols);
}
