"""Runs specs on real NumPy, in double and single precision, and with every intermediate in 16 bits.

Standard input is a JSON list of jobs. Each names a file with a trial's inputs one after another, as 8-byte
floats or integers; the outputs go to that name + ".64", ".32" and ".16" in the same form.
"""

import ast
import json
import sys
import warnings
from pathlib import Path

import numpy as np


def load_function(job):
    tree = ast.parse(Path(job["spec"]).read_text())
    for statement in tree.body:
        if not isinstance(statement, ast.Assign):
            continue
        several = isinstance(statement.targets[0], ast.Tuple) and isinstance(statement.value, ast.Tuple)
        for place, target in enumerate(statement.targets[0].elts if several else statement.targets):
            if getattr(target, "id", None) in job["dims"]:
                value = ast.Constant(job["dims"][target.id])
                if several:
                    statement.value.elts[place] = value
                else:
                    statement.value = value
    names = {}
    exec(compile(ast.fix_missing_locations(tree), job["spec"], "exec"), names)
    return names[job["function"]]


def read_inputs(path, tensors, real):
    words = np.fromfile(path, np.int64)
    for tensor in tensors:
        own, words = np.split(words, [int(np.prod(tensor["shape"]))])
        dtype = tensor["dtype"]
        if dtype == "bool":
            own = own.astype(bool)
        elif dtype[0] in "iu":
            own = own.astype(f"{dtype[0]}{int(dtype[1:]) // 8}")
        else:
            own = own.view(np.float64).astype(np.float64 if dtype == "f64" else real)
        yield own.reshape(tensor["shape"])


def narrow_type(digits):
    """An array that rounds every float result to that many binary digits."""

    def plain(value):
        if isinstance(value, list | tuple):
            return type(value)(map(plain, value))
        return np.asarray(value) if isinstance(value, Narrow) else value

    def narrowed(value):
        if isinstance(value, list):
            return list(map(narrowed, value))
        value = np.asarray(value)
        if value.dtype.kind == "f":
            fraction, exponent = np.frexp(value.astype(np.float32))
            value = np.asarray(np.ldexp(np.rint(fraction * 2**digits), exponent - digits))
        return value.view(Narrow)

    class Narrow(np.ndarray):
        def __array_ufunc__(self, ufunc, method, *arguments, out=None, **options):
            return narrowed(getattr(ufunc, method)(*plain(arguments), **options))

        def __array_function__(self, function, types, arguments, options):
            return narrowed(function(*plain(arguments), **options))

        def mean(self, *arguments, **options):
            return np.mean(self, *arguments, **options)

        def var(self, *arguments, **options):
            return np.var(self, *arguments, **options)

    return Narrow


def main():
    warnings.simplefilter("ignore")
    for job in json.load(sys.stdin):
        function = load_function(job)
        narrow = narrow_type(job["digits"])
        for path in job["trials"]:
            for bits in (64, 32, 16) if job["digits"] else (64, 32):
                inputs = read_inputs(path, job["inputs"], np.float64 if bits == 64 else np.float32)
                results = function(*(x.view(narrow) if bits == 16 else x for x in inputs))
                results = results if len(job["real_outputs"]) > 1 else [results]
                words = [
                    np.asarray(result).astype(np.float64 if is_real else np.int64).tobytes()
                    for result, is_real in zip(results, job["real_outputs"], strict=True)
                ]
                Path(f"{path}.{bits}").write_bytes(b"".join(words))


main()
