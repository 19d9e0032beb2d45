"""From an agent or an environment to every function, class and value of the user's that it uses."""

import contextlib
import importlib.util
import inspect
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rljax.user_code import functions, objects
from rljax.user_code.accesses import Access, accesses, imports
from rljax.user_code.objects import ABSENT, ARRAYS, MUTABLE
from rljax.user_code.owners import is_users, is_users_file, library_of, users_classes
from rljax.user_code.records import Record, digest
from rljax.user_code.values import text_of

_MAX_ITEMS = 50  # Of a dict whose items get an entry each.
# No result depends on these members of a class.
_UNRUN = {"render", "close", "metadata", "__repr__", "__str__", "__annotate_func__"}


def record(settings: Mapping[str, Any], sources: Mapping[str, Any] | None = None) -> Record:
    """Records the code that some values hold, and all that it reads.

    Args:
        settings: Values by name, whose own numbers and arrays are recorded elsewhere.
        sources: Values by name, to record in full.
    """
    varying: set[Any] = set()
    while True:  # A function that is met late may write what an earlier one reads.
        walk, known = _Walk(varying), len(varying)
        for name, value in settings.items():
            walk.add_setting(name, value)
        for name, value in (sources or {}).items():
            walk.add(name, value)
        walk.finish()
        if len(varying) == known:
            return walk.entries


