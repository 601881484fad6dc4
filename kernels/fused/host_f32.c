/* The fused kernels for the CPU, computing in float. */
#define TS_WIDE 0
#include "kernels/fused/host_grid.h"

void ts_host_run_f32(const ts_kernel_launch *launch) {
    grids[launch->kernel](launch);
}
