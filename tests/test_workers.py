"""Bulk work gives the same results on one core, on several and on a cluster."""

import functools
import http.server
import os
import shutil
import signal
import threading

import pytest
from distributed import Client, LocalCluster
from helpers import EXAMPLES, available, call, cli

from timbrel import Recognizer, Workers, workers
from timbrel.errors import AudioError, WorkerError


@pytest.fixture(autouse=True)
def _processes_always_pay(monkeypatch):
    monkeypatch.setattr(workers, "START_SECONDS", 0)
    monkeypatch.setattr(workers, "START_METHOD", "spawn")  # pytest's threads make forking unsafe


def cluster():
    return LocalCluster(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", host="127.0.0.1"
    )


@pytest.fixture(scope="module")
def scheduler():
    with cluster() as running:
        yield running.scheduler_address


def bulk_jobs(corpus, folder, system, *options):
    """What each bulk command printed and wrote. `corpus` is relative, and holds a bad file."""
    folder.mkdir()
    store, chosen = ("--store", folder / "v.db"), ("--system", system)
    printed = [
        cli(*arguments, "--json", *options)
        for arguments in (
            ("enroll", "--from", f"{corpus}/enroll", *store, *chosen),
            ("enroll", "--from", f"{corpus}/enroll", *store),
            ("identify", f"{corpus}/test", f"{corpus}/enroll", *store),
            ("verify", "ada", f"{corpus}/test", *store),
            ("embed", f"{corpus}/enroll", "-o", folder / "e.npy"),
            ("evaluate", corpus, *chosen, "--scores", folder / "s.tsv"),
        )
    ]
    assert [ran.status for ran in printed] == [2, 2, 2, 1, 2, 2]
    return printed, (folder / "e.npy").read_bytes(), (folder / "s.tsv").read_text()


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES / "voices", "corpus/enroll")
    (tmp_path / "corpus/enroll/ben/bad.wav").write_text("not audio")
    for name in ("ada", "ben", "cleo"):
        (tmp_path / "corpus/test" / name).mkdir(parents=True)
        shutil.copy(call(name), f"corpus/test/{name}")
    return "corpus"


@pytest.mark.parametrize("system", ["timbrel", "gmm", "campplus"])
def test_a_cluster_gives_one_processs_results(scheduler, corpus, tmp_path, system):
    alone = bulk_jobs(corpus, tmp_path / "alone", available(system), "--jobs", "1")
    assert bulk_jobs(corpus, tmp_path / "dask", system, "--scheduler", scheduler) == alone


def test_processes_give_one_processs_results(corpus, tmp_path):
    alone = bulk_jobs(corpus, tmp_path / "alone", "timbrel", "--jobs", "1")
    assert bulk_jobs(corpus, tmp_path / "two", "timbrel", "--jobs", "2") == alone


def test_the_command_forks_by_default_to_the_same_results(small_corpus):
    import subprocess
    import sys

    command = [sys.executable, "-m", "timbrel", "evaluate", small_corpus, "--json"]
    outputs = [subprocess.check_output([*command, *jobs]) for jobs in ([], ["--jobs", "1"])]
    assert outputs[0] == outputs[1]


def test_a_worker_killed_part_way_changes_no_result(speech, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CLUSTER_BATCH_SECONDS", 0.05)
    speakers = {p.name: sorted(p.iterdir()) for p in sorted(speech.glob("dev/enroll/*"))[:20]}
    with Recognizer(tmp_path / "alone.db") as voices:
        expected = list(voices.enroll_many(speakers))
    with cluster() as running, Client(running) as client, Recognizer(tmp_path / "d.db") as voices:
        results, pids = [], list(client.run(os.getpid).values())
        for result in voices.enroll_many(
            speakers, workers=Workers(scheduler=client.scheduler.address)
        ):
            results.append(result)
            if len(results) == 3:
                os.kill(pids[0], signal.SIGKILL)
    assert results == expected


def test_results_come_in_order_from_other_processes():
    assert list(Workers(2).map(abs, range(0, -3000, -1))) == list(range(3000))
    assert set(Workers(2).map(os.readlink, ["/proc/self"] * 50)) > {str(os.getpid())}


def test_a_dead_process_and_a_missing_scheduler_are_named(monkeypatch):
    with pytest.raises(WorkerError, match="died"):
        list(Workers(2).map(signal.raise_signal, [signal.SIGCONT, *[signal.SIGKILL] * 2]))
    assert "cannot reach" in cli("embed", call("ada"), "--scheduler", "nonsense://x").err


def test_someone_removed_during_a_bulk_job_is_no_longer_named(voices):
    results = voices.identify_many([call("ada")] * 6, workers=Workers(2))
    assert [next(results).speaker for _ in range(3)] == ["ada"] * 3
    voices.remove("ada")
    assert [each.speaker for each in results] == [None] * 3


def test_urls_are_read_through_fsspec(scheduler, corpus, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/corpus"
        on_cluster = ("--scheduler", scheduler, "--json")
        enrolled = cli("enroll", "--from", f"{url}/enroll", *on_cluster).json
        decisions = cli("identify", f"{url}/test", f"{url}/gone.wav?key=secret", *on_cluster)
        remote = cli("evaluate", url, *on_cluster).json
        with pytest.raises(AudioError, match="no such file"), Recognizer() as voices:
            voices.identify(f"{url}/test/ada/ada.opus")  # to the library, text is never a URL
        server.shutdown()
    assert [len(line.get("added", ())) for line in enrolled] == [3, 0, 3, 3]
    assert [line.get("speaker") for line in decisions.json[:2]] == ["ada", "ben"]
    assert "cannot fetch" in decisions.json[-1]["error"]["message"]
    assert "secret" not in decisions.out
    assert remote == cli("evaluate", corpus, "--json").json
