#pragma once

// Connects to Kubernetes's API server from inside a pod.

#include <string>

#include "client/http_client.hpp"

namespace gpusleuth {

// The URL that a pod's variables give. Empty outside a cluster.
std::string api_server_of_pod();

// `service_account` is a folder with the files token and ca.crt. The kubelet renews the token while we run, so a client
// is good for a minute or so. Nothing is sent yet.
Result<HttpClient> connect_to_api_server(const std::string& url, const std::string& service_account);

}  // namespace gpusleuth
