"""Bitcode with a summary for LTO."""

from __future__ import annotations

from .. import _core, errors, worker
from ..errors import CompileError, Diagnostic
from .module import Module
from .transactions import Transaction
from .triples import UNSET_TRIPLES, triple_and_layout


def bitcode_with_summary(module: Module, is_thin: bool = True) -> bytes:
    """Linkers refuse a module without a triple and a layout, so it gets this machine's."""
    with Transaction(module):
        bitcode, triple, layout = module.to_bitcode(), module.triple, module.data_layout
        has_ifuncs = len(module.ifuncs) > 0
    if triple in UNSET_TRIPLES:
        triple = triple_and_layout(None)[0]
    job = _core.WriteForLTO(
        bitcode=bitcode,
        triple=triple,
        layout=layout or triple_and_layout(triple)[1],
        is_thin=is_thin,
        product=None,
    )
    written = worker.run(job, failure=CompileError, doing="writing the summary")
    if has_ifuncs and not _has_summary(written):
        problem = "it gets no summary, as LLVM crashes on one that has the address of an ifunc"
        errors.warn([Diagnostic("warning", problem, module.name)])
    return written


def _has_summary(bitcode: bytes) -> bool:
    return _core.ReadLinkSymbols(content=bitcode, default_triple="").run_here().has_summary
