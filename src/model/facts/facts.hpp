#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/facts/comm_facts.hpp"
#include "model/facts/event_tally.hpp"
#include "model/facts/gpu_facts.hpp"
#include "model/hardware/pci_tree.hpp"

namespace gpusleuth {

// A failure of the GPU driver as a whole, as nvidia-smi, rocm-smi or the vendor's library reports it.
struct DriverProblem {
  // `unknown_error` is NVML's error of that name, which a container that has lost its devices gets too.
  enum class Kind : uint8_t { mismatch, not_loaded, no_answer, no_devices, other, unknown_error };
  static constexpr std::array<std::string_view, 6> kKindNames{"mismatch",   "not_loaded", "no_answer",
                                                              "no_devices", "other",      "unknown_error"};
  Kind kind{};
  Evidence from;
  std::optional<Vendor> vendor;  // whose tool printed it, in saved output
};

// A test of `dcgmi diag` that did not pass.
struct DiagResult {
  std::string test;
  std::optional<unsigned> gpu;
  bool failed = false;  // else it only warned
  std::string message;
  Evidence from;
};

struct NumaNode {
  bool has_cpus = false;
  std::optional<Number> memory_mib;
};

// The environment in which a job runs: its variables, its limits and its software.
struct AppFacts {
  std::map<std::string, Text> variables;  // only those that is_variable_of_interest() names
  std::optional<Number> shm_bytes;
  std::optional<Number> shm_free_bytes;
  std::optional<Number> memlock_bytes;  // kUnlimited where there is no limit
  std::optional<Text> toolkit_cuda;
  std::optional<Text> torch_version;
  std::optional<Text> torch_cuda;  // "none" for a build without it
  std::optional<Number> torch_devices;

  static constexpr double kUnlimited = 1e18;
};

// Whether a rule reads this environment variable. No other variable is ever kept, so that secrets cannot leak.
bool is_variable_of_interest(std::string_view name);

// An operator's statement that a finding was dealt with. It covers the events up to then, and no later ones.
struct Acknowledgement {
  double time = 0;               // Unix seconds
  double count = 0;              // the finding's count at that time
  std::optional<double> uptime;  // of the last event, in seconds; it orders events even if the clock is set
};

// Something that could not be checked. A plain gap is only mentioned in the report. The two flags make it weigh more.
// Bundles store the members under these names.
struct Gap {
  Layer layer{};
  std::string text;              // what is missing and, if possible, how to get it
  bool leaves_unproved = false;  // the layer stays unchecked, even if its other checks passed
  bool is_mishap = false;        // the verdict cannot be "healthy"

  // For a test that was asked for and could not be run.
  static Gap unproved(Layer layer, std::string text) { return {layer, std::move(text), true}; }

  // For a check that was started and failed, or whose result leaves a fault possible.
  static Gap inconclusive(Layer layer, std::string text) { return {layer, std::move(text), true, true}; }
};

// These are large and never change once they are read, so copies of Facts share them. Each has a header of its own.
struct JobLog;
struct FlightRecord;
struct RasReport;
struct StackReport;
struct Profile;
struct ServerLog;
struct SetupMessage;
struct UsageSnapshot;

template <class T>
using SharedList = std::vector<std::shared_ptr<const T>>;

// What is known of jobs. A job can span hosts, so the rules judge these facts of all hosts together.
struct JobFacts {
  SharedList<JobLog> logs;
  SharedList<FlightRecord> flight_records;
  SharedList<RasReport> ras_reports;
  SharedList<StackReport> stack_reports;
  SharedList<Profile> profiles;
  SharedList<ServerLog> server_logs;

  [[nodiscard]] bool empty() const {
    return logs.empty() && flight_records.empty() && ras_reports.empty() && stack_reports.empty() && profiles.empty() &&
           server_logs.empty();
  }

  // Appends each of the other's lists to ours.
  void absorb(JobFacts later);
};

// All that is known of one host. Parsers and live sources fill it in, and the rules in doctor/ read nothing else.
// Unless a member says otherwise, what is absent or empty is not known. On a live node, an empty list of devices means
// that there are none. Bundles store the members under their names, so
// a new member also needs a place in facts_json.cpp.
struct Facts {
  std::string host;               // empty if the input does not name it
  std::optional<double> live_at;  // Unix seconds at which the node was read; absent for saved output
  std::optional<double> uptime;   // seconds
  std::string kernel;             // the release of Linux, as uname -r prints it
  bool virtual_machine = false;
  bool confined = false;                  // a container or cgroup may hide GPUs from us
  std::optional<unsigned> expected_gpus;  // from --expect-gpus

  std::vector<GpuFacts> gpus;
  std::optional<Number> attached_gpus;  // as the driver counts them, where the input may be cut
  std::optional<Text> driver_version;
  std::optional<Text> driver_cuda;  // the highest CUDA version that the driver supports
  std::optional<bool> open_kernel_module;
  std::vector<DriverProblem> driver_problems;
  std::vector<RepeatedEvent> events;
  std::optional<Evidence> kernel_log;  // set if a kernel log was read that would show a GPU's faults
  std::vector<DiagResult> diag_results;
  std::optional<Evidence> diag_ran;  // set if dcgmi diag ran, even if all its tests passed

  PciTree pci;
  std::vector<PciDevice> unnamed_pci;  // lines of lspci whose device is not known, as after grep
  std::map<unsigned, NumaNode> numa_nodes;
  std::optional<Matrix> topology;     // nvidia-smi topo -m
  std::optional<Matrix> peer_access;  // nvidia-smi topo -p2p
  std::optional<Fact<bool>> fabric_manager_runs;
  std::optional<Fact<std::set<std::string>>> modules;  // the loaded kernel modules

  std::vector<RdmaPort> ports;
  std::vector<CopyTest> copy_tests;
  std::vector<CopyFault> copy_faults;
  std::vector<CollectiveTest> collective_tests;
  std::vector<RdmaTest> rdma_tests;
  std::vector<NcclLog> nccl_logs;
  std::optional<Baseline> baseline;
  bool was_tested = false;  // the test results are from doctor --active, so their GPU numbers are the driver's
  bool contended = false;   // other work ran on the GPUs during those tests
  AppFacts app;
  JobFacts jobs;
  SharedList<SetupMessage> setup_messages;
  SharedList<UsageSnapshot> usage_snapshots;

  std::map<std::string, Acknowledgement> acknowledged;  // by a finding's key
  std::vector<Gap> gaps;

  // Each add() merges its argument with what is known of the same device, and the newer values win. A returned
  // reference is valid until the next call.
  GpuFacts& add(GpuFacts gpu);
  RdmaPort& add(RdmaPort port);
  void add(PciDevice device);
  void add(const std::vector<RepeatedEvent>& more);
  void add(DriverProblem problem);

  // Merges in all facts of a later input about the same host.
  void absorb(Facts later);

  // Finds a GPU by its PCI address, or returns null. The function number is ignored, because an Xid gives none.
  [[nodiscard]] const GpuFacts* gpu_at(const std::optional<PciAddress>& address) const;

  // The number of GPUs that a driver lists. An AMD processor's built-in GPU counts only if there is no other.
  [[nodiscard]] size_t listed_gpus() const;

  // Whether some list is longer than any real host could make it. Lookups are linear, so readers must stop then.
  [[nodiscard]] bool is_overfull() const;
};

}  // namespace gpusleuth
