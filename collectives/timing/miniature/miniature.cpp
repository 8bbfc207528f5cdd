#include "collectives/timing/miniature/miniature.hpp"

#include <numeric>
#include <utility>

#include "collectives/timing/miniature/repetition.hpp"

namespace collcast {
namespace {

/// What a miniature leaves out, from the least harmful to the most.
enum class Difficulty : std::uint8_t {
  like_nodes,      ///< Nothing is shared, or every node does the same.
  unlike_nodes,    ///< Ranks share a node's link or memory, and the nodes differ.
  shared_links,    ///< Nodes share the network's links.
  unseen_sharing,  ///< A sample hardly shows what is shared.
};
/// For each of those. tests/bench/estimates.cpp checks them.
constexpr std::array error_bounds = {0.1, 0.35, 0.5, 0.75};
/// Where nodes share more than a sample shows well, a miniature takes every node while that needs
/// up to so many times its budget.
constexpr double most_overrun = 8;
/// Whoever asks for the receiver rule wants LogGOPSim's very number.
constexpr double held_overrun = 16;

/// A deeper one is a chain.
constexpr std::size_t deepest_tree = 32;

class Miniature {
 public:
  Miniature(const Physics& physics, Model model, const Schedule& schedule, double messages)
      : schedule_(schedule),
        pricer_(physics, model, schedule, Tape::Mode::shared),
        rough_pricer_(physics, model, schedule, Tape::Mode::off),
        tiling_(schedule),
        budget_(messages),
        parts_(schedule.phases.size()) {}

  std::optional<Timing> run() {
    if (!choose_sample()) return std::nullopt;
    weights_ = sample().weights();
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      parts_[index].participants = sample().participants_in(schedule_.phases[index]);
      add_folds(index);
    }
    const double total = std::accumulate(weights_.begin(), weights_.end(), 0.0);
    for (double& weight : weights_) weight /= total;

    Tape& tape = pricer_.tape();
    const Outcome longer = play_without(nullptr);
    Outcome whole = longer;
    for (const Fold& fold : folds_) {
      const Outcome shorter = play_without(&fold);
      const auto grow = [&](Clock& clock, Clock Outcome::*measure) {
        if ((longer.*measure).us > (shorter.*measure).us)
          clock = tape.extend(clock, shorter.*measure, longer.*measure, fold.times);
      };
      grow(whole.slowest, &Outcome::slowest);
      grow(whole.mean, fold.holds_everyone ? &Outcome::slowest : &Outcome::mean);
    }
    if (whole.mean.us > 0)
      whole.mean = tape.extend(whole.mean, {}, whole.mean, sampling_bias_us() / whole.mean.us);
    const std::array mean = {schedule_.channels || whole.mean.us > whole.slowest.us ? whole.slowest
                                                                                    : whole.mean};
    Timing timing = tape.summarise(whole.slowest, mean);
    const auto is_complete = [](const Part& part) { return part.repetition.kept == 1; };
    if (sample().is_whole() && std::ranges::all_of(parts_, is_complete)) return timing;
    timing.method = Method::estimate;
    timing.error_bound = error_bounds.at(static_cast<std::size_t>(difficulty()));
    return timing;
  }

 private:
  struct Part {
    Repetition repetition;
    std::optional<Rank> hub;
    std::optional<TreeTimes> times;
    std::vector<Participant> participants;
    std::vector<bool> thinned;  ///< The actors that a hub passes over in the shorter run.
  };
  /// Something of which the miniature has too few: steps, segments or the members that a hub
  /// serves. A run with still fewer shows what they cost, and `times` as many are missing.
  struct Fold {
    bool thins_hubs;
    double times;
    bool holds_everyone;  ///< In time, the slowest rank sets the pace of all.
    std::vector<std::size_t> phases;
  };
  struct Outcome {
    Clock slowest;
    Clock mean;
  };

  [[nodiscard]] const Sample& sample() const { return *sample_; }

  /// Plans every phase for ranks that may each send `room` messages; returns how many all then do.
  double shorten_all(double room) {
    double messages = 0;
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      const Phase& phase = schedule_.phases[index];
      parts_[index].repetition = shorten(phase, tiling_, room);
      messages += messages_of(phase) * parts_[index].repetition.kept;
    }
    return messages;
  }

