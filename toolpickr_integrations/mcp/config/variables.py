"""The `${...}` forms of Claude Code, Cursor and VS Code, and Gemini CLI's `$NAME`."""

import os
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..._support.text import shorten
from ...errors import ConfigurationError

VARIABLE = re.compile(r"\$\{([^{}]*)\}")
_VARIABLE_OR_BARE = re.compile(rf"{VARIABLE.pattern}|\$([A-Za-z_][A-Za-z0-9_]*)")
ENVIRONMENT_FORM = re.compile(r"(env:)?([A-Za-z_][A-Za-z0-9_()]*)(?::-(.*))?", re.DOTALL)
WORKSPACE_FORMS = ("workspaceFolder", "workspaceRoot", "workspaceFolderBasename")
MACHINE_FORMS = ("userHome", "pathSeparator", "/")
WORKSPACE_VARIABLE = "TOOLPICKR_WORKSPACE"
INPUT_PREFIX = "TOOLPICKR_INPUT_"


def input_variable(input_id: str) -> str:
    """The environment variable that stands in for VS Code's prompt."""
    return INPUT_PREFIX + re.sub(r"[^A-Z0-9]", "_", input_id.upper())


@dataclass(frozen=True, repr=False)
class Variables:
    environment: Mapping[str, str]
    workspace: Path
    input_defaults: Mapping[str, str]
    bare: bool = False  # Whether `$NAME` is one too.

    def expand(self, text: str, own: Container[str] = ()) -> str:
        """Fill in the text. `own` names the variables that the server gets, and so can expand by itself."""

        def value(found: re.Match[str]) -> str:
            if found[1] is not None:
                return self._value(found[1], own)
            # An unset $word is more likely part of a password than a variable, so no error may quote it.
            is_variable = found[2] in self.environment or (found[2].isupper() and found[2] not in own)
            return self._value(found[2], own) if is_variable else found[0]

        return (_VARIABLE_OR_BARE if self.bare else VARIABLE).sub(value, text)

    def _value(self, form: str, own: Container[str]) -> str:
        if form in WORKSPACE_FORMS:
            return self.workspace.name if form == "workspaceFolderBasename" else str(self.workspace)
        if form in MACHINE_FORMS:
            return str(Path.home()) if form == "userHome" else os.sep
        if form.startswith("input:"):
            input_id = form.removeprefix("input:")
            name = input_variable(input_id)
            if (value := self.environment.get(name, self.input_defaults.get(input_id))) is None:
                raise ConfigurationError(f"it asks for the input {input_id!r}. Set the variable {name}")
            return value
        if not (parts := ENVIRONMENT_FORM.fullmatch(form)):
            kind, colon, _ = form.partition(":")
            if colon and kind in ("command", "config", "workspaceFolder"):
                raise ConfigurationError(f"only the editor knows ${{{shorten(form, 60)}}}. Write its value")
            return f"${{{form}}}"  # Meant for a shell or a template.
        prefix, name, default = parts.groups()
        if not prefix and name in own:
            return f"${{{form}}}"
        value = self.environment.get(name)
        if default is not None:
            return value or default
        if value is None and name == "CLAUDE_PROJECT_DIR":
            return str(self.workspace)
        if value is None:
            raise ConfigurationError(f"the environment variable {name} is not set. Set it")
        return value
