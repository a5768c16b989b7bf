"""Stoker under the real trainers. Each test is skipped where its package is not installed."""

import itertools
import os
import subprocess
import sys

import pytest
import torch
from torch.utils import data
from torchvision import datasets

import stoker
from support.images import assert_same, seed_everything

pytestmark = pytest.mark.slow

# Of the photographs, the pretrained model sees every fifth, or all in a thorough run.
STRIDE = 1 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 5


@pytest.fixture
def installed():
    stoker.install()
    yield
    stoker.uninstall()


def threads_used(loader):
    """Only the native path measures its stages."""
    return loader.stats().workers if loader.stats().decode_seconds else 0


def test_accelerate(validation_set, request):
    accelerate = pytest.importorskip("accelerate")
    expected = list(data.DataLoader(validation_set, 5))
    explicit = accelerate.Accelerator(cpu=True).prepare(stoker.DataLoader(validation_set, 5, on_error="skip"))
    request.getfixturevalue("installed")
    plain = accelerate.Accelerator(cpu=True).prepare(data.DataLoader(validation_set, 5))
    for prepared in (explicit, plain):
        assert_same(list(prepared), expected)
        assert prepared.plan.native
    assert threads_used(explicit) > 0
    assert plain.plan.native_calls["Image.load"] >= 22
    assert explicit.on_error == "skip"


OWN_OPTIONS = {"num_workers": "auto", "device": "cpu", "dtype": torch.float16, "channels_last": True}


def check_own_options(loader, batches):
    assert loader.plan.adapts
    assert all(images.dtype is torch.float16 and images.stride(1) == 1 for images, _ in batches)


class HandWritten(data.Subset):
    pass


def test_accelerate_keeps_stokers_own_options(validation_set):
    accelerator = pytest.importorskip("accelerate").Accelerator(cpu=True)
    for dataset, cache in ((validation_set, "1MiB"), (HandWritten(validation_set, range(24)), None)):
        prepared = accelerator.prepare(stoker.DataLoader(dataset, 5, cache=cache, **OWN_OPTIONS))
        for loader, count in ((prepared, 5), (accelerator.skip_first_batches(prepared, 2), 3)):
            batches = list(loader)
            check_own_options(loader, batches)
            assert (len(batches), loader.cache) == (count, cache)


def test_every_way_in_which_accelerate_makes_a_loader_again_keeps_the_options(validation_set):
    accelerate = pytest.importorskip("accelerate")
    prepare, skip = accelerate.data_loader.prepare_data_loader, accelerate.skip_first_batches
    loader = stoker.DataLoader(validation_set, 5, on_error="skip", **OWN_OPTIONS)
    dispatched = prepare(loader, torch.device("cpu"), put_on_device=True, dispatch_batches=True)
    halved = prepare(loader, num_processes=2, process_index=1)
    made = [skip(loader, 2), skip(skip(prepare(loader), 1), 1), skip(dispatched, 2), halved]
    for each in made:
        batches = list(each)
        check_own_options(each, batches)
        assert (len(batches), each.on_error, type(each.num_workers)) == (3, "skip", int)
    assert type(skip(data.DataLoader(validation_set, 5), 2)) is data.DataLoader


@pytest.mark.parametrize("dispatch", [False, True])
def test_accelerate_saves_and_resumes_a_stateful_loader(validation_set, tmp_path, dispatch):
    accelerate = pytest.importorskip("accelerate")
    pytest.importorskip("torchdata")

    def prepared():
        settings = accelerate.DataLoaderConfiguration(use_stateful_dataloader=True, dispatch_batches=dispatch)
        accelerator = accelerate.Accelerator(cpu=True, dataloader_config=settings)
        return accelerator, accelerator.prepare(stoker.DataLoader(validation_set, 5, shuffle=True, **OWN_OPTIONS))

    accelerator, loader = prepared()
    batches = iter(loader)
    check_own_options(loader, [next(batches), next(batches)])
    accelerator.save_state(tmp_path)
    rest = list(batches)
    accelerator, loader = prepared()
    accelerator.load_state(tmp_path)
    assert_same(list(loader), rest)


def test_batches_that_accelerate_has_fetched_for_the_next_step_do_not_count(monkeypatch):
    accelerate = pytest.importorskip("accelerate")
    monkeypatch.setattr(accelerate.PartialState(cpu=True), "num_processes", 3)
    loader = stoker.DataLoader(range(12))
    prepared = accelerate.data_loader.prepare_data_loader(loader, put_on_device=True, dispatch_batches=True)
    next(iter(prepared))
    loader.load_state_dict(prepared.state_dict())
    assert torch.cat(list(loader)).tolist() == list(range(3, 12))


