"""--device cuda, through the real module and worker, on stand-in cards."""

import ctypes
import shutil
import sys
from collections import namedtuple
from contextlib import suppress

import h5py
import pytest

Row = namedtuple("Row", "case output verdict reason hash error seconds message")
KERNEL_SECONDS = 0.25e-3  # what the stand-in's events say of every kernel


def rows_of(path):
    with h5py.File(path) as run:
        results, text = run["results"], run["messages"][:].tobytes()
        ends = results["message_size"][:].cumsum()
        messages = [
            text[end - size : end]
            for end, size in zip(ends, results["message_size"][:], strict=True)
        ]
        names = ["case", "output", "verdict", "reason", "output_hash", "max_abs_err", "seconds"]
        columns = [results[name][:].tolist() for name in names] + [messages]
    decoded = [[x.decode() if isinstance(x, bytes) else x for x in column] for column in columns]
    return [Row(*row) for row in zip(*decoded, strict=True)]


def bits(rows):
    return [(row.case, row.output, row.verdict, row.hash, repr(row.error)) for row in rows]


def config_for(kernel, *suites):
    return {"seed": 3, "suites": [{"kernels": [kernel], **suite} for suite in suites]}


def on_cards(machine, config, *args, ranks=None, status=0, env=None, **scene):
    options = {"env": {**machine.env(**scene), **(env or {})}, "ranks": ranks, "status": status}
    return machine.tool.sweep(config, "--device", "cuda", "--jobs", 1, *args, **options)


def test_ranks_share_the_cards_and_give_the_twins_rows(machine):
    suites = [
        {
            "op": op["name"],
            "dtype": ["f32", "f16", "bf16", "f64", "e4m3", "e5m2"],
            "shape": {dim["name"]: "1..2" for dim in op["dims"] if not dim["optional"]}
            | {[dim["name"] for dim in op["dims"] if not dim["optional"]][-1]: "1..40"},
            "inputs": "wild",
            "layout": "any",
            "cases": 24,
        }
        for op in machine.tool.ops_with_kernels()
    ]
    run = on_cards(machine, config_for("fused", *suites), ranks=3, cards="90,90")
    twin = machine.tool.sweep(config_for("fused+h100", *suites), output="twin.h5")

    assert bits(rows_of(run)) == bits(rows_of(twin))
    assert {row.verdict for row in rows_of(run)} <= {"ok", "suspect", "unjudged"}
    assert {entry.card for entry in machine.log() if entry.words[0] == "kernel"} == {0, 1}
    with h5py.File(run) as file:
        assert list(file["origins/device"]) == [b"Stand-in 0", b"Stand-in 1"]
        details = file["origins/details"][1].decode()
    assert details.startswith("GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1, sm_90, driver ")
    assert "toolkit 1" in details


SMALL = {"op": "softmax", "shape": {"rows": 2, "cols": "1..9"}, "cases": 100}


def test_a_rank_takes_only_a_card_that_it_is_given(machine):
    visible = {"CUDA_VISIBLE_DEVICES": "2"}
    on_cards(machine, config_for("fused", SMALL), ranks=2, cards="90,90,90", env=visible)
    assert {entry.card for entry in machine.log()} == {2}


def test_small_cases_are_batched_in_pinned_and_reused_memory(machine):
    rows = rows_of(on_cards(machine, config_for("fused", SMALL)))
    assert machine.count("kernel") >= 100
    assert 0 < machine.count("upload", "pinned") == machine.count("download", "pinned") < 20
    assert machine.count("upload", "pageable") == 0
    assert machine.count("allocate") == 1
    assert all(row.seconds == pytest.approx(KERNEL_SECONDS) for row in rows)


def test_memory_that_cannot_be_pinned_is_still_copied(machine):
    rows = rows_of(on_cards(machine, config_for("fused", SMALL), fault="cudaHostRegister:1"))
    assert {row.verdict for row in rows} == {"ok"}
    assert machine.count("upload", "pageable") > 0


# It also makes the shared region grow, which must then be pinned again.
LARGE = {"op": "sum", "dtype": "f64", "shape": {"rows": 1, "cols": 300000}, "cases": 1}


