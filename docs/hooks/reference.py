"""Keeps the reference complete.

A line such as `::: llforge.ir.module.*` stands for all public names whose definitions match it.
They appear in the order of the source, under the names that users import. The build fails if a
pattern matches nothing, or a public name is on no page.
"""

import re
from fnmatch import fnmatchcase

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import get_plugin_logger
from public_view import definition, public_names

log = get_plugin_logger("reference")


def on_page_markdown(markdown: str, config: MkDocsConfig, **_: object) -> str:
    """Expand the patterns."""

    def expand(line: re.Match[str]) -> str:
        handler = config.plugins["mkdocstrings"].get_handler("python")
        options = handler.get_options({})
        found = {path: definition(handler.collect(path, options)) for path in public_names()}
        paths = [path for path in found if fnmatchcase(found[path].path, line[1])]
        paths.sort(key=lambda path: (found[path].parent.path, found[path].lineno))
        if not paths:
            log.warning("no public name matches %s", line[1])
        return "\n\n".join(f"::: {path}" for path in paths) + "\n"

    return re.sub(r"(?m)^::: (\S*\*\S*)$", expand, markdown)


def on_post_build(config: MkDocsConfig) -> None:
    """Report what was left out."""
    documented = config.plugins["mkdocstrings"].handlers.inventory
    for path in sorted(set(public_names()) - set(documented)):
        log.warning("%s is on no page of the reference", path)
