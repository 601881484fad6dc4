/* Defects in how cross entropy and its gradient weigh their rows and terms. */
#include "kernels/planted/defect.h"

static double smooths_every_row(ts_work *work, ts_loss_terms terms) {
    return terms.ignored ? terms.smoothing : ts_step_row_loss(work, terms);
}

static ts_loss_terms smoothing_for_every_row(ts_work *work, bool ignored) {
    ts_loss_terms shares = ts_step_loss_shares(work, false);
    shares.target = ignored ? 0 : shares.target;
    return shares;
}

void ts_plant_ignored_rows_counted(ts_recipe *recipe) {
    recipe->steps.row_loss = smooths_every_row;
    recipe->steps.loss_shares = smoothing_for_every_row;
}

static double every_row(ts_work *work, const double *targets, int64_t rows) {
    (void)work, (void)targets;
    return (double)rows;
}

void ts_plant_mean_over_all_rows(ts_recipe *recipe) {
    recipe->steps.counted = every_row;
}

static ts_loss_terms target_alone(ts_work *work, bool ignored) {
    (void)work;
    return (ts_loss_terms){.target = !ignored, .ignored = ignored};
}

void ts_plant_unsmoothed_gradient(ts_recipe *recipe) {
    recipe->steps.loss_shares = target_alone;
}
