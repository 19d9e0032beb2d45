"""Looking into objects and classes, past decorators and what libraries add to them."""

import argparse
import contextlib
import dataclasses
import functools
import inspect
import itertools
import types
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from rljax.settings import own_fields
from rljax.user_code import functions
from rljax.user_code.accesses import Access, Step, accesses
from rljax.user_code.owners import is_users, users_classes
from rljax.user_code.values import text_of

ABSENT = object()
ARRAYS: tuple[type, ...] = np.ndarray, np.generic, jax.Array
MUTABLE: tuple[type, ...] = list, dict, set, deque, bytearray, np.ndarray


def is_dataclass_instance(value: Any) -> bool:
    """Whether a value is an instance of a dataclass, and not the class."""
    return dataclasses.is_dataclass(value) and not inspect.isclass(value)


def is_named_by_library(value: Any) -> bool:
    """Whether a value is a library's function, of which its name says all."""
    if inspect.isclass(value):
        return not is_users(value)
    if type(value) in (types.MethodType, functools.partial):
        return False
    if not callable(value) or is_users(value) or is_users(type(value)):
        return False
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    is_made = not isinstance(name, str) or "<locals>" in name
    return not is_made and all(is_named_by_library(part) for part in behind(value) or [])


def functions_in(value: Any, depth: int = 0) -> list[Any]:
    """A function, and those behind any properties and decorators."""
    found = [value] if inspect.isfunction(value) else []
    for part in (depth < 8 and behind(value)) or ():
        found += functions_in(part, depth + 1)
    return found


def behind(value: Any) -> list[Any] | None:
    """What stands behind a method, a property or a library's decorator, the main part first."""
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.cached_property):
        return [value.func]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if inspect.isclass(value) or inspect.ismodule(value) or isinstance(value, functools.partial):
        return None
    held = getattr(value, "__dict__", {})
    if "__wrapped__" in held and not is_users(type(value)):  # A custom gradient has more parts.
        rules = (x for _, x in sorted(held.items()) if x is not held["__wrapped__"])
        return [held["__wrapped__"], *(x for x in rules if inspect.isfunction(x) and is_users(x))]
    is_flax_property = type(value).__name__.endswith("DescriptorWrapper") and "wrapped" in held
    return [held["wrapped"]] if is_flax_property else None


def parts_of(value: Any) -> dict[Step, Any]:
    """What an object holds. A library's logger, file or random generator shows nothing."""
    if isinstance(value, functools.partial):
        held = {"func": value.func, "args": value.args, "keywords": value.keywords}
    elif isinstance(value, Mapping):
        keys = {_key(key): item for key, item in value.items()}
        return {Step(key, is_item=True): keys[key] for key in sorted(keys, key=repr)}
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        held = dict(zip(value._fields, value, strict=True))
    elif isinstance(value, tuple | list | deque | set | frozenset):
        is_unordered = isinstance(value, set | frozenset)
        items = sorted(value, key=lambda item: repr(_key(item))) if is_unordered else value
        return {Step(number, is_item=True): item for number, item in enumerate(items)}
    elif is_dataclass_instance(value):
        held = _lasting(value, {name: getattr(value, name, None) for name in _field_names(value)})
    elif is_users(type(value)) or isinstance(value, types.SimpleNamespace | argparse.Namespace):
        held = lasting_attributes(value)
    elif hasattr(type(value), "get_params"):  # As scikit-learn's estimators have.
        held = value.get_params(deep=False)
    else:
        held = {}
    return {Step(name): part for name, part in held.items()}


def _key(key: Any) -> Any:
    """A dict's key, or a text for it that holds no address."""
    if isinstance(key, str | int):
        return key
    return text_of(key, Path.cwd()) or getattr(key, "__qualname__", type(key).__name__)


def part_at(value: Any, step: Step) -> Any:
    """The data at one step from a value. A method needs its whole owner, so it counts as absent."""
    if step.is_item:
        return value.get(step.key) if isinstance(value, Mapping) else ABSENT
    if inspect.ismodule(value):
        return vars(value).get(step.key, ABSENT) if is_users(value) else ABSENT
    if inspect.isclass(value):
        found = inspect.getattr_static(value, step.key, ABSENT) if is_users(value) else ABSENT
        return ABSENT if hasattr(type(found), "__get__") else found
    parts = {} if isinstance(value, Mapping | list | set | deque) else parts_of(value)
    if step in parts or is_users(type(value)) or isinstance(value, ARRAYS):
        return parts.get(step, ABSENT)
    # Flags and configurations, such as absl's, look their values up.
    if hasattr(type(value), "__getattr__") or step.key == "value":
        with contextlib.suppress(Exception):
            return ABSENT if callable(found := getattr(value, step.key)) else found
    return ABSENT


