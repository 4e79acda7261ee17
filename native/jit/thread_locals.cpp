#include "jit/thread_locals.h"
#include "jit/running.h"

#include <list>
#include <mutex>
#include <pthread.h>

namespace llforge {
namespace {

struct Block {
  char *start = nullptr;
  std::shared_ptr<void> storage;
};

struct Destructor {
  void (*function)(void *);
  void *object, *owner;
  uintptr_t serial;
  bool has_begun = false;
};

struct Thread {
  std::vector<Block> blocks; // By slot. Its own thread reads this without the lock.
  std::list<Destructor> destructors;
  uintptr_t last_serial = 0;
  size_t exit_calls = 0; // How often the C library has yet to call `run_destructors_from`.
  bool is_stand_in = false;
  unsigned exit_rounds = 0;
  /// Held by whoever runs the destructors, which keeps the thread from ending meanwhile.
  std::recursive_mutex destroying;
};

thread_local Thread *current = nullptr;

/// `lock` guards all of this, and the lists of each thread. It is never held while JIT code runs.
struct Registry {
  static Registry &get() {
    static Registry registry;
    return registry;
  }

  Registry() {
    pthread_key_create(&exit_key, forget_thread);
    pthread_atfork([] { get().lock.lock(); }, [] { get().lock.unlock(); }, keep_only_this_thread);
  }

  static void forget_thread(void *exiting) {
    Registry &registry = get();
    auto *thread = static_cast<Thread *>(exiting);
    // The destructors of other keys may still use thread-locals, so this waits for the last round.
    if (++thread->exit_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
      pthread_setspecific(registry.exit_key, thread);
      return;
    }
    std::shared_ptr<Thread> last_reference;
    std::scoped_lock locked(thread->destroying, registry.lock);
    thread->destructors.clear();
    last_reference = registry.threads.lookup(thread);
    registry.threads.erase(thread);
    current = nullptr;
  }

  static void keep_only_this_thread() {
    Registry &registry = get();
    std::shared_ptr<Thread> survivor = registry.threads.lookup(current);
    registry.threads.clear();
    if (survivor)
      registry.threads[current] = survivor;
    registry.lock.unlock();
  }

  Thread &this_thread() {
    if (!current) {
      auto thread = std::make_shared<Thread>();
      current = thread.get();
      threads[current] = thread;
      pthread_setspecific(exit_key, current);
    }
    return *current;
  }

  size_t take_slot() {
    std::scoped_lock locked(lock);
    return free_slots.empty() ? slots_made++ : free_slots.pop_back_val();
  }

