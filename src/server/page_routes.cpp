#include "server/page_routes.hpp"

#include <arpa/inet.h>
#include <malloc.h>
#include <sys/mman.h>

#include <mutex>

#include "base/text.hpp"
#include "model/billing/bill_json.hpp"
#include "outputs/cost/bill_report.hpp"
#include "outputs/page/page.hpp"
#include "outputs/page/runbook.hpp"

namespace gpusleuth {
namespace {

constexpr size_t kLargestPaste = size_t{4} << 20U;
constexpr size_t kLargestOtherBody = 4096;
constexpr std::string_view kHtml = "text/html; charset=utf-8";

constexpr std::string_view kIndexPage = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>gpusleuth</title>
<body style="font-family: system-ui, sans-serif; margin: 2rem; max-width: 45rem">
<h1>gpusleuth</h1>
<p><a href="./metrics">Metrics</a>: this machine's GPUs and host, for Prometheus.</p>
<p><a href="./health">Health</a>: says OK while the agent runs, whatever the state of the GPUs.</p>
<p>{}</p>
</body>
</html>
)";

constexpr std::string_view kAgentApi =
    "/api/v1/now /api/v1/series /api/v1/doctor /api/v1/bill /api/v1/bill.csv /api/v1/findings";
constexpr std::string_view kFleetApi = "/api/v1/fleet /api/v1/bill /api/v1/bill.csv";
constexpr std::string_view kOnlyLocal =
    "The page names processes and users, so it is shown only at localhost. Reach it with ssh -L 9400:localhost:9400 "
    "NODE, or start the agent with users in --web-config-file, or with --page all.";
constexpr std::string_view kTurnedOff = "The page is turned off with --page off.";

// Another site can point a name of its own at 127.0.0.1, and then read what its visitor's browser fetches from us.
bool names_loopback(std::string_view header) {
  const bool has_port = header.rfind(':') != std::string_view::npos && !header.ends_with(']');
  if (has_port) {
    header = header.substr(0, header.rfind(':'));
  }
  const std::string host = lower_case(header);
  in_addr address{};
  return is_one_of(host, "localhost localhost. [::1]") ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24U == 127);
}

HttpResponse private_response(unsigned status, std::string_view type, std::string body, bool compress) {
  bool gzipped = false;
  if (compress) {
    if (std::string packed = gzip(body); !packed.empty()) {
      body = std::move(packed);
      gzipped = true;
    }
  }
  return {
      status,
      type,
      std::make_shared<const std::string>(std::move(body)),
      gzipped,
      {{"Cache-Control", "no-store"}, {"X-Frame-Options", "DENY"}, {"Cross-Origin-Resource-Policy", "same-origin"}}};
}

HttpResponse json_error(unsigned status, std::string_view message) {
  return private_response(status, "application/json", error_as_json(message), false);
}

// Answers with the JSON that `work` makes on another thread, or with the status `failure`. Only one `heavy` task runs
// at a time, and its memory goes back to the system afterwards.
HttpResponse json_later(const HttpRequest& request, bool heavy, unsigned failure,
                        std::function<Result<std::string>()> work) {
  // On loopback it would cost more than it saves.
  const bool compress = !request.is_local && accepts_gzip(request.accept_encoding);
  return {.later = [=, work = std::move(work)] {
    static std::mutex heavy_work;
    std::unique_lock lock(heavy_work, std::defer_lock);
    if (heavy) {
      lock.lock();
    }
    auto json = work();
    if (heavy) {
      malloc_trim(0);
    }
    if (json) {
      return private_response(200, "application/json", std::move(*json), compress);
    }
    return json_error(failure, json.error().message);
  }};
}

HttpResponse judge_later(const HttpRequest& request, const decltype(PageSource::judge)& judge) {
  const auto upload = std::make_shared<const Fd>(memfd_create("upload", MFD_CLOEXEC));
  if (pwrite(upload->get(), request.body.data(), request.body.size(), 0) != std::ssize(request.body)) {
    return json_error(503, fail_system("cannot keep the upload", errno).value().message);
  }
  return json_later(request, true, 400, [judge, upload] { return judge(*upload); });
}

struct TimeRange {
  double from = 0;
  double to = 0;
  size_t steps = 0;
};

