"""The rules of docs/graph.md, checked on the tracer's JSON with none of the tracer's code."""

import math
from fractions import Fraction

COMPARISONS = ("lt", "le", "eq", "ne")
ON_NUMBERS = ("neg", "abs", "sign", "add", "sub", "mul", "floordiv", "mod", "fmod", "pow", "max", "min")
ON_BITS = ("not", "and", "or", "xor", "shl", "shr")


def check_graph(graph):
    dims = {dim["name"]: Fraction(dim["value"]) for dim in graph["dims"]}

    def number(size):
        result = Fraction(eval(size, {}, dims) if isinstance(size, str) else size)
        assert result.denominator == 1, size
        return int(result)

    assert all(eval(condition, {}, dims) for condition in graph["conditions"])
    nodes = graph["nodes"]
    used = {output["node"] for output in graph["outputs"]}
    for k, node in enumerate(nodes):
        assert all(number(extent) > 0 for extent in node["shape"]), node
        assert all(arg < k for arg in node.get("args", []))
        used.update(node.get("args", []))
        check_node(node, [nodes[arg] for arg in node.get("args", [])], number)
    assert used == set(range(len(nodes)))
    for output in graph["outputs"]:
        node = nodes[output["node"]]
        assert node["shape"] == output["shape"]
        assert node["type"] == ("real" if "f" in output["dtype"] else output["dtype"])


def check_node(node, args, number):
    op, shape, types = node["op"], node["shape"], [arg["type"] for arg in args]
    if op in ("input", "constant", "size", "iota"):
        assert op == "input" or len(shape) == (op == "iota")
    elif op == "table":
        assert len(node["values"]) == math.prod(shape)
    elif op == "view":
        reaches = [(number(n) - 1) * number(s) for n, s in zip(shape, node["strides"], strict=True)]
        assert number(node["offset"]) + sum(min(reach, 0) for reach in reaches) >= 0
        last = number(node["offset"]) + sum(max(reach, 0) for reach in reaches)
        assert last < math.prod(map(number, args[0]["shape"]))
        assert types == [node["type"]]
    elif op == "concat":
        axis = node["axis"]
        assert sum(number(arg["shape"][axis]) for arg in args) == number(shape[axis])
        assert all(without(arg["shape"], [axis]) == without(shape, [axis]) for arg in args)
        assert set(types) == {node["type"]}
    elif op in ("gather", "scatter"):
        indices = args[1 if op == "gather" else 2 :]
        picked = node if op == "gather" else args[1]
        assert all(index["shape"] == indices[0]["shape"] and index["type"][0] in "iu" for index in indices)
        assert picked["shape"] == indices[0]["shape"] + args[0]["shape"][len(indices) :]
        assert picked["type"] == types[0] == node["type"]
    elif op == "reduce":
        assert shape == without(args[0]["shape"], node["axes"])
        assert node["axes"] and list(node["axes"]) == sorted(node["axes"])
        assert node["type"] == ("i64" if node["combine"].startswith("arg") else types[0])
    elif op in ("scan", "sort", "argsort"):
        assert shape == args[0]["shape"]
        assert node["type"] == ("i64" if op == "argsort" else types[0])
    elif op == "contract":
        check_contraction(node, args)
    else:
        assert all(arg["shape"] in (shape, []) for arg in args), (node, args)
        check_elementwise(op, node["type"], types)


def check_contraction(node, args):
    rank, left, right = len(node["shape"]), node["left"], node["right"]
    extents = dict(enumerate(node["shape"]))
    for loops, arg in zip((left, right), args, strict=True):
        assert len(set(loops)) == len(loops) and arg["type"] == node["type"]
        assert all(extents.setdefault(loop, n) == n for loop, n in zip(loops, arg["shape"], strict=True))
    assert {*left, *right} == set(range(len(extents))) and len(extents) > rank
    assert all(loop in left and loop in right for loop in range(rank, len(extents)))


def check_elementwise(op, result, types):
    if op == "where":
        assert types == ["bool", result, result]
    elif op in COMPARISONS:
        assert result == "bool" and types[0] == types[1] != "bool"
    elif op != "cast":
        assert set(types) == {result}
        assert result != "bool" if op in ON_NUMBERS else (result == "real") != (op in ON_BITS)


def without(shape, axes):
    return [extent for k, extent in enumerate(shape) if k not in axes]
