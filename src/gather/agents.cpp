// Asks each agent, or each dcgm-exporter, for its scrape, and an agent that has found something for its findings.

#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>

#include "analysis/live/frame_points.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "fleet/exporter_points.hpp"
#include "fleet/survey.hpp"
#include "gather/agent_bills.hpp"
#include "gather/agent_series.hpp"
#include "gather/at_once.hpp"
#include "gather/gatherer.hpp"
#include "model/findings/finding_json.hpp"

namespace gpusleuth::gather {
namespace {

struct Spending {
  double working = 0;
  double wasted = 0;
};

// What is made of one scrape, on the thread that fetched it.
struct Reading {
  std::string problem;
  std::string host;
  std::vector<Point> points;
  Frame of_host;
  AgentSeries said;
  std::optional<AgentReport> report;
  double price = kUnknown;
  std::map<std::string, Spending> spending;  // the agent's own sums, by workload
};

struct Agent {
  HttpClient client;
  std::string name;  // its address, until it has said another
  bool has_answered = false;
  bool is_booked = false;
  double snapshot_time = kUnknown;
  double renewed_at = 0;  // by our clock
  std::optional<FramePoints> host_points;
  Reading reading;
};

void take_own(const ScrapedSample& sample, const MetricInfo& metric, Reading& reading) {
  if (metric.metric == Metric::snapshot_time) {
    reading.of_host.time = sample.value;
  } else if (metric.metric == Metric::gpu_price) {
    reading.price = sample.value;
  } else if (metric.metric == Metric::workload_cost) {
    Spending& job = reading.spending[sample.labels.first_of("workload")];
    (sample.labels.first_of("use") == "wasted" ? job.wasted : job.working) += std::max(sample.value, 0.0);
  } else if (sample.name.starts_with("gpusleuth_host_") || sample.name.starts_with("gpusleuth_rdma_")) {
    Sample& kept = reading.of_host.samples.emplace_back(Sample{metric.metric, sample.value});
    for (const std::string_view label :
         metric.labels.empty() ? std::vector<std::string_view>() : split(metric.labels, ',')) {
      kept.labels.push_back(sample.labels.first_of(label));
    }
  }
}

Reading read(std::string_view text, const fleet::ChosenLabels& labels, const std::string& source) {
  Reading reading;
  fleet::ExporterPoints points(labels);
  std::deque<fleet::ExporterPoints::Binding> bindings;
  bool is_ours = false;
  const auto wanted = [](std::string_view name) {
    return name.starts_with("gpusleuth_") || fleet::is_of_gpu_points(name);
  };
  read_scrape(text, wanted, [&](const ScrapedSample& sample) {
    is_ours = true;
    if (reading.host.empty()) {
      reading.host = fleet::host_named_by(sample.labels);
    }
    if (auto binding = points.bind(sample.name, sample.labels, "")) {
      fleet::ExporterPoints::put(bindings.emplace_back(std::move(*binding)), sample.value);
    }
    if (AgentSeries::wants(sample.name)) {
      reading.said.add(sample.name, sample.labels, sample.value, source);
    }
    if (const auto* metric =
            sample.name.starts_with('g') ? std::ranges::find(kMetrics, sample.name, &MetricInfo::name) : kMetrics.end();
        metric != kMetrics.end()) {
      take_own(sample, *metric, reading);
    }
  });
  points.flush(0, [&](const Point& point) { reading.points.push_back(point); });
  if (is_ours) {
    reading.problem = "";
  } else {
    reading.problem = "it answers, but with no series of gpusleuth or dcgm-exporter";
  }
  return reading;
}

// The series name the findings, and this route has their evidence and actions. A proxy may not let it through.
void add_words(HttpClient& client, AgentReport& report) {
  const auto reply = client.get("/api/v1/findings");
  auto findings = reply && reply->status == 200 ? read_findings(reply->body) : fail("no findings");
  if (findings && !findings->empty()) {
    std::erase_if(*findings, [](const Finding& finding) { return !finding.ended.empty(); });
    report.findings = std::move(*findings);
    report.has_words = true;
  }
}

Reading fetch(HttpClient& client, const fleet::ChosenLabels& labels) {
  const auto reply = client.get("/metrics");
  if (!reply) {
    return {reply.error().message};
  }
  if (reply->status != 200) {
    return {fmt::format("{} answers with status {}{}", client.url().shown(), reply->status,
                        reply->status == 401 ? ": it wants a user and a password, or a token" : "")};
  }
  Reading reading = read(reply->body, labels, client.url().shown());
  reading.report = reading.said.report();
  if (reading.said.has_alarms()) {
    add_words(client, *reading.report);
  }
  return reading;
}

Url without_route(Url url) {
  constexpr std::string_view kRoute = "/metrics";
  if (url.prefix.ends_with(kRoute)) {
    url.prefix.resize(url.prefix.size() - kRoute.size());
  }
  return url;
}

class Agents final : public Gatherer {
 public:
  Agents(AgentSettings settings, fleet::Observations& seen)
      : settings_(std::move(settings)), seen_(seen), survey_(seen) {
    std::set<std::string> addresses;
    for (const Url& given : settings_.agents) {
      const Url url = without_route(given);
      if (addresses.insert(url.shown()).second) {
        Agent& agent = agents_.emplace_back(Agent{{url, settings_.http}});
        name(agent, url.port == kUsualPort ? url.host : url.authority());
      }
    }
    seen_.source = counted(static_cast<double>(agents_.size()), "agent");
  }

