// What the JIT must remember of a module, which may change or go once it is added.
#include "binding/handles.h"

namespace llforge {

using Likeness = std::vector<const void *>;

/// Two globals with one likeness are called, or read and written, in the same way.
static Likeness likeness_of(const GlobalValue &global, ArrayRef<std::string> abi_attributes) {
  auto number = [](uintptr_t value) { return reinterpret_cast<const void *>(value); };
  auto *object = global.getAliaseeObject();
  Likeness likeness{global.getValueType(), number(global.isDeclaration()),
                    number(global.isThreadLocal())};
  if (auto *variable = dyn_cast_or_null<GlobalVariable>(object))
    likeness.push_back(number(variable->isConstant()));
  if (auto *function = dyn_cast_or_null<Function>(object)) {
    append_values(likeness, function->getFunctionType(), number(function->getCallingConv()),
                  function->getFnAttribute("target-cpu").getRawPointer(),
                  function->getFnAttribute("target-features").getRawPointer());
    AttributeList attributes = function->getAttributes();
    for (unsigned index : attributes.indexes())
      for (Attribute attribute : attributes.getAttributes(index))
        if (!attribute.isStringAttribute() &&
            (!attribute.hasAttribute(Attribute::Alignment) ||
             attributes.hasAttributeAtIndex(index, Attribute::ByVal)) &&
            is_contained(abi_attributes, Attribute::getNameFromAttrKind(attribute.getKindAsEnum())))
          append_values(likeness, number(index), attribute.getRawPointer());
  }
  return likeness;
}

/// Groups the symbols that other modules can see, each group with a handle to one of them.
static nb::list group_symbols(Reading module, nb::handle attribute_names) {
  auto abi_attributes = map_items(attribute_names, to_text);
  std::map<Likeness, nb::list> members;
  nb::list groups;
  for (GlobalValue &global : module->global_values()) {
    if (global.hasLocalLinkage() || !global.hasName() || global.getName().starts_with("llvm."))
      continue;
    auto [group, is_new] = members.try_emplace(likeness_of(global, abi_attributes));
    if (is_new)
      groups.append(nb::make_tuple(handle_to(module.owner, &global), group->second));
    group->second.append(from_text(GlobalValue::dropLLVMManglingEscape(global.getName())));
  }
  return groups;
}

void bind_symbols(nb::module_ &m) { def(m, "group_symbols", group_symbols); }

} // namespace llforge
