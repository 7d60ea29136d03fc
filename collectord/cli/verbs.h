/* The verbs of the `afterlog` command. Each takes its own name as argv[0], and returns the exit
 * code. */
#pragma once

#include "collectord/base/options.h"
#include "collectord/store/secrets/redaction.h"

int verb_run(int argc, char **argv);
int verb_list(int argc, char **argv);
int verb_show(int argc, char **argv);
int verb_job(int argc, char **argv);
int verb_jobs(int argc, char **argv);
int verb_nodes(int argc, char **argv);
int verb_symbolize(int argc, char **argv);
int verb_slurm(int argc, char **argv);
int verb_log(int argc, char **argv);
int verb_trace(int argc, char **argv);
int verb_tail(int argc, char **argv);
int verb_export(int argc, char **argv);
int verb_dump(int argc, char **argv);
int verb_recover(int argc, char **argv);
int verb_keep(int argc, char **argv);
int verb_rm(int argc, char **argv);
int verb_prune(int argc, char **argv);
int verb_status(int argc, char **argv);
int verb_doctor(int argc, char **argv);

/* Long options without a letter. */
enum {
    OPTION_JSON = 256,
    OPTION_NO_PAGER,
    OPTION_UTC,
    OPTION_RANK,
    OPTION_NO_REDACT,
    OPTION_OF_VERB,
};

struct stores;

/*
 * Returns the verb's next own option, or 0 after the last. It handles --utc, --no-redact,
 * --no-pager and, given `stores`, --dir itself. After --help or a mistake it exits.
 */
int next_verb_option(int argc, char **argv, const char *letters, const struct option *options,
                     const char *help, struct stores *stores);
/* False, after a complaint, if stdout could not be written. */
bool flush_output(void);

/* clang-format off */
#define OPTIONS_OF_READERS \
    {"dir", required_argument, NULL, 'D'}, \
    {"directory", required_argument, NULL, 'D'}, \
    {"json", no_argument, NULL, OPTION_JSON}, \
    {"no-pager", no_argument, NULL, OPTION_NO_PAGER}, \
    {"help", no_argument, NULL, 'h'}
/* clang-format on */

#define HELP_ON_NO_REDACT "      --no-redact     do not mask passwords, tokens and keys\n"
#define HELP_ON_DIR \
    "  -D, --dir DIR       read this store or archive, or folder of them; may be repeated\n"
#define HELP_ON_STORE \
    "  -D, --dir DIR       look in this store, or folder of stores; may be repeated\n"
#define HELP_ON_JOB                                                                            \
    "JOB is its name or number, NUMBER.STEP, or the id of one of its incidents. Without one, " \
    "the\nnewest is meant.\n"
#define HELP_ON_TIMES                                                                            \
    "  -S, --since TIME    from this time: 2026-12-25, \"2026-12-25 10:15\", 10:15:02, today,\n" \
    "                      yesterday, -2h, \"90min ago\"; local unless it ends in Z, UTC or an " \
    "offset\n"                                                                                   \
    "  -U, --until TIME    up to this time\n"
