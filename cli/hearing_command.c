#include "cli/hearing_command.h"

#include "cli/reading.h"
#include "core/parallel.h"
#include "sweep/driver/cores.h"

static bool read_config(ts_hearing *hearing, ts_error *error) {
    ts_config *config = TS_TAKE(hearing->arena, ts_config, 1);
    if (!ts_arg_custom_ops(hearing->args, hearing->arena, config, error)) {
        return false;
    }
    hearing->overrides.custom = &config->ops;
    hearing->pool.settings.folder = config->folder;
    return true;
}

bool ts_hearing_start(ts_hearing *hearing, ts_error *error) {
    ts_cores_spare(ts_claim_cores() - 1);
    return ts_hearing_read_flags(hearing, error) && read_config(hearing, error);
}

static ts_exit status_of(const ts_hearing *hearing, ts_error *error) {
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
    if (!measured) {
        bool has_message = outcome->message && *outcome->message;
        ts_error_set(error, TS_TOO_LITTLE, "nothing was measured: %s",
                     has_message ? outcome->message : "there was no output to judge");
    } else if (!compared) {
        ts_error_set(error, TS_TOO_LITTLE,
                     "no rule could be applied: %s gave no such output; choose another --against",
                     hearing->review.lineup.against);
    }
    return measured && compared ? TS_EXIT_FINE : TS_EXIT_FAILED;
}

ts_exit ts_hearing_conclude(ts_hearing *hearing, ts_error *error) {
    const ts_review *review = &hearing->review;
    if (!ts_hearing_study(hearing, error)) {
        return TS_EXIT_FAILED;
    }
    if (hearing->kernel) {
        hearing->of_file =
            ts_likeness_of(review->outcome, hearing->file.outputs, &review->trial.reference);
    }
    if (hearing->args->json) {
        ts_give_json(hearing->args, ts_hearing_json(hearing));
    } else {
        ts_hearing_print(hearing);
    }
    return status_of(hearing, error);
}
