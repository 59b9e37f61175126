// The counters say how long a GPU was idle, and the stacks what the host did in the same seconds. They do not say which
// sample met an idle GPU. So the idle time goes first to what launches nothing, then to what also waits for the GPU,
// and only the rest to launching and waiting.

#include "analysis/profile/sampled_account.hpp"

#include <algorithm>

#include "analysis/profile/stack_meanings.hpp"
#include "base/text.hpp"
#include "model/profiles/sampled_job.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

// The kinds of stack, in the order in which they get the GPU's idle time.
enum class IdlePriority : uint8_t { host, allocator, transfer, wait, launch };

// One stack's time in one stretch.
struct Entry {
  SampleKey key;
  StackMeaning meaning;
  IdlePriority priority{};
  std::optional<Id> id;  // for the first three priorities; absent where the time is nobody's fault
  double seconds = 0;
  double idle_seconds = 0;  // that it has got so far
};

bool waits_for_work(const StackMeaning& meaning) {
  return meaning.activity == Activity::blocked || meaning.activity == Activity::queue;
}

// For how long each place in the code was seen with and without Python's global lock. A framework releases that lock
// for each operation, so code that always holds it runs no operations.
class LockUse {
 public:
  LockUse(const std::vector<ProfileName>& names, StackMeanings& meanings, const SampledTime& time)
      : names_(names), sample_seconds_(time.seconds / std::max(time.samples, 1.0)) {
    for (const auto& [tenths, stretch] : time.stretches) {
      for (const auto& [key, seconds] : stretch.stacks) {
        for (const std::string& place : places_of(meanings.of(key.stack))) {
          uses_[place].at(static_cast<size_t>(key.holds_gil)) += seconds;
        }
      }
    }
  }

  [[nodiscard]] bool is_pure_python(const StackMeaning& meaning) const {
    constexpr double kFewestSamples = 8;
    constexpr double kMostReleased = 0.1;
    return !meaning.ends_in_framework && std::ranges::any_of(places_of(meaning), [&](const std::string& place) {
      const auto [released, held] = uses_.at(place);
      return held >= kFewestSamples * sample_seconds_ && released <= kMostReleased * (released + held);
    });
  }

  [[nodiscard]] double sample_seconds() const { return sample_seconds_; }

 private:
  // The innermost line, and its function.
  [[nodiscard]] std::array<std::string, 2> places_of(const StackMeaning& meaning) const {
    if (meaning.frame == kNoName) {
      return {};
    }
    const std::string& line = names_[meaning.frame].text;
    return {line, fmt::format("{} {}", cut(line, "(").first, cut(line, "): ").second)};
  }

  const std::vector<ProfileName>& names_;
  double sample_seconds_;
  std::map<std::string, std::array<double, 2>> uses_;  // seconds without the lock, and with it
};

std::pair<IdlePriority, std::optional<Id>> classify(const StackMeaning& meaning, const LockUse& lock) {
  if (meaning.phase == Phase::allocator) {
    return {IdlePriority::allocator, Id::code_allocator};
  }
  if (meaning.phase > Phase::wait) {
    return {IdlePriority::host, finding_of(meaning.phase)};
  }
  const bool waits_for_requests = meaning.is_serving && (waits_for_work(meaning) || meaning.activity == Activity::host);
  if (meaning.activity >= Activity::collective || (waits_for_requests && !meaning.is_in_loop)) {
    return {IdlePriority::host, std::nullopt};
  }
  if (meaning.activity == Activity::queue) {
    return {IdlePriority::host, Id::code_input};
  }
  if (meaning.activity == Activity::save) {
    return {IdlePriority::host, Id::code_checkpoint};
  }
  if (meaning.activity >= Activity::host || lock.is_pure_python(meaning)) {
    return {IdlePriority::host, Id::code_host};
  }
  if (meaning.activity == Activity::transfer) {
    return {IdlePriority::transfer, Id::code_copy};
  }
  if (meaning.activity == Activity::wait) {
    return {IdlePriority::wait, std::nullopt};
  }
  return {IdlePriority::launch, std::nullopt};
}

