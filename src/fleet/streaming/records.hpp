#pragma once

// What a stream's analysis writes to the topic of findings, and `fleet --kafka` reads. docs/flink.md has the format.

#include "base/error.hpp"
#include "fleet/node_state.hpp"

namespace gpusleuth::fleet {

// The findings of one host or one job step at the end of a period.
struct Record {
  bool is_of_job = false;
  NodeState state;                    // of a job, only its name, time and findings
  std::vector<std::string> opened;    // the keys of the findings that are new since the previous record
  std::vector<std::string> resolved;  // and of those that have gone
  bool is_last = false;               // no more records follow, so readers can forget this host or job
  double lost_share = 0;              // the fraction of its time that a job loses to stragglers

  // The key of its Kafka message.
  [[nodiscard]] std::string key() const { return (is_of_job ? "job/" : "host/") + state.name; }
};

// A record is one line of JSON. Reading fails for malformed text or an unknown schema.
std::string write_record(const Record& record);
Result<Record> read_record(std::string_view text);

}  // namespace gpusleuth::fleet
