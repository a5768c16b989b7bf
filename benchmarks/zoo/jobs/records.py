"""Regression on rows of numbers, for the faults that are about what a job keeps or hands over."""

import resource

import common
import numpy as np
import torch


class Rows(torch.utils.data.Dataset):
    def __init__(self, options):
        self.options = options
        self.seen = []
        self.samples = [bytes([row % 255 + 1]) * 4000 for row in range(options.objects)]
        if "self." in options.edit:
            exec(options.edit, {"np": np, "self": self})

    def __len__(self):
        return 600_000 if self.options.objects == 0 else self.options.objects // 300

    def __getitem__(self, index):
        if self.options.worker_cache:
            self.seen.append(np.ones(1 << 15))
        if self.options.objects:
            sum(len(sample) for sample in self.samples[index * 300 : (index + 1) * 300])
        if self.options.fields:
            return [np.full(4, index, np.float32) for _ in range(self.options.fields)]
        return torch.full((self.options.width,), float(index)), index


def main():
    parser = common.parser()
    parser.add_argument("--width", type=int, default=64)
    parser.add_argument("--fields", type=int, default=0, help="make each row this many small arrays")
    parser.add_argument("--objects", type=int, default=0, help="Python objects in the dataset's index")
    parser.add_argument("--worker-cache", action="store_true")
    parser.add_argument("--keep", choices=["loss", "labels", "rows"])
    parser.add_argument("--open-file-limit", type=int)
    parser.add_argument("--launch-bound", action="store_true", help="a deep, tiny model: a kernel for each layer")
    options = parser.parse_args()

    if options.open_file_limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (options.open_file_limit, options.open_file_limit))
    loader = common.make_loader(Rows(options), options, batch_size=16)
    gpu = common.open_gpu(memory_mib=900 if options.launch_bound else 8000)
    model = torch.nn.Sequential(*[torch.nn.Linear(64, 64) for _ in range(100)])
    torch.set_num_threads(1)
    names = {"history": [], "kept": []}
    keep = {"loss": "history.append(loss)", "labels": "kept.append(labels)", "rows": "kept.append(labels)", None: ""}
    statement = compile(options.edit if options.edit and options.keep else keep[options.keep], "<edit>", "exec")

    def step(batch):
        if options.launch_bound:
            gpu.launch(len(batch[0]) * 100e-6)
            model(batch[0]).sum().backward()
            gpu.synchronize()
            return
        common.run_on_gpu(gpu, options.step_ms)
        if options.keep == "loss":
            names["loss"] = torch.ones(1 << 20, requires_grad=True).exp().sum()
        names["labels"] = batch[options.keep == "labels"]
        exec(statement, names)

    common.train(loader, step, options)


if __name__ == "__main__":
    main()
