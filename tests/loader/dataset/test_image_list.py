"""Lists as people save them."""

import pytest
import torch
from torchvision import datasets

import stoker
from support.datasets import run_stoker, succeed, touch
from support.images import assert_same

PATHS = ["cat/a 1.jpg", "猫/图片.PNG", "dog/it's.jpeg"]
NUMBERS = [2, 0, 11]


def rows(template, labels=NUMBERS, paths=PATHS):
    return "".join(template.format(p=path, l=label, i=i) + "\n" for i, (path, label) in enumerate(zip(paths, labels)))


def read(tmp_path, contents, **options):
    (tmp_path / "list").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return stoker.ImageList(tmp_path / "list", **options)


def expected(tmp_path, labels=NUMBERS, paths=PATHS):
    return [(str(tmp_path / path), label) for path, label in zip(paths, labels)]


FORMS = {
    "spaces": rows("{p} {l}"),
    "aligned": rows("  {p:20} {l:>4} "),
    "tabs and spaces": "cat/a 1.jpg\t2\n猫/图片.PNG 0\ndog/it's.jpeg\t11",
    "label first": rows("{l} {p}"),
    "label first, tabs": rows("{l}\t{p}"),
    "csv": rows("{p},{l}"),
    "csv with spaces": rows("{p} , {l}"),
    "semicolons": "Datei;Klasse\n" + rows("{p};{l}"),
    "full-width commas": rows("{p}，{l}"),
    "quotes": '"path","label"\n' + rows('"{p}","{l}"'),
    "quotes and spaces": rows('"{p}" {l}'),
    "header between spaces": "path label\n" + rows("{p} {l}"),
    "title": "Training set 2024\n\n" + rows("{p} {l}"),
    "title and header": "Pets, by Ann,\n,\nlabel,path\n" + rows("{l},{p}"),
    "excel's hint": "sep=;\n" + rows("{p};{l}"),
    "pandas": ",path,label\n" + rows("{i},{p},{l}"),
    "pandas, shuffled": ",a,b\n" + rows("{l}7,{p},{l}"),
    "pandas, no names": ",0,1\n" + rows("{i},{p},{l}"),
    "pandas, no header": rows("{i},{p},{l}"),
    "pandas, twice": ",Unnamed: 0,a,b\n" + rows("{i},{i},{p},{l}.0"),
    "pandas, spaces": " path label\n" + rows('{i} "{p}" {l}'),
    "R": '"path"\t"label"\n' + rows('"{i}"\t"{p}"\t{l}'),
    "more columns": "id,width,file,caption,label\n" + rows('{i},640,{p},"one,\n""two""",{l}'),
    "chinese header": "序号,路径,标签\n" + rows("{i},{p},{l}"),
    "trailing delimiters": "path,label,,\n" + rows("{p},{l},,"),
    "blank rows": "\n" + rows("{p},{l}\n\n,\n  "),
    "comments": "# path label\n" + rows("{p} {l}\n# old.jpg 5\n#an old note"),
    "joined": "".join("\ufeffpath,label\n" + line for line in rows("{p},{l}").splitlines(True)),
    "backslashes": rows(".\\{p} {l}").replace("/", "\\"),
    "crlf": rows("{p},{l}").replace("\n", "\r\n"),
    "cr": rows("{p},{l}").replace("\n", "\r"),
    **{name: rows("{p}\t{l}\r").encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32")},
}


@pytest.mark.parametrize("files_exist", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_alike(tmp_path, form, files_exist):
    touch(tmp_path, *PATHS * files_exist)
    dataset = read(tmp_path, FORMS[form])
    assert_same(list(dataset.samples), expected(tmp_path))
    assert dataset.classes[11] == "11"


@pytest.mark.parametrize("template", ["{p} {l}", "{p},{l}", "{l};{p}", '"{l}" {p}', "{l} {p}"])
def test_names_are_numbered_in_sorted_order(tmp_path, template):
    touch(tmp_path, *PATHS)
    dataset = read(tmp_path, rows(template, ["狗", "tabby cat", "Pug"]))
    assert dataset.samples == expected(tmp_path, [2, 1, 0])
    assert dataset.class_to_idx == {"Pug": 0, "tabby cat": 1, "狗": 2}


def test_other_labels(tmp_path):
    touch(tmp_path, *PATHS)
    assert_same(read(tmp_path, rows("{p},{l}", [1, 0.25, "-1e3"])).targets[:], [1.0, 0.25, -1000.0])
    assert read(tmp_path, rows("{p},{l}", ["１０", "２", "\u22121"])).targets == [10, 2, -1]
    assert read(tmp_path, rows("{p},{l}", ["a b", "a\u00a0b", "c"])).classes == ["a b", "c"]
    assert read(tmp_path, rows("{p}")).samples == expected(tmp_path, [-1] * 3)
    assert read(tmp_path, ",path\n" + rows("{i},{p}")).targets == [-1] * 3
    assert read(tmp_path, rows("{p} {l}", "bab"), classes=["c", "b", "a"]).targets == [1, 2, 1]


@pytest.mark.parametrize(
    ("template", "paths"),
    [
        ("{l} {p}", ["a,1.jpg", "b,2.jpg", "c,3.jpg"]),
        ("{p} {l}", ["1 a.jpg", "2 b.jpg", "3 c.jpg"]),
        ("{p} {l}", ["a b", "c", "d.npy"]),
        ("{l},{p}", ["a b", "c", "d.npy"]),
        ("{p},{l}", ["first", "b.jpg", "#c.jpg"]),
        ("{p},{l}", ["# a.jpg", "b.jpg", "# c.jpg"]),
    ],
)
def test_the_files_that_exist_decide(tmp_path, template, paths):
    touch(tmp_path, *paths)
    assert read(tmp_path, rows(template, paths=paths)).samples == expected(tmp_path, paths=paths)


@pytest.mark.parametrize(
    ("contents", "message", "settlement", "targets"),
    [
        ("file,age,sex\na.jpg,30,1\n", "line 1: .*label_column=", {"label_column": "sex"}, [1]),
        ("\na.jpg 1 -1\nb.jpg 0 1\n", "line 2: .*label_column=", {"label_column": 2}, [-1, 1]),
        ("a.jpg,m.png,4\n", "line 1: .*path_column=", {"path_column": 0, "label_column": 2}, [4]),
        ("a.jpg b.jpg\n", "line 1: .*path_column=", {"path_column": 0, "label_column": "none"}, [-1]),
        ("image,mask\na.jpg,b.png\n", "line 1: .*label_column=", {"label_column": "none"}, [-1]),
        ("id,path\n7,a.jpg\n", "line 1: .*label_column=0", {"label_column": 0}, [7]),
        ("a.jpg,3\nb.jpg,cat\n", 'line 2: .* on line 1 .*labels="names"', {"labels": "names"}, [0, 1]),
        ("a.jpg;1,5\n", "line 1: .*one number or several", {"labels": "names"}, [0]),
        ("a.jpg;1.000,5\n", "line 1: .*decimal=", {"decimal": ","}, [1000.5]),
        ("a.jpg;7\nb.jpg;1.200\n", "line 2: .*thousands.*decimal=", {"decimal": ","}, [7, 1200]),
        ("a.jpg;7\nb.jpg;1.200\n", "line 2: .*thousands.*decimal=", {"decimal": "."}, [7, 1.2]),
        ("path,label\na.jpg,\n", "line 2: .*has no label", {"label_column": "none"}, [-1]),
        ("a.jpg 3\nb.jpg\n", 'line 2: "b.jpg" has no label', {"label_column": "none"}, [-1, -1]),
        ("x/a 3\nx/b.jpg 4\n", "line 1: .*skip_lines=1", {"skip_lines": 1}, [4]),
        ("a.jpg 1\n狗.jpg 2\n".encode("gbk"), "line 2: .*encoding=", {"encoding": "gbk"}, [1, 2]),
        ("é.jpg 1\n".encode("latin-1"), "line 1: .*encoding=", {"encoding": "latin-1"}, [1]),
        ("a.jpg::1\n", "line 1: .*delimiter=", {"delimiter": "::"}, [1]),
    ],
)
def test_what_is_ambiguous_names_its_line_and_an_argument(tmp_path, contents, message, settlement, targets):
    with pytest.raises(ValueError, match=f"{tmp_path}/list, {message}"):
        read(tmp_path, contents)
    assert read(tmp_path, contents, **settlement).targets == targets


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "lists no images"),
        ("a.jpg,1\n#5.jpg,1\n", "line 2: .*could be a comment"),
        ("a.jpg,1\nb.jpg,2\nc,d.jpg,3\n", "line 3: expected 2 fields, found 3"),
        ("a.jpg,1\nb.jpg,2\nTotal,2\n", "line 3: expected an image's path"),
        ('a.jpg,1\n"b.jpg,2\nc.jpg,3\n', "line 2: a quote opens here"),
        (b"PK\3\4rest", "workbook"),
        ("a.jpg 1\nb.jpg 2\n".encode("utf-16")[:-3], "line 2: it is not valid UTF-16"),
        pytest.param("a.jpg 1\n" + "x" * (2 << 20), "line 2: it is over 1 MiB", id="a long line"),
    ],
)
def test_what_is_wrong_is_refused(tmp_path, cache, contents, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, contents)
    assert [path.suffix for path in cache.iterdir()] == [".lock"]


