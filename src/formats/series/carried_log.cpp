#include "formats/series/carried_log.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "formats/paste/shell_lines.hpp"
#include "formats/series/entity_copies.hpp"

namespace gpusleuth::series {
namespace {

constexpr size_t kMostOrigins = 32768;

// A line without its prefix, and the host or task that printed it. Its views point into the raw line.
struct OwnedLine {
  enum class Kind : uint8_t {
    output,  // of a command
    prompt,  // of a shell
    filler,  // an empty row, a fence, a rule or a banner
    stray,   // it has no prefix in a file whose other lines do, so it belongs to no host
  };
  Kind kind{};
  std::string_view text;
  std::string_view time;     // that a container's runtime put before it; may be empty
  std::string origin;        // a host or a task; empty where nothing names one
  bool is_prefixed = false;  // by a host or a task
  bool is_of_host = false;   // by a host
};

// Works out which host or task printed each line, from prefixes, prompts and banners.
class OriginTracker {
 public:
  explicit OriginTracker(bool needs_prefix) : needs_prefix_(needs_prefix) {}

  OwnedLine follow(std::string_view raw) {
    using enum OwnedLine::Kind;
    const paste::RelayedLine line = paste::strip_relay_prefixes(raw, command_);
    const std::string_view text = trim(line.text);
    if (text.find_first_not_of(",;\"\t ") == text.npos || paste::is_fence(text)) {
      return {filler};
    }
    if (const auto shown = paste::parse_prompt(text)) {
      command_ = shown->command.substr(0, 4096);
      if (!shown->host.empty()) {
        prompt_host_ = shown->host;
      }
      host_ = shown->remote_host();
      if (host_.empty()) {
        host_ = prompt_host_;
      }
      return {prompt, text};
    }
    if (banner_.parse_line(text) || text.find_first_not_of('-') == text.npos) {
      if (!banner_.host().empty()) {
        host_ = banner_.host();
      }
      return {filler};
    }
    const bool is_prefixed = !line.host.empty() || !line.task.empty();
    if (!needs_prefix_) {
      return {output, line.text, line.time, paste::short_host_name(host_), is_prefixed};
    }
    if (!is_prefixed) {
      return {stray, line.text, line.time, paste::short_host_name(host_)};
    }
    if (line.host.empty()) {
      return {output, line.text, line.time, paste::name_of_task(line.task), true};
    }
    return {output, line.text, line.time, paste::short_host_name(line.host), true, true};
  }

  [[nodiscard]] bool knows_a_host() const { return !host_.empty(); }

 private:
  bool needs_prefix_;
  std::string command_;
  std::string prompt_host_;
  std::string host_;
  paste::HostBanner banner_;
};

std::string with_time(const OwnedLine& line) { return fmt::format("{} {}", line.time, line.text); }

// What a first pass over the whole file finds: how many hosts there are, and how their output starts.
struct HostSurvey {
  struct Start {
    HeadLines plain;
    HeadLines timed;
  };

  std::map<std::string, Start> starts;  // of the first origins, some of which may print only an error
  std::set<std::string> names;          // the first two origins, which is enough to know that there are several
  bool has_host_prefixes = false;
  std::string last_prompt;

  void parse_line(const OwnedLine& line) {
    constexpr size_t kMostStarts = 16;
    if (line.kind == OwnedLine::Kind::prompt) {
      last_prompt = line.text;
    }
    if (line.kind != OwnedLine::Kind::output) {
      return;
    }
    if (!line.origin.empty() && names.size() < 2) {
      names.insert(line.origin);
    }
    has_host_prefixes = has_host_prefixes || line.is_of_host;
    if (starts.size() < kMostStarts || starts.contains(line.origin)) {
      const auto [start, is_new] = starts.try_emplace(line.origin);
      // The command may name the columns.
      if (is_new && !last_prompt.empty()) {
        start->second.plain.add(last_prompt);
      }
      start->second.plain.add(line.text);
      if (!line.time.empty()) {
        start->second.timed.add(with_time(line));
      }
    }
  }
};

class CarriedParser final : public LogParser {
 public:
  struct Settings {
    bool needs_prefix = false;
    bool keeps_apart = false;  // else all lines are of one host, which gets no name
    bool keeps_times = false;
  };

  // All hosts ran one command, so one head serves them all.
  CarriedParser(Settings settings, HeadLines head, ParserMaker make)
      : settings_(settings),
        origins_(settings.needs_prefix),
        head_(std::move(head)),
        make_(make),
        prototype_(make(head_.lines())) {}

