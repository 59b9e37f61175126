// Plays a file as if its readings came in now. The findings are those that analyze would give up to that moment.

#include <ranges>
#include <thread>

#include "agent/playback/player.hpp"
#include "base/log.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "intake/diagnose_inputs.hpp"
#include "model/hardware/gpu_models.hpp"
#include "model/readings/gpu_readings.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {
namespace {

// What the file holds of one host. Times are in Unix seconds.
struct PlayedSpan {
  double first = kUnknown;
  double last = kUnknown;
  bool has_gpus = false;
  bool is_snapshot = false;  // it has only facts
};

Readings readings_of(const Values& values) {
  Readings readings;
  for (const SignalInfo& about : kSignals) {
    if (about.field) {
      readings.set(*about.field, values[about.signal]);
    }
  }
  return readings;
}

Frame frame_of(const NodeView& view) {
  Frame frame{.time = view.time};
  for (const NodeView::Card& card : view.gpus) {
    const auto index = parse_number<unsigned>(card.entity.name);
    const std::string uuid = card.entity.trait(traits::kUuid);
    Gpu& gpu = frame.gpus.emplace_back();
    gpu.index = index;
    gpu.vendor_index = index.value_or(0);
    gpu.readings = readings_of(card.values);
    gpu.identity.vendor = is_amd_model(card.entity.model) ? Vendor::amd : Vendor::nvidia;
    gpu.identity[Attribute::model] = card.entity.model;
    gpu.identity[Attribute::uuid] = index ? uuid : card.entity.name;
    if (const auto pci = PciAddress::parse(card.entity.trait(traits::kPci))) {
      gpu.identity.set_address(*pci);
    }
    gpu.state = gpu_state_named(card.state);
  }
  return frame;
}

// What the file holds of the host that is played, beside its readings.
struct Background {
  std::optional<Facts> facts;
  std::optional<AgentReport> agent_report;
  std::vector<Input> inputs;
};

// What its agent had found by that time.
AgentReport report_until(AgentReport report, double time) {
  for (Finding& finding : report.findings) {
    std::erase_if(finding.episodes, [&](const Episode& episode) { return episode.start > time; });
    if (!finding.episodes.empty() && finding.episodes.back().end > time) {
      finding.episodes.back() = {finding.episodes.back().start, time, true};
      finding.last = {.time = time};
    }
  }
  std::erase_if(report.findings, [](const Finding& finding) { return finding.episodes.empty(); });
  return report;
}

// Plays one host's points at the chosen speed, and judges them as they come.
class Replay {
 public:
  Replay(const PlaybackOutput& output, const Origin& origin, Diagnoser::Settings settings, double first,
         Background background)
      : output_(output),
        origin_(origin),
        diagnoser_(std::move(settings)),
        agent_report_(std::move(background.agent_report)),
        first_(first),
        time_(first),
        judged_at_(first) {
    diagnoser_.set_inputs(std::move(background.inputs));
    if (background.facts) {
      diagnoser_.set_facts(std::move(*background.facts));
    }
  }

  void play(const Point& point) {
    constexpr double kJudgements = 200;
    if (point.entity->host != origin_.host) {
      return;
    }
    if (point.time > time_) {
      show_silent_down_gpus();
      const TimePoint due = began_ + from_seconds((point.time - first_) / origin_.speed);
      if (due >= shown_at_ + 200ms || time_ - judged_at_ >= (origin_.end - first_) / kJudgements) {
        publish(false);
      }
      std::this_thread::sleep_until(due);
      time_ = point.time;
    }
    diagnoser_.observe(point);
    show_point(point);
    if (FramePublisher* publisher = output_.live_state->publisher()) {
      publisher->observe(point);
    }
  }

