/* A job's page in Chromium. Each test appends its steps, in page_user.js's terms, to a copy. */
#include "tests/support/ranks.h"
#include "tests/support/staged_job.h"

#define CHROMIUM                                                                          \
    "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-sync "     \
    "--disable-background-networking --disable-component-update --enable-logging=stderr " \
    "--user-data-dir=\"$(mktemp -d \"$PWD/profile.XXXXXX\")\" "
#define WIDE "--window-size=1280,900"
#define MARKUP "</script><img src=x onerror=window.ran=1><!--<script>"

#define skip_without_chromium() skip_unless(has_command("chromium"), "needs chromium")

static void write_page(void) {
    shell("afterlog job --dir store -o page.html");
}

/* What `steps` have noted. `fragment` is the end of the address. */
static const json_t *visit_with(const char *flags, const char *fragment, const char *steps) {
    setenv("STEPS", steps, 1);
    shell("{ cat page.html; grep -m 1 '^<script nonce' page.html; "
          "cat \"$SOURCE/tests/heavy/page_user.js\"; "
          "printf 'user.act(() => { %%s });</script>' \"$STEPS\"; } >visited.html");
    const struct process *browser = run(CHROMIUM "%s %s --dump-dom \"file://$PWD/visited.html%s\"",
                                        geteuid() == 0 ? "--no-sandbox" : "", flags, fragment);
    assert_exited(browser, 0);
    const char *error = strstr(browser->err.text, "Uncaught");
    if (error)
        fail_msg("%.1000s", error);
    assert_contains(browser->out.text, "<output>");
    const char *seen = strstr(browser->out.text, "<output>") + strlen("<output>");
    return keep_json(json_loads(seen, JSON_DISABLE_EOF_CHECK, NULL));
}

static const json_t *visit(const char *steps) {
    write_page();
    return visit_with(WIDE, "", steps);
}

#define assert_saw(seen, name, part) assert_contains(member_text(seen, name), part)

TEST(it_shows_the_verdict_the_suspect_and_each_ranks_state) {
    skip_without_chromium();
    stage_job("7", "deaths segv");
    const json_t *seen =
        visit("user.read('verdict', '#verdict'); user.read('cause', '#cause p');"
              "user.read('stack', '#stack td'); user.read('legend', '#legend strong');"
              "user.read('notes', '#log-notes li'); user.read('source', '#source .marked');"
              "user.note('cells', user.all('.cell').map((cell) => cell.ariaLabel).join(';'));"
              "const looks = user.all('.cell .mark').map((mark) => getComputedStyle(mark));"
              "user.note('colours', new Set(looks.map((look) => look.backgroundColor)).size);"
              "user.note('shapes', new Set(looks.map((l) => l.borderRadius + l.borderWidth)).size);"
              "user.read('moment', '#moment'); user.note('in view', user.isInView('#moment', "
              "'#log-box'));"
              "user.read('before', '.row:has(+ #moment) .message');");
    const json_t *verdict = json_array_get(json_lines(shell("afterlog job -D store --json")), 0);
    assert_member(seen, "verdict", format("Verdict: %s;", member_text(verdict, "summary")));
    assert_saw(seen, "cause", "Crashed by SIGSEGV");
    assert_saw(seen, "cause", "$ deaths segv;");
    assert_saw(seen, "stack",
               format("#0;write_nowhere;scenario.h:%d;", marked_line("scenario.h", "segv")));
    assert_saw(seen, "stack", ";main;");
    assert_saw(seen, "source", "line: segv");
    assert_saw(seen, "notes", shell("printf %%s \" --dir '$(realpath store)' has all\""));
    assert_member(seen, "cells",
                  "rank 0, consequence;rank 1, consequence;rank 2, suspect;rank 3, consequence;"
                  "rank 4, unknown");
    assert_member(seen, "legend", "suspect;consequence;unknown;");
    assert_member(seen, "colours", "3");
    assert_member(seen, "shapes", "3");
    assert_saw(seen, "moment", "rank 2 failed (crash, SIGSEGV)");
    assert_member(seen, "in view", "true");
    assert_member(seen, "before", "record 999;");
    assert_lacks(member_text(seen, "notes"), "clock");
}

