#include "stacks/interpreter.hpp"

#include <algorithm>

namespace gpusleuth::stacks {
namespace {

constexpr size_t kMostThreads = 32'768;
constexpr unsigned kAttempts = 4;

}  // namespace

std::optional<std::vector<PythonThread>> Interpreter::read_threads() {
  const auto states = list_threads();
  if (!states) {
    return std::nullopt;
  }
  std::vector<std::optional<std::vector<CodeLocation>>> stacks;
  stacks.reserve(states->size());
  for (const ThreadState& state : *states) {
    stacks.push_back(read_stack(state));
  }
  // What was read of a thread that has ended meanwhile may be another's, or nothing.
  auto remaining = list_threads();
  if (!remaining) {
    return std::nullopt;
  }
  std::ranges::sort(*remaining, {}, &ThreadState::address);
  std::vector<PythonThread> threads;
  for (size_t index = 0; index < states->size(); ++index) {
    const ThreadState& state = (*states)[index];
    const auto found = std::ranges::lower_bound(*remaining, state.address, {}, &ThreadState::address);
    if (found == remaining->end() || *found != state) {
      continue;
    }
    if (!stacks[index]) {
      return std::nullopt;
    }
    threads.push_back({state.native_id, state.is_main, std::move(*stacks[index])});
  }
  return threads;
}

std::optional<MainThreadSample> Interpreter::read_main_thread() {
  const bool is_known = main_thread_ && is_still_main(*main_thread_);
  if (!is_known && !list_threads()) {
    return std::nullopt;
  }
  if (!main_thread_) {
    // A program that embeds Python may have ended the thread that set it up.
    return MainThreadSample();
  }
  auto frames = read_stack(*main_thread_);
  if (!frames) {
    return std::nullopt;
  }
  return MainThreadSample{std::move(*frames), holds_gil(*main_thread_),
                          memory_.get<int32_t>(collector_state_of(*main_thread_)).value_or(0) != 0};
}

Address Interpreter::gil_state_of(const ThreadState& thread) const {
  if (layout().gil_holder != 0) {
    return runtime_.address + layout().gil_holder;
  }
  return thread.address + layout().thread_status;
}

Address Interpreter::collector_state_of(const ThreadState& thread) const {
  return thread.interpreter + layout().collector + layout().collector_is_running;
}

bool Interpreter::holds_gil(const ThreadState& thread) {
  constexpr uint32_t kActive = 16;  // a bit of the thread's status
  const Address state = gil_state_of(thread);
  if (layout().gil_holder != 0) {
    return memory_.get<Address>(state) == thread.address && memory_.get<int32_t>(state + sizeof(Address)) == 1;
  }
  return (memory_.get<uint32_t>(state).value_or(0) & kActive) != 0;
}

std::optional<std::string> Interpreter::read_environment() {
  constexpr size_t kMostVariables = 4096;
  constexpr size_t kLongestVariable = 256;  // a longer one is cut
  memory_.refresh();
  const auto list = memory_.get<Address>(runtime_.environment);
  if (!list) {
    return std::nullopt;
  }
  std::string text;
  for (size_t index = 0; index < kMostVariables; ++index) {
    const Address variable = memory_.get<Address>(*list + (index * sizeof(Address))).value_or(0);
    if (variable == 0) {
      break;
    }
    for (size_t at = 0; at < kLongestVariable; ++at) {
      const char next = memory_.get<char>(variable + at).value_or('\0');
      if (next == '\0') {
        break;
      }
      text += next;
    }
    text += '\0';
  }
  return text;
}

// The main thread comes first, and then the others by age.
std::optional<std::vector<Interpreter::ThreadState>> Interpreter::list_threads() {
  for (unsigned attempt = 1; attempt <= kAttempts; ++attempt) {
    if (auto threads = walk_thread_list()) {
      return threads;
    }
  }
  return std::nullopt;
}

std::optional<std::vector<Interpreter::ThreadState>> Interpreter::walk_thread_list() {
  const auto word_at = [&](Address address) {
    memory_.prefetch(address, sizeof(uint64_t));
    return memory_.get<uint64_t>(address).value_or(0);
  };
  memory_.refresh();
  main_thread_.reset();
  const Address interpreter = word_at(runtime_.address + layout().runtime_main_interpreter);
  std::vector<ThreadState> threads;
  Address previous = 0;
  for (Address thread = word_at(interpreter + layout().threads_head); thread != 0;
       thread = word_at(thread + layout().thread_next)) {
    if (threads.size() == kMostThreads || word_at(thread + layout().thread_interpreter) != interpreter ||
        word_at(thread + layout().thread_previous) != previous) {
      return std::nullopt;
    }
    threads.push_back({.address = thread, .interpreter = interpreter, .id = word_at(thread + layout().thread_id)});
    if (layout().thread_native_id != 0) {
      threads.back().native_id = static_cast<unsigned>(word_at(thread + layout().thread_native_id));
    }
    previous = thread;
  }
  if (threads.empty()) {
    return std::nullopt;
  }
  // Up to 3.11 a thread that is being started has its creator's id, so the oldest with the id is the main one.
  std::ranges::reverse(threads);
  const auto main =
      std::ranges::find(threads, word_at(runtime_.address + layout().runtime_main_thread_id), &ThreadState::id);
  if (main != threads.end()) {
    main->is_main = true;
    main_thread_ = *main;
    std::rotate(threads.begin(), main, main + 1);
  }
  return threads;
}

bool Interpreter::is_still_main(const ThreadState& thread) {
  const std::array<std::pair<Address, uint64_t>, 4> expected{{
      {runtime_.address + layout().runtime_main_interpreter, thread.interpreter},
      {runtime_.address + layout().runtime_main_thread_id, thread.id},
      {thread.address + layout().thread_interpreter, thread.interpreter},
      {thread.address + layout().thread_id, thread.id},
  }};
  for (const auto& [address, value] : expected) {
    memory_.prefetch(address, sizeof value);
  }
  // read_main_thread() needs these two next.
  memory_.prefetch(gil_state_of(thread), 2 * sizeof(Address));
  memory_.prefetch(collector_state_of(thread), sizeof(int32_t));
  memory_.refresh();
  return std::ranges::all_of(expected,
                             [&](const auto& word) { return memory_.get<uint64_t>(word.first) == word.second; });
}

std::optional<std::vector<CodeLocation>> Interpreter::read_stack(const ThreadState& thread) {
  for (unsigned attempt = 1; attempt <= kAttempts; ++attempt) {
    const auto frames = walker_.read(thread.address);
    if (!frames) {
      continue;
    }
    auto located = codes_.locate(std::span(*frames).last(std::min(frames->size(), kDeepestPythonStack)));
    // While a process imports modules, every attempt can meet new code. The outer frames are then the best we have.
    if (located && (located->is_whole || (attempt == kAttempts && !located->frames.empty()))) {
      return std::move(located->frames);
    }
  }
  return std::nullopt;
}

}  // namespace gpusleuth::stacks
