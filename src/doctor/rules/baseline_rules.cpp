// Compares a node's test results with a baseline: those of a good node, or the medians of similar nodes.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/diagnose.hpp"
#include "doctor/host_check.hpp"
#include "model/facts/measurement.hpp"

namespace gpusleuth::doctor {
namespace {

// Similar nodes differ by a few percent, and runs of NCCL by up to ten.
constexpr double kLowShareOfBaseline = 0.85;
constexpr double kVeryLowShareOfBaseline = 0.5;

std::string hardware_of(const HostCheck& node) {
  std::set<std::string> models;
  for (const CopyTest& test : node.facts.copy_tests) {
    models.insert(test.model);
  }
  for (const CollectiveTest& test : node.facts.collective_tests) {
    models.insert(test.model);
  }
  models.erase("");
  return join(models, ", ");
}

// A latency of microseconds varies too much, and a control run is meant to be slow.
std::vector<Measurement> comparable(const Facts& facts) {
  std::vector<Measurement> all = measurements_of(facts);
  std::erase_if(all, [](const Measurement& one) { return one.is_latency() || contains(one.test, "_DISABLE"); });
  return all;
}

Id id_of(Layer layer) {
  constexpr std::array kIds{Id::gpu_low_bandwidth,  Id::pcie_low_bandwidth, Id::p2p_low_bandwidth, Id::nccl_low_busbw,
                            Id::rdma_low_bandwidth, Id::rdma_low_bandwidth, Id::nccl_low_busbw};
  return kIds.at(static_cast<size_t>(layer));
}

// The same subject as the other rules use, so that two findings about one measurement are merged.
Subject subject_of_measurement(const HostCheck& node, const Measurement& one) {
  if (one.gpu) {
    return node.gpu_subject(*one.gpu);
  }
  if (one.layer == Layer::nccl) {
    return {"workload", {}, "", "single-node"};
  }
  if (one.layer == Layer::nccl_multi) {
    return {"workload", {}, "", "multi-node"};
  }
  if (id_of(one.layer) == Id::rdma_low_bandwidth) {
    return node.nic_subject(one.place);
  }
  return Subject();
}

bool is_reported(const HostCheck& node, const Measurement& one) {
  return std::ranges::any_of(node.findings, [&](const Finding& finding) {
    return finding.id == id_of(one.layer) && finding.severity > Severity::info &&
           (one.layer == Layer::p2p || std::ranges::count(finding.evidence, one.from) > 0);
  });
}

// `good` is the baseline's figure for the same measurement.
void report_below_baseline(HostCheck& node, const Baseline& baseline, const Measurement& one, double good) {
  std::string what = one.test;
  if (one.layer == Layer::p2p) {
    what += fmt::format(", {},", one.place);
  }
  const std::string_view where = baseline.like_nodes > 0 ? "on similar nodes" : "in the baseline";
  Finding& finding = node.report(
      id_of(one.layer), critical_if(one.value < kVeryLowShareOfBaseline * good), subject_of_measurement(node, one),
      fmt::format("{} reaches {:.1f} {}, compared with {:.1f} {}", what, one.value, one.unit, good, where),
      {one.from, {baseline.file, 0, fmt::format("{} = {:g}", one.key(), good)}});
  finding.layer = one.layer;
  if (one.layer == Layer::gdr) {
    finding.variant = "gpu_memory";
  }
}

}  // namespace

Baseline baseline_of(const Facts& facts) {
  Baseline baseline{.host = facts.host, .hardware = hardware_of({facts})};
  for (const Measurement& one : comparable(facts)) {
    baseline.figures[one.key()] = one.value;
  }
  return baseline;
}

void judge_against_baseline(HostCheck& node) {
  if (!node.facts.baseline) {
    return;
  }
  const Baseline& baseline = *node.facts.baseline;
  const std::string hardware = hardware_of(node);
  const bool fits = hardware.empty() || baseline.hardware.empty() || hardware == baseline.hardware;
  std::vector<std::pair<Measurement, double>> low;
  for (Measurement& one : comparable(node.facts)) {
    const auto good = baseline.figures.find(one.key());
    if (baseline.like_nodes > 0 && good == baseline.figures.end()) {
      continue;
    }
    if (!fits) {
      node.not_checked(one.layer, "the baseline is for other GPUs: " + baseline.hardware);
      continue;
    }
    if (good == baseline.figures.end()) {
      node.not_checked(one.layer, "the baseline lacks some of these figures");
      continue;
    }
    node.checked(one.layer, baseline.like_nodes > 0 ? "against similar nodes" : "against the baseline");
    if (one.value < kLowShareOfBaseline * good->second) {
      low.emplace_back(std::move(one), good->second);
    }
  }
  std::ranges::sort(low, {}, [](const auto& entry) { return entry.first.value / entry.second; });
  for (const auto& [one, good] : low) {
    if (!is_reported(node, one)) {
      report_below_baseline(node, baseline, one, good);
    }
  }
}

}  // namespace gpusleuth::doctor
