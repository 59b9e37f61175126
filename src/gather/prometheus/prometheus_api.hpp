#pragma once

#include <cerrno>
#include <set>
#include <utility>

#include "client/http_client.hpp"
#include "formats/metrics/prometheus_reply.hpp"

namespace gpusleuth::gather {

// The code of an error that a smaller request may avoid.
inline constexpr int kTooMuch = E2BIG;

// Prometheus's HTTP API, which Thanos, Mimir and VictoriaMetrics have too. What may pass is tried again.
class PrometheusApi {
 public:
  PrometheusApi(Url url, HttpSettings settings) : client_(std::move(url), std::move(settings)) {}

  Result<PrometheusReply> names(double start, double end);
  Result<PrometheusReply> series(const std::string& match, double start, double end);
  Result<PrometheusReply> instant(const std::string& query, double time);
  Result<PrometheusReply> range(const std::string& query, double start, double end, double step);

  // Each once, since they were last taken.
  std::set<std::string> take_warnings() { return std::exchange(warnings_, {}); }

  [[nodiscard]] std::string shown() const { return client_.url().shown(); }

 private:
  Result<PrometheusReply> ask(std::string_view route, const std::string& form, bool may_post);
  Result<PrometheusReply> understand(const HttpReply& reply);

  HttpClient client_;
  std::set<std::string> warnings_;
};

}  // namespace gpusleuth::gather
