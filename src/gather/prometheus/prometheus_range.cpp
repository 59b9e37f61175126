#include "gather/prometheus/prometheus_range.hpp"

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "fleet/jobs/job_part.hpp"
#include "gather/prometheus/host_queries.hpp"
#include "model/jobs/job_name.hpp"
#include "model/readings/dcgm_signal.hpp"

namespace gpusleuth::gather {
namespace {

// Prometheus gives at most 11,000 points a series.
constexpr size_t kMostSteps = 10000;
constexpr size_t kFirstSteps = 20;
constexpr size_t kValuesInPage = 4'000'000;

double step_for(const PrometheusSettings& settings) {
  constexpr double kFinest = 15;
  constexpr double kCoarsest = 300;
  constexpr double kEnoughSteps = 3000;
  return settings.step.value_or(
      std::clamp(kFinest * std::ceil((settings.until - settings.since) / kEnoughSteps / kFinest), kFinest, kCoarsest));
}

// Makes a regular expression that matches any of the texts, escaped for a string of PromQL.
std::string any_of(const std::set<std::string>& texts) {
  std::string pattern;
  for (const std::string& text : texts) {
    for (const char c : text) {
      const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0 || static_cast<unsigned char>(c) > 127;
      if (is_plain) {
        pattern += c;
      } else {
        pattern += fmt::format("\\\\x{:02x}", c);
      }
    }
    pattern += '|';
  }
  return pattern.substr(0, pattern.size() - 1);
}

// Returns whether the series of this metric are enough to tell which GPUs there are, and whose they are.
bool names_holders(const std::string& name) {
  if (const std::optional<DcgmSignal> field = find_dcgm_signal(name)) {
    return field->signal == Signal::gpu_util || field->signal == Signal::fb_used;
  }
  return fleet::is_of_gpu_points(name);
}

bool is_job(const Entity& gpu, const std::string& name) {
  return is_workload_named(fleet::job_of(gpu), name) || is_workload_named(gpu.workload, name);
}

}  // namespace

PrometheusRange::PrometheusRange(PrometheusSettings settings)
    : api(settings.url, settings.http),
      targets(settings.host_label),
      settings_(std::move(settings)),
      step_(step_for(settings_)),
      gpus_(settings_.labels) {}

std::string PrometheusRange::selector(std::string_view name) const { return fmt::format("{}{{{}}}", name, matchers_); }

Status PrometheusRange::find_names(double since) {
  return api.names(since, settings_.until).and_then([&](const PrometheusReply& reply) -> Status {
    names_ = {reply.names.begin(), reply.names.end()};
    if (std::ranges::none_of(names_, fleet::is_of_gpu_points)) {
      return fail("{} has no series of dcgm-exporter or gpusleuth from {} to {}", api.shown(), rfc3339(since),
                  rfc3339(settings_.until));
    }
    if (!names_.contains("node_uname_info")) {
      return {};
    }
    return api.series(selector("node_uname_info"), since, settings_.until).map([&](const PrometheusReply& hosts) {
      std::ranges::for_each(hosts.series, [&](const auto& series) { targets.learn_own_name(series.labels); });
    });
  });
}

// Finds the targets of the chosen host or job, and adds them to the matchers, so that the server sends no others.
Status PrometheusRange::narrow_down() {
  std::set<std::string> hosts;
  std::set<std::string> instances;
  for (const std::string& name : names_) {
    if (!names_holders(name)) {
      continue;
    }
    const auto reply = api.series(selector(name), settings_.since, settings_.until);
    if (!reply) {
      return fail(reply.error());
    }
    for (const PrometheusReply::Series& series : reply->series) {
      const std::string host = targets.of_gpu(series.labels);
      const bool is_host =
          settings_.only_host.empty() || host == settings_.only_host || cut(host, ".").first == settings_.only_host;
      if (is_host && (settings_.only_job.empty() || is_job(gpus_.holder_of(series.labels), settings_.only_job))) {
        hosts.insert(host);
        instances.insert(series.labels.first_of("instance"));
      }
    }
  }
  if (hosts.empty() && settings_.only_job.empty()) {
    return fail("{} has no GPU of the host {} in that span", api.shown(), settings_.only_host);
  }
  if (hosts.empty()) {
    return fail("{} has no GPU of the job {} in that span", api.shown(), settings_.only_job);
  }
  Result<PrometheusReply> others;
  if (names_.contains("node_memory_MemAvailable_bytes") || names_.contains("node_cpu_seconds_total")) {
    others = api.series(fmt::format(R"({{{}__name__=~"node_uname_info|node_memory_MemAvailable_bytes"}})", matchers_),
                        settings_.since, settings_.until);
  }
  return others.map([&](const PrometheusReply& reply) {
    for (const PrometheusReply::Series& series : reply.series) {
      if (hosts.contains(targets.of_other(series.labels))) {
        instances.insert(series.labels.first_of("instance"));
      }
    }
    matchers_ += fmt::format(R"(instance=~"{}",)", any_of(instances));
    only_hosts_ = std::move(hosts);
  });
}

// Fails if two different nodes have one name, since their readings would be mixed. It is harmless if two replicas or
// scrape jobs show the same GPU.
Status PrometheusRange::refuse_duplicate_names() {
  std::map<std::tuple<std::string, std::string, std::string_view>, std::string> known;
  for (const std::string& name : names_) {
    const std::optional<DcgmSignal> field = find_dcgm_signal(name);
    if (!field || (field->signal != Signal::gpu_util && field->signal != Signal::gpu_temp)) {
      continue;
    }
    const auto reply = api.instant(selector(name), settings_.until);
    if (!reply) {
      return fail(reply.error());
    }
    for (const PrometheusReply::Series& series : reply->series) {
      const std::string host = targets.of_gpu(series.labels);
      const std::string gpu = series.labels.first_of("gpu") + "." + series.labels.first_of("GPU_I_ID");
      std::string_view label = "uuid";
      std::string mark = series.labels.first_of("UUID uuid");
      if (mark.empty()) {
        label = "cluster";
        mark = series.labels.first_of("cluster");
      }
      if (!mark.empty() && known.try_emplace({host, gpu, label}, mark).first->second != mark) {
        return fail(
            "two nodes are named {}. Choose one cluster with --select, or pass --host-label with a label that tells "
            "them apart, such as instance",
            host);
      }
    }
  }
  return {};
}

Status PrometheusRange::start(std::optional<double> until) {
  // A fleet that is watched may have no series until long after our start. The span moves along meanwhile.
  const double later = until.value_or(settings_.until) - settings_.until;
  settings_.since += later;
  settings_.until += later;
  if (settings_.matchers.empty() || settings_.matchers.ends_with(',')) {
    matchers_ = settings_.matchers;
  } else {
    matchers_ = settings_.matchers + ",";
  }
  // Whole steps from the epoch let a caching front end reuse its answers.
  page_start_ = std::ceil(settings_.since / step_) * step_;
  page_steps_ = next_step_ = 0;
  wanted_steps_ = kFirstSteps;
  most_steps_ = kMostSteps;
  Status status = find_names(settings_.since);
  if (status && (!settings_.only_host.empty() || !settings_.only_job.empty())) {
    status = narrow_down();
  }
  if (!status) {
    return status;
  }
  return refuse_duplicate_names();
}

Status PrometheusRange::extend(double until) {
  // After a long outage the past is of no use to a view of the present.
  constexpr double kLongestCatchUp = 3600;
  settings_.until = until;
  if (next_step_ == page_steps_ && page_start_ + (static_cast<double>(page_steps_) * step_) < until - kLongestCatchUp) {
    page_start_ = std::ceil((until - kLongestCatchUp) / step_) * step_;
    page_steps_ = next_step_ = 0;
  }
  return find_names(until - kLongestCatchUp);
}

Result<PrometheusReply> PrometheusRange::ask(const std::string& promql, size_t steps) {
  return api.range(promql, page_start_, page_start_ + (static_cast<double>(steps - 1) * step_), step_);
}

std::vector<double> PrometheusRange::spread(const PrometheusReply::Series& series, size_t steps) const {
  std::vector<double> values(steps, kUnknown);
  for (const auto& [time, value] : series.samples) {
    if (const double place = std::round((time - page_start_) / step_);
        place >= 0 && place < static_cast<double>(steps)) {
      values[static_cast<size_t>(place)] = value;
    }
  }
  return values;
}

// Prometheus repeats a series' last sample for five minutes, which would look like a GPU that has frozen.
Result<size_t> PrometheusRange::fetch_gpus(const std::string& name, size_t steps) {
  return ask(fmt::format("{0} and timestamp({0}) > time() - {1}", selector(name), step_), steps)
      .map([&](const PrometheusReply& reply) {
        for (const PrometheusReply::Series& series : reply.series) {
          const std::string host = targets.of_gpu(series.labels);
          if (!only_hosts_.empty() && !only_hosts_.contains(host)) {
            continue;
          }
          if (auto binding = gpus_.bind(name, series.labels, host)) {
            columns_.push_back({.of_gpu = std::move(binding), .values = spread(series, steps)});
          }
        }
        return reply.series.size();
      });
}

Result<size_t> PrometheusRange::fetch_hosts(Signal signal, const std::string& promql, size_t steps) {
  return ask(promql, steps).map([&](const PrometheusReply& reply) {
    const EntityKind kind = info(signal).kind;
    for (const PrometheusReply::Series& series : reply.series) {
      const std::string host = targets.of_other(series.labels);
      if (!host.empty() && (only_hosts_.empty() || only_hosts_.contains(host))) {
        std::string name;
        if (kind == EntityKind::disk) {
          name = series.labels.first_of("device");
        }
        Point& point = others_[{host, kind, name}];
        if (!point.entity) {
          point.entity = std::make_shared<const Entity>(Entity{kind, host, name});
        }
        columns_.push_back({.other = &point, .signal = signal, .values = spread(series, steps)});
        has_hosts_ = true;
      }
    }
    return reply.series.size();
  });
}

Status PrometheusRange::fetch_page(size_t steps) {
  columns_.clear();
  others_.clear();
  gpus_.forget_series();
  size_t series = 0;
  const auto count = [&](size_t more) { series += more; };
  Status status;
  for (const std::string& name : names_) {
    if (status && fleet::is_of_gpu_points(name)) {
      status = fetch_gpus(name, steps).map(count);
    }
  }
  const bool has_gpus = series > 0;
  for (const HostQuery& query : host_queries(names_, matchers_, step_)) {
    if (status && has_gpus) {
      status = fetch_hosts(query.signal, query.promql, steps).map(count);
    }
  }
  // Where the series begin later, an empty page says nothing of the next one's size.
  wanted_steps_ = std::clamp<size_t>(kValuesInPage / std::max<size_t>(series, 1), 1, 4 * steps);
  return status;
}

// Fetches the next page, and halves it until the server accepts it. At the end of the span, `page_steps_` stays 0.
Status PrometheusRange::read_page() {
  page_start_ += static_cast<double>(std::exchange(page_steps_, 0)) * step_;
  next_step_ = 0;
  while (page_start_ <= settings_.until) {
    const size_t left = static_cast<size_t>((settings_.until - page_start_) / step_) + 1;
    const size_t steps = std::min({wanted_steps_, most_steps_, left});
    Status fetched = fetch_page(steps);
    if (fetched) {
      page_steps_ = steps;
      break;
    }
    if (fetched.error().code != kTooMuch) {
      return fetched;
    }
    if (steps == 1) {
      return fail("{}. Even one step is too much; use --select to choose a part of the fleet", fetched.error().message);
    }
    wanted_steps_ = most_steps_ = steps / 2;
  }
  if (settings_.on_progress) {
    settings_.on_progress(progress());
  }
  return {};
}

Result<bool> PrometheusRange::read_step(const PointSink& sink) {
  if (next_step_ == page_steps_) {
    if (const Status read = read_page(); !read) {
      return fail(read.error());
    }
  }
  if (page_steps_ == 0) {
    return false;
  }
  const size_t at = next_step_++;
  const double time = page_start_ + (static_cast<double>(at) * step_);
  for (const Column& column : columns_) {
    if (const double value = column.values[at]; is_known(value) && column.of_gpu) {
      fleet::ExporterPoints::put(*column.of_gpu, value);
    } else if (is_known(value)) {
      column.other->values[column.signal] = std::fmax(column.other->values[column.signal], value);
    }
  }
  std::set<std::string_view> hosts;
  gpus_.flush(time, [&](const Point& point) {
    if (settings_.only_job.empty() || is_job(*point.entity, settings_.only_job)) {
      hosts.insert(point.entity->host);
      sink(point);
    }
  });
  for (auto& [key, point] : others_) {
    if (point.values.has_any() && hosts.contains(point.entity->host)) {
      sink({time, point.entity, point.values});
    }
    point.values = {};
  }
  return true;
}

double PrometheusRange::progress() const {
  return std::clamp((page_start_ - settings_.since) / std::max(settings_.until - settings_.since, 1.0), 0.0, 1.0);
}

std::vector<std::string> PrometheusRange::notes() {
  constexpr double kCoarse = 60;
  std::vector<std::string> notes;
  if (step_ > kCoarse) {
    notes.push_back(
        fmt::format("the readings were sampled every {}, so shorter problems are missed; --step sets that interval",
                    rough_duration(step_)));
  }
  if (!has_hosts_) {
    notes.emplace_back(
        "no series of node_exporter or gpusleuth could be matched to these nodes, so what a GPU waits for is not "
        "known; --host-label names a label that both have");
  }
  for (const std::string& warning : api.pop_warnings()) {
    notes.push_back("Prometheus warns, so readings may be missing: " + warning);
  }
  return notes;
}

}  // namespace gpusleuth::gather
