#include "analysis/cost/prices.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/hardware/gpu_models.hpp"

namespace gpusleuth {
namespace {

constexpr auto kTable = std::to_array<std::pair<std::string_view, double>>({
    {"GB300", 12},      {"GB200", 10}, {"B300", 8},        {"B200", 6},           {"GH200", 3},      {"H200", 4},
    {"H100", 3},        {"H800", 2.5}, {"H20", 1.2},       {"RTX A1000", 0.1},    {"A100", 1.8},     {"A800", 1.5},
    {"L40", 1},         {"L4", 0.6},   {"A6000", 0.6},     {"A5000", 0.3},        {"A4000", 0.2},    {"A40", 0.5},
    {"A10", 0.8},       {"V100", 0.6}, {"Tesla T4", 0.35}, {"RTX PRO 6000", 1.8}, {"RTX 5090", 0.8}, {"RTX 4090", 0.5},
    {"RTX 3090", 0.25}, {"MI355X", 5}, {"MI350X", 4.5},    {"MI325X", 3},         {"MI300X", 2.5},   {"MI250", 1.3},
});

// A price for the A10 is none for the A100, while one for "RTX 40" is for the whole family.
bool is_priced_as(const std::string& model, const std::string& part) {
  const bool is_whole_name =
      std::ranges::any_of(kTable, [&](const auto& entry) { return is_model(entry.first, part); });
  if (part.empty()) {
    return true;
  }
  if (is_whole_name) {
    return is_model(model, part);
  }
  return is_model(model, part + "*");
}

}  // namespace

Result<Prices> parse_prices(std::string_view text) {
  Prices prices;
  size_t for_all = 0;
  for (const std::string_view entry : split(text, ',')) {
    std::string_view model;
    std::string_view amount = entry;
    if (contains(entry, "=")) {
      std::tie(model, amount) = cut(entry, "=");
    }
    if (trim(amount).starts_with('$')) {
      amount = trim(amount).substr(1);
    }
    const auto price = parse_number<double>(amount);
    if (trim(model).empty()) {
      ++for_all;
    }
    if (!price || *price < 0 || for_all > 1) {
      return fail("'{}' is not a price for a GPU-hour such as 2.50, or a list such as H100=2.50,A100=1.20", text);
    }
    prices.emplace_back(lower_case(trim(model)), *price);
  }
  std::ranges::stable_sort(prices, std::greater(), [](const auto& entry) { return entry.first.size(); });
  return prices;
}

Cost::Price price_of(const std::string& model, const Prices& own) {
  for (const auto& [part, price] : own) {
    if (is_priced_as(model, part)) {
      return {model, price, true};
    }
  }
  const auto* known = std::ranges::find_if(kTable, [&](const auto& entry) { return is_model(model, entry.first); });
  if (known == kTable.end()) {
    return {model};
  }
  return {model, known->second};
}

std::string describe_prices() {
  std::string out = "| Model | Price |\n|---|---|\n";
  for (const auto& [model, price] : kTable) {
    out += fmt::format("| {} | {:.2f} |\n", model, price);
  }
  return out;
}

}  // namespace gpusleuth