  Status look() override {
    const Duration span = std::exchange(settings_.first_look, 0s);
    const int64_t steps = (span + 5s - 1ns) / 5s;
    const TimePoint began = Clock::now();
    for (int64_t step = 0; step <= steps; ++step) {
      std::this_thread::sleep_until(step == 0 ? began : began + (span * step / steps));
      take_round();
    }
    survey_.close_period();
    const bool is_brief = seen_.end - seen_.start < 55;
    for (Agent& agent : agents_) {
      enter(agent, is_brief);
    }
    if (settings_.reads_bills) {
      sum_up_bills();
    }
    seen_.notes.assign(is_brief ? 1 : 0,
                       "the look was brief; --duration 5m or --serve also finds stragglers, hangs and slow clocks");
    return {};
  }

 private:
  static constexpr uint16_t kUsualPort = 9400;

  // Two agents may give one name, and must not be taken for one node.
  void name(Agent& agent, const std::string& wanted) {
    if (wanted == agent.name) {
      return;
    }
    const std::string name =
        names_.contains(wanted) ? fmt::format("{} ({})", wanted, agent.client.url().authority()) : wanted;
    names_.erase(agent.name);
    seen_.forget(agent.name);
    names_.insert(agent.name = name);
  }

  // `work` runs on many threads at once.
  void for_all_agents(const std::function<void(Agent&)>& work) {
    for_each_at_once(agents_.size(), [&](size_t at) { work(agents_[at]); });
  }

  static Result<MonthlyBill> bill_of(Agent& agent) {
    if (!agent.reading.problem.empty()) {
      return fail("{}", agent.reading.problem);
    }
    if (!is_known(agent.snapshot_time)) {
      return fail("it is another exporter, which keeps no bill; --prometheus makes one from its readings");
    }
    return fetch_bill(agent.client);
  }

  // A bill that lacks a node is asked for again at the next look.
  void sum_up_bills() {
    constexpr Duration kRest = 1min;
    if (seen_.agent_bills && seen_.agent_bills->missing.empty() && Clock::now() - bills_read_ < kRest) {
      return;
    }
    bills_read_ = Clock::now();
    const auto sum = std::make_shared<MonthlyBill>();
    std::mutex mutex;
    for_all_agents([&](Agent& agent) {
      const auto bill = bill_of(agent);
      const std::lock_guard lock(mutex);
      add_bill(*sum, agent.name, bill);
    });
    std::ranges::sort(sum->missing);
    std::ranges::sort(sum->notes);
    sum->notes.emplace_back("these are the agents' own bills, at the prices that each had at the time");
    seen_.agent_bills = sum;
  }

