#pragma once

#include "model/facts/evidence.hpp"
#include "model/facts/facts.hpp"
#include "model/jobs/flight_record.hpp"

namespace gpusleuth::doctor {

// One rank's entry. It points into that rank's record.
struct RankCall {
  unsigned rank = 0;
  const FlightEntry* entry = nullptr;
};

// The flight recorder dumps of one job, one for each rank, with their process groups matched up. The records must
// outlive it. Its const methods fill a cache, so only one thread may use it at a time.
class FlightJob {
 public:
  struct Group {
    const FlightGroup* about = nullptr;
    std::vector<unsigned> present;  // its ranks that have a record, in rising order
    std::vector<unsigned> missing;  // its other ranks. Where no dump lists the group, all that have no record.
  };

  // How far the ranks of a group have got with one collective, as far as they have a record. Each list is in rising
  // order.
  struct Progress {
    std::vector<unsigned> not_called;
    std::vector<unsigned> unfinished;
    size_t finished = 0;
  };

  // Each record has a rank, and no two have the same.
  explicit FlightJob(std::span<const FlightRecord* const> records);

  [[nodiscard]] const std::map<unsigned, const FlightRecord*>& records() const { return records_; }
  [[nodiscard]] unsigned world_size() const { return world_size_; }

  // The group that a call was made in. All ranks of a group get the same object, which lives as long as this FlightJob.
  [[nodiscard]] const Group& group_of(RankCall call) const;

  // Whether it is a collective whose number means the same on all ranks.
  [[nodiscard]] bool is_comparable(RankCall call) const;

  // The call must be comparable. The result lives as long as this FlightJob.
  const Progress& progress_of(RankCall call) const;

  // "all_reduce 21 of group default_pg", "a send to rank 3 in group 39".
  [[nodiscard]] std::string describe(RankCall call) const;

  // Evidence that gives the call, its state and its line of code. `role` introduces it, as in "its last call".
  [[nodiscard]] Evidence cite(RankCall call, std::string_view role) const;

 private:
  // One rank's view of one group.
  struct Membership {
    const FlightGroup* about = nullptr;
    int64_t first_unfinished = INT64_MAX;  // of its collectives
  };

  void add_memberships(unsigned rank, const FlightRecord& record);
  void list_members(Group& group) const;
  [[nodiscard]] bool has_finished_unseen(unsigned rank, RankCall call) const;

  std::map<unsigned, const FlightRecord*> records_;
  unsigned world_size_ = 0;
  std::map<std::tuple<std::string_view, std::string_view, RankList>, Group> groups_;  // by backend, name and ranks
  std::map<const FlightGroup*, const Group*> group_of_;
  std::map<std::pair<const Group*, unsigned>, Membership> memberships_;
  mutable std::map<std::pair<const Group*, int64_t>, Progress> progress_;
};

// Sorts records into jobs, since a folder can hold the dumps of several. Records without a rank are left out. So is an
// old file that an earlier run left behind, because that rank wrote no dump in this run.
std::vector<FlightJob> split_into_jobs(const SharedList<FlightRecord>& records);

// Whether no rank can finish it before all have called it.
bool needs_all_ranks(const FlightEntry& entry);

}  // namespace gpusleuth::doctor
