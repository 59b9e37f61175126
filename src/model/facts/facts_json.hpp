#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "model/facts/facts.hpp"

// Facts as a bundle stores them. Every later release must read what this one writes: add keys, and rename none.
namespace gpusleuth {

inline constexpr int kFactsVersion = 2;

// The text of a bundle's facts.json.
std::string write_facts(const Facts& facts);

// Whether the first bytes of a file are those that write_facts() writes.
bool starts_like_facts(std::string_view text);

// Reads every version up to kFactsVersion, and masks the secrets that an earlier release left in. Fails for a newer
// version, for damaged JSON, and for more devices than any host has.
Result<Facts> read_facts(std::string_view json);

// A copy in which every text that could name a host, a person or a serial number has passed through `rewrite`.
Facts rewrite_texts(const Facts& facts, const std::function<std::string(std::string_view)>& rewrite);

// The values alone, without where they came from, for a report.
std::string write_fact_values(const Facts& facts);

}  // namespace gpusleuth
