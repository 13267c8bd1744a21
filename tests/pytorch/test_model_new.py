"""From a model's file to its ModelNew. The emulator checks the kernel; here a recorder takes its place."""

import copy
import ctypes
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import torch

BUILD = Path(os.environ.get("STOKER_BUILD", Path(__file__).resolve().parents[2] / "build")).resolve()
STREAM = 77
SPEC = '''import torch
from torch import nn

batch, width, shift = 1 << 20, 4096, 1


class Model(nn.Module):
    """Quotes (\'\'\') stay text."""

    def __init__(self, slope, affine=True):
        super().__init__()
        self.norm = nn.BatchNorm1d(width, affine=affine)
        self.slope, self.gain = slope, torch.tensor(3.0)

    def forward(self, x, scale):
        return nn.functional.leaky_relu(self.norm(x), self.slope) * self.gain * scale + shift


def get_inputs():
    return [torch.rand(batch, width), 2.5]


def get_init_inputs():
    return [0.25]
'''
INPUTS = ["x", "gain", "norm_weight", "norm_bias", "norm_running_mean", "norm_running_var"]


def stoker(folder, *arguments):
    settings = {"STOKER_PYTHON": sys.executable, "STOKER_CACHE": str(folder), "STOKER_TRACE_SECONDS": "300"}
    command = [BUILD / "stoker", *arguments, "--device", "cpu"]
    run = subprocess.run(command, cwd=folder, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "block.py").write_text(SPEC)
    dims = ("--set", "batch=65536", "--set", "width=64")
    assert "reduced, on the emulator" in stoker(
        folder, "optimize", "block.py", *dims, "--candidates", "1", "--emit", "torch"
    )
    return folder


class Recorder:
    """Computes the op from the addresses that the kernel would get."""

    def __init__(self, plan, *_):
        self.shapes = {tensor["name"]: tensor["shape"] for tensor in plan["inputs"] + plan["outputs"]}

    def run(self, addresses, stream):
        assert stream == STREAM
        assert list(addresses) == [*INPUTS, "out", "workspace"]
        assert all(address % 16 == 0 for address in addresses.values())
        x, gain, weight, bias, mean, variance, out = (
            torch.frombuffer(
                (ctypes.c_float * torch.Size(shape).numel()).from_address(addresses[name]),
                dtype=torch.float32,
            ).view(shape)
            for name, shape in self.shapes.items()
        )
        normal = torch.nn.functional.batch_norm(x, mean, variance, weight, bias)
        out.copy_(torch.nn.functional.leaky_relu(normal, 0.25) * gain * 2.5 + 1)


@pytest.fixture(scope="module")
def emitted(folder):
    sys.path.insert(0, str(folder))
    try:
        return __import__("block_torch")
    finally:
        sys.path.pop(0)


@pytest.fixture
def on_host(emitted, monkeypatch):
    monkeypatch.setattr(emitted, "_Launcher", Recorder)
    monkeypatch.setattr(emitted, "_gpu_and_stream", lambda *_: (0, STREAM))


@pytest.fixture
def models(folder, emitted):
    model = runpy.run_path(str(folder / "block.py"))["Model"](0.25).eval()
    model.norm = torch.nn.BatchNorm1d(64).eval()
    for tensor in model.state_dict().values():
        tensor.copy_(torch.rand(tensor.shape))
    new = emitted.ModelNew(slope=0.25, affine=True)
    new.load_state_dict(model.state_dict())
    return model, new


@pytest.mark.usefixtures("on_host")
def test_model_new_stands_in_for_the_model(models):
    model, new = models
    assert copy.deepcopy(new).to("meta").gain.is_meta
    dense = torch.randn(65536, 64)
    misaligned, strided = torch.randn(65536 * 64 + 1)[1:].view(-1, 64), torch.randn(64, 65536).T
    for x in (dense, misaligned, strided):
        torch.testing.assert_close(new(x, scale=2.5), model(x, 2.5))
    with torch.no_grad():
        compiled = torch.compile(new, fullgraph=True, backend="aot_eager")
        torch.testing.assert_close(compiled(dense, 2.5), model(dense, 2.5))


def test_what_the_kernel_was_not_tuned_for_is_refused(emitted, models):
    new, x = models[1], torch.empty(65536, 64)
    refusals = {
        "block takes CUDA tensors, and these are on cpu": lambda: new(x, 2.5),
        r"block: x must have the shape \[65536, 64\], not \[3, 64\]": lambda: new(x[:3], 2.5),
        "block: x must be torch.float32, not torch.float16": lambda: new(x.half(), 2.5),
        "gain is on cpu, and the first input on meta": lambda: new(x.to("meta"), 2.5),
        "tuned for 2.5 as argument 2, not 3": lambda: new(x, 3),
        "takes the 2 arguments that get_inputs": lambda: new(x, 2.5, other=1),
        "tuned for slope=0.25, not 0.5": lambda: emitted.ModelNew(0.5),
        "in eval mode": lambda: new.train()(x, 2.5),
    }
    for message, call in refusals.items():
        with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
            call()
