"""Which workers there are, where they run, and what becomes of those that fail."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import llforge as ll
from llforge.ir import reading
from llforge.worker import jobs
from llforge.worker.pool import usable_cores
from tests.mistakes.processes import children_of, is_running, slow_module, wait_until
from tests.support.machine import needs_proc, not_emulated
from tests.support.tools import run_python

SEVEN = "define i32 @f() { ret i32 7 }"


@pytest.fixture(autouse=True)
def no_workers():
    jobs._pool.stop_idle()


def workers():
    return [worker._process.pid for worker in jobs._pool._all]


def test_a_job_runs_in_the_callers_directory(tmp_path, monkeypatch):
    module = ll.Module()
    module.asm = '.data\n.incbin "blob"'
    for content in b"first folder", b"one of the same name":
        (tmp_path / "here").mkdir()
        monkeypatch.chdir(tmp_path / "here")
        (tmp_path / "here" / "blob").write_bytes(content)
        assert content in ll.Target().emit_object(module)
        shutil.rmtree(tmp_path / "here")
    assert ll.parse(SEVEN).functions["f"]  # The directory is gone by now.


def test_idle_workers_are_at_most_the_cores():
    count = usable_cores() + 3
    together = threading.Barrier(count)
    with ThreadPoolExecutor(count) as threads:
        list(threads.map(lambda _: (together.wait(), ll.parse(SEVEN)), range(count)))
    assert 0 < len(workers()) <= usable_cores()


@not_emulated("the emulator's memory counts too")
def test_a_worker_stays_until_it_has_grown():
    ll.parse(SEVEN)
    first = workers()
    ll.parse(SEVEN)
    assert workers() == first
    module = ll.Module()
    module.asm = ".data\n.fill 150000000, 1, 1"
    ll.Target().emit_object(module)
    assert workers() == []


@pytest.mark.parametrize("padding", [0, 1_000_000])
def test_a_worker_that_died_while_idle_is_replaced_without_a_word(padding, capfd):
    for _ in range(3):
        ll.parse(SEVEN)
        os.kill(*workers(), signal.SIGKILL)
        assert ll.parse(SEVEN + " " * padding).functions["f"]
    assert capfd.readouterr() == ("", "")


def test_a_worker_starts_with_the_jits_import_and_serves_it():
    done = run_python(f"""
        import llforge as ll
        from llforge.worker.jobs import _pool
        assert not _pool._all
        jit = ll.JIT()
        (early,) = _pool._all
        jit.add(ll.parse({SEVEN!r}))
        print(jit["f"](), _pool._all == {{early}})
    """)
    assert (done.stdout, done.stderr) == ("7 True\n", "")


def test_an_early_worker_that_died_is_replaced():
    jobs.start_early()
    os.kill(*workers(), signal.SIGKILL)
    assert ll.parse(SEVEN).functions["f"]


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("padding", [0, 1_000_000])
@pytest.mark.parametrize(
    ("script", "reason"),
    [(None, "No such file"), ("echo no room >&2; exit 3", "exited with 3: no room")],
)
def test_a_worker_that_cannot_start_is_not_blamed_on_the_input(
    script, reason, padding, early, tmp_path, monkeypatch
):
    program = tmp_path / "worker"
    if script:
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
    monkeypatch.setattr(jobs, "PROGRAM", str(program))
    if early:
        jobs.start_early()
    with pytest.raises(ll.Error, match=f"cannot start its worker.*{reason}") as raised:
        ll.parse(SEVEN + " " * padding)
    assert type(raised.value) is ll.Error


@needs_proc
def test_ctrl_c_ends_all_parts_of_a_job(tmp_path):
    script = f"""
import signal
from {slow_module.__module__} import ll, slow_module
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    ll.link_shared([slow_module()] * 4, {str(tmp_path / "out")!r})
except KeyboardInterrupt:
    print(flush=True), input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as parent:
        wait_until(lambda: len(children_of(parent.pid)) == min(usable_cores(), 4))
        busy = children_of(parent.pid)
        time.sleep(0.3)
        parent.send_signal(signal.SIGINT)
        parent.stdout.readline()
        assert not any(map(is_running, busy))
        parent.communicate(b"\n")


@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        ("sys.frozen = True", "a frozen app"),
        ("sys.executable = ''", "embedded"),
        ("sys.executable = '/opt/host'", "embedded"),
    ],
)
def test_without_a_python_all_works_but_batch_which_says_why(setup, reason):
    done = run_python(f"""
        import sys; {setup}
        import llforge as ll
        jit = ll.JIT()
        jit.add(ll.parse({SEVEN!r}))
        print(jit["f"]())
        ll.batch.map(str, [])
    """)
    assert done.stdout == "7\n"
    assert reason in done.stderr.splitlines()[-1]


def test_works_with_the_standard_streams_closed(tmp_path):
    run_python(f"""
        import os, llforge as ll
        os.closerange(0, 3)
        module = ll.parse({SEVEN!r})
        for stream in 1, 2:
            try:
                os.write(stream, b"what a library prints")
            except OSError:
                pass
        ll.Target().emit_object(module, {str(tmp_path / "f.o")!r}, timeout=60)
    """)
    assert ll.ObjectFile(tmp_path / "f.o").symbols


def test_the_limit_on_size_holds_for_an_endless_input(monkeypatch):
    monkeypatch.setattr(reading, "MAX_INPUT_SIZE", 1 << 22)
    with pytest.raises(ll.ParseError, match="at most"):
        ll.load("/dev/zero")


@needs_proc
@not_emulated("the emulator's memory counts too")
def test_idle_threads_hold_no_large_stack():
    done = run_python(f"""
        import threading, llforge as ll
        def mapped(): return int(open("/proc/self/status").read().split("VmData:")[1].split()[0])
        def work(): str(ll.parse({SEVEN!r})), used.release(), threading.Event().wait()
        used, before = threading.Semaphore(0), mapped()
        for _ in range(20):
            threading.Thread(target=work, daemon=True).start()
            used.acquire()
        print((mapped() - before) >> 10)
    """)
    assert int(done.stdout) < 1000
