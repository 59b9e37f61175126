# Parsing these is most of a small file's compile time.
foreach(name IN ITEMS common_headers small_code_headers)
  add_library(${name} OBJECT base/error.cpp)
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE fmt_headers tl::expected Threads::Threads)
  target_precompile_headers(${name} PRIVATE <fmt/core.h> <tl/expected.hpp> <algorithm> <array> <charconv> <chrono> <cmath>
                            <deque> <functional> <map> <memory> <optional> <set> <span> <string> <vector>)
endforeach()
# It halves the code of a layer that takes little time, and every command maps most of such a layer's pages.
set(small_code $<$<CONFIG:Release>:-Os>)
target_compile_options(small_code_headers PRIVATE ${small_code})

# One library a folder. Each links only what it may use, and docs/architecture.md says why.
function(add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 LAYER "SMALL_CODE" "" "USES;LIBRARIES;APART")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER files EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${files})
  compile_together(${name} FILES ${files} APART ${LAYER_APART})
  target_link_libraries(${name} PUBLIC ${LAYER_USES} PRIVATE ${LAYER_LIBRARIES})

  if(LAYER_SMALL_CODE)
    target_compile_options(${name} PRIVATE ${small_code})
    target_precompile_headers(${name} REUSE_FROM small_code_headers)
  else()
    target_precompile_headers(${name} REUSE_FROM common_headers)
  endif()

  # Linked whole and alone, a layer that calls above itself fails here. The tests build these.
  if(GPUSLEUTH_TESTS AND NOT GPUSLEUTH_SANITIZE)
    add_executable(${name}_links_alone ${PROJECT_SOURCE_DIR}/tests/empty_main.cpp)
    target_link_libraries(${name}_links_alone PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${name}>")
    target_link_options(${name}_links_alone PRIVATE LINKER:--export-dynamic,--exclude-libs,libarchive.a)
  endif()
endfunction()

add_layer(base USES fmt_headers tl::expected Threads::Threads LIBRARIES nlohmann_json::nlohmann_json Boost::headers
          ${RE2_ARCHIVES})
target_include_directories(base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS GPUSLEUTH_VERSION="${PROJECT_VERSION}")
set_source_files_properties(base/fmt_library.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

add_layer(model USES base LIBRARIES nlohmann_json::nlohmann_json)
add_layer(formats APART paste series USES model LIBRARIES nlohmann_json::nlohmann_json Boost::headers ${PUGIXML_LIBRARY} ${YAML_CPP_LIBRARY})
add_layer(sources USES formats LIBRARIES ${CMAKE_DL_LIBS})
target_include_directories(sources SYSTEM PRIVATE ${CEREAL_INCLUDE_DIR})
add_layer(probes SMALL_CODE USES formats LIBRARIES ${CMAKE_DL_LIBS})
add_layer(stacks USES model)
add_layer(analysis APART profile USES model)
target_include_directories(analysis SYSTEM PUBLIC ${CEREAL_INCLUDE_DIR})
add_layer(doctor SMALL_CODE USES model)
add_layer(diagnosis USES analysis doctor)
add_layer(store USES formats LIBRARIES nlohmann_json::nlohmann_json ${ARCHIVE_LIBRARY} ${ZLIB_LIBRARY}
          ${SQLITE_LIBRARY} ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
# libarchive's tar writer shares a file with a table of all its formats, which would need four more libraries.
target_link_options(store INTERFACE LINKER:--gc-sections)
add_layer(intake USES store diagnosis LIBRARIES Boost::headers ${ZLIB_LIBRARY})
add_layer(outputs USES model LIBRARIES nlohmann_json::nlohmann_json)
include(${PROJECT_SOURCE_DIR}/cmake/Page.cmake)
set_source_files_properties(outputs/page/page_html.cpp PROPERTIES COMPILE_DEFINITIONS GPUSLEUTH_PAGE="${PAGE_FILE}"
                            OBJECT_DEPENDS ${PAGE_FILE})
set(runbook ${PROJECT_SOURCE_DIR}/docs/alerts.md)
set_source_files_properties(outputs/page/runbook.cpp PROPERTIES COMPILE_DEFINITIONS GPUSLEUTH_RUNBOOK="${runbook}"
                            OBJECT_DEPENDS ${runbook})
add_layer(views USES analysis LIBRARIES nlohmann_json::nlohmann_json)
add_layer(terminal SMALL_CODE USES model LIBRARIES nlohmann_json::nlohmann_json)
add_layer(server USES outputs formats LIBRARIES Boost::headers ${DEFLATE_LIBRARY} ${CRYPT_LIBRARY} ${SSL_LIBRARY}
          ${CRYPTO_LIBRARY} ${ZLIB_LIBRARY} ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
add_layer(client SMALL_CODE USES base LIBRARIES Boost::headers ${NGHTTP2_LIBRARY} ${SSL_LIBRARY} ${CRYPTO_LIBRARY} ${ZLIB_LIBRARY}
          ${ZSTD_LIBRARY} rdkafka_headers ${CMAKE_DL_LIBS})
add_layer(trackers SMALL_CODE USES client model LIBRARIES nlohmann_json::nlohmann_json Boost::headers)
add_layer(launch SMALL_CODE USES base)
add_layer(fleet USES diagnosis formats outputs LIBRARIES nlohmann_json::nlohmann_json)
add_layer(gather USES fleet client intake LIBRARIES nlohmann_json::nlohmann_json)
add_layer(acting SMALL_CODE USES gather LIBRARIES nlohmann_json::nlohmann_json)
add_layer(agent USES fleet sources probes diagnosis intake outputs stacks launch client)
set(hook ${CMAKE_CURRENT_SOURCE_DIR}/agent/jobs/timeline_hook)
set_source_files_properties(agent/jobs/timeline_folder.cpp PROPERTIES COMPILE_DEFINITIONS GPUSLEUTH_HOOK="${hook}"
                            OBJECT_DEPENDS "${hook}/sitecustomize.py;${hook}/capture.py")
add_layer(cli SMALL_CODE USES acting agent gather server trackers terminal views LIBRARIES CLI11::CLI11 nlohmann_json::nlohmann_json)

# Of the many copies of a template's code, the linker keeps the first. With the layers that every command uses in front,
# that code lies among theirs, and a command maps about 1 MiB less of the binary.
set(shared_layers base model intake diagnosis analysis formats outputs doctor)
list(TRANSFORM shared_layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
add_library(main OBJECT cli/main.cpp)
target_compile_options(main PRIVATE ${small_code})
target_precompile_headers(main REUSE_FROM small_code_headers)
target_link_libraries(main PRIVATE cli CLI11::CLI11)
add_executable(gpusleuth ${shared_layers} $<TARGET_OBJECTS:main>)
target_link_libraries(gpusleuth PRIVATE cli)
if(NOT GPUSLEUTH_SANITIZE AND NOT GPUSLEUTH_SANITIZE_THREADS)
  target_link_options(gpusleuth PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--gc-sections,--exclude-libs,ALL,-z,relro,-z,now)
  # Packed relocations keep 0.7 MiB out of every process. They need glibc 2.36 and a linker that knows it.
  if(NOT CMAKE_CROSSCOMPILING AND NOT GPUSLEUTH_PORTABLE_ENV)
    include(CheckCXXSourceRuns)
    set(CMAKE_REQUIRED_LINK_OPTIONS -pie LINKER:-z,pack-relative-relocs,--fatal-warnings)
    set(CMAKE_REQUIRED_FLAGS -fPIE)
    check_cxx_source_runs("int a; int* b = &a; int main() { return *b; }" GPUSLEUTH_PACKS_RELOCATIONS)
  endif()
  if(GPUSLEUTH_PACKS_RELOCATIONS)
    target_link_options(gpusleuth PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endif()
if(GPUSLEUTH_OUTPUT_DIR)
  set_target_properties(gpusleuth PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${GPUSLEUTH_OUTPUT_DIR})
endif()
install(TARGETS gpusleuth)
