// The JSON of dcgmi diag, nvbandwidth, rocm-smi, amd-smi and NCCL's RAS.

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/json_member.hpp"
#include "base/strings/pattern.hpp"
#include "formats/paste/gpu/amd_items.hpp"
#include "formats/paste/network/copy_tests.hpp"
#include "formats/paste/network/ras_output.hpp"
#include "formats/paste/parser_factories.hpp"
#include "formats/text/json_nesting.hpp"

namespace gpusleuth::paste {
namespace {

using OrderedJson = nlohmann::ordered_json;

std::string as_text(const OrderedJson& json) {
  if (json.is_string()) {
    return json.get<std::string>();
  }
  if (json.is_primitive() && !json.is_null()) {
    return json.dump();
  }
  return "";
}

// Collects the lines of a document until its brackets close, and then looks at which tool wrote it.
class JsonParser final : public Parser {
 public:
  using Parser::Parser;

  Recognition parse_line(const Line& line) override {
    constexpr size_t kLargestDocument = size_t{16} << 20U;
    // An ordered object looks through all its keys for each new one.
    constexpr size_t kMostKeys = 1024;
    const std::string_view text = line.text;
    const bool opens = text == "{" || text == "[" || text.starts_with("{\"") || text.starts_with("[{");
    const bool goes_on =
        contains("\"{}[]-0123456789", text.substr(0, 1)) || is_one_of(cut(text, ",").first, "true false null");
    if (!document_.empty() && (!goes_on || document_.size() > kLargestDocument)) {
      finish();
    }
    if (document_.empty() && !opens) {
      return Recognition::none;
    }
    source_ = line.source;
    line_starts_.emplace_back(document_.size(), line.number);
    document_.append(text).append("\n");
    nesting_.follow(text);
    if (nesting_.is_too_deep() || nesting_.most_keys() > kMostKeys) {
      section().note(fmt::format(
          "the JSON from line {} is not read, because it has more than {} levels, or more than {} keys in one object",
          line_starts_.front().second, JsonNesting::kDeepest, kMostKeys));
      reset();
    } else if (!nesting_.is_open()) {
      const bool known = read_document();
      if (!known && line_starts_.size() == 1) {
        reset();
        return Recognition::none;
      }
      if (known) {
        reset();
      } else {
        finish();
      }
    }
    return Recognition::certain;
  }

  void finish() override {
    if (line_starts_.size() > 1) {
      section().note(
          fmt::format("the JSON from line {} is cut, damaged or of an unknown tool", line_starts_.front().second));
    }
    reset();
  }

 private:
  void reset() {
    document_.clear();
    line_starts_.clear();
    nesting_ = {};
    cursor_ = 0;
  }

  // Returns evidence with the line on which `word` next stands. The JSON library keeps no positions, but a document is
  // read in its own order, so the next occurrence is the one that is meant.
  Evidence cite(std::string_view word, std::string text) {
    constexpr size_t kFarthest = 65536;
    const size_t found = std::string_view(document_).substr(cursor_, kFarthest).find(word);
    if (found != std::string_view::npos) {
      cursor_ += found;
    }
    const auto after = std::ranges::upper_bound(line_starts_, cursor_, {}, &std::pair<size_t, size_t>::first);
    return {std::string(source_), std::prev(after)->second, std::move(text)};
  }

  // Returns whether the document is of a known tool.
  bool read_document() {
    if (read_ras_document(section(), source_, line_starts_.front().second, document_)) {
      return true;
    }
    if (!contains_any(document_, "DCGM|nvbandwidth|\"card|\"gpu\"")) {
      return false;
    }
    const OrderedJson json = OrderedJson::parse(document_, nullptr, false);
    for (const char* key : {"DCGM Diagnostic", "DCGM GPU Diagnostic"}) {
      if (const OrderedJson& diagnostic = member(json, key); !diagnostic.is_null()) {
        read_diagnostic(json, diagnostic);
        return true;
      }
    }
    const OrderedJson& amd_gpus = json.is_array() ? json : member(json, "gpu_data");
    if (json.contains("nvbandwidth")) {
      read_nvbandwidth(member(json, "nvbandwidth"));
    } else if (amd_gpus.is_array() && !amd_gpus.empty() && member(amd_gpus.front(), "gpu").is_number()) {
      read_amd_smi(amd_gpus);
    } else {
      return json.is_object() && read_rocm_smi(json);
    }
    return true;
  }

  void read_diagnostic(const OrderedJson& json, const OrderedJson& diagnostic) {
    Facts& facts = section().facts("dcgmi-diag-json");
    if (const std::string error = as_text(member(diagnostic, "runtime_error")); !error.empty()) {
      facts.gaps.push_back({Layer::gpu, "dcgmi diag did not run: " + error});
    }
    for (const OrderedJson& category : member(diagnostic, "test_categories")) {
      for (const OrderedJson& test : member(category, "tests")) {
        for (const OrderedJson& result : member(test, "results")) {
          read_diagnostic_result(as_text(member(test, "name")), result, facts);
        }
      }
    }
    for (const OrderedJson* place : {&member(json, "metadata"), &diagnostic, &json}) {
      if (const std::string driver = as_text(member(*place, "Driver Version Detected")); !driver.empty()) {
        facts.driver_version = {driver, cite("Driver Version", "Driver Version Detected: " + driver)};
      }
    }
  }

