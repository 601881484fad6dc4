#include "cli/hearing.h"

#include "sweep/case/sample.h"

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

bool ts_hearing_read_flags(ts_hearing *hearing, ts_error *error) {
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
           read_pairs(hearing, "param", "params.", settings, &overrides->setting_count, error) &&
           read_pairs(hearing, "map", "", maps, &overrides->map_count, error);
}

bool ts_hearing_lineup(ts_hearing *hearing, ts_lineup *lineup, ts_error *error) {
    const ts_args *args = hearing->args;
    *lineup = ts_lineup_start(hearing->file.instance.problem.op);
    lineup->against = ts_arg(args, "against") ? ts_arg(args, "against") : lineup->against;
    lineup->against_place = "--against";
    lineup->params = hearing->file.instance.setting.text;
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

bool ts_hearing_study(ts_hearing *hearing, ts_error *error) {
    return describe_kernels(hearing, error) && explain(hearing, error);
}

const ts_tensor *ts_hearing_shape(const ts_hearing *hearing, int output) {
    const ts_tensor *saved = &hearing->file.saved[output].tensor;
    return saved->present ? saved : &ts_whole_problem(&hearing->file.instance)->outputs[output];
}

int64_t ts_hearing_index(const ts_hearing *hearing, int output, int64_t index) {
    const ts_saved_axes *saved = &hearing->file.saved[output];
    return saved->tensor.present ? ts_saved_index(saved, index) : index;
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
