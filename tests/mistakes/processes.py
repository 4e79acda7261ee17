"""Threads, fork, signals and exit."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

import llforge as ll

from .harness import GOOD, case, compiled, raises, start

LIVE_AT_EXIT = []


@cache
def slow_module():
    """Its assembly takes the assembler minutes, and no memory."""
    module = ll.Module()
    module.asm = ".rept 100000\n.rept 100000\n.set x, 1\n.endr\n.endr"
    return module


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [int(child) for task in tasks for child in (task / "children").read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    for _ in range(600):
        if result := condition():
            return result
        time.sleep(0.05)
    raise AssertionError("it never happened")


def meanwhile(action):
    """Run `action` with the worker's id, once there is one and it has had time to start its job."""

    def act():
        (worker,) = wait_until(lambda: children_of(os.getpid()))
        time.sleep(0.5)
        action(worker)

    thread = threading.Thread(target=act)
    thread.start()
    return thread


def in_child(work):
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
        return
    status = 1
    try:
        status = 0 if work() else 2
    finally:
        os._exit(status)


@case
def two_threads_on_one_module():
    b, x = start()
    ret = b.ret(x)
    sys.setswitchinterval(1e-6)

    def churn():
        for number in range(1500):
            ll.Builder.before(ret).add(x, number)
            for inst in ret.block.instructions:
                try:
                    if inst.data.opcode == "add":
                        inst.erase()
                except ll.StaleHandleError:
                    pass

    threads = [threading.Thread(target=churn) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert list(ret.block.instructions) == [ret]


@case
def fork_after_use():
    good = compiled(GOOD)["good"]
    in_child(lambda: good(1) == compiled(GOOD)["good"](1) == 2)


@case
def fork_while_another_thread_compiles():
    def fork_then_stop(worker):
        in_child(lambda: compiled(GOOD)["good"](1) == 2)
        os.kill(worker, signal.SIGTERM)

    thread = meanwhile(fork_then_stop)
    with raises(ll.CompileError, "Terminated"):
        ll.Target().emit_object(slow_module(), timeout=60)
    thread.join()


@case
def worker_killed_in_mid_job():
    meanwhile(lambda worker: os.kill(worker, signal.SIGKILL))
    with raises(ll.CompileError, "Killed"):
        ll.Target().emit_object(slow_module())


@case
def worker_killed_while_idle():
    ll.parse(GOOD)
    (worker,) = children_of(os.getpid())
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not is_running(worker))


@case
def time_limit():
    with raises(ll.CompileError, "time limit of 0.5 s"):
        ll.Target().emit_object(slow_module(), timeout=0.5)
    assert children_of(os.getpid()) == []


@case
def interrupted_during_a_long_compile():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    meanwhile(lambda _: os.kill(os.getpid(), signal.SIGINT))
    with raises(KeyboardInterrupt, ""):
        ll.Target().emit_object(slow_module())
    assert children_of(os.getpid()) == []


@case
def busy_worker_ends_with_its_killed_parent():
    script = "from tests.mistakes.processes import *; ll.Target().emit_object(slow_module())"
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        (worker,) = wait_until(lambda: children_of(parent.pid))
        time.sleep(0.5)
        parent.kill()
    wait_until(lambda: not is_running(worker))


@case
def exit_with_live_handles():
    b, x = start()
    cycle = [b, x, b.add(x, 1).clone(), b.module.add_metadata([]), compiled(GOOD)["good"]]
    cycle.append(cycle)
    LIVE_AT_EXIT.append(cycle)
    threading.Thread(
        target=lambda: [b.add(x, 1).erase() for _ in iter(int, 1)], daemon=True
    ).start()
