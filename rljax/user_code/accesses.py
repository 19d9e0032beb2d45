"""What a function reads and writes beyond its own body, as its bytecode shows."""

import functools
from collections.abc import Iterator
from types import CodeType
from typing import Any, Literal, NamedTuple

from rljax.user_code.functions import Instruction, instructions, nested

_GLOBALS = {"LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"}
_LOCALS = {"LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_CHECK", "STORE_DEREF"}
_ITEM_WRITES = {"STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"}
_GROWING = {"append", "appendleft", "extend", "insert", "setdefault"}
_MUTATING = _GROWING | {"add", "clear", "discard", "fill", "pop", "popleft", "remove", "update"}
_END = Instruction("", None, (None, None))


class Step(NamedTuple):
    """An attribute, or an item with a constant key."""

    key: Any
    is_item: bool = False

    def __str__(self) -> str:
        return f"[{self.key!r}]" if self.is_item else f".{self.key}"


class Access(NamedTuple):
    """One use of a variable, as in `config.rewards["goal"]`."""

    name: str
    is_global: bool
    steps: tuple[Step, ...]
    kind: Literal["reads", "assigns", "mutates"]


@functools.lru_cache(maxsize=4096)
def accesses(code: CodeType) -> list[Access]:
    """Every use of a variable, also by the functions that this one defines."""
    found = (access for part in nested(code) for access in _scan(instructions(part)))
    return list(dict.fromkeys(found))


def imports(code: CodeType) -> Iterator[str]:
    """The modules that some code imports as it runs. A relative name starts with its dots."""
    for steps in map(instructions, nested(code)):
        for number, step in enumerate(steps):
            if step.operation == "IMPORT_NAME":
                yield "." * steps[number - 2].argument + step.argument


def _scan(steps: list[Instruction]) -> Iterator[Access]:
    # The instruction that writes `log[key]` begins where `log` does, however long the key is.
    written = {
        step.start
        for step in steps
        if step.operation in (*_ITEM_WRITES, "STORE_ATTR")
        or (step.operation == "LOAD_ATTR" and step.argument in _GROWING)
    }
    padded = [*steps, _END, _END]
    for number, (operation, name, _) in enumerate(steps):
        if operation in _GLOBALS or operation in _LOCALS:
            is_load = operation.startswith("LOAD")
            use = _follow(padded, number + 1, written) if is_load else ((), "assigns")
            yield Access(name, operation in _GLOBALS, *use)


def _follow(steps: list[Instruction], at: int, written: set[Any]) -> tuple[tuple[Step, ...], Any]:
    """The attributes and items after a variable, and what is done with the last of them."""
    path: tuple[Step, ...] = ()
    while True:
        (operation, argument, _), after = steps[at : at + 2]
        has_key = operation == "LOAD_CONST" and isinstance(argument, str)
        if operation == "LOAD_ATTR" and argument in _MUTATING:
            return path, "mutates"
        if operation == "LOAD_ATTR" and argument == "get" and after.operation == "LOAD_CONST":
            return (*path, Step(after.argument, is_item=True)), "reads"
        if operation == "LOAD_ATTR":
            path, at = (*path, Step(argument)), at + 1
        elif has_key and after[:2] == ("BINARY_OP", "[]"):
            path, at = (*path, Step(argument, is_item=True)), at + 2
        elif operation in ("STORE_ATTR", "DELETE_ATTR"):
            return (*path, Step(argument)), "assigns"
        elif (operation, argument, after.operation) == ("COPY", 1, "LOAD_ATTR"):  # As `+=` does.
            return (*path, Step(after.argument)), "assigns"
        elif has_key and (after.operation in _ITEM_WRITES or after[:2] == ("COPY", 2)):
            return (*path, Step(argument, is_item=True)), "assigns"
        else:
            return path, "mutates" if steps[at - 1].start in written else "reads"