TEST(it_gives_the_grounds_that_the_json_has) {
    skip_without_chromium();
    stage_job("7", "deaths segv");
    const json_t *seen = visit("user.read('grounds', '#grounds > *');");
    const json_t *verdict = json_array_get(json_lines(shell("afterlog job -D store --json")), 0);
    assert_saw(seen, "grounds",
               format("Confidence;%s;Because;%s;", member_text(verdict, "confidence"),
                      json_string_value(json_array_get(json_object_get(verdict, "because"), 0))));
    assert_saw(seen, "grounds",
               format("Suspect host;%s;Advice;fix the program",
                      member_text(json_object_get(verdict, "suspect"), "host")));
}

TEST(ranks_that_failed_alike_have_one_of_them_shown_and_none_blamed) {
    skip_without_chromium();
    start_collector();
    for (int rank = 0; rank < 3; rank++)
        run("%s deaths segv", as_rank("7", 0, 3, rank));
    settle();
    const json_t *seen =
        visit("user.read('title', '#suspect-title'); user.read('cause', '#cause p');"
              "user.read('legend', '#legend li'); user.read('terms', 'dt');");
    assert_saw(seen, "title", "one of those that failed alike");
    assert_saw(seen, "cause", "Crashed by SIGSEGV");
    assert_member(seen, "legend", "failed (all alike) 3 ranks;");
    assert_member(seen, "terms", "Because;Advice;");
}

TEST(a_suspect_that_left_nothing_is_marked_as_one) {
    skip_without_chromium();
    stage_job("7", "deaths exits 1");
    for (int rank = 0; rank < STAGED_SIZE - 1; rank++) {
        staged_set(rank, "reason", json_string("crash"));
        staged_set(rank, "message",
                   json_string("RuntimeError: [gloo/pair.cc:1] Connection closed by peer"));
    }
    const json_t *seen =
        visit("user.read('grounds', '#grounds > *'); user.read('legend', '#legend strong');"
              "user.one('#grid [tabindex]').focus(); user.read('detail', '#rank-detail');");
    assert_saw(seen, "grounds", "Left nothing;rank 4;");
    assert_member(seen, "legend", "suspect;consequence;");
    assert_saw(seen, "detail", "Rank 4: suspect; it left no incident");
}

TEST(each_filter_changes_the_rows_and_the_address_keeps_them) {
    skip_without_chromium();
    stage_job("7", "logging each_level");
    const json_t *seen =
        visit("user.enter('#text-filter', 'RECORD 999'); user.read('text', '.message');"
              "user.enter('#rank-filter', '0-1, 4'); user.readRanks('ranks');"
              "user.note('fragment', location.hash);"
              "user.enter('#rank-filter', 'zero'); user.read('wrong', '#log-status, .row');"
              "user.one('#reset').click(); user.read('reset', '#log-status');"
              "user.enter('#level-filter', 'info'); user.read('level', '.message');");
    assert_member(seen, "text", "record 999;record 999;record 999;");
    assert_member(seen, "ranks", "rank 0,rank 1");
    assert_member(seen, "wrong", "Give ranks as numbers and ranges, such as 0-3,8.;");
    assert_saw(seen, "reset", "3,003 of 3,003 records");
    assert_member(seen, "level", "at info 0;at warn 0;");
    seen = visit_with(WIDE, member_text(seen, "fragment"), "user.read('rows', '.rank, .message');");
    assert_member(seen, "rows", "rank 0;record 999;rank 1;record 999;");
}

