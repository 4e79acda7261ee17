// Starting and ending units, as the C library does for programs.
#include "jit/prepare.h"
#include "jit/running.h"
#include "jit/thread_locals.h"

#include <cstdio>
#include <mutex>
#include <pthread.h>

namespace llforge {
namespace {

/// What must run when units end. The C library's own list can end only one owner at a time, which
/// would lose the order among them, and takes longer with each unit that it has ever seen.
class Finalizers {
public:
  static Finalizers &get() {
    static Finalizers finalizers;
    return finalizers;
  }

  /// `owner` is the `__dso_handle` of a unit.
  void add(void (*function)(void *), void *argument, void *owner, bool takes_status) {
    std::scoped_lock locked(lock);
    by_owner[owner].push_back({++added, function, argument, takes_status});
    if (!std::exchange(awaits_exit, true))
      platform::at_process_exit([](int status) { get().run_at_exit(status); });
  }

  /// Runs those of `owners`, the latest first, and also those that are added meanwhile.
  void run(const DenseSet<void *> &owners, int status = 0) {
    std::unique_lock locked(lock);
    for (auto due = order_of(owners); !due.empty();) {
      auto stack = by_owner.find(due.pop_back_val().second);
      if (stack == by_owner.end())
        continue;
      Entry entry = stack->second.pop_back_val();
      if (stack->second.empty())
        by_owner.erase(stack);
      uint64_t added_before = added;
      locked.unlock();
      entry.run(status);
      locked.lock();
      if (added != added_before)
        due = order_of(owners);
    }
  }

  /// Code that uses a library must end before that does, so it needs a later place in the queue.
  void note_new_library() {
    std::scoped_lock locked(lock);
    awaits_exit = false;
  }

private:
  struct Entry {
    void run(int status) const {
      if (takes_status)
        reinterpret_cast<void (*)(int, void *)>(reinterpret_cast<void *>(function))(status,
                                                                                    argument);
      else
        run_finalizer(function, argument);
    }

    uint64_t serial;
    void (*function)(void *);
    void *argument;
    bool takes_status;
  };

  Finalizers() {
    auto unlock = [] { get().lock.unlock(); };
    pthread_atfork([] { get().lock.lock(); }, unlock, unlock);
  }

  SmallVector<std::pair<uint64_t, void *>> order_of(const DenseSet<void *> &owners) const {
    SmallVector<std::pair<uint64_t, void *>> order;
    for (void *owner : owners)
      if (auto stack = by_owner.find(owner); stack != by_owner.end())
        for (const Entry &entry : stack->second)
          order.emplace_back(entry.serial, owner);
    sort(order);
    return order;
  }

  void run_at_exit(int status) {
    std::unique_lock locked(lock);
    awaits_exit = false;
    DenseSet<void *> all(from_range, make_first_range(by_owner));
    locked.unlock();
    run(all, status);
  }

  std::mutex lock;
  DenseMap<void *, SmallVector<Entry, 1>> by_owner;
  uint64_t added = 0;
  bool awaits_exit = false;
};

template <bool takes_status> int at_exit(void (*function)(void *), void *argument, void *owner) {
  Finalizers::get().add(function, argument, owner, takes_status);
  return 0;
}

void finalize(void *owner) { Finalizers::get().run({owner}); }

void *to_pointer(nb::handle address) {
  return reinterpret_cast<void *>(to_integer<uintptr_t>(address));
}

void call_initializer(void *function, void *) {
  static char *no_arguments[] = {nullptr};
  reinterpret_cast<void (*)(int, char **, char **)>(function)(0, no_arguments,
                                                              platform::environment());
}

/// The slot holds an ifunc's resolver, and gets what that returns.
void call_resolver(void *slot, void *) {
  auto **function = static_cast<void **>(slot);
  *function = platform::call_resolver(*function);
}

void run_at_start(CallTracker &tracker, StringRef name, GuardedCall::Code code, nb::handle address,
                  bool keeps_gil) {
  run_code(tracker, name, code, to_pointer(address), nullptr, {CallKind::Initializer}, keeps_gil);
}

/// What `raise_exception` calls. It returns only if there is no call to end.
void raise_exception(const char *class_name, const char *text, int32_t size) {
  Outcome outcome = reenter(0, nullptr, [&] {
    nb::object error =
        make(Export::exception_named, from_text(class_name), from_text({text, size_t(size)}));
    PyErr_SetObject(error.type().ptr(), error.ptr());
    nb::raise_python_error();
  });
  if (outcome == Outcome::Raised)
    abandon_call();
}

void end_units(nb::list dso_handles, bool of_all_threads, bool needs_gil) {
  DenseSet<void *> owners;
  for (nb::handle handle : dso_handles)
    owners.insert(to_pointer(handle));
  Finalizing finalizing(needs_gil);
  nb::gil_scoped_release unlocked;
  destroy_thread_locals(owners, of_all_threads);
  Finalizers::get().run(owners);
  destroy_thread_locals(owners, of_all_threads); // Those that the finalisers have made.
  fflush(stdout);
}

nb::dict runtime_functions() {
  nb::dict addresses;
  auto add = [&](const char *name, auto *function) {
    addresses[name] = reinterpret_cast<uintptr_t>(function);
  };
  add("__tls_get_addr", thread_local_address);
  add("llforge.at_exit", at_exit<false>);
  add("llforge.on_exit", at_exit<true>);
  add("llforge.at_thread_exit", at_thread_exit);
  add("llforge.finalize", finalize);
  add(raise_symbol, raise_exception);
  for (auto [name, address] : platform::compiler_helpers())
    add(name, address);
  return addresses;
}

} // namespace

void bind_runtime(nb::module_ &m) {
  m.def("runtime_functions", runtime_functions);
  m.def("open_library", [](nb::handle path) {
    void *library =
        check(platform::open_library(to_name(path)), ErrorKind::Link, "cannot load a library: ");
    Finalizers::get().note_new_library();
    return reinterpret_cast<uintptr_t>(library);
  });
  m.def("run_initializer", [](CallTracker &tracker, nb::handle function, bool keeps_gil) {
    run_at_start(tracker, "llvm.global_ctors", call_initializer, function, keeps_gil);
  });
  m.def("resolve_ifunc", [](CallTracker &tracker, nb::handle slot, bool keeps_gil) {
    run_at_start(tracker, "ifunc", call_resolver, slot, keeps_gil);
  });
  m.def("add_finalizer", [](nb::handle function, nb::handle dso_handle) {
    at_exit<false>(reinterpret_cast<void (*)(void *)>(to_pointer(function)), nullptr,
                   to_pointer(dso_handle));
  });
  m.def("end_units", end_units);
  m.def("forget_handlers",
        [](nb::handle dso_handle) { platform::forget_handlers(to_pointer(dso_handle)); });
}

} // namespace llforge
