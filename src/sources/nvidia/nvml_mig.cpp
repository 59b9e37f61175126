#include "sources/nvidia/nvml_mig.hpp"

#include <algorithm>

namespace gpusleuth {
namespace {

constexpr double kMostInstances = 64;

// Only a privileged user is told. A refusal says nothing about the GPU, so the query does not note it.
std::optional<unsigned> read_first_slice(const NvmlQuery& query, unsigned id) {
  nvml::InstanceHandle handle = nullptr;
  nvml::InstanceInfo place{};
  if (query.api.instance_handle(query.device, id, &handle) != nvml::kSuccess ||
      query.api.instance_info(handle, &place) != nvml::kSuccess) {
    return std::nullopt;
  }
  return place.first_slice;
}

MigInstance read_instance(NvmlQuery& query, nvml::Device handle, unsigned id) {
  MigInstance mig{{.id = id, .uuid = query.text(query.api.uuid, handle)}};
  // The name ends in "MIG 3g.40gb", or in "MIG 1c.3g.40gb" where the instance is divided further.
  const std::string name = query.text(query.api.name, handle);
  const std::string_view profile = cut(name, "MIG ").second;
  if (contains(profile, "c.")) {
    mig.instance.profile = cut(profile, "c.").second;
  } else {
    mig.instance.profile = profile;
  }
  if (nvml::MigAttributes size{}; profile.empty() && query.succeeded(query.api.mig_attributes(handle, &size))) {
    mig.instance.profile = fmt::format("{}g.{}gb", size.gpu_slices, (size.memory_mib + 1023) / 1024);
  }
  mig.slices = parse_number<unsigned>(cut(mig.instance.profile, "g").first).value_or(0);
  mig.instance.first_slice = read_first_slice(query, id);
  query.read_memory(handle, mig.instance.readings);
  return mig;
}

}  // namespace

std::vector<MigInstance> read_mig(NvmlQuery& query, unsigned gpu_index, Readings& readings) {
  unsigned mode = 0;
  unsigned pending = 0;
  if (!query.succeeded(query.api.mig_mode(query.device, &mode, &pending))) {
    return {};
  }
  readings.set(Field::mig_mode, mode);
  if (mode != nvml::kMigEnabled) {
    return {};
  }
  const auto capacity =
      static_cast<unsigned>(std::min(query.number(query.api.mig_capacity).value_or(0), kMostInstances));
  std::vector<MigInstance> instances;
  // The indexes in use are sparse.
  for (unsigned index = 0; index < capacity; ++index) {
    nvml::Device handle = nullptr;
    unsigned id = 0;
    if (!query.succeeded(query.api.mig_handle(query.device, index, &handle)) ||
        !query.succeeded(query.api.mig_instance_id(handle, &id))) {
      continue;
    }
    auto mig = std::ranges::find(instances, id, [](const MigInstance& known) { return known.instance.id; });
    if (mig == instances.end()) {
      mig = instances.insert(mig, read_instance(query, handle, id));
    }
    mig->handles.push_back(handle);
  }
  std::ranges::sort(instances, {}, [](const MigInstance& mig) { return std::pair(mig.slices, mig.instance.id); });
  unsigned entity = gpu_index * capacity;
  for (MigInstance& mig : instances) {
    mig.instance.entity = entity++;
  }
  return instances;
}

}  // namespace gpusleuth
