#include "runner/diagnose/judging.h"

#include "cases/sample.h"
#include "runner/assess.h"
#include "runner/traced/traced.h"

/* Above this many elements in an input, nothing is explained unasked: it would take too long. */
static const int64_t LARGEST_UNASKED = 1 << 19;

static bool read_pairs(const ts_judging *judging, const char *flag, const char *prefix,
                       ts_metadatum *pairs, int *count, ts_error *error) {
    int cursor = 0;
    for (const char *text; (text = ts_arg_next(judging->args, flag, &cursor));) {
        if (strcmp(flag, "precision") == 0 && !strchr(text, '=')) {
            if (!ts_precision_set_preset(&(ts_precision){0}, text, error)) {
                return ts_fail_in(error, "--precision takes two words joined by =, or a preset");
            }
            text = ts_arena_format(judging->arena, "rounded=%s", text);
        }
        int length = (int)strcspn(text, "=");
        if (length == 0 || !text[length] || !text[length + 1]) {
            return ts_fail(error, TS_BAD_INPUT, "--%s: expected two words joined by =, not \"%s\"",
                           flag, text);
        }
        pairs[(*count)++] = (ts_metadatum){
            ts_arena_format(judging->arena, "%s%.*s", prefix, length, text), text + length + 1};
    }
    return true;
}

bool ts_judging_read_flags(ts_judging *judging, ts_error *error) {
    const ts_args *args = judging->args;
    ts_file_overrides *overrides = &judging->overrides;
    ts_metadatum *settings = TS_TAKE(judging->arena, ts_metadatum, args->given_count);
    ts_metadatum *maps = TS_TAKE(judging->arena, ts_metadatum, args->given_count);
    *overrides = (ts_file_overrides){.op = ts_arg(args, "op"), .settings = settings, .maps = maps};
    if (!ts_arg_device(args, &judging->pool.settings.device, error)) {
        return false;
    }
    return read_pairs(judging, "option", "", settings, &overrides->setting_count, error) &&
           read_pairs(judging, "precision", "precision.", settings, &overrides->setting_count,
                      error) &&
           read_pairs(judging, "param", "params.", settings, &overrides->setting_count, error) &&
           read_pairs(judging, "map", "", maps, &overrides->map_count, error);
}

bool ts_judging_kernel_set(ts_judging *judging, ts_kernel_set *kernel_set, ts_error *error) {
    const ts_args *args = judging->args;
    *kernel_set = ts_kernel_set_start(judging->file.instance.problem.op);
    kernel_set->against = ts_arg(args, "against") ? ts_arg(args, "against") : kernel_set->against;
    kernel_set->against_place = "--against";
    kernel_set->params = judging->file.instance.setting.text;
    int cursor = 0;
    for (const char *text; (text = ts_arg_next(args, "rule", &cursor));) {
        ts_rule rule;
        if (!ts_rule_parse(text, &rule, error) ||
            !ts_kernel_set_add_rule(kernel_set, &rule, error)) {
            return ts_fail_in(error, "--rule");
        }
    }
    judging->rules_were_stated = kernel_set->rule_count > 0;
    if (!judging->rules_were_stated) {
        ts_kernel_set_add_usual_rules(kernel_set);
    }
    return ts_arg_duration(args, "timeout", &kernel_set->timeout, error);
}

static bool describe_kernels(ts_judging *judging, ts_error *error) {
    const ts_kernel_set *kernel_set = &judging->diagnosis.kernel_set;
    const ts_kernel_entry *entries = NULL;
    int count = 0;
    if (judging->pool.built_in &&
        !ts_pool_list(&judging->pool, kernel_set->op, judging->arena, &entries, &count, error)) {
        return false;
    }
    int kernel = judging->kernel ? ts_name_find(TS_NAMES(entries, count), judging->kernel) : -1;
    int against = ts_name_find(TS_NAMES(entries, count), kernel_set->against);
    judging->kernel_description = entries && kernel >= 0 ? entries[kernel].description : NULL;
    judging->against_description = entries && against >= 0 ? entries[against].description : NULL;
    return true;
}

