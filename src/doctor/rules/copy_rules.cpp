// Rules about the speed of test copies: within a GPU, between GPUs, and between a GPU and the host.

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "doctor/host_check.hpp"
#include "model/hardware/pcie_link.hpp"

namespace gpusleuth::doctor {
namespace {

using Cell = CopyTest::Cell;

constexpr double kLowCopyShare = 0.7;      // a copy below this share of what is expected is a warning
constexpr double kVeryLowCopyShare = 0.4;  // and below this share it may be critical

// Where the expected bandwidth of a copy comes from.
struct CopyReference {
  std::string_view words;  // completes "reaches 5 GB/s, compared with 20 GB/s ..."
  bool is_firm = false;    // it is certain enough for a critical finding
  double tolerance = 1;    // scales kLowCopyShare for a copy between GPUs
};

// A figure that was itself measured varies too, so a copy may fall further below it.
constexpr double kToleranceOfMeasured = 0.85;

constexpr CopyReference kByModel{"expected for this model", true};
constexpr CopyReference kByNvlinks{"expected for its NVLinks", true};
constexpr CopyReference kByOtherPairs{"between the other GPUs", true, kToleranceOfMeasured};
constexpr CopyReference kBySimilarPaths{"on similar paths", false, kToleranceOfMeasured};
constexpr CopyReference kByReverseCopy{"in the other direction", false, kToleranceOfMeasured};
constexpr CopyReference kByCopyThroughHost{"without P2P", false, kToleranceOfMeasured};
constexpr CopyReference kByOlderSlot{"expected for this model in a slot one generation older", true};
constexpr CopyReference kByOwnLink{"that its link should carry"};
constexpr CopyReference kByGpusWithSameLink{"for the other GPUs", true};
constexpr CopyReference kByOtherGpus{"for the other GPUs"};

// What a copy should reach, and why.
struct ExpectedCopy {
  double bandwidth = 0;  // GB/s; 0 if nothing is known
  CopyReference reference;

