#include "runner/run_defects.h"

#include "cases/config/draw.h"
#include "cases/make/make.h"
#include "core/kernel_name.h"
#include "runner/assess.h"
#include "runner/runner.h"

enum {
    FEWEST_CASES = 10 /* that are worth running when time is short */
};

/* Of one step-by-step kernel and its measuring: a round trip, a pass over the tensors, and a
 * multiply-add for each point of the dims, as in a product or in attention. */
static double estimated_seconds(const ts_case *recipe) {
    double points = ts_problem_spec_work(&recipe->spec);
    return 50e-6 + 5e-9 * ts_problem_spec_bytes(&recipe->spec) + 5e-9 * points;
}

static int64_t affordable_cases(const ts_power_request *request, int kernel_count) {
    double seconds = 0;
    for (int64_t index = 0; index < request->cases; index++) {
        ts_case recipe = ts_draw_case(request->config, request->suite, index);
        seconds += recipe.sample > 0 ? 0 : kernel_count * estimated_seconds(&recipe);
        if (seconds > request->seconds) {
            return index < FEWEST_CASES ? 0 : index;
        }
    }
    return request->cases;
}

/* The kernel that the defects are planted in, and then the defects. */
static bool list_defects(ts_pool *pool, const ts_op *op, ts_arena *arena, ts_words *names,
                         ts_error *error) {
    const ts_kernel_entry *entries;
    int count;
    if (!ts_pool_list(pool, op, arena, &entries, &count, error)) {
        return false;
    }
    *names = (ts_words){1, TS_TAKE(arena, const char *, count + 1)};
    names->items[0] = "unfused";
    for (int i = 0; i < count; i++) {
        if (ts_kernel_is_of(entries[i].name, "planted")) {
            names->items[names->count++] = entries[i].name;
        }
    }
    return true;
}

static bool run_cases(const ts_power_request *request, ts_pool *pool,
                      const ts_kernel_set *kernel_set, int64_t count, ts_arena *arena,
                      ts_defect_runs *runs, ts_error *error) {
    ts_arena scratch = {0};
    ts_buffer cases = {0};
    bool fine = ts_run_prepare(pool, kernel_set, error);
    for (int64_t index = 0; fine && index < count; index++) {
        ts_arena_clear(&scratch);
        ts_case recipe = ts_draw_case(request->config, request->suite, index);
        if (recipe.sample > 0) {
            continue; /* it is outside the promise */
        }
        ts_trial *trial = TS_ZEROS(&scratch, ts_trial, 1);
        fine = ts_case_make(&recipe, &scratch, &trial->instance, error) &&
               ts_run_trials(pool, kernel_set, trial, 1, &scratch, error);
        if (fine) {
            ts_record record = ts_trial_record(kernel_set, trial, &scratch);
            ts_defect_cases_add(request->info, &record, &cases, arena);
        }
    }
    runs->count = TS_LENGTH(&cases, ts_defect_case);
    runs->cases = ts_buffer_finish(&cases, arena);
    ts_arena_free(&scratch);
    return fine;
}

bool ts_power_run(const ts_power_request *request, ts_arena *arena, ts_defect_runs *runs,
                  ts_error *error) {
    const ts_kernel_set *own = &request->config->suites[request->suite].kernel_set;
    ts_pool pool = {.settings = {.device = request->device, .folder = request->config->folder}};
    *runs = (ts_defect_runs){0};
    ts_words kernels;
    bool fine = list_defects(&pool, own->op, arena, &kernels, error);
    if (fine && kernels.count > 1) {
        runs->names = (ts_words){kernels.count - 1, kernels.items + 1};
        ts_kernel_set kernel_set = ts_kernel_set_start(own->op);
        kernel_set.kernel_count = kernels.count;
        kernel_set.kernels = kernels.items;
        kernel_set.against = own->against;
        kernel_set.params = own->params;
        int64_t count = affordable_cases(request, kernel_set.kernel_count + 1);
        fine = count == 0 || run_cases(request, &pool, &kernel_set, count, arena, runs, error);
    }
    ts_pool_close(&pool);
    return fine;
}
