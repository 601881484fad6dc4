"""A softmax in Triton. With no GPU, set TRITON_INTERPRET=1 to run it in Triton's interpreter."""

import triton
import triton.language as tl


@triton.jit
def softmax_rows(x, y, row_step, col_step, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    col = tl.arange(0, BLOCK)
    inside = col < cols
    logits = tl.load(x + row * row_step + col * col_step, inside, -float("inf")).to(tl.float32)
    weights = tl.exp(logits - tl.max(logits, 0))
    tl.store(y + row * cols + col, weights / tl.sum(weights, 0), inside)


def softmax(x):
    rows, cols = x.shape
    y = x.new_empty(rows, cols)
    softmax_rows[(rows,)](x, y, *x.stride(), cols, BLOCK=triton.next_power_of_2(cols))
    return y
