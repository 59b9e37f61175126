// The `code.` findings: what the program was doing while time was lost.

#include <algorithm>
#include <set>

#include "analysis/profile/job_time.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

constexpr double kLargeLoss = 0.1;
// The profiler slows every launch, so a job that is well shows gaps of this kind too.
constexpr double kLargeLaunchLoss = 0.3;
// Where the host loses this much in all, half of kLargeLaunchLoss is enough for a warning.
constexpr double kLargeTotalLoss = 0.4;

// What the program does during each kind of loss. The text follows "while".
constexpr auto kLossDescriptions = std::to_array<std::pair<Id, std::string_view>>({
    {Id::code_input, "the program waits for its data"},
    {Id::code_checkpoint, "the program saves a checkpoint"},
    {Id::code_sync, "the program starts new work only after reading a result"},
    {Id::code_launch, "Python starts the next kernel"},
    {Id::code_copy, "data is copied to or from the host"},
    {Id::code_gc, "Python collects garbage"},
    {Id::code_allocator, "the driver allocates and frees memory"},
    {Id::code_compile, "code is compiled or loaded"},
    {Id::code_network, "the program waits for a server"},
    {Id::code_debug, "a debugging mode holds the program up"},
    {Id::code_host, "the program does other work on the host"},
});

void describe_launches(const JobTime& job, ProfileFinding& finding) {
  const double kernels = job.share([](const TimeAccount& account) { return static_cast<double>(account.kernels); });
  if (kernels > 0) {
    finding.evidence.push_back(fmt::format("A kernel runs for {:.0f} us on average, and one starts every {:.0f} us.",
                                           1e6 * job.share(&TimeAccount::compute) / kernels, 1e6 / kernels));
  }
  finding.evidence.emplace_back("The profiler slows each launch, so the loss is smaller without it.");
}

void describe_waits(const JobTime& job, ProfileFinding& finding) {
  const TimeAccount& most = *std::ranges::max_element(job.accounts, {}, &TimeAccount::waits);
  if (most.steps > 0) {
    finding.evidence.push_back(fmt::format("The host waits for the GPU {} times a step.", most.waits / most.steps));
  } else {
    finding.evidence.push_back(fmt::format("The host waits for the GPU {} times in the trace.", most.waits));
  }
}

void describe_trace(const JobTime& job, const LostTime& loss, ProfileFinding& finding) {
  std::string size = fmt::format("It takes {:.1f} ms of {:.1f} ms", 1000 * loss.seconds, 1000 * job.seconds);
  if (job.accounts.size() > 1) {
    size += ", summed over the traces and their GPUs";
  }
  finding.evidence.insert(finding.evidence.begin(), size + ".");
  if (finding.id == Id::code_launch) {
    describe_launches(job, finding);
  } else if (finding.id == Id::code_sync) {
    describe_waits(job, finding);
  } else if (finding.id == Id::code_copy) {
    finding.evidence.emplace_back("The copies use pageable memory.");
  } else if (finding.id == Id::code_checkpoint) {
    finding.evidence.emplace_back("If the job saves more rarely than it does in this trace, it loses less.");
  }
}

void describe_samples(const JobTime& job, ProfileFinding& finding) {
  std::string basis = fmt::format("This rests on {:.0f} samples of the stacks in {:.0f} s.",
                                  job.share(&TimeAccount::samples) * job.seconds,
                                  job.seconds / static_cast<double>(job.accounts.size()));
  if (job.has_gpus()) {
    basis.insert(0, fmt::format("By its counters the GPU is idle for {} of the time. ",
                                as_percent(job.share(&TimeAccount::idle))));
  }
  finding.evidence.push_back(std::move(basis));
  if (finding.id == Id::code_debug && !job.has_gpus()) {
    finding.evidence.emplace_back("The checks in the backward pass cost more, and stacks do not show them.");
    finding.lost = 0;
  }
  if (const double rate = job.share(&TimeAccount::copied_bytes); finding.id == Id::code_copy && rate > 0) {
    finding.evidence.push_back(fmt::format("The link carries {:.1f} GB/s on average.", rate / 1e9));
  }
}

// A place with a small part of the loss would mislead.
constexpr double kSmallestPart = 0.25;

void name_call(const LostTime& loss, ProfileFinding& finding) {
  const auto* mark = largest_named(loss.marks);
  if (mark != nullptr && mark->second >= kSmallestPart * loss.seconds && finding.id != Id::code_launch) {
    finding.evidence.push_back(
        fmt::format("{} of the loss is in `{}`.", as_percent(mark->second / loss.seconds), format_frame(mark->first)));
  }
}

void set_location(const JobTime& job, const LostTime& loss, ProfileFinding& finding) {
  const auto* frame = largest_named(loss.frames);
  if (frame == nullptr) {
    return;
  }
  // Each line that launches kernels loses a little, so none of them is at fault.
  if (frame->second < kSmallestPart * loss.seconds || (job.is_sampled() && finding.id == Id::code_launch)) {
    finding.evidence.emplace_back("The loss is spread over the program.");
    return;
  }
  finding.location = parse_frame(frame->first);
  if (const auto& place = finding.location; place && job.is_sampled()) {
    finding.summary += fmt::format(", at {}:{}", place->file.substr(place->file.rfind('/') + 1), place->line);
  }
  std::string line = fmt::format("{} of the loss is at {}", as_percent(frame->second / loss.seconds),
                                 finding.location.value_or(CodeLocation()).to_text());
  if (!job.accounts.front().profile->has_exact_lines) {
    line += "; a trace usually gives the function's first line";
  }
  finding.evidence.push_back(line + ".");
}

