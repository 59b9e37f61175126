#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "model/facts/measurement.hpp"
#include "model/findings/job_verdict.hpp"
#include "outputs/reports/report.hpp"
#include "outputs/reports/report_phrases.hpp"

namespace gpusleuth {
namespace {

// Indented code has no fence that a line could close.
std::string code_line(std::string_view text) { return fmt::format("    {}\n", printable(text)); }

std::string finding_section(const Report& report, const Finding& finding, const Finding& cause) {
  const std::string_view heading = &finding == &cause ? "###" : "#### Consequence,";
  std::string out = fmt::format("\n{} {}: {}\n\n", heading, name_of(finding.severity),
                                escape_markdown(subject_and_summary(report, finding)));
  out += fmt::format("- Finding: `{}`, in the {} layer\n", finding.full_id(), name_of(finding.layer));
  for (const auto& [label, text] : {std::pair("Host", finding.host), std::pair("UUID", finding.subject.uuid),
                                    std::pair("Seen", when_and_how_often(finding)), std::pair("Over", finding.ended)}) {
    if (!text.empty()) {
      out += fmt::format("- {}: {}\n", label, escape_markdown(text));
    }
  }
  for (const auto& [label, text] : job_statements(finding)) {
    out += fmt::format("- {}: {}\n", label, escape_markdown(text));
  }
  out += fmt::format("- **{}.** {}\n\nEvidence:\n\n", to_text(finding.remedy), escape_markdown(finding.action));
  for (const Evidence& evidence : finding.evidence) {
    out += code_line(fmt::format("{}  {}", place_of(evidence), evidence.text));
  }
  return out;
}

std::string gpu_table_row(const GpuFacts& gpu) {
  std::string index;
  if (gpu.index) {
    index = std::to_string(*gpu.index);
  }
  std::string pci;
  if (gpu.pci) {
    pci = gpu.pci->kernel_form();
  }
  return fmt::format("| {} | {} | {} | {} | {} |\n", index, pci, escape_markdown(gpu.model),
                     escape_markdown(gpu.serial), escape_markdown(gpu.uuid));
}

std::string port_table_row(const RdmaPort& port) {
  std::string rate;
  if (port.rate) {
    rate = fmt::format("{:g}", *port.rate);
  }
  return fmt::format("| {} | {} | {} | {} | {} |\n", escape_markdown(port.name()), escape_markdown(port.state), rate,
                     escape_markdown(port.link_layer), escape_markdown(port.netdev));
}

std::string host_section(const HostReport& host) {
  const Facts& facts = host.facts;
  const std::string name = facts.host.empty() ? "without a name" : facts.host;
  std::string out = fmt::format("\n## Host {}\n\n- Verdict: {}\n", escape_markdown(name), name_of(host.verdict));
  if (facts.live_at) {
    out += fmt::format("- Read at: {}\n", rfc3339(*facts.live_at));
  }
  for (const auto& [label, text] :
       {std::pair("Kernel", facts.kernel), std::pair("Driver", value_of(facts.driver_version).value_or("")),
        std::pair("CUDA of the driver", value_of(facts.driver_cuda).value_or(""))}) {
    if (!text.empty()) {
      out += fmt::format("- {}: {}\n", label, escape_markdown(text));
    }
  }
  if (!facts.gpus.empty()) {
    out += "\n| GPU | PCI | Model | Serial | UUID |\n|---|---|---|---|---|\n";
  }
  for (const GpuFacts& gpu : facts.gpus) {
    out += gpu_table_row(gpu);
  }
  if (!facts.ports.empty()) {
    out += "\n| Port | State | Gb/s | Link layer | Interface |\n|---|---|---|---|---|\n";
  }
  for (const RdmaPort& port : facts.ports) {
    out += port_table_row(port);
  }
  const auto measured = summarize_measurements(facts);
  if (!measured.empty()) {
    out += "\n| Test | Measured |\n|---|---|\n";
  }
  for (const auto& [test, figures] : measured) {
    out += fmt::format("| {} | {} |\n", escape_markdown(test), escape_markdown(figures));
  }
  if (facts.topology) {
    out += "\nTopology:\n\n";
    std::ranges::for_each(lay_out(*facts.topology), [&](const std::string& line) { out += code_line(line); });
  }
  return out;
}

}  // namespace

std::string report_as_markdown(const Report& report) {
  const bool is_of_node = !has_only_job_inputs(report);
  const std::string_view kind = is_of_node ? "node" : "job";
  std::string out = fmt::format("# GPU {} report\n\n**{}**: {}.\n", kind, upper_case(name_of(report.verdict)),
                                escape_markdown(headline_with_hosts(report)));
  if (is_of_node) {
    out += "\n| Layer | Status | Checked |\n|---|---|---|\n";
    for (size_t at = 0; at < kLayerNames.size(); ++at) {
      const LayerResult& layer_result = report.layer_results.by_layer.at(at);
      out += fmt::format("| {} | {} | {} |\n", kLayerNames.at(at), name_of(layer_result.status),
                         escape_markdown(describe(layer_result)));
    }
  }
  if (!report.findings.empty()) {
    out += "\n## Findings\n";
  }
  for (const auto& family : families(report)) {
    for (const Finding* finding : family) {
      out += finding_section(report, *finding, *family.front());
    }
  }
  for (const HostReport* host : hosts_by_need(report)) {
    if (is_of_node) {
      out += host_section(*host);
    }
  }
  if (!report.inputs.empty()) {
    out += "\n## Inputs\n\n| Path | Read as | Not read |\n|---|---|---|\n";
  }
  for (const Input& input : report.inputs) {
    out += fmt::format("| {} | {} | {} |\n", escape_markdown(input.path), escape_markdown(join(input.formats, ", ")),
                       escape_markdown(describe_unread_part(input)));
  }
  if (report.next) {
    out += fmt::format("\n## Next\n\nFor the {} layer:\n\n{}", name_of(report.next->layer),
                       code_line(report.next->command));
  }
  return out + fmt::format("\nMade by gpusleuth {}.\n", version());
}

}  // namespace gpusleuth
