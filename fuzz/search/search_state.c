#include "fuzz/search/search_state.h"

#include "fuzz/search/severity.h"

#include <inttypes.h>
#include <stdio.h>

ts_search_state ts_search_state_start(const ts_config *config, ts_arena *arena) {
    ts_search_state search_state = {config};
    for (int suite = 0; suite < config->suite_count; suite++) {
        search_state.target_count += config->suites[suite].kernel_set.kernel_count;
    }
    search_state.targets = TS_ZEROS(arena, ts_target, search_state.target_count);
    ts_target *target = search_state.targets;
    for (int suite = 0; suite < config->suite_count; suite++) {
        for (int kernel = 0; kernel < config->suites[suite].kernel_set.kernel_count;
             kernel++, target++) {
            target->suite = suite;
            target->kernel = kernel;
        }
    }
    return search_state;
}

void ts_search_state_free(ts_search_state *search_state) {
    ts_buffer_free(&search_state->findings);
}

void ts_search_state_bind(ts_search_state *search_state) {
    for (int target = 0; target < search_state->target_count; target++) {
        for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
            search_state->targets[target].coverage.suspects[i].fuzz_case.recipe.spec.op =
                ts_target_suite(search_state, target)->kernel_set.op;
        }
    }
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        ts_finding *finding = ts_finding_at(search_state, i);
        const ts_op *op = ts_target_suite(search_state, finding->target)->kernel_set.op;
        ts_failure_bind(&finding->failure, op);
        for (int j = 0; j < TS_OTHER_TRIGGERS; j++) {
            finding->other_triggers[j].fuzz_case.recipe.spec.op = op;
        }
    }
}

int ts_listed_count(const ts_search_state *search_state) {
    int count = 0;
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        count += ts_finding_is_listed(ts_finding_at(search_state, i));
    }
    return count;
}

bool ts_finding_is_graver(const ts_finding *a, const ts_finding *b) {
    return ts_severity(&a->failure.signature) > ts_severity(&b->failure.signature);
}

const ts_finding **ts_listed_findings(const ts_search_state *search_state, ts_arena *arena) {
    const ts_finding **list =
        ts_arena_zeros(arena, (size_t)ts_search_state_length(search_state) + 1, sizeof(void *));
    int count = 0;
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        const ts_finding *finding = ts_finding_at(search_state, i);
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

ts_finding *ts_finding_numbered(const ts_search_state *search_state, int number) {
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        if (ts_finding_at(search_state, i)->number == number) {
            return ts_finding_at(search_state, i);
        }
    }
    return NULL;
}

ts_finding *ts_search_state_add(ts_search_state *search_state, int target,
                                const ts_failure *failure) {
    int number = 1;
    while (ts_finding_numbered(search_state, number)) {
        number++;
    }
    ts_finding *finding = TS_PUSH(&search_state->findings, ts_finding);
    *finding = (ts_finding){number, .target = target, .failure = *failure,
                            .failures = !failure->is_recheck};
    finding->first_elements = ts_fuzz_case_elements(&failure->fuzz_case);
    return finding;
}

void ts_search_state_remove(ts_search_state *search_state, int number) {
    ts_finding *finding = ts_finding_numbered(search_state, number);
    ts_finding *end = ts_finding_at(search_state, ts_search_state_length(search_state));
    memmove(finding, finding + 1, (size_t)(end - finding - 1) * sizeof *finding);
    search_state->findings.size -= sizeof *finding;
}

int ts_target_waiting(const ts_search_state *search_state, int target,
                      const ts_signature *signature) {
    int count = 0;
    for (int i = 0; i < ts_search_state_length(search_state); i++) {
        const ts_finding *finding = ts_finding_at(search_state, i);
        count += finding->target == target && finding->stage == TS_AWAITS_TRIAGE &&
                 (!signature || ts_signatures_are_akin(&finding->failure.signature, signature));
    }
    return count;
}

ts_finding *ts_search_state_explain(const ts_search_state *search_state, int target,
                                    const ts_failure *failure) {
    ts_problem problem;
    ts_problem_shape(&problem, &failure->fuzz_case.recipe.spec);
    for (int i = 0; i < search_state->targets[target].bucket_count; i++) {
        const ts_bucket *bucket = &search_state->targets[target].buckets[i];
        if (ts_bucket_accounts_for(bucket, &failure->signature, &failure->fuzz_case, &problem)) {
            return ts_finding_numbered(search_state, bucket->finding);
        }
    }
    return NULL;
}

static bool says_the_same(const ts_bucket *a, const ts_bucket *b) {
    return a->finding == b->finding && a->signature.reason == b->signature.reason &&
           !ts_is_clearly_larger(b->signature.size, a->signature.size) &&
           a->signature.rule == b->signature.rule && ts_conditions_equal(&a->needs, &b->needs);
}

/* Buckets keep their places, since rounds in flight count their hits by place. */
static void add_bucket(ts_target *target, const ts_bucket *bucket) {
    int place = target->bucket_count;
    ts_bucket merged = *bucket;
    for (int i = 0; i < target->bucket_count; i++) {
        ts_bucket *known = &target->buckets[i];
        if (known->finding == bucket->finding) {
            known->is_first = known->is_first && !bucket->is_first;
            known->reach |= bucket->reach;
            merged.reach |= known->reach;
        }
        if (says_the_same(known, bucket)) {
            place = i;
            merged.signature.outputs = known->signature.outputs |= bucket->signature.outputs;
        }
    }
    for (int i = 0; bucket->is_first && place == TS_MAX_BUCKETS && i < TS_MAX_BUCKETS; i++) {
        place = target->buckets[i].is_first ? place : i;
    }
    bool is_new = place == target->bucket_count;
    if (place < TS_MAX_BUCKETS && (is_new || bucket->is_first)) {
        target->buckets[place] = merged;
        target->bucket_count += is_new;
    }
}

