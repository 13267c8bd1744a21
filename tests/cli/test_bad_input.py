"""Bad input gets exit 2 and a message with the file, the line and the cause, and nothing is lost."""

import pytest

CHECK = ("check", "add.cu", "--spec", "add.py")


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("a + b", "a +", ["add.py:5: ", "syntax"]),
        ('-> "f32[N]"', '-> "f32[N, 2]"', ["add.py:4: ", "[1027, 2]", "[1027]"]),
        ('a: "f32', 'a: "f33', ["add.py:4: ", "f33"]),
        ('b: "f32[N]', 'b: "f32[K]', ["add.py:4: ", "K"]),
        ("return a + b", "raise ValueError('no luck')", ["add.py:5: ", "no luck"]),
    ],
)
def test_a_broken_spec(stoker, old, new, parts):
    stoker.edit("add.py", old, new)
    message = stoker.refusal(*CHECK)
    assert all(part in message for part in parts), message


def test_a_spec_that_never_ends(stoker):
    stoker.edit("add.py", "return a + b", "while True: pass")
    assert "add.py:5: " in stoker.refusal(*CHECK, STOKER_TRACE_SECONDS="1")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/* stoker", "/*", "add.cu:1: no plan"),
        ('"format": 1,', '"format": 1', "add.cu:7: the plan is not JSON"),
        ('"out"]', '"y"]', "add.cu:8: unknown tensor 'y'; add has a, b, out"),
        ("cdiv(N,", "cdiv(M,", "add.cu:8: in \"cdiv(M, 1024)\": unknown name 'M'; there are N, SM_COUNT"),
        (
            "1,",
            '1, "requires": ["N % 8 == 0"],',
            "add.cu:6: the kernel requires N % 8 == 0, which is false for N = 1027",
        ),
    ],
)
def test_a_broken_plan(stoker, old, new, message):
    stoker.edit("add.cu", old, new)
    assert stoker.refusal(*CHECK).startswith("error: " + message)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*CHECK, "--set", "M=3"), "--set M: no such dim"),
        ((*CHECK, "--set", "N"), "--set: expected DIM=N"),
        ((*CHECK, "--set", "N=1e3"), "--set: N must be a 64-bit integer, not '1e3'"),
        ((*CHECK, "--set", "N=100000000000000"), "the tensors of add take 1200.0 TB"),
        ((*CHECK, "--device", "tpu"), "--device: 'tpu' is not auto, cpu, cuda"),
        ((*CHECK, "--device", "cuda:0,1"), "--device: this command uses one GPU"),
        ((*CHECK, "--arch", "hopper"), "--arch: unknown architecture 'hopper'"),
        ((*CHECK, "--seed", "x"), "--seed: expected a whole number"),
        ((*CHECK, "--max-slowdown", "0.05"), "--max-slowdown: expected a percentage, such as 5%, not '0.05'"),
        ((*CHECK, "--junit", "wrong.cu"), "--junit: wrong.cu is named like a source"),
        ((*CHECK, "--junit", "."), "--junit: . is a folder"),
        ((*CHECK, "--nvcc"), "add.cu: --nvcc needs a tuned file"),
        ((*CHECK, "--fast"), "--fast; see `stoker check --help`"),
        (("check", "add.cu"), "add.cu: only a tuned file records its spec; name this kernel's with --spec"),
        (("check", "add.cu", "--spec", "none.py"), "none.py"),
        (("check", "add.cu", "--spec", "add.py:sub"), "sub"),
        (("bench", "none.cu", "--spec", "add.py"), "none.cu"),
        (("check",), "kernels is required"),
        (("chek",), "chek; see `stoker --help`"),
        ((), "Usage: "),
    ],
)
def test_bad_arguments(stoker, arguments, message):
    assert message in stoker.refusal(*arguments)


def test_a_folder_with_no_kernel_is_no_pass(stoker):
    stoker.write("empty/notes.txt", "")
    assert "empty: no kernel file" in stoker.refusal("check", "empty")


def test_an_output_outlives_a_run_that_fails(stoker):
    stoker.write("out.cu", "yesterday's kernel")
    stoker.edit("add.py", "a + b", "a +")
    stoker.refusal("optimize", "add.py", "-o", "out.cu")
    assert stoker.read("out.cu") == "yesterday's kernel"
