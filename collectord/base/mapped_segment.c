#include "collectord/base/mapped_segment.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shm/base/util.h"

/* The last chunk may be a ring that is not yet full. */
#define LAST_HOLE_MAX ((size_t)16 << 20)

static const struct mapped_segment *guarded;

static void replace_lost_pages(int number, siginfo_t *info, void *context) {
    (void)context;
    size_t offset = guarded ? (size_t)((char *)info->si_addr - guarded->base) : 0;
    offset -= offset % (size_t)getpagesize();
    if (!guarded || offset >= guarded->reader.size ||
        mmap(guarded->base + offset, guarded->reader.size - offset, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        signal(number, SIG_DFL);
}

/* A search for chunks would give memory to every page of the hole that a memfd ends in. */
static size_t end_of_chunks(int fd) {
    off_t end = 0;
    for (off_t data; (data = lseek(fd, end, SEEK_DATA)) >= 0;)
        if ((end = lseek(fd, data, SEEK_HOLE)) <= data)
            return SIZE_MAX;
    return (size_t)end + LAST_HOLE_MAX;
}

int mapped_segment_map(struct mapped_segment *segment) {
    struct stat status;
    if (fstat(segment->fd, &status) < 0)
        return -errno;
    /* Never less than a header, so that there is always something to read. */
    size_t size = min_size((size_t)status.st_size, segment->size_max);
    if (size < sizeof(struct segment_header))
        size = sizeof(struct segment_header);
    void *base = mmap(NULL, size, PROT_READ | (segment->read_only ? 0 : PROT_WRITE), MAP_SHARED,
                      segment->fd, 0);
    if (base == MAP_FAILED)
        return -errno;
    segment->base = base;
    segment->reader.size = size;
    guarded = segment;
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = replace_lost_pages, .sa_flags = SA_SIGINFO},
              NULL);

    int result = segment_reader_init(&segment->reader, base, size, segment->id);
    segment->over_limit = (size_t)status.st_size > segment->size_max &&
                          (result < 0 || segment->reader.header.size > size);
    /* What lies past the mapping for these reasons is not damage. */
    if (segment->over_limit ||
        (fstat(segment->fd, &status) == 0 && segment->reader.header.size <= (size_t)status.st_size))
        segment->reader.header.size = min_size(segment->reader.header.size, size);
    segment->header_damaged = result == -EBADMSG;
    if (segment->header_damaged)
        segment->reader.header.size = min_size(size, end_of_chunks(segment->fd));
    return segment->header_damaged ? 0 : result;
}

void mapped_segment_unmap(struct mapped_segment *segment) {
    if (guarded == segment)
        guarded = NULL;
    if (segment->base)
        munmap(segment->base, segment->reader.size);
    segment->base = NULL;
}

/* The description is shared with the client and other workers, so these locks go by process. */
static bool set_lock(const struct mapped_segment *segment, int command, short type, size_t offset) {
    return fcntl(segment->fd, command,
                 &(struct flock){.l_type = type, .l_start = (off_t)offset, .l_len = 1}) == 0;
}

bool mapped_segment_lock(const struct mapped_segment *segment, size_t offset, bool wait) {
    return set_lock(segment, wait ? F_SETLKW : F_SETLK, F_WRLCK, offset);
}

void mapped_segment_unlock(const struct mapped_segment *segment, size_t offset) {
    set_lock(segment, F_SETLK, F_UNLCK, offset);
}

void mapped_segment_move_evidence(const struct mapped_segment *segment, size_t offset,
                                  enum evidence_state from, enum evidence_state to) {
    if (offset + sizeof(struct evidence) > segment->reader.size)
        return;
    uint32_t *state = &((struct evidence *)(segment->base + offset))->state;
    /* Pairs with the acquires in link_wait() and find_slot(): our reads are done. */
    if (swap_if(state, from, to))
        syscall(SYS_futex, state, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void mapped_segment_count_dropped(const struct mapped_segment *segment) {
    add_relaxed(&((struct segment_header *)segment->base)->incidents_dropped, 1);
}
