// Rules about the results of nccl-tests and rccl-tests, on one node and across several.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/host_check.hpp"
#include "doctor/rdma_network.hpp"

namespace gpusleuth::doctor {
namespace {

using Row = CollectiveTest::Row;

constexpr double kMib = kBytesPerMib;
constexpr double kLowCollectiveShare = 0.8;
constexpr double kVeryLowCollectiveShare = 0.5;

// The bus bandwidth that a test should reach.
struct Expectation {
  double busbw = 0;                        // GB/s on healthy hardware with large messages; 0 if it is not known
  double low_share = kLowCollectiveShare;  // a result below this share of it is reported
  std::string reason;                      // completes "100 GB/s is expected ..."
  bool firm = true;                        // the figure follows from the facts, and assumes nothing
};

// The share of its best bandwidth that a healthy system reaches with messages of this size.
double share_at(double bytes, bool across_nodes) {
  if (bytes >= 1000 * kMib) {
    return 0.95;
  }
  if (bytes >= 120 * kMib) {
    if (across_nodes) {
      return 0.5;
    }
    return 0.65;
  }
  if (bytes >= 16 * kMib) {
    if (across_nodes) {
      return 0.15;
    }
    return 0.3;
  }
  return 0;
}

// Other collectives load the links unevenly, and are far slower by nature.
bool fills_every_link(const CollectiveTest& test) {
  return is_one_of(test.collective, "all_reduce all_gather reduce_scatter");
}

Expectation expect_on_one_node(const CollectiveTest& test, const GpuModel& model) {
  constexpr double kSlowestPcie = 2;
  const unsigned ranks = test.ranks.value_or(0);
  double pair = model.pair_of_four;
  if (pair == 0) {
    pair = model.pair_of_eight;
  }
  if (model.busbw == 0 || ranks < 2) {
    return {kSlowestPcie, kLowCollectiveShare, "even over PCIe", false};
  }
  double busbw = model.busbw;
  if (!fills_every_link(test) || ranks < 4) {
    busbw = std::min(pair, model.busbw) * 0.7;
  } else if (ranks < 8 && model.switched) {
    busbw = model.busbw * 0.85;
  } else if (ranks < 8) {
    busbw = pair * (ranks - 1) * 0.5;
  }
  return {busbw, kLowCollectiveShare, fmt::format("for {} GPUs of this model", ranks)};
}

// The GB/s to which the links within a node limit a collective across nodes.
double limit_within_node(const GpuModel& model, unsigned gpus_per_node) {
  if (model.busbw > 0) {
    return model.busbw;
  }
  // Several PCIe cards together do not fill more than one NIC.
  return gpus_per_node > 1 ? 10 : 20;
}

Expectation expect_across_nodes(const CollectiveTest& test, const GpuModel& model, const RdmaNetwork& network) {
  constexpr double kLinkEfficiency = 0.9;
  constexpr double kAssumedLowShare = 0.4;
  if (!fills_every_link(test)) {
    return {};
  }
  // Groups that run at once share a node's NICs.
  const unsigned groups = std::max(test.groups_per_host.value_or(1), 1U);
  unsigned per_node = groups;
  if (test.ranks && test.hosts) {
    per_node *= std::max(*test.ranks / *test.hosts, 1U);
  }
  std::string shared;
  if (groups > 1) {
    shared = fmt::format(" that {} groups share", groups);
  }
  if (network.gigabits) {
    const unsigned usual_nics = model.on_board ? per_node : 1;
    const unsigned nics = std::min(network.nics.value_or(usual_nics), per_node);
    const double of_nics = nics * *network.gigabits / 8 * kLinkEfficiency;
    Expectation expected{std::min(of_nics, limit_within_node(model, per_node)) / groups,
                         kLowCollectiveShare * kLinkEfficiency,
                         fmt::format("for {} of {:g} Gb/s{}", counted(nics, "NIC"), *network.gigabits, shared)};
    if (!network.nics && per_node > 1) {
      expected.low_share = kAssumedLowShare;
      expected.reason += ", if each GPU has its own";
      expected.firm = false;
    }
    return expected;
  }
  if (!model.on_board) {
    return {};
  }
  // Nothing is known of the network, but nobody builds nodes of such GPUs with a slower one than this.
  const unsigned gigabits = per_node >= 8 && model.busbw > 300 ? 200 : 100;
  return {gigabits / 8.0 * kLinkEfficiency / groups, 0.6,
          fmt::format("for a single NIC of {} Gb/s{}", gigabits, shared), false};
}

// On a healthy system the bandwidth levels off as messages grow. Returns the row at which it has collapsed instead, or
// null.
const Row* find_collapse(const CollectiveTest& test, const Row& peak) {
  const Row& largest = *std::ranges::max_element(
      test.rows, [](const Row& a, const Row& b) { return std::pair(a.bytes, a.busbw) < std::pair(b.bytes, b.busbw); });
  if (largest.bytes >= 1000 * kMib && largest.bytes > peak.bytes &&
      largest.busbw < kVeryLowCollectiveShare * peak.busbw) {
    return &largest;
  }
  return nullptr;
}

Expectation expectation_for(const HostCheck& node, const CollectiveTest& test, const RdmaNetwork& network) {
  const GpuModel* model = &node.model();
  if (!test.model.empty()) {
    model = &describe_model(test.model);
  }
  if (test.spans_nodes()) {
    return expect_across_nodes(test, *model, network);
  }
  return expect_on_one_node(test, *model);
}

void judge_speed(HostCheck& node, const CollectiveTest& test, Layer layer, const Subject& subject,
                 const RdmaNetwork& network) {
  constexpr double kPlainlyRdma = 40;
  const bool across = layer == Layer::nccl_multi;
  const Row& peak = *std::ranges::max_element(test.rows, {}, &Row::busbw);
  const double share = share_at(std::ranges::max(test.rows, {}, &Row::bytes).bytes, across);
  const Expectation expected = expectation_for(node, test, network);
  const std::string name = test.collective.empty() ? "the collective" : test.collective;

  Finding* finding = nullptr;
  if (peak.busbw < expected.busbw * share * expected.low_share) {
    const bool grave = expected.firm && peak.busbw < expected.busbw * share * kVeryLowCollectiveShare;
    finding = &node.report(Id::nccl_low_busbw, critical_if(grave), subject,
                           fmt::format("{} reaches {:.1f} GB/s, but {:.0f} GB/s is expected {}", name, peak.busbw,
                                       expected.busbw * share, expected.reason),
                           {peak.from});
  } else if (const Row* fallen = find_collapse(test, peak)) {
    finding = &node.report(
        Id::nccl_low_busbw, warning, subject,
        fmt::format("{} falls from {:.1f} to {:.1f} GB/s as messages grow", name, peak.busbw, fallen->busbw),
        {peak.from, fallen->from});
  } else if (share < 0.5) {
    node.not_checked(layer, "the messages are too small to show the bandwidth; run the test again with -e 1G");
  } else if ((expected.firm && expected.busbw > 0) || (across && network.gigabits) ||
             (across && peak.busbw * test.groups_per_host.value_or(1) > kPlainlyRdma * 4)) {
    node.checked(layer, kBandwidthIsFine);
  } else if (across) {
    node.not_checked(
        layer, fmt::format("{} reaches {:.1f} GB/s; pass the output of ibstat too, which shows what to expect", name,
                           peak.busbw));
  } else {
    node.not_checked(layer,
                     fmt::format("{} reaches {:.1f} GB/s; no figure is known for this hardware", name, peak.busbw));
  }
  if (finding != nullptr && across) {
    finding->layer = layer;
    finding->action = "Run it with NCCL_DEBUG=INFO, and see which transport and which NICs its channels use.";
  }
}

// Whether it is normal that turning the fast path off costs nothing. TCP can fill a slow link. Within a node, shared
// memory is as fast as PCIe, which a ring over bridged pairs of GPUs still has to cross.
bool is_slow_path_as_good(const HostCheck& node, Layer layer) {
  if (layer != Layer::nccl) {
    return std::ranges::count(node.layer_results[layer].checked, kBandwidthIsFine) > 0;
  }
  const bool has_links = std::ranges::any_of(node.facts.gpus, [&](const GpuFacts& gpu) {
    return !gpu.linked_to.empty() && gpu.linked_to.size() + 1 >= node.facts.listed_gpus();
  });
  return !node.model().on_board && !has_links;
}

// A control run repeats a test with P2P or RDMA turned off. If it is just as fast, NCCL was not using them.
void judge_control(HostCheck& node, const CollectiveTest& control, Layer layer, const Subject& subject) {
  constexpr double kNoDrop = 0.9;
  const auto normal = std::ranges::find_if(node.facts.collective_tests, [&](const CollectiveTest& test) {
    return test.control.empty() && test.ranks == control.ranks && test.hosts == control.hosts && !test.rows.empty();
  });
  if (normal == node.facts.collective_tests.end()) {
    return;
  }
  const Row& with = *std::ranges::max_element(normal->rows, {}, &Row::busbw);
  const Row& without = *std::ranges::max_element(control.rows, {}, &Row::busbw);
  const std::string_view path = layer == Layer::nccl ? "P2P" : "RDMA";
  if (without.busbw < kNoDrop * with.busbw) {
    node.checked(layer, fmt::format("{} is in use", path));
    return;
  }
  Finding& finding = node.report(Id::nccl_fast_path_unused, warning, subject,
                                 fmt::format("{} gains nothing: {:.1f} GB/s with it, and {:.1f} with {}", path,
                                             with.busbw, without.busbw, control.control),
                                 {with.from, without.from});
  finding.layer = layer;
  if (is_slow_path_as_good(node, layer)) {
    downgrade_to_info(finding, Remedy::none, "That is normal on this hardware.");
  }
}

void report_hung_test(HostCheck& node, const Evidence& last_line, Layer layer, const Subject& subject) {
  Finding& finding = node.report(Id::nccl_timeout, warning, subject, "the test hangs", {last_line});
  finding.layer = layer;
  if (layer == Layer::nccl) {
    finding.advise(Remedy::inspect, "Check the IOMMU and ACS settings, and read the end of the test's log.");
  } else {
    finding.advise(Remedy::inspect, "Check NCCL_SOCKET_IFNAME and the firewalls, and read the end of the test's log.");
  }
}

}  // namespace

void judge_collectives(HostCheck& node, const RdmaNetwork& network) {
  for (const CollectiveTest& test : node.facts.collective_tests) {
    Layer layer = Layer::nccl;
    Subject subject{"workload", {}, "", "single-node"};
    if (test.spans_nodes()) {
      layer = Layer::nccl_multi;
      subject.name = "multi-node";
    }
    if (test.wrong) {
      node.report(Id::nccl_wrong_results, critical, subject, "a collective gave wrong values", {*test.wrong}).layer =
          layer;
    }
    if (test.failure) {
      node.report(Id::nccl_error, warning, subject, "the test ended with an error", {*test.failure}).layer = layer;
    }
    if (test.stalled) {
      report_hung_test(node, *test.stalled, layer, subject);
    }
    if (test.rows.empty() || test.stalled) {
      continue;
    }
    if (!test.control.empty()) {
      judge_control(node, test, layer, subject);
      continue;
    }
    if (test.ranks == 1U || std::ranges::max(test.rows, {}, &Row::busbw).busbw == 0) {
      node.not_checked(
          layer,
          "a test with one rank does not use any link; to run across processes, nccl-tests must be built with MPI=1");
      continue;
    }
    node.checked(layer, "a test finished");
    judge_speed(node, test, layer, subject, network);
  }
}

}  // namespace gpusleuth::doctor
