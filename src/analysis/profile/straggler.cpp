// Who waits for whom. The ranks' clocks need not agree: the one that the others wait for arrives last at each
// collective, and so spends the least time in them.

#include <algorithm>
#include <set>

#include "analysis/profile/aligned_ranks.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

constexpr double kLargeWait = 0.15;
constexpr std::string_view kCheckGpu =
    "Run gpusleuth doctor on its node, and look for a low clock or another job on that GPU.";
constexpr std::string_view kEvenOut =
    "Even out the work: batch by the number of tokens, or move layers off that pipeline stage.";

std::string rank_name_of(const TimeAccount& account) {
  if (account.profile->rank) {
    return fmt::format("rank {}", *account.profile->rank);
  }
  return fmt::format("GPU {} of {}", account.gpu->index, account.profile->source);
}

struct KernelRuns {
  double count = 0;
  double seconds = 0;
};

// By the name and the number of blocks. The names point into the profile.
using RunsByShape = std::map<std::pair<std::string_view, uint16_t>, KernelRuns>;

RunsByShape list_computing_kernels(const TimeAccount& account) {
  std::map<NameId, bool> computes;
  RunsByShape runs;
  for (const GpuActivity& activity : account.gpu->activities) {
    const ProfileName& name = account.profile->names[activity.name];
    const auto [known, is_new] = computes.try_emplace(activity.name);
    if (is_new) {
      known->second = meaning_of(name).kernel_class != KernelClass::collective;
    }
    if (activity.kind == GpuActivity::Kind::kernel && known->second) {
      KernelRuns& of_shape = runs[{name.text, activity.blocks}];
      ++of_shape.count;
      of_shape.seconds += static_cast<double>(activity.end - activity.start) / 1e9;
    }
  }
  return runs;
}

// How the kernels of a late rank differ from those of a usual one.
struct KernelComparison {
  double shared = 0;  // the part of its kernels that the other runs too, on as many blocks
  double slower = 0;  // the part that takes clearly longer than there
  std::string_view most_extra_time;
};

KernelComparison compare_kernels(const TimeAccount& late, const TimeAccount& usual) {
  constexpr double kClearlyLonger = 1.05;
  const RunsByShape usual_runs = list_computing_kernels(usual);
  std::map<std::string_view, double> extra_seconds;
  for (const auto& [shape, runs] : usual_runs) {
    extra_seconds[shape.first] -= runs.seconds;
  }
  double count = 0;
  KernelComparison comparison;
  for (const auto& [shape, runs] : list_computing_kernels(late)) {
    count += runs.count;
    extra_seconds[shape.first] += runs.seconds;
    const auto other = usual_runs.find(shape);
    if (other == usual_runs.end()) {
      continue;
    }
    comparison.shared += runs.count;
    if (runs.seconds / runs.count > kClearlyLonger * other->second.seconds / other->second.count) {
      comparison.slower += runs.count;
    }
  }
  if (count > 0) {
    comparison.shared /= count;
    comparison.slower /= count;
    comparison.most_extra_time =
        std::ranges::max_element(extra_seconds, {}, [](const auto& entry) { return entry.second; })->first;
  }
  return comparison;
}

// A slow GPU slows most kernels. More work shows in other grids, or in the few kernels whose grid does not depend on
// it.
void explain_computing(const TimeAccount& late, const TimeAccount& usual, ProfileFinding& finding) {
  constexpr double kNearlyAll = 0.9;
  constexpr double kMost = 0.5;
  constexpr size_t kLongestName = 100;
  const KernelComparison kernels = compare_kernels(late, usual);
  if (kernels.shared < kNearlyAll || kernels.slower < kMost) {
    finding.evidence.push_back(fmt::format(
        "It does not run the same work more slowly, so the work may be uneven. The most extra time is in {}.",
        kernels.most_extra_time.substr(0, kLongestName)));
    finding.advice = {std::string(kEvenOut)};
    return;
  }
  finding.blame = Blame::either;
  if (late.blocks == 0) {
    finding.evidence.emplace_back(
        "Most of its kernels take longer. The trace lacks their grids, so it cannot tell a slow GPU from more work.");
    finding.advice = {std::string(kEvenOut), std::string(kCheckGpu)};
    return;
  }
  finding.evidence.push_back(
      fmt::format("It runs the same kernels on the same grids, and {} of them take longer, so its GPU may be slower.",
                  as_percent(kernels.slower)));
  finding.advice = {std::string(kCheckGpu)};
}

