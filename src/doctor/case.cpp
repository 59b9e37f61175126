#include "doctor/case.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth::doctor {

Finding& Case::report(Id id, Severity severity, Subject subject, std::string summary, std::vector<Evidence> evidence) {
  const FindingInfo& about = info(id);
  return findings.emplace_back(Finding{id, severity, std::move(subject), std::move(summary), std::move(evidence),
                                       about.remedy, std::string(about.action), about.layer});
}

Finding& Case::remark(Id id, Subject subject, std::string summary, std::vector<Evidence> evidence,
                      std::string_view action) {
  return report(id, Severity::info, std::move(subject), std::move(summary), std::move(evidence))
      .advise(Remedy::none, action);
}

void Case::checked(Layer layer, std::string_view what) {
  if (std::ranges::count(ladder[layer].checked, what) == 0) {
    ladder[layer].checked.emplace_back(what);
  }
}

void Case::gap(Layer layer, std::string_view why) {
  if (gaps_seen.emplace(layer, why).second) {
    ladder[layer].gaps.emplace_back(why);
  }
}

void Case::gap(const Gap& lack) {
  gap(lack.layer, lack.text);
  Rung& rung = ladder[lack.layer];
  rung.is_unproved = rung.is_unproved || lack.leaves_unproved;
  rung.had_mishap = rung.had_mishap || lack.is_mishap;
}

const GpuModel& Case::model() const {
  std::string_view name;
  const auto look_in = [&](const auto& list) {
    for (auto item = list.begin(); name.empty() && item != list.end(); ++item) {
      name = item->model;
    }
  };
  look_in(facts.gpus);
  look_in(facts.copy_tests);
  look_in(facts.collective_tests);
  return describe_model(name);
}

const GpuFacts* Case::gpu_numbered(std::optional<unsigned> index) const {
  const auto gpu = std::ranges::find(facts.gpus, index, &GpuFacts::index);
  if (index && gpu != facts.gpus.end()) {
    return &*gpu;
  }
  return nullptr;
}

Subject Case::gpu_subject(const std::optional<PciAddress>& pci) const {
  const GpuFacts* gpu = facts.gpu_at(pci);
  if (gpu != nullptr) {
    return gpu->subject();
  }
  return Subject{"gpu", pci};
}

// Only in our own runs is a test's number for a GPU known to be the driver's.
Subject Case::gpu_subject(unsigned index) const {
  const GpuFacts* gpu = facts.was_tested ? gpu_numbered(index) : nullptr;
  if (gpu != nullptr) {
    return gpu->subject();
  }
  return Subject{.kind = "gpu", .gpu = index};
}

Subject Case::gpu_subject(const Matrix::Row& row) const {
  const auto index = parse_number<unsigned>(cut(row.name, "GPU").second);
  const GpuFacts* gpu = gpu_numbered(index);
  if (gpu != nullptr) {
    return gpu->subject();
  }
  return Subject{.kind = "gpu", .gpu = index};
}

Subject Case::nic_subject(std::string_view name) const {
  const auto port =
      std::ranges::find_if(facts.ports, [&](const RdmaPort& one) { return name == one.device || name == one.name(); });
  if (port != facts.ports.end()) {
    return subject_of(*port);
  }
  return Subject{"nic", {}, "", std::string(name)};
}

Subject Case::device_subject(const PciDevice& device) const {
  if (device.is_gpu()) {
    return gpu_subject(device.pci);
  }
  const auto port = std::ranges::find(facts.ports, std::optional(device.pci), &RdmaPort::pci);
  if (port != facts.ports.end()) {
    return {"nic", device.pci, "", port->device};
  }
  if (device.role == PciDevice::Role::bridge) {
    return {"link", device.pci, "", "PCIe port"};
  }
  return {device.role == PciDevice::Role::nvswitch ? "switch" : "nic", device.pci};
}

Subject subject_of(const RdmaPort& port) { return {"nic", port.pci, "", port.name()}; }

void excuse(Finding& finding, Remedy remedy, std::string_view action) {
  finding.severity = Severity::info;
  finding.advise(remedy, action);
}

bool has_any_gpu(const Facts& facts) {
  return !facts.gpus.empty() || std::ranges::any_of(facts.pci, [](const auto& entry) { return entry.second.is_gpu(); });
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

}  // namespace gpusleuth::doctor
