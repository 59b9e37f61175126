// Rules about NCCL's lines in a job's log: the transport that it really used, its errors, and which rank stands out in
// a hang.

#include <algorithm>

#include "base/text.hpp"
#include "doctor/host_check.hpp"
#include "doctor/jobs/collective_stalls.hpp"

namespace gpusleuth::doctor {
namespace {

namespace messages = nccl_messages;
using Stall = NcclLog::Stall;
using Tally = NcclLog::Tally;

const Tally* find(const std::map<std::string, Tally>& tallies, const std::string& name) {
  const auto found = tallies.find(name);
  if (found == tallies.end()) {
    return nullptr;
  }
  return &found->second;
}

bool spans_nodes(const NcclLog& log) {
  return log.nodes > 1U ||
         std::ranges::any_of(log.transports, [](const auto& entry) { return entry.first.starts_with("NET/"); });
}

void add_evidence(Finding& finding, const Tally* tally) {
  if (tally != nullptr) {
    finding.evidence.push_back(tally->from);
  }
}

void judge_transports(HostCheck& node, const NcclLog& log) {
  Tally direct;  // channels between nodes with GPUDirect RDMA
  Tally staged;  // and those that go through host memory
  for (const auto& [name, tally] : log.transports) {
    const Layer layer = name.starts_with("NET/") ? Layer::nccl_multi : Layer::nccl;
    node.checked(layer, "channels via " + name);
    if (name == "NET/Socket") {
      Finding& finding =
          node.report(Id::nccl_socket_fallback, warning, {}, "NCCL's channels use TCP sockets", {tally.from});
      finding.count = tally.count;
      add_evidence(finding, find(log.messages, messages::kNoRdmaDevice));
    } else if (name.starts_with("NET/") && name.ends_with("/GDRDMA")) {
      direct = {direct.count + tally.count, tally.from};
    } else if (name.starts_with("NET/")) {
      staged = {staged.count + tally.count, tally.from};
    }
  }
  if (direct.count > 0) {
    node.checked(Layer::gdr, kGdrIsInUse);
  }
  if (staged.count > 0 && direct.count == 0) {
    Finding& finding =
        node.report(Id::gdr_disabled, warning, {}, "no channel between the nodes uses GPUDirect RDMA", {staged.from});
    add_evidence(finding, find(log.messages, messages::kGdrDisabled));
    if (node.model().consumer) {
      downgrade_to_info(finding, Remedy::none, "These cards do not support GPUDirect RDMA.");
    }
  } else if (staged.count > 0) {
    node.report_info(
        Id::gdr_far_nic, {},
        fmt::format("{:.0f} of {:.0f} channels do not use GPUDirect RDMA", staged.count, staged.count + direct.count),
        {staged.from}, "NCCL does not use it when a GPU is far from the NIC. Compare with nvidia-smi topo -m.");
  }
}

void judge_timeout(HostCheck& node, const NcclLog& log, const Tally& timeout) {
  constexpr size_t kMostNamed = 8;
  Finding& finding = node.report(Id::nccl_timeout, warning, {"workload"}, "a collective timed out", {timeout.from});
  finding.layer = spans_nodes(log) ? Layer::nccl_multi : Layer::nccl;
  const auto described =
      std::ranges::find_if(log.stalls, [](const Stall& stall) { return stall.sequence.has_value(); });
  if (described == log.stalls.end()) {
    return;
  }
  finding.count = static_cast<double>(log.stalls.size());
  finding.summary = fmt::format("{} number {:.0f} did not finish in {:g} s", described->operation,
                                described->sequence.value_or(0), described->timeout_ms.value_or(0) / 1000);
  StallOutlier outlier = find_stall_outlier(log);
  if (outlier.ranks.empty()) {
    return;
  }
  outlier.ranks.resize(std::min(outlier.ranks.size(), kMostNamed));
  const auto host = log.hosts.find(outlier.ranks.front());
  std::string who = "rank " + join(outlier.ranks, ", ");
  if (outlier.ranks.size() == 1 && host != log.hosts.end() && !host->second.empty()) {
    who += " on " + host->second;
  }
  finding.subject.name = "rank " + join(outlier.ranks, ",");
  finding.summary += fmt::format("; {} {}", who, outlier.reason);
  finding.action = fmt::format(
      "Read the log of {} to see what it did last, and run gpusleuth doctor on its node. Then restart the job.", who);
  finding.evidence.insert(finding.evidence.end(), outlier.evidence.begin(), outlier.evidence.end());
}

void judge_completion(HostCheck& node, const NcclLog& log, const Number& status, double count) {
  constexpr double kLocalProtectionError = 4;
  // By enum ibv_wc_status.
  const std::map<double, std::string_view> meanings{{kLocalProtectionError, "a local protection error"},
                                                    {5, "it was flushed after another error"},
                                                    {10, "the peer refused access"},
                                                    {12, "the peer did not answer"},
                                                    {13, "the peer was not ready"}};
  std::string summary = "an RDMA transfer";
  if (!log.completion_peer.empty()) {
    summary += " with " + log.completion_peer;
  }
  summary += fmt::format(" failed with status {:.0f}", status.value);
  if (const auto meaning = meanings.find(status.value); meaning != meanings.end()) {
    summary += fmt::format(": {}", meaning->second);
  }
  Finding& finding = node.report(Id::nccl_ib_error, warning, {}, std::move(summary), {status.from});
  finding.count = count;
  finding.suspect = Layer::rdma;
  if (status.value == kLocalProtectionError) {
    finding.suspect = Layer::gdr;
    finding.action =
        "With GPUDirect RDMA, this points to the ACS or IOMMU settings. Pass the output of sudo lspci -vv to gpusleuth "
        "doctor.";
  }
}

// A kind of message in NcclLog::messages that is a finding by itself.
struct NcclSymptom {
  const char* message;
  Id id;
  Severity severity;
  std::string_view summary;
};

constexpr auto kSymptoms = std::to_array<NcclSymptom>({
    {messages::kShm, Id::nccl_shm_failure, warning, "NCCL could not create or attach its shared memory"},
    {messages::kMemlock, Id::app_memlock_low, warning,
     "memory could not be registered for RDMA, usually because the locked-memory limit is too low"},
    {messages::kVerbs, Id::nccl_ib_error, warning, "an RDMA call made by NCCL failed"},
    {messages::kOldDriver, Id::app_cuda_mismatch, warning, "the program needs a newer driver"},
    {messages::kFabric, Id::p2p_fabric_down, critical,
     "CUDA cannot start until Fabric Manager has set up the NVSwitches"},
    {messages::kEcc, Id::gpu_ecc_uncorrectable, critical, "a job hit an uncorrectable memory error"},
    {messages::kNvlink, Id::p2p_link_errors, critical, "a job hit an uncorrectable NVLink error"},
    {messages::kPeerAccess, Id::p2p_link_errors, warning,
     "a job's access to a peer over NVLink failed, either through a bug in the job or a fault of the link"},
    {messages::kOther, Id::nccl_error, warning, "NCCL reported an error"},
});

}  // namespace

void judge_nccl_logs(HostCheck& node) {
  for (const NcclLog& log : node.facts.nccl_logs) {
    judge_transports(node, log);
    const size_t before = node.findings.size();
    if (const Tally* timeout = find(log.messages, messages::kTimeout)) {
      judge_timeout(node, log, *timeout);
    }
    if (const Tally* failed = find(log.messages, messages::kCompletion); failed != nullptr && log.completion_status) {
      judge_completion(node, log, *log.completion_status, failed->count);
    }
    for (const NcclSymptom& symptom : kSymptoms) {
      const Tally* tally = find(log.messages, symptom.message);
      // An error without a cause adds nothing to one that has it.
      if (tally != nullptr && (symptom.id != Id::nccl_error || node.findings.size() == before)) {
        node.report(symptom.id, symptom.severity, {}, std::string(symptom.summary), {tally->from}).count = tally->count;
      }
    }
    if (log.transports.empty() && node.findings.size() == before && node.facts.collective_tests.empty()) {
      node.not_checked(Layer::nccl,
                       "the log shows no channel, so the transport is not known; run the job with NCCL_DEBUG=INFO");
    }
  }
}

}  // namespace gpusleuth::doctor
