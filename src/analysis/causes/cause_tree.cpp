#include "analysis/causes/cause_tree.hpp"

#include <fmt/core.h>

namespace gpusleuth::analysis {
namespace {

using Id = FindingId;

struct Question {
  std::string_view name;
  std::string_view what;
  Measure measure;
  char test;  // '>' for at least, '<' for under
  double threshold;
  std::string_view unit;  // "share" prints as a percentage, and "fact" as yes or no
  std::string_view yes;   // the next question or a leaf, by name
  std::string_view no;
  std::string_view unknown{};  // as for no, if empty
  uint32_t since = 1;          // the first version of the saved state that has it

  [[nodiscard]] constexpr std::string_view if_unknown() const { return unknown.empty() ? no : unknown; }
};

// The first is the root. docs/analyser.md says how the thresholds were chosen. Saved states hold paths through it. So
// a new question needs a new kStateVersion as its `since`, and "not recorded" must lead to where the path went before.
// clang-format off
constexpr auto kQuestions = std::to_array<Question>({
    {"slowed?",     "time slowed by heat or the power brake",   Measure::slowed,            '>', 0.5,  "share", "throttled",       "held?"},
    {"held?",       "time lost to a slower GPU of the job",     Measure::held_back,         '>', 0.1,  "share", "straggler",       "busy?"},
    {"busy?",       "utilisation",                              Measure::util,              '>', kBusyUtil, "%", "spinning?",      "copying?"},
    {"spinning?",   "kernels spin without working",             Measure::spinning,          '>', 0.5,  "fact",  "hang",            "dram_full?"},
    {"dram_full?",  "memory bandwidth in use",                  Measure::dram,              '>', 0.8,  "share", "memory",          "dram_high?"},
    {"dram_high?",  "memory bandwidth in use",                  Measure::dram,              '>', 0.6,  "share", "no_maths?",       "sms_wait?"},
    {"no_maths?",   "tensor activity",                          Measure::tensor,            '<', 0.15, "share", "memory",          "sms_wait?"},
    {"sms_wait?",   "SM activity",                              Measure::sm,                '<', 0.7,  "share", "paused?",         "singles?",   "tensor_proof?"},
    {"paused?",     "time in which PFC pauses a RoCE port",     Measure::rdma_paused,       '>', kSignificantPauseShare, "share", "congestion", "talking?", "", 4},
    {"talking?",    "traffic with other GPUs",                  Measure::link_rate,         '>', 5,    " GB/s", "communication",   "streaming?"},
    {"streaming?",  "PCIe link in use",                         Measure::pcie_load,         '>', 0.4,  "share", "transfer",        "few_sms?"},
    {"few_sms?",    "SM activity",                              Measure::sm,                '<', 0.5,  "share", "underfilled",     "little_maths?"},
    {"little_maths?", "tensor activity",                        Measure::tensor,            '<', 0.1,  "share", "underfilled",     "gaps?",      "busy"},
    {"singles?",    "FP32 activity",                            Measure::fp32,              '>', 0.3,  "share", "few_tensors?",    "no_tensor?", "", 2},
    {"few_tensors?", "tensor activity",                         Measure::tensor,            '<', 0.15, "share", "fp32",            "gaps?",      "", 2},
    {"no_tensor?",  "tensor activity",                          Measure::tensor,            '<', 0.05, "share", "doubles?",        "gaps?"},
    {"doubles?",    "FP64 activity",                            Measure::fp64,              '>', 0.1,  "share", "gaps?",           "tensor_unused"},
    {"tensor_proof?", "tensor activity",                        Measure::tensor,            '>', 0.3,  "share", "gaps?",           "busy"},
    {"gaps?",       "time without a kernel",                    Measure::idle,              '>', 0.12, "share", "gaps",            "compute",    "", 2},
    {"copying?",    "PCIe link in use",                         Measure::pcie_load,         '>', 0.4,  "share", "transfer",        "paging?"},
    {"paging?",     "page faults at the job's memory limit",    Measure::paging,            '>', 20,   "/s",    "memory_limit",    "short?"},
    {"short?",      "time stalled for host memory",             Measure::memory_stall,      '>', 0.1,  "share", "host_memory",     "swapping?"},
    {"swapping?",   "pages read from swap",                     Measure::swap_in,           '>', 500,  "/s",    "host_memory",     "quota?"},
    {"quota?",      "periods in which the CPU quota ran out",   Measure::throttled_periods, '>', 0.3,  "share", "quota",           "network?"},
    {"network?",    "network link in use",                      Measure::network_load,      '>', 0.8,  "share", "network",         "job_io?"},
    {"job_io?",     "the job's threads waiting for I/O",        Measure::job_io_wait,       '>', 0.3,  "share", "storage",         "cpus?",      "io_stall?"},
    {"io_stall?",   "time stalled for I/O",                     Measure::io_pressure,       '>', 0.3,  "share", "storage",         "iowait?"},
    {"iowait?",     "iowait",                                   Measure::iowait,            '>', 0.15, "share", "storage",         "latency?"},
    {"latency?",    "latency of a busy disk",                   Measure::disk_latency,      '>', 20,   " ms",   "storage",         "cpus?"},
    {"cpus?",       "CPUs in use",                              Measure::cpu_load,          '>', 0.9,  "share", "cpus",            "staging?"},
    {"staging?",    "waiting that pageable copies would explain", Measure::slow_copies,     '>', 0.6,  "share", "pageable",        "thread?",    "", 2},
    {"thread?",     "the busiest thread, less any wait for a GPU", Measure::busiest_thread, '>', 0.9,  "share", "thread",          "resting?"},
    {"resting?",    "utilisation",                              Measure::util,              '<', kQuietUtil, "%", "idle",          "starved",    "host_fine"},
});

constexpr auto kLeaves = std::to_array<Leaf>({
    {"throttled",     Id::cause_throttled,       Blame::node,   Loss::clock,     "heat or the power brake holds its clock down"},
    {"straggler",     Id::cause_straggler,       Blame::either, Loss::held_back, "it holds the job's other GPUs back"},
    {"hang",          Id::cause_hang,            Blame::either, Loss::all,       "the job hangs while its GPUs look fully busy"},
    {"memory",        Id::cause_memory_bound,    Blame::code,   Loss::none,      "the GPU's memory bandwidth is the limit"},
    {"communication", Id::cause_comm_bound,      Blame::code,   Loss::empty_sms, "the GPUs wait in communication"},
    {"congestion",    Id::cause_comm_bound,      Blame::node,   Loss::empty_sms, "the GPUs wait in communication over a congested RoCE network"},
    {"transfer",      Id::cause_transfer_bound,  Blame::code,   Loss::waiting,   "the GPU waits for copies over PCIe"},
    {"pageable",      Id::cause_transfer_bound,  Blame::code,   Loss::waiting,   "the GPU waits for slow copies, probably from pageable memory"},
    {"underfilled",   Id::cause_underfilled,     Blame::code,   Loss::empty_sms, "the kernels are too small to fill the GPU"},
    {"tensor_unused", Id::cause_tensor_unused,   Blame::code,   Loss::none,      "the GPU computes without its tensor cores"},
    {"fp32",          Id::cause_tensor_unused,   Blame::code,   Loss::none,      "the GPU computes in FP32, and hardly uses its tensor cores"},
    {"gaps",          Id::cause_compute_bound,   Blame::nobody, Loss::waiting,   "the GPU computes, with short waits for the host"},
    {"compute",       Id::cause_compute_bound,   Blame::nobody, Loss::none,      "the GPU's arithmetic is the limit"},
    {"busy",          Id::cause_busy,            Blame::nobody, Loss::none,      "the GPU is busy",
     "the readings lack SM or tensor activity, so we cannot tell whether its work is efficient"},
    {"memory_limit",  Id::cause_memory_pressure, Blame::node,   Loss::waiting,   "the job is paging because it has reached its memory limit"},
    {"host_memory",   Id::cause_memory_pressure, Blame::node,   Loss::waiting,   "the host is short of memory"},
    {"quota",         Id::cause_cpu_bound,       Blame::node,   Loss::waiting,   "a CPU quota holds the job back"},
    {"network",       Id::cause_network_bound,   Blame::node,   Loss::waiting,   "a network link is full"},
    {"storage",       Id::cause_storage_bound,   Blame::either, Loss::waiting,   "storage is the limit"},
    {"cpus",          Id::cause_cpu_bound,       Blame::either, Loss::waiting,   "all CPUs are busy"},
    {"thread",        Id::cause_cpu_bound,       Blame::code,   Loss::waiting,   "one busy thread is the limit"},
    {"idle",          Id::cause_idle,            Blame::code,   Loss::all,       "the GPU is not used"},
    {"starved",       Id::cause_starved,         Blame::code,   Loss::waiting,   "the GPU waits for the host"},
    {"host_fine",     std::nullopt,              Blame::nobody, Loss::none,      "the host is not the limit"},
});
// clang-format on

// Questions come first, then leaves. A name that is in neither does not compile.
constexpr size_t place_of(std::string_view name) {
  const auto* question = std::ranges::find(kQuestions, name, &Question::name);
  if (question != kQuestions.end()) {
    return static_cast<size_t>(question - kQuestions.begin());
  }
  const auto leaf = static_cast<size_t>(std::ranges::find(kLeaves, name, &Leaf::name) - kLeaves.begin());
  return kQuestions.size() + static_cast<size_t>(&kLeaves.at(leaf) - kLeaves.data());
}

// An answer is an index into kAnswers, and into a question's row of kNext.
constexpr std::string_view kAnswers = "yn?";
constexpr size_t kYes = 0;
constexpr size_t kNo = 1;
constexpr size_t kNotRecorded = 2;

size_t answer_to(const Question& question, const Measures& measures) {
  const double value = measures[question.measure];
  if (!is_known(value)) {
    return kNotRecorded;
  }
  const bool asks_for_at_least = question.test == '>';
  if (asks_for_at_least == (value >= question.threshold)) {
    return kYes;
  }
  return kNo;
}

// For each question and answer, the place_of() what comes next.

constexpr auto kNext = [] {
  std::array<std::array<size_t, 3>, kQuestions.size()> next{};
  for (size_t at = 0; at < kQuestions.size(); ++at) {
    const Question& q = kQuestions.at(at);
    next.at(at) = {place_of(q.yes), place_of(q.no), place_of(q.if_unknown())};
  }
  return next;
}();

std::string format_threshold(double value, std::string_view unit) {
  if (unit == "fact") {
    if (value >= 0.5) {
      return "yes";
    }
    return "no";
  }
  if (unit == "share") {
    return fmt::format("{:.0f}%", value * 100);
  }
  return fmt::format("{:.0f}{}", value, unit);
}

std::string describe_question(const Question& q) {
  if (q.unit == "fact") {
    return std::string(q.what);
  }
  const std::string_view comparison = q.test == '>' ? "at least" : "under";
  return fmt::format("{} {} {}", q.what, comparison, format_threshold(q.threshold, q.unit));
}

}  // namespace

TreePath walk_tree(const Measures& measures) {
  TreePath path;
  size_t at = 0;
  while (at < kQuestions.size()) {
    const size_t answer = answer_to(kQuestions.at(at), measures);
    path.answers += kAnswers[answer];
    at = kNext.at(at).at(answer);
  }
  path.leaf = &kLeaves.at(at - kQuestions.size());
  return path;
}

std::optional<TreePath> restore_path(std::string_view answers, uint32_t version) {
  TreePath path;
  size_t at = 0;
  while (at < kQuestions.size()) {
    char answer = '?';
    if (kQuestions.at(at).since <= version) {
      if (answers.empty() || kAnswers.find(answers.front()) == std::string_view::npos) {
        return std::nullopt;
      }
      answer = answers.front();
      answers.remove_prefix(1);
    }
    path.answers += answer;
    at = kNext.at(at).at(kAnswers.find(answer));
  }
  path.leaf = &kLeaves.at(at - kQuestions.size());
  if (!answers.empty()) {
    return std::nullopt;
  }
  return path;
}

const Leaf* find_leaf(std::string_view name) {
  const auto* leaf = std::ranges::find(kLeaves, name, &Leaf::name);
  if (leaf == kLeaves.end()) {
    return nullptr;
  }
  return leaf;
}

const Leaf& leaf_named(std::string_view name) { return kLeaves.at(place_of(name) - kQuestions.size()); }

double lost_share(const Leaf& leaf, const Measures& measures) {
  // Well-tuned training reaches about this SM activity.
  constexpr double kFullSms = 0.9;
  double loss = 0;
  switch (leaf.loss) {
    case Loss::none:
      break;
    case Loss::waiting:
      loss = 1 - (measures[Measure::util] / 100);
      break;
    case Loss::empty_sms:
      loss = 1 - (measures[Measure::sm] / kFullSms);
      break;
    case Loss::clock:
      loss = measures[Measure::clock_loss];
      break;
    case Loss::held_back:
      loss = measures[Measure::held_back];
      break;
    case Loss::all:
      loss = 1;
      break;
  }
  if (is_known(loss)) {
    return std::clamp(loss, 0.0, 1.0);
  }
  return 0;
}

std::vector<TreeStep> explain_path(const TreePath& path, const Measures& means) {
  std::vector<TreeStep> steps;
  size_t at = 0;
  for (const char answer : path.answers) {
    const Question& q = kQuestions.at(at);
    TreeStep& step = steps.emplace_back(TreeStep{.question = describe_question(q), .yes = answer == 'y'});
    if (answer != '?') {
      step.measured = format_threshold(means[q.measure], q.unit);
    }
    at = kNext.at(at).at(kAnswers.find(answer));
  }
  return steps;
}

std::string describe_tree() {
  const auto link = [](std::string_view name) {
    if (name.ends_with('?')) {
      return std::to_string(place_of(name) + 1);
    }
    return fmt::format("**{}**", name);
  };
  std::string out = "| | Question | Yes | No | Not recorded |\n|---|---|---|---|---|\n";
  for (const Question& q : kQuestions) {
    out += fmt::format("| {} | {} | {} | {} | {} |\n", link(q.name), describe_question(q), link(q.yes), link(q.no),
                       link(q.if_unknown()));
  }
  constexpr std::array kLosses{"not measured",          "100% less the utilisation", "SM activity short of 90%",
                               "the clock's shortfall", "the gap to the slow GPU",   "all"};
  out += "\n| End | Finding | Meaning | Blame | Time lost |\n|---|---|---|---|---|\n";
  for (const Leaf& leaf : kLeaves) {
    std::string finding;
    if (leaf.cause) {
      finding = fmt::format("`{}`", info(*leaf.cause).name);
    }
    out += fmt::format("| **{}** | {} | {} | {} | {} |\n", leaf.name, finding, leaf.words, name_of(leaf.blame),
                       kLosses.at(static_cast<size_t>(leaf.loss)));
  }
  return out;
}

}  // namespace gpusleuth::analysis
