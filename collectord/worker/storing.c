#include "collectord/worker/storing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "collectord/base/files.h"
#include "collectord/store/folders.h"
#include "collectord/store/writer.h"
#include "collectord/worker/spool.h"

int storing_open_folder(struct worker *worker) {
    if (worker->folder_maker > 0)
        waitpid(worker->folder_maker, NULL, 0);
    worker->folder_maker = 0;
    return store_open_own_folder(worker->work->config->dir);
}

static int ask_for_room(const struct worker *worker, struct incident_info info) {
    const struct room_request request = {info, store_free_bytes(worker->work->config->dir)};
    int verdict;
    if (!packet_send(worker->work->channel,
                     &(struct packet){PACKET_ROOM_REQUEST, .request = request}) ||
        recv(worker->work->channel, &verdict, sizeof verdict, 0) != sizeof verdict)
        return -EPIPE;
    return verdict;
}

/* Spares the work of symbolizing for a store that is sure to fail again. */
static int try_store(struct worker *worker) {
    auto_close int folder = storing_open_folder(worker);
    if (folder < 0)
        return folder;
    return faccessat(folder, ".", W_OK, 0) < 0 ? -errno
                                               : ask_for_room(worker, (struct incident_info){0});
}

static int write_incident(struct worker *worker, const struct draft *draft) {
    const char *id = draft->summary->id;
    auto_close int folder = storing_open_folder(worker);
    if (folder < 0 || store_has(folder, id))
        return folder < 0 ? folder : 0;
    int result = ask_for_room(worker, incident_info_of_draft(id, draft));
    if (result == ROOM_REFUSED) {
        worker->outcome.discard = DISCARD_NO_ROOM;
        return 0;
    }
    if (result == 0)
        result = store_write_draft(folder, id, draft);
    worker->outcome.saved = result == 0;
    return result;
}

int storing_capture(struct worker *worker, const struct capture_request *request) {
    const struct work *work = worker->work;
    /* The store comes last, so that a process never waits on it. */
    bool is_held = request->evidence && request->evidence->state == EVIDENCE_HELD && !work->death;
    int result = work->store_has_failed && !is_held ? try_store(worker) : 0;
    __attribute__((cleanup(draft_done))) struct draft draft = {0};
    if (result == 0)
        result = capture_incident(worker->work, request, &draft, &worker->stacks);
    if (result != 0)
        return result == -ENODATA ? 0 : result;
    struct notice *notice = &worker->outcome.notice;
    notice_init(notice, draft.summary, first_thread_of(worker->stacks));
    off_t spooled = is_held || work->dump ? spool_add(work->spool_fd, &draft, notice) : -1;
    if ((result = write_incident(worker, &draft)) == 0)
        spool_remove(work->spool_fd, spooled);
    return result;
}

bool storing_drain_spool(struct worker *worker) {
    const struct work *work = worker->work;
    __attribute__((cleanup(draft_done))) struct draft draft = {0};
    off_t place = spool_take(work->spool_fd, &draft, &worker->outcome.notice);
    if (place < 0)
        return false;
    if (work->may_store && draft.summary)
        worker->outcome.error = write_incident(worker, &draft);
    else
        worker->outcome.discard = DISCARD_AS_TOLD;
    if (!worker->outcome.error)
        spool_remove(work->spool_fd, place);
    worker->outcome.more = true;
    return true;
}
