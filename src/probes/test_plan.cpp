#include "probes/test_plan.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "model/hardware/gpu_models.hpp"
#include "probes/copy_probe.hpp"
#include "probes/test_subjects.hpp"

namespace gpusleuth {
namespace {

using Kind = TestStep::Kind;

struct Source {
  std::string_view tool;
  std::string_view where;
};

constexpr auto kSources = std::to_array<Source>({
    {"dcgmi", "datacenter-gpu-manager"},
    {"nvbandwidth", "github.com/NVIDIA/nvbandwidth"},
    {"p2pBandwidthLatencyTest", "github.com/NVIDIA/cuda-samples"},
    {"ib_write_bw", "perftest"},
    {"mpirun", "Open MPI, or pass --launcher srun"},
});

// ssh and mpirun start with an environment of their own.
Words variables_to_pass() {
  Words variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if ((text.starts_with("NCCL_") && !text.starts_with("NCCL_DEBUG")) || text.starts_with("LD_LIBRARY_PATH=")) {
      variables.emplace_back(text);
    }
  }
  return variables;
}

class Planner {
 public:
  Planner(const Facts& node, const TestSettings& settings, TestPlan& plan)
      : node_(node),
        settings_(settings),
        plan_(plan),
        count_(static_cast<unsigned>(plan.gpus.size())),
        is_amd_(count_ > 0 && plan.gpus.front().vendor == Vendor::amd) {}

  void plan_copies() {
    if (is_amd_) {
      note(Layer::pcie, "the built-in copies need CUDA");
    }
    if (count_ == 0 || is_amd_) {
      return;
    }
    add_probe(Layer::gpu, "memory", 2s * count_);
    add_diagnostic(Layer::gpu, "1", 15s, 5min);
    if (settings_.thorough) {
      add_diagnostic(Layer::gpu, "3", 15min, 60min);
    }
    add_probe(Layer::pcie, "host", 2s * count_);
    add_tool(Layer::pcie, "nvbandwidth-host", "nvbandwidth",
             {"-t", "host_to_device_memcpy_ce", "device_to_host_memcpy_ce"}, 5s * count_);
    add_diagnostic(Layer::pcie, "pcie", 2min, 15min);
    if (count_ > 1) {
      add_probe(Layer::p2p, "peer", (1s * count_) + (500ms * count_ * (count_ - 1)));
      add_tool(Layer::p2p, "nvbandwidth-peer", "nvbandwidth", {"-t", "device_to_device_memcpy_write_ce"},
               1s * count_ * count_);
      add_tool(Layer::p2p, "p2p-sample", "p2pBandwidthLatencyTest", {}, 1s * count_ * count_);
    }
  }

  void plan_one_node() {
    if (count_ < 2) {
      return;
    }
    if (add_collective(Layer::nccl, "") && !describe_model(plan_.gpus.front().model).consumer) {
      add_collective(Layer::nccl, "NCCL_P2P_DISABLE=1");
    }
  }

  void plan_network(const std::vector<RdmaPort>& ports) {
    if (settings_.peer) {
      add_peer_check();
    } else if (!ports.empty()) {
      note(Layer::rdma, "the cables and switches carry no test without --peer");
    }
    std::ranges::for_each(ports, [&](const RdmaPort& port) { add_rdma(port, nullptr); });
    for (const RdmaPort& port : ports) {
      if (const auto near = nearest_gpu(node_, plan_.gpus, port)) {
        add_rdma(port, &plan_.gpus[*near]);
      } else if (count_ > 0) {
        note(Layer::gdr, "a NIC that shares no PCIe switch with a GPU is not tried from GPU memory");
      }
    }
    if (settings_.peer && count_ > 0 && add_collective(Layer::nccl_multi, "") && !ports.empty()) {
      add_collective(Layer::nccl_multi, "NCCL_IB_DISABLE=1");
    }
  }

 private:
  void note(Layer layer, std::string_view text) { plan_.gaps.emplace_back(Gap{layer}).text = text; }

  TestStep& add(TestStep step) {
    step.limit = settings_.limit.value_or(step.limit);
    return plan_.steps.emplace_back(std::move(step));
  }

  [[nodiscard]] std::string find(std::string_view tool, TestStep& step) const {
    std::string path = find_tool(tool, settings_.tools);
    if (path.empty()) {
      const auto* source = std::ranges::find(kSources, tool, &Source::tool);
      const std::string_view tests = is_amd_ ? "github.com/ROCm/rccl-tests" : "github.com/NVIDIA/nccl-tests";
      step.skipped = fmt::format("{} is not installed: get {}", tool, source != kSources.end() ? source->where : tests);
    }
    return path;
  }

