#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <string>

#include "base/files.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

using testing::HasSubstr;
using testing::Not;

// A file tree that lasts as long as one test.
class TempTree {
 public:
  TempTree();
  TempTree(const TempTree&) = delete;
  TempTree& operator=(const TempTree&) = delete;
  ~TempTree();

  // Replaces the file in one step.
  void write(const std::string& name, std::string_view content) const;
  void write(const std::string& folder, const std::map<std::string, std::string>& files) const;
  void append(const std::string& name, std::string_view content) const;
  void link(const std::string& name, const std::string& target) const;
  void remove(const std::string& name) const;

  [[nodiscard]] Folder root() const { return Folder(path_); }

 private:
  std::string path_;
};

// The value of the one sample with these labels; fails the test if there are two.
std::optional<double> value_of(const Samples& samples, Metric metric, const std::vector<std::string>& labels = {});

size_t count_of(const Samples& samples, Metric metric);

// An NVIDIA GPU that is up, on bus 0x10 plus its index.
Gpu make_gpu(unsigned index);

template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "no error" : result.error().message;
}

// Writes the bytes of a gpu_metrics table, unset ones all ones as the driver leaves them.
class MetricsTable {
 public:
  MetricsTable(unsigned revision, size_t size);

  MetricsTable& put(size_t offset, size_t width, uint64_t value);

  // For version 1.9, which starts out 8 bytes long.
  MetricsTable& tagged(unsigned id, size_t width, const std::vector<uint64_t>& values);

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  unsigned entries_ = 0;
};

}  // namespace gpusleuth
