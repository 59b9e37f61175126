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

// Returns a cell's text with secrets masked. What pandas, spreadsheets and databases write for a missing value gives
// "".
std::string text_of(std::string_view cell) {
  if (cell.empty() || is_one_of(cell, "NaN nan null NULL None N/A n/a #N/A [N/A] <NA>")) {
    return "";
  }
  return mask_secrets(text_of_cell(cell));
}

std::string text_in(const TableRow& row, ColumnRole role) { return text_of(row[role]); }

// A column with empty cells comes out of pandas as 0.0, 1.0.
std::string whole_number_in(const TableRow& row, ColumnRole role) {
  const std::string_view cell = row[role];
  if (cell.empty()) {
    return "";
  }
  if (const auto whole = parse_number<unsigned>(cell)) {
    return std::to_string(*whole);
  }
  std::string text = text_of(cell);
  std::string with_point = text;
  std::ranges::replace(with_point, ',', '.');
  const double number = parse_number<double>(with_point).value_or(kUnknown);
  if (number >= 0 && number == std::floor(number)) {
    return fmt::format("{}", number);
  }
  return text;
}

// Returns "" for the exporter's own pod.
std::string pod_in(const TableRow& row) {
  if (is_exporters_pod(row[ColumnRole::pod])) {
    return "";
  }
  return text_in(row, ColumnRole::pod);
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
  if (std::string pod = pod_in(row); !pod.empty()) {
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

// Leaves out empty traits, since a copy is kept for every GPU. Where two columns give one trait, the first counts.
OwnerTraits holder_in(const TableRow& row) {
  OwnerTraits holder;
  const auto add = [&](std::string_view key, std::string_view cell) {
    if (std::string text = text_of(cell); !text.empty()) {
      holder.emplace(key, std::move(text));
    }
  };
  add(traits::kUser, row[ColumnRole::user]);
  if (!is_exporters_pod(row[ColumnRole::pod])) {
    add(traits::kNamespace, row[ColumnRole::space]);
  }
  for (const auto& [at, key] : row.layout.traits) {
    if (is_owner_trait(key)) {
      add(key, row.cells[at]);
    }
  }
  return holder;
}

// Prometheus's "instance" is an address. But if it is a number, and stands beside a GPU's, it means a MIG instance.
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
TableEntities::RowSource& TableEntities::find_source(const TableRow& row) {
  if (source_ != nullptr && source_->next != nullptr && row.series.labels.empty() &&
      are_joined_in(row.cells, row.layout.naming_columns, source_->next->key)) {
    return *source_->next;
  }
  join_cells(row.cells, row.layout.naming_columns, key_);
  for (const auto& [role, label] : row.series.labels) {
    if (role <= ColumnRole::disk) {
      key_ += label + "\n";
    }
  }
  const size_t count_before = sources_.size();
  const auto place = sources_.try_emplace(sources_hint_, key_);
  sources_hint_ = std::next(place);
  RowSource& found = place->second;
  if (sources_.size() > count_before) {
    found.key = place->first;
    found.mig_id = mig_id_in(row);
  }
  if (source_ != nullptr) {
    source_->next = &found;
  }
  return found;
}

void TableEntities::start_row(const TableRow& row, double time) {
  row_ = &row;
  source_ = &find_source(row);
  const bool is_same_time = time == source_->time;
  if (!is_same_time) {
    source_->time_before = std::exchange(source_->time, time);
  }
  const bool has_other_labels = std::exchange(source_->series, &row.series) != &row.series;
  if (has_other_labels || !source_->holders.empty() ||
      !are_joined_in(row.cells, row.layout.describing_columns, source_->description)) {
    join_cells(row.cells, row.layout.describing_columns, source_->description);
    follow_holders(is_same_time);
  }
}

// Tracks which jobs hold the present device. Rows of several jobs at one time mean that the GPU is shared, since
// dcgm-exporter repeats a shared GPU's readings for each pod. A query may have dropped the pod from some of those rows.
void TableEntities::follow_holders(bool is_same_time) {
  RowSource& device = *source_;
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

// Prefers the address to the host's name where that name is a container's: it is then not the node's, and the exporters
// of all nodes may have the same. The port is kept only if two addresses differ in nothing else.
std::string TableEntities::host_name() {
  std::string host = text_in(*row_, ColumnRole::host);
  if (has_numbered_instance(*row_)) {
    return host;
  }
  std::string address = text_in(*row_, ColumnRole::address);
  if (address.empty() || (!host.empty() && host != "localhost" && !is_exporters_pod(host))) {
    return host;
  }
  const size_t colon = address.rfind(':');
  std::string name = address;
  if (colon != std::string::npos && parse_number<uint16_t>(address.substr(colon + 1))) {
    name.resize(colon);
  }
  if (first_addresses_.try_emplace(name, address).first->second == address) {
    return name;
  }
  return address;
}

void TableEntities::add_holder(Entity& entity) const {
  std::set<std::string_view> sharers;
  for (const auto& [workload, seen] : source_->holders) {
    if (!workload.empty()) {
      sharers.insert(workload);
    }
  }
  if (sharers.size() > 1) {
    entity.workload = name_for_all(sharers);
    entity.traits[traits::kTeam] = "shared";
    set_owner_traits(entity, source_->jobs);
    return;
  }
  entity.workload = source_->workload;
  // With a single job there is nothing to list, so its traits are the GPU's.
  for (auto& [key, text] : holder_in(*row_)) {
    entity.traits[key] = std::move(text);
  }
}

// Returns the first of the row's names for its GPU: its index, its device file's number, its UUID, its PCI address, or
// an "instance" that does not serve as the host's name.
std::string TableEntities::gpu_name(const Entity& gpu, const std::string& uuid, const std::string& pci) const {
  const TableRow& row = *row_;
  // In an export, "0.0" is the first MIG instance of GPU 0, and must not be read as a number.
  std::string name;
  if (is_mig_instance(gpu)) {
    name = text_in(row, ColumnRole::gpu);
  } else {
    name = whole_number_in(row, ColumnRole::gpu);
  }
  if (!name.empty()) {
    return name;
  }
  std::string minor = text_in(row, ColumnRole::device);
  if (constexpr std::string_view kPrefix = "nvidia"; minor.starts_with(kPrefix)) {
    minor.erase(0, kPrefix.size());
  }
  std::string instance;
  if (gpu.host == text_in(row, ColumnRole::host)) {
    instance = text_in(row, ColumnRole::address);
  }
  for (const std::string& other : {minor, uuid, pci, instance}) {
    if (!other.empty()) {
      return other;
    }
  }
  return "0";
}

void TableEntities::describe_gpu(Entity& gpu, bool is_instance) {
  const TableRow& row = *row_;
  gpu.model = text_in(row, ColumnRole::model);
  std::string uuid;
  if (!source_->mig_id.starts_with("MIG-")) {  // else the column holds the instance's UUID
    uuid = text_in(row, ColumnRole::uuid);
  }
  std::string pci;
  if (const auto address = PciAddress::parse(row[ColumnRole::pci])) {
    pci = address->kernel_form();
  }
  const std::string& id = uuid.empty() ? pci : uuid;
  gpu.name = names_.name_for(gpu.host, gpu_name(gpu, uuid, pci), id);
  if (is_instance) {
    const std::string profile = text_in(row, ColumnRole::mig_profile);
    lacks_profiles_ = lacks_profiles_ || profile.empty();
    gpu.name += "." + source_->mig_id;
    gpu.traits[traits::kParentModel] = std::exchange(gpu.model, "MIG");
    if (!profile.empty()) {
      gpu.model += " " + profile;
    }
  } else {
    set_trait(gpu, traits::kUuid, uuid);
    set_trait(gpu, traits::kPci, pci);
  }
  if (is_instance || source_->mig_id.empty()) {
    add_holder(gpu);
  }
}

Entity TableEntities::describe(Part part) {
  Entity entity{EntityKind::gpu, host_name()};
  if (part != Part::mig_instance) {
    entity.kind = static_cast<EntityKind>(part);
  }
  if (entity.kind == EntityKind::gpu) {
    describe_gpu(entity, part == Part::mig_instance);
  } else if (entity.kind == EntityKind::disk && row_->layout.column(ColumnRole::disk)) {
    entity.name = text_in(*row_, ColumnRole::disk);
  } else if (entity.kind == EntityKind::disk) {
    entity.name = text_in(*row_, ColumnRole::device);
  } else if (entity.kind == EntityKind::job) {
    entity.workload = source_->workload;
  }
  // The traits of a row that names a GPU are that GPU's.
  if (entity.kind == EntityKind::gpu || (entity.kind != EntityKind::host && (*row_)[ColumnRole::gpu].empty())) {
    for (const auto& [at, key] : row_->layout.traits) {
      if (entity.kind != EntityKind::gpu || !is_owner_trait(key)) {
        entity.traits.try_emplace(key, mask_secrets(text_of_cell(row_->cells[at])));
      }
    }
  }
  std::erase_if(entity.traits, [](const auto& trait) { return trait.second.empty(); });
  return entity;
}

const EntityPointer& TableEntities::get(Part part) {
  EntityPointer& known = source_->entities.at(static_cast<size_t>(part));
  if (known) {
    return known;
  }
  Entity entity = describe(part);
  EntityPointer*& place = source_->latest.at(static_cast<size_t>(part));
  if (place == nullptr || (*place)->host != entity.host || (*place)->name != entity.name) {
    const auto entry = latest_.try_emplace(latest_hint_, {entity.kind, entity.host, entity.name});
    latest_hint_ = std::next(entry);
    place = &entry->second;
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
    return "it has no GPU_I_PROFILE column for its MIG instances, so each is billed as the smallest profile";
  }
  return "";
}

}  // namespace gpusleuth::series
