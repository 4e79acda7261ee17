// The memory of JIT code. It comes from a few large slabs, since the system limits the number of
// mappings, and units share pages. The GIL guards it.
#pragma once

#include "platform/platform.h"

namespace llforge {

using platform::Access;

class Slab;

/// A stretch of a slab, which holds zeros at first and is given back on destruction.
class Allocation {
public:
  Allocation(std::shared_ptr<Slab> slab, Access access, char *start, size_t size);
  Allocation(const Allocation &) = delete;
  ~Allocation();

  /// Lets the linker write here. Other units in the same pages can go on running.
  void unseal();
  /// Ends that, and does so for all else in the same pages.
  void seal();

  char *const start;
  const size_t size;
  const Access access;

private:
  std::shared_ptr<Slab> slab;
};

/// Whether a slab has its code at `address`. A signal's handler may ask, on any thread.
bool is_jit_code(uintptr_t address);

struct MemoryRequest {
  Access access;
  size_t size;
  Align align;
};

/// Returns unsealed memory for each request. All of it comes from one slab, so that code can reach
/// it with 32-bit offsets. The slab lies `within` the range if there is room.
std::vector<std::shared_ptr<Allocation>> allocate_together(ArrayRef<MemoryRequest> requests,
                                                           platform::AddressRange within);

} // namespace llforge
