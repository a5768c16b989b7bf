"""`device=`, `dtype=`, `channels_last=` and pinning. The GPU is a double, whose copies finish late."""

import collections
import contextlib
import dataclasses
import shutil
import subprocess
import sys
import time
import types
from unittest import mock

import pytest
import torch
from torch.nn.utils.rnn import PackedSequence, pack_sequence
from torch.utils import data
from torchvision import datasets, transforms
from torchvision.transforms import v2

import stoker
from stoker._torch.device import link
from stoker._torch.iterators import epoch_resources
from stoker._torch.iterators import stock as stock_iterator
from support.images import MEAN, STD, assert_same, picture, seed_everything
from support.late_link import LateLink

START = [transforms.RandomResizedCrop((24, 32)), transforms.RandomHorizontalFlip()]
FLOATS = [*START, transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
RECIPES = {
    "floats": FLOATS,
    "v2": [*START, v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)],
    "grey": [*START, transforms.Grayscale(), transforms.ToTensor()],
    "bytes": [*START, transforms.PILToTensor(), transforms.RandomErasing(value=9)],
    "erased": [*START, transforms.ToTensor(), transforms.RandomErasing(value=(0.1, 0.2, 0.3)), FLOATS[-1]],
    "noise": [*FLOATS, transforms.RandomErasing(0.8), transforms.RandomErasing(value="random")],
}
FORMATS = [{}, {"channels_last": True}, {"dtype": torch.float16}, {"dtype": torch.bfloat16, "channels_last": True}]


@pytest.fixture
def gpu(monkeypatch):
    """Makes device="cpu" go through the double."""
    double = LateLink()
    monkeypatch.setattr(link, "open_link", lambda device: None if device is None else double)
    return double


@pytest.fixture(scope="module")
def mixed_folder(folder, tmp_path_factory):
    """With files that Pillow decodes."""
    root = shutil.copytree(folder, tmp_path_factory.mktemp("mixed") / "images")
    for number in range(3):
        picture(50, 40, number).save(root / f"class{number}/other.bmp")
    return root


def batches(dataset, **options):
    seed_everything(3)
    return list(stoker.DataLoader(dataset, **{"batch_size": 5, "shuffle": True, **options}))


def check_images(ours, plain, dtype=None, channels_last=False):
    cast = [[images.to(dtype) if dtype and images.is_floating_point() else images, rest] for images, rest in plain]
    assert_same(ours, cast)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    assert all(images.is_contiguous(memory_format=layout) for images, _ in ours)


@pytest.mark.filterwarnings("ignore:dtype= has no effect")
@pytest.mark.parametrize("options", FORMATS, ids=str)
@pytest.mark.parametrize("recipe", RECIPES)
def test_the_same_bits_on_the_host_and_the_device(mixed_folder, request, recipe, options):
    dataset = datasets.ImageFolder(mixed_folder, transforms.Compose(RECIPES[recipe]))
    assert stoker.DataLoader(dataset, **options).plan.native
    plain = batches(dataset)
    check_images(batches(dataset, device="cpu", **options), plain, **options)
    gpu = request.getfixturevalue("gpu")
    ours = batches(dataset, device="cpu", **options)
    check_images(ours, plain, **options)
    assert {dtype for what, dtype, shape in gpu.log if what == "copy" and len(shape) == 4} == {torch.uint8}
    ours[0][0].detach_()  # Refused on a view.


def test_datasets_that_differ_in_their_tables_or_sizes(folder, gpu):
    def images(*steps):
        return datasets.ImageFolder(folder, transforms.Compose(steps))

    joined = data.ConcatDataset([images(*RECIPES["noise"]), images(*FLOATS[:-1])])
    for options in FORMATS:
        check_images(batches(joined, device="cpu", **options), batches(joined), **options)
        any_size = images(transforms.Resize(30), transforms.ToTensor())
        check_images(
            batches(any_size, batch_size=1, device="cpu", **options), batches(any_size, batch_size=1), **options
        )


def test_bad_files_are_raised_or_replaced_in_their_turn(mixed_folder, tmp_path, gpu):
    dataset = datasets.ImageFolder(mixed_folder, transforms.Compose(RECIPES["noise"]))
    (tmp_path / "bad.jpg").write_bytes(b"no image")
    dataset.samples[7] = (str(tmp_path / "bad.jpg"), 0)
    assert_same(batches(dataset, device="cpu", on_error="skip"), batches(dataset, on_error="skip"))
    each = iter(stoker.DataLoader(dataset, 5, device="cpu"))
    next(each)
    with pytest.raises(OSError, match=r"bad\.jpg"):
        next(each)
    assert len(list(each)) == 4


