#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/facts/evidence.hpp"

namespace gpusleuth {
// RAS is the service in NCCL that reports on the state of a running job. The tool ncclras queries it.

// One GPU of one process of a job.
struct RasProcess {
  std::string host;  // an IP address; empty where RAS does not tell
  unsigned pid = 0;
  std::optional<unsigned> gpu;  // as CUDA numbers it in that process

  auto operator<=>(const RasProcess&) const = default;
};

// The ranks of a communicator that have the same count of one operation, or the same status.
struct RasRankSet {
  unsigned size = 0;
  std::vector<unsigned> ranks;  // numbered within the communicator. The text leaves out those of a large set.
  Evidence from;
};

// One NCCL communicator, as far as the report describes it.
struct RasCommunicator {
  std::string hash;                          // in hexadecimal, without 0x and leading zeros
  unsigned size = 0;                         // 0 if it is not known
  std::map<unsigned, RasProcess> processes;  // by rank; the JSON gives all, and the text those that stand out

  // For each operation whose count differs between ranks, such as "AllReduce": the ranks, by their count.
  std::map<std::string, std::map<uint64_t, RasRankSet>> counts;

  // The ranks by their status: INIT, RUNNING, FINALIZE, ABORT or NOCOMM. Empty if all ranks have the same status.
  std::map<std::string, RasRankSet> statuses;

  std::vector<Evidence> errors;  // that its ranks have reported
};

// A process that did not answer.
struct RasLostProcess {
  RasProcess process;
  bool is_dead = false;  // RAS has given it up, which it does after a minute
  Evidence from;
};

// One answer of NCCL's RAS to STATUS or VERBOSE STATUS, in text or JSON.
struct RasReport {
  std::string source;
  std::optional<double> time;                  // in seconds of the job's local time; only the JSON has it
  unsigned gpus = 0;                           // in the whole job; 0 if it is not known
  std::vector<RasCommunicator> communicators;  // the text has only those with a fault
  std::vector<RasLostProcess> lost;

  // The text's lines that count lost processes. They stand alone where there are too many to list.
  std::vector<Evidence> lost_counts;

  bool is_cut = false;  // the table has no rows, or it shows a fault whose details are missing
};

}  // namespace gpusleuth
