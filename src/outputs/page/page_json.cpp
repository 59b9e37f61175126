#include <fmt/core.h>

#include <charconv>

#include "base/version.hpp"
#include "model/findings/finding_json.hpp"
#include "model/reports/json_keys.hpp"
#include "outputs/cost/cost_json.hpp"
#include "outputs/page/page.hpp"
#include "outputs/reports/report_json.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

Json readings_of(EntityKind kind, const Values& values) {
  Json json = Json::object();
  for (const Charted& about : charted(kind)) {
    if (!json.contains(about.key)) {
      put(json, about.key, values[about.signal] * about.factor);
    }
  }
  return json;
}

Json to_json(const NodeView::Process& process) {
  Json json{{"pid", process.usage.pid}};
  put(json, "name", process.names.name);
  put(json, "user", process.names.user);
  put(json, "job", process.names.job);
  put(json, "memory_used", process.usage.memory_bytes.value_or(kUnknown) / kBytesPerMib);
  if (process.usage.utilization) {
    put(json, "utilization", 100 * process.usage.utilization->front());
  }
  return json;
}

Json to_json(const NodeView::Card& card) {
  const Entity& gpu = card.entity;
  const Values& values = card.values;
  Json json{{"name", gpu.name}, {"state", card.state}};
  put(json, "model", gpu.model);
  put(json, "uuid", gpu.trait(traits::kUuid));
  put(json, "pci", gpu.trait(traits::kPci));
  put(json, "server", gpu.trait(traits::kServer));
  Json readings = readings_of(EntityKind::gpu, values);
  double total = values[Signal::fb_total];
  if (!is_known(total)) {
    total = values[Signal::fb_used] + values[Signal::fb_free];
  }
  double unused = values[Signal::fb_free];
  if (!is_known(unused)) {
    unused = total - values[Signal::fb_used];
  }
  put(readings, "memory_total", total);
  put(readings, "memory_free", unused);
  put(readings, "memory_temperature", values[Signal::memory_temp]);
  put(readings, "power_limit", values[Signal::power_limit]);
  put(readings, "clock_max", values[Signal::max_sm_clock]);
  json["readings"] = std::move(readings);

  std::set<std::string> jobs(card.jobs.begin(), card.jobs.end());
  json["processes"] = Json::array();
  for (const NodeView::Process& process : card.processes) {
    json["processes"].push_back(to_json(process));
    jobs.insert(process.names.job);
  }
  jobs.erase("");
  json["jobs"] = jobs;
  return json;
}

Json to_json(const EpisodeRecord& mark) {
  const Finding& finding = mark.finding;
  Json gpu;
  if (finding.subject.gpu) {
    gpu = *finding.subject.gpu;
  }
  return {{"key", finding.key},
          {"id", finding.full_id()},
          {"severity", name_of(finding.severity)},
          {"subject", finding.subject.to_text()},
          {"gpu", gpu},
          {"summary", finding.summary},
          {"action", finding.action},
          {"evidence", finding_tree(finding)["evidence"]},
          {"start", mark.episode.start},
          {"end", mark.episode.end},
          {"holds", mark.episode.holds}};
}

// By hand, since a tree of this many numbers would take more memory than the rest of the agent.
void append_column(std::string& out, std::span<const float> values, int decimals) {
  std::array<char, 64> room{};
  const double scale = std::pow(10, decimals);
  out += '[';
  for (const float value : values) {
    if (std::isfinite(value)) {
      const double rounded = (std::round(value * scale) / scale) + 0.0;  // adding 0 turns -0 into 0
      out.append(room.data(), std::to_chars(room.data(), room.data() + room.size(), rounded).ptr);
    } else {
      out += "null";
    }
    out += ',';
  }
  if (!values.empty()) {
    out.pop_back();
  }
  out += ']';
}

void append_track(std::string& out, const ChartData::Track& track) {
  const Entity& entity = track.entity;
  Json head{{"kind", name_of(entity.kind)}, {"host", entity.host}, {"name", entity.name}, {"jobs", Json::array()}};
  for (const ChartData::JobPeriod& period : track.periods) {
    head["jobs"].push_back({{"name", period.workload}, {"start", period.start}, {"end", period.end}});
  }
  out += compact_json(head);
  out.back() = ',';
  out += R"("columns":{)";
  for (const auto& [key, values] : track.columns) {
    if (out.back() != '{') {
      out += ',';
    }
    out += fmt::format(R"("{}":)", key);
    append_column(out, values, std::ranges::find(kCharted, key, &Charted::key)->decimals);
  }
  out += "}}";
}

}  // namespace

std::string view_as_json(const NodeView& view) {
  const Origin& origin = view.origin;
  Json json{{"schema", 1}, {"version", version()}, {"host", origin.host}, {"origin", origin.kind_name()}};
  if (origin.kind == Origin::Kind::replay) {
    json["replay"] = {{"file", origin.file}, {"ended", view.ended}, {"dated", origin.dated}};
    put(json["replay"], "speed", origin.speed);
    put(json["replay"], "end", origin.end);
  }
  json["time"] = view.time;
  json["started"] = view.started;
  json["gpus"] = Json::array();
  for (const NodeView::Card& card : view.gpus) {
    json["gpus"].push_back(to_json(card));
  }
  Json host = readings_of(EntityKind::host, view.host);
  host.update(readings_of(EntityKind::disk, view.host));
  put(host, "cpus", view.host[Signal::cpus]);
  put(host, "memory_available", view.host[Signal::memory_available]);
  json["host_readings"] = std::move(host);
  json["sources"] = Json::array();
  for (const SourceStatus& source : view.sources) {
    constexpr std::array kStates{"starting", "absent", "released", "up", "down"};
    json["sources"].push_back(
        {{"name", source.name}, {"state", kStates.at(static_cast<size_t>(source.state))}, {"detail", source.detail}});
  }
  json["cost"] = node_cost_tree(view);
  if (view.analysis) {
    json["report"] = analysis_tree_for_page(*view.analysis, nullptr);
    // These are of the analyser's fading window, which is no span that a reader could name.
    for (const char* key :
         {"cost", "entities", "statements", "scope", "start", "seconds", "startup_share", "utilization", "to_record"}) {
      json["report"].erase(key);
    }
  }
  json["marks"] = Json::array();
  for (const EpisodeRecord& mark : view.marks) {
    json["marks"].push_back(to_json(mark));
  }
  return compact_json(json);
}

std::string timeline_as_json(const ChartData& timeline) {
  std::string out = fmt::format(R"({{"schema":1,"start":{},"step":{},"size":{},"problem":{},"tracks":[)",
                                timeline.start, timeline.step, timeline.size, compact_json(timeline.problem));
  for (const ChartData::Track& track : timeline.tracks) {
    if (out.back() != '[') {
      out += ",";
    }
    append_track(out, track);
  }
  out += "]}";
  return out;
}

std::string error_as_json(std::string_view message) { return compact_json({{"error", message}}); }

}  // namespace gpusleuth
