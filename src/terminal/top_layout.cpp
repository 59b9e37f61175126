#include "terminal/top_layout.hpp"

#include <nlohmann/json.hpp>

#include "base/strings/timestamp.hpp"
#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "model/readings/series.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::json;
using enum StyledText::Tone;

double number(const Json& json, const char* key) { return json.value(key, kUnknown); }
std::string text(const Json& json, const char* key) { return printable(json.value(key, "")); }

std::string format_reading(double value, std::string_view unit, int decimals = 0) {
  if (is_known(value)) {
    return fmt::format("{:.{}f}{}", value, decimals, unit);
  }
  return "-";
}

std::string rate(double bytes) {
  if (bytes >= 1e9) {
    return format_reading(bytes / 1e9, " GB/s", 1);
  }
  return format_reading(bytes / 1e6, " MB/s", bytes < 1e7 ? 1 : 0);
}

StyledText::Tone tone_of(std::string_view word) {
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
  int rank = 0;  // on a narrow terminal, the columns with the highest number are dropped first; 0 always stays
};

void add_table(std::span<const Column> columns, std::vector<Line> rows, size_t room, std::vector<Line>& out) {
  constexpr size_t kWidestCell = 28;
  Line titles;
  std::ranges::transform(columns, std::back_inserter(titles),
                         [](const Column& column) { return StyledText{std::string(column.title), dim}; });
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
        const std::string aligned = columns[at].is_number ? gap + cell : cell + gap;
        line.push_back({aligned + "  ", row[at].tone});
      }
    }
  }
}

StyledText bar(double share, bool has_unicode) {
  constexpr int kCells = 10;
  const std::string_view full = has_unicode ? "■" : "|";
  const std::string_view empty = has_unicode ? "·" : ".";
  std::string cells;
  for (int at = 0; is_known(share) && at < kCells; ++at) {
    if (share * kCells >= at + 0.5) {
      cells += full;
    } else {
      cells += empty;
    }
  }
  return {cells, accent};
}

StyledText::Tone worst_tone_of(const Json& findings, const std::string& gpu) {
  StyledText::Tone tone = plain;
  for (const Json& finding : findings) {
    if (std::to_string(finding.value("gpu", -1)) == gpu && text(finding, "severity") != "info") {
      tone = std::max(tone, tone_of(text(finding, "severity")));
    }
  }
  return tone;
}

// `fault` is the tone of the GPU's most severe finding.
StyledText state_cell(const std::string& state, StyledText::Tone fault) {
  if (state == "unknown") {
    return {upper_case(state), dim};
  }
  if (state != "up") {
    return {upper_case(state), bad};
  }
  if (fault == plain) {
    return {"up", good};
  }
  if (fault == bad) {
    return {"CRIT", fault};
  }
  return {"warn", fault};
}

// "/80 GiB" after a reading that has a known limit, and otherwise " GiB".
std::string limit_and_unit(double limit, std::string_view unit) {
  if (is_known(limit)) {
    return fmt::format("/{:.0f} {}", limit, unit);
  }
  return fmt::format(" {}", unit);
}

void add_gpus(const Json& gpus, const Json& findings, size_t width, bool has_unicode, std::vector<Line>& out) {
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
    const Json& readings = gpu.at("readings");
    const std::string name = text(gpu, "name");
    const std::string state = text(gpu, "state");
    const StyledText::Tone fault = worst_tone_of(findings, name);
    const double used = number(readings, "memory_used") / 1024;
    const double total = number(readings, "memory_total") / 1024;
    rows.push_back({{name, bold},
                    state_cell(state, fault),
                    {text(gpu, "model")},
                    {format_reading(number(readings, "utilization"), "%")},
                    bar(number(readings, "utilization") / 100, has_unicode),
                    {format_reading(number(readings, "sm_active"), "%")},
                    {format_reading(number(readings, "tensor_active"), "%")},
                    {format_reading(used, limit_and_unit(total, "GiB"), 1)},
                    bar(used / total, has_unicode),
                    {format_reading(number(readings, "temperature"), " C")},
                    {format_reading(number(readings, "power"), limit_and_unit(number(readings, "power_limit"), "W"))},
                    {format_reading(number(readings, "clock"), " MHz")}});
  }
  if (rows.empty()) {
    out.push_back({{"No GPU was found.", dim}});
  } else {
    add_table(kColumns, std::move(rows), width, out);
  }
}

