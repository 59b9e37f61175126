#include "agent/jobs/job_files.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <future>

#include "base/files.hpp"
#include "base/system/background_thread.hpp"

namespace gpusleuth {
namespace {

Result<std::string> read_if_fresh(const std::string& path, size_t limit, double not_before) {
  struct stat about{};
  if (stat(path.c_str(), &about) != 0) {
    return fail_system(path, errno);
  }
  if (!S_ISREG(about.st_mode)) {
    return fail_system(path, EINVAL);
  }
  if (static_cast<double>(about.st_mtim.tv_sec) < std::floor(not_before)) {
    return fail_system(path, ESTALE);
  }
  return read_file(path, limit);
}

}  // namespace

Result<std::string> read_job_file(const std::string& path, size_t limit, double not_before) {
  const auto promise = std::make_shared<std::promise<Result<std::string>>>();
  std::future<Result<std::string>> content = promise->get_future();
  return start_background_thread([=] { promise->set_value(read_if_fresh(path, limit, not_before)); })
      .and_then([&]() -> Result<std::string> {
        if (content.wait_for(3s) != std::future_status::ready) {
          return fail_system(path, ETIMEDOUT);
        }
        return content.get();
      });
}

}  // namespace gpusleuth
