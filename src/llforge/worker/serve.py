"""The worker process. It is run by path under `python -I -S`, and imports little to start fast.

Requests and replies are marshalled values, each behind its length.
"""

import _thread
import marshal
import os
import resource
import sys
import time
from importlib.machinery import ExtensionFileLoader, ModuleSpec

_STACK_SIZE = 64 << 20


class Failure(Exception):
    """An error of the core, with the arguments that make it again in the parent."""


def read_exactly(fd: int, size: int) -> bytes:
    """Read `size` bytes, or raise EOFError."""
    chunks = []
    while size:
        chunks.append(os.read(fd, min(size, 1 << 20)))
        if not chunks[-1]:
            raise EOFError
        size -= len(chunks[-1])
    return b"".join(chunks)


def receive(fd: int) -> object:
    """Read one message."""
    return marshal.loads(read_exactly(fd, int.from_bytes(read_exactly(fd, 8), "little")))


def send(fd: int, message: tuple[object, ...]) -> None:
    """Write one message."""
    payload = marshal.dumps(message)  # type: ignore[arg-type]
    rest = memoryview(len(payload).to_bytes(8, "little") + payload)
    while rest:
        rest = rest[os.write(fd, rest) :]


def _serve(core_path: str, replies: int) -> None:
    loader = ExtensionFileLoader("_core", core_path)
    core = loader.create_module(ModuleSpec("_core", loader, origin=core_path))
    loader.exec_module(core)
    core.export({"make_error": Failure, "describe": repr})
    hard_limit = resource.getrlimit(resource.RLIMIT_DATA)[1]
    while True:
        request = receive(0)
        assert isinstance(request, tuple)
        job, arguments, memory_limit = request
        if memory_limit is None or 0 <= hard_limit < memory_limit:
            memory_limit = hard_limit
        resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, hard_limit))
        try:
            send(replies, (True, getattr(core, job)(*arguments)))
        except Failure as failure:
            send(replies, (False, failure.args))


def _serve_then_exit(core_path: str, replies: int) -> None:
    try:
        _serve(core_path, replies)
    except EOFError:
        os._exit(0)
    except BaseException as error:
        os.write(2, f"{type(error).__name__} {error}".encode(errors="replace"))
    os._exit(1)


def main(core_path: str, parent: int) -> None:
    """Serve until the parent closes the pipe or dies."""
    replies = os.dup(1)
    os.dup2(2, 1)  # What LLVM prints must not pass for a reply.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Jobs get a stack of a known size, and release the GIL, so this thread can keep watch.
    _thread.stack_size(_STACK_SIZE)
    _thread.start_new_thread(_serve_then_exit, (core_path, replies))
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
