#include "store/streamed_file.hpp"

#include <zlib.h>

#include <cerrno>
#include <memory>

namespace gpusleuth {

Status write_streamed_file(const std::string& path,
                           const std::function<void(const std::function<void(std::string_view)>&)>& produce) {
  constexpr unsigned kBufferBytes = 1U << 18U;
  // 3 is the level of compression, T turns compression off, and e closes the file in programs that we start.
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), path.ends_with(".gz") ? "we3" : "weT"), gzclose);
  if (!file) {
    return fail_system(path, errno);
  }
  gzbuffer(file.get(), kBufferBytes);
  int code = 0;
  produce([&](std::string_view piece) {
    if (code == 0 && gzfwrite(piece.data(), 1, piece.size(), file.get()) != piece.size()) {
      code = errno;
    }
  });
  if (gzclose(file.release()) != Z_OK && code == 0) {
    code = errno;
  }
  if (code == 0) {
    return Status();
  }
  return fail_system(path, code);
}

}  // namespace gpusleuth
