#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"

// For the files of /proc and of cgroups that are read on every tick, where opening costs more than reading.
//
// These functions give what Folder's read(), text() and number() give, but the calling thread keeps the file open until
// it ends. Other files, such as those of a test's tree, are opened anew each time. Do not use them for the files of
// other processes, which come and go.
namespace gpusleuth {

Result<std::string> read_kept(const Folder& folder, std::string_view name);
std::string kept_text(const Folder& folder, std::string_view name);
std::optional<double> kept_number(const Folder& folder, std::string_view name);

}  // namespace gpusleuth
