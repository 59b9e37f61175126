#include "sources/host/kept_files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <map>

#include "base/system/fd.hpp"

namespace gpusleuth {
namespace {

// Enough for the host and a few cgroups, and far below the usual limit of 1,024 descriptors.
constexpr size_t kMostKeptFiles = 96;

// The kernel makes such a file's content anew for each read from its start, and nobody can replace the file.
bool is_made_by_kernel(const std::string& path) {
  struct statfs about{};
  return statfs(path.c_str(), &about) == 0 && (about.f_type == PROC_SUPER_MAGIC || about.f_type == CGROUP_SUPER_MAGIC ||
                                               about.f_type == CGROUP2_SUPER_MAGIC);
}

// Absent on any error.
std::optional<std::string> read_from_start(const Fd& file) {
  std::string content;
  std::array<char, 8192> buffer;
  while (content.size() <= kLargestKernelFile) {
    const ssize_t count = pread(file.get(), buffer.data(), buffer.size(), static_cast<off_t>(content.size()));
    if (count < 0) {
      return std::nullopt;
    }
    if (count == 0) {
      return content;
    }
    content.append(buffer.data(), static_cast<size_t>(count));
  }
  return std::nullopt;
}

}  // namespace

Result<std::string> read_kept(const Folder& folder, std::string_view name) {
  thread_local std::map<std::string, Fd> files;  // by path
  const std::string path = folder.path(name);
  auto kept = files.find(path);
  if (kept == files.end() && files.size() < kMostKeptFiles) {
    Fd file;
    if (is_made_by_kernel(path)) {
      file = Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    }
    if (file) {
      kept = files.emplace(path, std::move(file)).first;
    }
  }
  if (kept != files.end()) {
    if (auto content = read_from_start(kept->second)) {
      return std::move(*content);
    }
    // Its cgroup may have been removed, and another made under the same name.
    files.erase(kept);
  }
  return read_file(path);
}

std::string kept_text(const Folder& folder, std::string_view name) {
  return std::string(trim(read_kept(folder, name).value_or("")));
}

std::optional<double> kept_number(const Folder& folder, std::string_view name) {
  return parse_number<double>(kept_text(folder, name));
}

}  // namespace gpusleuth
