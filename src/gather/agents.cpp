// Reads a fleet by scraping each agent or dcgm-exporter. An agent that reports a fault is also asked for its findings.

#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>

#include "analysis/live/frame_points.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "fleet/exporter_points.hpp"
#include "fleet/fleet_diagnoser.hpp"
#include "gather/agent_bills.hpp"
#include "gather/agent_series.hpp"
#include "gather/gatherer.hpp"
#include "gather/parallel_for.hpp"
#include "model/findings/finding_json.hpp"

namespace gpusleuth::gather {
namespace {

// In dollars.
struct Spending {
  double working = 0;
  double wasted = 0;
};

// What is made of one scrape, on the thread that fetched it.
struct ParsedScrape {
  std::string problem;
  std::string host;
  std::vector<Point> points;
  Frame of_host;
  AgentSeries agent_series;
  std::optional<AgentReport> report;
  double price = kUnknown;                   // dollars for a GPU-hour
  std::map<std::string, Spending> spending;  // the agent's own sums, by workload
};

struct Agent {
  HttpClient client;
  std::string name;  // its address, until its scrape names the host
  bool has_answered = false;
  bool is_booked = false;  // what its jobs had cost before we began is on the bill
  double snapshot_time = kUnknown;
  double renewed_at = 0;  // when `snapshot_time` last changed, by our clock
  std::optional<FramePoints> host_points;
  ParsedScrape reading;
};

void add_agent_sample(const ScrapedSample& sample, const MetricInfo& metric, ParsedScrape& reading) {
  if (metric.metric == Metric::snapshot_time) {
    reading.of_host.time = sample.value;
  } else if (metric.metric == Metric::gpu_price) {
    reading.price = sample.value;
  } else if (metric.metric == Metric::workload_cost) {
    Spending& job = reading.spending[sample.labels.first_of("workload")];
    if (sample.labels.first_of("use") == "wasted") {
      job.wasted += std::max(sample.value, 0.0);
    } else {
      job.working += std::max(sample.value, 0.0);
    }
  } else if (sample.name.starts_with("gpusleuth_host_") || sample.name.starts_with("gpusleuth_rdma_")) {
    Sample& kept = reading.of_host.samples.emplace_back(Sample{metric.metric, sample.value});
    if (metric.labels.empty()) {
      return;
    }
    for (const std::string_view label : split(metric.labels, ',')) {
      kept.labels.push_back(sample.labels.first_of(label));
    }
  }
}

ParsedScrape read(std::string_view text, const fleet::ChosenLabels& labels, const std::string& source) {
  ParsedScrape reading;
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
      reading.agent_series.add(sample.name, sample.labels, sample.value, source);
    }
    if (!sample.name.starts_with('g')) {
      return;
    }
    if (const auto* metric = std::ranges::find(kMetrics, sample.name, &MetricInfo::name); metric != kMetrics.end()) {
      add_agent_sample(sample, *metric, reading);
    }
  });
  points.flush(0, [&](const Point& point) { reading.points.push_back(point); });
  if (!is_ours) {
    reading.problem = "it answers, but with no series of gpusleuth or dcgm-exporter";
  }
  return reading;
}

// The series only name the findings. This fetches their evidence and advice, unless a proxy blocks the route.
void add_finding_details(HttpClient& client, AgentReport& report) {
  const auto reply = client.get("/api/v1/findings");
  if (!reply || reply->status != 200) {
    return;
  }
  auto findings = read_findings(reply->body);
  if (findings && !findings->empty()) {
    std::erase_if(*findings, [](const Finding& finding) { return !finding.ended.empty(); });
    report.findings = std::move(*findings);
    report.has_words = true;
  }
}

