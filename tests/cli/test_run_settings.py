"""`stoker run --fix --workers` and its kin, on unedited scripts."""

import subprocess
import sys

import pytest

from support.jobs import STOKER, environment, run_script, write_script

pytestmark = pytest.mark.slow

LOADERS = """
    import torch
    from torch.utils.data import DataLoader, get_worker_info
    class Where(Rows):
        def __getitem__(self, index):
            return getattr(get_worker_info(), "num_workers", 0)
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(4))
    for dataset in (Where(3), Where(2), Stream()):
        print([int(each) for each in DataLoader(dataset)])
"""


def outcomes(job):
    return [[(each["option"], each["refusal"]) for each in loader["settings"]] for loader in job["loaders"]]


def test_each_loader_is_changed_refused_or_exempt_and_the_report_says_which(tmp_path):
    options = ["--workers", "3", "--persistent-workers", "--exempt", "Where:2", "--exempt", "Typo", "--record", "r"]
    result = run_script(tmp_path, LOADERS, "--fix", *options)
    assert result.stdout.splitlines() == ["[3, 3, 3]", "[0, 0]", "[0, 1, 2, 3]"]
    refused = [("--workers", "repeated"), ("--persistent-workers", "no-workers")]
    assert outcomes(result.job) == [refused, [], [("--workers", None), ("--persistent-workers", None)]]
    assert [loader["exempt"] for loader in result.job["loaders"]].count(True) == 1
    assert "--workers 3 was applied to the loader of Where (3 samples), in place of num_workers=0." in result.stderr
    assert "--workers 3 was refused for the loader of Stream: each worker would repeat" in result.stderr
    assert "--exempt left the loader of Where:2 as it was." in result.stderr
    assert "--exempt Typo named no loader. The job's datasets were: Stream, Where." in result.stderr
    replay = subprocess.run([STOKER, "doctor", "--lang=zh", "--replay", tmp_path / "r"], capture_output=True)
    assert "--workers 3 未用于 Stream 的加载器：Stream 是可迭代数据集" in replay.stdout.decode()


def test_nothing_is_applied_unasked_and_an_exempt_loader_is_not_served(tmp_path):
    source = (
        LOADERS
        + """
    print([type(iter(DataLoader(each))._collate_fn).__name__ for each in (Where(1), Stream())])
    """
    )
    result = run_script(tmp_path, source, "--fix", "--exempt=Stream", env={"STOKER_FIX_WORKERS": "2"})
    assert result.stdout.splitlines() == ["[0, 0, 0]", "[0, 0]", "[0, 1, 2, 3]", "['Link', 'function']"]
    assert not any(outcomes(result.job))


def test_auto_reaches_the_loader_that_accelerate_makes_also_under_install(tmp_path):
    pytest.importorskip("accelerate")
    source = """
        import accelerate, stoker, torch
        for _ in range(2):
            loader = accelerate.Accelerator(cpu=True).prepare(torch.utils.data.DataLoader(Rows(4), 2))
            print([batch.tolist() for batch in loader], type(iter(loader.base_dataloader)).__name__)
            stoker.install()
    """
    result = run_script(tmp_path, source, "--fix", "--workers=auto")
    assert result.stdout.splitlines() == ["[[0, 1], [2, 3]] ElasticIterator", "[[0, 1], [2, 3]] ElasticIterator"]
    assert "but are the same in every run" in result.stderr


def test_a_script_that_spawned_workers_would_run_again_is_refused(tmp_path):
    source = """
        import torch
        torch.multiprocessing.set_start_method("spawn")
        print(len(list(torch.utils.data.DataLoader(Rows(3)))))
    """
    result = run_script(tmp_path, source, "--fix", "--workers=2")
    assert (result.stdout, outcomes(result.job)) == ("3\n", [[("--workers", "unguarded")]])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--workers=2"], "requires --fix"),
        (["--fix", "--workers=many"], "a number from 0 to 1024, or auto"),
        (["--fix", "--workers=-1"], "a number from 0 to 1024, or auto"),
        (["--fix", "--exempt=train.py:12"], "a dataset's class"),
    ],
)
def test_a_wrong_option_says_what_is_expected(options, complaint):
    result = subprocess.run([STOKER, "run", *options, "--", "true"], capture_output=True, text=True)
    assert result.returncode == 2
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("launchers", "ranks", "variables", "share"),
    [
        (64, 64, {}, 16),
        (64, 16, {}, 16),  # Each rank has cores of its own.
        (64, 32, {}, 16),  # Two ranks share each NUMA node.
        (64, 8, {}, 8),
        (16, 16, {}, 4),
        (10, 10, {"SLURM_CPUS_PER_TASK": "10", "SLURM_NTASKS": "8", "WORLD_SIZE": "8"}, 10),  # submitit
        (40, 40, {"SLURM_CPUS_PER_TASK": "40", "SLURM_NTASKS": "2", "WORLD_SIZE": "8"}, 10),  # srun torchrun
    ],
)
def test_four_ranks_divide_only_the_cores_that_they_share(tmp_path, launchers, ranks, variables, share):
    """This test is the launcher, and a shell stands between it and the rank."""
    source = f"""
        import stoker._cores as cores
        os.sched_getaffinity = lambda pid: set(range({launchers} if pid == int(sys.argv[1]) else {ranks}))
        cores.core.usable_cores = lambda: {ranks}
        print(cores.share_of_cores(most=128))
    """
    command = ["sh", "-c", '"$0" "$1" $PPID; :', sys.executable, write_script(tmp_path, source)]
    env = environment(LOCAL_RANK="1", LOCAL_WORLD_SIZE="4", **variables)
    assert subprocess.run(command, env=env, capture_output=True, text=True).stdout == f"{share}\n"
