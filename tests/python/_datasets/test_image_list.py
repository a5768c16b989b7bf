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
    **{name: rows("{p}\t{l}\r").encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "utf-16-be": ("\ufeff" + rows("{p},{l}")).encode("utf-16-be"),
    "json lines": rows('{{"file_name": "{p}", "box": [1, {{"label": 9}}], "label": {l}}}'),
    "a split": "file,split,breed\n" + rows("{p},train,{l}"),
    "a header without the first name": "label width\n" + rows('"{p}" {l} 640'),
    "quotes that are only characters": "path\tcaption\tlabel\n" + rows('{p}\t"a 5 inch nail\t{l}'),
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
        ("a.jpg 1\n".encode("utf-16-le"), "line 1: .*encoding=", {"encoding": "utf_16_le"}, [1]),
        ("file,split\na.jpg,x\n", "line 1: .*which split", {"label_column": "none"}, [-1]),
        ("a.jpg train\nb.jpg Val\n", "line 1: .*which split", {"label_column": 1}, [1, 0]),
        ("file,patient_id\na.jpg,7\n", "line 1: .*does not look like labels", {"label_column": 1}, [7]),
        (rows("{l} {p}", range(1, 5), ["a.jpg"] * 4), "line 1: .*counts the rows", {"label_column": 0}, [1, 2, 3, 4]),
        (rows("{p} x{i}", range(11), ["a.jpg"] * 11), "line 1: .*in every row", {"label_column": "none"}, [-1] * 11),
        (
            "file,kind\n" + "a.jpg,\n" * 250 + "a.jpg,3",
            "line 252: .*may be a label",
            {"label_column": "none"},
            [-1] * 251,
        ),
        (
            '{"file": "a.jpg"}\n' * 250 + '{"file": "a.jpg", "y": 1}',
            'line 251: "y" may be',
            {"label_column": "none"},
            [-1] * 251,
        ),
        (
            '{"file": "a.jpg", "objects": {"box": []}}',
            "line 1: .*an array or an object",
            {"label_column": "none"},
            [-1],
        ),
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
        ('"a.jpg","cat"\n"b.jpg","do', "line 2: a quote opens here"),
        ("path label width\na.jpg 1 5\nb.jpg 5\nc.jpg 2 5\n", "line 3: expected 3 fields, found 2"),
        ('{\n"images": []\n}', "line 1: this is JSON, but not JSON Lines"),
        ('{"file": "a.jpg"}\n{"file": "b.jp', "line 2: expected one JSON object"),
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
    labels = [number % 1000 for number in range(20_000)]
    contents = rows("{p},{l}\r", labels, paths).encode("utf-16")
    assert read(tmp_path, contents).samples == expected(tmp_path, labels, paths)


def test_a_leading_slash_starts_from_the_root_if_the_files_are_there(tmp_path):
    assert read(tmp_path, rows("/{p} {l}")).samples[0][0] == "/" + PATHS[0]
    touch(tmp_path, *PATHS)
    assert stoker.ImageList(tmp_path / "list").samples == expected(tmp_path)
    assert read(tmp_path, rows(f"{tmp_path}/{{p}} {{l}}"), root=tmp_path / "cat").samples == expected(tmp_path)


def test_ids_find_their_extensions(tmp_path):
    files = ["0.jpg", "1.png", "2.JPEG"]
    touch(tmp_path, *files)
    for contents in ("id,breed\n0,1\n1,1\n2,0\n", "1 0\n1 1\n0 2\n"):
        assert read(tmp_path, contents).samples == expected(tmp_path, [1, 1, 0], files)
    for contents, message in [
        ("0,a\n7,b\n", 'line 2: no image .* named "7"'),
        ("7,a\n0,b\n", "line 1: .*file is missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(tmp_path, contents)
    touch(tmp_path, "1.jpg")
    with pytest.raises(ValueError, match=r'"1.jpg" or "1.png"; choose with extension='):
        read(tmp_path, "1,a\n")
    assert read(tmp_path, "1,a\n", extension="png").samples == expected(tmp_path, [0], ["1.png"])


@pytest.mark.parametrize("suffix", [".jpg", ""])
def test_a_list_that_lacks_a_neighbours_classes_is_refused(tmp_path, suffix):
    def write(name, labels, header="id,breed"):
        touch(tmp_path / name[:-4], *(f"{name[0]}{number}.jpg" for number in range(len(labels))))
        lines = [f"{name[0]}{number}{suffix},{label}" for number, label in enumerate(labels)]
        (tmp_path / name).write_text("\n".join([header, *lines]))
        return lambda **options: stoker.ImageList(tmp_path / name, root=tmp_path / name[:-4], **options)

    val = write("val.csv", ["bee", "cat"])
    write("colours.csv", ["amber", "bee"], "id,colour")
    write("cars.csv", ["audi", "bmw"])
    write("more.csv", ["bee", "cat", "dog"])
    assert val().targets == [0, 1]
    train = write("train.csv", ["ant", "bee", "cat", "dog"])
    with pytest.raises(ValueError, match=r'val.csv lacks the class "ant" of .*train.csv.*classes='):
        val()
    assert val(classes=train().classes).targets == [1, 2]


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
