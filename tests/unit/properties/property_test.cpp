#include "property.hpp"
#include "agent/sampling/cpu_budget.hpp"
#include "analysis/live/event_counter.hpp"
#include "base/strings/unicode.hpp"
#include "formats/metrics/dcgmi.hpp"
#include "formats/settings/exporter_config.hpp"
#include "formats/system/amd_sysfs.hpp"
#include "formats/system/cgroup.hpp"
#include "formats/system/gpu_metrics.hpp"
#include "formats/system/kernel_log.hpp"
#include "formats/system/mounts.hpp"
#include "formats/system/procfs.hpp"
#include "outputs/metrics/exposition.hpp"
#include "support.hpp"

namespace gpusleuth {
namespace {

TEST(Property, TheCeilingHoldsWhateverTheCosts) {
  EXPECT_TRUE(holds([](const std::vector<uint16_t>& costs) {
    std::vector<Demand> demands;
    demands.reserve(costs.size());
    for (const uint16_t cost : costs) {
      demands.push_back({cost * 1e-5, cost % 3 == 0 ? 0.1 : 1, cost % 7 == 0});
    }
    const std::vector<double> periods = plan_periods(demands, kDefaultCpuBudget);
    double usage = 0;
    for (size_t i = 0; i < demands.size(); ++i) {
      RC_ASSERT(periods[i] >= demands[i].wanted_seconds);
      usage += demands[i].cost_seconds / periods[i];
    }
    RC_ASSERT(usage <= kCpuCeiling);
  }));
}

TEST(Property, InAnyOrderTwoReportsOfTheSameXidsCountOnce) {
  EXPECT_TRUE(holds([](const std::vector<bool>& from_nvml) {
    EventCounter ledger(5min, false);
    Frame frame{.gpus = {make_gpu(0)}};
    for (const bool nvml : from_nvml) {
      frame.events = {{.pci = frame.gpus[0].identity.pci,
                       .code = 31,
                       .origin = nvml ? EventOrigin::nvml : EventOrigin::kernel_log}};
      ledger.observe(frame);
    }
    ledger.annotate(frame);
    const auto most = std::max(std::count(from_nvml.begin(), from_nvml.end(), true),
                               std::count(from_nvml.begin(), from_nvml.end(), false));
    RC_ASSERT(value_of(frame.gpus[0].samples, Metric::gpu_xid_errors, {"31"}).value_or(0) == static_cast<double>(most));
  }));
}

TEST(Property, NoLabelValueEscapesItsQuotes) {
  EXPECT_TRUE(holds([](const std::string& value) {
    std::string labels;
    exposition::append_label(labels, "x", "v" + value);
    RC_ASSERT(valid_utf8(labels) == labels && !contains(labels, "\n"));
    size_t quotes = 0;
    for (size_t at = 0; at < labels.size(); at += labels[at] == '\\' ? 2U : 1U) {
      quotes += labels[at] == '"' ? 1U : 0U;
    }
    RC_ASSERT(quotes == 2U);
  }));
}

// Under the sanitizers this also finds any read out of bounds.
TEST(Property, DamagedInputGivesAnErrorOrFiniteValues) {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma)
  const std::vector<std::string> seeds{
      MetricsTable(7, 2208).bytes(),
      MetricsTable(9, 8).tagged(0, 2, {70}).tagged(29, 8, {1, 2, 3}).bytes(),
      "4,1,2,-;NVRM: Xid (PCI:0000:07:00 GPU-I:11): 94, x\nnvswitch0: SXid (PCI:0000:a1:00.0): 1, Fatal, y",
      "cpu 1 2 3 4 5 6 7 8\nMemTotal: 5 kB\nsome avg10=1.0 total=5\n 8 0 sda 1 2 3 4 5 6 7 8 9 10 11\n",
      "device a:/b mounted on /c\\040 with fstype nfs\n\tbytes: 1 2 3 4 5 6\n\tper-op statistics\n\tREAD: 1 2 3 4 5 6 "
      "7 8\n",
      "DCGM_FI_DEV_GPU_TEMP, gauge, \"a, b\"\n#Entity GRACT\nGPU 0 0.5\nsimd_count 4\n1: 5Mhz *\n0::/a\n1 2 8:1 / "
      "/a\\04 rw - x y",
      "version: 2\nmetrics:\n  - fields:\n    - {name: DCGM_FI_DEV_GPU_TEMP, prometheus_type: gauge}\n"};
  // NOLINTEND(bugprone-suspicious-missing-comma)
  EXPECT_TRUE(holds([&](uint16_t choice, uint16_t length, const std::vector<uint16_t>& damage) {
    std::string text = seeds[choice % seeds.size()];
    for (size_t i = 0; i < std::min<size_t>(damage.size(), 4); ++i) {
      text[damage[i] % text.size()] = static_cast<char>(damage[i] >> 8U);
    }
    text.resize(length % 2 == 0 ? text.size() : length % text.size());
    Samples samples;
    DmonParser dmon;
    for (const std::string_view line : split_lines(text)) {
      (void)parse_kernel_message(parse_kmsg_record(line).value_or(KmsgRecord{.message = line}).message);
      (void)dmon.feed(line);
    }
    for (const auto parse : {parse_proc_stat, parse_meminfo, parse_net_dev, parse_loadavg}) {
      (void)parse(text, samples);
    }
    (void)parse_diskstats(text, [](std::string_view /*name*/) { return true; }, samples);
    parse_mountstats(text, samples);
    (void)std::tuple(GpuMetrics::parse(text), parse_mountinfo(text), parse_pressure(text), parse_kfd_node(text),
                     parse_dpm_clocks(text), parse_bad_pages(text), parse_cgroup_membership(text));
    for (const std::string& message :
         {error_of(parse_counters_csv(text, "f")), error_of(parse_exporter_config(text, "f"))}) {
      RC_ASSERT(message == "no error" || message.starts_with("f:"));
    }
    RC_ASSERT(std::ranges::all_of(samples, [](const Sample& sample) { return std::isfinite(sample.value); }));
  }));
}

}  // namespace
}  // namespace gpusleuth
