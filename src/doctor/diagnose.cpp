#include "doctor/diagnose.hpp"

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "doctor/host_check.hpp"
#include "doctor/rules/setup_rules.hpp"
#include "doctor/rules/usage_hints.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr size_t kMostEvidence = 4;

// A test that shared its GPUs with other work proves neither that they are slow nor that they are fast.
void downgrade_slow_results(HostCheck& node) {
  for (Finding& finding : node.findings) {
    if (contains(info(finding.id).name, ".low_b") || finding.id == Id::nccl_fast_path_unused) {
      downgrade_to_info(finding, Remedy::watch, "Other work ran during the test. Measure again on idle nodes.");
      std::erase(node.layer_results[finding.layer].checked, kBandwidthIsFine);
      node.not_checked(Gap::unproved(finding.layer, "other work ran during the test, so its result is not reliable"));
    }
  }
}

void run_rules(HostCheck& node, const RdmaNetwork& network) {
  judge_gpu_presence(node);
  judge_events(node);
  judge_setup(node);
  judge_gpu_state(node);
  judge_pcie(node);
  judge_p2p(node);
  judge_copies(node);
  judge_copy_faults(node);
  judge_rdma(node, network);
  judge_gdr(node);
  judge_collectives(node, network);
  judge_nccl_logs(node);
  judge_app(node);
  judge_against_baseline(node);
  give_usage_hints(node);
  if (node.facts.contended) {
    downgrade_slow_results(node);
  }
  for (const Gap& gap : node.facts.gaps) {
    node.not_checked(gap);
  }
}

// Merges two findings with the same key. The more severe one gives the words. If they are equally severe, a state that
// holds now is preferred to a past event.
void merge(Finding& known, Finding other) {
  const auto weight = [](const Finding& f) {
    return std::tuple(f.severity, f.ended.empty(), !f.past, f.remedy != Remedy::watch);
  };
  if (weight(other) > weight(known)) {
    std::swap(known, other);
  }
  // Two variants of one Xid are separate events. Two findings of any other id describe the same events.
  if (known.id == Id::gpu_xid) {
    known.count += other.count;
  } else {
    known.count = std::max(known.count, other.count);
  }
  if (other.first && (!known.first || is_before(*other.first, *known.first))) {
    known.first = other.first;
  }
  if (other.last && (!known.last || is_before(*known.last, *other.last))) {
    known.last = other.last;
  }
  known.evidence.insert(known.evidence.end(), other.evidence.begin(), other.evidence.end());
}

void trim_evidence(std::vector<Evidence>& evidence) {
  std::vector<Evidence> kept;
  for (Evidence& line : evidence) {
    if (kept.size() < kMostEvidence && std::ranges::count(kept, line) == 0) {
      kept.push_back(std::move(line));
    }
  }
  evidence = std::move(kept);
}

// Whether nothing has happened since the acknowledgement. The kernel's buffer loses old lines, so a count alone could
// miss a new event.
bool covers(const Acknowledgement& seen, const Finding& finding) {
  constexpr double kRounding = 0.001;
  const Moment last = finding.last.value_or(Moment());
  if (finding.count > seen.count) {
    return false;
  }
  if (last.uptime && seen.uptime) {
    return *last.uptime <= *seen.uptime + kRounding;
  }
  return !last.time || *last.time <= seen.time;
}

// Moves a host's findings to `all`. On the way it gives them keys, merges equal ones and ends acknowledged ones.
void collect_findings(HostCheck& node, std::vector<Finding>& all) {
  std::map<std::string, size_t> places;
  const size_t start = all.size();
  for (Finding& finding : node.findings) {
    finding.host = node.facts.host;
    finding.key = finding.make_key();
    if (const auto [place, is_new] = places.try_emplace(finding.key, all.size()); is_new) {
      all.push_back(std::move(finding));
    } else {
      merge(all[place->second], std::move(finding));
    }
  }
  for (Finding& finding : std::span(all).subspan(start)) {
    trim_evidence(finding.evidence);
    const auto found = node.facts.acknowledged.find(std::string(key_on_host(finding)));
    if (finding.past && finding.ended.empty() && found != node.facts.acknowledged.end() &&
        covers(found->second, finding)) {
      finding.end("acknowledged at " + rfc3339(found->second.time));
    }
  }
}

// Ends the findings that the user asked to ignore, and the past events that followed from them. A consequence that
// still holds is kept, and becomes a finding in its own right.
void ignore(std::vector<Finding>& findings, std::span<const IgnoreRule> rules) {
  std::set<std::string> silenced;
  // Consequences can have consequences, so this repeats until a pass adds nothing.
  for (bool has_grown = !rules.empty(); has_grown;) {
    const size_t before = silenced.size();
    for (Finding& finding : findings) {
      if (std::ranges::any_of(rules, [&](const IgnoreRule& rule) { return rule.matches(finding); }) ||
          (finding.past && silenced.contains(finding.caused_by))) {
        silenced.insert(finding.key);
        finding.end("ignored on request");
      }
    }
    has_grown = silenced.size() > before;
  }
  for (Finding& finding : findings) {
    if (finding.ended.empty() && silenced.contains(finding.caused_by)) {
      finding.caused_by = "";
    }
  }
}

}  // namespace

Report apply_rules(std::vector<Facts> hosts, const RdmaNetwork* network) {
  for (Facts& facts : hosts) {
    std::ranges::stable_sort(facts.gpus, {},
                             [](const GpuFacts& gpu) { return std::tuple(!gpu.index, gpu.index, gpu.pci); });
    if (!facts.topology) {
      facts.topology = derive_topology(facts);
    }
  }
  std::optional<RdmaNetwork> own_network;
  if (network == nullptr) {
    network = &own_network.emplace(describe_rdma_network(hosts));
  }
  Report report;
  for (const Facts& facts : hosts) {
    HostCheck node{facts};
    run_rules(node, *network);
    collect_findings(node, report.findings);
    report.hosts.push_back({.layer_results = std::move(node.layer_results)});
  }
  for (size_t at = 0; at < hosts.size(); ++at) {
    report.hosts[at].facts = std::move(hosts[at]);
  }
  return report;
}

void link_and_ignore(std::vector<Finding>& findings, std::span<const IgnoreRule> ignored) {
  link_causes(findings);
  ignore(findings, ignored);
}

}  // namespace gpusleuth::doctor
