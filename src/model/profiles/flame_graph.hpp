#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpusleuth {

// Time by stack, as a tree. Times are in seconds, summed over the processes.
struct FlameGraph {
  static constexpr uint32_t kNoParent = UINT32_MAX;

  struct Name {
    std::string text;       // a frame as "train.py(88): step", an operation, or a root such as "ranks"
    bool is_users = false;  // a frame of the user's own code
  };

  struct Node {
    uint32_t parent = kNoParent;  // an index into `nodes`, lower than this node's own
    uint32_t name = 0;            // an index into `names`
    double seconds = 0;           // in which this was the innermost frame
    double idle_seconds = 0;      // the part of that in which the GPU did not compute
  };

  std::vector<Name> names;
  std::vector<Node> nodes;
  bool has_gpu = false;  // without a GPU, no time is shown as idle
};

}  // namespace gpusleuth
