#pragma once

#include <string>

#include "base/system/fd.hpp"
#include "store/archive.hpp"

namespace gpusleuth {

// A copy, under TMPDIR, of an input that cannot be read twice, such as a pipe or an archive's member. The destructor
// removes it.
class TemporaryFile {
 public:
  // Copies all of `source`. If the source fails, what came before is kept and problem() says why; only a failure to
  // write is an error. Without `needs_name` the file is unlinked at once, and path() is empty.
  static Result<TemporaryFile> copy_of(const ByteSource& source, bool needs_name);

  TemporaryFile() = default;
  TemporaryFile(TemporaryFile&& other) noexcept;
  TemporaryFile& operator=(TemporaryFile&& other) = delete;
  ~TemporaryFile();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& problem() const { return problem_; }

  // Hands over the open file.
  Fd release() { return std::move(file_); }

 private:
  Fd file_;
  std::string path_;
  std::string problem_;
};

}  // namespace gpusleuth
