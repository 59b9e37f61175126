#include "agent/jobs/job_xids.hpp"

#include <algorithm>

#include "model/hardware/xid.hpp"

namespace gpusleuth {
namespace {

// NVML's report of an Xid can come this long after the kernel's line, behind a stalled driver.
constexpr Duration kLongestTwinDelay = 90s;
// A process that works on a GPU is found there within this time, and one that faults is gone.
constexpr Duration kLongestAttribution = 15s;
// It keeps a storm on another job's GPU from growing our memory.
constexpr size_t kMostWaitingXids = 1024;

// Such a fault ends one program's work, and leaves the others on the GPU alone.
bool concerns_one_process(unsigned code) {
  constexpr unsigned kChannelTornDown = 45;
  return code == kChannelTornDown || describe_xid(code).category == "application";
}

bool is_xid(const Event& event) { return event.kind == EventKind::xid && event.pci && !event.before_start; }

bool is_in_slot(const Gpu& gpu, const PciAddress& slot) { return gpu.identity.pci && gpu.identity.pci->slot() == slot; }

}  // namespace

void JobXids::add(const Event& event) {
  Xid xid{event.pci.value_or(PciAddress()).slot(), event.code, event.instance, event.pid, Owner::unknown, Clock::now()};
  if (event.pid) {
    xid.owner = job_.owner_of(*event.pid);
  }
  if (xid.owner == Owner::other && concerns_one_process(xid.code)) {
    return;
  }
  const auto key = [](const Xid& one) { return std::tie(one.slot, one.code, one.instance, one.owner); };
  if (const auto same = std::ranges::find(waiting_, key(xid), key); same != waiting_.end()) {
    *same = xid;
  } else if (waiting_.size() < kMostWaitingXids) {
    waiting_.push_back(xid);
  }
}

void JobXids::read_kernel_log() {
  Poll poll;
  // Where the log is closed to us, NVML's reports remain.
  (void)log_.read(poll);
  if (std::ranges::any_of(poll.events, is_xid)) {
    job_.find_new_processes();
  }
  for (const Event& event : poll.events) {
    if (is_xid(event)) {
      logged_[{event.pci.value_or(PciAddress()).slot(), event.code}] = Clock::now();
      if (event.weight > 0 && event.variant != "nonfatal") {
        add(event);
      }
    }
  }
}

void JobXids::add_from_nvml(const Frame& frame) {
  read_kernel_log();
  const TimePoint now = Clock::now();
  std::erase_if(logged_, [&](const auto& entry) { return now - entry.second > kLongestTwinDelay; });
  std::erase_if(waiting_, [&](const Xid& xid) {
    return xid.owner != Owner::job && concerns_one_process(xid.code) && now - xid.seen > kLongestAttribution;
  });
  for (const Event& event : frame.events) {
    if (is_xid(event) && event.origin == EventOrigin::nvml &&
        !logged_.contains({event.pci.value_or(PciAddress()).slot(), event.code})) {
      add(event);
    }
  }
}

void JobXids::claim_gpus(const Frame& frame, bool job_has_failed) {
  const bool may_guess = job_has_failed && job_.gpus().empty();
  for (const Xid& xid : waiting_) {
    const auto gpu = std::ranges::find_if(frame.gpus, [&](const Gpu& one) { return is_in_slot(one, xid.slot); });
    if (gpu == frame.gpus.end()) {
      continue;
    }
    const bool is_likely = may_guess && xid.owner == Owner::unknown && Clock::now() - xid.seen < kLongestAttribution &&
                           job_.may_have_used(*gpu, xid.pid);
    if (xid.owner == Owner::job || is_likely) {
      job_.add_gpu(*gpu, xid.instance);
    }
  }
}

std::vector<unsigned> JobXids::remove_codes(const Gpu& gpu, const std::set<unsigned>& instances) {
  std::vector<unsigned> codes;
  for (const Xid& xid : waiting_) {
    const bool is_neighbours = xid.instance && !gpu.instances.empty() && !instances.contains(*xid.instance);
    if (is_in_slot(gpu, xid.slot) && !is_neighbours && std::ranges::count(codes, xid.code) == 0) {
      codes.push_back(xid.code);
    }
  }
  std::erase_if(waiting_, [&](const Xid& xid) { return is_in_slot(gpu, xid.slot); });
  return codes;
}

}  // namespace gpusleuth
