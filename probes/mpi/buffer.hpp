#pragma once

#include <new>
#include <vector>

namespace collcast::probe {

/// Some CPUs copy ten times as slowly between addresses that lie a few bytes apart within their
/// pages. So what is timed starts at a page, as in OSU's benchmarks, and not where the heap has
/// room.
template <typename Element>
struct PageAllocator {
  using value_type = Element;
  static constexpr std::align_val_t page{4096};

  static Element* allocate(std::size_t count) {
    return static_cast<Element*>(operator new(count * sizeof(Element), page));
  }
  static void deallocate(Element* memory, std::size_t /*count*/) { operator delete(memory, page); }
  bool operator==(const PageAllocator&) const = default;
};

using Buffer = std::vector<char, PageAllocator<char>>;

}  // namespace collcast::probe