/* When a correct kernel fails its user's rule, the next question is always which rounding did it.
 * So the cheap candidates are tried unasked, unless the kernel is one that describes itself. */
static bool explain(ts_judging *judging, ts_error *error) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    bool is_asked = ts_arg(judging->args, "explain") != NULL;
    bool is_due = judging->rules_were_stated && ts_diagnosis_breaks_a_rule(diagnosis) &&
                  diagnosis->outcome->verdict != TS_BUG && !judging->kernel_description &&
                  ts_instance_elements(&diagnosis->trial.instance) <= LARGEST_UNASKED;
    if (diagnosis->outcome->status != TS_OK || !(is_asked || is_due)) {
        return true;
    }
    if (!ts_explain(&diagnosis->trial, diagnosis->outcome,
                    is_asked ? TS_EVERYTHING : TS_ROUNDINGS_ONLY, judging->arena,
                    &judging->explanation, error)) {
        return false;
    }
    judging->is_explained = is_asked || judging->explanation.fit_count > 0;
    return true;
}

static bool add_remarks(ts_judging *judging, ts_error *error) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    ts_case_file *file = &judging->file;
    if (diagnosis->outcome->status != TS_OK || diagnosis->gravest < 0) {
        return true;
    }
    ts_words remarks = ts_traced_remarks(&diagnosis->trial, diagnosis->outcome,
                                         diagnosis->outcome->results[diagnosis->gravest].output,
                                         ts_arg(judging->args, "explain") != NULL, judging->arena);
    const char **notes = TS_TAKE(judging->arena, const char *, file->note_count + remarks.count);
    for (int i = 0; i < file->note_count + remarks.count; i++) {
        notes[i] = i < file->note_count ? file->notes[i] : remarks.items[i - file->note_count];
    }
    file->notes = notes;
    file->note_count += remarks.count;
    return ts_trial_is_sound(&diagnosis->trial, error);
}

bool ts_judging_explain(ts_judging *judging, ts_error *error) {
    if (ts_traced_of(&judging->diagnosis.trial)) {
        return add_remarks(judging, error);
    }
    return describe_kernels(judging, error) && explain(judging, error);
}

const ts_tensor *ts_judging_shape(const ts_judging *judging, int output) {
    const ts_tensor *saved = &judging->file.saved[output].tensor;
    return saved->present ? saved : &ts_whole_problem(&judging->file.instance)->outputs[output];
}

int64_t ts_judging_index(const ts_judging *judging, int output, int64_t index) {
    const ts_saved_axes *saved = &judging->file.saved[output];
    return saved->tensor.present ? ts_saved_index(saved, index) : index;
}

const char *ts_judging_rule_text(const ts_judging *judging, const ts_result *result, int rule) {
    ts_rule settled = ts_rule_settle(&judging->diagnosis.kernel_set.rules[rule], result->dtype,
                                     result->metrics.elements);
    settled.allow = judging->diagnosis.kernel_set.rules[rule].allow; /* only where it was stated */
    return ts_rule_show(&settled, judging->arena);
}

const char *ts_judging_declaring_flags(const ts_judging *judging,
                                       const ts_undeclared_precision *undeclared) {
    static const char precision[] = "precision.";
    ts_buffer flags = {0};
    for (const char *at = undeclared->settings; *at; at += strspn(at, " ")) {
        bool is_precision = strncmp(at, precision, strlen(precision)) == 0;
        at += is_precision ? strlen(precision) : 0;
        at += ts_after(at, "rounded=eager") ? strlen("rounded=") : 0;
        int length = (int)strcspn(at, " ");
        ts_buffer_print(&flags, "%s--%s %.*s", flags.size > 0 ? " " : "",
                        is_precision ? "precision" : "option", length, at);
        at += length;
    }
    return ts_buffer_finish(&flags, judging->arena);
}
