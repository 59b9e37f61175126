# The unit tests run the fuzzer's targets too, on samples that are cut and damaged.
add_library(fuzz_targets STATIC fuzz/targets.cpp)
target_include_directories(fuzz_targets PUBLIC fuzz)
target_link_libraries(fuzz_targets PUBLIC fleet intake stacks PRIVATE ${ZSTD_LIBRARY})
if(GPUSLEUTH_FUZZ)
  # The rest of those layers takes minutes to compile, and parses nothing by hand.
  target_sources(fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/src/client/url.cpp
                                      ${PROJECT_SOURCE_DIR}/src/acting/node_record.cpp)
else()
  target_link_libraries(fuzz_targets PRIVATE acting)
endif()

# Only the fuzz preset can link this. The others give the linter its compile command.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cpp)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
if(GPUSLEUTH_FUZZ)
  return()
endif()

find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY NAMES librapidcheck.a rapidcheck REQUIRED)

# NVIDIA's own headers, which scripts/test installs from their packages nvidia-nvml-dev and nvidia-cuda-runtime.
file(GLOB nvml_folders ${PROJECT_SOURCE_DIR}/build/venv/lib/python3*/site-packages/nvidia/*/include)
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${nvml_folders} NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${nvml_folders} NO_DEFAULT_PATH NO_CACHE REQUIRED)

file(GLOB fake_files CONFIGURE_DEPENDS fakes/nvml/*.cpp)
add_library(fake_nvml SHARED ${fake_files})
target_include_directories(fake_nvml SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
target_compile_definitions(fake_nvml PRIVATE NVML_NO_UNVERSIONED_FUNC_DEFS FAKE_GPU_MODELS="${CMAKE_CURRENT_SOURCE_DIR}/fakes/gpus")
target_link_libraries(fake_nvml PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fakes)

add_library(fake_cuda SHARED fakes/cuda.cpp)
target_include_directories(fake_cuda SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
target_link_libraries(fake_cuda PRIVATE nlohmann_json::nlohmann_json)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY fakes)

add_library(c11_threads SHARED EXCLUDE_FROM_ALL fakes/c11_threads.cpp)
if(GPUSLEUTH_SANITIZE_THREADS)
  # Only librdkafka calls it, and that is loaded later.
  target_link_options(gpusleuth PRIVATE LINKER:--no-as-needed)
  target_link_libraries(gpusleuth PRIVATE c11_threads)
endif()

file(GLOB_RECURSE unit_files CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_files})
compile_together(unit_tests FILES ${unit_files} APART analysis inputs sources)
# clang-tidy looks for its settings beside the generated units.
configure_file(.clang-tidy .clang-tidy COPYONLY)
target_include_directories(unit_tests PRIVATE unit)
target_include_directories(unit_tests SYSTEM PRIVATE ${NVML_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
target_compile_definitions(unit_tests PRIVATE FAKE_NVML_LIBRARY="$<TARGET_FILE:fake_nvml>"
                           FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
# The tests' own speed does not matter, and their compile time does.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE cli fuzz_targets GTest::gmock_main ${RAPIDCHECK_LIBRARY} ${DEFLATE_LIBRARY})
target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h> <fmt/core.h> <tl/expected.hpp> <chrono> <deque>)
add_dependencies(unit_tests fake_nvml)

include(GoogleTest)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 120)