TEST(the_grid_answers_the_pointer_and_the_keyboard) {
    skip_without_chromium();
    stage_job("7", "deaths segv");
    staged_set(1, "host", json_string("gpu17"));
    const json_t *seen =
        visit("user.hover(user.cell(1)); user.read('hover', '#rank-detail');"
              "user.one('#grid [tabindex]').focus(); user.read('focus', '#rank-detail');"
              "user.press('ArrowRight'); user.press('Enter'); user.readRanks('key');"
              "user.cell(0).click(); user.readRanks('click');"
              "user.read('chosen', '.cell[aria-selected]'); user.read('notes', '#log-notes li');");
    assert_saw(seen, "hover", "Rank 1 on gpu17: consequence (peer)");
    assert_saw(seen, "focus", "suspect (crash, SIGSEGV) in write_nowhere");
    assert_member(seen, "key", "rank 3");
    assert_member(seen, "click", "rank 0");
    assert_member(seen, "chosen", "0;");
    assert_saw(seen, "notes", "Each host has its own clock");
}

TEST(choosing_a_rank_clears_the_other_filters_and_keeps_the_focus) {
    skip_without_chromium();
    stage_job("7", "deaths segv");
    const json_t *seen =
        visit("user.enter('#text-filter', 'absent'); user.enter('#level-filter', 'fatal');"
              "user.cell(2).focus(); user.press('Enter'); user.readRanks('first');"
              "user.note('focus', document.activeElement.ariaLabel);"
              "user.press('ArrowLeft'); user.press('Enter'); user.readRanks('second');");
    assert_member(seen, "first", "rank 2");
    assert_member(seen, "focus", "rank 2, suspect");
    assert_member(seen, "second", "rank 1");
}

TEST(a_deep_stack_of_long_names_is_folded_until_asked) {
    skip_without_chromium();
    skip_unless(has_command("jq"), "needs jq");
    stage_job("7", "deaths segv");
    shell("jq -c '.threads[0].frames |= [range(30) | {function: (\"at::f\\(.)<\" + \"std::pair<a, "
          "b>, \" * "
          "200 + \"c>(int)\"), module: \"libtorch.so\"}] + .' %s/stacks.json >new; mv new "
          "%s/stacks.json",
          staged_folder(STAGED_SUSPECT), staged_folder(STAGED_SUSPECT));
    const json_t *seen =
        visit("user.read('folded', '#stack td'); user.read('text', '#verdict, #cause, #tree');"
              "user.note('in view', user.isInView('#stack tr:last-child', '#stack-box'));"
              "user.note('title', user.one('#stack .function').title);"
              "user.one('#thread button').click(); user.read('unfolded', '#stack .function');");
    assert_saw(seen, "folded", "#0;at::f0<...>(...);");
    assert_saw(seen, "folded", " 25 frames in libraries;#29;");
    assert_member(seen, "in view", "true");
    assert_lacks(member_text(seen, "text"), "std::pair");
    assert_saw(seen, "title", "at::f0<std::pair<a, b>");
    assert_int_equal(count_in(member_text(seen, "unfolded"), "at::f"), 30);
}

/* Ranks 0 to 2 wait in one place, and only rank 0 has a timer. */
static void stage_hang(const char *last_rank) {
    start_collector();
    await_ready(start("%s %s", as_rank("7", 0, 4, 3), last_rank));
    for (int rank = 2; rank >= 0; rank--)
        await_waiting(start("%s AFTERLOG_HANG_TIMEOUT=%s deaths waits", as_rank("7", 0, 4, rank),
                            rank ? "off" : "1s"));
    await_log("recorded nothing");
    settle();
}

TEST(a_hang_leads_with_where_its_suspect_was_and_shows_no_rank_as_running) {
    skip_without_chromium();
    stage_hang("deaths logs_forever");
    const json_t *seen =
        visit("user.read('title', '#suspect-title'); user.read('cause', '#cause p');"
              "user.read('legend', '#legend strong');");
    assert_member(seen, "title", "Rank 3, the suspect;");
    assert_saw(seen, "cause", "Where rank 3 was when the hang was saved;in ");
    assert_lacks(member_text(seen, "cause"), "rank 0");
    assert_member(seen, "legend", "suspect;stuck;");
}

