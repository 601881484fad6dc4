"""The Python package, on numpy arrays in this process and on other libraries' in theirs."""

import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from conftest import BUILD, ROOT
from providers.outcomes import python_with

PACKAGE = BUILD / "lib" / "tolsweep" / "python"
sys.path.insert(0, str(PACKAGE))

import tolsweep  # noqa: E402

AGAIN = ROOT / "tests" / "runner" / "custom" / "again.yaml"
X = np.random.default_rng(1).standard_normal((2, 3, 50)).astype(np.float32)
SUMS = {"op": "sum", "kernels": ["fused", "unfused"], "shape": {"rows": 2, "cols": "1..9"}}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOLSWEEP_CASE_FOLDER", "")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.fixture
def this_python(monkeypatch):
    monkeypatch.delenv("TOLSWEEP_PYTHON", raising=False)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def python(env, *words, package=PACKAGE):
    done = subprocess.run(
        [env["TOLSWEEP_PYTHON"], *words],
        env={**os.environ, **env, "PYTHONPATH": str(package)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_importing_loads_nothing():
    heavy = "{'numpy', 'torch', 'ctypes', 'subprocess', 'tolsweep._judge'}"
    python(
        python_with(), "-S", "-c", f"import sys, tolsweep; assert not {heavy} & set(sys.modules)"
    )


def test_judge_measures_against_the_exact_answer():
    y = softmax(X)
    judgement = tolsweep.judge("softmax", {"x": X}, y, rules=["allclose,atol=1e-12,rtol=0"])
    assert judgement.verdict == "ok"
    exact = np.abs(y - softmax(X.astype(np.float64))).max()
    assert judgement.outputs["y"].max_abs_err == pytest.approx(exact, rel=1e-6)
    assert [rule["pass"] for rule in judgement.outputs["y"].rules] == [False]
    y[1, 2, 7] *= 1.01
    wrong = tolsweep.judge("softmax", {"x": X}, {"y": y})
    assert wrong.verdict == "bug"
    assert wrong.details["outputs"][0]["worst"]["place"] == [1, 2, 7]


def test_options_absent_operands_and_tuples():
    mean = X.mean(-1, keepdims=True)
    rstd = 1 / np.sqrt(X.var(-1, keepdims=True) + np.float32(0.5))
    case = ("layer_norm", {"x": X, "weight": None}, ((X - mean) * rstd, None, rstd))
    judgement = tolsweep.judge(*case, options={"eps": 0.5})
    assert (judgement.verdict, list(judgement.outputs)) == ("ok", ["y", "rstd"])
    assert tolsweep.judge(*case).verdict == "bug"


def rms_norm(x, eps, axes=-1):
    return (x / np.sqrt((x.astype(np.float64) ** 2).mean(axes, keepdims=True) + eps)).astype("f4")


@pytest.mark.parametrize(
    ("options", "eps", "axes"),
    [
        ({"eps": None}, 2.0**-23, -1),
        ({"eps": np.array([0.5])}, 0.5, -1),
        ({"kwargs": {"epsilon": np.float64(0.5), "bias": None}}, 0.5, -1),
        ({"normalized_shape": (3, 50)}, 1e-5, (1, 2)),
        ({"dim": (0,), "keepdim": np.True_}, 1e-5, 0),
    ],
)
def test_options_are_read_as_in_a_dump(tool, options, eps, axes):
    case = ("rms_norm", {"x": X / 1000}, rms_norm(X / 1000, eps, axes))
    assert tolsweep.assert_correct(*case, options=options).verdict == "ok"
    assert tool.json("judge", tolsweep.save_case("a", *case, options=options))["verdict"] == "ok"


def test_a_boolean_mask_a_window_and_a_layout():
    """With equal scores, a query's result is the mean of the values that it sees."""
    q, v = np.zeros((1, 4, 2, 1), "f4"), np.arange(8, dtype="f4").reshape(1, 4, 2, 1)
    out = np.array([[0, 1], [1, 2], [2, 3], [6, 7]], "f4").reshape(v.shape)
    case = ("sdpa", {"q": q, "k": q, "v": v, "mask": np.array([1, 1, 0, 1], bool)}, out)
    assert tolsweep.judge(*case, options={"window_size": (1, 0)}).verdict == "ok"
    with pytest.raises(tolsweep.Error, match="layout=blhd"):
        tolsweep.assert_correct("sdpa", {"q": q, "k": q, "v": v}, v.mean(1, keepdims=True) + q)


def test_an_assertion_names_an_option_that_was_left_out():
    with pytest.raises(AssertionError, match="add to `options`: eps=1e-06"):
        tolsweep.assert_correct("rms_norm", {"x": X / 1000}, rms_norm(X / 1000, 1e-6))


def test_an_assertion_does_not_measure_a_nan():
    case = ("sum", {"x": np.ones((1, 2), "f4")}, np.array([np.nan], "f4"))
    with pytest.raises(AssertionError, match="1 element with a NaN") as failure:
        tolsweep.assert_correct(*case)
    assert "by up to" not in str(failure.value)
    assert tolsweep.judge(*case).outputs["y"].nonfinite == 1


def test_no_function_replaces_a_users_file(tmp_path):
    case = ("softmax", {"x": X}, X)
    with pytest.raises(AssertionError):
        tolsweep.assert_correct(*case, explain=False)
    (saved,) = (tmp_path / "tolsweep-cases").iterdir()
    tolsweep.save_case(saved, *case)
    saved.write_text("mine")
    with pytest.raises(tolsweep.Error, match="will not be replaced"):
        tolsweep.save_case(saved, *case)
    with pytest.raises(AssertionError, match="will not be replaced"):
        tolsweep.assert_correct(*case)
    assert saved.read_text() == "mine"


def test_any_layout_byte_order_and_integer_type():
    x = X[0].T[::-1].astype(">f4")
    assert tolsweep.judge("softmax", {"x": x}, softmax(x)).verdict == "ok"
    assert tolsweep.judge("softmax", {"x": X[0, :0]}, X[0, :0]).verdict == "ok"
    target = np.array([3, 0, 49], np.uint8)
    loss = -np.log(softmax(X[0])[range(3), target]).mean()
    assert tolsweep.judge("cross_entropy", {"x": X[0], "target": target}, loss).verdict == "ok"


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "more", "message"),
    [
        ("sofmax", {"x": X}, X, {}, 'did you mean "softmax"'),
        ("softmax", {"x": X, "y": X}, X, {}, 'unknown input "y"'),
        ("softmax", {"x": X}, {"out": X}, {}, 'unknown output "out"'),
        ("softmax", {"x": X}, (X, X), {}, "too many outputs"),
        ("softmax", {"x": X}, None, {}, "no output"),
        ("softmax", {"x": X}, X[..., 1:], {}, "has shape"),
        ("softmax", {"x": X.astype(np.complex64)}, X, {}, "complex64"),
        ("layer_norm", {"x": X}, X, {"options": {"esp": 1}}, 'unknown option "esp"'),
        ("softmax", {"x": X}, X, {"config": "nowhere.yaml"}, "nowhere.yaml"),
    ],
)
def test_bad_input_is_an_error(op, inputs, outputs, more, message):
    with pytest.raises(tolsweep.Error, match=message):
        tolsweep.judge(op, inputs, outputs, **more)


