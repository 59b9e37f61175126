#include "doctor/diagnose.hpp"

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "doctor/case.hpp"
#include "doctor/rules/setup_rules.hpp"
#include "doctor/rules/usage_hints.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr size_t kMostEvidence = 4;

void excuse_slowness(Case& node) {
  for (Finding& finding : node.findings) {
    if (contains(info(finding.id).name, ".low_b") || finding.id == Id::nccl_fast_path_unused) {
      excuse(finding, Remedy::watch, "Other work ran meanwhile. Measure again on idle nodes.");
      std::erase(node.ladder[finding.layer].checked, kMeasuredFine);
      node.gap(Gap::unproved(finding.layer, "other work spoiled the measurement"));
    }
  }
}

void run_rules(Case& node, const Fabric& fabric) {
  judge_gpu_presence(node);
  judge_events(node);
  judge_setup(node);
  judge_gpu_state(node);
  judge_pcie(node);
  judge_p2p(node);
  judge_copies(node);
  judge_copy_faults(node);
  judge_rdma(node, fabric);
  judge_gdr(node);
  judge_collectives(node, fabric);
  judge_nccl_logs(node);
  judge_app(node);
  judge_against_baseline(node);
  give_usage_hints(node);
  if (node.facts.contended) {
    excuse_slowness(node);
  }
  for (const Gap& gap : node.facts.gaps) {
    node.gap(gap);
  }
}

// Two rules have seen the same thing. The graver speaks, and of equals a state that holds now before an event.
void merge(Finding& known, Finding other) {
  const auto weight = [](const Finding& f) {
    return std::tuple(f.severity, f.ended.empty(), !f.past, f.remedy != Remedy::watch);
  };
  if (weight(other) > weight(known)) {
    std::swap(known, other);
  }
  // Both variants of one Xid count; two lines about one loss do not.
  if (known.id == Id::gpu_xid) {
    known.count = known.count + other.count;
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

// The kernel's buffer loses old lines, so a count alone could miss a new one.
bool covers(const Acknowledgement& seen, const Finding& finding) {
  constexpr double kRounding = 0.001;
  const Moment last = finding.last.value_or(Moment());
  return finding.count <= seen.count &&
         (last.uptime && seen.uptime ? *last.uptime <= *seen.uptime + kRounding : !(last.time > seen.time));
}

void gather(Case& node, std::vector<Finding>& all) {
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

// What only followed from an ignored event goes with it. A fault that still holds does not.
void ignore(std::vector<Finding>& findings, std::span<const IgnoreRule> rules) {
  std::set<std::string> silenced;
  for (size_t before = SIZE_MAX; !rules.empty() && std::exchange(before, silenced.size()) != silenced.size();) {
    for (Finding& finding : findings) {
      if (std::ranges::any_of(rules, [&](const IgnoreRule& rule) { return rule.matches(finding); }) ||
          (finding.past && silenced.contains(finding.caused_by))) {
        silenced.insert(finding.key);
        finding.end("ignored on request");
      }
    }
  }
  for (Finding& finding : findings) {
    if (finding.ended.empty() && silenced.contains(finding.caused_by)) {
      finding.caused_by = "";
    }
  }
}

}  // namespace

Report apply_rules(std::vector<Facts> hosts, const Fabric* network) {
  for (Facts& facts : hosts) {
    std::ranges::stable_sort(facts.gpus, {},
                             [](const GpuFacts& gpu) { return std::tuple(!gpu.index, gpu.index, gpu.pci); });
    if (!facts.topology) {
      facts.topology = derive_topology(facts);
    }
  }
  const Fabric fabric = network != nullptr ? *network : describe_fabric(hosts);
  Report report;
  for (const Facts& facts : hosts) {
    Case node{facts};
    run_rules(node, fabric);
    gather(node, report.findings);
    report.hosts.push_back({.ladder = std::move(node.ladder)});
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