// Goes on in a further line where the next part does not fit.
void add_parts(std::string_view label, const std::vector<StyledText>& parts, size_t width, std::vector<Line>& out) {
  constexpr size_t kIndent = 8;
  size_t used = width;
  for (const StyledText& part : parts) {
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
  std::vector<StyledText> parts;
  const auto add = [&](const char* key, const std::string& words) {
    if (host.contains(key)) {
      parts.push_back({words});
    }
  };
  add("cpu", "CPU " + format_reading(number(host, "cpu"), "%"));
  add("iowait", "iowait " + format_reading(number(host, "iowait"), "%"));
  add("memory_available", format_reading(number(host, "memory_available") / 1024, " GiB free"));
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
  if (!parts.empty()) {
    parts.push_back({"others unchecked", dim});
  }
  add_parts("Layers", parts, width, out);

  const Json& hourly = now.at("cost").at("per_hour");
  const double total = number(hourly, "working") + number(hourly, "wasted") + number(hourly, "free");
  const bool assumed =
      std::ranges::any_of(now.at("cost").at("prices"), [](const Json& price) { return price.value("assumed", false); });
  if (total > 0) {
    parts = {{fmt::format("${:.2f} an hour", total)},
             {fmt::format("${:.2f} wasted", number(hourly, "wasted"))},
             {fmt::format("${:.2f} free", number(hourly, "free"))}};
    if (assumed) {
      parts.push_back({"at assumed prices", dim});
    }
    add_parts("Cost", parts, width, out);
  }
}

void add_findings(const Json& findings, std::vector<Line>& out) {
  bool is_first = true;
  for (const Json& finding : findings) {
    const std::string severity = text(finding, "severity");
    if (severity == "info" || finding.contains("caused_by")) {
      continue;
    }
    if (std::exchange(is_first, false)) {
      out.emplace_back();
    }
    std::string subject = text(finding.at("subject"), "text");
    if (!subject.empty()) {
      subject += ": ";
    }
    out.push_back({{fmt::format("{:10}", upper_case(severity)), tone_of(severity)},
                   {subject, bold},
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
                      {format_reading(number(process, "pid"), "")},
                      {text(process, "user")},
                      {format_reading(number(process, "memory_used") / 1024, " GiB", 1)},
                      {format_reading(number(process, "utilization"), "%")},
                      {text(process, "name")},
                      {text(process, "job")}});
    }
  }
  if (!rows.empty()) {
    out.emplace_back();
    add_table(kColumns, std::move(rows), width, out);
  }
}

TopLayout lay_out(const Json& now, size_t width, bool has_unicode) {
  const Json report = now.value("report", Json::object());
  const Json findings = report.value("findings", Json::array());
  const std::string origin = text(now, "origin");
  const std::string verdict = report.value("verdict", "unknown");
  Line title;
  if (origin != "live") {
    title = {{fmt::format(" {} ", upper_case(origin)), banner}, {" "}};
  }
  title.push_back({text(now, "host") + "  ", bold});
  title.push_back({rfc3339(number(now, "time")), dim});
  const std::string summary = report.empty() ? "nothing is judged yet" : text(report, "summary");
  TopLayout layout;
  layout.head = {title, {{upper_case(verdict) + "  ", tone_of(verdict)}, {summary}}, {}};
  add_gpus(now.at("gpus"), findings, width, has_unicode, layout.body);
  layout.body.emplace_back();
  add_node(now, report, width, layout.body);
  add_findings(findings, layout.body);
  add_processes(now.at("gpus"), width, layout.body);
  return layout;
}

}  // namespace

Result<TopLayout> lay_out_top(std::string_view now, size_t width, bool has_unicode) {
  try {
    return lay_out(Json::parse(now), width, has_unicode);
  } catch (const Json::exception&) {
    return fail("the answer does not come from a gpusleuth agent");
  }
}

}  // namespace gpusleuth
