"""Makes the spec's model with an operator in place of its forward."""

import inspect
import math
import re
import sys
import types
from collections.abc import Callable
from typing import Any

import torch


def _are_alike(given: Any, tuned: Any) -> bool:
    """A tensor's values are an input. Other objects have only their description to go by."""
    if isinstance(given, torch.Tensor) or isinstance(tuned, torch.Tensor):
        return type(given) is type(tuned) and given.shape == tuned.shape
    if isinstance(given, list | tuple) and isinstance(tuned, list | tuple):
        return len(given) == len(tuned) and all(map(_are_alike, given, tuned))
    return given == tuned or len({re.sub(r" at 0x\w+", "", repr(item)) for item in (given, tuned)}) == 1


def _require_tuned_settings(spec: Any, model: Any, args: Any, keywords: Any) -> None:
    """A stride or a scale is compiled into the kernel, and no shape would show another."""
    with torch.random.fork_rng(devices=[]):
        tuned_args: Any = getattr(spec, "get_init_inputs", list)()
    signature = inspect.signature(model.__init__)
    given, tuned = signature.bind(None, *args, **keywords), signature.bind(None, *tuned_args)
    given.apply_defaults()
    tuned.apply_defaults()
    for name, item in tuned.arguments.items():
        if not _are_alike(given.arguments[name], item):
            raise ValueError(f"ModelNew is tuned for {name}={item!r}, not {given.arguments[name]!r}")


def _model_class(operator: Callable[..., Any], binding: dict[str, Any]) -> Any:
    spec = sys.modules[f"stoker_spec_{id(operator)}"] = types.ModuleType(f"stoker_spec_{id(operator)}")
    spec.__file__ = globals().get("__file__", "spec.py")
    exec(compile("\n".join(binding["source"]), "<spec>", "exec"), vars(spec))
    model = getattr(spec, binding["class"])
    names = list(inspect.signature(model.forward).parameters)[1:]
    count = len(binding["arguments"])
    fixed = {
        k: eval(text, {"inf": math.inf}) for k, text in enumerate(binding["arguments"]) if text is not None
    }
    paths = [path.split(".") for path in binding["state"]]

    class ModelNew(model):  # type: ignore[misc, valid-type]
        """It has the model's parameters, so it is built from the same seed and loads the same state."""

        def __init__(self, *args: Any, **keywords: Any) -> None:
            _require_tuned_settings(spec, model, args, keywords)
            super().__init__(*args, **keywords)
            self.eval()
            # A plain attribute would stay behind when the model moves to a GPU.
            for *modules, name in paths:
                owner = self.get_submodule(".".join(modules))
                if name in vars(owner):
                    owner.register_buffer(name, vars(owner).pop(name), persistent=False)

        def forward(self, *args: Any, **keywords: Any) -> Any:
            if self.training:
                raise RuntimeError("ModelNew computes the model in eval mode; call .eval()")
            given = [*args, *(keywords[name] for name in names[len(args) : count] if name in keywords)]
            if not len(given) == len(args) + len(keywords) == count:
                raise TypeError(f"ModelNew takes the {count} arguments that get_inputs() lists")
            for k, item in fixed.items():
                if given[k] != item:
                    raise ValueError(f"ModelNew is tuned for {item!r} as argument {k + 1}, not {given[k]!r}")
            inputs = [item for k, item in enumerate(given) if k not in fixed]
            for path in paths:
                held = self
                for name in path:
                    held = getattr(held, name)
                inputs.append(held)
            results = operator(*inputs)
            if not binding["results"]:
                return results
            several = results if isinstance(results, tuple) else (results,)
            return list(several) if binding["results"] == "list" else several

    return ModelNew
