#include "sources/job/process_tree.hpp"

#include <unistd.h>

#include <ctime>

#include "base/process_stat.hpp"
#include "formats/key_values.hpp"

namespace gpusleuth {
namespace {

double uptime() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

}  // namespace

void ProcessTree::adopt(unsigned pid) { members_.try_emplace(pid); }

// Only a process that is new costs a read, so this stays cheap on a crowded node.
void ProcessTree::find_members() {
  std::map<unsigned, unsigned> parents;
  for (const std::string& name : proc_.list()) {
    const auto pid = parse_number<unsigned>(name);
    if (!pid) {
      continue;
    }
    if (auto known = parents_.extract(*pid)) {
      parents.insert(std::move(known));
    } else if (const auto stat = read_process_stat(proc_ / name)) {
      parents[*pid] = stat->parent;
    }
  }
  parents_ = std::move(parents);
  for (size_t before = 0; std::exchange(before, members_.size()) != members_.size();) {
    for (const auto& [pid, parent] : parents_) {
      if (members_.contains(parent) && pid != static_cast<unsigned>(getpid())) {
        members_.try_emplace(pid);
      }
    }
  }
}

// The main thread is always read. Of the others, those of active processes are, as far as the budget goes.
void ProcessTree::look_at_threads(unsigned pid, Member& member, double now, ThreadCount& count) const {
  constexpr double kActive = 0.2;
  const Folder tasks = proc_ / std::to_string(pid) / "task";
  std::vector<std::string> names =
      member.activity >= kActive && count.budget > 0 ? tasks.list() : std::vector<std::string>();
  std::erase(names, std::to_string(pid));
  if (names.size() > count.budget) {
    std::ranges::rotate(names, names.begin() + static_cast<ptrdiff_t>(turn_ * count.budget % names.size()));
    names.resize(count.budget);
  }
  count.budget -= names.size();
  names.push_back(std::to_string(pid));
  for (const std::string& name : names) {
    const auto stat = read_process_stat(tasks / name);
    if (!stat) {
      continue;
    }
    // Nanoseconds on a CPU, and in the queue for one.
    const std::string schedule = (tasks / name).start_of("schedstat", 128);
    const double scheduled =
        (leading_number(schedule).value_or(0) + leading_number(cut(schedule, " ").second).value_or(0)) / 1e9;
    const Thread thread{scheduled > 0 ? scheduled : stat->cpu_seconds, now};
    // One that is seen for the first time is judged over its life so far.
    const Thread at_birth{0, now - (uptime() - stat->started)};
    const auto known = member.threads.try_emplace(parse_number<unsigned>(name).value_or(0), at_birth).first;
    const Thread before = std::exchange(known->second, thread);
    if (stat->state != 'S' || thread.wanted_seconds > before.wanted_seconds) {
      count.awake.emplace_back(thread.wanted_seconds - before.wanted_seconds + (stat->state == 'D' ? 1 : 0),
                               tasks / name);
    }
    if (now - before.time > 0.1) {
      count.busiest = std::fmax(
          count.busiest, std::clamp((thread.wanted_seconds - before.wanted_seconds) / (now - before.time), 0.0, 1.0));
    }
  }
  constexpr double kLongestUnseen = 60;
  std::erase_if(member.threads, [&](const auto& entry) { return now - entry.second.time > kLongestUnseen; });
}

void ProcessTree::glance() {
  double running = 0;
  double waiting = 0;
  for (const Folder& thread : awake_) {
    const std::string stat = thread.start_of("stat", 64);
    const std::string_view state = std::string_view(stat).substr(stat.rfind(')') + 1, 2);
    running += state == " R" ? 1 : 0;
    waiting += state == " D" ? 1 : 0;
  }
  waiting_sum_ += waiting / std::max(waiting + running, 1.0);
  ++glances_;
}

Values ProcessTree::look(double now) {
  constexpr size_t kThreadsPerLook = 128;
  constexpr size_t kThreadsPerGlance = 24;
  find_members();
  const double seconds = now - std::exchange(last_look_, now);
  const bool is_first = !is_known(seconds);
  Totals growth;
  double anonymous_pages = 0;
  // A parent that reaps a child gets all of its totals, so those of a member that has gone are taken off.
  const auto add = [&](const Totals& totals, double sign) {
    growth.cpu_seconds += sign * totals.cpu_seconds;
    growth.major_faults += sign * totals.major_faults;
    growth.read_bytes += sign * totals.read_bytes;
    growth.write_bytes += sign * totals.write_bytes;
  };
  for (auto entry = members_.begin(); entry != members_.end();) {
    Member& member = entry->second;
    const Folder process = proc_ / std::to_string(entry->first);
    const auto stat = read_process_stat(process);
    add(member.totals, -1);
    if (!stat) {
      entry = members_.erase(entry);
      continue;
    }
    const std::string io = process.start_of("io", 512);
    const Totals totals{stat->cpu_seconds + stat->reaped_cpu_seconds, stat->major_faults,
                        find_number(io, "read_bytes").value_or(0), find_number(io, "write_bytes").value_or(0)};
    const Totals before = std::exchange(member.totals, totals);
    add(totals, 1);
    const bool moves_data =
        totals.read_bytes + totals.write_bytes > before.read_bytes + before.write_bytes || stat->state == 'D';
    member.activity = (is_first ? 0 : (totals.cpu_seconds - before.cpu_seconds) / seconds) + (moves_data ? 1 : 0);
    const std::string memory = process.start_of("statm", 128);
    if (const auto pages = split_words(memory); pages.size() > 2) {
      anonymous_pages += parse_number<double>(pages[1]).value_or(0) - parse_number<double>(pages[2]).value_or(0);
    }
    ++entry;
  }
  ThreadCount count{.budget = kThreadsPerLook};
  for (const unsigned pid : by_activity()) {
    look_at_threads(pid, members_.at(pid), now, count);
  }
  ++turn_;
  std::ranges::stable_sort(count.awake, std::greater(), [](const auto& entry) { return entry.first; });
  awake_.clear();
  for (size_t at = 0; at < std::min(count.awake.size(), kThreadsPerGlance); ++at) {
    awake_.push_back(count.awake[at].second);
  }
  if (glances_ == 0) {
    glance();
  }
  const double io_wait = std::exchange(waiting_sum_, 0) / std::exchange(glances_, 0);
  Values values;
  if (!is_first && !members_.empty() && anonymous_pages > 0) {
    values[Signal::job_cores] = std::max(growth.cpu_seconds, 0.0) / seconds;
    values[Signal::job_major_faults] = std::max(growth.major_faults, 0.0) / seconds;
    values[Signal::job_read_bytes] = std::max(growth.read_bytes, 0.0) / seconds;
    values[Signal::job_write_bytes] = std::max(growth.write_bytes, 0.0) / seconds;
    values[Signal::job_memory] = anonymous_pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / kBytesPerMib;
    values[Signal::job_busiest_thread] = count.busiest;
    values[Signal::job_io_wait] = io_wait;
  }
  return values;
}

std::vector<unsigned> ProcessTree::by_activity() const {
  std::vector<unsigned> pids;
  std::ranges::transform(members_, std::back_inserter(pids), [](const auto& entry) { return entry.first; });
  std::ranges::stable_sort(pids, std::greater(), [&](unsigned pid) { return members_.at(pid).activity; });
  return pids;
}

std::vector<unsigned> ProcessTree::outsiders() const {
  std::vector<unsigned> pids;
  for (const auto& [pid, parent] : parents_) {
    pids.insert(pids.end(), members_.contains(pid) || pid == static_cast<unsigned>(getpid()) ? 0 : 1, pid);
  }
  return pids;
}

}  // namespace gpusleuth
