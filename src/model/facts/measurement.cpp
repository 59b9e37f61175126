#include "model/facts/measurement.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

Layer layer_of_path(CopyTest::Path path) {
  if (path == CopyTest::Path::host) {
    return Layer::pcie;
  }
  if (path == CopyTest::Path::memory) {
    return Layer::gpu;
  }
  return Layer::p2p;
}

void add_copies(const CopyTest& test, std::vector<Measurement>& all) {
  const Layer layer = layer_of_path(test.path);
  std::string name = test.name;
  if (is_one_of(name, "reads writes")) {
    name = "p2pBandwidthLatencyTest " + name;
    if (test.path != CopyTest::Path::peer) {
      name += " without P2P";
    }
  }
  for (const CopyTest::Cell& cell : test.cells) {
    std::string place = fmt::format("GPU {}", cell.column);
    std::optional<unsigned> only_gpu = cell.column;
    if (layer == Layer::p2p) {
      place = fmt::format("GPU {} to GPU {}", cell.row, cell.column);
      only_gpu.reset();
    }
    all.push_back({layer, name, place, cell.bandwidth, "GB/s", cell.from, only_gpu});
    if (cell.latency_us) {
      all.push_back({layer, name + ", latency", place, *cell.latency_us, "us", cell.from});
    }
  }
}

void add_collective(const CollectiveTest& test, std::vector<Measurement>& all) {
  constexpr double kSmallestUsefulMessage = 1e9;
  const auto largest = std::ranges::max_element(test.rows, {}, &CollectiveTest::Row::bytes);
  if (largest == test.rows.end() || largest->bytes < kSmallestUsefulMessage || test.ranks < 2U) {
    return;
  }
  const CollectiveTest::Row& peak = *std::ranges::max_element(test.rows, {}, &CollectiveTest::Row::busbw);
  std::string place = counted(test.ranks.value_or(0), "rank");
  if (test.groups_per_host) {
    place += fmt::format(" a group, {} a host", counted(*test.groups_per_host, "group"));
  }
  std::string name = test.collective.empty() ? "collective" : test.collective;
  name += " busbw";
  Layer layer = Layer::nccl;
  if (test.spans_nodes()) {
    name += " across nodes";
    layer = Layer::nccl_multi;
  }
  if (!test.control.empty()) {
    name += " with " + test.control;
  }
  all.push_back({layer, name, place, peak.busbw, "GB/s", peak.from});
}

void add_rdma_test(const RdmaTest& test, std::vector<Measurement>& all) {
  if (!test.best || test.largest_bytes < RdmaTest::kSmallestUsefulMessage) {
    return;
  }
  std::string name = "ib_write_bw";
  Layer layer = Layer::rdma;
  if (test.gpu_memory) {
    name += " from GPU memory";
    layer = Layer::gdr;
  }
  if (test.loopback) {
    name += " in loopback";
  }
  if (test.bidirectional) {
    name += ", both ways";
  }
  all.push_back({layer, name, test.place(), test.best->value, "Gb/s", test.best->from});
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
    add_rdma_test(test, all);
  }
  std::ranges::stable_sort(all, {}, &Measurement::layer);
  return all;
}

std::vector<std::pair<std::string, std::string>> summarize_measurements(const Facts& facts) {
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
    words = from;
    if (to != from) {
      words += " to " + to;
    }
    words += fmt::format(" {}", low->unit);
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
