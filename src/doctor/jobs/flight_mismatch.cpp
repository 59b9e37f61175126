#include "doctor/jobs/flight_mismatch.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "doctor/jobs/job_rules.hpp"

namespace gpusleuth::doctor {
namespace {

constexpr size_t kMostSides = 3;

// The operations in which all ranks must pass the same size. In others, such as all_to_all and scatter, sizes may
// differ.
constexpr std::string_view kEqualInputs =
    "all_reduce allreduce_coalesced broadcast reduce gather all_gather _all_gather_base "
    "all_gather_into_tensor_coalesced "
    "reduce_scatter _reduce_scatter_base reduce_scatter_tensor_coalesced ALLGATHER_coalesced REDUCE_SCATTER_coalesced";

// Several calls of PyTorch lead to one operation of the library, and ranks may mix them.
std::string_view library_operation(const FlightEntry& entry) {
  for (const std::string_view family : {"all_gather", "reduce_scatter", "all_to_all"}) {
    if (contains(entry.operation, family)) {
      return family;
    }
  }
  return entry.operation;
}

// What all ranks must have in common. Shapes may differ, since only the count of elements is sent.
std::tuple<std::string_view, uint64_t, std::string_view> signature_of(const FlightEntry& entry) {
  if (!is_one_of(entry.operation, kEqualInputs)) {
    return {library_operation(entry), 0, ""};
  }
  return {library_operation(entry), entry.elements, entry.dtype};
}

// Ranks that do the same thing.
struct Side {
  RankCall call;
  std::vector<unsigned> ranks;
  std::string words;  // what they do
};

// The smaller sides are at fault. If no side is larger than all others, no rank is blamed.
Finding describe_sides(const FlightJob& job, std::vector<Side> sides, std::string_view opening) {
  std::ranges::stable_sort(sides, std::greater(), [](const Side& side) { return side.ranks.size(); });
  const bool has_majority = sides.size() > 1 && sides[0].ranks.size() > sides[1].ranks.size();
  std::vector<std::string> parts;
  std::vector<Evidence> evidence;
  for (const Side& side : std::span(sides).first(std::min(sides.size(), kMostSides))) {
    parts.push_back(fmt::format("{} {}", describe_ranks(side.ranks), side.words));
    evidence.push_back(job.cite(side.call, "its call"));
  }
  if (sides.size() > kMostSides) {
    parts.emplace_back("and others differ too");
  }
  Finding finding = mismatch_finding(fmt::format("{}: {}", opening, join(parts, "; ")), std::move(evidence));
  if (has_majority) {
    for (const Side& side : std::span(sides).subspan(1)) {
      finding.ranks.insert(finding.ranks.end(), side.ranks.begin(), side.ranks.end());
    }
    std::ranges::sort(finding.ranks);
  }
  if (const RankCall odd = sides[std::min<size_t>(1, sides.size() - 1)].call; odd.entry->location) {
    finding.location = *odd.entry->location;
    finding.summary += fmt::format(". Rank {} made its call at {}", odd.rank, finding.location->to_text());
  }
  return finding;
}

std::string describe_call(const FlightEntry& entry) {
  if (entry.sizes.empty()) {
    return "called " + entry.operation;
  }
  return fmt::format("called {} on {}{}", entry.operation, entry.dtype, entry.sizes);
}

Finding describe_disagreement(const FlightJob& job, std::span<const RankCall> calls) {
  std::map<decltype(signature_of({})), size_t> places;
  std::vector<Side> sides;
  for (const RankCall call : calls) {
    const auto [place, is_new] = places.try_emplace(signature_of(*call.entry), sides.size());
    if (is_new) {
      sides.push_back({call, {}, describe_call(*call.entry)});
    }
    sides[place->second].ranks.push_back(call.rank);
  }
  const bool is_same_operation = std::get<0>(places.begin()->first) == std::get<0>(places.rbegin()->first);
  Finding finding = describe_sides(job, std::move(sides),
                                   fmt::format("the ranks disagree on collective {} of {}", calls.front().entry->number,
                                               job.group_of(calls.front()).about->to_text()));
  if (is_same_operation) {
    finding.action =
        "Give this collective the same number of elements and the same dtype on every rank: pad what depends on the "
        "data, and check that no rank has skipped an earlier collective.";
  }
  return finding;
}

std::optional<Finding> find_collective_mismatch(const FlightJob& job, const WaitGraph& graph) {
  std::map<std::pair<const FlightJob::Group*, int64_t>, std::vector<RankCall>> collectives;
  for (const auto& [rank, record] : job.records()) {
    for (const FlightEntry& entry : record->entries) {
      if (const RankCall call{rank, &entry}; job.is_comparable(call)) {
        collectives[{&job.group_of(call), entry.number}].push_back(call);
      }
    }
  }
  // The ranks' records give the order across groups.
  for (const auto& [rank, record] : job.records()) {
    for (const FlightEntry& entry : record->entries) {
      const auto node = collectives.extract({&job.group_of({rank, &entry}), entry.number});
      if (node.empty()) {
        continue;
      }
      const std::vector<RankCall>& calls = node.mapped();
      const auto first = signature_of(*calls.front().entry);
      if (std::ranges::all_of(calls, [&](RankCall call) { return signature_of(*call.entry) == first; })) {
        continue;
      }
      Finding finding = describe_disagreement(job, calls);
      const auto is_last = [&](RankCall call) { return call.entry == &job.records().at(call.rank)->entries.back(); };
      if (graph.waits.empty() && std::ranges::none_of(calls, is_last)) {
        finding.severity = Severity::info;
        finding.summary += ". All ranks went on, but its result may be wrong";
      }
      return finding;
    }
  }
  return std::nullopt;
}

std::optional<Finding> find_transfer_mismatch(const FlightJob& job, const WaitGraph& graph) {
  // In a batch it is not known which send is meant for which receive.
  const auto is_alone = [&](RankCall call) {
    return std::ranges::count_if(job.records().at(call.rank)->entries, [&](const FlightEntry& entry) {
             return !entry.is_finished() && entry.kind == call.entry->kind && entry.peer == call.entry->peer;
           }) == 1;
  };
  for (const Wait& wait : graph.waits) {
    const RankCall send = wait.call;
    if (send.entry->kind != FlightEntry::Kind::send) {
      continue;
    }
    const std::optional<RankCall> receive = find_counterpart(job, send);
    if (!receive || !is_alone(send) || !is_alone(*receive) ||
        (send.entry->elements == receive->entry->elements && send.entry->dtype == receive->entry->dtype)) {
      continue;
    }
    return describe_sides(job,
                          {{send, {send.rank}, describe_call(*send.entry)},
                           {*receive, {receive->rank}, describe_call(*receive->entry)}},
                          fmt::format("a send and its receive disagree in {}", job.group_of(send).about->to_text()))
        .advise(Remedy::inspect,
                "Give the send and its receive the same number of elements and the same dtype. If the shape varies, "
                "send the shape first.");
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> find_mismatch(const FlightJob& job, const WaitGraph& graph) {
  if (std::optional<Finding> finding = find_collective_mismatch(job, graph)) {
    return finding;
  }
  if (!graph.culprits.empty()) {
    return std::nullopt;
  }
  return find_transfer_mismatch(job, graph);
}

Finding describe_cycle(const FlightJob& job, const WaitGraph& graph) {
  std::vector<Side> sides;
  sides.reserve(graph.cycle.size());
  for (const Wait* wait : graph.cycle) {
    sides.push_back({wait->call, wait->ranks, "waiting in " + job.describe(wait->call)});
  }
  return describe_sides(job, std::move(sides), "ranks wait for each other in different operations")
      .advise(Remedy::inspect,
              "Make all ranks call their collectives in the same order across process groups, and give every send a "
              "receive at the same point. Look for a branch that depends on the rank or on its data.");
}

}  // namespace gpusleuth::doctor
