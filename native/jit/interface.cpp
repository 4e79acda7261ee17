// What the JIT must remember of a module, which may change or go once it is added.
#include "binding/handles.h"
#include "jit/prepare.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicInst.h>

namespace llforge {
namespace {

bool is_visible(const GlobalValue &global) {
  return !global.hasLocalLinkage() && global.hasName() && !global.getName().starts_with("llvm.");
}

auto visible_globals(Module &module) {
  SmallVector<std::reference_wrapper<GlobalValue>> globals;
  for (GlobalValue &global : module.global_values())
    if (is_visible(global))
      globals.push_back(global);
  return globals;
}

nb::object symbol_of(const GlobalValue &global) { return from_text(symbol_name(global)); }

/// The function whose CPU decides which registers a call uses: for a declaration, that is a caller.
Function *cpu_example(GlobalValue &global) {
  auto *function = dyn_cast_or_null<Function>(global.getAliaseeObject());
  if (auto *ifunc = dyn_cast<GlobalIFunc>(&global))
    function = ifunc->getResolverFunction();
  if (function && function->isDeclaration())
    for (User *user : function->users())
      if (auto *call = dyn_cast<CallBase>(user); call && call->getParent() && call->getFunction())
        return call->getFunction();
  return function;
}

using Likeness = std::vector<const void *>;

/// Two globals with one likeness are called, or read and written, in the same way.
Likeness likeness_of(GlobalValue &global, ArrayRef<std::string> abi_attributes,
                     ArrayRef<std::string> cpu_attributes) {
  auto number = [](uintptr_t value) { return reinterpret_cast<const void *>(value); };
  auto *object = global.getAliaseeObject();
  Likeness likeness{global.getValueType(), number(global.isDeclaration()),
                    number(global.isThreadLocal()), number(isa<GlobalObject>(global))};
  if (auto *variable = dyn_cast_or_null<GlobalVariable>(object))
    likeness.push_back(number(variable->isConstant()));
  if (Function *example = cpu_example(global))
    for (const std::string &name : cpu_attributes)
      likeness.push_back(example->getFnAttribute(name).getRawPointer());
  if (auto *function = dyn_cast_or_null<Function>(object)) {
    append_values(likeness, function->getFunctionType(), number(function->getCallingConv()));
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

/// Groups the symbols that other modules can see. Each group has handles to one of them, to the
/// function or variable behind that, and to its `cpu_example`; and then the names.
nb::list group_symbols(Reading module, nb::handle abi_names, nb::handle cpu_names) {
  auto abi_attributes = map_items(abi_names, to_text);
  auto cpu_attributes = map_items(cpu_names, to_text);
  std::map<Likeness, nb::list> members;
  nb::list groups;
  auto handle = [&](GlobalValue *each) { return each ? handle_to(module.owner, each) : none(); };
  for (GlobalValue &global : visible_globals(*module)) {
    auto [group, is_new] = members.try_emplace(likeness_of(global, abi_attributes, cpu_attributes));
    if (is_new)
      groups.append(nb::make_tuple(handle(&global), handle(global.getAliaseeObject()),
                                   handle(cpu_example(global)), group->second));
    group->second.append(symbol_of(global));
  }
  return groups;
}

/// The value that a front end's unoptimised code has put aside in a variable, and loads again.
const Value *original_of(const Value *pointer) {
  pointer = pointer->stripInBoundsOffsets();
  auto *load = dyn_cast<LoadInst>(pointer);
  auto *variable = load ? dyn_cast<AllocaInst>(load->getPointerOperand()) : nullptr;
  if (!variable)
    return pointer;
  const Value *stored = nullptr;
  for (const User *user : variable->users())
    if (auto *store = dyn_cast<StoreInst>(user); store && !stored)
      stored = store->getValueOperand();
    else if (!isa<LoadInst>(user))
      return pointer;
  return stored ? stored : pointer;
}

/// The parameters that the attributes say are written through, or that the first block writes to.
SmallPtrSet<const Value *, 4> written_parameters(const Function &function) {
  SmallPtrSet<const Value *, 4> written;
  bool only_writes =
      function.getMemoryEffects().getModRef(IRMemLocation::ArgMem) == ModRefInfo::Mod;
  for (const llvm::Argument &parameter : function.args()) {
    auto has = [&](Attribute::AttrKind kind) { return parameter.hasAttribute(kind); };
    if (!has(Attribute::ReadNone) && !has(Attribute::ReadOnly) &&
        (only_writes || has(Attribute::WriteOnly) || has(Attribute::Initializes) ||
         has(Attribute::Writable) || has(Attribute::StructRet)))
      written.insert(&parameter);
  }
  if (!function.empty())
    for (const Instruction &inst : function.front()) {
      const Value *pointer = nullptr;
      if (auto *store = dyn_cast<StoreInst>(&inst))
        pointer = store->getPointerOperand();
      else if (auto *update = dyn_cast<AtomicRMWInst>(&inst))
        pointer = update->getPointerOperand();
      else if (auto *fill = dyn_cast<MemIntrinsic>(&inst))
        pointer = fill->getRawDest();
      if (!pointer)
        continue;
      while (auto *element = dyn_cast<GEPOperator>(pointer))
        if ((pointer = element->getPointerOperand()) == element)
          break;
      written.insert(original_of(pointer));
    }
  return written;
}

/// For each function that asks anything of its pointers: the position, alignment, whether it is
/// written through and the array that it is viewed as, of each such parameter.
nb::dict pointer_demands(Reading module, std::string array_attribute) {
  nb::dict demands;
  for (GlobalValue &global : visible_globals(*module)) {
    auto *function = dyn_cast_or_null<Function>(global.getAliaseeObject());
    auto is_pointer = [](const llvm::Argument &each) { return each.getType()->isPointerTy(); };
    if (!function || function->getValueType() != global.getValueType() ||
        none_of(function->args(), is_pointer))
      continue;
    auto written = written_parameters(*function);
    nb::list rows;
    for (const llvm::Argument &parameter : make_filter_range(function->args(), is_pointer)) {
      uint64_t alignment = parameter.getParamAlign().valueOrOne().value();
      bool is_written = written.contains(&parameter);
      StringRef array = function->getAttributes()
                            .getParamAttr(parameter.getArgNo(), array_attribute)
                            .getValueAsString();
      if (!parameter.hasByValAttr() && (alignment > 1 || is_written || !array.empty()))
        rows.append(nb::make_tuple(parameter.getArgNo(), alignment, is_written, from_text(array)));
    }
    if (rows.size())
      demands[symbol_of(global)] = nb::tuple(rows);
  }
  return demands;
}

/// Functions of the C library that neither keep nor return the strings and bytes that they read.
bool only_reads_argument(const CallBase &call, const Use &argument) {
  static constexpr StringLiteral readers[] = {"atof",   "atoi",   "atol",    "fprintf", "fputs",
                                              "fwrite", "memcmp", "printf",  "puts",    "strcmp",
                                              "strdup", "strlen", "strncmp", "write"};
  const Function *callee = call.getCalledFunction();
  return call.isArgOperand(&argument) &&
         (call.doesNotCapture(call.getArgOperandNo(&argument)) ||
          (callee && callee->isDeclaration() && is_contained(readers, callee->getName())));
}

/// Whether the pointer may be used after its function has returned. Unlike LLVM's capture
/// tracking, this follows it through the variables of unoptimised code.
bool may_outlive_function(const Value *pointer) {
  SmallSetVector<const Value *, 8> copies;
  copies.insert(pointer);
  for (size_t next = 0; next < copies.size(); ++next)
    for (const Use &use : copies[next]->uses()) {
      const User *user = use.getUser();
      if (isa<GetElementPtrInst, PHINode, SelectInst>(user)) {
        copies.insert(user);
      } else if (auto *store = dyn_cast<StoreInst>(user); store && use.getOperandNo() == 0) {
        auto *variable = dyn_cast<AllocaInst>(store->getPointerOperand());
        if (!variable)
          return true;
        for (const Use &access : variable->uses())
          if (isa<LoadInst>(access.getUser()) && access.getUser()->getType()->isPointerTy())
            copies.insert(access.getUser());
          else if (!isa<LifetimeIntrinsic>(access.getUser()) &&
                   !(isa<StoreInst>(access.getUser()) && access.getOperandNo() == 1))
            return true;
      } else if (auto *call = dyn_cast<CallBase>(user)) {
        if (!only_reads_argument(*call, use))
          return true;
      } else if (!isa<LoadInst, StoreInst, ICmpInst>(user)) {
        return true;
      }
    }
  return false;
}

/// The declared functions whose returned pointer no caller uses beyond its own return.
nb::list briefly_used_results(Reading module) {
  nb::list names;
  for (Function &function : *module)
    if (function.isDeclaration() && is_visible(function) &&
        function.getReturnType()->isPointerTy() && all_of(function.uses(), [](const Use &use) {
          auto *call = dyn_cast<CallBase>(use.getUser());
          return call && call->isCallee(&use) && !may_outlive_function(call);
        }))
      names.append(symbol_of(function));
  return names;
}

/// The functions that may hold instructions which this CPU lacks, each with those features.
nb::dict unrunnable_functions(Reading module, const TargetSettings &settings) {
  LackingFeatures lacking(settings);
  nb::dict features;
  for (GlobalValue &global : visible_globals(*module))
    if (auto *function = dyn_cast_or_null<Function>(global.getAliaseeObject()))
      if (auto names = lacking.of(*function); !names.empty() && picks_instructions(*function))
        features[symbol_of(global)] = tuple_of(names, from_text);
  return features;
}

} // namespace

void bind_interface(nb::module_ &m) {
  def(m, "group_symbols", group_symbols);
  def(m, "pointer_demands", pointer_demands);
  def(m, "briefly_used_results", briefly_used_results);
  def(m, "unrunnable_functions", unrunnable_functions);
}

} // namespace llforge
