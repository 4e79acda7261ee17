// A lazy unit's module, from which each function is cut in time that depends on that function
// alone.
#include "binding/handles.h"
#include "ir/ir.h"
#include "platform/stacks.h"
#include "target/parts.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InstIterator.h>

namespace llforge {
namespace {

/// Finds the globals that a module must hold for LLVM to write it, through its metadata too.
class GlobalFinder {
public:
  void add_body(Function &function) {
    add(&function);
    for (Value *operand : function.operand_values())
      add(operand);
    for (Instruction &inst : instructions(function)) {
      for (Value *operand : inst.operand_values())
        add(operand);
      add_attachments(inst);
      for (DbgRecord &record : inst.getDbgRecordRange()) {
        add(record.getDebugLoc().get());
        if (auto *variable = dyn_cast<DbgVariableRecord>(&record)) {
          add(variable->getRawVariable());
          add(variable->getRawLocation());
          add(variable->getRawAddress());
        } else {
          add(cast<DbgLabelRecord>(record).getRawLabel());
        }
      }
    }
    finish();
  }

  void add(Metadata *node) {
    if (node && seen.insert(node).second)
      nodes.push_back(node);
  }

  void finish() {
    while (!nodes.empty() || !constants.empty())
      nodes.empty() ? visit(*constants.pop_back_val()) : visit(*nodes.pop_back_val());
  }

  std::vector<GlobalValue *> globals;
  SetVector<DICompileUnit *> units;

private:
  void add(Value *value) {
    if (auto *wrapped = dyn_cast_or_null<MetadataAsValue>(value))
      add(wrapped->getMetadata());
    else if (isa_and_nonnull<Constant>(value) && seen.insert(value).second)
      constants.push_back(cast<Constant>(value));
  }

  void add_attachments(auto &holder) {
    SmallVector<std::pair<unsigned, MDNode *>> attachments;
    holder.getAllMetadata(attachments);
    for (MDNode *node : make_second_range(attachments))
      add(node);
  }

  void visit(Constant &constant) {
    if (auto *global = dyn_cast<GlobalObject>(&constant)) {
      globals.push_back(global);
      add_attachments(*global);
    } else {
      for (Value *operand : constant.operand_values())
        add(operand);
    }
  }

  void visit(Metadata &node) {
    if (auto *unit = dyn_cast<DICompileUnit>(&node))
      units.insert(unit);
    if (auto *value = dyn_cast<ValueAsMetadata>(&node))
      add(value->getValue());
    else if (auto *list = dyn_cast<DIArgList>(&node))
      for (ValueAsMetadata *argument : list->getArgs())
        add(argument);
    else if (auto *tuple = dyn_cast<MDNode>(&node))
      for (const MDOperand &operand : tuple->operands())
        add(operand.get());
  }

  DenseSet<const void *> seen;
  SmallVector<Metadata *> nodes;
  SmallVector<Constant *> constants;
};

template <class Object> void move_to(Module &module, Object &object) {
  object.removeFromParent();
  if constexpr (std::is_same_v<Object, Function>)
    module.getFunctionList().push_back(&object);
  else
    module.insertGlobalVariable(&object);
}

void move_all(Module &module, ArrayRef<GlobalValue *> globals) {
  for (GlobalValue *global : globals)
    if (auto *function = dyn_cast<Function>(global))
      move_to(module, *function);
    else
      move_to(module, cast<GlobalVariable>(*global));
}

/// All its globals are declared, as one part of a module sees those of the others. The bodies of
/// the waiting functions lie unread in the bitcode. The GIL guards it.
class LazySource {
public:
  LazySource(nb::bytes bitcode, std::string tag, nb::handle positions) : bitcode(bitcode) {
    DenseSet<unsigned> is_waiting(from_range, map_items(positions, to_integer<unsigned>));
    MemoryBufferRef buffer(to_bytes(bitcode), "");
    collect_diagnostics(context, ignored);
    on_large_stack([&] {
      module = check(getLazyBitcodeModule(buffer, context), ErrorKind::Compile);
      check(module->materializeMetadata(), ErrorKind::Compile);
      auto globals = to_vector(make_pointer_range(module->global_values()));
      for (auto [position, global] : enumerate(globals))
        if (!global->isDeclaration())
          declare(*global, position, tag, is_waiting.contains(position));
      for (DICompileUnit *unit : module->debug_compile_units())
        detach_variables(*unit);
    });
  }

  ~LazySource() {
    on_large_stack([&] { module.reset(); });
  }

  /// Returns the bitcode of a module that defines one function.
  nb::bytes extract(unsigned position) {
    Waiting &entry = waiting.at(position);
    if (entry.piece.empty())
      on_large_stack([&] { entry.piece = write_piece(entry); });
    return from_bytes(entry.piece);
  }

private:
  struct Waiting {
    Function *function;
    GlobalValue::LinkageTypes linkage;
    Comdat *comdat;
    std::string local_name; // Empty unless its symbol has been made for the parts to share.
    std::string piece = "";
  };

