#pragma once

#include <map>
#include <mutex>

#include "model/readings/rate.hpp"
#include "sources/nvidia/nvml_gpm.hpp"
#include "sources/nvidia/nvml_mig.hpp"

namespace gpusleuth {

// What the GPUs of one helper share.
struct NvidiaDriver {
  struct OpenGpu {
    nvml::Device handle;
    PciAddress pci;
    TimePoint answered_at;  // to the core group
  };

  std::map<unsigned, OpenGpu> open_gpus() {
    const std::lock_guard lock(mutex);
    return gpus;
  }

  void note_answer(unsigned index) {
    const std::lock_guard lock(mutex);
    if (const auto found = gpus.find(index); found != gpus.end()) {
      found->second.answered_at = Clock::now();
    }
  }

  nvml::Api api;
  nvml::EventSet events = nullptr;
  std::mutex mutex;  // never held across a driver call
  std::map<unsigned, OpenGpu> gpus;
};

class NvidiaDevice final : public GpuDevice {
 public:
  NvidiaDevice(NvidiaDriver& driver, unsigned index) : driver_(driver), index_(index) {}

  GpuResult<GpuIdentity> open() override;
  GpuResult<GpuData> read(Group group) override;

 private:
  void read_profile(NvmlQuery& query, GpuData& data);
  void read_peers(bool has_links, Samples& samples);
  void add_constants(NvmlQuery& query, Readings& readings);
  void read_health(NvmlQuery& query, Samples& samples);

  NvidiaDriver& driver_;
  unsigned index_;
  nvml::Device handle_ = nullptr;
  bool reports_events_ = false;
  bool has_gpm_ = false;
  bool gpm_has_pcie_ = false;

  std::optional<Readings> constants_;
  std::optional<double> inforom_corrupt_;
  TimePoint next_inforom_check_;

  std::vector<MigInstance> instances_;
  GpmSampler gpm_;
  std::map<std::pair<unsigned, std::string>, GpmSampler> instance_gpm_;  // by id and UUID, since ids are reused
  Rate nvlink_sent_;
  Rate nvlink_received_;
  struct PeerStatus {
    std::optional<unsigned> over_nvlink;
    std::optional<unsigned> reading;

    [[nodiscard]] bool works() const { return over_nvlink == 0U && reading == 0U; }
  };
  std::map<unsigned, PeerStatus> peer_status_;
};

}  // namespace gpusleuth
