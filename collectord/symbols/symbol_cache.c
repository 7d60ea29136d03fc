#include "collectord/symbols/symbol_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/symbols/symbols.h"

#define ARRIVAL_TIMEOUT_MS 2000

/*
 * The file has a line "PLACE" for each question. An answer is the same with four more fields for
 * each frame, between tabs: function, file, line and inlined. Escaped texts have no tabs.
 */
struct posted_place {
    char *name;
    char *answer; /* the fields after the name, or NULL */
};

struct symbol_cache symbol_cache_new(void) {
    struct symbol_cache cache = NO_SYMBOL_CACHE;
    cache.file = memfd_create("symbols", MFD_CLOEXEC);
    if (fcntl(cache.file, F_SETFL, O_APPEND) < 0 || pipe2(cache.arrivals, O_CLOEXEC) < 0)
        symbol_cache_done(&cache);
    return cache;
}

void symbol_cache_leave(struct symbol_cache *cache) {
    close_fd(&cache->arrivals[1]);
}

void symbol_cache_done(struct symbol_cache *cache) {
    symbol_cache_leave(cache);
    close_fd(&cache->arrivals[0]);
    close_fd(&cache->file);
}

/* "BUILD_ID OFFSET", which is the same in every process. NULL without a build id. */
static char *place_name(const struct module *module, uint64_t address) {
    char build_id[BUILD_ID_TEXT_SIZE];
    return module && *module_build_id(module, build_id)
               ? string_printf("%s %" PRIx64, build_id, address - module->image.bias)
               : NULL;
}

/* One write, so that the lines of two workers do not mix. Takes `line` over. */
static bool post(const struct symbol_cache *cache, char *line) {
    size_t size = strlen(line) + 1;
    line[size - 1] = '\n';
    bool ok = write(cache->file, line, size) == (ssize_t)size;
    if (!ok)
        complain("cannot share symbols between ranks: %m");
    free(line);
    return ok;
}

static struct posted_place *add_place(struct posted_symbols *posted, const char *name) {
    size_t number = string_index_add(&posted->index, name);
    if (number == posted->count)
        array_push(posted->places, posted->count)->name = xstrdup(name);
    return &posted->places[number];
}

static void read_new_lines(const struct symbol_cache *cache, struct posted_symbols *posted) {
    struct stat status;
    if (fstat(cache->file, &status) < 0 || status.st_size <= posted->bytes_read)
        return;
    size_t size = (size_t)(status.st_size - posted->bytes_read);
    auto_free char *text = xcalloc(size + 1, 1);
    char *rest = pread(cache->file, text, size, posted->bytes_read) > 0 ? text : NULL;
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        posted->bytes_read += rest - line;
        struct posted_place *place = add_place(posted, strsep(&line, "\t"));
        if (line && !place->answer)
            place->answer = xstrdup(line);
    }
}

static void ask(const struct symbol_cache *cache, const struct snapshot *snapshot,
                const struct backtrace *backtraces, struct posted_symbols *posted) {
    for (size_t thread = 0; thread < snapshot->thread_count; thread++)
        for (size_t i = 0; i < backtraces[thread].count; i++) {
            uint64_t address = frame_place(backtraces[thread].frames[i]);
            auto_free char *name = place_name(snapshot_module_at(snapshot, address), address);
            if (name)
                add_place(posted, name);
        }
    for (size_t i = 0; i < posted->count; i++)
        if (!post(cache, xstrdup(posted->places[i].name)))
            return;
}

static bool answers_first(const struct posted_symbols *posted, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!posted->places[i].answer)
            return false;
    return true;
}

/* Empty if this process lacks the module, or cannot open its file: another may do better. */
static struct frame_list look_up(Dwfl *dwfl, const struct snapshot *snapshot, const char *place) {
    for (const struct module *module = snapshot->modules;
         module < snapshot->modules + snapshot->module_count; module++) {
        char build_id[BUILD_ID_TEXT_SIZE];
        size_t length = strlen(module_build_id(module, build_id));
        if (!starts_with(place, build_id) || place[length] != ' ')
            continue;
        uint64_t address = module->image.bias + strtoull(place + length, NULL, 16);
        Dwfl_Module *reported = dwfl_addrmodule(dwfl, address);
        if (reported && dwfl_module_getelf(reported, &(Dwarf_Addr){0}))
            return symbols_at(dwfl, address);
        break;
    }
    return (struct frame_list){0};
}

static char *answer_line(const char *place, const struct frame_list *list) {
    char *line = xstrdup(place);
    for (const struct stack_frame *each = list->frames; each < list->frames + list->count; each++) {
        auto_free char *start = line;
        line = string_printf("%s\t%s\t%s\t%" PRId64 "\t%d", start, each->function, each->file,
                             each->line, each->inlined);
    }
    return line;
}

/* False if it has answered none, or cannot post. */
static bool answer_open_places(const struct symbol_cache *cache,
                               const struct posted_symbols *posted, Dwfl *dwfl,
                               const struct snapshot *snapshot) {
    bool has_answered = false;
    for (size_t i = 0; i < posted->count; i++) {
        if (posted->places[i].answer)
            continue;
        auto_frame_list struct frame_list list = look_up(dwfl, snapshot, posted->places[i].name);
        if (list.count && !(has_answered = post(cache, answer_line(posted->places[i].name, &list))))
            break;
    }
    return has_answered;
}

/* The memory guard's signal interrupts the wait. */
static void await_arrivals(const struct symbol_cache *cache) {
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + ARRIVAL_TIMEOUT_MS * NS_PER_MS;
    for (int64_t left_ms; (left_ms = (deadline_ns - clock_ns(CLOCK_MONOTONIC)) / NS_PER_MS) > 0;)
        if (poll(&(struct pollfd){.fd = cache->arrivals[0]}, 1, (int)left_ms) >= 0 ||
            errno != EINTR)
            return;
}

static void set_lock(const struct symbol_cache *cache, short type) {
    fcntl(cache->file, F_SETLKW, &(struct flock){.l_type = type});
}

void symbol_cache_exchange(struct symbol_cache *cache, Dwfl *dwfl, const struct snapshot *snapshot,
                           const struct backtrace *backtraces, struct posted_symbols *posted) {
    if (cache->file < 0)
        return;
    ask(cache, snapshot, backtraces, posted);
    size_t own_count = posted->count;
    symbol_cache_leave(cache);
    await_arrivals(cache);

    set_lock(cache, F_WRLCK);
    read_new_lines(cache, posted);
    /* Others may post while the debug data is being read. */
    if (!answers_first(posted, own_count))
        while (answer_open_places(cache, posted, dwfl, snapshot))
            read_new_lines(cache, posted);
    set_lock(cache, F_UNLCK);
}

static const char *next_field(char **rest) {
    return *rest ? strsep(rest, "\t") : "";
}

struct frame_list posted_symbols_at(const struct posted_symbols *posted,
                                    const struct module *module, uint64_t address) {
    struct frame_list list = {0};
    auto_free char *name = posted ? place_name(module, address) : NULL;
    size_t number;
    if (!name || !string_index_find(&posted->index, name, &number) ||
        !posted->places[number].answer)
        return list;
    auto_free char *fields = xstrdup(posted->places[number].answer);
    for (char *rest = fields; rest;) {
        struct stack_frame *frame = frame_list_insert(&list, list.count);
        frame->function = stored_text_copy(next_field(&rest));
        frame->file = stored_text_copy(next_field(&rest));
        frame->line = strtoll(next_field(&rest), NULL, 10);
        frame->inlined = *next_field(&rest) == '1';
    }
    return list;
}
