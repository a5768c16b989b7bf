"""Runs each `python` and `sh` block of the reference, and asserts what its page says that it gives."""

import copy
import json
import re
import select
import shutil
import socket
import tarfile
import urllib.request
import warnings
from pathlib import Path

import pytest
import torch
from PIL import Image
from torchvision import transforms
from torchvision.datasets import ImageFolder

import stoker
from support.gpu_jobs import HOLDER, Jobs
from support.images import assert_same, seed_everything
from support.jobs import MINIATURE_TORCH, STOKER
from support.pages import Examples, rehearsal_of, rehearses, shows
from support.simulated_gpu import uuid_of

pytestmark = pytest.mark.slow

examples = Examples("docs/reference/*.md", "docs/*.md", "CONTRIBUTING.md", leave_out=["index.md"])

# A job on the miniature torch, which starts at once. It waits for nearly all of its time.
WAITING = """
import time, torch.utils.data

class Rows:
    def __len__(self):
        return 15
    def __getitem__(self, index):
        time.sleep(0.01)

for batch in torch.utils.data.DataLoader(Rows()):
    pass
"""

# It saves the batches of two epochs. Until ImageFile is imported, a fetch is left to Pillow.
PHOTOS = """
import pathlib, numpy, torch
from PIL import Image, ImageFile

class Photos(torch.utils.data.Dataset):
    paths = sorted(pathlib.Path("photos").glob("*/*"))
    def __len__(self):
        return len(self.paths)
    def __getitem__(self, index):
        left = int(torch.randint(10, ()))
        return numpy.array(Image.open(self.paths[index]).convert("RGB").crop((left, 0, left + 40, 40)).resize((32, 32)))

torch.manual_seed(0)
train_loader = torch.utils.data.DataLoader(Photos(), 4, shuffle=True)
batches = [batch for epoch in range(2) for batch in train_loader]
torch.save(batches, "batches.pt")
"""


@pytest.fixture
def names(workspace):
    """What the Python examples take for granted."""
    transform = transforms.Compose([transforms.RandomResizedCrop(32), transforms.ToTensor()])
    dataset = stoker.ImageFolder("images", transform)
    model = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 3))
    return {
        "stoker": stoker,
        "torch": torch,
        "transforms": transforms,
        "transform": transform,
        "dataset": dataset,
        "loader": stoker.DataLoader(dataset, 2, shuffle=True),
        "model": model,
        "optimizer": torch.optim.SGD(model.parameters(), 0.1),
    }


@pytest.fixture
def waiting_job(workspace):
    Path("train.py").write_text(WAITING)
    workspace.env.update(MINIATURE_TORCH)


def with_json(command):
    return command.replace(" -- ", " --json report.json -- ", 1)


def reported_job():
    (job,) = json.loads(Path("report.json").read_text())["jobs"]
    return job


def named_after(block, start):
    """The words in code font on the line of the block's page that begins with `start`."""
    (line,) = [line for line in block.page.read_text().splitlines() if line.startswith(start)]
    return set(re.findall(r"`(\w+)`", line.removeprefix(start)))


def test_every_example_is_checked():
    assert examples.unchecked() == []


@examples.check_each(
    [block for block in examples.blocks if block.language == "sh" and all(map(rehearsal_of, block.commands))]
)
def test_what_takes_minutes_names_targets_and_scripts_that_exist(block):
    assert [command for command in block.commands if not rehearses(command)] == []


@examples.check("install.md", "./stoker run")
def test_the_program_alone_measures_a_job(block, workspace, waiting_job):
    shutil.copy(STOKER, "stoker")
    assert "The loop waited for data" in workspace.sh(block.code)


@pytest.mark.parametrize(
    ("shell", "question"),
    [("bash", "complete -p stoker"), ("zsh", "echo $_comps[stoker]"), ("fish", "complete -c stoker")],
)
@examples.check("install.md", "stoker completion")
def test_completion_is_registered(block, workspace, shell, question):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (command,) = [command for command in block.commands if shell in command]
    before = "autoload compinit; compinit -uD; " * (shell == "zsh")
    assert "stoker" in workspace.sh(f"{before}{command}; {question}", shell=shell)


