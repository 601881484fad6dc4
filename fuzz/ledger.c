#include "fuzz/ledger.h"

#include "fuzz/severity.h"

#include <stdio.h>

ts_ledger ts_ledger_start(const ts_config *config, ts_arena *arena) {
    ts_ledger ledger = {config};
    for (int suite = 0; suite < config->suite_count; suite++) {
        ledger.lane_count += config->suites[suite].lineup.kernel_count;
    }
    ledger.lanes = TS_ZEROS(arena, ts_lane, ledger.lane_count);
    ts_lane *lane = ledger.lanes;
    for (int suite = 0; suite < config->suite_count; suite++) {
        for (int kernel = 0; kernel < config->suites[suite].lineup.kernel_count; kernel++, lane++) {
            lane->suite = suite;
            lane->kernel = kernel;
        }
    }
    return ledger;
}

void ts_ledger_free(ts_ledger *ledger) {
    ts_buffer_free(&ledger->findings);
}

void ts_ledger_bind(ts_ledger *ledger) {
    for (int lane = 0; lane < ledger->lane_count; lane++) {
        for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
            ledger->lanes[lane].coverage.suspects[i].specimen.recipe.outline.op =
                ts_lane_suite(ledger, lane)->lineup.op;
        }
    }
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        ts_finding *finding = ts_finding_at(ledger, i);
        ts_sighting_bind(&finding->sighting, ts_lane_suite(ledger, finding->lane)->lineup.op);
    }
}

int ts_listed_count(const ts_ledger *ledger) {
    int count = 0;
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        count += ts_finding_is_listed(ts_finding_at(ledger, i));
    }
    return count;
}

bool ts_finding_is_graver(const ts_finding *a, const ts_finding *b) {
    return ts_severity(&a->sighting.symptom) > ts_severity(&b->sighting.symptom);
}

const ts_finding **ts_listed_findings(const ts_ledger *ledger, ts_arena *arena) {
    const ts_finding **list =
        ts_arena_zeros(arena, (size_t)ts_ledger_length(ledger) + 1, sizeof(void *));
    int count = 0;
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        const ts_finding *finding = ts_finding_at(ledger, i);
        if (!ts_finding_is_listed(finding)) {
            continue;
        }
        int place = count++;
        for (; place > 0 && ts_finding_is_graver(finding, list[place - 1]); place--) {
            list[place] = list[place - 1];
        }
        list[place] = finding;
    }
    return list;
}

ts_finding *ts_finding_numbered(const ts_ledger *ledger, int number) {
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        if (ts_finding_at(ledger, i)->number == number) {
            return ts_finding_at(ledger, i);
        }
    }
    return NULL;
}

ts_finding *ts_ledger_add(ts_ledger *ledger, int lane, const ts_sighting *sighting) {
    int number = 1;
    while (ts_finding_numbered(ledger, number)) {
        number++;
    }
    ts_finding *finding = TS_PUSH(&ledger->findings, ts_finding);
    *finding =
        (ts_finding){number, .lane = lane, .sighting = *sighting, .failures = !sighting->is_audit};
    finding->first_elements = ts_specimen_elements(&sighting->specimen);
    return finding;
}

void ts_ledger_remove(ts_ledger *ledger, int number) {
    ts_finding *finding = ts_finding_numbered(ledger, number);
    ts_finding *end = ts_finding_at(ledger, ts_ledger_length(ledger));
    memmove(finding, finding + 1, (size_t)(end - finding - 1) * sizeof *finding);
    ledger->findings.size -= sizeof *finding;
}

int ts_lane_waiting(const ts_ledger *ledger, int lane, const ts_symptom *symptom) {
    int count = 0;
    for (int i = 0; i < ts_ledger_length(ledger); i++) {
        const ts_finding *finding = ts_finding_at(ledger, i);
        count += finding->lane == lane && finding->stage == TS_SIGHTED &&
                 (!symptom || ts_symptoms_are_akin(&finding->sighting.symptom, symptom));
    }
    return count;
}

ts_finding *ts_ledger_explain(const ts_ledger *ledger, int lane, const ts_sighting *sighting) {
    ts_problem problem;
    ts_problem_shape(&problem, &sighting->specimen.recipe.outline);
    for (int i = 0; i < ledger->lanes[lane].cause_count; i++) {
        const ts_cause *cause = &ledger->lanes[lane].causes[i];
        if (ts_cause_accounts_for(cause, &sighting->symptom, &sighting->specimen, &problem)) {
            return ts_finding_numbered(ledger, cause->finding);
        }
    }
    return NULL;
}

static bool says_the_same(const ts_cause *a, const ts_cause *b) {
    return a->finding == b->finding && a->symptom.reason == b->symptom.reason &&
           !ts_is_clearly_larger(b->symptom.size, a->symptom.size) &&
           a->symptom.rule == b->symptom.rule && ts_needs_equal(&a->needs, &b->needs);
}

