#include "agent/node/live_state.hpp"

#include <cmath>

#include "base/files.hpp"
#include "base/strings/pattern.hpp"
#include "model/billing/tenant_usage.hpp"
#include "outputs/cost/bill_report.hpp"
#include "store/recording/chunk.hpp"
#include "store/redactor.hpp"

namespace gpusleuth {
namespace {

// The page's first 15 minutes need no disk.
constexpr size_t kRecentPoints = 930;
constexpr double kForgottenAfter = 3600;  // seconds without a point
constexpr size_t kMostProcessesShown = 32;

// Converts the chunk's rows before that Unix time. A value that a float cannot hold is left out.
std::vector<ChartPoint> chart_points(const Chunk& chunk, double before) {
  constexpr double kLargest = 1e30;
  const std::span<const Charted> signals = charted(chunk.entity->kind);
  std::vector<ChartPoint> points;
  points.reserve(chunk.times.size());
  for (size_t at = 0; at < chunk.times.size() && static_cast<double>(chunk.times[at]) / 1000 < before; ++at) {
    points.emplace_back(ChartPoint{static_cast<double>(chunk.times[at]) / 1000}).values.fill(NAN);
  }
  for (const Chunk::Column& column : chunk.columns) {
    const auto slot =
        static_cast<size_t>(std::ranges::find(signals, column.signal, &Charted::signal) - signals.begin());
    for (size_t at = 0; slot < signals.size() && at < points.size(); ++at) {
      if (std::abs(column.values[at]) < kLargest) {
        points[at].values[slot] = static_cast<float>(column.values[at]);
      }
    }
  }
  return points;
}

// What is stored, or open to all, does not say who ran what.
Finding without_process_names(Finding finding) {
  static const Pattern named(R"(\(([^(),]+), pid \d+\))");
  finding.summary = named.replace(finding.summary, [](std::string_view /*name*/) { return std::string("***"); });
  for (Evidence& evidence : finding.evidence) {
    evidence.text = hide_process_names(std::move(evidence.text));
  }
  return finding;
}

// The name under which the GPU, or its MIG instance, has its points.
std::string entity_name_of(const Gpu& gpu, std::optional<unsigned> instance) {
  std::string name;
  if (gpu.index) {
    name = std::to_string(*gpu.index);
  }
  if (instance && gpu.identity.vendor == Vendor::nvidia) {
    name += fmt::format(".{}", *instance);
  }
  return name;
}

std::unique_ptr<FramePublisher> make_frame_publisher(const LiveState::Settings& settings) {
  if (!settings.kafka) {
    return nullptr;
  }
  return std::make_unique<FramePublisher>(settings.kafka, settings.origin);
}

std::unique_ptr<BillKeeper> make_bill_keeper(const LiveState::Settings& settings) {
  if (!settings.bill_stem) {
    return nullptr;
  }
  return std::make_unique<BillKeeper>(settings.prices, *settings.bill_stem);
}

}  // namespace

LiveState::LiveState(Settings settings)
    : settings_(std::move(settings)),
      history_(open_history()),
      publisher_(make_frame_publisher(settings_)),
      bill_(make_bill_keeper(settings_)),
      costs_(settings_.prices) {}

std::unique_ptr<Recorder> LiveState::open_history() const {
  if (!settings_.history) {
    return nullptr;
  }
  Recorder::Settings history = *settings_.history;
  if (settings_.origin.kind == Origin::Kind::live) {
    history.on_episodes = [episodes = episodes_](std::vector<EpisodeRecord> earlier) {
      const std::lock_guard lock(episodes->mutex);
      episodes->log.restore(std::move(earlier));
    };
  }
  return std::make_unique<Recorder>(std::move(history));
}

std::vector<EpisodeRecord> LiveState::marks() const {
  const std::lock_guard lock(episodes_->mutex);
  return episodes_->log.marks();
}

// The history names no process.
void LiveState::save_episodes(std::vector<EpisodeRecord> marks) const {
  if (history_ && settings_.origin.kind == Origin::Kind::live) {
    for (EpisodeRecord& mark : marks) {
      history_->keep({without_process_names(std::move(mark.finding)), mark.episode});
    }
  }
}

std::vector<Finding> LiveState::public_findings() const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Analysis> analysis = analysis_;
  lock.unlock();
  std::vector<Finding> findings;
  if (analysis) {
    std::ranges::transform(analysis->report.findings, std::back_inserter(findings), without_process_names);
  }
  return findings;
}

