"""The layouts of public datasets' lists and tars, with made-up rows."""

import pytest

import stoker
from support.datasets import touch, write_tar

ROWS = range(24)
LABELS = [row // 8 for row in ROWS]

# The lines above the samples; a sample's line and its file, by its row from 1 and its class from 0; the refusal, if
# any; and the options that settle it.
LISTS = {
    "CelebA": (
        "24\nBald Male Young \n",
        "{n:06}.jpg -1  {c}  1",
        "{n:06}.jpg",
        "any of the columns",
        {"label_column": "Male"},
    ),
    "CheXpert": (
        "Path,Sex,Age,Edema,Fracture\n",
        "t/p{n}/v.jpg,Male,65,{c}.0,",
        "t/p{n}/v.jpg",
        "any of the columns",
        {"label_column": "Edema"},
    ),
    "CUB-200": (
        "",
        "{n} 00{c}.Gull/Gull_{n}.jpg",
        "00{c}.Gull/Gull_{n}.jpg",
        "only counts the rows",
        {"label_column": "folder"},
    ),
    "DeepFashion": (
        "24\nimage_name item_id evaluation_status\n",
        "img/{n}.jpg    id_0{c} train",
        "img/{n}.jpg",
        "does not look like labels",
        {"label_column": "item_id"},
    ),
    "FGVC-Aircraft": ("", "{n:07} Boeing 7{c}7", "{n:07}.jpg", "words as one name", {"labels": "names"}),
    "Food-101": ("", "pie_{c}/{n}", "pie_{c}/{n}.jpg", "no labels but their folders", {"label_column": "folder"}),
    "GTSRB": ("Filename;Width;Height;Roi.X1;ClassId\n", "{n:05}.ppm;53;54;6;{c}", "{n:05}.ppm", None, {}),
    "HAM10000": (
        "lesion_id,image_id,dx,dx_type,age\n",
        "HAM_{n},ISIC_{n},d{c},histo,55.0",
        "ISIC_{n}.jpg",
        "any of the columns",
        {"label_column": "dx"},
    ),
    "ImageNet": ("", "n0{c}/n0{c}_{n} {n}", "n0{c}/n0{c}_{n}.JPEG", "only counts the rows", {"label_column": "folder"}),
    "Imagenette": (
        "path,noisy_labels_0,noisy_labels_1,is_valid\n",
        "t/{n}.JPEG,n0{c},n01,False",
        "t/{n}.JPEG",
        "any of the columns",
        {"label_column": "noisy_labels_0"},
    ),
    "Oxford-IIIT Pet": (
        "#Image CLASS-ID SPECIES BREED ID\n#ID: 1:37 Class ids\n",
        "pug_{n} {c} 1 1",
        "pug_{n}.jpg",
        "any of the columns",
        {"label_column": 1},
    ),
    "Places365": ("", "/a/attic/{n:08}.jpg {c}", "a/attic/{n:08}.jpg", None, {}),
    "Stanford Online Products": (
        "image_id class_id super_class_id path\n",
        "{n} {c} 1 sofa/{n}_0.JPG",
        "sofa/{n}_0.JPG",
        None,
        {},
    ),
    "Tiny ImageNet": (
        "",
        "val_{n}.JPEG\tn0{c}\t0\t32\t44\t62",
        "val_{n}.JPEG",
        "any of the columns",
        {"label_column": 1},
    ),
}


@pytest.mark.parametrize("name", LISTS)
def test_a_list_reads_rightly_or_is_refused_for_its_cause(tmp_path, name):
    above, line, file, refusal, options = LISTS[name]
    lines, files = ([each.format(n=row + 1, c=LABELS[row]) for row in ROWS] for each in (line, file))
    (touch(tmp_path, *files) / "list.txt").write_text(above + "\n".join(lines))
    if refusal:
        with pytest.raises(ValueError, match=refusal):
            stoker.ImageList(tmp_path / "list.txt")
    dataset = stoker.ImageList(tmp_path / "list.txt", **options)
    assert dataset.samples == [(str(tmp_path / each), label) for each, label in zip(files, LABELS)]


def test_img2datasets_tars_give_their_captions(tmp_path):
    members = [(f"{row:09}.{kind}", b"%d" % row) for row in ROWS for kind in ("jpg", "json", "txt")]
    write_tar(touch(tmp_path, "00000.parquet", "00000_stats.json") / "00000.tar", members)
    assert stoker.Shards(tmp_path).targets == [str(row) for row in ROWS]
