#include "collectord/cli/page/nodes_page.h"

#include <sys/param.h>

#include "collectord/base/memory.h"
#include "collectord/cli/page/embed.h"
#include "collectord/cli/times.h"
#include "collectord/model/amounts.h"
#include "collectord/store/secrets/redaction.h"

/* A column is one percent of the track. */
#define COLUMNS 100
#define HOSTS_MAX 200

EMBED(nodes_style, FILE_OF_PAGE("page.css") FILE_OF_PAGE("nodes.css"));

struct span {
    int64_t first_ns;
    int64_t last_ns;
};

/* For an element's content or a quoted attribute. */
static void put_text(FILE *out, const char *text) {
    redaction_note_shown(text, strlen(text));
    for (; *text; text++)
        if (strchr("<>&\"'", *text))
            fprintf(out, "&#%d;", *text);
        else
            putc(*text, out);
}

static struct span span_of(const struct hosts *hosts) {
    struct span span = {0};
    for (size_t i = 0; i < hosts->count; i++) {
        const struct host *host = &hosts->items[i];
        if (!host->event_count)
            continue;
        int64_t first_ns = host->events->time_ns;
        span.first_ns = span.first_ns ? MIN(span.first_ns, first_ns) : first_ns;
        span.last_ns = MAX(span.last_ns, host->events[host->event_count - 1].time_ns);
    }
    return span;
}

static void put_mark(FILE *out, size_t column, const struct host_event *event, size_t count) {
    char time[LOCAL_TIME_SIZE];
    auto_free char *text = host_event_text(event);
    fprintf(out, "<i class=%s style=\"left:%zu%%\" title=\"%s", event_kind_names[event->kind],
            column, local_time_text(event->time_ns, time));
    if (event->outcome) {
        fputs(", job ", out);
        put_text(out, event->outcome->job->name);
    }
    fputs(": ", out);
    put_text(out, text);
    if (count > 1)
        fprintf(out, " (and %zu more)", count - 1);
    fputs("\"></i>", out);
}

/* Each column shows its gravest event. */
static void put_track(FILE *out, const struct host *host, struct span span) {
    const struct host_event *gravest[COLUMNS] = {0};
    size_t counts[COLUMNS] = {0};
    for (size_t i = 0; i < host->event_count; i++) {
        const struct host_event *event = &host->events[i];
        double part = ((double)event->time_ns - (double)span.first_ns) /
                      ((double)span.last_ns - (double)span.first_ns + 1);
        size_t column = min_size((size_t)(MAX(part, 0) * COLUMNS), COLUMNS - 1);
        counts[column]++;
        if (!gravest[column] || event->kind > gravest[column]->kind)
            gravest[column] = event;
    }
    fputs("<div class=track>", out);
    for (size_t column = 0; column < COLUMNS; column++)
        if (gravest[column])
            put_mark(out, column, gravest[column], counts[column]);
    fputs("</div>", out);
}

static void put_host(FILE *out, const struct host *host, struct span span) {
    const char *advice = host_advice_names[host->advice] ?: "";
    fputs("<div class=host><b>", out);
    put_text(out, host->name);
    fprintf(out, "</b><b class=\"%s\">%s</b>", advice, advice);
    put_track(out, host, span);
    for (size_t i = 0; i < host->evidence_count; i++) {
        fputs(i ? "<li>" : "<ul><li>", out);
        put_text(out, host->evidence[i]);
        fputs(i + 1 < host->evidence_count ? "" : "</ul>", out);
    }
    fputs("</div>\n", out);
}

void nodes_page_write(FILE *out, const struct hosts *hosts) {
    size_t counts[HOST_ADVICE_COUNT] = {0};
    for (size_t i = 0; i < hosts->count; i++)
        counts[hosts->items[i].advice]++;
    struct span span = span_of(hosts);
    char times[2][LOCAL_TIME_SIZE];
    fprintf(out,
            "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
            "'unsafe-inline'\">\n"
            "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
            "<title>afterlog: nodes</title>\n<style>%s</style>\n"
            "<h1>%zu host%s: %zu to drain, %zu to check</h1>\n"
            "<p class=faint>The most suspicious comes first. Point at a mark for its job.</p>\n"
            "<p class=legend><span><i class=hardware></i>Hardware fault</span>"
            "<span><i class=went_down></i>Went down, or left nothing</span>"
            "<span><i class=finding></i>Trouble on the node</span>"
            "<span><i class=failure></i>A program failed here first</span>"
            "<span><i class=bystander></i>Not to blame</span></p>\n"
            "<div class=host><span></span><span></span>"
            "<div class=\"axis faint\"><span>%s</span><span>%s</span></div></div>\n",
            nodes_style, hosts->count, plural(hosts->count), counts[HOST_ADVICE_DRAIN],
            counts[HOST_ADVICE_CHECK], local_time_text(span.first_ns, times[0]),
            local_time_text(span.last_ns, times[1]));
    size_t shown = 0;
    for (; shown < hosts->count && (shown < HOSTS_MAX || hosts->items[shown].advice); shown++)
        put_host(out, &hosts->items[shown], span);
    fputs("<footer class=faint>", out);
    if (shown < hosts->count)
        fprintf(out, "%zu more hosts have no advice, and are left out. ", hosts->count - shown);
    fputs("<code>afterlog jobs host=NAME</code> lists a host's jobs.</footer>\n", out);
}