def test_a_case_too_large_for_the_card_costs_one_result(machine):
    rows = rows_of(on_cards(machine, config_for("fused", SMALL, LARGE), memory=3 << 20))
    [lost] = [row for row in rows if row.verdict != "ok"]
    assert lost.verdict == "error"
    assert "4 MiB on the card" in lost.message
    assert "cudaErrorMemoryAllocation" in lost.message
    assert len(rows) == 101


def test_buffers_grow_for_a_large_case(machine):
    rows = rows_of(on_cards(machine, config_for("fused", SMALL, LARGE)))
    assert {row.verdict for row in rows} == {"ok"}
    assert machine.count("allocate") == 2


# Two kernels a call, with scratch between them.
WITH_SCRATCH = {"op": "cross_entropy", "shape": {"rows": 2, "cols": "1..9"}, "cases": 100}

# The fault, the CUDA error in its result, and whether one call of a batch can be blamed for it.
FAULTS = [
    ("kernel:1", "cudaErrorIllegalAddress", True),
    ("kernel:76", "cudaErrorIllegalAddress", True),
    ("cudaLaunchKernel:100", "cudaErrorLaunchOutOfResources", True),
    ("cudaLaunchKernel:101", "cudaErrorLaunchOutOfResources", True),
    ("cudaEventRecord:51", "cudaErrorUnknown", True),
    ("cudaEventRecord:52", "cudaErrorUnknown", True),
    ("cudaMalloc:2", "cudaErrorMemoryAllocation", True),
    ("cudaMalloc:1", "cudaErrorMemoryAllocation", False),
    ("cudaFree:2", "cudaErrorUnknown", False),
    ("cudaSetDevice:3", "cudaErrorDevicesUnavailable", False),
    ("cudaEventCreate:5", "cudaErrorMemoryAllocation", False),
    ("cudaMemcpyAsync:3", "cudaErrorUnknown", False),
    ("cudaMemcpyAsync:4", "cudaErrorUnknown", False),
    ("cudaDeviceSynchronize:2", "cudaErrorUnknown", False),
    ("cudaStreamSynchronize:2", "cudaErrorUnknown", False),
    ("cudaEventElapsedTime:40", "cudaErrorUnknown", False),
]


@pytest.fixture(scope="module")
def undisturbed(shared_tool):
    return rows_of(shared_tool.sweep(config_for("fused", WITH_SCRATCH)))


@pytest.mark.parametrize(("fault", "error", "has_culprit"), FAULTS)
def test_a_fault_costs_at_most_one_result(machine, undisturbed, fault, error, has_culprit):
    rows = rows_of(on_cards(machine, config_for("fused", WITH_SCRATCH), fault=fault))
    assert (machine.folder / "struck").exists()
    assert len(rows) == len(undisturbed)
    lost = [row for row, same in zip(rows, bits(undisturbed), strict=True) if bits([row]) != [same]]
    assert has_culprit <= len(lost) <= 1
    assert all(row.verdict == "error" and error in row.message for row in lost)


def test_a_poisoned_context_is_charged_to_its_own_call(machine):
    """The first call has two kernels, so a fault in the 76th is the 38th call's."""
    rows = rows_of(on_cards(machine, config_for("fused", WITH_SCRATCH), fault="kernel:76"))
    assert [row.case for row in rows if row.verdict != "ok"] == [37]
    pids = [entry.pid for entry in machine.log() if entry.words[0] == "kernel"]
    assert pids[75] not in pids[76:]


def test_several_ranks_survive_a_fault(machine, undisturbed):
    config = config_for("fused", WITH_SCRATCH)
    rows = rows_of(on_cards(machine, config, ranks=2, cards="90,80", fault="kernel:9"))
    assert sum(a != b for a, b in zip(bits(rows), bits(undisturbed), strict=True)) == 1


def test_a_kernel_that_hangs_does_not_end_the_run(machine):
    suite = {**SMALL, "cases": 1, "timeout": "3s"}
    config = config_for("fused", suite, {**suite, "name": "second"})
    rows = rows_of(on_cards(machine, config, fault="hang:1"))
    assert sorted(row.verdict for row in rows) == ["ok", "timeout"]


