#include "formats/paste/log_prefix.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "base/strings/timestamp.hpp"
#include "base/text.hpp"
#include "formats/series/log_time.hpp"
#include "formats/system/kernel_log.hpp"

namespace gpusleuth::paste {
namespace {

// In `form`, a 9 stands for any digit and a question mark for any character.
bool starts_like(std::string_view text, std::string_view form) {
  return text.size() >= form.size() && std::equal(form.begin(), form.end(), text.begin(), [](char want, char c) {
           if (want == '9') {
             return is_digit(c);
           }
           return want == '?' || want == c;
         });
}

// dmesg -x: "kern  :warn  : ".
bool has_facility(std::string_view line) { return starts_like(line, "??????:??????: "); }

// Returns what stands inside "[  12.345678]", "[Sun Feb 23 16:24:18 2025]" or "[Oct27 19:03]" at the start of the line,
// or nothing.
std::string_view bracketed_time(std::string_view line) {
  if (!line.starts_with('[')) {
    return {};
  }
  const size_t end = line.substr(0, 48).find(']');
  if (end == std::string_view::npos || end < 6 || !is_digit(line[end - 1])) {
    return {};
  }
  const std::string_view inside(line.data() + 1, end - 1);
  const bool ends_word = end + 1 == line.size() || static_cast<unsigned char>(line[end + 1]) <= ' ';
  if (ends_word && std::any_of(inside.rbegin(), inside.rend(), [](char c) { return c == '.' || c == ':'; })) {
    return inside;
  }
  return {};
}

// Returns 0 for anything but the English abbreviation of a month. These dates are read here and not by a library,
// because a line whose month is in another language, or whose year is missing, must still be recognised.
int month_number(std::string_view name) {
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const size_t at = kMonths.find(name);
  if (name.size() != 3 || at == std::string_view::npos || at % 3 != 0) {
    return 0;
  }
  return static_cast<int>(at / 3) + 1;
}

// `clock` starts with "19:03:12". Returns Unix seconds, or nothing if there is no such date.
std::optional<double> local_time_of(int year, std::string_view month, std::string_view day, std::string_view clock) {
  const auto whole = [](std::string_view digits) { return parse_number<int>(digits).value_or(0); };
  if (!starts_like(clock, "99:99:99")) {
    return std::nullopt;
  }
  return to_unix_seconds({year, month_number(month), whole(day), whole(clock.substr(0, 2)), whole(clock.substr(3, 2)),
                          static_cast<double>(whole(clock.substr(6, 2)))});
}

// Reads the result of bracketed_time(). Returns whether it has one of dmesg's forms: an uptime, or the date of -T or
// -H. The times that programs' loggers put in brackets look different.
bool read_bracketed_time(std::string_view inside, Moment& moment) {
  if (!contains(inside, ":")) {
    // With a plus sign it is the time since the line before.
    moment.uptime = parse_number<double>(inside);
    return !contains(trim(inside), " ");
  }
  // One more than dmesg -T prints, to show whether there are too many.
  std::array<std::string_view, 6> words;
  std::string_view rest = inside;
  std::ranges::generate(words, [&] { return consume_word(rest); });
  const auto count = static_cast<size_t>(std::ranges::find(words, "") - words.begin());
  std::optional<double> time;
  if (count == 5) {
    time = local_time_of(parse_number<int>(words[4]).value_or(0), words[1], words[2], words[3]);
  } else {
    time = parse_timestamp(inside);
  }
  if (time) {
    moment.time = time;
  }
  return !is_digit(inside[0]) && (count == 5 || (count <= 3 && words.at(count - 1).size() == 5));
}

// Each read_*_date function returns the rest of the line, or nothing if the line does not start with its form of date.

// "Oct 27 19:03:12".
std::optional<std::string_view> read_syslog_date(std::string_view line, double now, Moment& moment) {
  constexpr double kSecondsPerYear = 31556952;
  constexpr double kZoneSlack = 86400;
  const std::string_view month = consume_word(line);
  const std::string_view day = consume_word(line);
  const std::string_view clock = consume_word(line);
  if (day.size() > 2 || !starts_like(day, "9") || !starts_like(clock, "99:99:99")) {
    return std::nullopt;
  }
  const int latest_year = 1971 + static_cast<int>(now / kSecondsPerYear);
  for (int year = latest_year; year > latest_year - 6 && !moment.time; --year) {
    // Looking up the time zone is slow, so a year that is clearly too late is ruled out without it.
    const double roughly_month_start = (year - 1970 + ((month_number(month) - 1) / 12.0)) * kSecondsPerYear;
    if (roughly_month_start > now + (7 * kZoneSlack)) {
      continue;
    }
    const std::optional<double> time = local_time_of(year, month, day, clock);
    if (time && *time <= now + kZoneSlack) {
      moment.time = time;
    }
  }
  moment.year_guessed = true;
  return line;
}

// parse_timestamp() for "2025-07-14T07:39:14,123456+00:00". A flood of messages has many lines to a second, so the last
// result is kept.
std::optional<double> parse_iso_timestamp(std::string_view text) {
  static thread_local std::string last_second;
  static thread_local std::string last_zone;
  static thread_local std::optional<double> last_time;
  const std::string_view second = text.substr(0, 19);
  std::string_view zone = text.substr(second.size());
  if (starts_like(zone, ".9") || starts_like(zone, ",9")) {
    zone = {std::find_if_not(zone.begin() + 1, zone.end(), is_digit), zone.end()};
  }
  if (second != last_second || zone != last_zone) {
    last_second = second;
    last_zone = zone;
    last_time = parse_timestamp(text);
  }
  return last_time;
}

// An ISO date in one word, or journalctl's "Mon 2025-07-14 07:39:14 UTC".
std::optional<std::string_view> read_iso_date(std::string_view line, Moment& moment) {
  if (starts_like(line, "??? 9999-99-99 99:99:99 ")) {
    std::string_view rest = line.substr(24);
    const bool is_utc = consume_word(rest) == "UTC";
    moment.time = parse_iso_timestamp(line.substr(4, is_utc ? 23 : 19));
    return rest;
  }
  if (!starts_like(line, "9999-99-99?99:99:99")) {
    return std::nullopt;
  }
  const size_t end = std::min(line.find(' ', 19), line.size());
  moment.time = parse_iso_timestamp(line.substr(0, end));
  return line.substr(end);
}

// A date as a spreadsheet or a log viewer writes it. If its day and month could be swapped, it gives no time.
std::optional<std::string_view> read_other_date(std::string_view line, Moment& moment) {
  if (line.starts_with('[') || !contains(line.substr(0, 120), " kernel:")) {
    return std::nullopt;
  }
  std::string_view rest = line;
  const auto stamp = series::consume_stamp(rest);
  if (stamp && stamp->day && series::order_of_date(line) != series::DateOrder::either) {
    moment.time = series::LogClock().place(*stamp);
  }
  if (!stamp) {
    return std::nullopt;
  }
  return rest;
}

// "6,1234,5678901,-;message".
bool is_kmsg(std::string_view line) {
  if (line.empty() || !is_digit(line[0])) {
    return false;
  }
  const size_t end = line.find_first_not_of("0123456789,");
  return end != std::string_view::npos && end >= 6 && line[end - 1] == ',' && contains(line.substr(end, 40), ";");
}

}  // namespace

bool has_log_prefix(std::string_view line) {
  if (line.starts_with('[')) {
    // This runs on every line of a kernel log, and testing one letter first saves a comparison of strings.
    return !bracketed_time(line).empty() && (line[1] != 'p' || !line.starts_with("[pod/"));
  }
  if (starts_like(line, "9999-99-99T99:99:99")) {
    // dmesg's own has a comma. Syslog's has six decimals or none, and a container's has nine.
    return line.size() > 27 && (line[19] != '.' || !is_digit(line[26]));
  }
  return starts_like(line, "??? ?9 99:99:99") || starts_like(line, "<9>") || has_facility(line) || is_kmsg(line);
}

LogPrefix parse_log_prefix(std::string_view line, double now) {
  LogPrefix prefix;
  if (is_kmsg(line)) {
    if (const auto record = parse_kmsg_record(line)) {
      return {{.uptime = record->uptime}, {}, record->message, true};
    }
  }
  if (starts_like(line, "<9>") || (has_facility(line) && line.starts_with("kern"))) {
    line.remove_prefix(line[0] == '<' ? 3 : 15);
    prefix.is_kernel = true;
  }
  prefix.is_kernel = prefix.is_kernel || starts_like(line, "9999-99-99T99:99:99,");
  if (!starts_like(line, "[9") && !starts_like(line, "[ ")) {
    auto rest = read_iso_date(line, prefix.moment);
    if (!rest) {
      rest = read_syslog_date(line, now, prefix.moment);
    }
    if (!rest) {
      rest = read_other_date(line, prefix.moment);
    }
    line = rest.value_or(line);
  }
  line = trim(line);

  // An uptime may stand before "HOST kernel:", after it, or alone.
  for (int turn = 0; turn < 2; ++turn) {
    if (const std::string_view inside = bracketed_time(line); !inside.empty()) {
      if (read_bracketed_time(inside, prefix.moment)) {
        prefix.is_kernel = true;
      }
      line = trim(line.substr(inside.size() + 2));
    }
    std::string_view after = line;
    const std::string_view first = consume_word(after);
    if (first != "kernel:" && consume_word(after) != "kernel:") {
      if (!line.starts_with('[')) {
        break;
      }
      continue;
    }
    if (!first.ends_with(':')) {
      prefix.host = first;
    }
    prefix.is_kernel = true;
    line = trim(after);
  }
  prefix.message = line;
  return prefix;
}

}  // namespace gpusleuth::paste
