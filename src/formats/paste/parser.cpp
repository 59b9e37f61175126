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

Facts& OutputSection::facts(std::string_view format, std::string_view host) {
  if (std::ranges::count(file_.input.formats, format) == 0) {
    file_.input.formats.emplace_back(format);
  }
  if (host.empty()) {
    host = host_;
  }
  const std::string name = short_host_name(host);
  Facts& facts = file_.hosts[name];
  facts.host = name;
  return facts;
}

void OutputSection::note(std::string text) {
  constexpr size_t kMostNotes = 16;
  std::vector<std::string>& notes = file_.input.notes;
  if (notes.size() < kMostNotes && std::ranges::count(notes, text) == 0) {
    notes.push_back(std::move(text));
  }
}

void OutputSection::add_collective_test(std::string_view format, CollectiveTest test, std::string_view host) {
  Facts& known = facts(format);
  if (std::string name = short_host_name(host); known.host.empty() && !name.empty()) {
    file_.tested_hosts[known.collective_tests.size()] = std::move(name);
  }
  known.collective_tests.push_back(std::move(test));
}

void PendingLine::hold(std::string_view text, const Line& line) {
  joined_.assign(text);
  spaced_.clear();
  source_ = line.source;
  number_ = line.number;
  last_piece_size_ = text.size();
}

bool PendingLine::extend(std::string_view rest) {
  constexpr size_t kNarrowestWrap = 60;
  constexpr size_t kLongestLine = 2048;
  if (joined_.empty() || last_piece_size_ < kNarrowestWrap || joined_.size() > kLongestLine) {
    return false;
  }
  if (spaced_.empty()) {
    spaced_ = joined_;
  }
  spaced_.append(" ").append(rest);
  joined_.append(rest);
  // The wrap may have separated a secret from its name, so that neither piece was masked.
  if (holds_secret(spaced_) || holds_secret(joined_)) {
    spaced_ = mask_secrets(spaced_);
    if (holds_secret(joined_)) {
      joined_ = mask_secrets(joined_);
    } else {
      joined_ = spaced_;
    }
  }
  last_piece_size_ = rest.size();
  return true;
}

}  // namespace gpusleuth::paste