double share_in(const TimeAccount& account, Id id) {
  if (!account.losses.contains(id)) {
    return 0;
  }
  return account.seconds_lost_to(id) / account.seconds;
}

std::vector<unsigned> ranks_that_lose(const JobTime& job, Id id, double share) {
  std::set<unsigned> ranks;
  for (const TimeAccount& account : job.accounts) {
    if (account.rank && share_in(account, id) >= share / 2) {
      ranks.insert(*account.rank);
    }
  }
  return {ranks.begin(), ranks.end()};
}

std::string describe_host_loss(const JobTime& job, Id id, std::string_view description, double share) {
  std::string_view loser = "the main thread loses";
  if (job.has_gpus()) {
    if (id == Id::code_copy || id == Id::code_checkpoint) {
      loser = "the GPU does not compute for";
    } else {
      loser = "the GPU is idle for";
    }
  }
  return fmt::format("{} {} of the time while {}", loser, as_percent(share), description);
}

double host_loss_of(const TimeAccount& account) {
  double share = 0;
  for (const auto& [id, description] : kLossDescriptions) {
    share += share_in(account, id);
  }
  return share;
}

bool shows_anomaly_detection(const JobTime& job) {
  const auto* mark = largest_named(job.losses.at(Id::code_debug).marks);
  return mark != nullptr && contains(mark->first, "/torch/fx/traceback.py");
}

// Returns how grave a loss of this share is. Absent if it is too small to mention.
std::optional<Severity> weigh(const JobTime& job, Id id, double share) {
  // Most sound jobs lose a little when they start a step, and when they read its loss.
  constexpr double kUsualLoss = 0.15;
  constexpr double kLargeSampledLoss = 0.2;
  // Stacks show only a small part of what anomaly detection costs.
  constexpr double kLeastDebugging = 0.03;
  if (id == Id::code_debug && job.is_sampled() && share >= kLeastDebugging && shows_anomaly_detection(job)) {
    return Severity::warning;
  }
  const bool is_usual =
      id == Id::code_launch || (id == Id::code_sync && std::ranges::none_of(job.accounts, &TimeAccount::waits_often));
  if (share < kLargeLoss || (job.is_sampled() && is_usual && share < kUsualLoss)) {
    return std::nullopt;
  }
  double large = kLargeLoss;
  if (job.is_sampled() && is_usual) {
    large = kLargeSampledLoss;
  } else if (id == Id::code_launch) {
    const double total = job.share([](const TimeAccount& account) { return host_loss_of(account) * account.seconds; });
    large = kLargeLaunchLoss;
    if (total >= kLargeTotalLoss) {
      large /= 2;
    }
  }
  if (share >= large) {
    return Severity::warning;
  }
  return Severity::info;
}

}  // namespace

std::optional<Straggler> find_slow_host(const JobTime& job) {
  constexpr double kLargeDifference = 0.15;
  // Three standard errors of the difference between two shares, times the root of the number of samples.
  constexpr double kChance = 2.1;
  std::vector<const TimeAccount*> ranks;
  std::set<unsigned> numbers;
  for (const TimeAccount& account : job.accounts) {
    if (account.rank) {
      ranks.push_back(&account);
      numbers.insert(*account.rank);
    }
  }
  if (ranks.size() < 2 || numbers.size() < ranks.size()) {
    return std::nullopt;
  }
  std::ranges::stable_sort(ranks, std::greater(), [](const TimeAccount* account) { return host_loss_of(*account); });
  const TimeAccount& slow = *ranks.front();
  const TimeAccount& usual = *ranks[ranks.size() / 2];
  const double wait = host_loss_of(slow) - host_loss_of(usual);
  if (wait < std::max(kLargeDifference, kChance / std::sqrt(slow.samples))) {
    return std::nullopt;
  }
  const auto [id, description] = std::ranges::max(kLossDescriptions, {}, [&](const auto& entry) {
    return share_in(slow, entry.first) - share_in(usual, entry.first);
  });
  const unsigned number = slow.rank.value_or(0);
  return Straggler{
      &slow,
      {.id = Id::cause_straggler,
       .share = wait,
       .lost = wait,
       .summary = fmt::format("the other ranks wait for rank {} for {} of the time", number, as_percent(wait)),
       .evidence = {fmt::format("It loses {} of its time while {}, against {} for a typical other rank.",
                                as_percent(share_in(slow, id)), description, as_percent(share_in(usual, id)))},
       .advice = {"Share that work among the ranks, or do it in the background."},
       .ranks = {number}}};
}

std::vector<ProfileFinding> find_host_losses(const JobTime& job, const TimeAccount* straggler) {
  std::vector<ProfileFinding> findings;
  for (const auto& [id, description] : kLossDescriptions) {
    double share = job.share(id);
    if (straggler != nullptr) {
      share = std::max(share, share_in(*straggler, id));
    }
    const std::optional<Severity> severity = weigh(job, id, share);
    if (!severity) {
      continue;
    }
    ProfileFinding finding{.id = id,
                           .severity = *severity,
                           .share = share,
                           .lost = share,
                           .summary = describe_host_loss(job, id, description, share),
                           .ranks = ranks_that_lose(job, id, share)};
    const LostTime& loss = job.losses.at(id);
    set_location(job, loss, finding);
    name_call(loss, finding);
    if (job.is_sampled()) {
      describe_samples(job, finding);
    } else {
      describe_trace(job, loss, finding);
    }
    advise_on_code(job, loss, finding);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace gpusleuth::analysis
