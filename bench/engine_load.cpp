// Feeds the embedded analyser the made-up frames of a fleet, and prints what that took as JSON.
//   engine_load GPUS SECONDS [--without-states]
// With that flag the frames lack the states and limits, as an older agent's do.

#include <fmt/core.h>
#include <malloc.h>

#include <protozero/pbf_writer.hpp>

#include <random>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "fleet/streaming/embedded_engine.hpp"

namespace gpusleuth {
namespace {

constexpr int64_t kStartMs = 1767225600000;
constexpr unsigned kGpusInNode = 8;
constexpr unsigned kNodesInJob = 16;
constexpr unsigned kVariants = 3;
constexpr int64_t kSecondsInSpell = 60;

// Training, communication, two kinds of waiting, a pause and a spin.
struct Load {
  double util, sm, tensor, dram, link, cpu;
};
constexpr std::array kLoads{Load{100, 0.88, 0.55, 0.4, 1e9, 0.3},
                            Load{100, 0.45, 0.11, 0.2, 5e10, 0.3},
                            Load{40, 0.33, 0.2, 0.16, 1e9, 0.3},
                            Load{60, 0.5, 0.3, 0.2, 1e9, 0.95},
                            Load{0, 0, 0, 0, 0, 0.05},
                            Load{100, 0.1, 0, 0, 0, 0.1}};

// Every signal that an agent sends of a sound H100, its host and two disks.
Values values_of(EntityKind kind, const Load& load, unsigned variant) {
  using enum Signal;
  Values values;
  for (const SignalInfo& about : kSignals) {
    values[about.signal] = about.kind == kind ? 0 : kUnknown;
  }
  for (const auto& [signal, value] :
       std::initializer_list<std::pair<Signal, double>>{{gpu_util, load.util},
                                                        {graphics_active, load.util / 100},
                                                        {sm_active, load.sm},
                                                        {tensor_active, load.tensor},
                                                        {dram_active, load.dram},
                                                        {nvlink_tx_bytes, load.link},
                                                        {power, 120 + (600 * load.sm) + variant},
                                                        {power_limit, 700},
                                                        {gpu_temp, 60},
                                                        {sm_clock, 1800},
                                                        {fb_used, 60000},
                                                        {fb_total, 81000},
                                                        {pcie_gen, 5},
                                                        {pcie_width, 16},
                                                        {pcie_max_gen, 5},
                                                        {pcie_max_width, 16},
                                                        {temp_margin, 27},
                                                        {fabric_ready, 1},
                                                        {cpu_busy, load.cpu},
                                                        {cpus, 224}}) {
    values[signal] = info(signal).kind == kind ? value : kUnknown;
  }
  return values;
}

std::string frame_of(unsigned node, const Load& load, unsigned variant, bool with_states) {
  fleet::WireFrame frame{fmt::format("gpu-node-{:05}", node), kStartMs, Origin::Kind::simulated};
  const auto add = [&](Entity entity) {
    Values values = values_of(entity.kind, load, variant);
    for (size_t place = kAveragedSignals; place < kSignals.size() && !with_states; ++place) {
      values[static_cast<Signal>(place)] = kUnknown;
    }
    frame.points.push_back({0, std::make_shared<const Entity>(std::move(entity)), values});
  };
  for (unsigned gpu = 0; gpu < kGpusInNode; ++gpu) {
    add({EntityKind::gpu,
         "",
         std::to_string(gpu),
         "NVIDIA H100 80GB HBM3",
         fmt::format("job {}", node / kNodesInJob),
         {{traits::kPci, fmt::format("0000:{:02x}:00.0", gpu * 16)},
          {traits::kUuid, fmt::format("GPU-{:08x}-0000-0000-0000-{:012x}", node, gpu)},
          {traits::kDriver, "570.86.15"},
          {traits::kFirmware, "96.00.74.00.0D"},
          {traits::kUser, "someone"},
          {traits::kTeam, "0"}}});
  }
  add({EntityKind::host});
  add({EntityKind::disk, "", "nvme0n1"});
  add({EntityKind::disk, "", "nvme1n1"});
  return fleet::encode_frame(frame);
}

// Half of the jobs only train. The others change their load every minute.
const Load& load_of(unsigned node, int64_t spell) {
  const unsigned job = node / kNodesInJob;
  std::minstd_rand chance(static_cast<unsigned>((int64_t{job} * 7919) + spell + 1));
  chance.discard(2);
  return kLoads.at(job % 2 == 0 || spell == 0 ? 0 : chance() % kLoads.size());
}

double heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

void measure(unsigned nodes, int64_t seconds, bool with_states) {
  const double heap_before = heap_bytes();
  size_t records = 0;
  fleet::EmbeddedEngine engine(
      [&](const fleet::Record& record) { records += fleet::write_record(record).empty() ? 0U : 1U; });
  std::vector<std::array<std::string, kVariants>> frames(nodes);
  double cpu_seconds = 0;
  for (int64_t second = 0; second < seconds; ++second) {
    const auto variant = static_cast<unsigned>(second % kVariants);
    for (unsigned node = 0; node < nodes; ++node) {
      std::string& frame = frames[node].at(variant);
      frame = second % kSecondsInSpell < kVariants
                  ? frame_of(node, load_of(node, second / kSecondsInSpell), variant, with_states)
                  : std::move(frame);
      // Of a field that stands twice the later counts.
      protozero::pbf_writer(frame).add_int64(3, kStartMs + (second * 1000));
    }
    CpuStopwatch watch;
    for (const auto& variants : frames) {
      engine.observe(variants.at(variant), INT64_MAX / 2).value();
    }
    engine.advance(kStartMs + ((second + 1) * 1000));
    cpu_seconds += watch.lap();
  }
  const auto frame_bytes = frame_of(0, kLoads[0], 0, with_states).size();
  frames = decltype(frames)();
  const double gpus = nodes * kGpusInNode;
  const double heap = heap_bytes() - heap_before;
  const std::string figures = fmt::format(
      R"({{"samples_per_second": {:.0f}, "heap_bytes": {:.0f}, "saved_bytes": {:.0f}, "frame_bytes": {}, "records": {}}})"
      "\n",
      gpus * static_cast<double>(seconds) / cpu_seconds, heap / gpus, static_cast<double>(engine.saved_size()) / gpus,
      frame_bytes, records);
  (void)std::fputs(figures.c_str(), stdout);
}

}  // namespace
}  // namespace gpusleuth

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): a frame that is refused must end the run
  using namespace gpusleuth;
  const bool with_states = argc == 3;
  const bool is_usable = with_states || (argc == 4 && std::string_view(argv[3]) == "--without-states");
  const auto gpus = is_usable ? parse_number<unsigned>(argv[1]) : std::nullopt;
  const auto seconds = is_usable ? parse_number<unsigned>(argv[2]) : std::nullopt;
  if (gpus < kGpusInNode || seconds < 1U) {
    (void)std::fputs("usage: engine_load GPUS SECONDS [--without-states]\n", stderr);
    return 3;
  }
  measure(gpus.value_or(0) / kGpusInNode, seconds.value_or(0), with_states);
}