void LiveState::observe(const Point& point) {
  if (history_) {
    history_->observe(point);
  }
  if (bill_) {
    bill_->observe(point);
  }
  const std::lock_guard lock(mutex_);
  if (!is_known(started_)) {
    started_ = point.time;
  }
  costs_.observe(point);
  EntityReadings& one = entities_[{point.entity->kind, point.entity->name}];
  // After the clock was set back, what is here would lie in the future.
  if (point.time < one.time) {
    one = {};
  }
  if (point.entity->traits.contains(traits::kTrouble)) {
    one.latest = {};
  }
  one.latest.observe(point);
  one.entity = point.entity;
  time_ = one.time = point.time;
  if (one.recent.empty() || one.recent.back().entity != point.entity) {
    one.recent.push_back({point.entity});
  }
  one.recent.back().points.push_back(ChartPoint::of(point));
  if (++one.count > kRecentPoints) {
    --one.count;
    one.recent.front().points.pop_front();
    if (one.recent.front().points.empty()) {
      one.recent.pop_front();
    }
  }
}

void LiveState::observe(const Frame& frame) {
  std::map<std::string, GpuUsers> users;
  for (const Gpu& gpu : frame.gpus) {
    if (gpu.processes) {
      for (const GpuProcess& process : *gpu.processes) {
        users[entity_name_of(gpu, process.instance)].processes.push_back({process, {.job = workload_of(gpu, process)}});
      }
    }
    for (const Tenant& tenant : gpu.tenants) {
      users[entity_name_of(gpu, tenant.instance)].jobs.push_back(tenant.workload);
    }
  }
  const std::lock_guard lock(mutex_);
  started_ = std::fmin(started_, frame.time);
  time_ = frame.time;
  users_ = std::move(users);
  costs_.observe(frame);
  sources_ = frame.sources;
  // After the clock was set back, what has been silent since would pass for fresh.
  std::erase_if(entities_, [&](const auto& entry) {
    return entry.second.time > time_ || time_ - entry.second.time > kForgottenAfter;
  });
}

void LiveState::note_clock_step(double seconds) {
  const std::lock_guard lock(mutex_);
  started_ += seconds;
  costs_.shift(seconds);
}

void LiveState::set_analysis(std::shared_ptr<const Analysis> analysis, double time) {
  if (publisher_) {
    publisher_->set_faults(analysis.get());
  }
  if (analysis) {
    const std::lock_guard lock(episodes_->mutex);
    save_episodes(
        episodes_->log.update(analysis->report.findings, time, settings_.origin.kind == Origin::Kind::replay));
  }
  const std::lock_guard lock(mutex_);
  analysis_ = std::move(analysis);
  if (analysis_) {
    costs_.learn(*analysis_);
  }
}

void LiveState::add_bill_series(Frame& frame) const {
  if (!bill_) {
    add_bill_samples(bill(), frame.time, frame.samples);
    return;
  }
  add_bill_samples(bill_->recent(), frame.time, frame.samples);
  if (const auto is_saved = bill_->is_saved()) {
    add(frame.samples, Metric::bill_saved, *is_saved ? 1 : 0);
  }
}

void LiveState::add_samples(Frame& frame) const {
  if (publisher_) {
    publisher_->add_samples(frame.samples);
  }
  if (settings_.origin.kind != Origin::Kind::live) {
    add(frame.samples, Metric::replay_info, 1, settings_.origin.kind_name());
  }
  add_bill_series(frame);
  const std::lock_guard lock(mutex_);
  for (const auto& [workload, job] : costs_.jobs()) {
    add(frame.samples, Metric::workload_cost, std::round(job.working * 1e8) / 1e8, workload, "working");
    add(frame.samples, Metric::workload_cost, std::round(job.wasted * 1e8) / 1e8, workload, "wasted");
  }
  for (Gpu& gpu : frame.gpus) {
    std::string name = gpu.identity[Attribute::uuid];
    if (gpu.index) {
      name = std::to_string(*gpu.index);
    }
    const auto spending = costs_.of(name);
    if (spending && is_known(spending->price.per_hour)) {
      add(gpu.samples, Metric::gpu_price, spending->price.per_hour, spending->price.given ? "false" : "true");
      for (const auto& [use, dollars] :
           {std::pair("working", spending->working), {"wasted", spending->wasted}, {"free", spending->free}}) {
        add(gpu.samples, Metric::gpu_cost, std::round(dollars * 1e8) / 1e8, use);
      }
    }
  }
}

MonthlyBill LiveState::bill() const {
  MonthlyBill months;
  if (bill_) {
    months = bill_->all();
  } else if (const std::lock_guard lock(mutex_); analysis_ && analysis_->cost && analysis_->cost->months) {
    months = *analysis_->cost->months;
  }
  months.origin = settings_.origin.kind;
  return months;
}

