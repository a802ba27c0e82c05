"""Fitted models to and from named arrays, which is all that a model file may hold.

A model is a tree of frozen dataclasses over arrays and numbers. An array's name is its path in
that tree, so renaming a field changes the model format.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args

import numpy as np

Model = TypeVar("Model")


def to_arrays(model: Any, prefix: str = "") -> dict[str, np.ndarray]:
    arrays = {}
    for field in fields(model):
        name, value = prefix + field.name, getattr(model, field.name)
        if get_args(field.type):
            arrays[f"{name}.kind"] = np.array(type(value).__name__)
        arrays |= to_arrays(value, f"{name}.") if is_dataclass(value) else {name: np.asarray(value)}
    return arrays


def from_arrays(kind: type[Model], arrays: Mapping[str, np.ndarray], prefix: str = "") -> Model:
    """Only the types that `kind` declares can come out, whatever the file says."""
    values: dict[str, Any] = {}
    for field in fields(kind):  # type: ignore[arg-type]
        name = prefix + field.name
        declared: Any = field.type
        if choices := get_args(declared):
            declared = {choice.__name__: choice for choice in choices}[str(arrays[f"{name}.kind"])]
        if declared is np.ndarray:
            values[field.name] = arrays[name]
        elif declared in (bool, int, float, str):
            values[field.name] = declared(arrays[name])
        else:
            values[field.name] = from_arrays(declared, arrays, f"{name}.")
    return kind(**values)
