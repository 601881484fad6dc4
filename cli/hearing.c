#include "cli/hearing.h"

#include "analysis/run_file.h"
#include "cli/launch_flags.h"
#include "sweep/config.h"

/* Above this many elements in an input, nothing is explained unasked: it would take too long. */
static const int64_t LARGEST_UNASKED = 1 << 19;

static bool read_pairs(const ts_hearing *hearing, const char *flag, const char *prefix,
                       ts_metadatum *pairs, int *count, ts_error *error) {
    int cursor = 0;
    for (const char *text; (text = ts_arg_next(hearing->args, flag, &cursor));) {
        int length = (int)strcspn(text, "=");
        if (length == 0 || !text[length] || !text[length + 1]) {
            return ts_fail(error, TS_BAD_INPUT, "--%s: expected two words joined by =, not \"%s\"",
                           flag, text);
        }
        pairs[(*count)++] = (ts_metadatum){
            ts_arena_format(hearing->arena, "%s%.*s", prefix, length, text), text + length + 1};
    }
    return true;
}

/* A run holds its config, so the lines that replay its cases need no other file. */
static bool read_config_of_run(const char *path, ts_arena *arena, ts_config *config,
                               ts_error *error) {
    ts_run_file run;
    bool read = ts_run_file_open(path, (ts_selection){0}, arena, &run, error) &&
                ts_config_parse(path, run.manifest->config, strlen(run.manifest->config), arena,
                                config, error);
    ts_run_file_close(&run);
    return read;
}

static bool read_config(ts_hearing *hearing, ts_error *error) {
    const char *path = ts_arg(hearing->args, "config");
    ts_config *config = TS_ZEROS(hearing->arena, ts_config, 1);
    if (path && !(ts_is_run_file(path, hearing->arena) ? read_config_of_run : ts_config_load_ops)(
                    path, hearing->arena, config, error)) {
        return false;
    }
    hearing->overrides.custom = &config->ops;
    hearing->pool.settings.folder = config->folder;
    return true;
}

bool ts_hearing_start(ts_hearing *hearing, ts_error *error) {
    const ts_args *args = hearing->args;
    ts_file_overrides *overrides = &hearing->overrides;
    ts_metadatum *settings = TS_TAKE(hearing->arena, ts_metadatum, args->given_count);
    ts_metadatum *maps = TS_TAKE(hearing->arena, ts_metadatum, args->given_count);
    *overrides = (ts_file_overrides){.op = ts_arg(args, "op"), .settings = settings, .maps = maps};
    if (!ts_arg_device(args, &hearing->pool.settings.device, error)) {
        return false;
    }
    return read_pairs(hearing, "option", "", settings, &overrides->setting_count, error) &&
           read_pairs(hearing, "precision", "precision.", settings, &overrides->setting_count,
                      error) &&
           read_pairs(hearing, "map", "", maps, &overrides->map_count, error) &&
           read_config(hearing, error) && ts_ops_start(error);
}

bool ts_hearing_lineup(ts_hearing *hearing, ts_lineup *lineup, ts_error *error) {
    const ts_args *args = hearing->args;
    *lineup = ts_lineup_start(hearing->file.instance.problem.op);
    lineup->against = ts_arg(args, "against") ? ts_arg(args, "against") : lineup->against;
    lineup->against_place = "--against";
    int cursor = 0;
    for (const char *text; (text = ts_arg_next(args, "rule", &cursor));) {
        ts_rule rule;
        if (!ts_rule_parse(text, &rule, error) || !ts_lineup_add_rule(lineup, &rule, error)) {
            return ts_fail_in(error, "--rule");
        }
    }
    hearing->rules_were_stated = lineup->rule_count > 0;
    if (!hearing->rules_were_stated) {
        ts_lineup_add_usual_rules(lineup);
    }
    return ts_arg_duration(args, "timeout", &lineup->timeout, error);
}

