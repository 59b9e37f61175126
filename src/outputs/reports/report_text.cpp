#include <algorithm>

#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "model/facts/measurement.hpp"
#include "model/findings/job_verdict.hpp"
#include "outputs/reports/report.hpp"
#include "outputs/reports/report_words.hpp"
#include "outputs/reports/server_report.hpp"
#include "outputs/reports/text_page.hpp"

namespace gpusleuth {
namespace {

using Family = std::vector<const Finding*>;

// What fits one screen.
constexpr size_t kMostInFull = 3;
constexpr size_t kMostInBrief = 5;
constexpr size_t kMostNamed = 8;

// Findings that say the same of several devices are shown as one.
struct Group {
  Family family;  // of the first
  std::vector<const Finding*> alike;
  Severity gravest = Severity::info;
};

std::vector<Group> group_alike(const Report& report, bool verbose) {
  std::vector<Group> groups;
  std::map<std::tuple<std::string, Severity, std::string, std::string, size_t>, size_t> places;
  for (const Family& family : families(report)) {
    const Finding& cause = *family.front();
    const Severity gravest = std::ranges::max(family, {}, &Finding::severity)->severity;
    const auto [place, is_new] =
        places.try_emplace({cause.full_id() + cause.ended, gravest, cause.action,
                            cause.past ? "" : cause.summary + cause.location.value_or(CodeLocation()).in_words(),
                            verbose ? groups.size() : 0},
                           groups.size());
    if (is_new) {
      groups.push_back({family, {}, gravest});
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

class Screen : TextPage {
 public:
  Screen(const Report& report, const TextStyle& chosen) : TextPage(chosen), report_(report) {}

  std::string draw() {
    headline_of(report_.verdict, headline_with_hosts(report_));
    if (style.verbose || !is_of_jobs_alone(report_)) {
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
      const Rung& rung = report_.ladder.rungs.at(at);
      const bool suspected = report_.suspect == static_cast<Layer>(at);
      paragraph(
          fmt::format("{} {:11}{} ", suspected ? ">" : " ", kLayerNames.at(at),
                      paint(fmt::format("{:9}", name_of(rung.status)), kColours.at(static_cast<size_t>(rung.status)))),
          23, describe(rung), kFaint);
    }
  }

  // Whoever pastes results has them already.
  void draw_measurements() {
    for (const HostReport& host : report_.hosts) {
      auto rows = sum_up_measurements(host.facts);
      if (rows.empty() || !(host.facts.was_tested || style.verbose)) {
        continue;
      }
      const size_t width = std::ranges::max(rows, {}, [](const auto& row) { return row.first.size(); }).first.size();
      out += "\n";
      paragraph("", 0, report_.hosts.size() > 1 ? "Measured on " + host.facts.host : "Measured", kBold);
      for (const auto& [test, figures] : rows) {
        paragraph(fmt::format("  {:{}}  ", printable(test), width), width + 4, figures);
      }
    }
  }

  [[nodiscard]] std::string title(const Finding& finding) const {
    const std::string subject = subject_in(report_, finding);
    const std::string when = when_and_how_often(finding);
    return fmt::format("{}{}{}{}{}{}{} [{}]", subject, subject.empty() ? "" : ": ", finding.summary,
                       when.empty() ? "" : "; ", when, finding.ended.empty() ? "" : "; over: ", finding.ended,
                       finding.full_id());
  }

  void draw_title(const Group& group, bool with_alike) {
    const std::string more =
        with_alike && !group.alike.empty() ? fmt::format(", and {} more like it", group.alike.size()) : "";
    paragraph(badge(group.gravest), 9, title(*group.family.front()) + more);
  }

  void draw_evidence(const Evidence& evidence) {
    std::string place = place_of(evidence);
    std::string_view text = evidence.text;
    const size_t room = style.width - std::min<size_t>(style.width, 13);
    // A log's prefix and a path's folders are the first to go.
    if (!style.verbose && place.size() + text.size() > room) {
      // The folder is all that tells apart the files that torchrun writes for its ranks.
      const size_t folder_end = place.rfind('/');
      if (evidence.line > 0 && folder_end != std::string::npos) {
        place.erase(0,
                    (place.substr(folder_end).starts_with("/std") ? place.rfind('/', folder_end - 1) : folder_end) + 1);
      }
      const size_t message = std::min(
          {text.find("NVRM"), text.find("NCCL "), text.find("amdgpu"), text.find("Watchdog"), text.find("PCIe Bus")});
      text.remove_prefix(message == std::string_view::npos ? 0 : message);
    }
    const size_t length = style.verbose ? text.size() : std::max<size_t>(room - std::min(room, place.size()), 40);
    out += fmt::format("{:9}{}  {}{}\n", "", paint(printable(place), kFaint), printable(text.substr(0, length)),
                       text.size() > length ? ".." : "");
  }

  void draw_in_full(const Group& group) {
    const Finding& cause = *group.family.front();
    const std::string indent(9, ' ');
    out += "\n";
    draw_title(group, false);
    std::ranges::for_each(
        std::span(cause.evidence)
            .first(std::min<size_t>(cause.evidence.size(), style.verbose ? SIZE_MAX : (cause.past ? 1 : 2))),
        [&](const Evidence& evidence) { draw_evidence(evidence); });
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
    std::map<std::string, double> followed;
    const Finding* adviser = &cause;
    for (const Finding* effect : std::span(group.family).subspan(1)) {
      followed[effect->full_id()] += effect->count;
      if (effect->severity > adviser->severity && effect->past) {
        adviser = effect;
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
    const auto of_job = std::ranges::find_if(group.family, [](const Finding* one) { return one->blame.has_value(); });
    for (const auto& [label, text] : job_statements(of_job == group.family.end() ? cause : **of_job)) {
      paragraph(indent + paint(fmt::format("{}: ", label), kBold), 11 + label.size(), text);
    }
    const std::string remedy = fmt::format("{}: ", in_words(adviser->remedy));
    paragraph(indent + paint(remedy, kBold), 9 + remedy.size(), adviser->action);
  }

  void draw_findings() {
    const std::vector<Group> groups = group_alike(report_, style.verbose);
    const bool any_alarm = !groups.empty() && groups.front().gravest > Severity::info;
    size_t at = 0;
    for (; at < groups.size() && (style.verbose || (at < kMostInFull && groups[at].family[0]->ended.empty() &&
                                                    (groups[at].gravest > Severity::info || !any_alarm)));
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
    out += facts.gpus.empty() && facts.ports.empty() ? "" : "\n";
    if (report_.hosts.size() > 1 && !facts.gpus.empty()) {
      paragraph("", 0, facts.host, kBold);
    }
    for (const GpuFacts& gpu : facts.gpus) {
      paragraph("  ", 4, fmt::format("{} {} {}", gpu.subject().in_words(), gpu.model, gpu.uuid));
    }
    for (const RdmaPort& port : facts.ports) {
      paragraph("  ", 4,
                fmt::format("{} {} {} {} {}", port.name(), port.state, port.link_layer,
                            port.rate ? fmt::format("{:g} Gb/s", *port.rate) : "",
                            port.netdev.empty() ? "" : "is " + port.netdev));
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
      if (const std::string shortfall = shortfall_of(input); !shortfall.empty()) {
        shortfalls.push_back(fmt::format("{}: {}", input.path, shortfall));
      }
    }
    if (!report_.inputs.empty()) {
      out += "\n";
    }
    if (!formats.empty()) {
      paragraph("", 2, "Read: " + join(formats, ", "), kFaint);
    }
    for (size_t at = 0; at < shortfalls.size() && (style.verbose || at <= kMostInFull); ++at) {
      paragraph("", 2,
                at < kMostInFull || style.verbose ? shortfalls[at]
                                                  : fmt::format("and {} more such inputs", shortfalls.size() - at));
    }
  }

  const Report& report_;
};

}  // namespace

std::string report_as_text(const Report& report, const TextStyle& style) { return Screen(report, style).draw(); }

}  // namespace gpusleuth
