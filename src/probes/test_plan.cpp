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

// Where to get a tool that is not installed.
struct ToolSource {
  std::string_view tool;
  std::string_view where;
};

constexpr auto kToolSources = std::to_array<ToolSource>({
    {"dcgmi", "datacenter-gpu-manager"},
    {"nvbandwidth", "github.com/NVIDIA/nvbandwidth"},
    {"p2pBandwidthLatencyTest", "github.com/NVIDIA/cuda-samples"},
    {"ib_write_bw", "perftest"},
    {"mpirun", "Open MPI, or pass --launcher srun"},
});

// ssh and mpirun start with an environment of their own.
Arguments variables_to_pass() {
  Arguments variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if ((text.starts_with("NCCL_") && !text.starts_with("NCCL_DEBUG")) || text.starts_with("LD_LIBRARY_PATH=")) {
      variables.emplace_back(text);
    }
  }
  return variables;
}

// Appends steps and gaps to a plan whose GPUs are already chosen.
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
      note(Layer::pcie, "the built-in copies need CUDA, so they do not run on AMD GPUs");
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
      note(Layer::rdma, "the cables and switches are not tested without --peer");
    }
    std::ranges::for_each(ports, [&](const RdmaPort& port) { add_rdma(port, nullptr); });
    for (const RdmaPort& port : ports) {
      if (const auto near = nearest_gpu(node_, plan_.gpus, port)) {
        add_rdma(port, &plan_.gpus[*near]);
      } else if (count_ > 0) {
        note(Layer::gdr, "a NIC that shares no PCIe switch with a GPU is not tested from GPU memory");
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

  // Returns the tool's path. If it is not installed, that is empty and the step is marked as skipped.
  [[nodiscard]] std::string find(std::string_view tool, TestStep& step) const {
    std::string path = find_tool(tool, settings_.tools);
    if (path.empty()) {
      std::string_view where = is_amd_ ? "github.com/ROCm/rccl-tests" : "github.com/NVIDIA/nccl-tests";
      if (const auto* source = std::ranges::find(kToolSources, tool, &ToolSource::tool); source != kToolSources.end()) {
        where = source->where;
      }
      step.skipped = fmt::format("{} is not installed: get {}", tool, where);
    }
    return path;
  }

  // The start of a command line that makes only `gpus` visible. UUIDs leave no doubt on this node, but a command that
  // also runs on the peer must go by numbers.
  [[nodiscard]] Arguments with_visible_gpus(const std::vector<GpuFacts>& gpus, bool by_number) const {
    Arguments names;
    for (const GpuFacts& gpu : gpus) {
      if (by_number || is_amd_ || gpu.uuid.empty()) {
        names.push_back(std::to_string(runtime_number(node_, gpu, settings_)));
      } else {
        names.push_back(gpu.uuid);
      }
    }
    if (is_amd_) {
      return Arguments{
          "env", "-u", "HIP_VISIBLE_DEVICES", "-u", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES=" + join(names, ",")};
    }
    return Arguments{"env", "CUDA_DEVICE_ORDER=PCI_BUS_ID", "CUDA_VISIBLE_DEVICES=" + join(names, ",")};
  }

  [[nodiscard]] std::string indexes() const {
    std::vector<unsigned> all;
    std::ranges::transform(plan_.gpus, std::back_inserter(all),
                           [](const GpuFacts& gpu) { return gpu.index.value_or(0); });
    return join(all, ",");
  }

  void add_probe(Layer layer, const std::string& kind, Duration expected) {
    std::error_code ignored;
    const Arguments command{std::filesystem::read_symlink("/proc/self/exe", ignored).string(),
                            std::string(kProbeCommand),
                            "--kind=" + kind,
                            "--gpus=" + indexes(),
                            fmt::format("--of={}", node_.listed_gpus()),
                            "--root=" + settings_.root};
    add({layer, Kind::probe, kind + "-copies", with_visible_gpus(plan_.gpus, false) + command, expected + 2s, 1min});
  }

  void add_tool(Layer layer, const std::string& name, std::string_view tool, const Arguments& arguments,
                Duration expected) {
    TestStep& step = add({layer, Kind::tool, name, {}, expected, 10min});
    step.command = with_visible_gpus(plan_.gpus, false) + Arguments{find(tool, step)} + arguments;
  }

  void add_diagnostic(Layer layer, const std::string& level, Duration expected, Duration limit) {
    TestStep& step = add({layer, Kind::tool, "dcgmi-diag-" + level, {}, expected, limit});
    step.command = {find("dcgmi", step), "diag", "-r", level};
    if (count_ < node_.listed_gpus()) {
      step.command = step.command + Arguments{"-i", indexes()};
    }
    // Its host engine does the work, and may see and number GPUs that are hidden from us.
    const auto on_bus = std::ranges::count_if(
        node_.pci, [](const auto& entry) { return entry.second.role == PciDevice::Role::nvidia_gpu; });
    if (step.skipped.empty() && static_cast<size_t>(on_bus) > node_.listed_gpus()) {
      step.skipped = "dcgmi would also put load on GPUs that are hidden from this process";
    }
  }

  // Returns whether it can run.
  bool add_collective(Layer layer, const std::string& control) {
    const bool across = layer == Layer::nccl_multi;
    TestStep& step = add({.layer = layer,
                          .kind = Kind::collective,
                          .name = "all-reduce",
                          .expected = 30s,
                          .limit = 5min,
                          .control = control,
                          .ranks = count_,
                          .needs_peer = across});
    std::string program;
    Arguments variables;
    if (across) {
      step.name += "-across";
      step.expected = 1min;
      step.ranks = 2 * count_;
      program = find_tool("all_reduce_perf_mpi", settings_.tools);
      variables = variables_to_pass();
    }
    if (program.empty()) {
      program = find("all_reduce_perf", step);
    }
    if (across && settings_.peer && settings_.peer->launcher != "srun" && step.skipped.empty()) {
      (void)find("mpirun", step);
    }
    variables = variables + Arguments{"NCCL_DEBUG=INFO", "NCCL_DEBUG_FILE=/dev/stdout"};
    Arguments arguments{"-b", "8", "-e", "1G", "-f", "2", "-g", std::to_string(count_)};
    if (!control.empty()) {
      step.name += "-control";
      variables.push_back(control);
      // Within a node, NVLS would still use the NVLinks.
      if (!across) {
        variables.emplace_back("NCCL_NVLS_ENABLE=0");
      }
      // The slow path needs fewer rounds to show itself.
      arguments = arguments + Arguments{"-n", "5", "-w", "1"};
    }
    step.command = with_visible_gpus(plan_.gpus, across) + variables + Arguments{program} + arguments;
    return step.skipped.empty();
  }

  void add_peer_check() {
    std::string_view list = "nvidia-smi --query-compute-apps=pid --format=csv,noheader";
    if (is_amd_) {
      list = "ls /sys/class/kfd/kfd/proc";
    }
    add({Layer::rdma, Kind::peer_check, "peer",
         Arguments{"sh", "-c", fmt::format("echo {} $({} 2>/dev/null)", kPeerAnswers, list)}, 2s, 1min});
  }

  // The options that make ib_write_bw keep its data in the memory of the first visible GPU.
  [[nodiscard]] Arguments gpu_memory_options() const {
    if (is_amd_) {
      return {"--use_rocm=0"};
    }
    const bool has_peermem = !node_.modules || node_.modules->value.contains("nvidia_peermem") ||
                             node_.modules->value.contains("nv_peer_mem");
    if (has_peermem) {
      return {"--use_cuda=0"};
    }
    return {"--use_cuda=0", "--use_cuda_dmabuf"};
  }

  // Tests the port from the memory of `gpu`, or from host memory if that is null.
  void add_rdma(const RdmaPort& port, const GpuFacts* gpu) {
    // Just above perftest's default port, and unlikely to be that of another run.
    const size_t tcp_port = 18516 + ((static_cast<size_t>(getpid()) * 61 + plan_.steps.size()) % 4096);
    TestStep& step = add({.layer = Layer::rdma,
                          .kind = Kind::rdma,
                          .name = fmt::format("ib-write-{}-{}", port.device, port.port),
                          .expected = 7s,
                          .limit = 1min,
                          .nic = port.device,
                          .port = port.port,
                          .needs_peer = settings_.peer.has_value()});
    Arguments command{find("ib_write_bw", step),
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
      command = command + Arguments{"-x", gid};
    }
    if (gpu != nullptr) {
      step.layer = Layer::gdr;
      step.name += "-gpu";
      command = with_visible_gpus({*gpu}, true) + variables_to_pass() + command + gpu_memory_options();
    }
    step.server = command;
    std::string server_host = "127.0.0.1";
    if (settings_.peer) {
      server_host = settings_.peer->host();
    }
    step.command = command + Arguments{server_host};
  }

  const Facts& node_;
  const TestSettings& settings_;
  TestPlan& plan_;
  unsigned count_;
  bool is_amd_;
};

// The command lines of a step, each with the node that it runs on if that is the peer.
std::vector<std::string> command_lines_of(const TestStep& step, const std::optional<Peer>& peer) {
  std::string there;
  if (peer) {
    there = fmt::format("on {}: ", peer->host());
  }
  if (step.kind == Kind::rdma) {
    return {there + as_typed(step.server), as_typed(step.command)};
  }
  if (step.kind == Kind::peer_check) {
    return {there + as_typed(step.command)};
  }
  if (step.kind == Kind::collective && step.needs_peer && peer) {
    return {as_typed(on_both(*peer, step.command, step.limit))};
  }
  return {as_typed(step.command)};
}

}  // namespace

Result<TestPlan> plan_tests(const Facts& node, const TestSettings& settings) {
  TestPlan plan{.gpus_in_node = static_cast<unsigned>(node.listed_gpus())};
  if (const Status tools = check_tools(settings.tools); !tools) {
    return fail(tools.error());
  }
  Result<std::vector<GpuFacts>> gpus = choose_gpus(node, settings, plan.gaps);
  if (!gpus) {
    return fail(gpus.error());
  }
  const Result<std::vector<RdmaPort>> ports = choose_ports(node, settings);
  if (!ports) {
    return fail(ports.error());
  }
  plan.gpus = std::move(*gpus);
  Planner planner(node, settings, plan);
  planner.plan_copies();
  planner.plan_one_node();
  planner.plan_network(*ports);
  return plan;
}

std::string describe_plan(const TestPlan& plan, const TestSettings& settings) {
  std::string out;
  Duration total{};
  for (const TestStep& step : plan.steps) {
    if (!step.skipped.empty()) {
      out += fmt::format("{:11}{}: skipped, because {}\n", name_of(step.layer), step.name, step.skipped);
      continue;
    }
    total += step.expected;
    out +=
        fmt::format("{:11}{}, about {}\n", name_of(step.layer), step.name, rough_duration(to_seconds(step.expected)));
    for (const std::string& line : command_lines_of(step, settings.peer)) {
      out += fmt::format("{:13}{}\n", "", line);
    }
  }
  for (const Gap& gap : plan.gaps) {
    const std::string line = fmt::format("Note: {}.\n", gap.text);
    if (!contains(out, line)) {
      out += line;
    }
  }
  if (total == 0s) {
    return out + "There is nothing to test on this node.\n";
  }
  return out +
         fmt::format("In all about {}. A test with a low result runs twice.\n", rough_duration(to_seconds(total)));
}

}  // namespace gpusleuth
