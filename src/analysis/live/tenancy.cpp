#include "analysis/live/tenancy.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/billing/tenant_usage.hpp"

namespace gpusleuth {
namespace {

// Each tenant makes several series, so their number is bounded.
constexpr size_t kMostTenants = 64;
constexpr auto kJob = "hpc_job";

// The MIG instance at the device's place. Where NVML does not tell the places, it is the only one of that profile.
const GpuInstance* find_placed_instance(const DeviceName& device, const Gpu& gpu) {
  std::vector<const GpuInstance*> fitting;
  for (const GpuInstance& instance : gpu.instances) {
    bool fits = instance.profile == device.mig_profile;
    if (instance.first_slice && device.first_slice) {
      fits = instance.first_slice == device.first_slice;
    }
    if (fits) {
      fitting.push_back(&instance);
    }
  }
  if (fitting.size() != 1) {
    return nullptr;
  }
  return fitting.front();
}

// Absent unless the device is this GPU or a part of it. The inner value is then the instance, or absent for the whole
// GPU.
std::optional<std::optional<unsigned>> locate(const DeviceName& device, const Gpu& gpu) {
  const GpuIdentity& identity = gpu.identity;
  const bool is_nvidia = identity.vendor == Vendor::nvidia;
  if (const auto found = std::ranges::find(gpu.instances, device.gpu, &GpuInstance::uuid);
      found != gpu.instances.end()) {
    return std::optional(found->id);
  }
  // GKE names a GPU after its file in /dev.
  const auto minor = gpu.readings.get(Field::minor_number);
  const bool is_it = device.gpu == identity[Attribute::uuid] ||
                     (identity.pci && PciAddress::parse(device.gpu) == identity.pci) ||
                     (is_nvidia && minor && device.gpu == fmt::format("nvidia{:.0f}", *minor));
  if (!is_it) {
    return std::nullopt;
  }
  if (!device.mig_profile.empty()) {
    const GpuInstance* instance = find_placed_instance(device, gpu);
    if (instance == nullptr) {
      return std::nullopt;
    }
    return std::optional(instance->id);
  }
  // AMD's first partition goes by the GPU's own address.
  if (is_nvidia) {
    return device.instance;
  }
  if (gpu.instances.empty()) {
    return std::optional<unsigned>();  // the whole GPU
  }
  return device.instance.value_or(0);
}

Tenant pod_tenant(const PodName& pod, const std::string& container, const OwnershipSources& sources) {
  Tenant tenant{.workload = fmt::format("{}/{}", pod.space, pod.pod),
                .labels = {{"namespace", pod.space}, {"pod", pod.pod}, {"container", container}}};
  if (const auto details = sources.pods.find(pod); details != sources.pods.end()) {
    tenant.pod_labels = details->second.labels;
    tenant.billed_to = details->second.billed_to;
    if (sources.shows_pod_uid) {
      tenant.labels["pod_uid"] = details->second.uid;
    }
  }
  return tenant;
}

bool is_container(const Tenant& tenant, const PodName& pod, const std::string& container) {
  return tenant.label("namespace") == pod.space && tenant.label("pod") == pod.pod &&
         (container.empty() || tenant.label("container") == container);
}

// Adds the containers to which the kubelet has given the GPU. Returns whether several pods may rightly hold one device.
bool add_claims(Gpu& gpu, const OwnershipSources& sources) {
  bool is_shareable = false;
  for (const PodClaim& claim : sources.claims) {
    if (claim.device.gpu.empty()) {
      continue;
    }
    const auto part = locate(claim.device, gpu);
    // A container may ask for several slices of one GPU.
    if (!part || std::ranges::any_of(gpu.tenants, [&](const Tenant& known) {
          return known.instance == *part && is_container(known, claim.pod, claim.container);
        })) {
      continue;
    }
    Tenant& tenant = gpu.tenants.emplace_back(pod_tenant(claim.pod, claim.container, sources));
    tenant.instance = *part;
    tenant.is_claimed = true;
    tenant.labels.insert(claim.dra_labels.begin(), claim.dra_labels.end());
    tenant.is_copied = sources.virtual_gpus && (!claim.device.share.empty() || !claim.dra_labels.empty());
    if (tenant.is_copied && !claim.device.share.empty()) {
      tenant.labels["vgpu"] = claim.device.share;
    }
    is_shareable = is_shareable || !claim.device.share.empty() || !claim.dra_labels.empty();
  }
  return is_shareable;
}

ProcessOwner owner_of(uint32_t pid, const OwnershipSources& sources) {
  ProcessOwner owner;
  if (const auto found = sources.owners.find(pid); found != sources.owners.end()) {
    owner = found->second;
  }
  for (const auto& [name, details] : sources.pods) {
    if (owner.pod.pod.empty() && !owner.pod_uid.empty() && details.uid == owner.pod_uid) {
      const auto container = details.containers.find(owner.container_id);
      owner.pod = name;
      if (container != details.containers.end()) {
        owner.container = container->second;
      } else {
        owner.container = "";
      }
    }
  }
  return owner;
}

void name_job(Tenant& tenant, const std::string& job) {
  tenant.labels[kJob] = job;
  tenant.workload = "job " + job;
}

// Whether a process may belong to the only container that has claimed its GPU.
bool may_belong(const ProcessOwner& owner, const Tenant& claimant, const OwnershipSources& sources) {
  if (!owner.is_known || !owner.pod.pod.empty()) {
    return true;
  }
  const auto pod = sources.pods.find({claimant.label("namespace"), claimant.label("pod")});
  // A static pod's cgroup has a hash in place of its UID.
  const bool is_another = pod != sources.pods.end() && !pod->second.uid.empty() && contains(owner.pod_uid, "-") &&
                          pod->second.uid != owner.pod_uid;
  return !owner.pod_uid.empty() && !is_another;
}

// What a process would be, if it were a tenant by itself; without a workload where it belongs to nothing.
Tenant tenant_of(const ProcessOwner& owner, const std::vector<Tenant>& claimed, const GpuProcess& process,
                 const OwnershipSources& sources) {
  std::vector<const Tenant*> candidates;
  for (const Tenant& tenant : claimed) {
    if ((!tenant.instance || tenant.instance == process.instance) &&
        (owner.pod.pod.empty() || is_container(tenant, owner.pod, owner.container))) {
      candidates.push_back(&tenant);
    }
  }
  Tenant tenant{process.instance};
  if (candidates.size() == 1 && may_belong(owner, *candidates.front(), sources)) {
    tenant = *candidates.front();
  } else if (!owner.pod.pod.empty() && sources.names_pods && candidates.empty()) {
    tenant = pod_tenant(owner.pod, owner.container, sources);
    tenant.instance = process.instance;
  } else if (owner.pod_uid.empty() && !owner.container.empty()) {
    tenant.workload = tenant.labels["container"] = owner.container;
  }
  if (!owner.slurm_job.empty()) {
    name_job(tenant, owner.slurm_job);
    tenant.user = owner.user;
    tenant.steps = {owner.slurm_step};
  }
  return tenant;
}

// Returns the GPU's processes, or none if they are not known.
std::span<const GpuProcess> known_processes(const Gpu& gpu) {
  if (!gpu.processes) {
    return {};
  }
  return *gpu.processes;
}

// Adds each process to its tenant, which may be a new one.
void add_processes(Gpu& gpu, const OwnershipSources& sources) {
  const std::vector<Tenant> claimed = gpu.tenants;
  for (const GpuProcess& process : known_processes(gpu)) {
    Tenant own = tenant_of(owner_of(process.pid, sources), claimed, process, sources);
    // Slurm may run inside a pod, whose first job then takes the pod's place.
    const auto known = std::ranges::find_if(gpu.tenants, [&](const Tenant& tenant) {
      LabelMap labels = tenant.labels;
      if (const auto job = own.labels.find(kJob); job != own.labels.end()) {
        labels.insert(*job);
      }
      return tenant.instance == own.instance && labels == own.labels;
    });
    if (known != gpu.tenants.end()) {
      // A job's helpers may run as root.
      if (!known->user.empty() && !is_one_of(known->user, "root")) {
        own.user = known->user;
      }
      own.steps.merge(known->steps);
      own.pids = std::move(known->pids);
      own.pids.push_back(process.pid);
      *known = std::move(own);
    } else if (!own.workload.empty() && is_a_job(process)) {
      own.pids = {process.pid};
      gpu.tenants.push_back(std::move(own));
    }
  }
}

// Older kubelets go on listing a pod that has ended, beside the one that has its GPU now.
void drop_ended_pods(Gpu& gpu) {
  const std::vector<Tenant> all = gpu.tenants;
  std::erase_if(gpu.tenants, [&](const Tenant& tenant) {
    return tenant.pids.empty() && std::ranges::any_of(all, [&](const Tenant& other) {
             return other.instance == tenant.instance && !other.pids.empty() && other.is_claimed;
           });
  });
}

// Whether `job` may be the mapping folder's name for the tenant's own job, which can differ from its cgroup's. Two
// plain numbers are two jobs, as after a failed epilog.
bool may_be_called(const Tenant& tenant, const std::string& job) {
  return !parse_number<uint64_t>(tenant.label(kJob)) || !parse_number<uint64_t>(job);
}

void add_mapped_job(Gpu& gpu, const MappedJob& line, bool is_only_line) {
  const auto is_here = [&](const Tenant& tenant) { return !line.instance || tenant.instance == line.instance; };
  const auto has_job = [&](const Tenant& tenant) { return is_here(tenant) && tenant.label(kJob) == line.job; };
  const auto here = std::ranges::count_if(gpu.tenants, is_here);
  const auto first = std::ranges::find_if(gpu.tenants, is_here);
  if (std::ranges::any_of(gpu.tenants, has_job)) {
    return;
  }
  if (is_only_line && here == 1 && may_be_called(*first, line.job)) {
    name_job(*first, line.job);
    return;
  }
  Tenant& tenant = gpu.tenants.emplace_back(Tenant{line.instance});
  name_job(tenant, line.job);
  for (const GpuProcess& process : known_processes(gpu)) {
    if (is_only_line && here == 0 && (!line.instance || process.instance == line.instance)) {
      tenant.pids.push_back(process.pid);
    }
  }
}

void add_mapped_jobs(Gpu& gpu, std::span<const MappedJob> mapped) {
  for (const MappedJob& line : mapped) {
    if (line.gpu == gpu.index) {
      add_mapped_job(gpu, line, std::ranges::count_if(mapped, [&](const MappedJob& other) {
                                  return other.gpu == line.gpu && other.instance == line.instance;
                                }) == 1);
      std::ranges::for_each(
          gpu.tenants, [](Tenant& tenant) { tenant.is_copied = tenant.is_copied || tenant.labels.contains(kJob); });
    }
  }
}

// Keeps the tenants of the frame before that are still alive. A GPU that is down shows no processes or instances, and
// between a Slurm job's steps a GPU shows no processes.
void keep_earlier(Gpu& gpu, const OwnershipSources& sources, std::span<const Tenant> earlier) {
  const bool shows_nothing = gpu.state != GpuState::up;
  const std::vector<Tenant> present = gpu.tenants;
  for (const Tenant& tenant : earlier) {
    const bool is_claimed = tenant.is_claimed && std::ranges::any_of(sources.claims, [&](const PodClaim& claim) {
                              return is_container(tenant, claim.pod, claim.container);
                            });
    const bool lives = std::ranges::any_of(tenant.pids, [&](uint32_t pid) {
      const ProcessOwner owner = owner_of(pid, sources);
      if (shows_nothing) {
        return owner.is_known;
      }
      return !owner.slurm_job.empty() && owner.slurm_job == tenant.label(kJob);
    });
    const bool is_replaced = std::ranges::any_of(present, [&](const Tenant& other) {
      return other.instance == tenant.instance && (!shows_nothing || other.workload == tenant.workload);
    });
    const bool has_its_part =
        !tenant.instance || std::ranges::count(gpu.instances, *tenant.instance, &GpuInstance::id) > 0;
    bool stays = lives && has_its_part;
    if (shows_nothing) {
      stays = is_claimed || lives;
    }
    if (stays && !is_replaced) {
      gpu.tenants.push_back(tenant);
    }
  }
}

// The API server forgets a pod before the kubelet does, and may be away for a while.
void keep_cost_labels(Tenant& tenant, const OwnershipSources& sources, std::span<const Tenant> earlier) {
  const auto pod = sources.pods.find({tenant.label("namespace"), tenant.label("pod")});
  const auto before = std::ranges::find(earlier, tenant.workload, &Tenant::workload);
  if (before != earlier.end() && (pod == sources.pods.end() || pod->second.uid.empty())) {
    tenant.billed_to = before->billed_to;
  }
}

}  // namespace

void assign_tenants(Gpu& gpu, const OwnershipSources& sources, std::span<const Tenant> earlier) {
  const bool is_shareable = add_claims(gpu, sources);
  add_processes(gpu, sources);
  if (!is_shareable) {
    drop_ended_pods(gpu);
  }
  keep_earlier(gpu, sources, earlier);
  add_mapped_jobs(gpu, sources.mapped);
  gpu.tenants.resize(std::min(gpu.tenants.size(), kMostTenants));
  for (Tenant& tenant : gpu.tenants) {
    keep_cost_labels(tenant, sources, earlier);
  }
}

}  // namespace gpusleuth
