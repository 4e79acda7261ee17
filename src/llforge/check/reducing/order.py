"""The steps of a reduction, in the order in which they are tried."""

from __future__ import annotations

from functools import partial

from . import control_flow, instructions, metadata, optimizing, settings, signatures, symbols
from .control_flow import dropping_unreachable
from .step import Step

# What removes most comes first, since each test of a smaller module is quicker.
STEPS = (
    Step("debug info", optimizing.debug_info),
    Step("aliases", symbols.aliases),
    Step("functions", symbols.bodies),
    Step("variables", symbols.initializers),
    Step("declarations", symbols.unused),
    # Passes do best while the code still makes sense.
    Step("passes", optimizing.simplifications, one_at_a_time=True),
    Step("blocks", control_flow.unreachable),
    Step("blocks", control_flow.blocks, dropping_unreachable),
    Step("instructions", instructions.erasures),
    Step("branches", partial(control_flow.branches, choice=0), dropping_unreachable),
    Step("branches", partial(control_flow.branches, choice=-1), dropping_unreachable),
    Step("branches", control_flow.cases, dropping_unreachable),
    Step("branches", control_flow.exits, dropping_unreachable),
    Step("blocks", control_flow.merges),
    Step("declarations", symbols.unused),
    Step("attributes", settings.attributes),
    Step("metadata", metadata.attachments),
    Step("metadata", metadata.named),
    Step("passes", optimizing.simplifications, one_at_a_time=True),
    Step("instructions", instructions.promotions),
    Step("instructions", partial(instructions.bypasses, choice=0)),
    Step("instructions", partial(instructions.bypasses, choice=-1)),
    Step("instructions", signatures.new_parameters),
    Step("results", signatures.early_returns, one_at_a_time=True),
    Step("results", signatures.void_results, one_at_a_time=True),
    Step("parameters", signatures.parameters),
    Step("operands", instructions.call_extras),
    Step("operands", partial(instructions.constant_operands, number=0)),
    Step("operands", partial(instructions.constant_operands, number=1)),
    Step("operands", instructions.shared_arguments),
    Step("globals", symbols.list_entries),
    Step("globals", symbols.used),
    Step("globals", symbols.zero_initializers),
    Step("flags", settings.flags),
    Step("settings", settings.of_globals),
    Step("metadata", metadata.operands),
)
