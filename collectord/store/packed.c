#include "collectord/store/packed.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "collectord/base/files.h"
#include "collectord/base/temporary.h"

#define IN_MEMORY_SIZE_MAX ((off_t)256 << 10)

void packed_free(struct packed *packed) {
    if (!packed)
        return;
    for (size_t i = 0; i < packed->count; i++)
        free(packed->files[i].name);
    free(packed->files);
    free(packed->archive);
    free(packed);
}

const struct packed_file *packed_find(const struct packed *packed, const char *name) {
    for (size_t i = packed->count; i-- > 0;)
        if (strcmp(packed->files[i].name, name) == 0)
            return &packed->files[i];
    return NULL;
}

static int copy_out(int spool, const struct packed_file *file, int copy) {
    for (off_t at = file->offset, end = at + file->size; at < end;) {
        ssize_t step = sendfile(copy, spool, &at, (size_t)(end - at));
        if (step <= 0)
            return step < 0 ? -errno : -EIO;
    }
    return lseek(copy, 0, SEEK_SET) < 0 ? -errno : 0;
}

int packed_open(const struct packed *packed, const char *name) {
    const struct packed_file *file = packed_find(packed, name);
    if (!file)
        return -ENOENT;
    int copy = file->size <= IN_MEMORY_SIZE_MAX ? memfd_create("packed", MFD_CLOEXEC) : -1;
    if (copy < 0)
        copy = temporary_file_open();
    int result = copy < 0 ? copy : copy_out(packed->spool, file, copy);
    if (result == 0)
        return copy;
    close_fd(&copy);
    return result;
}
