// MLflow's REST API 2.0. The limits are those of mlflow/utils/validation.py.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/json_member.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "client/http_client.hpp"
#include "client/url.hpp"
#include "trackers/destination.hpp"
#include "trackers/tracker.hpp"

namespace gpusleuth {
namespace {

using nlohmann::json;
using Next = DeliveryError::Next;

constexpr size_t kLongestKey = 250;
constexpr size_t kLongestTag = 5000;  // newer servers take 8000
constexpr size_t kLongestQuote = 300;
constexpr const char* kVerdictTag = "gpusleuth.verdict";
constexpr const char* kReportTag = "gpusleuth.report";
constexpr const char* kNoteTag = "mlflow.note.content";  // shown as the run's description

std::string text_of(const json& object, const char* key) {
  const json& value = member(object, key);
  if (value.is_string()) {
    return value.get<std::string>();
  }
  return "";
}

std::string tag_of(const json& run, std::string_view key) {
  for (const json& tag : member(member(run, "data"), "tags")) {
    if (text_of(tag, "key") == key) {
      return text_of(tag, "value");
    }
  }
  return "";
}

int64_t milliseconds(double seconds) { return std::llround(seconds * 1000); }

// One key that MLflow does not take would cost the whole batch.
std::string metric_key(std::string_view tag) {
  std::string key(tag.substr(0, kLongestKey));
  std::ranges::replace_if(
      key, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0 && !contains("_-. /", {&c, 1}); }, '_');
  return key;
}

std::string fitted_to_tag(const std::string& text) {
  if (text.size() <= kLongestTag) {
    return text;
  }
  constexpr std::string_view kEnding = "\n\n(cut to fit MLflow's limit)";
  const size_t room = kLongestTag - kEnding.size();
  size_t end = room;
  if (const size_t line_end = text.rfind('\n', room); line_end != std::string::npos && line_end > room / 2) {
    end = line_end;
  }
  while ((static_cast<unsigned char>(text[end]) & 0xC0U) == 0x80U) {
    --end;  // inside a UTF-8 character
  }
  return text.substr(0, end).append(kEnding);
}

struct MlflowError : DeliveryError {
  std::string code;  // MLflow's own, such as RESOURCE_DOES_NOT_EXIST
};

using Answer = tl::expected<json, MlflowError>;

Delivery delivery_of(const Answer& answer) {
  if (!answer) {
    return tl::unexpected<DeliveryError>(answer.error());
  }
  return {};
}

class MlflowRun : public Destination {
 public:
  MlflowRun(HttpClient client, MlflowSettings settings)
      : client_(std::move(client)), settings_(std::move(settings)), run_id_(settings_.run_id) {}

  Delivery open() override {
    Answer answer;
    if (settings_.run_id.empty()) {
      answer = create_run();
    } else {
      answer = get_run();
    }
    if (!answer) {
      // Without a run nothing can be sent, so this step cannot be skipped.
      DeliveryError error{answer.error().next, answer.error().message};
      if (error.next == Next::skip) {
        error.next = Next::stop;
      }
      return tl::unexpected(error);
    }
    const json& info = member(member(*answer, "run"), "info");
    if (text_of(info, "run_id").empty()) {
      return tl::unexpected(DeliveryError{Next::stop, "the reply names no run; is this an MLflow server?"});
    }
    run_id_ = text_of(info, "run_id");
    log::notice("MLflow run: {}/#/experiments/{}/runs/{}", client_.url().shown(), text_of(info, "experiment_id"),
                run_id_);
    return {};
  }

  // With keys of at most 250 bytes, a full batch stays under the limit of 1 MB.
  Delivery write(std::span<const TaggedPoint> points) override {
    json metrics = json::array();
    for (const TaggedPoint& point : points) {
      metrics.push_back({{"key", metric_key(point.tag)},
                         {"value", point.value},
                         {"timestamp", milliseconds(point.time)},
                         {"step", point.step}});
    }
    return delivery_of(post("runs/log-batch", {{"run_id", run_id_}, {"metrics", std::move(metrics)}}));
  }

  Delivery write(const Conclusion& conclusion) override {
    const Answer current = get_run();
    if (!current) {
      return delivery_of(current);
    }
    const std::string report = fitted_to_tag(conclusion.report);
    json tags = json::array();
    tags.push_back({{"key", kVerdictTag}, {"value", fitted_to_tag(conclusion.verdict)}});
    tags.push_back({{"key", kReportTag}, {"value", report}});
    // A note that differs from our last report is the user's.
    const json& run = member(*current, "run");
    if (const std::string note = tag_of(run, kNoteTag); note.empty() || note == tag_of(run, kReportTag)) {
      tags.push_back({{"key", kNoteTag}, {"value", report}});
    }
    return delivery_of(post("runs/log-batch", {{"run_id", run_id_}, {"tags", std::move(tags)}}));
  }

