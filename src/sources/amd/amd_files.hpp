#pragma once

#include <cerrno>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "sources/gpu/progress_board.hpp"

namespace gpusleuth {

// A run of reads from one GPU's folder, which remembers whether the GPU answered.
//
// Two files there must never be read: pcie_bw sleeps for a second, and reading xgmi_error clears it.
class AmdFiles {
 public:
  AmdFiles(const Folder& device, const std::string& hwmon) : device_(device), hwmon_(hwmon) {}

  std::optional<std::string> bytes(std::string_view name) {
    note_driver_call();
    auto content = device_.read(name);
    answered_ = answered_ || content;
    // These say that the GPU has no such sensor, or that we may not read it.
    if (const int code = content ? ENOENT : content.error().code;
        code != ENOENT && code != EOPNOTSUPP && code != EACCES) {
      last_error_ = content.error();
    }
    if (!content) {
      return std::nullopt;
    }
    return std::move(*content);
  }

  std::string text(std::string_view name) { return std::string(trim(bytes(name).value_or(""))); }
  std::optional<double> number(std::string_view name) { return parse_number<double>(text(name)); }

  // Of the hwmon folder, in thousandths or millionths as hwmon has it.
  std::optional<double> sensor(std::string_view name, double divisor) {
    if (hwmon_.empty()) {
      return std::nullopt;
    }
    return divided(number(fmt::format("hwmon/{}/{}", hwmon_, name)), divisor);
  }

  [[nodiscard]] const Folder& folder() const { return device_; }
  [[nodiscard]] bool answered() const { return answered_; }
  [[nodiscard]] const std::optional<Error>& last_error() const { return last_error_; }

 private:
  const Folder& device_;
  const std::string& hwmon_;
  bool answered_ = false;
  std::optional<Error> last_error_;
};

}  // namespace gpusleuth
