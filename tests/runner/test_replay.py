"""`replay` on a case's text and on a file."""

import subprocess
import sys

import numpy as np
import pytest
from cases.case_files import Bf16, load, output_named, save
from providers.outcomes import python_with

SMALL = "softmax rows=2 cols=3"
CASES = [
    "batch_norm dtype=f16 n=3 c=4 w=5 training=false dtypes.weight=f32 outputs=channels_last",
    "batch_norm_backward dtype=bf16 n=4 c=2 h=2 w=3 saved=recomputed weight=none",
    "group_norm_backward n=2 groups=3 group_size=2 h=4 layout.dy=permuted:3",
    "layer_norm dtype=f64 rows=3 cols=17 layout.weight=stepped:2+1",
    "rms_norm_backward dtype=e5m2 rows=3 cols=17 layout.dy=broadcast:1",
    "softmax_backward dtype=bf16 rows=2 cols=9",
    "cross_entropy rows=5 cols=7 label_smoothing=0.1",
    "cross_entropy_backward rows=5 cols=7 label_smoothing=0.1 layout.dloss=stepped:2+1",
    "cross_entropy_backward rows=5 cols=7 reduction=none",
    "matmul dtype=e4m3 batch=2 m=3 n=4 k=5 c=normal dtypes.d=f32",
    "sdpa_backward dtype=f16 batch=1 kv_heads=2 group=3 q_len=4 kv_len=6 head_dim=8 "
    "causal=bottom-right mask=normal axes.mask=1nn",
    "sdpa_backward batch=2 kv_heads=1 group=2 q_len=4 kv_len=6 head_dim=8 v_head_dim=3",
    "sdpa batch=3 kv_heads=1 group=2 q_len=4 kv_len=6 head_dim=8 window=2 q_lengths=derived "
    "kv_lengths=integers(0,6) layout.kv_lengths=stepped:2",
    "sdpa_backward batch=3 kv_heads=1 group=1 q_len=4 kv_len=6 head_dim=8 saved=recomputed "
    "causal=bottom-right softcap=2 kv_lengths=derived",
    "var_mean rows=0 cols=5",
]


@pytest.mark.parametrize("case", CASES)
def test_a_saved_case_replays_and_judges_the_same(tool, case):
    first = tool.json("replay", case, "--kernel", "unfused", "--save", "a.safetensors")
    again = tool.json("replay", "a.safetensors", "--kernel", "unfused", "--save", "b.safetensors")
    assert first["verdict"] == "ok"
    assert first["outputs"] == again["outputs"] == tool.json("judge", "a.safetensors")["outputs"]
    assert (tool.folder / "a.safetensors").read_bytes() == (
        tool.folder / "b.safetensors"
    ).read_bytes()


def test_a_case_needs_no_quotes_and_flags_override_it(tool):
    case = ["matmul", "m=8", "n=8", "k=64", "--kernel", "planted:silent-tf32"]
    assert tool.json("replay", *case, status=1)["undeclared"][0]["flags"] == "--precision tf32=true"
    assert tool.json("replay", *case, "--precision", "tf32=true")["verdict"] == "ok"


def test_the_second_call_shows_a_stale_workspace(tool):
    case = ("replay", "layer_norm_backward rows=4 cols=8", "--kernel")
    assert "same bits" in tool.run(*case, "unfused").stdout
    answer = tool.json(*case, "planted:stale-workspace", status=1)
    assert answer["nondeterministic"]
    assert [output["verdict"] for output in answer["outputs"]] == ["ok", "ok", "bug"]


def test_an_unwritten_output_is_named(tool):
    answer = tool.json(
        "replay", "softmax rows=2 cols=20", "--kernel", "planted:dropped-tail", status=1
    )
    assert answer["reason"] == "unwritten"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([SMALL], "--kernel"),
        ([SMALL, "--kernel", "fusd"], 'did you mean "fused"'),
        ([SMALL, "--kernel", "planted:silent-tf32"], "it applies to matmul"),
        ([SMALL, "--kernel", "planted"], "name a defect"),
        (["softmax colls=3", "--kernel", "fused"], 'did you mean "cols"'),
        (["gone.safetensors", "--kernel", "fused"], "gone.safetensors"),
        ([SMALL, "--kernel", "fused", "--against", "refrence"], "--against"),
        ([SMALL, "--kernel", "fused", "--rule", "ratio"], "against"),
        ([SMALL, "--kernel", "fused", "--precision", "tf32"], "joined by ="),
        ([SMALL, "--kernel", "fused", "--device", "tpu"], "device"),
        ([SMALL, "--kernel", "fused", "--map", "x=y"], "for a case file"),
    ],
)
def test_bad_usage(tool, words, message):
    assert message in tool.run("replay", *words, status=2).stderr


