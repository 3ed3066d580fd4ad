"""Which of the files beside a Python file it imports, read from its text without running it."""

import ast
from collections.abc import Iterator
from pathlib import Path


def imported_neighbours(file: Path) -> list[Path]:
    """However indirectly. A package counts with all its Python files."""
    found = [file]
    for source in found:
        for name in _imported_names(source):
            module, package = file.with_name(f"{name}.py"), file.with_name(name)
            beside = [module] if module.is_file() else sorted(package.rglob("*.py"))
            found += [path for path in beside if path not in found and name != "sparring"]
    return found[1:]


def _imported_names(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError, RecursionError, MemoryError):
        return  # Running it will say so.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
