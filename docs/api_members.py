"""A Griffe extension that says which members the API reference leaves out."""

import griffe

# As in tests/test_public_api.py.
_INTERNAL = {"snapshot", "in_memory", "is_shared", "backend", "look_up", "after_fork"}
_INTERNAL |= {"send_request", "server_capabilities", "expect_clients"}


class HideMembers(griffe.Extension):
    def on_package(self, *, pkg, **_):
        _prune(pkg)


def _prune(parent):
    for name, member in list(parent.members.items()):
        if parent.is_class and _is_hidden(name, member, parent):
            parent.del_member(name)
        elif not member.is_alias:
            _prune(member)


def _is_hidden(name, member, cls):
    if name in _INTERNAL or (name.startswith("_") and name != "__init__"):
        return True
    if not member.is_attribute or member.docstring or "property" in member.labels:
        return False
    # A plain attribute, which the class's signature or docstring shows already, or which has no type to show.
    described = cls.docstring and f"{name}: " in cls.docstring.value
    return "dataclass" in cls.labels or described or not member.annotation
