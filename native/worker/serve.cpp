// The loop of a worker. llforge.worker.process is the other end of its pipes.
#include "platform/platform.h"
#include "platform/stacks.h"
#include "worker/idle.h"
#include "worker/jobs.h"

namespace llforge {

StringMap<JobHandler> &job_handlers() {
  static StringMap<JobHandler> handlers;
  return handlers;
}

static bool is_native_worker = false;
static std::function<void()> idle_work;

void after_reply(std::function<void()> work) {
  if (is_native_worker)
    idle_work = std::move(work);
}

/// A request comes behind its size. A reply comes behind its size and the worker's use of memory.
[[noreturn]] static void serve(int parent, function_ref<std::string(StringRef)> answer) {
  platform::Channel channel = platform::become_worker(parent);
  uint64_t size;
  while (platform::read_exactly(channel.requests, {reinterpret_cast<char *>(&size), sizeof size})) {
    std::string request(size, '\0');
    if (!platform::read_exactly(channel.requests, {request.data(), request.size()}))
      break;
    std::string reply = answer(request);
    request = std::string();
    std::string header = wire::encode(uint64_t(reply.size()), uint64_t(platform::private_memory()));
    if (!platform::write_all(channel.replies, header + reply))
      break;
    if (auto work = std::exchange(idle_work, {}))
      work();
  }
  std::_Exit(0);
}

static std::string run_job(StringRef request) {
  JobHandler handler = job_handlers().at(wire::take<std::string>(request));
  auto memory_limit = wire::take<std::optional<size_t>>(request);
  if (memory_limit)
    platform::limit_memory(memory_limit);
  std::string reply;
  try {
    reply = handler(request);
  } catch (const Failure &failure) {
    reply = wire::encode(std::optional(failure));
  }
  if (memory_limit)
    platform::limit_memory(std::nullopt);
  outs().flush();
  return reply;
}

/// launcher.c calls this with the parent's id, and then what `option_arguments` gave there.
extern "C" [[gnu::visibility("default")]] void llforge_worker_main(int count, char **arguments) {
  is_native_worker = true;
  set_up_options(ArrayRef(arguments, count).drop_front());
  on_large_stack([&] { serve(atoi(arguments[0]), run_job); });
}

void bind_worker(nb::module_ &m) {
  // For the workers of llforge.batch, which are Python programs.
  m.def("serve", [](int parent, nb::callable answer) {
    nb::gil_scoped_release unlocked;
    serve(parent, [&](StringRef request) {
      nb::gil_scoped_acquire locked;
      return to_bytes(answer(from_bytes(request))).str();
    });
  });
}

} // namespace llforge
