// The keys are those of PyTorch's FlightRecorder.hpp. Dumps of version 1 have one `seq_id` for all operations.

#include "formats/collectives/flight_dump.hpp"

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "base/strings/secrets.hpp"
#include "base/strings/unicode.hpp"
#include "formats/collectives/flight_calls.hpp"
#include "formats/collectives/pickle.hpp"
#include "formats/settings/settings_text.hpp"

namespace gpusleuth {
namespace {

using Value = DataTree::Value;
using EntryKind = FlightEntry::Kind;
using State = FlightEntry::State;

constexpr size_t kMostGroups = 4096;
constexpr size_t kKeptFinished = 16;
constexpr size_t kKeptUnfinished = 64;
constexpr double kNanosecond = 1e-9;

std::string quote_excerpt(std::string_view text) {
  constexpr size_t kLongest = 400;
  return mask_secrets(valid_utf8(text.substr(0, kLongest)));
}

// Counts and times are never negative, so that a damaged one cannot overflow in a sum.
int64_t count_of(Value value) { return std::clamp<int64_t>(value.integer().value_or(0), 0, INT64_MAX / 2); }

// Reads a list, or the text "[0, 1]". The result is empty if any item is not a rank.
std::vector<unsigned> read_ranks(Value list) {
  std::vector<std::optional<int64_t>> numbers;
  numbers.reserve(list.size());
  for (size_t at = 0; at < list.size(); ++at) {
    numbers.push_back(list.at(at).integer());
  }
  if (const std::string_view text = list.text(); text.size() > 2) {
    std::ranges::transform(split(text.substr(1, text.size() - 2), ','), std::back_inserter(numbers),
                           [](std::string_view number) { return parse_number<int64_t>(number); });
  }
  std::vector<unsigned> ranks;
  for (const std::optional<int64_t> number : numbers) {
    if (number < 0 || number >= kMostJobRanks) {
      return {};
    }
    ranks.push_back(static_cast<unsigned>(*number));
  }
  return ranks;
}

std::optional<unsigned> rank_in_name(std::string_view path) {
  static const Pattern number_at_end(R"((\d+)(?:\.[A-Za-z]+)*$)");
  const std::optional<unsigned> rank = number_at_end.find(path).whole(1);
  if (rank < kMostJobRanks) {
    return rank;
  }
  return std::nullopt;
}

State state_of(Value entry, std::string_view backend) {
  // An abort lets a collective end that had used up its time, and those that were queued just after it.
  constexpr double kShareOfTimeout = 0.9;
  const bool is_retired = entry["retired"].integer() == 1;
  // gloo has no events on a device, so its state stays "scheduled".
  if (backend == "gloo" && is_retired) {
    return State::finished;
  }
  const std::string_view state = entry["state"].text();
  if (state == "completed") {
    const auto nanoseconds = count_of(entry["time_discovered_completed_ns"]) - count_of(entry["time_created_ns"]);
    const double timeout = static_cast<double>(count_of(entry["timeout_ms"])) / 1000;
    const bool was_aborted =
        is_retired && timeout > 0 && static_cast<double>(nanoseconds) * kNanosecond > kShareOfTimeout * timeout;
    if (was_aborted) {
      return State::timed_out;
    }
    return State::finished;
  }
  if (is_retired) {
    return State::timed_out;
  }
  if (state == "started") {
    return State::started;
  }
  return State::queued;
}

EntryKind kind_of_operation(std::string_view operation) {
  if (operation.starts_with("send")) {
    return EntryKind::send;
  }
  if (operation.starts_with("recv")) {
    return EntryKind::receive;
  }
  return EntryKind::collective;
}

// Sets the sizes, the number of elements and the type of the entry, from the inputs of all `calls` together.
void read_inputs(std::span<const FlightCall> calls, FlightEntry& entry) {
  constexpr size_t kMostShown = 4;
  std::vector<std::string> shapes;
  for (const FlightCall& call : calls) {
    const Value inputs = call.entry["input_sizes"];
    for (size_t input = 0; input < inputs.size(); ++input) {
      std::vector<uint64_t> shape;
      uint64_t elements = 1;
      for (size_t axis = 0; axis < inputs.at(input).size(); ++axis) {
        elements *= shape.emplace_back(count_of(inputs.at(input).at(axis)));
      }
      entry.elements += elements;
      if (shapes.size() < kMostShown) {
        shapes.push_back(fmt::format("[{}]", join(shape, ", ")));
      } else if (shapes.size() == kMostShown) {
        shapes.emplace_back("...");
      }
    }
  }
  entry.sizes = quote_excerpt(join(shapes, " "));
  if (const Value dtypes = calls.front().entry["input_dtypes"]; dtypes.size() > 0) {
    entry.dtype = quote_excerpt(dtypes.at(0).text());
  }
}

class DumpReader {
 public:
  DumpReader(std::string_view path, Value dump) : dump_(dump), record_{.source = std::string(path)} {}

