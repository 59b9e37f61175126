#include "probes/gpu_locality.hpp"

#include <sched.h>

#include "base/system/shared_library.hpp"
#include "base/text.hpp"

namespace gpusleuth {

namespace {

bool start_nvml(const SharedLibrary& nvml) {
  auto* const init = nvml.find<int()>("nvmlInit_v2");
  return init != nullptr && init() == 0;
}

}  // namespace

LinkReader::LinkReader(const std::string& bus_id) {
  static const auto nvml = SharedLibrary::load({"libnvidia-ml.so.1"});
  static const bool started = nvml && start_nvml(*nvml);
  if (!started) {
    return;
  }
  auto* const open = nvml->find<int(const char*, void**)>("nvmlDeviceGetHandleByPciBusId_v2");
  if (open != nullptr && open(bus_id.c_str(), &device_) == 0) {
    generation_ = nvml->find<Getter>("nvmlDeviceGetCurrPcieLinkGeneration");
    width_ = nvml->find<Getter>("nvmlDeviceGetCurrPcieLinkWidth");
  }
}

std::optional<LinkState> LinkReader::read() const {
  LinkState link;
  const bool known = generation_ != nullptr && width_ != nullptr && generation_(device_, &link.generation) == 0 &&
                     width_(device_, &link.width) == 0;
  if (known && link.generation > 0 && link.width > 0) {
    return link;
  }
  return std::nullopt;
}

bool bind_near_gpu(const Folder& root, const std::string& bus_id) {
  const std::string list = root.text(fmt::format("sys/bus/pci/devices/{}/local_cpulist", lower_case(bus_id)));
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  for (const std::string_view range : split(list, ',')) {
    const auto [from, to] = cut(range, "-");
    const unsigned first = parse_number<unsigned>(from).value_or(CPU_SETSIZE);
    for (unsigned cpu = first; cpu <= parse_number<unsigned>(to).value_or(first) && cpu < CPU_SETSIZE; ++cpu) {
      CPU_SET(cpu, &cpus);
    }
  }
  return CPU_COUNT(&cpus) == 0 || sched_setaffinity(0, sizeof cpus, &cpus) == 0;
}

}  // namespace gpusleuth
