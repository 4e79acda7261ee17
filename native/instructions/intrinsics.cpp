// LLVM's table of intrinsics. The builder works out overloads from it.
#include "binding/call.h"
#include "ir/ir.h"

#include <llvm/IR/Intrinsics.h>

namespace llforge {

using Descriptor = Intrinsic::IITDescriptor;

static const char *overload_kind(Descriptor::ArgKind kind) {
  switch (kind) {
  case Descriptor::AK_Any:
    return "any";
  case Descriptor::AK_AnyInteger:
    return "any_int";
  case Descriptor::AK_AnyFloat:
    return "any_float";
  case Descriptor::AK_AnyVector:
    return "any_vector";
  case Descriptor::AK_AnyPointer:
    return "any_pointer";
  case Descriptor::AK_MatchType:
    return "same";
  }
  llvm_unreachable("the switch is complete");
}

/// A kind and two numbers. The rows of a type's parts follow its own.
static nb::tuple to_row(const Descriptor &d) {
  auto row = [](const char *kind, unsigned first = 0, unsigned second = 0) {
    return nb::make_tuple(kind, first, second);
  };
  // clang-format off
  switch (d.Kind) {
  case Descriptor::Void:                  return row("void");
  case Descriptor::VarArg:                return row("vararg");
  case Descriptor::MMX:                   return row("mmx");
  case Descriptor::Token:                 return row("token");
  case Descriptor::Metadata:              return row("metadata");
  case Descriptor::Half:                  return row("half");
  case Descriptor::BFloat:                return row("bfloat");
  case Descriptor::Float:                 return row("float");
  case Descriptor::Double:                return row("double");
  case Descriptor::Quad:                  return row("fp128");
  case Descriptor::PPCQuad:               return row("ppc_fp128");
  case Descriptor::AMX:                   return row("x86_amx");
  case Descriptor::AArch64Svcount:        return row("svcount");
  case Descriptor::Integer:               return row("int", d.Integer_Width);
  case Descriptor::Pointer:               return row("pointer", d.Pointer_AddressSpace);
  case Descriptor::Struct:                return row("struct", d.Struct_NumElements);
  case Descriptor::ExtendArgument:        return row("extended", d.getArgumentNumber());
  case Descriptor::TruncArgument:         return row("truncated", d.getArgumentNumber());
  case Descriptor::SameVecWidthArgument:  return row("lanes", d.getArgumentNumber());
  case Descriptor::VecElementArgument:    return row("element", d.getArgumentNumber());
  case Descriptor::Subdivide2Argument:    return row("subdivided", d.getArgumentNumber(), 2);
  case Descriptor::Subdivide4Argument:    return row("subdivided", d.getArgumentNumber(), 4);
  case Descriptor::VecOfBitcastsToInt:    return row("as_int", d.getArgumentNumber());
  case Descriptor::VecOfAnyPtrsToElt:     return row("any_pointers", d.getOverloadArgNumber());
  case Descriptor::OneNthEltsVecArgument: return row("part", d.getRefArgNumber(), d.getVectorDivisor());
  case Descriptor::Argument:              return row(overload_kind(d.getArgumentKind()), d.getArgumentNumber());
  case Descriptor::Vector:                return row("vector", d.Vector_Width.getKnownMinValue(), d.Vector_Width.isScalable());
  }
  // clang-format on
  llvm_unreachable("the switch is complete");
}

/// The name without types, and the rows of the result and parameters; None for an unknown name.
static nb::object describe_intrinsic(std::string name) {
  Intrinsic::ID id = intrinsic_named(name);
  if (!id)
    return none();
  SmallVector<Descriptor> table;
  Intrinsic::getIntrinsicInfoTableEntries(id, table);
  return nb::make_tuple(from_text(Intrinsic::getBaseName(id)), tuple_of(table, to_row));
}

/// The name of the overload that has this signature, or None if there is none.
static nb::object intrinsic_overload(Adding module, std::string name, nb::handle signature) {
  LiveModule &owner = module.owner;
  Intrinsic::ID id = intrinsic_named(name);
  auto *type = dyn_cast<FunctionType>(to_type(owner, signature));
  SmallVector<Type *> overloads;
  if (!id || !type || !Intrinsic::getIntrinsicSignature(id, type, overloads))
    return none();
  return from_text(Intrinsic::getName(id, overloads, &*owner.module, type));
}

void bind_intrinsics(nb::module_ &m) {
  def(m, "describe_intrinsic", describe_intrinsic);
  def(m, "intrinsic_overload", intrinsic_overload);
  def(m, "intrinsic_names", [] {
    return tuple_of(seq<Intrinsic::ID>(1, Intrinsic::num_intrinsics),
                    [](Intrinsic::ID id) { return from_text(Intrinsic::getBaseName(id)); });
  });
}

} // namespace llforge
