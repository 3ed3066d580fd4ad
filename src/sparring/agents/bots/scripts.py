"""Tell from a script's text, without running it, whether it is a bot."""

import ast
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from sparring.formats.imports import imported_names, parsed

_JAVASCRIPT = (".js", ".mjs", ".cjs")
_READS_INPUT = re.compile(
    rb"sys\.stdin|from sys import .*stdin|\binput\(|process\.stdin|/dev/stdin|readFileSync\(0"
)
_LOCAL_IMPORT = re.compile(rb"""["']\./([^"'/]+?)(?:\.[mc]?js)?["']""")


def script_commands(paths: Sequence[Path]) -> dict[Path, str]:
    """Return the AGENT argument for each of these files that is a bot, and not only a part of one."""
    python = [path for path in paths if path.suffix.lower() == ".py" and path.is_file()]
    javascript = [path for path in paths if path.suffix in _JAVASCRIPT and path.is_file()]
    imported = {name for path in python for name in imported_names(path) if name != path.stem}
    agents = [path for path in python if path.stem not in imported and is_connectx_agent(path)]
    commands = {path: str(path) for path in python if path in agents or _may_have_act(path)}
    programs = {path: sys.executable for path in python if path not in commands and path.stem not in imported}
    if javascript and shutil.which("node"):
        found = (name for path in javascript for name in _LOCAL_IMPORT.findall(_text(path)))
        required = {name.decode(errors="replace") for name in found}
        programs |= {path: "node" for path in javascript if path.stem not in required}
    for path, interpreter in programs.items():
        if _READS_INPUT.search(_text(path)):
            commands[path] = "cmd:" + shlex.join([interpreter, str(path.absolute())])
    return commands


def is_connectx_agent(file: Path) -> bool:
    """Tell whether a file's last function is of the form `agent(observation, configuration)`."""
    tree = parsed(file)
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)] if tree else []
    names = [argument.arg for function in functions[-1:] for argument in function.args.args]
    return re.fullmatch(r"obs\w*(,(conf|cfg|_)\w*)?", ",".join(names)) is not None


def _may_have_act(file: Path) -> bool:
    """Tell whether a file defines `act`. One that cannot be parsed passes, so its forfeits show the error."""
    tree = parsed(file)
    return tree is None or _binds_act(tree)


def _binds_act(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return node.name == "act"
    if isinstance(node, ast.alias):
        return (node.asname or node.name) == "act"
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return any(isinstance(part, ast.Name) and part.id == "act" for part in ast.walk(node))
    return not isinstance(node, ast.expr) and any(map(_binds_act, ast.iter_child_nodes(node)))


def _text(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:
        return b""
