"""Each example of the READMEs and the guide gives what its page says.

A verdict depends on the machine, so the reports that the pages show are replayed from the jobs' own recordings.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torchvision import datasets, transforms

import stoker
from support.cluster import FAULTS, write_recordings
from support.gpu_jobs import HOLDER, Jobs
from support.jobs import FRAMEWORKS, MINIATURE_TORCH, PRELUDE, STOKER
from support.pages import ROOT, Examples, blocks, rehearses, shows
from support.simulated_gpu import uuid_of

pytestmark = pytest.mark.slow

RECORDINGS = Path(__file__).with_name("recordings")
READMES = ("README.md", "README.zh-CN.md")
examples = Examples(*READMES, "docs/index.md", "docs/guide/*.md")

# It prints a checksum of two epochs of random crops.
TRAIN = """
import glob, zlib, numpy, torch
from PIL import Image

class Photos(torch.utils.data.Dataset):
    paths = sorted(glob.glob("photos/*/*"))
    def __len__(self):
        return len(self.paths)
    def __getitem__(self, index):
        left = int(torch.randint(20, ()))
        return numpy.array(Image.open(self.paths[index]).convert("RGB").crop((left, 0, left + 32, 32)))

torch.manual_seed(0)
loader = torch.utils.data.DataLoader(Photos(), 4, shuffle=True)
print("trained on", zlib.crc32(torch.cat([*loader, *loader]).numpy()))
del loader  # Left to the garbage collector, persistent workers take seconds to stop.
"""
SLOW_LOADER = f"""{PRELUDE}
from torch.utils.data import DataLoader
for batch in DataLoader(Rows(20, 0.01)): pass
"""


def each(words, pages=READMES):
    return examples.check_each([block for block in examples.blocks if block.page.name in pages and words in block.code])


def shown_on(page):
    return [block.code for block in blocks(page) if block.language == "text"]


def replayed(workspace, name, options=""):
    return workspace.sh(f"stoker doctor {options} --replay {RECORDINGS / name}.stoker")


def without_stoker(workspace, source=TRAIN):
    workspace.python(source)
    return workspace.printed


@pytest.fixture
def script(workspace):
    (workspace.root / "train.py").write_text(TRAIN)


@pytest.fixture
def given(workspace):
    """What the Python examples take for granted."""
    transform = transforms.Compose([transforms.Resize((16, 16)), transforms.ToTensor()])
    dataset = datasets.ImageFolder("photos", transform)
    model = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 3))
    names = {"transform": transform, "dataset": dataset, "model": model, "device": "cpu"}
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    return {**names, "loader": torch.utils.data.DataLoader(dataset, 2), "optimizer": optimizer}


def assert_same_samples(ours, theirs):
    assert [label for _, label in ours] == theirs.targets
    assert all(torch.equal(ours[index][0], image) for index, (image, _) in enumerate(theirs))


def test_every_example_is_checked():
    assert examples.unchecked() == []


def test_the_guide_is_short():
    pages = [ROOT / "docs/index.md", *ROOT.glob("docs/guide/*.md")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in pages) <= 6000


@each("make demo")
def test_the_demo(block, workspace):
    assert all(map(rehearses, block.commands))
    language = "--lang zh" if "zh" in block.page.name else ""
    before, after = (replayed(workspace, name, language) for name in ("demo", "demo-fix"))
    makefile, train = (ROOT / "Makefile").read_text(), "trained on 0 images in 0 s on the cpu: 0 images/s"
    for line in filter(None, block.output.replace("...", "").splitlines()):
        assert line in makefile or shows(before + after, line) or shows(train, line, any_numbers=True), line


@each(".local/bin")
def test_the_link_puts_stoker_on_the_path(block, workspace):
    (workspace.root / ".venv").symlink_to(Path(STOKER).parents[1])
    workspace.env.update(HOME=str(workspace.root), PATH=os.defpath)
    printed = workspace.sh(f"{block.code}cd /; command -v stoker; stoker --version")
    assert shows(printed, f"{workspace.root}/.local/bin/stoker ... {stoker.__version__}")


@each("pip install")
def test_installing_brings_no_framework(block):
    assert rehearses(*block.commands)
    assert "\ndependencies" not in (ROOT / "pyproject.toml").read_text()


@examples.check("servers.md", "srun")
def test_srun_starts_a_command_that_is_checked(block):
    inner = block.code[block.code.index("stoker") :]
    assert inner in [other.code for other in examples.blocks if other.page.name == "faster.md"]


@each("stoker top")
def test_the_readme_lists_commands_that_the_guide_shows(block):
    guide = {other.code.strip() for other in examples.blocks if other.page.parent.name == "guide"}
    assert set(block.commands) <= guide


@each("import paddle", ["README.zh-CN.md"])
def test_paddle_takes_the_arrays(block, workspace):
    if not list(FRAMEWORKS.glob(f"lib/python3.{sys.version_info.minor}")):
        pytest.skip(".venv-frameworks is missing, or has another Python")
    (workspace.root / "stoker").symlink_to(Path(stoker.__file__).parent)
    (workspace.root / "torch.py").write_text("raise ModuleNotFoundError('No module named torch', name='torch')")
    (workspace.root / "train.py").write_text(f"{block.code}print(list(images.shape), images.dtype)")
    assert "[8, 3, 64, 64] paddle.float32" in workspace.sh(f"{FRAMEWORKS}/bin/python train.py")


@examples.check("start.md", "stoker doctor")
def test_doctor_judges_a_running_job(block, workspace, machine):
    with Jobs(machine) as jobs:
        pid = jobs.start(HOLDER, ["serve.py"])
        (job,) = json.loads(workspace.sh(f"{block.code.strip()} {pid} --seconds 1 --json"))["jobs"]
    assert (job["pid"], job["gpus"]) == (pid, [uuid_of(0)])
    assert job["verdict"] == job["findings"][0]["cause"]


@each("stoker run -- python", ["start.md", "memory.md", "slow-start.md"])
def test_run_gives_the_report_that_is_shown(block, workspace):
    assert shows(workspace.sh(block.code), "trained ... stoker:")
    (shown,) = (text for text in shown_on(block.page) if text.startswith("stoker:"))
    assert shows(replayed(workspace, block.page.stem), shown)


@examples.check("start.md", "--html")
def test_the_page_needs_no_network(block, workspace):
    (workspace.root / "train.py").write_text(SLOW_LOADER)
    workspace.env.update(MINIATURE_TORCH)
    assert "waited for data" in workspace.sh(block.code)
    page = (workspace.root / "report.html").read_text()
    assert "waited for data" in page
    assert 'src="http' not in page
    assert "<link" not in page


@examples.check("start.md", "stoker.watch")
def test_watch_reports_on_the_block(block, workspace, given, monkeypatch):
    monkeypatch.setenv("PATH", workspace.env["PATH"])
    names = workspace.python(block.code, **given, train=lambda model, loader: [model(batch[0]) for batch in loader])
    (loader,) = names["report"].data["jobs"][0]["loaders"]
    assert loader["dataset"] == "ImageFolder"
    assert f"[{workspace.printed.strip()}]" in names["report"].text


@each("stoker run --fix", ["faster.md"])
def test_fix_gives_the_same_batches(block, workspace, script):
    assert without_stoker(workspace) in workspace.sh(block.code.replace(" -- ", " --json run.json -- "))
    (loader,) = json.loads((workspace.root / "run.json").read_text())["jobs"][0]["loaders"]
    calls = {row["call"] for row in loader["native_calls"]}
    assert "Image.crop" in calls
    assert ("cached image" in calls) == ("--cache" in block.code)


def test_the_fallback_that_is_shown(workspace):
    assert shows(replayed(workspace, "faster"), shown_on(ROOT / "docs/guide/faster.md")[-1])


@examples.check("faster.md", "stoker try")
def test_try_measures_and_never_trains(block, workspace, script):
    printed = workspace.sh(block.code.replace(" -- ", " --seconds 0.5 --json try.json -- "))
    lines = block.output.splitlines()
    for line in (lines[0], next(line for line in lines if "samples/s" in line), "as it is ... --fix"):
        assert shows(printed, line)
    assert "trained on" not in printed
    rows = json.loads((workspace.root / "try.json").read_text())["rows"]
    assert {row["batches"] for row in rows} <= {"stock", "unchecked"}


@examples.check("faster.md", "stoker.DataLoader")
def test_the_loader_runs_on_threads(block, workspace, given):
    plan = workspace.python(block.code, **given)["loader"].plan
    assert (plan.tier, workspace.printed) == ("threaded", f"{plan}\n")


@examples.check("faster.md", "ArrayLoader")
def test_array_loader(block, workspace):
    images = workspace.python(block.code)["images"]
    assert f"images is {images.dtype}, of shape {images.shape}" in block.code


@examples.check("workers.md", "find_batch_size")
def test_the_batch_size_is_found_and_the_model_put_back(block, workspace, given):
    weight = given["model"][-1].weight.clone()
    result = workspace.python(block.code.replace('"1GiB"', '"8GiB", max_batch_size=16'), **given)["result"]
    assert result.recommended <= result.largest == 16
    assert torch.equal(given["model"][-1].weight, weight)


@examples.check("workers.md", "--workers auto")
def test_workers_auto_is_applied(block, workspace, script):
    assert shows(workspace.sh(block.code), "trained on ... --workers auto was applied")


@examples.check("workers.md", "--persistent-workers")
def test_options_act_as_an_edit_would(block, workspace, script):
    edited = without_stoker(
        workspace, TRAIN.replace("shuffle=True", "shuffle=True, num_workers=2, persistent_workers=True")
    )
    assert edited in workspace.sh(block.code)
    assert shows(workspace.printed, block.output)


@examples.check("workers.md", "stoker.tune")
def test_tune_gives_arguments_for_the_loader(block, workspace, given):
    best = workspace.python(block.code.replace("seconds=30", "seconds=0.5"), **given)["tuning"].best
    assert shows(workspace.printed, block.output.splitlines()[0])
    assert torch.utils.data.DataLoader(given["dataset"], **best).num_workers == best["num_workers"]


@examples.check("many-images.md", "stoker.ImageFolder")
def test_image_folder_is_torchvisions_without_hidden_folders(block, workspace, given):
    (workspace.root / "photos/.ipynb_checkpoints").mkdir()
    dataset = workspace.python(block.code, **given)["dataset"]
    assert dataset.classes == given["dataset"].classes
    assert_same_samples(dataset, given["dataset"])


@examples.check("many-images.md", "stoker index")
def test_the_index_goes_into_the_cache_folder(block, workspace):
    workspace.env["STOKER_CACHE"] = str(workspace.root / "cache")
    before = sorted(workspace.root.glob("photos/**/*"))
    assert "24" in workspace.sh(block.code)
    assert len(list(workspace.root.glob("cache/**/*.index"))) == 1
    assert sorted(workspace.root.glob("photos/**/*")) == before


@examples.check("many-images.md", "ImageList")
def test_both_lists_number_their_classes_alike(block, workspace, given):
    header, *rows = (workspace.root / "train.csv").read_text().splitlines(keepends=True)
    (workspace.root / "val.csv").write_text("".join([header, *rows[-2:]]))
    names = workspace.python(block.code, **given)
    assert_same_samples(names["train"], given["dataset"])
    assert list(names["validation"].targets) == [2, 2]


@examples.check("many-images.md", "stoker check")
def test_check_lists_the_bad_files(block, workspace):
    cut, page = (workspace.root / line.split()[1].rstrip(":") for line in block.output.splitlines()[:2])
    for path in (cut, page):
        path.parent.mkdir()
    cut.write_bytes((workspace.root / "photos/class0/000.jpg").read_bytes()[:-200])
    page.write_text("<!DOCTYPE html><title>Not found</title>")
    assert shows(workspace.sh(block.code, status=1), block.output, any_numbers=True)
    assert "26 files: 24 good, 2 bad" in workspace.printed


@each("shards", ["many-images.md"])
def test_shards_hold_the_same_samples(block, workspace, given):
    pack, read = (other for other in examples.blocks if other.page == block.page and "shards" in other.code)
    assert shows(workspace.sh(pack.code), pack.output.replace("MiB", "KiB"), any_numbers=True)
    assert_same_samples(workspace.python(read.code, **given)["dataset"], given["dataset"])


@examples.check("many-images.md", "sampler")
def test_the_sampler_splits_the_data_among_ranks(block, workspace, given, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    indices = []
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        indices += workspace.python(block.code, dataset=stoker.ImageFolder("photos", given["transform"]))["sampler"]
    assert sorted(indices) == list(range(24))


@examples.check("memory.md", "SharedList")
def test_a_shared_list_gives_copies(block, workspace):
    dataset = workspace.python(block.code)["Annotations"]([{"label": number} for number in range(3)])
    dataset.rows[1]["label"] = 7
    assert [dataset[index] for index in range(len(dataset))] == [0, 1, 2]


@examples.check("memory.md", "loss.item()")
def test_only_the_number_is_kept(block, workspace):
    (kept,) = workspace.python(block.code, history=[], loss=torch.ones(2, requires_grad=True).sum())["history"]
    assert (type(kept), kept) == (float, 2)


@each("stoker env", ["slow-start.md"])
def test_env_judges_this_card_or_the_one_that_is_named(block, workspace, machine):
    command = f"{block.code.strip()} --json"
    result = subprocess.run(command, shell=True, env=workspace.env, capture_output=True)
    report = json.loads(result.stdout)
    assert ("RTX 3090" if "--gpu" in command else "A100") in report["gpus"][0]["name"]
    assert f"| `{report['verdict']}` |" in block.page.read_text()
    assert result.returncode == (report["verdict"] != "native")


@examples.check("servers.md", "stoker top")
def test_top_shows_who_holds_each_card(block, workspace):
    printed = workspace.sh(f"COLUMNS=80 {block.code.strip()} --once --replay {RECORDINGS}/servers.stoker")
    assert shows(printed, block.output.replace("\n", " ... ", 1))


@examples.check("servers.md", "stoker pick")
def test_pick_passes_over_a_full_card(block, workspace, machine):
    machine.cards[0]["used_bytes"] = 70 << 30
    machine.save()
    (workspace.root / "train.py").write_text("import os; print('on', os.environ['CUDA_VISIBLE_DEVICES'])")
    assert f"on {uuid_of(1)}\n" in workspace.sh(block.code)


@examples.check("servers.md", "torchrun")
def test_each_host_writes_its_own_recording(block, workspace):
    # In place of the launcher, which would wait for the second host.
    launcher = workspace.root / "torchrun"
    launcher.write_text("#!/bin/sh\nexec python train.py\n")
    launcher.chmod(0o755)
    workspace.sh(f"PATH=$PWD:$PATH {block.code}")
    assert [path.name for path in workspace.root.glob("job*")] == [f"job.{socket.gethostname().split('.')[0]}.stoker"]


@examples.check("servers.md", "--replay")
def test_the_recordings_name_the_late_rank(block, workspace):
    for path in write_recordings(workspace.root, 4, 8, 60, FAULTS["one rank"]):
        path.rename(path.name.replace("run.", "job."))
    assert shows(workspace.sh(block.code), block.output)


@each("Photos", ["how-fix-works.md"])
def test_the_worked_example_is_native_and_the_same(block, workspace):
    dataset, check = (other.code for other in examples.blocks if other.page == block.page)
    names = workspace.python(dataset + check)
    assert workspace.printed == "True\n"
    loader = torch.utils.data.DataLoader(names["Photos"]("photos"), 8)
    assert [batch.shape for batch in loader] == [(8, 3, 224, 224)] * 3
    assert loader.plan.native_calls
    assert not loader.plan.fallbacks
