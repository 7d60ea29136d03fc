#include "shm/python/python_frames.h"

#include "shm/base/util.h"

#define INNER_SIZE (PYTHON_FRAMES_SIZE_MAX - (12 << 10))
#define OUTER_COUNT 32

bool python_frames_want_next(struct python_frames *frames) {
    frames->left -= frames->left > 0;
    if (frames->size > INNER_SIZE && frames->left >= OUTER_COUNT) {
        frames->omitted++;
        return false;
    }
    uint32_t omitted = frames->omitted;
    frames->omitted = 0;
    if (omitted)
        python_frames_add(frames, PYTHON_OMITTED, &(struct site){.line = omitted});
    return true;
}

void python_frames_add(struct python_frames *frames, enum python_entry kind,
                       const struct site *place) {
    size_t size = site_entry_size(place, 0);
    if (frames->omitted || size > PYTHON_FRAMES_SIZE_MAX - frames->size)
        return;
    memset(frames->out + frames->size, 0, size);
    site_entry_write(frames->out + frames->size, size, kind, place);
    frames->size += size;
}
