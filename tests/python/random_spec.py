"""Writes seeded random specs that between them use every primitive of the graph.

    python3 tests/python/random_spec.py SEED COUNT DIR

The files are DIR/random_SEED_K.py, and their paths are printed. A spec is a chain of steps at small odd dims.
Each step is tried on real NumPy, and kept if it is valid there and its result is small and finite.
"""

import random
import re
import sys
from pathlib import Path

import numpy as np
from scipy import special

MOST_ELEMENTS = 3000
LARGEST_VALUE = 200

# Each is one expression, or statements that set {y}. The operand that carries the chain on is {x}.
# {r}, {i} and {b} are real, integer and bool arrays that broadcast with it; {same} is real, and of its shape.
# {axis} is an axis of {x}, {n} that axis's size, and {index} a vector of valid indices into it.
ON_REALS = """
-{x}; abs({x}); np.sign({x}) * {r}; np.floor({x}); np.ceil({x}); np.trunc({x}); np.rint({x})
np.sqrt(abs({x}) + 0.5); np.cbrt(abs({x}) + 1)
np.exp(-abs({x})); np.exp2(np.tanh({x})); np.expm1(np.tanh({x}))
np.log({x} * {x} + 1); np.log2(abs({x}) + 1); np.log10(abs({x}) + 2)
np.log1p(abs({x})); np.sin({x}); np.cos({x})
np.tan(np.tanh({x})); np.arcsin(0.9 * np.tanh({x})); np.arccos(0.9 * np.sin({x})); np.arctan({x})
np.sinh({x}.clip(-2, 2)); np.cosh({x}.clip(-2, 2)); np.arcsinh({x}); np.arccosh(abs({x}) + 1.5)
np.arctanh(0.9 * np.cos({x})); special.erf({x}); special.erfc({x}); special.gammaln(abs({x}) + 1)
{x} + {r}; {x} - {r}; {x} * {r}; {r} - 0.5 * {x}
{x} / (abs({r}) + 1); {x} // 0.75; {x} % 1.5; np.fmod({x}, 1.25)
(abs({x}) + 0.5) ** np.tanh({r}); {x} ** 2; np.maximum({x}, {r}); np.minimum({x}, {r}); np.hypot({x}, {r})
np.arctan2({x}, abs({r}) + 0.5); np.logaddexp({x}, {r}); np.copysign({x}, {r}); np.where({b}, {x}, {r})
{x} < {r}; {x} >= 0.25; ({x}.clip(-9, 9) * 3).astype(np.int32); {x} + {i} % 5; {x} / {x}.shape[{axis}]
{x} * np.array({table}); {x} - {x}.mean({axis}, keepdims=True); {x}.var({axis}); {x}.mean({axes})
special.softmax({x}, {axis}); (1 + 0.1 * np.tanh({x})).prod({axis}); (1 + 0.1 * np.sin({x})).cumprod({axis})
{x} @ {matrix}; {x} @ {matrix}
np.einsum("...ij,...kj->...ik", {x}, {same}); np.tensordot({x}, {same}, ({axis}, {axis}))
np.concatenate([{x}, {same}], {axis}); np.stack([{same}, {x}], {axis})
{y} = {x}.copy() | {y}[{x} > {same}] *= 0.5
{y} = {x}.copy() | {y}[{slices}] += {same}[{slices}]
{y} = np.ones({x}.shape) | np.multiply.at({y}, ({lead}{index},), np.take(np.tanh({x}), {index}, {axis}))
"""
ON_INTEGERS = """
{x} + {i}; {x} - {i}; {x} * 3; -{x}; abs({x})
np.sign({x}); {x} // 3; {x} % 7; np.fmod({x}, 5); {x} // ({i} | 1)
{x} & {i}; {x} | 5; {x} ^ {i}; ~{x}; {x} << 2; {x} >> ({i} & 3); np.maximum({x}, {i}); ({x} % 4) ** ({i} & 3)
{x} == {i}; {x} % 3 != 0; {x} <= {i}; {x}.astype(np.int8); {x}.astype(np.uint8); {x}.astype(np.int64)
{x} % 16 * 0.25; {x} % 9 * {r}; {x} % 5 - {r}; {x}.astype(np.int32) @ {x}.astype(np.int32).mT
np.bincount({x}.ravel() % 5, minlength=5); {x} + np.arange({x}.shape[-1])
"""
ON_BOOLS = """
~{x}; {x} & {b}; {x} | {b}; {x} ^ {b}; {x}.any({axis}); {x}.all({axis}); {x}.sum({axes}); {x}.cumsum({axis})
np.where({x}, {r}, 0.5); np.where({x}, {same}, {r}); {x} * {r}; np.where({x}, {i}, 3)
"""
ON_NUMBERS = """
{x}.sum({axes}); {x}.sum({axis}, keepdims=True); {x}.max({axes}); {x}.min({axis}); {x}.argmax({axis})
{x}.argmin({axis}); {x}.cumsum({axis}); np.maximum.accumulate({x}, {axis}); np.minimum.accumulate({x}, {axis})
np.sort({x}, {axis}); np.argsort({x}, {axis}, kind="stable"); {x}.transpose({order}); {x}.T; {x}[{slices}]
{x}[{slices}]; {x}.reshape(-1); {x}.reshape({n}, -1); np.expand_dims({x}, {axis}); np.flip({x}, {axis})
np.roll({x}, 2, {axis}); np.repeat({x}, 2, {axis}); np.tile({x}, 2); np.tril({x}); np.pad({x}, (1, 2))
np.pad({x}, 1, "edge")
np.lib.stride_tricks.sliding_window_view({x}, 2, {axis}); np.take({x}, {index}, {axis})
np.take_along_axis({x}, {same}.argmax({axis}, keepdims=True), {axis}); np.diagonal({x})
{y} = np.zeros_like({x}) | {y}[{slices}] = {x}[{slices}]
{y} = {x}.copy() | {y}[{lead}{index}] = 1
{y} = np.zeros_like({x}) | np.add.at({y}, ({lead}{index},), np.take({x}, {index}, {axis}))
{y} = {x}.copy() | np.maximum.at({y}, ({lead}{index},), np.flip(np.take({x}, {index}, {axis})))
{y} = {x}.copy() | np.minimum.at({y}, ({lead}{index},), 1)
"""


