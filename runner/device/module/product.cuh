/* The fp64 matrix product. Each element's terms are added in ts_product's order, so it has the
 * host's bits. That rules out the fp64 tensor cores, whose order NVIDIA does not state. */
#ifndef TS_RUNNER_DEVICE_MODULE_PRODUCT_CUH
#define TS_RUNNER_DEVICE_MODULE_PRODUCT_CUH

#include "runner/device/module/arrays.cuh"

enum {
    SIDE = TS_CARD_PRODUCT_SIDE,
    DEPTH = TS_CARD_PRODUCT_DEPTH,
    ABREAST = 16, /* threads along each side; a thread has every sixteenth row and column */
    PATCH = SIDE / ABREAST,
    LOADS = SIDE * DEPTH / TS_CARD_PRODUCT_THREADS /* for each thread, to fill a panel */
};

/* The odd length spreads a column over the banks of shared memory. */
typedef double panel[DEPTH][SIDE + 1];

/* The lines of one operand, rows of a or columns of b, that a thread block needs. */
typedef struct lines {
    const double *data;
    int64_t step, term_step;
    int count;
} lines;

TS_DEVICE double *matrix_at(const ts_card_matrices *all, int64_t number) {
    return all->data + (all->first + number) / all->share * all->step;
}

typedef struct panel_place {
    int line, term;
} panel_place;

/* Neighbouring threads read neighbouring memory. */
TS_DEVICE panel_place place_of_load(lines from, int load) {
    int i = load * TS_CARD_PRODUCT_THREADS + (int)threadIdx.x;
    return from.term_step == 1 ? panel_place{i / DEPTH, i % DEPTH}
                               : panel_place{i % SIDE, i / SIDE};
}

/* Terms past the end are zeros, and change no sum. */
TS_DEVICE void fetch_panel(lines from, int64_t first, int64_t k, double values[LOADS]) {
    TS_UNROLL_BY(4)
    for (int load = 0; load < LOADS; load++) {
        panel_place at = place_of_load(from, load);
        bool exists = at.line < from.count && first + at.term < k;
        values[load] =
            exists ? from.data[at.line * from.step + (first + at.term) * from.term_step] : 0;
    }
}

TS_DEVICE void store_panel(lines from, ts_term_view view, const double values[LOADS], panel to) {
    TS_UNROLL_BY(4)
    for (int load = 0; load < LOADS; load++) {
        panel_place at = place_of_load(from, load);
        to[at.term][at.line] = ts_viewed(view, values[load]);
    }
}

#define EACH_IN_PATCH(i, j)                           \
    _Pragma("unroll") for (int i = 0; i < PATCH; i++) \
        _Pragma("unroll") for (int j = 0; j < PATCH; j++)

TS_DEVICE void add_panels(const panel a, const panel b, int row, int col,
                          double sums[PATCH][PATCH]) {
    TS_UNROLL_BY(16)
    for (int term = 0; term < DEPTH; term++) {
        EACH_IN_PATCH(i, j) {
            sums[i][j] = fma(a[term][row + i * ABREAST], b[term][col + j * ABREAST], sums[i][j]);
        }
    }
}

TS_DEVICE void multiply_square(const ts_card_product *p, lines a, lines b, double *c) {
    __shared__ panel of_a, of_b;
    int row = (int)threadIdx.x / ABREAST;
    int col = (int)threadIdx.x % ABREAST;
    c += row * p->c.row_step + col;
    double totals[PATCH][PATCH];
    EACH_IN_PATCH(i, j) {
        bool exists = row + i * ABREAST < a.count && col + j * ABREAST < b.count;
        totals[i][j] = p->adds && exists ? c[(i * p->c.row_step + j) * ABREAST] : 0;
    }
    /* The next panels are on their way while these are multiplied. */
    double next_a[LOADS], next_b[LOADS];
    fetch_panel(a, 0, p->k, next_a);
    fetch_panel(b, 0, p->k, next_b);
    for (int64_t start = 0; start < p->k; start += p->block) {
        double sums[PATCH][PATCH] = {};
        for (int64_t first = start; first < ts_min(start + p->block, p->k); first += DEPTH) {
            store_panel(a, p->view, next_a, of_a);
            store_panel(b, p->view, next_b, of_b);
            __syncthreads();
            fetch_panel(a, first + DEPTH, p->k, next_a);
            fetch_panel(b, first + DEPTH, p->k, next_b);
            if (row < a.count && col < b.count) {
                add_panels(of_a, of_b, row, col, sums);
            }
            __syncthreads();
        }
        EACH_IN_PATCH(i, j) {
            totals[i][j] += sums[i][j];
        }
    }
    EACH_IN_PATCH(i, j) {
        if (row + i * ABREAST < a.count && col + j * ABREAST < b.count) {
            c[(i * p->c.row_step + j) * ABREAST] = totals[i][j];
        }
    }
}

TS_DEVICE void product_block(const ts_card_product *p, int64_t block) {
    int64_t across = (p->n + SIDE - 1) / SIDE;
    int64_t down = (p->m + SIDE - 1) / SIDE;
    int64_t number = block / across / down;
    int64_t top = block / across % down * SIDE;
    int64_t left = block % across * SIDE;
    lines a = {matrix_at(&p->a, number) + top * p->a.row_step, p->a.row_step, p->a.col_step,
               (int)ts_min(SIDE, p->m - top)};
    lines b = {matrix_at(&p->b, number) + left * p->b.col_step, p->b.col_step, p->b.row_step,
               (int)ts_min(SIDE, p->n - left)};
    multiply_square(p, a, b, matrix_at(&p->c, number) + top * p->c.row_step + left);
}

#endif
