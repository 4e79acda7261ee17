// Jumps that can be pointed elsewhere, for functions that are replaced or not yet compiled.
#include "jit/running.h"

#include <llvm/ExecutionEngine/Orc/IndirectionUtils.h>
#include <llvm/ExecutionEngine/Orc/OrcABISupport.h>

namespace llforge {
using namespace orc;

namespace {

#if defined(__x86_64__)
using HostABI = OrcX86_64_SysV;
#elif defined(__aarch64__)
using HostABI = OrcAArch64;
#elif defined(__riscv)
using HostABI = OrcRiscv64;
#else
using HostABI = OrcGenericABI;
#endif

uint64_t return_zero() { return 0; }

/// Python knows a stub by its address. All are freed with this object.
class Stubs {
public:
  /// Other threads may still be in JIT code while Python ends.
  ~Stubs() {
    if (!Py_IsInitialized())
      manager.release(), trampolines.release();
  }

  uint64_t add() {
    std::string name = utostr(names.size());
    check(manager->createStub(name, ExecutorAddr::fromPtr(return_zero), JITSymbolFlags::Exported),
          ErrorKind::Link);
    uint64_t stub = manager->findStub(name, false).getAddress().getValue();
    names[stub] = name;
    return stub;
  }

  void point(uint64_t stub, uint64_t address) {
    check(manager->updatePointer(names.lookup(stub), ExecutorAddr(address)), ErrorKind::Link);
  }

  /// Adds a stub that goes on to `owner.compile(stub)`. The caller keeps both arguments alive.
  uint64_t add_lazy(nb::handle owner, Gate &gate) {
    expect_reentry();
    if (!trampolines)
      trampolines =
          check(LocalTrampolinePool<HostABI>::Create(
                    [=, this, &gate](auto from, auto go) { go(destination(from, owner, gate)); }),
                ErrorKind::Link);
    ExecutorAddr trampoline = check(trampolines->getTrampoline(), ErrorKind::Link);
    uint64_t stub = waiting[trampoline] = add();
    point(stub, trampoline.getValue());
    return stub;
  }

private:
  ExecutorAddr destination(ExecutorAddr trampoline, nb::handle owner, Gate &gate) const {
    ExecutorAddr address = ExecutorAddr::fromPtr(return_zero);
    Outcome outcome = reenter(gate, owner.ptr(), [&] {
      address.setValue(to_integer<uint64_t>(owner.attr("compile")(waiting.lookup(trampoline))));
    });
    return outcome == Outcome::Raised ? ExecutorAddr::fromPtr(abandon_call) : address;
  }

  std::unique_ptr<IndirectStubsManager> manager =
      std::make_unique<LocalIndirectStubsManager<HostABI>>();
  std::unique_ptr<TrampolinePool> trampolines;
  DenseMap<uint64_t, std::string> names;
  DenseMap<ExecutorAddr, uint64_t> waiting;
};

} // namespace

void bind_stubs(nb::module_ &m) {
  nb::class_<Stubs>(m, "Stubs")
      .def(nb::init<>())
      .def("add", &Stubs::add)
      .def("add_lazy", &Stubs::add_lazy)
      .def("point", &Stubs::point);
}

} // namespace llforge
