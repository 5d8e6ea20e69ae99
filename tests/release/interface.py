"""What programs may rely on, as plain data: Python's public names and arguments, and the command's flags."""

import ast
import inspect
import re
import subprocess
from pathlib import Path

Parameter = inspect.Parameter


def _is_public(name):
    return not name.startswith("_") or name.endswith("__")


def _arguments(definition):
    """As written, without annotations: "x, axis=None, *, keepdims=False"."""
    for node in ast.walk(definition.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(definition.args)


def _arguments_at_run_time(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=Parameter.empty) for parameter in parameters]))[1:-1]


def _definitions(body, prefix):
    for node in body:
        if isinstance(node, ast.AnnAssign):
            yield prefix + node.target.id, None
        elif isinstance(node, ast.ClassDef) and _is_public(node.name):
            yield prefix + node.name, None
            yield from _definitions(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef) and _is_public(node.name):
            is_property = any(ast.unparse(decorator) == "property" for decorator in node.decorator_list)
            yield prefix + node.name, None if is_property else _arguments(node)


def python_names(package):
    """Each public name, with the arguments of each of its overloads."""
    folder = Path(package.__file__).parent
    sources = [
        ("_core.pyi", ""),
        ("_errors.py", ""),
        ("dask/__init__.py", "dask."),
        ("pytensor/_linker.py", "pytensor."),
    ]
    names = {}
    for source, prefix in sources:
        for name, arguments in _definitions(ast.parse((folder / source).read_text(encoding="utf-8")).body, prefix):
            overloads = names.setdefault(name, [])
            if arguments is not None and arguments not in overloads:
                overloads.append(arguments)
    for name, value in vars(package).items():
        if _is_public(name) and name not in names and getattr(value, "__module__", "").startswith("abreast._"):
            names[name] = [_arguments_at_run_time(value)] if inspect.isfunction(value) else []
    names.pop("pytensor.SpecifiedShapeError", None)  # the package does not export it
    return names


def _parameters(arguments):
    """Defaults are kept as text."""
    written = ast.parse(f"def f({arguments}): ...").body[0].args
    for defaults in (written.defaults, written.kw_defaults):
        defaults[:] = [default and ast.Constant(ast.unparse(default)) for default in defaults]
    return list(inspect.signature(eval(f"lambda {ast.unparse(written)}: 0")).parameters.values())


def takes_every_call(new, old):
    """Whether each call that suits the old arguments means the same with the new."""
    before, after = _parameters(old), _parameters(new)
    by_name = {parameter.name: parameter for parameter in after}
    matched = set()
    for position, was in enumerate(before):
        now = by_name.get(was.name) if was.kind == Parameter.KEYWORD_ONLY else dict(enumerate(after)).get(position)
        if was.kind == Parameter.VAR_KEYWORD:
            now = after[-1]
        if now is None or (was.default is not Parameter.empty and now.default != was.default):
            return False
        can_be_named = was.kind == Parameter.POSITIONAL_OR_KEYWORD
        widened = now.kind == Parameter.POSITIONAL_OR_KEYWORD and not was.kind.name.startswith("VAR")
        if (can_be_named and now.name != was.name) or (now.kind != was.kind and not widened):
            return False
        matched.add(now.name)
    added = [parameter for parameter in after if parameter.name not in matched]
    return all(new.default is not Parameter.empty or new.kind.name.startswith("VAR") for new in added)


def command_flags(tool, words=()):
    """Each command, with its flags and the choices that its help lists for them."""
    text = subprocess.check_output([tool, *words, "--help"], text=True)
    options, _, commands = text.lower().partition("options:")[2].partition("subcommands:")
    flags = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", options))
    for flag, choices in re.findall(r"(--[\w-]+) +\w+:\{([\w,]+)\}", options):
        if flag not in ("--passes", "--disable"):  # a retired pass is accepted, but not listed
            flags |= {f"{flag} {choice}" for choice in choices.split(",")}
    found = {" ".join(("abreast", *words)): sorted(flags)}
    for command in re.findall(r"(?m)^  (\w+)", commands):
        found |= command_flags(tool, (*words, command))
    return found
