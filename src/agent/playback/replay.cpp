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

struct Extent {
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
    if (is_amd_model(card.entity.model)) {
      gpu.identity.vendor = Vendor::amd;
    } else {
      gpu.identity.vendor = Vendor::nvidia;
    }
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

class Replay {
 public:
  Replay(const Stage& stage, const Origin& origin, Diagnoser::Settings settings, double first, Background background)
      : stage_(stage),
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
      show_silent_dead_gpus();
      const TimePoint due = began_ + from_seconds((point.time - first_) / origin_.speed);
      if (due >= shown_at_ + 200ms || time_ - judged_at_ >= (origin_.end - first_) / kJudgements) {
        show(false);
      }
      std::this_thread::sleep_until(due);
      time_ = point.time;
    }
    diagnoser_.observe(point);
    put_on_board(point);
    if (FramePublisher* publisher = stage_.board->publisher()) {
      publisher->observe(point);
    }
  }

  // A snapshot's readings are shown, but judged only as the facts that they are.
  void show_snapshot(const Facts& facts) {
    for (const GpuFacts& gpu : facts.gpus) {
      Entity entity{EntityKind::gpu, origin_.host, gpu.index ? std::to_string(*gpu.index) : gpu.subject().label(),
                    gpu.model};
      entity.traits = {{traits::kPci, gpu.pci ? gpu.pci->kernel_form() : ""}, {traits::kUuid, gpu.uuid}};
      if (gpu.trouble) {
        entity.traits[traits::kTrouble] = name_of(gpu.trouble->value);
      }
      stage_.board->observe({time_, std::make_shared<const Entity>(std::move(entity)), values_of(gpu)});
    }
  }

  void finish() {
    show_silent_dead_gpus();
    diagnoser_.finish();
    if (FramePublisher* publisher = stage_.board->publisher()) {
      publisher->finish_replay();
    }
    show(true);
  }

 private:
  // A dead GPU looks dead, as on a live node: it has no readings, though an exporter has gone on repeating its last.
  void put_on_board(const Point& point) {
    const std::string_view reason = point.entity->kind == EntityKind::gpu ? diagnoser_.down_reason(*point.entity) : "";
    if (reason.empty()) {
      if (point.entity->kind == EntityKind::gpu) {
        dead_.erase(point.entity->name);
      }
      stage_.board->observe(point);
      return;
    }
    Entity entity = *point.entity;
    entity.traits[traits::kTrouble] = reason;
    Point& dead = dead_[entity.name];
    if (!dead.entity || *dead.entity != entity) {
      dead.entity = std::make_shared<const Entity>(std::move(entity));
    }
    dead.time = point.time;
    stage_.board->observe(dead);
  }

  // Another exporter drops a dead GPU's series.
  void show_silent_dead_gpus() {
    for (auto& [name, dead] : dead_) {
      if (std::exchange(dead.time, time_) < time_) {
        stage_.board->observe(dead);
      }
    }
  }

  void show(bool is_last) {
    if (agent_report_) {
      diagnoser_.set_agent_report(origin_.host, is_last ? *agent_report_ : report_until(*agent_report_, time_));
    }
    const auto analysis = std::make_shared<const Analysis>(diagnoser_.conclude());
    const bool can_judge =
        is_last || analysis->seconds >= kShortestWatch || analysis->report.verdict == Verdict::critical;
    stage_.board->set_analysis(can_judge ? analysis : nullptr, time_);
    stage_.board->set_ended(is_last);
    Frame frame = frame_of(stage_.board->view());
    add_report_samples(can_judge ? analysis->report : Report(), frame.samples);
    add(frame.samples, Metric::snapshot_time, time_);
    add(frame.samples, Metric::host_info, 1, stage_.scrape.hostname, "");
    stage_.board->add_samples(frame);
    if (is_last || std::isfinite(origin_.speed)) {
      stage_.publish(render_scrape(frame, stage_.scrape));
    }
    shown_at_ = Clock::now();
    judged_at_ = time_;
  }

  const Stage& stage_;
  const Origin& origin_;
  Diagnoser diagnoser_;
  std::optional<AgentReport> agent_report_;
  std::map<std::string, Point> dead_;  // by name: what the board was last given of each GPU that is down
  double first_;
  double time_;
  double judged_at_;
  TimePoint began_ = Clock::now();
  TimePoint shown_at_;
};

Result<std::string> choose_host(const std::map<std::string, Extent>& hosts, const Playback& playback) {
  constexpr size_t kMostNamed = 8;
  std::vector<std::string> names;
  std::ranges::transform(hosts, std::back_inserter(names), [](const auto& entry) { return entry.first; });
  names.resize(std::min(names.size(), kMostNamed));
  const std::string list = join(names, ", ") + (hosts.size() > kMostNamed ? " and more" : "");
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
    log::notice("The file has several hosts, of which --replay-host chooses one: {}", list);
  }
  return std::ranges::max_element(hosts, {}, [](const auto& entry) { return entry.second.has_gpus; })->first;
}

// Reads the file once, for its hosts and the span of each. One without readings over time stands still at one moment.
Result<Intake::Contents> measure_hosts(Intake& intake, std::map<std::string, Extent>& hosts) {
  const PointSink measure = [&](const Point& point) {
    if (point.values.has_any()) {
      Extent& host = hosts[point.entity->host];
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
      hosts.try_emplace(facts.host, Extent{time, time, !facts.gpus.empty(), true});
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

Result<Show> replay_show(const Playback& playback, const Prices& prices) {
  auto opened = Intake::open({&playback.file, 1}, {});
  if (!opened) {
    return fail_at("--replay", opened.error());
  }
  const auto intake = std::make_shared<Intake>(std::move(*opened));
  std::map<std::string, Extent> hosts;
  auto contents = measure_hosts(*intake, hosts);
  const auto host = contents ? choose_host(hosts, playback) : fail(contents.error());
  if (!host) {
    return fail(host.error());
  }
  const Extent extent = hosts[*host];
  const Origin origin{Origin::Kind::replay,
                      *host,
                      playback.file.substr(playback.file.rfind('/') + 1),
                      playback.speed.value_or(std::max(std::round((extent.last - extent.first) / 60), 1.0)),
                      extent.last,
                      extent.is_snapshot || intake->series().is_dated()};
  log::info("Replaying {} of {}{}", rough_duration(extent.last - extent.first), playback.file,
            std::isfinite(origin.speed) ? fmt::format(" at {:g} times its speed", origin.speed) : "");
  const auto play = [=, background = background_of(*host, std::move(*contents))](const Stage& stage) {
    SeriesInputs& series = intake->series();
    Replay replay(stage, origin, {origin.file, prices, {}, series.is_dated(), series.is_timed()}, extent.first,
                  background);
    if (extent.is_snapshot && background.facts) {
      replay.show_snapshot(*background.facts);
    } else if (const Status played = series.play([] {}, [&](const Point& point) { replay.play(point); }); !played) {
      log::error("the replay stops: {}", played.error().message);
    }
    replay.finish();
    log::info("The replay has ended; its last moment stays on show");
  };
  return Show{origin, {}, play};
}

}  // namespace gpusleuth