Result<TimeRange> read_time_range(const HttpRequest& request) {
  constexpr double kYear5000 = 1e11;
  constexpr size_t kMostSteps = 2000;
  const auto from = parse_number<double>(request.parameter("from").value_or(""));
  const auto to = parse_number<double>(request.parameter("to").value_or(""));
  const size_t steps = parse_number<size_t>(request.parameter("steps").value_or("600")).value_or(0);
  if (!from || !to || *from >= *to || *from < -kYear5000 || *to > kYear5000) {
    return fail("from and to must be Unix seconds, and from must be earlier than to");
  }
  if (steps >= 1 && steps <= kMostSteps) {
    return Result<TimeRange>({*from, *to, steps});
  }
  return fail("steps must be from 1 to {}", kMostSteps);
}

}  // namespace

bool PageRoutes::admits(const HttpRequest& request) const {
  return access_ == PageAccess::all || (access_ == PageAccess::trusted && request.is_signed_in) ||
         (access_ != PageAccess::off && request.is_local && names_loopback(request.host));
}

size_t PageRoutes::largest_body(const HttpRequest& request) const {
  if (request.path() == "/api/v1/doctor" && source_.judge && admits(request)) {
    return kLargestPaste;
  }
  return kLargestOtherBody;
}

HttpResponse PageRoutes::answer(const HttpRequest& request) const {
  const std::string_view path = request.path();
  const std::string_view refusal = access_ == PageAccess::off ? kTurnedOff : kOnlyLocal;
  const std::string_view api = source_.fleet ? kFleetApi : kAgentApi;
  if (is_one_of(path, api)) {
    if (is_one_of(request.fetch_site, "cross-site same-site")) {
      return json_error(403, "Another site's page may not use the API.");
    }
    // `fleet` reads these two.
    const bool is_open = path.ends_with("findings") || (path.ends_with("bill") && !source_.fleet);
    if (admits(request) || is_open) {
      return answer_api(request);
    }
    return json_error(403, refusal);
  }
  if (!is_one_of(path, "/ /runbook")) {
    return plain(404, fmt::format("Not found. The routes are: / /metrics /health /runbook {}\n", api));
  }
  if (!request.reads()) {
    return wrong_method("GET, HEAD");
  }
  // It says nothing of this machine, and every alert links to it.
  if (path == "/runbook") {
    return private_response(200, kHtml, runbook_as_html(), false);
  }
  if (!admits(request)) {
    return private_response(200, kHtml, fmt::format(kIndexPage, refusal), false);
  }
  if (source_.fleet) {
    return private_response(200, kHtml, live_fleet_page(), false);
  }
  return private_response(200, kHtml, std::string(live_page()), false);
}

HttpResponse PageRoutes::answer_bill(const HttpRequest& request) const {
  std::optional<Month> month;
  if (const auto name = request.parameter("month")) {
    const auto parsed = parse_month(*name);
    if (!parsed) {
      return json_error(400, "month must be a month such as 2027-01");
    }
    month = *parsed;
  }
  const auto chosen = [source = source_.bill, month, names_users = source_.bill_names_users || admits(request)] {
    MonthlyBill bill;
    if (source) {
      bill = source();
    }
    if (month) {
      bill.narrow_to(*month);
    }
    if (!names_users) {
      bill.hide_users();
    }
    return bill;
  };
  if (request.path().ends_with(".csv")) {
    return {
        .later = [chosen] { return private_response(200, "text/csv; charset=utf-8", bill_as_csv(chosen()), false); }};
  }
  return json_later(request, false, 500, [chosen] { return write_bill(chosen()); });
}

HttpResponse PageRoutes::answer_api(const HttpRequest& request) const {
  if (request.path().ends_with("doctor")) {
    if (request.method == "POST") {
      return judge_later(request, source_.judge);
    }
    return wrong_method("POST");
  }
  if (!request.reads()) {
    return wrong_method("GET, HEAD");
  }
  if (request.path().starts_with("/api/v1/bill")) {
    return answer_bill(request);
  }
  if (source_.packed_fleet && request.parameter("packed")) {
    return json_later(request, true, 500, source_.packed_fleet);
  }
  if (source_.fleet) {
    return json_later(request, true, 500, source_.fleet);
  }
  if (request.path().ends_with("findings")) {
    return json_later(request, false, 500, source_.findings);
  }
  if (request.path().ends_with("now")) {
    return json_later(request, false, 500, [view = source_.view] { return view_as_json(view()); });
  }
  const auto range = read_time_range(request);
  if (!range) {
    return json_error(400, range.error().message);
  }
  return json_later(request, true, 500, [timeline = source_.timeline, range = *range] {
    return timeline_as_json(timeline(range.from, range.to, range.steps));
  });
}

}  // namespace gpusleuth
