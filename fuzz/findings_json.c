/* The document of findings.json. docs/fuzzing.md describes it. */
#include "cases/config/custom_op.h"
#include "core/json.h"
#include "fuzz/output_dir.h"
#include "fuzz/search/finding_text.h"
#include "fuzz/search/gaps.h"
#include "runner/replay_command.h"

#include <stdlib.h>

static const char *const feature_names[] = {"strided", "misaligned", "mixed_dtypes", "nonfinite"};

static void set_text(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, ts_json_text(text && text[0] ? text : NULL));
}

static void set_count(json_t *object, const char *key, int64_t count) {
    json_object_set_new(object, key, json_integer(count));
}

static json_t *target_json(const ts_search_state *search_state, int target) {
    json_t *object = json_object();
    set_text(object, "suite", ts_target_suite(search_state, target)->name);
    set_text(object, "op", ts_target_suite(search_state, target)->kernel_set.op->name);
    set_text(object, "kernel", ts_target_kernel(search_state, target));
    return object;
}

static const char *replay_line(const ts_output_dir *folder, const ts_search_state *search_state,
                               int target, const char *subject, int rule, ts_arena *arena) {
    const ts_kernel_set *kernel_set = &ts_target_suite(search_state, target)->kernel_set;
    ts_replay replay = {.subject = subject,
                        .kernel = ts_target_kernel(search_state, target),
                        .config = ts_custom_of(kernel_set->op) ? folder->config_path : NULL,
                        .folder = search_state->config->folder,
                        .timeout = kernel_set->timeout,
                        .device = folder->device};
    if (rule != TS_NO_RULE) {
        replay.rule = &kernel_set->rules[rule];
        replay.against =
            ts_kernel_set_against(kernel_set) != TS_AGAINST_REFERENCE ? kernel_set->against : NULL;
    }
    return ts_replay_line(&replay, arena);
}

static json_t *repeats_json(const ts_reruns *r) {
    return r->runs == 0 ? json_null()
                        : json_pack("{si si sf sb si si}", "runs", r->runs, "failures", r->failures,
                                    "flake_rate", (double)r->failures / r->runs, "at_first_call",
                                    r->at_first_call, "runs_after_predecessor", r->runs_after,
                                    "failures_after_predecessor", r->failures_after);
}

static void add_story(json_t *object, const ts_search_state *search_state,
                      const ts_finding *finding, ts_arena *arena) {
    const ts_failure *seen = &finding->failure;
    const ts_kernel_set *kernel_set = &ts_target_suite(search_state, finding->target)->kernel_set;
    bool has_rule = seen->signature.rule != TS_NO_RULE;
    set_text(object, "text", ts_finding_summary(search_state, finding, arena));
    set_text(object, "reason",
             seen->signature.verdict == TS_BUG ? ts_reasons[seen->signature.reason].name : NULL);
    json_object_set_new(object, "worst",
                        seen->index < 0
                            ? json_null()
                            : json_pack("{ss sI so so}", "output",
                                        kernel_set->op->outputs[seen->signature.output].name,
                                        "index", (json_int_t)seen->index, "actual",
                                        ts_json_element(seen->actual), "expected",
                                        ts_json_element(seen->expected)));
    set_text(object, "message", seen->message);
    set_text(object, "undeclared_text", seen->undeclared);
    set_text(object, "rule",
             has_rule ? ts_rule_name(kernel_set->rules[seen->signature.rule].kind) : NULL);
    set_text(object, "rule_text",
             has_rule ? ts_rule_show(&kernel_set->rules[seen->signature.rule], arena) : NULL);
    set_text(object, "at_fault", ts_blames[seen->blame].name);
    set_text(object, "needs", finding->needs);
    json_object_set_new(object, "repeats", repeats_json(&finding->repeats));
    set_text(object, "repeats_text", ts_finding_repeats(finding, arena));
}

