#include "model/facts/measurement.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

void add_copies(const CopyTest& test, std::vector<Measurement>& all) {
  using enum CopyTest::Path;
  const bool is_pair = test.path == peer || test.path == peer_through_host;
  const Layer layer = is_pair ? Layer::p2p : (test.path == host ? Layer::pcie : Layer::gpu);
  std::string name = test.name;
  if (is_one_of(name, "reads writes")) {
    name = fmt::format("p2pBandwidthLatencyTest {}{}", name, test.path == peer ? "" : " without P2P");
  }
  for (const CopyTest::Cell& cell : test.cells) {
    const std::string place =
        is_pair ? fmt::format("GPU {} to GPU {}", cell.row, cell.column) : fmt::format("GPU {}", cell.column);
    all.push_back(
        {layer, name, place, cell.bandwidth, "GB/s", cell.from, is_pair ? std::nullopt : std::optional(cell.column)});
    if (cell.latency_us) {
      all.push_back({layer, name + ", latency", place, *cell.latency_us, "us", cell.from});
    }
  }
}

void add_collective(const CollectiveTest& test, std::vector<Measurement>& all) {
  constexpr double kSmallestTelling = 1e9;
  const auto largest = std::ranges::max_element(test.rows, {}, &CollectiveTest::Row::bytes);
  if (largest == test.rows.end() || largest->bytes < kSmallestTelling || test.ranks < 2U) {
    return;
  }
  const CollectiveTest::Row& peak = *std::ranges::max_element(test.rows, {}, &CollectiveTest::Row::busbw);
  std::string place = counted(test.ranks.value_or(0), "rank");
  if (test.groups_per_host) {
    place += fmt::format(" a group, {} a host", counted(*test.groups_per_host, "group"));
  }
  all.push_back(
      {test.spans_nodes() ? Layer::nccl_multi : Layer::nccl,
       fmt::format("{} busbw{}{}{}", test.collective.empty() ? "collective" : test.collective,
                   test.spans_nodes() ? " across nodes" : "", test.control.empty() ? "" : " with ", test.control),
       place, peak.busbw, "GB/s", peak.from});
}

}  // namespace

std::vector<Measurement> measurements_of(const Facts& facts) {
  std::vector<Measurement> all;
  for (const CopyTest& test : facts.copy_tests) {
    add_copies(test, all);
  }
  for (const CollectiveTest& test : facts.collective_tests) {
    add_collective(test, all);
  }
  for (const RdmaTest& test : facts.rdma_tests) {
    if (test.best && test.largest_bytes >= RdmaTest::kSmallestTelling) {
      all.push_back({test.gpu_memory ? Layer::gdr : Layer::rdma,
                     fmt::format("ib_write_bw{}{}{}", test.gpu_memory ? " from GPU memory" : "",
                                 test.loopback ? " in loopback" : "", test.bidirectional ? ", both ways" : ""),
                     test.place(), test.best->value, "Gb/s", test.best->from});
    }
  }
  std::ranges::stable_sort(all, {}, &Measurement::layer);
  return all;
}

std::vector<std::pair<std::string, std::string>> sum_up_measurements(const Facts& facts) {
  std::vector<std::pair<std::string, std::string>> rows;
  const std::vector<Measurement> all = measurements_of(facts);
  std::map<std::string, std::vector<const Measurement*>> by_test;
  for (const Measurement& one : all) {
    if (by_test[one.test].empty()) {
      rows.emplace_back(one.test, "");
    }
    by_test[one.test].push_back(&one);
  }
  for (auto& [test, words] : rows) {
    constexpr double kAlike = 0.9;
    const auto [low, high] = std::ranges::minmax(by_test[test], {}, &Measurement::value);
    const std::string from = fmt::format("{:.1f}", low->value);
    const std::string to = fmt::format("{:.1f}", high->value);
    words = fmt::format("{}{} {}", from, from == to ? "" : " to " + to, low->unit);
    if (low->value < kAlike * high->value) {
      if (low->is_latency()) {
        words += "; longest: " + high->place;
      } else {
        words += "; lowest: " + low->place;
      }
    }
  }
  return rows;
}

}  // namespace gpusleuth
