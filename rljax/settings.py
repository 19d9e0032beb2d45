"""Dataclass fields that carry their own help text and valid range.

Flags, `--help`, sweeps and validation are all generated from these fields.
"""

import copy
import dataclasses
import functools
import inspect
import math
import numbers
import typing
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from rljax.errors import InputError, call_user, unknown

INT32_MAX = 2**31 - 1


class Range(NamedTuple):
    """The values that a number may take, as a test and in words."""

    holds: Callable[[float], bool]
    words: str
    most: int = INT32_MAX  # For a whole number.


POSITIVE = Range(lambda x: x > 0, "positive")
NON_NEGATIVE = Range(lambda x: x >= 0, "zero or more")
CAPACITY = POSITIVE._replace(most=10**18)  # Its owner refuses more, with the memory that it needs.
SEED = NON_NEGATIVE._replace(most=2**32 - 1)
UNIT = Range(lambda x: 0 <= x <= 1, "in [0, 1]")


def setting(
    default: Any,
    doc: str,
    within: Range | None = None,
    *,
    static: bool = False,
    choices: Collection[str] | None = None,
    if_scheduled: Mapping[str, float] | None = None,
) -> Any:
    """Declares a field of an agent or an environment.

    Args:
        default: The value when none is given.
        doc: One sentence for `--help`.
        within: The valid range of a number, or of each number in a tuple.
        static: Whether the value fixes a shape or picks a branch. Other fields are traced, so
            changing them never recompiles.
        choices: The strings that the field accepts.
        if_scheduled: The values of the fields that a schedule in this one replaces.
    """
    metadata = {"doc": doc, "within": within, "choices": choices, "if_scheduled": if_scheduled}
    return struct.field(pytree_node=not static and not choices, default=default, metadata=metadata)


def derived(*, static: bool = False) -> Any:
    """Declares a field that `__post_init__` works out from the others. It is not a setting."""
    options: Any = {"default": None, "repr": False, "kw_only": True, "metadata": {"derived": True}}
    return struct.field(pytree_node=not static, **options)


class Configurable(struct.PyTreeNode):
    """A frozen pytree of settings. A subclass changes a default by assigning it: `gamma = 0.9`."""

    # JAX counts two dataclasses with equal static fields as one structure, so `jit` would now and
    # then run one class's program for another. This field keeps them apart.
    _class: Any = derived(static=True)

    def __init_subclass__(cls, **options: Any) -> None:
        cls._class = cls
        annotations = inspect.get_annotations(cls)
        inherited: dict[str, dataclasses.Field] = {}
        for base in reversed(cls.__mro__[1:]):
            inherited |= getattr(base, "__dataclass_fields__", {})
        for name, field in inherited.items():
            value = inspect.getattr_static(cls, name, field.default)
            is_new = value is not field.default or name in annotations
            if is_new and not isinstance(value, dataclasses.Field):
                field = copy.copy(field)
                field.default = value
                setattr(cls, name, field)
                annotations.setdefault(name, field.type)
        cls.__annotations__ = annotations
        super().__init_subclass__(**options)


def own_fields(owner: Any) -> list[dataclasses.Field]:
    """A dataclass's fields, without the derived ones."""
    return [field for field in dataclasses.fields(owner) if "derived" not in field.metadata]


class Setting(NamedTuple):
    """What is known about one field."""

    name: str
    default: Any
    kind: type | None  # bool, int, float, str or tuple; None when text cannot spell the value
    optional: bool = False
    doc: str = ""
    within: Range | None = None
    choices: Collection[str] | None = None
    takes_objects: bool = False  # Whether Python may pass an object in place of a name.
    takes_schedules: bool = False  # Whether it may be a function of the steps so far.
    if_scheduled: Mapping[str, float] | None = None

    def parse(self, text: str) -> Any:
        """Reads the value from command-line text."""
        if self.kind is None:
            raise InputError(f"{self.name} can only be set from Python")
        if self.optional and text.lower() == "none":
            return None
        try:
            return _PARSERS[self.kind](text.strip())
        except ValueError, KeyError, OverflowError:
            raise self._mistyped(text) from None

    def clean(self, value: Any) -> Any:
        """Returns `value` as this field's own type, or raises `InputError`."""
        if self.kind is None or (value is None and self.optional) or _is_traced(value):
            return value
        if self.takes_schedules and callable(value):
            self._clean_number(call_user(f"{self.name}'s schedule", value, np.int32(0)))
            return _as_pytree(value)
        if self.kind is tuple:
            if not isinstance(value, tuple | list):
                raise self._mistyped(value)
            return tuple(self._replace(kind=int).clean(item) for item in value)
        if self.kind is str:
            if not isinstance(value, str) and (value is None or not self.takes_objects):
                raise self._mistyped(value)
            if self.choices and isinstance(value, str) and value not in self.choices:
                raise unknown(self.name, value, self.choices)
            return value
        return self._clean_number(value)

    def _clean_number(self, value: Any) -> Any:
        assert self.kind is not None
        if getattr(value, "shape", None) == ():
            value = value.item()
        if not isinstance(value, numbers.Real) or not math.isfinite(value):
            raise self._mistyped(value)
        if self.kind(value) != value:
            raise self._mistyped(value)
        if self.within and not self.within.holds(float(value)):
            raise InputError(f"{self.name} must be {self.within.words}, not {value}")
        most = self.within.most if self.within else INT32_MAX
        if self.kind is int and abs(float(value)) > most:
            raise InputError(f"{self.name} must be at most {most:,}, not {value:,}")
        if abs(float(value)) > float(np.finfo(np.float32).max):
            raise InputError(f"{self.name} must fit a 32-bit float, and {value} does not")
        return self.kind(value)

    def _mistyped(self, value: Any) -> InputError:
        return InputError(f"{self.name} must be {_KIND_WORDS[self.kind]}, not {value!r}")


