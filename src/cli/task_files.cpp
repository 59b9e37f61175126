#include "cli/task_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

namespace gpusleuth {
namespace {

namespace fs = std::filesystem;

// The first of `wanted` and its numbered forms that `claim` accepts.
std::string first_free_name(const std::string& wanted, const NameFilter& is_allowed, const NameFilter& claim) {
  std::string name = wanted;
  for (int number = 1; (name != wanted && !is_allowed(name)) || !claim(name); ++number) {
    name = fs::path(wanted).replace_extension(fmt::format(".{}{}", number, fs::path(wanted).extension().string()));
  }
  return name;
}

}  // namespace

std::string reserve_new_file(const std::string& wanted, const NameFilter& is_allowed) {
  std::error_code error;
  if (fs::exists(wanted, error) && !fs::is_regular_file(wanted, error)) {
    return wanted;
  }
  fs::create_directories(fs::path(wanted).parent_path(), error);
  return first_free_name(wanted, is_allowed, [](const std::string& name) {
    const Fd file(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    return file || errno != EEXIST;
  });
}

ReservedFileName::ReservedFileName(const std::string& wanted, const NameFilter& is_allowed) {
  if (!wanted.empty()) {
    first_free_name(wanted, is_allowed, [&](const std::string& name) {
      path_ = name;
      return try_lock();
    });
  }
}

ReservedFileName::~ReservedFileName() {
  if (lock_) {
    unlink(lock_path().c_str());
  }
}

// The report itself is replaced at each renewal, and so cannot carry a lock.
std::string ReservedFileName::lock_path() const {
  return fs::path(path_).replace_filename(fmt::format(".{}.lock", fs::path(path_).filename().string()));
}

bool ReservedFileName::try_lock() {
  Fd file(open(lock_path().c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
  if (!file) {
    return true;
  }
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return false;
  }
  // Its holder may have removed it between our two calls.
  if (struct stat about{}; fstat(file.get(), &about) == 0 && about.st_nlink == 0) {
    return false;
  }
  lock_ = std::move(file);
  return true;
}

}  // namespace gpusleuth