NodeView::Card LiveState::card_of(const EntityReadings& gpu, const Values& values, const CostMeter& costs) const {
  const std::string trouble = gpu.entity->trait(traits::kTrouble);
  NodeView::Card card{*gpu.entity, values, trouble, {}, costs.of(gpu.entity->name)};
  if (trouble.empty()) {
    card.state = values.has_any() ? "up" : "unknown";
  }
  if (const auto found = users_.find(gpu.entity->name); found != users_.end()) {
    card.jobs = found->second.jobs;
    card.processes = found->second.processes;
    std::ranges::stable_sort(card.processes, std::greater(),
                             [](const auto& process) { return process.usage.memory_bytes; });
    card.processes.resize(std::min(card.processes.size(), kMostProcessesShown));
  }
  // A replay has no tenants, only the name of the entity's job.
  if (card.jobs.empty()) {
    card.jobs.push_back(gpu.entity->workload);
  }
  return card;
}

NodeView LiveState::view() const {
  // For how many seconds a value counts as current while its usual period is not yet known.
  const double first_lifetime = settings_.origin.kind == Origin::Kind::replay ? 300 : 3;
  std::unique_lock lock(mutex_);
  // The meter's counters may never fall, so they stay as they are when the analyser revises its view. The page can
  // show the revised figures.
  CostMeter costs = costs_;
  if (bill_) {
    if (const auto run = bill_->of_this_run()) {
      costs.adopt(*run, settings_.origin.host);
    }
  }
  const double started = is_known(started_) ? started_ : time_;
  NodeView view{settings_.origin, started, time_, {}, {}, sources_, analysis_, marks(), ended_, costs.jobs()};
  for (const auto& [key, one] : entities_) {
    const Values values = one.latest.at(time_, first_lifetime);
    if (key.first != EntityKind::gpu) {
      for (const SignalInfo& about : kSignals) {
        view.host[about.signal] = std::fmax(view.host[about.signal], values[about.signal]);
      }
    } else if (values.has_any() || !one.entity->model.starts_with("MIG ")) {
      view.gpus.push_back(card_of(one, values, costs));
    }
  }
  lock.unlock();
  std::ranges::sort(view.gpus, is_listed_before, &NodeView::Card::entity);
  for (NodeView::Card& card : view.gpus) {
    for (NodeView::Process& process : card.processes) {
      ProcessName names;
      if (settings_.name_process) {
        names = settings_.name_process(process.usage.pid);
      }
      if (!process.names.job.empty()) {
        names.job = process.names.job;
      }
      process.names = std::move(names);
    }
  }
  return view;
}

Status LiveState::read_history(double from, double to, const std::map<Key, double>& recent_from,
                               ChartDataBuilder& maker) const {
  const auto host = recent_from.find({EntityKind::host, ""});
  const bool is_covered = host != recent_from.end() && host->second <= from;
  if (is_covered || !settings_.history || !Folder(settings_.history->path).exists()) {
    return {};
  }
  return RecordingReader::open(settings_.history->path, from, to).and_then([&](RecordingReader reader) {
    return reader.scan(is_charted, [&](const Chunk& chunk) {
      // The host's name may have changed since.
      Entity entity = *chunk.entity;
      entity.host = settings_.origin.host;
      // The points that are still in memory come from there.
      double before = INFINITY;
      if (const auto recent = recent_from.find({entity.kind, entity.name}); recent != recent_from.end()) {
        before = recent->second - 0.001;
      }
      maker.observe(entity, chart_points(chunk, before));
    });
  });
}

ChartData LiveState::timeline(double from, double to, size_t most_steps) const {
  ChartDataBuilder maker(from, to, most_steps);
  std::map<Key, double> recent_from;
  std::vector<std::pair<EntityPointer, std::vector<ChartPoint>>> recent;
  std::unique_lock lock(mutex_);
  for (const auto& [key, one] : entities_) {
    recent_from[key] = one.recent.front().points.front().time;
    for (const PointRun& run : one.recent) {
      recent.emplace_back(run.entity, std::vector(run.points.begin(), run.points.end()));
    }
  }
  lock.unlock();
  // What can be read is still worth showing.
  if (const Status read = read_history(maker.start(), to, recent_from, maker); !read) {
    maker.note_problem(read.error().message);
  }
  for (const auto& [entity, points] : recent) {
    maker.observe(*entity, points);
  }
  return maker.make(settings_.origin.kind != Origin::Kind::replay);
}

void LiveState::close() {
  if (bill_) {
    bill_->close();
  }
  if (publisher_) {
    publisher_->flush(2s);
  }
  if (history_) {
    std::vector<EpisodeRecord> open = marks();
    std::erase_if(open, [](const EpisodeRecord& mark) { return !mark.episode.holds; });
    save_episodes(std::move(open));
    (void)history_->close(5s);
  }
}

}  // namespace gpusleuth
