// What the detectors have seen, as findings.

#include "analysis/advice.hpp"
#include "analysis/conclusion.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "model/xid.hpp"

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

std::string vital_signs(const Values& values) {
  std::vector<std::string> parts;
  for (const Signal signal : {Signal::gpu_temp, Signal::sm_clock, Signal::power}) {
    if (values.has(signal)) {
      parts.push_back(fmt::format("{:.0f} {}", values[signal], info(signal).unit));
    }
  }
  const double util = utilization_of(values);
  return join(parts, ", ") + (is_known(util) ? fmt::format(", {:.0f}% busy", util) : "");
}

// Returns the key of a loss from the bus, if there is one.
std::string report_xids(const Draft& draft, const GpuTrack& gpu) {
  std::string loss;
  for (const auto& [code, seen] : gpu.xids.codes) {
    const std::vector evidence{fmt::format("DCGM_FI_DEV_XID_ERRORS {} {} {}",
                                           code == gpu.xids.at_start ? "already holds" : "turns to", code,
                                           draft.at(seen.first))};
    Finding& xid =
        draft.report(Id::gpu_xid, Severity::warning, subject_of(*gpu.entity),
                     fmt::format("Xid {}: {}", code, describe_xid(code).name), evidence, seen.first, seen.last);
    xid.code = code;
    xid.count = seen.count;
    xid.key.insert(xid.key.rfind('@'), fmt::format(":{}", code));
    advise_on_xid(xid, describe_xid(code).remedy);
    // The gauge does not hold the rest of the line, which decides for these.
    if ((code >= 144 && code <= 150) || code == 154) {
      xid.severity = Severity::warning;
      xid.advise(Remedy::inspect, "Pass the kernel log to gpusleuth doctor; the line says whether this is fatal.");
    }
    if (code == 79) {
      loss = xid.key;
      draft
          .report(Id::gpu_fell_off_bus, Severity::critical, subject_of(*gpu.entity), "it has fallen off the bus",
                  evidence, seen.first, seen.last)
          .caused_by = loss;
    }
  }
  return loss;
}

// An exporter drops the series of a GPU that has left the bus.
void report_silence(const Draft& draft, const GpuTrack& gpu) {
  constexpr double kShortestSilence = 300;
  const double last = gpu.windows.last_time();
  const auto peer = std::ranges::find_if(draft.track.gpus, [&](const auto& entry) {
    const double later = entry.second.windows.last_time();
    return later - last >= kShortestSilence && !gpu.windows.is_fresh((last + later) / 2);
  });
  if (peer == draft.track.gpus.end() || !parse_number<unsigned>(gpu.entity->name)) {
    return;
  }
  const std::string text =
      fmt::format("GPU {}'s readings end {}, while GPU {}'s go on", gpu.entity->name, draft.at(last), peer->first);
  if (!gpu.entity->workload.empty() && gpu.entity->workload == peer->second.entity->workload) {
    draft
        .report(Id::gpu_missing, Severity::warning, subject_of(*gpu.entity),
                "its readings end before those of its job's other GPUs", {text}, last, last)
        .advise(Remedy::inspect, "Run gpusleuth doctor on the node.");
  } else {
    draft.analysis.notes.push_back(draft.host.empty() ? text : fmt::format("{}: {}", draft.host, text));
  }
}

void report_leak(const Draft& draft, const Leak& leak, Subject subject, bool on_gpu) {
  constexpr double kWeek = 7 * 86400;
  if (leak.ran_out && draft.settings.horizon) {
    return;
  }
  std::string left = is_known(leak.seconds_left) && draft.settings.timed
                         ? fmt::format(", and will run out in about {}", rough_duration(leak.seconds_left))
                         : "";
  left = leak.ran_out ? ", and was nearly full when it was freed " + draft.at(leak.last) : left;
  Finding& finding =
      draft.report(Id::cause_leak, leak.seconds_left > kWeek ? Severity::info : Severity::warning, std::move(subject),
                   fmt::format("{} grows by {:.0f} MiB an hour while the load does not{}",
                               on_gpu ? "its memory" : "the job's host memory", leak.mib_per_second * 3600, left),
                   {fmt::format("the least that it held rose steadily from {:.0f} to {:.0f} MiB in {}", leak.from_mib,
                                leak.to_mib, rough_duration(leak.last - leak.onset))},
                   leak.onset, leak.last);
  // One job after another may leak on the same GPU.
  const auto earlier = std::ranges::count_if(draft.analysis.causes, [&](const Cause& other) {
    return other.key == finding.key || other.key.starts_with(finding.key + "#");
  });
  finding.key += earlier > 0 ? fmt::format("#{}", earlier + 1) : "";
  Cause cause{finding.key, Id::cause_leak, Blame::code};
  advise({.leaf = on_gpu ? "" : "host_leak", .job = draft.track.job() ? *draft.track.job() : Entity()}, cause);
  finding.action = cause.advice.front();
  draft.analysis.causes.push_back(std::move(cause));
}

}  // namespace

