#include "collectord/worker/notice.h"

#include "collectord/base/memory.h"
#include "collectord/model/frames.h"
#include "collectord/model/json_values.h"
#include "collectord/store/reader.h"

static const char *const keys[] = {"id",  "reason", "signal",   "exit_code", "pid", "executable",
                                   "job", "rank",   "function", "file",      "line"};

void notice_init(struct notice *notice, const struct incident_files *files) {
    const json_t *thread = json_array_get(json_object_get(files->stacks, "threads"), 0);
    const json_t *place = json_object_get(files->summary, "place");
    if (!json_is_object(place))
        place = member_is_set(thread, "faulting") ? thread_own_frame(thread) : NULL;
    notice->is_clean_exit = summary_is_clean_exit(files->summary);
    for (enum notice_field i = 0; i < NOTICE_FIELD_COUNT; i++) {
        const json_t *source = i < NOTICE_FUNCTION ? files->summary : place;
        if (json_is_integer(json_object_get(source, keys[i])))
            snprintf(notice->fields[i], sizeof notice->fields[i], "%lld",
                     member_integer(source, keys[i]));
        else
            copy_string(notice->fields[i], sizeof notice->fields[i], member_text(source, keys[i]));
    }
}
