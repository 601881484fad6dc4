"""A suite for each op, over all of its options and optional operands."""

EPS = [1e-5, 1e-3, 0.1]
SAVED = ["given", "recomputed"]
MAYBE = ["normal", "none"]
AFFINE = {"weight": MAYBE, "bias": MAYBE}
ATTENTION = {"scale": [0.125, 0.3, 1], "causal": [False, True, "bottom-right"]}
LOSS = {
    "reduction": ["mean", "sum", "none"],
    "label_smoothing": [0, 0.1, 1],
    "ignore_index": [-100, 0, 1],
}

# The options and the inputs of each.
SPACES = {
    "batch_norm": ({"eps": EPS, "training": [True, False]}, AFFINE),
    "batch_norm_backward": (
        {"eps": EPS, "training": [True, False], "saved": SAVED},
        {"weight": MAYBE},
    ),
    "layer_norm": ({"eps": EPS}, AFFINE),
    "layer_norm_backward": ({"eps": EPS, "saved": SAVED}, {"weight": MAYBE}),
    "rms_norm": ({"eps": EPS}, {"weight": MAYBE}),
    "rms_norm_backward": ({"eps": EPS, "saved": SAVED}, {"weight": MAYBE}),
    "group_norm": ({"eps": EPS}, AFFINE),
    "group_norm_backward": ({"eps": EPS, "saved": SAVED}, {"weight": MAYBE}),
    "var_mean": ({"correction": [0, 1, 2]}, {}),
    "sum": ({}, {}),
    "softmax": ({}, {}),
    "log_softmax": ({}, {}),
    "softmax_backward": ({}, {}),
    "cross_entropy": (LOSS, {}),
    "cross_entropy_backward": (LOSS, {}),
    "matmul": ({}, {"c": MAYBE}),
    "scaled_matmul": ({"scaling": ["tensor", "row"]}, {}),
    "sdpa": (ATTENTION, {"mask": MAYBE}),
    "sdpa_backward": ({**ATTENTION, "saved": SAVED}, {"mask": MAYBE}),
}

# Attention's lengths and window, and a head_dim for v that is mostly another than q's.
LENGTHS = {"q_lengths": ["derived", "none"], "kv_lengths": ["derived", "none"]}
WINDOW = {"window": [0, 1, "2..40"]}
V_SHAPE = {"head_dim": [4, 24], "v_head_dim": [3, 24, 70]}


def suite(op, **fields):
    options, inputs = SPACES[op]
    return {"op": op, "options": options, "inputs": inputs, **fields}