  Result<FlightRecord> read() && {
    // The oldest releases dump only the list of entries.
    Value entries = dump_;
    if (dump_.kind() != DataTree::Kind::list) {
      entries = dump_["entries"];
    }
    if (entries.kind() != DataTree::Kind::list && dump_["pg_config"].kind() != DataTree::Kind::map) {
      return fail("it is not a dump of PyTorch's flight recorder");
    }
    if (std::max(dump_["pg_config"].size(), dump_["pg_status"].size()) > kMostGroups || !read_entries(entries)) {
      return fail("it has more than {} process groups", kMostGroups);
    }
    read_memberships();
    read_statuses();
    keep_entries();
    choose_rank();
    return std::move(record_);
  }

 private:
  // Sorts the entries by group. Returns false if there are too many groups.
  bool read_entries(Value entries) {
    constexpr double kLongestStep = 10;
    double last_seen_to_finish = 0;
    for (size_t at = 0; at < entries.size() && calls_.size() <= kMostGroups; ++at) {
      const Value entry = entries.at(at);
      const auto [backend, operation] = cut(entry["profiling_name"].text(), ":");
      const size_t group = find_group(entry, backend);
      FlightCall call{.entry = entry,
                      .operation = operation,
                      .collective_number = count_of(entry["collective_seq_id"]),
                      .transfer_number = count_of(entry["p2p_seq_id"]),
                      .kind = kind_of_operation(operation),
                      .state = state_of(entry, backend),
                      .place = at};
      if (call.collective_number == 0 && call.transfer_number == 0) {
        call.collective_number = count_of(entry["seq_id"]);
      }
      // Old releases count sends and receives among the collectives.
      if (call.kind != EntryKind::collective && call.transfer_number == 0) {
        record_.groups[group].has_own_numbers = true;
      }
      record_.groups[group].last_launched = call.collective_number;
      calls_[group].push_back(call);
      if (call.state == State::finished) {
        has_finished_entries_ = true;
        // The watchdog retires an entry within a tenth of a second.
        if (entry["retired"].integer() == 0) {
          last_seen_to_finish = static_cast<double>(count_of(entry["time_discovered_completed_ns"])) * kNanosecond;
        }
      }
    }
    if (entries.size() > 0) {
      if (const int64_t time = count_of(entries.at(entries.size() - 1)["time_created_ns"]); time > 0) {
        record_.last_call_time = static_cast<double>(time) * kNanosecond;
        record_.was_running = std::abs(last_seen_to_finish - *record_.last_call_time) < kLongestStep;
      }
    }
    return calls_.size() <= kMostGroups;
  }

  // Returns the index of the entry's group in the record, and adds the group if it is new.
  size_t find_group(Value entry, std::string_view backend) {
    const Value names = entry["process_group"];
    std::string_view name = names.text();
    if (names.size() > 0) {
      name = names.at(0).text();
    }
    const int64_t local_id = count_of(entry["pg_id"]);
    const auto [known, is_new] = group_indexes_.try_emplace({local_id, name, backend}, record_.groups.size());
    if (is_new) {
      FlightGroup group{.name = quote_excerpt(name), .backend = quote_excerpt(backend), .local_id = local_id};
      if (names.size() > 1 && names.at(1).text() != "undefined") {
        group.description = quote_excerpt(names.at(1).text());
      }
      if (name.empty() && local_id == 0) {
        group.name = std::to_string(local_id);
      }
      group.has_own_numbers = group.name.empty();
      record_.groups.push_back(std::move(group));
      record_.timeout = std::max(record_.timeout, static_cast<double>(count_of(entry["timeout_ms"])) / 1000);
      calls_.emplace_back();
    }
    return known->second;
  }

