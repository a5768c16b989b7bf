"""The probe gets into every Python of a job, and the job sees no variable changed but Stoker's own."""

import importlib.metadata
import json
import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from support.jobs import MINIATURE_TORCH, STOKER, TESTS, environment, run_script, write_script

PTH = TESTS.parent / "src/stoker/doctor/launch/stoker-probe.pth"
LOOP = f"""
    sys.path.append({MINIATURE_TORCH["PYTHONPATH"]!r})
    from torch.utils.data import DataLoader
    list(DataLoader(Rows(20)))
"""
SHOWS_ITSELF = """
    print(sys.path, "sitecustomize" in sys.modules)
    print(sorted(item for item in os.environ.items() if not item[0].startswith("STOKER_")))
"""
DEFAULTS = 'export PYTHONPATH="${PYTHONPATH:-src}" LD_PRELOAD="${LD_PRELOAD-libm.so.6}"'
SETS_DEFAULTS = "os.environ.setdefault('PYTHONPATH', 'src'); os.environ.setdefault('LD_PRELOAD', 'libm.so.6')"
# Each starts JOB.
LAUNCHERS = {
    "sourced": ["sh", "-c", f"echo '{DEFAULTS}' > env.sh; . ./env.sh; JOB; :"],
    "appended": ["bash", "-c", "export PYTHONPATH=$PYTHONPATH:src; JOB"],
    "careful": ["zsh", "-fc", 'export PYTHONPATH="src${PYTHONPATH:+:$PYTHONPATH}"; JOB'],
    "replaced": ["sh", "-c", "env PYTHONPATH=src LD_PRELOAD= nice timeout 60 JOB"],
    "make": ["make", "-sf/dev/null", "--eval=export PYTHONPATH ?= src", "--eval=LD_PRELOAD ?= x", "--eval=all:; JOB"],
    "perl": ["perl", "-e", "$ENV{PYTHONPATH} //= 'src'; system('JOB; true')"],
    "popen": ["PYTHON", "-c", "import ctypes as c; l = c.CDLL(None); l.popen(b'JOB', b'w'); l.wait(None)"],
    "system": ["PYTHON", "-c", f"import os; {SETS_DEFAULTS}; os.system('''JOB 'a b' $0''')"],
    "subprocess": ["PYTHON", "-c", f"import os, subprocess; {SETS_DEFAULTS}; subprocess.run('JOB'.split())"],
    "posix_spawn": ["PYTHON", "-c", "import os; j = 'JOB'.split(); os.posix_spawn(j[0], j, os.environ); os.wait()"],
}


def make_python(folder):
    venv.create(folder, symlinks=True)
    return str(folder / "bin" / "python")


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """One that has no Stoker."""
    return make_python(tmp_path_factory.mktemp("bare"))


@pytest.fixture(scope="module")
def python_with_pth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    python = make_python(folder)
    shutil.copy(PTH, next(folder.glob("lib/*/site-packages")))
    return python


def compare(folder, command, **variables):
    """Checks that the command prints the same with Stoker as without. Returns the batches that the probe saw."""
    env = {name: value for name, value in environment().items() if name not in ("PYTHONPATH", "LD_PRELOAD")}
    plain, watched = (
        subprocess.run([*front, *command], cwd=folder, env=env | variables, capture_output=True, text=True, check=True)
        for front in ([], [STOKER, "run", "--json", "r.json", "--"])
    )
    assert watched.stdout == plain.stdout != ""
    assert watched.stderr.startswith(plain.stderr + "\nstoker: ")
    (job,) = json.loads((folder / "r.json").read_text())["jobs"]
    return job["breakdown"] and job["breakdown"]["batches"]


def compile_c(folder, source, *flags):
    command = ["cc", "-x", "c", "-", "-o", str(folder / "program"), *flags]
    if not shutil.which("cc") or subprocess.run(command, input=source, text=True, capture_output=True).returncode:
        pytest.skip(f"cannot compile with {flags}")
    return str(folder / "program")


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_job_under_a_launcher_is_probed_and_sees_the_same(tmp_path, bare_python, launcher):
    job = f"{bare_python} {write_script(tmp_path, SHOWS_ITSELF + LOOP)}"
    command = [word.replace("JOB", job) if word != "PYTHON" else bare_python for word in LAUNCHERS[launcher]]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    assert compare(tmp_path, command) == 20


