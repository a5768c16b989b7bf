"""The zoo's scenes: a script, its options, and the one cause that they plant. They are sized for two cores."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Scene:
    name: str
    cause: str
    job: str  # A script under jobs/, and its options.
    # What surrounds the job: "one_core", "busy_cores", "server", "small_shm", "busy_neighbour", "idle_neighbour",
    # "bound_openmp", "no_gpu", "torchrun", "killed_trainer".
    setting: str = ""
    shows_outside: bool = True  # docs/reference/causes.md gives the cause a sign that `stoker doctor` can read.
    never_ends: bool = False
    fix: str = ""  # The remedy whose printed line is applied in a second run.


PIN = "--loader 'worker_init_fn=lambda _: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])'"
SPAWN = "--loader 'multiprocessing_context=\"spawn\"'"

SCENES = [
    Scene("no-workers", "too-few-workers", "images --workers 0 --step-ms 30", fix="more_workers"),
    Scene("one-worker", "too-few-workers", "images --workers 1 --step-ms 20", fix="more_workers"),
    Scene("one-tokeniser", "too-few-workers", "text --workers 1 --passes 80 --step-ms 50", fix="more_workers"),
    Scene("many-workers", "too-many-workers", "images --workers 16 --step-ms 15", fix="fewer_workers"),
    Scene(
        "thread-pools", "too-many-workers", "audio --clip-seconds 4 --thread-pools --step-ms 20", fix="one_thread_each"
    ),
    Scene("jpeg-decoding", "slow-preprocessing", "images --step-ms 15", fix="native_loader"),
    Scene("spectrograms", "slow-preprocessing", "audio --clip-seconds 20 --step-ms 20"),
    Scene("object-store", "slow-storage", "text --step-ms 50", "server"),
    Scene("scattered-reads", "slow-storage", "audio --disk-reads 60 --step-ms 20"),
    Scene("tiny-tensors", "slow-collate", "records --fields 100 --step-ms 20", fix="stack_samples"),
    Scene(
        "python-padding",
        "slow-collate",
        "text --slow-padding --step-ms 8",
        shows_outside=False,
        fix="collate_whole_rows",
    ),
    Scene("taskset", "cpu-limited", "images --step-ms 30", "one_core"),
    Scene("pinned-workers", "cpu-limited", f"text --passes 60 --step-ms 50 {PIN}"),
    Scene("openmp-binding", "cpu-limited", "images --step-ms 30", "bound_openmp", fix="widen_mask"),
    Scene("noisy-images", "cpu-contended", "images --step-ms 50", "busy_cores"),
    Scene("noisy-text", "cpu-contended", "text --passes 50 --step-ms 60", "busy_cores"),
    Scene("costly-set-up", "worker-restart", "text --lines 400 --step-ms 60 --open-seconds 1.2", fix="keep_workers"),
    Scene("spawned-workers", "worker-restart", f"text --lines 320 --step-ms 60 {SPAWN}", fix="keep_workers"),
    Scene("python-metrics", "host-work", "text --between metrics --step-ms 60"),
    Scene("collect-each-step", "host-work", "text --between collect --step-ms 40", fix="collect_less"),
    Scene("blocking-logger", "host-work", "text --between upload"),
    Scene("launch-bound", "small-batch", "records --launch-bound --workers 1", shows_outside=False, fix="larger_batch"),
    Scene("kept-losses", "memory-growth", "records --keep loss", fix="release_results"),
    Scene("worker-cache", "memory-growth", "records --worker-cache"),
    Scene("copy-on-write", "memory-growth", "records --objects 900000 --workers 4", fix="share_list"),
    Scene("kept-batches", "shm-exhausted", "records --keep rows --width 8192", "small_shm", fix="clone_kept"),
    Scene(
        "large-batches",
        "shm-exhausted",
        "records --width 220000 --loader prefetch_factor=4",
        "small_shm",
        shows_outside=False,
        never_ends=True,
        fix="less_prefetch",
    ),
    Scene("kept-labels", "fd-exhausted", "records --keep labels --step-ms 40 --open-file-limit 300", fix="clone_kept"),
    Scene("forgotten", "idle-holder", "text --sleep --step-ms 20", never_ends=True),
    Scene("dead-trainer", "orphan-holder", "text --locked", "killed_trainer", never_ends=True),
    Scene("first-card", "stray-context", "ranks --workers 1 --stray", "torchrun", fix="set_device_first"),
    Scene("two-on-a-card", "gpu-shared", "text", "busy_neighbour", fix="free_card"),
    Scene("forgot-cuda", "cpu-only", "images --on-cpu --workers 1"),
    Scene("file-scan", "slow-start", "audio --scan-seconds 38 --seconds 2"),
    Scene("forked-lock", "hang", "text --locked", never_ends=True, fix="spawn_workers"),
    Scene("uneven-ranks", "hang", "ranks --workers 1 --uneven", "torchrun", never_ends=True),
    Scene("killed-worker", "worker-died", "text --die-by SIGKILL", shows_outside=False),
    Scene("crashed-worker", "worker-died", "text --die-by SIGSEGV", shows_outside=False),
    Scene("late-loader", "straggler", "ranks --workers 1 --late-by loading", "torchrun"),
    Scene("late-logger", "straggler", "ranks --workers 1 --late-by logging", "torchrun"),
    # Healthy, and made to look otherwise.
    Scene("fed-images", "healthy", "images --step-ms 120"),
    Scene("fed-text", "healthy", "text --step-ms 50"),
    Scene("fed-audio", "healthy", "audio --disk-reads 2"),
    Scene("stream", "healthy", "text --stream --workers 1"),
    Scene("idle-workers", "healthy", "text --workers 16"),
    Scene("validation", "healthy", "images --step-ms 120 --validate"),
    Scene("checkpoint", "healthy", "images --step-ms 120 --checkpoint"),
    Scene("filling-cache", "healthy", "images --workers 0 --cache --repeat 2 --queue-ahead --step-ms 30"),
    Scene("busy-waiting", "healthy", "images --workers 1 --step-ms 160 --spin"),
    Scene("queued-kernels", "healthy", "images --workers 0 --queue-ahead --step-ms 130"),
    Scene("prefetch-thread", "healthy", "images --workers 0 --prefetch-thread --step-ms 150"),
    Scene("long-steps", "healthy", "text --step-ms 900"),
    Scene("short-epochs", "healthy", "text --lines 160 --loader persistent_workers=True"),
    Scene("fast-server", "healthy", "text --workers 8 --step-ms 120", "server"),
    Scene("enough-on-one-core", "healthy", "text --passes 10", "one_core"),
    Scene("harmless-noise", "healthy", "text --step-ms 150", "busy_cores"),
    Scene("idle-neighbour", "healthy", "text", "idle_neighbour"),
    Scene("even-ranks", "healthy", "ranks --workers 1", "torchrun"),
    Scene("cpu-machine", "healthy", "images --on-cpu --workers 1", "no_gpu"),
    Scene("large-index", "healthy", "records --objects 60000 --loader persistent_workers=True"),
]
