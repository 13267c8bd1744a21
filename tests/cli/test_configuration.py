import json

import numpy as np
import pytest


def check(stoker, *arguments):
    run = stoker("check", "add.cu", "--spec", "add.py", "--json", *arguments)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)["results"][0], run.stderr


def test_a_table_beats_the_top_and_the_command_line_beats_both(stoker):
    stoker.write("add.py", "M = 1\n" + stoker.read("add.py"))
    stoker.write(
        "stoker.toml", 'seed = 5\ntime = "8h"\nset = { M = 2, N = 8 }\n[check]\nseed = 6\nstrict = true\n'
    )
    result, notes = check(stoker)
    assert (result["seed"], result["dims"]) == (6, {"M": 2, "N": 8})
    assert notes == "read stoker.toml, which sets --strict, --set, --seed\n"
    result, notes = check(stoker, "--seed", "7", "--set", "N=12", "--strict")
    assert (result["seed"], result["dims"]) == (7, {"M": 2, "N": 12})
    assert notes == "read stoker.toml, which sets --set\n"
    result, notes = check(stoker, "--no-config")
    assert (result["seed"], result["dims"], notes) == (1, {"M": 1, "N": 1027}, "")


def test_is_found_above_and_its_paths_count_from_it(stoker):
    top = stoker.folder
    stoker.write("stoker.toml", '\ufeff[check]\r\njunit = "out/é.xml"\r\n')
    stoker.write("a/b/keep", "")
    stoker.folder = top / "a/b"
    command = ["check", "../../add.cu", "--spec", "../../add.py"]
    assert stoker(*command).stderr == "read ../../stoker.toml, which sets --junit\n"
    assert (top / "out/é.xml").exists()
    (top / "a/.git").mkdir()
    assert stoker(*command).stderr == ""


def test_the_command_line_replaces_a_list(stoker):
    stoker.write("stoker.toml", '[optimize]\nfrom = ["missing.cu"]\n')
    assert "error: missing.cu" in stoker.refusal("optimize", "add.py")
    assert "error: absent.cu" in stoker.refusal("optimize", "add.py", "--from", "absent.cu")


def test_inputs_are_replaced_by_name_only_where_all_have_one(stoker):
    np.savez(stoker.folder / "lr=1.npz", a=np.ones(8), b=np.ones(8))
    np.save(stoker.folder / "b.npy", np.ones(8))
    for inputs, given, names in (
        ('"lr=1.npz"', "b.npy", "b"),
        ('"./lr=1.npz"', "b=b.npy", "b"),
        ('{ a = "b.npy", b = "missing.npy" }', "b=b.npy", "a, b"),
    ):
        stoker.write("stoker.toml", f"[check]\ninputs = {inputs}\n")
        result, _ = check(stoker, "--set", "N=8", "--inputs", given)
        assert f"it ran on the given {names} (" in result["detail"]


def test_a_table_is_one_size_and_the_command_line_replaces_all_sizes(stoker):
    stoker.write("stoker.toml", '[optimize]\ndynamic = { M = "1..4", N = "1..4" }\nat = { M = 2, N = 9 }\n')
    assert "--at N=9 is not in N=1..4" in stoker.refusal("optimize", "missing.py")
    assert "missing.py" in stoker.refusal("optimize", "missing.py", "--at", "M=3")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ntime = 8h", "2: Error while parsing"),
        ("device = cpu", 'needs quotes, as in "8h"'),
        ("seed = 1\nseed = 2", "2: Error while parsing key-value pair: cannot redefine"),
        ("[\n", "1: Error while parsing"),
        ("[=]", "1: Error while parsing"),
        ("\n\ntiem = 1", "3: tiem: no command has such an option"),
        ("Max_Cost = 1", "1: Max_Cost: write it as max-cost"),
        ("[optimise]\ntime = 1", "1: optimise: no such table; there are [bench], [check]"),
        ('[worker]\ndevice = "cpu"', "1: worker: expected COMMAND"),
        ("[check]\ntime = 1", "2: time: stoker check has no such option"),
        ('config = "other.toml"', "1: config: no command has such an option"),
        ('[optimize]\nspecs = "add.py"', "2: specs: this is an argument"),
        ('output = "a.cu"', "1: output: several commands take this path"),
        ('[check]\nstrict = "yes"', "2: strict: expected true or false"),
        ("seed = true", "1: seed: expected N"),
        ("seed = [1, 2]", "1: seed: expected one N, not 2"),
        ("seed = -1", "1: seed: expected a whole number"),
        ("time = 08:00:00", "1: time: expected a number, or text in quotes"),
        ('time = "soon"', "1: time: expected a time above zero"),
        ('set = [\n"M=1",\n"N",\n]', "3: set: expected DIM=N"),
        ("[set]\nM = 1\nN = 1.5", "3: set: N must be a 64-bit integer"),
        ('name = "a\\u0000b"', "1: name: the value holds a zero byte"),
        ('\ndevice = "tpu"', "2: --device: 'tpu' is not"),
        ('model = "small"', "1: --model, --hint and the other options for a model need --llm"),
        ('run = ""', "1: run: the value is empty"),
        pytest.param("a." * 2000 + "a = 1", "1: a: no such table", id="deep keys"),
        pytest.param("a." * 2001 + "a = 1", " it has more than 2000 dots", id="deeper keys"),
        pytest.param(
            "a = " + "[" * 16000, "1: Error while parsing value: exceeded maximum nested", id="deep lists"
        ),
        pytest.param("#" * 40000, "it has more than 32768 bytes", id="long"),
    ],
)
def test_names_the_line_and_the_cause(stoker, text, message):
    stoker.write("stoker.toml", text)
    error = stoker.refusal("optimize", "add.py").splitlines()[-1]
    assert error.startswith("error: stoker.toml:") and message in error


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("optimize", 'llm = "openai"'),
        ("optimize", 'worker = ["true"]'),
        ("optimize", "slurm = 2"),
        ("optimize", 'price = "0,0"'),
        ("optimize", 'output = "../a.cu"'),
        ("optimize", 'output = "link/a.cu"'),
        ("optimize", 'output = "link"'),
        ("optimize", 'output = ".git/hooks/pre-commit"'),
        ("optimize", 'run = "~/runs"'),
        ("optimize", 'from = ["add.cu", "/a.cu"]'),
        ("check", 'spec = "add.py"'),
        ("check", 'inputs = "/runs/lr=1/a.npy"'),
    ],
)
def test_a_file_that_was_only_found_cannot_do_harm(stoker, command, line):
    (stoker.folder / "link").symlink_to("elsewhere")
    stoker.write("stoker.toml", f"[{command}]\n{line}")
    error = stoker.refusal(command, "missing", HOME=str(stoker.folder))
    assert error.startswith("error: stoker.toml:2:") and "If you trust it, pass --config stoker.toml" in error
    assert stoker("show", "missing").stderr.startswith("read stoker.toml, which sets nothing here\n")


def test_a_file_that_is_named_is_trusted(stoker):
    stoker.write("stoker.toml", "not read")
    stoker.write("ci/options.toml", '[check]\nspec = "../add.py:add"\njunit = "~/report.xml"\n')
    run = stoker("check", "add.cu", "--config", "ci/options.toml", HOME=str(stoker.folder / "home"))
    assert (run.returncode, run.stderr) == (0, "read ci/options.toml, which sets --spec, --junit\n")
    assert "<testsuite" in stoker.read("home/report.xml")
    assert "none.toml: cannot read it" in stoker.refusal("doctor", "--config", "none.toml")
