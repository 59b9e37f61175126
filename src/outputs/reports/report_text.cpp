#include <algorithm>

#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "model/facts/measurement.hpp"
#include "model/findings/job_verdict.hpp"
#include "outputs/reports/report.hpp"
#include "outputs/reports/report_phrases.hpp"
#include "outputs/reports/server_report.hpp"
#include "outputs/reports/text_page.hpp"

namespace gpusleuth {
namespace {

// A cause, followed by the findings that it led to.
using Family = std::vector<const Finding*>;

// What fits one screen.
constexpr size_t kMostInFull = 3;
constexpr size_t kMostInBrief = 5;
constexpr size_t kMostNamed = 8;

// Findings that say the same of several devices are shown as one.
struct Group {
  Family family;  // of the first
  std::vector<const Finding*> alike;
  Severity worst = Severity::info;
};

// Past events of one kind are alike whatever their details. Present faults must also have the same summary and place.
std::string details_for_grouping(const Finding& cause) {
  if (cause.past) {
    return "";
  }
  return cause.summary + cause.location.value_or(CodeLocation()).to_text();
}

// With `verbose`, each family is a group of its own.
std::vector<Group> group_alike(const Report& report, bool verbose) {
  std::vector<Group> groups;
  std::map<std::tuple<std::string, Severity, std::string, std::string>, size_t> places;
  for (const Family& family : families(report)) {
    const Finding& cause = *family.front();
    const Severity worst = std::ranges::max(family, {}, &Finding::severity)->severity;
    const auto [place, is_new] = places.try_emplace(
        {cause.full_id() + cause.ended, worst, cause.action, details_for_grouping(cause)}, groups.size());
    if (is_new || verbose) {
      groups.push_back({family, {}, worst});
    } else {
      groups[place->second].alike.push_back(&cause);
      groups[place->second].family.insert(groups[place->second].family.end(), family.begin() + 1, family.end());
    }
  }
  return groups;
}

std::string first_few(std::vector<std::string> names) {
  if (names.size() > kMostNamed) {
    names[kMostNamed - 1] = fmt::format("and {} more", names.size() - kMostNamed + 1);
    names.resize(kMostNamed);
  }
  return join(names, ", ");
}

// Removes the folders from "logs/train.log:12". The files that torchrun writes for its ranks are all called stdout.log
// or stderr.log, so they keep their last folder.
void remove_folders(std::string& place) {
  size_t folder_end = place.rfind('/');
  if (folder_end != std::string::npos && place.substr(folder_end).starts_with("/std")) {
    folder_end = place.rfind('/', folder_end - 1);
  }
  if (folder_end != std::string::npos) {
    place.erase(0, folder_end + 1);
  }
}

// Skips the timestamp and whatever else a log puts before a message that we know.
std::string_view without_log_prefix(std::string_view line) {
  const size_t message = std::min(
      {line.find("NVRM"), line.find("NCCL "), line.find("amdgpu"), line.find("Watchdog"), line.find("PCIe Bus")});
  if (message == std::string_view::npos) {
    return line;
  }
  return line.substr(message);
}

class ReportPage : TextPage {
 public:
  ReportPage(const Report& report, const TextStyle& chosen) : TextPage(chosen), report_(report) {}

  std::string draw() {
    headline_of(report_.verdict, headline_with_hosts(report_));
    if (style.verbose || !has_only_job_inputs(report_)) {
      out += "\n";
      draw_ladder();
    }
    draw_measurements();
    draw_findings();
    draw_servers();
    if (style.verbose) {
      for (const HostReport* host : hosts_by_need(report_)) {
        draw_hardware(host->facts);
      }
    }
    draw_inputs();
    if (report_.next) {
      // One line, so that it can be copied.
      out += fmt::format("\nNext, for the {} layer:\n  {}\n", name_of(report_.next->layer),
                         paint(report_.next->command, kBold));
    }
    return std::move(out);
  }

 private:
  void draw_ladder() {
    constexpr std::array kColours{kFaint, kGreen, kYellow, kRed};
    for (size_t at = 0; at < kLayerNames.size(); ++at) {
      const LayerResult& layer_result = report_.layer_results.by_layer.at(at);
      const char marker = report_.suspect == static_cast<Layer>(at) ? '>' : ' ';
      paragraph(fmt::format("{} {:11}{} ", marker, kLayerNames.at(at),
                            paint(fmt::format("{:9}", name_of(layer_result.status)),
                                  kColours.at(static_cast<size_t>(layer_result.status)))),
                23, describe(layer_result), kFaint);
    }
  }

