#pragma once

#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/system/fd.hpp"

namespace gpusleuth::stacks {

// An address in the other process.
using Address = uint64_t;

// The process that is read, and the way to its memory.
struct RemoteProcess {
  // Without an open /proc/PID/mem, it is read with process_vm_readv and our own rights.
  RemoteProcess(unsigned process_id, Fd memory_file = {})
      : pid(process_id), memory(std::make_shared<const Fd>(std::move(memory_file))) {}

  unsigned pid;
  std::shared_ptr<const Fd> memory;  // never null
};

// Fails with EPERM or ESRCH if the process's memory cannot be read at all.
Status check_access(const RemoteProcess& process);

// A copy of parts of another process's memory, in small blocks. A block is fetched when it is first read, and stays as
// it was until refresh(). The process runs on meanwhile, so two blocks may be from different moments.
class ProcessMemory {
 public:
  // In which order of addresses the blocks are copied.
  enum class Order : uint8_t { ascending, descending };

  explicit ProcessMemory(RemoteProcess process) : process_(std::move(process)) {}

  // False if a part of the range is not mapped, or the process cannot be read.
  [[nodiscard]] bool read(Address address, std::span<char> out);

  // The caller bounds the size.
  std::optional<std::string> bytes(Address address, size_t size);

  template <class T>
  std::optional<T> get(Address address) {
    T value{};
    if (!read(address, {reinterpret_cast<char*>(&value), sizeof value})) {
      return std::nullopt;
    }
    return value;
  }

  // Asks for the range to be fetched by the next refresh().
  void prefetch(Address address, size_t size);

  // Forgets all that was fetched, and fetches what prefetch() asked for, normally in one system call.
  void refresh(Order order = Order::ascending);

 private:
  static constexpr Address kBlockSize = 2048;  // divides every page size

  struct Block {
    std::array<char, kBlockSize> data;
    bool is_fetched = false;
    bool is_wanted = false;
  };

  Block& block_at(Address start);
  void add_to_batch(Address start, Block& block);
  void fetch_batch();

  RemoteProcess process_;
  std::map<Address, Block> blocks_;
  Block* latest_ = nullptr;  // saves most lookups
  Address latest_start_ = 0;

  // The system call that is being put together. These are members only to keep their capacity.
  std::vector<Block*> batch_;
  std::vector<iovec> local_;
  std::vector<iovec> remote_;
};

}  // namespace gpusleuth::stacks
