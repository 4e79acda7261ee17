#include "binding/call.h"
#include "binding/waiting.h"
#include "platform/stacks.h"

#include <pthread.h>

namespace llforge {

// The GIL guards these.
static Call *innermost = nullptr;
static pthread_t calling_thread;
static unsigned nesting = 0;

static WaitingRoom *waiting_room = new WaitingRoom;

void Call::wait_for_other_threads() {
  auto may_enter = [] { return !innermost || pthread_equal(calling_thread, pthread_self()); };
  if (!may_enter())
    waiting_room->wait_until(may_enter);
  calling_thread = pthread_self();
}

Call::Call() {
  wait_for_other_threads();
  outer = std::exchange(innermost, this);
}

Call::~Call() {
  if (!succeeded)
    for (auto &undo : reverse(undos))
      undo();
  else if (!undos.empty() && is_covered())
    std::move(undos.begin(), undos.end(), std::back_inserter(outer->undos));
  innermost = outer;
  if (!outer)
    waiting_room->wake_all();
}

bool Call::is_covered() {
  const Call *transaction = innermost->outer;
  return transaction && transaction->covered &&
         (transaction->covered == innermost->context || transaction->covered == innermost->covered);
}

void Call::on_failure(std::function<void()> undo) { innermost->undos.push_back(std::move(undo)); }

void Call::enter(const void *context, bool editing) {
  if (!innermost->context)
    innermost->context = context;
  for (Call *call = innermost->outer; call && editing; call = call->outer)
    if (call->context == context)
      fail(ErrorKind::Other, "a module cannot be changed from inside a call that is using it");
}

Call::Pause::Pause() : paused(std::exchange(innermost, nullptr)) { waiting_room->wake_all(); }

Call::Pause::~Pause() {
  wait_for_other_threads();
  innermost = paused;
}

Nesting::Nesting() {
  constexpr unsigned limit = 1000;
  if (nesting == limit)
    refuse("types, constants or metadata are nested more than ", limit, " deep");
  if (nesting > 2 && platform::stack_is_low())
    refuse("types, constants or metadata are nested too deep for this thread's small stack");
  ++nesting;
}

Nesting::~Nesting() { --nesting; }

void add_builtin(nb::module_ &m, const char *name, size_t arity, FastCall call, PyObject *self) {
  std::string signature = message(name, "(");
  for (size_t index : seq(arity))
    signature += message("arg", index, index + 1 < arity ? ", " : ", /");
  // None of this is ever freed.
  auto *method =
      new PyMethodDef{strdup(name), reinterpret_cast<PyCFunction>(reinterpret_cast<void *>(call)),
                      METH_FASTCALL, strdup((signature + ")\n--\n\n").c_str())};
  m.attr(name) = owned(PyCFunction_NewEx(method, PyObject_Init(self, &PyBaseObject_Type), nullptr));
}

void set_error_from_exception() {
  static const nb::handle rethrow = nb::cpp_function([] { throw; }).release();
  Py_XDECREF(PyObject_CallNoArgs(rethrow.ptr()));
}

void bind_calls(nb::module_ &) {
  // The thread that was in a call does not exist in a forked child.
  pthread_atfork(nullptr, nullptr, [] {
    waiting_room = new WaitingRoom;
    if (!pthread_equal(calling_thread, pthread_self())) {
      innermost = nullptr;
      nesting = 0;
    }
  });
}

} // namespace llforge
