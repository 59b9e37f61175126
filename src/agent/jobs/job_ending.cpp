#include "agent/jobs/job_ending.hpp"

#include <csignal>
#include <thread>

#include "base/system/process_stat.hpp"
#include "sources/job/process_tree.hpp"

namespace gpusleuth {
namespace {

std::optional<ProcessStat> stat_of(unsigned pid) { return read_process_stat(Folder(fmt::format("/proc/{}", pid))); }

bool runs_below(unsigned pid, unsigned ancestor) {
  constexpr size_t kDeepest = 256;
  std::optional<ProcessStat> stat = stat_of(pid);
  if (!stat || stat->state == 'Z') {
    return false;
  }
  for (size_t depth = 0; stat && stat->parent != ancestor && depth < kDeepest; ++depth) {
    stat = stat_of(stat->parent);
  }
  return stat && stat->parent == ancestor;
}

}  // namespace

void end_hung_job(const JobLink& job, std::span<const unsigned> pids) {
  constexpr Duration kGrace = 10s;
  ProcessTree tree(Folder("/proc"), job.pid);
  tree.adopt_orphans_of(job.launcher, job.helpers);
  std::ranges::for_each(pids, [&](unsigned pid) { tree.adopt(pid); });
  // Returns how many processes got the signal. Signal 0 only counts them.
  const auto send = [&](int signal) {
    tree.find_members();
    return std::ranges::count_if(tree.by_activity(), [&](unsigned pid) {
      return runs_below(pid, job.launcher) && kill(static_cast<pid_t>(pid), signal) == 0;
    });
  };
  job.note_end_for_hang();
  send(SIGTERM);
  send(SIGCONT);
  for (const TimePoint deadline = Clock::now() + kGrace; send(0) > 0 && Clock::now() < deadline;) {
    std::this_thread::sleep_for(100ms);
  }
  send(SIGKILL);
}

}  // namespace gpusleuth
