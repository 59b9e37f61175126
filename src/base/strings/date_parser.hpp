#pragma once

// The one parser of dates and times, in the forms in which tools and spreadsheets of any locale write them.
//
// Each consume function reads from the start of `text`, after any blanks. On success it removes what it has read, and
// on failure it leaves `text` as it was. `day_first` decides whether 03/04/25 is 3 April or March 4.

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpusleuth {

// A time as it was written, before any time zone is applied.
struct Stamp {
  std::optional<int> day;             // days since 1970-01-01; absent if the text names no date, or no year
  double second = 0;                  // since that day's midnight, with its fraction
  std::optional<int> offset_minutes;  // east of UTC; absent for a local time
  bool has_seconds = true;            // false for "18:05"
  bool has_ambiguous_zone = false;    // the text has a name such as CST, which stands for several zones and is ignored
};

// Reads a date such as 2025-03-04, 20250304, 04.03.25, 2025年3月4日, 4 Mar 2025 or March 4, 2025. Returns the days
// since 1970-01-01. It fails for a date that does not exist or is earlier than that.
std::optional<int> consume_date(std::string_view& text, bool day_first = false);

// Reads a time of day such as 18:05, 18.05.06, 6:05:06.25 PM or 18時05分06秒, with any zone after it.
std::optional<Stamp> consume_clock(std::string_view& text);

// Reads a time of day with or without a date, what `date` and `ts` print, or Unix time in seconds or milliseconds. It
// may stand in brackets, and a colon or a comma after it is removed too.
std::optional<Stamp> consume_stamp(std::string_view& text, bool day_first = false);

// Reads a whole cell as the days since 1900, by which spreadsheets count. To tell it from a number of seconds, it must
// lie between 2009 and 2064 and have at least five decimals.
std::optional<Stamp> parse_serial_date(std::string_view cell);

// What a date shows of its locale. Only a date with slashes and the year last can be read in two ways.
enum class DateOrder : uint8_t {
  plain,        // it reads the same in every locale, or the text is no date
  day_first,    // 14/07/2025
  month_first,  // 07/14/2025
  either,       // 03/04/2025
};

// Looks at the date at the very start of `text`.
DateOrder order_of_date(std::string_view text);

}  // namespace gpusleuth
