"""The benchmarks' workloads, as suites. torch_peer.py has the same ones, by the same names."""

ATTENTION = {"batch": 2, "kv_heads": 2, "group": 8, "q_len": 128, "kv_len": 128, "head_dim": 64}


def batch_norm_backward(**shape):
    return [{"op": "batch_norm_backward", "shape": shape, "dtypes": {"weight": "f32"}}]


# One case of a workload is one case of each of its suites.
WORKLOADS = {
    "bn_bwd_tiny": batch_norm_backward(n=2, c=1),
    "bn_bwd_mid": batch_norm_backward(n=32, c=16, h=8, w=8),
    "bn_bwd_large": batch_norm_backward(n=10, c=10, d=16, h=64, w=64),
    "softmax": [{"op": "softmax", "shape": {"rows": 64, "cols": 1024}}],
    "matmul": [{"op": "matmul", "shape": {"m": 256, "n": 256, "k": 256}}],
    "sdpa": [
        {"op": "sdpa", "shape": ATTENTION, "options": {"causal": True}},
        {"op": "sdpa_backward", "shape": ATTENTION, "options": {"causal": True}},
    ],
}


def config(name, kernel="fused"):
    common = {"kernels": [kernel], "dtype": "bf16", "rules": ["torch"]}
    return {"seed": 1, "suites": [{**suite, **common} for suite in WORKLOADS[name]]}
