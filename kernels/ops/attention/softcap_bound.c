/* The errors that a soft cap adds: those of t = tanh(x / cap), and of its slope 1 - t^2.
 *
 * Kernels often take t as 1 - 2 / (exp(2y) + 1), whose error of 8u does not shrink with t. Those
 * that round P to 16 bits or fewer often use a GPU's tanh instruction. W allows that a relative
 * error of 2^-11, and sigma takes it as good to 16 bits. */
#include "kernels/ops/attention/bound.h"

static const double W_instruction = 0x1p-11;
static const double sigma_instruction = 0x1p-16;

static bool may_use_instruction(const ts_tile_errors *t) {
    return t->p_narrowing.u >= W_instruction;
}

void ts_variance_of_tanh(ts_tile_errors *t, int64_t row) {
    const ts_attention_tile *tile = &t->tile;
    double u2 = ts_square(t->rounding->u);
    double scale2 = ts_square(t->attention.scale);
    double relative = may_use_instruction(t) ? ts_square(sigma_instruction) : 0;
    for (int64_t i = row * tile->width; i < (row + 1) * tile->width; i++) {
        double x2 = ts_square(tile->x[i]);
        double Vx = t->over_dim.a * (x2 + scale2 * t->rho[i]) + 2 * u2 * x2;
        t->Vt[i] = ts_square(tile->slope[i] / t->attention.cap) * Vx +
                   relative * ts_square(tile->t[i]) + 4 * u2;
    }
}

/* tanh is steepest at the end of y +- Wy that is nearer 0, and never moves by more than 2. The 6u
 * are for the division by the cap and a change of base. */
void ts_bound_of_tanh(ts_tile_errors *t, int64_t row) {
    const ts_attention_tile *tile = &t->tile;
    double u = t->rounding->u;
    double cap = t->attention.cap;
    double relative = may_use_instruction(t) ? W_instruction : 0;
    for (int64_t i = row * tile->width; i < (row + 1) * tile->width; i++) {
        double y = fabs(tile->x[i]) / cap;
        double Wy = t->over_dim.g * fabs(t->attention.scale) * t->e[i] / cap + 6 * u * y;
        double moved = fmin(2, Wy / ts_square(cosh(fmax(0, y - Wy))));
        t->Wt[i] = moved + relative * (fabs(tile->t[i]) + moved) + 8 * u;
    }
}

double ts_variance_of_slope(const ts_tile_errors *t, int64_t at) {
    return 4 * ts_square(t->tile.t[at]) * t->Vt[at] + 2 * ts_square(t->rounding->u);
}

/* A kernel may get t back by dividing a capped score by the cap, and autograd multiplies the
 * gradient by the cap and divides it again. The 12u cover those, and forming and using 1 - t^2. */
double ts_bound_of_slope(const ts_tile_errors *t, int64_t at) {
    return (2 * fabs(t->tile.t[at]) + t->Wt[at]) * t->Wt[at] + 12 * t->rounding->u;
}
