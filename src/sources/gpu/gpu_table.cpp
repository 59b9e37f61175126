#include "sources/gpu/gpu_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

void add_process_load(std::vector<GpuProcess>& processes, const std::vector<GpuProcess>& measured) {
  for (GpuProcess& process : processes) {
    if (const auto found = std::ranges::find(measured, process.pid, &GpuProcess::pid); found != measured.end()) {
      process.utilization = found->utilization;
    }
  }
}

// The core group comes first and says which instances exist; the others only add to those.
void merge(Gpu& whole, Group group, const GpuData& part, TimePoint time) {
  whole.readings.fill_from(part.readings);
  whole.read_times.note(part.readings, time);
  for (const Sample& sample : part.samples) {
    whole.samples.emplace_back(sample).read_at = time;
  }
  if (part.processes && group != Group::process_load) {
    whole.processes = part.processes;
  } else if (part.processes && whole.processes) {
    add_process_load(*whole.processes, *part.processes);
  }
  for (const GpuInstance& instance : part.instances) {
    const auto known = std::ranges::find(whole.instances, instance.id, &GpuInstance::id);
    if (group == Group::core) {
      whole.instances.emplace_back(instance).read_times.note(instance.readings, time);
    } else if (known != whole.instances.end() && known->uuid == instance.uuid) {
      known->readings.fill_from(instance.readings);
      known->read_times.note(instance.readings, time);
    }
  }
}

}  // namespace

const GpuTable::Entry* GpuTable::find(unsigned slot) const {
  const auto found = std::ranges::find(entries_, std::optional(slot), &Entry::slot);
  if (found == entries_.end()) {
    return nullptr;
  }
  return &*found;
}

GpuTable::Entry& GpuTable::at(unsigned slot) {
  const auto found = std::ranges::find(entries_, std::optional(slot), &Entry::slot);
  if (found != entries_.end()) {
    return *found;
  }
  // A missing GPU keeps its index, and so do those after it. A new one gets the next free index.
  unsigned index = slot;
  while (std::ranges::count(entries_, index, &Entry::index) > 0) {
    ++index;
  }
  return entries_.emplace_back(Entry{{vendor_}, slot, index});
}

void GpuTable::set_status(Entry& entry, const GpuFault& status, TimePoint now) {
  if (entry.status.state != status.state) {
    ++revision_;
    entry.since = now;
  }
  entry.status = status;
  if (status.state != GpuState::up) {
    entry.parts = {};
  }
}

void GpuTable::set_slot_count(unsigned count) {
  if (std::exchange(slot_count_, count) != count) {
    std::erase_if(entries_, [](const Entry& entry) { return !entry.identity.pci; });
    for (Entry& entry : entries_) {
      entry.slot.reset();
      entry.quarantined = false;
    }
  }
}

void GpuTable::identify(unsigned slot, GpuIdentity identity) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.slot == slot && !entry.identity.pci; });
  for (Entry& entry : entries_) {
    if (identity.pci && entry.identity.pci == identity.pci) {
      entry.slot = slot;
    } else if (entry.slot == slot) {
      entry.slot.reset();
    }
  }
  Entry& entry = at(slot);
  // A GPU that is failing may answer some questions and not others. Its series must keep their labels.
  if (identity[Attribute::uuid].empty() && !entry.identity[Attribute::uuid].empty()) {
    return;
  }
  entry.identity = std::move(identity);
}

void GpuTable::record(unsigned slot, Reply reply, TimePoint now) {
  if (reply.identity) {
    identify(slot, std::move(*reply.identity));
  }
  Entry& entry = at(slot);
  entry.last_answer = now;
  entry.quarantined = false;
  const bool failing = reply.fault && reply.fault->state == GpuState::failing;
  const bool failed_before = std::exchange(entry.failed_last_time, failing);
  if (failing && !failed_before) {
    // One round of errors drops the readings, but it takes two to mark the GPU down.
    entry.parts = {};
    return;
  }
  // A GPU that is down stays down after an error that says nothing about it, or an answer without core readings.
  bool inconclusive = entry.has_had_vital_signs && !reply.has_sensor_readings();
  if (reply.fault) {
    inconclusive = reply.fault->state == GpuState::unknown;
  }
  if (inconclusive && is_down(entry.status.state)) {
    return;
  }
  entry.has_had_vital_signs = entry.has_had_vital_signs || reply.has_sensor_readings();
  set_status(entry, reply.fault.value_or(GpuFault{GpuState::up}), now);
  for (GroupReading& reading : reply.readings) {
    if (reading.group == entry.crashed_in) {
      entry.crashed_in.reset();
    }
    if (!reply.fault) {
      entry.parts.at(static_cast<size_t>(reading.group)) = Part{std::move(reading.data), now};
    }
  }
}