def test_a_state_that_is_loaded_before_prepare_still_holds():
    accelerator = pytest.importorskip("accelerate").Accelerator(cpu=True)
    first, second = (stoker.DataLoader(range(6), 2) for _ in range(2))
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert torch.cat(list(accelerator.prepare(second))).tolist() == [2, 3, 4, 5]


class Stream(data.IterableDataset):
    def __iter__(self):
        return iter(range(8))


class SizedStream(Stream):
    def __len__(self):
        return 8


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dataset", [Stream(), SizedStream(), range(8)], ids=["stream", "sized", "map"])
def test_lightning_resumes_with_the_very_next_batch_or_not_at_all(tmp_path, dataset):
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def training_step(self, batch, index):
            self.seen += batch.tolist()
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    def fit(checkpoint=None, batch_size=2, **options):
        model = Model()
        model.seen, model.weight = [], torch.nn.Parameter(torch.ones(1))
        quiet = {"logger": False, "enable_progress_bar": False, "enable_checkpointing": "callbacks" in options}
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=2, **quiet, **options)
        trainer.fit(model, stoker.DataLoader(dataset, batch_size), ckpt_path=checkpoint)
        return model.seen

    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    seen = fit(callbacks=[saver])
    for step in (1, 3, 4):
        assert fit(tmp_path / f"step={step}.ckpt") == seen[2 * step :]
    with pytest.raises(ValueError, match="batch size was 2, and is now 4"):
        fit(tmp_path / "step=1.ckpt", batch_size=4)
    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    seen = fit(callbacks=[saver], limit_train_batches=3)
    assert fit(tmp_path / "epoch=0.ckpt", limit_train_batches=3) == seen[6:]


@pytest.mark.filterwarnings("ignore")
def test_lightning_keeps_stokers_own_options(validation_set):
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def predict_step(self, batch, index):
            check_own_options(self.trainer.predict_dataloaders, [batch])
            return self.trainer.predict_dataloaders

    trainer = lightning.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False)
    for dataset, cache in ((validation_set, "1MiB"), (HandWritten(validation_set, range(24)), None)):
        loader = stoker.DataLoader(dataset, 12, cache=cache, **OWN_OPTIONS)
        remade = trainer.predict(Model(), loader)[0]
        assert remade is not loader
        assert remade.cache == cache


@pytest.mark.filterwarnings("ignore")
def test_lightning_trains_predicts_and_resumes(training_set, tmp_path):
    lightning = pytest.importorskip("lightning")

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.seen = torch.nn.Linear(3 * 32 * 32, 3), []

        def training_step(self, batch, index):
            assert threads_used(self.trainer.train_dataloader) > 0
            self.seen.append(batch)
            return torch.nn.functional.cross_entropy(self.layer(batch[0].flatten(1)), batch[1])

        def predict_step(self, batch, index):
            assert threads_used(self.trainer.predict_dataloaders) > 0
            return batch[1]

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    def fit(checkpoint=None, **limits):
        seed_everything(0)
        model = Model()
        trainer = lightning.Trainer(
            accelerator="cpu", logger=False, enable_progress_bar=False, default_root_dir=tmp_path, **limits
        )
        trainer.fit(model, stoker.DataLoader(training_set, 5, shuffle=True), ckpt_path=checkpoint)
        return trainer, model

    trainer, model = fit(max_epochs=2)
    assert torch.cat(trainer.predict(model, stoker.DataLoader(training_set, 5))).tolist() == training_set.targets
    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        tmp_path / "steps", "{step}", every_n_train_steps=1, save_top_k=-1
    )
    fit(max_epochs=2, callbacks=[saver])
    assert_same(fit(tmp_path / "steps/step=7.ckpt", max_epochs=2)[1].seen, model.seen[7:])
    assert len(fit(tmp_path / "steps/step=5.ckpt", max_epochs=2)[1].seen) == 5  # Saved on an epoch's last batch.


@pytest.mark.parametrize("prefetcher", [False, True])
def test_timm(folder, request, prefetcher):
    timm_data = pytest.importorskip("timm.data")

    def make(dataset, **options):
        cpu = torch.device("cpu")
        return timm_data.create_loader(
            dataset, (3, 32, 32), 8, num_workers=1, use_prefetcher=prefetcher, device=cpu, **options
        )

    expected = list(make(timm_data.create_dataset("", str(folder))))
    request.getfixturevalue("installed")
    for dataset in (timm_data.create_dataset("", str(folder)), datasets.ImageFolder(folder)):
        evaluation = make(dataset)
        assert_same(list(evaluation), expected)
        training = make(dataset, is_training=True, auto_augment="rand-m9-mstd0.5-inc1", re_prob=0.25)
        assert [images.shape for images, _ in training] == [(8, 3, 32, 32)] * 3
        assert all(
            getattr(each, "loader", each).plan.native_calls["Image.load"] > 20 for each in (evaluation, training)
        )


