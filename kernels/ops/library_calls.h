/* Each op as the lines of Python that the `torch` and `onednn` kernels come to, for scripts that
 * show a fault without tolsweep. They read the op's inputs and options from variables of those
 * names, and set its outputs likewise. tests/fuzz holds them to the kernels' own answers. */
#ifndef TS_KERNELS_OPS_LIBRARY_CALLS_H
#define TS_KERNELS_OPS_LIBRARY_CALLS_H

#include "kernels/ops/op.h"

/* These append the lines that give at least this output, or return false where they have none. */
bool ts_torch_call(const ts_problem *problem, int output, ts_buffer *text);

/* For oneDNN 3. The outputs must exist already, and the lines use ts_onednn_helpers. */
bool ts_onednn_call(const ts_problem *problem, int output, ts_buffer *text);

extern const char ts_onednn_helpers[];

#endif
