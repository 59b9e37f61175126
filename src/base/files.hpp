#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace gpusleuth {

// The default limit of read_file(), in bytes. No file of /proc or /sys that we read comes near it.
inline constexpr size_t kLargestKernelFile = size_t{64} << 20U;

// Reads to the end, so it also works for files of /proc, whose size shows as 0. It fails for more than `limit` bytes.
// Like the functions below, it names the path in its errors and gives errno as their code.
Result<std::string> read_file(const std::string& path, size_t limit = kLargestKernelFile);

// Writes a temporary file and renames it to `path`, so that readers see either the old content or the new, even after a
// failure. A symbolic link at `path` is replaced, not followed. It does not wait for the data to reach the disk.
Status replace_file(const std::string& path, std::string_view content, unsigned mode);

// Writes to a path that the user gave. A new or regular file is written as by replace_file(), while a link, a device or
// a pipe is opened and written to.
Status write_file(const std::string& path, std::string_view content, unsigned mode = 0666);

// Writes and flushes. A reader that has closed the pipe, as `head` does, is not an error.
Status write_standard_output(std::string_view text);

// A folder under which files are read: the machine's root, a copy of one in a test, or a device's folder in either.
// Names are relative to the folder even when they start with a slash, and an empty name means the folder itself. It
// holds only a path, so any thread may use it.
class Folder {
 public:
  explicit Folder(std::string path = "/");

  // Returns a subfolder, which need not exist.
  [[nodiscard]] Folder operator/(std::string_view name) const { return Folder(path(name)); }
  [[nodiscard]] std::string path(std::string_view name = {}) const;
  [[nodiscard]] bool exists(std::string_view name = {}) const;
  [[nodiscard]] Result<std::string> read(std::string_view name) const { return read_file(path(name)); }

  // Returns the file's content without the blanks around it, or "" if the file cannot be read.
  [[nodiscard]] std::string text(std::string_view name) const;

  // Absent if the file cannot be read, or holds anything but one number.
  [[nodiscard]] std::optional<double> number(std::string_view name) const { return parse_number<double>(text(name)); }

  // Returns at most `size` bytes from a single read, or "" if that fails. It does not block on a pipe.
  [[nodiscard]] std::string start_of(std::string_view name, size_t size) const;

  // Returns the entries' names in sorted order, without "." and "..". Empty if the folder cannot be read.
  [[nodiscard]] std::vector<std::string> list() const;

  // Returns the folder's absolute path with symbolic links followed, or path() if that fails.
  [[nodiscard]] std::string resolved() const;

 private:
  std::string path_;  // without a final slash
};

}  // namespace gpusleuth
