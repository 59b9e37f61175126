#include "probes/second_run.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

void keep_best(const CopyTest& first, std::vector<CopyTest>& second) {
  auto test = std::ranges::find_if(second, [&](const CopyTest& other) {
    return other.name == first.name && other.path == first.path && other.model == first.model;
  });
  if (test == second.end()) {
    test = second.insert(test, first);
  }
  for (const CopyTest::Cell& before : first.cells) {
    auto cell = std::ranges::find_if(test->cells, [&](const CopyTest::Cell& other) {
      return other.row == before.row && other.column == before.column;
    });
    if (cell == test->cells.end()) {
      cell = test->cells.insert(cell, before);
    }
    const auto latency = std::min(before.latency_us, cell->latency_us);
    if (before.bandwidth > cell->bandwidth) {
      *cell = before;
    }
    cell->latency_us = latency;
  }
}

bool is_certain(const CopyFault& fault) {
  constexpr unsigned kEcc = 214;
  constexpr unsigned kNvlink = 220;
  return fault.kind == CopyFault::Kind::corrupt || fault.code == kEcc || fault.code == kNvlink;
}

// A probe's line starts with its path.
bool has_measured(const Facts& run, const CopyFault& fault) {
  const std::string path = std::string(cut(fault.from.text, ":").first) + ":";
  return std::ranges::any_of(run.copy_tests, [&](const CopyTest& test) {
    return (!fault.from_gpu && !fault.to_gpu) || std::ranges::any_of(test.cells, [&](const CopyTest::Cell& cell) {
             return cell.from.text.starts_with(path);
           });
  });
}

double peak_of(const CollectiveTest& test) {
  if (test.rows.empty()) {
    return 0;
  }
  return std::ranges::max(test.rows, {}, &CollectiveTest::Row::busbw).busbw;
}

void keep_best(const CollectiveTest& first, CollectiveTest& second) {
  // For a control run the slower result is the better one, since it is suspect for being fast.
  if (!second.rows.empty() && (peak_of(first) > peak_of(second)) == second.control.empty()) {
    if (first.rows.size() >= second.rows.size()) {
      second.rows = first.rows;
    }
  }
  if (!second.wrong) {
    second.wrong = first.wrong;
  }
}

}  // namespace

Facts confirmed(const Facts& first, Facts second) {
  std::ranges::copy_if(first.copy_faults, std::back_inserter(second.copy_faults),
                       [&](const CopyFault& fault) { return is_certain(fault) || !has_measured(second, fault); });
  for (const CopyTest& test : first.copy_tests) {
    keep_best(test, second.copy_tests);
  }
  if (second.collective_tests.empty()) {
    second.collective_tests = first.collective_tests;
    second.nccl_logs = first.nccl_logs;
  } else if (!first.collective_tests.empty()) {
    keep_best(first.collective_tests.front(), second.collective_tests.front());
  }
  if (second.rdma_tests.empty()) {
    second.rdma_tests = first.rdma_tests;
  }
  for (RdmaTest& test : second.rdma_tests) {
    for (const RdmaTest& before : first.rdma_tests) {
      if (test.best && value_of(before.best) > value_of(test.best)) {
        test.best = before.best;
      }
    }
  }
  if (second.gpus.empty()) {
    second.gpus = first.gpus;
  }
  return second;
}

Facts certain_part(Facts run) {
  std::erase_if(run.copy_faults, [](const CopyFault& fault) { return !is_certain(fault); });
  std::erase_if(run.collective_tests, [](const CollectiveTest& test) { return !test.wrong; });
  return {.copy_faults = std::move(run.copy_faults), .collective_tests = std::move(run.collective_tests)};
}

}  // namespace gpusleuth
