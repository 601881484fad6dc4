/* The block function of every kernel in TS_FUSED_KERNELS. */
#ifndef TS_KERNELS_FUSED_BLOCKS_ALL_H
#define TS_KERNELS_FUSED_BLOCKS_ALL_H

#include "kernels/fused/blocks/attention.h"
#include "kernels/fused/blocks/attention_backward.h"
#include "kernels/fused/blocks/cross_entropy.h"
#include "kernels/fused/blocks/matmul.h"
#include "kernels/fused/blocks/norm.h"
#include "kernels/fused/blocks/norm_backward.h"
#include "kernels/fused/blocks/scaled_matmul.h"
#include "kernels/fused/blocks/softmax.h"
#include "kernels/fused/blocks/sum.h"

#endif
