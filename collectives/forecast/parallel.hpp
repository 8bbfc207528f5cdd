#pragma once

#include <cstddef>
#include <functional>

namespace collcast {

/// Calls `work(0)` ... `work(count - 1)` on all cores, or on this thread alone if it is already one
/// of several. If any call throws, so does this, with the error of the lowest index.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace collcast