def refusal(tool, kernel, env):
    tool.write("c.yaml", f"suites: [{{op: softmax, kernels: [{kernel}]}}]")
    done = tool.run("sweep", "c.yaml", "-o", "run.h5", "--device", "cuda", status=3, env=env)
    assert not (tool.folder / "run.h5").exists()
    return done.stderr


@pytest.mark.parametrize("kernel", ["fused", "unfused"])
@pytest.mark.parametrize(
    ("scene", "words"),
    [
        ({"driver": 0}, "no NVIDIA driver"),
        ({"driver": 11040}, "supports CUDA 11.4"),
        ({"cards": ""}, "no card is visible"),
        ({"cards": "75"}, "is sm_75, and tolsweep needs sm_80"),
        ({"fault": "cudaFuncGetAttributes:1"}, "-DCMAKE_CUDA_ARCHITECTURES=90"),
        ({"fault": "cudaDriverGetVersion:1"}, "cannot read the driver's version"),
        ({"fault": "cudaGetDeviceCount:1"}, "cannot count the cards"),
        ({"fault": "cudaGetDeviceProperties:1"}, "cannot describe card 0"),
        ({"fault": "cudaSetDevice:1"}, "try fewer --jobs"),
        ({"fault": "cudaSetDeviceFlags:1"}, "cannot set up the card"),
        ({"fault": "cudaStreamCreate:1"}, "cannot make a stream"),
        ({"fault": "cudaHostAlloc:1"}, "cannot get pinned memory"),
    ],
)
def test_a_card_that_cannot_be_used_is_an_error(machine, kernel, scene, words):
    assert words in refusal(machine.tool, kernel, machine.env(**scene))


def test_mps_is_refused_unless_it_is_allowed(machine):
    machine.tool.write("control", "")
    mps = {"CUDA_MPS_PIPE_DIRECTORY": str(machine.folder)}
    assert "TOLSWEEP_ALLOW_MPS=1" in refusal(machine.tool, "fused", machine.env() | mps)
    words = ["pytest", "-o", "tests.h5", "--", "."]
    assert "MPS" in machine.tool.run(*words, status=3, env=machine.env() | mps).stderr
    machine.tool.sweep(config_for("fused", SMALL), output="cpu.h5", env=mps)
    on_cards(machine, config_for("fused", SMALL), env=mps | {"TOLSWEEP_ALLOW_MPS": "1"})


def test_the_real_module_says_that_there_is_no_driver(tool):
    if not (tool.build / "lib" / "tolsweep" / "libtolsweep-cuda.so").exists():
        pytest.skip("needs nvcc")
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("this machine has a driver")
    assert "no NVIDIA driver" in refusal(tool, "fused", {})


def test_a_build_with_no_module_says_so(tool):
    without = shutil.ignore_patterns("libtolsweep-cuda.so")
    for folder in ("bin", "lib"):
        shutil.copytree(tool.build / folder, tool.folder / folder, symlinks=True, ignore=without)
    tool.path = tool.folder / "bin" / "tolsweep"
    assert "no CUDA module" in refusal(tool, "fused", {})


def replay(machine, case, kernel, *args, status=0, **scene):
    words = ["replay", case, "--device", "cuda", "--kernel", kernel, *args]
    return machine.tool.run(*words, env=machine.env(**scene), status=status)


def test_only_a_fused_kernel_that_names_no_card_runs_on_one(machine):
    case = "matmul dtype=f16 m=3 n=5 k=7 seed=1"
    replay(machine, case, "fused+a100", "--against", "unfused")
    assert machine.count("kernel") == 0
    replay(machine, case, "fused")
    assert machine.count("kernel", "ts_matmul_f32") > 0
    assert "not wgmma" in replay(machine, case, "fused+wgmma", status=2).stderr


