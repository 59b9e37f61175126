#include "fleet/jobs/job_track.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/causes/peers.hpp"
#include "analysis/tracks/window.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "model/findings/named_finding.hpp"

namespace gpusleuth::fleet {
namespace {

using analysis::GpuValues;
using analysis::kLongestCollective;

constexpr double kShortestSilence = 90;
// If samples are far apart, a period holds only one, and it takes six to recognise a GPU that spins in a collective.
constexpr size_t kPeriodsToShowSpin = 8;

GpuValues compared_values_of(const JobPart::Gpu& gpu) {
  GpuValues values;
  values[Signal::gpu_util] = gpu.utilization;
  values[Signal::sm_active] = gpu.sm_active;
  values[Signal::sm_clock] = gpu.sm_clock;
  return values;
}

std::string describe_load(const GpuValues& values) {
  std::string text = fmt::format("{:.0f}% busy", values[Signal::gpu_util]);
  if (values.has(Signal::sm_active)) {
    text += fmt::format(", {:.0f}% SM activity", 100 * values[Signal::sm_active]);
  }
  if (values.has(Signal::sm_clock)) {
    text += fmt::format(", {:.0f} MHz", values[Signal::sm_clock]);
  }
  return text;
}

// Returns whether the GPU has more work than the others. One that is merely slow is busy for longer over the same work,
// so it has as many busy cycles as they do.
bool does_more(const JobPart::Gpu& gpu, const GpuValues& others) {
  constexpr double kMoreCycles = 1.15;
  const double activity = gpu.sm_active / others[Signal::sm_active];
  const double clock = gpu.sm_clock / others[Signal::sm_clock];
  const double busy = gpu.utilization / others[Signal::gpu_util];
  const bool waits_itself = busy < 0.85;
  double cycles = is_known(activity) ? activity : busy;
  if (is_known(clock)) {
    cycles *= clock;
  }
  return !gpu.is_slowed && !waits_itself && cycles >= kMoreCycles;
}

struct OddNode {
  const JobPart* part = nullptr;
  double gap = 0;       // the fraction of their speed that it costs the other nodes
  std::string example;  // its readings beside theirs, as evidence
  bool does_more = false;
};

// Compares each GPU of a node with the medians of the other nodes, so that one slow GPU among eight shows too.
OddNode compare_with_others(const JobPart& part, const GpuValues& others, size_t node_count) {
  OddNode node{&part};
  const JobPart::Gpu* oddest = nullptr;
  std::vector<std::string> names;
  for (const JobPart::Gpu& gpu : part.gpus) {
    const double gap = analysis::gap_to_others(compared_values_of(gpu), gpu.is_slowed, others, node_count);
    if (gap > 0) {
      names.push_back(gpu.name);
    }
    if (gap > node.gap) {
      node.gap = gap;
      oddest = &gpu;
    }
  }
  if (oddest == nullptr) {
    return node;
  }
  node.does_more = does_more(*oddest, others);
  node.example = "its GPUs";
  if (names.size() < part.gpus.size()) {
    node.example = "GPU " + join(names, ", ");
  }
  node.example += ": " + describe_load(compared_values_of(*oddest));
  if (oddest->is_slowed) {
    node.example += ", throttled";
  }
  node.example += "; the other nodes: " + describe_load(others);
  if (node.does_more) {
    node.example += "; so it gets more done than they do";
  }
  return node;
}

// Returns the nodes that the others wait for, the one with the widest gap first.
std::vector<OddNode> odd_nodes(std::span<const JobPart> parts) {
  std::vector<GpuValues> medians;
  analysis::PeerGroup job;
  for (const JobPart& part : parts) {
    analysis::PeerGroup node;
    std::ranges::for_each(part.gpus, [&](const JobPart::Gpu& gpu) { node.add(compared_values_of(gpu)); });
    job.add(medians.emplace_back(node.medians_without(nullptr)));
  }
  std::vector<OddNode> odd;
  for (size_t at = 0; at < parts.size(); ++at) {
    OddNode node = compare_with_others(parts[at], job.medians_without(&medians[at]), parts.size());
    if (node.gap > 0) {
      odd.push_back(std::move(node));
    }
  }
  std::ranges::stable_sort(odd, std::greater(), &OddNode::gap);
  return odd;
}

// Says why the node takes no part in the job's collectives. It is empty if the node does.
std::string absence_of(const JobPart& part, size_t most_gpus) {
  std::vector<std::string> down;
  std::vector<std::string> idle;
  for (const JobPart::Gpu& gpu : part.gpus) {
    if (!is_known(gpu.utilization)) {
      down.push_back(gpu.name);
    } else if (gpu.utilization < analysis::kQuietUtil) {
      idle.push_back(gpu.name);
    }
  }
  if (!down.empty()) {
    return fmt::format("GPU {} gives no new readings", join(down, ", "));
  }
  if (part.gpus.size() < most_gpus) {
    return fmt::format("only {} of its {} GPUs are still in the job", part.gpus.size(), most_gpus);
  }
  if (idle.empty()) {
    return "";
  }
  if (idle.size() == part.gpus.size()) {
    return "its GPUs are idle";
  }
  return fmt::format("GPU {} is idle", join(idle, ", "));
}

Finding on_node(FindingId id, Severity severity, const std::string& host, const std::string& job_step,
                std::string summary, Evidence evidence) {
  return make_finding(id, severity, host, {}, std::move(summary), std::move(evidence), job_step);
}

}  // namespace

void JobTrack::observe(std::span<const JobPart> parts, double time) {
  spacing_ = 0;
  if (is_known(time_)) {
    spacing_ = time - time_;
  }
  time_ = time;
  job_ = parts.front().job;
  double fade = 1;
  if (horizon_) {
    fade = std::exp(-spacing_ / *horizon_);
  }
  compared_seconds_ *= fade;
  for (auto& [host, member] : members_) {
    member.slow_seconds *= fade;
    member.lost_seconds *= fade;
    if (member.slow_seconds < 1) {
      member.first = kUnknown;
    }
  }
  follow_members(parts);
  find_hang();
  if (parts.size() > 1) {
    find_straggler(parts);
  }
}

double JobTrack::ends_at() const { return time_ + std::max(kLongestCollective, 4 * spacing_); }

void JobTrack::follow_members(std::span<const JobPart> parts) {
  for (const JobPart& part : parts) {
    Member& member = members_[part.host];
    member.spacing = part.seconds;
    if (member.last_seen > 0) {
      member.spacing = time_ - member.last_seen;
    }
    member.last_seen = time_;
    member.most_gpus = std::max(member.most_gpus, part.gpus.size());
    member.absence = absence_of(part, member.most_gpus);
    if (member.absence.empty()) {
      member.hung_seconds = std::ranges::min(part.gpus, {}, &JobPart::Gpu::hung_seconds).hung_seconds;
    } else {
      member.hung_seconds = 0;
    }
    // A job that works on with fewer GPUs has let them go.
    const bool works = std::ranges::none_of(part.gpus, [](const JobPart::Gpu& gpu) { return gpu.hung_seconds > 0; });
    if (works && part.gpus.size() < member.most_gpus) {
      ++member.working_periods;
    } else {
      member.working_periods = 0;
    }
    if (member.working_periods > kPeriodsToShowSpin) {
      member.most_gpus = part.gpus.size();
    }
  }
  const auto is_silent = [&](const Member& member) {
    return time_ - member.last_seen >= std::max(kShortestSilence, 3 * member.spacing);
  };
  const bool some_spin = std::ranges::any_of(
      members_, [&](const auto& entry) { return entry.second.hung_seconds > 0 && !is_silent(entry.second); });
  for (auto& [host, member] : members_) {
    if (is_silent(member)) {
      member.hung_seconds = 0;
      // If the others work on without it, it has left the job, or only its agent is away.
      member.has_left =
          member.has_left || (!some_spin && time_ - member.last_seen > kPeriodsToShowSpin * member.spacing);
      member.absence = "its readings of the job ended at " + rfc3339(member.last_seen);
    } else {
      member.has_left = false;
    }
  }
  std::erase_if(members_, [](const auto& entry) { return entry.second.has_left && entry.second.slow_seconds < 1; });
}

// One node must stand out alone, and for long enough that chance cannot do it.
void JobTrack::find_straggler(std::span<const JobPart> parts) {
  constexpr double kFewestSamples = 4;
  constexpr double kClearLead = 1.5;
  const double seconds = std::ranges::max(parts, {}, &JobPart::seconds).seconds;
  compared_seconds_ += seconds;
  std::vector<OddNode> odd = odd_nodes(parts);
  if (odd.empty() || (odd.size() > 1 && (odd.size() > parts.size() / 10 || odd[0].gap < kClearLead * odd[1].gap))) {
    suspect_.clear();
    return;
  }
  const JobPart& slow = *odd.front().part;
  if (suspect_ != slow.host) {
    suspect_samples_ = 0;
  }
  suspect_samples_ = std::min(suspect_samples_ + slow.samples, kFewestSamples);
  suspect_ = slow.host;
  if (suspect_samples_ >= kFewestSamples) {
    Member& member = members_[slow.host];
    member.slow_seconds += seconds;
    member.lost_seconds += seconds * odd.front().gap;
    member.first = std::fmin(member.first, time_ - seconds);
    member.last = time_;
    member.example = std::move(odd.front().example);
    member.does_more = odd.front().does_more;
  }
}

// A job hangs if all its nodes but one spin in a collective, and that one does no work.
void JobTrack::find_hang() {
  JobHang hang{.seconds = INFINITY, .last = time_};
  size_t outside = 0;
  for (const auto& [host, member] : members_) {
    if (member.hung_seconds > 0) {
      ++hang.waiting;
      hang.seconds = std::min(hang.seconds, member.hung_seconds);
    } else if (!member.has_left) {
      ++outside;
      hang.host = host;
      hang.why = member.absence;
    }
  }
  const bool holds = outside == 1 && !hang.why.empty() && hang.waiting > 0 && hang.seconds >= analysis::kShortestHang;
  // NCCL's watchdog ends a long wait. A report on a past span must still show that hang.
  if (!holds && hang_ && hang_->seconds >= 0.9 * kLongestCollective && !horizon_) {
    past_hang_ = hang_;
  }
  hang_.reset();
  if (holds) {
    hang_ = hang;
  }
}

void JobTrack::report_stragglers(const std::string& job_step, const std::string& source,
                                 std::vector<Finding>& out) const {
  constexpr double kShortestSpan = 180;
  constexpr double kReportedShare = 0.25;
  constexpr double kWarningLoss = 0.05;
  constexpr size_t kMostNamed = 6;
  std::vector<std::pair<const std::string*, const Member*>> slow;
  Member all;
  for (const auto& [host, member] : members_) {
    if (member.slow_seconds >= 1) {
      slow.emplace_back(&host, &member);
      all = {.slow_seconds = all.slow_seconds + member.slow_seconds,
             .lost_seconds = all.lost_seconds + member.lost_seconds,
             .first = std::fmin(all.first, member.first),
             .last = std::fmax(all.last, member.last)};
    }
  }
  std::ranges::stable_sort(slow, std::greater(), [](const auto& entry) { return entry.second->slow_seconds; });
  const auto is_worth_reporting = [&](const Member& member) {
    return member.slow_seconds >= std::max(kShortestSpan, kReportedShare * compared_seconds_);
  };
  const auto report = [&](const Member& member, Finding finding) -> Finding& {
    if (member.lost_seconds >= kWarningLoss * compared_seconds_) {
      finding.severity = Severity::warning;
    } else {
      finding.severity = Severity::info;
    }
    finding.summary +=
        fmt::format(" for {:.0f}% of the time, which costs {:.0f}% of the job's speed",
                    100 * member.slow_seconds / compared_seconds_, 100 * member.lost_seconds / compared_seconds_);
    finding.first = {.time = member.first};
    finding.last = {.time = member.last};
    return out.emplace_back(std::move(finding));
  };

  if (slow.size() >= 3 && slow.front().second->slow_seconds <= 0.6 * all.slow_seconds) {
    std::vector<std::string> turns;
    for (const auto& [host, member] : std::span(slow).first(std::min(slow.size(), kMostNamed))) {
      turns.push_back(fmt::format("{} {:.0f}%", *host, 100 * member->slow_seconds / compared_seconds_));
    }
    if (is_worth_reporting(all)) {
      report(all, make_finding(
                      FindingId::cause_straggler, {}, "", {"workload", {}, "", job_step},
                      fmt::format("the straggler rotates: {} nodes take turns at holding the others back", slow.size()),
                      {source, 0, "the slowest, by share of the time: " + join(turns, ", ")}, "rotating"))
          .advise(
              Remedy::tune,
              "Do not drain a node for this. Even out the ranks' batches, and look for pauses that hit one rank at a "
              "time: garbage collection, logging, shared storage.");
    }
    return;
  }
  for (const auto& [host, member] : slow) {
    if (is_worth_reporting(*member) && member->does_more) {
      report(*member, make_finding(FindingId::cause_straggler, {}, *host, {"workload", {}, "", job_step},
                                   fmt::format("the work is uneven: the other nodes wait for {}", *host),
                                   {source, 0, member->example}, "uneven"))
          .advise(Remedy::tune,
                  "Even out the pipeline's stages or the batches, and share out what one rank does alone, such as "
                  "evaluation. Suspect the node only if it stays the slowest with other ranks.");
    } else if (is_worth_reporting(*member)) {
      report(*member,
             on_node(FindingId::cause_straggler, {}, *host, job_step,
                     fmt::format("this node is a persistent straggler: it holds the other nodes of {} back", job_),
                     {source, 0, member->example}))
          .advise(Remedy::inspect,
                  "Run gpusleuth doctor on the node. If that finds nothing, give its ranks to another node: if the "
                  "slowness follows them, they have more work than the others.");
    }
  }
}

Record JobTrack::conclude(const std::string& job_step, const std::string& source) const {
  Record record{true, {.name = job_step}};
  std::vector<Finding>& out = record.state.findings;
  report_stragglers(job_step, source, out);
  for (const auto& [host, member] : members_) {
    if (!out.empty()) {
      record.lost_share += member.lost_seconds / compared_seconds_;
    }
  }
  if (const std::optional<JobHang>& hang = hang_ ? hang_ : past_hang_) {
    const Severity severity = hang->seconds >= kLongestCollective ? Severity::critical : Severity::warning;
    Finding& finding = out.emplace_back(
        on_node(FindingId::cause_hang, severity, hang->host, job_step,
                fmt::format("{} has waited for this node in a collective for {}", job_, rough_duration(hang->seconds)),
                {source, 0,
                 fmt::format("{}, while the GPUs of {} spin and do no work", hang->why,
                             counted(static_cast<double>(hang->waiting), "other node"))}));
    finding.advise(Remedy::inspect,
                   "Unless it is saving a checkpoint, run gpusleuth doctor on this node and dump its ranks' stacks "
                   "(py-spy dump), then restart the job. The nodes that spin are not at fault.");
    finding.first = {.time = hang->last - hang->seconds};
    finding.last = {.time = hang->last};
  }
  std::ranges::for_each(out, [&](Finding& finding) { finding.workload = job_; });
  return record;
}

}  // namespace gpusleuth::fleet