  bool parse_line(std::string_view raw, std::vector<Point>& out) override {
    const OwnedLine line = origins_.follow(raw);
    if (line.kind != OwnedLine::Kind::output) {
      return line.kind != OwnedLine::Kind::stray;
    }
    std::string origin;
    if (settings_.keeps_apart) {
      origin = line.origin;
    }
    auto& [host, parser] = *parsers_.try_emplace(std::move(origin)).first;
    if (!parser) {
      parser = make_(head_.lines());
    }
    last_ = parser.get();
    const size_t before = out.size();
    bool understood = false;
    if (settings_.keeps_times) {
      understood = parser->parse_line(with_time(line), out);
    } else {
      understood = parser->parse_line(line.text, out);
    }
    name_host(host, std::span(out).subspan(before));
    return understood;
  }

  void finish(std::vector<Point>& out) override {
    for (const auto& [host, parser] : parsers_) {
      const size_t before = out.size();
      parser->finish(out);
      name_host(host, std::span(out).subspan(before));
    }
  }

  [[nodiscard]] std::string_view format() const override {
    if (last_ != nullptr) {
      return last_->format();
    }
    return prototype_->format();
  }
  [[nodiscard]] TimeBase time_base() const override { return prototype_->time_base(); }

  [[nodiscard]] std::vector<std::string> notes() const override {
    constexpr size_t kMostNotes = 8;
    std::vector<std::string> notes;
    for (const auto& [host, parser] : parsers_) {
      std::ranges::copy_if(parser->notes(), std::back_inserter(notes), [&](const std::string& note) {
        return notes.size() < kMostNotes && std::ranges::count(notes, note) == 0;
      });
    }
    return notes;
  }

  [[nodiscard]] Status check_size() const override {
    if (parsers_.size() > kMostOrigins) {
      return fail("holds the output of more than {} hosts or tasks; pass fewer at a time", kMostOrigins);
    }
    if (last_ == nullptr) {
      return Status();
    }
    return last_->check_size();
  }

 private:
  void name_host(const std::string& host, std::span<Point> points) {
    for (Point& point : points) {
      if (!host.empty() && point.entity->host.empty()) {
        point.entity = named_.of(point.entity, [&](Entity& entity) { entity.host = host; });
      }
    }
  }

  Settings settings_;
  OriginTracker origins_;
  HeadLines head_;
  ParserMaker make_;
  std::unique_ptr<LogParser> prototype_;  // gets no lines; it only says what the format is
  std::map<std::string, std::unique_ptr<LogParser>> parsers_;
  const LogParser* last_ = nullptr;
  EntityCopies named_;
};

// What a file's first lines show of prefixes. Most lines must agree, since a log's own line may start like a prefix.
struct PrefixStyle {
  bool names_a_host = false;  // in a prompt or a banner
  bool is_wrapped = false;    // most lines have a prefix of any kind
  bool is_prefixed = false;   // by a host or a task
};

PrefixStyle prefix_style_of(Head head) {
  OriginTracker origins(false);
  bool names_a_host = false;
  size_t outputs = 0;
  size_t wrapped = 0;
  size_t prefixed = 0;
  for (const std::string& raw : head) {
    const OwnedLine line = origins.follow(raw);
    names_a_host = names_a_host || origins.knows_a_host();
    if (line.kind == OwnedLine::Kind::output) {
      ++outputs;
      if (line.text.size() < raw.size()) {
        ++wrapped;
      }
      if (line.is_prefixed) {
        ++prefixed;
      }
    }
  }
  return {names_a_host, 2 * wrapped > outputs, 2 * prefixed > outputs};
}

}  // namespace

bool is_carried(Head head) {
  const PrefixStyle style = prefix_style_of(head);
  return style.names_a_host || style.is_wrapped;
}

std::unique_ptr<LogParser> make_carried_parser(Head head, const LineSource& rest, ParserMaker make) {
  const bool needs_prefix = prefix_style_of(head).is_prefixed;
  OriginTracker origins(needs_prefix);
  HostSurvey survey;
  for (const std::string& line : head) {
    survey.parse_line(origins.follow(line));
  }
  for (std::string_view line; rest(line);) {
    survey.parse_line(origins.follow(line));
  }
  // The format is recognised from the longest start that any parser knows.
  std::unique_ptr<LogParser> plain;
  const HostSurvey::Start* best = nullptr;
  for (const auto& [origin, start] : survey.starts) {
    if (best != nullptr && start.plain.lines().size() <= best->plain.lines().size()) {
      continue;
    }
    if (auto parser = make(start.plain.lines())) {
      plain = std::move(parser);
      best = &start;
    }
  }
  if (best == nullptr) {
    return nullptr;
  }
  CarriedParser::Settings settings{needs_prefix, survey.has_host_prefixes || survey.names.size() > 1};
  // A log that has no times of its own can use those that a container's runtime put before its lines.
  if (plain->time_base() == TimeBase::counted) {
    const auto timed = make(best->timed.lines());
    settings.keeps_times = timed && timed->format() == plain->format() && timed->time_base() == TimeBase::absolute;
  }
  const HeadLines& shared_head = settings.keeps_times ? best->timed : best->plain;
  return std::make_unique<CarriedParser>(settings, shared_head, make);
}

}  // namespace gpusleuth::series
