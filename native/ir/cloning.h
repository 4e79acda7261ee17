// What LLVM's cloner and linker cannot copy as it stands.
#pragma once

#include "binding/live_module.h"

#include <llvm/Transforms/Utils/Cloning.h>

namespace llforge {

/// They crash on an assignment whose address is gone. Poison says the same.
inline void poison_lost_addresses(BasicBlock &block) {
  for (Instruction &inst : block)
    for (DbgVariableRecord &record : filterDbgVars(inst.getDbgRecordRange()))
      if (record.isDbgAssign() && !record.getAddress())
        record.setAddress(PoisonValue::get(PointerType::get(block.getContext(), 0)));
}

/// A pointer in no module, to be replaced once the right one is there.
using StandIn = std::unique_ptr<GlobalVariable>;

inline StandIn stand_in(Type *pointer) {
  return std::make_unique<GlobalVariable>(pointer, false, GlobalValue::ExternalLinkage, nullptr, "",
                                          GlobalValue::NotThreadLocal,
                                          pointer->getPointerAddressSpace());
}

/// Reaches the protected call that redirects every debug record which names a value.
struct WrapperInternals : ValueAsMetadata {
  static void replace(ValueAsMetadata *wrapper, Metadata *replacement) {
    (wrapper->*&WrapperInternals::replaceAllUsesWith)(replacement);
  }
};

/// Spans a use of LLVM's cloner, and steers it around what it would crash on.
class Cloning {
public:
  explicit Cloning(LiveModule &owner, Function *only = nullptr) {
    for (auto [inst, function] : owner.detached)
      if (!inst->use_empty() && (!only || function == only))
        refuse(inst, " is detached but used in ", function, "; insert it first");
    for (Function &function : only ? make_range(only->getIterator(), std::next(only->getIterator()))
                                   : owner.module->functions())
      for (BasicBlock &block : function) {
        if (!block.getTerminator())
          stoppers.push_back(new UnreachableInst(owner.llvm(), &block));
        // The cloner can meet a block's address before it has copied the block.
        if (BlockAddress *address = only ? nullptr : BlockAddress::lookup(&block))
          copies[address] =
              addresses.emplace_back(&block, stand_in(address->getType())).second.get();
        for (Instruction &inst : block)
          for (DbgVariableRecord &record : filterDbgVars(inst.getDbgRecordRange()))
            if (record.isDbgAssign() && !record.getAddress()) {
              auto &entry = lost_addresses.emplace_back(
                  record.getRawAddress(), stand_in(PointerType::get(owner.llvm(), 0)));
              record.setAddress(entry.second.get());
            }
      }
  }

  ~Cloning() {
    for (auto &[node, stand_in] : lost_addresses)
      WrapperInternals::replace(ValueAsMetadata::get(stand_in.get()), node);
    for (auto &[block, stand_in] : addresses) {
      auto *copy = cast_or_null<BasicBlock>(copies.lookup(block));
      stand_in->replaceAllUsesWith(copy ? BlockAddress::get(copy)
                                        : Constant::getNullValue(stand_in->getType()));
    }
    for (Instruction *stopper : stoppers) {
      if (Value *copy = copies.lookup(stopper))
        cast<Instruction>(copy)->eraseFromParent();
      stopper->eraseFromParent();
    }
  }

  std::unique_ptr<Module> copy_of(
      const Module &module,
      function_ref<bool(const GlobalValue *)> defines = [](const GlobalValue *) { return true; }) {
    auto copy = CloneModule(module, copies, defines);
    // A declaration's personality, prefix and prologue are left pointing into the original.
    for (Function &function : *copy)
      if (function.isDeclaration())
        for (Use &operand : function.operands())
          operand.set(MapValue(operand.get(), copies));
    return copy;
  }

  ValueToValueMapTy copies;

private:
  SmallVector<Instruction *> stoppers; // For blocks that have no terminator yet.
  std::vector<std::pair<BasicBlock *, StandIn>> addresses;
  std::vector<std::pair<Metadata *, StandIn>> lost_addresses;
};

} // namespace llforge
