#include "cli/diff_view.h"
#include "cli/pytest_run.h"

static ts_exit compare(ts_reading *old, ts_reading *new, const ts_args *args, ts_error *error) {
    if (old->run.manifest->is_pytest || new->run.manifest->is_pytest) {
        return ts_pytest_diff(old, new, args, error);
    }
    ts_diff_request request = {.runs = {&old->run, &new->run},
                               .kernels = {ts_arg(args, "old"), ts_arg(args, "new")},
                               .min_change = TS_USUAL_MIN_CHANGE,
                               .gates_speed = ts_arg(args, "speed") != NULL,
                               .strict = ts_arg(args, "strict") != NULL};
    if (!request.kernels[TS_OLD] != !request.kernels[TS_NEW] ||
        (ts_arg(args, "kernel") && (request.kernels[TS_OLD] || old == new))) {
        ts_error_set(
            error, TS_BAD_INPUT,
            "name two kernels with both --old and --new, or one kernel of two runs with --kernel");
        return TS_EXIT_FAILED;
    }
    ts_diff diff;
    if (!ts_arg_share(args, "min-change", 0, TS_MOST_MIN_CHANGE, &request.min_change, error) ||
        !ts_arg_by_params(args, new, &request.by, error) ||
        !ts_diff_runs(&request, new->arena, &diff, error)) {
        return TS_EXIT_FAILED;
    }
    if (args->json) {
        ts_give_json(args, ts_diff_json(&diff, new));
    } else {
        ts_diff_print(&diff, new, args);
    }
    if (!diff.regression && !diff.enough_cases) {
        ts_error_set(error, TS_TOO_LITTLE,
                     "too few measured cases to compare: each side needs %d, and about 1,000 to "
                     "show a change of 20%%",
                     TS_FEWEST_COMPARED);
        return TS_EXIT_FAILED;
    }
    return diff.regression ? TS_EXIT_FINDING : TS_EXIT_FINE;
}

static ts_exit compare_with_second(ts_reading *old, const ts_args *args, ts_error *error) {
    if (args->operand_count == 1) {
        return compare(old, old, args, error);
    }
    ts_reading new;
    ts_exit status = ts_reading_open(args->operands[1], args, old->arena, &new, error)
                         ? compare(old, &new, args, error)
                         : TS_EXIT_FAILED;
    ts_reading_close(&new);
    return status;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    return ts_with_run(compare_with_second, args, arena, error);
}

const ts_command ts_diff_command = {
    .name = "diff",
    .summary = "Compare the accuracy and speed of two runs, or of two kernels in one",
    .operands = "old.h5 [new.h5]",
    .least_operands = 1,
    .most_operands = 2,
    .flags = {{"old", "KERNEL", "compare this kernel..."},
              {"new", "KERNEL", "...with this one (default: kernels of the same name)"},
              {"min-change", "SHARE", "the least change that counts (default: 5%)"},
              {"speed", NULL, "count a slower kernel as a regression"},
              TS_BY_PARAMS_FLAG,
              TS_SELECTION_FLAGS,
              TS_STRICT_FLAG},
    .example = "tolsweep diff main.h5 branch.h5",
    .run = run,
};
