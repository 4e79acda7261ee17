#include "target/groups.h"
#include "binding/handles.h"
#include "binding/records.h"
#include "target/parts.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/IntEqClasses.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/GlobalStatus.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace llforge {
namespace {

/// What a group does with a definition that it reaches.
enum class Sharing {
  Copy,    // Emits its own. The linker keeps one, or nobody can tell them apart.
  Borrow,  // Has the body to look at.
  Declare, // Has only the name, as no pass could use more.
  Never    // Joins the other groups that reach it.
};

bool has_inline_assembly(const Function &function) {
  return any_of(instructions(function), [](const Instruction &inst) {
    auto *call = dyn_cast<CallBase>(&inst);
    return call && call->isInlineAsm();
  });
}

bool can_tell_copies_apart(const GlobalValue &local) {
  if (auto *function = dyn_cast<Function>(&local))
    return has_inline_assembly(*function) ||
           (!function->hasGlobalUnnamedAddr() && function->hasAddressTaken());
  auto *variable = dyn_cast<GlobalVariable>(&local);
  GlobalStatus status;
  return !variable || !variable->isConstant() ||
         (!variable->hasGlobalUnnamedAddr() &&
          (GlobalStatus::analyzeGlobal(variable, status) || status.IsCompared));
}

bool is_merged_by_linker(const GlobalValue &global, bool needs_comdat) {
  const Comdat *comdat = global.getComdat();
  return (global.hasLinkOnceODRLinkage() || global.hasWeakODRLinkage()) &&
         (comdat ? comdat->getSelectionKind() == Comdat::Any : !needs_comdat);
}

Sharing sharing_of(const GlobalValue &global, bool needs_comdat) {
  if (global.hasAvailableExternallyLinkage())
    return Sharing::Copy;
  if (!global.hasName() || !global.getSection().empty() || isa<GlobalIFunc>(global))
    return Sharing::Never;
  if (is_merged_by_linker(global, needs_comdat))
    return Sharing::Copy;
  if (global.hasComdat() || isa<GlobalAlias>(global))
    return Sharing::Never;
  if (global.hasLocalLinkage())
    return can_tell_copies_apart(global) ? Sharing::Never : Sharing::Copy;
  if (global.isDiscardableIfUnused())
    return Sharing::Never;
  auto *variable = dyn_cast<GlobalVariable>(&global);
  return global.isInterposable() || (variable && !variable->isConstant()) ? Sharing::Declare
                                                                          : Sharing::Borrow;
}

/// Whether it refers to its globals only in ways that the graph shows, and needs no one table.
bool can_be_cut(const Module &module) {
  SmallVector<GlobalValue *> used;
  collectUsedGlobalVariables(module, used, /*CompilerUsed=*/false);
  collectUsedGlobalVariables(module, used, /*CompilerUsed=*/true);
  auto is_tied = [](const Function &function) {
    return function.hasGC() || is_tying_intrinsic(function.getIntrinsicID());
  };
  auto is_associated = [](const GlobalObject &object) {
    return object.hasMetadata(LLVMContext::MD_associated);
  };
  return module.getModuleInlineAsm().empty() && !takes_block_addresses(module) &&
         none_of(module, is_tied) && none_of(module.global_objects(), is_associated) &&
         none_of(used, [](GlobalValue *global) { return global->hasLocalLinkage(); });
}

/// Which definitions refer to which.
class ReferenceGraph {
public:
  ReferenceGraph(const Module &module, bool needs_comdats,
                 function_ref<bool(const GlobalValue &)> is_open) {
    for (const GlobalValue &global : module.global_values()) {
      positions[&global] = nodes.size();
      nodes.emplace_back();
    }
    for (auto [global, node] : zip(module.global_values(), nodes))
      if (!global.isDeclaration())
        describe(global, node, needs_comdats, is_open(global));
    // An alias needs its target's very definition.
    for (const GlobalValue &global : module.global_values())
      if (isa<GlobalAlias, GlobalIFunc>(global))
        for (unsigned target : nodes[positions[&global]].references)
          if (nodes[target].sharing != Sharing::Copy)
            nodes[target].sharing = Sharing::Never;
  }

  size_t total_size() const {
    BitVector seen(nodes.size());
    size_t total = 0;
    for (unsigned root : roots())
      total += visit(root, seen);
    return total;
  }

  /// Returns no groups if they would repeat too much of each other's work.
  std::vector<Group> cut(unsigned count, size_t total) const {
    // Neighbours in a module tend to share their callees.
    std::vector<SmallVector<unsigned, 0>> owned(count);
    BitVector seen(nodes.size());
    size_t done = 0;
    for (unsigned root : roots()) {
      size_t size = visit(root, seen);
      owned[std::min<size_t>((done + size / 2) * count / total, count - 1)].push_back(root);
      done += size;
    }

    std::vector<BitVector> reached(count, BitVector(nodes.size()));
    IntEqClasses joined(count);
    DenseMap<unsigned, unsigned> holders;
    for (unsigned group : seq(count)) {
      for (unsigned root : owned[group])
        visit(root, reached[group]);
      for (unsigned node : reached[group].set_bits())
        if (nodes[node].sharing == Sharing::Never)
          joined.join(group, holders.try_emplace(node, group).first->second);
    }
    for (unsigned group : seq(count))
      if (unsigned leader = joined.findLeader(group); leader != group) {
        reached[leader] |= reached[group];
        append_range(owned[leader], std::exchange(owned[group], {}));
      }

    std::vector<Group> groups;
    size_t sum = 0, largest = 0;
    for (auto [own, all] : zip(owned, reached))
      if (!own.empty()) {
        DenseSet<unsigned> is_own(from_range, own);
        Group &group = groups.emplace_back();
        size_t size = 0;
        for (unsigned node : all.set_bits()) {
          bool is_borrowed = nodes[node].sharing == Sharing::Borrow && !is_own.contains(node);
          (is_borrowed ? group.borrowed : group.emitted).push_back(node);
          size += nodes[node].size;
        }
        sum += size;
        largest = std::max(largest, size);
      }
    return sum <= total * 4 / 3 && largest <= total * 3 / 4 ? groups : std::vector<Group>();
  }

private:
  struct Node {
    Sharing sharing = Sharing::Declare;
    bool is_root = false;
    size_t size = 0;
    SmallVector<unsigned, 0> references;
  };

