// What the rules about one host work with, and the list of those rules.
//
// A rule is a function that reads `node.facts` and records its conclusions in `node`. It does no I/O, so the same rule
// serves a live node, pasted output, a bundle and the agent. For example:
//
//   void judge_remapping(HostCheck& node, const GpuFacts& gpu) {
//     const std::optional<double> failed = gpu.get(Field::remap_failed);
//     if (!failed) {
//       node.not_checked(Layer::gpu, "row remapping is not shown; pass the output of nvidia-smi -q");
//       return;
//     }
//     node.checked(Layer::gpu, "row remapping");
//     if (*failed > 0) {
//       node.report(Id::gpu_row_remap_failed, critical, gpu.subject(), "faulty memory could not be taken out of use",
//                   gpu.cite({Field::remap_failed}));
//     }
//   }
//
// To add a rule:
//   1. Declare its finding in model/findings/findings.inc.
//   2. Write it in the file of its layer in doctor/rules, and call it from the function at the end of that file. The
//      function of a new file is declared below, and called from run_rules() in diagnose.cpp.
//   3. If the finding can follow from another one, add a row to causes.cpp.
//   4. Add a case to tests/fixtures/doctor, beside a harmless input that looks like it. A false alarm is a bug.
//
// Rules about jobs see all hosts at once. They start in jobs/job_rules.hpp.

#pragma once

#include <fmt/core.h>

#include <deque>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "doctor/rdma_network.hpp"
#include "model/hardware/gpu_models.hpp"
#include "model/reports/report.hpp"

namespace gpusleuth::doctor {

// Short names, since every rule uses them.
inline constexpr Severity warning = Severity::warning;
inline constexpr Severity critical = Severity::critical;
using Id = FindingId;

// The check of one host: its facts, and what the rules have concluded from them so far.
struct HostCheck {
  const Facts& facts;
  std::deque<Finding> findings;                       // as yet without hosts and keys
  LayerResults layer_results;                         // for each layer, what was checked and what could not be
  std::set<std::pair<Layer, std::string>> gaps_seen;  // so that not_checked() lists each reason once

  // Adds a finding with the layer, remedy and action that findings.inc gives for `id`. The caller may change those
  // through the result, which stays valid when more findings are added. `summary` says what is wrong, in lower case and
  // without a final stop. It is printed after the subject's name, so it calls the subject "it". Pass {} as the subject
  // for the host as a whole. Findings with the same id, code, subject and variant are merged later.
  Finding& report(Id id, Severity severity, Subject subject, std::string summary, std::vector<Evidence> evidence);

  // Adds a finding that is worth knowing, but needs no remedy and does not change the verdict.
  Finding& report_info(Id id, Subject subject, std::string summary, std::vector<Evidence> evidence,
                       std::string_view action);

  // Records that `what`, such as "link width", was looked at, whether or not it was faulty. A layer can pass only if a
  // rule has called this for it.
  void checked(Layer layer, std::string_view what);

  // Records that something could not be checked. `why` is shown in the report, and should say how to get what is
  // missing. The layer can still pass on its other checks; to prevent that, pass Gap::unproved() or
  // Gap::inconclusive().
  void not_checked(Layer layer, std::string_view why);
  void not_checked(const Gap& gap);

  // Whether the facts were read from the node itself. Only then does a missing device mean that the node has none.
  [[nodiscard]] bool is_live() const { return facts.live_at.has_value(); }

  // In the first five minutes, links may still be training and nvidia-fabricmanager may still be starting.
  [[nodiscard]] bool just_booted() const { return facts.uptime && *facts.uptime < 300; }

  // What to expect of this host's GPUs. It goes by the first GPU that has a name, or else by the model that a test
  // names.
  [[nodiscard]] const GpuModel& model() const;

  // The GPU to which the driver gives this index. Null if there is none.
  [[nodiscard]] const GpuFacts* gpu_numbered(std::optional<unsigned> index) const;

  // These make the subject of a finding from whatever names a device, and add its other names if they are known.
  [[nodiscard]] Subject gpu_subject(const std::optional<PciAddress>& pci) const;
  [[nodiscard]] Subject gpu_subject(unsigned index) const;  // as a test numbers the GPUs
  [[nodiscard]] Subject gpu_subject(const Matrix::Row& row) const;
  [[nodiscard]] Subject nic_subject(std::string_view name) const;
  [[nodiscard]] Subject device_subject(const PciDevice& device) const;
};

Subject subject_of(const RdmaPort& port);

// Lowers a finding to information and replaces its advice. Use it when what was seen has a harmless explanation.
void downgrade_to_info(Finding& finding, Remedy remedy, std::string_view action);

// The action for a finding that is downgraded because just_booted() is true.
inline constexpr std::string_view kJustBooted = "The node has just booted. Check again in a few minutes.";

// Whether a GPU is known, either from a driver or from the PCI bus.
bool has_any_gpu(const Facts& facts);

// The median of a list that is not empty. Of two middle values, it is the higher.
double median(std::vector<double> values);

// Critical if `is_severe`, and otherwise a warning.
Severity critical_if(bool is_severe);

// Judges a device's error counters: by their growth where that is known, and else by their totals.
void judge_counters(HostCheck& node, const std::vector<ErrorCount>& counts, const Subject& subject);

// The rules. Each of these has its own file in doctor/rules. `network` describes all hosts, not only this one.
void judge_events(HostCheck& node);
void judge_gpu_presence(HostCheck& node);
void judge_gpu_state(HostCheck& node);
void judge_pcie(HostCheck& node);
void judge_p2p(HostCheck& node);
void judge_copies(HostCheck& node);
void judge_copy_faults(HostCheck& node);
void judge_rdma(HostCheck& node, const RdmaNetwork& network);
void judge_gdr(HostCheck& node);
void judge_collectives(HostCheck& node, const RdmaNetwork& network);
void judge_nccl_logs(HostCheck& node);
void judge_app(HostCheck& node);
void judge_against_baseline(HostCheck& node);

// Sets `caused_by` of each finding that follows from another, by the table in causes.cpp. All must have their keys.
void link_causes(std::vector<Finding>& findings);

// The matrix of nvidia-smi topo -m, from the PCI tree. Absent where that holds no GPU.
std::optional<Matrix> derive_topology(const Facts& facts);

// Arguments of checked() that later steps look for: a measurement has shown that the layer is fast, and a log has shown
// that GPUDirect RDMA is used.
inline constexpr std::string_view kBandwidthIsFine = "bandwidth";
inline constexpr std::string_view kGdrIsInUse = "NCCL uses it";

}  // namespace gpusleuth::doctor
