/* The fused kernels for the CPU, computing in double. */
#define TS_WIDE 1
#include "kernels/fused/host_grid.h"

void ts_host_run_f64(const ts_kernel_launch *launch) {
    grids[launch->kernel](launch);
}
