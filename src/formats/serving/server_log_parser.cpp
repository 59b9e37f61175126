// The logs of vLLM and SGLang: their periodic lines, and those on preemptions, leaks and settings.

#include "base/strings/pattern.hpp"
#include "base/strings/shape_cache.hpp"
#include "formats/joblog/line_origin.hpp"
#include "formats/paste/parser_factories.hpp"
#include "formats/serving/periodic_line.hpp"
#include "formats/serving/server_output.hpp"
#include "formats/serving/server_settings.hpp"
#include "model/reports/analysis.hpp"

namespace gpusleuth::paste {
namespace {

constexpr size_t kMostEnginesInLog = 256;
constexpr size_t kMostReadings = 16384;

// Returns the number that follows the label, or kUnknown if there is none or it is negative.
double number_after(std::string_view text, std::string_view label) {
  const double number = leading_number(cut(text, label).second).value_or(kUnknown);
  if (number >= 0) {
    return number;
  }
  return kUnknown;
}

// Where the parts of a server's line stand. It is the same for all lines that differ only in their digits.
struct ServerLineLayout {
  std::optional<PeriodicLine> periodic;
  TextSpan process;  // with `engine`, it tells the server's engines apart
  TextSpan engine;
  TextSpan clock;   // as HH:MM:SS
  TextSpan quoted;  // the line from its figures on, since a report has no room for all of it
};

ServerLineLayout find_server_layout(std::string_view text) {
  static const Pattern engine(R"(Engine \d+|\b(?:DP|TP|PP)\d+(?: [A-Z_]+\d+)*\])");
  static const Pattern clock(R"(\d\d:\d\d:\d\d)");
  static const Pattern start("Running: |#running-req|#new-seq|Sequence group|KV cache pool|Decode out of");
  std::string_view quoted = text;
  if (const Match match = start.find(text)) {
    quoted.remove_prefix(static_cast<size_t>(match[0].data() - text.data()));
  }
  return {.periodic = PeriodicLine::of(text),
          .process = {text, joblog::strip_prefixes(text).process},
          .engine = {text, engine.find(text)[0]},
          .clock = {text, clock.find(text)[0]},
          .quoted = {text, quoted}};
}

// The result is valid until the next call on this thread.
const ServerLineLayout& server_layout_of(std::string_view text) {
  // A paste has a parser for each host, and they all see the same shapes.
  static thread_local ShapeCache<ServerLineLayout> layouts;
  return layouts.get(text, find_server_layout);
}

// Returns the seconds since midnight, or kUnknown if `clock` is empty. Only pauses between lines matter, and vLLM
// prints no year, so the date is not parsed.
double seconds_of_day(std::string_view clock) {
  if (clock.empty()) {
    return kUnknown;
  }
  const auto part = [&](size_t offset) { return parse_number<int>(clock.substr(offset, 2)).value_or(0); };
  return (3600 * part(0)) + (60 * part(3)) + part(6);
}

// Makes one reading of two that follow each other. It has the later one's figures, and the time and preemptions of
// both.
void join_into(ServerReading& earlier, ServerReading later) {
  later.seconds += earlier.seconds;
  later.preemptions += earlier.preemptions;
  earlier = std::move(later);
}

struct Engine {
  std::vector<ServerReading> readings;
  size_t lines_in_last = 0;       // how many lines the last reading stands for
  double time_of_day = kUnknown;  // of its last line, in seconds
  bool has_periodic_lines = false;
  PendingLine last_line;  // of the last reading, until that is quoted

