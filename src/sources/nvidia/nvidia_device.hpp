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
    TimePoint answered_at;  // when it last answered for the core group
  };

  // Returns a copy of the GPUs that have been opened, by index. Any thread may call it.
  std::map<unsigned, OpenGpu> open_gpus() {
    const std::lock_guard lock(mutex);
    return gpus;
  }

  // Records that this GPU has just answered. Any thread may call it.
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

// One NVIDIA GPU, with the state that its rates and its seldom-read values need. The driver must outlive it.
class NvidiaDevice final : public GpuDevice {
 public:
  NvidiaDevice(NvidiaDriver& driver, unsigned index) : driver_(driver), index_(index) {}

  GpuResult<GpuIdentity> open() override;
  GpuResult<GpuData> read(Group group) override;

 private:
  void read_core(NvmlQuery& query, GpuData& data);
  void read_error_counts(NvmlQuery& query, GpuData& data);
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
  bool is_mig_off_ = false;       // as the driver last said
  bool may_retire_pages_ = true;  // false once the GPU has shown that it remaps rows instead

  std::optional<Readings> constants_;
  std::optional<double> inforom_corrupt_;
  TimePoint next_inforom_check_;

  std::vector<MigInstance> instances_;
  GpmSampler gpm_;
  std::map<std::pair<unsigned, std::string>, GpmSampler> instance_gpm_;  // by id and UUID, since ids are reused
  Rate nvlink_sent_;
  Rate nvlink_received_;

  // Values of nvmlGpuP2PStatus_t, in which 0 means that it works. Absent where the driver gave no answer.
  struct PeerStatus {
    std::optional<unsigned> over_nvlink;
    std::optional<unsigned> reading;

    [[nodiscard]] bool works() const { return over_nvlink == 0U && reading == 0U; }
  };
  std::map<unsigned, PeerStatus> peer_status_;
};

}  // namespace gpusleuth
