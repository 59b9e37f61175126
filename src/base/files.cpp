#include "base/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/system/fd.hpp"

namespace gpusleuth {

Result<std::string> read_file(const std::string& path, size_t limit) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    return fail_system(path, errno);
  }
  std::string content;
  std::array<char, 8192> buffer;
  while (content.size() <= limit) {
    const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
    if (count == 0) {
      return content;
    }
    if (count > 0) {
      content.append(buffer.data(), static_cast<size_t>(count));
    } else if (errno != EINTR) {
      return fail_system(path, errno);
    }
  }
  return fail("{}: larger than the limit of {} KiB", path, limit / 1024);
}

namespace {

bool write_all(const Fd& file, std::string_view content) {
  while (file && !content.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(file.get(), content.data(), content.size()));
    if (count < 0) {
      return false;
    }
    content.remove_prefix(static_cast<size_t>(count));
  }
  return static_cast<bool>(file);
}

}  // namespace

Status replace_file(const std::string& path, std::string_view content, unsigned mode) {
  const std::string temporary = fmt::format("{}.{}.new", path, getpid());
  // A writer that was killed leaves its file, and in a container the next one has the same process id.
  unlink(temporary.c_str());
  Fd file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_EXCL, mode));
  // NFS reports a full disk only when the file is closed.
  if (write_all(file, content) && close(file.release()) == 0 && rename(temporary.c_str(), path.c_str()) == 0) {
    return {};
  }
  const int code = errno;
  unlink(temporary.c_str());
  return fail_system(path, code);
}

Status write_file(const std::string& path, std::string_view content, unsigned mode) {
  struct stat existing{};
  if (lstat(path.c_str(), &existing) != 0 || S_ISREG(existing.st_mode)) {
    return replace_file(path, content, mode);
  }
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_TRUNC, mode));
  if (write_all(file, content)) {
    return Status();
  }
  return fail_system(path, errno);
}

Status write_standard_output(std::string_view text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (written || errno == EPIPE) {
    return Status();
  }
  return fail_system("standard output", errno);
}

Folder::Folder(std::string path) : path_(std::move(path)) {
  while (path_.ends_with('/')) {
    path_.pop_back();
  }
}

std::string Folder::path(std::string_view name) const {
  if (name.starts_with('/')) {
    name.remove_prefix(1);
  }
  std::string joined = path_;
  if (!name.empty() || joined.empty()) {
    joined += '/';
  }
  return joined.append(name);
}

bool Folder::exists(std::string_view name) const { return access(path(name).c_str(), F_OK) == 0; }

std::string Folder::text(std::string_view name) const {
  const auto content = read(name);
  if (content) {
    return std::string(trim(*content));
  }
  return std::string();
}

std::string Folder::start_of(std::string_view name, size_t size) const {
  const Fd file(open(path(name).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  std::string content(size, '\0');
  const ssize_t count = ::read(file.get(), content.data(), size);  // fails too if the file did not open
  content.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  return content;
}

std::vector<std::string> Folder::list() const {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path().c_str()), closedir);
  if (!folder) {
    return names;
  }
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
  std::ranges::sort(names);
  return names;
}

std::string Folder::resolved() const {
  std::array<char, PATH_MAX> buffer{};
  if (realpath(path().c_str(), buffer.data()) != nullptr) {
    return std::string(buffer.data());
  }
  return path();
}

}  // namespace gpusleuth