  // A dump lists only the groups that its rank is in.
  void read_memberships() {
    const Value config = dump_["pg_config"];
    for (size_t at = 0; at < config.size(); ++at) {
      Value listed = config.at(at);
      if (listed.kind() == DataTree::Kind::map) {
        listed = listed["ranks"];
      }
      std::vector<unsigned> ranks = read_ranks(listed);
      if (ranks.empty()) {
        continue;
      }
      members_[quote_excerpt(config.key_at(at).text())] = ranks;
      std::ranges::sort(ranks);
      record_.world_size = std::max(record_.world_size, ranks.back() + 1);
      if (possible_ranks_) {
        std::erase_if(ranks, [&](unsigned rank) { return !std::ranges::binary_search(*possible_ranks_, rank); });
      }
      possible_ranks_ = std::move(ranks);
    }
    for (FlightGroup& group : record_.groups) {
      group.ranks = RankList(members_[group.name]);
    }
  }

  void read_statuses() {
    const Value statuses = dump_["pg_status"];
    for (size_t at = 0; at < statuses.size(); ++at) {
      const int64_t local_id = count_of(statuses.key_at(at));
      record_.last_finished[local_id] = count_of(statuses.at(at)["last_completed_collective"]);
      statuses_[local_id] = {count_of(statuses.at(at)["last_enqueued_collective"]), record_.last_finished[local_id]};
    }
  }

  // Keeps each group's last finished calls and its first unfinished ones, in the order of the dump.
  void keep_entries() {
    std::map<size_t, FlightEntry> kept;
    for (size_t group = 0; group < calls_.size(); ++group) {
      FlightGroupStatus status = statuses_[record_.groups[group].local_id];
      status.lacks_finished_entries = !has_finished_entries_ && status.last_finished > 0;
      const std::vector<FlightCall> calls = resolve_calls(calls_[group], status);
      auto finished_left = static_cast<size_t>(std::ranges::count(calls, State::finished, &FlightCall::state));
      size_t unfinished = 0;
      for (const FlightCall& call : calls) {
        bool is_kept = false;
        if (call.state == State::finished) {
          is_kept = finished_left-- <= kKeptFinished;
        } else {
          is_kept = ++unfinished <= kKeptUnfinished;
        }
        if (is_kept) {
          kept.emplace(call.place, make_entry(call, group));
        }
      }
    }
    record_.entries.reserve(kept.size());
    for (auto& [place, entry] : kept) {
      record_.entries.push_back(std::move(entry));
    }
  }

  FlightEntry make_entry(const FlightCall& call, size_t group) {
    const auto [operation, ends] = cut(call.operation, " ");
    FlightEntry entry{.group = group,
                      .number = call.collective_number,
                      .kind = call.kind,
                      .state = call.state,
                      .operation = quote_excerpt(operation),
                      .location = find_location(call.entry["frames"])};
    if (call.parts.empty()) {
      read_inputs({&call, 1}, entry);
    } else {
      read_inputs(call.parts, entry);
    }
    if (call.kind != EntryKind::collective) {
      if (call.transfer_number != 0) {
        entry.number = call.transfer_number;
      }
      // "send 0->1" and "recv 1<-0" give this rank and then its peer, as the group numbers them.
      const auto [own, peer] = cut(ends, call.kind == EntryKind::send ? "->" : "<-");
      entry.peer = global_rank(record_.groups[group], peer);
      if (const std::optional<unsigned> rank = global_rank(record_.groups[group], own)) {
        record_.rank = rank;
      }
    }
    return entry;
  }

