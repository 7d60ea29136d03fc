/*
 * The rules, in order: the first that matches gives the verdict. Each is a file in this folder.
 *
 * A rule is a pure function of the job's facts. It is handed finding_at() the moment of its row,
 * and fills that in and returns true if it matches. Rules of MOMENT_HANG are passed over unless
 * the job has a hang or a dump that counts; see hang.h.
 */
#pragma once

#include "collectord/analysis/finding.h"

#define RULES(RULE)                           \
    RULE(MOMENT_HANG, rule_mismatch)          \
    RULE(MOMENT_HANG, rule_awaited_rank)      \
    RULE(MOMENT_HANG, rule_deadlock)          \
    RULE(MOMENT_HANG, rule_odd_stack)         \
    RULE(MOMENT_HANG, rule_no_outlier)        \
    RULE(MOMENT_END, rule_ended_from_outside) \
    RULE(MOMENT_END, rule_first_failure)      \
    RULE(MOMENT_END, rule_first_error)        \
    RULE(MOMENT_END, rule_ended_well)         \
    RULE(MOMENT_END, rule_unexplained)

#define DECLARE_RULE(moment, name) bool name(const struct job *job, struct finding *finding);
RULES(DECLARE_RULE)
