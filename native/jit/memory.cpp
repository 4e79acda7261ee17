#include "jit/memory.h"
#include "binding/errors.h"

#include <llvm/Support/Memory.h>

#include <atomic>
#include <set>

namespace llforge {
namespace {

using platform::page_size;

constexpr size_t granule = 16;

char *page_start(char *address) {
  return reinterpret_cast<char *>(alignDown(reinterpret_cast<uintptr_t>(address), page_size()));
}

char *page_end(char *address) { return page_start(address + page_size() - 1); }

/// The part of a slab that has one kind of access. Each page that is wholly free holds zeros.
class Zone {
public:
  void open(char *start, size_t size, Access access) {
    this->access = access;
    if (size)
      insert(start, size);
  }

  /// Takes the smallest free stretch that is sure to do. Returns null if there is none.
  char *take(size_t size, Align align) {
    auto fitting = by_size.lower_bound({room_for(size, align), nullptr});
    if (fitting == by_size.end())
      return nullptr;
    auto [room, first] = *fitting;
    erase(first, room);
    auto *start = reinterpret_cast<char *>(alignAddr(first, align));
    if (start != first)
      insert(first, start - first);
    if (start + size != first + room)
      insert(start + size, first + room - start - size);
    return start;
  }

  void give_back(char *start, size_t size) {
    char *first = start, *end = start + size;
    if (auto next = by_address.find(end); next != by_address.end()) {
      end += next->second;
      erase(next->first, next->second);
    }
    if (auto previous = by_address.lower_bound(start); previous != by_address.begin()) {
      --previous;
      if (previous->first + previous->second == start) {
        first = previous->first;
        erase(previous->first, previous->second);
      }
    }
    insert(first, end - first);
    char *unused = std::max(page_end(first), page_start(start));
    char *unused_end = std::min(page_start(end), page_end(start + size));
    if (unused < unused_end)
      platform::clear_pages(unused, unused_end - unused, access);
  }

  static size_t room_for(size_t size, Align align) {
    return size + std::max<size_t>(align.value(), granule) - granule;
  }

private:
  void insert(char *start, size_t size) {
    by_address.emplace(start, size);
    by_size.emplace(size, start);
  }

  void erase(char *start, size_t size) {
    by_address.erase(start);
    by_size.erase({size, start});
  }

  Access access;
  std::map<char *, size_t> by_address;
  std::set<std::pair<size_t, char *>> by_size;
};

struct ZoneKind {
  Access access;
  size_t usual_size;
};

// Variables come last, as only they can be too large for 32-bit offsets.
const ZoneKind zone_kinds[] = {{Access::Read | Access::Exec, 32 << 20},
                               {Access::Read, 32 << 20},
                               {Access::Read | Access::Write | Access::Exec, 0},
                               {Access::Read | Access::Write, 64 << 20}};

using ZoneSizes = std::array<size_t, std::size(zone_kinds)>;

size_t zone_index(Access access) {
  return find_if(zone_kinds, [&](auto &kind) { return kind.access == access; }) - zone_kinds;
}

/// Whether it must have its pages to itself, since nothing in them can run while it is written.
bool needs_own_pages(Access access) {
  return !platform::allows_writable_code && (access & Access::Exec) != Access::None;
}

/// Where all sizes in a zone are whole pages, so are all starts.
size_t rounded_size(const MemoryRequest &request) {
  return alignTo(std::max<size_t>(request.size, 1),
                 needs_own_pages(request.access) ? page_size() : granule);
}

/// A list that is read with no lock, so its entries are used again and never freed.
struct CodeRange {
  static CodeRange *add(char *start, size_t size) {
    CodeRange *range = first;
    while (range && range->size)
      range = range->next;
    if (!range)
      first = range = new CodeRange{0, 0, first};
    range->start = reinterpret_cast<uintptr_t>(start);
    range->size = size;
    return range;
  }

  static inline std::atomic<CodeRange *> first = nullptr;
  std::atomic<uintptr_t> start, size;
  CodeRange *const next;
};

[[noreturn]] void fail_for_lack_of_memory(size_t size) {
  fail(ErrorKind::Link, "the system refuses to map ", size, " bytes for JIT code");
}

} // namespace

/// Its allocations keep it alive.
class Slab : public std::enable_shared_from_this<Slab> {
public:
  Slab(char *start, size_t size) : start(start), size(size) { all().push_back(this); }

