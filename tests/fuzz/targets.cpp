#include "targets.hpp"

#include <sys/mman.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <deque>
#include <stdexcept>

#include "acting/node_record.hpp"
#include "analysis/cost/prices.hpp"
#include "analysis/profile/profile_report.hpp"
#include "analysis/serving/server_track.hpp"
#include "analysis/state/state_archive.hpp"
#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"
#include "base/system/fd.hpp"
#include "client/url.hpp"
#include "diagnosis/diagnoser.hpp"
#include "fleet/exporter_points.hpp"
#include "fleet/streaming/monitors.hpp"
#include "formats/cluster/cluster_json.hpp"
#include "formats/cluster/pod_resources.hpp"
#include "formats/cluster/slurm_answers.hpp"
#include "formats/cluster/squeue_accounts.hpp"
#include "formats/collectives/ras.hpp"
#include "formats/metrics/dcgmi.hpp"
#include "formats/metrics/prometheus_reply.hpp"
#include "formats/serving/server_metrics.hpp"
#include "formats/serving/server_settings.hpp"
#include "formats/settings/baseline_file.hpp"
#include "formats/settings/exporter_config.hpp"
#include "formats/settings/host_list.hpp"
#include "formats/settings/option_values.hpp"
#include "formats/settings/web_config.hpp"
#include "formats/system/amd_sysfs.hpp"
#include "formats/system/cgroup.hpp"
#include "formats/system/gpu_metrics.hpp"
#include "formats/system/kernel_log.hpp"
#include "formats/system/mounts.hpp"
#include "formats/system/process_cgroup.hpp"
#include "formats/system/procfs.hpp"
#include "formats/system/socket_table.hpp"
#include "intake/diagnose_inputs.hpp"
#include "intake/job_profiles.hpp"
#include "model/billing/bill_json.hpp"
#include "model/readings/counter.hpp"
#include "model/readings/device_selector.hpp"
#include "outputs/cost/bill_report.hpp"
#include "stacks/line_table.hpp"
#include "store/recording/chunk.hpp"
#include "store/recording/stack_rows.hpp"
#include "store/redactor.hpp"

namespace gpusleuth {
namespace {

void require(bool holds, const char* claim) {
  if (!holds) {
    throw std::logic_error(claim);
  }
}

Result<Intake> intake_of(std::string_view bytes) {
  Fd file(memfd_create("input", MFD_CLOEXEC));
  require(pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes), "the input can be written");
  Intake intake({});
  return intake.add_file("input", std::move(file)).map([&] { return std::move(intake); });
}

bool judge_saved(std::string_view bytes) {
  const auto analysis = intake_of(bytes).and_then([](Intake intake) { return diagnose_inputs(intake, {}); });
  if (!analysis) {
    return false;
  }
  const Report& report = analysis->report;
  for (const Finding& finding : report.findings) {
    require(!finding.summary.empty() && !finding.action.empty(), "a finding says what it is and what to do");
    require(
        finding.severity == Severity::info || report.verdict == Verdict::warning || report.verdict == Verdict::critical,
        "the verdict shows every alarm");
  }
  return !report.hosts.empty();
}

bool read_ras(std::string_view bytes) {
  return std::ranges::max({parse_ras_answer("FILE", bytes).has_value(), judge_saved(bytes)});
}

bool play_log(std::string_view bytes) {
  auto intake = intake_of(bytes);
  double latest = kUnknown;
  const auto check = [&](const Point& point) {
    require(point.entity && std::isfinite(point.time), "a point has an entity and a time");
    require(!(point.time < latest - 1), "points come in order of time");
    require(
        std::ranges::none_of(kSignals, [&](const SignalInfo& about) { return std::isinf(point.values[about.signal]); }),
        "no reading is infinite");
    latest = std::fmax(latest, point.time);
  };
  if (!intake || !intake->series().play([&] { latest = kUnknown; }, check)) {
    return false;
  }
  (void)std::pair(intake->series().notes(), intake->finish());
  return is_known(latest);
}

// The checksum would stop nearly every change, so the bytes are what lies behind it.
bool decode_chunk(std::string_view payload) {
  static ChunkCodec codec;
  std::string frame(ZSTD_compressBound(payload.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), payload.data(), payload.size(), 1));
  const auto chunk = ChunkCodec::decode(frame);
  if (chunk && std::ranges::all_of(chunk->columns, [](const Chunk::Column& column) {
        return std::ranges::any_of(column.values, is_known);
      })) {
    const auto again =
        codec.encode(*chunk).and_then([](const std::string& bytes) { return ChunkCodec::decode(bytes); });
    require(again && again->times == chunk->times && *again->entity == *chunk->entity &&
                again->columns.size() == chunk->columns.size(),
            "a chunk comes back");
  }
  return chunk.has_value();
}