  // Of several references, the highest counts.
  void raise(double other, const CopyReference& why) {
    if (other > bandwidth) {
      *this = {other, why};
    }
  }
};

using SlowCopies = std::vector<std::pair<const Cell*, ExpectedCopy>>;

// GB/s by row and column.
using Cells = std::map<std::pair<unsigned, unsigned>, double>;

Cells index_cells(const CopyTest& test) {
  Cells cells;
  for (const Cell& cell : test.cells) {
    cells[{cell.row, cell.column}] = cell.bandwidth;
  }
  return cells;
}

double look_up(const Cells& cells, unsigned row, unsigned column) {
  const auto found = cells.find({row, column});
  if (found == cells.end()) {
    return 0;
  }
  return found->second;
}

// The GB/s that the NVLinks between a pair should carry, or 0 if the topology does not show them.
double by_topology(const Facts& facts, const CopyTest& test, const Cell& cell) {
  // A link has 25 GB/s, less its overhead. Those of RTX cards are the slowest, at 14 GB/s.
  constexpr double kPerLink = 20;
  constexpr double kPerRtxLink = 12;
  // If the test saw fewer GPUs, CUDA_VISIBLE_DEVICES has renumbered them.
  if (!facts.topology || static_cast<unsigned>(std::ranges::count_if(facts.topology->rows, [](const Matrix::Row& row) {
                           return row.name.starts_with("GPU");
                         })) != test.gpus) {
    return 0;
  }
  const auto& rows = facts.topology->rows;
  if (cell.row >= rows.size() || cell.column >= rows[cell.row].cells.size() ||
      !rows[cell.row].cells[cell.column].starts_with("NV")) {
    return 0;
  }
  const bool is_data_centre = describe_model(test.model).on_board || is_model(test.model, "A100|H100");
  const double per_link = is_data_centre ? kPerLink : kPerRtxLink;
  return per_link * parse_number<double>(rows[cell.row].cells[cell.column].substr(2)).value_or(0);
}

// Reports the copy that is furthest below what is expected of it, and counts the others.
void report_slowest(HostCheck& node, const CopyTest& test, const SlowCopies& slow) {
  const bool host = test.path == CopyTest::Path::host;
  const auto& [cell, expected] = *std::ranges::min_element(
      slow, {}, [](const auto& entry) { return entry.first->bandwidth / entry.second.bandwidth; });
  const auto involves = [&](unsigned gpu) {
    return std::ranges::all_of(
        slow, [&](const auto& entry) { return entry.first->column == gpu || (!host && entry.first->row == gpu); });
  };
  // One GPU is to blame only where it alone is in every slow pair.
  Subject subject;
  if (involves(cell->column) != (!host && involves(cell->row))) {
    const unsigned culprit = involves(cell->column) ? cell->column : cell->row;
    subject = node.gpu_subject(culprit);
    subject.name = test.model;
  }
  Id id = Id::p2p_low_bandwidth;
  std::string path = fmt::format("from GPU {} to GPU {}", cell->row, cell->column);
  if (host) {
    id = Id::pcie_low_bandwidth;
    path = fmt::format("between the host and GPU {}", cell->column);
  }
  std::string summary = fmt::format("a copy {} reaches {:.1f} GB/s, compared with {:.0f} GB/s {}", path,
                                    cell->bandwidth, expected.bandwidth, expected.reference.words);
  if (slow.size() > 1) {
    summary += fmt::format("; {} of {} copies are slow", slow.size(), test.cells.size());
  }
  const bool is_severe = expected.reference.is_firm && cell->bandwidth < kVeryLowCopyShare * expected.bandwidth;
  node.report(id, critical_if(is_severe), subject, summary, {cell->from}).count = static_cast<double>(slow.size());
}

double typical(const CopyTest& test) {
  std::vector<double> values;
  std::ranges::transform(test.cells, std::back_inserter(values), &Cell::bandwidth);
  return median(values);
}

// The median of the pairs that have the same kind of path as this one, or 0 if there are too few to tell.
double among_like_pairs(const Facts& facts, const CopyTest& test, const Cell& cell) {
  constexpr size_t kFewestPairs = 6;
  // Only our own tests number the GPUs as the topology does.
  if (!facts.was_tested) {
    return 0;
  }
  const auto path_of = [&](const Cell& one) -> std::string_view {
    const bool known = facts.topology && one.row < facts.topology->rows.size() &&
                       one.column < facts.topology->rows[one.row].cells.size();
    if (known) {
      return std::string_view(facts.topology->rows[one.row].cells[one.column]);
    }
    return "?";
  };
  std::vector<double> values;
  for (const Cell& other : test.cells) {
    if (path_of(other) == path_of(cell)) {
      values.push_back(other.bandwidth);
    }
  }
  // A bare NV does not say how many links a pair has, and healthy pairs differ if their path goes through the CPU.
  const bool is_even =
      is_one_of(path_of(cell), "PIX PXB XGMI") || (path_of(cell).starts_with("NV") && path_of(cell) != "NV");
  if (is_even && values.size() >= kFewestPairs) {
    return median(values);
  }
  return 0;
}

// Healthy pairs take a few microseconds, and those behind a broken IOMMU take tens of thousands.
void judge_latency(HostCheck& node, const CopyTest& test) {
  constexpr double kLongestHealthyUs = 500;
  const Cell& longest = *std::ranges::max_element(test.cells, {}, &Cell::latency_us);
  if (longest.latency_us) {
    node.checked(Layer::p2p, "latency");
  }
  if (longest.latency_us > kLongestHealthyUs) {
    node.report(Id::p2p_low_bandwidth, warning, {},
                fmt::format("a small copy from GPU {} to GPU {} takes {:.0f} us", longest.row, longest.column,
                            longest.latency_us.value_or(0)),
                {longest.from})
        .variant = "latency";
  }
}

// What the hardware between two GPUs should carry. `usual` is the median of all pairs.
ExpectedCopy expect_between_peers(const Facts& facts, const CopyTest& test, const Cell& cell, double usual) {
  const GpuModel& model = describe_model(test.model);
  ExpectedCopy expected;
  if (test.gpus > 4 || model.pair_of_four == 0) {
    expected.raise(model.pair_of_eight, kByModel);
  } else {
    expected.raise(model.pair_of_four, kByModel);
  }
  expected.raise(by_topology(facts, test, cell), kByNvlinks);
  if (model.switched) {
    expected.raise(usual, kByOtherPairs);
  }
  if (expected.bandwidth == 0 || !model.on_board) {
    expected.raise(among_like_pairs(facts, test, cell), kBySimilarPaths);
  }
  return expected;
}

void judge_peers(HostCheck& node, const CopyTest& test, const Cells& through_host) {
  const Cells cells = index_cells(test);
  const double usual = typical(test);
  SlowCopies slow;
  bool measured = false;
  for (const Cell& cell : test.cells) {
    ExpectedCopy expected = expect_between_peers(node.facts, test, cell, usual);
    measured = measured || expected.bandwidth > 0;
    // Over PCIe, pairs differ with their distance, so a pair is also compared with itself.
    if (cell.bandwidth >= kLowCopyShare * expected.bandwidth) {
      expected = {};
      expected.raise(look_up(cells, cell.column, cell.row), kByReverseCopy);
      expected.raise(look_up(through_host, cell.row, cell.column), kByCopyThroughHost);
    }
    if (cell.bandwidth < kLowCopyShare * expected.bandwidth * expected.reference.tolerance) {
      slow.emplace_back(&cell, expected);
    }
  }
  if (measured) {
    node.checked(Layer::p2p, kBandwidthIsFine);
  } else {
    node.checked(Layer::p2p, "copies against each other");
  }
  if (!slow.empty()) {
    report_slowest(node, test, slow);
  }
}

// The GB/s that the GPU's path to the CPU can carry, if its own link was read under load. Otherwise 0.
double link_carries(const Facts& facts, const Cell& cell) {
  const auto gpu = std::ranges::find(facts.gpus, std::optional(cell.column), &GpuFacts::index);
  if (gpu == facts.gpus.end() || gpu->get(GpuDetail::link_loaded) != 1 || gpu->get(GpuDetail::c2c) == 1) {
    return 0;
  }
  const double own = pcie_payload(gpu->get(Field::pcie_gen), gpu->get(Field::pcie_width)).value_or(0);
  return std::min(own, narrowest_link(facts.pci, gpu->pci).value_or(own));
}

// For each result of link_carries(), the median copy of the GPUs that have it.
std::map<double, double> usual_by_link(const Facts& facts, const CopyTest& test) {
  std::map<double, std::vector<double>> siblings;
  for (const Cell& cell : test.cells) {
    siblings[link_carries(facts, cell)].push_back(cell.bandwidth);
  }
  std::map<double, double> usual;
  for (const auto& [link, values] : siblings) {
    usual[link] = median(values);
  }
  return usual;
}

// A slow link has a finding of its own, so a copy is judged by the link that it had. If the link was not read, we allow
// for a slot one generation older than the GPU. In a virtual machine the real links are unknown.
void judge_host_copies(HostCheck& node, const CopyTest& test) {
  const double of_model = describe_model(test.model).host_copy;
  const std::map<double, double> usual_at = usual_by_link(node.facts, test);
  SlowCopies slow;
  for (const Cell& cell : test.cells) {
    const double link = link_carries(node.facts, cell);
    const double usual = usual_at.at(link);
    ExpectedCopy expected{of_model / 2, kByOlderSlot};
    if (node.facts.virtual_machine && node.facts.was_tested) {
      expected = {};
    } else if (link > 0 && cell.bandwidth < kVeryLowCopyShare * usual) {
      expected = {usual, kByGpusWithSameLink};
    } else if (link > 0) {
      // The host too can hold all GPUs back, so the link's figure alone never makes a critical finding.
      expected = {std::min(of_model, link), kByOwnLink};
    }
    expected.raise(usual, kByOtherGpus);
    if (cell.bandwidth < kLowCopyShare * expected.bandwidth) {
      slow.emplace_back(&cell, expected);
    }
  }
  if ((of_model > 0 && !node.facts.virtual_machine) || test.cells.size() > 1) {
    node.checked(Layer::pcie, kBandwidthIsFine);
  } else {
    node.checked(Layer::pcie, "a copy finished");
  }
  if (!slow.empty()) {
    report_slowest(node, test, slow);
  }
}

// A healthy GPU copies at two thirds or more of what its memory's clock and bus width allow.
void judge_memory_copies(HostCheck& node, const CopyTest& test) {
  constexpr double kLowShareOfPeak = 0.4;
  const double usual = typical(test);
  for (const Cell& cell : test.cells) {
    std::string comparison;
    if (cell.bandwidth < kLowCopyShare * usual) {
      comparison = fmt::format("{:.0f} GB/s on the other GPUs", usual);
    } else if (cell.bandwidth < kLowShareOfPeak * test.peak.value_or(0)) {
      comparison = fmt::format("the {:.0f} GB/s that its memory clock allows", test.peak.value_or(0));
    } else {
      continue;
    }
    node.report(
        Id::gpu_low_bandwidth, critical_if(cell.bandwidth < kVeryLowCopyShare * usual), node.gpu_subject(cell.column),
        fmt::format("its memory copies at {:.0f} GB/s, compared with {}", cell.bandwidth, comparison), {cell.from});
  }
  node.checked(Layer::gpu, "memory copies");
}

}  // namespace

void judge_copies(HostCheck& node) {
  Cells through_host;
  for (const CopyTest& test : node.facts.copy_tests) {
    if (test.cells.empty()) {
      continue;
    }
    if (test.cells.front().latency_us) {
      node.checked(Layer::p2p, "data");
      judge_latency(node, test);
    }
    if (test.path == CopyTest::Path::peer_through_host) {
      through_host = index_cells(test);
    } else if (test.path == CopyTest::Path::memory) {
      judge_memory_copies(node, test);
    } else if (test.path == CopyTest::Path::host) {
      judge_host_copies(node, test);
    } else if (test.name == "writes") {
      judge_peers(node, test, through_host);
    } else {
      // Even on healthy machines, reads over PCIe are slower than a copy through the host.
      judge_peers(node, test, {});
    }
  }
}

}  // namespace gpusleuth::doctor
