// Measured figures against those of a good node.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/case.hpp"
#include "doctor/diagnose.hpp"
#include "model/facts/measurement.hpp"

namespace gpusleuth::doctor {
namespace {

// Like nodes differ by a few percent, and runs of NCCL by up to ten.
constexpr double kLowShareOfBaseline = 0.85;
constexpr double kVeryLowShareOfBaseline = 0.5;

std::string hardware_of(const Case& node) {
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

// As the other rules name it, so that two findings on one figure become one.
Subject subject_of_measurement(const Case& node, const Measurement& one) {
  if (one.gpu) {
    return node.gpu_subject(*one.gpu);
  }
  if (id_of(one.layer) == Id::nccl_low_busbw) {
    return {"workload", {}, "", one.layer == Layer::nccl ? "single-node" : "multi-node"};
  }
  if (id_of(one.layer) == Id::rdma_low_bandwidth) {
    return node.nic_subject(one.place);
  }
  return Subject();
}

bool is_reported(const Case& node, const Measurement& one) {
  return std::ranges::any_of(node.findings, [&](const Finding& finding) {
    return finding.id == id_of(one.layer) && finding.severity > Severity::info &&
           (one.layer == Layer::p2p || std::ranges::count(finding.evidence, one.from) > 0);
  });
}

}  // namespace

Baseline baseline_of(const Facts& facts) {
  Baseline baseline{.host = facts.host, .hardware = hardware_of({facts})};
  for (const Measurement& one : comparable(facts)) {
    baseline.figures[one.key()] = one.value;
  }
  return baseline;
}

void judge_against_baseline(Case& node) {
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
    if (!fits || good == baseline.figures.end()) {
      node.gap(one.layer,
               fits ? "the baseline lacks some of these figures" : "the baseline is of " + baseline.hardware);
      continue;
    }
    node.checked(one.layer, baseline.like_nodes > 0 ? "against like nodes" : "against the baseline");
    if (one.value < kLowShareOfBaseline * good->second) {
      low.emplace_back(std::move(one), good->second);
    }
  }
  std::ranges::sort(low, {}, [](const auto& entry) { return entry.first.value / entry.second; });
  for (const auto& [one, good] : low) {
    if (is_reported(node, one)) {
      continue;
    }
    Finding& finding =
        node.report(id_of(one.layer), one.value < kVeryLowShareOfBaseline * good ? critical : warning,
                    subject_of_measurement(node, one),
                    fmt::format("{}{} reaches {:.1f} {}, against {:.1f} {}", one.test,
                                one.layer == Layer::p2p ? ", " + one.place + "," : "", one.value, one.unit, good,
                                baseline.like_nodes > 0 ? "on like nodes" : "in the baseline"),
                    {one.from, {baseline.file, 0, fmt::format("{} = {:g}", one.key(), good)}});
    finding.layer = one.layer;
    finding.variant = one.layer == Layer::gdr ? "gpu_memory" : "";
  }
}

}  // namespace gpusleuth::doctor
