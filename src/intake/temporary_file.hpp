#pragma once

#include <string>

#include "base/system/fd.hpp"
#include "store/archive.hpp"

namespace gpusleuth {

// A copy of what cannot be read twice, such as a pipe or an archive's member, under TMPDIR. It is removed with this.
class TemporaryFile {
 public:
  // Where the source fails, what came before is kept, and problem() says why. Only a file that `needs_name` keeps one.
  static Result<TemporaryFile> copy_of(const ByteSource& source, bool needs_name);

  TemporaryFile() = default;
  TemporaryFile(TemporaryFile&& other) noexcept;
  TemporaryFile& operator=(TemporaryFile&& other) = delete;
  ~TemporaryFile();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& problem() const { return problem_; }
  Fd release() { return std::move(file_); }

 private:
  Fd file_;
  std::string path_;
  std::string problem_;
};

}  // namespace gpusleuth
