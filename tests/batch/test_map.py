import ctypes
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import llforge as ll
from llforge.batch.window import Window
from llforge.worker.process import Worker
from tests.support.command import on_terminal
from tests.support.machine import IS_EMULATED
from tests.support.tools import run_python


@pytest.fixture
def files(tmp_path):
    """Makes a file for each name, with a function of that name."""

    def make(*names):
        for name in names:
            (tmp_path / f"{name}.ll").write_text(f"declare void @{name}()")
        return [tmp_path / f"{name}.ll" for name in names]

    return make


def misbehaving():
    class Stubborn(Exception):
        def __init__(self, first, second):
            super().__init__(first + second)

    def act(module):
        match name := module.functions[0].name:
            case "raises":
                raise ValueError("no good")
            case "raises_what_cannot_be_pickled":
                raise Stubborn("odd", "one")
            case "crashes":
                ctypes.string_at(0)
            case "exits":
                os._exit(3)
            case "hangs":
                time.sleep(1000)
            case "returns_a_handle":
                return module.functions[0]
        return name

    return act


EXECUTORS = {
    "default": nullcontext,
    "threads": lambda: ThreadPoolExecutor(2),
    "processes": lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
}


@pytest.mark.parametrize("make_executor", EXECUTORS.values(), ids=EXECUTORS)
def test_each_failure_is_one_result_and_the_others_finish(files, tmp_path, make_executor):
    limit = 30 if IS_EMULATED else 6  # A worker's start counts too.
    reasons = {
        "raises": "no good",
        "raises_what_cannot_be_pickled": "Stubborn: oddone",
        "crashes": "Segmentation fault",
        "exits": "exited with 3",
        "hangs": f"time limit of {limit} s",
        "returns_a_handle": "cannot be copied or pickled",
        "invalid": "invalid.ll:1:1: expected top-level entity",
        "missing": "No such file",
    }
    paths = files(*itertools.chain(*((f"good{n}", bad) for n, bad in enumerate(reasons))))
    (tmp_path / "invalid.ll").write_text("int main;")
    (tmp_path / "missing.ll").unlink()
    with make_executor() as executor:
        results = list(ll.batch.map(misbehaving(), paths, executor, timeout=limit))

    assert [result.path for result in results] == paths
    assert [(r.value, r.error) for r in results[::2]] == [(p.stem, None) for p in paths[::2]]
    for result in results[1::2]:
        assert reasons[result.path.stem] in str(result.error)
    assert isinstance(results[1].error, ValueError)
    assert "in act" in results[1].error.__notes__[0]


def test_script_needs_no_main_guard_and_may_use_a_lambda(files, monkeypatch, tmp_path):
    files("f", "g")
    monkeypatch.chdir(tmp_path)
    done = run_python("""
        import llforge as ll
        print("started")
        mark = "!"
        for result in ll.batch.map(lambda m: print(m.name) or m.functions[0].name + mark, ["f.ll", "g.ll"]):
            print(result.value)
    """)
    assert (done.stdout.split(), done.stderr) == (["started", "f.ll", "f!", "g.ll", "g!"], "")


def test_results_stream_and_leaving_early_ends_the_workers(files):
    quick, slow = files("quick", "hangs")
    taken = itertools.count()
    endless = (slow if next(taken) else quick for _ in itertools.count())
    act = misbehaving()
    results = ll.batch.map(lambda module: act(module) and os.getpid(), endless, in_flight=5)
    worker = next(results).value
    results.close()
    assert next(taken) == 5
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_large_file_starts_early_and_is_yielded_in_its_place(files, monkeypatch, tmp_path):
    monkeypatch.setattr(ll.batch, "usable_cores", lambda: 1)
    paths = files(*(f"f{number}" for number in range(10)))
    paths[-1].write_text("declare void @f9()\n;" + "x" * 100_000)
    all_submitted, calls = tmp_path / "all_submitted", []

    def announced():
        yield from paths
        all_submitted.touch()

    def count_calls(module):
        while not all_submitted.exists():
            time.sleep(0.01)
        calls.append(module.functions[0].name)
        return calls[:]

    results = list(ll.batch.map(count_calls, announced(), timeout=60))
    assert [result.value[-1] for result in results] == [path.stem for path in paths]
    assert results[-1].value in (["f9"], ["f0", "f9"])


def test_others_go_on_behind_a_slow_file(files, monkeypatch, tmp_path):
    monkeypatch.setattr(ll.batch, "usable_cores", lambda: 2)
    slow, quick, last = files("slow", "quick", "last")
    reached = tmp_path / "reached"

    def wait_for_last(module):
        name = module.functions[0].name
        if name == "last":
            reached.touch()
        while name == "slow" and not reached.exists():
            time.sleep(0.01)
        return name

    paths = [slow, *[quick] * 200, last]
    results = ll.batch.map(wait_for_last, paths, timeout=60)
    assert [result.value for result in results] == [path.stem for path in paths]


