#pragma once

#include <cerrno>
#include <set>
#include <utility>

#include "client/http_client.hpp"
#include "formats/metrics/prometheus_reply.hpp"

namespace gpusleuth::gather {

// The code of an error that a smaller request may avoid.
inline constexpr int kTooMuch = E2BIG;

// A client of Prometheus's HTTP API, which Thanos, Mimir and VictoriaMetrics also have. Times and steps are in seconds.
// A request that fails for a reason that may be temporary is retried three times. It is not thread-safe.
class PrometheusApi {
 public:
  PrometheusApi(Url url, HttpSettings settings) : client_(std::move(url), std::move(settings)) {}

  Result<PrometheusReply> names(double start, double end);
  Result<PrometheusReply> series(const std::string& match, double start, double end);
  Result<PrometheusReply> instant(const std::string& query, double time);
  Result<PrometheusReply> range(const std::string& query, double start, double end, double step);

  // Returns the server's distinct warnings since the last call.
  std::set<std::string> pop_warnings() { return std::exchange(warnings_, {}); }

  // The server's URL without credentials.
  [[nodiscard]] std::string shown() const { return client_.url().shown(); }

 private:
  Result<PrometheusReply> ask(std::string_view route, const std::string& form, bool may_post);
  Result<HttpReply> send(std::string_view route, const std::string& form, bool may_post);
  Result<PrometheusReply> parse_reply(const Result<HttpReply>& outcome);

  HttpClient client_;
  std::set<std::string> warnings_;
};

}  // namespace gpusleuth::gather
