"""Sound classification: clips are read from one large file, and turned into spectrograms."""

import mmap
import os
import time

import common
import torch

BLOCK_BYTES = 4096


class Clips(torch.utils.data.Dataset):
    def __init__(self, options):
        self.options = options
        self.path = options.folder / "clips.bin"
        self.blocks = self.path.stat().st_size // BLOCK_BYTES
        self.clip = torch.randn(options.clip_seconds * 16000)
        deadline = time.monotonic() + options.scan_seconds
        while time.monotonic() < deadline:  # Stands for a dataset of millions of files.
            for photo in (options.folder / "photos").rglob("*.jpg"):
                self.read_from_disk(photo.stat().st_ino, 20)

    def read_from_disk(self, seed, count):
        """Past the page cache, as if the file were far larger than memory."""
        fd = os.open(self.path, os.O_RDONLY | os.O_DIRECT)
        with mmap.mmap(-1, 64 * BLOCK_BYTES) as buffer:
            for part in range(count):
                os.preadv(fd, [buffer], (seed * 7919 + part * 104729) % (self.blocks - 64) * BLOCK_BYTES)
        os.close(fd)

    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        if self.options.disk_reads:
            self.read_from_disk(index, self.options.disk_reads)
        spectrum = torch.stft(self.clip, 512, 128, window=torch.hann_window(512), return_complex=True)
        return spectrum.abs().log1p()[:64, :64].clone(), index % 10


def size_pool_for_the_host(_worker):
    """As a library does that counts the host's cores, and not the container's."""
    torch.set_num_threads(int(os.environ.get("OMP_NUM_THREADS", 12)))


def main():
    parser = common.parser()
    parser.add_argument("--clip-seconds", type=int, default=1)
    parser.add_argument("--disk-reads", type=int, default=0, help="scattered reads for each clip")
    parser.add_argument("--scan-seconds", type=float, default=0)
    parser.add_argument("--thread-pools", action="store_true")
    options = parser.parse_args()

    gpu = common.open_gpu()
    worker_init = size_pool_for_the_host if options.thread_pools else None
    loader = common.make_loader(Clips(options), options, batch_size=16, worker_init_fn=worker_init)
    common.train(loader, lambda _: common.run_on_gpu(gpu, options.step_ms), options)


if __name__ == "__main__":
    main()
