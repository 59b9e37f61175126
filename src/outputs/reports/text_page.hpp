#pragma once

#include <string>

#include "base/strings/unicode.hpp"
#include "base/text.hpp"
#include "outputs/reports/report.hpp"

namespace gpusleuth {

// The base of the reports for a terminal. It builds wrapped text in `out`, with no control characters other than our
// own colours. The style must outlive it.
class TextPage {
 protected:
  static constexpr std::string_view kRed = "1;31";
  static constexpr std::string_view kYellow = "1;33";
  static constexpr std::string_view kGreen = "1;32";
  static constexpr std::string_view kBold = "1";
  static constexpr std::string_view kFaint = "2";

  explicit TextPage(const TextStyle& chosen) : style(chosen) {}

  // Wraps the text in a colour, if the style has colours.
  [[nodiscard]] std::string paint(std::string_view text, std::string_view colour) const {
    if (style.colour && !colour.empty()) {
      return fmt::format("\x1b[{}m{}\x1b[0m", colour, text);
    }
    return std::string(text);
  }

  // Appends `lead` and then the text, wrapped with a hanging indent. `lead` must already be painted, and `indent`
  // columns wide.
  void paragraph(const std::string& lead, size_t indent, std::string_view text, std::string_view colour = {}) {
    const std::string safe = printable(text);
    std::string line;
    out += lead;
    for (const std::string_view word : split_words(safe)) {
      if (!line.empty() && indent + line.size() + 1 + word.size() > style.width) {
        out += paint(std::exchange(line, {}), colour) + "\n" + std::string(indent, ' ');
      }
      if (!line.empty()) {
        line += ' ';
      }
      line += word;
    }
    if (!line.empty()) {
      out += paint(line, colour);
    }
    out.erase(out.find_last_not_of(' ') + 1).append("\n");
  }

  void headline_of(Verdict verdict, std::string_view text) {
    constexpr std::array kColours{kGreen, kYellow, kRed, kBold};
    const std::string word = upper_case(name_of(verdict));
    paragraph(paint(word, kColours.at(static_cast<size_t>(verdict))) + "  ", word.size() + 2, text);
  }

  // The severity in its colour, nine columns wide.
  [[nodiscard]] std::string badge(Severity severity) const {
    constexpr std::array kColours{kFaint, kYellow, kRed};
    return paint(fmt::format("{:9}", name_of(severity)), kColours.at(static_cast<size_t>(severity)));
  }

  const TextStyle& style;
  std::string out;
};

}  // namespace gpusleuth