def steps_in(text):
    return [step.strip() for step in re.split(r"[;\n]", text) if step.strip()]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(32))
        self.dims = dict(zip("ABC", self.random.sample([3, 5, 7, 9, 11, 13, 35], 3), strict=True))
        self.float_type = self.random.choice(["f32", "f32", "f32", "bf16", "f16"])
        self.values = {}
        self.inputs = {}
        self.lines = []

    def size(self, extent):
        return next((name for name, number in self.dims.items() if number == extent), str(extent))

    def annotation(self, dtype, shape):
        return f"{dtype}[{', '.join(map(self.size, shape))}]" if shape else dtype

    def new_input(self, kind, shape, length=0):
        """With `length`, its values are indices into an axis of that size."""
        name = f"in{len(self.inputs)}"
        if length:
            dtype, domain = "i32", f" in -{self.size(length)}..{self.size(length)}"
            value = self.numbers.integers(-length, length, shape, np.int32)
        elif kind == "f":
            dtype, domain, value = (
                self.float_type,
                self.random.choice(["", " in -2..2"]),
                self.numbers.normal(size=shape),
            )
        elif kind == "b":
            dtype, domain, value = "bool", "", self.numbers.random(shape) < 0.5
        else:
            dtype, domain, real = self.random.choice(
                [("i32", " in -50..50", "i4"), ("i8", "", "i1"), ("u8", "", "u1")]
            )
            value = self.numbers.integers(-50, 50, shape).astype(real)
        self.inputs[name] = self.annotation(dtype, shape) + domain
        self.values[name] = np.asarray(value)
        return name

    def partner(self, kind, shape):
        """An earlier value or a new input."""
        known = [
            name for name, value in self.values.items() if value.shape == shape and value.dtype.kind == kind
        ]
        return (
            self.random.choice(known) if known and self.random.random() < 0.6 else self.new_input(kind, shape)
        )

    def filled_in(self, step, x, y):
        choice, shape = self.random.choice, self.values[x].shape
        rank = len(shape)
        axis = self.random.randrange(rank)
        narrower = choice([shape, shape, shape[axis:], (*shape[:axis], 1, *shape[axis + 1 :])])
        makers = {
            "x": lambda: x,
            "y": lambda: y,
            "r": lambda: self.partner("f", narrower),
            "i": lambda: self.partner("i", narrower),
            "b": lambda: self.partner("b", narrower),
            "same": lambda: self.partner("f", shape),
            "matrix": lambda: self.partner("f", (shape[-1], choice(list(self.dims.values())))),
            "index": lambda: self.new_input("i", (choice([2, 5, 9]),), shape[axis]),
            "axis": lambda: axis,
            "n": lambda: f"{x}.shape[{axis}]",
            "lead": lambda: "np.s_[:], " * axis,
            "axes": lambda: tuple(sorted(self.random.sample(range(rank), self.random.randint(1, rank)))),
            "order": lambda: self.random.sample(range(rank), rank),
            "slices": lambda: ", ".join(
                choice([":", "1:", ":-1", "::2", "::-1", "1::3", "-2::-2", "1"]) for _ in shape
            ),
            "table": lambda: [self.random.randint(-8, 8) / 4 for _ in range(shape[-1])],
        }
        return step.format(**{key: makers[key]() for key in dict.fromkeys(re.findall(r"{(\w+)}", step))})

    def try_step(self, x):
        """The name of the new value, or None."""
        kind = self.values[x].dtype.kind
        own = {"f": ON_REALS, "b": ON_BOOLS}.get(kind, ON_INTEGERS)
        step = self.random.choice(
            steps_in(ON_NUMBERS if kind != "b" and self.random.random() < 0.45 else own)
        )
        y = f"v{len(self.lines)}"
        before = dict(self.values), dict(self.inputs)
        text = self.filled_in(step, x, y)
        lines = text.split(" | ") if step.startswith("{y}") else [f"{y} = {text}"]
        names = {"np": np, "special": special, **self.values}
        try:
            with np.errstate(all="raise"):
                exec("\n".join(lines), names)
            value = np.asarray(names[y])
        except (ValueError, IndexError, TypeError, ArithmeticError):
            value = np.zeros(0)
        is_tame = value.dtype.kind != "f" or (
            value.dtype == np.float64 and np.all(abs(value) < LARGEST_VALUE)
        )
        if not (0 < value.size <= MOST_ELEMENTS and value.ndim <= 4 and is_tame and value.dtype != np.uint64):
            self.values, self.inputs = before
            return None
        self.values[y] = value
        self.lines += lines
        return y

    def result_type(self, name):
        value = self.values[name]
        types = {"float64": self.float_type, "bool": "bool", "int8": "i8", "uint8": "u8", "int32": "i32"}
        return f'"{self.annotation(types.get(value.dtype.name, "i64"), value.shape)}"'

    def spec(self):
        shape = tuple(self.random.sample(list(self.dims.values()), self.random.choice([1, 2, 2, 2, 3])))
        chain = [self.new_input(self.random.choice("fffffib"), shape)]
        length = self.random.randint(3, 8)
        while len(chain) <= length and self.values[chain[-1]].ndim:
            chain += filter(None, [self.try_step(chain[-1])])
        results = [chain[-1], *([self.random.choice(chain[1:])] if self.random.random() < 0.25 else [])]
        parameters = "".join(f'    {name}: "{annotation}",\n' for name, annotation in self.inputs.items())
        body = "".join(f"    {line}\n" for line in self.lines)
        return (
            "import numpy as np\n"
            + ("from scipy import special\n" if "special" in body else "")
            + f"\n{', '.join(self.dims)} = {', '.join(map(str, self.dims.values()))}\n\n\n"
            f"def op(\n{parameters}) -> ({', '.join(map(self.result_type, results))}):\n"
            f"{body}    return {', '.join(results)}\n"
        )


def random_spec(seed, number):
    return Writer(f"{seed} {number}").spec()


def main():
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    seed, count, folder = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        path = folder / f"random_{seed}_{number}.py"
        path.write_text(random_spec(seed, number))
        print(path)


if __name__ == "__main__":
    main()
