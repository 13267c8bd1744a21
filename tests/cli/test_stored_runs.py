"""Runs that users have stored must go on opening. tests/data/runs/README.md says what to do on a failure."""

import json
import sqlite3
from contextlib import closing

import pytest
from conftest import ROOT

DUMPS = sorted((ROOT / "tests/data/runs").glob("*.sql"))


def journal_in(folder):
    return closing(sqlite3.connect(folder / "journal.sqlite"))


def answer(stoker, command):
    run = stoker(*command.split(), "--json")
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.fixture(params=DUMPS, ids=lambda dump: dump.stem)
def stored(stoker, request):
    (stoker.folder / "batch/run").mkdir(parents=True)
    with journal_in(stoker.folder / "batch/run") as journal:
        journal.executescript(request.param.read_text())
    return stoker


def test_the_newest_format_has_a_stored_run(stoker):
    answer(stoker, "optimize add.py -o out.cu --candidates 1 --run run")
    with journal_in(stoker.folder / "run") as journal:
        (version,) = journal.execute("PRAGMA user_version").fetchone()
    assert str(version) in [dump.stem for dump in DUMPS]


def test_it_is_reported_whole(stored):
    (run,) = answer(stored, "report batch -o page.html")["runs"]
    assert (run["commands"], run["candidates"], run["refused"]) == (2, 8, 1)
    assert (run["models"][0]["requests"], run["models"][0]["replies"]) == (4, 2)
    assert run["winner"]["passed_emulator"]
    assert "sixteen-byte accesses" in stored.read("page.html")


def test_it_goes_on_and_takes_the_reply_to_an_open_request(stored):
    stored.write(
        "batch/replies/add-003.txt",
        f"```cuda\n{stored.read('add.cu').replace('256', '128').replace('1024', '512')}```\n",
    )
    result = answer(stored, "optimize add.py -o out.cu --batch batch --requests 2 --candidates 16")
    assert result["resumed"] == 8
    assert result["model"]["fates"] == {"passed": 2, "refused": 1}
    assert stored.check("out.cu", exit_code=0)["verdict"] == "pass"


def test_it_warms_the_start_of_another(stored):
    result = answer(stored, "optimize add.py -o out.cu --set N=2051 --warm-start batch --candidates 6")
    assert result["moves"]["recall"]["candidates"] > 0