@examples.check("run.md", "stoker run -- python")
def test_run_reports_on_standard_error(block, workspace, waiting_job):
    assert "The loop waited for data" in workspace.sh(f"{block.code.strip()} >/dev/null")


@examples.check("run.md", "stoker doctor 4242")
def test_doctor_judges_a_running_job(block, workspace, machine):
    with Jobs(machine) as jobs:
        pid = jobs.start(HOLDER, ["serve.py"])
        printed = workspace.sh(block.code.replace("--seconds 60", "--seconds 0.5").replace("4242", str(pid)))
    assert str(pid) in printed
    assert re.search(r"\[[a-z-]+\]", printed)


@examples.check("run.md", "{host}")
def test_a_recording_is_named_after_its_host_and_replays(block, workspace, waiting_job):
    live, replayed = (re.search(r"\[[a-z-]+\]", workspace.sh(command))[0] for command in block.commands)
    assert live == replayed
    assert Path(f"job.{socket.gethostname()}.stoker").exists()


@examples.check("run.md", "stoker.watch")
def test_watch_reports_on_the_block(block, workspace, names, capsys):
    def train(model, loader):
        for images, _ in loader:
            model(images)

    report = workspace.python(block.code, **names, train=train)["report"]
    assert report.data["jobs"][0]["breakdown"]["batches"] == 12
    assert workspace.printed == f"{report.verdict} {report.input_wait_share}\n"
    assert report.text in capsys.readouterr().err


@examples.check("reports.md", "-- python train.py\n")
def test_the_json_has_exactly_the_listed_keys(block, workspace, machine, waiting_job):
    workspace.sh(block.code)
    report, job = json.loads(Path("report.json").read_text()), reported_job()
    (remedy, *_) = (remedy for finding in job["findings"] for remedy in finding["remedies"])
    parts = {"the top level": report, "each GPU": report["gpus"][0], "each job": job, "each remedy": remedy}
    parts.update({"each finding": job["findings"][0], "each loader": job["loaders"][0]})
    _, *tables = (block.page.parent / "readings.md").read_text().split("\n## ")
    readings = dict(zip(["each GPU", "each job"], (re.findall(r"^\| `(\w+)`", text, re.MULTILINE) for text in tables)))
    for name, part in parts.items():
        assert set(part) == {*named_after(block, f"| {name} |"), *readings.get(name, [])}


@examples.check("reports.md", "--notify")
def test_a_command_is_masked(block, workspace):
    workspace.sh(block.code)
    assert reported_job()["command"] == block.output.strip()


@examples.check("formats.md", "zcat")
def test_a_recording_starts_with_its_version(block, workspace):
    assert workspace.sh(block.code).endswith(block.output)


@examples.check("top.md", "stoker top")
def test_top_shows_who_holds_a_gpu(block, workspace, machine):
    with Jobs(machine) as jobs:
        pid = jobs.start(HOLDER, ["serve.py"], card=1)
        assert shows(workspace.sh(block.code), f"0 A100 ... 1 A100 ... {pid} ... 500 MiB")


@examples.check("top.md", "stoker pick")
def test_pick_gives_the_command_two_gpus(block, workspace, machine):
    Path("train.py").write_text("import os; print(*sorted(os.environ['CUDA_VISIBLE_DEVICES'].split(',')))")
    assert f"{uuid_of(0)} {uuid_of(1)}" in workspace.sh(block.code)


@examples.check("top.md", "stoker export")
def test_export_gives_the_listed_alerts_and_metrics(block, workspace, machine):
    *printing, serving = block.commands
    workspace.sh("\n".join(printing))
    alerts = re.findall(r"alert: (\w+)", Path("stoker.yml").read_text())
    assert alerts == re.findall(r"`([A-Z][a-z]+[A-Z]\w+)`", block.page.read_text())
    assert json.loads(Path("stoker.json").read_text())["panels"]

    with Jobs(machine) as jobs:
        jobs.start(HOLDER, ["serve.py"])
        with workspace.start(f"{serving} --listen 127.0.0.1:0") as server:
            assert select.select([server.stdout], [], [], 30)[0]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(server.stdout.readline().split()[-1], timeout=30) as response:
                served = set(re.findall(r"^# TYPE stoker_(\w+) gauge", response.read().decode(), re.MULTILINE))
    listed = set().union(*(named_after(block, f"| {row} |") for row in ("`gpu`, `uuid`", "`pid`, `user`", "neither")))
    listed.update(re.findall(r"`stoker_(\w+)`", (block.page.parent / "readings.md").read_text()))
    assert {"gpu_up", "job_verdict"} <= served <= listed


