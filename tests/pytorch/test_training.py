"""`stoker train`, on runs of a make-believe card whose times follow a rule that the network is not told."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from stoker_train import batch, dataset, network, training

BUILD = Path(os.environ.get("STOKER_BUILD", Path(__file__).resolve().parents[2] / "build")).resolve()

# The last one has several launches, and its graph two segments.
BODIES = {
    "total": "return x.sum(1)",
    "peak": "return x.max(1)",
    "energy": "return (x * x).mean(1)",
    "spread": "return np.abs(x).min(1)",
    "long": "for _ in range(300):\n        x = np.sin(x)\n    return (x - x.sum(0)).sum(1)",
}


def run(*command, folder):
    environment = os.environ | {"STOKER_PYTHON": sys.executable, "STOKER_CACHE": str(folder / "cache")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    for name, body in BODIES.items():
        spec = f'import numpy as np\ndef {name}(x: "f32[256, 2048]") -> "f32[256]":\n    {body}\n'
        (folder / "spec.py").write_text(spec)
        runs = "long" if name == "long" else "short"
        run(BUILD / "toy-runs", "write", f"runs/{runs}/{name}", "spec.py", "60", folder=folder)
    return folder


def test_one_command_gives_weights_that_rank_ops_which_they_have_not_seen(folder):
    options = "runs/short -o trained.json --folds 2 --steps 150 --estimates 8 --json"
    result = json.loads(run(BUILD / "stoker", "train", *options.split(), folder=folder))
    assert (result["settings"], result["ops"], result["device"]) == (240, 4, "Toy, sm_90a, 132 SMs")
    rows = {(row["settings"], row["ranker"]): row for row in result["trial"]}
    assert rows["all", "network"]["tau"] > 0.6
    assert rows["all", "network"]["best_of_five"] < 1.01 < rows["all", "random"]["best_of_five"]
    assert rows["sample", "estimate"]["shapes"] == 4
    assert result["beats_estimate"] == ["streams"]
    assert json.loads((folder / "trained.json").read_text())["trial"] == result["trial"]


def whole_batch(data, workload, design):
    """Every timed setting of one design, with all segments fresh."""
    launches, rows, _ = design.words.shape
    beside = ((torch.arange(launches)[:, None] - torch.arange(launches)).abs() == 1).float()
    return batch.Batch(
        ops=None,
        near=design.near,
        stored_near=0,
        geometry=data.launch_scaling(design.geometry),
        words=torch.zeros(launches, rows, len(data.words)).scatter_add_(2, design.words, design.values),
        beside=beside / beside.sum(1, keepdim=True).clamp(min=1),
        owners=torch.ones(1, launches, dtype=torch.bool),
        targets=design.targets,
        best=workload.best,
    )


def encode_all(model, data, workload):
    parts = [batch.Ops(s.opcodes, data.op_scaling(s.features), s.args, s.users) for s in workload.segments]
    return torch.cat([model.encode(ops) for ops in parts], 1)


def ask_stoker(folder, ensemble):
    fields = {
        "stoker_weights": 1,
        "device": "Toy",
        "arch": "sm_90a",
        "beats_estimate": [],
        "floors_us": [0.1, 1],
    }
    (folder / "w.json").write_text(json.dumps({**fields, "ensemble": ensemble}))
    return json.loads(run(BUILD / "toy-runs", "predict", "runs", "w.json", folder=folder))


@pytest.fixture(scope="module")
def features(folder):
    return json.loads(run(BUILD / "toy-runs", "features", "runs", folder=folder))


@pytest.mark.parametrize(("attends", "padding", "reach"), [(True, -1, 3), (False, 0, 10**6)])
def test_stoker_predicts_what_pytorch_does(folder, features, attends, padding, reach):
    data = dataset.Dataset(features | {"padding": padding, "reach": reach})
    assert max(len(workload.segments) for workload in data.workloads) > 1
    assert max(len(design.words) for workload in data.workloads for design in workload.designs) > 1
    model = training.fit(data, attends, steps=5, seed=0)
    with torch.no_grad():
        for weights in model.parameters:
            weights += 0.1 * torch.randn_like(weights)
        expected = [
            model.predict(whole_batch(data, w, design), encode_all(model, data, w), training=False).mean(0)[0]
            for w in data.workloads
            for design in w.designs
        ]
    predictions = torch.tensor(ask_stoker(folder, model.export()))
    assert predictions.std() > 0.1
    assert torch.allclose(predictions, torch.cat(expected), atol=0.01)


def test_segment_training_sees_the_whole_graph_on_average(features):
    """Gradients reach one segment; with the stored states of the others, the mean is that of all nodes."""
    long = max(features["workloads"], key=lambda workload: len(workload["nodes"]))
    data = dataset.Dataset(features | {"workloads": [long], "reach": 10**6})
    (workload,) = data.workloads
    model = network.Network(data, attends=True)
    batches = batch.Batches(data, network.MEMBERS, network.WIDTH, seed=0)
    seen = []
    with torch.no_grad():
        for _ in range(300):
            drawn = batches.draw()
            assert len(drawn.ops.opcodes) <= data.segment_nodes
            states = model.encode(drawn.ops)
            batches.store(states)
            seen.append(drawn.near @ states + drawn.stored_near)
        whole = workload.designs[0].near @ encode_all(model, data, workload)
    mean = torch.stack(seen[20:]).mean(0)[:, : whole.shape[1]]
    assert (mean - whole).norm() < 0.15 * whole.norm()