TEST(the_tree_parts_where_the_ranks_do_and_folds) {
    skip_without_chromium();
    stage_job("7", "deaths waits segv </dev/null");
    const json_t *seen = visit(
        "user.read('who', '#tree .ranges'); user.read('functions', '#tree .function');"
        "user.read('counts', '#tree .who'); user.read('marked', '.has-suspect > .head .ranges');"
        "user.all('.to-log button').at(-1).click(); user.enter('#text-filter', 'record 999');"
        "user.readRanks('log');"
        "user.one('#tree summary').click(); user.read('folded', '#tree .ranges');");
    assert_member(seen, "who", "0-3;2;0-1,3;");
    assert_saw(seen, "counts", "3 ranks: 0-1,3;");
    assert_saw(seen, "functions", "main;waits;write_nowhere;waits;wait_for_test;");
    assert_member(seen, "marked", "2;");
    assert_member(seen, "log", "rank 0,rank 1,rank 3");
    assert_member(seen, "folded", "0-3;");
}

TEST(hostile_text_stays_text) {
    skip_without_chromium();
    stage_job(MARKUP, "logging logs_hostile_text '" MARKUP "\033\xff'");
    staged_set(STAGED_SUSPECT, "host", json_string(MARKUP "@SCRIPT@"));
    staged_replace_log(0, "2026-01-01T00:00:00.000000000Z\twarn\t1\t<b>\t\t<i>\t1\t" MARKUP
                          "&amp;\001\xff\n");
    const json_t *seen =
        visit("user.enter('#level-filter', 'warn'); user.read('rows', '.row .text');"
              "user.hover(user.cell(2)); user.read('host', '#rank-detail');"
              "user.read('title', 'h1'); user.read('verdict', '#verdict');"
              "user.read('cause', '#cause p'); user.note('ran', window.ran);"
              "user.note('elements', user.all('img, b, i, script').map((e) => e.tagName));");
    assert_saw(seen, "rows", "<b> <i>:1 " MARKUP "&amp;\\x01\\xff;");
    assert_saw(seen, "rows", "\\x1b[2Jtab\tline\\x0abad\\xff \\xc2\\x9b ok \xc3\xa9");
    assert_saw(seen, "host", "on " MARKUP "@SCRIPT@:");
    assert_saw(seen, "verdict", "on " MARKUP);
    assert_member(seen, "title", "Job " MARKUP ".0;");
    assert_saw(seen, "cause", MARKUP "\\x1b\\xff");
    assert_member(seen, "ran", "undefined");
    assert_member(seen, "elements", "SCRIPT,SCRIPT,SCRIPT");
}

TEST(its_policy_would_stop_markup_from_loading_or_running) {
    static const char steps[] =
        "user.note('effects', [user.one('img').naturalWidth, window.ran ?? 0]);";
    skip_without_chromium();
    stage_job("7", "deaths segv");
    write_page();
    shell("echo '<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"9\" height=\"9\"/>' >a.svg; "
          "echo '<img src=a.svg><img src=absent onerror=window.ran=1>' >>page.html");
    assert_member(visit_with(WIDE, "", steps), "effects", "0,0");
    shell("sed -i /Content-Security-Policy/d page.html");
    assert_member(visit_with(WIDE, "", steps), "effects", "9,1");
}

TEST(ten_thousand_ranks_show_a_window_of_rows_and_what_was_left_out) {
    skip_without_chromium();
    stage_job("7", "deaths segv");
    staged_grow(10000);
    const json_t *seen =
        visit("user.note('cells', user.all('.cell').length); user.read('status', '#log-status');"
              "user.note('rows', user.all('#rows > *').length); user.read('who', '#tree .ranges');"
              "user.note('in view', user.isInView('#moment', '#log-box'));"
              "user.read('notes', '#log-notes li');"
              "user.cell(9999).click(); user.read('last', '.message');"
              "user.one('#only-suspects').click(); user.read('first', '.row:first-child .message');"
              "user.one('#earlier').click(); user.read('earlier', '.row:first-child .message');"
              "user.one('#later').click(); user.read('later', '.row:first-child .message');");
    assert_member(seen, "cells", "10000");
    assert_member(seen, "rows", "300");
    assert_member(seen, "in view", "true");
    assert_saw(seen, "who", "0-1,3,5-9999;");
    assert_member(seen, "status",
                  "40,992 of 40,992 records in this page. It leaves out 9,958,008 older records.;");
    assert_saw(seen, "notes", "afterlog log --job ");
    assert_member(seen, "last", "record 996;record 997;record 998;record 999;");
    assert_member(seen, "first", "record 701;");
    assert_member(seen, "earlier", "record 501;");
    assert_member(seen, "later", "record 701;");
}