def test_fp8_needs_a_card_that_has_it(machine):
    suite = {"op": "matmul", "dtype": ["e4m3", "f16"], "shape": {"m": 2, "n": 2, "k": 9}}
    run = on_cards(machine, config_for("fused", suite), "--cases", 10, cards="80")
    twin = machine.tool.sweep(config_for("fused+a100", suite), "--cases", 10, output="twin.h5")
    assert {row.verdict for row in rows_of(run)} == {"ok", "unsupported"}
    assert bits(rows_of(run)) == bits(rows_of(twin))


def plugin_rows(machine, name):
    kernel = f"plugin:{machine.tool.build}/tests/kernels/cuda/libcuda-test-plugin.so:{name}"
    suite = {"op": "sum", "shape": {"rows": 3, "cols": "1..10"}, "cases": 30}
    run = on_cards(machine, config_for(kernel, suite))
    with h5py.File(run) as file:
        return rows_of(run), [cols > 8 for cols in file["cases/dim_cols"]]


@pytest.mark.parametrize(
    ("name", "verdict", "reason"),
    [("right", "ok", ""), ("overruns", "bug", "outside"), ("changes_input", "bug", "input")],
)
def test_a_users_kernel_gets_the_cards_memory_with_its_guards(machine, name, verdict, reason):
    rows, _ = plugin_rows(machine, name)
    assert all(row.verdict == verdict and reason in row.reason for row in rows)


@pytest.mark.parametrize(
    ("name", "words", "fresh_workers"),
    [("refuses_long_rows", "too long", False), ("greedy_on_long_rows", "scratch space", True)],
)
def test_only_a_cuda_error_needs_a_fresh_worker(machine, name, words, fresh_workers):
    rows, is_long = plugin_rows(machine, name)
    assert sum(is_long) > 2
    assert [row.verdict for row in rows] == ["error" if long else "ok" for long in is_long]
    assert all(words in row.message for row in rows if row.verdict == "error")
    workers = {entry.pid for entry in machine.log() if entry.words[0] == "upload"}
    assert len(workers) >= sum(is_long) if fresh_workers else len(workers) == 1


@pytest.mark.parametrize(
    ("name", "verdict", "reason", "fresh_workers"),
    [
        ("allocates", "ok", "", False),
        ("overruns_its_own", "bug", "wrote-outside", False),
        ("overruns_its_own_far", "bug", "wrote-outside", True),
        ("leaves_its_own_unwritten", "bug", "unwritten", False),
    ],
)
def test_what_a_kernel_allocates_is_guarded(machine, name, verdict, reason, fresh_workers):
    rows, is_long = plugin_rows(machine, name)
    expected = [(verdict, reason) if long else ("ok", "") for long in is_long]
    assert any(is_long) and [(row.verdict, row.reason) for row in rows] == expected
    workers = {entry.pid for entry in machine.log() if entry.words[0] == "upload"}
    assert (len(workers) > 1) == fresh_workers


def test_a_stray_write_on_the_card_is_not_hidden_by_a_later_call(machine):
    rows, is_long = plugin_rows(machine, "writes_the_next_output")
    assert [row.verdict for row in rows] == ["bug" if long else "ok" for long in is_long]


FAKE_TORCH = """
import ctypes
from unittest.mock import MagicMock

__version__, uint8, cuda = "0", None, MagicMock()
empty = MagicMock(**{"return_value.data_ptr.return_value": 0})
cuda.memory.CUDAPluggableAllocator = lambda path, *names: [ctypes.CDLL(path)[n] for n in names]
"""
TELLS_THE_ALLOCATOR = """
import torch

(functions,) = torch.cuda.memory.change_current_allocator.call_args.args
raise SystemExit(" and ".join(function.__name__ for function in functions))
"""


def test_pytorch_is_handed_the_allocator_before_the_kernel_is_imported(machine):
    tool = machine.tool
    tool.write("torch.py", FAKE_TORCH)
    kernel = f"torch:{tool.write('k.py', TELLS_THE_ALLOCATOR)}:f"
    env = {**machine.env(), "PYTHONPATH": str(tool.folder), "TOLSWEEP_PYTHON": sys.executable}
    case = ("replay", "sum rows=1 cols=1", "-k", kernel, "--device", "cuda")
    assert "ts_cuda_allocate and ts_cuda_free" in tool.run(*case, env=env, status=2).stderr
