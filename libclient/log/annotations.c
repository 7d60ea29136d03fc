#include "libclient/log/annotations.h"

#include <errno.h>

#include "libclient/core/guard.h"
#include "libclient/core/process.h"
#include "libclient/include/afterlog.h"
#include "shm/base/text.h"
#include "shm/base/util.h"
#include "shm/format/format.h"
#include "shm/read/reader.h"

static struct annotation annotations[ANNOTATION_COUNT];
static size_t used_count;

static void annotation_write(struct annotation *annotation, const char *key, const char *value) {
    uint64_t version = annotation->version + 1;
    /* Pairs with the fence in annotation_read(): the last version is visible before this write. */
    fence_release();
    copy_string(annotation->key, sizeof annotation->key, key);
    copy_string(annotation->values[version % 2], ANNOTATION_VALUE_SIZE, value);
    /* Pairs with the acquire in annotation_read(). */
    store_release(&annotation->version, version);
}

static int set(struct segment_header *header, const char *key, const char *value) {
    size_t index = ANNOTATION_COUNT;
    for (size_t i = min_size(used_count + 1, ANNOTATION_COUNT); i-- > 0;) {
        if (strcmp(annotations[i].key, key) == 0) {
            index = i;
            break;
        }
        if (!annotations[i].values[annotations[i].version % 2][0])
            index = i;
    }
    if (index == ANNOTATION_COUNT)
        return *value ? -ENOSPC : 0;
    annotation_write(&annotations[index], key, value);
    if (header)
        annotation_write(&header->annotations[index], key, value);
    if (index == used_count)
        store_relaxed(&used_count, index + 1);
    return 0;
}

int afterlog_annotate(const char *key, const char *format, ...) {
    struct format_plan plan;
    format_plan_init(&plan, format ? format : "");
    if (!key || !*key || strlen(key) >= ANNOTATION_KEY_SIZE || plan.refusal)
        return -EINVAL;

    int saved_errno = errno;
    char buffer[ANNOTATION_VALUE_SIZE];
    struct text value = text_over(buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    if (format)
        text_vprintf(&value, format, arguments);
    va_end(arguments);
    text_mark_cut(&value);
    errno = saved_errno;

    struct segment_header *header = process_segment();
    struct guard guard;
    if (!guard_lock(&guard))
        return -EBUSY;
    int result = set(header, key, value.data);
    guard_unlock(&guard);
    return result;
}

void annotations_mirror(struct segment_header *header) {
    memcpy(header->annotations, annotations, used_count * sizeof annotations[0]);
}

size_t annotations_set_aside(struct annotation *out) {
    size_t count = 0;
    for (size_t i = 0; i < load_relaxed(&used_count); i++)
        if (annotation_read(&annotations[i], out[count].key, out[count].values[1]))
            out[count++].version = 1;
    return count * sizeof *out;
}