@pytest.mark.parametrize(
    "variables", [{}, {"PYTHONPATH": "", "LD_PRELOAD": ""}, {"PYTHONPATH": ":a", "LD_PRELOAD": "libm.so.6"}]
)
def test_variables_stay_as_they_were_set_when_both_ways_in_are_open(tmp_path, python_with_pth, variables):
    assert compare(tmp_path, [python_with_pth, write_script(tmp_path, SHOWS_ITSELF + LOOP)], **variables) == 20


@pytest.mark.parametrize(("options", "batches"), [(["-I"], 20), (["-E"], 20), (["-W", "ignore", "-uS"], None)])
def test_the_pth_file_reaches_a_python_that_ignores_variables(tmp_path, python_with_pth, options, batches):
    assert compare(tmp_path, [python_with_pth, *options, write_script(tmp_path, SHOWS_ITSELF + LOOP)]) == batches


def test_the_wheel_installs_the_pth_file():
    import stoker

    if TESTS.parent / "python" in Path(stoker.__file__).resolve().parents:
        pytest.skip("Stoker runs from its source tree")
    (installed,) = (file for file in importlib.metadata.files("stoker") if file.suffix == ".pth")
    assert (str(installed), installed.read_text()) == (PTH.name, PTH.read_text())


def test_a_static_launcher_sees_no_library_and_the_pth_file_serves(tmp_path, python_with_pth):
    source = """
        #include <stdlib.h>
        #include <unistd.h>
        int main(int count, char** words) { return getenv("LD_PRELOAD") ? 1 : execv(words[1], words + 1); }
    """
    command = [compile_c(tmp_path, source, "-static"), python_with_pth, write_script(tmp_path, SHOWS_ITSELF + LOOP)]
    assert compare(tmp_path, command) == compare(tmp_path, ["env", *command]) == 20


def test_a_program_that_is_linked_to_a_sanitizer_still_starts(tmp_path):
    program = compile_c(tmp_path, '#include <stdio.h>\nint main(void) { puts("ran"); }', "-fsanitize=address")
    compare(tmp_path, [program], ASAN_OPTIONS="detect_leaks=0")


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_reaches_workers_that_are_not_forked_with_its_settings(tmp_path, bare_python, method):
    source = f"""
        import multiprocessing
        def show():
            print([finder._settings[1:] for finder in sys.meta_path if type(finder).__name__ == "Installation"])
        if __name__ == "__main__":
            multiprocessing.get_context({method!r}).Process(target=show).start()
    """
    assert run_script(tmp_path, source, "--fix", "--threads=3", python=[bare_python]).stdout == "[(True, 3)]\n"


def test_a_program_that_starts_after_stoker_has_ended_is_not_disturbed(tmp_path, bare_python):
    late = f'(while [ -e "$STOKER_PROBE" ]; do :; done; {bare_python} -c "print(1)" 2>&1) &'
    assert subprocess.run([STOKER, "run", "--", "sh", "-c", late], capture_output=True).stdout == b"1\n"


def test_an_inner_stoker_run_takes_the_job_over(tmp_path, bare_python):
    job = [bare_python, write_script(tmp_path, LOOP + "    print(os.environ.get('LD_PRELOAD'))")]
    inner = [STOKER, "run", "--json", "inner.json", "--", *job]
    result = subprocess.run([STOKER, "run", "--", *inner], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == f"{os.environ.get('LD_PRELOAD')}\n"
    assert json.loads((tmp_path / "inner.json").read_text())["jobs"][0]["breakdown"]["batches"] == 20


def test_a_temporary_folder_that_cannot_hold_the_library_is_passed_over(tmp_path, bare_python):
    (tmp_path / "a b").mkdir()
    command = [bare_python, write_script(tmp_path, SHOWS_ITSELF + LOOP)]
    assert compare(tmp_path, command, TMPDIR=str(tmp_path / "a b")) == 20
