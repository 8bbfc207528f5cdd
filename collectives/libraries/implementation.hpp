#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "collectives/algorithms/catalogue.hpp"
#include "collectives/algorithms/choice.hpp"
#include "collectives/libraries/table_format.hpp"
#include "models/vocabulary.hpp"

namespace collcast {

/// Everything that we know of one library. What a library does not override describes one whose
/// algorithms and defaults are not public.
class Implementation {
 public:
  struct Identity {
    Library usual;           ///< With the version that is meant when none is given.
    std::string_view title;  ///< As its makers write it.
    /// Text in a banner that gives away a vendor's derivative, whatever the banner starts with.
    std::string_view mark;
  };

  /// The library's name for the algorithm that the catalogue calls `ours`.
  struct Naming {
    Collective collective;
    std::string_view ours;
    std::string_view own;
    std::optional<int> number;
    int since = 0;
  };

  /// Where libraries run one algorithm in different ways.
  struct Habits {
    bool binomial_starts_nearest = false;  ///< A binomial Bcast serves its nearest child first.
    bool falls_back_to_linear = false;     ///< When a vector is too short to halve.
  };

  /// How far one launch of the probe can force algorithms.
  enum class Forcing : std::uint8_t { none, per_launch, per_communicator };
  enum class Path : std::uint8_t { within_node, between_nodes };

  /// A new size up to which messages are sent with no handshake.
  struct EagerLimit {
    Path path = Path::between_nodes;
    Bytes bytes = 0;
    bool is_lowered = false;
  };

  /// A control variable of MPI_T, and the value of it that makes a non-blocking call run the
  /// algorithm that the catalogue calls `ours`. That is right for any datatypes, and for any
  /// predefined operation on at least as many elements as ranks.
  struct Control {
    Collective collective;
    std::string_view ours;
    std::string_view variable;
    /// As the variable's description has it, at the start of a line; the first line after the title
    /// is value 0. It is not used if there is a `number`.
    std::string_view own;
    std::optional<int> number;
    std::array<int, 3> since{};  ///< The first release in which it is right.
  };

  explicit Implementation(Identity own) : identity(own) {}
  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;
  virtual ~Implementation() = default;

  // Its algorithms.

  [[nodiscard]] virtual std::vector<Naming> names() const { return {}; }
  [[nodiscard]] virtual Habits habits() const { return {}; }
  /// The algorithm in the form that the library runs, with only the options that it passes on.
  [[nodiscard]] virtual Schedule build(const Algorithm& entry, Problem problem) const;
  /// A GPU library's algorithms, which are not in the catalogue.
  [[nodiscard]] virtual const std::vector<Algorithm>& gpu_algorithms() const;
  /// Why the library would not run this; nothing if it would.
  [[nodiscard]] virtual std::optional<std::string> objection_to(const Algorithm& entry,
                                                                const Problem& problem) const;

  /// What a program must be like for `choice` to be right in it, once the library is made to run
  /// that. Nothing if it can break an ordinary program too. Unless it overrides this, a library
  /// tests nothing before it runs an algorithm, and cuts a buffer by the elements of its datatype.
  [[nodiscard]] virtual std::optional<Premises> premises_of(const Problem& problem,
                                                            const Choice& choice) const;

  // Its default.

  [[nodiscard]] virtual bool knows_default(const Library& library, Collective collective) const;
  /// What runs when nothing is forced, for the problem's version, layout and loaded rules.
  [[nodiscard]] virtual Schedule default_schedule(const Problem& problem) const;
  /// What the non-blocking call runs. No table reaches it.
  [[nodiscard]] virtual Schedule nonblocking_schedule(const Problem& problem,
                                                      bool /*is_in_place*/) const {
    return default_schedule(problem);
  }
  /// The sizes at which the default may change.
  [[nodiscard]] virtual std::vector<Bytes> switch_points(const Problem& problem) const;
  /// What stands in for a default that is not known, in words.
  [[nodiscard]] virtual std::string assumed_default(const Problem& problem) const;

  // Its settings. Each is empty where none is known.

  [[nodiscard]] virtual std::vector<Control> nonblocking_controls() const { return {}; }
  [[nodiscard]] virtual Forcing forcing() const { return Forcing::none; }
  /// Makes every call of the problem's collective run `choice`.
  [[nodiscard]] virtual Environment forcing_environment(const Problem& problem,
                                                        const Choice& choice) const;
  [[nodiscard]] virtual Environment eager_limit_environment(const Library& library,
                                                            const EagerLimit& limit) const;
  /// Rules out TCP between nodes, so that a job uses the fast network or says why it cannot.
  [[nodiscard]] virtual Environment fast_transport_environment(const Library& library) const;
  /// Lets the launcher start a job as root, as in a container.
  [[nodiscard]] virtual Environment root_environment() const { return {}; }
  /// What to put straight after the program `launcher`, so that ranks on other nodes get
  /// `environment`.
  [[nodiscard]] virtual std::vector<std::string> forwarding_arguments(
      std::string_view launcher, const Environment& environment) const;

  // Its table.

  [[nodiscard]] virtual std::optional<TableFormat> table_format(const Library& library) const;
  /// The forms of one of its algorithms that a rule can name.
  [[nodiscard]] virtual std::vector<Choice> table_choices(const Library& library,
                                                          const Algorithm& entry) const;
  /// What any rule for the collective assumes of a program, whichever algorithm it names.
  [[nodiscard]] virtual Premises premises_of_rules(Collective /*collective*/) const { return {}; }
  /// False where the default may run something that has no schedule here, so that no rule is known
  /// to beat it.
  [[nodiscard]] virtual bool takes_rules(const Problem& /*problem*/) const { return true; }
  /// The collectives whose defaults are built from the problem's, and so follow its rules too.
  [[nodiscard]] virtual std::vector<Collective> also_governed(const Problem& problem) const;

  const Identity identity;
};

/// Every library that has a folder here.
const std::vector<const Implementation*>& implementations();

const Implementation& implementation_of(const Library& library);

/// Why the default of this call is only assumed; nothing if it is known.
std::optional<std::string> default_caveat(const Problem& problem);

/// `export NAME=VALUE ...` for a POSIX shell; empty if there is nothing to set.
std::string export_line(const Environment& environment);

/// `text` as one word of a POSIX shell.
std::string shell_word(const std::string& text);

}  // namespace collcast
