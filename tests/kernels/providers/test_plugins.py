"""Plugins, and through them the supervisor and the memory checks."""

import os
import shutil
import subprocess

import pytest
from outcomes import DID_NOT_REPEAT, KERNELS, NONDETERMINISTIC, assert_only_three_rows, rows

INCLUDE = KERNELS.parents[3] / "core" / "include"
CC = os.environ.get("CC", "cc")


def build(source, library, *flags, compiler=CC):
    command = [compiler, "-shared", "-fPIC", *flags, f"-I{INCLUDE}", source, "-o", library]
    subprocess.run(command, check=True)
    return library


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(KERNELS / "misbehaving.c", tmp_path_factory.mktemp("plugin") / "a:b c.so")


def suite(kernel, **more):
    shape = {"rows": "1..6", "cols": "1..9"}
    return {"suites": [{"op": "sum", "kernels": [kernel], "shape": shape, "cases": 60, **more}]}


def sweep(tool, library, name, env=None, **more):
    return rows(tool.sweep(suite(f"plugin:{library}:{name}", **more), "--jobs", 1, env=env))


@pytest.mark.parametrize(
    ("name", "verdict", "reason", "message"),
    [
        ("behaves", "ok", None, ""),
        ("segfaults", "crash", None, "its process"),
        ("aborts", "crash", None, "SIGABRT"),
        ("exits", "crash", None, "exited with status 0"),
        ("fails", "error", None, "three rows"),
        ("declines", "unsupported", None, "three rows"),
        ("changes_dtype", "error", None, "must be f32"),
        ("changes_input", "bug", "changed-input", ""),
        ("writes_one_past", "bug", "wrote-outside", ""),
        ("writes_one_before", "bug", "wrote-outside", ""),
        ("overruns_neighbours", "bug", "wrote-outside", ""),
        ("leaps_over_guard", "bug", "wrote-outside", ""),
        ("leaps_past_the_batch", "bug", "wrote-outside", ""),
        ("leaps_before_the_batch", "bug", "wrote-outside", ""),
        ("leaps_past_the_margin", "bug", "wrote-outside", "far outside"),
        ("leaps_a_gibibyte_back", "bug", "wrote-outside", "far outside"),
        ("overruns_scratch", "bug", "wrote-outside", "memory that it allocated (12 bytes)"),
        ("copies_a_guard", "bug", "wrote-outside", "past the end of y (12 bytes), at byte 12"),
        ("overruns_and_declines", "bug", "wrote-outside", "before it declined"),
        ("changes_input_and_declines", "bug", "changed-input", "before it declined"),
        ("skips_a_row", "bug", "unwritten", ""),
    ],
)
def test_misbehaviour_costs_only_its_own_case(tool, library, name, verdict, reason, message):
    chosen = assert_only_three_rows(sweep(tool, library, name), verdict, reason, message)
    assert not any(row.flags for row in chosen)


def test_a_stray_write_is_seen_among_declined_calls(tool, library):
    results = sweep(tool, library, "leaps_or_declines")
    seen = {(row.case.dim_rows == 3, row.verdict, row.flags) for row in results}
    assert seen == {(True, "bug", 0), (False, "unsupported", 0)}


def test_a_stray_write_is_seen_before_a_crash(tool, library):
    for row in sweep(tool, library, "leaps_or_aborts"):
        count = row.case.dim_rows
        assert row.verdict == ("ok" if count < 3 else "bug" if count == 3 else "crash")


def test_a_stray_write_is_not_hidden_by_a_later_call(tool, library):
    results = sweep(tool, library, "writes_the_next_output", shape={"rows": "1..8", "cols": 2})
    assert_only_three_rows(results, "bug", "wrote-outside")


@pytest.mark.parametrize(("name", "verdict"), [("behaves", "ok"), ("overruns_input", "bug")])
def test_a_large_tensor_is_guarded_too(tool, library, name, verdict):
    case = ("replay", "sum rows=3 cols=400001 layout.x=dense+1", "-k", f"plugin:{library}:{name}")
    assert tool.json(*case, status=(0, 1))["verdict"] == verdict


def test_a_hang_is_a_timeout(tool, library):
    results = sweep(tool, library, "hangs", timeout="0.5s", cases=16)
    assert_only_three_rows(results, "timeout", message="did not return within")


def test_runaway_allocation_costs_one_result(tool, library):
    results = sweep(tool, library, "devours", {"TOLSWEEP_WORKER_MEMORY": "200MiB"}, cases=16)
    assert_only_three_rows(results, "crash", message="more than 200 MiB of memory")


def test_a_bad_memory_limit_is_refused(tool, library):
    config = tool.write("c.yaml", str(suite(f"plugin:{library}:behaves")))
    done = tool.run("sweep", config, "-o", "r.h5", status=2, env={"TOLSWEEP_WORKER_MEMORY": "lots"})
    assert "TOLSWEEP_WORKER_MEMORY" in done.stderr


def test_a_bug_that_does_not_repeat_is_kept_and_marked(tool, library):
    results = sweep(tool, library, "wavers")
    assert {row.verdict for row in results if row.case.dim_rows != 3} == {"ok"}
    flags = [row.flags for row in results if row.verdict == "bug"]
    assert NONDETERMINISTIC | DID_NOT_REPEAT in flags


