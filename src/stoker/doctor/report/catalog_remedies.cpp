#include "stoker/doctor/report/catalog.h"

namespace stoker::report {
namespace {

constexpr Message kRemedies[] = {
    {"prepare_ahead.tensorflow", "Do the costly work once: cache the dataset after the steps that are not random.",
     "耗时的工作只做一次：在不含随机性的步骤之后缓存数据集。"},
    {"prepare_ahead.ultralytics", "Decode and resize each image once, and keep it.",
     "每张图片只解码、缩放一次并缓存。"},
    {"prepare_ahead",
     "Do the costly work once, ahead of training, and store its result. Where one line takes much of the time, `stoker "
     "run` names it.",
     "把耗时的工作在训练前只做一次，并保存结果。如果某一行特别耗时，`stoker run` 会指出它。"},
    {"work_once",
     "If that line gives the same result in every epoch, work it out once before training, and store it. If it loops "
     "over elements in Python, have NumPy work on whole arrays instead.",
     "如果这一行每一轮的结果都相同，就在训练前算一次并保存；如果它是用 Python 逐个元素循环，就改用 NumPy "
     "对整个数组运算。"},
    {"collate_whole_rows",
     "Collate with one call for each batch or each sample, and none for each element. If it pads sequences, pad the "
     "whole batch at once.",
     "拼接时每个批次或每个样本只调用一次，不要逐个元素处理。如果是在填充序列，请一次填充整个批次。"},
    {"restart_loader",
     "itertools.cycle keeps every batch of the first epoch, and then repeats those. Start the loader again for each "
     "epoch instead.",
     "itertools.cycle 会保留第一轮的所有批次，之后只是重复它们。请改为每一轮重新启动加载器。"},
    {"open_in_worker",
     "{inherited} was made before the workers were forked, and does not survive that. Make it in each worker instead: "
     "set it to None at first, and make it on the first sample.",
     "{inherited} 是在 fork 加载进程之前创建的，fork 之后不能再用。请改为在每个加载进程里创建：先设为 "
     "None，取第一个样本时再创建。"},
    {"more_workers", "Give the loader more workers.", "增加加载进程的数量。"},
    {"more_workers.torch",
     "Give the loader more workers. stoker.tune(loader) measures how many, and stoker.DataLoader(num_workers=\"auto\") "
     "finds out as it runs.",
     "增加加载进程的数量。stoker.tune(loader) 可以测出需要多少个，stoker.DataLoader(num_workers=\"auto\") "
     "则在运行中自动调整。"},
    {"more_workers.tensorflow", "Map in parallel, and prefetch.", "并行执行 map，并加上预取。"},
    {"auto_workers", "Or leave the script as it is, and have Stoker find the number of workers while it runs.",
     "或者不改脚本，让 Stoker 在运行中自动确定加载进程的数量。"},
    {"other_workers", "Run it again with `--workers {proposed_workers}`, which overrides the script's own count.",
     "改用 `--workers {proposed_workers}` 重新运行；该选项会取代脚本中的数量。"},
    {"fewer_workers", "Use no more workers than there are cores.", "加载进程不要多于核心数。"},
    {"fewer_workers.torch", "Use no more workers than there are cores. stoker.tune(loader) measures the best count.",
     "加载进程不要多于核心数。stoker.tune(loader) 可以测出最佳数量。"},
    {"native_loader",
     "Run the same script, unedited, on Stoker's native loader, which does the same work in less CPU time.",
     "不改脚本，直接换用 Stoker 的原生加载器，它用更少的 CPU 时间完成同样的工作。"},
    {"cache_images",
     "Keep the decoded images in memory, with no edit. They take about {decoded_bytes}, so from the second epoch on, "
     "{cached_share} of them need no decoding.",
     "不改脚本，把解码后的图片保留在内存中。它们约占 {decoded_bytes}，因此从第二轮起，其中 {cached_share} "
     "不必再解码。"},
    {"cache_some_images",
     "If the same images come again in each epoch, keep them decoded in memory, with no edit. The dataset's length is "
     "not known; this size holds the images of about {cached_batches} batches.",
     "如果每一轮都是同一批图片，可以不改脚本，把解码结果保留在内存中。数据集的长度未知；这个大小约可容纳 "
     "{cached_batches} 个批次的图片。"},
    {"larger_cache",
     "The cache is too small for the decoded images, which take about {decoded_bytes}. Raise `--cache` or `cache=` to "
     "{cache_size}, which holds {cached_share} of them.",
     "缓存装不下解码后的图片（约 {decoded_bytes}）。请把 `--cache` 或 `cache=` 提高到 {cache_size}，可容纳其中的 "
     "{cached_share}。"},
    {"less_host_memory", "Use fewer workers or less prefetch, or ask for more memory.",
     "减少加载进程或预取量，或申请更多内存。"},
    {"clone_kept", "Copy whatever you keep from a batch, so that its shared memory and descriptor are released.",
     "要保留批次中的内容时先复制一份，以释放其共享内存和文件描述符。"},
    {"end_orphans", "{user} can end them.", "{user} 可以结束这些进程。"},
    {"free_card", "Run on a card that is free.", "换一张空闲的显卡运行。"},
    {"measure_inside", "Measure from inside the job.", "从任务内部测量。"},
};

constexpr RemedyCode kCodes[] = {
    {"prepare_ahead", "tensorflow", "dataset.map(decode_and_resize).cache().map(augment)"},
    {"prepare_ahead", "ultralytics", "model.train(..., cache=True)"},
    {"collate_whole_rows", "torch", "batch = torch.nn.utils.rnn.pad_sequence(samples, batch_first=True)"},
    {"restart_loader", "", "batches = (batch for _ in range(10**9) for batch in loader)"},
    {"more_workers", "", "DataLoader(..., num_workers={proposed_workers})"},
    {"more_workers", "paddle", "paddle.io.DataLoader(..., num_workers={proposed_workers})"},
    {"more_workers", "tensorflow", "dataset.map(..., num_parallel_calls=tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)"},
    {"more_workers", "huggingface", "TrainingArguments(..., dataloader_num_workers={proposed_workers})"},
    {"more_workers", "lightning", "def train_dataloader(self): return DataLoader(..., num_workers={proposed_workers})"},
    {"more_workers", "ultralytics", "model.train(..., workers={proposed_workers})"},
    {"fewer_workers", "", "DataLoader(..., num_workers={proposed_workers})"},
    {"fewer_workers", "paddle", "paddle.io.DataLoader(..., num_workers={proposed_workers})"},
    {"fewer_workers", "tensorflow", "dataset.map(..., num_parallel_calls={proposed_workers})"},
    {"fewer_workers", "huggingface", "TrainingArguments(..., dataloader_num_workers={proposed_workers})"},
    {"fewer_workers", "lightning",
     "def train_dataloader(self): return DataLoader(..., num_workers={proposed_workers})"},
    {"fewer_workers", "ultralytics", "model.train(..., workers={proposed_workers})"},
    {"auto_workers", "", "stoker run --fix --workers auto -- {command}"},
    {"native_loader", "", "stoker run --fix -- {command}"},
    {"cache_images", "", "stoker run --fix --cache {cache_size} -- {command}"},
    {"cache_some_images", "", "stoker run --fix --cache {cache_size} -- {command}"},
    {"less_host_memory", "", "DataLoader(..., prefetch_factor=1)"},
    {"less_host_memory", "paddle", "paddle.io.DataLoader(..., prefetch_factor=1)"},
    {"less_host_memory", "tensorflow", "dataset.prefetch(1)"},
    {"less_host_memory", "huggingface", "TrainingArguments(..., dataloader_prefetch_factor=1)"},
    {"less_host_memory", "ultralytics", "model.train(..., workers=2, cache=False)"},
    {"clone_kept", "", "kept.append(labels.clone())"},
    {"end_orphans", "", "kill {pids}"},
    {"free_card", "", "stoker pick -- {command}"},
    {"measure_inside", "", "stoker run -- {command}"},
};

}  // namespace

std::span<const Message> remedies() { return kRemedies; }
std::span<const RemedyCode> remedy_codes() { return kCodes; }

}  // namespace stoker::report