  // A snapshot's readings are shown, but judged only as the facts that they are.
  void show_snapshot(const Facts& facts) {
    for (const GpuFacts& gpu : facts.gpus) {
      const std::string name = gpu.index ? std::to_string(*gpu.index) : gpu.subject().label();
      Entity entity{EntityKind::gpu, origin_.host, name, gpu.model};
      entity.traits = {{traits::kPci, ""}, {traits::kUuid, gpu.uuid}};
      if (gpu.pci) {
        entity.traits[traits::kPci] = gpu.pci->kernel_form();
      }
      if (gpu.trouble) {
        entity.traits[traits::kTrouble] = name_of(gpu.trouble->value);
      }
      output_.live_state->observe({time_, std::make_shared<const Entity>(std::move(entity)), values_of(gpu)});
    }
  }

  void finish() {
    show_silent_down_gpus();
    diagnoser_.finish();
    if (FramePublisher* publisher = output_.live_state->publisher()) {
      publisher->finish_replay();
    }
    publish(true);
  }

 private:
  // Shows the point. A GPU that is down is shown without readings, as on a live node, although an exporter may have
  // gone on repeating its last values.
  void show_point(const Point& point) {
    if (point.entity->kind != EntityKind::gpu) {
      output_.live_state->observe(point);
      return;
    }
    const std::string_view reason = diagnoser_.down_reason(*point.entity);
    if (reason.empty()) {
      down_.erase(point.entity->name);
      output_.live_state->observe(point);
      return;
    }
    Entity entity = *point.entity;
    entity.traits[traits::kTrouble] = reason;
    Point& down = down_[entity.name];
    if (!down.entity || *down.entity != entity) {
      down.entity = std::make_shared<const Entity>(std::move(entity));
    }
    down.time = point.time;
    output_.live_state->observe(down);
  }

  // Keeps showing the GPUs that are down, since some exporters drop their series.
  void show_silent_down_gpus() {
    for (auto& [name, down] : down_) {
      if (std::exchange(down.time, time_) < time_) {
        output_.live_state->observe(down);
      }
    }
  }

  // Judges what has been played so far, and publishes a scrape.
  void publish(bool is_last) {
    if (agent_report_ && is_last) {
      diagnoser_.set_agent_report(origin_.host, agent_report_);
    } else if (agent_report_) {
      diagnoser_.set_agent_report(origin_.host, report_until(*agent_report_, time_));
    }
    auto analysis = std::make_shared<const Analysis>(diagnoser_.conclude());
    const bool can_judge =
        is_last || analysis->seconds >= kShortestWatch || analysis->report.verdict == Verdict::critical;
    if (!can_judge) {
      analysis.reset();
    }
    output_.live_state->set_analysis(analysis, time_);
    output_.live_state->set_ended(is_last);
    Frame frame = frame_of(output_.live_state->view());
    if (analysis) {
      add_report_samples(analysis->report, frame.samples);
    } else {
      add_report_samples(Report(), frame.samples);
    }
    add(frame.samples, Metric::snapshot_time, time_);
    add(frame.samples, Metric::host_info, 1, output_.scrape.hostname, "");
    output_.live_state->add_samples(frame);
    if (is_last || std::isfinite(origin_.speed)) {
      output_.publish(render_scrape(frame, output_.scrape));
    }
    shown_at_ = Clock::now();
    judged_at_ = time_;
  }

