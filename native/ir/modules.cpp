// A module's own settings, and writing it out.
#include "ir/inspecting.h"
#include "ir/ir.h"

#include <llvm/Bitcode/BitcodeWriter.h>

namespace llforge {

std::string write_bitcode(const Module &module, bool preserve_use_order) {
  // Not WriteBitcodeToFile: its symbol table parses module-level asm, and exits if that is wrong.
  SmallVector<char, 0> buffer;
  on_large_stack([&] {
    BitcodeWriter writer(buffer);
    writer.writeModule(module, preserve_use_order);
    writer.writeStrtab();
  });
  return {buffer.begin(), buffer.end()};
}

void bind_modules(nb::module_ &m) {
  def_setting(
      m, "module_name", [](Reading module) { return from_text(module->getModuleIdentifier()); },
      [](LiveModule &owner, std::string name) { owner.module->setModuleIdentifier(name); });
  def_setting(
      m, "source_filename", [](Reading module) { return from_text(module->getSourceFileName()); },
      [](LiveModule &owner, std::string name) { owner.module->setSourceFileName(name); });
  def_setting(
      m, "triple", [](Reading module) { return from_text(module->getTargetTriple().str()); },
      [](LiveModule &owner, nb::handle triple) {
        owner.module->setTargetTriple(Triple(to_name(triple)));
      });
  def_setting(
      m, "data_layout", [](Reading module) { return from_text(module->getDataLayoutStr()); },
      [](LiveModule &owner, std::string text) {
        owner.module->setDataLayout(check(DataLayout::parse(text), ErrorKind::Operand,
                                          "invalid data layout '" + text + "': "));
      });
  def_setting(
      m, "module_asm", [](Reading module) { return from_text(module->getModuleInlineAsm()); },
      [](LiveModule &owner, std::string text) { owner.module->setModuleInlineAsm(text); });

  def(m, "print_module", [](Reading module) {
    drop_forgotten(module.owner);
    return from_text(print_safely([&](raw_ostream &out) { out << *module; }));
  });
  def(m, "write_bitcode", [](Reading module, bool preserve_use_order) {
    verify(module.owner);
    return from_bytes(write_bitcode(*module, preserve_use_order));
  });
  def(m, "take_warnings", [](Reading module) {
    return tuple_of(std::exchange(module.owner.context->diagnostics, {}), from_diagnostic);
  });
}

} // namespace llforge
