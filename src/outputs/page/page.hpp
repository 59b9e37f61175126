#pragma once

// The page, and the JSON that it draws. docs/page.md describes the API.

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "model/readings/chart_data.hpp"
#include "model/reports/node_view.hpp"

namespace gpusleuth {

struct FleetReport;

// The page that polls an agent's API, and the one that polls `fleet --serve`.
std::string_view live_page();
std::string live_fleet_page();

// The bodies of /api/v1/now, /api/v1/fleet, /api/v1/fleet?packed=1, /api/v1/series, and of any route's error.
std::string view_as_json(const NodeView& view);
std::string fleet_view_as_json(const FleetReport& fleet);
std::string packed_fleet_view_as_json(const FleetReport& fleet);
std::string timeline_as_json(const ChartData& timeline);
std::string error_as_json(std::string_view message);

// The flame graph and the timeline of an analysis, as views/page_data.hpp makes them. Null for none.
using ProfileViews = const nlohmann::ordered_json*;

// The body of /api/v1/doctor.
std::string judged_paste_as_json(const Analysis& analysis, ProfileViews views = nullptr);

// Each is the same page with its data inside, and needs nothing else.
std::string report_as_html(const Report& report);
std::string fleet_as_html(const FleetReport& fleet);
std::string analysis_as_html(const Analysis& analysis, ProfileViews views = nullptr);
std::string comparison_as_html(const Analysis& before, const Analysis& after, ProfileViews views_before = nullptr,
                               ProfileViews views_after = nullptr);

}  // namespace gpusleuth