  void declare(GlobalValue &global, size_t position, StringRef tag, bool waits) {
    std::string shared = needs_shared_name(global) ? shared_name(global, position, tag) : "";
    GlobalValue *declaration = &global;
    if (waits) {
      auto &function = cast<Function>(global);
      waiting[position] = {&function, function.getLinkage(), function.getComdat(),
                           shared.empty() ? "" : function.getName().str()};
      for (Use &operand : function.operands())
        own_operands[&function].push_back(operand.get());
      hide_body(function);
    } else {
      declaration = &drop_definition(global);
    }
    if (!shared.empty())
      make_hidden(*declaration, shared);
  }

  static void hide_body(Function &function) {
    function.setComdat(nullptr);
    function.clearMetadata();
    function.deleteBody();
  }

  /// A unit lists all its variables, of which a piece describes only those that it uses.
  void detach_variables(DICompileUnit &unit) {
    for (DIGlobalVariableExpression *description : unit.getGlobalVariables())
      if (description->getExpression()->isConstant())
        constant_variables[&unit].push_back(description);
      else
        units_of_variables[description] = &unit;
    unit.replaceGlobalVariables(MDTuple::get(context, constant_variables.lookup(&unit)));
  }

  void describe_variables(ArrayRef<GlobalValue *> globals, GlobalFinder &finder) {
    DenseMap<DICompileUnit *, SmallVector<Metadata *>> lists;
    SmallVector<DIGlobalVariableExpression *> descriptions;
    for (GlobalValue *global : globals)
      if (auto *variable = dyn_cast<GlobalVariable>(global))
        variable->getDebugInfo(descriptions);
    for (DIGlobalVariableExpression *description : descriptions)
      if (DICompileUnit *unit = units_of_variables.lookup(description); finder.units.contains(unit))
        lists.try_emplace(unit, constant_variables.lookup(unit))
            .first->second.push_back(description);
    for (auto &[unit, list] : lists)
      unit->replaceGlobalVariables(MDTuple::get(context, list));
  }

  std::string write_piece(const Waiting &entry) {
    Function &function = *entry.function;
    function.setIsMaterializable(true);
    check(function.materialize(), ErrorKind::Compile);
    if (auto operands = own_operands.lookup(&function); !operands.empty()) {
      auto given = [&](size_t index) {
        return isa<ConstantPointerNull>(operands[index]) ? nullptr
                                                         : cast<Constant>(operands[index]);
      };
      function.setPersonalityFn(given(0));
      function.setPrologueData(given(2));
    }

    Module piece("", context);
    piece.setTargetTriple(module->getTargetTriple());
    piece.setDataLayout(module->getDataLayout());
    piece.setSourceFileName(module->getSourceFileName());
    GlobalFinder finder;
    finder.add_body(function);
    if (NamedMDNode *flags = module->getModuleFlagsMetadata())
      for (MDNode *flag : flags->operands())
        if (cast<MDString>(flag->getOperand(1))->getString() != "CG Profile") {
          piece.getOrInsertModuleFlagsMetadata()->addOperand(flag);
          finder.add(flag);
        }
    finder.finish();
    describe_variables(finder.globals, finder);
    for (DICompileUnit *unit : finder.units)
      piece.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(unit);

    // They are lent to the piece, since a clone of their debug info would stay in the context.
    move_all(piece, finder.globals);
    std::string symbol = function.getName().str();
    GlobalAlias *alias = nullptr;
    function.setComdat(entry.comdat);
    if (!entry.local_name.empty()) { // As in any part, it keeps its own name too.
      function.setName(entry.local_name);
      function.setLinkage(GlobalValue::InternalLinkage);
      function.setUnnamedAddr(GlobalValue::UnnamedAddr::None);
      make_hidden(*(alias = GlobalAlias::create("", &function)), symbol);
    } else if (!GlobalValue::isLocalLinkage(entry.linkage)) {
      function.setLinkage(entry.linkage);
    }
    scope_exit take_back([&] {
      hide_body(function);
      if (alias) {
        alias->eraseFromParent();
        make_hidden(function, symbol);
      }
      move_all(*module, finder.globals);
      for (DICompileUnit *unit : finder.units)
        unit->replaceGlobalVariables(MDTuple::get(context, constant_variables.lookup(unit)));
    });
    return write_bitcode(piece);
  }

  nb::bytes bitcode;
  std::vector<Diagnostic> ignored; // The module's own reading has reported them.
  SoundContext context;
  std::unique_ptr<Module> module;
  std::map<unsigned, Waiting> waiting;
  DenseMap<Function *, SmallVector<WeakTrackingVH, 0>>
      own_operands; // Personality, prefix, prologue.
  DenseMap<DICompileUnit *, SmallVector<Metadata *>> constant_variables;
  DenseMap<DIGlobalVariableExpression *, DICompileUnit *> units_of_variables;
};

} // namespace

void bind_lazy_source(nb::module_ &m) {
  nb::class_<LazySource>(m, "LazySource")
      .def("__init__",
           [](LazySource *self, nb::bytes bitcode, nb::str tag, nb::tuple positions) {
             new (self) LazySource(bitcode, to_text(tag), positions);
           })
      .def("extract", &LazySource::extract);
}

} // namespace llforge
