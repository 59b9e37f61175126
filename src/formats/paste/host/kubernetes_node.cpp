// A node's capacity and allocatable GPUs, from kubectl describe node or kubectl get node -o yaml.

#include <algorithm>

#include "base/strings/pattern.hpp"
#include "formats/paste/parser_factories.hpp"
#include "model/facts/setup_message.hpp"

namespace gpusleuth::paste {
namespace {

class KubernetesNodeParser final : public Parser {
 public:
  explicit KubernetesNodeParser(OutputSection& output) : Parser(output, "kubectl") {}

  Recognition parse_line(const Line& line) override {
    static const Pattern name(R"(^(?:Name:|kubernetes\.io/hostname[=:]) *([\w.-]{1,253})$)");
    const std::string_view text = line.text;
    if (const Match match = name.find(text)) {
      finish();
      node_ = match[1];
      return possible_if(line.continues);
    }
    if (text.ends_with(':') && !contains(text, ": ")) {
      return read_heading(text, line.continues);
    }
    if (contains(text, ".com/") && read_count(line)) {
      return Recognition::certain;
    }
    return possible_if(line.continues && contains(text, ":"));
  }

  void finish() override {
    const std::map<std::string, Resource> resources = std::exchange(resources_, {});
    const bool offers_any = std::ranges::any_of(
        resources, [](const auto& entry) { return !entry.second.allocatable || entry.second.allocatable->value > 0; });
    for (const auto& [name, resource] : resources) {
      if (!resource.capacity || !resource.allocatable) {
        continue;
      }
      const double allocatable = resource.allocatable->value;
      Evidence from = resource.allocatable->from;
      from.text = fmt::format("{}: capacity {}, allocatable {}", name, resource.capacity->value, allocatable);
      // After a change to MIG or time slicing the old resource stays, with none allocatable.
      if (!offers_any) {
        add_setup_message(host_facts(node_), {SetupFault::none_allocatable, {}, from});
      } else if (allocatable > 0 && allocatable < resource.capacity->value) {
        add_setup_message(host_facts(node_),
                          {SetupFault::fewer_allocatable,
                           {fmt::format("{}", allocatable), fmt::format("{}", resource.capacity->value)},
                           from});
      }
    }
  }

 private:
  enum class List : uint8_t { none, capacity, allocatable, other };

  struct Resource {
    std::optional<Number> capacity;
    std::optional<Number> allocatable;
  };

  Recognition read_heading(std::string_view text, bool continues) {
    if (is_one_of(text, "Capacity: capacity:")) {
      list_ = List::capacity;
    } else if (is_one_of(text, "Allocatable: allocatable:")) {
      list_ = List::allocatable;
    } else {
      list_ = List::other;
      return possible_if(continues);
    }
    return Recognition::possible;
  }

  // Reads a line such as "nvidia.com/gpu: 8".
  bool read_count(const Line& line) {
    constexpr size_t kMostResources = 64;
    static const Pattern count(R"re(^((?:nvidia|amd)\.com/(?:gpu|gpu\.shared|mig-[\w.]{1,32})): +"?(\d{1,6})"?$)re");
    const Match match = count.find(line.text);
    // Through grep the headings are gone, and each capacity is followed by what is allocatable.
    const bool is_through_grep = list_ == List::none && contains(section().command(), "describe no");
    if (!match || !(is_through_grep || list_ == List::capacity || list_ == List::allocatable)) {
      return false;
    }
    const Resource known = resources_[match.text(1)];
    // A count that comes again is the next node's.
    if ((known.capacity && known.allocatable) || resources_.size() > kMostResources) {
      finish();
    }
    Resource& resource = resources_[match.text(1)];
    const Number number{match.number(2).value_or(0), line.evidence()};
    if (list_ == List::capacity || (is_through_grep && !resource.capacity)) {
      resource.capacity = number;
    } else {
      resource.allocatable = number;
    }
    host_facts(node_);
    return true;
  }

  std::string node_;
  List list_ = List::none;  // that the last heading opened
  std::map<std::string, Resource> resources_;
};

}  // namespace

std::unique_ptr<Parser> make_kubernetes_node_parser(OutputSection& section) {
  return std::make_unique<KubernetesNodeParser>(section);
}

}  // namespace gpusleuth::paste
