"""Loads what `--emit torch` writes, with the fake driver in place of NVIDIA's."""

import ast
import ctypes
import importlib.util
from types import SimpleNamespace


class FakeDriver:
    """Its device memory is the host's."""

    def __init__(self, build, capability=90):
        self.library = ctypes.CDLL(str(build / "tests/cuda/libcuda.so.1"))
        self.library.fake_state.restype = ctypes.c_char_p
        self.library.fake_reset(capability)

    def state(self):
        return ast.literal_eval(self.library.fake_state().decode())

    def load(self, path):
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        module.ctypes = SimpleNamespace(**vars(ctypes) | {"CDLL": {"libcuda.so.1": self.library}.__getitem__})
        return module
