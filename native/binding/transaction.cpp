// Makes several calls from Python count as one.
#include "binding/live_module.h"

namespace llforge {
namespace {

/// While one is open, other threads wait as they do for any call. If its block raises, the steps
/// are taken back as far as they have registered how: new instructions, globals and structs.
class Transaction {
public:
  explicit Transaction(nb::handle module) : context_object(Reading(module).owner.context_object) {}
  ~Transaction() { end(/*succeeded=*/false); }

  void begin() { call.emplace().cover(&context()); }

  void end(bool succeeded) {
    if (!call)
      return;
    if (!context().llvm)
      call->forget_undos();
    if (succeeded)
      call->succeed();
    else
      ++context().edits;
    call.reset();
  }

private:
  Context &context() const { return *nb::inst_ptr<Context>(context_object); }

  nb::object context_object;
  std::optional<Call> call;
};

} // namespace

void bind_transactions(nb::module_ &m) {
  nb::class_<Transaction>(m, "Transaction")
      .def(
          "__init__",
          [](Transaction *self, nb::handle module) {
            Call call;
            new (self) Transaction(module);
          },
          nb::arg().none())
      .def("__enter__", &Transaction::begin)
      .def(
          "__exit__",
          [](Transaction &self, nb::handle kind, nb::handle, nb::handle) {
            self.end(kind.is_none());
          },
          nb::arg().none(), nb::arg().none(), nb::arg().none());
}

} // namespace llforge
