/* The start and the end of a hearing that is a command. The Python package has its own. */
#include "analysis/run_file.h"
#include "cli/hearing.h"
#include "core/parallel.h"
#include "sweep/config.h"
#include "sweep/driver/cores.h"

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
    ts_cores_spare(ts_claim_cores() - 1);
    return ts_hearing_read_flags(hearing, error) && read_config(hearing, error);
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
    if (!ts_hearing_study(hearing, error)) {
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
