#include "doctor/history.hpp"

#include "base/strings/timestamp.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpusleuth::doctor {
namespace {

using Reading = NodeMemory::Reading;

class Comparison {
 public:
  Comparison(NodeMemory& memory, double now, double hold) : memory_(memory), now_(now), hold_(hold) {}

  void compare(const std::string& device, std::vector<ErrorCount>& counts) {
    for (ErrorCount& count : counts) {
      NodeMemory::Counter& counter = memory_.counters[fmt::format("{} {}", device, count.name)];
      std::vector<Reading>& readings = counter.readings;
      // A counter that fell was cleared, and a clock that stepped back spoils the rates.
      if (!readings.empty() && (count.total < readings.back().value || now_ < readings.back().time)) {
        counter = {};
      }
      // The newest of those that are older than the hold is the baseline.
      while (readings.size() > 1 && readings[1].time <= now_ - hold_) {
        readings.erase(readings.begin());
      }
      if (!readings.empty()) {
        count.growth = count.total - readings.front().value;
        count.seconds = now_ - readings.front().time;
        if (count.total > readings.back().value) {
          counter.last_grew = now_;
        }
      }
      count.last_grew = counter.last_grew;
      // Ten readings span the hold; the newest is always kept.
      if (readings.size() > 1 && readings.back().time - readings[readings.size() - 2].time < hold_ / 10) {
        readings.pop_back();
      }
      readings.push_back({count.total, now_});
    }
  }

  // NVIDIA's energy counter starts again at a reset.
  void look_for_reset(GpuFacts& gpu) {
    constexpr double kLowestMilliwatts = 5000;
    const auto energy = gpu.get(Field::energy);
    if (!energy || *energy <= 0 || !gpu.pci || gpu.vendor != Vendor::nvidia) {
      return;
    }
    NodeMemory::Gpu& known = memory_.gpus[gpu.pci->kernel_form()];
    // By a clock that has been set back, an old reset would seem to have come after every new event.
    if (now_ < known.energy.time) {
      known = {};
    }
    if (*energy < known.energy.value) {
      known.reset_after = known.energy.time;
    }
    // Even idle it would have used more. A card without ECC may be in a laptop, and sleep.
    if (gpu.get(Field::ecc_enabled) == 1) {
      known.reset_after = std::max(known.reset_after.value_or(0), now_ - (*energy / kLowestMilliwatts));
    }
    known.energy = {*energy, now_};
    gpu.set(Detail::reset_after, known.reset_after, gpu.readings.at(Field::energy).from);
  }

 private:
  NodeMemory& memory_;
  double now_;
  double hold_;
};

}  // namespace

void compare_with_memory(Facts& facts, NodeMemory& memory, double hold) {
  Comparison comparison(memory, facts.live_at.value_or(0), hold);
  for (GpuFacts& gpu : facts.gpus) {
    comparison.compare(gpu.subject().label(), gpu.errors);
    comparison.look_for_reset(gpu);
  }
  // One that has left the bus without a word is known only to an earlier look.
  for (const auto& [name, seen] : memory.gpus) {
    const auto address = PciAddress::parse(name);
    if (address && !facts.pci.empty() && !facts.pci.contains(*address) && facts.gpu_at(address) == nullptr) {
      const Evidence from{"the previous look", 0, "it answered at " + rfc3339(seen.energy.time)};
      facts.add(GpuFacts{.pci = address, .trouble = {{GpuState::missing, from}}});
    }
  }
  for (auto& [address, device] : facts.pci) {
    comparison.compare(address.kernel_form(), device.errors);
  }
  for (RdmaPort& port : facts.ports) {
    comparison.compare(port.name(), port.errors);
  }
}

}  // namespace gpusleuth::doctor