TEST(a_million_ranks_share_cells_and_the_suspects_shows) {
    skip_without_chromium();
    stage_job("7", "SLURM_NTASKS=1000000 deaths segv");
    const json_t *seen = visit("user.note('cells', user.all('.cell').length);"
                               "user.note('first', user.one('.cell').ariaLabel);");
    assert_member(seen, "cells", "16130");
    assert_member(seen, "first", "rank 2, suspect");
}

TEST(a_damaged_log_is_named_and_the_rest_is_shown) {
    skip_without_chromium();
    stage_job("7", "deaths segv");
    shell("truncate -s 20 %s/log.tsv.zst", staged_folder(1));
    const json_t *seen = visit("user.read('notes', '#log-notes li, #log-status');");
    assert_saw(seen, "notes", "The stored log of rank 1 is damaged");
    assert_saw(seen, "notes", "3,000 of 3,000 records");
}

TEST(a_job_without_ranks_has_its_cause_and_its_log) {
    skip_without_chromium();
    start_collector();
    run("AFTERLOG_JOB=script deaths segv");
    settle();
    const json_t *seen = visit("user.read('parts', 'h2'); user.read('cause', '#cause p');"
                               "user.read('before', '.row:has(+ #moment) .message');");
    assert_member(seen, "parts", "Newest incident;Log;");
    assert_saw(seen, "cause", "Crashed by SIGSEGV");
    assert_member(seen, "before", "record 999;");
}

TEST(it_fits_a_narrow_window_and_follows_a_dark_scheme) {
    skip_without_chromium();
    stage_job("7", "deaths segv");
    staged_grow(512);
    write_page();
    const json_t *seen = visit_with(
        "--window-size=500,800 --blink-settings=preferredColorScheme=0", "",
        "user.note('too wide', user.all('html, #log-box, #grid')"
        "  .filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.id + ';'));"
        "user.note('red', getComputedStyle(document.body).backgroundColor.match(/\\d+/));");
    assert_member(seen, "too wide", "");
    assert_in_range(strtol(member_text(seen, "red"), NULL, 10), 1, 63);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(it_shows_the_verdict_the_suspect_and_each_ranks_state),
        RIGGED(it_gives_the_grounds_that_the_json_has),
        RIGGED(ranks_that_failed_alike_have_one_of_them_shown_and_none_blamed),
        RIGGED(a_suspect_that_left_nothing_is_marked_as_one),
        RIGGED(each_filter_changes_the_rows_and_the_address_keeps_them),
        RIGGED(the_grid_answers_the_pointer_and_the_keyboard),
        RIGGED(choosing_a_rank_clears_the_other_filters_and_keeps_the_focus),
        RIGGED(a_deep_stack_of_long_names_is_folded_until_asked),
        RIGGED(a_hang_leads_with_where_its_suspect_was_and_shows_no_rank_as_running),
        RIGGED(the_tree_parts_where_the_ranks_do_and_folds),
        RIGGED(hostile_text_stays_text),
        RIGGED(its_policy_would_stop_markup_from_loading_or_running),
        RIGGED(ten_thousand_ranks_show_a_window_of_rows_and_what_was_left_out),
        RIGGED(a_million_ranks_share_cells_and_the_suspects_shows),
        RIGGED(a_damaged_log_is_named_and_the_rest_is_shown),
        RIGGED(a_job_without_ranks_has_its_cause_and_its_log),
        RIGGED(it_fits_a_narrow_window_and_follows_a_dark_scheme),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
