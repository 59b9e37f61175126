// Commands that the agent and the project's scripts use. They are not part of the interface.

#include <array>
#include <functional>
#include <map>
#include <vector>

#include "analysis/causes/reference.hpp"
#include "cli/command.hpp"
#include "cli/flags/option_reader.hpp"
#include "cli/help/completions.hpp"
#include "cli/help/man_page.hpp"
#include "cli/serve/serve_flags.hpp"
#include "formats/settings/option_values.hpp"
#include "outputs/metrics/metrics_reference.hpp"
#include "outputs/reports/report.hpp"
#include "probes/copy_probe.hpp"
#include "probes/gpu_load.hpp"
#include "sources/amd/amd_backend.hpp"
#include "sources/gpu/helper.hpp"
#include "sources/gpu/protocol.hpp"
#include "sources/nvidia/nvidia_backend.hpp"

namespace gpusleuth {
namespace {

constexpr Flag kVendor{"vendor", "", "", "NAME", "nvidia or amd"};
constexpr std::array kHelperFlags{kVendor, Flag{"root", "", "", "DIR", "As for serve"}};
constexpr std::array kLoadFlags{kVendor, Flag{"duration", "", "", "DURATION", "How long to load the GPUs"}};
constexpr std::array kProbeFlags{Flag{"kind", "", "", "NAME", "memory, host or peer"},
                                 Flag{"gpus", "", "", "LIST", "Our numbers for the GPUs that CUDA shows"},
                                 Flag{"of", "", "", "COUNT", "How many the node has"},
                                 Flag{"mib", "", "GPUSLEUTH_PROBE_MIB", "MIB", "The size of a copy"},
                                 Flag{"root", "", "", "DIR", "As for serve"}};
constexpr std::array kReferenceFlags{
    Flag{"page", "", "", "NAME", "metrics, findings, causes, flags, man, bash, zsh or fish"}};

Vendor vendor_of(const Options& options) {
  if (option_text(options, "vendor") == "amd") {
    return Vendor::amd;
  }
  return Vendor::nvidia;
}

Status gpu_helper(const Options& options) {
  const Folder root(option_text(options, "root"));
  if (vendor_of(options) == Vendor::amd) {
    return fail(run_gpu_helper(*make_amd_backend(root)));
  }
  return fail(run_gpu_helper(*make_nvidia_backend(root)));
}

Status gpu_load(const Options& options) {
  const auto duration = parse_duration(option_text(options, "duration"), 1s);
  if (!duration) {
    return fail_at("--duration", duration.error());
  }
  return load_gpus(vendor_of(options), *duration,
                   [](int gpus) { (void)write_standard_output(fmt::format("loading {} GPUs\n", gpus)); });
}

Status gpu_probe(const Options& options) {
  ProbeRequest request{.kind = option_text(options, "kind"), .root = Folder(option_text(options, "root"))};
  for (const std::string& gpu : parse_list(option_text(options, "gpus")).value_or(std::vector<std::string>())) {
    request.gpus.push_back(parse_number<unsigned>(gpu).value_or(0));
  }
  OptionReader reader(options);
  reader.read("of", request.gpus_in_node, parse_count);
  reader.read("mib", request.bytes, [](const std::string& text) {
    return parse_count(text).map([](unsigned mib) { return size_t{std::max(mib, 1U)} << 20U; });
  });
  return reader.status().and_then([&] { return run_copy_probe(request); });
}

Status reference(const Invocation& call) {
  std::vector<Command> listed(call.commands.begin(), call.commands.end());
  std::erase_if(listed, [](const Command& command) { return command.summary.empty(); });
  const std::map<std::string, std::function<std::string()>> pages{
      {"metrics", metrics_reference},
      {"findings", findings_reference},
      {"causes", causes_reference},
      {"flags", flags_reference},
      {"man", [&] { return man_page(listed); }},
      {"bash", [&] { return bash_completions(listed); }},
      {"zsh", [&] { return zsh_completions(listed); }},
      {"fish", [&] { return fish_completions(listed); }},
  };
  std::string name = option_text(call.options, "page");
  if (name.empty()) {
    name = "metrics";
  }
  const auto page = pages.find(name);
  if (page != pages.end()) {
    return write_standard_output(page->second());
  }
  return fail("--page: there is no page '{}'", name);
}

}  // namespace

Command gpu_helper_command() { return {kHelperCommand, "", "", kHelperFlags, with_options<gpu_helper>}; }
Command gpu_load_command() { return {"gpu-load", "", "", kLoadFlags, with_options<gpu_load>}; }
Command gpu_probe_command() { return {kProbeCommand, "", "", kProbeFlags, with_options<gpu_probe>}; }
Command reference_command() {
  return {"reference", "", "", kReferenceFlags,
          [](const Invocation& call) { return reference(call).map([] { return 0; }); }};
}

}  // namespace gpusleuth
