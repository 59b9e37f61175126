#include "agent/node/node_watch.hpp"

#include <algorithm>
#include <cmath>

#include "base/log.hpp"
#include "base/strings/timestamp.hpp"
#include "doctor/counter_growth.hpp"
#include "outputs/metrics/violation_message.hpp"
#include "outputs/reports/report.hpp"
#include "sources/node/gpu_users.hpp"

namespace gpusleuth {
namespace {

// Long enough for Prometheus to scrape a link's single flap, and for an alert to fire.
constexpr double kGrowthHoldSeconds = 600;

}  // namespace

NodeWatch::NodeWatch(const SamplingSettings& settings, LiveState& live_state)
    : settings_(settings),
      live_state_(live_state),
      points_(settings.hostname),
      diagnoser_({.source = "the agent", .horizon = kWatchHorizon}, settings.ignored),
      webhooks_(settings.hostname, settings.own_url) {
  set_groups(settings.groups);
}

void NodeWatch::set_groups(const std::vector<WatchGroup>& groups) {
  groups_.set_groups(groups);
  if (!settings_.once) {
    webhooks_.set_groups(groups);
  }
}

NodeWatch::GroupChanges NodeWatch::observe(const Frame& frame) {
  // What is remembered moves with the clock. Else an Xid would seem older than a reset, or than its job.
  if (frame.clock_step != 0) {
    log::notice("The clock was set {} by {}", frame.clock_step > 0 ? "ahead" : "back",
                rough_duration(std::abs(frame.clock_step)));
    steps_.add(frame.clock_step);
    diagnoser_.note_clock_step(frame.clock_step);
    memory_.shift(frame.clock_step);
    live_state_.note_clock_step(frame.clock_step);
  }
  live_.add_events(frame);
  pass_on_points(frame);
  owners_.observe(frame);
  if (frame.node) {
    node_ = frame.node;
  }
  const GroupWatch::Outcome outcome = groups_.observe(frame);
  std::ranges::for_each(outcome.warnings, [](const std::string& text) { log::warning("{}", text); });
  for (const Violation& change : outcome.changes) {
    log::write(change.holds ? log::Level::warning : log::Level::info, describe_violation(change));
    webhooks_.send(change);
  }
  return {!outcome.changes.empty(), outcome.renewed_fields};
}

// Kafka gets every frame. The Diagnoser and the LiveState get points once a second.
void NodeWatch::pass_on_points(const Frame& frame) {
  if (FramePublisher* publisher = live_state_.publisher()) {
    publisher->observe(frame);
  }
  std::ranges::copy_if(frame.events, std::back_inserter(xids_),
                       [](const Event& event) { return event.kind == EventKind::xid && !event.before_start; });
  if (last_points_ && frame.tick - *last_points_ < 900ms) {
    return;
  }
  last_points_ = frame.tick;
  // The Diagnoser gets the steady clock, since a step of the other would look like a gap or a standstill.
  const double steady = to_seconds(frame.tick.time_since_epoch());
  if (!is_known(epoch_)) {
    epoch_ = frame.time - steady;
  }
  const PointSink sink = [&](const Point& point) {
    diagnoser_.observe({epoch_ + steady, point.entity, point.values});
    live_state_.observe(point);
  };
  for (const Gpu& gpu : frame.gpus) {
    points_.emit_gpu_points(xids_, gpu, "", frame.time, sink);
  }
  xids_.clear();
  points_.emit_host_points(frame, frame.time, sink);
  live_state_.observe(frame);
}

Facts NodeWatch::gather_facts(const Frame& frame) {
  Facts facts = live_.update(frame);
  if (node_) {
    facts.absorb(*node_);
  }
  steps_.bring_up_to_date(facts.acknowledged);
  facts.host = settings_.hostname;
  facts.jobs.server_logs = frame.servers;
  facts.expected_gpus = settings_.expected_gpus;
  describe_gpu_users(Folder(settings_.root), facts);
  doctor::compare_with_previous_readings(facts, memory_, settings_.once ? 0 : kGrowthHoldSeconds);
  return facts;
}

void NodeWatch::judge(const Frame& frame, bool is_urgent) {
  const Duration rest = std::min<Duration>(settings_.tick() * 10, 5s) - 50ms;
  const auto is_unready = [](const SourceStatus& source) {
    return is_one_of(source.name, "nvidia amd") &&
           (source.state == SourceState::starting || source.state == SourceState::released);
  };
  // While we do not hold the GPUs, their absence means nothing.
  if (std::ranges::any_of(frame.sources, is_unready)) {
    last_run_.reset();
    samples_.clear();
    analysis_.reset();
    live_state_.set_analysis(nullptr, frame.time);
    return;
  }
  if (is_urgent) {
    last_run_.reset();
  }
  const bool awaits_some_gpus = std::ranges::any_of(frame.sources, &SourceStatus::busy);
  if (awaits_some_gpus || (last_run_ && frame.tick - *last_run_ < rest)) {
    return;
  }
  // Until the node's facts have come, the rules run on every tick.
  if (node_) {
    last_run_ = frame.tick;
  }
  diagnoser_.set_facts(gather_facts(frame));
  diagnoser_.set_limit_findings(settings_.hostname, groups_.findings());
  auto analysis = std::make_shared<Analysis>(diagnoser_.conclude());
  // The first few seconds are too little to say which GPUs are wasted.
  if (analysis->seconds < kShortestWatch) {
    analysis->entities.clear();
  }
  owners_.name(analysis->report.findings);
  samples_.clear();
  add_report_samples(analysis->report, samples_);
  analysis_ = std::move(analysis);
  live_state_.set_analysis(analysis_, frame.time);
}

void NodeWatch::annotate(Frame& frame) const {
  frame.samples.insert(frame.samples.end(), samples_.begin(), samples_.end());
  groups_.add_samples(frame);
  webhooks_.add_samples(frame.samples);
  live_state_.add_samples(frame);
}

}  // namespace gpusleuth
