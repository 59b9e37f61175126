#include "intake/temporary_file.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

namespace gpusleuth {

Result<TemporaryFile> TemporaryFile::copy_of(const ByteSource& source, bool needs_name) {
  const char* folder = std::getenv("TMPDIR");
  if (folder == nullptr || *folder == '\0') {
    folder = "/tmp";
  }
  std::string path = fmt::format("{}/gpusleuth-XXXXXX", folder);
  TemporaryFile copy;
  copy.file_ = Fd(mkostemp(path.data(), O_CLOEXEC));
  if (!copy.file_) {
    return fail_system(path, errno);
  }
  if (needs_name) {
    copy.path_ = path;
  } else {
    unlink(path.c_str());
  }
  auto piece = source();
  for (; piece && !piece->empty(); piece = source()) {
    errno = ENOSPC;  // a short write sets none
    if (write(copy.file_.get(), piece->data(), piece->size()) != std::ssize(*piece)) {
      return fail_system("keeping a copy of the input in " + path, errno);
    }
  }
  if (!piece) {
    copy.problem_ = piece.error().message;
  }
  return copy;
}

TemporaryFile::TemporaryFile(TemporaryFile&& other) noexcept
    : file_(std::move(other.file_)), path_(std::exchange(other.path_, {})), problem_(std::move(other.problem_)) {}

TemporaryFile::~TemporaryFile() {
  if (!path_.empty()) {
    unlink(path_.c_str());
  }
}

}  // namespace gpusleuth
