cmake_minimum_required(VERSION 3.20)
project(seqglass LANGUAGES CXX)

option(SEQGLASS_TESTS "Build the C++ tests instead of the Python module" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "bindings.cpp$")
add_library(engine STATIC ${sources} src/kernels/portable.cpp src/kernels/select.cpp)
target_include_directories(engine PUBLIC src)
target_link_libraries(engine PUBLIC Threads::Threads)
add_library(training STATIC src/training/operations.cpp src/training/portable.cpp)
target_link_libraries(training PUBLIC engine)
if(NOT MSVC)
  # Fused multiply-adds are written out, so that no compiler's choice changes a result.
  target_compile_options(engine PUBLIC -Wall -Wextra -ffp-contract=off)
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # On Windows, GCC spills wide registers as if the stack were aligned for them (its bug 54412).
  target_compile_options(engine PUBLIC -Wa,-muse-unaligned-vector-move)
endif()

# Only these files get wider instructions; select.cpp asks the CPU before any of them runs.
function(add_kernels name gnu_flags msvc_flags)
  target_sources(engine PRIVATE src/kernels/${name}.cpp)
  set_source_files_properties(src/kernels/${name}.cpp src/training/${name}.cpp PROPERTIES
    COMPILE_OPTIONS "$<IF:$<BOOL:${MSVC}>,${msvc_flags},${gnu_flags}>")
endfunction()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("#if !defined(__x86_64__) && !defined(_M_X64)\n#error\n#endif\nint main() {}" SEQGLASS_X86)
check_cxx_source_compiles("#if !defined(__aarch64__)\n#error\n#endif\nint main() {}" SEQGLASS_ARM)
if(SEQGLASS_X86)
  target_compile_definitions(engine PUBLIC SEQGLASS_X86)
  target_sources(training PRIVATE src/training/avx2.cpp src/training/avx512.cpp)
  add_kernels(avx2 "-mavx2;-mfma" "/arch:AVX2")
  # GCC 12 warns about its own AVX-512 header.
  add_kernels(avx512 "-mavx512f;-mavx512bw;-mavx512vnni;-Wno-uninitialized;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>" "/arch:AVX512;$<$<CXX_COMPILER_ID:Clang>:-mavx512vnni>")
elseif(SEQGLASS_ARM)
  target_compile_definitions(engine PRIVATE SEQGLASS_ARM)
  add_kernels(neon "-march=armv8.2-a+dotprod" "")
endif()

if(SEQGLASS_TESTS)
  add_subdirectory(tests)
else()
  find_package(Python 3.11 REQUIRED
    COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  find_package(nanobind CONFIG REQUIRED)
  if(SKBUILD_SABI_COMPONENT)
    # Split mode: nanobind's only way to a stable ABI that Python 3.11 has too.
    set(split_mode BACKEND_MODULE nanobind_backend)
  endif()
  nanobind_add_module(_core NOMINSIZE ${split_mode} src/bindings.cpp)
  target_link_libraries(_core PRIVATE engine)
  install(TARGETS _core LIBRARY DESTINATION seqglass/engines/native)
  nanobind_add_module(_kernels NOMINSIZE ${split_mode} src/training/bindings.cpp)
  target_link_libraries(_kernels PRIVATE training)
  install(TARGETS _kernels LIBRARY DESTINATION seqglass/training/native)
endif()