def test_printing_does_not_reach_the_json(tool, library):
    case = ("replay", "sum rows=3 cols=4", "--kernel", f"plugin:{library}:prints")
    assert tool.json(*case)["verdict"] == "ok"
    assert "the kernel" in tool.run(*case).stderr


def test_a_kernel_that_always_fails_stops_the_sweep(tool, library):
    config = tool.write("c.yaml", str(suite(f"plugin:{library}:always_aborts", cases=1000000)))
    done = tool.run("sweep", config, "-o", "run.h5", status=(1, 3))
    assert "SIGABRT" in done.stderr


def refusal(tool, kernel):
    config = tool.write("c.yaml", str(suite(kernel)))
    done = tool.run("sweep", config, "-o", "run.h5", status=2)
    assert "c.yaml:1:" in done.stderr
    assert not list(tool.folder.glob("run.h5*"))
    return done.stderr


def test_bad_names_are_refused(tool, library):
    assert "plugin:PATH:NAME" in refusal(tool, "plugin:mine.so")
    assert "cannot read absent.so" in refusal(tool, "plugin:absent.so:f")
    assert "-shared" in refusal(tool, f"plugin:{tool.write('text.so', 'no library')}:f")
    for name in ("absent", "abort", "tolsweep_abi_version"):  # missing, the C library's, and data
        assert f'exports no function "{name}"' in refusal(tool, f"plugin:{library}:{name}")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int f(void) { return 0; }", "#include <tolsweep/kernel.h>"),
        ("int tolsweep_abi_version = 999; int f(void) { return 0; }", "version 999"),
        ("int g(void); int f(void) { return g(); }", "undefined symbol: g"),
        ("#include <tolsweep/kernel.h>\nTS_CUDA_KERNEL(f) { return TS_DONE; }", "--device cuda"),
        ("#include <stdlib.h>\n__attribute__((constructor)) void f(void) { abort(); }", "SIGABRT"),
    ],
)
def test_bad_libraries_are_refused(tool, source, message):
    build(tool.folder / tool.write("bad.c", source), tool.folder / "bad.so")
    assert message in refusal(tool, "plugin:bad.so:f")


def test_cpp_with_hidden_symbols_and_two_files(tool):
    if not shutil.which("c++"):
        pytest.skip("there is no C++ compiler")
    include = "#include <tolsweep/kernel.h>\n"
    body = 'TS_KERNEL(f) { return ts_call_end(call, TS_DECLINED, "from C++"); }'
    sources = [
        tool.folder / tool.write(*file) for file in (("a.cc", include + body), ("b.cc", include))
    ]
    flags = ("-fvisibility=hidden", "-Wall", "-Wextra", "-Werror", sources[1])
    build(sources[0], tool.folder / "cpp.so", *flags, compiler="c++")
    done = tool.run("replay", "sum rows=1 cols=1", "--kernel", "plugin:cpp.so:f", status=(0, 3))
    assert "from C++" in done.stdout


@pytest.mark.parametrize("extra", ["window=2", "kv_lengths=derived", "v_head_dim=3"])
def test_a_plugin_sees_only_the_extras_that_it_takes(tool, extra):
    source = """#include <tolsweep/kernel.h>
        TS_KERNEL(plain) { return ts_call_end(call, TS_FAILED, "called"); }
        TS_TAKES(plain, "no_window, kv_lengths_too");
        TS_KERNEL(full) { return plain(call); }
        TS_TAKES(full, "window, kv_lengths, v_head_dim");"""
    library = build(tool.folder / tool.write("extras.c", source), tool.folder / "extras.so")
    case = "sdpa batch=1 kv_heads=1 group=1 q_len=2 kv_len=4 head_dim=2"

    def message(name, text):
        return tool.json("replay", text, "-k", f"plugin:{library}:{name}", status=(1, 3))["message"]

    assert message("plain", case) == message("full", f"{case} {extra}") == "called"
    assert f"needs {extra.split('=')[0]}" in message("plain", f"{case} {extra}")


def test_declined_cases_leave_the_rest_of_their_batch_in_place(tool):
    source = """#include <stdio.h>
        #include <tolsweep/kernel.h>
        TS_KERNEL(tells) {
            snprintf(call->message, call->message_size, "%d", (int)call->inputs[0].shape[2]);
            return TS_DECLINED;
        }"""
    library = build(tool.folder / tool.write("tells.c", source), tool.folder / "tells.so")
    shape = {"batch": 1, "kv_heads": 1, "group": 1, "q_len": "1..9", "kv_len": 2, "head_dim": 2}
    more = {"op": "sdpa", "shape": shape, "options": {"window": [0, 2]}, "cases": 200}
    config = suite(f"plugin:{library}:tells", **more)
    results = rows(tool.sweep(config, "--jobs", 1, status=3))
    assert {row.case.option_window for row in results} == {0, 2}
    for row in results:
        assert (
            "needs window" if row.case.option_window else str(row.case.dim_q_len)
        ) in row.message
