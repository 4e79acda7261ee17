// A value for each thread that a signal's handler can read, which a `thread_local` is not: its
// first use may allocate.
#pragma once

#include <pthread.h>

namespace llforge::platform {

template <class Value> class PerThread {
public:
  PerThread() {
    pthread_key_create(&key, [](void *value) { delete static_cast<Value *>(value); });
  }

  /// Null until the thread has called `get`.
  Value *find() const { return static_cast<Value *>(pthread_getspecific(key)); }

  Value &get() const {
    Value *value = find();
    return value ? *value : create();
  }

private:
  [[gnu::cold, gnu::noinline]] Value &create() const {
    auto *value = new Value;
    pthread_setspecific(key, value);
    return *value;
  }

  pthread_key_t key;
};

} // namespace llforge::platform
