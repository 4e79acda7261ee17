// How each kind of field of a debug node is read into data and written from it.
#pragma once

#include "data/metadata_reader.h"

#include <llvm/BinaryFormat/Dwarf.h>

namespace llforge::debug_fields {

struct Writer {
  LLVMContext &llvm;
  MetadataMaker make;
};

/// The codec that a getter's type implies. Each has `read` and `write`.
template <class T> struct Plain {
  static nb::object read(MetadataReader, T value) { return nb::cast(value); }
  static T write(Writer &, nb::handle data) { return Argument<T>::from(data); }
};

/// A number that LLVM keeps in fewer bits than its getter's type has.
template <unsigned Width> struct Bits : Plain<uint64_t> {
  static uint64_t write(Writer &, nb::handle data) { return to_unsigned(data, maxUIntN(Width)); }
};

/// LLVM keeps an empty string as null.
template <> struct Plain<MDString *> {
  static nb::object read(MetadataReader, MDString *string) {
    return from_text(string ? string->getString() : "");
  }
  static MDString *write(Writer &w, nb::handle data) {
    std::string text = to_text(data);
    return text.empty() ? nullptr : MDString::get(w.llvm, text);
  }
};

/// Sizes and bounds are an i64 or a node; the former is a plain int in data.
template <> struct Plain<Metadata *> {
  static nb::object read(MetadataReader reader, Metadata *metadata) {
    auto *number = mdconst::dyn_extract_or_null<ConstantInt>(metadata);
    return number && number->getType()->isIntegerTy(64) ? nb::int_(number->getSExtValue())
                                                        : reader(metadata);
  }
  static Metadata *write(Writer &w, nb::handle data) {
    if (!PyLong_Check(data.ptr()))
      return w.make(data);
    return ConstantAsMetadata::get(
        ConstantInt::getSigned(Type::getInt64Ty(w.llvm), to_integer<int64_t>(data)));
  }
};

/// A reference that LLVM's factory takes to be there.
struct Required : Plain<Metadata *> {
  static Metadata *write(Writer &w, nb::handle data) {
    if (data.is_none())
      refuse("it cannot be None");
    return Plain::write(w, data);
  }
};

template <> struct Plain<APInt> {
  static nb::object read(MetadataReader, const APInt &value) {
    return make(Export::ConstantInt, make(Export::IntType, value.getBitWidth()),
                from_apint(value, true));
  }
  static APInt write(Writer &, nb::handle data) {
    if (!is_a(data, Export::ConstantInt))
      refuse("expected an integer constant, such as ll.const(i64, 1), not ", data);
    return to_apint(data.attr("value"), to_integer<unsigned>(data.attr("type").attr("bits")));
  }
};

template <class Codec> struct Optional {
  static nb::object read(MetadataReader reader, const auto &value) {
    return value ? Codec::read(reader, *value) : none();
  }
  static auto write(Writer &w, nb::handle data) {
    return data.is_none() ? std::nullopt : std::optional(Codec::write(w, data));
  }
};
template <class T> struct Plain<std::optional<T>> : Optional<Plain<T>> {};

/// A DWARF constant, by its name where it has one.
template <auto Spell, auto Parse, class Number = uint16_t> struct Dwarf {
  static nb::object read(MetadataReader, unsigned value) {
    StringRef name = Spell(value);
    return name.empty() || Parse(name) != value ? nb::int_(value) : from_text(name);
  }
  static Number write(Writer &, nb::handle data) {
    if (!PyUnicode_Check(data.ptr()))
      return to_integer<Number>(data);
    std::string name = to_text(data);
    unsigned value = Parse(name);
    if (name.empty() || Spell(value) != name)
      refuse(data, " is not a DWARF constant of the kind that this field takes");
    return value;
  }
};
using Tag = Dwarf<dwarf::TagString, dwarf::getTag>;
using Encoding = Dwarf<dwarf::AttributeEncodingString, dwarf::getAttributeEncoding, uint8_t>;
using Language = Dwarf<dwarf::LanguageString, dwarf::getLanguage>;
using Convention = Dwarf<dwarf::ConventionString, dwarf::getCallingConvention, uint8_t>;
using Macinfo = Dwarf<dwarf::MacinfoString, dwarf::getMacinfo, uint8_t>;
using EnumKind = Optional<Dwarf<dwarf::EnumKindString, dwarf::getEnumKind, uint32_t>>;

/// One of a few keywords.
template <auto Spell, auto Parse> struct Keyword {
  static nb::object read(MetadataReader, auto value) {
    auto name = Spell(value);
    if constexpr (std::is_pointer_v<decltype(name)>)
      return from_text(name ? name : "Default");
    else
      return from_text(name);
  }
  static auto write(Writer &, nb::handle data) {
    auto value = Parse(to_text(data));
    if (!value)
      refuse(data, " is not a keyword that this field takes");
    return *value;
  }
};
using FixedPointKind =
    Keyword<DIFixedPointType::fixedPointKindString, DIFixedPointType::getFixedPointKind>;
using ChecksumKind = Keyword<DIFile::getChecksumKindAsString, DIFile::getChecksumKind>;
using EmissionKind = Keyword<DICompileUnit::emissionKindString,
                             [](StringRef name) { return DICompileUnit::getEmissionKind(name); }>;
using NameTableKind = Keyword<DICompileUnit::nameTableKindString, [](StringRef name) {
  auto kind = DICompileUnit::getNameTableKind(name);
  return kind ? std::optional(unsigned(*kind)) : std::nullopt;
}>;

/// Flags by name; bits that have no name stay a number.
template <class Node, class Flag> struct Flags {
  static nb::object read(MetadataReader, Flag flags) {
    SmallVector<Flag> named;
    unsigned rest = Node::splitFlags(flags, named);
    nb::list items;
    for (Flag flag : named)
      items.append(from_text(Node::getFlagString(flag)));
    if (rest)
      items.append(rest);
    return nb::tuple(items);
  }
  static Flag write(Writer &, nb::handle data) {
    unsigned flags = 0;
    for (nb::handle item : to_tuple(data)) {
      unsigned flag = PyUnicode_Check(item.ptr()) ? unsigned(Node::getFlag(to_text(item)))
                                                  : to_integer<unsigned>(item);
      if (!flag)
        refuse(item, " is not a flag that this field takes");
      flags |= flag;
    }
    return Flag(flags);
  }
};
template <> struct Plain<DINode::DIFlags> : Flags<DINode, DINode::DIFlags> {};
template <> struct Plain<DISubprogram::DISPFlags> : Flags<DISubprogram, DISubprogram::DISPFlags> {};

/// Embedded source, where the empty string differs from none.
struct Source {
  static nb::object read(MetadataReader, MDString *text) {
    return text ? from_text(text->getString()) : none();
  }
  static MDString *write(Writer &w, nb::handle data) {
    return data.is_none() ? nullptr : MDString::get(w.llvm, to_text(data));
  }
};

template <> struct Plain<DIFile::ChecksumInfo<MDString *>> {
  static nb::object read(MetadataReader reader, const DIFile::ChecksumInfo<MDString *> &checksum) {
    return nb::make_tuple(ChecksumKind::read(reader, checksum.Kind),
                          Source::read(reader, checksum.Value));
  }
  static DIFile::ChecksumInfo<MDString *> write(Writer &w, nb::handle data) {
    nb::tuple f = to_tuple(data, 2);
    MDString *digits = Plain<MDString *>::write(w, f[1]);
    if (!digits)
      refuse("it needs digits");
    return {ChecksumKind::write(w, f[0]), digits};
  }
};

template <> struct Plain<DIDerivedType::PtrAuthData> {
  static nb::object read(MetadataReader, DIDerivedType::PtrAuthData data) {
    return nb::make_tuple(data.key(), data.isAddressDiscriminated(), data.extraDiscriminator(),
                          data.isaPointer(), data.authenticatesNullValues());
  }
  static DIDerivedType::PtrAuthData write(Writer &, nb::handle data) {
    nb::tuple f = to_tuple(data, 5);
    return {unsigned(to_unsigned(f[0], 15)), to_bool(f[1]), to_integer<uint16_t>(f[2]),
            to_bool(f[3]), to_bool(f[4])};
  }
};

/// A DW_LANG constant or, as DWARF 6 has it, a DW_LNAME constant with a version.
template <> struct Plain<DISourceLanguageName> {
  using Name = Dwarf<[](unsigned name) {
    return dwarf::SourceLanguageNameString(dwarf::SourceLanguageName(name));
  },
                     dwarf::getSourceLanguageName>;
  static nb::object read(MetadataReader reader, DISourceLanguageName language) {
    if (!language.hasVersionedName())
      return Language::read(reader, language.getName());
    return nb::make_tuple(Name::read(reader, language.getName()), language.getVersion());
  }
  static DISourceLanguageName write(Writer &w, nb::handle data) {
    if (!PyTuple_Check(data.ptr()))
      return Language::write(w, data);
    nb::tuple f = to_tuple(data, 2);
    return {Name::write(w, f[0]), to_integer<uint32_t>(f[1])};
  }
};

struct Operands {
  static nb::object read(MetadataReader reader, MDNode::op_range operands) {
    return tuple_of(operands, [&](const MDOperand &operand) { return reader(operand); });
  }
  static auto write(Writer &w, nb::handle data) { return map_items(data, w.make); }
};

/// The operations of an expression by name, each followed by its arguments as numbers.
struct Operations {
  using Operation = Dwarf<dwarf::OperationEncodingString, dwarf::getOperationEncoding>;
  static nb::object read(MetadataReader reader, ArrayRef<uint64_t> elements) {
    nb::list items;
    unsigned arguments = 0;
    for (const uint64_t &element : elements) {
      bool is_operation = arguments == 0;
      arguments = (is_operation ? DIExpression::ExprOperand(&element).getSize() : arguments) - 1;
      items.append(is_operation && isUInt<16>(element) ? Operation::read(reader, element)
                                                       : nb::int_(element));
    }
    return nb::tuple(items);
  }
  static auto write(Writer &w, nb::handle data) {
    return map_items(data, [&](nb::handle item) -> uint64_t {
      if (!PyUnicode_Check(item.ptr()))
        return to_integer<uint64_t>(item);
      return StringRef(to_text(item)).starts_with("DW_ATE_") ? Encoding::write(w, item)
                                                             : Operation::write(w, item);
    });
  }
};

} // namespace llforge::debug_fields
