#include "agent/node_watch.hpp"

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "base/timestamp.hpp"
#include "doctor/diagnose.hpp"
#include "doctor/history.hpp"
#include "outputs/report.hpp"
#include "outputs/report_words.hpp"
#include "outputs/violation_message.hpp"
#include "sources/node/gpu_users.hpp"

namespace gpusleuth {
namespace {

// Long enough for Prometheus to scrape a link's single flap, and for an alert to fire.
constexpr double kGrowthHoldSeconds = 600;

std::string sum_up(const Report& report) {
  const auto gravest = std::ranges::max_element(report.findings, {}, [](const Finding& finding) {
    return std::pair(finding.severity, finding.caused_by.empty());
  });
  if (gravest == report.findings.end() || gravest->severity == Severity::info) {
    return report.verdict == Verdict::healthy ? "no fault in what the agent can check" : headline(report);
  }
  const std::string subject = gravest->subject.in_words();
  return subject.empty() ? gravest->summary : fmt::format("{}: {}", subject, gravest->summary);
}

}  // namespace

NodeWatch::NodeWatch(const SamplingSettings& settings, NodeBoard& board)
    : settings_(settings), board_(board), series_(settings, board), webhooks_(settings.hostname) {
  set_groups(settings.groups);
}

void NodeWatch::set_groups(const std::vector<WatchGroup>& groups) {
  groups_.set_groups(groups);
  webhooks_.set_groups(settings_.once ? std::span<const WatchGroup>() : groups);
}

NodeWatch::News NodeWatch::take(const Frame& frame) {
  // What is remembered moves with the clock. Else an Xid would seem older than a reset, or than its job.
  if (frame.clock_step != 0) {
    log::notice("The clock was set {} by {}", frame.clock_step > 0 ? "ahead" : "back",
                rough_duration(std::abs(frame.clock_step)));
    steps_.add(frame.clock_step);
    memory_.shift(frame.clock_step);
    board_.note_clock_step(frame.clock_step);
  }
  live_.take_events(frame);
  series_.take(frame);
  owners_.take(frame);
  node_ = frame.node ? frame.node : node_;
  const GroupWatch::Outcome outcome = groups_.take(frame);
  std::ranges::for_each(outcome.warnings, [](const std::string& text) { log::warning("{}", text); });
  for (const Violation& change : outcome.changes) {
    log::write(change.holds ? log::Level::warning : log::Level::info, violation_in_words(change));
    webhooks_.send(change);
  }
  return {!outcome.changes.empty(), outcome.renewed_fields};
}

Analysis NodeWatch::combine(Report report) const {
  Analysis analysis = series_.conclude();
  steps_.bring_up_to_date(analysis);
  std::vector<Finding> more = groups_.findings();
  for (Finding& finding : more) {
    finding.host = settings_.hostname;
    finding.key = finding.host.empty() ? finding.key : fmt::format("{}/{}", finding.host, finding.key);
  }
  std::ranges::move(analysis.report.findings, std::back_inserter(more));
  std::erase_if(more, [&](const Finding& finding) {
    return std::ranges::any_of(settings_.ignored,
                               [&](const doctor::IgnoreRule& rule) { return rule.matches(finding); }) ||
           std::ranges::any_of(report.findings,
                               [&](const Finding& known) { return key_on_host(known) == key_on_host(finding); });
  });
  // The layers are about the node, and a job that wastes its GPU is no fault of that.
  const auto causes =
      std::ranges::stable_partition(more, [](const Finding& finding) { return finding.layer == Layer::gpu; });
  report.findings.insert(report.findings.end(), more.begin(), causes.begin());
  report.verdict = weigh_findings(report.ladder, report.findings, nullptr);
  report.hosts.front().verdict = report.verdict;
  report.hosts.front().ladder = report.ladder;
  analysis.headline = sum_up(report);
  analysis.blame = Blame::nobody;
  report.findings.insert(report.findings.end(), causes.begin(), causes.end());
  analysis.report = std::move(report);
  return analysis;
}

void NodeWatch::judge(const Frame& frame, bool news) {
  const Duration rest = std::min<Duration>(settings_.tick() * 10, 5s) - 50ms;
  const auto is_unready = [](const SourceStatus& source) {
    return is_one_of(source.name, "nvidia amd") &&
           (source.state == SourceState::starting || source.state == SourceState::released);
  };
  // While we do not hold the GPUs, their absence means nothing.
  if (std::ranges::any_of(frame.sources, is_unready)) {
    last_run_.reset();
    samples_.clear();
    board_.set_analysis(nullptr, frame.time);
    return;
  }
  last_run_ = news ? std::nullopt : last_run_;
  const bool is_mid_roll_call = std::ranges::any_of(frame.sources, &SourceStatus::busy);
  if (is_mid_roll_call || (last_run_ && frame.tick - *last_run_ < rest)) {
    return;
  }
  last_run_ = node_ ? std::optional(frame.tick) : std::nullopt;
  std::vector<Facts> hosts;
  Facts& facts = hosts.emplace_back(live_.look(frame));
  facts.absorb(node_ ? *node_ : Facts());
  steps_.bring_up_to_date(facts.acknowledged);
  facts.host = settings_.hostname;
  facts.expected_gpus = settings_.expected_gpus;
  describe_gpu_users(Folder(settings_.root), facts);
  doctor::compare_with_memory(facts, memory_, settings_.once ? 0 : kGrowthHoldSeconds);
  auto analysis = std::make_shared<Analysis>(combine(doctor::diagnose(std::move(hosts), settings_.ignored)));
  owners_.name(analysis->report.findings);
  samples_.clear();
  add_report_samples(analysis->report, samples_);
  board_.set_analysis(std::move(analysis), frame.time);
}

void NodeWatch::annotate(Frame& frame) const {
  frame.samples.insert(frame.samples.end(), samples_.begin(), samples_.end());
  groups_.add_samples(frame);
  webhooks_.add_samples(frame.samples);
  board_.add_samples(frame);
}

}  // namespace gpusleuth
