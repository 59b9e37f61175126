// nccl-tests and rccl-tests, on one node and across several.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/case.hpp"
#include "doctor/fabric.hpp"

namespace gpusleuth::doctor {
namespace {

using Row = CollectiveTest::Row;

constexpr double kMib = kBytesPerMib;
constexpr double kLowCollectiveShare = 0.8;
constexpr double kVeryLowCollectiveShare = 0.5;

struct Expectation {
  double busbw = 0;  // of sound hardware, with large messages; 0 where none is known
  double low_share = kLowCollectiveShare;
  std::string reason;
  bool firm = true;  // the figure follows from the facts, and assumes nothing
};

// How much of its best figure a sound system shows with messages of this size.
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

// The others load the links unevenly, and are far slower by nature.
bool fills_every_link(const CollectiveTest& test) {
  return is_one_of(test.collective, "all_reduce all_gather reduce_scatter");
}

Expectation expect_on_one_node(const CollectiveTest& test, const GpuModel& model) {
  constexpr double kSlowestPcie = 2;
  const unsigned ranks = test.ranks.value_or(0);
  const double pair = model.pair_of_four > 0 ? model.pair_of_four : model.pair_of_eight;
  if (model.busbw == 0 || ranks < 2) {
    return {kSlowestPcie, kLowCollectiveShare, "even over PCIe", false};
  }
  double busbw = model.busbw;
  if (!fills_every_link(test) || ranks < 4) {
    busbw = std::min(pair, model.busbw) * 0.7;
  } else if (ranks < 8) {
    busbw = model.switched ? model.busbw * 0.85 : pair * (ranks - 1) * 0.5;
  }
  return {busbw, kLowCollectiveShare, fmt::format("for {} of this model", ranks)};
}

Expectation expect_across_nodes(const CollectiveTest& test, const GpuModel& model, const Fabric& fabric) {
  constexpr double kLinkEfficiency = 0.9;
  constexpr double kAssumedLowShare = 0.4;
  // Groups that run at once share a node's NICs.
  const unsigned groups = std::max(test.groups_per_host.value_or(1), 1U);
  const unsigned per_node = groups * (test.ranks && test.hosts ? std::max(*test.ranks / *test.hosts, 1U) : 1);
  const std::string shared = groups > 1 ? fmt::format(" that {} groups share", groups) : "";
  if (!fills_every_link(test)) {
    return {};
  }
  if (fabric.gigabits) {
    const bool assumed = !fabric.nics && per_node > 1;
    const unsigned nics = std::min(fabric.nics.value_or(model.on_board ? per_node : 1), per_node);
    // PCIe cards do not fill more than one NIC between them.
    const double inside = model.busbw > 0 ? model.busbw : (per_node > 1 ? 10 : 20);
    return {std::min(nics * *fabric.gigabits / 8 * kLinkEfficiency, inside) / groups,
            assumed ? kAssumedLowShare : kLowCollectiveShare * kLinkEfficiency,
            fmt::format("for {} of {:g} Gb/s{}{}", counted(nics, "NIC"), *fabric.gigabits, shared,
                        assumed ? ", if each GPU has its own" : ""),
            !assumed};
  }
  // Nobody builds nodes of such GPUs with less.
  const unsigned gigabits = per_node >= 8 && model.busbw > 300 ? 200 : 100;
  if (model.on_board) {
    return Expectation{gigabits / 8.0 * kLinkEfficiency / groups, 0.6,
                       fmt::format("for a single NIC of {} Gb/s{}", gigabits, shared), false};
  }
  return Expectation();
}

// Sound systems level off. Returns the row where the bandwidth has fallen away, if it does.
const Row* find_collapse(const CollectiveTest& test, const Row& peak) {
  const Row& largest = *std::ranges::max_element(
      test.rows, [](const Row& a, const Row& b) { return std::pair(a.bytes, a.busbw) < std::pair(b.bytes, b.busbw); });
  if (largest.bytes >= 1000 * kMib && largest.bytes > peak.bytes &&
      largest.busbw < kVeryLowCollectiveShare * peak.busbw) {
    return &largest;
  }
  return nullptr;
}

void judge_speed(Case& node, const CollectiveTest& test, Layer layer, const Subject& subject, const Fabric& fabric) {
  constexpr double kPlainlyRdma = 40;
  const bool across = layer == Layer::nccl_multi;
  const GpuModel& model = test.model.empty() ? node.model() : describe_model(test.model);
  const Row& peak = *std::ranges::max_element(test.rows, {}, &Row::busbw);
  const double share = share_at(std::ranges::max(test.rows, {}, &Row::bytes).bytes, across);
  const Expectation expected = across ? expect_across_nodes(test, model, fabric) : expect_on_one_node(test, model);
  const std::string name = test.collective.empty() ? "the collective" : test.collective;

  Finding* finding = nullptr;
  if (peak.busbw < expected.busbw * share * expected.low_share) {
    const bool grave = expected.firm && peak.busbw < expected.busbw * share * kVeryLowCollectiveShare;
    finding = &node.report(Id::nccl_low_busbw, grave ? critical : warning, subject,
                           fmt::format("{} reaches {:.1f} GB/s, against {:.0f} {}", name, peak.busbw,
                                       expected.busbw * share, expected.reason),
                           {peak.from});
  } else if (const Row* fallen = find_collapse(test, peak)) {
    finding = &node.report(
        Id::nccl_low_busbw, warning, subject,
        fmt::format("{} falls from {:.1f} to {:.1f} GB/s as messages grow", name, peak.busbw, fallen->busbw),
        {peak.from, fallen->from});
  } else if (share < 0.5) {
    node.gap(layer, "the messages are too small to show the bandwidth; run up to -e 1G");
  } else if ((expected.firm && expected.busbw > 0) || (across && fabric.gigabits) ||
             (across && peak.busbw * test.groups_per_host.value_or(1) > kPlainlyRdma * 4)) {
    node.checked(layer, kMeasuredFine);
  } else {
    node.gap(layer, fmt::format("{} reaches {:.1f} GB/s; {}", name, peak.busbw,
                                across ? "ibstat would tell what to expect" : "no figure is known for this hardware"));
  }
  if (finding != nullptr && across) {
    finding->layer = layer;
    finding->action = "Run it with NCCL_DEBUG=INFO, and see which transport and which NICs its channels use.";
  }
}

// The same run with P2P or RDMA turned off.
void judge_control(Case& node, const CollectiveTest& control, Layer layer, const Subject& subject) {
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
  // TCP can fill a slow link, and shared memory is as good as PCIe, which a ring over bridged pairs still crosses.
  const bool has_links = std::ranges::any_of(node.facts.gpus, [&](const GpuFacts& gpu) {
    return !gpu.linked_to.empty() && gpu.linked_to.size() + 1 >= node.facts.listed_gpus();
  });
  if (layer == Layer::nccl ? !node.model().on_board && !has_links
                           : std::ranges::count(node.ladder[layer].checked, kMeasuredFine) > 0) {
    excuse(finding, Remedy::none, "That is normal on this hardware.");
  }
}

}  // namespace

void judge_collectives(Case& node, const Fabric& fabric) {
  for (const CollectiveTest& test : node.facts.collective_tests) {
    const Layer layer = test.spans_nodes() ? Layer::nccl_multi : Layer::nccl;
    const Subject subject{"workload", {}, "", test.spans_nodes() ? "multi-node" : "single-node"};
    if (test.wrong) {
      node.report(Id::nccl_wrong_results, critical, subject, "a collective gave wrong values", {*test.wrong}).layer =
          layer;
    }
    if (test.failure) {
      node.report(Id::nccl_error, warning, subject, "the test ended with an error", {*test.failure}).layer = layer;
    }
    if (test.stalled) {
      node.report(Id::nccl_timeout, warning, subject, "the test hangs", {*test.stalled})
          .advise(Remedy::inspect, layer == Layer::nccl
                                       ? "Look at the IOMMU and ACS, and at the end of the test's log."
                                       : "Check NCCL_SOCKET_IFNAME, firewalls, and the end of the test's log.")
          .layer = layer;
    }
    if (test.rows.empty() || test.stalled) {
      continue;
    }
    if (!test.control.empty()) {
      judge_control(node, test, layer, subject);
      continue;
    }
    if (test.ranks == 1U || std::ranges::max(test.rows, {}, &Row::busbw).busbw == 0) {
      node.gap(layer, "a test with one rank says nothing of any link; across processes it needs a build with MPI=1");
      continue;
    }
    node.checked(layer, "a test ran through");
    judge_speed(node, test, layer, subject, fabric);
  }
}

}  // namespace gpusleuth::doctor
