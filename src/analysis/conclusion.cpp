#include "analysis/conclusion.hpp"

#include "analysis/cost/period_summary.hpp"
#include "base/strings/timestamp.hpp"
#include "base/text.hpp"

namespace gpusleuth::analysis {
namespace {

// Sums over all hosts.
struct Totals {
  double held_seconds = 0;
  double startup_seconds = 0;
  double judged_seconds = 0;  // of GPUs, or of hosts without them
  CompactValueMeans gpus;
  MeasureMeans measures;
  Means<HostValues> others;
  bool names_jobs = false;
  size_t used_gpus = 0;
};

void add_to_totals(const JobPeriod& period, const EntitySummary& summary, Totals& totals) {
  const Ledger& ledger = period.ledger;
  const GpuTrack& track = *period.track;
  const double held = summary.held_seconds;
  if (held <= 0) {
    return;
  }
  for (const auto& [path, tally] : ledger.tallies) {
    totals.gpus.add(tally.values);
    totals.measures.add(tally.measures);
  }
  totals.held_seconds += held;
  totals.startup_seconds += ledger.startup_seconds;
  totals.judged_seconds += ledger.judged_seconds();
  totals.names_jobs = totals.names_jobs || !track.entity->workload.empty();
  ++totals.used_gpus;
}

void summarise_job(const HostTrack& host, Analysis& analysis) {
  // A job takes a moment to exit, and its last step is seen up to a sample late.
  constexpr double kShortestStall = 3;
  const Progress& progress = host.progress;
  if (progress.last > progress.first && progress.last_time > progress.first_time) {
    double end = progress.last_time;
    if (host.life.last_time - end > std::max(kShortestStall, 2 * progress.longest_gap)) {
      end = host.life.last_time;
    }
    analysis.steps = progress.last;
    analysis.steps_per_second = (progress.last - progress.first) / (end - progress.first_time);
  }
  if (is_known(host.life.exit_status) && analysis.exit_status.value_or(0) == 0) {
    analysis.exit_status = static_cast<int>(host.life.exit_status);
  }
}

void summarise(const Draft& draft, Totals& totals) {
  Analysis& analysis = draft.analysis;
  HostReport& host = analysis.report.hosts.emplace_back(HostReport{.facts = {.host = draft.host}});
  for (const JobPeriod& period : draft.periods) {
    const GpuTrack& track = *period.track;
    const EntitySummary& summary = analysis.entities.emplace_back(sum_up(period));
    add_to_totals(period, summary, totals);
    if (period.is_current) {
      const Subject subject = subject_of(*track.entity);
      host.facts.gpus.push_back(
          {.index = subject.gpu, .pci = subject.pci, .uuid = subject.uuid, .model = track.entity->model});
    }
    if (track.windows.last.has(Signal::gpu_temp) && track.windows.whole_seconds > 0 && !draft.is_too_short) {
      host.ladder[Layer::gpu].checked = {"readings over time"};
    }
  }
  for (const auto& [key, other] : draft.track.others) {
    analysis.entities.push_back({*other.entity, other.windows.whole_seconds, other.windows.whole.get().to_values()});
    totals.others.add(other.windows.whole);
  }
  const double host_seconds = draft.host_alone.judged_seconds();
  totals.judged_seconds += host_seconds;
  if (host_seconds > 0 || draft.has_gpu_time()) {
    host.ladder[Layer::app].checked = {"where the time goes"};
  }
  summarise_job(draft.track, analysis);
  if (!draft.note.empty() && std::ranges::count(analysis.notes, draft.note) == 0) {
    analysis.notes.push_back(draft.note);
  }
  if (draft.track.forgotten > 0) {
    analysis.notes.push_back(
        fmt::format("the earliest {} jobs on a GPU are left out; analyse a shorter span", draft.track.forgotten));
  }
}

void say_what_to_record(const Totals& totals, Analysis& analysis) {
  const Values gpu = totals.gpus.get();
  const HostValues host = totals.others.get();
  const auto took = [&](FindingId id) {
    return std::ranges::any_of(analysis.causes,
                               [&](const Cause& cause) { return cause.id == id && cause.share >= 0.1; });
  };
  const auto wish = [&](bool wanted, std::string_view text) {
    analysis.to_record.insert(analysis.to_record.end(), wanted ? 1 : 0, std::string(text));
  };
  const bool starved = took(FindingId::cause_starved);
  wish(totals.used_gpus == 0 && !host.has(Signal::job_cores),
       "the GPUs, with gpusleuth run, or nvidia-smi dmon -s pumt -o DT beside this");
  wish(took(FindingId::cause_busy),
       "SM, tensor and memory activity: gpusleuth run has them from Hopper on, and with --dcgmi-profiling from Volta "
       "(dcgmi dmon -e 1002,1004,1005)");
  wish(starved && !host.has(Signal::job_cores),
       host.has(Signal::cpu_busy)
           ? "the job's own threads, with gpusleuth run: one busy loader hides in the mean of all CPUs"
           : "the host, with gpusleuth run, or sar -u -r -d -n DEV 1 beside this");
  wish(starved && !gpu.has(Signal::pcie_rx_bytes),
       "PCIe traffic (nvidia-smi dmon -s t), to tell copies from other waits");
  wish(took(FindingId::cause_underfilled) && !gpu.has(Signal::nvlink_tx_bytes) && totals.used_gpus > 1,
       "NVLink traffic (dcgmi dmon -e 1011,1012), to tell small kernels from collectives");
  wish(totals.used_gpus > 1 && !totals.names_jobs,
       "which GPUs share a job (--workload, or a workload column), to find stragglers");
  wish(host.has(Signal::job_cores) && !is_known(analysis.steps),
       "the job's steps, with --progress-regex, since utilisation is no speed");
}

}  // namespace

Subject subject_of(const Entity& gpu) {
  const auto index = parse_number<unsigned>(gpu.name);
  return {"gpu", PciAddress::parse(gpu.trait(traits::kPci)), index ? gpu.trait(traits::kUuid) : gpu.name, gpu.model,
          index};
}

Finding& Draft::report(FindingId id, Severity severity, Subject subject, std::string summary,
                       const std::vector<std::string>& evidence, double first, double last) const {
  Finding finding{id, severity,        std::move(subject),           std::move(summary),
                  {}, info(id).remedy, std::string(info(id).action), info(id).layer};
  for (const std::string& text : evidence) {
    finding.evidence.push_back({settings.source, 0, text});
  }
  finding.host = host;
  finding.key = fmt::format("{}{}{}@{}", host, host.empty() ? "" : "/", info(id).name, finding.subject.label());
  if (settings.dated) {
    finding.first = {.time = first};
    finding.last = {.time = last};
  }
  return analysis.report.findings.emplace_back(std::move(finding));
}

std::string describe_time(const Settings& settings, double start, double time) {
  if (settings.dated) {
    return "at " + rfc3339(time);
  }
  return rough_duration(std::max(time - start, 0.0)) + " into the log";
}

std::string Draft::at(double time) const { return describe_time(settings, analysis.start, time); }

Analysis conclude(const Hosts& hosts, const Settings& settings, double first, double last) {
  Analysis analysis{.start = first, .seconds = std::fmax(last - first, 0)};
  // A summary is large, and a fleet has many.
  size_t summaries = 0;
  for (const auto& [name, host] : hosts) {
    summaries += host.finished.size() + host.gpus.size() + host.others.size();
  }
  analysis.entities.reserve(summaries);
  Totals totals;
  for (const auto& [name, host] : hosts) {
    const Draft draft{settle(host, settings), settings, name, host, analysis};
    report_faults(draft);
    report_job_end(draft);
    report_causes(draft);
    report_trends(draft);
    summarise(draft, totals);
  }
  analysis.start = settings.dated ? first : kUnknown;
  analysis.judged_seconds = totals.judged_seconds;
  analysis.utilization = totals.measures.get()[Measure::util];
  if (totals.held_seconds > 0) {
    analysis.startup_share = totals.startup_seconds / totals.held_seconds;
  }
  // What has faded is no bill.
  if (settings.timed && !settings.horizon) {
    analysis.cost = cost_of(analysis.entities, settings.prices);
  }
  say_what_to_record(totals, analysis);
  return analysis;
}

}  // namespace gpusleuth::analysis
