// Links each finding that only follows from another to its cause, so that the report shows the cause first.

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "doctor/host_check.hpp"
#include "model/findings/job_verdict.hpp"

namespace gpusleuth::doctor {
namespace {

// Where a cause must be, relative to its consequence.
enum class Scope : uint8_t {
  subject,   // on the same device
  host,      // on the same host
  job,       // on the same host, or one of the two names no host, as is common in a job's log
  anywhere,  // on any host
};

// Says that each of `consequences` can follow from each of `causes`. Both list ids, separated by blanks, in the forms
// `gpu.xid:79`, `gpu.xid` and `p2p.*`. The first of the causes that is present is chosen. A cause must be more basic
// than its consequences, so that the links cannot form a loop.
struct Rule {
  std::string_view consequences;
  std::string_view causes;
  Scope scope;
  double window = 0;  // seconds after its cause within which an event must begin; 0 for any time
};

// clang-format off
constexpr auto kRules = std::to_array<Rule>({
    {"gpu.fell_off_bus", "gpu.xid:79", Scope::subject},
    {"gpu.frozen gpu.xid:45 gpu.xid:154 gpu.xid:119 gpu.xid:120 gpu.missing gpu.driver_error gpu.hang gpu.reset gpu.diag_failed pcie.replays", "gpu.xid:79 gpu.fell_off_bus", Scope::subject},
    {"gpu.sxid gpu.xid:74 gpu.xid:145 gpu.xid:149 gpu.xid:154 p2p.link_down p2p.link_errors", "gpu.xid:79 gpu.fell_off_bus", Scope::host, 60},
    {"gpu.xid:63 gpu.xid:94 gpu.xid:95 gpu.xid:171 gpu.xid:172", "gpu.xid:48", Scope::subject, 60},
    {"gpu.xid:63 gpu.xid:94", "gpu.xid:64 gpu.xid:95", Scope::subject, 60},
    {"gpu.xid:63", "gpu.xid:94", Scope::subject, 60},
    {"gpu.row_remap_failed", "gpu.xid:64", Scope::subject},
    {"gpu.ecc_uncorrectable gpu.row_remap_pending", "gpu.xid:48 gpu.xid:95 gpu.xid:140", Scope::subject},
    {"gpu.row_remap_pending", "gpu.ecc_uncorrectable", Scope::subject},
    {"gpu.xid:43", "gpu.xid:13 gpu.xid:31", Scope::subject, 60},
    {"gpu.xid:119 gpu.xid:120", "gpu.xid:62", Scope::subject, 60},
    {"gpu.driver_error gpu.hang gpu.missing", "gpu.xid:143 gpu.xid:119 gpu.xid:120 gpu.xid:62", Scope::subject},
    {"gpu.xid:74", "gpu.sxid", Scope::host, 60},
    {"gpu.xid:45 gpu.xid:154 gpu.reset", "gpu.xid", Scope::subject, 60},
    {"gpu.xid:45", "gpu.sxid gpu.xid:79 gpu.xid:74", Scope::host, 60},
    {"gpu.hang gpu.missing", "gpu.driver_error", Scope::subject, 60},
    {"gpu.reset", "gpu.ecc_uncorrectable gpu.hang p2p.link_errors", Scope::host, 60},
    {"gpu.thermal_throttle", "gpu.hot", Scope::subject},
    {"p2p.link_down", "gpu.xid:74 gpu.xid:149", Scope::subject},
    {"p2p.link_down p2p.unsupported", "p2p.fabric_down", Scope::host},
    {"pcie.low_bandwidth", "pcie.width_degraded pcie.speed_degraded", Scope::host},
    {"p2p.low_bandwidth p2p.unsupported", "gpu.xid:79 gpu.fell_off_bus gpu.xid:74 p2p.link_down p2p.link_errors", Scope::host},
    {"gdr.disabled nccl.socket_fallback", "nccl.debug_env", Scope::anywhere},
    {"nccl.fast_path_unused", "nccl.debug_env nccl.socket_fallback p2p.unsupported p2p.link_down", Scope::anywhere},
    {"gpu.low_bandwidth", "gpu.hw_slowdown gpu.hot gpu.clock_stuck", Scope::subject},
    {"nccl.shm_failure", "app.shm_small", Scope::anywhere},
    {"nccl.ib_error rdma.low_bandwidth", "rdma.link_errors", Scope::anywhere},
    {"nccl.ib_error", "rdma.port_down app.memlock_low", Scope::anywhere},
    {"nccl.timeout nccl.error", "gpu.xid:79 gpu.fell_off_bus gpu.xid:48 gpu.xid:95 gpu.xid:74 gpu.xid:119 gpu.hang gpu.sxid gpu.driver_error p2p.fabric_down nccl.ib_error nccl.shm_failure app.memlock_low", Scope::anywhere},
    {"nccl.error", "app.cuda_mismatch app.hidden_gpus", Scope::host},
    {"nccl.low_busbw", "gpu.xid:79 gpu.fell_off_bus gpu.missing gpu.hw_slowdown gpu.clock_stuck p2p.* nccl.debug_env nccl.fast_path_unused nccl.low_busbw rdma.* nccl.socket_fallback gdr.* pcie.width_degraded pcie.speed_degraded", Scope::anywhere},
    {"job.rank_stuck", "gpu.xid:79 gpu.fell_off_bus gpu.xid:48 gpu.xid:95 gpu.xid:74 gpu.xid:119 gpu.hang gpu.sxid nccl.ib_error", Scope::job, 1800},
    {"job.failed job.cuda_error", "gpu.xid:79 gpu.fell_off_bus gpu.xid:48 gpu.xid:95 gpu.xid:74 gpu.xid:119", Scope::job, 600},
    {"job.failed", "job.host_oom job.gpu_oom job.cuda_error job.disk_full job.node_failed job.exception job.collective_mismatch job.rank_stuck job.cancelled job.killed job.nan app.shm_small app.duplicate_gpu app.cuda_mismatch app.hidden_gpus p2p.fabric_down gpu.ecc_uncorrectable nccl.ib_error nccl.shm_failure nccl.timeout nccl.error", Scope::job},
    {"app.hidden_gpus", "gpu.xid:79 gpu.fell_off_bus gpu.driver_error p2p.fabric_down app.cuda_mismatch", Scope::job},
});
// clang-format on

bool is_named(const Finding& finding, std::string_view name) {
  const std::string_view id = info(finding.id).name;
  if (name.ends_with('*')) {
    return matches_glob(name, id);
  }
  return name == id || (name.starts_with(id) && name == finding.full_id());
}

// By how many seconds a consequence may seem to begin before its cause. Usually a line is only logged a moment early.
// Frozen readings date from the last good sample, while the Xid shows only in a later one. Xid 43 is always logged
// after the fault of its own process, so an earlier one belongs to another job.
double allowed_lead(const Finding& effect) {
  if (effect.id == Id::gpu_xid && effect.code == 43U) {
    return 0.05;
  }
  if (effect.id == Id::gpu_frozen) {
    return 1200;
  }
  return 2;
}

// False if the two moments have no clock in common.
bool is_later_by_more_than(double seconds, const Moment& later, const Moment& earlier) {
  return seconds_between(earlier, later) > seconds;
}

// Whether the times allow that `effect` followed from `cause`. Unknown times allow it.
bool is_in_time(const Finding& effect, const Finding& cause, double window) {
  if (!effect.first || !cause.first || !cause.last) {
    return true;
  }
  double lead = allowed_lead(effect);
  // A job's log gives a date in an unknown zone, and perhaps only when a hung job was cancelled.
  if (effect.blame && effect.first->year_guessed) {
    lead = kJobTimeUncertainty;
    window = kJobTimeUncertainty;
  }
  const bool is_too_early = is_later_by_more_than(lead, *cause.first, *effect.first);
  const bool is_too_late = window > 0 && is_later_by_more_than(window, *effect.first, *cause.last);
  return !is_too_early && !is_too_late;
}

// Moves an effect that seems to begin slightly before its cause to the cause's start.
void start_after_cause(Finding& effect, const Finding& cause) {
  for (std::optional<Moment>* moment : {&effect.first, &effect.last}) {
    if (*moment && cause.first && seconds_between(**moment, *cause.first) > 0) {
      *moment = cause.first;
    }
  }
  for (Episode& own : effect.episodes) {
    for (const Episode& other : cause.episodes) {
      if (other.start > own.start && other.start <= std::min(own.start + allowed_lead(effect), own.end)) {
        own.start = other.start;
        break;
      }
    }
  }
}

void move_blame_to_node(Finding& effect, const Finding& cause) {
  if (effect.blame && cause.layer != Layer::app && !cause.blame) {
    effect.blame = Blame::node;
    effect.retry_can_help.reset();
  }
}

bool can_explain(const Finding& effect, const Finding& cause) {
  // Mere information, such as an application's Xid, can explain other information but not an alarm.
  if (&cause == &effect ||
      (cause.severity == Severity::info && cause.ended.empty() && effect.severity > Severity::info)) {
    return false;
  }
  if (effect.id == Id::gpu_xid && cause.id == Id::gpu_xid &&
      (cause.code == 45 || cause.code == 154 || cause.code == 43)) {
    return false;
  }
  // A slow test can be explained only by a lower layer, and a debugging variable explains only its own layer.
  if (effect.id == Id::nccl_fast_path_unused) {
    if (effect.layer == Layer::nccl) {
      return cause.layer <= Layer::nccl;
    }
    return cause.layer == effect.layer;
  }
  if (effect.id == Id::nccl_low_busbw) {
    return cause.layer < effect.layer || (cause.layer == effect.layer && cause.id != effect.id);
  }
  return cause.id != Id::nccl_debug_env || cause.layer == effect.layer;
}

// The findings that match one name in the table, indexed by host so that a large fleet needs no search over all hosts.
class Candidates {
 public:
  Candidates(const std::vector<Finding>& findings, std::string_view name) {
    // Across hosts, can_explain() tells findings apart by these alone.
    std::map<std::tuple<Id, std::optional<unsigned>, Layer, Severity, bool>, size_t> alike;
    for (const Finding& finding : findings) {
      if (is_named(finding, name)) {
        by_host_[finding.host].push_back(&finding);
        if (++alike[{finding.id, finding.code, finding.layer, finding.severity, finding.ended.empty()}] <= 2) {
          of_each_kind_.push_back(&finding);
        }
      }
    }
  }