@pytest.mark.parametrize(("answer_size", "most"), [(10, 1024), (4 << 20, 16), (1 << 20, 32)])
def test_window_behind_a_slow_file_is_bounded(answer_size, most):
    window, finished = Window(None, cores=1), Future()
    finished.set_result((bytes(answer_size), "", b""))
    for _ in range(2):  # Taking the results makes room again.
        window.add("slow", slow := Future())
        while window.wait_for_room():
            window.add("quick", finished)
        assert len(window) == most
        slow.set_result(finished.result())
        while window:
            window.take_oldest()


def with_ballast():
    ballast = os.urandom(1 << 20)
    return lambda module: (len(ballast), os.getpid())


def test_function_goes_to_each_runner_once(files, monkeypatch):
    sizes, send = [], Worker.send

    def measured_send(worker, request, timeout):
        sizes.append(len(request))
        send(worker, request, timeout)

    monkeypatch.setattr(Worker, "send", measured_send)
    values = {result.value for result in ll.batch.map(with_ballast(), files("f") * 40)}
    assert {size for size, _ in values} == {1 << 20}
    assert sum(size > 1000 for size in sizes) == len(values)


def test_process_pool_gets_a_large_function_apart_from_the_calls(files):
    class Measuring(ProcessPoolExecutor):
        def submit(self, *call):
            assert len(pickle.dumps(call)) < 1000
            return super().submit(*call)

    with Measuring(1, multiprocessing.get_context("spawn")) as executor:
        for size in 10_000, 20_000:
            ballast = bytes(size)
            results = ll.batch.map(lambda _, kept=ballast: len(kept), files("f", "g"), executor)
            assert [(result.value, result.error) for result in results] == [(size, None)] * 2


def test_wrong_arguments_raise_at_the_call(files):
    lock = threading.Lock()
    with pytest.raises(ll.OperandError, match="collection of paths"):
        ll.batch.map(str, "a.ll")
    with pytest.raises(ll.OperandError, match="cannot be sent"):
        ll.batch.map(lambda module: lock, files("f"))


def test_progress_bar_shows_on_a_terminal(files):
    script = "import llforge as ll, sys; list(ll.batch.map(str, [*sys.argv[1:], 'missing']))"
    status, shown = on_terminal("", [sys.executable, "-c", script, *files("f", "g")])
    assert status == 0
    assert "3/3" in shown
    assert "1 failed" in shown


@pytest.mark.filterwarnings("ignore")  # Dask warns of the worker that it loses.
def test_dask_cluster_that_loses_a_worker(files):
    from distributed import Client, LocalCluster

    paths = files(*(f"f{number}" for number in range(30)))
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        processes, ballast = client.run(os.getpid), os.urandom(100_000)
        results = ll.batch.map(
            lambda module: time.sleep(0.05) or (module.functions[0].name, os.getppid(), ballast[0]),
            paths,
            client.get_executor(),
        )
        seen = [next(results) for _ in range(5)]
        tasks = list(cluster.scheduler.tasks.values())
        (shared,) = [task for task in tasks if len(pickle.dumps(task.run_spec)) > len(ballast)]
        os.kill(processes.pop(next(iter(shared.who_has)).address), signal.SIGKILL)
        (survivor,) = processes.values()
        seen += results
    assert [(r.error, r.value[0]) for r in seen] == [(None, path.stem) for path in paths]
    assert survivor in {r.value[1] for r in seen}


def test_warnings_meet_the_filters_of_the_caller(tmp_path):
    path = tmp_path / "empty.ll"
    path.touch()

    def grumble(module):
        warnings.warn("nothing here", FutureWarning, stacklevel=1)
        return 1

    with pytest.warns(FutureWarning, match="nothing here") as caught:
        assert [result.value for result in ll.batch.map(grumble, [path] * 5)] == [1] * 5
    assert len(caught) == 5
    with warnings.catch_warnings(action="error"):
        (result,) = ll.batch.map(grumble, [path])
    assert isinstance(result.error, FutureWarning)


def test_dask_reads_a_file_anew_each_time(tmp_path):
    from distributed import Client, LocalCluster

    def rewritten(versions):
        for version in versions:
            (tmp_path / "a.ll").write_text(f"declare void @v{version}()")
            yield tmp_path / "a.ll"

    def first_name(module):
        return module.functions[0].name

    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        for versions in (range(20), *([number] for number in range(20))):
            paths = rewritten(versions)
            results = ll.batch.map(first_name, paths, client.get_executor(), in_flight=1)
            assert [result.value for result in results] == [f"v{number}" for number in versions]
