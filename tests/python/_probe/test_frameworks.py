"""The probe against the real TensorFlow, PaddlePaddle and trainers, which scripts/setup-frameworks installs."""

import re
import subprocess

import pytest

from support.jobs import FRAMEWORKS, SHORT_OF_CPU, TESTS, run_script, skip_if_crowded

pytestmark = pytest.mark.slow

OFFLINE = {"HF_HUB_OFFLINE": "1", "NO_ALBUMENTATIONS_UPDATE": "1", "YOLO_OFFLINE": "true", "TF_CPP_MIN_LOG_LEVEL": "2"}
ONE_THREAD_EACH = re.search(
    r'"(export OMP_NUM_THREADS=.*?)"',
    (TESTS.parent / "src/stoker/doctor/diagnose/causes/too_many_workers.cpp").read_text(),
)[1]


def run_with(package, folder, source, *options):
    python = str(FRAMEWORKS / "bin" / "python")
    finds = [python, "-c", f"import importlib.util as u; assert u.find_spec({package!r})"]
    if not FRAMEWORKS.exists() or subprocess.run(finds, capture_output=True).returncode != 0:
        pytest.skip(f"{package} is not installed; run scripts/setup-frameworks")
    env = {**OFFLINE, "YOLO_CONFIG_DIR": str(folder), "KERAS_HOME": str(folder)}
    return run_script(folder, source, *options, python=[python], env=env)


def assert_advises(job, words):
    assert job["verdict"] in SHORT_OF_CPU
    assert job["input_wait_share"] > 0.3
    skip_if_crowded(job)
    assert words in job["findings"][0]["fix"]


@pytest.mark.alone
@pytest.mark.parametrize(
    "loop",
    [
        pytest.param("for _ in data: time.sleep(0.002)", marks=pytest.mark.release),
        "model.compile(loss='mse'); model.fit(data, epochs=2, verbose=0)",
        pytest.param(
            "model.compile(loss='mse', steps_per_execution=4); model.fit(data, epochs=2, verbose=0)",
            marks=pytest.mark.release,
        ),
    ],
    ids=["loop", "fit", "fit-in-graph"],
)
def test_tensorflow(tmp_path, loop):
    source = f"""
        import numpy as np, tensorflow as tf
        def load(index):
            burn(0.12)  # Long enough to outweigh the tracing in the first steps.
            return np.ones((2, 4), np.float32)
        data = tf.data.Dataset.range(24).map(lambda index: tf.numpy_function(load, [index], tf.float32))
        data = data.map(lambda rows: (tf.ensure_shape(rows, (2, 4)),) * 2)
        model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(4)])
        {loop}
    """
    job = run_with("tensorflow", tmp_path, source).job
    assert job["breakdown"]["batches"] >= 24
    assert_advises(job, "num_parallel_calls=tf.data.AUTOTUNE")


@pytest.mark.alone
@pytest.mark.parametrize("workers", [pytest.param(0, marks=pytest.mark.release), 1])
def test_paddle(tmp_path, workers):
    source = f"""
        import numpy as np, paddle
        class Data(Rows, paddle.io.Dataset):
            def __getitem__(self, index):
                return np.float32([super().__getitem__(index)])
        for _ in paddle.io.DataLoader(Data(60, 0.02), batch_size=2, num_workers={workers}):
            time.sleep(0.002)
    """
    job = run_with("paddle", tmp_path, source).job
    assert job["loaders"][0]["workers"] == workers
    assert_advises(job, "paddle.io.DataLoader(..., num_workers=")


def test_paddle_takes_the_settings(tmp_path):
    source = """
        import numpy as np, paddle
        from stoker._settings.applying import Settings, apply, auto_workers_of
        class Data(Rows, paddle.io.Dataset):
            def __getitem__(self, index):
                time.sleep(self.seconds)
                return np.float32([index, np.random.rand(), paddle.rand([1]).item()])
        class Edited(Data):
            pass
        def epochs(dataset, settings=None, counts=(), **arguments):
            np.random.seed(0)
            loader = paddle.io.DataLoader(dataset, batch_size=2, shuffle=True, **arguments)
            if settings:
                apply(loader, settings)
            rows = []
            for _ in range(2):
                for number, batch in enumerate(loader):
                    rows += batch.tolist()
                    if counts:
                        auto_workers_of(loader)._fixed = counts[number // 10 % len(counts)]
            return np.array(rows)
        stock = epochs(Edited(80), num_workers=2)
        assert (epochs(Data(80)) == stock).all()
        auto = epochs(Edited(80), Settings("auto"), [1])
        assert (auto[:, 0] == stock[:, 0]).all() and len(np.unique(auto[:, 1:])) == auto[:, 1:].size
        assert (epochs(Edited(80, 0.002), Settings("auto"), [4, 1, 3]) == auto).all()
        kept = epochs(Edited(80, 0.002), Settings("auto", True), [3, 1])
        assert (kept[:, 0] == epochs(Edited(80), num_workers=2, persistent_workers=True)[:, 0]).all()
        assert "torch" not in sys.modules
    """
    job = run_with("paddle", tmp_path, source, "--fix", "--workers=2", "--pin-memory", "--exempt=Edited").job
    assert [setting["refusal"] for setting in job["loaders"][0]["settings"]] == [None, "pins-by-itself"]


