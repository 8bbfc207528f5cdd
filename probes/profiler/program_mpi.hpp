#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probes/profiler/record/tally.hpp"

// The profiler is built with no MPI, and links none. It finds the program's own as that starts.
namespace collcast::profiler {

/// Any argument of an MPI function. On 64-bit Linux each integer, handle and pointer is passed in
/// one such place, so a call can be passed on without knowing which it is.
using Word = std::uintptr_t;
static_assert(sizeof(Word) == sizeof(std::int64_t));

/// Of a word that was passed as an `int`, only the lower half is set.
inline int as_int(Word word) { return static_cast<int>(word); }

template <typename Target>
Target* as_pointer(Word word) {
  return reinterpret_cast<Target*>(word);  // NOLINT(performance-no-int-to-ptr): it was one.
}

/// The function of this name that the program would call without us; null if there is none.
void* next_function(const char* name);

std::vector<std::string> loaded_files();

/// The library that the program has loaded, if it is Open MPI or has MPICH's binary interface.
class ProgramMpi {
 public:
  /// Null in a process that has no MPI, or another. Ask only once the program has called it.
  static const ProgramMpi* find();

  /// Open MPI's handles are pointers, and MPICH's are `int`s.
  [[nodiscard]] Word handle(Word argument) const {
    return is_open_mpi_ ? argument : static_cast<Word>(as_int(argument));
  }
  [[nodiscard]] Word handle_at(const void* place) const;

  /// Element `index` of an array of handles.
  [[nodiscard]] Word handle_in(Word array, int index) const {
    return handle_at(as_pointer<const char>(array) +
                     index * (is_open_mpi_ ? sizeof(Word) : sizeof(int)));
  }

  [[nodiscard]] Word world() const { return world_; }
  [[nodiscard]] bool is_null_communicator(Word communicator) const;
  [[nodiscard]] bool is_in_place(Word buffer) const;
  /// Whether this rank is the root that a collective's argument names.
  [[nodiscard]] bool is_root(Word communicator, int root) const;
  [[nodiscard]] bool was_spawned() const;
  [[nodiscard]] bool joins_two_groups(Word communicator) const;
  [[nodiscard]] int rank_in(Word communicator) const;
  [[nodiscard]] int size_of(Word communicator) const;
  /// Its size or, if it joins two groups, that of the other.
  [[nodiscard]] int peers_in(Word communicator) const;
  /// Its members' ranks in the world, or those of its other group; nothing if some belong to
  /// another job.
  [[nodiscard]] std::optional<std::vector<int>> world_ranks_of(Word communicator,
                                                               bool is_remote = false) const;
  /// In the order of a neighbourhood collective's buffers. One that is missing is negative.
  struct Neighbours {
    std::vector<int> sources;
    std::vector<int> destinations;
  };
  [[nodiscard]] Neighbours neighbours_in(Word communicator) const;

  [[nodiscard]] bool is_nobody(int rank) const { return rank == (is_open_mpi_ ? -2 : -1); }
  [[nodiscard]] bool is_null_request(Word request) const { return request == null_request_; }
  [[nodiscard]] bool ignores_status(Word status) const { return status == (is_open_mpi_ ? 0 : 1); }
  /// No less than the size of either library's MPI_Status.
  using Status = std::array<std::int64_t, 3>;
  struct Envelope {
    int source = 0;
    int tag = 0;
    bool is_cancelled = false;
  };
  /// Of element `index` of an array of statuses.
  [[nodiscard]] Envelope envelope_in(Word statuses, int index) const;

  /// A key under which each communicator can hold a pointer. Its copies do not inherit that, and
  /// `forget` gets it when the communicator is freed.
  using Forget = int (*)(Word communicator, int key, void* value, void* state);
  [[nodiscard]] int new_key(Forget forget) const;
  [[nodiscard]] void* attribute(Word communicator, int key) const;
  void set_attribute(Word communicator, int key, void* value) const;

  [[nodiscard]] Op op_of(Word op) const;
  /// 0 for MPI_DATATYPE_NULL, which some libraries let an empty call have.
  [[nodiscard]] Bytes width_of(Word datatype) const;
  [[nodiscard]] ElementKind element_of(Word datatype) const;
  /// Whether an argument that MPI ignores is MPI_DATATYPE_NULL or MPI_BYTE, and so safe to read.
  [[nodiscard]] bool is_placeholder(Word datatype) const;

  [[nodiscard]] std::string version() const;
  [[nodiscard]] std::string host() const;

  /// One of its PMPI functions, called past our own.
  struct Function {
    void* address = nullptr;

    template <typename... Arguments>
    int operator()(Arguments... arguments) const {
      return reinterpret_cast<int (*)(Arguments...)>(address)(arguments...);
    }
  };
  [[nodiscard]] Function function(const std::string& name) const;
  /// A predefined handle, by its name after `ompi_mpi_` and its number in MPICH.
  [[nodiscard]] Word constant(const std::string& in_open_mpi, std::uint32_t in_mpich) const;
  [[nodiscard]] bool is_open_mpi() const { return is_open_mpi_; }
  [[nodiscard]] Word byte_type() const { return byte_; }
  [[nodiscard]] bool is_null_datatype(Word datatype) const {
    return handle(datatype) == null_datatype_;
  }
  [[nodiscard]] Word null_request() const { return null_request_; }

  /// How a datatype was made. `Combiner::other` stands for all the ways that may leave gaps.
  enum class Combiner : std::uint8_t { named, copies, other };
  [[nodiscard]] Combiner combiner_of(Word datatype) const;

 private:
  ProgramMpi(void* library, bool is_open_mpi);

  [[nodiscard]] Word global(const std::string& in_open_mpi, std::uint32_t in_mpich) const;
  [[nodiscard]] static int ask(Function question, Word about);

  void* library_;
  bool is_open_mpi_;
  Word world_ = constant("comm_world", 0x44000000);
  Word null_communicator_ = constant("comm_null", 0x04000000);
  Word null_datatype_ = constant("datatype_null", 0x0c000000);
  Word byte_ = constant("byte", 0x4c00010d);
  Word null_request_ = global("ompi_request_null", 0x2c000000);
  std::vector<std::pair<Word, Op>> predefined_ops_;
  Function rank_ = function("Comm_rank");
  Function size_ = function("Comm_size");
  Function remote_size_ = function("Comm_remote_size");
  Function test_inter_ = function("Comm_test_inter");
  Function get_attribute_ = function("Comm_get_attr");
  Function type_size_ = function("Type_size_x");
  Function op_commutes_ = function("Op_commutative");
  Function envelope_ = function("Type_get_envelope");
  Function large_envelope_ = function("Type_get_envelope_c");
  Function test_cancelled_ = function("Test_cancelled");
  Function type_name_ = function("Type_get_name");
};

}  // namespace collcast::profiler