std::optional<unsigned> GpuTable::slot_at(const PciAddress& address) const {
  for (const Entry& entry : entries_) {
    if (entry.identity.pci && entry.identity.pci->slot() == address.slot()) {
      return entry.slot;
    }
  }
  return std::nullopt;
}

void GpuTable::mark_unlisted_missing() {
  bool complete = true;
  for (Entry& entry : entries_) {
    if (!entry.slot) {
      complete = false;
      set_status(entry, {GpuState::missing, "the driver no longer lists it"}, Clock::now());
    }
  }
  // While one is missing the others keep their numbers, though the driver's have shifted.
  for (Entry& entry : entries_) {
    if (complete) {
      entry.index = entry.slot.value_or(0);
    }
  }
}

void GpuTable::quarantine(unsigned slot, const GpuFault& fault, TimePoint now) {
  Entry& entry = at(slot);
  entry.quarantined = true;
  set_status(entry, fault, now);
}

void GpuTable::end_quarantine(unsigned slot) { at(slot).quarantined = false; }

bool GpuTable::quarantined(unsigned slot) const {
  const Entry* entry = find(slot);
  return entry != nullptr && entry->quarantined;
}

void GpuTable::note_crash(unsigned slot, Group group, TimePoint now) {
  Entry& entry = at(slot);
  if (std::exchange(entry.crashed_in, group) != group) {
    return;
  }
  if (group == Group::core) {
    quarantine(slot, {GpuState::crashes_driver, "reading it crashes the driver's library"}, now);
  } else {
    entry.stopped_groups.set(static_cast<size_t>(group));
    entry.stopped_at = now;
  }
}

bool GpuTable::reads(unsigned slot, Group group) const {
  const Entry* entry = find(slot);
  return entry == nullptr || !entry->stopped_groups.test(static_cast<size_t>(group));
}

std::string GpuTable::describe_unread() const {
  std::vector<std::string> spots;
  for (const Entry& entry : entries_) {
    if (entry.status.state == GpuState::unknown && !entry.status.message.empty()) {
      spots.push_back(fmt::format("GPU {} is not read: {}", entry.index, entry.status.message));
    }
    for (size_t group = 0; group < kGroupCount; ++group) {
      if (entry.stopped_groups.test(group)) {
        spots.push_back(
            fmt::format("the {} fields of GPU {} are not read, because reading them crashes the driver's library",
                        name_of(static_cast<Group>(group)), entry.index));
      }
    }
  }
  return join(spots, "; ");
}

void GpuTable::retry_stopped_groups(TimePoint stopped_before) {
  for (Entry& entry : entries_) {
    if (entry.stopped_at < stopped_before) {
      entry.stopped_groups.reset();
    }
  }
}

bool GpuTable::has_had_vital_signs(unsigned slot) const {
  const Entry* entry = find(slot);
  return entry != nullptr && entry->has_had_vital_signs;
}

void GpuTable::note_progress(unsigned slot, TimePoint when) {
  if (find(slot) != nullptr) {
    at(slot).last_answer = when;
  }
}

void GpuTable::expire(TimePoint limit, const GpuFault& fault, TimePoint now) {
  for (Entry& entry : entries_) {
    if (!is_down(entry.status.state) && entry.status.state != fault.state && entry.last_answer < limit) {
      set_status(entry, fault, now);
    }
  }
}

void GpuTable::end_all_quarantines() {
  for (Entry& entry : entries_) {
    entry.quarantined = false;
    entry.crashed_in.reset();
    entry.stopped_groups.reset();
  }
}

std::optional<GpuTable::DownGpus> GpuTable::down_gpus() const {
  std::optional<DownGpus> down_gpus;
  for (const Entry& entry : entries_) {
    if (is_down(entry.status.state)) {
      if (!down_gpus) {
        down_gpus.emplace();
      }
      down_gpus->newest = std::max(down_gpus->newest, entry.since);
      if (entry.slot) {
        down_gpus->slots.push_back(*entry.slot);
      }
    }
  }
  return down_gpus;
}

std::vector<Gpu> GpuTable::gpus(TimePoint now, const Lifetimes& lifetimes) const {
  std::vector<Gpu> gpus;
  gpus.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    if (!entry.identity.pci && entry.status.state == GpuState::unknown) {
      continue;
    }
    Gpu& gpu = gpus.emplace_back();
    gpu.identity = entry.identity;
    gpu.vendor_index = entry.index;
    gpu.state = entry.status.state;
    gpu.problem = entry.status.message;
    for (size_t group = 0; group < kGroupCount; ++group) {
      if (const auto& part = entry.parts.at(group); part && now - part->time <= lifetimes.at(group)) {
        merge(gpu, static_cast<Group>(group), part->data, part->time);
      }
    }
  }
  std::ranges::stable_sort(gpus, {}, &Gpu::vendor_index);
  return gpus;
}

}  // namespace gpusleuth