void explain_idleness(const AlignedRank& late, const AlignedRank& usual, ProfileFinding& finding) {
  finding.advice = {"Its host holds it up. Analyse that rank's trace alone, to see what the host was doing."};
  finding.blame = Blame::either;
  const auto extra_share = [&](const auto& entry) {
    return late.share(entry.second.seconds) - usual.share(usual.account->seconds_lost_to(entry.first));
  };
  const auto largest = std::ranges::max_element(late.account->losses, {}, extra_share);
  if (largest == late.account->losses.end() || extra_share(*largest) < finding.share / 2 ||
      !info(largest->first).name.starts_with("code.")) {
    return;
  }
  std::string place;
  if (const auto* frame = largest_named(largest->second.frames);
      frame != nullptr && frame->second >= largest->second.seconds / 2) {
    place = " at " + parse_frame(frame->first).value_or(CodeLocation()).to_text();
  }
  finding.evidence.push_back(fmt::format("It loses {} more of the time than they do to {}{}.",
                                         as_percent(extra_share(*largest)), info(largest->first).name, place));
  finding.advice = {fmt::format("Its host holds it up. {}", info(largest->first).action)};
}

void explain(const AlignedRank& late, const AlignedRank& usual, ProfileFinding& finding) {
  const double computing = late.share(late.account->compute);
  const double usual_computing = usual.share(usual.account->compute);
  if (computing - usual_computing < finding.share / 2) {
    finding.evidence.push_back(fmt::format("Its GPU is idle or copies for {} of the time, against {} for the others.",
                                           as_percent(late.share(late.account->idle + late.account->copy)),
                                           as_percent(usual.share(usual.account->idle + usual.account->copy))));
    explain_idleness(late, usual, finding);
  } else {
    finding.evidence.push_back(fmt::format("It computes for {} of the time, against {} for the others.",
                                           as_percent(computing), as_percent(usual_computing)));
    explain_computing(*late.account, *usual.account, finding);
  }
}

}  // namespace

std::optional<Straggler> find_straggler(const JobTime& job) {
  std::vector<AlignedRank> ranks = align_ranks(job);
  if (ranks.size() < 2) {
    return std::nullopt;
  }
  std::ranges::stable_sort(ranks, {}, &AlignedRank::comm_share);
  const AlignedRank& late = ranks.front();
  const AlignedRank& usual = ranks[ranks.size() / 2];
  const double wait = usual.comm_share() - late.comm_share();
  // Traces of very different lengths are not of the same steps.
  const double length_ratio = usual.share(1) / late.share(1);
  if (wait < kLargeWait || length_ratio > 2 || length_ratio < 0.5) {
    return std::nullopt;
  }
  // A slow node or a heavy pipeline stage makes several ranks late, and mending one of them would gain nothing.
  size_t late_gpus = 0;
  std::set<unsigned> late_ranks;
  for (; ranks[late_gpus].comm_share() <= late.comm_share() + (wait / 4); ++late_gpus) {
    if (const std::optional<unsigned> rank = ranks[late_gpus].account->profile->rank) {
      late_ranks.insert(*rank);
    }
  }
  const std::string name = rank_name_of(*late.account);
  std::string names = name;
  if (late_gpus > 1) {
    names += fmt::format(" and {} more", late_gpus - 1);
  }
  ProfileFinding finding{
      .id = FindingId::cause_straggler,
      .share = wait,
      .lost = wait,
      .summary = fmt::format("the other GPUs wait for {} for {} of the time", names, as_percent(wait)),
      .evidence = {fmt::format(
          "The last to arrive, {}, spends {} of the time only in collectives, against {} for a typical other GPU.",
          name, as_percent(late.comm_share()), as_percent(usual.comm_share()))},
      .ranks = {late_ranks.begin(), late_ranks.end()}};
  explain(late, usual, finding);
  return Straggler{late.account, std::move(finding)};
}

}  // namespace gpusleuth::analysis
