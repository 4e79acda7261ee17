#include "jit/relocations.h"

namespace llforge {
using namespace ELF;

#if defined(__x86_64__)

RelocationKind kind_of(const ElfObject::Relocation &relocation) {
  using enum RelocationUse;
  switch (relocation.getType(false)) {
  case R_X86_64_NONE:
    return {Other, 0};
  case R_X86_64_8:
  case R_X86_64_PC8:
    return {Other, 1};
  case R_X86_64_16:
  case R_X86_64_PC16:
    return {Other, 2};
  case R_X86_64_64:
  case R_X86_64_PC64:
  case R_X86_64_GOT64:
  case R_X86_64_GOTOFF64:
  case R_X86_64_GOTPC64:
  case R_X86_64_GOTPCREL64:
  case R_X86_64_SIZE64:
    return {Other, 8};
  case R_X86_64_PC32:
    return {Near, 4};
  case R_X86_64_32:
  case R_X86_64_32S:
    return {Low, 4};
  case R_X86_64_TLSGD:
    return {TLSIndex, 4};
  case R_X86_64_TLSLD:
    return {TLSModuleIndex, 4};
  case R_X86_64_DTPOFF32:
    return {TLSOffset, 4};
  case R_X86_64_DTPOFF64:
    return {TLSOffset, 8};
  case R_X86_64_GOTTPOFF:
  case R_X86_64_CODE_4_GOTTPOFF:
  case R_X86_64_CODE_6_GOTTPOFF:
    return {StaticTLSSlot, 4};
  case R_X86_64_TPOFF32:
    return {StaticTLSOffset, 4};
  case R_X86_64_TPOFF64:
    return {StaticTLSOffset, 8};
  case R_X86_64_GOTPC32_TLSDESC:
  case R_X86_64_CODE_4_GOTPC32_TLSDESC:
  case R_X86_64_TLSDESC_CALL:
    fail(ErrorKind::Link, "it reaches thread-locals through TLS descriptors; compile it with "
                          "-mtls-dialect=gnu");
  default:
    return {Other, 4};
  }
}

void make_linkable(ElfObject::Relocation &relocation, StringRef code) {
  unsigned type = relocation.getType(false);
  if (!is_contained({R_X86_64_GOTPCRELX, R_X86_64_REX_GOTPCRELX, R_X86_64_CODE_4_GOTPCRELX}, type))
    return;
  // JITLink relaxes only a plain load rightly in all cases. The others keep their use of the GOT.
  constexpr char mov = '\x8b';
  bool is_plain_load = type != R_X86_64_CODE_4_GOTPCRELX && relocation.r_addend == -4 &&
                       relocation.r_offset >= 3 && code[relocation.r_offset - 2] == mov;
  if (!is_plain_load)
    relocation.setType(R_X86_64_GOTPCREL, false);
}

#else

// JITLink rejects the relocations of thread-locals that it does not know.
RelocationKind kind_of(const ElfObject::Relocation &) { return {RelocationUse::Other, 1}; }
void make_linkable(ElfObject::Relocation &, StringRef) {}

#endif

} // namespace llforge