@examples.check("env.md", "stoker env")
def test_env_checks_against_the_named_gpu(block, workspace):
    Path("conda").mkdir()
    printed = workspace.sh(block.code.replace("/opt/conda", "conda"), status=1)
    assert shows(printed, "unknown ... RTX 3090 (sm_86) ... 455.23")


@examples.check("try.md", "stoker try")
def test_try_prints_a_table_and_does_not_let_the_script_go_on(block, workspace):
    Path("train.py").write_text(PHOTOS)
    printed = workspace.sh(block.code.replace(" -- ", " --seconds 1 -- "))
    assert shows(printed, "Measuring the loader of Photos ... samples/s spread memory batches as it is")
    assert not Path("batches.pt").exists()


def native_calls_with_stocks_batches(block, workspace):
    Path("train.py").write_text(PHOTOS)
    stock = workspace.python(PHOTOS)["batches"]
    Path("batches.pt").unlink()
    workspace.sh(with_json(block.code))
    assert_same(torch.load("batches.pt"), stock)
    return {call["call"]: call["count"] for call in reported_job()["loaders"][0]["native_calls"]}


@examples.check("fix.md", "--fix -- python")
def test_fix_gives_the_same_batches(block, workspace):
    assert "Image.resize" in native_calls_with_stocks_batches(block, workspace)


@examples.check("fix.md", "--workers")
def test_settings_act_as_the_edit_would(block, workspace):
    Path("train.py").write_text(PHOTOS)
    edited = workspace.python(PHOTOS.replace("shuffle=True", "shuffle=True, num_workers=2, persistent_workers=True"))
    del edited["train_loader"]  # Left to the garbage collector, its workers would take ten seconds to end.
    Path("batches.pt").unlink()
    assert shows(workspace.sh(block.code), block.output)
    assert_same(torch.load("batches.pt"), edited["batches"])


@examples.check("cache.md", "--cache")
def test_the_cache_serves_the_second_epoch(block, workspace):
    assert native_calls_with_stocks_batches(block, workspace)["cached image"] == 24


@examples.check("cache.md", "--seek")
def test_loaders_find_seek_tables(block, workspace, names):
    Image.open("photos/class0/000.jpg").resize((600, 400)).save("photos/class0/000.jpg", quality=95)
    workspace.sh(block.code)
    loader = stoker.DataLoader(ImageFolder("photos", names["transform"]), 24)
    list(loader)
    assert loader.stats().seek_table_share > 0


@examples.check_each([block for block in examples.blocks if block.language == "python" and block.output])
def test_python_prints_what_the_page_shows(block, workspace, names):
    workspace.python(block.code, **names)
    assert shows(workspace.printed, block.output)


@examples.check("loader.md", "load_state_dict")
def test_resuming_gives_the_rest_of_the_epoch(block, workspace, names):
    saving, loading = block.code.splitlines()
    batches = iter(names["loader"])
    next(batches)
    workspace.python(saving, **names)
    rest = list(batches)
    workspace.python(loading, **names)
    assert_same(list(names["loader"]), rest)


@examples.check("loader.md", "stoker.compile")
def test_compile_draws_as_the_original(block, workspace, names):
    seed_everything(0)
    after = workspace.python(block.code, **names)
    seed_everything(0)
    assert_same(after["image"], after["transform"].original(Image.open("photos/class0/000.jpg").convert("RGB")))


@examples.check("tuning.md", '"auto"')
def test_auto_workers_report_their_count(block, workspace, names):
    loader = workspace.python(block.code, **names)["loader"]
    assert 1 <= int(workspace.printed) <= 16
    assert loader.stats().samples == 24


@examples.check("tuning.md", "stoker.tune")
def test_tune_prints_the_best_and_puts_the_model_back(block, workspace, names):
    after = workspace.python(block.code.replace("seconds=30", "seconds=0.5"), **names)
    assert set(re.findall(r"(\w+)=", workspace.printed.splitlines()[-1])) == set(after["tuning"].best) != set()
    assert names["model"][2].weight.grad is None
    assert len(list(after["loader"])) == 3