  const PlaybackOutput& output_;
  const Origin& origin_;
  Diagnoser diagnoser_;
  std::optional<AgentReport> agent_report_;
  std::map<std::string, Point> down_;  // by name: the last point shown of each GPU that is down
  double first_;
  double time_;
  double judged_at_;
  TimePoint began_ = Clock::now();
  TimePoint shown_at_;
};

Result<std::string> choose_host(const std::map<std::string, PlayedSpan>& hosts, const Playback& playback) {
  constexpr size_t kMostNamed = 8;
  std::vector<std::string> names;
  std::ranges::transform(hosts, std::back_inserter(names), [](const auto& entry) { return entry.first; });
  names.resize(std::min(names.size(), kMostNamed));
  std::string list = join(names, ", ");
  if (hosts.size() > kMostNamed) {
    list += " and more";
  }
  if (hosts.empty()) {
    return fail("--replay: {} is not output that gpusleuth knows", playback.file);
  }
  if (!playback.host.empty()) {
    if (hosts.contains(playback.host)) {
      return Result<std::string>(playback.host);
    }
    return fail("--replay-host: {} is not in the file, which has: {}", playback.host, list);
  }
  if (hosts.size() > 1) {
    log::notice("The file has several hosts. Choose one with --replay-host: {}", list);
  }
  return std::ranges::max_element(hosts, {}, [](const auto& entry) { return entry.second.has_gpus; })->first;
}

// Reads the file once, for its hosts and the span of each. One without readings over time stands still at one moment.
Result<Intake::Contents> measure_hosts(Intake& intake, std::map<std::string, PlayedSpan>& hosts) {
  const PointSink measure = [&](const Point& point) {
    if (point.values.has_any()) {
      PlayedSpan& host = hosts[point.entity->host];
      host = {std::fmin(host.first, point.time), std::fmax(host.last, point.time),
              host.has_gpus || point.entity->kind == EntityKind::gpu};
    }
  };
  share_host_name(intake);
  auto contents = intake.series().play([&] { hosts.clear(); }, measure).and_then([&] { return intake.finish(); });
  if (contents) {
    const auto names = std::views::keys(hosts);
    match_hosts(contents->hosts, {names.begin(), names.end()});
    for (const Facts& facts : contents->hosts) {
      const double time = facts.live_at.value_or(unix_seconds());
      hosts.try_emplace(facts.host, PlayedSpan{time, time, !facts.gpus.empty(), true});
    }
  }
  return contents;
}

Background background_of(const std::string& host, Intake::Contents contents) {
  Background background{.inputs = std::move(contents.inputs)};
  if (const auto facts = std::ranges::find(contents.hosts, host, &Facts::host); facts != contents.hosts.end()) {
    background.facts = std::move(*facts);
  }
  if (const auto report = contents.agent_reports.find(host); report != contents.agent_reports.end()) {
    background.agent_report = std::move(report->second);
  }
  return background;
}

}  // namespace

Result<PlaybackSource> open_replay(const Playback& playback, const Prices& prices) {
  auto opened = Intake::open({&playback.file, 1}, {});
  if (!opened) {
    return fail_at("--replay", opened.error());
  }
  const auto intake = std::make_shared<Intake>(std::move(*opened));
  std::map<std::string, PlayedSpan> hosts;
  auto contents = measure_hosts(*intake, hosts);
  if (!contents) {
    return fail(contents.error());
  }
  const auto host = choose_host(hosts, playback);
  if (!host) {
    return fail(host.error());
  }
  const PlayedSpan span = hosts[*host];
  const Origin origin{Origin::Kind::replay,
                      *host,
                      playback.file.substr(playback.file.rfind('/') + 1),
                      playback.speed.value_or(std::max(std::round((span.last - span.first) / 60), 1.0)),
                      span.last,
                      span.is_snapshot || intake->series().is_dated()};
  std::string notice = fmt::format("Replaying {} of {}", rough_duration(span.last - span.first), playback.file);
  if (std::isfinite(origin.speed)) {
    notice += fmt::format(" at {:g} times its speed", origin.speed);
  }
  log::info("{}", notice);
  const auto play = [=, background = background_of(*host, std::move(*contents))](const PlaybackOutput& output) {
    SeriesInputs& series = intake->series();
    Replay replay(output, origin, {origin.file, prices, {}, series.is_dated(), series.is_timed()}, span.first,
                  background);
    if (span.is_snapshot && background.facts) {
      replay.show_snapshot(*background.facts);
    } else if (const Status played = series.play([] {}, [&](const Point& point) { replay.play(point); }); !played) {
      log::error("the replay stops: {}", played.error().message);
    }
    replay.finish();
    log::info("The replay has ended; the page and /metrics keep showing its last readings");
  };
  return PlaybackSource{origin, {}, play};
}

}  // namespace gpusleuth
