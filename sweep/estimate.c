#include "sweep/estimate.h"

#include "cases/config/draw.h"
#include "cases/footprint.h"
#include "core/system.h"
#include "sweep/batch.h"

#include <math.h>

enum {
    DRAWS_FOR_MEMORY = 2000,
    MOST_TIMED = 20000
};

#define TIMING_SECONDS 0.2

bool ts_estimate_suite(ts_startup *startup, int suite, ts_estimate *estimate, ts_error *error) {
    const ts_config *config = &startup->config;
    const ts_suite *space = &config->suites[suite];
    *estimate = (ts_estimate){0};
    for (int64_t index = 0; index < ts_min(space->cases, DRAWS_FOR_MEMORY); index++) {
        ts_case recipe = ts_draw_case(config, suite, index);
        estimate->memory_bytes =
            fmax(estimate->memory_bytes, ts_case_memory(&recipe, space->kernel_set.kernel_count));
    }
    ts_arena lasting = {0};
    ts_arena scratch = {0};
    ts_manifest manifest = ts_config_manifest(config, startup->pool.settings.device, &lasting);
    ts_batch_context batch_context = {config, &manifest, &startup->pool, &scratch};
    ts_buffer records = {0};
    int64_t findings = 0;
    int64_t most = ts_min(space->cases, MOST_TIMED);
    bool fine = true;
    double start = ts_now();
    int64_t untimed = 0;
    while (fine && estimate->timed < most && ts_now() - start < TIMING_SECONDS) {
        /* Batches double, so that a slow kernel is not called 64 times. */
        ts_span span = {suite, 0, estimate->timed,
                        ts_min(estimate->timed + 1, most - estimate->timed)};
        size_t checked = startup->pool.checked_on_card.size;
        fine = ts_compute_batch(&batch_context, &span, &records, &findings, error);
        estimate->timed = span.first;
        /* The case on which the CPU checks the card takes far longer than the rest will. */
        if (startup->pool.checked_on_card.size > checked && estimate->timed < most) {
            start = ts_now();
            untimed = estimate->timed;
        }
    }
    double cases = (double)space->cases;
    estimate->job_seconds =
        (ts_now() - start) * cases / (double)ts_max(estimate->timed - untimed, 1);
    estimate->disk_bytes = (double)records.size * cases / (double)ts_max(estimate->timed, 1);
    ts_buffer_free(&records);
    ts_arena_free(&scratch);
    ts_arena_free(&lasting);
    return fine;
}