@pytest.mark.release
@pytest.mark.alone
def test_hugging_face_trainer(tmp_path):
    source = """
        import torch, transformers
        class Data(Rows):
            def __getitem__(self, index):
                return {"x": torch.tensor([float(super().__getitem__(index))])}
        class Model(torch.nn.Linear):
            def forward(self, x):
                return {"loss": super().forward(x).sum()}
        arguments = transformers.TrainingArguments("out", num_train_epochs=1, report_to=[], use_cpu=True)
        transformers.Trainer(Model(1, 1), arguments, train_dataset=Data(200, 0.008)).train()
    """
    assert_advises(run_with("transformers", tmp_path, source).job, "dataloader_num_workers=")


@pytest.mark.release
@pytest.mark.alone
def test_lightning_with_albumentations(tmp_path):
    source = """
        import albumentations as A, lightning, numpy as np, torch
        augment = A.Compose([A.HorizontalFlip(), A.ElasticTransform(p=1)])
        class Data(Rows):
            def __getitem__(self, index):
                return augment(image=np.zeros((500, 500, 3), np.uint8))["image"][0, 0].astype(np.float32)
        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Linear(3, 1)
            def training_step(self, batch):
                return self.layer(batch).sum()
            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)
        trainer = lightning.Trainer(max_epochs=1, logger=False, enable_checkpointing=False, accelerator="cpu")
        trainer.fit(Model(), torch.utils.data.DataLoader(Data(100), 4))
    """
    job = run_with("lightning", tmp_path, source).job
    assert_advises(job, "def train_dataloader")
    assert job["findings"][0]["evidence"]["slowest_transform"] == "ElasticTransform"


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_the_line_for_thread_pools_reaches_opencv_in_each_worker(tmp_path, start):
    source = f"""
        import multiprocessing, subprocess, cv2, numpy as np
        def count_threads():
            cv2.GaussianBlur(np.zeros((2000, 2000), np.uint8), (9, 9), 0)
            print(cv2.getNumThreads(), len(os.listdir("/proc/self/task")))
        if __name__ == "__main__":
            if sys.argv[1:]:
                worker = multiprocessing.get_context({start!r}).Process(target=count_threads)
                worker.start()
            else:
                del os.environ["STOKER_PROBE"]
                subprocess.run(["sh", "-c", {ONE_THREAD_EACH!r} + '; "$@" worker', "-", sys.executable, __file__])
    """
    assert run_with("cv2", tmp_path, source).stdout.split() == ["1", "1"]


@pytest.mark.release
@pytest.mark.alone
def test_fix_is_offered_for_opencv_under_paddle(tmp_path):
    source = """
        import cv2, numpy as np, paddle
        cv2.imwrite("noise.jpg", np.random.randint(0, 256, (600, 600, 3), np.uint8))
        class Data(Rows, paddle.io.Dataset):
            def __getitem__(self, index):
                return cv2.imread("noise.jpg")[:8, :8]
        for _ in paddle.io.DataLoader(Data(300), batch_size=4):
            pass
    """
    finding = run_with("paddle", tmp_path, source).job["findings"][0]
    assert finding["evidence"]["call"] == "cv2.imread"
    assert "native_loader" in [remedy["id"] for remedy in finding["remedies"]]


@pytest.mark.alone
def test_jax_is_judged_by_its_stacks(tmp_path):
    source = """
        import jax, numpy as np
        step = jax.jit(lambda weight, rows: weight + (rows @ rows).sum())
        def batches():
            while True:
                burn(0.03)
                yield np.ones((500, 500), np.float32)
        weight, end = 0.0, time.monotonic() + 4
        for rows in batches():
            weight = step(weight, rows).block_until_ready()
            if time.monotonic() > end:
                break
    """
    finding = run_with("jax", tmp_path, source).job["findings"][0]
    assert finding["cause"] == "slow-input"
    assert finding["evidence"]["function"] == "burn"
    assert not any("DataLoader" in (remedy["code"] or "") for remedy in finding["remedies"])


@pytest.mark.alone
def test_ultralytics(tmp_path):
    source = """
        from ultralytics.data.build import build_dataloader
        loader = build_dataloader(Rows(50, 0.02), batch=2, workers=0, shuffle=False)
        for _ in loader:
            time.sleep(0.002)
    """
    assert_advises(run_with("ultralytics", tmp_path, source).job, "model.train(..., workers=")


def test_watch_shows_its_report_inline_in_a_notebook(tmp_path):
    source = """
        import jupyter_client
        cell = '''
        import stoker, time, torch
        with stoker.watch() as report:
            for _ in torch.utils.data.DataLoader(range(20)):
                time.sleep(0.02)
        '''
        del os.environ["STOKER_PROBE"]
        kernel = jupyter_client.KernelManager(transport="ipc")
        kernel.start_kernel()
        client = kernel.client()
        client.start_channels()
        client.wait_for_ready(60)
        client.execute_interactive(cell, output_hook=lambda message: print(message["content"]), timeout=120)
        kernel.shutdown_kernel(now=True)
    """
    shown = run_with("ipykernel", tmp_path, source).stdout
    assert "<iframe sandbox" in shown
    assert "[healthy]" in shown
