#include "launch/output_ring.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

namespace gpusleuth {

// Both counts are totals of bytes since the start. `begun` is ahead of `finished` while the writer copies, which lets a
// reader find out which of the bytes that it fetched were being overwritten.
struct OutputRing::Shared {
  std::atomic<uint64_t> begun;
  std::atomic<uint64_t> finished;
  std::array<char, kCapacity> bytes;
};

OutputRing::OutputRing() {
  // The kernel gives zeros, and no page costs memory before it is written.
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED) {
    shared_ = static_cast<Shared*>(memory);
  }
}

void OutputRing::append(std::string_view bytes) {
  while (shared_ != nullptr && !bytes.empty()) {
    const uint64_t start = shared_->finished;
    const std::string_view part = bytes.substr(0, kCapacity - (start % kCapacity));
    shared_->begun = start + part.size();
    std::atomic_thread_fence(std::memory_order_release);
    std::memcpy(&shared_->bytes.at(start % kCapacity), part.data(), part.size());
    shared_->finished = start + part.size();
    bytes.remove_prefix(part.size());
  }
}

bool OutputRing::fetch(std::string& bytes) {
  bytes.clear();
  if (shared_ == nullptr) {
    return false;
  }
  const auto oldest_kept = [](uint64_t count) { return count - std::min<uint64_t>(count, kCapacity); };
  const uint64_t end = shared_->finished;
  const uint64_t start = std::max(fetched_, oldest_kept(end));
  while (start + bytes.size() < end) {
    const uint64_t at = start + bytes.size();
    bytes.append(&shared_->bytes.at(at % kCapacity), std::min(end - at, kCapacity - (at % kCapacity)));
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  const uint64_t first_intact = std::max(start, oldest_kept(shared_->begun));
  bytes.erase(0, first_intact - start);
  const bool has_lost = first_intact > fetched_;
  fetched_ = end;
  return has_lost;
}

}  // namespace gpusleuth
