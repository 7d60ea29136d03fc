/*
 * The rules, in order: the first that matches gives the verdict. Each is a file in this folder.
 *
 * A rule is a pure function of the job's facts. It is handed finding_at() the moment of its row,
 * and fills that in and returns true if it matches. Rules of MOMENT_HANG are passed over unless
 * the job has a hang or a dump that counts; see hang.h.
 */
#pragma once

#include "collectord/analysis/finding.h"

#define RULES(RULE)                      \
    RULE(MOMENT_HANG, rule_hardware)     \
    RULE(MOMENT_HANG, rule_stopped)      \
    RULE(MOMENT_HANG, rule_mismatch)     \
    RULE(MOMENT_HANG, rule_awaited_rank) \
    RULE(MOMENT_HANG, rule_deadlock)     \
    RULE(MOMENT_HANG, rule_all_waiting)  \
    RULE(MOMENT_HANG, rule_slow)         \
    RULE(MOMENT_HANG, rule_odd_stack)    \
    RULE(MOMENT_HANG, rule_no_outlier)   \
    RULE(MOMENT_END, rule_went_down)     \
    RULE(MOMENT_END, rule_ended_well)    \
    RULE(MOMENT_END, rule_only_launcher) \
    RULE(MOMENT_END, rule_hardware)      \
    RULE(MOMENT_END, rule_mismatch)      \
    RULE(MOMENT_END, rule_awaited_rank)  \
    RULE(MOMENT_END, rule_deadlock)      \
    RULE(MOMENT_END, rule_common)        \
    RULE(MOMENT_END, rule_own_failure)   \
    RULE(MOMENT_END, rule_stopped)       \
    RULE(MOMENT_END, rule_killed)        \
    RULE(MOMENT_END, rule_left_early)    \
    RULE(MOMENT_END, rule_stuck)         \
    RULE(MOMENT_END, rule_wrong_size)    \
    RULE(MOMENT_END, rule_lost)          \
    RULE(MOMENT_END, rule_only_symptoms) \
    RULE(MOMENT_END, rule_all_waiting)   \
    RULE(MOMENT_END, rule_ended_from_outside)

#define DECLARE_RULE(moment, name) bool name(const struct job *job, struct finding *finding);
RULES(DECLARE_RULE)
