#include "probes/profiler/program_mpi.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <numeric>

namespace collcast::profiler {
namespace {

/// No less than the longest host name and version text of either library.
constexpr std::size_t longest_text = 8192;

Dl_info place_of(const void* symbol) {
  Dl_info place{.dli_fname = ""};
  dladdr(symbol, &place);
  return place;
}

}  // namespace

std::vector<std::string> loaded_files() {
  std::vector<std::string> files;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &files);
  return files;
}

void* next_function(const char* name) {
  if (void* const global = dlsym(RTLD_NEXT, name)) return global;
  // Python loads a module's libraries for that module alone, where RTLD_NEXT does not look.
  const void* const own_base = place_of(&longest_text).dli_fbase;
  for (const std::string& file : loaded_files()) {
    void* const object = file.empty() ? nullptr : dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    void* const found = dlsym(object, name);
    dlclose(object);
    if (found != nullptr && place_of(found).dli_fbase != own_base) return found;
  }
  return nullptr;
}

const ProgramMpi* ProgramMpi::find() {
  static const ProgramMpi* const found = []() -> const ProgramMpi* {
    const std::string_view file = place_of(next_function("PMPI_Comm_rank")).dli_fname;
    // MPI 5's standard interface, which both libraries also offer, has other handles.
    if (file.empty() || file.substr(file.rfind('/') + 1).starts_with("libmpi_abi")) return nullptr;
    void* const library = dlopen(std::string(file).c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return nullptr;
    if (dlsym(library, "ompi_mpi_comm_world") != nullptr) return new ProgramMpi(library, true);
    return dlsym(library, "MPIR_Dup_fn") != nullptr ? new ProgramMpi(library, false) : nullptr;
  }();
  return found;
}

ProgramMpi::ProgramMpi(void* library, bool is_open_mpi)
    : library_(library), is_open_mpi_(is_open_mpi) {
  using enum Op;
  // In the order of MPICH's numbers.
  constexpr auto ops = std::to_array<std::pair<const char*, Op>>({{"max", max},
                                                                  {"min", min},
                                                                  {"sum", sum},
                                                                  {"prod", product},
                                                                  {"land", logical},
                                                                  {"band", bitwise},
                                                                  {"lor", logical},
                                                                  {"bor", bitwise},
                                                                  {"lxor", logical},
                                                                  {"bxor", bitwise},
                                                                  {"minloc", min},
                                                                  {"maxloc", max}});
  std::uint32_t number = 0x58000001;
  for (const auto& [name, op] : ops)
    predefined_ops_.emplace_back(constant(std::string("op_") + name, number++), op);
}

ProgramMpi::Function ProgramMpi::function(const std::string& name) const {
  return {dlsym(library_, ("PMPI_" + name).c_str())};
}

Word ProgramMpi::global(const std::string& in_open_mpi, std::uint32_t in_mpich) const {
  if (!is_open_mpi_) return handle(in_mpich);
  // A program that names one of these has its own copy of it, which the library then uses too.
  const void* const copy = dlsym(RTLD_DEFAULT, in_open_mpi.c_str());
  return reinterpret_cast<Word>(copy != nullptr ? copy : dlsym(library_, in_open_mpi.c_str()));
}

Word ProgramMpi::constant(const std::string& in_open_mpi, std::uint32_t in_mpich) const {
  return global("ompi_mpi_" + in_open_mpi, in_mpich);
}

int ProgramMpi::ask(Function question, Word about) {
  int answer = 0;
  question(about, &answer);
  return answer;
}

Word ProgramMpi::handle_at(const void* place) const {
  Word pointer = 0;
  int number = 0;
  if (is_open_mpi_) {
    std::memcpy(&pointer, place, sizeof pointer);
  } else {
    std::memcpy(&number, place, sizeof number);
  }
  return is_open_mpi_ ? pointer : static_cast<Word>(number);
}

bool ProgramMpi::is_null_communicator(Word communicator) const {
  return handle(communicator) == null_communicator_;
}

bool ProgramMpi::is_in_place(Word buffer) const {
  return buffer == static_cast<Word>(is_open_mpi_ ? 1 : -1);
}

bool ProgramMpi::is_root(Word communicator, int root) const {
  const int mpi_root = is_open_mpi_ ? -4 : -3;
  return root == (joins_two_groups(communicator) ? mpi_root : rank_in(communicator));
}

bool ProgramMpi::was_spawned() const {
  Word parent = 0;
  function("Comm_get_parent")(&parent);
  return handle_at(&parent) != null_communicator_;
}

bool ProgramMpi::joins_two_groups(Word communicator) const {
  return ask(test_inter_, communicator) != 0;
}

int ProgramMpi::rank_in(Word communicator) const { return ask(rank_, communicator); }

int ProgramMpi::size_of(Word communicator) const { return ask(size_, communicator); }

int ProgramMpi::peers_in(Word communicator) const {
  return joins_two_groups(communicator) ? ask(remote_size_, communicator) : size_of(communicator);
}

std::optional<std::vector<int>> ProgramMpi::world_ranks_of(Word communicator,
                                                           bool is_remote) const {
  std::vector<int> ranks(
      static_cast<std::size_t>(is_remote ? peers_in(communicator) : size_of(communicator)));
  std::iota(ranks.begin(), ranks.end(), 0);
  if (handle(communicator) == world_) return ranks;
  Word members = 0;
  Word all = 0;
  function(is_remote ? "Comm_remote_group" : "Comm_group")(communicator, &members);
  function("Comm_group")(world_, &all);
  std::vector<int> in_world(ranks.size());
  function("Group_translate_ranks")(handle_at(&members), static_cast<int>(ranks.size()),
                                    ranks.data(), handle_at(&all), in_world.data());
  for (Word* const group : {&members, &all}) function("Group_free")(group);
  // MPI_UNDEFINED is negative.
  return std::ranges::min(in_world) < 0 ? std::nullopt : std::optional(in_world);
}

ProgramMpi::Neighbours ProgramMpi::neighbours_in(Word communicator) const {
  const int topology = ask(function("Topo_test"), communicator);
  const int cartesian = is_open_mpi_ ? 1 : 2;
  const int distributed = 3;
  Neighbours found;
  if (topology == cartesian) {
    for (int axis = 0, axes = ask(function("Cartdim_get"), communicator); axis < axes; ++axis) {
      int below = 0;
      int above = 0;
      function("Cart_shift")(communicator, axis, 1, &below, &above);
      found.sources.insert(found.sources.end(), {below, above});
    }
    found.destinations = found.sources;
    return found;
  }
  int inward = 0;
  if (topology != distributed) {
    function("Graph_neighbors_count")(communicator, rank_in(communicator), &inward);
    found.sources.resize(static_cast<std::size_t>(inward));
    if (inward > 0)
      function("Graph_neighbors")(communicator, rank_in(communicator), inward,
                                  found.sources.data());
    found.destinations = found.sources;
    return found;
  }
  int outward = 0;
  int is_weighted = 0;
  function("Dist_graph_neighbors_count")(communicator, &inward, &outward, &is_weighted);
  // One more, so that no array is null.
  std::vector<int> weights(static_cast<std::size_t>(std::max(inward, outward)) + 1);
  found = {weights, weights};
  function("Dist_graph_neighbors")(communicator, inward, found.sources.data(), weights.data(),
                                   outward, found.destinations.data(), weights.data());
  found.sources.resize(static_cast<std::size_t>(inward));
  found.destinations.resize(static_cast<std::size_t>(outward));
  return found;
}

ProgramMpi::Envelope ProgramMpi::envelope_in(Word statuses, int index) const {
  // Open MPI's status starts with the source and the tag. MPICH's has two words of count first.
  const int* const status = as_pointer<const int>(statuses) + index * (is_open_mpi_ ? 6 : 5);
  const int* const source = status + (is_open_mpi_ ? 0 : 2);
  return {source[0], source[1], ask(test_cancelled_, reinterpret_cast<Word>(status)) != 0};
}

int ProgramMpi::new_key(Forget forget) const {
  const auto decline_copy =
      +[](Word, int, void*, void*, void*, int* is_copied) { return *is_copied = 0; };
  int key = 0;
  function("Comm_create_keyval")(decline_copy, forget, &key, static_cast<void*>(nullptr));
  return key;
}

void* ProgramMpi::attribute(Word communicator, int key) const {
  void* value = nullptr;
  int is_set = 0;
  get_attribute_(communicator, key, &value, &is_set);
  return is_set != 0 ? value : nullptr;
}

void ProgramMpi::set_attribute(Word communicator, int key, void* value) const {
  function("Comm_set_attr")(communicator, key, value);
}

Op ProgramMpi::op_of(Word op) const {
  const auto known = std::ranges::find(predefined_ops_, handle(op), &std::pair<Word, Op>::first);
  if (known != predefined_ops_.end()) return known->second;
  return ask(op_commutes_, op) != 0 ? Op::user : Op::noncommutative;
}

Bytes ProgramMpi::width_of(Word datatype) const {
  Bytes width = 0;
  if (handle(datatype) != null_datatype_) type_size_(datatype, &width);
  return width;
}

ProgramMpi::Combiner ProgramMpi::combiner_of(Word datatype) const {
  std::array<std::int64_t, 4> lengths{};
  auto& [integers, addresses, counts, datatypes] = lengths;
  int combiner = 0;
  // The older function fails on a type that was made with large counts.
  if (large_envelope_.address != nullptr) {
    large_envelope_(datatype, &integers, &addresses, &counts, &datatypes, &combiner);
  } else {
    envelope_(datatype, &integers, &addresses, &datatypes, &combiner);
  }
  // In both libraries, MPI_COMBINER_DUP and MPI_COMBINER_CONTIGUOUS follow MPI_COMBINER_NAMED.
  const int after_named = combiner - (is_open_mpi_ ? 0 : 1);
  return after_named == 0                  ? Combiner::named
         : after_named <= 2 && counts == 0 ? Combiner::copies
                                           : Combiner::other;
}

// By name, since which of Fortran's types exist depends on how the library was built.
ElementKind ProgramMpi::element_of(Word datatype) const {
  if (handle(datatype) == null_datatype_) return ElementKind::none;
  if (combiner_of(datatype) != Combiner::named) return ElementKind::derived;
  int length = 0;
  constexpr std::size_t longest_name = 256;
  std::array<char, longest_name> letters{};
  type_name_(datatype, letters.data(), &length);
  const std::string_view name(letters.data());
  const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
  if (name.starts_with("MPI_2") || (name.ends_with("_INT") && name != "MPI_INT"))
    return ElementKind::pair;
  if (has("COMPLEX")) return ElementKind::complex;
  return has("DOUBLE") || has("REAL") || has("FLOAT") ? ElementKind::real : ElementKind::integer;
}

bool ProgramMpi::is_placeholder(Word datatype) const {
  return handle(datatype) == null_datatype_ || handle(datatype) == byte_;
}

std::string ProgramMpi::version() const {
  std::string text(longest_text, '\0');
  int length = 0;
  function("Get_library_version")(text.data(), &length);
  return text.substr(0, text.find_first_of(std::string(",\n\0", 3)));
}

std::string ProgramMpi::host() const {
  std::array<char, longest_text> name{};
  int length = 0;
  function("Get_processor_name")(name.data(), &length);
  return name.data();
}

}  // namespace collcast::profiler