  // Whoever pastes results has them already.
  void draw_measurements() {
    for (const HostReport& host : report_.hosts) {
      auto rows = summarize_measurements(host.facts);
      if (rows.empty() || !(host.facts.was_tested || style.verbose)) {
        continue;
      }
      const size_t width = std::ranges::max(rows, {}, [](const auto& row) { return row.first.size(); }).first.size();
      out += "\n";
      std::string heading = "Measured";
      if (report_.hosts.size() > 1) {
        heading += " on " + host.facts.host;
      }
      paragraph("", 0, heading, kBold);
      for (const auto& [test, figures] : rows) {
        paragraph(fmt::format("  {:{}}  ", printable(test), width), width + 4, figures);
      }
    }
  }

  [[nodiscard]] std::string title(const Finding& finding) const {
    std::string text = subject_and_summary(report_, finding);
    if (const std::string when = when_and_how_often(finding); !when.empty()) {
      text += "; " + when;
    }
    if (!finding.ended.empty()) {
      text += "; over: " + finding.ended;
    }
    return fmt::format("{} [{}]", text, finding.full_id());
  }

  void draw_title(const Group& group, bool with_alike) {
    std::string text = title(*group.family.front());
    if (with_alike && !group.alike.empty()) {
      text += fmt::format(", and {} more like it", group.alike.size());
    }
    paragraph(badge(group.worst), 9, text);
  }

  // Without --verbose, a piece of evidence is shortened to about one line.
  void draw_evidence(const Evidence& evidence) {
    std::string place = place_of(evidence);
    std::string text = evidence.text;
    const size_t room = style.width - std::min<size_t>(style.width, 13);
    if (!style.verbose && place.size() + text.size() > room) {
      if (evidence.line > 0) {
        remove_folders(place);
      }
      text = without_log_prefix(evidence.text);
      const size_t length = std::max<size_t>(room - std::min(room, place.size()), 40);
      if (text.size() > length) {
        text = text.substr(0, length) + "..";
      }
    }
    out += fmt::format("{:9}{}  {}\n", "", paint(printable(place), kFaint), printable(text));
  }

  [[nodiscard]] size_t evidence_to_show(const Finding& cause) const {
    if (style.verbose) {
      return cause.evidence.size();
    }
    const size_t most = cause.past ? 1 : 2;
    return std::min(cause.evidence.size(), most);
  }

  void draw_in_full(const Group& group) {
    const Finding& cause = *group.family.front();
    const std::string indent(9, ' ');
    out += "\n";
    draw_title(group, false);
    for (const Evidence& evidence : std::span(cause.evidence).first(evidence_to_show(cause))) {
      draw_evidence(evidence);
    }

    // The other devices that have the same finding.
    std::vector<std::string> names;
    std::ranges::transform(group.alike, std::back_inserter(names), [&](const Finding* other) {
      if (other->blame && !other->evidence.empty()) {
        return other->evidence.front().source;
      }
      if (other->subject.gpu && report_.hosts.size() == 1) {
        return fmt::format("GPU {}", *other->subject.gpu);
      }
      return subject_in(report_, *other);
    });
    if (!names.empty()) {
      paragraph(indent, 9, "The same on: " + first_few(names));
    }
    // What the cause led to. If one of those events is more severe than the cause, its advice is the one that we give.
    std::map<std::string, double> followed;
    const Finding* advice_source = &cause;
    for (const Finding* effect : std::span(group.family).subspan(1)) {
      followed[effect->full_id()] += effect->count;
      if (effect->severity > advice_source->severity && effect->past) {
        advice_source = effect;
      }
      if (style.verbose) {
        paragraph(indent + "then ", 14, title(*effect));
        std::ranges::for_each(effect->evidence, [&](const Evidence& evidence) { draw_evidence(evidence); });
      }
    }
    names.clear();
    std::ranges::transform(followed, std::back_inserter(names), [](const auto& entry) {
      if (entry.second > 1) {
        return fmt::format("{} x{:.0f}", entry.first, entry.second);
      }
      return entry.first;
    });
    if (!names.empty() && !style.verbose) {
      paragraph(indent, 9, "It led to: " + first_few(names));
    }
    // Where a node's fault ended a job, the job's finding says where.
    const Finding* of_job = &cause;
    if (const auto blamed =
            std::ranges::find_if(group.family, [](const Finding* one) { return one->blame.has_value(); });
        blamed != group.family.end()) {
      of_job = *blamed;
    }
    for (const auto& [label, text] : job_statements(*of_job)) {
      paragraph(indent + paint(fmt::format("{}: ", label), kBold), 11 + label.size(), text);
    }
    const std::string remedy = fmt::format("{}: ", to_text(advice_source->remedy));
    paragraph(indent + paint(remedy, kBold), 9 + remedy.size(), advice_source->action);
  }

