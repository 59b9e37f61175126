#include "formats/series/tables/table_entities.hpp"

#include <set>

#include "base/strings/secrets.hpp"
#include "model/billing/tenant_usage.hpp"
#include "model/hardware/mig.hpp"
#include "model/hardware/pci_address.hpp"

namespace gpusleuth::series {
namespace {

using ColumnRole = TableRole;

void join_cells(const Cells& cells, const std::vector<size_t>& columns, std::string& out) {
  out.clear();
  for (const size_t at : columns) {
    out += cells[at];
    out += '\n';
  }
}

// Whether join_cells() would give that text.
bool are_joined_in(const Cells& cells, const std::vector<size_t>& columns, std::string_view joined) {
  for (const size_t at : columns) {
    const std::string_view cell = cells[at];
    if (joined.size() <= cell.size() || joined[cell.size()] != '\n' || !joined.starts_with(cell)) {
      return false;
    }
    joined.remove_prefix(cell.size() + 1);
  }
  return joined.empty();
}

// What pandas and databases write for an empty cell.
std::string text_of(std::string_view cell) {
  if (cell.empty() || is_one_of(cell, "NaN nan null NULL None N/A [N/A] <NA>")) {
    return "";
  }
  return mask_secrets(text_of_cell(cell));
}

std::string text_in(const TableRow& row, ColumnRole role) { return text_of(row[role]); }

// A column with empty cells comes out of pandas as 0.0, 1.0.
std::string whole_number_in(const TableRow& row, ColumnRole role) {
  if (const auto whole = parse_number<unsigned>(row[role])) {
    return std::to_string(*whole);
  }
  const std::string text = text_in(row, role);
  std::string with_point = text;
  std::ranges::replace(with_point, ',', '.');
  const double number = parse_number<double>(with_point).value_or(kUnknown);
  if (number >= 0 && number == std::floor(number)) {
    return fmt::format("{}", number);
  }
  return text;
}

// Empty for the exporter's own.
std::string pod_in(const TableRow& row) {
  return is_exporters_pod(row[ColumnRole::pod]) ? "" : text_in(row, ColumnRole::pod);
}

void set_trait(Entity& entity, const char* key, std::string text) {
  if (!text.empty()) {
    entity.traits[key] = std::move(text);
  }
}

std::string workload_in(const TableRow& row) {
  if (std::string named = text_in(row, ColumnRole::workload); !named.empty()) {
    return named;
  }
  if (const std::string pod = pod_in(row); !pod.empty()) {
    const std::string space = text_in(row, ColumnRole::space);
    if (space.empty()) {
      return pod;
    }
    return space + "/" + pod;
  }
  const std::string job = whole_number_in(row, ColumnRole::slurm_job);
  if (job.empty()) {
    return "";
  }
  return "job " + job;
}

HolderTraits holder_in(const TableRow& row) {
  HolderTraits holder{{traits::kUser, text_in(row, ColumnRole::user)}};
  if (!is_exporters_pod(row[ColumnRole::pod])) {
    holder[traits::kNamespace] = text_in(row, ColumnRole::space);
  }
  for (const auto& [at, key] : row.layout.traits) {
    if (is_holder_trait(key) && holder[key].empty()) {
      holder[key] = text_of(row.cells[at]);
    }
  }
  return holder;
}

// Beside a GPU's number, an "instance" that is a number is no address.
bool has_numbered_instance(const TableRow& row) {
  return !row[ColumnRole::gpu].empty() && parse_number<unsigned>(whole_number_in(row, ColumnRole::address));
}

std::string mig_id_in(const TableRow& row) {
  if (std::string id = whole_number_in(row, ColumnRole::mig_id); !id.empty()) {
    return id;
  }
  if (has_numbered_instance(row)) {
    return whole_number_in(row, ColumnRole::address);
  }
  if (row[ColumnRole::uuid].starts_with("MIG-") && !row[ColumnRole::gpu].empty()) {
    return text_in(row, ColumnRole::uuid);
  }
  return "";
}

}  // namespace

// Devices mostly come in the same order again, which saves building a key and looking it up.
TableEntities::Device& TableEntities::find_device(const TableRow& row) {
  Device* expected = device_ != nullptr ? device_->next : nullptr;
  if (expected != nullptr && row.series.labels.empty() &&
      are_joined_in(row.cells, row.layout.naming_columns, expected->key)) {
    return *expected;
  }
  join_cells(row.cells, row.layout.naming_columns, key_);
  for (const auto& [role, label] : row.series.labels) {
    if (role <= ColumnRole::disk) {
      key_ += label + "\n";
    }
  }
  const auto [place, is_new] = devices_.try_emplace(key_);
  Device& found = place->second;
  if (is_new) {
    found.key = place->first;
    found.mig_id = mig_id_in(row);
  }
  if (device_ != nullptr) {
    device_->next = &found;
  }
  return found;
}

void TableEntities::start_row(const TableRow& row, double time) {
  row_ = &row;
  device_ = &find_device(row);
  const bool is_same_time = time == device_->time;
  if (!is_same_time) {
    device_->time_before = std::exchange(device_->time, time);
  }
  const bool has_other_labels = std::exchange(device_->series, &row.series) != &row.series;
  if (has_other_labels || !device_->holders.empty() ||
      !are_joined_in(row.cells, row.layout.describing_columns, device_->description)) {
    join_cells(row.cells, row.layout.describing_columns, device_->description);
    follow_holders(is_same_time);
  }
}

// dcgm-exporter repeats a shared GPU's readings for each pod, and a query may have dropped the pod from some of them.
void TableEntities::follow_holders(bool is_same_time) {
  Device& device = *device_;
  const std::string workload = workload_in(*row_);
  const std::string before = std::exchange(device.workload, workload);
  if (is_same_time && before != workload && (*row_)[ColumnRole::disk].empty()) {
    device.shared_at = device.time;
    device.holders[before] = device.time;
  }
  if (device.shared_at == device.time || device.shared_at == device.time_before) {
    device.holders[workload] = device.time;
    std::erase_if(device.holders, [&](const auto& holder) {
      return holder.second != device.time && holder.second != device.time_before;
    });
  } else {
    device.holders.clear();
  }
  std::erase_if(device.jobs, [&](const auto& job) { return !device.holders.contains(job.first); });
  if (!workload.empty()) {
    device.jobs[workload] = holder_in(*row_);
  }
  if (!workload.empty() || device.holders.empty()) {
    device.entities = {};
  }
}

// An exporter in a container gives a name that is not its node's, and may be that of all its like.
std::string TableEntities::host_name() {
  std::string host = text_in(*row_, ColumnRole::host);
  std::string address = has_numbered_instance(*row_) ? "" : text_in(*row_, ColumnRole::address);
  if (address.empty() || (!host.empty() && host != "localhost" && !is_exporters_pod(host))) {
    return host;
  }
  const size_t colon = address.rfind(':');
  const bool has_port = colon != std::string::npos && parse_number<uint16_t>(address.substr(colon + 1));
  const std::string name = has_port ? address.substr(0, colon) : address;
  if (first_addresses_.try_emplace(name, address).first->second == address) {
    return name;
  }
  return address;
}

void TableEntities::add_holder(Entity& entity) const {
  std::set<std::string_view> sharers;
  for (const auto& [workload, seen] : device_->holders) {
    if (!workload.empty()) {
      sharers.insert(workload);
    }
  }
  if (sharers.size() > 1) {
    entity.workload = name_for_all(sharers);
    entity.traits[traits::kTeam] = "shared";
    set_holder_traits(entity, device_->jobs);
    return;
  }
  entity.workload = device_->workload;
  set_holder_traits(entity, {{entity.workload, holder_in(*row_)}});
}

void TableEntities::describe_gpu(Entity& gpu, bool is_instance) {
  const TableRow& row = *row_;
  gpu.model = text_in(row, ColumnRole::model);
  const std::string uuid = device_->mig_id.starts_with("MIG-") ? "" : text_in(row, ColumnRole::uuid);
  const auto address = PciAddress::parse(row[ColumnRole::pci]);
  const std::string pci = address ? address->kernel_form() : "";
  // In an export, "0.0" is the first instance of GPU 0.
  std::string name = is_mig_instance(gpu) ? text_in(row, ColumnRole::gpu) : whole_number_in(row, ColumnRole::gpu);
  const std::string device = text_in(row, ColumnRole::device);
  const std::string minor = device.starts_with("nvidia") ? device.substr(6) : device;
  const std::string instance =
      name.empty() && gpu.host == text_in(row, ColumnRole::host) ? text_in(row, ColumnRole::address) : "";
  for (const std::string& other : {minor, uuid, pci, instance, std::string("0")}) {
    if (name.empty()) {
      name = other;
    }
  }
  gpu.name = names_.name_for(gpu.host, name, uuid.empty() ? pci : uuid);
  if (is_instance) {
    const std::string profile = text_in(row, ColumnRole::mig_profile);
    lacks_profiles_ = lacks_profiles_ || profile.empty();
    gpu.name += "." + device_->mig_id;
    gpu.traits[traits::kParentModel] = std::exchange(gpu.model, profile.empty() ? "MIG" : "MIG " + profile);
  } else {
    set_trait(gpu, traits::kUuid, uuid);
    set_trait(gpu, traits::kPci, pci);
  }
  if (is_instance || device_->mig_id.empty()) {
    add_holder(gpu);
  }
}

Entity TableEntities::describe(Part part) {
  Entity entity{part == Part::mig_instance ? EntityKind::gpu : static_cast<EntityKind>(part), host_name()};
  if (entity.kind == EntityKind::gpu) {
    describe_gpu(entity, part == Part::mig_instance);
  } else if (entity.kind == EntityKind::disk) {
    entity.name = text_in(*row_, row_->layout.column(ColumnRole::disk) ? ColumnRole::disk : ColumnRole::device);
  } else if (entity.kind == EntityKind::job) {
    entity.workload = device_->workload;
  }
  // The traits of a row that names a GPU are that GPU's.
  if (entity.kind == EntityKind::gpu || (entity.kind != EntityKind::host && (*row_)[ColumnRole::gpu].empty())) {
    for (const auto& [at, key] : row_->layout.traits) {
      if (entity.kind != EntityKind::gpu || !is_holder_trait(key)) {
        entity.traits.try_emplace(key, mask_secrets(text_of_cell(row_->cells[at])));
      }
    }
  }
  std::erase_if(entity.traits, [](const auto& trait) { return trait.second.empty(); });
  return entity;
}

const EntityPointer& TableEntities::get(Part part) {
  EntityPointer& known = device_->entities.at(static_cast<size_t>(part));
  if (known) {
    return known;
  }
  Entity entity = describe(part);
  EntityPointer*& place = device_->latest.at(static_cast<size_t>(part));
  if (place == nullptr || (*place)->host != entity.host || (*place)->name != entity.name) {
    place = &latest_[{entity.kind, entity.host, entity.name}];
  }
  EntityPointer& latest = *place;
  if (latest && entity.model.empty()) {
    entity.model = latest->model;
  }
  if (!latest || *latest != entity) {
    latest = std::make_shared<const Entity>(std::move(entity));
  }
  known = latest;
  return known;
}

std::string TableEntities::note() const {
  if (lacks_profiles_) {
    return "it has no GPU_I_PROFILE for its MIG instances, so each is billed as the smallest";
  }
  return "";
}

}  // namespace gpusleuth::series
