#include "cli/judge_command.h"

static bool check_outputs(const ts_judging *judging, const char *path, ts_error *error) {
    const ts_problem *problem = &judging->file.instance.problem;
    const char *expected = "";
    for (int i = 0; i < ts_op_output_count(problem->op); i++) {
        const ts_tensor *output = &problem->outputs[i];
        if (judging->file.outputs[i].present) {
            return true;
        }
        if (output->present) {
            expected = ts_arena_format(judging->arena, "%s%s%s %s", expected, *expected ? ", " : "",
                                       output->name,
                                       ts_show_shape(judging->arena, output->rank, output->shape));
        }
    }
    return ts_fail(error, TS_BAD_INPUT,
                   "%s: there is no output to judge; expected at least one of %s. To run a kernel "
                   "on these inputs: tolsweep replay %s --kernel fused",
                   path, expected, ts_shell_word(judging->arena, path));
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    const char *path = args->operands[0];
    ts_judging judging = {.command = "judge", .args = args, .arena = arena, .is_file = true};
    ts_kernel_set kernel_set;
    bool reviewed = ts_judging_start(&judging, error) &&
                    ts_case_file_read(path, &judging.overrides, arena, &judging.file, error) &&
                    check_outputs(&judging, path, error) &&
                    ts_judging_kernel_set(&judging, &kernel_set, error) &&
                    (ts_diagnose_file(&judging.pool, &kernel_set, &judging.overrides, &judging.file,
                                      arena, &judging.diagnosis, error) ||
                     ts_fail_in(error, "%s", path));
    ts_exit status = reviewed ? ts_judging_conclude(&judging, error) : TS_EXIT_FAILED;
    ts_pool_close(&judging.pool);
    return status;
}

const ts_command ts_judge_command = {
    .name = "judge",
    .summary = "Tell whether the outputs in a case file differ by rounding or by a bug",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {TS_JUDGE_FLAGS},
    .example = "tolsweep judge dump.safetensors --op softmax --map y=out --rule torch --explain",
    .run = run,
};
