// The extension module. Each file of the core binds its own functions.
#include "binding/prelude.h"

// clang-format off
#define LLFORGE_PARTS(PART)                                                                        \
  PART(exports) PART(errors) PART(calls) PART(live_modules) PART(handles) PART(options)            \
  PART(worker) PART(types) PART(constants) PART(attributes) PART(metadata) PART(debug_records)     \
  PART(metadata_numbering) PART(json_reading) PART(json_writing) PART(transactions) PART(modules)  \
  PART(reading) PART(verify) PART(copying) PART(printing) PART(structors) PART(globals)            \
  PART(values) PART(walking) PART(operand_lists) PART(editing) PART(attachments) PART(cursor)      \
  PART(families) PART(arithmetic) PART(conversions) PART(memory) PART(aggregates) PART(control)    \
  PART(call_instructions) PART(exceptions) PART(intrinsics) PART(machines) PART(layout)            \
  PART(codegen) PART(parts) PART(groups) PART(objects) PART(pipeline) PART(analyses)               \
  PART(profile_formats) PART(summaries) PART(link_symbols) PART(lto)                               \
  PART(object_symbols) PART(images) PART(running) PART(runtime) PART(stubs) PART(callables)        \
  PART(callbacks) PART(traps) PART(interrupts) PART(ufuncs) PART(reach) PART(lazy_source)          \
  PART(interface) PART(passing) PART(interpreter) PART(builder_methods) PART(control_flow)         \
  PART(locals) PART(ssa_updater) PART(inlining) PART(outlining) PART(signatures) PART(loops)       \
  PART(extracting) PART(lld)
// clang-format on

namespace llforge {
#define DECLARE(part) void bind_##part(nb::module_ &m);
LLFORGE_PARTS(DECLARE)
} // namespace llforge

NB_MODULE(_core, m) {
  nanobind::set_leak_warnings(false); // Handles may well be alive at exit.
#define BIND(part) llforge::bind_##part(m);
  LLFORGE_PARTS(BIND)
}
