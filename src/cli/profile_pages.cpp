#include "cli/profile_pages.hpp"

#include <nlohmann/json.hpp>

#include "model/reports/analysis.hpp"
#include "outputs/page/page.hpp"
#include "views/page_data.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::ordered_json;

std::unique_ptr<const Json> views_of(const Analysis& analysis, const views::PageLimits& limits = {}) {
  if (!analysis.profile) {
    return nullptr;
  }
  return std::make_unique<const Json>(views::page_data(*analysis.profile, limits));
}

}  // namespace

std::string analysis_with_views(const Analysis& analysis) {
  return analysis_as_html(analysis, views_of(analysis).get());
}

std::string comparison_with_views(const Analysis& before, const Analysis& after) {
  return comparison_as_html(before, after, views_of(before).get(), views_of(after).get());
}

std::string paste_answer_with_views(const Analysis& analysis, size_t most_bytes) {
  constexpr views::PageLimits kLimits{.frames = 20'000, .slices = 150'000};
  std::string plain = judged_paste_as_json(analysis);
  if (!analysis.profile) {
    return plain;
  }
  try {
    std::string whole = judged_paste_as_json(analysis, views_of(analysis, kLimits).get());
    if (whole.size() <= most_bytes) {
      return whole;
    }
    return plain;
  } catch (const std::bad_alloc& /*error*/) {
    return plain;
  }
}

}  // namespace gpusleuth
