#include "store/state_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/clock.hpp"
#include "base/strings/timestamp.hpp"

namespace gpusleuth {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr auto kSystemFolder = "/var/lib/gpusleuth";
constexpr size_t kLargestFile = size_t{64} << 20U;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  if (value != nullptr) {
    return value;
  }
  return "";
}

// Null unless it is whole, and of this boot.
Json load(const std::string& path, const std::string& boot) {
  Json json = Json::parse(read_file(path, kLargestFile).value_or(""), nullptr, false);
  if (json.is_object() && json.value("version", Json()) == kVersion && json.value("boot", Json()) == boot) {
    return json;
  }
  return Json();
}

std::optional<double> number_at(const Json& json, const char* key) {
  if (!json.contains(key)) {
    return std::nullopt;
  }
  return json.at(key).get<double>();
}

void put(Json& json, const char* key, std::optional<double> value) {
  if (value) {
    json[key] = *value;
  }
}

Acknowledgements read_acknowledgements(const Json& json) {
  Acknowledgements all;
  try {
    for (const auto& [key, item] : json.at("findings").items()) {
      all[key] = {item.at("time"), item.at("count"), number_at(item, "uptime")};
    }
  } catch (const Json::exception&) {
    return {};
  }
  return all;
}

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace

StateFolder::StateFolder(const std::string& chosen, const Folder& root)
    : host_(root.text("proc/sys/kernel/hostname")), boot_(root.text("proc/sys/kernel/random/boot_id")) {
  // Home folders are shared between nodes, so the host is in the file's name.
  std::ranges::replace_if(host_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  host_ = host_.substr(0, 64);
  if (host_.empty()) {
    host_ = "node";
  }
  // A copy of a node's files has no boot id, so its path tells it from other copies.
  if (boot_.empty()) {
    boot_ = root.path();
  }
  if (!chosen.empty()) {
    folders_ = {chosen};
  } else if (const std::string state = variable("XDG_STATE_HOME"); !state.empty()) {
    folders_ = {state + "/gpusleuth", kSystemFolder};
  } else if (const std::string home = variable("HOME"); geteuid() != 0 && !home.empty()) {
    folders_ = {home + "/.local/state/gpusleuth", kSystemFolder};
  } else {
    folders_ = {kSystemFolder};
  }
}

std::string StateFolder::file(const std::string& folder, std::string_view what) const {
  return fmt::format("{}/{}-{}.json", folder, what, host_);
}

Status StateFolder::save(std::string_view what, const std::string& text) const {
  std::error_code error;
  std::filesystem::create_directories(folders_.front(), error);
  if (error) {
    return fail_system(folders_.front(), error.value());
  }
  // Root's doctor writes into the folder of the service's user, who could have left a link there.
  return replace_file(file(folders_.front(), what), text, 0644);
}

PreviousReadings StateFolder::memory() const {
  const Json json = load(file(folders_.front(), "counters"), boot_);
  PreviousReadings memory;
  try {
    for (const auto& [key, item] : json.at("counters").items()) {
      memory.counters[key] = {{{item.at("value"), item.at("time")}}, number_at(item, "last_grew")};
    }
    for (const auto& [key, item] : json.at("gpus").items()) {
      memory.gpus[key] = {{item.at("energy"), item.at("time")}, number_at(item, "reset_after")};
    }
    memory.booted = number_at(json, "booted");
  } catch (const Json::exception&) {
    return {};
  }
  return memory;
}

Status StateFolder::remember(const PreviousReadings& memory) const {
  Json json{{"version", kVersion}, {"boot", boot_}, {"counters", Json::object()}, {"gpus", Json::object()}};
  for (const auto& [key, counter] : memory.counters) {
    if (!counter.readings.empty()) {
      put(json["counters"][key] = {{"value", counter.readings.back().value}, {"time", counter.readings.back().time}},
          "last_grew", counter.last_grew);
    }
  }
  for (const auto& [key, gpu] : memory.gpus) {
    put(json["gpus"][key] = {{"energy", gpu.energy.value}, {"time", gpu.energy.time}}, "reset_after", gpu.reset_after);
  }
  put(json, "booted", memory.booted);
  return save("counters", dump(json));
}

Acknowledgements StateFolder::acknowledgements() const {
  Acknowledgements all;
  for (const std::string& folder : folders_) {
    for (const auto& [key, seen] : read_acknowledgements(load(file(folder, "acks"), boot_))) {
      if (auto& latest = all[key]; seen.time > latest.time) {
        latest = seen;
      }
    }
  }
  return all;
}

Status StateFolder::acknowledge(const Acknowledgements& more) const {
  Acknowledgements all = more;
  all.merge(read_acknowledgements(load(file(folders_.front(), "acks"), boot_)));
  Json json{{"version", kVersion}, {"boot", boot_}, {"findings", Json::object()}};
  for (const auto& [key, seen] : all) {
    put(json["findings"][key] = {{"time", seen.time}, {"count", seen.count}}, "uptime", seen.uptime);
  }
  return save("acks", dump(json));
}

std::vector<CommandRecord> StateFolder::test_outputs() const {
  std::vector<CommandRecord> records;
  try {
    const Json json = load(file(folders_.front(), "tests"), boot_);
    for (const Json& item : json.at("tests")) {
      // It becomes a path in a bundle.
      std::string name = item.at("name");
      std::ranges::replace(name, '/', '_');
      records.push_back({name, item.at("command"), item.at("output"),
                         fmt::format("{}, by {}", item.at("outcome").get<std::string>(), rfc3339(json.at("time"))),
                         true, item.at("peer")});
    }
  } catch (const Json::exception&) {
    return {};
  }
  return records;
}

Status StateFolder::keep_test_outputs(const std::vector<CommandRecord>& records) const {
  Json json{{"version", kVersion}, {"boot", boot_}, {"time", unix_seconds()}};
  for (const CommandRecord& record : records) {
    json["tests"].push_back({{"name", record.name},
                             {"command", record.command},
                             {"output", record.output},
                             {"outcome", record.outcome},
                             {"peer", record.peer}});
  }
  return save("tests", dump(json));
}

std::string StateFolder::history_to_write() const { return fmt::format("{}/history-{}.db", folders_.front(), host_); }

std::string StateFolder::bill_stem() const { return fmt::format("{}/bill-{}", folders_.front(), host_); }

std::string StateFolder::history_to_read() const {
  std::string system = fmt::format("{}/history-{}.db", folders_.back(), host_);
  if (Folder(history_to_write()).exists() || !Folder(system).exists()) {
    return history_to_write();
  }
  return system;
}

}  // namespace gpusleuth