@pytest.mark.parametrize("stop_at", [None, 3])
def test_a_buffer_is_reused_only_after_its_copy_has_finished(folder, gpu, stop_at):
    dataset = datasets.ImageFolder(folder, transforms.Compose([*START, transforms.PILToTensor()]))
    expected = batches(dataset, batch_size=1, num_workers=1)[:stop_at]
    seed_everything(3)
    loader, received = stoker.DataLoader(dataset, shuffle=True, num_workers=1, device="cpu"), []
    for batch in loader:
        received.append(batch)
        if len(received) == stop_at:
            break
    list(loader)  # Overwrites every buffer that the first epoch let go of.
    assert_same(received, expected)
    assert len(set(gpu.addresses)) < len(gpu.addresses)


class Python(data.Dataset):
    def __len__(self):
        return 12

    def __getitem__(self, index):
        return torch.rand(3, 64, 64), index / 7


@pytest.mark.parametrize("native", [True, False])
def test_the_next_batch_is_on_its_way_during_the_step(training_set, gpu, native):
    loader = stoker.DataLoader(training_set if native else Python(), 2, num_workers=2, device="cpu")
    each = iter(loader)
    for _ in range(3):
        time.sleep(0.3)
        next(each)
    assert [what for what, _, shape in gpu.log if len(shape) == 4][-3:] == ["copy", "hand over", "copy"]
    assert loader.state_dict()["epoch"]["batches"] == 3


@pytest.mark.parametrize(
    "workers",
    [{}, {"num_workers": 2, "on_error": "skip"}, {"num_workers": "auto", "persistent_workers": True}],
    ids=str,
)
def test_python_datasets(request, workers):
    def two_epochs(**options):
        seed_everything(0)
        loader = stoker.DataLoader(Python(), 4, shuffle=True, **workers, **options)
        time.sleep(0.05 * len(next(iter(loader))))
        return [*loader, *loader]

    plain = two_epochs()
    check_images(two_epochs(device="cpu", **FORMATS[-1]), plain, **FORMATS[-1])
    request.getfixturevalue("gpu")
    check_images(two_epochs(device="cpu", **FORMATS[-1]), plain, **FORMATS[-1])


@pytest.mark.parametrize("workers", [2, "auto"])
def test_python_batches_pass_through_torchs_pinning_thread(gpu, monkeypatch, workers):
    plain, pinned = batches(Python(), num_workers=workers), []
    accelerator = mock.Mock(**{"current_accelerator().type": "cuda"})
    if hasattr(torch, "accelerator"):
        monkeypatch.setattr(torch, "accelerator", accelerator)
    else:
        monkeypatch.setattr(torch, "cuda", accelerator)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor, *_: pinned.append(tensor.shape) or tensor.clone())
    assert_same(batches(Python(), num_workers=workers, pin_memory=True, device="cpu"), plain)
    assert sorted(pinned) == sorted(shape for what, _, shape in gpu.log if what == "copy")


def test_workers_send_an_expanded_tensor_in_a_form_that_can_be_pinned():
    def collate(_):
        return {"positions": torch.arange(3).expand(2, 3)}

    positions = stock_iterator._PinnableCollate(collate)([])["positions"]
    assert torch.equal(
        torch.empty_strided(positions.shape, positions.stride(), dtype=torch.long).copy_(positions), positions
    )


def test_without_images_the_first_tensor_is_cast(gpu):
    table = data.TensorDataset(torch.rand(10, 4), torch.rand(10, 2))
    for device in (None, "cpu"):
        check_images(batches(table, dtype=torch.float16, device=device), batches(table), torch.float16)


@dataclasses.dataclass(frozen=True)
class Frozen:
    images: torch.Tensor
    name: str


class Opaque:
    def __init__(self, samples):
        self.images, self.went = data.default_collate(samples)[0], None


class Movable(Opaque):
    def to(self, device):
        self.went = device
        return self

    def pin_memory(self):
        self.went = "pinned"
        return self


