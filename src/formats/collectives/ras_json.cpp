#include <algorithm>
#include <set>

#include "base/strings/pattern.hpp"
#include "base/strings/secrets.hpp"
#include "base/strings/timestamp.hpp"
#include "formats/collectives/data_tree.hpp"
#include "formats/collectives/ras.hpp"
#include "model/jobs/flight_record.hpp"

namespace gpusleuth {
namespace {

using Value = DataTree::Value;

// Values of ncclResult_t.
constexpr int64_t kSuccess = 0;
constexpr int64_t kInProgress = 7;

std::string short_text(Value value) {
  constexpr size_t kLongest = 64;
  return mask_secrets(value.text().substr(0, kLongest));
}

// Returns 0 for anything but a number from 0 to below `limit`.
unsigned small_number(Value value, unsigned limit) {
  const int64_t number = value.integer().value_or(0);
  if (number >= 0 && number < limit) {
    return static_cast<unsigned>(number);
  }
  return 0;
}

RasProcess process_of(Value rank) {
  RasProcess process{short_text(rank["host"]), small_number(rank["pid"], UINT32_MAX)};
  if (rank["cuda_dev"].integer() >= 0) {
    process.gpu = small_number(rank["cuda_dev"], UINT32_MAX);
  }
  return process;
}

// Returns the word that RAS's text has for this status.
std::string status_of(Value status) {
  if (status["abort_flag"].integer() == 1) {
    return "ABORT";
  }
  if (status["finalize_called"].integer() == 1 || status["destroy_flag"].integer() == 1) {
    return "FINALIZE";
  }
  if (status["init_state"].integer().value_or(kSuccess) == kSuccess) {
    return "RUNNING";
  }
  return "INIT";
}

void add_rank(RasRankSet& set, unsigned rank) {
  ++set.size;
  set.ranks.push_back(rank);
}

class JsonReportReader {
 public:
  JsonReportReader(std::string_view source, size_t line) : report_{.source = std::string(source)}, line_(line) {}

  RasReport read(Value document) && {
    report_.time = parse_timestamp(document["timestamp"].text());
    const Value communicators = document["communicators"];
    std::set<RasProcess> gpus;
    for (size_t at = 0; at < communicators.size(); ++at) {
      const RasCommunicator& communicator = report_.communicators.emplace_back(read_communicator(communicators.at(at)));
      for (const auto& [rank, process] : communicator.processes) {
        gpus.insert(process);
      }
      report_.gpus = std::max({report_.gpus, communicator.size, static_cast<unsigned>(gpus.size())});
    }
    return std::move(report_);
  }

 private:
  [[nodiscard]] Evidence cite(std::string text) const { return {report_.source, line_, std::move(text)}; }

  RasCommunicator read_communicator(Value listed) {
    RasCommunicator communicator{.hash = short_text(listed["hash"]),
                                 .size = small_number(listed["size"], kMostJobRanks)};
    communicator.hash.erase(0, communicator.hash.find_first_not_of("0x"));
    const Value ranks = listed["ranks"];
    for (size_t at = 0; at < ranks.size(); ++at) {
      read_rank(ranks.at(at), communicator);
    }
    const Value missing = listed["missing_ranks"];
    for (size_t at = 0; at < missing.size(); ++at) {
      read_missing_rank(missing.at(at), communicator);
    }
    std::erase_if(communicator.counts, [](const auto& operation) { return operation.second.size() < 2; });
    if (communicator.statuses.size() < 2) {
      communicator.statuses.clear();
    }
    for (auto& [operation, sets] : communicator.counts) {
      for (auto& [count, set] : sets) {
        set.from = cite(fmt::format("communicator {}: {} is {} on {}", communicator.hash, operation, count,
                                    counted(set.size, "rank")));
      }
    }
    for (auto& [status, set] : communicator.statuses) {
      set.from = cite(
          fmt::format("communicator {}: the status is {} on {}", communicator.hash, status, counted(set.size, "rank")));
    }
    return communicator;
  }

  void read_rank(Value listed, RasCommunicator& communicator) const {
    const unsigned rank = small_number(listed["rank"], kMostJobRanks);
    communicator.processes[rank] = process_of(listed);
    add_rank(communicator.statuses[status_of(listed["status"])], rank);
    const Value counts = listed["collective_counts"];
    for (size_t at = 0; at < std::min(counts.size(), kMostRasOperations); ++at) {
      const auto count = static_cast<uint64_t>(counts.at(at).integer().value_or(0));
      add_rank(communicator.counts[short_text(counts.key_at(at))][count], rank);
    }
    for (const std::string_view key : {"init_state", "async_error"}) {
      if (const int64_t code = listed["status"][key].integer().value_or(kSuccess);
          code != kSuccess && code != kInProgress) {
        communicator.errors.push_back(
            cite(fmt::format("communicator {}: {} is {} on rank {}", communicator.hash, key, code, rank)));
      }
    }
  }

  // A rank whose process answers is missing because it has left the communicator, or has not made it yet.
  void read_missing_rank(Value listed, RasCommunicator& communicator) {
    const unsigned rank = small_number(listed["rank"], kMostJobRanks);
    const RasProcess process = communicator.processes[rank] = process_of(listed);
    const bool is_dead = listed["status"]["considered_dead"].integer() == 1;
    if (!is_dead && listed["status"]["unresponsive"].integer() != 1) {
      add_rank(communicator.statuses["NOCOMM"], rank);
    } else if (lost_.insert(process).second) {
      const std::string_view state = is_dead ? "considered dead" : "unresponsive";
      report_.lost.push_back(
          {process, is_dead, cite(fmt::format("process {} on {} is {}", process.pid, process.host, state))});
    }
  }

  RasReport report_;
  size_t line_;
  std::set<RasProcess> lost_;
};

}  // namespace

bool is_ras_json(std::string_view document) {
  return contains(document, "\"communicators\"") && contains(document, "\"nccl_version\"");
}

Result<RasReport> parse_ras_json(std::string_view source, size_t first_line, std::string_view document) {
  static const Pattern lacks_comma(R"re("nvml_dev": *-?\d+(\s+)"status")re");
  const std::string mended = lacks_comma.replace(document, [](std::string_view /*blanks*/) { return ","; });
  const Result<DataTree> tree = read_json_tree(mended);
  if (!tree) {
    return fail(tree.error());
  }
  return JsonReportReader(source, first_line).read(tree->root());
}

}  // namespace gpusleuth
