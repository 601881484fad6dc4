/* The `fused` kernels: one source for CUDA and the CPU, as phases.h describes. The provider runs
 * them on the CPU. Another side opens the same kernels with a launcher of its own. */
#ifndef TS_KERNELS_FUSED_FUSED_H
#define TS_KERNELS_FUSED_FUSED_H

#include "kernels/fused/launch.h"
#include "kernels/provider.h"

extern const ts_provider ts_fused_provider;

typedef struct ts_plan ts_plan;

/* An op, its variants, and where it runs. */
typedef struct ts_fused {
    void (*plan)(ts_plan *plan);
    const ts_launcher *launcher;
    bool p_rounded;
} ts_fused;

/* Reads a name such as "fused+p-rounded". The launcher is the host's. */
bool ts_fused_parse(const char *name, const char *op, ts_fused *fused, ts_error *error);

/* The roundings that these variants make, beyond the default ones. */
ts_precision ts_fused_precision(const ts_fused *fused);

ts_status ts_fused_run(const ts_fused *fused, ts_call *call);

#endif