@examples.check("tuning.md", "channels_last")
def test_batches_arrive_in_the_format_asked_for(block, workspace, names):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    after = workspace.python(block.code.replace("cuda", device), **names)
    images, labels = after["images"], after["labels"]
    assert (images.device.type, images.dtype, labels.dtype) == (device, torch.bfloat16, torch.int64)
    assert images.is_contiguous(memory_format=torch.channels_last)


@examples.check("tuning.md", "find_batch_size")
def test_find_batch_size_advises_and_puts_the_model_back(block, workspace, names):
    weights = copy.deepcopy(names["model"].state_dict())
    sizes = workspace.python(block.code.replace('"1GiB"', '"1GiB", max_batch_size=64'), **names)["sizes"]
    assert workspace.printed.startswith(f"Use a batch size of {sizes.recommended}")
    assert sizes.recommended <= sizes.largest == 64
    assert_same(names["model"].state_dict(), weights)


@examples.check("datasets.md", "stoker.Shards")
def test_the_three_datasets_hold_torchvisions_samples(block, workspace, names):
    workspace.sh("stoker pack imagenet/train shards/train")
    after = workspace.python(block.code, **{**names, "transform": transforms.PILToTensor()})
    stock = list(ImageFolder("images", transforms.PILToTensor()))
    for name in ("folder", "listed", "shards"):
        assert_same([after[name][index] for index in range(len(after[name]))], stock)


@examples.check("datasets.md", "dataset.sampler")
def test_the_sampler_gives_every_sample_in_each_epoch(block, workspace, names):
    after = workspace.python(block.code, **names)
    assert isinstance(after["sampler"], torch.utils.data.DistributedSampler)
    assert sorted(after["sampler"]) == list(range(24))
    assert after["loader"].stats().samples == 48


@examples.check("datasets.md", "stoker check")
def test_check_names_a_truncated_file(block, workspace):
    photo = Path("photos/class0/000.jpg")
    photo.write_bytes(photo.read_bytes()[:-300])
    assert shows(workspace.sh(block.code, status=1), block.output)


@examples.check("datasets.md", "stoker pack")
def test_pack_keeps_the_bytes_and_the_order(block, workspace):
    workspace.sh(block.code)
    with tarfile.open("shards/train/shard-000000.tar") as shard:
        images = [shard.extractfile(member).read() for member in shard if member.name.endswith(".jpg")]
    assert images == [path.read_bytes() for path in sorted(Path("imagenet/train").glob("*/*"))]


@examples.check("trainers.md", "timm.")
def test_install_serves_timms_loader(block, workspace, names):
    loader = workspace.python(block.code, **names, timm=pytest.importorskip("timm"))["loader"]
    assert type(loader) is torch.utils.data.DataLoader
    assert [images.shape for images, _ in loader] == [(8, 3, 224, 224)] * 3
    assert loader.plan.native_calls


@examples.check("trainers.md", "trainer.fit")
def test_lightning_trains_on_the_loader(block, workspace, names):
    lightning = pytest.importorskip("lightning")

    class Module(lightning.LightningModule):
        def training_step(self, batch):
            return names["model"](batch[0]).sum()

        def configure_optimizers(self):
            return names["optimizer"]

    trainer = lightning.Trainer(max_epochs=1, barebones=True, accelerator="cpu")
    with warnings.catch_warnings(record=True) as caught:
        workspace.python(block.code, **{**names, "model": Module()}, trainer=trainer, warns=True)
    # Lightning uses parts of PyTorch that are deprecated.
    assert [str(each.message) for each in caught if "deprecated" not in str(each.message)] == []
    assert trainer.global_step == 3
    assert trainer.train_dataloader.plan.native


@examples.check("trainers.md", "accelerator.")
def test_accelerate_keeps_the_plan(block, workspace, names):
    accelerator = pytest.importorskip("accelerate").Accelerator()
    loader = workspace.python(block.code, **names, accelerator=accelerator)["loader"]
    assert len(list(loader)) == 3
    assert loader.plan.native
