#pragma once

// The table `stacks` of a recording. docs/recordings.md has the format.

#include <span>

#include "model/profiles/stack_samples.hpp"
#include "store/database.hpp"

namespace gpusleuth {

// A record as it is stored.
struct StackRow {
  int64_t kind = 0;  // 0 for a window of samples, 1 for a timeline
  int64_t first_ms = 0;
  int64_t last_ms = 0;
  std::string data;  // packed and compressed
};

// The largest trace that a recording takes, in bytes.
inline constexpr size_t kLargestStoredTrace = size_t{256} << 20U;

Result<StackRow> encode_stack_row(const StackRecord& record);

// It fails for a damaged row. It does not check that the stacks and names which the row refers to exist.
Result<StackRecord> decode_stack_row(const StackRow& row);

// Call it within a transaction. The table is created with the first row.
Status write_stack_rows(Database& database, std::span<const StackRow> rows);

// Gives the records in the order of their writing. It fails at the first damaged one, since the rest build on it.
Status read_stack_rows(Database& database, const StackSink& sink);

}  // namespace gpusleuth