@pytest.mark.release
def test_pretrained_logits_are_identical(test_data):
    timm = pytest.importorskip("timm")
    try:
        model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    except Exception as error:
        pytest.skip(f"the weights could not be fetched: {error}")
    dataset = datasets.ImageFolder(
        test_data / "photos", timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    )
    dataset.samples, dataset.targets = dataset.samples[::STRIDE], dataset.targets[::STRIDE]
    ours, theirs = (kind(dataset, 10) for kind in (stoker.DataLoader, data.DataLoader))
    assert ours.plan.native
    with torch.no_grad():
        logits = [torch.cat([model(images) for images, _ in loader]) for loader in (ours, theirs)]
    assert_same(*logits)
    assert (logits[0].argmax(1) == 5 * torch.tensor(dataset.targets)).float().mean() > 0.6


@pytest.mark.filterwarnings("ignore")
def test_hugging_face_trainer(training_set, tmp_path, request):
    transformers, hub_datasets = pytest.importorskip("transformers"), pytest.importorskip("datasets")
    pytest.importorskip("accelerate")
    paths, labels = zip(*training_set.samples)
    table = hub_datasets.Dataset.from_dict({"image": paths, "label": labels}).cast_column("image", hub_datasets.Image())
    text = hub_datasets.Dataset.from_dict({"input_ids": [[row] * 9000 for row in range(24)], "label": labels})

    class Recorder(torch.nn.Linear):
        def forward(self, labels, pixel_values=None, input_ids=None):
            self.seen.append((pixel_values if input_ids is None else input_ids, labels))
            return {"loss": self.weight.sum()}

    def train(dataset, workers):
        model = Recorder(1, 1)
        model.seen = []
        arguments = transformers.TrainingArguments(
            tmp_path,
            num_train_epochs=1,
            use_cpu=True,
            report_to=[],
            save_strategy="no",
            disable_tqdm=True,
            remove_unused_columns=False,
            dataloader_num_workers=workers,
        )
        transformers.Trainer(model, arguments, train_dataset=dataset).train()
        assert len(model.seen) == 3
        return model.seen

    def images(transform, column=table):
        return column.with_transform(
            lambda rows: {"pixel_values": [transform(each) for each in rows["image"]], "label": rows["label"]}
        )

    expected = train(images(training_set.transform), 0), train(text, 1)
    compiled = stoker.compile(training_set.transform)
    assert_same(train(images(compiled), 0), expected[0])
    assert_same(
        train(
            images(lambda file: compiled(file["path"]), table.cast_column("image", hub_datasets.Image(decode=False))), 0
        ),
        expected[0],
    )
    request.getfixturevalue("installed")
    assert_same(train(text, 1), expected[1])


RANKS = """
import sys, torch, stoker
from torchvision import datasets, transforms as t
torch.distributed.init_process_group("gloo")
torch.manual_seed(0)
dataset = datasets.ImageFolder(sys.argv[1], t.Compose([t.RandomResizedCrop(16), t.ToTensor()]))
dataset.samples = [(path, index) for index, (path, _) in enumerate(dataset.samples)]
sampler = torch.utils.data.DistributedSampler(dataset)
loader = stoker.DataLoader(dataset, 12, sampler=sampler)
orders = []
for epoch in range(2):
    sampler.set_epoch(epoch)
    orders.append(next(iter(loader))[1].tolist())
    assert orders[-1] == list(sampler)
dataset.samples = dataset.samples[:1] * 24
same_file = [next(iter(stoker.DataLoader(dataset, 4, sampler=each)))[0] for each in (sampler, range(4))]
torch.save((orders, same_file, loader.num_workers), f"{sys.argv[2]}/{torch.distributed.get_rank()}.pt")
torch.distributed.destroy_process_group()
"""


def test_two_ranks_under_torchrun(folder, tmp_path):
    (tmp_path / "ranks.py").write_text(RANKS)
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    subprocess.run([sys.executable, *launch, tmp_path / "ranks.py", folder, tmp_path], check=True, timeout=200)
    (orders, crops, threads), (other_orders, other_crops, _) = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert all(sorted(itertools.chain(*pair)) == list(range(24)) for pair in zip(orders, other_orders))
    assert orders[0] != orders[1]
    assert list(map(torch.equal, crops, other_crops)) == [False, True]  # Data-parallel, then tensor-parallel.
    assert threads == max(1, min(16, int(stoker._engine._core.usable_cores() + 0.999) // 2))
