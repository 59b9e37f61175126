#include "sources/nvidia/nvml.hpp"

#include "base/system/shared_library.hpp"

namespace gpusleuth::nvml {

Result<Api> Api::load(const char* library) {
  return SharedLibrary::load({library}).map([](const SharedLibrary& loaded) {
    Api api;
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NVML_CALL(name, symbol, parameters) api.name.function = loaded.find<Return parameters>(#symbol);
#include "sources/nvidia/nvml_calls.inc"
#undef NVML_CALL
    return api;
  });
}

std::string describe(Return code) {
  const auto words = [&]() -> std::string_view {
    switch (code) {
      case kUninitialized:
        return "the NVML library has lost its connection to the driver";
      case kNoPermission:
        return "no permission to open /dev/nvidia*";
      case kInsufficientPower:
        return "a power cable is not attached";
      case kDriverNotLoaded:
        return "the NVIDIA kernel driver is not loaded";
      case kTimeout:
        return "the driver timed out";
      case kIrqIssue:
        return "the GPU's interrupts do not work";
      case kFunctionNotFound:
        return "the NVML library is too old";
      case kGpuIsLost:
      case kGpuNotFound:
        return "the GPU has fallen off the bus or cannot be reached";
      case kResetRequired:
        return "the GPU needs a reset";
      case kOperatingSystem:
        return "the operating system blocks access to the GPU";
      case kVersionMismatch:
        return "the library and the kernel driver differ in version; reload the driver or reboot";
      default:
        return "the driver returned an error";
    }
  };
  return fmt::format("{} (NVML error {})", words(), code);
}

Error driver_error(Return code) {
  switch (code) {
    case kNoPermission:
    case kOperatingSystem:
    case kFunctionNotFound:
      return {describe(code), source_errors::kNoAccess};
    case kVersionMismatch:
      return {describe(code), source_errors::kVersionMismatch};
    case kDriverNotLoaded:
      return {describe(code), source_errors::kNotLoaded};
    default:
      return {describe(code)};
  }
}

}  // namespace gpusleuth::nvml
