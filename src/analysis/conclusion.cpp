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
  std::set<std::string> notes;  // that several hosts may have, and that the report gives once
};

void add_to_totals(const JobPeriod& period, const EntitySummary& summary, Totals& totals) {
  const TimeBreakdown& breakdown = period.breakdown;
  const GpuTrack& track = *period.track;
  const double held = summary.held_seconds;
  if (held <= 0) {
    return;
  }
  for (const auto& [path, tally] : breakdown.tallies) {
    totals.gpus.add(tally.values);
    totals.measures.add(tally.measures);
  }
  totals.held_seconds += held;
  totals.startup_seconds += breakdown.startup_seconds;
  totals.judged_seconds += breakdown.judged_seconds();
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

void summarise(const HostReporter& reporter, Totals& totals) {
  Analysis& analysis = reporter.analysis;
  HostReport& host = analysis.report.hosts.emplace_back(HostReport{.facts = {.host = reporter.host}});
  for (const JobPeriod& period : reporter.periods) {
    const GpuTrack& track = *period.track;
    const EntitySummary& summary = analysis.entities.emplace_back(sum_up(period));
    add_to_totals(period, summary, totals);
    if (period.is_current) {
      const Subject subject = subject_of(*track.entity);
      host.facts.gpus.push_back(
          {.index = subject.gpu, .pci = subject.pci, .uuid = subject.uuid, .model = track.entity->model});
    }
    if (track.windows.last.has(Signal::gpu_temp) && track.windows.whole_seconds > 0 && !reporter.is_too_short) {
      host.layer_results[Layer::gpu].checked = {"readings over time"};
    }
  }
  for (const auto& [key, other] : reporter.track.others) {
    analysis.entities.push_back({*other.entity, other.windows.whole_seconds, other.windows.whole.get().to_values()});
    totals.others.add(other.windows.whole);
  }
  const double host_seconds = reporter.host_alone.judged_seconds();
  totals.judged_seconds += host_seconds;
  if (host_seconds > 0 || reporter.has_gpu_time()) {
    host.layer_results[Layer::app].checked = {"where the time goes"};
  }
  summarise_job(reporter.track, analysis);
  if (!reporter.note.empty() && totals.notes.insert(reporter.note).second) {
    analysis.notes.push_back(reporter.note);
  }
  if (reporter.track.forgotten > 0) {
    analysis.notes.push_back(
        fmt::format("the earliest {} jobs on a GPU are left out; analyse a shorter span", reporter.track.forgotten));
  }
}

void suggest_what_to_record(const Totals& totals, Analysis& analysis) {
  const Values gpu = totals.gpus.get();
  const HostValues host = totals.others.get();
  const auto took = [&](FindingId id) {
    return std::ranges::any_of(analysis.causes,
                               [&](const Cause& cause) { return cause.id == id && cause.share >= 0.1; });
  };
  std::vector<std::string>& to_record = analysis.to_record;
  const bool has_job_readings = host.has(Signal::job_cores);
  const bool starved = took(FindingId::cause_starved);
  if (totals.used_gpus == 0 && !has_job_readings) {
    to_record.emplace_back(
        "the GPUs, with gpusleuth run, or by running nvidia-smi dmon -s pumt -o DT at the same time");
  }
  if (took(FindingId::cause_busy)) {
    to_record.emplace_back(
        "SM, tensor and memory activity (gpusleuth run records them on Hopper and later, and with "
        "--dcgmi-profiling on Volta and later, as does dcgmi dmon -e 1002,1004,1005)");
  }
  if (starved && !has_job_readings) {
    if (host.has(Signal::cpu_busy)) {
      to_record.emplace_back(
          "the job's own threads, with gpusleuth run, since one busy thread does not show in the mean of all CPUs");
    } else {
      to_record.emplace_back("the host, with gpusleuth run, or by running sar -u -r -d -n DEV 1 at the same time");
    }
  }
  if (starved && !gpu.has(Signal::pcie_rx_bytes)) {
    to_record.emplace_back("PCIe traffic (nvidia-smi dmon -s t), to tell copies from other waits");
  }
  if (took(FindingId::cause_underfilled) && !gpu.has(Signal::nvlink_tx_bytes) && totals.used_gpus > 1) {
    to_record.emplace_back("NVLink traffic (dcgmi dmon -e 1011,1012), to tell small kernels from collectives");
  }
  if (totals.used_gpus > 1 && !totals.names_jobs) {
    to_record.emplace_back("which GPUs share a job (--workload, or a workload column), to find stragglers");
  }
  if (has_job_readings && !is_known(analysis.steps)) {
    to_record.emplace_back(
        "the job's steps, with --progress-regex, since utilisation does not show how fast a job runs");
  }
}

}  // namespace

Subject subject_of(const Entity& gpu) {
  const auto index = parse_number<unsigned>(gpu.name);
  // A log may name a GPU by its UUID in place of an index.
  const std::string uuid = index ? gpu.trait(traits::kUuid) : gpu.name;
  return {"gpu", PciAddress::parse(gpu.trait(traits::kPci)), uuid, gpu.model, index};
}

Finding& HostReporter::report(FindingId id, Severity severity, Subject subject, std::string summary,
                              const std::vector<std::string>& evidence, double first, double last) const {
  Finding finding{id, severity,        std::move(subject),           std::move(summary),
                  {}, info(id).remedy, std::string(info(id).action), info(id).layer};
  for (const std::string& text : evidence) {
    finding.evidence.push_back({settings.source, 0, text});
  }
  finding.host = host;
  finding.key = fmt::format("{}@{}", info(id).name, finding.subject.label());
  if (!host.empty()) {
    finding.key.insert(0, host + "/");
  }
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

std::string HostReporter::at(double time) const { return describe_time(settings, analysis.start, time); }

Entity HostReporter::recorded_job() const {
  if (const EntityPointer job = track.job()) {
    return *job;
  }
  return {};
}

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
    const HostReporter reporter{classify_time(host, settings),  settings, name, host, analysis,
                                analysis.report.findings.size()};
    report_faults(reporter);
    report_job_end(reporter);
    report_causes(reporter);
    report_trends(reporter);
    summarise(reporter, totals);
  }
  if (!settings.dated) {
    analysis.start = kUnknown;
  }
  analysis.judged_seconds = totals.judged_seconds;
  analysis.utilization = totals.measures.get()[Measure::util];
  if (totals.held_seconds > 0) {
    analysis.startup_share = totals.startup_seconds / totals.held_seconds;
  }
  // On a watched node the older time has faded, so its sums would make a wrong bill.
  if (settings.timed && !settings.horizon) {
    analysis.cost = cost_of(analysis.entities, settings.prices);
  }
  suggest_what_to_record(totals, analysis);
  return analysis;
}

}  // namespace gpusleuth::analysis