  void read_diagnostic_result(const std::string& test, const OrderedJson& result, Facts& facts) {
    const std::string status = as_text(member(result, "status"));
    const Evidence from = cite(fmt::format("\"{}\"", status), fmt::format("{}: {}", test, status));
    if (status != "Skip" && !facts.diag_ran) {
      facts.diag_ran = from;
    }
    if (status != "Fail" && status != "Warn") {
      return;
    }
    std::vector<std::string> warnings;
    for (const OrderedJson& warning : member(result, "warnings")) {
      warnings.push_back(as_text(warning.is_object() ? member(warning, "warning") : warning));
    }
    const std::string gpus =
        as_text(member(result, "entity_id")) + as_text(member(result, "gpu_id")) + as_text(member(result, "gpu_ids"));
    for (const std::string_view gpu : split(gpus, ',')) {
      facts.diag_results.push_back({test, parse_number<unsigned>(gpu), status == "Fail", join(warnings, " "), from});
    }
  }

  void read_nvbandwidth(const OrderedJson& json) {
    static const Pattern device(R"(^\d+: (.*?)(?: \([0-9a-fA-F:]+\).*)?$)");
    Facts& facts = section().facts("nvbandwidth-json");
    const OrderedJson& devices = member(json, "GPU Device list");
    std::string model;
    if (devices.is_array() && !devices.empty()) {
      model = device.find(as_text(devices.front())).text(1);
    }
    for (const OrderedJson& test : member(json, "testcases")) {
      const std::string name = as_text(member(test, "name"));
      const auto path = nvbandwidth_path(name);
      CopyTest copy{path.value_or(CopyTest::Path::host), name, model, static_cast<unsigned>(devices.size())};
      unsigned row = 0;
      for (const OrderedJson& cells : member(test, "bandwidth_matrix")) {
        unsigned column = 0;
        for (const OrderedJson& cell : cells) {
          const std::string text = as_text(cell);
          if (const auto value = parse_number<double>(text); value > 0 && path) {
            copy.cells.push_back(
                {row, column, value.value_or(0), cite(text, fmt::format("{} [{}][{}]: {}", name, row, column, text))});
          }
          ++column;
        }
        ++row;
      }
      if (!copy.cells.empty()) {
        facts.copy_tests.push_back(std::move(copy));
      }
    }
  }

  // Its keys are the numbers of DRM cards.
  bool read_rocm_smi(const OrderedJson& json) {
    bool found = false;
    for (const auto& [card, items] : json.items()) {
      const auto index = parse_number<unsigned>(cut(card, "card").second);
      if (!card.starts_with("card") || !index || !items.is_object()) {
        continue;
      }
      GpuFacts gpu{.vendor = Vendor::amd, .index = index, .listed = cite(card, card)};
      for (const auto& [key, value] : items.items()) {
        apply_rocm_smi_item(key, as_text(value), cite(key, fmt::format("{}: {}", key, as_text(value))), gpu);
      }
      section().facts("rocm-smi-json").add(std::move(gpu));
      found = true;
    }
    if (const std::string driver = as_text(member(member(json, "system"), "Driver version"));
        found && !driver.empty()) {
      section().facts("rocm-smi-json").driver_version = {driver, cite("Driver version", "Driver version: " + driver)};
    }
    return found;
  }

  void read_amd_smi(const OrderedJson& gpus) {
    for (const OrderedJson& items : gpus) {
      GpuFacts gpu{.vendor = Vendor::amd, .index = parse_number<unsigned>(as_text(member(items, "gpu")))};
      gpu.listed = cite("\"gpu\"", "gpu: " + as_text(member(items, "gpu")));
      read_amd_items("", items, gpu);
      section().facts("amd-smi-json").add(std::move(gpu));
    }
  }

  void read_amd_items(const std::string& heading, const OrderedJson& items, GpuFacts& gpu) {
    if (!items.is_object()) {
      return;
    }
    for (const auto& [key, value] : items.items()) {
      std::string text = as_text(value);
      if (value.contains("value")) {
        text = fmt::format("{} {}", as_text(member(value, "value")), as_text(member(value, "unit")));
      }
      if (text.empty()) {
        read_amd_items(upper_case(key), value, gpu);
      } else {
        apply_amd_smi_item(heading, upper_case(key), text, cite(key, fmt::format("{}: {}", key, text)), gpu);
      }
    }
  }

  std::string document_;
  std::string_view source_;
  std::vector<std::pair<size_t, size_t>> line_starts_;  // offset and line number
  JsonNesting nesting_;
  size_t cursor_ = 0;  // the offset of the last word that cite() found
};

}  // namespace

std::unique_ptr<Parser> make_json_parser(OutputSection& section) { return std::make_unique<JsonParser>(section); }

}  // namespace gpusleuth::paste
