find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tl-expected REQUIRED)
find_path(CEREAL_INCLUDE_DIR cereal/cereal.hpp REQUIRED)

# Only the header: the library is loaded at run time.
find_path(RDKAFKA_INCLUDE_DIR librdkafka/rdkafka.h REQUIRED)
add_library(rdkafka_headers INTERFACE)
target_include_directories(rdkafka_headers SYSTEM INTERFACE ${RDKAFKA_INCLUDE_DIR})

# Debian has no static {fmt}; src/base/fmt_library.cpp compiles it once.
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
add_library(fmt_headers INTERFACE)
target_include_directories(fmt_headers SYSTEM INTERFACE ${FMT_INCLUDE_DIR})

# The archives come first, so that the binary needs nothing but glibc on the machine it is copied to.
find_library(DEFLATE_LIBRARY NAMES libdeflate.a deflate REQUIRED)
find_library(YAML_CPP_LIBRARY NAMES libyaml-cpp.a yaml-cpp REQUIRED)
find_library(ARCHIVE_LIBRARY NAMES libarchive.a archive REQUIRED)
find_library(PUGIXML_LIBRARY NAMES libpugixml.a pugixml REQUIRED)
find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
find_library(ZSTD_LIBRARY NAMES libzstd.a zstd REQUIRED)
find_library(SSL_LIBRARY NAMES libssl.a ssl REQUIRED)
find_library(CRYPTO_LIBRARY NAMES libcrypto.a crypto REQUIRED)
find_library(NGHTTP2_LIBRARY NAMES libnghttp2.a nghttp2 REQUIRED)
find_library(CRYPT_LIBRARY NAMES libcrypt.a crypt REQUIRED)
find_library(ZLIB_LIBRARY NAMES libz.a z REQUIRED)

# From mid 2023 RE2 needs dozens of Abseil's libraries.
pkg_check_modules(RE2 REQUIRED re2)
list(FILTER RE2_STATIC_LIBRARIES EXCLUDE REGEX "^(pthread|m|rt|dl)$")
set(re2_archives)
foreach(name IN LISTS RE2_STATIC_LIBRARIES)
  find_library(RE2_NEEDS_${name} NAMES lib${name}.a ${name} HINTS ${RE2_STATIC_LIBRARY_DIRS} REQUIRED)
  list(APPEND re2_archives ${RE2_NEEDS_${name}})
endforeach()
list(JOIN re2_archives "," re2_archives)
set(RE2_ARCHIVES "$<LINK_GROUP:RESCAN,${re2_archives}>")