static void add_other_triggers(json_t *object, const ts_output_dir *folder,
                               const ts_search_state *search_state, const ts_finding *finding,
                               ts_arena *arena) {
    json_t *needs = json_array();
    json_t *replays = json_array();
    for (int i = 0; i < ts_other_trigger_count(finding); i++) {
        const ts_trigger *trigger = &finding->other_triggers[i];
        const char *subject = ts_fuzz_case_text(&trigger->fuzz_case, arena);
        if (!subject && folder->is_finished) {
            subject = ts_arena_format(arena, "%s/%s", folder->path,
                                      ts_trigger_file(folder->path, finding->number, i, arena));
        }
        const char *line = subject ? replay_line(folder, search_state, finding->target, subject,
                                                 trigger->rule, arena)
                                   : NULL;
        json_array_append_new(needs, ts_json_text(trigger->needs));
        json_array_append_new(replays, ts_json_text(line));
    }
    json_object_set_new(object, "other_triggers", needs);
    json_object_set_new(object, "other_replays", replays);
}

static json_t *finding_json(const ts_output_dir *folder, const ts_search_state *search_state,
                            const ts_finding *finding, ts_arena *arena) {
    const ts_failure *seen = &finding->failure;
    const ts_op *op = ts_target_suite(search_state, finding->target)->kernel_set.op;
    const char *file = ts_finding_file(arena, ts_name_of(finding), TS_CASE_ENDING);
    json_t *object = target_json(search_state, finding->target);
    json_t *outputs = json_array();
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        if (seen->signature.outputs >> i & 1) {
            json_array_append_new(outputs, ts_json_text(op->outputs[i].name));
        }
    }
    set_text(object, "dtype", ts_formats[seen->fuzz_case.recipe.spec.dtype].name);
    json_object_set_new(object, "outputs", outputs);
    set_text(object, "verdict", ts_verdicts[seen->verdict].name);
    set_text(object, "case", ts_fuzz_case_text(&seen->fuzz_case, arena));
    set_text(object, "params", seen->fuzz_case.recipe.setting.text);
    set_text(object, "file", file);
    set_count(object, "elements", ts_fuzz_case_elements(&seen->fuzz_case));
    set_count(object, "number", finding->number);
    add_story(object, search_state, finding, arena);
    add_other_triggers(object, folder, search_state, finding, arena);
    set_text(object, "replay",
             replay_line(folder, search_state, finding->target,
                         ts_arena_format(arena, "%s/%s", folder->path, file), seen->signature.rule,
                         arena));
    set_text(object, "script", ts_finding_file(arena, ts_name_of(finding), TS_SCRIPT_ENDING));
    set_text(object, "predecessor",
             ts_finding_needs_predecessor(finding)
                 ? ts_finding_file(arena, ts_name_of(finding), TS_PREDECESSOR_ENDING)
                 : NULL);
    set_text(object, "version",
             ts_kernel_version(folder, ts_target_kernel(search_state, finding->target)));
    json_object_set_new(object, "shrunk", json_boolean(finding->stage == TS_SHRUNK));
    set_count(object, "elements_at_first", finding->first_elements);
    set_count(object, "found_after", seen->found_after);
    set_count(object, "failing_cases", finding->failures);
    return object;
}

typedef struct ranked {
    const ts_suspect *suspect;
    int target, output;
} ranked;

static int worst_first(const void *a, const void *b) {
    const ranked *x = a;
    const ranked *y = b;
    if (x->suspect->score != y->suspect->score) {
        return x->suspect->score < y->suspect->score ? 1 : -1;
    }
    return x->target != y->target ? x->target - y->target : x->output - y->output;
}

static json_t *suspect_json(const ts_output_dir *folder, const ts_search_state *search_state,
                            const ranked *row, ts_arena *arena) {
    const ts_fuzz_case *fuzz_case = &row->suspect->fuzz_case;
    const char *text = ts_fuzz_case_text(fuzz_case, arena);
    const char *file = !text && folder->is_finished
                           ? ts_suspect_file(folder->path, row->target, row->output, arena)
                           : NULL;
    const char *subject = file ? ts_arena_format(arena, "%s/%s", folder->path, file) : text;
    json_t *object = target_json(search_state, row->target);
    set_text(object, "dtype", ts_formats[fuzz_case->recipe.spec.dtype].name);
    set_text(object, "output", fuzz_case->recipe.spec.op->outputs[row->output].name);
    set_text(object, "reason", ts_reasons[row->suspect->reason].name);
    json_object_set_new(object, "score", ts_json_real(row->suspect->score));
    set_text(object, "case", text);
    set_text(object, "file", file);
    set_text(object, "replay",
             subject ? replay_line(folder, search_state, row->target, subject, TS_NO_RULE, arena)
                     : NULL);
    return object;
}

