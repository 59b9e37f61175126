#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "model/facts/measurement.hpp"
#include "model/findings/job_verdict.hpp"
#include "outputs/reports/report.hpp"
#include "outputs/reports/report_words.hpp"

namespace gpusleuth {
namespace {

// Indented code has no fence that a line could close.
std::string code_line(std::string_view text) { return fmt::format("    {}\n", printable(text)); }

std::string finding_section(const Report& report, const Finding& finding, const Finding& cause) {
  const std::string subject = subject_in(report, finding);
  std::string out =
      fmt::format("\n{} {}: {}{}{}\n\n", &finding == &cause ? "###" : "#### Consequence,", name_of(finding.severity),
                  escape_markdown(subject), subject.empty() ? "" : ": ", escape_markdown(finding.summary));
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
  out += fmt::format("- **{}.** {}\n\nEvidence:\n\n", in_words(finding.remedy), escape_markdown(finding.action));
  for (const Evidence& evidence : finding.evidence) {
    out += code_line(fmt::format("{}  {}", place_of(evidence), evidence.text));
  }
  return out;
}

std::string host_section(const HostReport& host) {
  const Facts& facts = host.facts;
  std::string out =
      fmt::format("\n## Host {}\n\n- Verdict: {}\n",
                  facts.host.empty() ? "without a name" : escape_markdown(facts.host), name_of(host.verdict));
  for (const auto& [label, text] :
       {std::pair("Read at", facts.live_at ? rfc3339(*facts.live_at) : ""), std::pair("Kernel", facts.kernel),
        std::pair("Driver", value_of(facts.driver_version).value_or("")),
        std::pair("CUDA of the driver", value_of(facts.driver_cuda).value_or(""))}) {
    if (!text.empty()) {
      out += fmt::format("- {}: {}\n", label, escape_markdown(text));
    }
  }
  if (!facts.gpus.empty()) {
    out += "\n| GPU | PCI | Model | Serial | UUID |\n|---|---|---|---|---|\n";
  }
  for (const GpuFacts& gpu : facts.gpus) {
    out += fmt::format("| {} | {} | {} | {} | {} |\n", gpu.index ? std::to_string(*gpu.index) : "",
                       gpu.pci ? gpu.pci->kernel_form() : "", escape_markdown(gpu.model), escape_markdown(gpu.serial),
                       escape_markdown(gpu.uuid));
  }
  if (!facts.ports.empty()) {
    out += "\n| Port | State | Gb/s | Link layer | Interface |\n|---|---|---|---|---|\n";
  }
  for (const RdmaPort& port : facts.ports) {
    out += fmt::format("| {} | {} | {} | {} | {} |\n", escape_markdown(port.name()), escape_markdown(port.state),
                       port.rate ? fmt::format("{:g}", *port.rate) : "", escape_markdown(port.link_layer),
                       escape_markdown(port.netdev));
  }
  const auto measured = sum_up_measurements(facts);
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
  const bool is_of_node = !is_of_jobs_alone(report);
  std::string out = fmt::format("# GPU {} report\n\n**{}**: {}.\n", is_of_node ? "node" : "job",
                                upper_case(name_of(report.verdict)), escape_markdown(headline_with_hosts(report)));
  if (is_of_node) {
    out += "\n| Layer | Status | Checked |\n|---|---|---|\n";
    for (size_t at = 0; at < kLayerNames.size(); ++at) {
      const Rung& rung = report.ladder.rungs.at(at);
      out +=
          fmt::format("| {} | {} | {} |\n", kLayerNames.at(at), name_of(rung.status), escape_markdown(describe(rung)));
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
                       escape_markdown(shortfall_of(input)));
  }
  if (report.next) {
    out += fmt::format("\n## Next\n\nFor the {} layer:\n\n{}", name_of(report.next->layer),
                       code_line(report.next->command));
  }
  return out + fmt::format("\nMade by gpusleuth {}.\n", version());
}

}  // namespace gpusleuth
