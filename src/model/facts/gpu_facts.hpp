#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/facts/error_count.hpp"
#include "model/findings/finding.hpp"
#include "model/hardware/gpu.hpp"

namespace gpusleuth {

// The numbers about a GPU that rules need and for which DCGM has no field. A yes or no is stored as 1 or 0.
enum class GpuDetail : uint8_t {
  temp_margin,    // degrees below the highest working temperature: nvidia-smi's T.Limit
  junction_temp,  // AMD's hottest spot, in degrees Celsius
  thermal_share,  // of the time, from 0 to 1, in which heat slows it now (AMD)
  peak_util,      // the highest of several readings, where gpu_util is the lowest
  host_max_gen,   // the highest PCIe generation that the host supports
  c2c,            // 1 where a link of its own joins it to the CPU, and PCIe carries no data
  sram_threshold_exceeded,
  recovery_action,    // as Xid 154 numbers them
  fabric_ready,       // Fabric Manager has connected it to the NVSwitches
  peers_without_p2p,  // how many other GPUs it has no peer access to
  instances,          // MIG devices or partitions
  reset_after,        // a Unix time since which it is known to have been reset
  inforom_corrupt,
  link_loaded,  // 1 where pcie_gen and pcie_width were read during a copy
  memory_unrepairable,
  fabric_health,  // 0 healthy, 1 with less bandwidth, 2 unhealthy
};
// In the order of the enumerators. Bundles store these names.
inline constexpr std::array<std::string_view, 16> kGpuDetailNames{"temp_margin",
                                                                  "junction_temp",
                                                                  "thermal_share",
                                                                  "peak_util",
                                                                  "host_max_gen",
                                                                  "c2c",
                                                                  "sram_threshold_exceeded",
                                                                  "recovery_action",
                                                                  "fabric_ready",
                                                                  "peers_without_p2p",
                                                                  "instances",
                                                                  "reset_after",
                                                                  "inforom_corrupt",
                                                                  "link_loaded",
                                                                  "memory_unrepairable",
                                                                  "fabric_health"};

// A process that has a GPU open.
struct GpuUser {
  unsigned pid = 0;
  std::string job;                // the same for the processes of one job; empty if that is not known
  std::optional<double> started;  // Unix seconds
  Evidence from;
};

// All that is known of one GPU. A text that is empty is not known.
struct GpuFacts {
  Vendor vendor = Vendor::nvidia;
  std::optional<unsigned> index;
  std::optional<PciAddress> pci;
  std::string uuid;
  std::string model;
  std::string serial;
  std::string firmware;                   // the VBIOS's version
  std::optional<Evidence> listed;         // set if the driver lists it, and not only a log names it
  std::optional<Fact<GpuState>> trouble;  // why it cannot be used; absent if it answers
  std::map<Field, Number> readings;
  std::map<GpuDetail, Number> details;
  std::map<unsigned, Number> links;        // NVLink or xGMI: above 0 if up
  std::optional<Evidence> no_active_link;  // the line that says that all its links are inactive
  std::set<unsigned> linked_to;            // the GPUs that it reaches over such links, by index
  std::vector<ErrorCount> errors;
  std::optional<std::vector<GpuUser>> users;  // absent if its processes could not be listed
  bool has_no_handle = false;                 // nvidia-smi could not open it, and so left it out of its listing

  // Absent if the value was not read.
  [[nodiscard]] std::optional<double> get(Field field) const;
  [[nodiscard]] std::optional<double> get(GpuDetail detail) const;

  // Does nothing for an absent value.
  void set(Field field, std::optional<double> value, Evidence from);
  void set(GpuDetail detail, std::optional<double> value, Evidence from);

  // The evidence for those of the fields that were read, in the order given.
  [[nodiscard]] std::vector<Evidence> cite(std::initializer_list<Field> fields) const;

  // Compares by PCI address if both have one, else by index, else by UUID. Two different UUIDs are never the same GPU.
  [[nodiscard]] bool is_same_gpu(const GpuFacts& other) const;
  [[nodiscard]] Subject subject() const { return {"gpu", pci, uuid, model, index}; }
  [[nodiscard]] size_t active_links() const;

  // Merges in what a later input says of the same GPU. Where both have a value, the later one wins.
  void absorb(GpuFacts later);
};

}  // namespace gpusleuth