def test_a_row_may_be_commented_out(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg")
    assert read(tmp_path, "a.jpg,1\n#b.jpg,2\n# b.jpg,3\n").targets == [1]


def test_the_path_column_is_obeyed_between_spaces(tmp_path):
    assert read(tmp_path, "a.jpg b.jpg", path_column=0, label_column="none").samples == [(f"{tmp_path}/a.jpg", -1)]


def test_an_edit_of_the_same_size_is_noticed(tmp_path):
    for label in range(3):
        assert read(tmp_path, f"a.jpg {label}").targets == [label]


def test_a_long_list_is_read_whole(tmp_path):
    paths = [f"类{number % 7}/{number}.jpg" for number in range(20_000)]
    contents = rows("{p},{l}\r", range(20_000), paths).encode("utf-16")
    assert read(tmp_path, contents).samples == expected(tmp_path, range(20_000), paths)


def test_batches_are_native_and_stocks(tmp_path, folder, recipe):
    stock = datasets.ImageFolder(folder, recipe)
    names = [path.replace(f"{folder}/", "") if label else path for path, label in stock.samples]
    loader = stoker.DataLoader(read(tmp_path, rows("{p} {l}", stock.targets, names), transform=recipe, root=folder), 5)
    assert loader.plan.native
    assert_same(list(loader), list(torch.utils.data.DataLoader(stock, 5)))


def test_the_program_shows_how_it_read_a_list(tmp_path, cache):
    (tmp_path / "list").write_text("file;kind;sex\na\x1b[2J.jpg;cat;f\n")
    refused = run_stoker("index", tmp_path / "list")
    assert (refused.returncode, "--label-column" in refused.stderr) == (1, True)
    assert succeed("index", tmp_path / "list", "--label-column", "kind", "--list") == "a?[2J.jpg\tcat\n"
    stoker.ImageList(tmp_path / "list", label_column="kind")
    assert len(list(cache.glob("*.index"))) == 1
