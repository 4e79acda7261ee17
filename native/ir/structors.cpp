// The lists of constructors and destructors.
#include "ir/ir.h"

namespace llforge {
namespace {

/// An array constant cannot grow, so new entries wait here, and a longer array is made once for
/// all. The module has it done before any call that could see a list, or the uses of a function.
struct WaitingEntries {
  void operator()() const {
    for (auto &[list, entries] : by_list)
      append(*list, entries);
  }

  static void append(GlobalVariable &list, ArrayRef<Constant *> entries) {
    Constant *old = list.hasInitializer() ? list.getInitializer() : nullptr;
    std::vector<Constant *> all;
    for (unsigned index : seq<unsigned>(old ? old->getType()->getArrayNumElements() : 0))
      all.push_back(old->getAggregateElement(index));
    append_range(all, entries);
    list.replaceInitializer(ConstantArray::get(ArrayType::get(all[0]->getType(), all.size()), all));
    if (isa_and_nonnull<ConstantArray>(old) && old->use_empty() && !old->hasValueHandle() &&
        !old->isUsedByMetadata())
      old->destroyConstant();
  }

  SmallVector<std::pair<GlobalVariable *, std::vector<Constant *>>, 2> by_list;
};

/// The type of the entries that `list` has, or else the usual one.
StructType *entry_type(GlobalVariable *list, Function &function) {
  LLVMContext &context = function.getContext();
  auto *usual =
      StructType::get(Type::getInt32Ty(context), function.getType(), PointerType::get(context, 0));
  if (!list || !list->hasInitializer())
    return usual;
  auto *array = dyn_cast<ArrayType>(list->getValueType());
  if (array && !array->getNumElements())
    return usual;
  auto *type = array ? dyn_cast<StructType>(array->getElementType()) : nullptr;
  if (!type || type->elements() != usual->elements() ||
      !list->getInitializer()->getAggregateElement(0u))
    refuse(list, " holds ", list->getValueType(), ", so it cannot take an entry of type ", usual);
  return type;
}

void add_structor(nb::handle module_object, std::string name, nb::handle function_object,
                  nb::handle priority_object) {
  LiveModule &owner = Adding(module_object).owner;
  Module &module = *owner.module;
  auto *function = dyn_cast<Function>(to_constant(owner, function_object, nullptr));
  if (!function ||
      function->getFunctionType() != FunctionType::get(Type::getVoidTy(owner.llvm()), false))
    refuse("expected a function of type void (), not ", function_object);
  Constant *priority = to_constant(owner, priority_object, Type::getInt32Ty(owner.llvm()));
  GlobalVariable *list = module.getNamedGlobal(name);
  require_free_name(module, name, list);
  StructType *type = entry_type(list, *function);
  Constant *entry = ConstantStruct::get(type, priority, function,
                                        Constant::getNullValue(type->getElementType(2)));

  if (!list)
    list = new GlobalVariable(module, ArrayType::get(type, 0), false, GlobalValue::AppendingLinkage,
                              nullptr, name, nullptr, GlobalValue::NotThreadLocal,
                              module.getDataLayout().getDefaultGlobalsAddressSpace());
  list->setLinkage(GlobalValue::AppendingLinkage);
  // The first entry settles the type. Passes, undoing and code that reads the list do not wait.
  bool is_empty = !list->hasInitializer() || !list->getValueType()->getArrayNumElements();
  if (is_empty || owner.running_passes || Call::is_covered() || !list->use_empty()) {
    owner.enter(/*editing=*/true);
    return WaitingEntries::append(*list, entry);
  }
  if (!owner.deferred_edit)
    owner.deferred_edit = WaitingEntries();
  auto &by_list = owner.deferred_edit.target<WaitingEntries>()->by_list;
  auto waiting = find_if(by_list, [&](auto &each) { return each.first == list; });
  (waiting == by_list.end() ? by_list.emplace_back(list, 0) : *waiting).second.push_back(entry);
}

} // namespace

void bind_structors(nb::module_ &m) { def(m, "add_structor", add_structor); }

} // namespace llforge
