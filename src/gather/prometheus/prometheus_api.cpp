#include "gather/prometheus/prometheus_api.hpp"

#include <thread>

#include "base/log.hpp"
#include "base/text.hpp"

namespace gpusleuth::gather {
namespace {

constexpr std::array kPauses{250ms, 1000ms, 3000ms};

bool asks_for_less(std::string_view error) {
  return contains_any(
      lower_case(error),
      "too many samples|exceeded maximum resolution|timed out|limit|too many points|cannot select more than");
}

std::string span_of(double start, double end) { return fmt::format("start={:.3f}&end={:.3f}", start, end); }

}  // namespace

Result<PrometheusReply> PrometheusApi::names(double start, double end) {
  return ask("label/__name__/values", span_of(start, end), false);
}

Result<PrometheusReply> PrometheusApi::series(const std::string& match, double start, double end) {
  return ask("series", fmt::format("{}&match%5B%5D={}", span_of(start, end), percent_encoded(match)), true);
}

Result<PrometheusReply> PrometheusApi::instant(const std::string& query, double time) {
  return ask("query", fmt::format("time={:.3f}&query={}", time, percent_encoded(query)), true);
}

Result<PrometheusReply> PrometheusApi::range(const std::string& query, double start, double end, double step) {
  return ask("query_range", fmt::format("{}&step={}&query={}", span_of(start, end), step, percent_encoded(query)),
             true);
}

Result<PrometheusReply> PrometheusApi::parse_reply(const Result<HttpReply>& outcome) {
  if (!outcome) {
    Error error{fmt::format("{}: {}", shown(), outcome.error().message)};
    if (outcome.error().code == EFBIG) {
      error.code = kTooMuch;
    }
    return fail(error);
  }
  const HttpReply& reply = *outcome;
  constexpr size_t kLongestQuote = 300;
  constexpr size_t kMostWarnings = 8;
  auto parsed = parse_prometheus_reply(reply.body);
  if (parsed && parsed->error.empty() && reply.status == 200) {
    for (const std::string& warning : parsed->warnings) {
      if (warnings_.size() < kMostWarnings) {
        warnings_.insert(client_.without_credentials(warning).substr(0, kLongestQuote));
      }
    }
    return parsed;
  }
  if (parsed && !parsed->error.empty()) {
    Error error{
        fmt::format("{} says: {}", shown(), client_.without_credentials(parsed->error).substr(0, kLongestQuote))};
    if (reply.status != 429 && asks_for_less(parsed->error)) {
      error.code = kTooMuch;
    }
    return fail(error);
  }
  if (reply.status == 401 || reply.status == 403) {
    return fail("{} answers with status {}: pass a user and a password in the URL, or --token-file", shown(),
                reply.status);
  }
  Error error{fmt::format("{} answers with status {}, and not as Prometheus's API does", shown(), reply.status)};
  if (reply.status < 500) {
    error.message += "; the URL must be the one to which /api/v1/query is added";
  } else if (reply.status == 504) {
    error.code = kTooMuch;
  }
  return fail(error);
}

Result<HttpReply> PrometheusApi::send(std::string_view route, const std::string& form, bool may_post) {
  // Some proxies let only GET through, and all limit the length of a URL.
  constexpr size_t kLongestUrl = 4000;
  const std::string target = fmt::format("/api/v1/{}", route);
  if (may_post && form.size() > kLongestUrl) {
    return client_.post(target, "application/x-www-form-urlencoded", form);
  }
  return client_.get(fmt::format("{}?{}", target, form));
}

Result<PrometheusReply> PrometheusApi::ask(std::string_view route, const std::string& form, bool may_post) {
  for (size_t tries = 0;; ++tries) {
    const auto reply = send(route, form, may_post);
    auto answer = parse_reply(reply);
    const bool may_be_temporary = !reply || reply->status == 429 || reply->status >= 500;
    if (answer || !may_be_temporary || answer.error().code == kTooMuch || tries == kPauses.size()) {
      return answer;
    }
    log::debug("{}; trying again", answer.error().message);
    std::this_thread::sleep_for(kPauses.at(tries));
  }
}

}  // namespace gpusleuth::gather
