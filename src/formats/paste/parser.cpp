#include "formats/paste/parser.hpp"

#include <algorithm>

#include "base/strings/secrets.hpp"
#include "base/text.hpp"
#include "formats/paste/shell_lines.hpp"

namespace gpusleuth::paste {

Evidence Line::evidence() const {
  constexpr size_t kLongestQuote = 400;
  return {std::string(source), number, squeeze(text.substr(0, kLongestQuote))};
}

Facts& Section::facts(std::string_view format, std::string_view host) {
  if (std::ranges::count(file_.input.formats, format) == 0) {
    file_.input.formats.emplace_back(format);
  }
  const std::string name = short_host_name(host.empty() ? host_ : host);
  Facts& facts = file_.hosts[name];
  facts.host = name;
  return facts;
}

void Section::note(std::string text) {
  constexpr size_t kMostNotes = 16;
  std::vector<std::string>& notes = file_.input.notes;
  if (notes.size() < kMostNotes && std::ranges::count(notes, text) == 0) {
    notes.push_back(std::move(text));
  }
}

void Section::add_collective_test(std::string_view format, CollectiveTest test, std::string_view host) {
  Facts& known = facts(format);
  if (std::string name = short_host_name(host); known.host.empty() && !name.empty()) {
    file_.tested_hosts[known.collective_tests.size()] = std::move(name);
  }
  known.collective_tests.push_back(std::move(test));
}

void HeldLine::hold(std::string_view text, const Line& line) {
  tight_.assign(text);
  spaced_.clear();
  source_ = line.source;
  number_ = line.number;
  last_piece_ = text.size();
}

bool HeldLine::extend(std::string_view rest) {
  constexpr size_t kNarrowestWrap = 60;
  constexpr size_t kLongestLine = 2048;
  if (tight_.empty() || last_piece_ < kNarrowestWrap || tight_.size() > kLongestLine) {
    return false;
  }
  (spaced_.empty() ? spaced_.assign(tight_) : spaced_).append(" ").append(rest);
  tight_.append(rest);
  // The break may have parted a secret from its name.
  if (holds_secret(spaced_) || holds_secret(tight_)) {
    spaced_ = mask_secrets(spaced_);
    tight_ = holds_secret(tight_) ? mask_secrets(tight_) : spaced_;
  }
  last_piece_ = rest.size();
  return true;
}

}  // namespace gpusleuth::paste
