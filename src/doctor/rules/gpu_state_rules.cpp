// Rules about the GPUs that answer: their memory, heat, clocks and processes, and the results of dcgmi diag.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/gpu_conditions.hpp"
#include "doctor/host_check.hpp"
#include "doctor/recovery.hpp"
#include "model/readings/gpu_readings.hpp"

namespace gpusleuth::doctor {
namespace {

std::vector<Evidence> evidence_for(const GpuFacts& gpu, GpuDetail detail, std::initializer_list<Field> fields = {}) {
  std::vector<Evidence> evidence = gpu.cite(fields);
  evidence.insert(evidence.begin(), gpu.details.at(detail).from);
  return evidence;
}

void judge_memory(HostCheck& node, const GpuFacts& gpu) {
  if (const auto errors = gpu.get(Field::ecc_dbe_volatile); errors > 0) {
    Finding& finding =
        node.report(Id::gpu_ecc_uncorrectable, critical, gpu.subject(),
                    "uncorrectable memory errors since the driver loaded", gpu.cite({Field::ecc_dbe_volatile}));
    finding.count = errors.value_or(1);
    finding.past = true;
    // amdgpu keeps its counts after the reset that repairs the error.
    const auto mended = [&](const RepeatedEvent& event) {
      return event.detail == "ecc_uncorrectable" && event.pci == gpu.pci &&
             follows(node.facts, event, "reset_succeeded");
    };
    if (node.is_live() && std::ranges::any_of(node.facts.events, mended)) {
      finding.end("the GPU was reset");
    }
  }
  if (gpu.get(Field::remap_failed) > 0) {
    node.report(Id::gpu_row_remap_failed, critical, gpu.subject(), "faulty memory could not be taken out of use",
                gpu.cite({Field::remap_failed}));
  }
  if (gpu.get(GpuDetail::memory_unrepairable) > 0) {
    node.report(Id::gpu_row_remap_failed, critical, gpu.subject(), "faulty memory could not be taken out of use",
                evidence_for(gpu, GpuDetail::memory_unrepairable));
  }
  if (gpu.get(GpuDetail::sram_threshold_exceeded) > 0) {
    node.report(Id::gpu_ecc_uncorrectable, critical, gpu.subject(), "its SRAM errors have passed NVIDIA's limit",
                evidence_for(gpu, GpuDetail::sram_threshold_exceeded))
        .advise(Remedy::replace, info(Id::gpu_row_remap_failed).action)
        .variant = "sram";
  }
  // The GPU can record 64 pages, and DCGM fails it from 63.
  constexpr double kMostRetired = 63;
  if (const double pages = gpu.get(Field::retired_sbe).value_or(0) + gpu.get(Field::retired_dbe).value_or(0);
      gpu.vendor == Vendor::nvidia && pages >= kMostRetired) {
    node.report(Id::gpu_row_remap_failed, warning, gpu.subject(),
                fmt::format("it has retired {:.0f} memory pages, and cannot retire more than 64", pages),
                gpu.cite({Field::retired_sbe, Field::retired_dbe}));
  }
  if (gpu.get(GpuDetail::inforom_corrupt) > 0) {
    node.report(Id::gpu_driver_error, warning, gpu.subject(), "its infoROM, which records faulty memory, is corrupt",
                evidence_for(gpu, GpuDetail::inforom_corrupt))
        .advise(Remedy::reboot, "Power-cycle the node. If the warning stays, send the vendor this report.")
        .variant = "inforom";
  }
  for (const Field field : {Field::remap_pending, Field::retired_pending}) {
    if (gpu.get(field) > 0) {
      node.report(Id::gpu_row_remap_pending, warning, gpu.subject(),
                  "it needs a reset to complete a repair of its memory", gpu.cite({field}));
    }
  }
  if (const auto number = gpu.get(GpuDetail::recovery_action); number > 0) {
    const RecoveryAction& action = describe_recovery(static_cast<unsigned>(std::min(number.value_or(0), 99.0)));
    node.report(Id::gpu_reset, critical_if(action.remedy != Remedy::restart_job), gpu.subject(),
                fmt::format("the driver asks for {}", action.words), evidence_for(gpu, GpuDetail::recovery_action))
        .advise(action.remedy, "Stop the GPU's jobs, and do as the driver asks.");
  }
}

// Returns whether it is hot.
bool judge_heat(HostCheck& node, const GpuFacts& gpu, const Values& values, Conditions found) {
  if (found.has(Condition::hot)) {
    std::vector<Evidence> evidence = gpu.cite({Field::gpu_temp, Field::gpu_max_temp});
    if (values.has(Signal::temp_margin)) {
      evidence = evidence_for(gpu, GpuDetail::temp_margin, {Field::gpu_temp});
    }
    node.report(Id::gpu_hot, warning, gpu.subject(), fmt::format("it is at {:.0f} C", values[Signal::gpu_temp]),
                std::move(evidence));
  } else if (found.has(Condition::memory_hot)) {
    node.report(Id::gpu_hot, warning, gpu.subject(),
                fmt::format("its memory is at {:.0f} C", values[Signal::memory_temp]),
                gpu.cite({Field::memory_temp, Field::memory_max_temp}));
  } else if (found.has(Condition::junction_hot)) {
    node.report(Id::gpu_hot, warning, gpu.subject(),
                fmt::format("its hottest spot is at {:.0f} C", values[Signal::junction_temp]),
                evidence_for(gpu, GpuDetail::junction_temp));
  } else {
    return false;
  }
  return true;
}

// Returns whether something is known to hold the clocks down.
bool judge_slowdowns(HostCheck& node, const GpuFacts& gpu, Conditions found) {
  const size_t reported = node.findings.size();
  const std::vector<Evidence> evidence = gpu.cite({Field::clock_events, Field::gpu_temp, Field::sm_clock});
  if (found.has(Condition::hardware_thermal)) {
    node.report(Id::gpu_thermal_throttle, critical, gpu.subject(), "heat has cut its clocks to half or less", evidence);
  } else if (found.has(Condition::software_thermal)) {
    Finding& finding =
        node.report(Id::gpu_thermal_throttle, warning, gpu.subject(), "heat holds its clocks down", evidence);
    // Some idle cards show this bit all the time.
    if (gpu.get(Field::gpu_util) == 0 && gpu.get(Field::gpu_temp).value_or(99) < 60) {
      finding.summary = "the thermal slowdown is on while it is idle and cool";
      downgrade_to_info(finding, Remedy::watch, "Check again under load.");
    }
  } else if (found.has(Condition::slowed_by_heat)) {
    node.report(Id::gpu_thermal_throttle, warning, gpu.subject(), "heat holds its clocks down",
                evidence_for(gpu, GpuDetail::thermal_share, {Field::gpu_temp}));
  }
  if (found.has(Condition::power_brake)) {
    node.report(Id::gpu_hw_slowdown, critical, gpu.subject(), "the power brake has cut its clocks to half or less",
                evidence);
  } else if (found.has(Condition::hardware_slowdown) && !found.has(Condition::hardware_thermal)) {
    node.report(Id::gpu_hw_slowdown, warning, gpu.subject(), "a hardware slowdown is on", evidence);
  }
  return node.findings.size() > reported;
}

void report_stuck_clock(HostCheck& node, const GpuFacts& gpu, const Values& values) {
  constexpr unsigned kClocksSetting = 1U << 1U;
  std::string summary = fmt::format("it is busy and cool, but runs at only {:.0f} MHz", values[Signal::sm_clock]);
  if (values.has(Signal::max_sm_clock)) {
    summary += fmt::format(" of {:.0f}", values[Signal::max_sm_clock]);
  }
  Finding& finding = node.report(Id::gpu_clock_stuck, warning, gpu.subject(), std::move(summary),
                                 gpu.cite({Field::sm_clock, Field::gpu_util, Field::power}));
  if ((clock_events_of(values) & kClocksSetting) != 0) {
    finding.advise(Remedy::configure, "Someone has set its clocks. Undo that with nvidia-smi -rgc and -rac.");
  }
}

// Finds a job that has opened several GPUs and works on only one.
void judge_gpu_processes(HostCheck& node) {
  constexpr double kBusy = 80;
  constexpr double kIdle = 2;
  struct Job {
    std::set<const GpuFacts*> gpus;
    std::set<unsigned> pids;
  };
  std::map<std::string, Job> jobs;
  for (const GpuFacts& gpu : node.facts.gpus) {
    for (const GpuUser& user : gpu.users.value_or(std::vector<GpuUser>())) {
      std::string name = user.job;
      if (name.empty()) {
        name = fmt::format("pid {}", user.pid);
      }
      Job& job = jobs[name];
      job.gpus.insert(&gpu);
      job.pids.insert(user.pid);
    }
  }
  for (const auto& [name, job] : jobs) {
    const auto is_idle = [&](const GpuFacts* gpu) {
      return gpu->get(Field::gpu_util) &&
             gpu->get(GpuDetail::peak_util).value_or(gpu->get(Field::gpu_util).value_or(0)) <= kIdle;
    };
    const auto busy =
        std::ranges::find_if(job.gpus, [&](const GpuFacts* gpu) { return gpu->get(Field::gpu_util) >= kBusy; });
    const auto idle = static_cast<size_t>(std::ranges::count_if(job.gpus, is_idle));
    // In a paste, two processes of one name may well be two jobs.
    const size_t fewest = node.is_live() || job.pids.size() == 1 ? 2 : 3;
    if (busy != job.gpus.end() && job.gpus.size() >= fewest && idle == job.gpus.size() - 1) {
      std::vector<Evidence> evidence = (*busy)->cite({Field::gpu_util});
      std::ranges::move((*std::ranges::find_if(job.gpus, is_idle))->cite({Field::gpu_util}),
                        std::back_inserter(evidence));
      std::string summary = fmt::format("it is busy, while the {} other GPUs of its job ({}) are idle", idle, name);
      if (idle == 1) {
        summary = fmt::format("it is busy, while the other GPU of its job ({}) is idle", name);
      }
      node.report(Id::gpu_idle_ranks, warning, (*busy)->subject(), std::move(summary), evidence).suspect = Layer::app;
    }
  }
}

void judge_diagnostics(HostCheck& node, const DiagResult& result) {
  const std::string about = lower_case(result.test + " " + result.message);
  const bool is_setting =
      contains_any(about, "persistence mode|environment variable|graphics process|permissions and os");
  Subject subject;
  if (const GpuFacts* gpu = node.gpu_numbered(result.gpu)) {
    subject = gpu->subject();
  } else if (result.gpu) {
    subject = {.kind = "gpu", .gpu = result.gpu};
  }
  constexpr size_t kLongestMessage = 300;
  const std::string_view outcome = result.failed ? "failed" : "gave a warning";
  std::string summary = fmt::format("dcgmi diag's test '{}' {}", result.test, outcome);
  if (!result.message.empty()) {
    summary += ": " + result.message.substr(0, kLongestMessage);
  }
  Finding& finding =
      node.report(Id::gpu_diag_failed, critical_if(result.failed), subject, std::move(summary), {result.from});
  finding.variant = result.test;
  if (is_setting && !contains_any(about, "remap|retire|ecc|inforom|xid")) {
    downgrade_to_info(finding, Remedy::configure,
                      "This is a setting, not a fault of the GPU. Change it and run the diagnostic again.");
  }
}

}  // namespace

void judge_gpu_state(HostCheck& node) {
  for (const GpuFacts& gpu : node.facts.gpus) {
    judge_memory(node, gpu);
    const Values values = values_of(gpu);
    const Conditions found = conditions_of(values, sensors_of(gpu.vendor == Vendor::amd, gpu.model),
                                           gpu.get(GpuDetail::thermal_share).value_or(kUnknown));
    const bool hot = judge_heat(node, gpu, values, found);
    if (!judge_slowdowns(node, gpu, found) && !hot && found.has(Condition::clock_stuck)) {
      report_stuck_clock(node, gpu, values);
    }
  }
  const auto check = [&](std::string_view what, auto known) {
    if (std::ranges::any_of(node.facts.gpus, known)) {
      node.checked(Layer::gpu, what);
    }
  };
  check("ECC", [](const GpuFacts& gpu) { return gpu.get(Field::ecc_dbe_volatile) || gpu.get(Field::remap_failed); });
  check("temperature", [](const GpuFacts& gpu) { return gpu.get(Field::gpu_temp).has_value(); });
  check("slowdowns",
        [](const GpuFacts& gpu) { return gpu.get(Field::clock_events) || gpu.get(GpuDetail::thermal_share); });
  judge_gpu_processes(node);
  for (const DiagResult& result : node.facts.diag_results) {
    judge_diagnostics(node, result);
  }
  if (node.facts.diag_ran) {
    node.checked(Layer::gpu, "dcgmi diag");
  }
}

}  // namespace gpusleuth::doctor
