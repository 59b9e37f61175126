#include "terminal/top_layout.hpp"

#include <nlohmann/json.hpp>

#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::json;
using enum Span::Tone;

double number(const Json& json, const char* key) { return json.value(key, kUnknown); }
std::string text(const Json& json, const char* key) { return printable(json.value(key, "")); }

std::string shown(double value, std::string_view unit, int decimals = 0) {
  if (is_known(value)) {
    return fmt::format("{:.{}f}{}", value, decimals, unit);
  }
  return "-";
}

std::string rate(double bytes) {
  if (bytes >= 1e9) {
    return shown(bytes / 1e9, " GB/s", 1);
  }
  return shown(bytes / 1e6, " MB/s", bytes < 1e7 ? 1 : 0);
}

Span::Tone tone_of(std::string_view word) {
  if (is_one_of(word, "healthy pass")) {
    return good;
  }
  if (is_one_of(word, "critical fail")) {
    return bad;
  }
  if (is_one_of(word, "warning warn")) {
    return warning;
  }
  return dim;
}

struct Column {
  std::string_view title;
  bool is_number = false;
  int rank = 0;  // a narrow terminal loses the highest first; 0 always stays
};

void add_table(std::span<const Column> columns, std::vector<Line> rows, size_t room, std::vector<Line>& out) {
  constexpr size_t kWidestCell = 28;
  Line titles;
  std::ranges::transform(columns, std::back_inserter(titles),
                         [](const Column& column) { return Span{std::string(column.title), dim}; });
  rows.insert(rows.begin(), titles);
  std::vector<size_t> widths(columns.size());
  for (const Line& row : rows) {
    for (size_t at = 0; at < row.size(); ++at) {
      widths[at] = std::max(widths[at], std::min(width_of(row[at].text), kWidestCell));
    }
  }
  const auto needed = [&](int highest) {
    size_t sum = 0;
    for (size_t at = 0; at < columns.size(); ++at) {
      if (columns[at].rank <= highest) {
        sum += widths[at] + 2;
      }
    }
    return sum;
  };
  int highest = std::ranges::max(columns, {}, &Column::rank).rank;
  while (highest > 0 && needed(highest) > room + 2) {
    --highest;
  }
  for (const Line& row : rows) {
    Line& line = out.emplace_back();
    for (size_t at = 0; at < row.size(); ++at) {
      if (columns[at].rank <= highest) {
        const std::string cell = clipped(row[at].text, widths[at]);
        const std::string gap(widths[at] - width_of(cell), ' ');
        line.push_back({fmt::format("{}{}  ", columns[at].is_number ? gap : cell, columns[at].is_number ? cell : gap),
                        row[at].tone});
      }
    }
  }
}

Span bar(double share, bool blocks) {
  constexpr int kCells = 10;
  std::string cells;
  for (int at = 0; is_known(share) && at < kCells; ++at) {
    const bool full = share * kCells >= at + 0.5;
    if (blocks) {
      cells += (full ? "■" : "·");
    } else {
      cells += (full ? "|" : ".");
    }
  }
  return {cells, accent};
}

Span::Tone gravest_of(const Json& findings, const std::string& gpu) {
  Span::Tone tone = plain;
  for (const Json& finding : findings) {
    if (std::to_string(finding.value("gpu", -1)) == gpu && text(finding, "severity") != "info") {
      tone = std::max(tone, tone_of(text(finding, "severity")));
    }
  }
  return tone;
}

void add_gpus(const Json& gpus, const Json& findings, size_t width, bool blocks, std::vector<Line>& out) {
  constexpr auto kColumns = std::to_array<Column>({{"GPU", true},
                                                   {"STATE"},
                                                   {"MODEL", false, 5},
                                                   {"UTIL", true},
                                                   {"", false, 3},
                                                   {"SM", true, 2},
                                                   {"TENSOR", true, 2},
                                                   {"MEMORY", true},
                                                   {"", false, 4},
                                                   {"TEMP", true},
                                                   {"POWER", true},
                                                   {"CLOCK", true, 1}});
  std::vector<Line> rows;
  for (const Json& gpu : gpus) {
    const Json& is = gpu.at("readings");
    const std::string name = text(gpu, "name");
    const std::string state = text(gpu, "state");
    const Span::Tone fault = gravest_of(findings, name);
    const double used = number(is, "memory_used") / 1024;
    const double total = number(is, "memory_total") / 1024;
    const std::string limit = is.contains("power_limit") ? "/" + shown(number(is, "power_limit"), "") : "";
    rows.push_back({{name, bold},
                    state == "up"
                        ? Span{fault == plain ? "up" : (fault == bad ? "CRIT" : "warn"), fault == plain ? good : fault}
                        : Span{upper_case(state), state == "unknown" ? dim : bad},
                    {text(gpu, "model")},
                    {shown(number(is, "utilization"), "%")},
                    bar(number(is, "utilization") / 100, blocks),
                    {shown(number(is, "sm_active"), "%")},
                    {shown(number(is, "tensor_active"), "%")},
                    {shown(used, is_known(total) ? fmt::format("/{:.0f} GiB", total) : " GiB", 1)},
                    bar(used / total, blocks),
                    {shown(number(is, "temperature"), " C")},
                    {shown(number(is, "power"), limit + " W")},
                    {shown(number(is, "clock"), " MHz")}});
  }
  if (rows.empty()) {
    out.push_back({{"No GPU was found.", dim}});
  } else {
    add_table(kColumns, std::move(rows), width, out);
  }
}

