"""MkDocs hooks that lay the site out as the repository is, so that one link works in both.

The README is the home page. A file outside docs/ joins the site when a page links to it.
"""

import json
import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File, Files, InclusionLevel
from pymdownx.slugs import slugify

ROOT = Path(__file__).parents[1]
_CODE = re.compile(r"(?s)```.*?```|`[^`\n]*`")
_LOCAL_LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")


class _Shown(File):
    """A program, a notebook or a folder as a page, since a browser would only download it."""

    def is_documentation_page(self):
        return True


def on_config(config):
    config.mdx_configs["toc"]["slugify"] = slugify(case="lower")  # The anchors that code hosts make.
    listed = _listed(config.nav)
    reference = next(section["Reference"] for section in config.nav if "Reference" in section)
    reference += [name for name in sorted(map(_name, ROOT.glob("docs/*.md"))) if name not in listed]


def on_files(files, config):
    site = Files([file for file in files if file.src_dir != config.docs_dir])  # The theme's own.
    waiting = _listed(config.nav) + config.extra_css
    while waiting:
        name = waiting.pop()
        # A link that leads nowhere is left for MkDocs to report.
        if site.get_file_from_path(name) or name.startswith("..") or not (ROOT / name).exists():
            continue
        site.append(file := _file(name, config))
        if file.is_documentation_page():
            links = _LOCAL_LINK.findall(_CODE.sub("", file.content_string))
            waiting += [posixpath.normpath(posixpath.join(posixpath.dirname(name), link)) for link in links]
    return site


def _name(path):
    return path.relative_to(ROOT).as_posix()


def _listed(nav):
    if isinstance(nav, str):
        return [nav]
    return [name for entry in (nav.values() if isinstance(nav, dict) else nav) for name in _listed(entry)]


def _file(name, config):
    path = ROOT / name
    file = File(name, str(ROOT), config.site_dir, False, inclusion=InclusionLevel.INCLUDED)
    if file.is_documentation_page() or path.suffix in (".css", ".png", ".svg", ".jpg", ".gif"):
        return file
    # MkDocs would publish a name that starts with a dot, but many servers would hide it.
    page = _Shown(name, None, config.site_dir, False, dest_uri=f"{name.lstrip('.')}.html")
    page.inclusion = InclusionLevel.NOT_IN_NAV
    page.content_string = _markdown(path)
    return page


def _markdown(path):
    if path.is_dir():
        names = sorted(each.name for each in path.iterdir() if not each.name.startswith(("_", ".")))
        return f"# {_name(path)}/\n\n" + _fenced("\n".join(names))
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        return "\n\n".join(part for cell in json.loads(text)["cells"] for part in _cell(cell))
    return f"# {_name(path)}\n\n" + _fenced(text, path.suffix[1:] or "text")


def _cell(cell):
    source = "".join(cell["source"])
    yield source if cell["cell_type"] == "markdown" else _fenced(source, "python")
    for output in cell.get("outputs", []):
        data = {kind: "".join(value) for kind, value in output.get("data", {}).items()}
        if "image/png" in data:
            yield f'<img alt="A plot" src="data:image/png;base64,{"".join(data["image/png"].split())}">'
        elif "text/html" in data:
            yield f'<div class="output">{data["text/html"]}</div>'
        else:
            yield _fenced(data.get("text/plain") or "".join(output.get("text", "")))


def _fenced(text, language="text"):
    return f"``````{language}\n{text.rstrip()}\n``````"
