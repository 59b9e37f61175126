#pragma once

#include <map>
#include <set>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

// Follows a process and all that it starts, including those that outlive their parents. These are its members. For one
// thread.
class ProcessTree {
 public:
  ProcessTree(Folder proc, unsigned root) : proc_(std::move(proc)), root_(root), members_{{root, {}}} {}

  // Adds a process that another has started for the job, as Docker's daemon does.
  void adopt(unsigned pid);

  // Also adds the children that `reaper` gets after the root has started, except the given ones. Call it before read().
  void adopt_orphans_of(unsigned reaper, std::vector<unsigned> except) {
    reaper_ = reaper;
    not_orphans_ = std::move(except);
  }

  // Returns the members' CPU, I/O and memory signals since the last call. `now` is in seconds. The first call gives
  // none.
  Values read(double now);

  // Samples which of the threads that were awake at the last read() now wait for I/O. No counter holds that without
  // root. Call it at random moments, since a job whose steps keep time with ours would always be met in the same phase.
  void sample_threads();

  [[nodiscard]] bool contains(unsigned pid) const { return members_.contains(pid); }

  struct KnownProcess {
    bool is_member = false;
    bool is_older_than_root = false;
  };

  // Describes a process that runs, or that ran until a short while ago. Absent for one that was never seen.
  [[nodiscard]] std::optional<KnownProcess> describe(unsigned pid) const;

  // Finds the processes that have started since the last call. read() does so too.
  void find_members();

  // The members, the most active first.
  [[nodiscard]] std::vector<unsigned> by_activity() const;

  // The machine's other processes, except our own.
  [[nodiscard]] std::vector<unsigned> other_processes() const;

 private:
  struct Thread {
    double wanted_seconds = 0;  // spent on a CPU or waiting for one
    double time = 0;
  };
  struct Totals {
    double cpu_seconds = 0;
    double major_faults = 0;
    double read_bytes = 0;
    double write_bytes = 0;

    void add(const Totals& other, double sign);
  };
  struct Member {
    bool ran_before_joining = false;  // it ran before it joined, so its first totals are no growth
    Totals totals;
    double activity = 0;  // cores, and 1 more if it reads or writes
    double anonymous_pages = 0;
    std::map<unsigned, Thread> threads;
  };
  struct Process {
    unsigned parent = 0;
    double started = 0;
  };
  struct Ended {
    KnownProcess known;
    TimePoint time;
  };
  struct ThreadCount {
    std::vector<std::pair<double, Folder>> awake;  // with how much
    double busiest = kUnknown;
    size_t budget = 0;
  };

  [[nodiscard]] bool is_orphan(unsigned pid, const Process& process) const;
  Totals read_members(double seconds);  // returns their growth
  void read_threads(unsigned pid, Member& member, double now, ThreadCount& count) const;

  Folder proc_;
  unsigned root_;
  double root_started_ = 0;
  std::optional<unsigned> reaper_;
  std::vector<unsigned> not_orphans_;
  std::map<unsigned, Member> members_;
  std::map<unsigned, Process> processes_;  // all of the machine's
  std::map<unsigned, Ended> ended_;
  double last_read_ = kUnknown;
  size_t turn_ = 0;
  std::vector<Folder> awake_;
  double waiting_sum_ = 0;
  double samples_ = 0;
};

}  // namespace gpusleuth
