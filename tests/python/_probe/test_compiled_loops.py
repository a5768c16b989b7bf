"""Jobs that use torch.compile."""

import subprocess
import sys

import pytest

from stoker._probe.lines import Line
from support.images import write_folder
from support.jobs import run_script, write_script

LOOP = """
    import torch
    from torchvision import datasets, transforms as T
    torch.manual_seed(0)
    photos = datasets.ImageFolder("photos", T.Compose([T.Resize((200, 200)), T.ToTensor()]))
    graphs = []
    def count(graph, inputs):
        graphs.append(graph)
        return graph
    @torch.compile(backend=count)
    def epoch(batches):
        total = torch.zeros(())
        for images, _ in batches:
            total = total + images.sum()
        return total.item()
    for workers in (0, 1):
        loader = torch.utils.data.DataLoader(photos, 2, num_workers=workers)
        print(epoch(loader), epoch(iter(loader)), len(graphs))
    print(sum(torch._dynamo.utils.counters["graph_break"].values()))
"""


@pytest.mark.slow
def test_a_loop_inside_a_compiled_function_has_stocks_batches_graphs_and_breaks(tmp_path):
    write_folder(tmp_path / "photos", size=(300, 200))
    stock = subprocess.check_output([sys.executable, write_script(tmp_path, LOOP)], cwd=tmp_path, text=True)
    fixed = run_script(tmp_path, LOOP, "--fix")
    assert fixed.stdout == stock
    assert fixed.job["breakdown"]["batches"] > 20
    assert "it is called inside torch.compile" in fixed.stderr


@pytest.mark.parametrize("file", [f"/scratch/cache/ab/cab{'x2' * 24}y.py", "<eval_with_key>.7"])
def test_generated_code_is_the_models_and_not_the_users(file):
    line = Line(file, 3, "call")
    assert (line.place, line.by_file) == ("", "model")
    assert Line("/scratch/ab/cab.py", 3, "call").place == "cab.py:3"
