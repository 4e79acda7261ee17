// A family is the opcodes that have the same fields. Each has one function that checks operands
// and makes an instruction, and one that reads the fields back. Builder methods, `emit` and
// constant expressions all go through the first, whose parameters are the data class's fields.
#pragma once

#include "instructions/cursor.h"
#include "instructions/operand_checker.h"

namespace llforge {

struct OpcodeFamily {
  std::function<Instruction *(OperandChecker &, nb::handle data)> make;
  std::function<nb::tuple(Reader, Instruction &)> read;
};

OpcodeFamily &family_of(unsigned opcode);

/// A new instruction that is in no block, without its name and metadata.
Instruction *instruction_from_data(LiveModule &owner, Function *function, nb::handle data);
nb::object instruction_to_data(LiveModule &owner, Instruction &inst);

/// Inserts and names a new instruction.
nb::object finish(Cursor &cursor, Position position, Instruction *inst, StringRef name);

/// Binds build_<opcode>(cursor, fields..., name) for each opcode, and enters the family in the
/// table.
template <class Made, class Inst, class... Fields>
void def_family(nb::module_ &m, ArrayRef<unsigned> opcodes,
                Made *(*make)(OperandChecker &, Fields...), nb::tuple (*read)(Reader, Inst &)) {
  auto convert_and_make = [make](OperandChecker &checker,
                                 Untyped<Fields>... fields) -> Instruction * {
    return std::apply(
        make, std::tuple<OperandChecker &, Fields...>{checker, Argument<Fields>::from(fields)...});
  };
  for (unsigned opcode : opcodes) {
    family_of(opcode).read = [read](Reader reader, Instruction &inst) {
      return read(reader, cast<Inst>(inst));
    };
    family_of(opcode).make = [convert_and_make](OperandChecker &checker, nb::handle data) {
      nb::tuple fields = fields_of(data, sizeof...(Fields));
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return convert_and_make(checker, fields[I]...);
      }(std::index_sequence_for<Fields...>());
    };
    def_untyped<Cursor, Fields..., std::string>(
        m, message("build_", Instruction::getOpcodeName(opcode)).c_str(),
        [opcode, convert_and_make](nb::handle cursor_object, Untyped<Fields>... fields,
                                   nb::handle name_object) {
          Call call;
          Cursor &cursor = Argument<Cursor &>::from(cursor_object);
          std::string name = to_name(name_object);
          Position position = cursor.position(opcode);
          position.check(opcode);
          OperandChecker checker{*cursor.owner, position.block->getParent(), opcode,
                                 /*refuses_likely_mistakes=*/true};
          Instruction *inst = convert_and_make(checker, fields...);
          call.succeed();
          return finish(cursor, position, inst, name);
        });
  }
}

template <class Make, class Read>
  requires std::is_class_v<Make> || std::is_class_v<Read>
void def_family(nb::module_ &m, ArrayRef<unsigned> opcodes, Make make, Read read) {
  def_family(m, opcodes, +make, +read);
}

/// Any Python object, as a field that the family converts itself.
using Any = nb::handle;
using Op = Instruction;

} // namespace llforge
