#include "formats/system/process_cgroup.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"

namespace gpusleuth {

ProcessOwner parse_process_cgroup(std::string_view text) {
  // From Slurm 26.05 on, the folder is named after the job's SLUID, unless CgroupJobIdPaths is set.
  static const Pattern slurm(
      R"((?m)^\d+:(?:name=)?([^:\n]*):(?:/\.\.)*(.*(?:/slurm[^/\n]*/uid_\d+|slurmstepd[^/\n]*\.scope))"
      R"(/(?:job_(\d+)|(s[0-9A-Z]{13})))(?:/step_(\w+))?(?:/|$))");
  // systemd's names have _ for the dashes, and a static pod's id has neither.
  static const Pattern pod(
      R"([/-]pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?:\.slice)?[/:])");
  static const Pattern container(R"([/:-]([0-9a-f]{64})(?:\.scope)?(?:[/\n]|$))");
  ProcessOwner owner{.is_known = !text.empty()};
  const Match job = slurm.find(text);
  owner.job_folder = job.text(1) + job.text(2);
  owner.slurm_job = job.text(3) + job.text(4);
  owner.slurm_step = job.text(5);
  const Match of_pod = pod.find(text);
  owner.pod_uid = of_pod.text(1);
  std::ranges::replace(owner.pod_uid, '_', '-');
  // A node may itself be a container, and then the pod's own comes after.
  if (of_pod) {
    text.remove_prefix(static_cast<size_t>(of_pod[1].data() - text.data()));
  }
  owner.container_id = container.find(text).text(1);
  return owner;
}

bool read_container_log_name(std::string_view file, ProcessOwner& owner) {
  // POD_NAMESPACE_CONTAINER-ID.log, and no name holds an underscore.
  const std::string ending = "-" + owner.container_id + ".log";
  if (!file.ends_with(ending)) {
    return false;
  }
  const auto names = split(file.substr(0, file.size() - ending.size()), '_');
  if (names.size() != 3) {
    return false;
  }
  owner.pod = {std::string(names[1]), std::string(names[0])};
  owner.container = names[2];
  return true;
}

}  // namespace gpusleuth
