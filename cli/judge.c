#include "cli/hearing_command.h"

static bool check_outputs(const ts_hearing *hearing, const char *path, ts_error *error) {
    const ts_problem *problem = &hearing->file.instance.problem;
    const char *expected = "";
    for (int i = 0; i < ts_op_output_count(problem->op); i++) {
        const ts_tensor *output = &problem->outputs[i];
        if (hearing->file.outputs[i].present) {
            return true;
        }
        if (output->present) {
            expected = ts_arena_format(hearing->arena, "%s%s%s %s", expected, *expected ? ", " : "",
                                       output->name,
                                       ts_show_shape(hearing->arena, output->rank, output->shape));
        }
    }
    return ts_fail(error, TS_BAD_INPUT,
                   "%s: there is no output to judge; expected at least one of %s. To run a kernel "
                   "on these inputs: tolsweep replay %s --kernel fused",
                   path, expected, ts_shell_word(hearing->arena, path));
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    const char *path = args->operands[0];
    ts_hearing hearing = {.command = "judge", .args = args, .arena = arena, .is_file = true};
    ts_lineup lineup;
    bool reviewed = ts_hearing_start(&hearing, error) &&
                    ts_case_file_read(path, &hearing.overrides, arena, &hearing.file, error) &&
                    check_outputs(&hearing, path, error) &&
                    ts_hearing_lineup(&hearing, &lineup, error) &&
                    (ts_review_file(&hearing.pool, &lineup, &hearing.overrides, &hearing.file,
                                    arena, &hearing.review, error) ||
                     ts_fail_in(error, "%s", path));
    ts_exit status = reviewed ? ts_hearing_conclude(&hearing, error) : TS_EXIT_FAILED;
    ts_pool_close(&hearing.pool);
    return status;
}

const ts_command ts_judge_command = {
    .name = "judge",
    .summary = "Tell whether the outputs in a case file differ by rounding or by a bug",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {TS_HEARING_FLAGS},
    .example = "tolsweep judge dump.safetensors --op softmax --map y=out --rule torch --explain",
    .run = run,
};