bool read_settings(std::string_view bytes) {
  const auto is_read = [](const auto& result) {
    require(result || result.error().message.starts_with("FILE"), "an error names its file");
    return result.has_value();
  };
  return std::ranges::max({is_read(parse_counters_csv(bytes, "FILE")), is_read(parse_exporter_config(bytes, "FILE")),
                           is_read(parse_web_config(bytes, "FILE"))});
}

bool read_baseline(std::string_view bytes) { return parse_baseline(bytes, "FILE").has_value(); }

bool read_system_files(std::string_view text) {
  KernelMessages messages;
  DmonParser dmon;
  ProcessOwner owner = parse_process_cgroup(text);
  for (const std::string_view line : split_lines(text)) {
    (void)messages.parse(parse_kmsg_record(line).value_or(KmsgRecord{.message = line}).message);
    (void)std::tuple(dmon.feed(line), parse_dcgm_instance(line), count_cpu_list(line), parse_cpu_max(line),
                     parse_memory_limit(line), read_container_log_name(line, owner), parse_device_id(line));
    (void)std::tuple(parse_duration(line, 1s), parse_percent(line), parse_host_port(line), parse_timestamp(line),
                     DeviceSelector::parse(line), PciAddress::parse_short(line));
    (void)std::tuple(parse_boolean(line), parse_prices(line), parse_dialects(line), doctor::parse_ignore_rules(line));
  }
  Samples samples;
  for (const auto parse : {parse_proc_stat, parse_meminfo, parse_vmstat, parse_net_dev, parse_loadavg}) {
    (void)parse(text, samples);
  }
  (void)parse_diskstats(text, [](std::string_view /*name*/) { return true; }, samples);
  parse_mountstats(text, samples);
  (void)std::tuple(GpuMetrics::parse(text), parse_mountinfo(text), parse_pressure(text), parse_kfd_node(text),
                   parse_dpm_clocks(text), parse_bad_pages(text), parse_cgroup_membership(text),
                   parse_device_lines(text), parse_listening_sockets(text), parse_outward_address(text, text),
                   parse_server_command(text));
  return !samples.empty();
}

bool read_cluster_answers(std::string_view bytes) {
  if (const auto record = acting::read_record(bytes)) {
    const auto again = acting::read_record(acting::write_record(*record));
    require(!again || *again == *record, "a node's record is read back as it was");
  }
  return std::ranges::max({parse_pod(bytes).has_value(), parse_resource_slices(bytes).has_value(),
                           parse_nodes(bytes).has_value(), parse_pods(bytes).has_value(), !parse_refusal(bytes).empty(),
                           !parse_slurm_nodes(bytes).empty(), parse_slurm_job(bytes, "12").has_value(),
                           !parse_container_name(bytes).empty(), parse_pod_resources(bytes).has_value()});
}

bool rewrite_text(std::string_view bytes) {
  const std::string shown = printable(bytes);
  require(shown == valid_utf8(shown) && std::ranges::none_of(shown, [](unsigned char c) { return c < ' '; }),
          "what is printable is UTF-8 without control characters");
  const std::string decoded = decode_saved_text(bytes);
  require(decoded == valid_utf8(decoded), "decoded text is UTF-8");
  Redactor redactor{Folder("/nonexistent")};
  redactor.learn_from(bytes);
  return redactor.redact(bytes) != bytes;
}

// Its first half stands for an earlier scrape.
bool follow_server(std::string_view text) {
  ServerTrack track;
  track.add_scrape(parse_server_scrape(text.substr(0, text.size() / 2)), 0, "FILE");
  track.add_scrape(parse_server_scrape(text), 1, "FILE");
  require(!(track.totals().generated_tokens < 0), "a counter never falls");
  return track.to_log().kind.has_value();
}

bool read_exporter_scrape(std::string_view text) {
  fleet::ExporterPoints points({"job", {"label_team"}});
  std::deque<fleet::ExporterPoints::Binding> bindings;
  read_scrape(text, fleet::is_of_gpu_points, [&](const ScrapedSample& sample) {
    require(std::isfinite(sample.value), "a sample is a number");
    if (auto binding = points.bind(sample.name, sample.labels, fleet::host_named_by(sample.labels))) {
      fleet::ExporterPoints::put(bindings.emplace_back(std::move(*binding)), sample.value);
    }
  });
  points.flush(0, [](const Point& point) { require(point.entity != nullptr, "a point has an entity"); });
  return !bindings.empty();
}

bool read_saved_bill(std::string_view text) {
  const auto bill = read_bill(text);
  if (bill) {
    MonthlyBill sum;
    sum.add(*bill);
    require(bill_as_csv(sum).ends_with('\n') && !bill_as_text(sum, {}).empty() && !write_bill(sum).empty(),
            "a bill that is read can be shown");
  }
  return bill.has_value();
}

bool read_squeue_account(std::string_view text) {
  return !is_slurm_job_id(text) && parse_squeue_account(text, "17").has_value();
}

bool read_prometheus_reply(std::string_view json) { return parse_prometheus_reply(json).has_value(); }

