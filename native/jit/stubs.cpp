// Jumps that can be pointed elsewhere, for functions that are replaced or not yet compiled.
#include "jit/running.h"
#include "platform/platform.h"

#include <llvm/ExecutionEngine/Orc/IndirectionUtils.h>
#include <llvm/ExecutionEngine/Orc/OrcABISupport.h>

namespace llforge {
using namespace orc;

namespace {

#if defined(__x86_64__)
using HostABI = OrcX86_64_SysV;
#else
using HostABI = OrcAArch64;
#endif

uint64_t return_zero() { return 0; }

struct Jump {
  void *code;
  void **destination;
};

/// Whom a lazy stub asks for its code. Python keeps `owner` alive for as long as the stub.
struct Request {
  nb::handle owner;
  uint64_t tracker_id;
  unsigned position;
};

/// One for all JITs, since it maps pages of its own. What stubs give back is used again.
struct Pool {
  static Pool &get() {
    static Pool pool;
    return pool;
  }

  Jump take_jump() {
    if (jumps.empty()) {
      auto &batch = batches.emplace_back(check(
          LocalIndirectStubsInfo<HostABI>::create(4096, platform::page_size()), ErrorKind::Link));
      for (unsigned index : reverse(seq(batch.getNumStubs())))
        jumps.push_back({batch.getStub(index), batch.getPtr(index)});
    }
    return jumps.pop_back_val();
  }

  ExecutorAddr take_trampoline(Request request) {
    if (!trampolines)
      trampolines = check(LocalTrampolinePool<HostABI>::Create(
                              [](ExecutorAddr from, auto go) { go(get().destination(from)); }),
                          ErrorKind::Link);
    ExecutorAddr trampoline = check(trampolines->getTrampoline(), ErrorKind::Link);
    requests[trampoline] = request;
    return trampoline;
  }

  ExecutorAddr destination(ExecutorAddr trampoline) const {
    ExecutorAddr address = ExecutorAddr::fromPtr(return_zero);
    Outcome outcome = reenter(0, nullptr, [&] {
      Request request = requests.lookup(trampoline); // Only now, with the GIL.
      attribute_reentry(request.tracker_id);
      address.setValue(to_integer<uint64_t>(request.owner.attr("compile")(request.position)));
    });
    return outcome == Outcome::Raised ? ExecutorAddr::fromPtr(abandon_call) : address;
  }

  std::vector<LocalIndirectStubsInfo<HostABI>> batches;
  SmallVector<Jump> jumps;
  std::unique_ptr<TrampolinePool> trampolines;
  DenseMap<ExecutorAddr, Request> requests;
};

class Stub {
public:
  Stub() : jump(pool.take_jump()) { point(reinterpret_cast<uintptr_t>(return_zero)); }
  Stub(const Stub &) = delete;

  ~Stub() {
    pool.jumps.push_back(jump);
    if (trampoline) {
      pool.requests.erase(trampoline);
      pool.trampolines->releaseTrampoline(trampoline);
    }
  }

  uintptr_t address() const { return reinterpret_cast<uintptr_t>(jump.code); }

  /// Other threads may be going through it.
  void point(uintptr_t address) {
    __atomic_store_n(jump.destination, reinterpret_cast<void *>(address), __ATOMIC_RELEASE);
  }

  /// Has calls go on to the address that `owner.compile(position)` returns.
  void compile_on_call(nb::handle owner, CallTracker &tracker, unsigned position) {
    trampoline = pool.take_trampoline({owner, tracker.id, position});
    point(trampoline.getValue());
  }

private:
  Pool &pool = Pool::get();
  Jump jump;
  ExecutorAddr trampoline;
};

} // namespace

void bind_stubs(nb::module_ &m) {
  nb::class_<Stub>(m, "Stub")
      .def(nb::init<>())
      .def_prop_ro("address", &Stub::address)
      .def("point", &Stub::point)
      .def("compile_on_call", &Stub::compile_on_call);
}

} // namespace llforge
