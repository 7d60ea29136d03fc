#include "libclient/core/segment_writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libclient/core/descriptor.h"
#include "libclient/core/fork_mark.h"
#include "libclient/core/settings.h"
#include "libclient/core/shm_space.h"
#include "shm/base/procfs.h"
#include "shm/base/util.h"
#include "shm/format/owner.h"

#define MAPPINGS_MAX (2 * RING_COUNT_MAX + 512)
/* A memfd is kept this much longer than its chunks, to grow into if its descriptor is closed. */
#define MEMFD_SLACK ((size_t)320 << 20)

struct mapping {
    char *address;
    size_t size;
    size_t offset;
};

static struct {
    struct segment_header *header;
    struct segment_header *published;
    struct descriptor file;
    char path[SEGMENT_PATH_SIZE]; /* empty for a memfd */
    bool fd_was_closed;
    uint64_t id;
    size_t size;
    size_t file_size;
    size_t mapping_count;
    size_t inherited_count; /* the first of the mappings */
} segment = {.file.fd = -1};

static struct mapping mappings[MAPPINGS_MAX];

struct segment_header *segment_header(void) {
    /* Pairs with the release in segment_publish(). */
    return fork_mark_is_wiped() ? NULL : load_acquire(&segment.published);
}

static const char *shm_name(void) {
    return segment.path + strlen(SEGMENT_DIRECTORY);
}

bool segment_fd_was_closed(void) {
    struct descriptor file = segment.file;
    if (segment_header() && descriptor_get(&file) < 0)
        store_relaxed(&segment.fd_was_closed, true);
    return load_relaxed(&segment.fd_was_closed);
}

int segment_fd(void) {
    segment_fd_was_closed();
    if (descriptor_get(&segment.file) < 0 && segment.path[0]) {
        struct descriptor reopened = {.fd = shm_open(shm_name(), O_RDWR | O_NONBLOCK, 0)};
        if (reopened.fd >= 0)
            descriptor_adopt(&reopened, reopened.fd);
        if (reopened.inode == segment.file.inode && reopened.device == segment.file.device)
            segment.file = reopened;
        else
            descriptor_close(&reopened);
    }
    return segment.file.fd;
}

/* Pages are reserved before use, or a full tmpfs would answer a store with SIGBUS. */
static bool reserve(size_t offset, size_t size) {
    int fd = segment_fd();
    if (!segment.path[0])
        return fd < 0 || fallocate(fd, 0, (off_t)offset, (off_t)size) == 0;
    return shm_space_admits_growth(size) && fallocate(fd, 0, (off_t)offset, (off_t)size) == 0;
}

static bool lengthen(size_t end) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    size_t size = min_size(end + (segment.path[0] ? 0 : MEMFD_SLACK), limit.rlim_cur);
    if (size > segment.file_size && ftruncate(segment_fd(), (off_t)size) == 0)
        segment.file_size = size;
    return end <= segment.file_size;
}

/* With no descriptor: mremap() of no bytes maps the same file again, from that page on. */
static char *map_after_last(size_t size) {
    const struct mapping *last = &mappings[segment.mapping_count - 1];
    size_t page = (size_t)getpagesize();
    char *address = mremap(last->address + last->size - page, 0, page + size, MREMAP_MAYMOVE);
    if (address == MAP_FAILED)
        return MAP_FAILED;
    munmap(address, page);
    return address + page;
}

static void *map_more(size_t size, size_t reserved_size) {
    size_t end = segment.size + size;
    if (segment.mapping_count == MAPPINGS_MAX || end > SEGMENT_SIZE_MAX || !lengthen(end) ||
        !reserve(segment.size, reserved_size))
        return NULL;
    char *address = segment.file.fd < 0 ? map_after_last(size)
                                        : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                               segment.file.fd, (off_t)segment.size);
    if (address == MAP_FAILED)
        return NULL;
    madvise(address, size, MADV_DONTDUMP);
    mappings[segment.mapping_count++] = (struct mapping){address, size, segment.size};
    segment.size = end;
    return address;
}

