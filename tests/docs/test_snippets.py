"""Runs every `python` and `sh` block of the README and the manual, in a folder that has what they name."""

import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import pytest
import torch
from torchvision import transforms

import stoker
from support.images import write_folder
from support.jobs import MINIATURE_TORCH, STOKER
from support.simulated_gpu import A100, Machine

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

# As short as a job can be: tests/doctor is where the verdicts on real ones are checked.
TRAIN = "print('trained')\n"


def blocks(language):
    for page in PAGES:
        for found in re.finditer(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            yield page.name, found[1]


def commands():
    lines = (line for _, block in blocks("sh") for line in block.replace("\\\n", "").splitlines())
    return list(dict.fromkeys(filter(None, (re.sub(r"(^|\s+)#.*", "", line) for line in lines))))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("docs")
    images = write_folder(root / "images", 6)
    for name in ("photos", "imagenet/train"):
        shutil.copytree(images, root / name)
    rows = [f"{path.relative_to(images)},{path.parent.name}\n" for path in sorted(images.glob("*/*"))]
    (root / "train.csv").write_text("".join(["path,label\n", *rows]))
    for folder in images.iterdir():
        (root / folder.name).symlink_to(folder)
    (root / "train.py").write_text(TRAIN)
    (root / "stoker").symlink_to(STOKER)
    (root / "dist").mkdir()
    with zipfile.ZipFile(root / "dist/empty-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("empty.py", "")
    subprocess.run([STOKER, "pack", images, root / "packed"], check=True)
    return root


def names_for(code, workspace):
    """What a snippet takes for granted."""
    steps = [transforms.RandomResizedCrop(32), transforms.ToTensor()]
    dataset = stoker.ImageFolder(workspace / "images", transforms.Compose(steps))
    model = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), torch.nn.Linear(3, 3))
    names = {
        "stoker": stoker,
        "torch": torch,
        "transforms": transforms,
        "transform": dataset.transform,
        "dataset": dataset,
        "loader": stoker.DataLoader(dataset, 3),
        "model": model,
        "optimizer": torch.optim.SGD(model.parameters(), 0.1),
        "train": lambda model, loader: [model(images) for images, _ in loader],
    }
    if "timm." in code:
        names["timm"] = pytest.importorskip("timm")
    if "accelerator." in code:
        names["accelerator"] = pytest.importorskip("accelerate").Accelerator()
    if "trainer." in code:
        lightning = pytest.importorskip("lightning")

        class Module(lightning.LightningModule):
            def training_step(self, batch):
                return model(batch[0]).sum()

            def configure_optimizers(self):
                return names["optimizer"]

        names["model"] = Module()
        names["trainer"] = lightning.Trainer(max_epochs=1, barebones=True)
    return names


@pytest.mark.parametrize(("page", "code"), dict.fromkeys(blocks("python")), ids=lambda text: text.split()[0])
def test_python(page, code, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    code = code.replace('"shards/train"', '"packed"').replace("seconds=30", "seconds=1")
    code = code.replace("96, 96", "32, 32").replace('memory_limit="1GiB"', 'memory_limit="250MiB"')
    if not torch.cuda.is_available():
        code = code.replace('"cuda"', '"cpu"').replace("num_workers=8", 'num_workers=8, device=torch.device("cpu")')
    names = names_for(code, workspace)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(compile(code, page, "exec"), names)
    finally:
        stoker.uninstall()


def rehearsal_of(command):
    """What can be checked of a command that builds, installs or benchmarks for minutes; None for any other."""
    words = command.split()
    if words[0] == "make":
        return f"{command} --dry-run"
    if words[0] == "pip":
        return f"{command} --help"
    script = next((word for word in words if word.startswith(("scripts/", "benchmarks/", "build/", ".ci/"))), None)
    return None if script is None else f"test -f {script}"


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("command", commands())
def test_command(command, workspace, tmp_path):
    if rehearsal := rehearsal_of(command):
        assert subprocess.run(rehearsal, shell=True, cwd=ROOT, stdout=subprocess.DEVNULL).returncode == 0
        return
    shell = next((name for name in ("fish", "zsh") if name in command), "bash")
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    machine = Machine(tmp_path, [A100, A100])
    env = machine.env(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    command = command.replace("/opt/conda", sys.prefix).replace("photos shards", "photos photo-shards")
    arguments = [shell, "-c", f"autoload compinit; compinit -uD; {command}" if shell == "zsh" else command]
    options = {"cwd": workspace, "env": env, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}

    if re.fullmatch(r"stoker export( --listen \S+)?", command):
        # In a network of its own, where it can neither be reached nor find its port taken.
        private = ["unshare", "--map-root-user", "--net"]
        if subprocess.run([*private, "true"]).returncode != 0:
            pytest.skip("this user cannot make a network namespace")
        with running([*private, *arguments], **options) as server:
            assert select.select([server.stdout], [], [], 30)[0]
            assert ":9477/metrics" in server.stdout.readline()
        return

    job = "import support.simulated_gpu as g, time, torch; c = g.Context(0, 900); print(flush=True); time.sleep(60)"
    job_env = {**env, "PYTHONPATH": f"{MINIATURE_TORCH['PYTHONPATH']}:{ROOT / 'tests'}"}
    with (
        running([sys.executable, "-c", job], env=job_env, stdout=subprocess.PIPE)
        if "doctor" in command
        else contextlib.nullcontext() as patient
    ):
        if patient:
            patient.stdout.readline()
            arguments[-1] = f"{command.replace('4242', str(patient.pid)).partition(' --seconds')[0]} --seconds 1"
        result = subprocess.run(arguments, text=True, timeout=200, **options)
    # `env` exits with 1 for a verdict that is not `native`, which depends on the PyTorch that is installed.
    # `try` does so for a script with no loader.
    expected = (0, 1) if " env" in command else (1,) if "stoker try" in command else (0,)
    assert result.returncode in expected, result.stdout
    assert "Run with --help" not in result.stdout
    assert "stoker: cannot" not in result.stdout
