#include "libclient/core/fork_mark.h"

#include <sys/mman.h>

static const uint64_t never_wiped = UINT64_MAX;
const uint64_t *afterlog_unforked_v1 = &never_wiped;

void fork_mark_set(void) {
    static uint64_t *page;
    if (!page) {
        page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(page, sizeof *page, MADV_WIPEONFORK);
    }
    if (page == MAP_FAILED)
        return;
    *page = UINT64_MAX;
    afterlog_unforked_v1 = page;
}
