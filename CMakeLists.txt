cmake_minimum_required(VERSION 3.25)
project(gpusleuth VERSION 0.1.0 LANGUAGES CXX)

option(GPUSLEUTH_TESTS "Build the unit tests and the fake hardware" OFF)
option(GPUSLEUTH_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GPUSLEUTH_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections -fstack-protector-strong)
# With traps, g++ 12 folds `x <= 1 || (x > 1 && y)` wrongly for a NaN, our unknown. Nor are our loops vectorised.
add_compile_options(-fno-trapping-math)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ takes a source file for a header when it is compiled together with others, and warns of its local types.
  add_compile_options(-Wno-subobject-linkage)
  # By default it spends a tenth of its time on collecting its own garbage.
  add_compile_options(--param=ggc-min-heapsize=786432)
endif()
# g++ copies and clears a point's values with `rep movs` and `rep stos`, which are slower than the C library at that size.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options($<$<CONFIG:Release>:-mstringop-strategy=libcall>)
endif()
if(GPUSLEUTH_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
elseif(GPUSLEUTH_SANITIZE_THREADS)
  # The warning is about Asio's fences.
  add_compile_options(-fsanitize=thread -Wno-tsan)
  add_link_options(-fsanitize=thread)
endif()

include(cmake/CompileTogether.cmake)
include(cmake/Dependencies.cmake)
add_subdirectory(src)
add_subdirectory(flink)
include(cmake/Packaging.cmake)
if(GPUSLEUTH_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