  // A replay that has ended stands still too, and says that it is one.
  static void note_standstill(Agent& agent, double time) {
    constexpr double kLongestInterval = 900;
    if (time - agent.renewed_at > kLongestInterval && agent.reading.said.origin() == Origin::Kind::live) {
      agent.reading.problem = "it has given the same scrape for " + rough_duration(time - agent.renewed_at);
    }
  }

  void take_round() {
    // By a clock that is never set, and one for all, since the nodes' own may differ.
    const double time = epoch_ + to_seconds(Clock::now().time_since_epoch());
    for_all_agents([&](Agent& agent) { agent.reading = fetch(agent.client, settings_.labels); });
    const PointSink sink = [&](const Point& point) { survey_.observe(point); };
    for (Agent& agent : agents_) {
      Reading& reading = agent.reading;
      if (!reading.problem.empty()) {
        continue;
      }
      if (!std::exchange(agent.has_answered, true)) {
        name(agent, reading.host.empty() ? agent.name : reading.host);
        agent.host_points.emplace(agent.name);
      }
      survey_.diagnoser_of(agent.name).set_agent_report(agent.name, std::move(reading.report));
      // The same scrape again is no new reading.
      const double snapshot_time = std::clamp(reading.of_host.time, 0.0, 1e9 * 8);
      if (snapshot_time > 0 && std::exchange(agent.snapshot_time, snapshot_time) == snapshot_time) {
        note_standstill(agent, time);
        continue;
      }
      agent.renewed_at = time;
      std::set<std::string> gpus;
      for (const Point& point : std::exchange(reading.points, {})) {
        Entity entity = *point.entity;
        entity.host = agent.name;
        gpus.insert(entity.name);
        sink({time, std::make_shared<const Entity>(std::move(entity)), point.values});
      }
      if (!reading.said.has_released_gpus()) {
        survey_.diagnoser_of(agent.name).set_listed_gpus(agent.name, time, gpus);
      }
      reading.of_host.tick = TimePoint(from_seconds(snapshot_time));
      agent.host_points->take_host(std::exchange(reading.of_host, {}), time, sink);
    }
  }

  // The agent has watched its jobs since their start.
  void book_earlier_costs(Agent& agent, fleet::NodeState& node, bool is_brief) {
    const Reading& reading = agent.reading;
    for (EntitySummary& gpu : node.gpus) {
      const auto job = reading.spending.find(gpu.entity.workload);
      const double spent = job == reading.spending.end() ? 0 : job->second.working + job->second.wasted;
      if (spent > 0 && is_brief) {
        const auto gpus =
            std::ranges::count(node.gpus, job->first, [](const EntitySummary& one) { return one.entity.workload; });
        gpu.lost_share = job->second.wasted / spent;
        gpu.costliest.reset();
        seen_.costs.add_earlier(
            gpu, agent.is_booked || !(reading.price > 0) ? 0 : 3600 * spent / reading.price / static_cast<double>(gpus),
            node.time);
      }
    }
    agent.is_booked = true;
  }

  void enter(Agent& agent, bool is_brief) {
    fleet::NodeState& node = seen_.nodes[agent.name];
    node.name = agent.name;
    node.problem = agent.reading.problem;
    if (node.problem.empty()) {
      node.origin = agent.reading.said.origin();
      if (agent.reading.said.report()) {
        node.url = agent.client.url().shown() + "/";
      } else {
        node.url = "";
      }
      book_earlier_costs(agent, node, is_brief);
    }
  }

  AgentSettings settings_;
  fleet::Observations& seen_;
  fleet::Survey survey_;
  std::vector<Agent> agents_;
  std::set<std::string> names_;
  TimePoint bills_read_;
  double epoch_ = unix_seconds() - to_seconds(Clock::now().time_since_epoch());
};

}  // namespace

std::unique_ptr<Gatherer> from_agents(AgentSettings settings, fleet::Observations& seen) {
  return std::make_unique<Agents>(std::move(settings), seen);
}

}  // namespace gpusleuth::gather