def test_a_saved_case_keeps_strides_options_and_precision(tool):
    x = X[0].T
    y = x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(0.25))
    more = {"options": {"eps": 0.25}, "precision": {"depth": 9}}
    path = tolsweep.save_case("case.safetensors", "rms_norm", {"x": x}, y, **more)
    assert tool.json("judge", path) == tolsweep.judge("rms_norm", {"x": x}, y, **more).details
    assert "depth=9" in tool.run("judge", path).stdout
    tool.run("replay", path, "--kernel", "fused")
    tool.run("replay", path, "--kernel", "planted:ignored-stride", status=1)


def test_a_failed_assertion_explains_saves_and_replays(tmp_path):
    assert tolsweep.assert_correct("softmax", {"x": X}, softmax(X)).verdict == "ok"
    assert not list(tmp_path.iterdir())
    y = (X - X.mean(-1, keepdims=True)) / np.sqrt(X.var(-1, keepdims=True, ddof=1) + 1e-5)
    with pytest.raises(AssertionError) as failure:
        tolsweep.assert_correct("layer_norm", {"x": X}, y.astype(np.float32), kernel="fused")
    text = str(failure.value)
    assert text.startswith("layer_norm: bug") and "planted:wrong-correction" in text
    (saved,) = (tmp_path / "tolsweep-cases").iterdir()
    assert saved.name.startswith("test_a_failed_assertion_explains_saves_and_replays-")
    lines = [shlex.split(line) for line in text.splitlines() if str(saved) in line]
    statuses = [subprocess.run(line, capture_output=True, cwd="/").returncode for line in lines]
    assert statuses == [1, 0]


