import _thread
import multiprocessing
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from fastknn import independence_test, pairwise_mi, sensitivity
from fastknn.api import running
from fastknn.jit.progress import Progress


def analyses(**options):
    x = np.random.default_rng(0).normal(size=(300, 5)).cumsum(axis=1)
    x[:, 1] = x[:, 1].round(1)
    indices = sensitivity(x[:, :4], x[:, 4], n_resamples=9, **options)
    test = independence_test(x[:, 0], x[:, 1], given=x[:, 2], n_resamples=200, **options)
    parts = pairwise_mi(x, **options), test.null_distribution, indices.pairs, indices.pairs_pvalue
    return np.concatenate([np.ravel(part) for part in parts])


@pytest.fixture(scope="module")
def serial():
    return analyses(workers=1)


@pytest.fixture(params=["in turn", "threads", "executor"])
def runner(request, monkeypatch):
    monkeypatch.setattr(running, "_thread_count", lambda _: 3 if request.param == "threads" else 1)
    with ThreadPoolExecutor(2) as pool, Progress(1, "test", False) as bar:
        yield running.Runner(bar, pool if request.param == "executor" else None, None)


def test_threads_change_no_bit(serial, monkeypatch):
    monkeypatch.setattr(running, "_thread_count", lambda _: 3)
    np.testing.assert_array_equal(analyses(), serial)


def test_a_process_pool_changes_no_bit(serial):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_array_equal(analyses(executor=pool), serial)


def test_dask_changes_no_bit(serial):
    distributed = pytest.importorskip("distributed")
    local = {
        "n_workers": 1,
        "threads_per_worker": 2,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster) as client:
        np.testing.assert_array_equal(analyses(executor=client.get_executor()), serial)


def test_an_executor_is_sent_far_less_than_two_columns_a_pair(rng):
    sent = []

    class Weighing(ThreadPoolExecutor):
        def submit(self, job):
            sent.append(len(pickle.dumps(job)))
            return super().submit(job)

    table = rng.normal(size=(200, 50))
    with Weighing(1) as pool:
        pairwise_mi(table[:, :2], executor=pool)
        one_pair = sent.pop()
        pairwise_mi(table, executor=pool)
    assert len(sent) == 35 and sum(sent) < 1225 * one_pair / 4


def test_a_failure_is_raised(runner):
    with pytest.raises(ZeroDivisionError):
        runner.map(lambda _, task: 1 / task, {}, range(-20, 20), 10, lambda _: [])


def test_ctrl_c_abandons_the_remaining_tasks(runner):
    started, answered = [], threading.Event()

    def work(_, task):
        started.append(task)
        if task == 0:
            _thread.interrupt_main()
        answered.wait(10)

    with pytest.raises(KeyboardInterrupt):
        runner.map(work, {}, range(400), 10, lambda _: [])
    answered.set()
    if runner.executor:
        runner.executor.shutdown()
    assert len(started) <= 2 * running.batch_size(400)


def test_progress_is_shown_only_on_request(capsys):
    analyses()
    assert not capsys.readouterr().err
    analyses(progress=True)
    shown = capsys.readouterr().err
    assert all(label in shown for label in ("sensitivity", "independence test", "pairwise"))


def test_optional_libraries_load_on_first_use():
    script = """
import sys, fastknn
assert not {"pandas", "polars", "matplotlib", "dask", "scipy.stats"} & set(sys.modules)
assert fastknn.plot.bars and fastknn.models.Ishigami and fastknn.distributions.uniform
assert not hasattr(fastknn, "no_such_name")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
