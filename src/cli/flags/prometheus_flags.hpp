#pragma once

// The flags for asking other servers, which fleet and analyze share.

#include "cli/command.hpp"
#include "gather/prometheus/prometheus_range.hpp"

namespace gpusleuth {

// clang-format off
inline constexpr Flag kPrometheusFlag{"prometheus", "", "", "URL", "Read the series of dcgm-exporter, node_exporter or gpusleuth from here; a user and a password may stand in it. Default span: the last hour"};
inline constexpr Flag kSelectFlag{"select", "", "", "MATCHERS", R"(Only Prometheus's series with these labels, as cluster="a",rack=~"r1.*")"};
inline constexpr Flag kStepFlag{"step", "", "", "DURATION", "The time between samples from Prometheus. Default: 15s to 5m, by the span"};
inline constexpr Flag kHostLabelFlag{"host-label", "", "", "LABEL", "The label that names a node in Prometheus. Default: Hostname, node and their like, or else the instance"};
inline constexpr Flag kJobLabelFlag{"job-label", "", "", "LABEL", "A label of the GPUs' series that names a job across its pods and nodes"};
inline constexpr Flag kTokenFileFlag{"token-file", "", "GPUSLEUTH_TOKEN_FILE", "FILE", "A bearer token to send; or USER:PASSWORD"};
inline constexpr Flag kHeaderFlag{"header", "", "", "NAME:VALUE", "A header to send, such as X-Scope-OrgID:team; may repeat", Flag::Use::works, "", true};
inline constexpr Flag kCaFileFlag{"ca-file", "", "GPUSLEUTH_CA_FILE", "FILE", "The certificates to trust for https. Default: the system's"};
// clang-format on

Result<HttpSettings> read_http_settings(const Options& options);
Result<fleet::ChosenLabels> read_chosen_labels(const Options& options);
Result<gather::PrometheusSettings> read_prometheus_settings(const Options& options);

// Fails if one of the flags, which blanks separate, is given.
Status refuse_without(const Options& options, std::string_view flags, std::string_view lacking);

}  // namespace gpusleuth
