cmake_minimum_required(VERSION 3.20)
project(bp5_core LANGUAGES CXX)

option(BP5_TESTS "Build the unit tests" OFF)
option(BP5_FUZZ "Build the libFuzzer target, which needs Clang" OFF)
option(BP5_BENCHMARKS "Build the simulation of many ranks that benchmarks/ runs" OFF)
option(BP5_PORTABLE "Do without what only Linux has, as on other systems" OFF)
set(BP5_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(BP5_FUZZ)
  set(BP5_SANITIZE address,undefined)
  add_compile_options(-fsanitize=fuzzer-no-link -O1 -gline-tables-only)
endif()

if(BP5_SANITIZE)
  add_compile_options(-fsanitize=${BP5_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${BP5_SANITIZE})
endif()

find_package(Threads REQUIRED)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS bp5/*.cpp)
add_library(bp5_core STATIC ${core_sources})
add_library(bp5::core ALIAS bp5_core)
target_include_directories(bp5_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(bp5_core PUBLIC cxx_std_20)
target_compile_options(bp5_core PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
target_link_libraries(bp5_core PUBLIC Threads::Threads $<$<PLATFORM_ID:Linux>:rt>)
set_target_properties(bp5_core PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

set_source_files_properties(bp5/base/system.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS $<$<BOOL:${BP5_PORTABLE}>:BP5_PORTABLE>)

if(BP5_TESTS)
  if(BP5_GOOGLETEST_SOURCES)  # For cross-compiling.
    set(BUILD_GMOCK OFF CACHE BOOL "")
    add_subdirectory(${BP5_GOOGLETEST_SOURCES} googletest EXCLUDE_FROM_ALL)
  else()
    find_package(GTest REQUIRED)
  endif()
  include(GoogleTest)
  enable_testing()
  file(GLOB test_sources CONFIGURE_DEPENDS tests/*.cpp)
  add_executable(bp5_tests ${test_sources})
  target_link_libraries(bp5_tests PRIVATE bp5::core GTest::gtest_main)
  gtest_discover_tests(bp5_tests DISCOVERY_TIMEOUT 60)
endif()

if(BP5_FUZZ)
  foreach(name dataset_fuzzer stream_fuzzer)
    add_executable(${name} fuzz/${name}.cpp)
    target_link_libraries(${name} PRIVATE bp5::core)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()

if(BP5_BENCHMARKS)
  add_executable(many_ranks benchmarks/many_ranks.cpp)
  target_link_libraries(many_ranks PRIVATE bp5::core)
endif()
