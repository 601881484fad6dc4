"""The oneDNN provider, with whichever version the build found."""

import re

import pytest
from outcomes import rows, skip_for_lack_of
from spaces import SPACES, V_SHAPE, suite

IN_VERSION_2 = {"batch_norm", "layer_norm_backward", "softmax", "matmul", "sum"}
IMAGE = {"n": "1..3", "groups": "1..3", "group_size": "1..6", "h": "2..5", "w": "2..5"}

# Where oneDNN itself is wrong, as tests/bench/onednn_defects.cc shows without tolsweep: rows with
# gaps, group norm with no image or with channels last, RMS norm's dx, and the logarithm.
DENSE = {"layout": "contiguous"}
AVOIDED = {
    **dict.fromkeys(["layer_norm", "layer_norm_backward", "rms_norm", "rms_norm_backward"], DENSE),
    **dict.fromkeys(["group_norm", "group_norm_backward"], {**DENSE, "shape": IMAGE}),
}
THROUGH_LOG = {("log_softmax", "y"), ("sdpa", "lse")}


@pytest.fixture(scope="module")
def refusal(shared_tool):
    """What the provider says of an op that no version has."""
    done = shared_tool.run("replay", "var_mean rows=1 cols=2", "--kernel", "onednn", status=2)
    if "this build has no oneDNN" in done.stderr:
        skip_for_lack_of("oneDNN in this build")
    return done.stderr


def offered(refusal):
    return set(re.findall(r"\w+", refusal.partition("; it has ")[2]))


def test_a_missing_op_is_refused_with_those_that_there_are(refusal):
    assert re.search(r"oneDNN [23]\.\d+\.\d+ has no var_mean", refusal)
    assert IN_VERSION_2 <= offered(refusal) <= set(SPACES)


@pytest.mark.parametrize(
    "op", [op for op in SPACES if not op.startswith(("var_mean", "cross_", "scaled_"))]
)
def test_every_op_is_right_in_f32(tool, refusal, op):
    if op not in offered(refusal):
        skip_for_lack_of(f"{op} in this version of oneDNN")
    space = {**suite(op, kernels=["onednn"], cases=80, layout="any"), **AVOIDED.get(op, {})}
    results = rows(tool.sweep({"suites": [space]}, "--jobs", 1))
    assert len({row.case.index for row in results}) == 80
    for row in results:
        if (op, row.output) in THROUGH_LOG:
            assert row.max_abs_err < 1e-5, row
        elif (op, row.output) != ("rms_norm_backward", "dx"):
            assert row.verdict in ("ok", "suspect"), row


@pytest.mark.parametrize("op", ["sdpa", "sdpa_backward"])
def test_attention_takes_a_wider_v_and_declines_the_rest(tool, refusal, op):
    if op not in offered(refusal):
        skip_for_lack_of(f"{op} in this version of oneDNN")
    space = suite(op, kernels=["onednn"], shape=V_SHAPE, cases=30)
    results = rows(tool.sweep({"suites": [space]}, "--jobs", 1))
    assert {row.verdict for row in results if row.output != "lse"} <= {"ok", "suspect"}
    for word in ("window=1", "softcap=5", "q_lengths=derived", "kv_lengths=derived"):
        case = f"{op} batch=1 kv_heads=1 group=1 q_len=2 kv_len=2 head_dim=4 {word}"
        assert tool.json("replay", case, "-k", "onednn", status=(0, 3))["verdict"] == "unsupported"


def test_a_dtype_that_it_lacks_is_unsupported(tool, refusal):
    case = "softmax dtype=f64 rows=2 cols=3"
    assert tool.json("replay", case, "-k", "onednn", status=(0, 3))["verdict"] == "unsupported"