class _Walk:
    """One pass over everything that can be reached. It calls none of the user's functions."""

    def __init__(self, varying: set[Any]) -> None:
        self.entries: Record = {}
        # The ids of the containers that the code mutates, and the places that it assigns to.
        self._varying = varying
        self._seen: dict[Any, Any] = {}  # It holds the objects, so that no id is used twice.
        self._due: deque[tuple[str, Any, str | None, Path]] = deque()
        self._counts: dict[str, int] = {}
        self._project = Path.cwd()

    def add_setting(self, name: str, value: Any) -> None:
        """Looks for code in a value whose data needs no entry."""
        if value is None or isinstance(value, (bool, int, float, str, *ARRAYS)):
            return
        if isinstance(value, tuple | list | Mapping) or objects.is_dataclass_instance(value):
            if not self._is_new(value):
                return
            self._add_classes(type(value), with_defaults=False)
            for step, part in objects.parts_of(value).items():
                self.add_setting(f"{name}{step}", part)
        elif hasattr(value, "get_params") and not inspect.isclass(value):
            self._add_classes(type(value), with_defaults=False)
            self.add_setting(name, value.get_params(deep=False))
        elif not objects.is_named_by_library(value):
            self.add(name, value)

    def add(self, name: str, value: Any, library: str | None = None) -> None:
        """Notes a value to record. `library` is the one in whose inner workings it was found."""
        if id(value) not in self._varying:
            self._due.append((name, value, library, self._project))

    def finish(self) -> None:
        """Records what is due, and all that this leads to."""
        while self._due:
            name, value, library, self._project = self._due.popleft()
            self._visit(name, value, library)

    def _put(self, name: str, text: Any, library: str | None = None) -> None:
        count = self._counts[name] = self._counts.get(name, 0) + 1
        self.entries[name if count == 1 else f"{name} ({count})"] = (
            {library: text} if library else text
        )

    def _is_new(self, value: Any, key: Any = None) -> bool:
        is_new = (id(value), key) not in self._seen
        self._seen[id(value), key] = value
        return is_new

    def _visit(self, name: str, value: Any, library: str | None) -> None:
        is_small_dict = isinstance(value, dict) and len(value) <= _MAX_ITEMS
        if not is_small_dict and (text := text_of(value, self._project)) is not None:
            # A library's numbers are the user's arguments. The rest may change with its version.
            self._put(name, text, None if isinstance(value, (int, float, *ARRAYS)) else library)
        elif inspect.isfunction(value) and is_users(value):
            self._put(name, functions.digests(value))
            if self._is_new(value):
                self._add_uses(name, value)
        elif inspect.isclass(value) or objects.is_named_by_library(value):
            self._put(name, value.__name__, library)
            if inspect.isclass(value):
                self._add_classes(value, with_defaults=True)
        elif inspect.ismodule(value):
            self._put(name, "a module", library)
        elif (wrapped := objects.behind(value)) is not None:
            for part in wrapped if self._is_new(value) else wrapped[:1]:
                self._visit(name, part, library)
            self._put_decorator_arguments(name, value)
        elif inspect.isfunction(value):
            self._visit_closure(name, value)
        else:
            self._visit_object(name, value, library)

    def _put_decorator_arguments(self, name: str, wrapper: Any) -> None:
        """Such as the `in_axes` of `jax.vmap`."""
        cells = objects.cells_of(wrapper) if inspect.isfunction(wrapper) else {}
        for variable, cell in cells.items():
            value = objects.contents_of(cell)
            if isinstance(value, int | float | tuple) and (text := text_of(value, self._project)):
                self._put(f"{name}: {variable}", text, library_of(wrapper))
            elif inspect.isfunction(value) and not is_users(value) and self._is_new(cell, name):
                self._put_decorator_arguments(name, value)  # It has several layers.

    def _visit_closure(self, name: str, function: Any) -> None:
        """`optax.adam(1e-3)` and `optax.adam(1e-4)` differ only in what their functions enclose."""
        library, maker = library_of(function), function.__qualname__.partition(".")[0]
        self._put(name, function.__qualname__, library)
        for variable, cell in objects.cells_of(function).items():
            if self._is_new(cell) and (value := objects.contents_of(cell)) is not ABSENT:
                self.add(f"{name.partition(': ')[0]}: {maker}.{variable}", value, library)

    def _visit_object(self, name: str, value: Any, library: str | None) -> None:
        kind, parts = type(value), objects.parts_of(value)
        if isinstance(value, dict | list | set | frozenset | deque) or kind is tuple:
            lasting = (step for step in parts if (id(value), step.key) not in self._varying)
            self._put(name, f"#{digest(''.join(map(str, lasting)))}", library)
        elif is_users(kind):
            self._put(name, kind.__name__)
        else:  # Gymnasium's spaces keep a random generator beside what they print.
            is_space = kind.__module__.startswith("gymnasium.spaces")
            self._put(
                name, f"#{digest(repr(value))}" if is_space else kind.__name__, library_of(value)
            )
        if self._is_new(value, "parts"):
            self._add_classes(kind, with_defaults=False)
            for step, part in parts.items():
                if (id(value), step.key) not in self._varying:
                    self.add(f"{name}{step}", part, library)

    def _add_classes(self, kind: type, with_defaults: bool) -> None:
        """An instance has its own values, so defaults count only where code can make another."""
        for base in users_classes(kind):
            fields = objects.field_defaults(base)
            if with_defaults and self._is_new(base, "defaults"):
                for name, default in fields.items():
                    self.add(f"{base.__name__}.{name}", default)
            if self._is_new(base):
                self._add_members(base, fields)

    def _add_members(self, kind: type, fields: Mapping[str, Any]) -> None:
        for access in objects.own_writes(kind, while_running=False):
            shared = inspect.getattr_static(kind, access.steps[0].key, None)
            is_in_place = access.kind == "mutates" or len(access.steps) > 1
            if is_in_place and isinstance(shared, MUTABLE):
                self._varying.add(id(shared))
        outline = [base.__name__ for base in kind.__bases__]
        outline += [name for name in fields if name in objects.added_fields(kind)]
        for name, member in sorted(vars(kind).items()):
            is_method = any(map(is_users, objects.functions_in(member)))
            if name in _UNRUN or name in fields or (id(kind), name) in self._varying:
                continue
            if is_method or not objects.is_added_by_library(kind, name, member):
                self.add(f"{kind.__name__}.{name}", member)
                is_override = any(hasattr(base, name) for base in kind.__bases__)
                outline += [name] * (is_method or is_override)
        self._put(f"class {kind.__name__}", f"#{digest(repr(outline))}")

    def _add_uses(self, owner: str, function: Any) -> None:
        """Notes the globals, enclosed variables, defaults and imports that a function reads."""
        code, cells = function.__code__, objects.cells_of(function)
        if "__file__" in function.__globals__:
            self._project = Path(function.__globals__["__file__"]).absolute().parent
        positional = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(positional, reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
        mentioned = sorted({name for part in functions.nested(code) for name in part.co_names})

        for access in sorted(accesses(code), key=lambda access: access.kind == "reads"):
            if access.name.startswith("__"):
                continue
            name, key = access.name, access.name
            if access.is_global:
                holder, value = function.__globals__, function.__globals__.get(name, ABSENT)
            elif name in cells:
                name, holder, value = (
                    f"{owner}'s {name}",
                    cells[name],
                    objects.contents_of(cells[name]),
                )
            else:
                name, holder, value = f"{owner}'s {name}", function, defaults.get(name, ABSENT)
            self._use(access, name, (id(holder), key), value, mentioned)
        for module in filter(None, (_users_import(name, function) for name in imports(code))):
            self._add_module(module.__name__, module, mentioned)

    def _use(self, access: Access, name: str, place: Any, value: Any, mentioned: list[str]) -> None:
        """Follows `args.reward` as far as it goes, so that the rest of `args` does not count."""
        steps = list(access.steps)
        while steps and place not in self._varying and id(value) not in self._varying:
            part = objects.part_at(value, steps[0])
            if part is ABSENT and (access.kind != "assigns" or len(steps) > 1):
                break
            step, holder = steps.pop(0), vars(value) if inspect.ismodule(value) else value
            if value is not ABSENT:
                name, place, value = f"{name}{step}", (id(holder), step.key), part
            else:
                return
        if place in self._varying or id(value) in self._varying:
            return
        if access.kind == "assigns" and not steps:
            self._varying.add(place)
        elif access.kind == "mutates" and not steps and isinstance(value, MUTABLE):
            self._varying.add(id(value))
        elif inspect.ismodule(value):
            self._add_module(name, value, mentioned)
        elif value is not ABSENT and self._is_new(None, place):
            self.add(name, value)

    def _add_module(self, name: str, module: Any, mentioned: list[str]) -> None:
        """Takes those of a module's names that the function mentions anywhere."""
        names = vars(module) if is_users(module) else {}
        for key in filter(names.__contains__, mentioned):
            place = id(names), key
            if (
                not key.startswith("__")
                and place not in self._varying
                and self._is_new(None, place)
            ):
                if inspect.ismodule(names[key]):
                    self._add_module(f"{name}.{key}", names[key], mentioned)
                else:
                    self.add(f"{name}.{key}", names[key])


def _users_import(name: str, function: Callable[..., Any]) -> Any:
    """Imports a module that a function would import, if it is the user's."""
    with contextlib.suppress(Exception):  # If the function gets that far, it will fail by itself.
        name = importlib.util.resolve_name(name, function.__globals__.get("__package__"))
        spec: Any = importlib.util.find_spec(name.partition(".")[0])
        place = spec.origin if spec.has_location else spec.submodule_search_locations[0]
        if is_users_file(place):
            return importlib.import_module(name)
    return None
