#pragma once

// What makes an SQLite file a recording.

#include <string>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "store/database.hpp"

namespace gpusleuth {

// Opens a recording of this version or an earlier one, or an empty file. Any other is refused before SQLite can touch
// it.
Result<Database> open_recording(const std::string& path, Duration lock_timeout);

// False for an empty file, which a writer has created but not yet set up.
Result<bool> has_tables(Database& database);

Result<bool> is_of_this_version(Database& database);

// Adds the tables that the file lacks, and so makes it one of this version.
Status create_tables(Database& database);

}  // namespace gpusleuth
