#include "probes/profiler/steering/typed_buffer.hpp"

#include <atomic>
#include <cstring>
#include <memory>

namespace collcast::profiler {
namespace {

constexpr Bytes most_kept_workspace = 64 * mebibyte;
/// It is never freed, since a program may call MPI while it exits.
std::atomic<void*> spare_workspace = nullptr;

/// A derived type may have no gaps and still list its parts in another order, so only plain copies
/// of a dense type count.
// NOLINTNEXTLINE(misc-no-recursion): it follows a datatype to those that it was made of.
bool is_made_dense(const Channel& channel, Word datatype) {
  using Combiner = ProgramMpi::Combiner;
  const ProgramMpi& mpi = channel.mpi;
  const Combiner combiner = mpi.combiner_of(datatype);
  if (combiner != Combiner::copies) return combiner == Combiner::named;
  int count = 0;
  std::int64_t no_address = 0;
  Word part = 0;
  if (mpi.function("Type_get_contents")(datatype, 1, 0, 1, &count, &no_address, &part) != 0)
    return false;
  const bool is_dense = Shape(channel, mpi.handle_at(&part)).is_dense;
  if (mpi.combiner_of(mpi.handle_at(&part)) != Combiner::named) mpi.function("Type_free")(&part);
  return is_dense;
}

/// Room for an array of a datatype, wherever its displacements lie.
class LooseArray {
 public:
  LooseArray(const Channel& channel, const Shape& shape, Elements count) {
    std::int64_t lowest = 0;
    std::int64_t length = 0;
    channel.mpi.function("Type_get_true_extent")(shape.datatype, &lowest, &length);
    const Bytes to_last = (count - 1) * shape.extent;
    constexpr Bytes alignment = alignof(std::max_align_t);
    const Bytes first = (lowest + std::min<Bytes>(0, to_last)) & -alignment;
    // An operation in C may copy whole structs, with their padding.
    memory_.resize(static_cast<std::size_t>(lowest + length + std::max<Bytes>(0, to_last) - first +
                                            alignment));
    origin = reinterpret_cast<Word>(memory_.data()) - static_cast<Word>(first);
  }

  Word origin = 0;

 private:
  std::vector<char> memory_;
};

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): it follows a datatype to those that it was made of.
Shape::Shape(const Channel& channel, Word type)
    : datatype(channel.mpi.handle(type)), width(channel.mpi.width_of(type)) {
  std::int64_t lower_bound = 0;
  channel.extent(datatype, &lower_bound, &extent);
  is_dense = lower_bound == 0 && extent == width && is_made_dense(channel, datatype);
}

int Shape::pack(const Channel& channel, Word array, Elements count, char* packed) const {
  const Bytes length = count * width;
  if (length == 0) return 0;
  if (is_dense) return std::memcpy(packed, as_pointer<const char>(array), length), 0;
  int position = 0;
  return channel.pack(array, static_cast<int>(count), datatype, packed, static_cast<int>(length),
                      &position, channel.self);
}

int Shape::unpack(const Channel& channel, const char* packed, Word array, Elements count) const {
  const Bytes length = count * width;
  if (length == 0) return 0;
  if (is_dense) return std::memcpy(as_pointer<char>(array), packed, length), 0;
  int position = 0;
  return channel.unpack(packed, static_cast<int>(length), &position, array, static_cast<int>(count),
                        datatype, channel.self);
}

int Shape::reduce(const Channel& channel, const char* operands, char* sums, Elements count,
                  Word op) const {
  if (is_dense)
    return channel.reduce_locally(operands, sums, static_cast<int>(count), datatype, op);
  const LooseArray left(channel, *this, count);
  const LooseArray right(channel, *this, count);
  FirstError error;
  error(unpack(channel, operands, left.origin, count));
  error(unpack(channel, sums, right.origin, count));
  error(channel.reduce_locally(left.origin, right.origin, static_cast<int>(count), datatype, op));
  error(pack(channel, right.origin, count, sums));
  return error.code();
}

struct Workspace::Memory {
  Bytes length;
  std::unique_ptr<char[]>
      bytes;  // NOLINT(modernize-avoid-c-arrays): a vector would write to all of it.
};

Workspace::Workspace(Bytes length) {
  std::unique_ptr<Memory> memory(static_cast<Memory*>(spare_workspace.exchange(nullptr)));
  if (!memory || memory->length < length) {
    memory.reset();
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    memory = std::make_unique<Memory>(
        Memory{length, std::make_unique_for_overwrite<char[]>(static_cast<std::size_t>(length))});
  }
  memory_ = memory.release();
}

Workspace::~Workspace() {
  delete (memory_->length > most_kept_workspace
              ? memory_
              : static_cast<Memory*>(spare_workspace.exchange(memory_)));
}

char* Workspace::data() const { return memory_->bytes.get(); }

}  // namespace collcast::profiler
