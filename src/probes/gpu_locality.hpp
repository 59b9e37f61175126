#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

// A GPU's place in the machine, by its PCI address as CUDA spells it.
namespace gpusleuth {

struct LinkState {
  unsigned generation = 0;
  unsigned width = 0;
};

// Reads the present state of a GPU's PCIe link. It asks NVML, since a virtual machine's sysfs makes these figures up.
class LinkReader {
 public:
  explicit LinkReader(const std::string& bus_id);

  // Absent if NVML is missing or cannot tell.
  [[nodiscard]] std::optional<LinkState> read() const;

 private:
  using Getter = int(void*, unsigned*);

  void* device_ = nullptr;
  Getter* generation_ = nullptr;
  Getter* width_ = nullptr;
};

// Binds this thread to the CPUs near the GPU, so that the memory it allocates is on the GPU's NUMA node. Returns false
// if it is not allowed to run there. If those CPUs are not known, it does nothing and returns true.
bool bind_near_gpu(const Folder& root, const std::string& bus_id);

}  // namespace gpusleuth
