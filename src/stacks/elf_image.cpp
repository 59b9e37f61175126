#include "stacks/elf_image.hpp"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "base/system/fd.hpp"
#include "base/text.hpp"

namespace gpusleuth::stacks {
namespace {

constexpr unsigned kMostTableEntries = 1024;  // of segments, sections, dynamic tags and one hash chain
constexpr uint32_t kMostSymbols = 100'000;

template <class T>
std::optional<T> read_at(const Fd& file, uint64_t offset) {
  T value{};
  if (pread(file.get(), &value, sizeof value, static_cast<off_t>(offset)) != sizeof value) {
    return std::nullopt;
  }
  return value;
}

}  // namespace

std::optional<ElfImage> ElfImage::at(ProcessMemory& memory, Address start) {
  const auto header = memory.get<Elf64_Ehdr>(start);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
      header->e_phnum > kMostTableEntries) {
    return std::nullopt;
  }
  ElfImage image(memory);
  std::optional<Address> first_byte;
  std::optional<Address> dynamic_table;
  for (unsigned index = 0; index < header->e_phnum; ++index) {
    const auto segment = memory.get<Elf64_Phdr>(start + header->e_phoff + index * sizeof(Elf64_Phdr));
    if (!segment) {
      return std::nullopt;
    }
    if (segment->p_type == PT_LOAD && !first_byte) {
      first_byte = segment->p_vaddr - segment->p_offset;
    } else if (segment->p_type == PT_DYNAMIC) {
      dynamic_table = segment->p_vaddr;
    }
  }
  if (!first_byte) {
    return std::nullopt;
  }
  image.bias_ = start - *first_byte;
  if (dynamic_table) {
    image.read_dynamic_table(image.bias_ + *dynamic_table);
  }
  return image;
}

void ElfImage::read_dynamic_table(Address table) {
  for (unsigned index = 0; index < kMostTableEntries; ++index) {
    const auto entry = memory_->get<Elf64_Dyn>(table + index * sizeof(Elf64_Dyn));
    if (!entry || entry->d_tag == DT_NULL) {
      return;
    }
    // glibc adds the bias to these entries when it loads the image, and musl does not.
    Address address = entry->d_un.d_ptr;
    if (address < bias_) {
      address += bias_;
    }
    if (entry->d_tag == DT_SYMTAB) {
      symbols_ = address;
    } else if (entry->d_tag == DT_STRTAB) {
      names_ = address;
    } else if (entry->d_tag == DT_GNU_HASH) {
      gnu_hash_ = address;
    } else if (entry->d_tag == DT_HASH) {
      old_hash_ = address;
    }
  }
}

std::optional<Address> ElfImage::symbol(std::string_view name) const {
  if (gnu_hash_ != 0) {
    return find_by_gnu_hash(name);
  }
  return find_among_all(name);
}

std::optional<Address> ElfImage::symbol_if_named(uint32_t index, std::string_view name) const {
  const auto entry = memory_->get<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
  if (!entry || entry->st_shndx == SHN_UNDEF ||
      memory_->bytes(names_ + entry->st_name, name.size() + 1) != std::string(name) + '\0') {
    return std::nullopt;
  }
  return bias_ + entry->st_value;
}

std::optional<Address> ElfImage::find_by_gnu_hash(std::string_view name) const {
  struct Header {
    uint32_t buckets;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t filter_shift;
  };
  const auto header = memory_->get<Header>(gnu_hash_);
  if (!header || header->buckets == 0) {
    return std::nullopt;
  }
  uint32_t hash = 5381;
  for (const char letter : name) {
    hash = hash * 33 + static_cast<unsigned char>(letter);
  }
  const Address buckets = gnu_hash_ + sizeof(Header) + header->filter_words * sizeof(uint64_t);
  const Address chains = buckets + header->buckets * sizeof(uint32_t);
  const uint32_t first = memory_->get<uint32_t>(buckets + hash % header->buckets * sizeof(uint32_t)).value_or(0);
  if (first == 0) {
    return std::nullopt;
  }
  for (uint32_t index = first; index - first < kMostTableEntries; ++index) {
    if (const auto address = symbol_if_named(index, name)) {
      return address;
    }
    // The lowest bit marks the last symbol of a chain.
    if (memory_->get<uint32_t>(chains + (index - header->first_symbol) * sizeof(uint32_t)).value_or(1) % 2 == 1) {
      break;
    }
  }
  return std::nullopt;
}

std::optional<Address> ElfImage::find_among_all(std::string_view name) const {
  // The second word of the older kind of hash table is the number of symbols.
  const uint32_t count = memory_->get<uint32_t>(old_hash_ + sizeof(uint32_t)).value_or(0);
  for (uint32_t index = 0; index < std::min(count, kMostSymbols); ++index) {
    if (const auto address = symbol_if_named(index, name)) {
      return address;
    }
  }
  return std::nullopt;
}

std::optional<Address> ElfImage::section(const std::string& path, std::string_view name) const {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  if (!header || header->e_shnum > kMostTableEntries) {
    return std::nullopt;
  }
  const auto section_at = [&](unsigned index) {
    return read_at<Elf64_Shdr>(file, header->e_shoff + index * sizeof(Elf64_Shdr)).value_or(Elf64_Shdr{});
  };
  const uint64_t names = section_at(header->e_shstrndx).sh_offset;
  for (unsigned index = 0; index < header->e_shnum; ++index) {
    const Elf64_Shdr entry = section_at(index);
    const auto found = read_at<std::array<char, 32>>(file, names + entry.sh_name);
    if (found && from_c_array(*found) == name) {
      return bias_ + entry.sh_addr;
    }
  }
  return std::nullopt;
}

}  // namespace gpusleuth::stacks
