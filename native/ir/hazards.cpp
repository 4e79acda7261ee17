#include "ir/hazards.h"

#include <llvm/IR/InstIterator.h>

namespace llforge {

/// Visits each node of a graph once, without recursion, and raises past a depth.
template <class Node> class Walk {
public:
  using Parts = SmallVector<const Node *, 4>;

  Walk(size_t limit, ErrorKind kind, const char *what, std::function<Parts(const Node *)> parts_of)
      : limit(limit), kind(kind), what(what), parts_of(std::move(parts_of)) {}

  void visit(const Node *root) {
    struct Step {
      const Node *node;
      Parts waiting;
      size_t height;
    };
    if (!root || !heights.try_emplace(root, 0).second)
      return;
    std::vector<Step> path{{root, parts_of(root), 1}};
    while (!path.empty()) {
      Step &step = path.back();
      if (std::max(step.height, path.size()) > limit)
        fail(kind, what, " more than ", limit, " deep, which is llforge's limit");
      if (step.waiting.empty()) {
        heights[step.node] = step.height;
        path.pop_back();
      } else if (auto [known, is_new] = heights.try_emplace(step.waiting.back(), 0); is_new) {
        path.push_back({known->first, parts_of(known->first), 1});
      } else {
        step.height = std::max(step.height, known->second + 1);
        step.waiting.pop_back();
      }
    }
  }

  /// Zero for a node that is being visited, so that a cycle adds nothing.
  DenseMap<const Node *, size_t> heights;

private:
  size_t limit;
  ErrorKind kind;
  const char *what;
  std::function<Parts(const Node *)> parts_of;
};

static bool is_nested(const Value *value) {
  return isa_and_nonnull<Constant>(value) && !isa<GlobalValue>(value);
}

static Walk<Value>::Parts nested_parts(const Value *value) {
  return Walk<Value>::Parts(make_filter_range(cast<User>(value)->operand_values(), is_nested));
}

/// Holds types and constants to their limit.
struct NestingWalk {
  explicit NestingWalk(ErrorKind kind)
      : types(max_nesting, kind, "a type is nested",
              [](const Type *type) { return Walk<Type>::Parts(type->subtypes()); }),
        constants(max_nesting, kind, "a constant is nested", [this](const Value *value) {
          types.visit(value->getType());
          if (auto *gep = dyn_cast<GEPOperator>(value))
            types.visit(gep->getSourceElementType());
          return nested_parts(value);
        }) {}

