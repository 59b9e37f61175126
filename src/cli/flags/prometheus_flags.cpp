#include "cli/flags/prometheus_flags.hpp"

#include "base/files.hpp"
#include "base/strings/unicode.hpp"
#include "cli/flags/bill_flags.hpp"
#include "cli/flags/examination_flags.hpp"
#include "cli/flags/option_reader.hpp"

namespace gpusleuth {
namespace {

Result<std::vector<std::string>> parse_headers(std::string_view text) {
  std::vector<std::string> headers;
  for (const std::string_view header : split(text, ',')) {
    const auto [name, value] = cut(header, ":");
    if (!contains(header, ":") || trim(name).empty() || contains(trim(name), " ")) {
      return fail("a header is written as NAME:VALUE");
    }
    headers.push_back(fmt::format("{}: {}", trim(name), trim(value)));
  }
  return headers;
}

Result<std::string> read_secret(const std::string& path) {
  return read_file(path, size_t{1} << 16U).map([](const std::string& bytes) {
    return std::string(trim(decode_saved_text(bytes)));
  });
}

Result<double> parse_step(std::string_view text) {
  return parse_seconds(text).and_then([&](Duration step) -> Result<double> {
    if (step >= 1s) {
      return std::round(to_seconds(step));
    }
    return fail("'{}' is under a second", text);
  });
}

}  // namespace

Result<HttpSettings> read_http_settings(const Options& options) {
  HttpSettings http{.trusted_certificates = option_text(options, "ca-file")};
  OptionReader reader(options);
  reader.read("token-file", http.token, read_secret);
  reader.read("header", http.headers, parse_headers);
  // A bearer token has no colon.
  if (const std::string secret = http.token; contains(secret, ":")) {
    std::tie(http.user, http.password) = cut(secret, ":");
    http.token.clear();
  }
  return reader.status().map([&] { return http; });
}

Result<fleet::ChosenLabels> read_chosen_labels(const Options& options) {
  const std::string job = option_text(options, "job-label");
  if (is_one_of(job, "job instance")) {
    return fail("--job-label: '{}' is Prometheus's name for what it scrapes, not a user's job", job);
  }
  return read_cost_labels(options).map(
      [&](std::vector<std::string> cost_labels) { return fleet::ChosenLabels{job, std::move(cost_labels)}; });
}

Result<gather::PrometheusSettings> read_prometheus_settings(const Options& options) {
  // Prometheus itself gives a query two minutes.
  constexpr Duration kQueryTimeout = 130s;
  constexpr size_t kLargestReply = size_t{128} << 20U;
  std::string address = option_text(options, "prometheus");
  if (!contains(address, "://")) {
    address = "http://" + address;
  }
  const auto url = parse_url(address);
  if (!url) {
    return fail_at("--prometheus", url.error());
  }
  const auto http = read_http_settings(options);
  if (!http) {
    return fail(http.error());
  }
  const auto labels = read_chosen_labels(options);
  if (!labels) {
    return fail(labels.error());
  }
  gather::PrometheusSettings settings{.url = *url,
                                      .http = *http,
                                      .until = unix_seconds(),
                                      .host_label = option_text(options, "host-label"),
                                      .labels = *labels};
  settings.http.timeout = kQueryTimeout;
  settings.http.largest_reply = kLargestReply;
  const std::string matchers(trim(option_text(options, "select")));
  if (matchers.starts_with('{') && matchers.ends_with('}')) {
    settings.matchers = matchers.substr(1, matchers.size() - 2);
  } else {
    settings.matchers = matchers;
  }
  OptionReader reader(options);
  reader.read("until", settings.until, parse_since);
  settings.until = std::min(settings.until, unix_seconds());
  settings.since = settings.until - 3600;
  reader.read("since", settings.since, parse_since);
  reader.read("step", settings.step, parse_step);
  return reader.status().and_then([&]() -> Result<gather::PrometheusSettings> {
    if (settings.since < settings.until) {
      return settings;
    }
    return fail("--since must be before --until, and before now");
  });
}

Status refuse_without(const Options& options, std::string_view flags, std::string_view lacking) {
  for (const std::string_view name : split_words(flags)) {
    if (const auto given = options.find(name); given != options.end() && given->second.origin.starts_with("--")) {
      return fail("--{} goes with {}", name, lacking);
    }
  }
  return {};
}

}  // namespace gpusleuth