// Goes on in a further line where the next part does not fit.
void add_parts(std::string_view label, const std::vector<Span>& parts, size_t width, std::vector<Line>& out) {
  constexpr size_t kIndent = 8;
  size_t used = width;
  for (const Span& part : parts) {
    const size_t cells = width_of(part.text);
    if (used + cells > width) {
      out.push_back({{fmt::format("{:{}}", std::exchange(label, ""), kIndent), dim}});
      used = kIndent;
    }
    out.back().push_back({part.text + "  ", part.tone});
    used += cells + 2;
  }
}

void add_node(const Json& now, const Json& report, size_t width, std::vector<Line>& out) {
  const Json& host = now.at("host_readings");
  std::vector<Span> parts;
  const auto add = [&](const char* key, const std::string& words) {
    parts.insert(parts.end(), host.contains(key) ? 1 : 0, {words});
  };
  add("cpu", "CPU " + shown(number(host, "cpu"), "%"));
  add("iowait", "iowait " + shown(number(host, "iowait"), "%"));
  add("memory_available", shown(number(host, "memory_available") / 1024, " GiB free"));
  add("disk_read",
      fmt::format("disk {} read, {} written", rate(number(host, "disk_read")), rate(number(host, "disk_write"))));
  add("network_in",
      fmt::format("network {} in, {} out", rate(number(host, "network_in")), rate(number(host, "network_out"))));
  add("rdma", "RDMA " + rate(number(host, "rdma")));
  add_parts("Host", parts, width, out);

  parts.clear();
  for (const Json& layer : report.value("layers", Json::array())) {
    if (const std::string status = text(layer, "status"); status != "unchecked") {
      parts.push_back({fmt::format("{} {}", text(layer, "name"), status), tone_of(status)});
    }
  }
  parts.insert(parts.end(), parts.empty() ? 0 : 1, {"others unchecked", dim});
  add_parts("Layers", parts, width, out);

  const Json& hourly = now.at("cost").at("per_hour");
  const double total = number(hourly, "working") + number(hourly, "wasted") + number(hourly, "free");
  const bool assumed =
      std::ranges::any_of(now.at("cost").at("prices"), [](const Json& price) { return price.value("assumed", false); });
  if (total > 0) {
    add_parts("Cost",
              {{fmt::format("${:.2f} an hour", total)},
               {fmt::format("${:.2f} wasted", number(hourly, "wasted"))},
               {fmt::format("${:.2f} free", number(hourly, "free"))},
               {assumed ? "at assumed prices" : "", dim}},
              width, out);
  }
}

void add_findings(const Json& findings, std::vector<Line>& out) {
  bool is_first = true;
  for (const Json& finding : findings) {
    const std::string severity = text(finding, "severity");
    if (severity == "info" || finding.contains("caused_by")) {
      continue;
    }
    out.insert(out.end(), std::exchange(is_first, false) ? 1 : 0, Line());
    const std::string subject = text(finding.at("subject"), "text");
    out.push_back({{fmt::format("{:10}", upper_case(severity)), tone_of(severity)},
                   {subject.empty() ? "" : subject + ": ", bold},
                   {text(finding, "summary")},
                   {fmt::format("  [{}]", text(finding, "remedy_text")), dim}});
  }
}

void add_processes(const Json& gpus, size_t width, std::vector<Line>& out) {
  constexpr auto kColumns = std::to_array<Column>({{"GPU", true},
                                                   {"PID", true},
                                                   {"USER", false, 1},
                                                   {"MEMORY", true},
                                                   {"UTIL", true},
                                                   {"PROCESS"},
                                                   {"JOB", false, 2}});
  std::vector<Line> rows;
  for (const Json& gpu : gpus) {
    for (const Json& process : gpu.at("processes")) {
      rows.push_back({{text(gpu, "name"), bold},
                      {shown(number(process, "pid"), "")},
                      {text(process, "user")},
                      {shown(number(process, "memory_used") / 1024, " GiB", 1)},
                      {shown(number(process, "utilization"), "%")},
                      {text(process, "name")},
                      {text(process, "job")}});
    }
  }
  if (!rows.empty()) {
    out.emplace_back();
    add_table(kColumns, std::move(rows), width, out);
  }
}

TopLayout lay_out(const Json& now, size_t width, bool blocks) {
  const Json report = now.value("report", Json::object());
  const Json findings = report.value("findings", Json::array());
  const std::string origin = text(now, "origin");
  const std::string verdict = report.value("verdict", "unknown");
  TopLayout layout;
  layout.head = {{{origin == "live" ? "" : fmt::format(" {} ", upper_case(origin)), banner},
                  {fmt::format("{}{}  ", origin == "live" ? "" : " ", text(now, "host")), bold},
                  {rfc3339(number(now, "time")), dim}},
                 {{upper_case(verdict) + "  ", tone_of(verdict)},
                  {report.empty() ? "nothing is judged yet" : text(report, "summary")}},
                 {}};
  add_gpus(now.at("gpus"), findings, width, blocks, layout.body);
  layout.body.emplace_back();
  add_node(now, report, width, layout.body);
  add_findings(findings, layout.body);
  add_processes(now.at("gpus"), width, layout.body);
  return layout;
}

}  // namespace

Result<TopLayout> lay_out_top(std::string_view now, size_t width, bool blocks) {
  try {
    return lay_out(Json::parse(now), width, blocks);
  } catch (const Json::exception&) {
    return fail("the answer is not that of a gpusleuth agent");
  }
}

}  // namespace gpusleuth
