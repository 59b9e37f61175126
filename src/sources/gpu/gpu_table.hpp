#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "sources/gpu/protocol.hpp"

namespace gpusleuth {

// Every GPU of one vendor that the agent has seen, with its state and its latest readings. It outlives helper
// processes, so a GPU that the driver drops is reported as missing and not forgotten. It needs outside locking.
//
// A slot is a GPU's index in the driver's present list.
class GpuTable {
 public:
  // For each Group, how long a reading stays valid.
  using Lifetimes = std::array<Duration, kGroupCount>;

  explicit GpuTable(Vendor vendor) : vendor_(vendor) {}

  // Records how many GPUs a helper has listed. If the number has changed, every GPU must be identified again.
  void set_slot_count(unsigned count);

  // Stores a helper's reply about one GPU, and updates that GPU's state.
  void record(unsigned slot, Reply reply, TimePoint now);

  // Returns the slot of the GPU at this address, whatever its PCI function.
  [[nodiscard]] std::optional<unsigned> slot_at(const PciAddress& address) const;

  // Marks every GPU without a slot as missing. Call it once every slot has answered.
  void mark_unlisted_missing();

  // Marks a GPU down after a hang or a crash. It is not asked again until end_quarantine().
  void quarantine(unsigned slot, const GpuFault& fault, TimePoint now);
  void end_quarantine(unsigned slot);
  [[nodiscard]] bool quarantined(unsigned slot) const;

  // Records that reading this group crashed the helper. The second crash in a row quarantines the GPU if the group is
  // `core`, and otherwise stops only that group.
  void note_crash(unsigned slot, Group group, TimePoint now);

  // Whether the group is still read, that is, note_crash() has not stopped it.
  [[nodiscard]] bool reads(unsigned slot, Group group) const;

  // Describes, for the user, what is not being read although no GPU is down for it. Empty if everything is read.
  [[nodiscard]] std::string describe_unread() const;

  // Resumes the groups that were stopped before that time.
  void retry_stopped_groups(TimePoint stopped_before);

  // Whether the GPU has ever given a core reading. If so, it must give one again to count as recovered.
  [[nodiscard]] bool has_had_vital_signs(unsigned slot) const;

  // Records that a slow GPU was still answering at that time, so that expire() spares it.
  void note_progress(unsigned slot, TimePoint when);

  // Gives this state to the GPUs that are not yet down and have not answered since `limit`.
  void expire(TimePoint limit, const GpuFault& fault, TimePoint now);

  // Ends all quarantines and resumes all groups, for when the operator may have repaired something.
  void end_all_quarantines();

  struct DownGpus {
    std::vector<unsigned> slots;  // empty if all that are down are missing
    TimePoint newest;             // when the latest of them went down
  };

  // Absent if no GPU is down.
  [[nodiscard]] std::optional<DownGpus> down_gpus() const;

  // Returns the GPUs by index, each reading with its time. Readings older than their group's lifetime are left out.
  [[nodiscard]] std::vector<Gpu> gpus(TimePoint now, const Lifetimes& lifetimes) const;

  [[nodiscard]] bool empty() const { return entries_.empty(); }

  // Grows whenever a GPU appears or changes its state.
  [[nodiscard]] unsigned revision() const { return revision_; }

 private:
  // The latest readings of one group.
  struct Part {
    GpuData data;
    TimePoint time;
  };

  struct Entry {
    GpuIdentity identity;
    std::optional<unsigned> slot;  // absent while the driver does not list it
    unsigned index = 0;            // as users see it; it stays when slots shift
    GpuFault status;
    TimePoint since;  // of the present state
    TimePoint last_answer;
    bool quarantined = false;
    bool failed_last_time = false;
    std::optional<Group> crashed_in;
    std::bitset<kGroupCount> stopped_groups;
    TimePoint stopped_at;
    bool has_had_vital_signs = false;
    std::array<std::optional<Part>, kGroupCount> parts;
  };

  [[nodiscard]] const Entry* find(unsigned slot) const;
  Entry& at(unsigned slot);
  void identify(unsigned slot, GpuIdentity identity);
  void set_status(Entry& entry, const GpuFault& status, TimePoint now);

  Vendor vendor_;
  std::vector<Entry> entries_;
  unsigned slot_count_ = 0;
  unsigned revision_ = 0;
};

}  // namespace gpusleuth