/* Causes keep their places, since rounds in flight count their hits by place. */
static void add_cause(ts_lane *lane, const ts_cause *cause) {
    int place = lane->cause_count;
    ts_cause merged = *cause;
    for (int i = 0; i < lane->cause_count; i++) {
        ts_cause *known = &lane->causes[i];
        if (known->finding == cause->finding) {
            known->is_first = known->is_first && !cause->is_first;
            known->reach |= cause->reach;
            merged.reach |= known->reach;
        }
        if (says_the_same(known, cause)) {
            place = i;
            merged.symptom.outputs = known->symptom.outputs |= cause->symptom.outputs;
        }
    }
    for (int i = 0; cause->is_first && place == TS_MAX_CAUSES && i < TS_MAX_CAUSES; i++) {
        place = lane->causes[i].is_first ? place : i;
    }
    bool is_new = place == lane->cause_count;
    if (place < TS_MAX_CAUSES && (is_new || cause->is_first)) {
        lane->causes[place] = merged;
        lane->cause_count += is_new;
    }
}

static void note_other_trigger(ts_finding *finding, const char *needs) {
    bool is_known = !needs[0] || strcmp(needs, finding->needs) == 0;
    for (int i = 0; i < TS_OTHER_TRIGGERS && !is_known; i++) {
        if (!finding->other_triggers[i][0]) {
            snprintf(finding->other_triggers[i], TS_NOTE_SIZE, "%s", needs);
        }
        is_known = strcmp(needs, finding->other_triggers[i]) == 0;
    }
}

/* The trigger of the case that is replaced stays on record, and the new one is told only once. */
static void replace_needs(ts_finding *finding, const char *needs) {
    ts_finding old = *finding;
    snprintf(finding->needs, sizeof finding->needs, "%s", needs);
    memset(finding->other_triggers, 0, sizeof finding->other_triggers);
    note_other_trigger(finding, old.needs);
    for (int i = 0; i < TS_OTHER_TRIGGERS; i++) {
        const char *rest = ts_after(old.other_triggers[i], needs);
        if (!rest || !ts_after(rest, " (in ")) {
            note_other_trigger(finding, old.other_triggers[i]);
        }
    }
}

static void adopt(ts_finding *finding, const ts_study_report *report, const ts_sighting *seen,
                  const char *needs) {
    finding->stage = TS_SHRUNK;
    finding->repeats = report->repeats;
    replace_needs(finding, needs);
    if (seen) {
        int64_t found_after = finding->sighting.found_after;
        finding->sighting = *seen;
        finding->sighting.found_after = found_after;
    }
}

ts_finding *ts_ledger_conclude(ts_ledger *ledger, int number, const ts_study_report *report,
                               const ts_sighting *seen) {
    ts_finding *studied = ts_finding_numbered(ledger, number);
    ts_lane *lane = &ledger->lanes[studied->lane];
    ts_cause cause = report->cause;
    if (cause.finding == 0 && !seen && studied->sighting.is_audit) {
        ts_ledger_remove(ledger, number); /* a known cause accounts for it, and no more is known */
        return NULL;
    }
    ts_buffer text = {0};
    if (seen) {
        ts_needs_print(&cause.needs, &seen->specimen, &text);
    }
    cause.is_first = cause.finding == 0 || report->is_better;
    cause.finding = cause.finding == 0 ? number : cause.finding;
    add_cause(lane, &cause);
    if (cause.finding != number) {
        ts_finding_numbered(ledger, cause.finding)->failures += studied->failures;
        ts_ledger_remove(ledger, number);
    }
    ts_finding *finding = ts_finding_numbered(ledger, cause.finding);
    if (cause.is_first) {
        adopt(finding, report, seen, ts_buffer_text(&text));
        finding->failures = ts_max(finding->failures, 1);
    } else if (finding) {
        if (text.size > 0 && cause.symptom.verdict == TS_BUG &&
            !(finding->sighting.symptom.outputs >> cause.symptom.output & 1)) {
            const ts_op *op = ts_lane_suite(ledger, finding->lane)->lineup.op;
            ts_buffer_print(&text, " (in %s)", op->outputs[cause.symptom.output].name);
        }
        note_other_trigger(finding, ts_buffer_text(&text));
    }
    ts_buffer_free(&text);
    return cause.is_first && seen ? finding : NULL;
}

ts_coverage ts_ledger_coverage(const ts_ledger *ledger) {
    ts_coverage all = {0};
    for (int i = 0; i < ledger->lane_count; i++) {
        ts_coverage_merge(&all, &ledger->lanes[i].coverage);
    }
    return all;
}