// Gives up to `most` seconds to the entries of one priority, by their size. Returns how many it gave.
double give_idle_time(std::span<Entry> entries, IdlePriority priority, double most) {
  double total = 0;
  for (const Entry& entry : entries) {
    if (entry.priority == priority) {
      total += entry.seconds;
    }
  }
  const double given = std::clamp(most, 0.0, total);
  for (Entry& entry : entries) {
    if (entry.priority == priority && total > 0) {
      entry.idle_seconds = entry.seconds * given / total;
    }
  }
  return given;
}

// Builds one part of a flame graph.
class FlameRoot {
 public:
  FlameRoot(const Profile& profile, StackMeanings& meanings, FlameGraph& flame, std::string name)
      : profile_(profile), meanings_(meanings), flame_(flame), name_(std::move(name)) {}

  void add(StackId stack, double seconds, double idle_seconds) {
    std::vector<StackId> missing;
    for (StackId outer = stack; !nodes_.contains(outer); outer = profile_.sampled->stacks[outer].caller) {
      missing.push_back(outer);
      if (outer == kNoStack) {
        break;
      }
    }
    std::for_each(missing.rbegin(), missing.rend(), [&](StackId next) { add_node(next); });
    FlameGraph::Node& node = flame_.nodes[nodes_.at(stack)];
    node.seconds += seconds;
    node.idle_seconds += std::min(idle_seconds, seconds);
  }

  void add(const SecondsByStack& stacks) {
    for (const auto& [key, seconds] : stacks) {
      add(key.stack, seconds, 0);
    }
  }

 private:
  void add_node(StackId stack) {
    FlameGraph::Node node{.name = static_cast<uint32_t>(flame_.names.size())};
    if (stack == kNoStack) {
      flame_.names.push_back({name_});
    } else {
      const auto [caller, name] = profile_.sampled->stacks[stack];
      const auto [known, is_new] = names_.try_emplace(name, node.name);
      if (is_new) {
        flame_.names.push_back({profile_.names[name].text, meanings_.of(stack).users_frame == name});
      }
      node = {nodes_.at(caller), known->second};
    }
    nodes_[stack] = static_cast<uint32_t>(flame_.nodes.size());
    flame_.nodes.push_back(node);
  }

  const Profile& profile_;
  StackMeanings& meanings_;
  FlameGraph& flame_;
  std::string name_;
  std::map<StackId, uint32_t> nodes_;
  std::map<NameId, uint32_t> names_;
};

// Fills one rank's account.
class SampleAccountant {
 public:
  SampleAccountant(const Profile& profile, StackMeanings& meanings, const SampledRank& rank)
      : meanings_(meanings),
        rank_(rank),
        lock_(profile.names, meanings, rank.judged),
        account_{.profile = &profile, .rank = rank.id.number, .samples = rank.judged.samples} {
    account_.has_counters = rank.judged.stretches.upper_bound(SampledTime::kWithoutGpu) != rank.judged.stretches.end();
    account_.has_blocking_launches = rank.has_blocking_launches && account_.has_counters;
  }

  TimeAccount fill(FlameRoot& flame) && {
    double unexplained = 0;
    for (const auto& [tenths, stretch] : rank_.judged.stretches) {
      if (account_.has_counters == (tenths != SampledTime::kWithoutGpu)) {
        unexplained += add_stretch(stretch);
      }
    }
    for (const Entry& entry : entries_) {
      add_loss(entry.id, entry, entry.idle_seconds);
    }
    if (unexplained > 0) {
      explain_by_launches_and_waits(unexplained);
    }
    for (const Entry& entry : entries_) {
      const double gpu_idle_seconds = account_.has_counters ? entry.idle_seconds : 0;
      flame.add(entry.key.stack, entry.seconds, gpu_idle_seconds);
    }
    account_.compute = account_.seconds - account_.idle;
    describe_workers();
    return std::move(account_);
  }

