#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "server/http_message.hpp"
#include "server/page_routes.hpp"

namespace gpusleuth {

// Routes every request. /metrics is answered from the last scrape that was published, so it never waits for a driver.
// Safe from any thread.
class Routes {
 public:
  explicit Routes(PageAccess access = PageAccess::trusted, PageSource page = {}) : page_(access, std::move(page)) {}

  // Replaces the text of /metrics.
  void publish(std::string scrape);

  // How many bytes this request's body may have. The server asks before it reads the body.
  [[nodiscard]] size_t largest_body(const HttpRequest& request) const { return page_.largest_body(request); }

  HttpResponse answer(const HttpRequest& request);

 private:
  struct Snapshot {
    // Compresses on the first call. Empty if there was no memory for that.
    const std::string& gzipped();

    std::string plain;
    std::once_flag compression;
    std::string compressed;
  };

  HttpResponse metrics(bool want_gzip);

  PageRoutes page_;
  std::mutex mutex_;
  std::shared_ptr<Snapshot> snapshot_ = std::make_shared<Snapshot>();
  TimePoint last_published_;
  std::optional<TimePoint> last_gzip_request_;
};

}  // namespace gpusleuth