  // Quoting costs more than reading the figures, so it waits until no further line can be joined into the reading.
  void quote_last_line() {
    if (!last_line.empty()) {
      readings.back().from = last_line.line().evidence();
      last_line.clear();
    }
  }
};

// Means over the time in which each engine had requests, summed over the engines.
ServerFigures mean_figures(const ServerLog& log) {
  ServerFigures figures;
  for (const auto& [name, readings] : log.engines) {
    const auto mean = [&](double ServerReading::* part) {
      double sum = 0;
      double seconds = 0;
      for (const ServerReading& reading : readings) {
        if (is_known(reading.*part) && (reading.running > 0 || reading.generated_per_second > 0)) {
          sum += reading.*part * reading.seconds;
          seconds += reading.seconds;
        }
      }
      if (seconds > 0) {
        return sum / seconds;
      }
      return kUnknown;
    };
    add_known(figures.running, mean(&ServerReading::running));
    add_known(figures.waiting, mean(&ServerReading::waiting));
    add_known(figures.generated_per_second, mean(&ServerReading::generated_per_second));
    add_known(figures.prompt_per_second, mean(&ServerReading::prompt_per_second));
    figures.kv_used = std::fmax(figures.kv_used, mean(&ServerReading::kv_used));
  }
  return figures;
}

class ServerLogParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    const std::string_view text = line.text;
    if (!is_server_line(text)) {
      return Recognition::none;
    }
    if (const ServerLineLayout& layout = server_layout_of(text); layout.periodic) {
      add_periodic_line(layout, line);
    } else if (contains(text, "total_num_cumulative_preemption=")) {
      add_preemptions(ServerKind::vllm, number_after(text, "total_num_cumulative_preemption="), line);
    } else if (contains(text, "#retracted_reqs: ") && !contains(text, "Testing retraction")) {
      add_preemptions(ServerKind::sglang, number_after(text, "#retracted_reqs: "), line);
    } else if (reports_leak(text)) {
      note_server(ServerKind::sglang, line);
      log_.leak_message = line.evidence();
    } else {
      note_if_cut(text);
      read_server_settings(text, log_.settings);
      return Recognition::none;
    }
    return Recognition::certain;
  }

  void finish() override {
    if (!log_.kind && server_of_cut_lines_) {
      const std::string_view text =
          "the server's lines are cut off before their figures on the queue and the KV cache; pass the log with whole "
          "lines";
      section()
          .facts(fmt::format("{}-log", name_of(*server_of_cut_lines_)))
          .gaps.push_back(Gap::inconclusive(Layer::app, std::string(text)));
    }
    if (!log_.kind) {
      return;
    }
    // Every rank of an engine logs a retraction, and only its first logs the periodic lines.
    const bool has_periodic_lines =
        std::ranges::any_of(engines_, [](const auto& entry) { return entry.second.has_periodic_lines; });
    for (auto& [name, engine] : engines_) {
      engine.quote_last_line();
      if (engine.has_periodic_lines || (!has_periodic_lines && log_.engines.empty())) {
        log_.engines[name] = std::move(engine.readings);
      }
    }
    log_.figures = mean_figures(log_);
    Facts& facts = section().facts(fmt::format("{}-log", name_of(*log_.kind)));
    facts.jobs.server_logs.push_back(std::make_shared<const ServerLog>(std::move(log_)));
  }

