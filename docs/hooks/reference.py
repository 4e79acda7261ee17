"""Keeps the reference complete.

A line such as `::: llforge.ir.module.*` stands for all public names whose definitions match it.
They appear in the order of the source, under the names that users import. The build fails if a
pattern matches nothing, or a public name is on no page.
"""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import get_plugin_logger

log = get_plugin_logger("reference")
public_paths: dict[str, str] = {}
"""By where each name is defined."""


def on_pre_build(config: MkDocsConfig) -> None:
    """Find the public names. One that two packages export counts as the outer one's."""
    package = griffe.load("llforge", search_paths=[Path(config.docs_dir).parent / "src"])
    modules, found = [package], {}
    for module in modules:
        for name in map(str, module.exports or ()):
            member = module[name]
            if member.is_module:
                modules.append(member)
            else:
                found.setdefault(member.final_target if member.is_alias else member, member.path)
    public_paths.clear()
    for definition in sorted(found, key=lambda it: (it.parent.path, it.lineno)):
        public_paths[definition.path] = found[definition]


def on_page_markdown(markdown: str, **_: object) -> str:
    """Expand the patterns."""

    def expand(line: re.Match[str]) -> str:
        paths = [path for defined, path in public_paths.items() if fnmatchcase(defined, line[1])]
        if not paths:
            log.warning("no public name matches %s", line[1])
        return "\n\n".join(f"::: {path}" for path in paths) + "\n"

    return re.sub(r"(?m)^::: (\S*\*\S*)$", expand, markdown)


def on_post_build(config: MkDocsConfig) -> None:
    """Report what was left out."""
    documented = config.plugins["mkdocstrings"].handlers.inventory  # type: ignore[attr-defined]
    for path in sorted(set(public_paths.values()) - set(documented)):
        log.warning("%s is on no page of the reference", path)
