"""The fused kernels under the verdict's worst-case bounds, on wild inputs in any layout."""

import h5py
import numpy as np

PRODUCT_OPS = ["matmul", "sdpa", "sdpa_backward"]
NORMS = ["batch_norm", "layer_norm", "rms_norm", "group_norm"]
ROW_OPS = ["var_mean", "softmax", "log_softmax", "softmax_backward", "sum"]
ROW_OPS += ["cross_entropy", "cross_entropy_backward"]
OPS = [*NORMS, *(f"{norm}_backward" for norm in NORMS), *ROW_OPS, *PRODUCT_OPS]
CARDS = ["fused+v100", "fused+a100+tf32", "fused+ada+f16-acc", "fused+h100+wgmma+p-rounded"]


def results_of(path):
    with h5py.File(path) as run:
        results = {name: run["results"][name][:] for name in ("kernel", "verdict", "bias", "case")}
        results["suite"] = run["cases/suite"][:][results["case"]]
    return results


def wild_verdicts(tool, ops, kernels, cases):
    common = {"kernels": kernels, "unstated": "wild", "max_case_bytes": 100_000, "cases": cases}
    results = results_of(tool.sweep({"seed": 7, "suites": [{"op": op, **common} for op in ops]}))
    return {op: results["verdict"][results["suite"] == op.encode()].astype(str) for op in ops}


def test_no_op_is_ever_a_bug(tool):
    for op, verdicts in wild_verdicts(tool, OPS, ["fused"], 300).items():
        assert set(verdicts) <= {"ok", "suspect", "unjudged"}, op
        assert np.mean(verdicts == "ok") > 0.75, op


def test_no_card_breaks_the_precision_that_it_declares(tool):
    for op, verdicts in wild_verdicts(tool, PRODUCT_OPS, CARDS, 150).items():
        assert set(verdicts) <= {"ok", "suspect", "unjudged", "unsupported"}, op
        assert np.mean(verdicts[verdicts != "unsupported"] == "ok") > 0.5, op


def test_operands_may_have_dtypes_of_their_own(tool):
    mixes = [{"q": "bf16"}, {"v": "f16"}, {"q": "bf16", "k": "bf16", "v": "bf16"}, {"k": "f64"}]
    suites = [
        {"name": f"{op}-{i}", "op": op, "dtypes": {**mix, **more}}
        for op, more in [("sdpa", {}), ("sdpa_backward", {"dout": "bf16"})]
        for i, mix in enumerate(mixes)
    ]
    common = {"kernels": ["fused", "fused+h100"], "dtype": ["f32", "bf16"], "cases": 20}
    results = results_of(tool.sweep({"suites": [{**suite, **common} for suite in suites]}))
    assert set(results["verdict"]) == {b"ok"}


def test_cards_that_keep_fewer_bits_drift_lower(tool):
    tool.run("sweep", tool.root / "configs/compare-cards.yaml", "-o", "run.h5", "--cases", 30)
    results = results_of(tool.folder / "run.h5")

    def bias(suite, kernel):
        rows = (results["suite"] == suite.encode()) & (results["kernel"] == kernel.encode())
        return results["bias"][rows].mean()

    v100, a100, h100 = (bias("f16-matmul", f"fused+{card}") for card in ("v100", "a100", "h100"))
    assert v100 < a100 < h100 < -abs(bias("f16-matmul", "fused"))
    assert bias("fp8-matmul", "fused+h100+wgmma") < -100 * abs(bias("fp8-matmul", "fused+h100"))
    assert set(results["verdict"]) == {b"ok"}