 private:
  // This is false for the line of source that a traceback quotes, in which the words stand in quotes.
  static bool reports_leak(std::string_view text) {
    static const Pattern leak(R"((?:^|[^"])\b\w*pool[\w-]* (?:memory )?leak detected!)");
    return leak.find(text).found;
  }

  // For a line that was not readable as a periodic one. Those are long, and a pager or a terminal may have cut them.
  // The digit tells them from the server's source code, which a traceback may quote.
  void note_if_cut(std::string_view text) {
    static const Pattern start(R"((Avg prompt throughput): \d|Decode batch.*#running-req: \d)");
    if (const Match match = start.find(text)) {
      server_of_cut_lines_ = match[1].empty() ? ServerKind::sglang : ServerKind::vllm;
    }
  }

  void note_server(ServerKind kind, const Line& line) {
    log_.kind = kind;
    log_.name = line.source;
  }

  // Returns the engine that printed the line, or null if there are too many engines.
  Engine* engine_of(const ServerLineLayout& layout, std::string_view text) {
    engine_name_.assign(layout.process.in(text)).append(" ").append(layout.engine.in(text));
    if (engines_.size() == kMostEnginesInLog && !engines_.contains(engine_name_)) {
      log_.lacks_engines = true;
      return nullptr;
    }
    return &engines_[engine_name_];
  }

  void add_periodic_line(const ServerLineLayout& layout, const Line& line) {
    note_server(layout.periodic->server(), line);
    if (layout.periodic->transfers_kv()) {
      log_.settings.transfers_kv = true;
    }
    if (Engine* engine = engine_of(layout, line.text)) {
      engine->has_periodic_lines = true;
      add_reading(*engine, layout.periodic->reading(line.text), layout, line);
    }
  }

  void add_preemptions(ServerKind kind, double count, const Line& line) {
    note_server(kind, line);
    const ServerLineLayout& layout = server_layout_of(line.text);
    Engine* engine = engine_of(layout, line.text);
    if (engine == nullptr || !is_known(count)) {
      return;
    }
    // vLLM logs its first preemption and every fiftieth after it, with the count so far.
    if (kind == ServerKind::vllm) {
      constexpr double kBetweenLines = 50;
      count = std::min(count, kBetweenLines);
    }
    ServerReading reading;
    if (!engine->readings.empty()) {
      reading = engine->readings.back();
    }
    reading.preemptions = count;
    add_reading(*engine, std::move(reading), layout, line);
  }

  void add_reading(Engine& engine, ServerReading reading, const ServerLineLayout& layout, const Line& line) {
    constexpr double kDay = 86400;
    constexpr double kLongestPause = 60;
    // vLLM has logged every 5 or 10 s, and SGLang logs every 40 steps.
    const double usual_pause = log_.kind == ServerKind::vllm ? 5 : 0.5;
    const double time = seconds_of_day(layout.clock.in(line.text));
    const double pause = std::fmod(time - std::exchange(engine.time_of_day, time) + kDay, kDay);
    reading.seconds = usual_pause;
    if (is_known(pause) && pause <= kLongestPause) {
      reading.seconds = pause;
    }
    if (!engine.readings.empty() && engine.lines_in_last < lines_per_reading_) {
      join_into(engine.readings.back(), std::move(reading));
      ++engine.lines_in_last;
    } else {
      engine.quote_last_line();
      engine.readings.push_back(std::move(reading));
      engine.lines_in_last = 1;
      ++reading_count_;
    }
    engine.last_line.hold(layout.quoted.in(line.text), line);
    if (reading_count_ > kMostReadings) {
      halve_readings();
    }
  }

  // Keeps memory bounded in a long log, by joining each two readings into one.
  void halve_readings() {
    lines_per_reading_ *= 2;
    reading_count_ = 0;
    for (auto& [name, engine] : engines_) {
      std::vector<ServerReading> fewer;
      for (size_t at = 0; at < engine.readings.size(); ++at) {
        if (at % 2 == 0) {
          fewer.push_back(std::move(engine.readings[at]));
        } else {
          join_into(fewer.back(), std::move(engine.readings[at]));
        }
      }
      reading_count_ += fewer.size();
      engine.readings = std::move(fewer);
    }
  }

  ServerLog log_{ServerLog::Origin::log};
  std::optional<ServerKind> server_of_cut_lines_;
  std::map<std::string, Engine> engines_;
  std::string engine_name_;  // of the current line; it is a member to save allocating it for each
  size_t reading_count_ = 0;
  size_t lines_per_reading_ = 1;
};

}  // namespace

bool is_server_line(std::string_view text) { return contains_any(text, kServerLogPhrases); }

bool is_periodic_server_line(std::string_view text) {
  return is_server_line(text) && server_layout_of(text).periodic.has_value();
}

std::unique_ptr<Parser> make_server_log_parser(OutputSection& section) {
  return std::make_unique<ServerLogParser>(section);
}

}  // namespace gpusleuth::paste