ParsedScrape fetch(HttpClient& client, const fleet::ChosenLabels& labels, bool wants_details) {
  const auto reply = client.get("/metrics");
  if (!reply) {
    return {reply.error().message};
  }
  if (reply->status != 200) {
    std::string problem = fmt::format("{} answers with status {}", client.url().shown(), reply->status);
    if (reply->status == 401) {
      problem += ": it wants a user and a password, or a token";
    }
    return {problem};
  }
  ParsedScrape reading = read(reply->body, labels, client.url().shown());
  reading.report = reading.agent_series.report();
  if (wants_details && reading.agent_series.has_alarms()) {
    add_finding_details(client, *reading.report);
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

class AgentGatherer final : public Gatherer {
 public:
  AgentGatherer(AgentSettings settings, fleet::FleetState& fleet_state)
      : settings_(std::move(settings)), fleet_state_(fleet_state), diagnosers_(fleet_state) {
    std::set<std::string> addresses;
    for (const Url& given : settings_.agents) {
      const Url url = without_route(given);
      if (addresses.insert(url.shown()).second) {
        Agent& agent = agents_.emplace_back(Agent{{url, settings_.http}});
        name(agent, url.port == kUsualPort ? url.host : url.authority());
      }
    }
    fleet_state_.source = counted(static_cast<double>(agents_.size()), "agent");
  }

  Status refresh() override {
    const Duration span = std::exchange(settings_.first_duration, 0s);
    const int64_t steps = (span + 5s - 1ns) / 5s;
    const TimePoint began = Clock::now();
    for (int64_t step = 0; step <= steps; ++step) {
      if (step > 0) {
        std::this_thread::sleep_until(began + (span * step / steps));
      }
      scrape_all(step == steps);
    }
    diagnosers_.close_period();
    const bool is_brief = fleet_state_.end - fleet_state_.start < 55;
    for (Agent& agent : agents_) {
      update_node(agent, is_brief);
    }
    if (settings_.reads_bills) {
      sum_up_bills();
    }
    fleet_state_.notes.clear();
    if (is_brief) {
      fleet_state_.notes.emplace_back(
          "the nodes were watched for less than a minute; use --duration 5m or --serve to also find stragglers, hangs "
          "and slow clocks");
    }
    return {};
  }

 private:
  static constexpr uint16_t kUsualPort = 9400;

  // Two agents may give one name, and must not be taken for one node.
  void name(Agent& agent, const std::string& wanted) {
    if (wanted == agent.name) {
      return;
    }
    std::string name = wanted;
    if (names_.contains(wanted)) {
      name += fmt::format(" ({})", agent.client.url().authority());
    }
    names_.erase(agent.name);
    fleet_state_.forget(agent.name);
    names_.insert(agent.name = name);
  }

  // `work` runs on many threads at once.
  void for_all_agents(const std::function<void(Agent&)>& work) {
    parallel_for(agents_.size(), [&](size_t at) { work(agents_[at]); });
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

  // Fetches the agents' bills at most once a minute, or at every refresh while one of them is missing.
  void sum_up_bills() {
    constexpr Duration kRest = 1min;
    if (fleet_state_.agent_bills && fleet_state_.agent_bills->missing.empty() && Clock::now() - bills_read_ < kRest) {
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
    fleet_state_.agent_bills = sum;
  }

  // Marks an agent whose readings have not changed for too long. That is normal for a replay that has ended.
  static void note_stale_scrape(Agent& agent, double time) {
    constexpr double kLongestInterval = 900;
    if (time - agent.renewed_at > kLongestInterval && agent.reading.agent_series.origin() == Origin::Kind::live) {
      agent.reading.problem = "it has given the same scrape for " + rough_duration(time - agent.renewed_at);
    }
  }

  // Each scrape's findings replace those before, so only the last scrape of a refresh needs their details.
  void scrape_all(bool is_last) {
    // All nodes get one time from our monotonic clock, since their own clocks may differ or be stepped.
    const double time = epoch_ + to_seconds(Clock::now().time_since_epoch());
    for_all_agents([&](Agent& agent) { agent.reading = fetch(agent.client, settings_.labels, is_last); });
    const PointSink sink = [&](const Point& point) { diagnosers_.observe(point); };
    for (Agent& agent : agents_) {
      ParsedScrape& reading = agent.reading;
      if (!reading.problem.empty()) {
        continue;
      }
      if (!std::exchange(agent.has_answered, true)) {
        if (!reading.host.empty()) {
          name(agent, reading.host);
        }
        agent.host_points.emplace(agent.name);
      }
      diagnosers_.diagnoser_of(agent.name).set_agent_report(agent.name, std::move(reading.report));
      // The same scrape again is no new reading.
      const double snapshot_time = std::clamp(reading.of_host.time, 0.0, 1e9 * 8);
      if (snapshot_time > 0 && std::exchange(agent.snapshot_time, snapshot_time) == snapshot_time) {
        note_stale_scrape(agent, time);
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
      if (!reading.agent_series.has_released_gpus()) {
        diagnosers_.diagnoser_of(agent.name).set_listed_gpus(agent.name, time, gpus);
      }
      reading.of_host.tick = TimePoint(from_seconds(snapshot_time));
      agent.host_points->emit_host_points(std::exchange(reading.of_host, {}), time, sink);
    }
  }

  // The agent has watched its jobs since they started, so after a brief watch its sums are better than ours.
  void book_earlier_costs(Agent& agent, fleet::NodeState& node, bool is_brief) {
    const ParsedScrape& reading = agent.reading;
    for (EntitySummary& gpu : node.gpus) {
      const auto job = reading.spending.find(gpu.entity.workload);
      if (job == reading.spending.end() || !is_brief) {
        continue;
      }
      if (const double spent = job->second.working + job->second.wasted; spent > 0) {
        const auto gpus =
            std::ranges::count(node.gpus, job->first, [](const EntitySummary& one) { return one.entity.workload; });
        gpu.lost_share = job->second.wasted / spent;
        gpu.costliest.reset();
        double seconds = 0;
        if (!agent.is_booked && reading.price > 0) {
          seconds = 3600 * spent / reading.price / static_cast<double>(gpus);
        }
        fleet_state_.costs.add_earlier(gpu, seconds, node.time);
      }
    }
    agent.is_booked = true;
  }

  void update_node(Agent& agent, bool is_brief) {
    fleet::NodeState& node = fleet_state_.nodes[agent.name];
    node.name = agent.name;
    node.problem = agent.reading.problem;
    if (node.problem.empty()) {
      node.origin = agent.reading.agent_series.origin();
      if (agent.reading.agent_series.report()) {
        node.url = agent.client.url().shown() + "/";
      } else {
        node.url = "";
      }
      book_earlier_costs(agent, node, is_brief);
    }
  }

  AgentSettings settings_;
  fleet::FleetState& fleet_state_;
  fleet::FleetDiagnoser diagnosers_;
  std::vector<Agent> agents_;
  std::set<std::string> names_;
  TimePoint bills_read_;
  double epoch_ = unix_seconds() - to_seconds(Clock::now().time_since_epoch());
};

}  // namespace

std::unique_ptr<Gatherer> from_agents(AgentSettings settings, fleet::FleetState& fleet_state) {
  return std::make_unique<AgentGatherer>(std::move(settings), fleet_state);
}

}  // namespace gpusleuth::gather
