#include "collectord/symbols/symbol_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>

#include "collectord/base/diagnostics.h"
#include "collectord/base/files.h"
#include "collectord/base/memory.h"
#include "collectord/model/json_values.h"
#include "collectord/symbols/symbols.h"

#define ARRIVAL_TIMEOUT_MS 2000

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

/* One write, so that the lines of two workers do not mix. */
static void post(const struct symbol_cache *cache, json_t *places) {
    auto_free char *text = NULL;
    size_t size = 0;
    FILE *lines = open_memstream(&text, &size);
    const char *place;
    const json_t *answer;
    json_object_foreach (places, place, answer) {
        if (lines)
            fprintf(lines, "%s%s%s\n", place, json_is_string(answer) ? "\t" : "",
                    json_is_string(answer) ? json_string_value(answer) : "");
    }
    if (lines && fclose(lines) == 0 && write(cache->file, text, size) < 0)
        complain("cannot share symbols between ranks: %m");
}

/* Each place, with its answer as text, or else null. */
static json_t *read_cache(const struct symbol_cache *cache) {
    json_t *places = json_object();
    struct stat status = {0};
    fstat(cache->file, &status);
    auto_free char *text = xcalloc((size_t)status.st_size + 1, 1);
    char *rest = pread(cache->file, text, (size_t)status.st_size, 0) > 0 ? text : NULL;
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        const char *place = strsep(&line, "\t");
        if (line || !json_object_get(places, place))
            json_object_set_new(places, place, line ? json_string(line) : json_null());
    }
    return places;
}

static json_t *places_of(const struct snapshot *snapshot, const struct backtrace *backtraces) {
    json_t *places = json_object();
    for (size_t thread = 0; thread < snapshot->thread_count; thread++)
        for (size_t i = 0; i < backtraces[thread].count; i++) {
            uint64_t address = frame_place(backtraces[thread].frames[i]);
            auto_free char *place = place_name(snapshot_module_at(snapshot, address), address);
            if (place)
                json_object_set_new(places, place, json_null());
        }
    return places;
}

static bool answers_all(const json_t *posted, json_t *wanted) {
    const char *place;
    const json_t *nothing;
    json_object_foreach (wanted, place, nothing) {
        if (!member_is_set(posted, place))
            return false;
    }
    return true;
}

/* NULL if this process lacks the module, or cannot open its file: another may do better. */
static json_t *look_up(Dwfl *dwfl, const struct snapshot *snapshot, const char *place) {
    for (const struct module *module = snapshot->modules;
         module < snapshot->modules + snapshot->module_count; module++) {
        char build_id[BUILD_ID_TEXT_SIZE];
        size_t length = strlen(module_build_id(module, build_id));
        if (!starts_with(place, build_id) || place[length] != ' ')
            continue;
        uint64_t address = module->image.bias + strtoull(place + length, NULL, 16);
        Dwfl_Module *reported = dwfl_addrmodule(dwfl, address);
        if (!reported || !dwfl_module_getelf(reported, &(Dwarf_Addr){0}))
            return NULL;
        json_auto_t *frames = symbols_at(dwfl, address);
        auto_free char *text = json_dumps(frames, JSON_COMPACT);
        return json_string(text);
    }
    return NULL;
}

/* Returns how many it has answered. */
static size_t answer_open_places(const struct symbol_cache *cache, json_t *posted, Dwfl *dwfl,
                                 const struct snapshot *snapshot) {
    json_auto_t *answers = json_object();
    const char *place;
    const json_t *answer;
    json_object_foreach (posted, place, answer) {
        if (json_is_null(answer))
            json_object_set_new(answers, place, look_up(dwfl, snapshot, place));
    }
    post(cache, answers);
    return json_object_size(answers);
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

json_t *symbol_cache_exchange(struct symbol_cache *cache, Dwfl *dwfl,
                              const struct snapshot *snapshot, const struct backtrace *backtraces) {
    if (cache->file < 0)
        return NULL;
    json_auto_t *wanted = places_of(snapshot, backtraces);
    post(cache, wanted);
    symbol_cache_leave(cache);
    await_arrivals(cache);

    set_lock(cache, F_WRLCK);
    json_t *posted = read_cache(cache);
    /* Others may post while the debug data is being read. */
    for (bool reads = !answers_all(posted, wanted);
         reads && answer_open_places(cache, posted, dwfl, snapshot);) {
        json_decref(posted);
        posted = read_cache(cache);
    }
    set_lock(cache, F_UNLCK);
    return posted;
}

json_t *symbol_cache_recall(const json_t *answers, const struct module *module, uint64_t address) {
    auto_free char *place = answers ? place_name(module, address) : NULL;
    return place ? json_loads(member_text(answers, place), 0, NULL) : NULL;
}
