#include "acting/agent_check.hpp"

#include <algorithm>

#include "base/strings/unicode.hpp"
#include "gather/agent_series.hpp"
#include "model/findings/finding_json.hpp"
#include "model/readings/metric.hpp"

namespace gpusleuth::acting {
namespace {

struct Scrape {
  AgentAnswer answer;
  gather::AgentSeries series;
  std::set<std::string> gpus;
};

bool is_wanted(std::string_view name) {
  return gather::AgentSeries::wants(name) || name == info(Metric::gpu_up).name ||
         name == info(Metric::host_boot_time).name || name == info(Metric::snapshot_time).name;
}

void add_sample(const ScrapedSample& sample, Scrape& scrape) {
  if (gather::AgentSeries::wants(sample.name)) {
    scrape.series.add(sample.name, sample.labels, sample.value, "the agent");
  }
  if (sample.name == info(Metric::layer_status).name) {
    const auto* layer = std::ranges::find(kLayerNames, sample.labels.first_of("layer"));
    if (layer != kLayerNames.end()) {
      scrape.answer.check.checked_layers.insert(static_cast<Layer>(layer - kLayerNames.begin()));
    }
  } else if (sample.name == info(Metric::gpu_up).name) {
    scrape.gpus.insert(sample.labels.first_of("gpu"));
  } else if (sample.name == info(Metric::host_boot_time).name) {
    scrape.answer.check.boot_time = sample.value;
  } else if (sample.name == info(Metric::snapshot_time).name) {
    scrape.answer.snapshot_time = sample.value;
  }
}

AgentAnswer unanswered(std::string_view problem) { return {.check = {.problem = printable(problem)}}; }

}  // namespace

AgentAnswer ask_agent(HttpClient& agent) {
  const auto reply = agent.get("/metrics");
  if (!reply) {
    return unanswered("its agent does not answer: " + reply.error().message);
  }
  if (reply->status != 200) {
    return unanswered(fmt::format("its agent answers with status {}", reply->status));
  }
  Scrape scrape;
  read_scrape(reply->body, is_wanted, [&](const ScrapedSample& sample) { add_sample(sample, scrape); });
  if (scrape.series.origin() != Origin::Kind::live) {
    return unanswered("its agent shows a replay or a simulation");
  }
  std::optional<AgentReport> report = scrape.series.report();
  if (!report) {
    if (scrape.series.has_released_gpus()) {
      return unanswered("its agent has released the GPUs");
    }
    return unanswered("its agent has no verdict yet");
  }

  // The series only name the findings. This route has their summaries, their order, and those that have ended.
  const auto worded = agent.get("/api/v1/findings");
  auto findings = worded.and_then([](const HttpReply& list) { return read_findings(list.body); });
  if (!findings) {
    return unanswered("its agent does not give its findings: " + findings.error().message);
  }
  // The list is empty too if the agent has stopped judging since the scrape.
  if (findings->empty()) {
    *findings = std::move(report->findings);
  }
  NodeCheck& check = scrape.answer.check;
  check.gpus = count_gpus(scrape.gpus.size(), *findings);
  check.findings = std::move(*findings);
  return std::move(scrape.answer);
}

}  // namespace gpusleuth::acting
