"""PyTorch's own kernels, and the references against them in f64."""

import json

import pytest
from outcomes import python_with, rows
from spaces import LENGTHS, SPACES, V_SHAPE, WINDOW, suite


@pytest.fixture(scope="module")
def env():
    return python_with("torch")


@pytest.fixture(scope="module")
def results(shared_tool, env):
    common = {"kernels": ["torch", "torch+decomp"], "dtype": ["f64", "f32"], "cases": 100}
    suites = [suite(op, **common) for op in SPACES]
    # PyTorch's flash kernel is wrong for these scales, so its decomposition stands in.
    for op in ("sdpa", "sdpa_backward"):
        options = {**SPACES[op][0], "scale": [0, -0.7]}
        options.update({"saved": "recomputed"} if "saved" in options else {})
        odd = {**common, "kernels": ["torch+decomp"], "options": options, "name": f"{op}, odd"}
        suites.append(suite(op, **odd))
    return rows(shared_tool.sweep({"suites": suites}, "--jobs", 1, env=env))


def of(results, op, dtype):
    return [r for r in results if r.case.suite.split(",")[0] == op and r.case.dtype == dtype]


def test_every_op_is_covered(tool):
    assert {op["name"] for op in tool.ops_with_kernels()} == set(SPACES)


# scaled_matmul has no f64 operands, and PyTorch computes it in f32.
@pytest.mark.parametrize("op", [op for op in SPACES if op != "scaled_matmul"])
def test_the_reference_is_pytorchs_in_f64(results, op):
    """By the size of the difference alone, and not by a verdict."""
    measured = [row for row in of(results, op, "f64") if row.verdict != "unsupported"]
    for name, values in SPACES[op][0].items():
        assert len({getattr(row.case, f"option_{name}") for row in measured}) >= len(values)
    for row in measured:
        # The one difference: a row that sees no key has an lse of -inf here, and of 0 in PyTorch.
        if row.output == "lse" and row.case.option_causal == "bottom-right":
            case = row.case
            heads = case.dim_batch * case.dim_kv_heads * case.dim_group
            row.nonfinite -= heads * max(0, case.dim_q_len - case.dim_kv_len)
        assert row.nonfinite == 0 and row.max_abs_err <= 1e-11 * (1 + row.max_ref), row


@pytest.mark.parametrize("op", SPACES)
def test_pytorch_is_right_in_f32(results, op):
    for row in of(results, op, "f32"):
        no_decomposition = (op, row.kernel) == ("sdpa_backward", "torch+decomp")
        if no_decomposition and row.case.option_saved == "given":
            assert "saved: recomputed" in row.message
        else:
            assert row.verdict in ("ok", "suspect", "unjudged"), row


@pytest.mark.parametrize("op", ["layer_norm", "batch_norm_backward", "softmax", "sdpa"])
def test_the_decomposition_is_another_kernel(results, op):
    hashes = {"torch": set(), "torch+decomp": set()}
    for row in of(results, op, "f32"):
        hashes[row.kernel].add(row.output_hash)
    assert len(hashes["torch"] - hashes["torch+decomp"]) > len(hashes["torch"]) / 4


@pytest.mark.parametrize("op", ["sdpa", "sdpa_backward"])
def test_lengths_windows_and_a_wider_v_are_pytorchs_in_f64(tool, env, op):
    space = suite(op, kernels=["torch", "torch+decomp"], dtype="f64", shape=V_SHAPE, cases=120)
    space["options"] = {**space["options"], **WINDOW}
    space["inputs"] = {**space["inputs"], **LENGTHS}
    found = rows(tool.sweep({"suites": [space]}, "--jobs", 1, env=env))
    measured = [row for row in found if row.verdict != "unsupported"]
    assert {row.case.dim_v_head_dim for row in measured} == set(V_SHAPE["v_head_dim"])
    assert all("saved: recomputed" in row.message for row in found if row.verdict == "unsupported")
    for row in measured:
        assert row.verdict == "ok" and row.max_abs_err <= 1e-11 * (1 + row.max_ref), row


def test_a_soft_cap_is_unsupported(tool, env):
    case = "sdpa batch=1 kv_heads=1 group=1 q_len=2 kv_len=2 head_dim=4 softcap=5"
    done = tool.run("replay", case, "-k", "torch", status=(0, 3), env=env)
    assert "has no soft cap" in done.stdout + done.stderr


def test_attention_back_ends(tool, env):
    attention = suite("sdpa", kernels=["torch+flash", "torch+math"], cases=30)
    found = rows(tool.sweep({"suites": [attention]}, "--jobs", 1, env=env))
    assert {(row.kernel, row.output, row.verdict) for row in found} == {
        ("torch+flash", "out", "ok"),
        ("torch+flash", "lse", "ok"),
        ("torch+math", "out", "ok"),
    }


def test_compile_time_is_neither_a_timeout_nor_kernel_time(tool, env):
    compiled = {
        "op": "rms_norm_backward",
        "kernels": ["torch+compile"],
        "shape": {"rows": 3, "cols": 20},
        "options": {"saved": "recomputed"},
        "timeout": "1s",
        "cases": 3,
    }
    cache = tool.folder / "inductor"
    env = {**env, "TORCHINDUCTOR_CACHE_DIR": str(cache)}
    found = rows(tool.sweep({"suites": [compiled]}, "--jobs", 1, env=env))
    assert len(found) == 6 and all(row.verdict == "ok" and row.seconds < 1 for row in found)
    assert len(list(cache.rglob("*.so"))) >= 2  # forward and backward


@pytest.mark.parametrize(
    ("kernel", "message"),
    [("torch+compiel", 'did you mean "compile"?'), ("torch+flash", "attention back end")],
)
def test_bad_variants_are_refused(tool, env, kernel, message):
    config = tool.write("c.yaml", json.dumps({"suites": [{"op": "sum", "kernels": [kernel]}]}))
    assert message in tool.run("sweep", config, "-o", "run.h5", status=2, env=env).stderr