def test_suspect_fails_unless_allowed_and_unjudged_warns():
    # Of 4,096 ones, sigma is 0.016 and the worst case 1.
    ones = ("sum", {"x": np.ones((1, 4096), np.float32)}, np.array([4096.5], np.float32))
    with pytest.raises(AssertionError, match="sum: suspect"):
        tolsweep.assert_correct(*ones)
    assert tolsweep.assert_correct(*ones, allow=["suspect"]).verdict == "suspect"
    with pytest.raises(tolsweep.Error, match="allow takes only"):
        tolsweep.assert_correct(*ones, allow=["bug"])
    x = np.array([[3e38, 3e38, -3e38]], np.float32)
    overflow = ("sum", {"x": x}, np.array([np.inf], np.float32))
    with pytest.warns(tolsweep.UnjudgedWarning):
        tolsweep.assert_correct(*overflow)
    with pytest.raises(AssertionError, match="sum: unjudged"):
        tolsweep.assert_correct(*overflow, allow=())


def test_a_failure_that_cannot_be_saved_still_fails(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(AssertionError, match="(?s)bug.*could not be saved"):
        tolsweep.assert_correct("softmax", {"x": X}, X, folder=tmp_path / "file" / "cases")


def test_a_custom_op_from_threads_that_come_and_go(this_python):
    def verdict(factor):
        y = softmax(X) * np.float32(factor)
        return tolsweep.judge("my_softmax", {"x": X}, y, config=AGAIN).verdict

    for _ in range(2):
        with ThreadPoolExecutor(2) as threads:
            assert list(threads.map(verdict, [1, 1.1, 1])) == ["ok", "bug", "ok"]
    with pytest.raises(AssertionError, match="(?s)an estimate.*--config"):
        tolsweep.assert_correct("my_softmax", {"x": X}, X, config=AGAIN)


def test_a_sweep_its_columns_and_its_recommendations(tool):
    run = tolsweep.sweep({"suites": [SUMS]}, "run.h5", cases=400, seed=3, jobs=1)
    assert [path.name for path in tool.folder.iterdir()] == ["run.h5"]
    columns = tolsweep.load("run.h5").columns()
    with h5py.File(run.path) as stored:
        for name in ("max_abs_err", "output_hash"):
            assert columns[name].dtype == stored["results"][name].dtype
            assert (columns[name] == stored["results"][name][:]).all()
        assert (columns["dim_cols"] == stored["cases/dim_cols"][:].repeat(2)).all()
    assert set(run.columns("kernel", kernel="fused")["kernel"]) == {"fused"}
    assert run.summary()["cases"] == 400
    printed = tool.json("recommend", "run.h5", "--rate", "0.02", "--power", 0)["recommendations"]
    given = run.recommend(rate=0.02, power=0)
    assert [(r.kernel, r.atol, r.rtol, r.rate) for r in given] == [
        (r["kernel"], r["atol"], r["rtol"], 0.02) for r in printed
    ]
    with pytest.raises(tolsweep.Error, match="To extend the run"):
        run.recommend(rate=1e-6)
    with pytest.raises(tolsweep.Error, match="no column"):
        run.columns("max_error")
    with pytest.raises(tolsweep.Error, match="unknown suite"):
        run.columns(suite="nothing")


def test_a_run_is_audited_compared_and_reported():
    run = tolsweep.sweep({"suites": [SUMS]}, "run.h5", cases=200, jobs=1)
    inexact = (run.columns(kernel="fused")["max_abs_err"] > 0).sum()
    (audit,) = run.audit(atol=0, kernel="fused", power=0)["audits"]
    assert audit["failures"] == inexact > 0
    assert [advice.output for advice in run.recommend(by="output", power=0)] == ["y", "y"]
    half = tolsweep.sweep({"suites": [SUMS]}, "half.h5", cases=200, jobs=1, shard="0/2")
    assert [pair["new_cases"] for pair in run.diff(half)["comparisons"]] == [100, 100]
    assert run.diff(old="unfused", new="fused")["comparisons"][0]["old_kernel"] == "unfused"
    assert run.report("page.html", power=0).read_text().startswith("<!DOCTYPE html>")


def test_a_sweep_runs_kernels_in_this_interpreter(tool, this_python):
    tool.write("mine.py", "def total(x):\n    return x.sum(-1)\n")
    run = tolsweep.sweep(
        {"suites": [{**SUMS, "kernels": ["numpy:mine.py:total"]}]}, "a.h5", cases=5
    )
    assert list(run.columns()["verdict"]) == ["ok"] * 5
    with pytest.raises(tolsweep.Error, match='unknown key "sweets"'):
        tolsweep.sweep({"sweets": []}, "b.h5")
    with pytest.raises(tolsweep.Error, match="no run"):
        tolsweep.load("b.h5")


def test_an_install_can_be_moved(tmp_path):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", "a"], capture_output=True, check=True)
    shutil.move("a", "b c")
    script = f"""
import numpy as np, tolsweep
x = np.ones((1, 4), np.float32)
tolsweep.assert_correct("softmax", {{"x": x}}, x / 4)
print(tolsweep.sweep({{"suites": [{SUMS}]}}, "run.h5", cases=3).summary()["cases"])
"""
    package = tmp_path / "b c" / "lib" / "tolsweep" / "python"
    assert python(python_with("numpy"), "-c", script, package=package) == "3\n"


def test_a_dataframe():
    script = f"""
import tolsweep
frame = tolsweep.sweep({{"suites": [{SUMS}]}}, "run.h5", cases=7).dataframe()
assert frame.groupby("kernel").size().to_dict() == {{"fused": 7, "unfused": 7}}
"""
    python(python_with("pandas"), "-c", script)


EACH_DTYPE = """
for name in ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"]:
    x, y = case(name)
    assert tolsweep.assert_correct("softmax", {"x": x}, y).details["dtype"] in name.replace(
        "loat", ""
    )
    assert tolsweep.judge("softmax", {"x": x}, x).verdict == "bug"
"""
LIBRARIES = {
    "torch": """
import torch
torch.manual_seed(0)
def case(name):
    x = torch.randn(40, 3, requires_grad=True).to(getattr(torch, name)).T
    return x, x.double().softmax(-1).float().to(x.dtype)
""",
    "ml_dtypes": """
import ml_dtypes, numpy as np
def case(name):
    x = np.random.default_rng(0).standard_normal((3, 40)).astype(name)
    e = np.exp(x.astype("float32"))
    return x, (e / e.sum(-1, keepdims=True)).astype(name)
""",
    "jax": """
import jax
def case(name):
    x = jax.random.normal(jax.random.key(0), (3, 40)).astype(name)
    return x, jax.nn.softmax(x.astype("float32")).astype(name)
""",
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_tensors_of(library):
    python(python_with(library), "-c", f"import tolsweep\n{LIBRARIES[library]}{EACH_DTYPE}")


def test_the_pytest_example():
    words = ["-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "examples" / "pytest"]
    assert "7 passed, 1 xfailed" in python(python_with("torch", "pytest"), *words)


def eager_rms_norm():
    x, weight = X.reshape(6, 50).astype(np.float16), X[0, 0].astype(np.float16)
    wide = x.astype(np.float32)
    normal = wide / np.sqrt((wide * wide).mean(-1, keepdims=True) + 1e-5)
    return "rms_norm", {"x": x, "weight": weight}, normal.astype(np.float16) * weight


def test_an_imprecise_output_passes_with_a_warning():
    with pytest.warns(tolsweep.ImpreciseWarning, match='precision="eager"'):
        assert tolsweep.assert_correct(*eager_rms_norm()).verdict == "imprecise"
    assert tolsweep.assert_correct(*eager_rms_norm(), precision="eager", allow=()).verdict == "ok"
    with pytest.raises(AssertionError, match='add precision="eager"'):
        tolsweep.assert_correct(*eager_rms_norm(), allow=(), explain=False)
    with pytest.raises(AssertionError, match=r'bug.* add precision=\{"rounded": "intermediates"\}'):
        tolsweep.assert_correct(*eager_rms_norm(), precision="fused", explain=False)


def test_an_output_that_is_far_off_fails_whatever_is_allowed():
    x = np.random.default_rng(2).standard_normal((8, 4096)).astype(np.float16)
    coarse = {"precision": {"accumulator": "bf16"}, "allow": ("suspect", "unjudged")}
    with pytest.raises(AssertionError, match=r"(?s)far from the reference.*The case is saved"):
        tolsweep.assert_correct("sum", {"x": x}, np.zeros(8, np.float16), explain=False, **coarse)