void report_faults(const Draft& draft) {
  const bool only_now = draft.settings.horizon.has_value();
  for (const auto& [name, gpu] : draft.track.gpus) {
    // On a node that is watched, doctor's rules have the Xids from their source.
    const std::string loss = only_now ? "" : report_xids(draft, gpu);
    if (const std::string trouble = gpu.entity->trait(traits::kTrouble);
        !trouble.empty() && !only_now && loss.empty()) {
      const double last = gpu.windows.last_time();
      draft.report(trouble == "lost" ? Id::gpu_fell_off_bus : Id::gpu_driver_error, Severity::critical,
                   subject_of(*gpu.entity), "it no longer answers",
                   {fmt::format("the driver's state for it is '{}' {}", trouble, draft.at(last))}, last, last);
    }
    if (!only_now && loss.empty()) {
      report_silence(draft, gpu);
    }
    if (const Episodes& frozen = gpu.frozen.episodes; only_now ? frozen.active : frozen.count > 0) {
      Finding& finding = draft.report(
          Id::gpu_frozen, Severity::critical, subject_of(*gpu.entity),
          fmt::format("its readings stood still for {}", rough_duration(frozen.seconds)),
          {fmt::format("every sample repeats {}; first {}", vital_signs(frozen.example), draft.at(frozen.first))},
          frozen.first, frozen.last);
      finding.count = frozen.count;
      finding.caused_by = loss;
    }
    if (const Episodes& heat = gpu.heat.episodes; only_now ? heat.active : heat.count > 0) {
      std::vector evidence{fmt::format("first {}; for example {}", draft.at(heat.first), vital_signs(heat.example))};
      const bool slow = heat.example[Signal::sm_clock] <= 0.9 * gpu.heat.best_clock();
      if (gpu.heat.peer_example.has(Signal::gpu_temp)) {
        evidence.push_back("its host's other GPUs at like load: " + vital_signs(gpu.heat.peer_example));
      }
      draft
          .report(Id::gpu_hot, Severity::warning, subject_of(*gpu.entity),
                  fmt::format("it ran hot for {}{}", rough_duration(heat.seconds), slow ? ", and its clock sank" : ""),
                  evidence, heat.first, heat.last)
          .count = heat.count;
    }
  }
}

void report_trends(const Draft& draft) {
  const auto report_drop = [&](const Drop& drop, const std::string& workload, const std::string& what, double last) {
    // Where nobody names the job, the drop may be the next job.
    draft.report(Id::job_slowdown, workload.empty() ? Severity::info : Severity::warning,
                 {"workload", {}, "", workload},
                 fmt::format("it has been {:.0f}% slower since a change {}", 100 * (1 - (drop.after / drop.before)),
                             draft.at(drop.onset)),
                 {fmt::format("{} fell from {:.3g} to {:.3g}", what, drop.before, drop.after)}, drop.onset, last);
  };
  const EntityPointer job = draft.track.job();
  const Progress& progress = draft.track.progress;
  std::set<std::string> slowed;
  const auto report_stop = [&](const std::string& workload, std::string_view what, double seconds, double now) {
    if (seconds > 0 && !workload.empty() && slowed.insert(workload).second) {
      draft
          .report(Id::job_slowdown, Severity::warning, {"workload", {}, "", workload},
                  fmt::format("it has stopped: no {} for {}", what, rough_duration(seconds)),
                  {fmt::format("the last was {}, and no pause before it was half as long", draft.at(now - seconds))},
                  now - seconds, now)
          .action =
          "Dump its stacks (py-spy dump --pid PID): a loader or a mount may hang. If it has ended, give the GPUs back.";
    }
  };
  if (job && progress.last > progress.first) {
    constexpr double kShortestStop = 600;
    const double now = draft.track.others.at({EntityKind::job, ""}).windows.last_time();
    const double gap = now - progress.last_time;
    report_stop(job->workload, "step", gap >= std::max(kShortestStop, 2 * progress.longest_gap) ? gap : 0, now);
  }
  if (const auto drop = progress.speed.lasting(); drop && job && slowed.insert(job->workload).second) {
    report_drop(*drop, job->workload, "steps a second", progress.last_time);
  }
  for (const Stint& stint : draft.stints) {
    const GpuTrack& gpu = *stint.track;
    const bool others_work = std::ranges::any_of(draft.track.gpus, [&](const auto& other) {
      return other.second.entity->workload == gpu.entity->workload && other.second.stopped_seconds() == 0 &&
             other.second.hung_seconds() == 0;
    });
    report_stop(gpu.entity->workload, "work on its GPUs", stint.is_current && !others_work ? gpu.stopped_seconds() : 0,
                gpu.windows.last_time());
    const auto drop = is_known(progress.last) ? std::nullopt : gpu.activity.lasting();
    if (drop && slowed.insert(gpu.entity->workload).second) {
      report_drop(*drop, gpu.entity->workload,
                  fmt::format("GPU {}'s {} in percent", gpu.entity->name,
                              gpu.windows.last.has(Signal::sm_active) ? "SM activity" : "utilisation"),
                  gpu.windows.last_time());
    }
    if (const auto leak = gpu.memory.leak();
        leak && (stint.is_current || leak->seconds_left < leak->last - leak->onset)) {
      report_leak(draft, *leak, subject_of(*gpu.entity), true);
    }
  }
  if (const auto leak = draft.track.job_memory.leak(); leak && job) {
    report_leak(draft, *leak, {"workload", {}, "", job->workload}, false);
  }
}

}  // namespace gpusleuth::analysis
