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

struct DriverProblem {
  // `unknown_error` is NVML's error of that name, which a container that has lost its devices gets too.
  enum class Kind : uint8_t { mismatch, not_loaded, no_answer, no_devices, other, unknown_error };
  static constexpr std::array<std::string_view, 6> kKindNames{"mismatch",   "not_loaded", "no_answer",
                                                              "no_devices", "other",      "unknown_error"};
  Kind kind{};
  Evidence from;
  std::optional<Vendor> vendor;  // whose tool printed it, in saved output
};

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

// What a job runs in.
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

// Whether a rule reads this variable. No other is ever kept, so no secret is.
bool is_variable_of_interest(std::string_view name);

// What an operator has said was dealt with.
struct Acknowledgement {
  double time = 0;
  double count = 0;
  std::optional<double> uptime;  // of the last event; it orders them whatever the clock does
};

// What could not be read, and how to get it.
struct Gap {
  Layer layer{};
  std::string text;
  bool leaves_unproved = false;  // a test was asked for and is lacking, so the layer does not pass
  bool is_mishap = false;        // it was to run and gave nothing, so the node is not called healthy

  static Gap unproved(Layer layer, std::string text) { return {layer, std::move(text), true}; }
  static Gap mishap(Layer layer, std::string text) { return {layer, std::move(text), true, true}; }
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
  void absorb(JobFacts later);
};

// All that is known of one host, each with the place it came from.
struct Facts {
  std::string host;
  std::optional<double> live_at;  // when the node itself was read; absent for saved output
  std::optional<double> uptime;
  std::string kernel;
  bool virtual_machine = false;
  bool confined = false;  // a container or cgroup may hide GPUs from us
  std::optional<unsigned> expected_gpus;

  std::vector<GpuFacts> gpus;
  std::optional<Number> attached_gpus;  // as the driver counts them, where the input may be cut
  std::optional<Text> driver_version;
  std::optional<Text> driver_cuda;
  std::optional<bool> open_kernel_module;
  std::vector<DriverProblem> driver_problems;
  std::vector<RepeatedEvent> events;
  std::optional<Evidence> kernel_log;  // one that would show a GPU's faults
  std::vector<DiagResult> diag_results;
  std::optional<Evidence> diag_ran;

  PciTree pci;
  std::vector<PciDevice> unnamed_pci;  // from lspci through grep
  std::map<unsigned, NumaNode> numa_nodes;
  std::optional<Matrix> topology;
  std::optional<Matrix> peer_access;
  std::optional<Fact<bool>> fabric_manager_runs;
  std::optional<Fact<std::set<std::string>>> modules;

  std::vector<RdmaPort> ports;
  std::vector<CopyTest> copy_tests;
  std::vector<CopyFault> copy_faults;
  std::vector<CollectiveTest> collective_tests;
  std::vector<RdmaTest> rdma_tests;
  std::vector<NcclLog> nccl_logs;
  std::optional<Baseline> baseline;
  bool was_tested = false;  // by us, with traffic
  bool contended = false;   // while other work ran on its GPUs
  AppFacts app;
  JobFacts jobs;
  SharedList<SetupMessage> setup_messages;
  SharedList<UsageSnapshot> usage_snapshots;

  std::map<std::string, Acknowledgement> acknowledged;  // by a finding's key
  std::vector<Gap> gaps;

  // These join what is new to what is known of the same thing. A reference lasts until the next call.
  GpuFacts& add(GpuFacts gpu);
  RdmaPort& add(RdmaPort port);
  void add(PciDevice device);
  void add(const std::vector<RepeatedEvent>& more);
  void add(DriverProblem problem);
  void absorb(Facts later);

  // An Xid names no function, so that is passed over.
  [[nodiscard]] const GpuFacts* gpu_at(const std::optional<PciAddress>& address) const;
  [[nodiscard]] size_t listed_gpus() const;

  // Whether it holds more of something than any host has. Lookups are linear, so readers stop there.
  [[nodiscard]] bool is_overfull() const;
};

}  // namespace gpusleuth
