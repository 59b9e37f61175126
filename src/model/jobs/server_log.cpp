#include "model/jobs/server_log.hpp"

#include "base/text.hpp"

namespace gpusleuth {

std::string describe_figures(const ServerFigures& figures) {
  std::vector<std::string> parts;
  const auto add = [&](fmt::format_string<double&> format, double value) {
    if (is_known(value)) {
      parts.push_back(fmt::format(format, value));
    }
  };
  add("{:.0f} tokens/s generated", figures.generated_per_second);
  add("{:.0f} running", figures.running);
  add("{:.0f} waiting", figures.waiting);
  add("KV cache {:.0f}% in use", 100 * figures.kv_used);
  add("{:.0f} ms to the first token", 1000 * figures.first_token.mean);
  add("{:.0f} ms between tokens", 1000 * figures.next_token.mean);
  return join(parts, ", ");
}

}  // namespace gpusleuth
