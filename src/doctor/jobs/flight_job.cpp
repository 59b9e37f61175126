#include "doctor/jobs/flight_job.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "doctor/host_check.hpp"

namespace gpusleuth::doctor {
namespace {

using Records = std::map<unsigned, const FlightRecord*>;

// A job's ranks stop within one timeout of each other.
bool are_far_apart(const FlightRecord& record, double time) {
  constexpr double kShortestTimeout = 60;
  return record.last_call_time && std::abs(*record.last_call_time - time) > std::max(record.timeout, kShortestTimeout);
}

std::optional<double> usual_time(const Records& records) {
  std::vector<double> times;
  for (const auto& [rank, record] : records) {
    if (record->last_call_time) {
      times.push_back(*record->last_call_time);
    }
  }
  if (times.empty()) {
    return std::nullopt;
  }
  return median(std::move(times));
}

// Files whose paths differ only in their last number belong together, unless two are of one rank.
std::vector<Records> split_by_path(const SharedList<FlightRecord>& records) {
  constexpr std::string_view kDigits = "0123456789";
  std::vector<Records> series;
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  for (const auto& record : records) {
    if (!record->rank) {
      continue;
    }
    const std::string_view path = record->source;
    const size_t end = path.find_last_of(kDigits) + 1;
    const std::string_view before = path.substr(0, path.substr(0, end).find_last_not_of(kDigits) + 1);
    const auto [place, is_new] = places.try_emplace({before, path.substr(end)}, series.size());
    if (is_new || series[place->second].contains(*record->rank)) {
      place->second = series.size();
      series.emplace_back();
    }
    series[place->second][*record->rank] = record.get();
  }
  return series;
}

// Whether two sets of dumps can be parts of one job, like the folders of its nodes.
bool fit_together(const Records& job, const Records& more) {
  const FlightRecord& one = *job.begin()->second;
  const FlightRecord& other = *more.begin()->second;
  const bool is_same_backend =
      one.groups.empty() || other.groups.empty() || one.groups.front().backend == other.groups.front().backend;
  return is_same_backend && std::ranges::none_of(more, [&](const auto& entry) { return job.contains(entry.first); }) &&
         !(other.last_call_time && are_far_apart(one, *other.last_call_time));
}

std::string_view describe_state(const FlightEntry& entry) {
  constexpr std::array<std::string_view, 4> kWords{"not finished", "started, not finished", "timed out", "ended"};
  return kWords.at(static_cast<size_t>(entry.state));
}

}  // namespace

FlightJob::FlightJob(std::span<const FlightRecord* const> records) {
  for (const FlightRecord* record : records) {
    records_[*record->rank] = record;
    world_size_ = std::max({world_size_, record->world_size, *record->rank + 1});
  }
  for (const auto& [rank, record] : records_) {
    add_memberships(rank, *record);
  }
  for (auto& [key, group] : groups_) {
    list_members(group);
  }
}

void FlightJob::add_memberships(unsigned rank, const FlightRecord& record) {
  for (const FlightGroup& about : record.groups) {
    Group& group = groups_[{about.backend, about.name, about.ranks}];
    if (group.about == nullptr || about.has_own_numbers) {
      group.about = &about;
    }
    if (group.present.empty() || group.present.back() != rank) {
      group.present.push_back(rank);
    }
    group_of_[&about] = &group;
    // Of a group that was made again under its old name, the later one counts.
    memberships_[{&group, rank}] = {&about};
  }
  for (const FlightEntry& entry : record.entries) {
    if (entry.kind == FlightEntry::Kind::collective && !entry.is_finished()) {
      int64_t& first = memberships_[{&group_of({rank, &entry}), rank}].first_unfinished;
      first = std::min(first, entry.number);
    }
  }
}

// gloo's dumps list no ranks. A group other than the default one then has those that have used it.
void FlightJob::list_members(Group& group) const {
  std::vector<unsigned> members = group.about->ranks.expand();
  const bool are_all_members = !members.empty() || group.about->is_default();
  if (members.empty()) {
    members.resize(world_size_);
    std::iota(members.begin(), members.end(), 0U);
  }
  std::ranges::sort(members);
  if (are_all_members) {
    group.present.clear();
  }
  for (const unsigned rank : members) {
    if (!records_.contains(rank)) {
      group.missing.push_back(rank);
    } else if (are_all_members) {
      group.present.push_back(rank);
    }
  }
}

const FlightJob::Group& FlightJob::group_of(RankCall call) const {
  return *group_of_.at(&records_.at(call.rank)->groups[call.entry->group]);
}

bool FlightJob::is_comparable(RankCall call) const {
  return call.entry->kind == FlightEntry::Kind::collective && !group_of(call).about->has_own_numbers;
}

// Whether a rank whose dump has no entry of the group has nevertheless finished the call. The dump counts finished
// calls by a local id, which is usually but not always the same on all ranks. So a count is believed only if it is near
// the caller's.
bool FlightJob::has_finished_unseen(unsigned rank, RankCall call) const {
  constexpr int64_t kLargestLead = 100;
  const FlightGroup& callers = records_.at(call.rank)->groups[call.entry->group];
  const FlightRecord& record = *records_.at(rank);
  const auto count = record.last_finished.find(callers.local_id);
  return count != record.last_finished.end() && count->second >= call.entry->number &&
         count->second <= callers.last_launched + kLargestLead &&
         std::ranges::count(record.groups, callers.local_id, &FlightGroup::local_id) == 0;
}

const FlightJob::Progress& FlightJob::progress_of(RankCall call) const {
  const Group& group = group_of(call);
  const auto [known, is_new] = progress_.try_emplace({&group, call.entry->number});
  Progress& progress = known->second;
  if (!is_new) {
    return progress;
  }
  for (const unsigned rank : group.present) {
    const auto found = memberships_.find({&group, rank});
    const bool has_entries = found != memberships_.end();
    const bool has_called = (has_entries && found->second.about->last_launched >= call.entry->number) ||
                            (!has_entries && has_finished_unseen(rank, call));
    if (!has_called) {
      progress.not_called.push_back(rank);
    } else if (has_entries && found->second.first_unfinished <= call.entry->number) {
      progress.unfinished.push_back(rank);
    } else {
      ++progress.finished;
    }
  }
  return progress;
}

std::string FlightJob::describe(RankCall call) const {
  const FlightEntry& entry = *call.entry;
  const std::string group = group_of(call).about->to_text();
  if (entry.kind == FlightEntry::Kind::collective) {
    return fmt::format("{} {} of {}", entry.operation, entry.number, group);
  }
  std::string peer = "another rank";
  if (entry.peer) {
    peer = fmt::format("rank {}", *entry.peer);
  }
  if (entry.kind == FlightEntry::Kind::send) {
    return fmt::format("a send to {} in {}", peer, group);
  }
  return fmt::format("a receive from {} in {}", peer, group);
}

Evidence FlightJob::cite(RankCall call, std::string_view role) const {
  const FlightEntry& entry = *call.entry;
  std::string text = fmt::format("rank {}, {}: {}", call.rank, role, describe(call));
  if (!entry.sizes.empty()) {
    text += fmt::format(", {}{}", entry.dtype, entry.sizes);
  }
  text += fmt::format(", {}", describe_state(entry));
  if (entry.location) {
    text += ", at " + entry.location->to_text();
  }
  return {records_.at(call.rank)->source, 0, std::move(text)};
}

std::vector<FlightJob> split_into_jobs(const SharedList<FlightRecord>& records) {
  // Folders come in order, so the search stays short however many jobs there are.
  constexpr ptrdiff_t kMostOpenJobs = 64;
  std::vector<Records> jobs;
  for (Records& series : split_by_path(records)) {
    const auto job = std::find_if(jobs.end() - std::min(kMostOpenJobs, std::ssize(jobs)), jobs.end(),
                                  [&](const Records& known) { return fit_together(known, series); });
    if (job == jobs.end()) {
      jobs.push_back(std::move(series));
    } else {
      job->merge(series);
    }
  }
  std::vector<FlightJob> indexed;
  for (const Records& job : jobs) {
    const std::optional<double> time = usual_time(job);
    std::vector<const FlightRecord*> current;
    for (const auto& [rank, record] : job) {
      if (!time || !are_far_apart(*record, *time)) {
        current.push_back(record);
      }
    }
    indexed.emplace_back(current);
  }
  return indexed;
}

bool needs_all_ranks(const FlightEntry& entry) {
  return contains_any(entry.operation, "all_reduce|allreduce|all_gather|allgather|reduce_scatter|barrier|all_to_all");
}

}  // namespace gpusleuth::doctor
