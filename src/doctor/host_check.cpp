#include "doctor/host_check.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth::doctor {

Finding& HostCheck::report(Id id, Severity severity, Subject subject, std::string summary,
                           std::vector<Evidence> evidence) {
  const FindingInfo& about = info(id);
  return findings.emplace_back(Finding{id, severity, std::move(subject), std::move(summary), std::move(evidence),
                                       about.remedy, std::string(about.action), about.layer});
}

Finding& HostCheck::report_info(Id id, Subject subject, std::string summary, std::vector<Evidence> evidence,
                                std::string_view action) {
  return report(id, Severity::info, std::move(subject), std::move(summary), std::move(evidence))
      .advise(Remedy::none, action);
}

void HostCheck::checked(Layer layer, std::string_view what) {
  if (std::ranges::count(layer_results[layer].checked, what) == 0) {
    layer_results[layer].checked.emplace_back(what);
  }
}

void HostCheck::not_checked(Layer layer, std::string_view why) {
  if (gaps_seen.emplace(layer, why).second) {
    layer_results[layer].gaps.emplace_back(why);
  }
}

void HostCheck::not_checked(const Gap& gap) {
  not_checked(gap.layer, gap.text);
  LayerResult& layer_result = layer_results[gap.layer];
  layer_result.is_unproved = layer_result.is_unproved || gap.leaves_unproved;
  layer_result.is_inconclusive = layer_result.is_inconclusive || gap.is_mishap;
}

const GpuModel& HostCheck::model() const {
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

const GpuFacts* HostCheck::gpu_numbered(std::optional<unsigned> index) const {
  const auto gpu = std::ranges::find(facts.gpus, index, &GpuFacts::index);
  if (index && gpu != facts.gpus.end()) {
    return &*gpu;
  }
  return nullptr;
}

Subject HostCheck::gpu_subject(const std::optional<PciAddress>& pci) const {
  const GpuFacts* gpu = facts.gpu_at(pci);
  if (gpu != nullptr) {
    return gpu->subject();
  }
  return Subject{"gpu", pci};
}

// A test may number the GPUs differently from the driver. Only in our own tests are the numbers known to be the same.
Subject HostCheck::gpu_subject(unsigned index) const {
  const GpuFacts* gpu = gpu_numbered(index);
  if (facts.was_tested && gpu != nullptr) {
    return gpu->subject();
  }
  return Subject{.kind = "gpu", .gpu = index};
}

Subject HostCheck::gpu_subject(const Matrix::Row& row) const {
  const auto index = parse_number<unsigned>(cut(row.name, "GPU").second);
  const GpuFacts* gpu = gpu_numbered(index);
  if (gpu != nullptr) {
    return gpu->subject();
  }
  return Subject{.kind = "gpu", .gpu = index};
}

Subject HostCheck::nic_subject(std::string_view name) const {
  const auto port =
      std::ranges::find_if(facts.ports, [&](const RdmaPort& one) { return name == one.device || name == one.name(); });
  if (port != facts.ports.end()) {
    return subject_of(*port);
  }
  return Subject{"nic", {}, "", std::string(name)};
}

Subject HostCheck::device_subject(const PciDevice& device) const {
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
  if (device.role == PciDevice::Role::nvswitch) {
    return {"switch", device.pci};
  }
  return {"nic", device.pci};
}

Subject subject_of(const RdmaPort& port) { return {"nic", port.pci, "", port.name()}; }

void downgrade_to_info(Finding& finding, Remedy remedy, std::string_view action) {
  finding.severity = Severity::info;
  finding.advise(remedy, action);
}

bool has_any_gpu(const Facts& facts) {
  return !facts.gpus.empty() || std::ranges::any_of(facts.pci, [](const auto& entry) { return entry.second.is_gpu(); });
}

Severity critical_if(bool is_severe) { return is_severe ? critical : warning; }

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

}  // namespace gpusleuth::doctor