  std::optional<unsigned> global_rank(const FlightGroup& group, std::string_view rank_in_group) {
    const std::vector<unsigned>& members = members_[group.name];
    const unsigned rank = parse_number<unsigned>(rank_in_group).value_or(kMostJobRanks);
    if (rank < members.size()) {
      return members[rank];
    }
    if (members.empty() && group.is_default() && rank < kMostJobRanks) {
      return rank;
    }
    return std::nullopt;
  }

  // Returns the innermost frame in the user's own code, or null.
  std::shared_ptr<const CodeLocation> find_location(Value frames) {
    for (size_t at = 0; at < frames.size(); ++at) {
      const std::string_view file = frames.at(at)["filename"].text();
      const int64_t line = count_of(frames.at(at)["line"]);
      const auto [known, is_new] = locations_.try_emplace({file, line});
      // The frames of C++ come first where the job asks for them.
      if (is_new && (file.ends_with(".py") || file.starts_with('<')) && is_user_code(file)) {
        known->second = std::make_shared<const CodeLocation>(CodeLocation{
            quote_excerpt(file), static_cast<unsigned>(line), quote_excerpt(frames.at(at)["name"].text())});
      }
      if (known->second) {
        return known->second;
      }
    }
    return nullptr;
  }

  // A send or a receive may have shown the rank. If not, the groups may leave only one, or the file's name gives it.
  void choose_rank() {
    if (!record_.rank && possible_ranks_ && possible_ranks_->size() == 1) {
      record_.rank = possible_ranks_->front();
    }
    const std::optional<unsigned> named = rank_in_name(record_.source);
    const bool has_no_limit = !possible_ranks_ || possible_ranks_->empty();
    if (!record_.rank && named && (has_no_limit || std::ranges::binary_search(*possible_ranks_, *named))) {
      record_.rank = named;
    }
  }

  Value dump_;
  FlightRecord record_;
  std::map<std::tuple<int64_t, std::string_view, std::string_view>, size_t> group_indexes_;
  std::vector<std::vector<FlightCall>> calls_;  // by a group's index
  bool has_finished_entries_ = false;
  std::map<std::string, std::vector<unsigned>> members_;  // by a group's name
  std::optional<std::vector<unsigned>> possible_ranks_;   // those that are in all groups, in rising order
  std::map<int64_t, FlightGroupStatus> statuses_;         // by a group's local id
  std::map<std::pair<std::string_view, int64_t>, std::shared_ptr<const CodeLocation>> locations_;
};

bool starts_like_json(std::string_view text) { return trim(text).starts_with('{'); }

Result<DataTree> read_tree(std::string_view bytes) {
  if (starts_like_pickle(bytes)) {
    return read_pickle(bytes);
  }
  // As PyTorch wrote it, or else as an editor or a shell saved it.
  if (bytes.starts_with("{\"") && trim(bytes).ends_with('}')) {
    return read_json_tree(bytes);
  }
  return read_json_tree(settings_text(bytes));
}

// The profiler's traces have a pg_config too.
bool has_keys_of_dump(std::string_view start) {
  return (contains(start, "record_id") && contains(start, "seq_id") && contains(start, "pg_id")) ||
         (contains(start, "pg_config") && contains_any(start, "pg_status|comm_lib_version"));
}

}  // namespace

bool starts_like_flight_dump(std::string_view start) {
  constexpr size_t kEnoughForBracket = 64;
  if (starts_like_pickle(start)) {
    return has_keys_of_dump(start) || contains(start, "pg_config");
  }
  if (start.starts_with("{\"")) {
    return has_keys_of_dump(start);
  }
  return starts_like_json(settings_text(start.substr(0, kEnoughForBracket))) && has_keys_of_dump(settings_text(start));
}

Result<FlightRecord> parse_flight_dump(std::string_view path, std::string_view bytes) {
  if (bytes.size() > kLargestFlightDump) {
    return fail("a flight recorder's dump of more than {} MiB is not read", kLargestFlightDump >> 20U);
  }
  const Result<DataTree> tree = read_tree(bytes);
  if (!tree) {
    return fail(tree.error());
  }
  return DumpReader(path, tree->root()).read();
}

}  // namespace gpusleuth