  // Numbers mean the same on a like peer, and UUIDs leave no doubt here.
  [[nodiscard]] Words showing(const std::vector<GpuFacts>& gpus, bool by_number) const {
    Words names;
    for (const GpuFacts& gpu : gpus) {
      names.push_back(by_number || is_amd_ || gpu.uuid.empty() ? std::to_string(runtime_number(node_, gpu, settings_))
                                                               : gpu.uuid);
    }
    if (is_amd_) {
      return Words{
          "env", "-u", "HIP_VISIBLE_DEVICES", "-u", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES=" + join(names, ",")};
    }
    return Words{"env", "CUDA_DEVICE_ORDER=PCI_BUS_ID", "CUDA_VISIBLE_DEVICES=" + join(names, ",")};
  }

  [[nodiscard]] std::string indexes() const {
    std::vector<unsigned> all;
    std::ranges::transform(plan_.gpus, std::back_inserter(all),
                           [](const GpuFacts& gpu) { return gpu.index.value_or(0); });
    return join(all, ",");
  }

  void add_probe(Layer layer, const std::string& kind, Duration expected) {
    std::error_code ignored;
    const Words command{std::filesystem::read_symlink("/proc/self/exe", ignored).string(),
                        std::string(kProbeCommand),
                        "--kind=" + kind,
                        "--gpus=" + indexes(),
                        fmt::format("--of={}", node_.listed_gpus()),
                        "--root=" + settings_.root};
    add({layer, Kind::probe, kind + "-copies", showing(plan_.gpus, false) + command, expected + 2s, 1min});
  }

  void add_tool(Layer layer, const std::string& name, std::string_view tool, const Words& arguments,
                Duration expected) {
    TestStep& step = add({layer, Kind::tool, name, {}, expected, 10min});
    step.command = showing(plan_.gpus, false) + Words{find(tool, step)} + arguments;
  }

  void add_diagnostic(Layer layer, const std::string& level, Duration expected, Duration limit) {
    TestStep& step = add({layer, Kind::tool, "dcgmi-diag-" + level, {}, expected, limit});
    step.command = Words{find("dcgmi", step), "diag", "-r", level} +
                   (count_ < node_.listed_gpus() ? Words{"-i", indexes()} : Words());
    // Its host engine does the work, and may see and number GPUs that are hidden from us.
    const auto on_bus = std::ranges::count_if(
        node_.pci, [](const auto& entry) { return entry.second.role == PciDevice::Role::nvidia_gpu; });
    if (step.skipped.empty() && static_cast<size_t>(on_bus) > node_.listed_gpus()) {
      step.skipped = "dcgmi would load GPUs that are hidden from us";
    }
  }

  // Returns whether it can run.
  bool add_collective(Layer layer, const std::string& control) {
    const bool across = layer == Layer::nccl_multi;
    TestStep& step =
        add({.layer = layer,
             .kind = Kind::collective,
             .name = fmt::format("all-reduce{}{}", across ? "-across" : "", control.empty() ? "" : "-control"),
             .expected = across ? 1min : 30s,
             .limit = 5min,
             .control = control,
             .ranks = across ? 2 * count_ : count_,
             .needs_peer = across});
    std::string program = across ? find_tool("all_reduce_perf_mpi", settings_.tools) : "";
    if (program.empty()) {
      program = find("all_reduce_perf", step);
    }
    if (across && settings_.peer && settings_.peer->launcher != "srun" && step.skipped.empty()) {
      (void)find("mpirun", step);
    }
    Words variables =
        (across ? variables_to_pass() : Words()) + Words{"NCCL_DEBUG=INFO", "NCCL_DEBUG_FILE=/dev/stdout"};
    Words arguments{"-b", "8", "-e", "1G", "-f", "2", "-g", std::to_string(count_)};
    if (!control.empty()) {
      // NVLS would still use the NVLinks. The slow path needs fewer rounds to show itself.
      variables = variables + (across ? Words{control} : Words{control, "NCCL_NVLS_ENABLE=0"});
      arguments = arguments + Words{"-n", "5", "-w", "1"};
    }
    step.command = showing(plan_.gpus, across) + variables + Words{program} + arguments;
    return step.skipped.empty();
  }

  void add_peer_check() {
    const std::string list =
        is_amd_ ? "ls /sys/class/kfd/kfd/proc" : "nvidia-smi --query-compute-apps=pid --format=csv,noheader";
    add({Layer::rdma, Kind::peer_check, "peer",
         Words{"sh", "-c", fmt::format("echo {} $({} 2>/dev/null)", kPeerAnswers, list)}, 2s, 1min});
  }

  void add_rdma(const RdmaPort& port, const GpuFacts* gpu) {
    // Beside perftest's own, and apart from another run's.
    const size_t tcp_port = 18516 + ((static_cast<size_t>(getpid()) * 61 + plan_.steps.size()) % 4096);
    TestStep& step = add({.layer = gpu != nullptr ? Layer::gdr : Layer::rdma,
                          .kind = Kind::rdma,
                          .name = fmt::format("ib-write-{}-{}{}", port.device, port.port, gpu != nullptr ? "-gpu" : ""),
                          .expected = 7s,
                          .limit = 1min,
                          .nic = port.device,
                          .port = port.port,
                          .needs_peer = settings_.peer.has_value()});
    Words command{find("ib_write_bw", step),
                  "-d",
                  port.device,
                  "-i",
                  std::to_string(port.port),
                  "-p",
                  std::to_string(tcp_port),
                  "-s",
                  "1048576",
                  "-q",
                  "4",
                  "-D",
                  "4",
                  "-F",
                  "--report_gbits"};
    if (const char* gid = std::getenv("NCCL_IB_GID_INDEX"); gid != nullptr && parse_number<unsigned>(gid)) {
      command = command + Words{"-x", gid};
    }
    if (gpu != nullptr) {
      const bool has_peermem = !node_.modules || node_.modules->value.contains("nvidia_peermem") ||
                               node_.modules->value.contains("nv_peer_mem");
      command = showing({*gpu}, true) + variables_to_pass() + command +
                Words{is_amd_ ? "--use_rocm=0" : "--use_cuda=0"} +
                (is_amd_ || has_peermem ? Words() : Words{"--use_cuda_dmabuf"});
    }
    step.server = command;
    step.command = command + Words{settings_.peer ? settings_.peer->host() : "127.0.0.1"};
  }

  const Facts& node_;
  const TestSettings& settings_;
  TestPlan& plan_;
  unsigned count_;
  bool is_amd_;
};

}  // namespace

Result<TestPlan> plan_tests(const Facts& node, const TestSettings& settings) {
  TestPlan plan{.gpus_in_node = static_cast<unsigned>(node.listed_gpus())};
  return check_tools(settings.tools)
      .and_then([&] { return choose_gpus(node, settings, plan.gaps); })
      .and_then([&](std::vector<GpuFacts> gpus) {
        plan.gpus = std::move(gpus);
        return choose_ports(node, settings);
      })
      .map([&](const std::vector<RdmaPort>& ports) {
        Planner planner(node, settings, plan);
        planner.plan_copies();
        planner.plan_one_node();
        planner.plan_network(ports);
        return std::move(plan);
      });
}

std::string describe_plan(const TestPlan& plan, const TestSettings& settings) {
  std::string out;
  Duration total{};
  for (const TestStep& step : plan.steps) {
    if (!step.skipped.empty()) {
      out += fmt::format("{:11}{}: skipped, as {}\n", name_of(step.layer), step.name, step.skipped);
      continue;
    }
    total += step.expected;
    out +=
        fmt::format("{:11}{}, about {}\n", name_of(step.layer), step.name, rough_duration(to_seconds(step.expected)));
    const auto show = [&](bool there, const Words& command) {
      out += fmt::format("{:13}{}{}\n", "", there && settings.peer ? fmt::format("on {}: ", settings.peer->host()) : "",
                         as_typed(command));
    };
    if (!step.server.empty()) {
      show(true, step.server);
    }
    const bool across = step.kind == Kind::collective && step.needs_peer && settings.peer;
    show(step.kind == Kind::peer_check, across ? on_both(*settings.peer, step.command, step.limit) : step.command);
  }
  for (const Gap& gap : plan.gaps) {
    const std::string line = fmt::format("Note: {}.\n", gap.text);
    if (!contains(out, line)) {
      out += line;
    }
  }
  return out + (total > 0s ? fmt::format("In all about {}. A test with a low result runs twice.\n",
                                         rough_duration(to_seconds(total)))
                           : "There is nothing to test on this node.\n");
}

}  // namespace gpusleuth
