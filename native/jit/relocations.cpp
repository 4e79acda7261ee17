#include "jit/relocations.h"

namespace llforge {
using namespace ELF;

bool fill_in(char *place, RelocationKind kind, int64_t value) {
  auto set_bits = [place](unsigned first, unsigned count, uint64_t bits) {
    uint32_t mask = maskTrailingOnes<uint32_t>(count) << first;
    support::endian::write32le(place,
                               (support::endian::read32le(place) & ~mask) | (bits << first & mask));
  };
  auto address = reinterpret_cast<int64_t>(place);
  switch (kind.field) {
  case RelocationField::Distance:
    value -= address;
    [[fallthrough]];
  case RelocationField::Whole:
    memcpy(place, &value, kind.width);
    return isIntN(8 * kind.width, value);
  case RelocationField::PageDistance:
    value = (value >> 12) - (address >> 12);
    set_bits(29, 2, value);
    set_bits(5, 19, value >> 2);
    return isInt<21>(value);
  case RelocationField::Low12:
  case RelocationField::Only12:
    set_bits(10, 12, value);
    return kind.field == RelocationField::Low12 || isUInt<12>(value);
  case RelocationField::Low12InWords:
    set_bits(10, 12, (value & 0xfff) / 8);
    return true;
  case RelocationField::High12:
    set_bits(10, 12, value >> 12);
    return isUInt<24>(value);
  }
  return false;
}

#if defined(__x86_64__)

const unsigned ignored_relocation = R_X86_64_NONE;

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
    return {TLSIndex, 4, RelocationField::Distance};
  case R_X86_64_TLSLD:
    return {TLSModuleIndex, 4, RelocationField::Distance};
  case R_X86_64_DTPOFF32:
    return {TLSOffset, 4};
  case R_X86_64_DTPOFF64:
    return {TLSOffset, 8};
  case R_X86_64_GOTTPOFF:
  case R_X86_64_CODE_4_GOTTPOFF:
  case R_X86_64_CODE_6_GOTTPOFF:
    return {StaticTLSSlot, 4, RelocationField::Distance};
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

const unsigned ignored_relocation = R_AARCH64_TLSDESC_CALL;

RelocationKind kind_of(const ElfObject::Relocation &relocation) {
  using enum RelocationUse;
  using enum RelocationField;
  switch (unsigned type = relocation.getType(false)) {
  case R_AARCH64_NONE:
  case R_AARCH64_TLSDESC_CALL:
    return {Other, 0};
  case R_AARCH64_ABS16:
  case R_AARCH64_PREL16:
    return {Other, 2};
  case R_AARCH64_ABS64:
  case R_AARCH64_PREL64:
    return {Other, 8};
  case R_AARCH64_PREL32:
  case R_AARCH64_ADR_PREL_PG_HI21:
    return {Near, 4};
  case R_AARCH64_ABS32:
    return {Low, 4};
  case R_AARCH64_TLSDESC_ADR_PAGE21:
    return {TLSDescriptor, 4, PageDistance};
  case R_AARCH64_TLSDESC_LD64_LO12:
    return {TLSDescriptor, 4, Low12InWords};
  case R_AARCH64_TLSDESC_ADD_LO12:
    return {TLSDescriptor, 4, Low12};
  case R_AARCH64_TLSGD_ADR_PAGE21:
    return {TLSIndex, 4, PageDistance};
  case R_AARCH64_TLSGD_ADD_LO12_NC:
    return {TLSIndex, 4, Low12};
  case R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21:
    return {StaticTLSSlot, 4, PageDistance};
  case R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC:
    return {StaticTLSSlot, 4, Low12InWords};
  case R_AARCH64_TLSLE_ADD_TPREL_HI12:
    return {StaticTLSOffset, 4, High12};
  case R_AARCH64_TLSLE_ADD_TPREL_LO12:
    return {StaticTLSOffset, 4, Only12};
  case R_AARCH64_TLSLE_ADD_TPREL_LO12_NC:
    return {StaticTLSOffset, 4, Low12};
  default:
    if (type >= R_AARCH64_TLSGD_ADR_PREL21 && type <= R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC)
      fail(ErrorKind::Link, "it reaches thread-locals through ",
           object::getELFRelocationTypeName(EM_AARCH64, type),
           "; compile it with -fPIC and the small code model");
    return {Other, 4};
  }
}

void make_linkable(ElfObject::Relocation &, StringRef) {}

#endif

} // namespace llforge
