/* Holds the manual pages and the bash completion to what the programs and the header offer. */
#include <ctype.h>

#include "tests/support/rig.h"

#define LIST_VERBS "afterlog --help | sed -En 's/^  ([a-z]+) .*/\\1/p'"
/* A filter for a --help. */
#define LIST_OPTIONS \
    "grep -E '^ +-' | sed -E 's/^ +//; s/  .*//' | grep -Eo -e '--?[A-Za-z0-9][a-z-]*'"

/* The page as plain text, with each paragraph on one line. `from` and `to` are sed addresses. */
static const char *page_part(const char *page, const char *from, const char *to) {
    skip_unless(has_command("mandoc"), "needs mandoc");
    return shell("mandoc -T ascii -O width=1000 \"$SOURCE/packaging/man/%s\" | sed 's/.\b//g' | "
                 "sed -n '%s,%sp'",
                 page, from, to);
}

static bool is_in_word(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

static bool has_word(const char *text, const char *word) {
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[strlen(word)]))
            return true;
    return false;
}

/* Cuts the first line off `lines`. NULL if there is none. */
static const char *next_line(char **lines) {
    return **lines ? strsep(lines, "\n") : NULL;
}

/* Returns how many there are, so that a listing that has broken cannot pass. */
static size_t assert_has_each(const char *text, const char *words, const char *place) {
    size_t count = 0;
    char *rest = format("%s", words);
    for (const char *word; (word = next_line(&rest)); count++)
        if (!has_word(text, word))
            fail_msg("%s is missing from %s", word, place);
    return count;
}

static const char *options_of(const char *command) {
    return shell("%s --help | " LIST_OPTIONS " || true", command);
}

TEST(the_pages_are_well_formed) {
    skip_unless(has_command("mandoc"), "needs mandoc");
    assert_string_equal(shell("mandoc -T lint -W warning \"$SOURCE\"/packaging/man/*"), "");
}

TEST(each_verb_has_a_section_with_all_its_options) {
    size_t options = 0;
    char *verbs = format("%s", shell(LIST_VERBS));
    for (const char *verb; (verb = next_line(&verbs));) {
        const char *section =
            page_part("afterlog.1", format("/^   afterlog %s\\b/", verb), "/^ \\{0,3\\}[A-Za-z]/");
        if (!*section)
            fail_msg("afterlog.1 has no section on %s", verb);
        options += assert_has_each(section, options_of(format("afterlog %s", verb)),
                                   format("afterlog.1 on %s", verb));
    }
    assert_true(options > 40);
}

TEST(the_collectors_page_has_its_options) {
    assert_true(assert_has_each(page_part("afterlog-collectord.8", "/^DESCRIPTION/", "$"),
                                options_of("afterlog-collectord"), "afterlog-collectord.8") > 4);
}

TEST(each_key_is_in_its_section_with_its_default) {
    size_t keys = 0;
    const char *section = "";
    char *lines = format("%s", shell("touch empty.ini; afterlog-collectord --config empty.ini "
                                     "--check-config | grep '^[[a-z]'"));
    for (const char *line; (line = next_line(&lines));) {
        if (line[0] == '[') {
            section =
                page_part("afterlog.ini.5", format("/^   \\%s$/", line), "/^ \\{0,3\\}[[A-Z]/");
            continue;
        }
        keys++;
        const char *value = strchr(line, '=') + 1;
        /* Without a blank after the = of an empty value. */
        assert_contains(section, format(" %.*s%s\n", (int)(value - line), line,
                                        strlen(value) > 1 ? value : ""));
    }
    assert_true(keys > 20);
}

TEST(the_librarys_page_has_every_public_name_and_variable) {
    const char *page = page_part("afterlog.3", "1", "$");
    const char *names = shell("grep -Eowh '(afterlog|AFTERLOG)_[A-Za-z0-9_]*' "
                              "\"$SOURCE/libclient/include/afterlog.h\"* "
                              "\"$SOURCE/libclient/include/afterlog/trace.h\" | "
                              "grep -Ev '_$|_v1$|_H(PP)?$' | sort -u");
    assert_true(assert_has_each(page, names, "afterlog.3") > 30);
    /* AFTERLOG_RUN is between `afterlog run` and the library. */
    const char *variables =
        shell("grep -Eoh '\"AFTERLOG_[A-Z_]+\"' \"$SOURCE\"/libclient/[cl]*/*.c | tr "
              "-d '\"' | grep -vx AFTERLOG_RUN");
    assert_true(assert_has_each(page, variables, "afterlog.3") > 8);
}