  // The finding that explains `effect` under this rule, or null. One on the effect's own host is preferred.
  const Finding* cause_of(const Finding& effect, const Rule& rule) {
    if (const auto own = by_host_.find(effect.host); own != by_host_.end()) {
      if (const Finding* cause = first_in(own->second, effect, rule)) {
        return cause;
      }
    }
    if (rule.scope == Scope::subject || rule.scope == Scope::host) {
      return nullptr;
    }
    // A test within one node cannot be slowed by another node.
    const bool is_local_test =
        effect.layer == Layer::nccl && (effect.id == Id::nccl_low_busbw || effect.id == Id::nccl_fast_path_unused);
    // Output that names no host may still be from the effect's host.
    if (!effect.host.empty() && (rule.scope == Scope::job || is_local_test)) {
      return first_in(by_host_[""], effect, rule);
    }
    return first_in(of_each_kind_, effect, rule);
  }

 private:
  using List = std::vector<const Finding*>;

  static const Finding* first_in(const List& list, const Finding& effect, const Rule& rule) {
    for (const Finding* cause : list) {
      if (can_explain(effect, *cause) && is_in_time(effect, *cause, rule.window) && cause->caused_by != effect.key &&
          cause->ended.empty() == effect.ended.empty() &&
          (rule.scope != Scope::subject || effect.subject.is_same_as(cause->subject))) {
        return cause;
      }
    }
    return nullptr;
  }

