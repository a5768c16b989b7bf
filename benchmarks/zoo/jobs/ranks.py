"""Data-parallel training under torchrun: a card for each rank, and a real all-reduce over gloo."""

import os
import time

import common
import text
import torch
import torch.distributed as dist


class Lines(torch.utils.data.Dataset):
    def __init__(self, passes):
        self.passes = passes

    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        return torch.tensor(text.tokenise(text.LINE, self.passes))


def main():
    parser = common.parser()
    parser.add_argument("--late-by", choices=["loading", "logging"], help="what makes the last rank late")
    parser.add_argument("--uneven", action="store_true", help="the last rank stops joining in after a few steps")
    parser.add_argument("--stray", action="store_true", help="touch the first card before choosing one")
    options = parser.parse_args()

    dist.init_process_group("gloo")
    rank = int(os.environ["LOCAL_RANK"])
    is_last = rank == dist.get_world_size() - 1
    contexts = [common.open_gpu(0, 400)] if options.stray and rank > 0 and "set_device" not in options.edit else []
    contexts.append(gpu := common.open_gpu(rank))
    loader = common.make_loader(Lines(150 if is_last and options.late_by == "loading" else 1), options, batch_size=16)
    start = None
    for step, _ in enumerate(loader):
        common.run_on_gpu(gpu, options.step_ms)
        if is_last and options.late_by == "logging":
            text.tokenise(text.LINE, 1000)
        start = start or time.monotonic()
        if step == 5 and rank == 0:
            print("stepping", flush=True)
        if is_last and options.uneven and step == 5:
            time.sleep(3600)
        finished = torch.tensor(float(time.monotonic() - start > options.seconds + 1))
        gpu.spin_forever(True)  # NCCL waits in a kernel.
        dist.all_reduce(finished)
        gpu.spin_forever(False)
        if finished:
            break
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
