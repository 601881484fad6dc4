#include "cli/hearing_command.h"
#include "core/system.h"
#include "sweep/case/make.h"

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
static const char *case_text(const ts_hearing *hearing, const char *const *words, int count) {
    ts_buffer text = {0};
    for (int i = 0; i < count; i++) {
        ts_buffer_print(&text, "%s%s", i > 0 ? " " : "", words[i]);
    }
    for (int i = 0; i < hearing->overrides.setting_count; i++) {
        const ts_metadatum *setting = &hearing->overrides.settings[i];
        ts_buffer_print(&text, " %s=%s", setting->key, setting->value);
    }
    return ts_buffer_finish(&text, hearing->arena);
}

static bool make_case(ts_hearing *hearing, const char *const *words, int count, ts_error *error) {
    ts_case recipe;
    return ts_case_parse(case_text(hearing, words, count), hearing->overrides.custom, &recipe,
                         error) &&
           ts_case_make(&recipe, hearing->arena, &hearing->file.instance, error);
}

/* A fault of size would not show on a sample alone, so the whole is made again. */
static bool read_file(ts_hearing *hearing, const char *path, ts_error *error) {
    ts_case_file *file = &hearing->file;
    if (!ts_case_file_read(path, &hearing->overrides, hearing->arena, file, error)) {
        return false;
    }
    const char *whole = file->sampled_from;
    if (!whole) {
        return true;
    }
    *file = (ts_case_file){0};
    return make_case(hearing, &whole, 1, error) || ts_fail_in(error, "%s", path);
}

static bool read_case(ts_hearing *hearing, ts_error *error) {
    const ts_args *args = hearing->args;
    hearing->is_file = names_a_file(args->operands[0]);
    if (hearing->is_file && args->operand_count > 1) {
        return ts_fail(error, TS_BAD_INPUT, "unexpected \"%s\" after the file's name",
                       args->operands[1]);
    }
    if (hearing->is_file) {
        return read_file(hearing, args->operands[0], error);
    }
    if (hearing->overrides.op || hearing->overrides.map_count > 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "--op and --map are for a case file, and there is no file \"%s\"",
                       args->operands[0]);
    }
    return make_case(hearing, (const char *const *)args->operands, args->operand_count, error);
}

static bool run_kernel(ts_hearing *hearing, ts_error *error) {
    ts_lineup lineup;
    if (!ts_hearing_lineup(hearing, &lineup, error)) {
        return false;
    }
    lineup.kernel_count = 1;
    lineup.kernels = &hearing->kernel;
    return ts_review_kernel(&hearing->pool, &lineup, &hearing->file.instance, hearing->arena,
                            &hearing->review, error);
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
static bool save(const ts_hearing *hearing, ts_error *error) {
    const char *path = ts_arg(hearing->args, "save");
    ts_instance instance = hearing->file.instance;
    ts_tensor outputs[TS_MAX_OUTPUTS];
    instance.precision = hearing->review.outcome->precision;
    ts_outcome_tensors(hearing->review.outcome, outputs);
    return !path || ts_case_file_write(path, &instance, outputs, hearing->kernel, error);
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    ts_hearing hearing = {
        .command = "replay", .args = args, .arena = arena, .kernel = ts_arg(args, "kernel")};
    if (!hearing.kernel) {
        ts_error_set(error, TS_BAD_INPUT,
                     "replay needs a kernel to run; add one, as in --kernel fused");
        return TS_EXIT_FAILED;
    }
    bool reviewed = check_save(args, error) && ts_hearing_start(&hearing, error) &&
                    read_case(&hearing, error) && run_kernel(&hearing, error) &&
                    save(&hearing, error);
    ts_exit status = reviewed ? ts_hearing_conclude(&hearing, error) : TS_EXIT_FAILED;
    ts_pool_close(&hearing.pool);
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
              TS_HEARING_FLAGS},
    .example = "tolsweep replay 'softmax dtype=bf16 rows=4 cols=100 seed=7' --kernel fused",
    .run = run,
};