  bool choose_sample() {
    const bool has_links = pricer_.topology().shared_fabric() != nullptr;
    const Rank tiles = tiling_.count();
    const double per_tile = std::max(1.0, shorten_all(0) / tiles);
    const bool can_sample = std::ranges::all_of(schedule_.phases, [](const Phase& phase) {
      const auto* const listed = std::get_if<Explicit>(&phase.rule);
      return listed == nullptr || (listed->write_resized && phase.map.groups == 1);
    });
    // Unlike nodes need a few to stand for them, and counting rivals for links is slow.
    const double fewest = is_symmetric() ? 1 : 8;
    const double most = has_like_nodes() ? 2 : (has_links ? 64 : 256);
    const auto others =
        static_cast<Rank>(std::clamp(budget_ / per_tile, std::min(fewest, most), most));
    // Everyone is worth half as much again as a sample.
    const double affordable =
        1.5 * std::max<double>(others, has_like_nodes() ? 0 : budget_ / per_tile);
    if (can_sample && tiles > affordable + 2) find_special_tiles();
    if (special_.empty() || tiles <= affordable + static_cast<double>(special_.size()) ||
        (difficulty() >= Difficulty::shared_links &&
         per_tile * tiles * pricer_.topology().route_length() / 2 <=
             (pricer_.holds_receivers() ? held_overrun : most_overrun) * budget_)) {
      sample_.emplace(schedule_);
      special_.clear();
      for (Part& part : parts_) part.times.reset(), part.hub.reset();
    } else {
      sample_.emplace(schedule_, special_, others);
    }
    const auto busy_phases =
        std::ranges::count_if(parts_, [](const Part& part) { return part.repetition.kept < 1; });
    const double share = static_cast<double>(sample().ranks()) / schedule_.problem.ranks();
    const double room =
        budget_ / sample().ranks() / std::max(1.0, static_cast<double>(busy_phases));
    return shorten_all(room) * share <= max_listed_messages;
  }

  /// The hard cases are slices of a node, trees whose edges meet on links at times that differ from
  /// node to node, and the receiver rule, under which a few ranks' delays pile up.
  [[nodiscard]] Difficulty difficulty() const {
    const Topology& topology = pricer_.topology();
    const bool has_links = topology.shared_fabric() != nullptr;
    const auto is_hard = [&](const Part& part) {
      return part.times && part.times->longest_path().size() <= deepest_tree &&
             (part.times->is_interleaved() || has_links);
    };
    if (!special_.empty() && pricer_.holds_receivers()) return Difficulty::unseen_sharing;
    if (!topology.has_sharing()) return Difficulty::like_nodes;
    if (!special_.empty() && (tiling_.splits_nodes() || std::ranges::any_of(parts_, is_hard)))
      return Difficulty::unseen_sharing;
    if (has_links) return Difficulty::shared_links;
    return has_like_nodes() ? Difficulty::like_nodes : Difficulty::unlike_nodes;
  }

  [[nodiscard]] bool is_symmetric() const {
    return std::ranges::all_of(schedule_.phases, [](const Phase& phase) {
      const auto* const steps = std::get_if<Steps>(&phase.rule);
      return phase.members() < 2 || std::holds_alternative<LocalCopy>(phase.rule) ||
             (steps != nullptr && steps->symmetry);
    });
  }

  /// Whether every node does just what every other does.
  [[nodiscard]] bool has_like_nodes() const {
    const Rank size = tiling_.size();
    const auto repeats = [&](const Phase& phase) {
      const auto* const steps = std::get_if<Steps>(&phase.rule);
      if (phase.members() < 2) return true;
      if (phase.map.rank_of || phase.members() != schedule_.endpoints()) return false;
      if (steps == nullptr || !steps->symmetry) return steps == nullptr;
      Rank rest = size;
      while (steps->symmetry->radix > 1 && rest % steps->symmetry->radix == 0)
        rest /= steps->symmetry->radix;
      return size % steps->symmetry->period == 0 && (steps->symmetry->radix == 0 || rest == 1);
    };
    return is_symmetric() && pricer_.topology().period() <= size &&
           schedule_.problem.ranks() % size == 0 && std::ranges::all_of(schedule_.phases, repeats);
  }