def test_batches_of_other_types(validation_set, gpu):
    def collate(samples):
        images, labels = data.default_collate(samples)
        parts = {"frozen": Frozen(images, "a"), "labels": (labels, 3), "packed": pack_sequence([labels])}
        return collections.UserDict(parts, own=Movable(samples))

    images, labels = batches(validation_set)[0]
    batch = batches(validation_set, collate_fn=collate, device="cpu", dtype=torch.float16)[0]
    assert (type(batch), type(batch["packed"]), batch["own"].went) == (collections.UserDict, PackedSequence, gpu.device)
    assert_same([batch["frozen"].images, batch["labels"]], [images.half(), (labels, 3)])
    assert [what for what, *_ in gpu.log[:4]] == ["copy", "copy", "hand over", "hand over"]
    with pytest.warns(UserWarning, match="tensors in Opaque stay on the host"):
        batches(validation_set, collate_fn=Opaque, device="cpu")


@pytest.mark.parametrize("options", FORMATS, ids=str)
def test_pinned_batches_are_written_in_place(validation_set, monkeypatch, options):
    expected, pinned, empty = batches(validation_set), [], torch.empty

    def empty_noting_pins(*arguments, pin_memory=False, **rest):
        tensor = empty(*arguments, **rest)
        pinned.extend([tensor] * pin_memory)
        return tensor

    def pin(tensor, *_):
        return tensor if any(tensor.data_ptr() == each.data_ptr() for each in pinned) else tensor.clone()

    monkeypatch.setattr(getattr(torch, "accelerator", torch.cuda), "is_available", lambda: True)
    # With torch's own name replaced, the transforms would no longer be known.
    monkeypatch.setattr(epoch_resources, "torch", types.SimpleNamespace(**{**vars(torch), "empty": empty_noting_pins}))
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin)
    ours = batches(validation_set, pin_memory=True, **options)
    check_images(ours, expected, **options)
    assert [images.data_ptr() for images, _ in ours] == [each.data_ptr() for each in pinned]
    assert batches(validation_set, pin_memory=True, collate_fn=Movable)[0].went == "pinned"


def test_the_cuda_link_makes_its_calls_in_order(monkeypatch):
    cuda, host = mock.MagicMock(), mock.MagicMock()
    cuda.attach_mock(host, "host")
    monkeypatch.setattr(torch, "cuda", cuda)
    way = link.CudaLink(1)
    cuda.reset_mock()
    (copy,), _ = way.start_copies([host])
    with way.after_copies():
        copy.look_up()
    way.hand_over(copy)
    calls = [name for name, *_ in cuda.mock_calls if "stride" not in name]
    assert calls == [
        *("device", "device().__enter__", "stream", "stream().__enter__"),
        *("host.pin_memory", "host.pin_memory().to", "Stream().record_event"),
        *("stream().__exit__", "device().__exit__"),
        *("device", "device().__enter__", "stream", "stream().__enter__", "host.pin_memory().to().look_up"),
        *("stream().__exit__", "device().__exit__", "Stream().synchronize"),
        *("current_stream", "host.pin_memory().to().record_stream"),
    ]
    host.pin_memory().to.assert_called_with(torch.device("cuda:1"), non_blocking=True)
    copy.record_stream.assert_called_with(cuda.current_stream())


def test_a_forked_child_frees_none_of_its_parents_pinned_garbage():
    source = """if True:
        import gc, os, torch
        from unittest import mock
        from stoker._torch.device import link
        class Pinned:
            def __del__(self):
                if os.getpid() != parent:
                    os._exit(1)
        parent, torch.cuda = os.getpid(), mock.MagicMock()
        link.CudaLink(0)
        gc.disable()
        garbage = [Pinned()]
        garbage.append(garbage)
        del garbage
        if os.fork() == 0:
            gc.collect()
            os._exit(0)
        os._exit(os.wait()[1] >> 8)
    """
    assert subprocess.run([sys.executable, "-c", source]).returncode == 0


def test_what_cannot_be_had_is_a_clear_error(validation_set, monkeypatch):
    for options in ({"device": "gpu"}, {"device": "meta"}, {"dtype": torch.uint8}, {"dtype": "float16"}):
        with pytest.raises(ValueError, match=f"{next(iter(options))} should be"):
            stoker.DataLoader(validation_set, **options)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match=r"device='cuda' was asked for, but .* Use device='cpu'"):
        stoker.DataLoader(validation_set, device="cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(RuntimeError, match="the last GPU that PyTorch sees is cuda:1"):
        stoker.DataLoader(validation_set, device=2)


def test_a_stock_loaders_own_attributes_mean_nothing(validation_set):
    stoker.install()
    with contextlib.ExitStack() as stack:
        stack.callback(stoker.uninstall)
        loader = data.DataLoader(validation_set, 5)
    loader.device, loader.dtype = "tpu", torch.float16
    assert_same(list(loader), list(data.DataLoader(validation_set, 5)))
