#include "libclient/log/scratch.h"

#include <sys/mman.h>

#include "libclient/core/thread.h"
#include "shm/base/util.h"

struct scratch *scratch_take(void) {
    /* Taken out of the thread's slot, so that a signal handler finds none and maps its own. */
    struct thread *thread = thread_peek();
    struct scratch *scratch =
        thread ? __atomic_exchange_n(&thread->scratch, NULL, __ATOMIC_RELAXED) : NULL;
    if (!scratch)
        scratch =
            mmap(NULL, sizeof *scratch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return scratch == MAP_FAILED ? NULL : scratch;
}

void scratch_give_back(struct scratch *scratch) {
    struct thread *thread = thread_peek();
    if (!thread || !swap_if(&thread->scratch, NULL, scratch))
        munmap(scratch, sizeof *scratch);
}
