// How Linux spells paths, lists and variables.
#pragma once

#include <cstddef>

#include "support/string_list.hpp"

namespace cudashim::os {

constexpr char kFolderSeparators[] = "/";
constexpr char kListSeparators[] = ":;\n";  // In what people type.
constexpr char kPythonPathSeparator[] = ":";
constexpr char kPythonProgramsFolder[] = "bin";
constexpr std::size_t kLongestPath = 4095;

constexpr char kHomeVariable[] = "HOME";
constexpr char kLibraryPathVariable[] = "LD_LIBRARY_PATH";

constexpr char kRuntimePrefix[] = "libcudart.so.";  // The CUDA major follows.

// What a folder that names a CUDA release starts with, or lies in.
constexpr auto kReleaseFolders = string_array("cuda", "cuda-", "cu", "math_libs");

// WSL's. A Linux driver that a package put there cannot work, and may be in the loader's cache.
constexpr char kHostDriverFolder[] = "/usr/lib/wsl/lib";
constexpr bool kDriverIsOnRunPath = true;

}  // namespace cudashim::os

#define CUDASHIM_EXPORT extern "C" __attribute__((visibility("default")))