bool read_host_list(std::string_view text) {
  const auto names = expand_host_list(text);
  if (names && !names->empty()) {
    require(std::ranges::none_of(*names, &std::string::empty), "a host has a name");
    (void)parse_url(names->back());
  }
  return names.has_value();
}

// The state and the parts that it leads to must be readable again.
bool follow_frame(std::string_view frame) {
  const auto head = fleet::check_frame(frame);
  if (!head) {
    return false;
  }
  const int64_t end_ms = fleet::end_of_period(head->time_ms);
  const auto step = fleet::advance_host(head->host, "", std::array{frame}, end_ms);
  require(step && fleet::advance_host(head->host, step->state, {}, step->wake_ms), "a frame that passes is taken");
  for (const fleet::Keyed& part : step->parts) {
    require(fleet::advance_job(part.key, "", std::array<std::string_view, 1>{part.value}, end_ms).has_value(),
            "a part is taken");
  }
  return true;
}

bool read_fleet_record(std::string_view text) { return fleet::read_record(text).has_value(); }

void mend_checksum(std::span<char> sealed) {
  if (sealed.size() >= sizeof(uint64_t)) {
    const uint64_t sum = analysis::checksum_of({sealed.data(), sealed.size() - sizeof(uint64_t)});
    std::memcpy(sealed.last(sizeof sum).data(), &sum, sizeof sum);
  }
}

// The checksums would stop nearly every change. What is loaded is not run: only they vouch for its meaning.
bool load_stream_state(std::string_view bytes) {
  // A host's state starts with its version and the size of the analyser's, which has a checksum of its own.
  // From version 2 a byte stands before a size that is so large.
  const size_t size_at = sizeof(uint32_t) + (bytes.starts_with('\1') ? 0 : 1);
  const size_t start = size_at + sizeof(uint64_t);
  std::string state(bytes);
  mend_checksum(state);
  const bool is_of_job = fleet::JobMonitor("job").load(state) || fleet::decode_job_part(state);
  if (uint64_t size = 0; state.size() > start) {
    std::memcpy(&size, &state[size_at], sizeof size);
    mend_checksum(std::span(state).subspan(start, std::min(size, state.size() - start)));
    mend_checksum(state);
  }
  return fleet::HostMonitor("host").load(state) || is_of_job;
}

// The bytes are a row before its compression. It is given several times, so that it gets past a job's warm-up.
bool judge_stack_row(std::string_view bytes) {
  StackRow row{.data = std::string(ZSTD_compressBound(bytes.size()), '\0')};
  row.data.resize(ZSTD_compress(row.data.data(), row.data.size(), bytes.data(), bytes.size(), 1));
  JobProfiles profiles;
  for (const int64_t kind : {0, 0, 0, 0, 1}) {
    row = {kind, row.last_ms, row.last_ms + 3000, row.data};
    (void)decode_stack_row(row).map([&](const StackRecord& record) { profiles.add(record); });
  }
  Analysis analysis;
  return !analysis::report_profiles(profiles.profiles(), "", analysis).empty();
}

bool read_line_table(std::string_view bytes) {
  bool has_lines = false;
  for (const unsigned minor_version : {9U, 10U, 11U}) {
    const stacks::LineTable table(bytes, minor_version, 1);
    require(table.line_at(UINT32_MAX) == 0, "a table ends");
    has_lines = table.line_at(0) > 0;
  }
  return has_lines;
}

constexpr auto kTargets = std::to_array<FuzzTarget>({
    {"paste", "doctor", judge_saved},
    {"bundle", "bundle-1.json", judge_saved},
    {"flight", "flight", judge_saved},
    {"trace", "traces", judge_saved},
    {"ras", "ras", read_ras},
    {"series", "series", play_log},
    {"chunk", "chunk-1.bin", decode_chunk},
    {"stack_row", "stack-row-2.bin", judge_stack_row},
    {"settings", "settings", read_settings},
    {"baseline", "baseline-1.json", read_baseline},
    {"system", "system", read_system_files},
    {"cluster", "cluster", read_cluster_answers},
    {"text", "system", rewrite_text},
    {"scrape", "fleet/scrape.txt", read_exporter_scrape},
    {"server", "doctor/serving.txt", follow_server},
    {"prometheus", "fleet/range.json", read_prometheus_reply},
    {"bill", "bill-1.json", read_saved_bill},
    {"squeue", "system/squeue-accounts.txt", read_squeue_account},
    {"line_table", "stacks", read_line_table},
    {"hosts", "fleet/hosts.txt", read_host_list},
    {"frame", "stream/frame-1.bin", follow_frame},
    {"record", "stream/record-1.json", read_fleet_record},
    {"host_state", "stream/host-3.bin", load_stream_state},
    {"first_host_state", "stream/host-1.bin", load_stream_state},
    {"job_state", "stream/job-1.bin", load_stream_state},
});

}  // namespace

std::span<const FuzzTarget> fuzz_targets() { return kTargets; }

}  // namespace gpusleuth