  std::mutex lock;
  pthread_key_t exit_key;
  DenseMap<Thread *, std::shared_ptr<Thread>> threads;
  SmallVector<size_t> free_slots;
  size_t slots_made = 0;
};

[[gnu::noinline]] char *first_use(const TLSModule &module) {
  int saved_errno = errno;
  Block block;
  block.start = module.create_block(block.storage);
  Registry &registry = Registry::get();
  std::scoped_lock locked(registry.lock);
  std::vector<Block> &blocks = registry.this_thread().blocks;
  blocks.resize(std::max(blocks.size(), module.slot + 1));
  blocks[module.slot] = block;
  errno = saved_errno;
  return block.start;
}

/// Runs the destructors that `is_due` picks, the latest first.
void run_destructors(Thread &thread, function_ref<bool(const Destructor &)> is_due) {
  Registry &registry = Registry::get();
  std::scoped_lock destroying(thread.destroying);
  std::unique_lock locked(registry.lock);
  while (true) {
    auto next = find_if(thread.destructors,
                        [&](Destructor &each) { return !each.has_begun && is_due(each); });
    if (next == thread.destructors.end())
      return;
    // It stays on the list, so that whoever removes its unit waits for it.
    next->has_begun = true;
    locked.unlock();
    run_finalizer(next->function, next->object);
    locked.lock();
    thread.destructors.erase(next);
  }
}

/// The same for another thread, whose blocks the destructors then see in place of this one's.
void run_destructors_for(Thread &other, function_ref<bool(const Destructor &)> is_due) {
  std::scoped_lock destroying(other.destroying);
  Thread stand_in;
  stand_in.is_stand_in = true;
  {
    std::scoped_lock locked(Registry::get().lock);
    stand_in.blocks = other.blocks;
  }
  Thread *own = std::exchange(current, &stand_in);
  run_destructors(other, is_due);
  run_destructors(stand_in, [](const Destructor &) { return true; });
  current = own;
}

/// Runs the destructor with this serial number, and later ones that got no call of their own.
void run_destructors_from(void *serial) {
  uintptr_t first = reinterpret_cast<uintptr_t>(serial), last = current->last_serial;
  --current->exit_calls;
  run_destructors(*current, [&](const Destructor &each) {
    return first <= each.serial && each.serial <= last;
  });
}

} // namespace

TLSModule::TLSModule(size_t initial_size, size_t size, Align align)
    : initial(initial_size, '\0'), slot(Registry::get().take_slot()),
      size(std::max<size_t>(size, 1)), align(align) {}

TLSModule::~TLSModule() {
  Registry &registry = Registry::get();
  std::scoped_lock locked(registry.lock);
  for (Thread *thread : make_first_range(registry.threads))
    if (slot < thread->blocks.size())
      thread->blocks[slot] = {};
  registry.free_slots.push_back(slot);
}

std::shared_ptr<TLSModule> TLSModule::of_library(size_t number) {
  static DenseMap<size_t, std::shared_ptr<TLSModule>> modules;
  std::shared_ptr<TLSModule> &module = modules[number];
  if (!module) {
    module = std::make_shared<TLSModule>(0, 0, Align());
    module->library = number;
  }
  return module;
}

Error TLSModule::make_static() {
  return platform::StaticTLS::create(initial, size, align).moveInto(static_block);
}

std::optional<ptrdiff_t> TLSModule::static_offset() {
  if (static_block)
    return static_block->offset;
  if (library && !offset)
    offset = platform::static_tls_offset_of(library);
  return offset;
}

char *TLSModule::create_block(std::shared_ptr<void> &storage) const {
  if (library)
    return library == no_library ? nullptr : platform::tls_block_of(library);
  if (static_block)
    return platform::thread_pointer() + static_block->offset;
  // A large block comes straight from the system, so the zeros that are not used take no memory.
  storage.reset(safe_calloc(size + align.value() - 1, 1), free);
  auto *start = reinterpret_cast<char *>(alignAddr(storage.get(), align));
  copy(initial, start);
  return start;
}

void *thread_local_address(const TLSIndex *index) {
  size_t slot = index->module->slot;
  Thread *thread = current;
  char *start = thread && slot < thread->blocks.size() ? thread->blocks[slot].start : nullptr;
  return (start ? start : first_use(*index->module)) + index->offset;
}

int at_thread_exit(void (*destructor)(void *), void *object, void *owner) {
  Registry &registry = Registry::get();
  std::unique_lock locked(registry.lock);
  Thread &thread = registry.this_thread();
  thread.destructors.push_front({destructor, object, owner, ++thread.last_serial});
  // A call of its own puts it in order with those of shared libraries. But the C library cannot
  // forget the calls for removed units, so their number needs a limit.
  constexpr size_t most_spare_calls = 1000;
  if (thread.is_stand_in || thread.exit_calls >= thread.destructors.size() + most_spare_calls)
    return 0;
  locked.unlock();
  ++thread.exit_calls;
  platform::at_thread_exit(run_destructors_from, reinterpret_cast<void *>(thread.last_serial));
  return 0;
}

void destroy_thread_locals(const DenseSet<void *> &owners, bool of_all_threads) {
  auto is_due = [&](const Destructor &each) { return owners.contains(each.owner); };
  if (current)
    run_destructors(*current, is_due);
  if (!of_all_threads)
    return;
  std::vector<std::shared_ptr<Thread>> others;
  {
    Registry &registry = Registry::get();
    std::scoped_lock locked(registry.lock);
    for (auto &[address, thread] : registry.threads)
      if (any_of(thread->destructors, is_due))
        others.push_back(thread);
  }
  for (auto &thread : others)
    run_destructors_for(*thread, is_due);
}

} // namespace llforge
