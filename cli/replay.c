#include "cases/make/make.h"
#include "cli/judge_command.h"
#include "core/system.h"
#include "runner/assess.h"

#include <sys/stat.h>

/* A case's text begins with an op's name, and has no / or . before its first space. */
static bool names_a_file(const char *operand) {
    struct stat facts;
    if (stat(operand, &facts) == 0 && !S_ISDIR(facts.st_mode)) {
        return true;
    }
    return strcspn(operand, "/.") < strcspn(operand, " =");
}

/* The words, with any --option, --precision and --param, as one line. */
static const char *case_text(const ts_judging *judging, const char *const *words, int count) {
    ts_buffer text = {0};
    for (int i = 0; i < count; i++) {
        ts_buffer_print(&text, "%s%s", i > 0 ? " " : "", words[i]);
    }
    for (int i = 0; i < judging->overrides.setting_count; i++) {
        const ts_metadatum *setting = &judging->overrides.settings[i];
        ts_buffer_print(&text, " %s=%s", setting->key, setting->value);
    }
    return ts_buffer_finish(&text, judging->arena);
}

static bool make_case(ts_judging *judging, const char *const *words, int count, ts_error *error) {
    ts_case recipe;
    return ts_case_parse(case_text(judging, words, count), judging->overrides.custom, &recipe,
                         error) &&
           ts_case_make(&recipe, judging->arena, &judging->file.instance, error);
}

/* A fault of size would not show on a sample alone, so the whole is made again. */
static bool read_file(ts_judging *judging, const char *path, ts_error *error) {
    ts_case_file *file = &judging->file;
    if (!ts_case_file_read(path, &judging->overrides, judging->arena, file, error)) {
        return false;
    }
    const char *whole = file->sampled_from;
    if (!whole) {
        return true;
    }
    *file = (ts_case_file){0};
    return make_case(judging, &whole, 1, error) || ts_fail_in(error, "%s", path);
}

static bool read_case(ts_judging *judging, ts_error *error) {
    const ts_args *args = judging->args;
    judging->is_file = names_a_file(args->operands[0]);
    if (judging->is_file && args->operand_count > 1) {
        return ts_fail(error, TS_BAD_INPUT, "unexpected \"%s\" after the file's name",
                       args->operands[1]);
    }
    if (judging->is_file) {
        return read_file(judging, args->operands[0], error);
    }
    if (judging->overrides.op || judging->overrides.map_count > 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--op and --map are for a case file, and there is no file \"%s\"",
                       args->operands[0]);
    }
    return make_case(judging, (const char *const *)args->operands, args->operand_count, error);
}

static bool run_kernel(ts_judging *judging, ts_error *error) {
    ts_kernel_set kernel_set;
    if (!ts_judging_kernel_set(judging, &kernel_set, error)) {
        return false;
    }
    kernel_set.kernel_count = 1;
    kernel_set.kernels = &judging->kernel;
    if (!ts_diagnose_kernel(&judging->pool, &kernel_set, &judging->file.instance, judging->arena,
                            &judging->diagnosis, error)) {
        return false;
    }
    /* Only now does a case of `make_inputs` have its tensors. */
    judging->file.instance = judging->diagnosis.trial.instance;
    return true;
}

/* Not even a case file is replaced by its own replay, since its outputs would go. */
static bool check_save(const ts_args *args, ts_error *error) {
    const char *path = ts_arg(args, "save");
    if (path && ts_same_file(path, args->operands[0])) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--save %s would write over the file that is replayed; choose another name",
                       path);
    }
    return !path || ts_case_file_check_path(path, error) || ts_fail_in(error, "--save");
}

/* With the precision that the kernel declares, so that `judge` gives the file the same verdict. */
static bool save(const ts_judging *judging, ts_error *error) {
    const char *path = ts_arg(judging->args, "save");
    ts_instance instance = judging->file.instance;
    ts_tensor outputs[TS_MAX_OUTPUTS];
    if (path && instance.problem.op->is_made && ts_trial_declined(&judging->diagnosis.trial)) {
        return ts_fail(error, TS_TOO_LITTLE, "there is no case to save: %s",
                       ts_trial_declined(&judging->diagnosis.trial));
    }
    instance.precision = judging->diagnosis.outcome->precision;
    ts_outcome_tensors(judging->diagnosis.outcome, outputs);
    return !path || ts_case_file_write(path, &instance, outputs, judging->kernel, error);
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    ts_judging judging = {
        .command = "replay", .args = args, .arena = arena, .kernel = ts_arg(args, "kernel")};
    if (!judging.kernel) {
        ts_error_set(error, TS_BAD_INPUT,
                     "replay needs a kernel to run; add one, as in --kernel fused");
        return TS_EXIT_FAILED;
    }
    bool reviewed = check_save(args, error) && ts_judging_start(&judging, error) &&
                    read_case(&judging, error) && run_kernel(&judging, error) &&
                    save(&judging, error);
    ts_exit status = reviewed ? ts_judging_conclude(&judging, error) : TS_EXIT_FAILED;
    ts_pool_close(&judging.pool);
    return status;
}

const ts_command ts_replay_command = {
    .name = "replay",
    .summary = "Run one kernel on one case, and tell whether its error is rounding or a bug",
    .operands = "CASE|FILE --kernel KERNEL",
    .least_operands = 1,
    .most_operands = 256, /* a case's words need no quotes */
    .flags = {{"kernel", "KERNEL", "the kernel to run", 'k'},
              {"save", "FILE", "write the inputs and outputs as a case file"},
              TS_JUDGE_FLAGS},
    .example = "tolsweep replay 'softmax dtype=bf16 rows=4 cols=100 seed=7' --kernel fused",
    .run = run,
};