def test_the_two_sample_batch_norm(tool):
    """pytorch/pytorch#116092."""
    tensors = {
        "dy": Bf16([[-0.546875], [0.78125]]),
        "x": Bf16([[-1.5234375], [-4.1875]]),
        "weight": Bf16([8.8125]),
        "mean": np.array([-2.85546875], np.float32),
        "rstd": np.array([float.fromhex("0x1.805fdp-1")], np.float32),
    }
    replay = ("replay", save(tool, tensors, {"op": "batch_norm_backward"}), "--kernel")
    fused = output_named(tool.json(*replay, "fused"), "dx")
    assert fused["max_abs_err"] == pytest.approx(3.0807249e-08, rel=1e-7)
    answer = tool.json(*replay, "unfused", "--against", "fused", "--rule", "decomp", status=1)
    unfused = output_named(answer, "dx")
    assert unfused["max_abs_err"] == pytest.approx(1.5001654e-07, rel=1e-7)
    assert (answer["verdict"], unfused["rules"][0]["pass"]) == ("ok", False)
    tool.run(*replay, "unfused", "--against", "fused", "--rule", f"decomp,atol={2**-23}")


BENCHDNN = ("--kernel", "fused+p-rounded", "--against", "unfused", "--rule", "benchdnn")


def test_the_grouped_query_backward(tool, test_data):
    """uxlfoundation/oneDNN#4814, whose report has 8,232 failing elements."""
    answer = tool.json("replay", test_data / "cases/gqa-backward.safetensors", *BENCHDNN, status=1)
    (rule,) = output_named(answer, "dq")["rules"]
    assert answer["verdict"] == "ok"
    assert abs(rule["mismatches"] - 8232) <= 40
    assert rule["max_diff"] == 0.1875
    assert not rule["correctly_rounded"]["pass"]


def test_a_seeded_case_of_that_construction_fails_alike(tool):
    script = tool.root / "scripts/make_gqa_case.py"
    subprocess.run([sys.executable, script, tool.folder / "gqa.safetensors"], check=True)
    text = tool.run("replay", "gqa.safetensors", *BENCHDNN, status=1).stdout
    assert text.startswith("ok: ")
    assert "also reject the correctly rounded answer" in text
    assert "a rounding that unfused does not: p-before-ds" in text


def test_an_unlikely_targets_gradient_in_f64_is_no_bug(tool):
    case = (
        "cross_entropy_backward dtype=f64 rows=1 cols=283 dloss=constant(1) seed=6 "
        "x=constant(1,special=16,where=one-per-row)"
    )
    assert tool.json("replay", case, "--kernel", "unfused")["verdict"] == "ok"


def save_over(tool, name, status):
    """The kernel does not exist, so a refusal that names the file came before any work."""
    before = (tool.folder / name).read_bytes()
    kernel = "nowhere" if status else "fused"
    done = tool.run("replay", SMALL, "--kernel", kernel, "--save", name, status=status)
    assert ((tool.folder / name).read_bytes() == before) == (status != 0)
    assert status == 0 or f"{name} exists and is not a case file" in done.stderr


def test_save_replaces_no_model_and_no_dump(tool):
    ones = np.ones((2, 3), np.float32)
    save_over(tool, save(tool, {"layer.weight": ones}, {"format": "pt"}, "model.safetensors"), 2)
    save_over(tool, save(tool, {"x": ones, "y": ones}, {"op": "softmax"}, "dump.safetensors"), 2)
    np.savez(tool.folder / "dump.npz", x=ones, op="softmax")
    save_over(tool, "dump.npz", 2)


@pytest.mark.parametrize(
    ("old", "new"), [(b'": {"op', b'":{ "op'), (b'"kernel"', b'"mykeys"'), (b'"y"', b'"z"')]
)
def test_save_replaces_no_case_that_another_program_has_rewritten(tool, old, new):
    tool.run("replay", "softmax rows=1 cols=1", "--kernel", "fused", "--save", "case")
    contents = (tool.folder / "case").read_bytes()
    (tool.folder / "case").write_bytes(contents.replace(old, new, 1))
    save_over(tool, "case", 2)


def test_save_replaces_a_released_case_behind_its_link_and_keeps_its_mode(tool):
    for stored in (tool.root / "tests/formats/v1").glob("case-*.safetensors"):
        target = tool.folder / stored.name
        target.write_bytes(stored.read_bytes())
        target.chmod(0o640)
        (tool.folder / "link").symlink_to(target.name)
        save_over(tool, "link", 0)
        assert (tool.folder / "link").is_symlink() and target.stat().st_mode & 0o777 == 0o640
        (tool.folder / "link").unlink()
    assert len(list(tool.folder.iterdir())) == 9


def test_a_saved_case_keeps_what_a_kernel_may_overwrite(tool):
    tool.write("k.py", "def total(x):\n    y = x.sum(-1)\n    x[:] = 0\n    return y\n")
    kernel, env = ("--kernel", "numpy:k.py:total"), python_with("numpy")
    for _ in range(2):
        tool.run("replay", "sum rows=2 cols=3 mutates=x", *kernel, "--save", "case", env=env)
    assert load(tool.folder / "case")[0]["x"].all()
    tool.run("replay", "case", *kernel, env=env)
    tool.run("replay", "case", *kernel, "--option", "mutates=None", status=1, env=env)
