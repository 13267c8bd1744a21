"""What the two forms of a PyTorch spec share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import torch

from ..arrays.convert import as_size
from ..arrays.operand import public_size
from ..errors import SpecError
from ..graph import formula
from ..graph.node import Values
from ..graph.trace import facts
from ..signature import Signature, long_dtype_name, short_dtype_name
from ..tracing import Dims, Spec, is_integer
from .program import Program
from .record import Recording, Run, record
from .sizes import Sizes

# A dim this small is a kernel size, a stride or an axis. As a symbol it would only slow PyTorch down.
_LARGEST_FIXED_DIM = 4


class Export(NamedTuple):
    recording: Recording
    program: Program

    def sizes(self, dims: Mapping[str, Any]) -> Sizes:
        return Sizes({symbol: dims[name] for name, symbol in self.recording.symbols.items()})


@dataclass(frozen=True)
class TorchSpec(Spec):
    library: ClassVar[str] = "PyTorch"
    # Models often have sizes that are no dims, and loading PyTorch takes longer than comparing this many.
    most_compared: ClassVar[int] = 64_000_000
    has_faithful_dims: ClassVar[bool] = False

    # A trace starts again whenever a dim proves to be fixed, and the export would be the same each time.
    _exports: dict[bool, Export] = field(default_factory=dict, init=False, compare=False)

    @property
    def latest_export(self) -> Export:
        return next(reversed(self._exports.values()))

    def exported(self, dims: Dims, run: Run) -> tuple[Export, Sizes]:
        """Also assumes of the dims what the export does."""
        free = {name: dim.value for name, dim in dims.found.items() if not dim.derived}
        symbolic = [name for name in free if dims.symbolic and free[name] > _LARGEST_FIXED_DIM]
        bound = facts().bindings
        facts().pin_all((name, free[name]) for name in free if name not in (*symbolic, *bound))
        if dims.symbolic not in self._exports:
            recording = record(run, self.source.path, free, symbolic)
            self._exports[dims.symbolic] = Export(recording, Program.of(recording))
        export = self._exports[dims.symbolic]
        formulas = {name: bound.get(name, formula.dim_formula(name, free[name])) for name in symbolic}
        sizes = export.sizes({name: public_size(size) for name, size in formulas.items()})
        for name, solution in export.recording.solutions.items():
            facts().equate(formulas[name], as_size(sizes.value(solution)))
            facts().less(1, formulas[name])  # PyTorch takes no symbol to be 1
        for branch in export.recording.branches:
            sizes.value(branch)
        return export, sizes

    @contextmanager
    def running_at(self, dims: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        with self.source.running(
            lambda name, item: dims.get(name, item) if is_integer(item) else item
        ) as names:
            yield names


def torch_dtype(name: str) -> Any:
    return getattr(torch, long_dtype_name(name))


def dtype_name(tensor: Any, what: str, line: int) -> str:
    name = short_dtype_name(str(tensor.dtype).removeprefix("torch."))
    if name is None:
        raise SpecError(f"{what} has the type {tensor.dtype}, which kernels do not take", line)
    return name


def require_tensors(results: list[Any], line: int) -> list[Any]:
    for result in results:
        if not isinstance(result, torch.Tensor):
            raise SpecError(
                f"the op must return a tensor or a tuple of them, not {type(result).__name__}", line
            )
    return results


def on_arrays(signature: Signature, call: Callable[[dict[str, Any]], list[Any]]) -> Signature:
    """The op as a function of NumPy's arrays. `call` takes its inputs as tensors, by name."""

    def function(**arrays: Values) -> tuple[Values, ...]:
        results = call({name: torch.from_numpy(array) for name, array in arrays.items()})
        return tuple(result.numpy(force=True) for result in results)

    return replace(signature, function=function)