def _parse_int(text: str) -> int:
    number = float(text)  # Takes 1e6 as well as 1_000_000.
    if not number.is_integer():
        raise ValueError(text)
    return int(number)


_PARSERS: dict[type, Callable[[str], Any]] = {
    bool: lambda text: {"true": True, "1": True, "false": False, "0": False}[text.lower()],
    int: _parse_int,
    float: float,
    str: str,
    tuple: lambda text: tuple(map(_parse_int, text.replace("x", ",").split(","))) if text else (),
}
_KIND_WORDS: dict[type | None, str] = {
    bool: "true or false",
    str: "text",
    int: "a whole number",
    float: "a finite number",
    tuple: "a list of whole numbers",
}


def _is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def settings_of(owner: Any) -> dict[str, Setting]:
    """Describes every field of a dataclass, or of an instance of one, by name."""
    return _settings_of_class(owner if isinstance(owner, type) else owner.__class__)


@functools.cache
def _settings_of_class(cls: type) -> dict[str, Setting]:
    hints = typing.get_type_hints(cls)
    described = {}
    for field in own_fields(cls):
        members = _members(hints[field.name])
        kinds = (tuple if member == tuple[int, ...] else member for member in members)
        is_traced = field.metadata.get("pytree_node", True)
        described[field.name] = Setting(
            name=field.name,
            default=field.default,
            kind=next((kind for kind in kinds if kind in _PARSERS), None),
            optional=type(None) in members,
            takes_objects=bool({*members} - {str, type(None)}),
            takes_schedules=float in members and is_traced and hasattr(cls, "act"),
            if_scheduled=field.metadata.get("if_scheduled"),
            doc=field.metadata.get("doc", ""),
            within=field.metadata.get("within"),
            choices=field.metadata.get("choices"),
        )
    return described


def _members(hint: Any) -> list[Any]:
    """The types that an annotation allows, through any unions and `type` aliases."""
    if isinstance(hint, typing.TypeAliasType):
        return _members(hint.__value__)
    if isinstance(hint, typing.Union):  # type: ignore[arg-type]
        return [member for part in typing.get_args(hint) for member in _members(part)]
    return [hint]


def find_setting(owner: Any, name: str) -> Setting:
    """Looks up a field of the dataclass instance `owner`."""
    known = settings_of(owner)
    if name not in known:
        raise unknown(f"setting of {type(owner).__name__}", name, known)
    return known[name]


def cleaned[T](owner: T, **changes: Any) -> T:
    """Returns a copy of a dataclass with `changes` made and every field checked."""
    values = {name: getattr(owner, name) for name in settings_of(owner)} | changes
    checked = {name: find_setting(owner, name).clean(value) for name, value in values.items()}
    return copy.replace(owner, **checked)  # type: ignore[arg-type]


def build[T](cls: type[T], values: Mapping[str, Any]) -> T:
    """Makes a checked dataclass from those of `values` that are its fields."""
    return cleaned(cls(**{name: values[name] for name in settings_of(cls) if name in values}))


def schedules_of(owner: Any) -> dict[str, Setting]:
    """The fields that hold a schedule in place of a number."""
    held = [field.name for field in own_fields(owner) if callable(getattr(owner, field.name))]
    return {name: x for name in held if (x := settings_of(owner)[name]).takes_schedules}


def traceable[T: Configurable](owner: T) -> T:
    """Makes each schedule a pytree, so that its owner can be an argument of `jit`."""
    changes = {name: _as_pytree(getattr(owner, name)) for name in schedules_of(owner)}
    return owner.replace(**changes) if changes else owner


def at_step[T: Configurable](owner: T, steps: Any) -> T:
    """Replaces each schedule by its value after so many environment steps."""
    changes: dict[str, Any] = {}
    for name, field in schedules_of(owner).items():
        changes |= {name: jnp.float32(getattr(owner, name)(steps)), **(field.if_scheduled or {})}
    return owner.replace(**changes) if changes else owner


def _as_pytree(schedule: Callable[..., Any]) -> Callable[..., Any]:
    is_one = isinstance(schedule, jax.tree_util.Partial)
    return schedule if is_one else jax.tree_util.Partial(schedule)
