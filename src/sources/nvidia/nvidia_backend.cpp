#include "sources/nvidia/nvidia_backend.hpp"

#include <algorithm>

#include "sources/nvidia/nvidia_device.hpp"

namespace gpusleuth {
namespace {

// The rest of a storm waits in the driver until the next tick.
constexpr size_t kMostEventsAtOnce = 512;
constexpr std::string_view kPciDevices = "sys/bus/pci/devices";

// Whether the PCI bus has a GPU that the NVIDIA driver should run. One that is handed to a virtual machine, or run by
// nouveau, does not count.
bool has_nvidia_gpu(const Folder& root) {
  const Folder devices = root / kPciDevices;
  return std::ranges::any_of(devices.list(), [&](const std::string& name) {
    const Folder device = devices / name;
    if (device.text("vendor") != "0x10de" || !device.text("class").starts_with("0x03")) {
      return false;
    }
    const std::string uevent = device.text("uevent");
    return !contains(uevent, "DRIVER=") || contains(uevent, "DRIVER=nvidia");
  });
}

class NvidiaBackend final : public GpuBackend {
 public:
  NvidiaBackend(Folder root, std::string library) : root_(std::move(root)), library_(std::move(library)) {}

  Result<Inventory> inventory() override {
    if (!started_) {
      if (const Status status = start(); !status) {
        return fail(status.error());
      }
    }
    Inventory inventory;
    if (const nvml::Return code = driver_.api.count(&inventory.count); code != nvml::kSuccess) {
      return fail(nvml::driver_error(code));
    }
    // NVML keeps the list that it started with; the kernel's is live.
    for (const std::string& address : (root_ / "proc/driver/nvidia/gpus").list()) {
      inventory.fingerprint += address;
    }
    return inventory;
  }

  std::unique_ptr<GpuDevice> device(unsigned index) override { return std::make_unique<NvidiaDevice>(driver_, index); }

  std::vector<Event> events() override {
    std::vector<Event> events;
    nvml::EventData data{};
    for (size_t taken = 0; driver_.events != nullptr && taken < kMostEventsAtOnce &&
                           driver_.api.wait_for_event(driver_.events, &data, 0) == nvml::kSuccess;
         ++taken) {
      if (data.type == nvml::kEventXid || data.type == nvml::kEventUnavailable) {
        events.push_back(to_event(data));
      }
    }
    return events;
  }

 private:
  Status start() {
    const auto api = nvml::Api::load(library_.c_str());
    if (!api && has_nvidia_gpu(root_)) {
      return fail(
          Error{"an NVIDIA GPU is on the PCI bus, but its driver's library does not load: " + api.error().message,
                source_errors::kNoAccess});
    }
    if (!api) {
      return fail(Error{fmt::format("there is no NVIDIA GPU on the PCI bus, and {} is not installed", library_),
                        source_errors::kAbsent});
    }
    driver_.api = *api;
    if (const nvml::Return code = driver_.api.init(); code != nvml::kSuccess) {
      // One system image often serves the nodes without GPUs too.
      const bool no_gpu =
          code == nvml::kDriverNotLoaded && !(root_ / kPciDevices).list().empty() && !has_nvidia_gpu(root_);
      if (no_gpu) {
        return fail(Error{nvml::describe(code), source_errors::kAbsent});
      }
      return fail(nvml::driver_error(code));
    }
    if (driver_.api.create_event_set(&driver_.events) != nvml::kSuccess) {
      driver_.events = nullptr;
    }
    started_ = true;
    return {};
  }

  Event to_event(const nvml::EventData& data) {
    Event event{.code = static_cast<unsigned>(data.data), .origin = EventOrigin::nvml, .time = unix_seconds()};
    // The driver signals Xid 79 and its firmware's timeouts in this way alone. By nvml.h, their number is not passed
    // on.
    if (data.type == nvml::kEventUnavailable && event.code == 0) {
      event.kind = EventKind::nvidia_driver;
      event.detail = "unavailable";
    }
    for (const auto& [index, gpu] : driver_.open_gpus()) {
      if (gpu.handle == data.device) {
        event.pci = gpu.pci;
      }
    }
    if (data.gpu_instance != nvml::kNoInstance) {
      event.instance = data.gpu_instance;
    }
    return event;
  }

  Folder root_;
  std::string library_;
  NvidiaDriver driver_;
  bool started_ = false;
};

}  // namespace

// Beside each group stands the CPU time of one read on an H100. The groups that the analyser judges are read at least
// once in each of its windows of 5 s.
std::vector<GroupPlan> nvidia_groups() {
  return {
      {Group::core, kEveryTick},         // 0.9 ms
      {Group::profile, kEveryTick},      // 2.4 ms
      {Group::sensors, {0s, 2s}},        // 0.1 ms
      {Group::errors, {0s, 2s}},         // 0.3 ms
      {Group::processes, {1s, 2s}},      // 0.1 ms
      {Group::pcie_traffic, {1s, 3s}},   // 1.8 ms, and only without GPM
      {Group::process_load, {1s, 10s}},  // 2.6 ms
      {Group::links, {5s, 10s}},         // not measured, since that H100 had no links
      {Group::counters, {0s, 30s}},      // 1.2 ms
      {Group::limits, {5s, 30s}},        // 0.9 ms
      {Group::energy, {5s, 30s}},        // 3.7 to 4.7 ms
      {Group::health, {10s, 30s}},       // not measured
  };
}

std::string nvidia_fingerprint(const Folder& root) {
  std::string fingerprint;
  for (const std::string_view folder : std::initializer_list<std::string_view>{
           kPciDevices, "sys/bus/pci/drivers/nvidia", "sys/bus/pci/drivers/vfio-pci", "proc/driver/nvidia"}) {
    fingerprint += join((root / folder).list(), " ") + "\n";
  }
  return fingerprint;
}

std::unique_ptr<GpuBackend> make_nvidia_backend(Folder root, std::string library) {
  return std::make_unique<NvidiaBackend>(std::move(root), std::move(library));
}

}  // namespace gpusleuth
