#include "cli/flags/workload_flags.hpp"

#include <cstdlib>

#include "base/files.hpp"
#include "base/strings/pattern.hpp"
#include "cli/flags/bill_flags.hpp"
#include "cli/flags/option_reader.hpp"
#include "client/api_server.hpp"

namespace gpusleuth {
namespace {

Result<std::vector<std::string>> parse_patterns(std::string_view text) {
  return parse_list(text).and_then([](std::vector<std::string> patterns) -> Result<std::vector<std::string>> {
    for (const std::string& pattern : patterns) {
      if (const std::string problem = Pattern::problem_with(pattern); !problem.empty()) {
        return fail("'{}': {}; commas separate the patterns", pattern, problem);
      }
    }
    return patterns;
  });
}

Result<std::string> parse_socket(std::string_view text) {
  if (text.starts_with("unix://")) {
    text = cut(text, "://").second;
  }
  return std::string(text);
}

// The configuration file's switches may say auto, which leaves them to what this machine has.
auto parse_switch(bool automatic) {
  return [automatic](const std::string& text) -> Result<bool> {
    if (text == "auto") {
      return automatic;
    }
    return parse_boolean(text);
  };
}

void read_mapping_folder(OptionReader& reader, ServeSettings& settings) {
  const Options& options = settings.options;
  const std::string folder = option_text(options, "hpc-job-mapping-dir");
  const std::string chosen = folder.empty() ? "/var/lib/dcgm-exporter/job-mapping" : folder;
  bool maps_jobs = !folder.empty();
  reader.read("maps-hpc-jobs", maps_jobs, parse_switch(!folder.empty() || Folder(chosen).exists()));
  // A flag or a variable overrides the file's switch.
  const bool is_forced = !folder.empty() && !contains(options.at("hpc-job-mapping-dir").origin, "sources.hpc_jobs");
  if (maps_jobs || is_forced) {
    settings.sampling.workloads.mapping_folder = chosen;
  } else {
    settings.sampling.workloads.mapping_folder = "";
  }
}

}  // namespace

Status read_workload_options(ServeSettings& settings) {
  WorkloadSettings& workloads = settings.sampling.workloads;
  OptionReader reader(settings.options);
  std::string job_labels = "all";
  std::string id_type;
  reader.read("job-labels", job_labels, one_of("all no-users none"));
  reader.read("user-labels", settings.scrape.names_users, parse_boolean);
  reader.read("container-labels", workloads.names_containers, parse_switch(true));
  reader.read("container-runtime-socket", workloads.runtime_socket, parse_socket);

  reader.read("kubernetes-gpu-id-type", id_type, one_of("uid device-name"));
  reader.read("pod-resources-kubelet-socket", workloads.kubelet_socket, parse_socket);
  reader.read("nvidia-resource-names", workloads.resource_names, parse_list);
  reader.read("kubernetes-virtual-gpus", workloads.virtual_gpus, parse_boolean);

  reader.read("kubernetes-enable-pod-uid", workloads.pod_uid, parse_boolean);
  reader.read("kubernetes-enable-pod-labels", workloads.pod_labels, parse_boolean);
  reader.read("kubernetes-pod-label-allowlist-regex", workloads.label_patterns, parse_patterns);
  reader.read("kubernetes-service-account", workloads.service_account, parse_root);
  reader.read("kubernetes", workloads.kubernetes, parse_switch(Folder(workloads.kubelet_socket).exists()));
  reader.read("kubernetes-enable-dra", workloads.dra,
              parse_switch(workloads.kubernetes && Folder(workloads.service_account).exists("token")));
  read_mapping_folder(reader, settings);
  workloads.from_cgroups = job_labels != "none";
  workloads.shows_users = job_labels == "all";

  // Under another root, the jobs may be another cluster's than squeue's.
  std::string squeue = option_text(settings.options, "squeue");
  if (squeue.empty() && Folder(settings.sampling.root).path() == "/") {
    squeue = "squeue";
  }
  if (squeue == "none") {
    squeue.clear();
  }
  workloads.squeue = squeue;
  auto cost_labels = read_cost_labels(settings.options);
  if (!cost_labels) {
    return fail(cost_labels.error());
  }
  workloads.cost_labels = std::move(*cost_labels);

  workloads.api_server = api_server_of_pod();
  workloads.node = host_name(settings.sampling.root);
  if (settings.scrape.names_users && !workloads.shows_users) {
    settings.notices.push_back(fmt::format("--user-labels has no effect with --job-labels {}", job_labels));
  }
  if (!workloads.kubernetes && (workloads.virtual_gpus || workloads.dra || workloads.pod_uid || workloads.pod_labels ||
                                !workloads.cost_labels.empty())) {
    settings.notices.emplace_back("the options for Kubernetes have no effect without --kubernetes");
  }
  return reader.status();
}

}  // namespace gpusleuth
