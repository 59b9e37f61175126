#include "doctor/verdict.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "doctor/host_check.hpp"
#include "model/findings/job_verdict.hpp"
#include "model/hardware/xid.hpp"

namespace gpusleuth::doctor {
namespace {

struct CheckCommand {
  std::string_view nvidia;
  std::string_view amd;
};

// The command whose output would check each layer, in the order of the layers.
constexpr auto kCheckCommands = std::to_array<CheckCommand>({
    {"{ nvidia-smi -q; sudo dmesg; }", "{ amd-smi metric; sudo dmesg; }"},
    {"sudo lspci -vv", "sudo lspci -vv"},
    {"{ nvidia-smi nvlink -s; nvidia-smi nvlink -e; nvbandwidth -t device_to_device_memcpy_read_ce; }",
     "amd-smi xgmi --link-status"},
    {"all_reduce_perf -b 8 -e 1G -f 2 -g {gpus}", "all_reduce_perf -b 8 -e 1G -f 2 -g {gpus}"},
    {"{ ibstat; ib_write_bw --report_gbits PEER; }", "{ ibstat; ib_write_bw --report_gbits PEER; }"},
    {"ib_write_bw --report_gbits --use_cuda=0 PEER", "ib_write_bw --report_gbits --use_rocm=0 PEER"},
    {"mpirun -H NODE1:{gpus},NODE2:{gpus} -x NCCL_DEBUG=INFO all_reduce_perf -b 8 -e 1G -f 2 -g 1",
     "mpirun -H NODE1:{gpus},NODE2:{gpus} -x NCCL_DEBUG=INFO all_reduce_perf -b 8 -e 1G -f 2 -g 1"},
    {"gpusleuth doctor --pid PID", "gpusleuth doctor --pid PID"},
});

// Marks the layers for which a node has no hardware. Only a live node can show that something is absent.
void mark_absent_layers(HostReport& host) {
  const Facts& facts = host.facts;
  const auto mark = [&](std::initializer_list<Layer> layers, std::string_view why) {
    for (const Layer layer : layers) {
      if (LayerResult& layer_result = host.layer_results[layer];
          layer_result.status == LayerStatus::unchecked && layer_result.applies && !layer_result.is_inconclusive) {
        layer_result = {.gaps = {std::string(why)}, .applies = false};
      }
    }
  };
  if (!facts.live_at) {
    return;
  }
  if (!has_any_gpu(facts)) {
    mark({Layer::gpu, Layer::pcie, Layer::p2p, Layer::nccl, Layer::gdr, Layer::nccl_multi, Layer::app}, "no GPU");
  } else if (facts.listed_gpus() == 1 && !facts.confined) {
    mark({Layer::p2p, Layer::nccl}, "one GPU");
  }
  if (facts.ports.empty()) {
    mark({Layer::rdma, Layer::gdr}, "no RDMA device");
  }
}

// The most severe come first, then what ended a job, then the lowest layer, then the earliest. Each cause is followed
// by its consequences.
void put_in_order(std::vector<Finding>& findings) {
  std::map<std::string, const Finding*> by_key;
  for (const Finding& finding : findings) {
    by_key[finding.key] = &finding;
  }
  const auto root_of = [&](const Finding& finding) {
    const Finding* root = &finding;
    for (size_t steps = 0; !root->caused_by.empty() && steps < findings.size(); ++steps) {
      root = by_key.at(root->caused_by);
    }
    return root;
  };
  std::map<const Finding*, Severity> gravest;
  for (const Finding& finding : findings) {
    Severity& severity = gravest[root_of(finding)];
    severity = std::max(severity, finding.severity);
  }
  std::vector<Finding*> order;
  std::ranges::transform(findings, std::back_inserter(order), [](Finding& finding) { return &finding; });
  std::ranges::stable_sort(order, {}, [&](const Finding* finding) {
    const Finding* root = root_of(*finding);
    return std::tuple(-static_cast<int>(gravest[root]), !root->ended.empty(), !explains_a_failed_job(*root),
                      root->layer, root->remedy == Remedy::watch, root, root != finding);
  });
  std::vector<Finding> sorted;
  for (const Finding* finding : order) {
    sorted.push_back(*finding);
    // Each consequence points straight to its first cause. Readers need no more, and it rules out a loop.
    const Finding* root = root_of(*finding);
    if (root == finding || !root->caused_by.empty()) {
      sorted.back().caused_by = "";
    } else {
      sorted.back().caused_by = root->key;
    }
  }
  findings = std::move(sorted);
}

bool proved(const Report& report, Layer layer, std::string_view what) {
  return report.layer_results[layer].status == LayerStatus::pass &&
         std::ranges::count(report.layer_results[layer].checked, what) > 0;
}

// If NCCL is slow across nodes while the network itself is fast, the layer between the two is suspect: GPUDirect RDMA.
void point_at_gpudirect(Report& report) {
  for (Finding& finding : report.findings) {
    if (finding.id == Id::nccl_low_busbw && finding.layer == Layer::nccl_multi && finding.caused_by.empty() &&
        finding.ended.empty() && proved(report, Layer::rdma, kBandwidthIsFine) &&
        !proved(report, Layer::gdr, kBandwidthIsFine) && !proved(report, Layer::gdr, kGdrIsInUse)) {
      finding.suspect = Layer::gdr;
      finding.action =
          "The network itself is fast. Check GPUDirect RDMA, GPU to NIC affinity, ACS, and which transport and "
          "interfaces NCCL chose (NCCL_DEBUG=INFO).";
    }
  }
}

// The layer in which to look first. Absent if nothing is wrong.
std::optional<Layer> find_suspect(const Report& report) {
  const auto is_hardware_fault = [](const Finding& finding) {
    return finding.severity > Severity::info &&
           (finding.id == Id::gpu_missing ||
            (finding.id == Id::gpu_xid && describe_xid(finding.code.value_or(0)).category == "hardware"));
  };
  if (report.verdict == Verdict::healthy || report.verdict == Verdict::unknown) {
    return std::nullopt;
  }
  if (std::ranges::any_of(report.findings, is_hardware_fault)) {
    return Layer::gpu;
  }
  // A slow lower layer explains a slow collective, even if the collective's finding is more severe.
  const auto is_slow = [](const Finding& f) {
    return f.severity > Severity::info && f.caused_by.empty() && info(f.id).name.ends_with("low_bandwidth");
  };
  const Finding& first = report.findings.front();
  Layer suspect = first.suspect.value_or(first.layer);
  if (first.id == Id::nccl_ib_error && proved(report, Layer::rdma, kBandwidthIsFine)) {
    suspect = first.layer;
  }
  for (const Finding& finding : report.findings) {
    if (is_slow(finding) && first.id == Id::nccl_low_busbw) {
      suspect = std::min(suspect, finding.layer);
    }
  }
  return suspect;
}

std::string active_test_command(Layer layer, Verdict verdict) {
  std::string command = "gpusleuth doctor --active";
  if (layer > Layer::nccl) {
    command += " --peer HOST";
  }
  if (verdict == Verdict::critical) {
    command += " --keep-going";
  }
  return command;
}

std::string manual_check_command(Layer layer, bool is_amd, size_t gpus) {
  constexpr std::string_view kPlaceholder = "{gpus}";
  const CheckCommand& known = kCheckCommands.at(static_cast<size_t>(layer));
  std::string command(is_amd ? known.amd : known.nvidia);
  for (size_t at = command.find(kPlaceholder); at != std::string::npos; at = command.find(kPlaceholder)) {
    command.replace(at, kPlaceholder.size(), std::to_string(gpus));
  }
  if (!command.starts_with("gpusleuth")) {
    command += " | gpusleuth doctor -";
  }
  return command;
}

std::optional<NextStep> find_next_step(const Report& report) {
  const auto* layer_result = std::ranges::find_if(report.layer_results.by_layer, [](const LayerResult& r) {
    return r.status == LayerStatus::unchecked && r.applies;
  });
  const bool doubts_the_node = report.suspect && report.findings.front().blame != Blame::code &&
                               (report.suspect != Layer::app || report.findings.front().blame == Blame::node);
  if (layer_result == report.layer_results.by_layer.end() || (has_only_job_inputs(report) && !doubts_the_node)) {
    return std::nullopt;
  }
  bool amd = false;
  bool live = false;
  size_t gpus = 0;
  for (const HostReport& host : report.hosts) {
    amd = amd || std::ranges::count(host.facts.gpus, Vendor::amd, &GpuFacts::vendor) > 0 ||
          std::ranges::count(host.facts.events, EventKind::amd_driver, &RepeatedEvent::kind) > 0;
    live = live || host.facts.live_at;
    gpus = std::max(gpus, host.facts.listed_gpus());
  }
  auto layer = static_cast<Layer>(layer_result - report.layer_results.by_layer.begin());
  // What a job's log says about a GPU is no check of the node, so that starts from the bottom.
  if (has_only_job_inputs(report)) {
    layer = Layer::gpu;
  }
  const Layer lowest_active_test = amd ? Layer::nccl : Layer::p2p;
  if (live && layer >= lowest_active_test && layer != Layer::app) {
    return NextStep{layer, active_test_command(layer, report.verdict)};
  }
  // Saved output that shows one GPU may be an excerpt.
  constexpr size_t kUsualGpus = 8;
  if (gpus == 0 || (gpus == 1 && !live)) {
    gpus = kUsualGpus;
  }
  return NextStep{layer, manual_check_command(layer, amd, gpus)};
}

// Combines what was checked on each host into the layers of the whole report.
void join_layers_of_hosts(Report& report) {
  for (size_t at = 0; at < report.layer_results.by_layer.size(); ++at) {
    LayerResult& all = report.layer_results.by_layer.at(at);
    all.applies = report.hosts.empty();
    std::set<std::string_view> checked;
    std::set<std::string_view> gaps;
    for (const HostReport& host : report.hosts) {
      const LayerResult& layer_result = host.layer_results.by_layer.at(at);
      all.applies = all.applies || layer_result.applies;
      all.is_unproved = all.is_unproved || layer_result.is_unproved;
      all.is_inconclusive = all.is_inconclusive || layer_result.is_inconclusive;
      for (const auto& [list, seen] :
           {std::pair(&LayerResult::checked, &checked), std::pair(&LayerResult::gaps, &gaps)}) {
        std::ranges::copy_if(layer_result.*list, std::back_inserter(all.*list),
                             [known = seen](const std::string& text) { return known->insert(text).second; });
      }
    }
  }
}

}  // namespace

void conclude(Report& report) {
  put_in_order(report.findings);
  std::map<std::string_view, std::vector<Finding>> by_host;
  for (const HostReport& host : report.hosts) {
    by_host[host.facts.host];
  }
  for (const Finding& finding : report.findings) {
    // A job's log can name a host of which nothing else is known.
    std::string_view host = finding.host;
    if (!by_host.contains(host) && !report.hosts.empty()) {
      host = report.hosts.front().facts.host;
    }
    by_host[host].push_back({.severity = finding.severity, .layer = finding.layer});
  }
  for (HostReport& host : report.hosts) {
    host.verdict = weigh_findings(host.layer_results, by_host[host.facts.host], nullptr);
    mark_absent_layers(host);
  }
  join_layers_of_hosts(report);
  report.verdict = weigh_findings(report.layer_results, report.findings, nullptr);
  point_at_gpudirect(report);
  report.suspect = find_suspect(report);
}

void suggest_next_step(Report& report) { report.next = find_next_step(report); }

}  // namespace gpusleuth::doctor
