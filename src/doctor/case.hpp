#pragma once

#include <fmt/core.h>

#include <deque>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "doctor/fabric.hpp"
#include "model/hardware/gpu_models.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

inline constexpr Severity warning = Severity::warning;
inline constexpr Severity critical = Severity::critical;
using Id = FindingId;

// One host under examination: its facts, and what the rules have made of them.
struct Case {
  const Facts& facts;
  std::deque<Finding> findings;
  Ladder ladder;
  std::set<std::pair<Layer, std::string>> gaps_seen;

  // With the id's own layer, remedy and action. The reference stays valid.
  Finding& report(Id id, Severity severity, Subject subject, std::string summary, std::vector<Evidence> evidence);

  // Something that is worth knowing and needs nothing done.
  Finding& remark(Id id, Subject subject, std::string summary, std::vector<Evidence> evidence, std::string_view action);

  // Without either, a layer stays unchecked.
  void checked(Layer layer, std::string_view what);
  void gap(Layer layer, std::string_view why);
  void gap(const Gap& lack);

  [[nodiscard]] bool is_live() const { return facts.live_at.has_value(); }

  // Links train and Fabric Manager starts during the first minutes.
  [[nodiscard]] bool just_booted() const { return facts.uptime && *facts.uptime < 300; }

  // Of the first GPU that has a name, or else of the one that a test names.
  [[nodiscard]] const GpuModel& model() const;

  // Null where none has the driver's number.
  [[nodiscard]] const GpuFacts* gpu_numbered(std::optional<unsigned> index) const;

  // With the index and UUID, where a GPU is known at that address.
  [[nodiscard]] Subject gpu_subject(const std::optional<PciAddress>& pci) const;
  [[nodiscard]] Subject gpu_subject(unsigned index) const;
  [[nodiscard]] Subject gpu_subject(const Matrix::Row& row) const;
  [[nodiscard]] Subject nic_subject(std::string_view name) const;
  [[nodiscard]] Subject device_subject(const PciDevice& device) const;
};

Subject subject_of(const RdmaPort& port);

// Makes it information, where what was seen has a harmless reason.
void excuse(Finding& finding, Remedy remedy, std::string_view action);
inline constexpr std::string_view kJustBooted = "The node has just booted. Look again in a few minutes.";

// Listed by a driver, or on the PCI bus.
bool has_any_gpu(const Facts& facts);

// The median of a list that is not empty.
double median(std::vector<double> values);

// Judges a device's error counters: by their growth where that is known, and else by their totals.
void judge_counters(Case& node, const std::vector<ErrorCount>& counts, const Subject& subject);

// The rules, a file for each layer. Those of the upper layers may look at the network of all hosts too.
void judge_events(Case& node);
void judge_gpu_presence(Case& node);
void judge_gpu_state(Case& node);
void judge_pcie(Case& node);
void judge_p2p(Case& node);
void judge_copies(Case& node);
void judge_copy_faults(Case& node);
void judge_rdma(Case& node, const Fabric& fabric);
void judge_gdr(Case& node);
void judge_collectives(Case& node, const Fabric& fabric);
void judge_nccl_logs(Case& node);
void judge_app(Case& node);
void judge_against_baseline(Case& node);

// Sets `caused_by`. The findings have their keys.
void link_causes(std::vector<Finding>& findings);

// The matrix of nvidia-smi topo -m, from the PCI tree. Absent where that holds no GPU.
std::optional<Matrix> derive_topology(const Facts& facts);

// What the ladder's entries say where a measurement proved a layer fast, and where a log shows GPUDirect at work.
inline constexpr std::string_view kMeasuredFine = "bandwidth";
inline constexpr std::string_view kInUse = "NCCL uses it";

}  // namespace gpusleuth::doctor