/* What bash is offered with the cursor at the | in `line`, or at its end: sorted, a line each. */
static const char *completions(const char *line) {
    size_t cursor = strcspn(line, "|");
    setenv("LINE", format("%.*s%s", (int)cursor, line, line + cursor + (line[cursor] == '|')), 1);
    const struct process *bash =
        run("bash -uc '. \"$SOURCE/packaging/afterlog.bash\"; COMP_LINE=$LINE COMP_POINT=%zu; "
            "read -r _ _ function _ < <(complete -p afterlog); $function; "
            "for reply in \"${COMPREPLY[@]}\"; do echo \"$reply\"; done | sort -u'",
            cursor);
    assert_string_equal(bash->err.text, "");
    return bash->out.text;
}

TEST(verbs_and_their_options_complete) {
    assert_string_equal(completions("afterlog "), shell(LIST_VERBS " | sort"));
    assert_string_equal(completions("afterlog --dir log sh"), "show\n");
    char *verbs = format("%s", shell(LIST_VERBS));
    for (const char *verb; (verb = next_line(&verbs));)
        assert_string_equal(completions(format("afterlog %s --", verb)),
                            shell("{ afterlog %s --help | " LIST_OPTIONS
                                  " | grep -e -- || true; echo --help; } | sort -u",
                                  verb));
    assert_string_equal(completions("afterlog tail --f"), "--follow\n");
    assert_string_equal(completions("afterlog nonsense --"), "");
}

TEST(values_complete_by_their_kind) {
    shell("mkdir 'my store'; touch 'my file'");
    assert_string_equal(completions("afterlog log --level w"), "warn\n");
    assert_string_equal(completions("afterlog tail -p d"), "debug\n");
    assert_string_equal(completions("afterlog log --level=e"), "error\n");
    assert_string_equal(completions("afterlog list -F r"), "rank\nreason\n");
    assert_string_equal(completions("afterlog ls rea"), "reason=\n");
    assert_string_equal(completions("afterlog show --dir my\\ "), "my store\n");
    assert_string_equal(completions("afterlog run --dir=m"), "my store\n");
    assert_string_equal(completions("afterlog log --grep "), "");
}

TEST(the_command_of_run_completes_and_then_has_its_own_options) {
    assert_string_equal(completions("afterlog run -- afterlog-coll"), "afterlog-collectord\n");
    assert_string_equal(completions("afterlog run -D x afterlog-coll"), "afterlog-collectord\n");
    assert_string_equal(completions("afterlog run -- ls --qu"), "");
    assert_string_equal(completions("afterlog run ls --qu"), "");
}

TEST(only_recorded_processes_complete) {
    const struct process *recorded = await_ready(start("deaths waits"));
    assert_true(has_word(completions("afterlog tail -f "), format("%d", recorded->pid)));
    assert_true(has_word(completions("afterlog dump "), format("%d", recorded->pid)));
    assert_false(has_word(completions("afterlog tail "), format("%d", getpid())));
}

TEST(ids_come_from_the_named_store_and_its_name_stays_text) {
    run("afterlog run --dir 'a $(touch ran):b' -- deaths segv");
    run("afterlog run --dir other -- deaths segv");
    const char *id = shell("ls a*/*");
    assert_string_equal(completions("afterlog show --dir 'a $(touch ran):b' "), id);
    assert_string_equal(completions("afterlog log | --dir=a\\ \\$\\(touch\\ ran\\):b"), id);
    assert_string_equal(
        completions(format("afterlog -D \"$HOME/a \\$(touch ran):b\" log %.3s", id)), id);
    assert_string_equal(completions("afterlog show -D ~/other "), shell("ls other/*"));
    assert_string_equal(completions("afterlog show --dir \"$(touch ran)\" --dir `touch\\ ran` "),
                        "");
    assert_string_equal(completions("afterlog show --dir a"), "a $(touch ran):b\n");
    assert_string_equal(completions("afterlog show --dir '$(touch ran)/"), "");
    assert_string_equal(completions("afterlog show '--$(touch ran)' '$(touch ran)"), "");
    assert_int_equal(access("ran", F_OK), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(the_pages_are_well_formed),
        RIGGED(each_verb_has_a_section_with_all_its_options),
        RIGGED(the_collectors_page_has_its_options),
        RIGGED(each_key_is_in_its_section_with_its_default),
        RIGGED(the_librarys_page_has_every_public_name_and_variable),
        RIGGED(verbs_and_their_options_complete),
        RIGGED(values_complete_by_their_kind),
        RIGGED(the_command_of_run_completes_and_then_has_its_own_options),
        RIGGED(only_recorded_processes_complete),
        RIGGED(ids_come_from_the_named_store_and_its_name_stays_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
