#include "collectord/daemon/symbol_caches.h"
#include "collectord/base/memory.h"

struct job_board {
    LIST_ENTRY(job_board) link;
    const struct account *user;
    uint64_t job;
    size_t worker_count;
    struct symbol_board descriptors;
};

struct job_board *board_acquire(const struct client *client) {
    if (!client->membership.may_have_peers)
        return NULL;
    struct job_board *board;
    LIST_FOREACH (board, &client->collector->boards, link) {
        if (board->user == client->user && board->job == client->membership.job)
            break;
    }
    if (!board) {
        board = xmalloc(sizeof *board);
        *board = (struct job_board){
            .user = client->user, .job = client->membership.job, .descriptors = symbol_board_new()};
        LIST_INSERT_HEAD(&client->collector->boards, board, link);
    }
    board->worker_count++;
    return board;
}

void board_release(struct job_board *board) {
    if (board)
        board->worker_count--;
}

struct symbol_board board_descriptors(const struct job_board *board) {
    return board ? board->descriptors : NO_SYMBOL_BOARD;
}

void boards_advance(struct collector *collector) {
    FOREACH_SAFE(board, LIST_FIRST(&collector->boards), LIST_NEXT) {
        symbol_board_leave(&board->descriptors);
        if (board->worker_count)
            continue;
        LIST_REMOVE(board, link);
        symbol_board_done(&board->descriptors);
        free(board);
    }
}
