#include "collectord/daemon/monitors/rank_dumps.h"

#include "collectord/daemon/monitors/peers.h"
#include "collectord/daemon/tasks.h"
#include "shm/base/text.h"

/* The ranks share this evenly. */
#define CHILDREN_PER_JOB 256
#define CHILDREN_PER_RANK_MIN 2

/* From the most telling to the least. */
enum part {
    PART_RANK,
    PART_PROGRAM, /* that a rank has started, and which may do its work */
    PART_WORKER,
};

struct rank_process {
    struct client *client;
    enum part part;
};

static enum part part_of(const struct client *client) {
    uint32_t flags = client_header_read(client->segment.fd).flags;
    return !peers_is_child(client)                               ? PART_RANK
           : flags & (SEGMENT_FLAG_FORKED | SEGMENT_FLAG_WORKER) ? PART_WORKER
           : flags & SEGMENT_FLAG_HELPER                         ? PART_PROGRAM
                                                                 : PART_RANK;
}

void rank_dumps_add(struct rank_dumps *dumps, struct client *client) {
    *array_push(dumps->processes, dumps->count) = (struct rank_process){client, part_of(client)};
}

/* The newest first, as a data loader's workers are. */
static int compare_processes(const void *left, const void *right) {
    const struct rank_process *a = left;
    const struct rank_process *b = right;
    return COMPARE(a->client->header.rank, b->client->header.rank)
               ?: COMPARE(a->part, b->part)
               ?: COMPARE(b->client->header.started.monotonic_ns,
                          a->client->header.started.monotonic_ns);
}

/* How many in a row, from `first` on, have its rank. */
static size_t count_of_rank(const struct rank_dumps *dumps, size_t first) {
    size_t end = first;
    while (end < dumps->count &&
           dumps->processes[end].client->header.rank == dumps->processes[first].client->header.rank)
        end++;
    return end - first;
}

static int queue_rank(const struct rank_process *processes, size_t count, struct dump_order order,
                      int socket) {
    int result = 0;
    for (; count && processes->part == PART_RANK && result == 0; processes++, count--)
        result = tasks_add_order(processes->client, &order, socket);
    count = min_size(count, order.children_max);
    order = dump_order_for_children(order, count);
    for (size_t i = 0; i < count; i++)
        tasks_add_order(processes[i].client, &order, socket);
    return result;
}

int rank_dumps_queue(struct rank_dumps *dumps, enum reason reason, const char *message,
                     int socket) {
    if (!dumps->count)
        return 0;
    qsort(dumps->processes, dumps->count, sizeof *dumps->processes, compare_processes);
    size_t rank_count = 0;
    for (size_t i = 0; i < dumps->count; i += count_of_rank(dumps, i))
        rank_count++;
    size_t share = min_size(CHILDREN_PER_JOB / rank_count, DUMP_CHILDREN_MAX);
    struct dump_order order = {.reason = reason,
                               .includes_children = true,
                               .children_max =
                                   share > CHILDREN_PER_RANK_MIN ? share : CHILDREN_PER_RANK_MIN};
    copy_string(order.message, sizeof order.message, message);
    int result = 0;
    for (size_t i = 0, count; i < dumps->count; i += count) {
        count = count_of_rank(dumps, i);
        result = queue_rank(dumps->processes + i, count, order, socket) ?: result;
    }
    free(dumps->processes);
    *dumps = (struct rank_dumps){0};
    return result;
}
