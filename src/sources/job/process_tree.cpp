#include "sources/job/process_tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/clock.hpp"
#include "base/system/process_stat.hpp"
#include "formats/system/key_values.hpp"

namespace gpusleuth {
namespace {

// A sum falls when a process ends that no member reaps. What the others did meanwhile is then not known.
double rate_of(double growth, double seconds) {
  constexpr double kRounding = 0.05;
  if (growth < -kRounding) {
    return kUnknown;
  }
  return std::max(growth, 0.0) / seconds;
}

}  // namespace

void ProcessTree::Totals::add(const Totals& other, double sign) {
  cpu_seconds += sign * other.cpu_seconds;
  major_faults += sign * other.major_faults;
  read_bytes += sign * other.read_bytes;
  write_bytes += sign * other.write_bytes;
}

void ProcessTree::adopt(unsigned pid) { members_.try_emplace(pid, Member{.ran_before_joining = true}); }

bool ProcessTree::is_orphan(unsigned pid, const Process& process) const {
  return process.parent == reaper_ && std::pair(process.started, pid) > std::pair(root_started_, root_) &&
         std::ranges::count(not_orphans_, pid) == 0;
}

// Only a process that is new costs a read, so this stays cheap on a crowded node.
void ProcessTree::find_members() {
  constexpr Duration kRemembered = 10s;
  std::map<unsigned, Process> running;
  std::set<unsigned> newborn;
  for (const std::string& name : proc_.list()) {
    const auto pid = parse_number<unsigned>(name);
    if (!pid) {
      continue;
    }
    if (auto known = processes_.extract(*pid)) {
      running.insert(std::move(known));
    } else if (const auto stat = read_process_stat(proc_ / name)) {
      running[*pid] = {stat->parent, stat->started};
      newborn.insert(*pid);
      ended_.erase(*pid);
    }
  }
  const TimePoint now = Clock::now();
  std::erase_if(ended_, [&](const auto& entry) { return now - entry.second.time > kRemembered; });
  for (const auto& [pid, process] : processes_) {
    ended_.try_emplace(pid, Ended{{members_.contains(pid), process.started < root_started_}, now});
  }
  processes_ = std::move(running);
  if (root_started_ == 0 && processes_.contains(root_)) {
    root_started_ = processes_.at(root_).started;
  }
  // A new member may have children of its own, so this repeats until none is added.
  for (size_t before = 0; before != members_.size();) {
    before = members_.size();
    for (const auto& [pid, process] : processes_) {
      if ((members_.contains(process.parent) || is_orphan(pid, process)) && pid != static_cast<unsigned>(getpid())) {
        members_.try_emplace(pid, Member{.ran_before_joining = !newborn.contains(pid)});
      }
    }
  }
  // The number of a parent that has ended may go to a member next.
  for (auto& [pid, process] : processes_) {
    if (!processes_.contains(process.parent)) {
      process.parent = 0;
    }
  }
}

std::optional<ProcessTree::KnownProcess> ProcessTree::describe(unsigned pid) const {
  if (members_.contains(pid)) {
    return KnownProcess{.is_member = true};
  }
  if (const auto ended = ended_.find(pid); ended != ended_.end()) {
    return ended->second.known;
  }
  if (const auto running = processes_.find(pid); running != processes_.end()) {
    return KnownProcess{.is_older_than_root = running->second.started < root_started_};
  }
  return std::nullopt;
}

// The main thread is always read. Of the others, those of active processes are, as far as the budget goes.
void ProcessTree::read_threads(unsigned pid, Member& member, double now, ThreadCount& count) const {
  constexpr double kActive = 0.2;
  const Folder tasks = proc_ / std::to_string(pid) / "task";
  std::vector<std::string> names;
  if (member.activity >= kActive && count.budget > 0) {
    names = tasks.list();
  }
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
    const Thread at_birth{0, now - (seconds_since_boot() - stat->started)};
    const auto known = member.threads.try_emplace(parse_number<unsigned>(name).value_or(0), at_birth).first;
    const Thread before = std::exchange(known->second, thread);
    if (stat->state != 'S' || thread.wanted_seconds > before.wanted_seconds) {
      double activity = thread.wanted_seconds - before.wanted_seconds;
      if (stat->state == 'D') {
        activity += 1;
      }
      count.awake.emplace_back(activity, tasks / name);
    }
    if (now - before.time > 0.1) {
      count.busiest = std::fmax(
          count.busiest, std::clamp((thread.wanted_seconds - before.wanted_seconds) / (now - before.time), 0.0, 1.0));
    }
  }
  constexpr double kLongestUnseen = 60;
  std::erase_if(member.threads, [&](const auto& entry) { return now - entry.second.time > kLongestUnseen; });
}

