#!/usr/bin/env python3
"""As fuzz_defects.py, on the kernels of unseen_kernels.py. $TOLSWEEP_PYTHON needs ml_dtypes."""

from pathlib import Path

from campaign import parser_for, scratch_tool
from fuzz_defects import add_flags, report

KERNELS = Path(__file__).resolve().with_name("unseen_kernels.py")

# Each kernel's op, and the size of the largest input in the smallest case that shows its defect.
DEFECTS = {
    "finite_causal_mask": ("sdpa", 2),
    "one_causal_alignment": ("sdpa", 2),
    "scaled_mask": ("sdpa", 2),
    "capped_grid": ("sum", 1025),
    "second_chunk_twice": ("matmul", 257),
    "bias_needs_weight": ("layer_norm", 1),
    "clamped_mean_square": ("rms_norm", 1),
    "log_of_softmax": ("log_softmax", 2),
    "mean_over_all_rows": ("cross_entropy", 4),
    "aligned_loads": ("sum", 8),
}


def main():
    parser = parser_for(__doc__)
    add_flags(parser)
    options = parser.parse_args()
    pairs = [(name, op, f"numpy:{KERNELS}:{name}", size) for name, (op, size) in DEFECTS.items()]
    with scratch_tool(options) as tool:
        report(tool, pairs, options)


if __name__ == "__main__":
    main()
