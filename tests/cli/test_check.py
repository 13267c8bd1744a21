"""`stoker check` on kernel files: verdicts, exit codes and reports."""

import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest


def test_a_right_kernel_passes(stoker):
    result = stoker.check("add.cu", "--spec", "add.py", "--set", "N=77", "--strict", exit_code=0)
    expected = {"kernel": "add.cu", "verdict": "pass", "reason": None, "dims": {"N": 77}, "coverage": "full"}
    assert result.items() >= expected.items()
    assert result["device"] == "the emulator (sm_90a)"


def test_the_example_in_the_docs_passes(stoker):
    page = (Path(__file__).parents[2] / "docs/kernel-files.md").read_text(encoding="utf-8")
    stoker.write("example.cu", page.split("```cuda\n")[1].split("```")[0])
    assert stoker.check("example.cu", "--spec", "add.py", "--set", "N=1028", exit_code=0)["verdict"] == "pass"


def test_a_failure_prints_the_command_that_repeats_it(stoker):
    stoker.write("it's wrong.cu", stoker.read("wrong.cu"))
    first = stoker("check", "it's wrong.cu", "--spec", "add.py", "--set", "N=9", "--seed", "5")
    assert first.returncode == 1
    assert first.stdout.startswith("it's wrong.cu: fail (mismatch) at N=9 on the emulator")
    assert re.search(
        r"out\[1\]: got \S+, expected \S+, allowed error \S+; .*family 'standard', seed 5", first.stdout
    )
    command = shlex.split(first.stdout.split("repeat with: ")[1])
    assert stoker(*command[1:]).stdout == first.stdout


@pytest.mark.parametrize(
    ("old", "new", "reason", "detail"),
    [
        ("a[i] + b[i]", "a[i] + c[i]", "compile_error", 'add.cu:18: error: identifier "c" is undefined'),
        ("__global__", "#ifdef __NVCC__\n#endif\n__global__", "compile_error", "add.cu:12: __NVCC__ asks"),
        ("[256]", "[2048]", "launch_error", "add.cu:8: cannot launch add: the block is [2048, 1, 1]"),
        ("i < N;", "i < N - 1;", "unwritten", "1026"),
        ("i + 4 <= N", "i < N", "out_of_bounds", "add.cu:15"),
    ],
)
def test_a_wrong_kernel_fails_with_its_cause(stoker, old, new, reason, detail):
    stoker.edit("add.cu", old, new)
    result = stoker.check("add.cu", "--spec", "add.py", exit_code=1)
    assert (result["verdict"], result["reason"]) == ("fail", reason)
    assert detail in result["detail"]


def test_a_folder_is_searched_and_one_broken_file_stops_no_other(stoker):
    stoker.write("all/a.cu", stoker.read("add.cu").replace('"grid"', '"grod"'))
    stoker.write("all/b/<&\x1b>.cu", stoker.read("wrong.cu"))
    stoker.write("all/c.cu", stoker.read("add.cu"))
    stoker.write("all/main.cu", "/* stoker wrote the others */\nint main() {}")
    stoker.write("all/.git/old.cu", stoker.read("wrong.cu"))
    run = stoker("check", "all", "--spec", "add.py", "--junit", "reports/stoker.xml")
    assert run.returncode == 2
    assert run.stdout.endswith("1 passed, 1 failed, 1 unknown\n") and "\x1b" not in run.stdout
    assert "all/main.cu has no plan" in run.stderr and 'error: all/a.cu:8: unknown field "grod"' in run.stderr

    suite = ElementTree.fromstring(stoker.read("reports/stoker.xml"))[0]
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert [(case.get("name"), case[0].tag, case[0].get("type")) for case in suite] == [
        ("all/a.cu", "error", "bad input"),
        ("all/b/<&?>.cu", "failure", "mismatch"),
        ("all/c.cu", "system-out", None),
    ]


def test_line_ends_a_mark_tabs_and_odd_paths_change_nothing(stoker):
    for source, name in (("add.cu", "mes noyaux/café 1.cu"), ("add.py", "mes noyaux/spéc 1.py")):
        stoker.write(name, "\ufeff" + stoker.read(source).replace("    ", "\t").replace("\n", "\r\n"))
    result = stoker.check("mes noyaux", "--spec", "mes noyaux/spéc 1.py:add", exit_code=0)
    assert (result["kernel"], result["dims"]) == ("mes noyaux/café 1.cu", {"N": 1027})


def test_a_missing_gpu_is_never_a_pass(stoker):
    assert stoker.check("add.cu", "--spec", "add.py", "--device", "cuda", exit_code=3)["verdict"] == "unknown"


class TestDimsTooLargeForTheEmulator:
    @pytest.fixture(autouse=True)
    def large(self, stoker):
        stoker.edit("add.py", "1027", "1 << 22")

    def test_the_pass_says_that_it_is_reduced_and_strict_takes_none(self, stoker):
        result = stoker.check("add.cu", "--spec", "add.py", "--strict", exit_code=3)
        assert (result["verdict"], result["coverage"]) == ("unknown", "reduced")
        assert "every input family ran at N=" in result["detail"]
        assert "at the full N=4194304, the first, the last and some random blocks" in result["detail"]
        assert 2048 < result["dims"]["N"] < 1 << 22 and result["dims"]["N"] % 4 != 0

    def test_a_failure_counts_only_if_the_kernel_says_where_it_is_valid(self, stoker):
        result = stoker.check("wrong.cu", "--spec", "add.py", exit_code=3)
        assert result["verdict"] == "unknown" and '"requires"' in result["detail"]
        stoker.edit("wrong.cu", '"format": 1,', '"format": 1, "requires": [],')
        result = stoker.check("wrong.cu", "--spec", "add.py", exit_code=1)
        assert (result["reason"], result["coverage"]) == ("mismatch", "reduced")

    def test_a_fault_in_the_path_for_aligned_dims_is_found(self, stoker):
        stoker.edit("add.cu", '"format": 1,', '"format": 1, "requires": ["N > 0"],')
        stoker.edit("add.cu", "p.w + q.w", "N % 1024 == 0 ? 0.f : p.w + q.w")
        assert stoker.check("add.cu", "--spec", "add.py", exit_code=1)["dims"]["N"] % 1024 == 0

    def test_an_index_that_goes_wrong_only_at_the_full_dims_is_found(self, stoker):
        stoker.edit("add.cu", "blockIdx.x * blockDim.x", "(short)(blockIdx.x * 16) * 16")
        result = stoker.check("add.cu", "--spec", "add.py", exit_code=1)
        assert (result["reason"], result["dims"]) == ("out_of_bounds", {"N": 1 << 22})
        assert "in a sample of blocks at the full dims" in result["detail"]