static size_t whole_pages(size_t size) {
    return round_up(size, (size_t)getpagesize());
}

/* In the file, or 0 if it is not in the segment. */
static size_t offset_of(const void *address) {
    for (const struct mapping *each = mappings; each < mappings + segment.mapping_count; each++) {
        size_t at = (uintptr_t)address - (uintptr_t)each->address;
        if (at < each->size)
            return each->offset + at;
    }
    return 0;
}

bool segment_reserve(const void *address, size_t size) {
    return offset_of(address) && reserve(offset_of(address), size);
}

bool segment_fill(void *address, const void *data, size_t size) {
    size_t offset = offset_of(address);
    struct rlimit limit;
    /* A write neither clears nor maps its pages, which halves the time. */
    if (offset && getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size <= limit.rlim_cur &&
        (!segment.path[0] || shm_space_admits_growth(size)) &&
        pwrite(segment_fd(), data, size, (off_t)offset) == (ssize_t)size)
        return true;
    if (!segment_reserve(address, size))
        return false;
    memcpy(address, data, size);
    return true;
}

static bool take_ownership(void) {
    char buffer[32];
    struct text by_number = text_over(buffer, sizeof buffer);
    text_append(&by_number, "/proc/self/fd/");
    text_append_number(&by_number, (uint64_t)segment.file.fd, 10, 1);
    int fd = open(segment.path[0] ? segment.path : buffer, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    int result = segment_take_ownership(fd);
    close(fd);
    return result == 0;
}

void segment_describe_place(struct segment_header *header) {
    header->rank = settings.place.rank;
    header->launch = settings.place.launch;
    copy_string(header->job, sizeof header->job, settings.place.job);
}

static void describe_process(struct segment_header *header) {
    header->pid = getpid();
    header->parent_pid = getppid();
    pid_t ancestor = header->parent_pid;
    for (size_t i = 0; i < ARRAY_SIZE(header->ancestor_pids) && ancestor > 1; i++)
        header->ancestor_pids[i] = ancestor = process_parent_of(ancestor);
    segment_describe_place(header);
    header->hang_timeout_ms = settings.hang_timeout_ms;
    header->hang_group = settings.hang_group;
    header->flags |= settings.is_unwatched ? SEGMENT_FLAG_UNWATCHED : 0;
    struct stat pid_namespace;
    if (stat("/proc/self/ns/pid", &pid_namespace) == 0)
        header->pid_namespace = pid_namespace.st_ino;
    copy_string(header->run, sizeof header->run, settings.run);
    memcpy(header->socket, settings.socket, sizeof settings.socket);
    read_small_file("/proc/self/cmdline", header->command, sizeof header->command);
    if (readlink("/proc/self/exe", header->executable, sizeof header->executable - 1) < 0)
        header->executable[0] = '\0';
    if (!getcwd(header->directory, sizeof header->directory))
        header->directory[0] = '\0';
}

struct segment_header *segment_create(uint32_t flags, bool is_named) {
    segment.id = random_id();
    segment.size = segment.file_size = 0;
    segment_path(segment.path, settings.socket, segment.id);
    int fd = is_named ? shm_open(shm_name(), O_RDWR | O_CREAT | O_EXCL, 0600)
                      : memfd_create(shm_name() + 1, MFD_CLOEXEC);
    if (!is_named || fd < 0)
        segment.path[0] = '\0';
    if (fd < 0)
        return NULL;
    fchmod(fd, 0600); /* whatever the umask */
    descriptor_adopt(&segment.file, fd);

    size_t size = whole_pages(sizeof(struct segment_header));
    struct segment_header *header = take_ownership() ? map_more(size, size) : NULL;
    if (!header) {
        segment_abandon();
        return NULL;
    }
    header->version = SEGMENT_VERSION;
    header->machine = MACHINE;
    header->header_size = (uint32_t)segment.size;
    header->size = segment.size;
    header->id = segment.id;
    header->flags = flags;
    header->clock = settings.clock;
    header->started = clock_anchor_now(settings.clock);
    describe_process(header);
    return segment.header = header;
}

void segment_publish(void) {
    /* A collector that finds the file reads it with a system call; the magic covers the header. */
    store_release(&segment.header->magic, SEGMENT_MAGIC);
    store_release(&segment.published, segment.header);
}

void segment_abandon(void) {
    segment_unlink();
    descriptor_close(&segment.file);
    segment.path[0] = '\0';
    segment.header = NULL;
    segment.mapping_count = segment.inherited_count;
}

void *segment_add_chunk(enum chunk_kind kind, size_t size, void (*prepare)(void *chunk)) {
    return segment_add_sparse_chunk(kind, size, size, prepare);
}

void *segment_add_sparse_chunk(enum chunk_kind kind, size_t size, size_t reserved_size,
                               void (*prepare)(void *chunk)) {
    size_t offset = segment.size;
    struct chunk *chunk = segment.header ? map_more(whole_pages(size), reserved_size) : NULL;
    if (!chunk)
        return NULL;
    *chunk = (struct chunk){chunk_mark(segment.id, offset), segment.size - offset, kind, 0};
    if (prepare)
        prepare(chunk);
    /* Pairs with the acquire in segment_reader_init(). */
    store_release(&segment.header->size, segment.size);
    return chunk;
}

void segment_unlink(void) {
    if (segment.path[0])
        shm_unlink(shm_name());
}

/* Only the parts that hold data, and the header last, since its magic vouches for the rest. */
static bool copy_to(int copy) {
    int fd = segment_fd();
    for (size_t i = segment.mapping_count; i-- > 0;) {
        const struct mapping *each = &mappings[i];
        off_t end = (off_t)(each->offset + each->size);
        for (off_t at = (off_t)each->offset, hole; at < end; at = hole) {
            if (fd >= 0 && ((at = lseek(fd, at, SEEK_DATA)) < 0 || at >= end))
                break;
            hole = fd < 0 ? end : (off_t)min_size((size_t)lseek(fd, at, SEEK_HOLE), (size_t)end);
            size_t size = (size_t)(hole - at);
            if (!shm_space_admits_growth(size) ||
                pwrite(copy, each->address + (at - (off_t)each->offset), size, at) != (ssize_t)size)
                return false;
        }
    }
    return true;
}

bool segment_outlive_process(void) {
    struct stat status;
    struct rlimit limit;
    if (segment.path[0] && (fstat(segment_fd(), &status) < 0 || status.st_nlink))
        return true;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && segment.size > limit.rlim_cur)
        return false;
    char path[SEGMENT_PATH_SIZE];
    segment_path(path, settings.socket, segment.id);
    const char *name = path + strlen(SEGMENT_DIRECTORY);
    shm_unlink(name); /* an earlier copy */
    int copy = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    bool is_copied = copy >= 0 && fchmod(copy, 0600) == 0 && segment_take_ownership(copy) == 0 &&
                     ftruncate(copy, (off_t)segment.size) == 0 && copy_to(copy);
    if (!is_copied)
        shm_unlink(name);
    close(copy);
    return is_copied;
}

void segment_forget_parent(void) {
    descriptor_close(&segment.file);
    segment.path[0] = '\0';
    segment.header = segment.published = NULL;
    segment.inherited_count = segment.mapping_count;
}

void segment_unmap_inherited(void) {
    for (size_t i = 0; i < segment.inherited_count; i++)
        munmap(mappings[i].address, mappings[i].size);
    segment.mapping_count -= segment.inherited_count;
    memmove(mappings, mappings + segment.inherited_count,
            segment.mapping_count * sizeof mappings[0]);
    segment.inherited_count = 0;
}
