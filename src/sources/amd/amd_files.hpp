#pragma once

#include <cerrno>
#include <optional>
#include <string>

#include "base/files.hpp"
#include "sources/gpu/shared_progress.hpp"

namespace gpusleuth {

// A series of reads from one GPU's folder, which remembers whether the GPU answered. Each read counts as a driver call
// for the hang timeout.
//
// Two files there must never be read: pcie_bw sleeps for a second, and reading xgmi_error clears it.
class AmdFiles {
 public:
  // `hwmon` is the name of the GPU's folder under hwmon, or empty. Both arguments must outlive this object.
  AmdFiles(const Folder& device, const std::string& hwmon) : device_(device), hwmon_(hwmon) {}

  // Absent if the file cannot be read.
  std::optional<std::string> bytes(std::string_view name) {
    note_driver_call();
    auto content = device_.read(name);
    if (content) {
      answered_ = true;
      return std::move(*content);
    }
    // These codes say only that the GPU has no such sensor, or that we may not read it.
    if (const int code = content.error().code; code != ENOENT && code != EOPNOTSUPP && code != EACCES) {
      last_error_ = content.error();
    }
    return std::nullopt;
  }

  std::string text(std::string_view name) { return std::string(trim(bytes(name).value_or(""))); }
  std::optional<double> number(std::string_view name) { return parse_number<double>(text(name)); }

  // Reads a file of the hwmon folder, and divides it, since hwmon counts in thousandths or millionths.
  std::optional<double> sensor(std::string_view name, double divisor) {
    if (hwmon_.empty()) {
      return std::nullopt;
    }
    return divided(number(fmt::format("hwmon/{}/{}", hwmon_, name)), divisor);
  }

  [[nodiscard]] const Folder& folder() const { return device_; }

  // Whether any read has succeeded.
  [[nodiscard]] bool answered() const { return answered_; }

  // The latest error that may be a fault of the GPU.
  [[nodiscard]] const std::optional<Error>& last_error() const { return last_error_; }

 private:
  const Folder& device_;
  const std::string& hwmon_;
  bool answered_ = false;
  std::optional<Error> last_error_;
};

}  // namespace gpusleuth