static bool describe_kernels(ts_hearing *hearing, ts_error *error) {
    const ts_lineup *lineup = &hearing->review.lineup;
    const ts_kernel_entry *entries = NULL;
    int count = 0;
    if (hearing->pool.built_in &&
        !ts_pool_list(&hearing->pool, lineup->op, hearing->arena, &entries, &count, error)) {
        return false;
    }
    int kernel = hearing->kernel ? ts_name_find(TS_NAMES(entries, count), hearing->kernel) : -1;
    int against = ts_name_find(TS_NAMES(entries, count), lineup->against);
    hearing->kernel_description = entries && kernel >= 0 ? entries[kernel].description : NULL;
    hearing->against_description = entries && against >= 0 ? entries[against].description : NULL;
    return true;
}

/* When a correct kernel fails its user's rule, the next question is always which rounding did it.
 * So the cheap candidates are tried unasked, unless the kernel is one that describes itself. */
static bool explain(ts_hearing *hearing, ts_error *error) {
    const ts_review *review = &hearing->review;
    bool is_asked = ts_arg(hearing->args, "explain") != NULL;
    bool is_due = hearing->rules_were_stated && ts_review_breaks_a_rule(review) &&
                  review->outcome->verdict != TS_BUG && !hearing->kernel_description &&
                  ts_instance_elements(&review->trial.instance) <= LARGEST_UNASKED;
    if (review->outcome->status != TS_OK || !(is_asked || is_due)) {
        return true;
    }
    if (!ts_explain(&review->trial, review->outcome, is_asked ? TS_EVERYTHING : TS_ROUNDINGS_ONLY,
                    hearing->arena, &hearing->explanation, error)) {
        return false;
    }
    hearing->is_explained = is_asked || hearing->explanation.fit_count > 0;
    return true;
}

static ts_exit status_of(const ts_hearing *hearing) {
    const ts_outcome *outcome = hearing->review.outcome;
    const ts_outcome *baseline = hearing->review.trial.baseline;
    if (ts_verdict_is_finding(outcome->verdict, ts_arg(hearing->args, "strict") != NULL) ||
        (hearing->rules_were_stated && ts_review_breaks_a_rule(&hearing->review)) ||
        (baseline && ts_verdict_is_finding(baseline->status, false))) {
        return TS_EXIT_FINDING;
    }
    bool measured = outcome->status == TS_OK && outcome->result_count > 0;
    bool compared = !hearing->rules_were_stated;
    for (int i = 0; i < outcome->result_count; i++) {
        compared |= !(outcome->results[i].flags & TS_NO_COMPARISON);
    }
    return measured && compared ? TS_EXIT_FINE : TS_EXIT_UNFINISHED;
}

ts_exit ts_hearing_conclude(ts_hearing *hearing, ts_error *error) {
    const ts_review *review = &hearing->review;
    if (!describe_kernels(hearing, error) || !explain(hearing, error)) {
        return TS_EXIT_FAILED;
    }
    if (hearing->kernel) {
        hearing->of_file =
            ts_likeness_of(review->outcome, hearing->file.outputs, &review->trial.reference);
    }
    if (hearing->args->json) {
        ts_print_json(ts_hearing_json(hearing));
    } else {
        ts_hearing_print(hearing);
    }
    return status_of(hearing);
}

const ts_tensor *ts_hearing_shape(const ts_hearing *hearing, int output) {
    const ts_tensor *unfolded = &hearing->file.unfolded[output];
    return unfolded->present ? unfolded : &hearing->file.instance.problem.outputs[output];
}

const char *ts_hearing_rule_text(const ts_hearing *hearing, const ts_result *result, int rule) {
    ts_rule settled = ts_rule_settle(&hearing->review.lineup.rules[rule], result->dtype,
                                     result->metrics.elements);
    settled.allow = hearing->review.lineup.rules[rule].allow; /* only where it was stated */
    return ts_rule_show(&settled, hearing->arena);
}

const char *ts_hearing_excuse_flags(const ts_hearing *hearing, const ts_excuse *excuse) {
    static const char precision[] = "precision.";
    ts_buffer flags = {0};
    for (const char *at = excuse->settings; *at; at += strspn(at, " ")) {
        bool is_precision = strncmp(at, precision, strlen(precision)) == 0;
        at += is_precision ? strlen(precision) : 0;
        int length = (int)strcspn(at, " ");
        ts_buffer_print(&flags, "%s--%s %.*s", flags.size > 0 ? " " : "",
                        is_precision ? "precision" : "option", length, at);
        at += length;
    }
    return ts_buffer_finish(&flags, hearing->arena);
}
