/* Each op as the lines of PyTorch that the `torch` kernel comes to, for scripts that show a fault
 * without tolsweep. They read the op's inputs and options from variables of those names, and set
 * its outputs likewise. tests/fuzz holds them to the kernel's own answers. */
#ifndef TS_KERNELS_OPS_TORCH_CALLS_H
#define TS_KERNELS_OPS_TORCH_CALLS_H

#include "kernels/ops/op.h"

/* Appends the lines that give at least this output. False for an op that PyTorch lacks. */
bool ts_torch_call(const ts_problem *problem, int output, ts_buffer *text);

#endif