  void add_special(Rank endpoint) {
    if (const Rank tile = tiling_.tile_of(endpoint); tile != nobody) special_.insert(tile);
  }

  /// The tiles that no other can stand for.
  void find_special_tiles() {
    add_special(0);
    if (has_like_nodes()) return;
    add_special(schedule_.problem.ranks() - 1);
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      const Phase& phase = schedule_.phases[index];
      Part& part = parts_[index];
      if (phase.members() == 0) continue;
      add_special(phase.map(0, 0));
      add_special(phase.map(phase.map.groups - 1, phase.members() - 1));
      if (const auto* const listed = std::get_if<Explicit>(&phase.rule)) part.hub = listed->hub;
      if (const auto* const tree = std::get_if<Tree>(&phase.rule);
          tree != nullptr && tiling_.is_spanned_by(phase))
        study_tree(phase, *tree, part);
      if (const auto* const steps = std::get_if<Steps>(&phase.rule);
          steps != nullptr && !steps->symmetry && tiling_.is_spanned_by(phase))
        add_one_flow_of_each_lane(phase, *steps, part.repetition.cut);
      if (part.hub) add_special(phase.map(0, *part.hub));
    }
  }

  void study_tree(const Phase& phase, const Tree& rule, Part& part) {
    // A star of fewer members has all its edges simulated, like any other tree's.
    constexpr Rank widest_plain_star = 64;
    std::vector<Rank> children;
    rule.shape.children(rule.shape.top, children);
    const bool is_wide_star =
        std::ssize(children) + 1 >= rule.shape.members && rule.shape.members > widest_plain_star;
    if (phase.map.groups == 1 &&
        (is_wide_star || tiling_.tile_of(phase.map(0, rule.shape.top)) == nobody)) {
      part.hub = rule.shape.top;
      return;
    }
    std::vector<Rank> path;
    for (const Rank rank : part.times.emplace(rough_pricer_, phase, rule).longest_path()) {
      if (path.empty() || tiling_.tile_of(rank) != tiling_.tile_of(path.back()))
        path.push_back(rank);
    }
    // The ends of a chain show its pace.
    constexpr std::ptrdiff_t chain_end = 3;
    if (path.size() > deepest_tree) path.erase(path.begin() + chain_end, path.end() - chain_end);
    for (const Rank rank : path) add_special(rank);
  }

  /// So that whatever enters the sample in a lane has a sampled sender to keep time with.
  void add_one_flow_of_each_lane(const Phase& phase, const Steps& rule, const Abridgement& cut) {
    constexpr Rank most_tried = 256;
    for (std::int64_t step = 0; step < rule.steps; ++step) {
      if (step == cut.skip_from) step += cut.skipped;
      for (Rank lane = 0, lanes = rule.lanes_in(step); lane < lanes; ++lane) {
        const Stride senders = rule.senders ? rule.senders(step, lane) : Stride{};
        const Rank end = std::min(senders.end, rule.members);
        for (Rank member = senders.first, tried = 0; member < end && tried < most_tried;
             member += senders.stride, ++tried) {
          const Rank target = rule.move(step, lane, member).to;
          if (target == nobody) continue;
          add_special(phase.map(0, member));
          add_special(phase.map(0, target));
          break;
        }
      }
    }
  }

  void add_fold(const Fold& fold) {
    const auto alike = std::ranges::find_if(folds_, [&](const Fold& other) {
      return other.thins_hubs == fold.thins_hubs && other.times == fold.times &&
             other.holds_everyone == fold.holds_everyone;
    });
    if (alike == folds_.end()) return folds_.push_back(fold);
    alike->phases.push_back(fold.phases.front());
  }

  void add_folds(std::size_t index) {
    const Phase& phase = schedule_.phases[index];
    Part& part = parts_[index];
    if (const Repetition& repetition = part.repetition; repetition.stretch > 0) {
      const auto* const steps = std::get_if<Steps>(&phase.rule);
      add_fold(
          {false,
           static_cast<double>(repetition.cut.skipped) / static_cast<double>(repetition.stretch),
           steps != nullptr && steps->symmetry,
           {index}});
    }
    // A switch takes no longer for more members.
    const Rank hub_tile = part.hub ? tiling_.tile_of(phase.map(0, *part.hub)) : nobody;
    if (hub_tile == nobody) return;
    part.thinned.resize(static_cast<std::size_t>(sample().actors()));
    double thinned = 0;
    const Participant* kept = nullptr;
    for (const Participant& participant : part.participants) {
      const Rank tile = tiling_.tile_of(participant.rank);
      if (tile == hub_tile) continue;
      if (kept == nullptr) {
        kept = &participant;
        continue;
      }
      part.thinned[participant.actor] = true;
      ++thinned;
      // The mean is over the ranks that both runs have. A leader takes its node with it.
      const bool leads = phase.members() <= tiling_.count();
      const Rank first = participant.actor - (leads ? tiling_.position_of(participant.rank) : 0);
      for (Rank actor = first;
           actor < std::min(sample().ranks(), first + (leads ? tiling_.size() : 1)); ++actor)
        weights_[kept->actor] += std::exchange(weights_[actor], 0);
      kept = nullptr;
    }
    if (thinned > 0)
      add_fold({true,
                static_cast<double>(phase.members() - std::ssize(part.participants)) / thinned,
                false,
                {index}});
  }

  Outcome play_without(const Fold* fold) {
    ScriptWriter writer(pricer_, sample());
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      const Part& part = parts_[index];
      Abridgement cut = part.repetition.cut;
      cut.has_hub = part.hub.has_value();
      cut.times = part.times ? &*part.times : nullptr;
      if (fold != nullptr && std::ranges::binary_search(fold->phases, index)) {
        if (fold->thins_hubs) cut.absent = &part.thinned;
        if (!fold->thins_hubs) cut.skipped += part.repetition.stretch;
      }
      writer.write(schedule_.phases[index], part.participants, cut);
    }
    const std::vector<Clock> finishes = play(pricer_, writer.take(), sample().ranks());
    Outcome outcome{.mean = pricer_.tape().blend(finishes, weights_)};
    for (const Clock& finish : finishes) outcome.slowest = later(outcome.slowest, finish);
    return outcome;
  }

  /// If a tree is the last to cross nodes, its rough times show how much later all its members
  /// finish than the sampled ones.
  [[nodiscard]] double sampling_bias_us() const {
    for (std::size_t index = parts_.size(); index-- > 0;) {
      const Phase& phase = schedule_.phases[index];
      const Part& part = parts_[index];
      if (!part.times && (phase.members() < 2 || std::holds_alternative<LocalCopy>(phase.rule) ||
                          !tiling_.is_spanned_by(phase)))
        continue;
      if (!part.times) break;
      double sampled_us = 0;
      double weight = 0;
      for (const Participant& participant : part.participants) {
        if (participant.actor >= sample().ranks()) continue;
        sampled_us += weights_[participant.actor] * (*part.times)[participant.member].finish_us;
        weight += weights_[participant.actor];
      }
      if (weight == 0) break;
      const double all_us = part.times->mean_finish_us();
      // Leaders that spread their data pass their lateness on to everyone.
      return (all_us - sampled_us / weight) * (std::get<Tree>(phase.rule).upward ? weight : 1);
    }
    return 0;
  }

  const Schedule& schedule_;
  Pricer pricer_;
  Pricer rough_pricer_;
  Tiling tiling_;
  double budget_;
  std::vector<Part> parts_;  ///< One for each phase.
  std::set<Rank> special_;
  std::optional<Sample> sample_;
  std::vector<double> weights_;
  std::vector<Fold> folds_;
};

}  // namespace

std::optional<Timing> simulate_in_miniature(const Physics& physics, Model model,
                                            const Schedule& schedule, double messages) {
  return Miniature(physics, model, schedule, messages).run();
}

}  // namespace collcast
