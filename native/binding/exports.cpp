#include "binding/exports.h"

namespace llforge {

#define QUOTE(name) #name,
static constexpr const char *ir_names[] = {LLFORGE_IR_EXPORTS(QUOTE)};
static constexpr const char *jit_names[] = {LLFORGE_JIT_EXPORTS(QUOTE)};

// Never released: handles may outlive the interpreter's tear-down of this module.
static PyObject *exports[std::size(ir_names) + std::size(jit_names)];

nb::handle exported(Export name) { return exports[unsigned(name)]; }

/// A name that is missing raises KeyError, and so stops the import.
static void take(nb::dict given, ArrayRef<const char *> names, size_t first) {
  for (auto [index, name] : enumerate(names))
    exports[first + index] = nb::object(given[name]).release().ptr();
}

void bind_exports(nb::module_ &m) {
  m.def("export_ir", [](nb::dict given) { take(given, ir_names, 0); });
  m.def("export_jit", [](nb::kwargs given) { take(given, jit_names, std::size(ir_names)); });
}

} // namespace llforge
