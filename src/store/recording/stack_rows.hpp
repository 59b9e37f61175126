#pragma once

// The table `stacks` of a recording. docs/recordings.md has the format.

#include <span>

#include "model/profiles/stack_samples.hpp"
#include "store/database.hpp"

namespace gpusleuth {

// A record as it is stored.
struct StackRow {
  int64_t kind = 0;
  int64_t first_ms = 0;
  int64_t last_ms = 0;
  std::string data;
};

// The largest trace that a recording takes.
inline constexpr size_t kLargestStoredTrace = size_t{256} << 20U;

Result<StackRow> encode_stack_row(const StackRecord& record);

// It checks the row's form, and not whether its ids exist.
Result<StackRecord> decode_stack_row(const StackRow& row);

// Within a transaction. The first row makes the table.
Status write_stack_rows(Database& database, std::span<const StackRow> rows);

// Gives the records in the order of their writing. It fails at the first damaged one, since the rest build on it.
Status read_stack_rows(Database& database, const StackSink& sink);

}  // namespace gpusleuth