  ~Slab() {
    erase(all(), this);
    for (CodeRange *range : code)
      range->size = 0;
    platform::release_pages(start, size);
  }

  static std::vector<Slab *> &all() {
    static std::vector<Slab *> slabs;
    return slabs;
  }

  static std::shared_ptr<Slab> create(ArrayRef<MemoryRequest> requests,
                                      platform::AddressRange within) {
    ZoneSizes sizes{};
    for (const MemoryRequest &request : requests)
      sizes[zone_index(request.access)] += Zone::room_for(rounded_size(request), request.align);
    size_t total = 0;
    for (auto [size, kind] : zip(sizes, zone_kinds)) {
      size = alignTo(std::max(size, kind.usual_size), page_size());
      total += size;
    }
    char *start = platform::reserve_pages(total, within);
    // Elsewhere, the linker can say which reference is out of range.
    if (!start && !(start = platform::reserve_pages(total, {})))
      fail_for_lack_of_memory(total);
    auto slab = std::make_shared<Slab>(start, total);
    for (auto [zone, size, kind] : zip(slab->zones, sizes, zone_kinds)) {
      if (size && !platform::protect_pages(start, size, kind.access))
        fail_for_lack_of_memory(size);
      zone.open(start, size, kind.access);
      if (size && (kind.access & Access::Exec) != Access::None)
        slab->code.push_back(CodeRange::add(start, size));
      start += size;
    }
    return slab;
  }

  /// Meets all of the requests, or none.
  std::vector<std::shared_ptr<Allocation>> allocate(ArrayRef<MemoryRequest> requests) {
    std::vector<std::shared_ptr<Allocation>> allocations;
    for (const MemoryRequest &request : requests) {
      size_t size = rounded_size(request);
      char *start = zone(request.access).take(size, request.align);
      if (!start)
        return {};
      allocations.push_back(
          std::make_shared<Allocation>(shared_from_this(), request.access, start, size));
    }
    return allocations;
  }

  Zone &zone(Access access) { return zones[zone_index(access)]; }

  char *const start;
  const size_t size;

private:
  Zone zones[std::size(zone_kinds)];
  SmallVector<CodeRange *, 2> code;
};

bool is_jit_code(uintptr_t address) {
  for (CodeRange *range = CodeRange::first; range; range = range->next)
    if (uintptr_t size = range->size; address - range->start < size)
      return true;
  return false;
}

Allocation::Allocation(std::shared_ptr<Slab> slab, Access access, char *start, size_t size)
    : start(start), size(size), access(access), slab(std::move(slab)) {}

Allocation::~Allocation() { slab->zone(access).give_back(start, size); }

void Allocation::unseal() {
  char *first = page_start(start), *end = start + size;
  Access writable = (needs_own_pages(access) ? Access::Read : access) | Access::Write;
  if ((access & Access::Write) == Access::None &&
      !platform::protect_pages(first, page_end(end) - first, writable))
    fail_for_lack_of_memory(size);
  // Only the pages that are shared can hold what another unit has left.
  char *head_end = std::min(page_end(start), end);
  std::fill(start, head_end, 0);
  std::fill(std::max(page_start(end), head_end), end, 0);
}

void Allocation::seal() {
  char *first = page_start(start);
  if ((access & Access::Write) == Access::None)
    (void)platform::protect_pages(first, page_end(start + size) - first, access);
  if ((access & Access::Exec) != Access::None)
    sys::Memory::InvalidateInstructionCache(start, size);
}

std::vector<std::shared_ptr<Allocation>> allocate_together(ArrayRef<MemoryRequest> requests,
                                                           platform::AddressRange within) {
  std::vector<std::shared_ptr<Allocation>> allocations;
  for (Slab *slab : Slab::all())
    if (allocations.empty() && within.contains(slab->start, slab->size))
      allocations = slab->allocate(requests);
  if (allocations.empty()) {
    // The latest slab stays, so that a JIT which is often empty does not map one each time.
    static std::shared_ptr<Slab> latest;
    latest = Slab::create(requests, within);
    allocations = latest->allocate(requests);
  }
  for (auto &allocation : allocations)
    allocation->unseal();
  return allocations;
}

} // namespace llforge
