#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace gpusleuth {

// A stream of bytes. Each call returns the next piece, which is valid until the next call. An empty piece is the end.
using ByteSource = std::function<Result<std::string_view>()>;

// Whether data that starts so is gzip or tar.
bool is_packed(std::string_view start);

// Calls `on_file` with a stream for each regular file in gzip or tar data; nothing is written to disk. The content of a
// plain gzip file has an empty name. It stops at damage, or at the first failure of `on_file`, and returns that error.
// Pass false for `may_be_tar` if the content starts with NULs, which libarchive would take for an empty tar.
Status unpack(const ByteSource& packed, const std::function<Status(std::string_view name, const ByteSource&)>& on_file,
              bool may_be_tar = true);

struct PackedFile {
  std::string name;
  std::string content;
};

// Returns a tar.gz of the files, which names no owner. `time` is their modification time, in Unix seconds.
Result<std::string> pack(const std::vector<PackedFile>& files, double time);

}  // namespace gpusleuth
