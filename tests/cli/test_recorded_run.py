"""A strong model's unedited reply goes from a batch's folder into a tuned file."""

import json
import shutil
from pathlib import Path

RECORDED = Path(__file__).resolve().parents[1] / "data/recorded"


def test_the_reply_wins_and_the_file_says_who_wrote_it(stoker):
    def optimize(candidates):
        options = f"--batch batch --requests 1 --seed 1 --candidates {candidates} --json"
        run = stoker("optimize", RECORDED / "nearest_neighbour.py", *options.split())
        assert run.returncode == 0, run.stderr
        return json.loads(run.stdout)

    assert optimize(2)["ending"] == "waiting"
    shutil.copytree(RECORDED / "replies", stoker.folder / "batch/replies", dirs_exist_ok=True)
    result = optimize(2)

    assert result["origin"] == "reply-1"
    assert [result["model"][stage] for stage in ("parsed", "compiled", "passed", "improved")] == [1, 1, 1, 1]
    assert '"written_by": "a model (unnamed)"' in stoker.read("nearest_neighbour.cu")
