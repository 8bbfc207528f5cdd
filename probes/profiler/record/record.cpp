#include "probes/profiler/record/record.hpp"

#include <unistd.h>

#include <string>

namespace collcast::profiler {
namespace {

constexpr std::int64_t snapshot_bytes = 384 * kibibyte;
/// A multiple of any page and stripe, so that no two nodes write to the same one.
constexpr std::int64_t part_bytes = 4 * mebibyte;
static_assert(2 * snapshot_bytes + most_stamps * sizeof(Stamp) <= part_bytes);
constexpr std::size_t most_counters = 700;
static_assert(kibibyte + most_groups * sizeof(MemberRow) + Tally::most_rows * sizeof(TallyRow) +
                  most_counters * sizeof(CounterRow) <=
              snapshot_bytes);

/// Raise it with any change to the structs, so that another build's records are not misread.
constexpr std::uint64_t layout_version = 1;

struct Frame {
  std::uint64_t checksum = 0;
  std::uint64_t bytes = 0;
};

std::uint64_t checksum_of(std::string_view bytes) {
  std::uint64_t sum = layout_version;
  for (const char byte : bytes) sum = mix(sum, static_cast<unsigned char>(byte));
  return sum;
}

template <typename Plain>
void put(std::string& bytes, const Plain& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename Plain>
void put(std::string& bytes, const std::vector<Plain>& values) {
  put(bytes, values.size());
  for (const Plain& value : values) put(bytes, value);
}

template <typename Plain>
void take(std::string_view& bytes, Plain& value) {
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
}

template <typename Plain>
void take(std::string_view& bytes, std::vector<Plain>& values) {
  std::size_t count = 0;
  take(bytes, count);
  values.resize(count);
  for (Plain& value : values) take(bytes, value);
}

bool write_at(int file, std::int64_t place, std::span<const std::byte> bytes) {
  return pwrite(file, bytes.data(), bytes.size(), place) == std::ssize(bytes);
}

bool read_at(int file, std::int64_t place, std::span<std::byte> bytes) {
  return pread(file, bytes.data(), bytes.size(), place) == std::ssize(bytes);
}

}  // namespace

RecordPart::RecordPart(int file, Rank rank) : file_(file), start_(rank * part_bytes) {}

Rank RecordPart::parts_in(std::int64_t file_bytes) {
  return static_cast<Rank>(ceil_div(file_bytes, part_bytes));
}

void RecordPart::write(Snapshot snapshot, std::span<const Stamp> new_stamps) {
  if (write_at(file_, start_ + 2 * snapshot_bytes + stamps_ * sizeof(Stamp),
               std::as_bytes(new_stamps)))
    stamps_ += new_stamps.size();
  snapshot.facts.stamps = stamps_;
  std::string body;
  put(body, snapshot.facts);
  put(body, snapshot.groups);
  put(body, snapshot.rows);
  put(body, snapshot.counters);
  put(body, snapshot.mixed);
  std::string framed;
  put(framed, Frame{checksum_of(body), body.size()});
  framed += body;
  if (write_at(file_, start_ + next_copy_ * snapshot_bytes, std::as_bytes(std::span(framed))))
    next_copy_ = 1 - next_copy_;
}

std::optional<Snapshot> RecordPart::read_copy(int copy) const {
  const std::int64_t place = start_ + copy * snapshot_bytes;
  Frame frame;
  if (!read_at(file_, place, std::as_writable_bytes(std::span(&frame, 1))) ||
      frame.bytes > snapshot_bytes)
    return std::nullopt;
  std::string body(frame.bytes, ' ');
  if (!read_at(file_, place + sizeof frame, std::as_writable_bytes(std::span(body))) ||
      checksum_of(body) != frame.checksum)
    return std::nullopt;
  Snapshot snapshot;
  std::string_view rest = body;
  take(rest, snapshot.facts);
  take(rest, snapshot.groups);
  take(rest, snapshot.rows);
  take(rest, snapshot.counters);
  take(rest, snapshot.mixed);
  return snapshot;
}

std::optional<Snapshot> RecordPart::read_snapshot() const {
  std::optional<Snapshot> first = read_copy(0);
  std::optional<Snapshot> second = read_copy(1);
  const bool is_second = second && (!first || second->facts.written_s > first->facts.written_s);
  return std::move(is_second ? second : first);
}

std::vector<Stamp> RecordPart::read_stamps(const RankFacts& facts) const {
  std::vector<Stamp> stamps(facts.stamps);
  if (!read_at(file_, start_ + 2 * snapshot_bytes, std::as_writable_bytes(std::span(stamps))))
    stamps.clear();
  return stamps;
}

}  // namespace collcast::profiler