def _field_names(owner: Any) -> list[str]:
    is_flax = issubclass(owner if inspect.isclass(owner) else type(owner), nn.Module)
    return [f.name for f in own_fields(owner) if not (is_flax and f.name in ("parent", "name"))]


def field_defaults(kind: type) -> dict[str, Any]:
    """The fields of a dataclass or a named tuple, each with its default or what makes that."""
    if not dataclasses.is_dataclass(kind):
        defaults = getattr(kind, "_field_defaults", {})
        return {name: defaults.get(name) for name in getattr(kind, "_fields", ())}
    fields, missing = kind.__dataclass_fields__, dataclasses.MISSING
    options = {
        name: (fields[name].default, fields[name].default_factory) for name in _field_names(kind)
    }
    return {
        name: next((x for x in pair if x is not missing), None) for name, pair in options.items()
    }


def added_fields(kind: type) -> set[str]:
    """The fields that a class adds to those of its bases."""
    inherited = (getattr(base, "__dataclass_fields__", {}) for base in kind.__bases__)
    return field_defaults(kind).keys() - set(itertools.chain(*inherited))


def is_added_by_library(kind: type, name: str, member: Any) -> bool:
    """Whether a member is the bookkeeping of dataclasses, enums, named tuples or Flax."""
    if name.startswith("_"):
        has_private_ones = issubclass(kind, tuple | nn.Module) and not name.isupper()
        return (
            has_private_ones
            or name.endswith("_")
            or name in ("_abc_impl", "_class", "_flax_dataclass", "_is_protocol")
        )
    is_flax = name in ("replace", "scope", "parent", "name") and dataclasses.is_dataclass(kind)
    return is_flax or inspect.ismemberdescriptor(member)


def lasting_attributes(instance: Any) -> dict[str, Any]:
    """An object's attributes, without those that its own methods change as it runs."""
    members = dict(inspect.getmembers_static(type(instance)))
    slots = (name for name, member in members.items() if inspect.ismemberdescriptor(member))
    held = {name: getattr(instance, name, None) for name in slots if not name.startswith("__")}
    for name, value in sorted(getattr(instance, "__dict__", {}).items()):
        if not isinstance(members.get(name), functools.cached_property):
            held[name] = value
    return _lasting(instance, held)


def _lasting(instance: Any, held: dict[str, Any]) -> dict[str, Any]:
    for access in own_writes(type(instance), while_running=True):
        name, is_replaced = access.steps[0].key, access.kind == "assigns" and len(access.steps) == 1
        if is_replaced or isinstance(held.get(name), MUTABLE):
            held.pop(name, None)
    return held


def own_writes(kind: type, while_running: bool) -> Iterator[Access]:
    """What the methods of a class write to `self`, perhaps without those that only set it up."""
    methods: dict[str, list[Any]] = {}
    is_environment = hasattr(kind, "step") and hasattr(kind, "reset")
    for base in kind.__mro__ if is_environment and while_running else users_classes(kind):
        for name, member in vars(base).items():
            methods.setdefault(name, []).extend(f.__code__ for f in functions_in(member))
    due = list(methods)
    if while_running:  # An environment's other methods may be setters of its options.
        running = ["step", "reset", "render", "close"] if is_environment else due
        due = [name for name in running if name not in ("__init__", "__post_init__", "setup")]
    for name in due:
        for code in methods.pop(name, ()):
            due += [name for part in functions.nested(code) for name in part.co_names]
            for access in accesses(code):
                is_own = code.co_varnames[:1] == (access.name,) and not access.is_global
                if is_own and access.steps and access.kind != "reads":
                    yield access


def cells_of(function: Any) -> dict[str, Any]:
    """The cells of the variables that a function encloses, by name."""
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def contents_of(cell: Any) -> Any:
    """The value of an enclosed variable."""
    try:
        return cell.cell_contents
    except ValueError:  # The variable has not been assigned yet.
        return ABSENT
