#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"
#include "base/system/fd.hpp"
#include "formats/system/kernel_log.hpp"
#include "sources/polled_source.hpp"

namespace gpusleuth {

// Follows /dev/kmsg from the oldest message that the kernel still holds. Under another root it may be a plain file.
class KernelLogReader {
 public:
  explicit KernelLogReader(Folder root) : root_(std::move(root)) {}

  // Adds the GPU and PCIe events since the previous call, without waiting for new ones. Those that the log held at the
  // start have `before_start` set. It fails if the log cannot be opened, and the next call tries again.
  Status read(Poll& poll);

 private:
  Status open_log();
  void parse_line(std::string_view line, std::vector<Event>& events);

  Folder root_;
  Fd log_;
  KernelMessages messages_;
  bool caught_up_ = false;
  double boot_time_ = 0;
  std::string partial_;
  std::optional<uint64_t> last_sequence_;
  double lost_messages_ = 0;
};

// If the kernel has overwritten the first messages of this boot, returns the uptime in seconds at which its log now
// begins.
std::optional<double> start_of_wrapped_log(const Folder& root);

}  // namespace gpusleuth
