#include "store/bill_files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>

#include "base/files.hpp"
#include "base/log.hpp"
#include "model/billing/bill_json.hpp"

namespace gpusleuth {
namespace {

namespace fs = std::filesystem;

// Each file is padded with this many blanks, so that some 50 to 100 more rows fit even on a full disk.
constexpr size_t kReserve = 16384;
constexpr std::string_view kEnding = ".json";
constexpr std::string_view kDamaged = ".damaged-";

Fd open_to_write(const std::string& path) {
  return Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0644));
}

// Returns how much of it was written. errno says why that is not all.
size_t write_at(const Fd& file, size_t offset, std::string_view text) {
  size_t written = 0;
  while (written < text.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(file.get(), text.data() + written, text.size() - written, static_cast<off_t>(offset + written)));
    if (count <= 0) {
      break;
    }
    written += static_cast<size_t>(count);
  }
  return written;
}

// Writes over the file's own blocks. It grows first, by blanks, so that a lack of room leaves the old text whole.
Status overwrite(const std::string& path, std::string text) {
  const Fd file = open_to_write(path);
  struct stat about{};
  if (!file || fstat(file.get(), &about) != 0) {
    return fail_system(path, errno);
  }
  auto room = static_cast<size_t>(about.st_size);
  if (room < text.size() + (kReserve / 2)) {
    room += write_at(file, room, std::string(text.size() + kReserve - room, ' '));
    if (room < text.size()) {
      return fail_system(path, errno);
    }
  }
  text.resize(room, ' ');
  if (write_at(file, 0, text) == room && fdatasync(file.get()) == 0) {
    return Status();
  }
  return fail_system(path, errno);
}

Result<MonthBill> read_month(const std::string& path, Month month) {
  const Result<std::string> text = read_file(path, kLargestBill);
  if (!text) {
    return fail(text.error());
  }
  auto bill = read_bill(*text);
  if (!bill) {
    return fail_at(path, bill.error());
  }
  if (!bill->months.contains(month)) {
    return fail_at(path, Error{"it holds another month", EBADMSG});
  }
  return std::move(bill->months.at(month));
}

MonthBill new_month() {
  std::random_device random;
  return {.id = fmt::format("{:08x}{:08x}", random(), random())};
}

}  // namespace

std::string BillFiles::path_of(Month month) const { return fmt::format("{}-{}{}", stem_, month_name(month), kEnding); }

Status BillFiles::lock() {
  if (lock_) {
    return {};
  }
  std::error_code ignored;  // opening the file below reports any failure
  fs::create_directories(fs::path(stem_).parent_path(), ignored);
  const std::string path = stem_ + ".lock";
  Fd file = open_to_write(path);
  if (!file) {
    return fail_system(path, errno);
  }
  // Some network file systems have no locks.
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return fail(Error{fmt::format("another agent holds {}", path), EWOULDBLOCK});
  }
  lock_ = std::move(file);
  return {};
}

Result<MonthBill> BillFiles::load(Month month) const {
  const std::string path = path_of(month);
  auto bill = read_month(path, month);
  if (bill || (bill.error().code != ENOENT && bill.error().code != EBADMSG)) {
    return bill;
  }
  if (bill.error().code == ENOENT) {
    return new_month();
  }
  auto before = read_month(spare(), month);
  // Only a file whose sums are lost keeps the name that read_all() reports.
  const std::string_view suffix = before ? ".replaced-" : kDamaged;
  std::string aside;
  for (int number = 1; aside.empty() || Folder(aside).exists(); ++number) {
    aside = fmt::format("{}{}{}", path, suffix, number);
  }
  if (std::rename(path.c_str(), aside.c_str()) != 0 || (before && std::rename(spare().c_str(), path.c_str()) != 0)) {
    return fail_system(path, errno);
  }
  if (before) {
    log::warning("{}. It is now {}, and the month goes on from the save before it", bill.error().message, aside);
    return std::move(*before);
  }
  log::warning("{}. It is now {}, and the month begins anew", bill.error().message, aside);
  return new_month();
}

Status BillFiles::save(Month month, const MonthBill& bill) const {
  const std::string path = path_of(month);
  const std::string text = write_bill({.months = {{month, bill}}}) + "\n";
  if (Status staged = overwrite(spare(), text); !staged) {
    // A new month uses up the spare, and a full disk has no room for the next.
    const bool is_full = staged.error().code == ENOSPC || staged.error().code == EDQUOT;
    if (is_full && Folder(path).exists()) {
      return overwrite(path, text);
    }
    return staged;
  }
  // The old file becomes the spare, unless there is none yet, or the file system cannot swap two names.
  if (renameat2(AT_FDCWD, spare().c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) != 0) {
    if (std::rename(spare().c_str(), path.c_str()) != 0) {
      return fail_system(path, errno);
    }
    (void)overwrite(spare(), text);
  }
  const Fd folder(open(fs::path(stem_).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  (void)fsync(folder.get());
  return {};
}

MonthlyBill BillFiles::read_all(const std::set<Month>& except) const {
  const std::string prefix = fs::path(stem_).filename().string() + "-";
  MonthlyBill all;
  for (const std::string& name : Folder(fs::path(stem_).parent_path()).list()) {
    const auto [spelt, rest] = cut(std::string_view(name).substr(std::min(prefix.size(), name.size())), kEnding);
    const auto month = parse_month(spelt);
    if (!name.starts_with(prefix) || !month || !contains(name, kEnding)) {
      continue;
    }
    if (rest.starts_with(kDamaged)) {
      all.missing.push_back(fmt::format("a part of {}, which was in the damaged file {}", spelt, name));
    } else if (rest.empty() && !except.contains(*month)) {
      if (auto bill = read_month(path_of(*month), *month)) {
        all.months[*month] = std::move(*bill);
      } else {
        all.missing.push_back(fmt::format("what is stored of {}: {}", spelt, bill.error().message));
      }
    }
  }
  return all;
}

}  // namespace gpusleuth
