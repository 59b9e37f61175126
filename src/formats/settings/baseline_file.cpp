#include "formats/settings/baseline_file.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "formats/settings/settings_text.hpp"
#include "formats/text/json_nesting.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::json;

constexpr auto kMark = "gpusleuth_baseline";
constexpr int kVersion = 1;

}  // namespace

std::string write_baseline(const Baseline& baseline) {
  nlohmann::ordered_json json{{kMark, kVersion}, {"host", baseline.host}, {"hardware", baseline.hardware}};
  for (const auto& [key, value] : baseline.figures) {
    json["figures"][key] = std::round(value * 100) / 100;
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Result<Baseline> parse_baseline(std::string_view bytes, const std::string& file) {
  const std::string text = settings_text(bytes);
  if (JsonNesting(text).is_too_deep()) {
    return fail("{} is not a baseline: its JSON has more than {} levels", file, JsonNesting::kDeepest);
  }
  try {
    const Json json = Json::parse(text, nullptr, true, /*ignore_comments=*/true);
    if (!json.is_object() || !json.contains(kMark)) {
      return fail("{} is not a baseline; make one with --save-baseline", file);
    }
    if (const auto version = json.at(kMark).get<double>(); version > kVersion) {
      return fail("{} has version {}, and this gpusleuth reads up to {}; use a newer one", file, version, kVersion);
    }
    return Baseline{file, json.value("host", ""), json.value("hardware", ""),
                    json.at("figures").get<std::map<std::string, double>>()};
  } catch (const Json::exception& error) {
    return fail("{} is not a complete baseline: {}", file, error.what());
  }
}

}  // namespace gpusleuth
