#include "cli/judge_command.h"

#include "cli/run_common.h"
#include "core/parallel.h"
#include "sweep/mpi/affinity.h"

static bool read_config(ts_judging *judging, ts_error *error) {
    ts_config *config = TS_TAKE(judging->arena, ts_config, 1);
    if (!ts_arg_custom_ops(judging->args, judging->arena, config, error)) {
        return false;
    }
    judging->overrides.custom = &config->ops;
    judging->pool.settings.folder = config->folder;
    return true;
}

bool ts_judging_start(ts_judging *judging, ts_error *error) {
    ts_cores_spare(ts_claim_cores() - 1);
    return ts_judging_read_flags(judging, error) && read_config(judging, error);
}

static ts_exit status_of(const ts_judging *judging, ts_error *error) {
    const ts_outcome *outcome = judging->diagnosis.outcome;
    const ts_outcome *baseline = judging->diagnosis.trial.baseline;
    if (ts_verdict_is_finding(outcome->verdict, ts_arg(judging->args, "strict") != NULL) ||
        (judging->rules_were_stated && ts_diagnosis_breaks_a_rule(&judging->diagnosis)) ||
        (baseline && ts_verdict_is_finding(baseline->status, false))) {
        return TS_EXIT_FINDING;
    }
    bool measured = outcome->status == TS_OK && outcome->result_count > 0;
    bool compared = !judging->rules_were_stated;
    for (int i = 0; i < outcome->result_count; i++) {
        compared |= !(outcome->results[i].flags & TS_NO_COMPARISON);
    }
    if (!measured) {
        bool has_message = outcome->message && *outcome->message;
        ts_error_set(error, TS_TOO_LITTLE, "nothing was measured: %s",
                     has_message ? outcome->message : "there was no output to judge");
    } else if (!compared) {
        ts_error_set(error, TS_TOO_LITTLE,
                     "no rule could be applied: %s gave no such output; choose another --against",
                     judging->diagnosis.kernel_set.against);
    }
    for (int i = 0; measured && i < outcome->result_count; i++) {
        if (outcome->results[i].reason == TS_FAR_OFF) {
            ts_error_set(error, TS_TOO_LITTLE, "nothing was checked: %s",
                         ts_reasons[TS_FAR_OFF].meaning);
            return TS_EXIT_FAILED;
        }
    }
    return measured && compared ? TS_EXIT_FINE : TS_EXIT_FAILED;
}

ts_exit ts_judging_conclude(ts_judging *judging, ts_error *error) {
    const ts_diagnosis *diagnosis = &judging->diagnosis;
    if (!ts_judging_explain(judging, error)) {
        return TS_EXIT_FAILED;
    }
    if (judging->kernel) {
        judging->of_file = ts_similarity_of(diagnosis->outcome, judging->file.outputs,
                                            &diagnosis->trial.reference);
    }
    if (judging->args->json) {
        ts_give_json(judging->args, ts_judging_json(judging));
    } else {
        ts_judging_print(judging);
    }
    return status_of(judging, error);
}
