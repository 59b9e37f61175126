#include "model/readings/device_selector.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

Result<std::vector<unsigned>> parse_ids(std::string_view text) {
  constexpr unsigned kHighestId = 4095;
  std::vector<unsigned> ids;
  for (const std::string_view piece : split(text, ',')) {
    const auto [from, to] = cut(piece, "-");
    const auto first = parse_number<unsigned>(from);
    auto last = first;
    if (contains(piece, "-")) {
      last = parse_number<unsigned>(to);
    }
    if (!first || !last || *first > *last || *last > kHighestId) {
      return fail("'{}' is not an index or a range; write f, g, i, g:0,2-4, i:1, g+i or 0,1", trim(piece));
    }
    for (unsigned id = *first; id <= *last; ++id) {
      ids.push_back(id);
    }
  }
  return ids;
}

}  // namespace

Result<DeviceSelector> DeviceSelector::parse(std::string_view text) {
  text = trim(text);
  DeviceSelector selector;
  if (text == "f" || text == "all") {
    return selector;
  }
  if (!text.starts_with('g') && !text.starts_with('i')) {
    return parse_ids(text).map([&](std::vector<unsigned> ids) {
      selector.gpus_ = std::move(ids);
      return selector;
    });
  }
  selector.flexible_ = false;
  selector.gpus_.reset();
  for (const std::string_view part : split(text, '+')) {
    const auto [letter, list] = cut(trim(part), ":");
    Ids& target = letter == "g" ? selector.gpus_ : selector.instances_;
    if ((letter != "g" && letter != "i") || target) {
      return fail("'{}' is not a selector; g and i may each appear only once, as in g:0,2-4+i", part);
    }
    target.emplace();
    if (contains(part, ":")) {
      auto ids = parse_ids(list);
      if (!ids) {
        return fail(ids.error());
      }
      target = std::move(*ids);
    }
  }
  return selector;
}

bool DeviceSelector::holds(const Ids& ids, std::optional<unsigned> id) {
  return ids && (ids->empty() || (id && std::ranges::find(*ids, *id) != ids->end()));
}

bool DeviceSelector::shows_whole(const Gpu& gpu) const {
  return holds(gpus_, gpu.index) && (!flexible_ || gpu.instances.empty());
}

bool DeviceSelector::shows(const Gpu& gpu, const GpuInstance& instance) const {
  if (flexible_) {
    return holds(gpus_, gpu.index);
  }
  return holds(instances_, instance.entity);
}

bool DeviceSelector::concerns(const Gpu& gpu) const {
  // A GPU that is down has no instances left to be selected by, and must not vanish unnoticed.
  return holds(gpus_, gpu.index) || (instances_ && is_down(gpu.state)) ||
         std::ranges::any_of(gpu.instances, [&](const GpuInstance& instance) { return shows(gpu, instance); });
}

Status DeviceSelector::check(const std::vector<Gpu>& gpus) const {
  for (const unsigned id : gpus_.value_or(std::vector<unsigned>())) {
    if (std::ranges::none_of(gpus, [&](const Gpu& gpu) { return gpu.index == id; })) {
      return fail("--devices lists GPU {}, which this machine does not have", id);
    }
  }
  for (const unsigned id : instances_.value_or(std::vector<unsigned>())) {
    const auto has_it = [&](const Gpu& gpu) {
      return std::ranges::find(gpu.instances, id, &GpuInstance::entity) != gpu.instances.end();
    };
    if (std::ranges::none_of(gpus, has_it)) {
      return fail("--devices lists instance {}, which this machine does not have", id);
    }
  }
  return {};
}

}  // namespace gpusleuth
