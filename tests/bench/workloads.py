"""The benchmarks' workloads, as suites. torch_peer.py has the same ones, by the same names."""

ATTENTION = {"batch": 2, "kv_heads": 2, "group": 8, "q_len": 128, "kv_len": 128, "head_dim": 64}
LONG_HEAD = {"batch": 1, "kv_heads": 1, "group": 1, "q_len": 4096, "kv_len": 4096, "head_dim": 128}


def attention(shape):
    return [
        {"op": op, "shape": shape, "options": {"causal": True}} for op in ("sdpa", "sdpa_backward")
    ]


def batch_norm_backward(**shape):
    return [{"op": "batch_norm_backward", "shape": shape, "dtypes": {"weight": "f32"}}]


# One case of a workload is one case of each of its suites.
WORKLOADS = {
    "bn_bwd_tiny": batch_norm_backward(n=2, c=1),
    "bn_bwd_mid": batch_norm_backward(n=32, c=16, h=8, w=8),
    "bn_bwd_large": batch_norm_backward(n=10, c=10, d=16, h=64, w=64),
    "softmax": [{"op": "softmax", "shape": {"rows": 64, "cols": 1024}}],
    "matmul": [{"op": "matmul", "shape": {"m": 256, "n": 256, "k": 256}}],
    "matmul_4096": [{"op": "matmul", "shape": {"m": 4096, "n": 4096, "k": 4096}}],
    "sdpa": attention(ATTENTION),
    "sdpa_4096": attention(LONG_HEAD),
}


# The elements of each workload's inputs and outputs, and the flops of its matrix products.
# Attention has two products forward and five backward, and causal masking halves them.
SIZES = {
    "bn_bwd_tiny": (4, 2, 0),
    "bn_bwd_mid": (2 * 32768, 32768, 0),
    "bn_bwd_large": (2 * 6553600, 6553600, 0),
    "softmax": (65536, 65536, 0),
    "matmul": (2 * 65536, 65536, 2 * 256**3),
    "sdpa": (4 * 262144 + 4 * 32768, 2 * 262144 + 2 * 32768, 7 * 32 * 128 * 128 * 64),
    "matmul_4096": (2 * 4096**2, 4096**2, 2 * 4096**3),
    "sdpa_4096": (8 * 4096 * 128, 4 * 4096 * 128, 7 * 4096 * 4096 * 128),
}


# Beside the reference's 7 products, attention needs 2 for the saved tensors and 5 for the floors.
FP64_FLOPS_WHEN_JUDGED = dict.fromkeys(("sdpa", "sdpa_4096"), 14 / 7)


def floor_seconds(name, rates, fp64_factor=1):
    """The kernel's and the reference's flops, or else their bytes if those take longer.

    Each reads the bf16 inputs once, and writes the outputs once, in bf16 or in fp64.
    """
    inputs, outputs, flops = SIZES[name]
    moved = 2 * 2 * inputs + (2 + 8) * outputs
    return max(flops / rates["f32"] + fp64_factor * flops / rates["f64"], moved / rates["bytes"])


def config(name, kernel="fused"):
    common = {"kernels": [kernel], "dtype": "bf16", "rules": ["torch"]}
    return {"seed": 1, "suites": [{**suite, **common} for suite in WORKLOADS[name]]}