  Delivery end(bool succeeded) override {
    if (!settings_.run_id.empty()) {
      return {};
    }
    return delivery_of(post("runs/update", {{"run_id", run_id_},
                                            {"status", succeeded ? "FINISHED" : "FAILED"},
                                            {"end_time", milliseconds(unix_seconds())}}));
  }

 private:
  Answer get_run() { return get("runs/get?run_id=" + percent_encoded(run_id_)); }

  Answer create_run() {
    json request{{"experiment_id", "0"}, {"start_time", milliseconds(start_time_)}};
    if (!settings_.experiment.empty()) {
      Answer experiment = find_or_create_experiment();
      if (!experiment) {
        return experiment;
      }
      request["experiment_id"] = text_of(*experiment, "experiment_id");
    }
    if (!settings_.run_name.empty()) {
      request["run_name"] = settings_.run_name.substr(0, kLongestKey);
    }
    return post("runs/create", request);
  }

  Answer find_or_create_experiment() {
    const std::string query = "experiments/get-by-name?experiment_name=" + percent_encoded(settings_.experiment);
    Answer found = get(query);
    if (!found && found.error().code == "RESOURCE_DOES_NOT_EXIST") {
      Answer created = post("experiments/create", {{"name", settings_.experiment}});
      // The job, or another of its nodes, may have been faster.
      if (created || created.error().code != "RESOURCE_ALREADY_EXISTS") {
        return created;
      }
      found = get(query);
    }
    if (found) {
      return Answer(member(*found, "experiment"));
    }
    return found;
  }

  Answer get(const std::string& call) { return interpret(client_.get("/api/2.0/mlflow/" + call)); }

  Answer post(const std::string& call, const json& request) {
    const std::string body = request.dump(-1, ' ', false, json::error_handler_t::replace);
    return interpret(client_.post("/api/2.0/mlflow/" + call, "application/json", body));
  }

  [[nodiscard]] Answer interpret(const Result<HttpReply>& reply) const {
    const auto refusal = [](Next next, std::string message, std::string code = "") {
      return tl::unexpected(MlflowError{{next, std::move(message)}, std::move(code)});
    };
    if (!reply) {
      return refusal(Next::retry, reply.error().message);
    }
    const int status = reply->status;
    json body = json::object();
    if (!trim(reply->body).empty()) {
      body = json::parse(reply->body, nullptr, false);
    }
    if (status == 200 && body.is_object()) {
      return Answer(tl::in_place, std::move(body));
    }
    // To repeat a wrong password could lock the account.
    if (status == 401 || status == 403) {
      std::string message = fmt::format(
          "access is denied (HTTP {}); check MLFLOW_TRACKING_TOKEN, or "
          "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD",
          status);
      if (status == 403) {
        message += ", and the server's --allowed-hosts";
      }
      return refusal(Next::stop, message);
    }
    if (status / 100 == 3) {
      return refusal(Next::retry, fmt::format("the server redirects (HTTP {}); give the URL it leads to", status));
    }
    const std::string code = text_of(body, "error_code");
    if (code.empty()) {
      // A proxy may answer anything while the server behind it is away.
      const Next next = status == 413 ? Next::skip : Next::retry;
      return refusal(next, fmt::format("the reply (HTTP {}) is not MLflow's", status));
    }
    const std::string words = client_.without_credentials(fmt::format("{}: {}", code, text_of(body, "message")));
    const bool may_pass = status >= 500 || status == 408 || status == 429;
    return refusal(may_pass ? Next::retry : Next::skip, words.substr(0, kLongestQuote), code);
  }

  HttpClient client_;
  MlflowSettings settings_;
  std::string run_id_;
  double start_time_ = unix_seconds();
};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  if (value != nullptr) {
    return value;
  }
  return "";
}

}  // namespace

Result<std::unique_ptr<Tracker>> make_mlflow_tracker(const MlflowSettings& settings) {
  const auto url = parse_url(settings.url);
  if (!url) {
    return fail_at("MLflow", url.error());
  }
  HttpSettings http{.user = variable("MLFLOW_TRACKING_USERNAME"),
                    .password = variable("MLFLOW_TRACKING_PASSWORD"),
                    .token = variable("MLFLOW_TRACKING_TOKEN"),
                    .trusted_certificates = variable("MLFLOW_TRACKING_SERVER_CERT_PATH")};
  // MLflow's client refuses the two together. Here the safer one wins.
  http.verify_server =
      !http.trusted_certificates.empty() || !is_one_of(lower_case(variable("MLFLOW_TRACKING_INSECURE_TLS")), "true 1");
  return make_tracker("MLflow at " + url->shown(),
                      std::make_unique<MlflowRun>(HttpClient(*url, std::move(http)), settings), 5s);
}

}  // namespace gpusleuth
