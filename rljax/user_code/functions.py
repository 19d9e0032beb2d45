"""Digests of one function's code, without its comments, docstrings, annotations and layout."""

import ast
import dis
import functools
import inspect
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from rljax.user_code.records import digest

# Whether the compiler emits these depends on the layout, or on the rest of the file.
_FILLERS = {"NOP", "NOT_TAKEN", "EXTENDED_ARG", "PUSH_NULL", "RESUME"}
_UNRUN_FIELDS = {"annotation", "returns", "type_comment", "type_params", "kind"}
_MARK = 10**7  # A line number beyond any file's.


class Instruction(NamedTuple):
    """One step of bytecode."""

    operation: str
    argument: Any
    start: tuple[Any, Any]  # The line and column at which its expression begins.


def digests(function: FunctionType) -> dict[str, str]:
    """Digests of what a function runs, the surest first.

    That of the source holds under any Python, and that of the bytecode needs no source. Where
    neither can be compared, there is still the outline: its names, numbers and operators.
    """
    code = function.__code__
    found = {"source": digest(repr(_syntax(node)))} if (node := _definition(function)) else {}
    found[sys.implementation.cache_tag] = _bytecode(code)
    return found | {"outline": digest(repr(sorted(set(_outline(code)))))}


def nested(code: CodeType) -> Iterator[CodeType]:
    """Some code, and that of the functions and classes that it defines."""
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant) and constant.co_name != "__annotate__":
            yield from nested(constant)


@functools.lru_cache(maxsize=4096)
def instructions(code: CodeType) -> list[Instruction]:
    """The bytecode, in a form that is the same however the source is broken into lines."""
    found: list[Instruction] = []
    numbers, jumps = {}, []
    for step in dis.get_instructions(code):
        numbers[step.offset] = len(found)
        name, argument = step.opname.replace("_BORROW", ""), step.argval
        start = step.line_number, step.positions and step.positions.col_offset
        if name in _FILLERS:
            continue
        if name.count("_FAST") == 2:  # Two steps on one line are fused.
            halves = name.replace("FAST_", "FAST ").split()
            found += [Instruction(*pair, start) for pair in zip(halves, argument, strict=True)]
            continue
        if step.opcode in dis.hasjump:
            jumps.append(len(found))
        elif name in ("BINARY_OP", "LOAD_COMMON_CONSTANT"):
            argument = step.argrepr
        elif name == "LOAD_SMALL_INT":
            name = "LOAD_CONST"
        found.append(Instruction(name, argument, start))
        if name == "STORE_NAME" and argument in ("__doc__", "__firstlineno__", "__qualname__"):
            del found[-2:]
    for number in jumps:
        found[number] = found[number]._replace(argument=numbers[found[number].argument])
    return found


def _bytecode(code: CodeType) -> str:
    steps = [(step.operation, _spelled(step.argument)) for step in instructions(code)]
    return digest(repr([code.co_varnames[: code.co_argcount], steps]))


def _spelled(argument: Any) -> str:
    if inspect.iscode(argument):
        return "" if argument.co_name == "__annotate__" else _bytecode(argument)
    if isinstance(argument, frozenset):  # Its order follows the process's hash seed.
        return repr(sorted(map(_spelled, argument)))
    return repr(argument)


def _outline(code: CodeType) -> Iterator[str]:
    for part in nested(code):
        yield from (name for name in part.co_names if not name.startswith("__"))
        for operation, argument, _ in instructions(part):
            is_number = operation == "LOAD_CONST" and type(argument) in (int, float)
            is_common = operation == "LOAD_COMMON_CONSTANT" and argument.lstrip("-").isdigit()
            if is_number or is_common or (operation.endswith("_OP") and isinstance(argument, str)):
                yield str(argument)


def _definition(function: FunctionType) -> ast.AST | None:
    """The function's source, if there is any that compiles to the code that is running.

    A file may have been edited since it was imported, so line numbers prove nothing.
    """
    try:
        definitions = _definitions("".join(inspect.findsource(function)[0]))
    except OSError, SyntaxError, ValueError:
        return None
    running = function.__code__
    namesakes = [pair for pair in definitions if pair[0].co_name == running.co_name]
    namesakes.sort(key=lambda pair: pair[0].co_qualname != running.co_qualname)
    wanted = _bytecode(running)
    return next((node for code, node in namesakes if _bytecode(code) == wanted), None)


@functools.lru_cache(maxsize=32)
def _definitions(source: str) -> list[tuple[CodeType, ast.AST]]:
    """The code and the syntax of each function in a file. Nothing is run."""
    with warnings.catch_warnings(action="ignore"):  # Importing the file has shown them.
        tree = ast.parse(source)
        nodes = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.Lambda)]
        for number, node in enumerate(nodes, _MARK):  # Lambdas can share a line.
            first = (getattr(node, "decorator_list", None) or [node])[0]
            first.lineno, first.end_lineno = number, number + 1
        module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    marked = (code for code in nested(module) if code.co_firstlineno >= _MARK)
    return [(code, nodes[code.co_firstlineno - _MARK]) for code in marked]


def _syntax(node: Any) -> Any:
    """Unlike `ast.dump`, this leaves out empty fields, such as those that a new Python adds."""
    if isinstance(node, list):
        return [_syntax(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.AnnAssign) and node.value:
        node = ast.Assign([node.target], node.value)
    fields = sorted(pair for pair in ast.iter_fields(node) if pair[0] not in _UNRUN_FIELDS)
    return type(node).__name__, [(name, _syntax(value)) for name, value in fields if value]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
