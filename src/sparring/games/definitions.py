"""Find the source of a class or a function that was defined in a notebook or a script."""

import ast
import dis
import linecache
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from sparring.errors import InputError

_Node = ast.ClassDef | ast.FunctionDef | ast.Lambda


class Definition(NamedTuple):
    """A statement that defines the thing. For a lambda it is an expression, without default values."""

    source: str
    node: _Node
    needed_first: list[str]
    """The global names that are read when the statement runs."""
    needed_later: list[str]
    """The global names that its functions read when they are called."""
    attributes: set[str]
    """Every other name that it uses, among which are those of submodules."""


def definition_of(thing: type | FunctionType) -> Definition:
    found = _class_node(thing) if isinstance(thing, type) else _function_node(thing.__code__)
    if found is None:
        raise InputError(
            f"the source of {thing.__name__} cannot be found. Define it in a notebook or in a file"
        )
    node, lines = found
    if isinstance(node, ast.Lambda):
        node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
        source = ast.unparse(node)
    else:
        source = textwrap.dedent("".join(lines[_first_line(node) - 1 : node.end_lineno])).rstrip()
        source = ast.unparse(node) if source[0].isspace() else source
    try:
        code = compile(source, thing.__name__, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise InputError(
            f"{thing.__name__} cannot be used outside the function that made it: {error.msg}"
        ) from None
    parts = list(_parts(code))
    first_names = [name for part in parts for name in _read(part, "LOAD_NAME")]
    later_names = [name for part in parts for name in _read(part, "LOAD_GLOBAL")]
    return Definition(
        source, node, first_names, later_names, {name for part in parts for name in part.co_names}
    )


def methods_of(kind: type) -> list[FunctionType]:
    """List the functions that were written in the class's own body."""
    inner = (getattr(item, "__func__", None) or getattr(item, "fget", item) for item in vars(kind).values())
    return [
        item
        for item in inner
        if isinstance(item, FunctionType) and item.__code__.co_qualname.startswith(f"{kind.__qualname__}.")
    ]


def _first_line(node: ast.ClassDef | ast.FunctionDef) -> int:
    return min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])


def _parts(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _parts(constant) if isinstance(constant, CodeType) else ()


def _read(code: CodeType, operation: str) -> Iterator[str]:
    stored = set[str]()
    for instruction in dis.get_instructions(code):
        if instruction.opname == "STORE_NAME":
            stored.add(instruction.argval)
        elif instruction.opname == operation and instruction.argval not in stored:
            yield instruction.argval


def _nodes(lines: list[str]) -> Iterator[Any]:
    with suppress(SyntaxError):
        yield from ast.walk(ast.parse("".join(lines)))


def _function_node(code: CodeType) -> tuple[_Node, list[str]] | None:
    lines, found = linecache.getlines(code.co_filename), []
    starts = [(line, column) for line, _, column, end in code.co_positions() if line and end]
    for node in _nodes(lines):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if _first_line(node) == code.co_firstlineno:
                return node, lines
        elif (
            isinstance(node, ast.Lambda) and node.lineno == code.co_firstlineno and code.co_name == "<lambda>"
        ):
            # A line may hold several, and one may be inside another. The walk meets the outer one first.
            first, last = (node.body.lineno, node.body.col_offset), (node.end_lineno, node.end_col_offset)
            found += [node] * (not starts or any(first <= start < last for start in starts[-1:]))
    return (found[-1], lines) if found else None


def _class_node(kind: type) -> tuple[_Node, list[str]] | None:
    """A notebook has no file, but each method knows its cell. With no method, the newest cell counts."""
    module = sys.modules.get(kind.__module__)
    places = [
        (linecache.getlines(method.__code__.co_filename), method.__code__.co_firstlineno)
        for method in methods_of(kind)
    ]
    cells = getattr(module, "In", None) if not hasattr(module, "__file__") else None
    places += [(cell.splitlines(keepends=True), 0) for cell in reversed(cells or ())]
    places.append((linecache.getlines(getattr(module, "__file__", "")), 0))
    for lines, line in places:
        named = [
            node for node in _nodes(lines) if isinstance(node, ast.ClassDef) and node.name == kind.__name__
        ]
        if around := [node for node in named if not line or node.lineno <= line <= (node.end_lineno or 0)]:
            return around[-1], lines
    return None
