cmake_minimum_required(VERSION 3.20)
project(bp5_python LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

add_subdirectory(cpp EXCLUDE_FROM_ALL)

file(GLOB binding_sources CONFIGURE_DEPENDS src/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
target_link_libraries(_core PRIVATE bp5::core)
target_compile_options(_core PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_compile_definitions(_core PRIVATE BP5_VERSION="${SKBUILD_PROJECT_VERSION_FULL}")
install(TARGETS _core DESTINATION bp5)
