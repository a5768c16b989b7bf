"""Why a setting is not applied to a loader, in English and Chinese."""

from __future__ import annotations

from typing import NamedTuple

_WORDING = {
    "repeated": (
        "each worker would repeat the samples of {}, an iterable that does not share them out by get_worker_info()",
        "{} 是可迭代数据集，且没有按 get_worker_info() 划分样本，每个加载进程都会重复这些样本",
    ),
    "count-decides": (
        "the batches of an iterable depend on the number of workers, so give --workers a number",
        "可迭代数据集的批次取决于加载进程的数量，请给 --workers 一个数字",
    ),
    "device": (
        "{} is on the GPU or sends data there, which a forked worker cannot do; move the data in the loop instead",
        "{} 位于 GPU 上或会把数据送到 GPU，fork 出的加载进程无法这样做；请改在训练循环里移动数据",
    ),
    "handle": (
        "{} is open, and forked workers would share it or lose it; open it in each worker, on first use",
        "{} 已经打开，fork 出的加载进程会共用或丢失它；请在各加载进程首次使用时再打开",
    ),
    "generator": (
        "every worker would copy the random generator {}, and repeat its draws in every epoch; --workers auto seeds it",
        "每个加载进程都会复制随机数生成器 {}，每一轮都重复同样的随机数；--workers auto 会为它重新设置种子",
    ),
    "daemon": (
        "it runs in a daemonic process, which may start no others",
        "它运行在守护进程中，无法再启动子进程",
    ),
    "unguarded": (
        'workers that start by {} would run the script again; put its work under if __name__ == "__main__"',
        '以 {} 方式启动的加载进程会重新运行脚本；请把脚本的主体放在 if __name__ == "__main__" 之下',
    ),
    "unpicklable": (
        "{} cannot be pickled, which workers that are not forked need",
        "{} 无法被 pickle，而非 fork 方式启动的加载进程需要这样做",
    ),
    "worker-init": (
        "its worker_init_fn sets the dataset up, and would not run without workers",
        "它的 worker_init_fn 负责初始化数据集，没有加载进程时不会运行",
    ),
    "own-iterator": (
        "{} makes its own iterators, whose count cannot change as they run, so give --workers a number",
        "{} 使用自己的迭代器，运行中无法改变加载进程的数量，请给 --workers 一个数字",
    ),
    "endless-sampler": (
        "its sampler runs on into later epochs, which would be read too early, so give --workers a number",
        "它的采样器会一直延续到后面的轮次，这些轮次会被过早读取，请给 --workers 一个数字",
    ),
    "saved-state": (
        "it resumes from a state that was saved with num_workers={}",
        "它要从 num_workers={} 时保存的状态恢复",
    ),
    "no-workers": ("it has no workers to keep", "它没有可保留的加载进程"),
    "set-epoch": (
        "persistent workers would miss each call of {}.set_epoch",
        "常驻的加载进程收不到对 {}.set_epoch 的调用",
    ),
    "changed": (
        "the script changed {} between epochs, which persistent workers would miss, so they were started anew",
        "脚本在两轮之间修改了 {}，常驻的加载进程看不到这一修改，因此已重新启动它们",
    ),
    "overlapping": (
        "the script starts a pass over it inside another, and persistent workers would cut the outer one short",
        "脚本在一次遍历尚未结束时又开始了新的遍历，常驻的加载进程会打断前一次遍历",
    ),
    "remade": (
        "the script makes it anew for each pass and keeps the old ones, whose workers would pile up",
        "脚本每次遍历都会重新创建它并保留旧的加载器，常驻的加载进程会越积越多",
    ),
    "no-accelerator": ("there is no GPU to pin memory for", "没有 GPU，无需锁页内存"),
    "not-host-memory": (
        "{} is on the GPU or sends data there, and only host memory can be pinned",
        "{} 位于 GPU 上或会把数据送到 GPU，而只有主机内存才能锁页",
    ),
    "pins-by-itself": (
        "PaddlePaddle has no such argument, and pins batches by itself",
        "飞桨没有这个参数，它会自行使用锁页内存",
    ),
}


class Refusal(NamedTuple):
    reason: str  # An id, which never changes.
    subject: str = ""  # What it is about, as the script's code would name it.

    def text(self, language: str = "en") -> str:
        """A clause with no full stop."""
        return _WORDING[self.reason][language == "zh"].format(self.subject)

    def __str__(self) -> str:
        return self.text()
