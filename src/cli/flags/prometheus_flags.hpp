#pragma once

// The flags for asking other servers, which fleet and analyze share.

#include "cli/command.hpp"
#include "gather/prometheus/prometheus_range.hpp"

namespace gpusleuth {

// clang-format off
inline constexpr Flag kPrometheusFlag{"prometheus", "", "", "URL", "Read the series of dcgm-exporter, node_exporter or gpusleuth from this Prometheus server. The URL may include a user and a password. Without --since, read the last hour"};
inline constexpr Flag kSelectFlag{"select", "", "", "MATCHERS", R"(Read only the Prometheus series with these labels, such as cluster="a",rack=~"r1.*")"};
inline constexpr Flag kStepFlag{"step", "", "", "DURATION", "The time between samples from Prometheus. Default: 15s to 5m, depending on the time range"};
inline constexpr Flag kHostLabelFlag{"host-label", "", "", "LABEL", "The label that names a node in Prometheus. Default: Hostname, node or a similar label, or else instance"};
inline constexpr Flag kJobLabelFlag{"job-label", "", "", "LABEL", "The label of the GPU series that identifies a job across its pods and nodes"};
inline constexpr Flag kTokenFileFlag{"token-file", "", "GPUSLEUTH_TOKEN_FILE", "FILE", "A file that holds a bearer token to send, or USER:PASSWORD"};
inline constexpr Flag kHeaderFlag{"header", "", "", "NAME:VALUE", "An HTTP header to send, such as X-Scope-OrgID:team; may be repeated", Flag::Use::works, "", true};
inline constexpr Flag kCaFileFlag{"ca-file", "", "GPUSLEUTH_CA_FILE", "FILE", "The CA certificates to trust for HTTPS. Default: the system's"};
inline constexpr std::array kPrometheusFlags{kPrometheusFlag, kSelectFlag, kStepFlag, kHostLabelFlag, kJobLabelFlag, kTokenFileFlag, kHeaderFlag, kCaFileFlag};
// clang-format on

// Reads --token-file, --header and --ca-file.
Result<HttpSettings> read_http_settings(const Options& options);
// Reads --job-label and --cost-labels.
Result<fleet::ChosenLabels> read_chosen_labels(const Options& options);
// Reads all the flags above, with --since and --until.
Result<gather::PrometheusSettings> read_prometheus_settings(const Options& options);

// Fails with "--FLAG goes with `lacking`" if one of `flags`, which are separated by spaces, is on the command line. A
// value from an environment variable is no error.
Status refuse_without(const Options& options, std::string_view flags, std::string_view lacking);

}  // namespace gpusleuth
