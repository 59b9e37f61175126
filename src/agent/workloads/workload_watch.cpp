#include "agent/workloads/workload_watch.hpp"

#include <algorithm>
#include <climits>

#include "analysis/live/tenancy.hpp"
#include "base/text.hpp"

namespace gpusleuth {
namespace {

// A "rest" is the time between two questions. This one ends in time for the next tick.
constexpr Duration kSoon = 900ms;
constexpr Duration kOwnersRest = 5s;
// Reading cgroups takes far less. A daemon or a directory server may take more, and is not waited for.
constexpr Duration kOwnersTimeout = 30ms;
constexpr Duration kDoubtfulRest = 10s;
constexpr Duration kKubeletRest = 5s;
constexpr Duration kApiServerRest = 1min;

// The GPUs' processes, and those of the frame before, whose jobs may go on without them.
std::vector<uint32_t> pids_of(const Frame& frame, const std::map<unsigned, std::vector<Tenant>>& earlier) {
  std::set<uint32_t> pids;
  for (const auto& [index, tenants] : earlier) {
    for (const Tenant& tenant : tenants) {
      pids.insert(tenant.pids.begin(), tenant.pids.end());
    }
  }
  for (const Gpu& gpu : frame.gpus) {
    if (gpu.processes) {
      std::ranges::transform(*gpu.processes, std::inserter(pids, pids.end()), &GpuProcess::pid);
    }
  }
  return {pids.begin(), pids.end()};
}

void find_dra_device(const SliceDevices& devices, PodClaim& claim) {
  const auto found = devices.find(claim.dra_labels["dra_pool_name"] + "/" + claim.id);
  if (found == devices.end()) {
    return;
  }
  const SliceDevice& device = found->second;
  claim.device = {device.uuid};
  if (device.mig_profile.empty()) {
    return;
  }
  claim.dra_labels["dra_mig_profile"] = device.mig_profile;
  if (!device.uuid.empty()) {
    claim.dra_labels["dra_mig_device_uuid"] = device.uuid;
    return;
  }
  // The driver makes this instance on demand. Its name ends in its first slice, as in "gpu-0-mig-1g10gb-19-4".
  claim.device = {.gpu = device.parent_uuid,
                  .mig_profile = device.mig_profile,
                  .first_slice = parse_number<unsigned>(claim.id.substr(claim.id.rfind('-') + 1))};
}

}  // namespace

WorkloadWatch::WorkloadWatch(const WorkloadSettings& settings, const Folder& root)
    : settings_(settings),
      root_(root),
      finder_(std::make_shared<OwnerFinder>(settings, root)),
      accounts_(settings.squeue) {}

std::vector<PodClaim> WorkloadWatch::ask_kubernetes(bool processes_changed, Frame& frame) {
  kubelet_is_behind_ = kubelet_is_behind_ || processes_changed;
  const bool is_down = kubelet_.status().state == SourceState::down;
  Duration rest = kKubeletRest;
  if (kubelet_is_behind_ || is_down) {
    rest = kSoon;
  }
  if (kubelet_.start(rest, [settings = settings_, root = root_] { return list_pod_claims(settings, root); })) {
    kubelet_is_behind_ = false;
  }
  frame.sources.push_back(kubelet_.status());
  std::vector<PodClaim> claims = *kubelet_.answer();
  if (!settings_.asks_for_pods() && !settings_.dra) {
    return claims;
  }

  const auto known = api_server_.answer();
  Question question;
  for (PodClaim& claim : claims) {
    if (settings_.asks_for_pods()) {
      question.pods.insert(claim.pod);
    }
    if (claim.resource == kNvidiaDraDriver) {
      question.devices.insert(claim.id);
      find_dra_device(known->devices, claim);
    }
  }
  ask_about(question, frame.tick);
  frame.sources.push_back(api_server_.status());
  return claims;
}

void WorkloadWatch::ask_about(const Question& question, TimePoint now) {
  std::shared_ptr<const ClusterFacts> known = api_server_.answer();
  // A pod that is made anew keeps its name, and only its processes show that its UID has changed.
  const auto owners = owners_.answer();
  const bool is_doubtful =
      api_server_.status().state == SourceState::down || std::ranges::any_of(*owners, [&](const auto& entry) {
        return contains(entry.second.pod_uid, "-") && std::ranges::none_of(known->pods, [&](const auto& pod) {
                 return pod.second.uid == entry.second.pod_uid;
               });
      });
  const Duration rest = is_doubtful ? kDoubtfulRest : kApiServerRest;
  const bool renews = !renewed_ || now - *renewed_ >= rest;
  if (renews) {
    known = std::make_shared<const ClusterFacts>();
  }
  const auto ask = [settings = settings_, question, known] {
    return ask_api_server(settings, question.pods, !question.devices.empty(), *known);
  };
  if ((renews || question != asked_) && api_server_.start(0s, ask)) {
    asked_ = question;
    if (renews) {
      renewed_ = now;
    }
  }
}

bool WorkloadWatch::ask_for_owners(const Frame& frame) {
  const std::vector<uint32_t> pids = pids_of(frame, tenants_);
  const auto find = [finder = finder_, pids] { return finder->find(pids); };
  if (pids == asked_pids_) {
    if (!pids.empty()) {
      owners_.start(kOwnersRest, find);
    }
    return false;
  }
  if (owners_.start(0s, find)) {
    asked_pids_ = pids;
    owners_.await(kOwnersTimeout);
  }
  return true;
}

void WorkloadWatch::annotate(Frame& frame) {
  if (!settings_.from_cgroups && !settings_.kubernetes && settings_.mapping_folder.empty()) {
    return;
  }
  const bool processes_changed = ask_for_owners(frame);
  if (const SourceStatus status = owners_.status(); status.state == SourceState::down) {
    frame.sources.push_back(status);
  }
  if (!settings_.mapping_folder.empty()) {
    mapping_.start(kSoon, [folder = Folder(settings_.mapping_folder)] { return read_job_mapping(folder); });
    frame.sources.push_back(mapping_.status());
  }
  std::vector<PodClaim> claims;
  if (settings_.kubernetes) {
    claims = ask_kubernetes(processes_changed, frame);
  }
  const auto owners = owners_.answer();
  const auto cluster = api_server_.answer();
  const auto mapped = mapping_.answer();
  const OwnershipSources holdings{
      *owners, claims, cluster->pods, *mapped, settings_.kubernetes, settings_.pod_uid, settings_.virtual_gpus};
  for (Gpu& gpu : frame.gpus) {
    std::vector<Tenant>& earlier = tenants_[gpu.index.value_or(UINT_MAX)];
    assign_tenants(gpu, holdings, earlier);
    earlier = gpu.tenants;
  }
  accounts_.annotate(frame);
}

bool WorkloadWatch::is_busy() const {
  return owners_.is_busy() || mapping_.is_busy() || kubelet_.is_busy() || api_server_.is_busy() || accounts_.is_busy();
}

}  // namespace gpusleuth