 private:
  // Returns the idle time that the first three priorities do not explain.
  double add_stretch(const SampledStretch& stretch) {
    // Even a pageable copy is this fast, so a line that moves fewer bytes waits for something else.
    constexpr double kSlowestCopy = 2e9;
    const size_t first = entries_.size();
    for (const auto& [key, seconds] : stretch.stacks) {
      const StackMeaning meaning = meanings_.of(key.stack);
      const auto [priority, id] = classify(meaning, lock_);
      entries_.push_back({key, meaning, priority, id, seconds});
    }
    const std::span<Entry> entries = std::span(entries_).subspan(first);
    account_.seconds += stretch.seconds;
    if (!account_.has_counters) {
      account_.idle += give_idle_time(entries, IdlePriority::host, stretch.seconds);
      return 0;
    }
    account_.idle += stretch.idle_seconds;
    account_.copied_bytes += stretch.pcie_bytes;
    double left = stretch.idle_seconds;
    left -= give_idle_time(entries, IdlePriority::host, left);
    left -= give_idle_time(entries, IdlePriority::allocator, left);
    return left - give_idle_time(entries, IdlePriority::transfer, std::fmin(left, stretch.pcie_bytes / kSlowestCopy));
  }

  [[nodiscard]] double sum_of(const auto& weight) const {
    double sum = 0;
    for (const Entry& entry : entries_) {
      sum += weight(entry);
    }
    return sum;
  }

  void add_loss_by_weight(Id id, double seconds, const auto& weight) {
    const double total = sum_of(weight);
    for (Entry& entry : entries_) {
      if (const double part = weight(entry); part > 0) {
        add_loss(id, entry, seconds * part / total);
        entry.idle_seconds += seconds * part / total;
      }
    }
  }

  void explain_by_launches_and_waits(double seconds) {
    constexpr double kFewestSamples = 5;
    constexpr double kLeastDebugging = 0.03;
    const auto waiting = [](const Entry& entry) -> double {
      if (entry.priority == IdlePriority::wait || entry.priority == IdlePriority::transfer) {
        return entry.seconds - entry.idle_seconds;
      }
      return 0;
    };
    // A line with many short waits is often seen between two of them, when it holds Python's lock.
    const auto between_waits = [&](const Entry& entry) { return entry.key.holds_gil ? waiting(entry) : 0; };
    const auto launching = [](const Entry& entry) {
      return entry.priority == IdlePriority::launch ? entry.seconds : 0;
    };
    // Anomaly detection shows only in the forward pass, and also waits for every kernel of the backward pass.
    const auto debugging = account_.losses.find(Id::code_debug);
    if (account_.has_blocking_launches ||
        (debugging != account_.losses.end() && debugging->second.seconds >= kLeastDebugging * account_.seconds)) {
      add_loss_by_weight(Id::code_debug, seconds, launching);
    } else if (sum_of(waiting) < seconds) {
      // Even without its waits, the host could not get far enough ahead of the GPU.
      add_loss_by_weight(Id::code_launch, seconds, launching);
    } else if (sum_of(between_waits) >= std::max(kFewestSamples * lock_.sample_seconds(), account_.seconds / 100)) {
      account_.waits_often = true;
      add_loss_by_weight(Id::code_sync, seconds, between_waits);
    } else {
      add_loss_by_weight(Id::code_sync, seconds, waiting);
    }
  }

  void add_loss(std::optional<Id> id, const Entry& entry, double seconds) {
    if (id && seconds > 0) {
      account_.losses[*id].add(
          {seconds, {{text_of(entry.meaning.users_frame), seconds}}, {{mark_of(entry.meaning), seconds}}});
    }
  }

  void describe_workers() {
    const SampledTime& time = rank_.judged;
    LoaderWorkers& workers = account_.workers = {.count = rank_.workers, .cpus = rank_.cpus};
    double seen_seconds = 0;
    for (const auto& [key, seconds] : time.worker_stacks) {
      seen_seconds += seconds;
      if (const StackMeaning meaning = meanings_.of(key.stack); !is_idle_worker(key.stack)) {
        workers.busy_seconds += seconds;
        NameId frame = meaning.users_frame;
        if (frame == kNoName) {
          frame = meaning.frame;
        }
        workers.frames[text_of(frame)] += seconds;
      }
    }
    if (seen_seconds > 0) {
      workers.were_sampled = true;
      workers.busy_share = workers.busy_seconds / seen_seconds;
      workers.cpu_share = time.worker_cpu_seconds / time.worker_seconds;
    }
  }

