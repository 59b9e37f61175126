#include "formats/traces/torch_event.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "model/jobs/code_location.hpp"

namespace gpusleuth {
namespace {

using NameKind = ProfileName::Kind;

struct Category {
  std::string_view name;
  NameKind kind;
  GpuActivity::Kind work{};
};

// Those with a capital were written until 2021.
constexpr auto kCategories = std::to_array<Category>({
    {"python_function", NameKind::python},
    {"cpu_op", NameKind::operation},
    {"Operator", NameKind::operation},
    {"user_annotation", NameKind::annotation},
    {"cuda_runtime", NameKind::gpu_call},
    {"cuda_driver", NameKind::gpu_call},
    {"xpu_runtime", NameKind::gpu_call},
    {"xpu_driver", NameKind::gpu_call},
    {"Runtime", NameKind::gpu_call},
    {"overhead", NameKind::gpu_call},
    {"kernel", NameKind::gpu_work, GpuActivity::Kind::kernel},
    {"Kernel", NameKind::gpu_work, GpuActivity::Kind::kernel},
    {"gpu_memset", NameKind::gpu_work, GpuActivity::Kind::memset},
    {"Memset", NameKind::gpu_work, GpuActivity::Kind::memset},
    {"gpu_memcpy", NameKind::gpu_work, GpuActivity::Kind::device_copy},
    {"Memcpy", NameKind::gpu_work, GpuActivity::Kind::device_copy},
});

GpuActivity::Kind kind_of_copy(std::string_view name) {
  if (!contains_any(name, "HtoD|DtoH|HtoA|AtoH|HostToDevice|DeviceToHost")) {
    return GpuActivity::Kind::device_copy;
  }
  if (contains(name, "Pageable")) {
    return GpuActivity::Kind::pageable_copy;
  }
  return GpuActivity::Kind::host_copy;
}

// Empty if the stack has no frame of the user's.
std::string_view innermost_users_frame(std::string_view call_stack) {
  for (const std::string_view frame : split(call_stack, ';')) {
    if (contains(frame, "): ") && is_user_code(cut(frame, "(").first)) {
      return frame;
    }
  }
  return {};
}

}  // namespace

void TorchEvent::clear() {
  for (std::string* text : {&phase, &category, &name, &process, &thread, &call_stack}) {
    text->clear();
  }
  start = duration = std::nullopt;
  device = std::nullopt;
  correlation = 0;
  grid = block = {};
}

TorchEventConverter::LaunchSize TorchEventConverter::size_of(const TorchEvent& event) {
  Dimensions grid = event.grid;
  // This call, which AMD's libraries use, counts a grid in threads.
  if (event.name == "hipExtModuleLaunchKernel") {
    for (size_t axis = 0; axis < grid.size(); ++axis) {
      if (event.block.at(axis) > 0 && std::fmod(grid.at(axis), event.block.at(axis)) == 0) {
        grid.at(axis) /= event.block.at(axis);
      }
    }
  }
  return {count_blocks(grid), count_threads(event.block)};
}

void TorchEventConverter::add_gpu_work(const TorchEvent& event, GpuActivity::Kind kind, Nanoseconds start,
                                       Nanoseconds end) {
  const auto launch = launch_sizes_.extract(event.correlation);
  LaunchSize size = size_of(event);
  if (launch) {
    size = launch.mapped();
  }
  if (kind == GpuActivity::Kind::device_copy) {
    kind = kind_of_copy(event.name);
  }
  builder_.add(event.device.value_or(parse_number<unsigned>(event.process).value_or(0)),
               {.start = start,
                .end = end,
                .name = builder_.name(NameKind::gpu_work, event.name),
                .correlation = event.correlation,
                .blocks = size.blocks,
                .kind = kind,
                .block_threads = size.block_threads});
}

void TorchEventConverter::add(const TorchEvent& event) {
  if (event.phase != "X" || !event.start || !event.duration) {
    return;
  }
  std::string_view category_name = event.category;
  // Before Kineto, the profiler wrote no categories.
  if (event.process == "CPU functions") {
    category_name = "cpu_op";
  }
  const auto* const category = std::ranges::find(kCategories, category_name, &Category::name);
  if (category == kCategories.end()) {
    if (is_one_of(category_name, "mtia_runtime mtia_ccp_events hpu_op glow_runtime privateuse1_runtime")) {
      has_other_accelerator_ = true;
    }
    return;
  }
  const Nanoseconds end = *event.start + *event.duration;
  if (category->kind == NameKind::gpu_work) {
    add_gpu_work(event, category->work, *event.start, end);
    return;
  }
  if (category->kind == NameKind::gpu_call && event.grid[0] > 0 && event.correlation != 0 && !builder_.is_full()) {
    launch_sizes_[event.correlation] = size_of(event);
  }
  const uint64_t thread = std::hash<std::string>()(event.thread);
  if (const std::string_view frame = innermost_users_frame(event.call_stack); !frame.empty()) {
    builder_.profile().has_exact_lines = true;
    builder_.add(0, thread, {*event.start, end, builder_.name(NameKind::python, frame)});
  }
  NameKind kind = category->kind;
  std::string_view name = event.name;
  if (kind == NameKind::python) {
    // A built-in method is named with its object's address.
    name = cut(name, " at 0x").first;
  } else if (name.starts_with("ProfilerStep#")) {
    kind = NameKind::annotation;
  }
  HostSpan span{*event.start, end, builder_.name(kind, name)};
  if (kind == NameKind::gpu_call) {
    span.correlation = event.correlation;
  }
  builder_.add(0, thread, span);
}

}  // namespace gpusleuth