  void describe(const GlobalValue &global, Node &node, bool needs_comdats, bool is_open) {
    node.sharing = sharing_of(global, needs_comdats);
    if (is_open && node.sharing == Sharing::Borrow)
      node.sharing = Sharing::Declare;
    node.is_root = !global.isDiscardableIfUnused();
    SmallPtrSet<const Constant *, 16> seen;
    SmallVector<const User *> unvisited{&global};
    if (auto *function = dyn_cast<Function>(&global))
      append_range(unvisited, make_pointer_range(instructions(*function)));
    node.size = unvisited.size();
    while (!unvisited.empty())
      for (const Value *operand : unvisited.pop_back_val()->operand_values())
        if (auto *constant = dyn_cast_or_null<Constant>(operand);
            constant && !isa<ConstantData>(constant) && seen.insert(constant).second) {
          if (auto *other = dyn_cast<GlobalValue>(constant))
            node.references.push_back(positions.lookup(other));
          else
            unvisited.push_back(constant);
        }
    if (const Comdat *comdat = global.getComdat())
      for (const GlobalObject *member : comdat->getUsers())
        node.references.push_back(positions.lookup(member));
  }

  SmallVector<unsigned, 0> roots() const {
    return to_vector<0>(make_filter_range(seq<unsigned>(nodes.size()),
                                          [&](unsigned node) { return nodes[node].is_root; }));
  }

  /// Marks all that `root` needs, and returns the size of what is newly marked.
  size_t visit(unsigned root, BitVector &seen) const {
    size_t size = 0;
    for (SmallVector<unsigned> unvisited{root}; !unvisited.empty();)
      if (unsigned node = unvisited.pop_back_val(); !seen[node]) {
        seen.set(node);
        size += nodes[node].size;
        copy_if(nodes[node].references, std::back_inserter(unvisited),
                [&](unsigned next) { return nodes[next].sharing != Sharing::Declare; });
      }
    return size;
  }

  std::vector<Node> nodes;
  DenseMap<const GlobalValue *, unsigned> positions;
};

/// None, if the module is best optimised whole. `open` are the functions that may be replaced.
nb::object independent_groups(Reading module, bool needs_comdats, nb::handle open) {
  // Each group reads the module's declarations again, so small ones do not pay.
  constexpr size_t least_size = 8000, most_groups = 16;
  std::vector<Group> groups;
  if (module->getInstructionCount() >= 2 * least_size && can_be_cut(*module)) {
    auto names = map_items(open, to_text);
    DenseSet<StringRef> is_open(from_range, names);
    ReferenceGraph graph(*module, needs_comdats, [&](const GlobalValue &global) {
      return is_open.contains(global.getName());
    });
    size_t total = graph.total_size();
    for (size_t count = bit_floor(std::min(total / least_size, most_groups));
         count > 1 && groups.empty(); count /= 2)
      groups = graph.cut(count, total);
  }
  return to_python(groups);
}

} // namespace

std::unique_ptr<Module> read_group(StringRef bitcode, const Group &group, LLVMContext &context) {
  auto module =
      check(getLazyBitcodeModule(MemoryBufferRef(bitcode, ""), context), ErrorKind::Compile);
  check(module->materializeMetadata(), ErrorKind::Compile);
  DenseSet<unsigned> emitted(from_range, group.emitted), borrowed(from_range, group.borrowed);
  SmallVector<GlobalValue *> others;
  for (auto [position, global] : enumerate(module->global_values()))
    if (borrowed.contains(position))
      global.setLinkage(GlobalValue::AvailableExternallyLinkage);
    else if (!global.isDeclaration() && !emitted.contains(position))
      others.push_back(&global);
  // A body is dropped unread. The rest must stay until the reader has finished.
  for (GlobalValue *global : others)
    if (isa<Function>(global))
      drop_definition(*global);
  check(module->materializeAll(), ErrorKind::Compile);
  for (GlobalValue *&global : others)
    global = &drop_definition(*global);
  for (GlobalValue *global : others) {
    global->removeDeadConstantUsers();
    if (global->use_empty())
      global->eraseFromParent();
  }
  for (GlobalValue &global : module->global_values())
    if (global.hasAvailableExternallyLinkage() && global.hasDLLExportStorageClass())
      global.setDLLStorageClass(GlobalValue::DefaultStorageClass);
  describe_only_used_variables(*module);
  return module;
}

void bind_groups(nb::module_ &m) {
  def_record<Group>(m);
  def(m, "independent_groups", independent_groups);
}

} // namespace llforge