  // A worker's stack begins with its loop. It is idle while that loop itself waits on the queue of batches to load.
  [[nodiscard]] bool is_idle_worker(StackId stack) const {
    const std::vector<StackTable::Stack>& stacks = account_.profile->sampled->stacks;
    while (stacks[stack].caller != kNoStack && stacks[stacks[stack].caller].caller != kNoStack) {
      stack = stacks[stack].caller;
    }
    return activity_of(account_.profile->names[stacks[stack].name]) == Activity::queue;
  }

  // A library's function counts as one, whichever of its lines runs.
  [[nodiscard]] std::string mark_of(const StackMeaning& meaning) const {
    std::string text = text_of(meaning.mark);
    if (const auto frame = parse_frame(text);
        frame && (meaning.phase != Phase::none || meaning.mark == meaning.frame)) {
      text = fmt::format("{}(0): {}", frame->file, frame->function);
    }
    return text;
  }

  [[nodiscard]] std::string text_of(NameId name) const {
    if (name == kNoName) {
      return "";
    }
    return account_.profile->names[name].text;
  }

  StackMeanings& meanings_;
  const SampledRank& rank_;
  LockUse lock_;
  TimeAccount account_;
  std::vector<Entry> entries_;
};

LostTime scaled(LostTime loss, double seconds) {
  double factor = 0;
  if (loss.seconds > 0) {
    factor = seconds / loss.seconds;
  }
  loss.seconds = seconds;
  for (SecondsByName* names : {&loss.frames, &loss.marks}) {
    for (auto& [name, part] : *names) {
      part *= factor;
    }
  }
  return loss;
}

}  // namespace

void account_for_samples(const Profile& profile, std::vector<TimeAccount>& accounts, FlameGraph& flame) {
  // With fewer, chance alone could make a tenth of the time.
  constexpr double kFewestSamples = 60;
  StackMeanings meanings(profile.names, profile.sampled->stacks);
  FlameRoot ranks(profile, meanings, flame, "ranks");
  FlameRoot workers(profile, meanings, flame, "loader workers");
  FlameRoot left_out(profile, meanings, flame, "not judged");
  const auto leave_out = [&](const SampledTime& time) {
    for (const auto& [tenths, stretch] : time.stretches) {
      left_out.add(stretch.stacks);
    }
  };
  for (const SampledRank& rank : profile.sampled->ranks) {
    if (rank.judged.samples >= kFewestSamples) {
      accounts.push_back(SampleAccountant(profile, meanings, rank).fill(ranks));
      flame.has_gpu = flame.has_gpu || accounts.back().has_counters;
    } else {
      leave_out(rank.judged);
    }
    workers.add(rank.judged.worker_stacks);
    leave_out(rank.left_out);
  }
}

void refine_by_timeline(TimeAccount& sampled, const TimeAccount& timeline) {
  constexpr double kSmallestShare = 0.05;
  const Id vague = sampled.losses.contains(Id::code_sync) ? Id::code_sync : Id::code_launch;
  const auto found = sampled.losses.extract(vague);
  if (!found) {
    return;
  }
  double left = found.mapped().seconds;
  for (const Id id : {Id::code_debug, Id::code_copy, Id::code_allocator, Id::code_sync}) {
    const auto exact = timeline.losses.find(id);
    if (exact == timeline.losses.end() || exact->second.seconds < kSmallestShare * timeline.seconds) {
      continue;
    }
    LostTime& loss = sampled.losses[id];
    const double more =
        std::clamp((exact->second.seconds / timeline.seconds * sampled.seconds) - loss.seconds, 0.0, left);
    loss.add(scaled(exact->second, more));
    left -= more;
    sampled.waits_often = sampled.waits_often || id == Id::code_sync;
  }
  sampled.losses[vague].add(scaled(found.mapped(), left));
  sampled.has_blocking_launches = sampled.has_blocking_launches || timeline.has_blocking_launches;
}

}  // namespace gpusleuth::analysis
