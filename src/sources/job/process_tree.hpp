#pragma once

#include <map>
#include <set>

#include "base/clock.hpp"
#include "base/files.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {

// A process and all that it starts, those that outlive their parents included.
class ProcessTree {
 public:
  ProcessTree(Folder proc, unsigned root) : proc_(std::move(proc)), root_(root), members_{{root, {}}} {}

  // Takes in a process that another has started for the job, as Docker's daemon does.
  void adopt(unsigned pid);

  // Takes in the children that this process gets after the root, but for the given ones. Call it before the first look.
  void adopt_orphans_of(unsigned reaper, std::vector<unsigned> except) {
    reaper_ = reaper;
    not_orphans_ = std::move(except);
  }

  // Its CPU, I/O and memory signals, over the seconds since the last call.
  Values look(double now);

  // Notes which of the threads that were awake wait for I/O now. No counter holds that without root, so it is
  // sampled: at random moments, since a job whose steps keep time with ours would always be met in one phase.
  void glance();

  [[nodiscard]] bool contains(unsigned pid) const { return members_.contains(pid); }

  struct Acquaintance {
    bool is_member = false;
    bool is_older_than_root = false;
  };
  // Of a process that runs, or that ran until a short while ago. Absent for one that no look has met.
  [[nodiscard]] std::optional<Acquaintance> recall(unsigned pid) const;

  // Finds the processes that have started since the last call. look() does so too.
  void find_members();

  // The most active first.
  [[nodiscard]] std::vector<unsigned> by_activity() const;
  [[nodiscard]] std::vector<unsigned> outsiders() const;

 private:
  struct Thread {
    double wanted_seconds = 0;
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
    bool has_a_past = false;  // it ran before it joined, so its first totals are no growth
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
    Acquaintance acquaintance;
    TimePoint time;
  };
  struct ThreadCount {
    std::vector<std::pair<double, Folder>> awake;  // with how much
    double busiest = kUnknown;
    size_t budget = 0;
  };

  [[nodiscard]] bool is_orphan(unsigned pid, const Process& process) const;
  Totals read_members(double seconds);  // returns their growth
  void look_at_threads(unsigned pid, Member& member, double now, ThreadCount& count) const;

  Folder proc_;
  unsigned root_;
  double root_started_ = 0;
  std::optional<unsigned> reaper_;
  std::vector<unsigned> not_orphans_;
  std::map<unsigned, Member> members_;
  std::map<unsigned, Process> processes_;  // all of the machine's
  std::map<unsigned, Ended> ended_;
  double last_look_ = kUnknown;
  size_t turn_ = 0;
  std::vector<Folder> awake_;
  double waiting_sum_ = 0;
  double glances_ = 0;
};

}  // namespace gpusleuth
