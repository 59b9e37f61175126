#include "formats/system/socket_table.hpp"

#include <arpa/inet.h>

#include <array>
#include <climits>

#include "base/text.hpp"

namespace gpusleuth {
namespace {

// The kernel prints each four bytes of the address as a number of this machine. Empty for any other text.
std::string address_in(std::string_view digits) {
  constexpr size_t kDigitsPerWord = 8;
  std::array<uint32_t, 4> words{};
  const bool is_ipv4 = digits.size() == kDigitsPerWord;
  if (!is_ipv4 && digits.size() != kDigitsPerWord * words.size()) {
    return "";
  }
  for (size_t at = 0; at * kDigitsPerWord < digits.size(); ++at) {
    const auto word = parse_number<uint32_t>(digits.substr(at * kDigitsPerWord, kDigitsPerWord), 16);
    if (!word) {
      return "";
    }
    words.at(at) = *word;
  }
  if (words == decltype(words)()) {
    if (is_ipv4) {
      return "127.0.0.1";
    }
    return "::1";
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_ipv4 ? AF_INET : AF_INET6, words.data(), text.data(), text.size());
  return from_c_array(text);
}

}  // namespace

std::vector<ListeningSocket> parse_listening_sockets(std::string_view table) {
  constexpr size_t kLocalAddress = 1;
  constexpr size_t kState = 3;
  constexpr size_t kUser = 7;
  constexpr size_t kInode = 9;
  constexpr std::string_view kListens = "0A";
  std::vector<ListeningSocket> sockets;
  for (const std::string_view line : split_lines(table)) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() <= kInode || words[kState] != kListens) {
      continue;
    }
    const auto [digits, port_digits] = cut(words[kLocalAddress], ":");
    const auto port = parse_number<uint16_t>(port_digits, 16);
    const auto inode = parse_number<uint64_t>(words[kInode]);
    if (std::string address = address_in(digits); !address.empty() && port && inode) {
      sockets.push_back({std::move(address), *port, *inode, parse_number<unsigned>(words[kUser]).value_or(UINT_MAX),
                         digits.find_first_not_of('0') == std::string_view::npos});
    }
  }
  return sockets;
}

std::string parse_outward_address(std::string_view trie, std::string_view routes) {
  uint32_t gateway = 0;
  for (const std::string_view line : split_lines(routes)) {
    if (const auto words = split_words(line); words.size() > 2 && words[1] == "00000000" && gateway == 0) {
      gateway = ntohl(parse_number<uint32_t>(words[2], 16).value_or(0));
    }
  }
  std::string nearest;
  uint32_t least_difference = UINT32_MAX;
  std::string leaf;
  for (const std::string_view line : split_lines(trie)) {
    in_addr address{};
    if (contains(line, "|-- ")) {
      leaf = trim(cut(line, "|-- ").second);
    } else if (contains(line, "/32 host LOCAL") && !is_loopback_or_link_local(leaf) &&
               inet_pton(AF_INET, leaf.c_str(), &address) == 1 &&
               (ntohl(address.s_addr) ^ gateway) < least_difference) {
      least_difference = ntohl(address.s_addr) ^ gateway;
      nearest = leaf;
    }
  }
  return nearest;
}

bool is_loopback_or_link_local(std::string_view address) {
  if (address.starts_with("::ffff:")) {
    address = cut(address, "::ffff:").second;
  }
  return address.starts_with("127.") || address.starts_with("169.254.") || address == "::1" ||
         address.starts_with("fe80:");
}

}  // namespace gpusleuth