static json_t *suspects_json(const ts_output_dir *folder, const ts_search_state *search_state,
                             ts_arena *arena) {
    ranked *rows = TS_TAKE(arena, ranked, (int64_t)search_state->target_count * TS_MAX_OUTPUTS);
    size_t count = 0;
    for (int target = 0; target < search_state->target_count; target++) {
        for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
            rows[count] = (ranked){&search_state->targets[target].coverage.suspects[i], target, i};
            count += rows[count].suspect->reason != TS_NO_REASON;
        }
    }
    qsort(rows, count, sizeof *rows, worst_first);
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(array, suspect_json(folder, search_state, &rows[i], arena));
    }
    return array;
}

static json_t *unvaried_json(const ts_search_state *search_state, int target, ts_arena *arena) {
    const ts_op *op = ts_target_suite(search_state, target)->kernel_set.op;
    json_t *object = json_object();
    for (int i = 0; i < ts_op_option_count(op); i++) {
        const char *why = ts_why_unvaried(search_state, target, i, arena);
        if (why) {
            set_text(object, op->options[i].name, why);
        }
    }
    return object;
}

static json_t *coverage_json(const ts_search_state *search_state, int row, ts_arena *arena) {
    const ts_target *target = &search_state->targets[row];
    const ts_op *op = ts_target_suite(search_state, row)->kernel_set.op;
    json_t *object = target_json(search_state, row);
    json_t *verdicts = json_object();
    json_t *answered = json_object();
    json_t *longest = json_object();
    for (int i = 0; i < TS_VERDICT_COUNT; i++) {
        set_count(verdicts, ts_verdicts[i].name, target->coverage.verdicts[i]);
    }
    for (int i = 0; i < TS_MAY_BE_FATAL; i++) {
        set_count(answered,
                  i < TS_HAS_STRIDES ? ts_formats[i].name : feature_names[i - TS_HAS_STRIDES],
                  target->steering.answered[i]);
    }
    for (int i = 0; i < ts_op_dim_count(op); i++) {
        set_count(longest, op->dims[i].name, target->coverage.longest[i]);
    }
    set_count(object, "cases", target->coverage.cases);
    set_count(object, "climbing_steps", target->coverage.climbed);
    json_object_set_new(object, "verdicts", verdicts);
    json_object_set_new(object, "answered", answered);
    json_object_set_new(object, "longest", longest);
    json_object_set_new(object, "best_margin", ts_json_real(target->coverage.best_margin));
    set_text(object, "declined_because", target->coverage.refusal);
    set_text(object, "unmeasured_because", ts_why_unmeasured(search_state, row, arena));
    json_object_set_new(object, "unvaried_options", unvaried_json(search_state, row, arena));
    return object;
}

json_t *ts_findings_json(const ts_output_dir *folder, const ts_search_state *search_state,
                         ts_arena *arena) {
    json_t *findings = json_array();
    json_t *coverage = json_array();
    int64_t cases = 0;
    for (const ts_finding **at = ts_listed_findings(search_state, arena); *at; at++) {
        json_array_append_new(findings, finding_json(folder, search_state, *at, arena));
    }
    for (int i = 0; i < search_state->target_count; i++) {
        json_array_append_new(coverage, coverage_json(search_state, i, arena));
        cases += search_state->targets[i].coverage.cases;
    }
    return json_pack("{so so sI so}", "findings", findings, "suspects",
                     suspects_json(folder, search_state, arena), "cases", (json_int_t)cases,
                     "coverage", coverage);
}
