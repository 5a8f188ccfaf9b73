cmake_minimum_required(VERSION 3.21)
project(torchpick VERSION 0.1.0 LANGUAGES C)

option(TORCHPICK_WERROR "Treat warnings as errors" OFF)
option(TORCHPICK_TESTS "Build the unit tests and the test drivers" OFF)
set(TORCHPICK_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  libcurl>=7.78 libarchive libcjson libisal libcrypto zlib)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes
  -Wno-overlength-strings $<$<BOOL:${TORCHPICK_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE TORCHPICK_VERSION="${PROJECT_VERSION}")
if(TORCHPICK_SANITIZE)
  add_compile_options(-g -fsanitize=${TORCHPICK_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${TORCHPICK_SANITIZE})
  add_compile_definitions(ARENA_CHUNK=0)
endif()
include_directories(src data ${CMAKE_BINARY_DIR}/generated)

# Compiles a folder of records into the object library `name`.
function(add_records name folder)
  file(GLOB tables CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/data/*.tsv)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/generated/${name}.c)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_CURRENT_BINARY_DIR}/generated
    COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/scripts/compile_records.py ${folder} ${output}
    DEPENDS ${tables} ${PROJECT_SOURCE_DIR}/scripts/compile_records.py
            ${PROJECT_SOURCE_DIR}/scripts/records_table.py ${ARGN})
  add_library(${name} OBJECT ${output})
endfunction()
add_records(records ${PROJECT_SOURCE_DIR}/data)

include(cmake/embed.cmake)
embed_files(${CMAKE_BINARY_DIR}/generated/embedded.h
  src/machine/query.py src/probe/cells.py src/probe/check.ptx)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c)
list(FILTER sources EXCLUDE REGEX "/cli/main\\.c$")
add_library(core STATIC ${sources})
target_link_libraries(core PUBLIC PkgConfig::LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})

add_executable(torchpick src/cli/main.c)
target_link_libraries(torchpick PRIVATE records core)

include(cmake/install.cmake)
if(TORCHPICK_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