  std::map<std::string_view, List> by_host_;
  List of_each_kind_;
};

// One line can be read both as a set-up fault and as the error that ended a job. The set-up fault is then the cause.
void link_by_shared_line(std::vector<Finding>& findings) {
  std::map<std::pair<std::string_view, size_t>, std::string_view> set_up_at;
  for (const Finding& finding : findings) {
    if (finding.remedy == Remedy::configure && finding.severity > Severity::info && !finding.is_about_job() &&
        finding.caused_by.empty() && !finding.evidence.empty() && finding.evidence[0].line > 0) {
      set_up_at[{finding.evidence[0].source, finding.evidence[0].line}] = finding.key;
    }
  }
  for (Finding& finding : findings) {
    if (finding.is_about_job() && finding.caused_by.empty() && !finding.evidence.empty()) {
      if (const auto cause = set_up_at.find({finding.evidence[0].source, finding.evidence[0].line});
          cause != set_up_at.end()) {
        finding.caused_by = cause->second;
      }
    }
  }
}

}  // namespace

void link_causes(std::vector<Finding>& findings) {
  // The table names no `cause.` finding, and most reports hold nothing else.
  if (std::ranges::count_if(findings, [](const Finding& finding) { return !finding.is_cause(); }) < 2) {
    return;
  }
  link_by_shared_line(findings);
  std::map<std::string_view, Candidates> named;
  for (const Rule& rule : kRules) {
    const std::vector<std::string_view> consequences = split_words(rule.consequences);
    const std::vector<std::string_view> causes = split_words(rule.causes);
    for (Finding& effect : findings) {
      if (std::ranges::none_of(consequences, [&](std::string_view name) { return is_named(effect, name); })) {
        continue;
      }
      for (auto name = causes.begin(); effect.caused_by.empty() && name != causes.end(); ++name) {
        if (const Finding* cause = named.try_emplace(*name, findings, *name).first->second.cause_of(effect, rule)) {
          effect.caused_by = cause->key;
          start_after_cause(effect, *cause);
          move_blame_to_node(effect, *cause);
        }
      }
    }
  }
}

}  // namespace gpusleuth::doctor
