#include "formats/serving/server_settings.hpp"

#include "base/strings/pattern.hpp"

namespace gpusleuth {

void read_server_settings(std::string_view text, ServerSettings& settings) {
  static const Pattern most_running(R"(max[-_](?:num[-_]seqs|running[-_]requests)['"]?[:= ]+(\d+))");
  static const Pattern memory_share(
      R"((?:gpu[-_]memory[-_]utilization|mem[-_]fraction[-_]static)['"]?[:= "]+([01]?\.\d+|1\b))");
  static const Pattern small_kv_type(R"(cache[-_]dtype['"]?[:= '"]+\w*(?:fp[48]|int[48]))");
  static const Pattern transfer(
      R"(--kv[-_]transfer[-_]config|KVTransferConfig\(|disaggregation[-_]mode['"]?[:= '"]+(?:prefill|decode))");
  settings.most_running = most_running.find(text).number(1).value_or(settings.most_running);
  settings.memory_share = memory_share.find(text).number(1).value_or(settings.memory_share);
  settings.has_small_kv_type = settings.has_small_kv_type || small_kv_type.find(text).found;
  settings.transfers_kv = settings.transfers_kv || transfer.find(text).found;
}

std::optional<ServerCommand> parse_server_command(std::string_view arguments) {
  constexpr uint16_t kVllmPort = 8000;
  constexpr uint16_t kSglangPort = 30000;
  static const Pattern vllm(
      R"((?:^|[ /])vllm(?:\.entrypoints\.cli\.main)? serve(?: |$)|vllm[./]entrypoints[./](?:openai[./]|launchers[./])?api_server)");
  static const Pattern sglang(R"((?:^|[ /])sglang serve(?: |$)|sglang[./]launch_server)");
  static const Pattern port(R"( --port[= ](\d+))");

  std::string text(arguments);
  std::ranges::replace(text, '\0', ' ');
  ServerCommand command;
  if (!contains_any(text, "vllm|sglang")) {
    return std::nullopt;
  }
  if (vllm.find(text)) {
    command = {ServerKind::vllm, kVllmPort};
  } else if (sglang.find(text)) {
    command = {ServerKind::sglang, kSglangPort};
  } else {
    return std::nullopt;
  }
  if (const std::vector<Match> ports = port.find_all(text); !ports.empty()) {
    command.port = parse_number<uint16_t>(ports.back()[1]).value_or(0);
  } else {
    command.is_port_certain = !contains(text, " --config");
  }
  command.uses_tls = contains_any(text, " --ssl-certfile| --ssl_certfile");
  read_server_settings(text, command.settings);
  // SGLang then divides the limit among its engines.
  if (contains(text, " --enable-dp-attention")) {
    command.settings.most_running = kUnknown;
  }
  return command;
}

}  // namespace gpusleuth
