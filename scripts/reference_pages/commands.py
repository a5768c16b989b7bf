"""commands.md, from the program's help texts. CLI11's layout varies by release, so only the words are kept."""

from __future__ import annotations

import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from reference_pages.markdown import fenced, table

INTRODUCTION = """\
`stoker COMMAND --help` prints the same as this page, and `stoker --version` prints the version.

A wrong command line gives the exit status 2. An error gives 1, and so does a result that cannot be written, except that
`run` always gives its command's status. If a signal ends that command, the same signal ends `stoker`."""

PAGES = {
    "try": "[Trying settings](try.md)",
    "run": "[Diagnosing a job](run.md) and [What `--fix` guarantees](fix.md)",
    "doctor": "[Attaching to a running job](run.md#attaching-to-a-running-job)",
    **{name: f"[Watching and choosing GPUs](top.md#stoker-{name})" for name in ("top", "pick", "export")},
    "env": "[Checking a CUDA installation](env.md)",
    "index": "[The index](datasets.md#the-index)",
    "check": "[Checking](datasets.md#checking)",
    "pack": "[Shards](datasets.md#shards)",
    "completion": "[Shell completion](install.md#shell-completion)",
}

# An entry is indented by less than its description, which starts in column 30.
_ENTRY_START = re.compile(r"\n(?= {1,29}\S)")
_ENTRY = re.compile(
    r" +(?:-\w, *)?(?P<name>\S+)(?: (?P<value>(?!REQUIRED|Needs:|Excludes:)[A-Z]\S*))?(?P<many> +\.\.\.)?"
    r"(?P<required> +REQUIRED)?(?:\s+Needs:(?P<needs>(?:\s+--\S+)+))?(?:\s+Excludes:(?P<excludes>(?:\s+--\S+)+))?"
    r"(?P<help>.*)",
    re.DOTALL,
)


@dataclass
class Entry:
    name: str
    spelling: str
    meaning: str
    is_required: bool


def _prose(text: str) -> str:
    """Options go into code font, where no renderer turns their hyphens into a dash."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"(?<![\w-])--[a-z-]*", r"`\g<0>`", part) for part in parts[::2]]
    return "`".join(parts)


def _entry(text: str) -> Entry:
    found = _ENTRY.fullmatch(text)
    if found is None:
        raise ValueError(f"cannot read this entry of a help text: {text!r}")
    value, _, choices = (found["value"] or "").partition(":{")
    sentences = [" ".join(found["help"].split())]
    if choices:
        value = "VALUE" if value == "TEXT" else value
        *first, last = (f"`{choice}`" for choice in choices.rstrip("}").split(","))
        sentences.append(f"It is {', '.join(first)} or {last}")
    for words, others in (("It needs", found["needs"]), ("It cannot be used with", found["excludes"])):
        if others:
            sentences.append(f"{words} {' or '.join(sorted(others.split()))}")
    # A bar would end a table's cell.
    spellings = [f"{found['name']} {one}".strip() for one in value.split("|")] if found["name"][0] == "-" else None
    spelling = ", ".join(f"`{one}{'...' * bool(found['many'])}`" for one in spellings or [found["name"]])
    meaning = " ".join(f"{sentence}." for sentence in sentences if sentence)
    return Entry(found["name"], spelling, _prose(meaning), bool(found["required"]))


def _read(program: Path, *command: str) -> tuple[str, dict[str, list[Entry]], str, str]:
    """The description, the entries by their group, the examples and the closing remarks."""
    text = subprocess.run([program, *command, "--help"], check=True, capture_output=True, encoding="utf-8").stdout
    body, _, footer = re.sub(r" +\n", "\n", text).partition("\nExamples:\n")
    examples, _, remarks = footer.partition("\n\n")
    description = " ".join(re.split(r"\n(?:Usage: |\n)", body)[0].split())
    groups = {}
    for title, lines in re.findall(r"^(\S.*):\n((?: .*\n)+)", body, re.MULTILINE):
        entries = [_entry(one) for one in _ENTRY_START.split(lines)]
        groups[title.capitalize()] = [entry for entry in entries if entry.name != "--help"]
    return description, groups, textwrap.dedent(examples).strip(), remarks.strip()


def _section(program: Path, name: str) -> list[str]:
    description, groups, examples, remarks = _read(program, name)
    arguments, options = groups.pop("Positionals", []), groups.pop("Options", [])
    words = ["stoker", name] + ["[OPTIONS]"] * bool(options)
    for argument in arguments:
        word = "-- " * (argument.name == "COMMAND") + argument.spelling.strip("`")
        words.append(word if argument.is_required else f"[{word}]")
    paragraphs = [f"## `stoker {name}`", f"{description}. See {PAGES[name]}.", fenced("text", " ".join(words))]
    for title, entries in {"Argument": arguments + options, **groups}.items():
        paragraphs.append(table([title, "Meaning"], [(entry.spelling, entry.meaning) for entry in entries]))
    return [*paragraphs, "Examples:", fenced("text", examples), *filter(None, [_prose(remarks)])]


def page(program: Path) -> list[str]:
    commands = _read(program)[1]["Subcommands"]
    rows = [(f"[`stoker {one.name}`](#stoker-{one.name})", one.meaning) for one in commands]
    sections = [paragraph for one in commands for paragraph in _section(program, one.name)]
    return ["# Commands", table(["Command", "What it does"], rows), INTRODUCTION, *sections]
