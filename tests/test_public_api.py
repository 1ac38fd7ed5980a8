"""Every public name, argument and default, against fixtures/public_api.txt.

After a change that is meant, write the file anew with: python -m tests.test_public_api
A line that goes or changes breaks somebody's program.
"""

import ast
import dataclasses
import importlib
import inspect
import textwrap
from pathlib import Path

import typer
from pydantic import BaseModel

import toolpickr_integrations
from toolpickr_integrations.cli.main import app
from toolpickr_integrations.evaluation import report, results
from toolpickr_integrations.evaluation.checking.findings import Finding
from toolpickr_integrations.evaluation.checking.report import Cost
from toolpickr_integrations.mcp.config.servers import ServerConfig
from toolpickr_integrations.mcp.config.settings import ProxyConfig
from toolpickr_integrations.mcp.installer.diffs import Change
from toolpickr_integrations.selection.browsing import GroupEntry

FIXTURE = Path(__file__).parent / "fixtures" / "public_api.txt"
PACKAGE = toolpickr_integrations.__name__
PROTOCOLS = {"call", "contains", "getitem", "iter", "len", "enter", "exit", "aenter", "aexit"}
INTERNAL = {"snapshot", "in_memory", "is_shared", "backend", "look_up", "after_fork"}
INTERNAL |= {"send_request", "server_capabilities", "expect_clients"}  # What the proxy needs of its manager.
NEVER_CONSTRUCTED = {"CheckReport", "Report", "ToolGroup"}
# Programs read these, but neither import nor construct them.
RETURNED = {
    "evaluate": [
        *(report.Change, report.Difference),
        *(results.Confusion, results.Miss, results.MissedTool, results.Outcome, results.Result),
    ],
    "check": [Cost, Finding],
    "browse": [GroupEntry],
    "install": [Change],
    "read_config": [ProxyConfig, ServerConfig],
}


def public_modules():
    """A module is public if it has an `__all__`."""
    root = Path(toolpickr_integrations.__file__).parent
    paths = (path for path in root.rglob("*.py") if "\n__all__ = " in path.read_text(encoding="utf-8"))
    names = (".".join(path.relative_to(root.parent).with_suffix("").parts) for path in paths)
    return [importlib.import_module(name) for name in sorted(n.removesuffix(".__init__") for n in names)]


def shown(value):
    """The same text on every machine and version of Python."""
    if value is ...:
        return "..."
    if value is None or isinstance(value, (str, int, float, tuple, list, dict)) or repr(value) == "<factory>":
        return repr(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


class Verbatim(str):
    __repr__ = str.__str__


def signature(function):
    """Without type hints, whose text differs between versions of Python and of the frameworks."""
    parameters = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else Verbatim(shown(p.default)))
        for p in inspect.signature(function).parameters.values()
        if p.name not in ("self", "cls", "_packer")
    ]
    return str(inspect.Signature(parameters))


def function_line(name, function):
    return f"{'async ' * inspect.iscoroutinefunction(function)}{name}{signature(function)}"


def is_public(name):
    return name not in INTERNAL and (
        not name.startswith("_") or (name.endswith("__") and name.strip("_") in PROTOCOLS)
    )


def assigned_attributes(cls):
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls))))
    stored = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return [node.attr for node in stored if getattr(node.value, "id", None) == "self"]


def member_line(name, member):
    if isinstance(member, property):
        return name if member.fset else f"{name} (read-only)"
    if isinstance(member, (classmethod, staticmethod)):
        return f"{type(member).__name__} {function_line(name, member.__func__)}"
    return function_line(name, member) if inspect.isfunction(member) else name


def class_lines(name, cls):
    """What a framework's base class brings is that framework's to keep, so only the base is named."""
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith(PACKAGE)]
    members = {}
    for base in ours:
        members |= {each: each for each in [*inspect.get_annotations(base), *assigned_attributes(base)]}
        members |= {each: member_line(each, value) for each, value in vars(base).items() if is_public(each)}
    if issubclass(cls, BaseModel):
        members = {each: line for each, line in members.items() if not hasattr(BaseModel, each)}
        for each, field in cls.model_fields.items():
            if each in members and not field.is_required():
                members[each] = f"{each} = {shown(field.get_default(call_default_factory=True))}"
    lines = [members[each] for each in sorted(members) if is_public(each)]
    constructed = dataclasses.is_dataclass(cls) or any("__init__" in vars(base) for base in ours)
    if constructed and name not in NEVER_CONSTRUCTED and not getattr(cls, "_is_protocol", False):
        lines.insert(0, function_line("__init__", cls.__init__))
    parents = (parent for base in ours for parent in base.__bases__ if parent is not object)
    exported = (p for p in parents if p not in ours or p.__name__ in toolpickr_integrations.__all__)
    bases = ", ".join(sorted({base.__name__.partition("[")[0] for base in exported} - {"ABC", "Generic"}))
    return [f"class {name}({bases})".removesuffix("()"), *(f"    {line}" for line in lines)]


def command_lines(name, command):
    yield f"\n$ {name}"
    for parameter in command.params:
        names = " ".join([*parameter.opts, *parameter.secondary_opts])
        names = names.upper() if parameter.param_type_name == "argument" else names
        yield f"    {names}" if parameter.required else f"    {names} = {shown(parameter.default)}"
    for child_name, child in sorted(getattr(command, "commands", {}).items()):
        yield from command_lines(f"{name} {child_name}", child)


def public_api():
    lines, homes = ["# Written by: python -m tests.test_public_api"], {}
    for module in public_modules():
        lines.append(f"\n[{module.__name__}]")
        for name in sorted(module.__all__):
            value = getattr(module, name)
            if (home := homes.setdefault((name, id(value)), module)) is not module:
                lines.append(f"{name}, as in {home.__name__}")
            else:
                lines += class_lines(name, value) if inspect.isclass(value) else [member_line(name, value)]
    for function, classes in RETURNED.items():
        lines.append(f"\n[in what {function} returns]")
        lines += [
            line for cls in classes for line in class_lines(cls.__name__, cls) if "__init__" not in line
        ]
    return "\n".join([*lines, *command_lines("toolpickr", typer.main.get_command(app)), ""])


def test_the_public_api_is_the_pinned_one():
    assert public_api().splitlines() == FIXTURE.read_text(encoding="utf-8").splitlines(), __doc__


if __name__ == "__main__":
    FIXTURE.write_text(public_api(), encoding="utf-8")
