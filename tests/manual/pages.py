"""The manual's pages, as links, code blocks and commands."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "data/README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
PLACEHOLDERS = {"AVATAR": "results/demo/avatar.safetensors", "INPUT": "alice.mp4"}


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def links(page):
    return [token.attrs.get("href") or token.attrs["src"] for token in inline(page, "link_open", "image")]


def spans(page):
    """What stands between backticks in the text."""
    return [token.content for token in inline(page, "code_inline")]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def table(page, heading):
    """The cells of each row of the first table under a heading."""
    found = tokens(page)
    start = next(i for i, token in enumerate(found) if token.content == heading and found[i - 1].type == "heading_open")
    start = next(i for i in range(start, len(found)) if found[i].type == "tbody_open")
    rows = []
    for token in found[start:]:
        if token.type == "tbody_close":
            return rows
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(token.content)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks(*languages, pages=PAGES):
    """A block that names no language is `sh`."""
    every = (
        Block(page, token.map[0] + 1, token.info or "sh", token.content)
        for page in pages
        for token in tokens(page)
        if token.type in ("fence", "code_block")
    )
    return [block for block in every if block.language in languages or not languages]


@dataclass(frozen=True)
class Command:
    page: str
    words: tuple[str, ...]
    output: str | None = None  # if the page shows it

    def __str__(self):
        return f"{self.page}: {shlex.join(self.words)}"

    @property
    def is_synopsis(self):
        return any(word.startswith("[-") for word in self.words)


def commands(pages=PAGES):
    """A line ends after a backslash, or before indented options. After a line with a prompt comes its output."""
    found = []
    for block in blocks("sh", pages=pages):
        lines = re.sub(r"\\\n|\n +(?=\[-)", " ", block.text).splitlines()
        output = "".join(f"{line}\n" for line in lines[1:]) if lines[0].startswith("$ ") else None
        for line in [lines[0].removeprefix("$ ")] if output else lines:
            if words := shlex.split(line, comments=True):
                found.append(Command(block.page, tuple(PLACEHOLDERS.get(word, word) for word in words), output))
    return found
