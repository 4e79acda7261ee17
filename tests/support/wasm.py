"""Runs WebAssembly modules under Wasmtime and Node."""

import shutil
from functools import partial
from pathlib import Path

import pytest
import wasmtime

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


class Instance:
    """An instantiated module, whose exported functions are attributes."""

    def __init__(self, path, imports=None, config=None):
        """`imports` has a Python function for each name that the module imports."""
        self.store = wasmtime.Store(wasmtime.Engine(config))
        module = wasmtime.Module(self.store.engine, Path(path).read_bytes())
        self.imported = {(each.module, each.name) for each in module.imports}
        self.exported = {each.name for each in module.exports}
        given = [wasmtime.Func(self.store, i.type, imports[i.name]) for i in module.imports]
        self._exports = wasmtime.Instance(self.store, module, given).exports(self.store)

    def __getattr__(self, name):
        return partial(self._exports[name], self.store)
