#include "analysis/live/event_counter.hpp"

#include <algorithm>

#include "model/facts/setup_message.hpp"
#include "model/hardware/xid.hpp"

namespace gpusleuth {
namespace {

// NVML's report waits behind a stalled driver, and either source may be slowed by the CPU budget.
constexpr Duration kTwinWindow = 90s;
// Far above any real host. It keeps a corrupt log from growing the scrape without end.
constexpr size_t kMostTallies = 4096;
// increase() misses the event that a series starts with, so the Xids that most often end in a drain start at 0.
constexpr std::array<unsigned, 8> kGravestXids{48, 64, 74, 79, 94, 95, 119, 120};

std::optional<PciAddress> without_function(std::optional<PciAddress> pci) {
  if (pci) {
    pci->function = 0;
  }
  return pci;
}

// An Xid names no PCI function, while a GPU passed to a virtual machine can have one.
std::optional<PciAddress> address_in_events(EventKind kind, std::optional<PciAddress> pci) {
  if (kind == EventKind::xid) {
    return without_function(pci);
  }
  return pci;
}

// Returns the GPU that an event names, and adds it to the frame if the driver does not list it. Null while the driver
// is still starting.
Gpu* find_gpu(Frame& frame, EventKind kind, const std::optional<PciAddress>& pci) {
  const Vendor vendor = kind == EventKind::amd_driver ? Vendor::amd : Vendor::nvidia;
  const auto found = std::ranges::find_if(frame.gpus, [&](const Gpu& gpu) {
    const auto own = address_in_events(kind, gpu.identity.pci);
    return gpu.identity.vendor == vendor && own == pci && (pci || !gpu.index);
  });
  if (found != frame.gpus.end()) {
    return &*found;
  }
  // Its labels would change a moment later, when the driver names it.
  const auto source = std::ranges::find(frame.sources, name_of(vendor), &SourceStatus::name);
  if (source != frame.sources.end() && source->state == SourceState::starting) {
    return nullptr;
  }
  Gpu& unlisted = frame.gpus.emplace_back();
  unlisted.identity.vendor = vendor;
  if (pci) {
    unlisted.identity.set_address(*pci);
  }
  return &unlisted;
}

}  // namespace

void EventCounter::Recent::add(TimePoint tick) {
  if (entries_.empty() || entries_.back().first != tick) {
    entries_.emplace_back(tick, 0);
  }
  ++entries_.back().second;
  ++total_;
}

bool EventCounter::Recent::remove_oldest() {
  if (entries_.empty()) {
    return false;
  }
  --total_;
  if (--entries_.front().second == 0) {
    entries_.pop_front();
  }
  return true;
}

void EventCounter::Recent::forget_before(TimePoint limit) {
  for (; !entries_.empty() && entries_.front().first < limit; entries_.pop_front()) {
    total_ -= entries_.front().second;
  }
}

bool EventCounter::observe(const Frame& frame) {
  for (auto& [key, tally] : tallies_) {
    tally.in_window.forget_before(frame.tick - window_);
    tally.awaiting_twin.forget_before(frame.tick - kTwinWindow);
  }
  bool new_xid = false;
  for (const Event& event : frame.events) {
    new_xid = (count(event, frame.tick) && event.kind == EventKind::xid) || new_xid;
  }
  return new_xid;
}

bool EventCounter::count(const Event& event, TimePoint tick) {
  if (event.kind == EventKind::recovery || event.weight == 0 || event.variant == kEcho) {
    return false;
  }
  // A counted event adds the card that it names to the frame's GPUs, which is wrong for one that is left out on
  // purpose.
  if (const SetupFaultInfo* setup = find_setup_fault(event.detail);
      setup != nullptr && (setup->role != SetupFaultInfo::Role::stops_driver || !event.pci)) {
    return false;
  }
  const bool is_xid = event.kind == EventKind::xid;
  const auto pci = address_in_events(event.kind, event.pci);
  const Key key{event.kind, pci, event.code, event.detail};
  if (tallies_.size() >= kMostTallies && !tallies_.contains(key)) {
    return false;
  }
  Tally& tally = tallies_[key];
  if (is_xid && !event.before_start) {
    if (event.origin != tally.awaiting_origin && tally.awaiting_twin.remove_oldest()) {
      return false;
    }
    tally.awaiting_origin = event.origin;
    tally.awaiting_twin.add(tick);
    tally.in_window.add(tick);
    ++tally.since_start;
  }
  if (is_xid && (!event.before_start || backlog_is_recent_) && last_xids_.size() < kMostTallies) {
    last_xids_[{pci, event.instance}] = {event.code, ++xids_seen_};
  }
  ++tally.count;
  // What happens now is the latest, even if the clock was set back since the one before.
  if (event.before_start) {
    tally.last_time = std::max(tally.last_time, event.time);
  } else {
    tally.last_time = event.time;
  }
  return true;
}

void EventCounter::annotate(Frame& frame) {
  for (const auto& [key, tally] : tallies_) {
    const auto& [kind, pci, code, detail] = key;
    std::string address;
    if (pci) {
      address = pci->nvml_form();
    }
    if (kind == EventKind::sxid) {
      add(frame.samples, Metric::nvswitch_sxid_errors, tally.count, address, std::to_string(code), detail);
    } else if (kind == EventKind::aer) {
      add(frame.samples, Metric::pcie_aer_errors, tally.count, address, detail);
    } else if (Gpu* gpu = find_gpu(frame, kind, pci); gpu != nullptr && kind == EventKind::xid) {
      annotate_xid(*gpu, code, tally);
    } else if (gpu != nullptr) {
      const std::string_view driver = kind == EventKind::amd_driver ? "amdgpu" : "nvidia";
      add(gpu->samples, Metric::gpu_driver_events, tally.count, driver, detail);
    }
  }
  for (Gpu& gpu : frame.gpus) {
    if (gpu.identity.vendor != Vendor::nvidia) {
      continue;
    }
    set_last_xid(gpu);
    for (const unsigned code : kGravestXids) {
      if (gpu.identity.reports_events &&
          !tallies_.contains({EventKind::xid, without_function(gpu.identity.pci), code, ""})) {
        add(gpu.samples, Metric::gpu_xid_errors, 0, std::to_string(code));
      }
    }
    if (gpu.state == GpuState::up && std::ranges::count(gpu.samples, Metric::exp_xid_count, &Sample::metric) == 0) {
      add(gpu.samples, Metric::exp_xid_count, 0, std::to_string(window_ / 1ms), "");
    }
  }
}

void EventCounter::annotate_xid(Gpu& gpu, unsigned code, const Tally& tally) const {
  const std::string number = std::to_string(code);
  add(gpu.samples, Metric::gpu_xid_errors, tally.count, number);
  add(gpu.samples, Metric::gpu_xid_last_time, std::floor(tally.last_time), number, describe_xid(code).category);
  if (tally.since_start > 0) {
    add(gpu.samples, Metric::exp_xid_total, tally.since_start, number);
  }
  if (tally.in_window.total() > 0) {
    add(gpu.samples, Metric::exp_xid_count, tally.in_window.total(), std::to_string(window_ / 1ms), number);
  }
}

// An instance shows its own Xids and those of the whole GPU, but not its neighbours'.
void EventCounter::set_last_xid(Gpu& gpu) const {
  const auto set = [&](Readings& readings, std::optional<unsigned> instance) {
    LastXid last;
    for (const auto& [where, xid] : last_xids_) {
      const bool concerned = !instance || !where.second || where.second == instance;
      if (where.first == without_function(gpu.identity.pci) && concerned && xid.order > last.order) {
        last = xid;
        readings.set(Field::last_xid, xid.code);
      }
    }
  };
  set(gpu.readings, std::nullopt);
  for (GpuInstance& instance : gpu.instances) {
    set(instance.readings, instance.id);
  }
}

}  // namespace gpusleuth
