"""`stoker export` on loopback, scraped by hand and by Prometheus."""

import contextlib
import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path

import pytest

from support.gpu_jobs import HOLDER, Jobs
from support.simulated_gpu import A100, MIB, NOT_SUPPORTED, T4, Machine, uuid_of

pytestmark = pytest.mark.slow

STOKER = Path(sys.executable).with_name("stoker")
MONITORING = Path(__file__).parents[3] / "monitoring"
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="prometheus is not installed")


@contextlib.contextmanager
def running(command, **popen):
    with subprocess.Popen(command, **popen) as process:
        try:
            yield process
        finally:
            process.kill()


def get(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def eventually(attempt):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):
            if result := attempt():
                return result
        time.sleep(0.1)
    raise AssertionError("it never happened")


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    cards = [{**T4, "name": 'T4 "odd\\', "util": 56}, {**A100, "mig_instances": 4}]
    machine = Machine(tmp_path_factory.mktemp("gpus"), cards)
    with Jobs(machine) as jobs:
        jobs.start(HOLDER, ["private_project.py"], memory_mib=700)
        command = [STOKER, "export", "--listen", "0", "--interval", "0.5"]
        with running(command, env=machine.env(), stderr=subprocess.PIPE, text=True) as exporter:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/metrics", exporter.stderr.readline())[1])
            eventually(lambda: "stoker_job_cpu_cores" in get(port, "/metrics")[1])
            yield port


def test_it_exports_cards_jobs_and_verdicts_but_no_command_line(port):
    _, metrics = get(port, "/metrics")
    assert f'stoker_gpu_utilization_ratio{{gpu="0",uuid="{uuid_of(0)}"}} 0.5' in metrics
    assert re.search(rf'^stoker_job_gpu_memory_bytes{{pid="\d+",user=".+",gpu="0",.*}} {700 * MIB}$', metrics, re.M)
    assert re.search(r'^stoker_job_verdict{.*verdict="[a-z-]+"} 1$', metrics, re.M)
    assert 'stoker_gpu_utilization_ratio{gpu="1"' not in metrics  # MIG has none, which is not zero.
    assert "private_project" not in metrics


def test_odd_clients_hold_up_nobody(port):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=30)) for _ in range(100)]
        clients[-1].sendall(b"GET /metr")
        clients[-2].sendall(b"DELETE /metrics HTTP/1.1\r\n\r\n")
        clients[-3].sendall(b"GET /" + b"x" * 16384 + b" HTTP/1.1\r\n\r\n")
        assert clients[-2].recv(100).startswith(b"HTTP/1.1 405")
        assert clients[-3].recv(100).startswith(b"HTTP/1.1 414")
        assert clients[0].recv(100) == b""  # A silent client is dropped.
        assert [get(port, path)[0] for path in ("/metrics?x=1", "/", "/other")] == [200, 200, 404]


def test_an_address_that_cannot_be_used_is_an_error(port):
    for address, complaint in [(f"127.0.0.1:{port}", "in use"), ("127.0.0.1:99999", "expected ADDRESS:PORT")]:
        result = subprocess.run([STOKER, "export", "--listen", address], capture_output=True, text=True, timeout=60)
        assert result.returncode == 1
        assert complaint in result.stderr


def test_the_rules_and_the_dashboard_come_with_the_program():
    assert subprocess.check_output([STOKER, "export", "--alerts"]) == (MONITORING / "alerts.yml").read_bytes()
    assert json.loads(subprocess.check_output([STOKER, "export", "--dashboard"]))["panels"]


@needs_prometheus
def test_promtool_passes_the_metrics_and_the_rules(port):
    subprocess.run(["promtool", "check", "metrics"], input=get(port, "/metrics")[1], text=True, check=True)
    subprocess.run(["promtool", "check", "rules", MONITORING / "alerts.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)


@needs_prometheus
def test_prometheus_scrapes_it_and_answers_the_dashboards_queries(port, tmp_path):
    scrape = {"job_name": "stoker", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [scrape]}))
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        web_port = placeholder.getsockname()[1]

    def query(expression):
        answer = json.loads(get(web_port, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))[1])
        return answer["data"]["result"]

    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{web_port}"]
    with running(["prometheus", *flags], cwd=tmp_path):
        assert eventually(lambda: query('stoker_gpu_info{gpu="0"}'))[0]["metric"]["name"] == 'T4 "odd\\'
        for panel in json.loads((MONITORING / "grafana-dashboard.json").read_text())["panels"]:
            series = query(panel["targets"][0]["expr"].replace("$instance", ".*"))
            assert series or panel["title"] == "Time waiting for data", panel["title"]  # This job loads none.


def test_memory_is_not_called_accounted_for_when_the_driver_lists_no_processes(tmp_path):
    machine = Machine(tmp_path, [T4, T4])
    machine.plant("nvmlDeviceGetComputeRunningProcesses_v3", NOT_SUPPORTED, card=1)
    with running([STOKER, "export", "--listen", "0"], env=machine.env(), stderr=subprocess.PIPE, text=True) as exporter:
        port = int(re.search(r":(\d+)/metrics", exporter.stderr.readline())[1])
        eventually(lambda: 'stoker_gpu_memory_unattributed_bytes{gpu="0"' in get(port, "/metrics")[1])
        assert 'stoker_gpu_memory_unattributed_bytes{gpu="1"' not in get(port, "/metrics")[1]
