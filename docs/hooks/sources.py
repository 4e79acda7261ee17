"""Makes a page of each file outside docs/ that a page links to.

A link such as `../examples/pebble.py` then works both in the repository and in the manual.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

OUTWARD_LINK = re.compile(r"\]\(\.\./([^)#]+)\)")


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the pages."""
    guides = [file for file in files.documentation_pages() if "/" not in file.src_uri]
    for name in {name for file in guides for name in OUTWARD_LINK.findall(file.content_string)}:
        path = Path(config.docs_dir).parent / name
        listing = f"````{path.suffix[1:]}\n{path.read_text(encoding='utf-8')}````"
        content = f"---\nhide: [toc]\nsearch: {{exclude: true}}\n---\n# {path.name}\n\n{listing}"
        optional = InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, f"{name}.md", content=content, inclusion=optional))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Lead the links there."""
    return markdown if "/" in page.file.src_uri else OUTWARD_LINK.sub(r"](\1.md)", markdown)
