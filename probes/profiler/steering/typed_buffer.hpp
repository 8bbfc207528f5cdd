#pragma once

#include "probes/profiler/steering/channel.hpp"

// Schedules move packed bytes, so ranks may describe the same data by different datatypes.
namespace collcast::profiler {

struct Shape {
  Word datatype = 0;
  Bytes width = 0;  ///< Of an element when it is packed.
  Bytes extent = 0;
  bool is_dense = false;  ///< An array of it is its own packed form.

  Shape() = default;
  Shape(const Channel& channel, Word type);

  int pack(const Channel& channel, Word array, Elements count, char* packed) const;
  int unpack(const Channel& channel, const char* packed, Word array, Elements count) const;
  /// `sums` becomes `operands` ∘ `sums`. Both are packed.
  int reduce(const Channel& channel, const char* operands, char* sums, Elements count,
             Word op) const;
};

/// Memory for one call. The last that is not too large is kept for the next.
class Workspace {
 public:
  explicit Workspace(Bytes length);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  [[nodiscard]] char* data() const;

 private:
  struct Memory;
  Memory* memory_;
};

}  // namespace collcast::profiler
