# Flags and helpers that every target shares.

add_library(project_options INTERFACE)
target_include_directories(project_options INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(project_options INTERFACE
    _GNU_SOURCE _FILE_OFFSET_BITS=64 PROJECT_VERSION="${PROJECT_VERSION}")
target_compile_options(project_options INTERFACE
    -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
    -Wwrite-strings -Wundef -Wvla -Wpointer-arith
    -fstack-protector-strong -ffunction-sections -fdata-sections
    -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=
    $<$<BOOL:${WARNINGS_AS_ERRORS}>:-Werror>)

# Apart from project_options because the benchmark and the probe run without a sanitizer's runtime.
add_library(sanitizers INTERFACE)
if(SANITIZE)
    # Instrumented code compiles in half the time at -Og.
    target_compile_options(sanitizers INTERFACE
        -Og -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(sanitizers INTERFACE -fsanitize=address,undefined)
endif()
if(BUILD_FUZZERS)
    target_compile_options(sanitizers INTERFACE -fsanitize=fuzzer-no-link)
endif()

# Every C file in this folder and below it.
function(folder_sources variable)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# add_module(NAME [SOURCES file...] [LIBRARIES library...]); by default a folder is a module.
function(add_module name)
    cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
    if(NOT ARG_SOURCES)
        folder_sources(ARG_SOURCES)
    endif()
    add_library(${name} STATIC ${ARG_SOURCES})
    target_link_libraries(${name} PUBLIC project_options sanitizers ${ARG_LIBRARIES})
endfunction()

# add_unit_test(NAME library...) builds NAME_test.c, which may include a module's own headers.
function(add_unit_test name)
    add_executable(${name}_test ${name}_test.c)
    target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/tests/unit)
    target_compile_definitions(${name}_test PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    target_link_libraries(${name}_test PRIVATE ${ARGN} PkgConfig::CMOCKA m)
    add_test(NAME unit.${name} COMMAND ${name}_test)
    set_tests_properties(unit.${name} PROPERTIES LABELS unit TIMEOUT 120)
endfunction()

# add_fuzzer(NAME library...) builds NAME_fuzz.c. Without BUILD_FUZZERS it is only compiled.
function(add_fuzzer name)
    if(BUILD_FUZZERS)
        add_executable(${name}_fuzz ${name}_fuzz.c)
        target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
        set_target_properties(${name}_fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
    else()
        add_library(${name}_fuzz OBJECT ${name}_fuzz.c)
    endif()
    target_include_directories(${name}_fuzz PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name}_fuzz PRIVATE ${ARGN})
endfunction()
