#include "ir/numbering.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>

namespace llforge {

Numbering::Numbering(LiveModule &owner)
    : owner(owner), blank("", owner.llvm()),
      blank_function(Function::Create(FunctionType::get(Type::getVoidTy(owner.llvm()), false),
                                      GlobalValue::ExternalLinkage, "blank", blank)) {}

Numbering &Numbering::of(LiveModule &owner) {
  if (!owner.numbering)
    owner.numbering = std::make_shared<Numbering>(owner);
  return *owner.numbering;
}

Module &Numbering::blank_module() {
  if (blank.getDataLayoutStr() != owner.module->getDataLayoutStr())
    blank.setDataLayout(owner.module->getDataLayout());
  return blank;
}

/// The local that the text has after `value`, which is null for the start.
static const Value *next_in_text(const Function &function, const Value *value) {
  if (auto *argument = dyn_cast_or_null<llvm::Argument>(value); argument || !value) {
    unsigned next = argument ? argument->getArgNo() + 1 : 0;
    return next < function.arg_size() ? static_cast<const Value *>(function.getArg(next))
                                      : &function.front();
  }
  if (auto *block = dyn_cast<BasicBlock>(value))
    return block->empty() ? static_cast<const Value *>(block->getNextNode()) : &block->front();
  auto *inst = cast<Instruction>(value);
  if (const Instruction *next = inst->getNextNode())
    return next;
  return inst->getParent()->getNextNode();
}

unsigned Numbering::local(const Function &function, const Value &value) {
  auto &[numbered, version, walked, places] = locals;
  uint64_t now = owner.version_of(&function, Change::Instructions);
  if (numbered != &function || version != now) {
    numbered = &function;
    version = now;
    walked.clear();
    places.shrink_and_clear();
  }
  while (!places.contains(&value)) {
    auto [last, number] = walked.empty() ? std::pair<const Value *, unsigned>() : walked.back();
    number += last && !last->hasName() && !last->getType()->isVoidTy();
    const Value *next = next_in_text(function, last);
    places[next] = walked.size();
    walked.emplace_back(next, number);
  }
  return walked[places[&value]].second;
}

void Numbering::keep_locals_before(LiveModule &owner, const Value &first) {
  if (!owner.numbering)
    return;
  auto &[numbered, version, walked, places] = owner.numbering->locals;
  if (auto *inst = dyn_cast<Instruction>(&first); inst && !inst->getParent())
    return;
  if (numbered != function_of(owner, &first) ||
      version + 1 != owner.version_of(numbered, Change::Instructions))
    return;
  ++version;
  while (places.contains(&first)) {
    places.erase(walked.back().first);
    walked.pop_back();
  }
}

/// The nodes that a body names, in the order of their first use, from which their numbers follow.
static std::vector<const Metadata *> metadata_in(const Function &function) {
  SetVector<const Metadata *, std::vector<const Metadata *>> found;
  auto add = [&](const Metadata *metadata) {
    if (isa_and_nonnull<MDNode>(metadata) && !isa<DIExpression>(metadata))
      found.insert(metadata);
  };
  SmallVector<std::pair<unsigned, MDNode *>> attachments;
  for (const Instruction &inst : instructions(function)) {
    for (const DbgRecord &record : inst.getDbgRecordRange()) {
      if (auto *variable = dyn_cast<DbgVariableRecord>(&record)) {
        add(variable->getRawLocation());
        add(variable->getRawVariable());
        if (variable->isDbgAssign()) {
          add(variable->getRawAssignID());
          add(variable->getRawAddress());
        }
      } else {
        add(cast<DbgLabelRecord>(record).getRawLabel());
      }
      add(record.getDebugLoc().getAsMDNode());
    }
    // LLVM numbers the operands of intrinsics only.
    if (auto *call = dyn_cast<CallInst>(&inst))
      if (Function *callee = call->getCalledFunction(); callee && callee->isIntrinsic())
        for (const Value *operand : inst.operand_values())
          if (auto *wrapper = dyn_cast<MetadataAsValue>(operand))
            add(wrapper->getMetadata());
    inst.getAllMetadata(attachments);
    for_each(make_second_range(attachments), add);
    attachments.clear();
  }
  return found.takeVector();
}

bool Numbering::bodies_kept_their_metadata() {
  return all_of(owner.edited_bodies, [&](const Function *function) {
    return metadata_in(*function) == metadata_by_body[function];
  });
}

void Numbering::renumber_module() {
  tracker.emplace(owner.module.get());
  metadata_by_body.clear();
  global_groups.clear();
  auto add_group = [&](AttributeSet attributes) {
    if (attributes.hasAttributes())
      global_groups.try_emplace(attributes, global_groups.size());
  };
  for (const GlobalVariable &variable : owner.module->globals())
    add_group(variable.getAttributes());
  for (const Function &function : *owner.module) {
    add_group(function.getAttributes().getFnAttrs());
    if (auto nodes = metadata_in(function); !nodes.empty())
      metadata_by_body[&function] = std::move(nodes);
  }
}

ModuleSlotTracker &Numbering::slots() {
  Context &context = *owner.context;
  if (edits == context.edits)
    return *tracker;
  if (edits_outside_bodies == context.edits_outside_bodies() && bodies_kept_their_metadata())
    forget_locals();
  else
    renumber_module();
  for (const Function *function : std::exchange(owner.edited_bodies, {}))
    owner.bodies[function].is_listed = false;
  met_groups.clear();
  met_functions.clear();
  edits = context.edits;
  edits_outside_bodies = context.edits_outside_bodies();
  return *tracker;
}

void Numbering::forget_locals() {
  // The tracker takes up a function only when it is another than the last.
  tracker->incorporateFunction(*blank_function);
}

void Numbering::add_call_groups(const Function &function, Groups &call_groups) const {
  for (const Instruction &inst : instructions(function))
    if (auto *call = dyn_cast<CallBase>(&inst))
      if (AttributeSet attributes = call->getAttributes().getFnAttrs();
          attributes.hasAttributes() && !global_groups.contains(attributes))
        call_groups.try_emplace(attributes, global_groups.size() + call_groups.size());
}

unsigned Numbering::group(AttributeSet attributes, const Groups &call_groups) const {
  return (global_groups.contains(attributes) ? global_groups : call_groups).lookup(attributes);
}

const Numbering::Groups &Numbering::call_groups_through(const Function &function) {
  if (met_functions.insert(&function).second)
    add_call_groups(function, met_groups);
  return met_groups;
}

} // namespace llforge
