#include "doctor/counter_growth.hpp"

#include "base/strings/timestamp.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpusleuth::doctor {
namespace {

using Reading = PreviousReadings::Reading;

class Comparison {
 public:
  Comparison(PreviousReadings& previous, double now, double hold) : previous_(previous), now_(now), hold_(hold) {}

  void compare(const std::string& device, std::vector<ErrorCount>& counts) {
    for (ErrorCount& count : counts) {
      PreviousReadings::Counter& counter = previous_.counters[fmt::format("{} {}", device, count.name)];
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
      // About ten readings are kept for the hold time, and the newest always is.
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
    PreviousReadings::Gpu& known = previous_.gpus[gpu.pci->kernel_form()];
    // If the clock has been set back, an old reset would seem to have come after every new event.
    if (now_ < known.energy.time) {
      known = {};
    }
    if (*energy < known.energy.value) {
      known.reset_after = known.energy.time;
    }
    // Even an idle GPU uses some power, so the energy shows how long ago the counter can have started at most. That
    // fails for a laptop's GPU, which sleeps; those have no ECC.
    if (gpu.get(Field::ecc_enabled) == 1) {
      known.reset_after = std::max(known.reset_after.value_or(0), now_ - (*energy / kLowestMilliwatts));
    }
    known.energy = {*energy, now_};
    gpu.set(GpuDetail::reset_after, known.reset_after, gpu.readings.at(Field::energy).from);
  }

 private:
  PreviousReadings& previous_;
  double now_;
  double hold_;
};

}  // namespace

void compare_with_previous_readings(Facts& facts, PreviousReadings& previous, double hold) {
  Comparison comparison(previous, facts.live_at.value_or(0), hold);
  for (GpuFacts& gpu : facts.gpus) {
    comparison.compare(gpu.subject().label(), gpu.errors);
    comparison.look_for_reset(gpu);
  }
  // A GPU that has left the bus without any message is known only from an earlier check.
  for (const auto& [name, seen] : previous.gpus) {
    const auto address = PciAddress::parse(name);
    if (address && !facts.pci.empty() && !facts.pci.contains(*address) && facts.gpu_at(address) == nullptr) {
      const Evidence from{"the previous check", 0, "it answered at " + rfc3339(seen.energy.time)};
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
