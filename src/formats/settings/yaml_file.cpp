#include "formats/settings/yaml_file.hpp"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/text.hpp"
#include "formats/settings/settings_text.hpp"

namespace gpusleuth {
namespace {

size_t line_of(const YAML::Mark& mark) { return static_cast<size_t>(std::max(mark.line, 0)) + 1; }

}  // namespace

Status read_yaml(std::string_view bytes, std::string_view file, const std::function<Status(const YAML::Node&)>& read) {
  // yaml-cpp takes up to a thousand times a file's size in memory.
  constexpr size_t kLargestFile = size_t{256} * 1024;
  if (bytes.size() > kLargestFile) {
    return fail("{}: larger than the limit of {} KiB", file, kLargestFile / 1024);
  }
  const std::string text = settings_text(bytes);
  try {
    return read(YAML::Load(text));
  } catch (const YAML::DeepRecursion& error) {
    return fail("{}:{}: not valid YAML: it is nested too deeply", file, line_of(error.mark));
  } catch (const YAML::Exception& error) {
    const std::vector<std::string_view> lines = split_lines(text);
    const size_t line = line_of(error.mark);
    if (line <= lines.size() && lines[line - 1].starts_with('\t')) {
      return fail("{}:{}: not valid YAML: indent with spaces, not with tabs", file, line);
    }
    return fail("{}:{}: not valid YAML: {}", file, line, error.msg);
  }
}

std::string text_of_node(const YAML::Node& node) {
  if (!node.IsDefined() || !node.IsScalar()) {
    return "";
  }
  return node.Scalar();
}

std::string place_of(const YAML::Node& node, std::string_view file) {
  return fmt::format("{}:{}", file, line_of(node.Mark()));
}

}  // namespace gpusleuth