  Walk<Type> types;
  Walk<Value> constants;
};

static void for_each_root(const Module &module, const Function *only,
                          function_ref<void(const Metadata *)> visit) {
  SmallVector<std::pair<unsigned, MDNode *>> attachments;
  auto visit_attachments = [&](const auto &holder) {
    if (!holder.hasMetadata())
      return;
    attachments.clear();
    holder.getAllMetadata(attachments);
    for (MDNode *node : make_second_range(attachments))
      visit(node);
  };
  auto visit_function = [&](const Function &function) {
    visit_attachments(function);
    for (const Instruction &inst : instructions(function)) {
      visit_attachments(inst);
      // The verifier lets it pass, and the bitcode reader crashes.
      if (MDNode *loop = inst.getMetadata(LLVMContext::MD_loop); loop && !loop->getNumOperands())
        fail(ErrorKind::Verify, "invalid IR in ", &function, ": an llvm.loop node is empty");
      if (isa<CallBase>(inst))
        for (const Value *operand : inst.operand_values())
          if (auto *wrapper = dyn_cast<MetadataAsValue>(operand))
            visit(wrapper->getMetadata());
      for (const DbgRecord &record : inst.getDbgRecordRange()) {
        visit(record.getDebugLoc().getAsMDNode());
        auto *label = dyn_cast<DbgLabelRecord>(&record);
        visit(label ? label->getRawLabel() : cast<DbgVariableRecord>(record).getRawVariable());
      }
    }
  };
  if (only)
    return visit_function(*only);
  for_each(module, visit_function);
  for_each(module.globals(), visit_attachments);
  for_each(module.ifuncs(), visit_attachments);
  for (const NamedMDNode &list : module.named_metadata())
    for_each(list.operands(), visit);
}

static const Metadata *enclosing(const MDNode *node) {
  if (auto *location = dyn_cast<DILocation>(node))
    return location->getRawInlinedAt();
  if (auto *block = dyn_cast<DILexicalBlockBase>(node))
    return block->getRawScope();
  if (auto *space = dyn_cast<DINamespace>(node))
    return space->getRawScope();
  return nullptr;
}

/// LLVM looks through types without a size for one that has it.
static const Metadata *underlying(const MDNode *node) {
  auto *type = dyn_cast<DIDerivedType>(node);
  auto *size = type ? mdconst::dyn_extract_or_null<ConstantInt>(type->getRawSizeInBits()) : nullptr;
  return type && (!size || size->isZero()) ? type->getRawBaseType() : nullptr;
}

template <class Nodes>
static void forbid_circles(const Nodes &nodes, const Metadata *(*next)(const MDNode *),
                           const char *problem) {
  DenseMap<const MDNode *, const MDNode *> reached_from;
  for (const MDNode *start : nodes)
    for (const MDNode *node = start; node && next(node); node = dyn_cast<MDNode>(next(node)))
      if (auto [entry, is_new] = reached_from.try_emplace(node, start); !is_new) {
        if (entry->second == start)
          fail(ErrorKind::Verify, "invalid IR: ", problem);
        break;
      }
}

static bool has_wrong_scope(const MDNode *node) {
  auto is_local = [](const Metadata *scope) { return isa_and_nonnull<DILocalScope>(scope); };
  if (auto *location = dyn_cast<DILocation>(node))
    return !is_local(location->getRawScope()) ||
           (location->getRawInlinedAt() && !isa<DILocation>(location->getRawInlinedAt()));
  if (auto *variable = dyn_cast<DILocalVariable>(node))
    return !is_local(variable->getRawScope());
  auto *block = dyn_cast<DILexicalBlockBase>(node);
  return block && !is_local(block->getRawScope());
}

/// Debug records have replaced these intrinsics, and the verifier no longer looks at their calls.
/// The cloner and the bitcode reader still do.
static void forbid_debug_intrinsics(const Module &module) {
  for (const char *name :
       {"llvm.dbg.assign", "llvm.dbg.declare", "llvm.dbg.label", "llvm.dbg.value"})
    if (Function *function = module.getFunction(name); function && !function->use_empty())
      fail(ErrorKind::Verify, "invalid IR: LLVM has replaced calls of @", name,
           " by debug records; emit a DbgValue, DbgDeclare, DbgAssign or DbgLabel");
}

void check_metadata(const Module &module, const Function *only) {
  forbid_debug_intrinsics(module);
  NestingWalk nesting(ErrorKind::Verify);
  Walk<MDNode> walk(max_metadata_depth, ErrorKind::Verify, "metadata is chained",
                    [&](const MDNode *node) {
                      Walk<MDNode>::Parts parts;
                      for (const Metadata *operand : reverse(node->operands()))
                        if (auto *part = dyn_cast_or_null<MDNode>(operand))
                          parts.push_back(part);
                        else if (auto *constant = mdconst::dyn_extract_or_null<Constant>(operand);
                                 is_nested(constant) && !isa<ConstantInt>(constant))
                          nesting.constants.visit(constant);
                      return parts;
                    });
  for_each_root(module, only,
                [&](const Metadata *root) { walk.visit(dyn_cast_or_null<MDNode>(root)); });
  if (!all_of(make_first_range(walk.heights), has_sound_strings))
    fail(ErrorKind::Parse,
         "invalid bitcode: a debug node holds something else in place of a string");
  forbid_circles(make_first_range(walk.heights), enclosing,
                 "a debug scope or inlined location lies within itself");
  forbid_circles(make_first_range(walk.heights), underlying,
                 "a debug type without a size is based on itself");
  if (only && any_of(make_first_range(walk.heights), has_wrong_scope))
    fail(ErrorKind::Verify, "invalid IR in ", only,
         ": a debug location, block or variable lies in no function");
}

void check_nesting(const Constant *constant) {
  if (is_nested(constant))
    Walk<Value>(max_nesting, ErrorKind::Operand, "a constant is nested", nested_parts)
        .visit(constant);
}

void check_nesting(const Module &module) {
  NestingWalk walk(ErrorKind::Parse);
  DenseSet<AttributeList> seen;
  auto visit_user = [&](const User &user, Type *own_type) {
    walk.types.visit(own_type);
    for (const Value *operand : user.operand_values())
      if (is_nested(operand))
        walk.constants.visit(operand);
  };
  auto visit_attributes = [&](AttributeList list) {
    if (seen.insert(list).second)
      for (AttributeSet set : list)
        for (Attribute attribute : set)
          if (attribute.isTypeAttribute())
            walk.types.visit(attribute.getValueAsType());
  };
  for (const GlobalValue &global : module.global_values())
    visit_user(global, global.getValueType());
  for (const Function &function : module) {
    visit_attributes(function.getAttributes());
    for (const Instruction &inst : instructions(function)) {
      auto *slot = dyn_cast<AllocaInst>(&inst);
      auto *gep = dyn_cast<GetElementPtrInst>(&inst);
      visit_user(inst, slot  ? slot->getAllocatedType()
                       : gep ? gep->getSourceElementType()
                             : inst.getType());
      if (auto *call = dyn_cast<CallBase>(&inst))
        visit_attributes(call->getAttributes());
    }
  }
}

} // namespace llforge
