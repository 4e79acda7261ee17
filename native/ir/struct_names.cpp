#include "ir/struct_names.h"
#include "data/struct_internals.h"

namespace llforge {

static std::string definition_of(const StructType *type) {
  std::string text;
  raw_string_ostream(text) << *type;
  return text;
}

SmallVector<StructType *> structs_in_common(const Module &source, LLVMContext &context) {
  SmallVector<StructType *> common;
  for (StructType *type : source.getIdentifiedStructTypes())
    if (StructType *known = StructType::getTypeByName(context, type->getName()))
      if (known == type || (!type->isOpaque() && definition_of(known) == definition_of(type)))
        common.push_back(known);
  return common;
}

NameKeepingLinker::NameKeepingLinker(Module &destination, ArrayRef<StructType *> common,
                                     ArrayRef<StructType *> unseen)
    : common(common.begin(), common.end()) {
  LLVMContext &context = destination.getContext();
  // The linker gathers the destination's structs once, as it is made.
  NamedMDNode *shown = destination.getOrInsertNamedMetadata("llforge.common.structs");
  for (StructType *type : this->common) {
    if (type->isOpaque()) {
      type->setBody(StructType::create(context));
      opaque.insert(type);
    }
  }
  for (StructType *type : concat<StructType *const>(unseen, common))
    shown->addOperand(MDTuple::get(context, ConstantAsMetadata::get(PoisonValue::get(type))));
  linker.emplace(destination);
  shown->eraseFromParent();
}

NameKeepingLinker::~NameKeepingLinker() { for_each(opaque, StructInternals::remove_body); }

void NameKeepingLinker::link(std::unique_ptr<Module> source, Linker::Flags flags) {
  LLVMContext &context = source->getContext();
  // The linker clears a name with a numeric suffix even if it then keeps the struct, as it must
  // when a member has been exchanged for another. So the suffix is hidden from it.
  constexpr StringLiteral cover = ".copy";
  SmallVector<std::string> covered;
  for (StructType *copy : source->getIdentifiedStructTypes()) {
    auto [stem, suffix] = copy->getName().rsplit('.');
    StructType *original = StructType::getTypeByName(context, stem);
    if (suffix.empty() || !all_of(suffix, isDigit) || !common.contains(original))
      continue;
    if (copy->isOpaque() && opaque.contains(original))
      copy->setBody(original->elements());
    std::string name = copy->getName().str();
    copy->setName(name + cover.str());
    covered.push_back(copy->getName().str());
  }
  linker->linkInModule(std::move(source), flags);
  for (const std::string &name : covered)
    if (StructType *kept = StructType::getTypeByName(context, name))
      kept->setName(StringRef(name).rsplit(cover).first);
}

} // namespace llforge
