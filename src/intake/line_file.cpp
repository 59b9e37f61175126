#include "intake/line_file.hpp"

#include <fcntl.h>
#include <zlib.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/paste/shell_lines.hpp"

namespace gpusleuth {

namespace {

// Both are small, because thousands of files may be read side by side.
constexpr unsigned kPiece = 16 * 1024;
constexpr unsigned kZlibBuffer = 4 * 1024;

}  // namespace

LineFile::LineFile(const Fd& file) : file_(nullptr, gzclose) {
  lseek(file.get(), 0, SEEK_SET);
  file_.reset(gzdopen(fcntl(file.get(), F_DUPFD_CLOEXEC, 3), "rb"));
  if (!file_) {
    problem_ = "too many files are open";
    return;
  }
  gzbuffer(file_.get(), kZlibBuffer);
}

double LineFile::bytes_read() const { return static_cast<double>(gzoffset(file_.get())); }

LineFile::LineFile(std::string_view text) : file_(nullptr, gzclose), text_(text) {}

// Returns false after an error. At the end of the input, the piece is empty.
bool LineFile::read_piece() {
  if (!file_) {
    piece_ = text_.substr(0, kPiece);
    text_.remove_prefix(piece_.size());
    return true;
  }
  piece_.resize(kPiece);
  const int size = gzread(file_.get(), piece_.data(), kPiece);
  int code = Z_OK;
  if (const char* message = gzerror(file_.get(), &code); size <= 0 && code != Z_OK) {
    problem_ = cut(message, ": ").second;
    return false;
  }
  piece_.resize(static_cast<size_t>(std::max(size, 0)));
  return true;
}

// False once there is no more.
bool LineFile::refill() {
  if (ended_ || !problem_.empty() || !read_piece()) {
    return false;
  }
  ++plain_pieces_;
  if (!paste::is_plain(piece_)) {
    plain_pieces_ = 0;
  }
  lines_.feed(piece_);
  ended_ = piece_.empty();
  if (ended_) {
    lines_.close();
  }
  if (!lines_.is_text()) {
    problem_ = "it is not text; gzip is the only compression that is read";
  }
  return true;
}

bool LineFile::next(std::string_view& line) {
  while (true) {
    const bool found = lines_.next(line);
    if (lines_.first_cut() > 0) {
      problem_ = fmt::format("line {} is longer than 4 MiB", lines_.first_cut());
      return false;
    }
    if (found) {
      // Two pieces must be plain, since the line may have begun in the one before.
      if (plain_pieces_ < 2 || line.size() >= kPiece) {
        line = paste::plain_text(line, plain_);
      }
      line = line.substr(0, line.find_last_not_of("\r ") + 1);
      if (line.find_first_not_of(" \t,;\"") != std::string_view::npos && !paste::is_fence(line)) {
        return true;
      }
    } else if (!refill()) {
      return false;
    }
  }
}

}  // namespace gpusleuth
