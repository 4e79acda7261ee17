"""Calling conventions."""

from __future__ import annotations

from typing import Self

from .arguments import as_int
from .enums import Keyword

__all__ = ["CallingConvention"]


class CallingConvention(Keyword):
    """How arguments are passed. A convention that IR has no keyword for is given by its number."""

    number: int

    def __new__(cls, spelling: str, number: int = 0) -> Self:
        """Make a member that is its spelling and knows LLVM's number for it."""
        member = str.__new__(cls, spelling)
        member._value_ = spelling
        member.number = number
        return member

    C = "ccc", 0
    FAST = "fastcc", 8
    COLD = "coldcc", 9
    GHC = "ghccc", 10
    ANYREG = "anyregcc", 13
    PRESERVE_MOST = "preserve_mostcc", 14
    PRESERVE_ALL = "preserve_allcc", 15
    SWIFT = "swiftcc", 16
    CXX_FAST_TLS = "cxx_fast_tlscc", 17
    TAIL = "tailcc", 18
    CFGUARD_CHECK = "cfguard_checkcc", 19
    SWIFTTAIL = "swifttailcc", 20
    PRESERVE_NONE = "preserve_nonecc", 21
    X86_STDCALL = "x86_stdcallcc", 64
    X86_FASTCALL = "x86_fastcallcc", 65
    ARM_APCS = "arm_apcscc", 66
    ARM_AAPCS = "arm_aapcscc", 67
    ARM_AAPCS_VFP = "arm_aapcs_vfpcc", 68
    MSP430_INTR = "msp430_intrcc", 69
    X86_THISCALL = "x86_thiscallcc", 70
    PTX_KERNEL = "ptx_kernel", 71
    PTX_DEVICE = "ptx_device", 72
    SPIR_FUNC = "spir_func", 75
    SPIR_KERNEL = "spir_kernel", 76
    INTEL_OCL_BI = "intel_ocl_bicc", 77
    X86_64_SYSV = "x86_64_sysvcc", 78
    WIN64 = "win64cc", 79
    X86_VECTORCALL = "x86_vectorcallcc", 80
    HHVM = "hhvmcc", 81
    HHVM_C = "hhvm_ccc", 82
    X86_INTR = "x86_intrcc", 83
    AVR_INTR = "avr_intrcc", 84
    AVR_SIGNAL = "avr_signalcc", 85
    AMDGPU_VS = "amdgpu_vs", 87
    AMDGPU_GS = "amdgpu_gs", 88
    AMDGPU_PS = "amdgpu_ps", 89
    AMDGPU_CS = "amdgpu_cs", 90
    AMDGPU_KERNEL = "amdgpu_kernel", 91
    X86_REGCALL = "x86_regcallcc", 92
    AMDGPU_HS = "amdgpu_hs", 93
    AMDGPU_LS = "amdgpu_ls", 95
    AMDGPU_ES = "amdgpu_es", 96
    AARCH64_VECTOR_PCS = "aarch64_vector_pcs", 97
    AARCH64_SVE_VECTOR_PCS = "aarch64_sve_vector_pcs", 98
    AMDGPU_GFX = "amdgpu_gfx", 100
    AARCH64_SME_PRESERVEMOST_FROM_X0 = "aarch64_sme_preservemost_from_x0", 102
    AARCH64_SME_PRESERVEMOST_FROM_X2 = "aarch64_sme_preservemost_from_x2", 103
    AMDGPU_CS_CHAIN = "amdgpu_cs_chain", 104
    AMDGPU_CS_CHAIN_PRESERVE = "amdgpu_cs_chain_preserve", 105
    M68K_RTD = "m68k_rtdcc", 106
    GRAAL = "graalcc", 107
    RISCV_VECTOR = "riscv_vector_cc", 110
    AARCH64_SME_PRESERVEMOST_FROM_X1 = "aarch64_sme_preservemost_from_x1", 111
    RISCV_VLS_32 = "riscv_vls_cc(32)", 112
    RISCV_VLS_64 = "riscv_vls_cc(64)", 113
    RISCV_VLS_128 = "riscv_vls_cc(128)", 114
    RISCV_VLS_256 = "riscv_vls_cc(256)", 115
    RISCV_VLS_512 = "riscv_vls_cc(512)", 116
    RISCV_VLS_1024 = "riscv_vls_cc(1024)", 117
    RISCV_VLS_2048 = "riscv_vls_cc(2048)", 118
    RISCV_VLS_4096 = "riscv_vls_cc(4096)", 119
    RISCV_VLS_8192 = "riscv_vls_cc(8192)", 120
    RISCV_VLS_16384 = "riscv_vls_cc(16384)", 121
    RISCV_VLS_32768 = "riscv_vls_cc(32768)", 122
    RISCV_VLS_65536 = "riscv_vls_cc(65536)", 123
    AMDGPU_GFX_WHOLE_WAVE = "amdgpu_gfx_whole_wave", 124
    CHERIOT_COMPARTMENTCALL = "cheriot_compartmentcallcc", 125
    CHERIOT_COMPARTMENTCALLEE = "cheriot_compartmentcalleecc", 126
    CHERIOT_LIBRARYCALL = "cheriot_librarycallcc", 127


_BY_NUMBER = {convention.number: convention for convention in CallingConvention}
_BY_KEYWORD = {convention.value: convention for convention in CallingConvention}


def as_calling_convention(convention: str | int) -> CallingConvention | int:
    """Return the member for a keyword or number, or the number if it has no keyword."""
    if type(convention) is CallingConvention:
        return convention
    if isinstance(convention, str):
        return _BY_KEYWORD.get(convention) or CallingConvention(convention)
    number = as_int(convention, 0, 1023, "a calling convention's number")
    return _BY_NUMBER.get(number, number)


def calling_convention_number(convention: str | int) -> int:
    """Return LLVM's number for a convention."""
    known = as_calling_convention(convention)
    return known.number if isinstance(known, CallingConvention) else known
