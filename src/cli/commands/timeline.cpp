#include "cli/commands/timeline.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "agent/jobs/timeline_folder.hpp"
#include "base/clock.hpp"
#include "base/files.hpp"
#include "cli/flags/option_reader.hpp"

namespace gpusleuth {
namespace {

constexpr std::array kTimelineFlags{Flag{
    "pid", "", "", "PID",
    "The process ID of gpusleuth run, or of any process of its job. You need it only if you run several such jobs"}};

constexpr std::string_view kTimelineFooter =
    R"(The job must have been started with run --timeline or run --timeline-on-request.
The timeline goes into that run's recording and report.

Examples:
  gpusleuth timeline
  gpusleuth timeline --pid 4242)";

constexpr auto kHowToPrepare = "start it with gpusleuth run --timeline or --timeline-on-request";

Result<std::string> find_only_job() {
  std::map<std::string, std::pair<std::string, std::string>> jobs;  // by the folder's name: a process and its path
  for (const std::string& name : Folder("/proc").list()) {
    const auto pid = parse_number<unsigned>(name);
    if (!pid) {
      continue;
    }
    if (const std::string path = find_timeline_folder(*pid); !path.empty() && Folder(path).exists()) {
      jobs.try_emplace(path.substr(path.rfind('/')), name, path);
    }
  }
  if (jobs.empty()) {
    return fail("no job of yours takes requests for a timeline; {}", kHowToPrepare);
  }
  if (jobs.size() > 1) {
    std::vector<std::string> pids;
    std::ranges::transform(jobs, std::back_inserter(pids), [](const auto& job) { return job.second.first; });
    return fail("several jobs take requests, so choose one with --pid: {}", join(pids, ", "));
  }
  return jobs.begin()->second.second;
}

Result<std::string> find_job(const Options& options) {
  if (!options.contains("pid")) {
    return find_only_job();
  }
  const auto pid = parse_count(option_text(options, "pid"));
  if (!pid) {
    return fail_at("--pid", pid.error());
  }
  std::string path = find_timeline_folder(*pid);
  if (path.empty()) {
    return fail("process {} does not belong to a job of yours that takes requests for a timeline; {}", *pid,
                kHowToPrepare);
  }
  return path;
}

Status await_outcome(const Folder& folder) {
  // The watcher checks once a second, unless it is busy with a hang.
  constexpr Duration kLongestWaitForWatcher = 40s;
  constexpr Duration kLongestWait = 150s;
  for (const TimePoint start = Clock::now(); Clock::now() - start < kLongestWait;) {
    std::this_thread::sleep_for(100ms);
    if (const auto problem = folder.read(kTimelineOutcome)) {
      if (problem->empty()) {
        return Status();
      }
      return fail("the timeline could not be captured: {}", *problem);
    }
    if (!folder.exists()) {
      return fail("the job has ended; its report says whether the timeline was captured");
    }
    if (Clock::now() - start > kLongestWaitForWatcher && unlink(folder.path(kTimelineRequest).c_str()) == 0) {
      break;
    }
  }
  return fail("gpusleuth run does not answer; it may have stopped watching the job, as after --duration");
}

Status request_timeline(const Options& options) {
  return find_job(options).and_then([](const std::string& path) {
    const Folder folder(path);
    unlink(folder.path(kTimelineOutcome).c_str());
    return replace_file(folder.path(kTimelineRequest), "", 0600)
        .and_then([&] { return await_outcome(folder); })
        .and_then([] {
          return write_standard_output("The timeline is captured. It goes into the job's recording and report.\n");
        });
  });
}

}  // namespace

Command timeline_command() {
  return {"timeline", "Captures a few seconds of GPU activity from a job that gpusleuth run is watching",
          kTimelineFooter, kTimelineFlags, with_options<request_timeline>};
}

}  // namespace gpusleuth