static ts_trigger trigger_of(const ts_failure *failure, const char *needs) {
    ts_trigger trigger = {.fuzz_case = failure->fuzz_case, .rule = failure->signature.rule};
    snprintf(trigger.needs, sizeof trigger.needs, "%s", needs);
    return trigger;
}

static void note_other_trigger(ts_finding *finding, ts_trigger trigger) {
    int count = ts_other_trigger_count(finding);
    bool is_known = !trigger.needs[0] || strcmp(trigger.needs, finding->needs) == 0;
    for (int i = 0; i < count; i++) {
        is_known = is_known || strcmp(trigger.needs, finding->other_triggers[i].needs) == 0;
    }
    if (!is_known && count < TS_OTHER_TRIGGERS) {
        finding->other_triggers[count] = trigger;
    }
}

/* The trigger of the case that is replaced stays on record, and the new one is told only once. */
static void replace_needs(ts_finding *finding, const char *needs) {
    ts_finding old = *finding;
    snprintf(finding->needs, sizeof finding->needs, "%s", needs);
    memset(finding->other_triggers, 0, sizeof finding->other_triggers);
    note_other_trigger(finding, trigger_of(&old.failure, old.needs));
    for (int i = 0; i < TS_OTHER_TRIGGERS; i++) {
        const char *rest = ts_after(old.other_triggers[i].needs, needs);
        if (!rest || !ts_after(rest, " (in ")) {
            note_other_trigger(finding, old.other_triggers[i]);
        }
    }
}

/* A failure at one exact length may shrink to another defect's at a shorter one, every time that it
 * is met. So the case that was found stays on record. Half of the room is kept for shrunk ones. */
static void note_length_left(ts_finding *finding, const ts_conditions *needs,
                             const ts_failure *unshrunk) {
    const ts_problem_spec *spec = &unshrunk->fuzz_case.recipe.spec;
    for (int i = 0; i < TS_MAX_DIMS && ts_other_trigger_count(finding) < TS_OTHER_TRIGGERS / 2;
         i++) {
        if (needs->only[i] > 0 && spec->dims[i] > needs->only[i]) {
            char text[TS_NOTE_SIZE];
            snprintf(text, sizeof text, "when %s is %" PRId64 " (not shrunk)",
                     spec->op->dims[i].name, spec->dims[i]);
            note_other_trigger(finding, trigger_of(unshrunk, text));
            return;
        }
    }
}

static void adopt(ts_finding *finding, const ts_triage_report *report, const ts_failure *seen,
                  const char *needs) {
    finding->stage = TS_SHRUNK;
    finding->repeats = report->repeats;
    replace_needs(finding, needs);
    if (seen) {
        int64_t found_after = finding->failure.found_after;
        finding->failure = *seen;
        finding->failure.found_after = found_after;
    }
}

ts_finding *ts_search_state_conclude(ts_search_state *search_state, int number,
                                     const ts_triage_report *report, const ts_failure *seen) {
    ts_finding *triaged = ts_finding_numbered(search_state, number);
    ts_target *target = &search_state->targets[triaged->target];
    ts_bucket bucket = report->bucket;
    if (bucket.finding == 0 && !seen && triaged->failure.is_recheck) {
        /* A known bucket accounts for it, and no more is known. */
        ts_search_state_remove(search_state, number);
        return NULL;
    }
    ts_failure unshrunk = triaged->failure;
    ts_buffer text = {0};
    if (seen) {
        ts_conditions_print(&bucket.needs, &seen->fuzz_case, &text);
    }
    bucket.is_first = bucket.finding == 0 || report->is_better;
    bucket.finding = bucket.finding == 0 ? number : bucket.finding;
    add_bucket(target, &bucket);
    if (bucket.finding != number) {
        ts_finding_numbered(search_state, bucket.finding)->failures += triaged->failures;
        ts_search_state_remove(search_state, number);
    }
    ts_finding *finding = ts_finding_numbered(search_state, bucket.finding);
    if (bucket.is_first) {
        adopt(finding, report, seen, ts_buffer_text(&text));
        finding->failures = ts_max(finding->failures, 1);
    } else if (finding && seen) {
        if (text.size > 0 && bucket.signature.verdict == TS_BUG &&
            !(finding->failure.signature.outputs >> bucket.signature.output & 1)) {
            const ts_op *op = ts_target_suite(search_state, finding->target)->kernel_set.op;
            ts_buffer_print(&text, " (in %s)", op->outputs[bucket.signature.output].name);
        }
        note_other_trigger(finding, trigger_of(seen, ts_buffer_text(&text)));
    }
    if (finding) {
        note_length_left(finding, &bucket.needs, &unshrunk);
    }
    ts_buffer_free(&text);
    return bucket.is_first && seen ? finding : NULL;
}

ts_coverage ts_search_state_coverage(const ts_search_state *search_state) {
    ts_coverage all = {0};
    for (int i = 0; i < search_state->target_count; i++) {
        ts_coverage_merge(&all, &search_state->targets[i].coverage);
    }
    return all;
}
