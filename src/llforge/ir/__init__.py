"""Live IR: handles to objects inside LLVM, checked at every call."""

from . import exports  # noqa: F401
from .attributes import Attributes
from .functions import Block, Function
from .globals import Alias, GlobalObject, GlobalValue, GlobalVariable, IFunc
from .instructions import (
    CallInstruction,
    CatchSwitchInstruction,
    IndirectBrInstruction,
    Instruction,
    LandingPadInstruction,
    PhiInstruction,
    SwitchInstruction,
)
from .llvm import LLVM_HAS_THREADS, LLVM_VERSION, demangle, set_llvm_option
from .metadata import (
    Attachments,
    LiveMetadata,
    Location,
    Metadata,
    MetadataOperands,
    ModuleFlags,
    NamedMetadata,
)
from .module import Context, Module
from .reading import load, parse
from .values import AddressConstant, Argument, LiveOperand, Operand, Operands, Use, Value
from .views import NamedView, View

__all__ = [
    "LLVM_HAS_THREADS",
    "LLVM_VERSION",
    "AddressConstant",
    "Alias",
    "Argument",
    "Attachments",
    "Attributes",
    "Block",
    "CallInstruction",
    "CatchSwitchInstruction",
    "Context",
    "Function",
    "GlobalObject",
    "GlobalValue",
    "GlobalVariable",
    "IFunc",
    "IndirectBrInstruction",
    "Instruction",
    "LandingPadInstruction",
    "LiveMetadata",
    "LiveOperand",
    "Location",
    "Metadata",
    "MetadataOperands",
    "Module",
    "ModuleFlags",
    "NamedMetadata",
    "NamedView",
    "Operand",
    "Operands",
    "PhiInstruction",
    "SwitchInstruction",
    "Use",
    "Value",
    "View",
    "demangle",
    "load",
    "parse",
    "set_llvm_option",
]