  void draw_findings() {
    const std::vector<Group> groups = group_alike(report_, style.verbose);
    const bool any_alarm = !groups.empty() && groups.front().worst > Severity::info;
    size_t at = 0;
    for (; at < groups.size() && (style.verbose || (at < kMostInFull && groups[at].family[0]->ended.empty() &&
                                                    (groups[at].worst > Severity::info || !any_alarm)));
         ++at) {
      draw_in_full(groups[at]);
    }
    if (at < groups.size()) {
      out += "\n";
    }
    for (const size_t end = std::min(groups.size(), at + kMostInBrief); at < end; ++at) {
      draw_title(groups[at], true);
    }
    if (at < groups.size()) {
      out += paint(fmt::format("{:9}and {} more; --verbose shows all", "", groups.size() - at), kFaint) + "\n";
    }
  }

  void draw_servers() {
    const std::vector<std::string> sentences = describe_servers(report_);
    if (!sentences.empty()) {
      out += "\n";
    }
    for (const std::string& sentence : sentences) {
      paragraph("", 2, sentence);
    }
  }

  void draw_hardware(const Facts& facts) {
    if (!facts.gpus.empty() || !facts.ports.empty()) {
      out += "\n";
    }
    if (report_.hosts.size() > 1 && !facts.gpus.empty()) {
      paragraph("", 0, facts.host, kBold);
    }
    for (const GpuFacts& gpu : facts.gpus) {
      paragraph("  ", 4, fmt::format("{} {} {}", gpu.subject().to_text(), gpu.model, gpu.uuid));
    }
    for (const RdmaPort& port : facts.ports) {
      std::string text = fmt::format("{} {} {}", port.name(), port.state, port.link_layer);
      if (port.rate) {
        text += fmt::format(" {:g} Gb/s", *port.rate);
      }
      if (!port.netdev.empty()) {
        text += " is " + port.netdev;
      }
      paragraph("  ", 4, text);
    }
    if (facts.topology) {
      out += "\n";
      std::ranges::for_each(lay_out(*facts.topology),
                            [&](const std::string& line) { out += "  " + printable(line) + "\n"; });
    }
  }

  void draw_inputs() {
    std::vector<std::string> formats;
    std::vector<std::string> shortfalls;
    for (const Input& input : report_.inputs) {
      std::ranges::copy_if(input.formats, std::back_inserter(formats),
                           [&](const std::string& format) { return std::ranges::count(formats, format) == 0; });
      if (const std::string shortfall = describe_unread_part(input); !shortfall.empty()) {
        shortfalls.push_back(fmt::format("{}: {}", input.path, shortfall));
      }
    }
    if (!report_.inputs.empty()) {
      out += "\n";
    }
    if (!formats.empty()) {
      paragraph("", 2, "Read: " + join(formats, ", "), kFaint);
    }
    if (!style.verbose && shortfalls.size() > kMostInFull) {
      shortfalls[kMostInFull] = fmt::format("and {} more such inputs", shortfalls.size() - kMostInFull);
      shortfalls.resize(kMostInFull + 1);
    }
    for (const std::string& shortfall : shortfalls) {
      paragraph("", 2, shortfall);
    }
  }

  const Report& report_;
};

}  // namespace

std::string report_as_text(const Report& report, const TextStyle& style) { return ReportPage(report, style).draw(); }

}  // namespace gpusleuth
