#pragma once

#include <optional>
#include <utility>

#include "formats/paste/parser.hpp"
#include "model/facts/usage_snapshot.hpp"

namespace gpusleuth::paste {

// What the parsers of rocm-smi and amd-smi share. Both tools name a GPU once, and then print lines about it.
class AmdToolParser : public Parser {
 public:
  using Parser::Parser;

  void finish() override {
    if (!snapshot_.gpus.empty()) {
      add_usage_snapshot(host_facts(), std::exchange(snapshot_, {}));
    }
  }

 protected:
  void select_gpu(std::optional<unsigned> index) { index_ = index; }
  [[nodiscard]] bool has_selected_gpu() const { return index_.has_value(); }

  // Returns the facts of the selected GPU. If it is new, `line` becomes the evidence that it exists.
  GpuFacts& selected_gpu(const Line& line) {
    GpuFacts& known = host_facts().add(GpuFacts{.vendor = Vendor::amd, .index = index_});
    if (!known.listed) {
      known.listed = line.evidence();
    }
    return known;
  }

  // How busy the GPUs are. It is stored when the section ends.
  UsageSnapshot& snapshot() { return snapshot_; }

 private:
  UsageSnapshot snapshot_;
  std::optional<unsigned> index_;
};

}  // namespace gpusleuth::paste
