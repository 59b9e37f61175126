#include "analysis/hangs/ranks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

struct VariableNames {
  std::string_view rank, world_size, local_rank, local_size;
};

// An inner launcher's variables stand before those of an outer one, which its processes inherit too.
constexpr auto kLaunchers = std::to_array<VariableNames>({
    {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "", ""},
    {"PMI_RANK", "PMI_SIZE", "", ""},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "", ""},
});

RankActivity find_activity(const ProcessSample& process) {
  RankActivity activity;
  if (process.stacks.empty() || process.stacks.back().empty()) {
    return activity;
  }
  const Stack& stack = process.stacks.back();
  if (const unsigned line = stack.front().line; process.source && line > 0) {
    const std::vector<std::string_view> source = split_lines(*process.source);
    if (line <= source.size()) {
      activity.source_line = trim(source[line - 1]);
    }
    activity.is_in_waiting_loop = is_in_waiting_loop(source, line);
  }
  // Outer frames overwrite inner ones: all_gather_object() is what the user called, and it calls all_gather().
  for (const CodeLocation& frame : stack) {
    const FrameRole role = role_of(frame, &frame == stack.data(), activity.source_line);
    if (role == FrameRole::launcher) {
      activity.is_launcher = true;
    } else if (role == FrameRole::helper) {
      activity.is_helper = true;
    } else if (is_phase(role)) {
      activity.phase = role;
    } else if (role == FrameRole::collective) {
      activity.wait = role;
      activity.collective = frame.function;
    } else if (activity.wait == FrameRole::none) {
      activity.wait = role;
    }
  }
  return activity;
}

// The processes that may be ranks, and which of them descend from which.
class Candidates {
 public:
  explicit Candidates(std::span<const ProcessSample> processes) {
    const bool has_python = std::ranges::any_of(processes, &ProcessSample::is_python);
    std::map<unsigned, unsigned> parents;
    for (const ProcessSample& process : processes) {
      parents[process.pid] = process.parent;
      if (process.state != 'Z' && (process.is_python || !has_python)) {
        if (Rank rank{&process, process.variables.rank, find_activity(process)}; !rank.activity.is_helper) {
          all_.emplace(process.pid, std::move(rank));
        }
      }
    }
    for (const auto& [pid, rank] : all_) {
      unsigned above = rank.process->parent;
      // The bound ends a circle, which a process id that was used again can make.
      for (size_t steps = 0; steps < parents.size() && parents.contains(above) && !all_.contains(above); ++steps) {
        above = parents[above];
      }
      if (!all_.contains(above)) {
        above = 0;
      }
      below_[above].push_back(pid);
    }
  }

  [[nodiscard]] std::vector<Rank> ranks() {
    std::vector<Rank> found;
    for (const unsigned pid : below_[0]) {
      collect(all_.at(pid), found);
    }
    return found;
  }

 private:
  void collect(Rank rank, std::vector<Rank>& found) {
    const ProcessSample& process = *rank.process;
    const std::vector<unsigned>& children = below_[process.pid];
    std::vector<unsigned> other_ranks;
    std::ranges::copy_if(children, std::back_inserter(other_ranks),
                         [&](unsigned pid) { return all_.at(pid).process->variables != process.variables; });
    const bool only_launches = (rank.activity.is_launcher || !process.is_python) && !children.empty();
    // Lightning's first process starts the others, and is a rank itself.
    const bool is_first_rank = !other_ranks.empty() && std::ranges::all_of(other_ranks, [&](unsigned pid) {
      const RankVariables& variables = all_.at(pid).process->variables;
      return !variables.rank && variables.local_rank > 0U;
    });
    if (!only_launches && (other_ranks.empty() || is_first_rank)) {
      found.push_back(std::move(rank));
    }
    const std::vector<unsigned>& next = only_launches ? children : other_ranks;
    for (const unsigned pid : next) {
      collect(all_.at(pid), found);
    }
  }

  std::map<unsigned, Rank> all_;
  std::map<unsigned, std::vector<unsigned>> below_;  // by the nearest candidate above them, or 0
};

// Lightning gives its processes no global rank, and its first process no variables at all.
void number_by_local_rank(std::vector<Rank>& ranks) {
  const auto told = std::ranges::find_if(
      ranks, [](const Rank& rank) { return !rank.process->variables.rank && rank.process->variables.local_rank; });
  if (told == ranks.end()) {
    return;
  }
  const auto first = told->process->variables.node_rank.value_or(0) * static_cast<unsigned>(ranks.size());
  for (Rank& rank : ranks) {
    rank.number = first + rank.process->variables.local_rank.value_or(0);
  }
}

// Returns the ranks that belong on this host by one rank's variables, and are not `present`.
std::vector<unsigned> find_ended(const RankVariables& variables, const std::set<unsigned>& present) {
  constexpr unsigned kMostOnOneHost = 1024;
  std::vector<unsigned> ended;
  if (variables.local_rank && variables.local_rank <= variables.rank && variables.local_size <= kMostOnOneHost) {
    for (unsigned local = 0; local < variables.local_size.value_or(0); ++local) {
      if (const unsigned number = *variables.rank - *variables.local_rank + local; !present.contains(number)) {
        ended.push_back(number);
      }
    }
  }
  return ended;
}

}  // namespace

std::string_view find_variable(std::string_view environment, std::string_view name) {
  for (const std::string_view entry : split(environment, '\0')) {
    if (const auto [key, value] = cut(entry, "="); key == name) {
      return value;
    }
  }
  return {};
}

RankVariables read_rank_variables(std::string_view environment) {
  const auto number = [&](std::string_view name) { return parse_number<unsigned>(find_variable(environment, name)); };
  for (const VariableNames& names : kLaunchers) {
    const RankVariables found{number(names.rank), number(names.world_size), number(names.local_rank),
                              number(names.local_size), number("NODE_RANK")};
    if (found.local_rank || (found.rank && found.world_size)) {
      return found;
    }
  }
  return {};
}

JobRanks find_ranks(std::span<const ProcessSample> processes) {
  JobRanks job{.ranks = Candidates(processes).ranks()};
  number_by_local_rank(job.ranks);
  if (std::ranges::any_of(job.ranks, [](const Rank& rank) { return rank.number.has_value(); })) {
    std::erase_if(job.ranks, [](const Rank& rank) { return !rank.number; });
  }
  std::set<unsigned> numbers;
  for (const Rank& rank : job.ranks) {
    job.world_size = std::max(job.world_size, rank.process->variables.world_size.value_or(0));
    if (rank.number) {
      numbers.insert(*rank.number);
    }
  }
  if (numbers.size() == job.ranks.size() && !numbers.empty()) {
    job.ended = find_ended(job.ranks.front().process->variables, numbers);
    std::ranges::sort(job.ranks, {}, &Rank::number);
  } else if (!numbers.empty()) {
    // They have inherited one number, as when each task of srun calls mp.spawn. Every task is taken to have as many.
    job.world_size *= static_cast<unsigned>(job.ranks.size() / numbers.size());
    std::ranges::for_each(job.ranks, [](Rank& rank) { rank.number.reset(); });
  }
  return job;
}

}  // namespace gpusleuth::analysis
