// Measured copies: within a GPU, between GPUs, and between a GPU and the host.

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "doctor/case.hpp"
#include "model/hardware/pcie_link.hpp"

namespace gpusleuth::doctor {
namespace {

using Cell = CopyTest::Cell;

constexpr double kLowCopyShare = 0.7;
constexpr double kVeryLowCopyShare = 0.4;

// What a copy should reach, and why.
struct Yardstick {
  double bandwidth = 0;
  std::string_view reason;

  void raise(double other, std::string_view why) {
    if (other > bandwidth) {
      *this = {other, why};
    }
  }
};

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

// 25 GB/s a link, less its overhead.
double by_topology(const Facts& facts, const CopyTest& test, const Cell& cell) {
  constexpr double kPerLink = 20;
  // CUDA_VISIBLE_DEVICES renumbers the GPUs.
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
  // RTX cards' links are the slowest, at 14 GB/s.
  const double per_link = describe_model(test.model).on_board || is_model(test.model, "A100|H100") ? kPerLink : 12;
  return per_link * parse_number<double>(rows[cell.row].cells[cell.column].substr(2)).value_or(0);
}

void report_slowest(Case& node, const CopyTest& test, const std::vector<std::pair<const Cell*, Yardstick>>& slow) {
  const bool host = test.path == CopyTest::Path::host;
  const auto& [cell, yardstick] = *std::ranges::min_element(
      slow, {}, [](const auto& entry) { return entry.first->bandwidth / entry.second.bandwidth; });
  const auto involves = [&](unsigned gpu) {
    return std::ranges::all_of(
        slow, [&](const auto& entry) { return entry.first->column == gpu || (!host && entry.first->row == gpu); });
  };
  // One GPU is to blame only where it alone is in every slow pair.
  Subject subject;
  if (involves(cell->column) != (!host && involves(cell->row))) {
    subject = node.gpu_subject(involves(cell->column) ? cell->column : cell->row);
    subject.name = test.model;
  }
  const std::string path = host ? fmt::format("between the host and GPU {}", cell->column)
                                : fmt::format("from GPU {} to GPU {}", cell->row, cell->column);
  std::string summary = fmt::format("a copy {} reaches {:.1f} GB/s, against {:.0f} {}", path, cell->bandwidth,
                                    yardstick.bandwidth, yardstick.reason);
  if (slow.size() > 1) {
    summary += fmt::format("; {} of {} are slow", slow.size(), test.cells.size());
  }
  const bool firm = yardstick.reason.starts_with("for") || yardstick.reason.starts_with("between");
  node.report(host ? Id::pcie_low_bandwidth : Id::p2p_low_bandwidth,
              firm && cell->bandwidth < kVeryLowCopyShare * yardstick.bandwidth ? critical : warning, subject, summary,
              {cell->from})
      .count = static_cast<double>(slow.size());
}

double typical(const CopyTest& test) {
  std::vector<double> values;
  std::ranges::transform(test.cells, std::back_inserter(values), &Cell::bandwidth);
  return median(values);
}

// Pairs that the topology joins alike, where there are enough to tell. Only our own runs number the GPUs as it does.
double among_like_pairs(const Facts& facts, const CopyTest& test, const Cell& cell) {
  constexpr size_t kFewestPairs = 6;
  const auto path_of = [&](const Cell& one) -> std::string_view {
    const bool known = facts.topology && one.row < facts.topology->rows.size() &&
                       one.column < facts.topology->rows[one.row].cells.size();
    if (known) {
      return std::string_view(facts.topology->rows[one.row].cells[one.column]);
    }
    return "?";
  };
  std::vector<double> values;
  for (const Cell& other : facts.was_tested ? std::span(test.cells) : std::span<const Cell>()) {
    values.insert(values.end(), path_of(other) == path_of(cell) ? 1 : 0, other.bandwidth);
  }
  // Bare NV does not say how many links a pair has, and through the CPU sound pairs differ.
  const bool is_even =
      is_one_of(path_of(cell), "PIX PXB XGMI") || (path_of(cell).starts_with("NV") && path_of(cell) != "NV");
  if (is_even && values.size() >= kFewestPairs) {
    return median(values);
  }
  return 0;
}

// Sound pairs take a few microseconds, and those behind a broken IOMMU tens of thousands.
void judge_latency(Case& node, const CopyTest& test) {
  constexpr double kNeverSoundUs = 500;
  const Cell& longest = *std::ranges::max_element(test.cells, {}, &Cell::latency_us);
  if (longest.latency_us) {
    node.checked(Layer::p2p, "latency");
  }
  if (longest.latency_us > kNeverSoundUs) {
    node.report(Id::p2p_low_bandwidth, warning, {},
                fmt::format("a small copy from GPU {} to GPU {} takes {:.0f} us", longest.row, longest.column,
                            longest.latency_us.value_or(0)),
                {longest.from})
        .variant = "latency";
  }
}

void judge_peers(Case& node, const CopyTest& test, const Cells& through_host) {
  const GpuModel& model = describe_model(test.model);
  const Cells cells = index_cells(test);
  const double usual = typical(test);
  std::vector<std::pair<const Cell*, Yardstick>> slow;
  bool measured = false;
  for (const Cell& cell : test.cells) {
    Yardstick yardstick;
    yardstick.raise(test.gpus > 4 || model.pair_of_four == 0 ? model.pair_of_eight : model.pair_of_four,
                    "for this model");
    yardstick.raise(by_topology(node.facts, test, cell), "for its NVLinks");
    yardstick.raise(model.switched ? usual : 0, "between the other GPUs");
    yardstick.raise(yardstick.bandwidth > 0 && model.on_board ? 0 : among_like_pairs(node.facts, test, cell),
                    "on like paths");
    measured = measured || yardstick.bandwidth > 0;
    // PCIe pairs differ with their distance, so those are held only against themselves.
    if (cell.bandwidth >= kLowCopyShare * yardstick.bandwidth) {
      yardstick = {};
      yardstick.raise(look_up(cells, cell.column, cell.row), "the other way");
      yardstick.raise(look_up(through_host, cell.row, cell.column), "without P2P");
    }
    if (cell.bandwidth < kLowCopyShare * yardstick.bandwidth * (yardstick.reason.starts_with("for") ? 1 : 0.85)) {
      slow.emplace_back(&cell, yardstick);
    }
  }
  node.checked(Layer::p2p, measured ? kMeasuredFine : "copies against each other");
  if (!slow.empty()) {
    report_slowest(node, test, slow);
  }
}

// What the GPU's way to the CPU carries, where its own link was read under load; else 0.
double link_carries(const Facts& facts, const Cell& cell) {
  const auto gpu = std::ranges::find(facts.gpus, std::optional(cell.column), &GpuFacts::index);
  if (gpu == facts.gpus.end() || gpu->get(Detail::link_loaded) != 1 || gpu->get(Detail::c2c) == 1) {
    return 0;
  }
  const double own = pcie_payload(gpu->get(Field::pcie_gen), gpu->get(Field::pcie_width)).value_or(0);
  return std::min(own, narrowest_link(facts.pci, gpu->pci).value_or(own));
}

// The usual copy of the GPUs whose links carry alike. Of two, the better.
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

// A slow link is a finding of its own. Where it was not read, the slot may be a generation older than the GPU. What
// lies above a virtual machine's GPUs is not known.
void judge_host_copies(Case& node, const CopyTest& test) {
  const double of_model = describe_model(test.model).host_copy;
  const std::map<double, double> usual_at = usual_by_link(node.facts, test);
  std::vector<std::pair<const Cell*, Yardstick>> slow;
  for (const Cell& cell : test.cells) {
    const double link = link_carries(node.facts, cell);
    const double usual = usual_at.at(link);
    Yardstick yardstick{of_model / 2, "for this model in a slot one generation older"};
    if (link > 0) {
      // The host too can hold all GPUs back, so the link's figure alone is never grave.
      yardstick = {std::min(of_model, link), "that its link should carry"};
      if (cell.bandwidth < kVeryLowCopyShare * usual) {
        yardstick = Yardstick{usual, "for the other GPUs"};
      }
    }
    if (node.facts.virtual_machine && node.facts.was_tested) {
      yardstick = Yardstick();
    }
    yardstick.raise(usual, "to the other GPUs");
    if (cell.bandwidth < kLowCopyShare * yardstick.bandwidth) {
      slow.emplace_back(&cell, yardstick);
    }
  }
  node.checked(Layer::pcie, (of_model > 0 && !node.facts.virtual_machine) || test.cells.size() > 1
                                ? kMeasuredFine
                                : "a copy ran through");
  if (!slow.empty()) {
    report_slowest(node, test, slow);
  }
}

// A sound GPU copies at two thirds or more of what its memory's clock and bus allow.
void judge_memory_copies(Case& node, const CopyTest& test) {
  constexpr double kLowShareOfPeak = 0.4;
  const double usual = typical(test);
  for (const Cell& cell : test.cells) {
    const bool lags = cell.bandwidth < kLowCopyShare * usual;
    if (lags || cell.bandwidth < kLowShareOfPeak * test.peak.value_or(0)) {
      node.report(Id::gpu_low_bandwidth, cell.bandwidth < kVeryLowCopyShare * usual ? critical : warning,
                  node.gpu_subject(cell.column),
                  fmt::format("its memory copies at {:.0f} GB/s, against {:.0f} {}", cell.bandwidth,
                              lags ? usual : test.peak.value_or(0), lags ? "on the other GPUs" : "by its clock"),
                  {cell.from});
    }
  }
  node.checked(Layer::gpu, "memory copies");
}

}  // namespace

void judge_copies(Case& node) {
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
    } else {
      // Reads over PCIe are slower than a copy through the host on sound machines.
      judge_peers(node, test, test.name == "writes" ? through_host : Cells());
    }
  }
}

}  // namespace gpusleuth::doctor
