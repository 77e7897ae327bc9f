"""MkDocs hooks. The README is the home page, and its table of pages is the navigation."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
MODULES = "", ".distributed", ".plot", ".distributions", ".models", ".infomeasure"
SOURCE_LINK = re.compile(r"\]\(\.\./([\w/]+)\.py\)")


def on_config(config):
    pages = re.findall(r"^\| \[(.+?)\]\(docs/(\w+\.md)\)", read("README.md"), re.MULTILINE)
    config.nav = [{"Home": "index.md"}, *({title: page} for title, page in pages)]
    config.nav.append({"API": [{f"fastknn{name}": f"api/fastknn{name}.md"} for name in MODULES]})
    config.nav.append({"Source files": [f"{name}.md" for name in linked_sources()]})


def on_files(files, config):
    pages = {"index": read("README.md").replace("](docs/", "](")}
    pages |= {f"api/fastknn{name}": reference(f"fastknn{name}") for name in MODULES}
    for name in linked_sources():
        pages[name] = f"# `{name}.py`\n\n````python\n{read(f'{name}.py')}````"
    for name, text in pages.items():
        files.append(File.generated(config, f"{name}.md", content=text))


def on_page_markdown(markdown, **_):
    return SOURCE_LINK.sub(r"](\1.md)", markdown)


def reference(module):
    return f"::: {module}\n    options: {{heading_level: 1, show_root_full_path: true}}"


def linked_sources():
    pages = [page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md")]
    return sorted({name for page in pages for name in SOURCE_LINK.findall(page)})


def read(name):
    return (ROOT / name).read_text("utf-8")
