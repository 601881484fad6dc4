/* The `fused` kernels: one source for CUDA and the CPU, as phases.h describes. The provider runs
 * them on the CPU. Another side opens the same kernels with a launcher of its own. */
#ifndef TS_KERNELS_FUSED_FUSED_H
#define TS_KERNELS_FUSED_FUSED_H

#include "kernels/fused/primitives/launch.h"
#include "kernels/provider.h"
#include "kernels/tensor_core/model.h"

extern const ts_provider ts_fused_provider;

typedef struct ts_plan ts_plan;

/* An op, its variants, and where it runs. */
typedef struct ts_fused {
    void (*plan)(ts_plan *plan);
    const ts_launcher *launcher;
    /* Whose instructions the products use; with none they use FMA. The host models this card. A
     * device needs only to be told of a card that has the same instructions as its own build. */
    ts_card card;
    bool tf32, f16_accumulator, wgmma;
    bool p_rounded;
    bool has_products; /* if the op has none, the card and the choices above are all cleared */
    bool names_card;   /* even if it was cleared */
} ts_fused;

/* Reads a name such as "fused+h100+tf32". The launcher is the host's. */
bool ts_fused_parse(const char *name, const char *op, ts_fused *fused, ts_error *error);

ts_status ts_fused_run(const ts_fused *fused, ts_call *call);

#endif