void ProcessTree::sample_threads() {
  double running = 0;
  double waiting = 0;
  for (const Folder& thread : awake_) {
    const std::string stat = thread.start_of("stat", 64);
    const std::string_view state = std::string_view(stat).substr(stat.rfind(')') + 1, 2);
    if (state == " R") {
      ++running;
    }
    if (state == " D") {
      ++waiting;
    }
  }
  waiting_sum_ += waiting / std::max(waiting + running, 1.0);
  ++samples_;
}

ProcessTree::Totals ProcessTree::read_members(double seconds) {
  Totals growth;
  for (auto entry = members_.begin(); entry != members_.end();) {
    Member& member = entry->second;
    const Folder process = proc_ / std::to_string(entry->first);
    const auto stat = read_process_stat(process);
    if (!stat) {
      // A parent that reaps a child gets all of its totals.
      growth.add(member.totals, -1);
      ended_[entry->first] = {{.is_member = true}, Clock::now()};
      entry = members_.erase(entry);
      continue;
    }
    // Only root may read this of a zombie.
    const std::string io = process.start_of("io", 512);
    const Totals totals{stat->cpu_seconds + stat->reaped_cpu_seconds, stat->major_faults,
                        find_number(io, "read_bytes").value_or(member.totals.read_bytes),
                        find_number(io, "write_bytes").value_or(member.totals.write_bytes)};
    Totals own;
    if (!std::exchange(member.ran_before_joining, false)) {
      own = totals;
      own.add(member.totals, -1);
    }
    member.totals = totals;
    growth.add(own, 1);
    const bool moves_data = own.read_bytes + own.write_bytes > 0 || stat->state == 'D';
    member.activity = moves_data ? 1 : 0;
    if (is_known(seconds)) {
      member.activity += own.cpu_seconds / seconds;
    }
    const std::string memory = process.start_of("statm", 128);
    const auto pages = split_words(memory);
    if (pages.size() > 2) {
      member.anonymous_pages = parse_number<double>(pages[1]).value_or(0) - parse_number<double>(pages[2]).value_or(0);
    } else {
      member.anonymous_pages = 0;
    }
    ++entry;
  }
  return growth;
}

Values ProcessTree::read(double now) {
  constexpr size_t kThreadsPerRead = 128;
  constexpr size_t kThreadsPerSample = 24;
  find_members();
  const double seconds = now - std::exchange(last_read_, now);
  const Totals growth = read_members(seconds);
  double anonymous_pages = 0;
  for (const auto& [pid, member] : members_) {
    anonymous_pages += member.anonymous_pages;
  }
  ThreadCount count{.budget = kThreadsPerRead};
  for (const unsigned pid : by_activity()) {
    read_threads(pid, members_.at(pid), now, count);
  }
  ++turn_;
  std::ranges::stable_sort(count.awake, std::greater(), [](const auto& entry) { return entry.first; });
  awake_.clear();
  for (size_t at = 0; at < std::min(count.awake.size(), kThreadsPerSample); ++at) {
    awake_.push_back(count.awake[at].second);
  }
  if (samples_ == 0) {
    sample_threads();
  }
  const double io_wait = std::exchange(waiting_sum_, 0) / std::exchange(samples_, 0);
  Values values;
  if (is_known(seconds) && anonymous_pages > 0) {
    values[Signal::job_cores] = rate_of(growth.cpu_seconds, seconds);
    values[Signal::job_major_faults] = rate_of(growth.major_faults, seconds);
    values[Signal::job_read_bytes] = rate_of(growth.read_bytes, seconds);
    values[Signal::job_write_bytes] = rate_of(growth.write_bytes, seconds);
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

std::vector<unsigned> ProcessTree::other_processes() const {
  std::vector<unsigned> pids;
  for (const auto& [pid, process] : processes_) {
    if (!members_.contains(pid) && pid != static_cast<unsigned>(getpid())) {
      pids.push_back(pid);
    }
  }
  return pids;
}

}  // namespace gpusleuth
