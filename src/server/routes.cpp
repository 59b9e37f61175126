#include "server/routes.hpp"

namespace gpusleuth {
const std::string& Routes::Snapshot::gzipped() {
  std::call_once(compression, [&] { compressed = gzip(plain); });
  return compressed;
}

void Routes::publish(std::string scrape) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->plain = std::move(scrape);
  const TimePoint now = Clock::now();
  std::unique_lock lock(mutex_);
  // Compressing is most of a scrape's latency, so it is done ahead while someone asks for it. At the shortest
  // intervals few snapshots are ever scraped, and it would be wasted.
  const bool seldom = now - std::exchange(last_published_, now) >= 500ms;
  if (seldom && last_gzip_request_ && now - *last_gzip_request_ < 2min) {
    lock.unlock();
    snapshot->gzipped();
    lock.lock();
  }
  snapshot_.swap(snapshot);
}

HttpResponse Routes::answer(const HttpRequest& request) {
  const std::string_view path = request.path();
  if (path != "/metrics" && path != "/health") {
    return page_.answer(request);
  }
  if (!request.reads()) {
    return wrong_method("GET, HEAD");
  }
  if (path == "/metrics") {
    return metrics(accepts_gzip(request.accept_encoding));
  }
  return plain(200, "OK");
}

HttpResponse Routes::metrics(bool want_gzip) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Snapshot> snapshot = snapshot_;
  if (want_gzip) {
    last_gzip_request_ = Clock::now();
  }
  lock.unlock();
  const bool gzipped = want_gzip && !snapshot->gzipped().empty();
  const std::string& text = gzipped ? snapshot->compressed : snapshot->plain;
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8", .body = {snapshot, &text}, .gzipped = gzipped};
}

}  // namespace gpusleuth
