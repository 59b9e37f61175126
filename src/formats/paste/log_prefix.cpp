#include "formats/paste/log_prefix.hpp"

#include <algorithm>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "formats/series/log_time.hpp"
#include "formats/system/kernel_log.hpp"

namespace gpusleuth::paste {
namespace {

// A 9 in the shape stands for a digit, and a question mark for anything.
bool has_shape(std::string_view text, std::string_view shape) {
  return text.size() >= shape.size() && std::equal(shape.begin(), shape.end(), text.begin(), [](char want, char c) {
           if (want == '9') {
             return is_digit(c);
           }
           return want == '?' || want == c;
         });
}

// dmesg -x: "kern  :warn  : ".
bool has_facility(std::string_view line) { return has_shape(line, "??????:??????: "); }

// What stands in "[  12.345678]", "[Sun Feb 23 16:24:18 2025]" or "[Oct27 19:03]"; else nothing.
std::string_view bracketed_time(std::string_view line) {
  const size_t end = line.starts_with('[') ? line.substr(0, 48).find(']') : std::string_view::npos;
  if (end == std::string_view::npos || end < 6 || !is_digit(line[end - 1]) || line.substr(end + 1, 1) > " ") {
    return {};
  }
  const std::string_view inside = line.substr(1, end - 1);
  if (contains(inside, ".") || contains(inside, ":")) {
    return inside;
  }
  return std::string_view();
}

// An uptime, or the date of dmesg -T or -H. The times that programs' loggers put in brackets look otherwise.
bool is_time_of_dmesg(std::string_view inside) {
  const std::vector<std::string_view> words = split_words(inside);
  if (!contains(inside, ":")) {
    return words.size() == 1;
  }
  return !is_digit(inside[0]) && (words.size() == 5 || (words.size() <= 3 && words.back().size() == 5));
}

int month_number(std::string_view name) {
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const size_t at = name.size() == 3 ? kMonths.find(name) : std::string_view::npos;
  if (at == std::string_view::npos || at % 3 != 0) {
    return 0;
  }
  return static_cast<int>(at / 3) + 1;
}

// A month in another language gives no time, and the line still counts.
std::optional<double> civil(int year, std::string_view month, std::string_view day, std::string_view clock) {
  const auto whole = [](std::string_view digits) { return parse_number<int>(digits).value_or(0); };
  if (!has_shape(clock, "99:99:99")) {
    return std::nullopt;
  }
  return to_unix_seconds({year, month_number(month), whole(day), whole(clock.substr(0, 2)), whole(clock.substr(3, 2)),
                          static_cast<double>(whole(clock.substr(6, 2)))});
}

void read_bracket(std::string_view inside, Moment& moment) {
  if (!contains(inside, ":")) {
    if (contains(inside, "+")) {
      moment.uptime = std::nullopt;
    } else {
      moment.uptime = parse_number<double>(inside);
    }
    return;
  }
  const auto words = split_words(inside);
  const auto time = words.size() == 5 ? civil(parse_number<int>(words[4]).value_or(0), words[1], words[2], words[3])
                                      : parse_timestamp(inside);
  if (time) {
    moment.time = time;
  }
}

// "Oct 27 19:03:12". Returns the rest of the line.
std::optional<std::string_view> read_syslog_date(std::string_view line, double now, Moment& moment) {
  constexpr double kSecondsPerYear = 31556952;
  constexpr double kZoneSlack = 86400;
  const std::string_view month = consume_word(line);
  const std::string_view day = consume_word(line);
  const std::string_view clock = consume_word(line);
  if (day.size() > 2 || !has_shape(day, "9") || !has_shape(clock, "99:99:99")) {
    return std::nullopt;
  }
  const int latest_year = 1971 + static_cast<int>(now / kSecondsPerYear);
  for (int year = latest_year; year > latest_year - 6 && !moment.time; --year) {
    const auto time = civil(year, month, day, clock);
    moment.time = time <= now + kZoneSlack ? time : std::nullopt;
  }
  moment.year_guessed = true;
  return line;
}

// One word, or journalctl's "Mon 2025-07-14 07:39:14 UTC". Returns the rest of the line.
std::optional<std::string_view> read_iso_date(std::string_view line, Moment& moment) {
  if (has_shape(line, "??? 9999-99-99 99:99:99 ")) {
    std::string_view rest = line.substr(24);
    moment.time = parse_timestamp(line.substr(4, consume_word(rest) == "UTC" ? 23 : 19));
    return rest;
  }
  if (!has_shape(line, "9999-99-99?99:99:99")) {
    return std::nullopt;
  }
  const size_t end = std::min(line.find(' ', 19), line.size());
  moment.time = parse_timestamp(line.substr(0, end));
  return line.substr(end);
}

// As a spreadsheet or a log viewer writes it. One whose day could be its month gives no time.
std::optional<std::string_view> read_other_date(std::string_view line, Moment& moment) {
  std::string_view rest = line;
  const auto stamp = contains(line.substr(0, 120), " kernel:") ? series::consume_stamp(rest) : std::nullopt;
  if (stamp && stamp->day && series::order_of_date(line) != series::DateOrder::either) {
    moment.time = series::Timeline().place(*stamp);
  }
  if (!stamp) {
    return std::nullopt;
  }
  return rest;
}

bool is_kmsg(std::string_view line) {
  const size_t end = line.find_first_not_of("0123456789,");
  return end != std::string_view::npos && end >= 6 && line[end - 1] == ',' && contains(line.substr(end, 40), ";");
}

}  // namespace

bool has_log_prefix(std::string_view line) {
  if (line.starts_with('[')) {
    return !bracketed_time(line).empty() && !line.starts_with("[pod/");
  }
  if (has_shape(line, "9999-99-99T99:99:99")) {
    // dmesg's own has a comma. Syslog's has six decimals or none, and a container's has nine.
    return line.size() > 27 && (line[19] != '.' || !is_digit(line[26]));
  }
  return has_shape(line, "??? ?9 99:99:99") || has_shape(line, "<9>") || has_facility(line) || is_kmsg(line);
}

LogPrefix parse_log_prefix(std::string_view line, double now) {
  LogPrefix prefix;
  if (const auto record = is_kmsg(line) ? parse_kmsg_record(line) : std::nullopt) {
    return {{.uptime = record->uptime}, {}, record->message, true};
  }
  if (has_shape(line, "<9>") || (has_facility(line) && line.starts_with("kern"))) {
    line.remove_prefix(line[0] == '<' ? 3 : 15);
    prefix.is_kernel = true;
  }
  prefix.is_kernel = prefix.is_kernel || has_shape(line, "9999-99-99T99:99:99,");
  if (!has_shape(line, "[9") && !has_shape(line, "[ ")) {
    auto rest = read_iso_date(line, prefix.moment);
    if (!rest) {
      rest = read_syslog_date(line, now, prefix.moment);
    }
    rest = rest || line.starts_with('[') ? rest : read_other_date(line, prefix.moment);
    line = rest.value_or(line);
  }
  line = trim(line);

  // An uptime may stand before "HOST kernel:", after it, or alone.
  for (int turn = 0; turn < 2; ++turn) {
    if (const std::string_view inside = bracketed_time(line); !inside.empty()) {
      read_bracket(inside, prefix.moment);
      prefix.is_kernel = prefix.is_kernel || is_time_of_dmesg(inside);
      line = trim(line.substr(inside.size() + 2));
    }
    std::string_view after = line;
    const std::string_view first = consume_word(after);
    if (first == "kernel:" || consume_word(after) == "kernel:") {
      prefix.host = first == "kernel:" || first.ends_with(':') ? prefix.host : first;
      prefix.is_kernel = true;
      line = trim(after);
    }
  }
  prefix.message = line;
  return prefix;
}

}  // namespace gpusleuth::paste
