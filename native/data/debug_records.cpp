#include "data/data.h"

namespace llforge {

using RecordType = DbgVariableRecord::LocationType;

static const std::pair<Export, RecordType> variable_records[] = {
    {Export::DbgValue, RecordType::Value},
    {Export::DbgDeclare, RecordType::Declare},
    {Export::DbgDeclareValue, RecordType::DeclareValue},
    {Export::DbgAssign, RecordType::Assign}};

/// What a record describes: a value, a list of them, or the empty node for none.
static Metadata *to_described(LiveModule &owner, Function *function, nb::handle object) {
  Metadata *metadata = to_metadata(owner, object, function);
  if (!metadata || isa<MDString>(metadata))
    refuse("a debug record describes a value, not ", object);
  return metadata;
}

OwnedRecord to_debug_record(LiveModule &owner, Function *function, nb::handle data) {
  if (!is_a(data, Export::DebugRecord))
    refuse("expected a debug record, not ", data);
  auto *kind = find_if(variable_records, [&](auto &kind) { return is_a(data, kind.first); });
  if (kind == std::end(variable_records) && !is_a(data, Export::DbgLabel))
    refuse_base(data);
  auto *location = to_node_of<DILocation>(owner, data.attr("location"), "DILocation");
  if (is_a(data, Export::DbgLabel))
    return OwnedRecord(new DbgLabelRecord(to_node_of<DILabel>(owner, data.attr("label"), "DILabel"),
                                          DebugLoc(location)));

  auto expression = [&](const char *field) {
    return to_node_of<DIExpression>(owner, data.attr(field), "DIExpression");
  };
  RecordType type = kind->second;
  bool assigns = type == RecordType::Assign;
  return OwnedRecord(DbgVariableRecord::createUnresolvedDbgVariableRecord(
      type, to_described(owner, function, data.attr("value")),
      to_node_of<DILocalVariable>(owner, data.attr("variable"), "DILocalVariable"),
      expression("expression"),
      assigns ? to_node_of<DIAssignID>(owner, data.attr("assign_id"), "DIAssignID") : nullptr,
      assigns ? to_described(owner, function, data.attr("address")) : nullptr,
      assigns ? expression("address_expression") : nullptr, location));
}

static nb::object from_debug_record(LiveModule &owner, DbgRecord &record) {
  auto part = [&](Metadata *metadata) { return from_metadata(owner, metadata); };
  nb::object location = part(record.getDebugLoc().getAsMDNode());
  if (auto *label = dyn_cast<DbgLabelRecord>(&record))
    return make(Export::DbgLabel, part(label->getRawLabel()), location);

  auto &r = cast<DbgVariableRecord>(record);
  if (r.isDbgAssign())
    return make(Export::DbgAssign, part(r.getRawLocation()), part(r.getRawVariable()), location,
                part(r.getRawAssignID()), part(r.getRawAddress()), part(r.getRawExpression()),
                part(r.getRawAddressExpression()));
  Export kind =
      find_if(variable_records, [&](auto &kind) { return kind.second == r.getType(); })->first;
  return make(kind, part(r.getRawLocation()), part(r.getRawVariable()), location,
              part(r.getRawExpression()));
}

void bind_debug_records(nb::module_ &m) {
  def_setting(
      m, "debug_records",
      [](Live<Instruction> inst) {
        return tuple_of(inst->getDbgRecordRange(),
                        [&](DbgRecord &record) { return from_debug_record(inst.owner, record); });
      },
      [](Edit<Instruction> inst, nb::handle data) {
        if (!inst->getParent() || isa<PHINode>(*inst))
          refuse("debug records cannot stand before a phi or a detached instruction");
        auto records = map_items(data, [&](nb::handle item) {
          return to_debug_record(inst.owner, inst->getFunction(), item);
        });
        inst->dropDbgRecords();
        for (OwnedRecord &record : records)
          inst->getParent()->insertDbgRecordBefore(record.release(), inst->getIterator());
      });
}

} // namespace llforge
