"""A table in a random layout and spelling is read back the same, or refused: never otherwise."""

import contextlib
import json
import os
import random

import stoker
from support.datasets import touch

STEMS = ["a{}", "my photo {}", "cat/{}", "猫/图{}", "a,b/{}", "it's {}", "v1.{}", "x;y{}", "{:04}", "7 {}"]
LABELS = [
    [0, 1, 2, 17],
    [-1, 1],
    [0.5, 2.25, -3.0],
    ["cat", "dog", "狗"],
    ["tabby cat", "pug"],
    ["tench, Tinca", 'a "b"'],
]
CAPTIONS = ["plain", '"unclosed', 'ends"', "one, two", "two\nlines", "see b.txt"]


def make_table(rng, root):
    stems = rng.sample(STEMS, rng.choice([1, 1, 3]))
    ids = [rng.choice(stems).format(row + 100) for row in range(rng.choice([5, 12, 30]))]
    extension, kinds = rng.choice([".jpg", ".PNG"]), rng.choice(LABELS)
    labels = [kinds[0], kinds[0], *rng.choices(kinds, k=len(ids) - 2)]
    touch(root, *(each + extension for each in ids))
    numbers = sorted(set(labels)).index if isinstance(kinds[0], str) else lambda label: label
    samples = [(str(root / (each + extension)), numbers(label)) for each, label in zip(ids, labels)]
    start, end = rng.choice(["", "", "./", "/", f"{root}/"]), rng.choice([extension, extension, ""])
    slash = rng.choice("//\\") if start in ("", "./") else "/"
    columns = {
        rng.choice(["path", "File Name", "Bild"]): [(start + each + end).replace("/", slash) for each in ids],
        rng.choice(["label", "Class", "breed"]): labels,
    }
    others = {
        "id": list(range(1, len(ids) + 1)),
        "split": rng.choices(["train", "val"], k=len(ids)),
        "caption": rng.choices(CAPTIONS, k=len(ids)),
    }
    columns.update(rng.sample(sorted(others.items()), rng.choice([0, 0, 1, 2])))
    return samples, dict(rng.sample(list(columns.items()), len(columns)))


def as_lines(rng, columns):
    rows = list(zip(*columns.values()))
    delimiter = rng.choice([",", ", ", ";", "\t", "|", " ", "json"])
    if delimiter == "json":
        return [json.dumps(dict(zip(columns, row)), ensure_ascii=rng.random() < 0.5) for row in rows]
    quoting = rng.choice(["all", "needed", "none"])

    def field(value):
        text = str(value)
        must = delimiter[0] in text or "\n" in text
        # Between spaces, only a path and a label may go without.
        if quoting == "none" and delimiter == " " and len(columns) == 2:
            return text
        needs = must or '"' in text
        if (
            quoting == "none"
            and not must
            and not any(delimiter[0] in str(each) or "\n" in str(each) for row in rows for each in row)
        ):
            return text
        return '"' + text.replace('"', '""') + '"' if needs or quoting == "all" else text

    names = [name.replace(" ", "_") if delimiter == " " else name for name in columns]
    above = rng.choice([[], [], ["Our training images of 2024", ""], ["# a note"]])
    lines = [*above, *rng.choice([[], [delimiter.join(names)]]), *(delimiter.join(map(field, row)) for row in rows)]
    lines.insert(rng.randrange(len(lines)), "")
    return lines


def write_list(seed, root):
    rng = random.Random(seed)
    samples, columns = make_table(rng, root)
    text = rng.choice(["\n", "\r\n", "\r"]).join(as_lines(rng, columns)) + rng.choice(["", "\n"])
    (root / "list").write_bytes(text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])))
    return samples


def test_a_table_is_read_back_the_same_or_refused(tmp_path):
    count = 10_000 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 300
    tables = [write_list(seed, tmp_path / str(seed)) for seed in range(count)]
    is_same = {}
    for seed, samples in enumerate(tables):
        with contextlib.suppress(ValueError):
            is_same[seed] = stoker.ImageList(tmp_path / str(seed) / "list").samples == samples
    assert [seed for seed, same in is_same.items() if not same] == []
    assert len(is_same) > 0.75 * count
