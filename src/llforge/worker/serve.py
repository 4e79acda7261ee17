"""The worker process. It is run by path under `python -I -S`, and imports little to start fast.

Requests and replies are marshalled values, each behind its length.
"""

import marshal
import os
import resource
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Answer = Callable[..., tuple[object, ...]]

_STACK_SIZE = 100 << 20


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


def _limit(which: int, wanted: int | None) -> None:
    """Set a limit to `wanted`, or as high as it can go."""
    most = resource.getrlimit(which)[1]
    resource.setrlimit(which, (most if wanted is None or 0 <= most < wanted else wanted, most))


def _memory_in_use() -> int:
    """Return what counts against the limit already: earlier jobs' leavings, or a sanitizer's."""
    with open("/proc/self/statm", "rb") as sizes:
        return int(sizes.read().split()[5]) * resource.getpagesize()


def _core_jobs(core_path: str, parent: int) -> "Answer":
    loader = ExtensionFileLoader("_core", core_path)
    core = loader.create_module(ModuleSpec("_core", loader, origin=core_path))
    loader.exec_module(core)
    core.export({"make_error": Failure, "describe": repr})
    core.exit_with_parent(parent)

    def answer(
        job: str, arguments: tuple[object, ...], memory_limit: int | None
    ) -> tuple[bool, object]:
        _limit(resource.RLIMIT_DATA, memory_limit and memory_limit + _memory_in_use())
        try:
            return True, getattr(core, job)(*arguments)
        except Failure as failure:
            return False, failure.args

    return answer


def serve(answer: "Answer") -> None:
    """Answer the requests on standard input, until the parent closes that."""
    requests, replies = os.dup(0), os.dup(1)
    # What a job prints must not pass for a reply, nor what it reads be a request.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _limit(resource.RLIMIT_STACK, _STACK_SIZE)
    try:
        while True:
            request = receive(requests)
            assert isinstance(request, tuple)
            send(replies, answer(*request))
    except EOFError:
        os._exit(0)


if __name__ == "__main__":
    serve(_core_jobs(sys.argv[1], int(sys.argv[2])))
